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
    /// Whether a wanted set has yet to finish being deleted.
    pub(crate) awaits_deletion: bool,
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
                Some(set) if set.is_deleting() => plan.awaits_deletion = true,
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
        if !plan.problems.is_empty() {
            plan.removals.retain(|(_, mark)| is_environment(mark));
        }
        let counted: Vec<_> = plan
            .removals
            .iter()
            .map(|(_, mark)| mark)
            .filter(|it| !is_environment(it))
            .collect();
        let is_much =
            expansion.sets.is_empty() || counted.len() > generator.spec.budget.of(count).max(1);
        let id = hex::encode(&Sha256::digest(json!(counted).to_string())[..6]);
        if is_much && !counted.is_empty() && generator.spec.approved_removal.as_deref() != Some(&id)
        {
            plan.hold = Some(HeldRemoval {
                id,
                sets: counted.iter().map(|it| it.set.clone()).collect(),
            });
            plan.removals.retain(|(_, mark)| is_environment(mark));
        } else {
            // Until then they would count towards the budget, and so lift the hold.
            plan.writes.extend(additions);
        }
        plan
    }
}
