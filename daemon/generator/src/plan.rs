//! Which sets to write, and which may be removed.

use std::sync::Arc;

use lockstep_api::{
    GeneratorMark, HeldRemoval, NamespacedName, Problem, RootSyncSet, SetGenerator,
};
use lockstep_specs::{GeneratedSet, Specs};
use serde_json::json;
use sha2::{Digest as _, Sha256};

use crate::expansion::Expansion;

/// The sets of the generator `key` that are not being deleted.
pub(crate) fn owned_by<'a>(
    key: &NamespacedName,
    specs: &'a Specs,
) -> Vec<(&'a Arc<RootSyncSet>, GeneratorMark)> {
    let beside = specs
        .sets
        .values()
        .filter(|it| it.metadata.namespace == key.namespace && !it.is_deleting());
    beside
        .filter_map(|set| Some((set, set.generated().filter(|it| it.generator == key.name)?)))
        .collect()
}

/// What there is to do.
#[derive(Debug, Default)]
pub(crate) struct Plan<'a> {
    pub(crate) writes: Vec<&'a GeneratedSet>,
    /// The sets that no item gives any more.
    pub(crate) removals: Vec<(&'a Arc<RootSyncSet>, GeneratorMark)>,
    pub(crate) hold: Option<HeldRemoval>,
    pub(crate) problems: Vec<Problem>,
}

impl<'a> Plan<'a> {
    pub(crate) fn new(
        generator: &SetGenerator,
        expansion: &'a Expansion,
        specs: &'a Specs,
    ) -> Self {
        let mut plan = Self {
            problems: expansion.problems.clone(),
            ..Self::default()
        };
        let mut additions = Vec::new();
        for wanted in expansion.sets.values() {
            match specs.sets.get(&wanted.key) {
                None => additions.push(wanted),
                _ if let Some(problem) = wanted.conflict(generator, specs) => {
                    plan.problems.push(problem);
                }
                Some(set) => plan
                    .writes
                    .extend(Some(wanted).filter(|it| !it.is_met_by(set, generator))),
            }
        }
        let owned = owned_by(&generator.key(), specs);
        let count = owned.len();
        plan.removals = owned
            .into_iter()
            .filter(|(set, _)| !expansion.sets.contains_key(&set.metadata.name))
            .collect();
        // The forge is asked about each environment instead.
        let is_environment = |mark: &GeneratorMark| {
            mark.pull_request.is_some() && generator.spec.pull_requests.is_some()
        };
        let counted: Vec<_> = plan
            .removals
            .iter()
            .filter(|(_, mark)| !is_environment(mark))
            .collect();
        // Under a new name, it would lose what a person has decided.
        let is_stopped = |it: &RootSyncSet| it.spec.paused || it.spec.pinned_release.is_some();
        let needs_approval = expansion.sets.is_empty()
            || counted.len() > generator.spec.budget.of(count).max(1)
            || counted.iter().any(|(set, _)| is_stopped(set));
        let marks: Vec<_> = counted
            .iter()
            .map(|(_, mark)| (&mark.set, mark.created))
            .collect();
        let id = hex::encode(&Sha256::digest(json!(marks).to_string())[..6]);
        if needs_approval
            && !marks.is_empty()
            && generator.spec.approved_removal.as_deref() != Some(&id)
        {
            plan.hold = Some(HeldRemoval {
                id,
                sets: marks.iter().map(|it| it.0.clone()).collect(),
            });
        } else {
            // Until then they would count towards the budget, and so lift the hold.
            plan.writes.extend(additions);
        }
        if plan.hold.is_some() || !plan.problems.is_empty() {
            plan.removals.retain(|(_, mark)| is_environment(mark));
        }
        plan
    }
}
