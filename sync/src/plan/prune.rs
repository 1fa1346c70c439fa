//! What becomes of the members that are no longer declared.

use std::{cmp::Reverse, sync::Arc};

use ahash::{HashMap, HashSet};

use super::{
    Facts, Occasion, hold,
    keep::{self, Aliases, Candidate, Fate, Keep},
};
use crate::{
    Action, Error, GroupKind, Hold, ObjectKey, Outcome, Reason, Removal, SetId,
    cluster::discovery::Served,
    inventory::{Inventory, Standing},
    live::Live,
};

#[derive(Debug, Default)]
pub(crate) struct Prunes {
    /// In the order of deletion.
    pub(crate) steps: Vec<Prune>,
    pub(crate) hold: Option<Hold>,
}

#[derive(Debug)]
pub(crate) struct Prune {
    pub(crate) key: ObjectKey,
    pub(crate) verdict: Verdict,
    pub(crate) live: Option<Arc<Live>>,
    /// Steps of one rank are deleted at the same time: the stage, and whether it is a custom
    /// resource, which goes before the controller that has to finalise it.
    pub(crate) rank: Reverse<(u32, bool)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Verdict {
    Delete,
    Gone,
    Keep(Keep, Fate),
}

/// What else the cluster holds. It is looked up only when a Namespace or a CRD may go.
#[derive(Debug, Default)]
pub(crate) struct Holdings {
    pub(crate) other_sets: Vec<(SetId, Vec<ObjectKey>)>,
    /// For each namespace that may go, whether there are inventories in it.
    pub(crate) has_inventories: HashMap<String, bool>,
    /// Why the above is incomplete.
    pub(crate) failure: Option<Error>,
}

impl Prune {
    pub(crate) fn outcome(&self) -> Outcome {
        match &self.verdict {
            Verdict::Delete => Outcome::new(&self.key, Action::Pruned),
            Verdict::Gone => Outcome::new(&self.key, Action::Released).noting("it is already gone"),
            Verdict::Keep(keep, Fate::Stay) => Outcome::new(&self.key, Action::Kept).noting(keep),
            Verdict::Keep(keep, _) => Outcome::new(&self.key, Action::Released).noting(keep),
        }
    }

    fn keep(&mut self, keep: Keep, occasion: Occasion) {
        let fate = keep.fate(occasion);
        self.verdict = Verdict::Keep(keep, fate);
    }
}

impl Prunes {
    /// The deletions that the scope forbids outright.
    pub(crate) fn refusals(&self) -> impl Iterator<Item = Error> {
        self.steps.iter().filter_map(|step| match &step.verdict {
            Verdict::Keep(keep @ Keep::ProtectedNamespace, _) => {
                Some(Error::about(Reason::OutOfScope, "prune", &step.key, keep))
            }
            _ => None,
        })
    }
}

/// The members that `declared` lacks.
pub(crate) fn leavers(inventory: &Inventory, declared: &HashSet<&ObjectKey>) -> Vec<ObjectKey> {
    inventory
        .entries()
        .keys()
        .filter(|key| !declared.contains(key))
        .cloned()
        .collect()
}

pub(crate) fn plan_prunes(
    leavers: Vec<ObjectKey>,
    declared: &HashSet<&ObjectKey>,
    holdings: &Holdings,
    occasion: Occasion,
    facts: Facts<'_>,
) -> Prunes {
    if leavers.is_empty() {
        return Prunes::default();
    }
    let aliases = Aliases::new(declared, facts.inventory);
    let mut steps: Vec<_> = leavers
        .into_iter()
        .filter_map(|key| judge(key, &aliases, holdings, occasion, facts))
        .collect();
    steps.sort_by_key(|step| step.rank);
    let spare_containers = |steps: &mut [Prune]| {
        for (index, keep) in keep::in_use(steps, declared, holdings, facts) {
            steps[index].keep(keep, occasion);
        }
    };
    spare_containers(&mut steps);
    let is_cleared = |key| {
        facts
            .inventory
            .get(key)
            .is_some_and(|entry| entry.standing == Standing::Condemned)
    };
    let doomed = steps
        .iter()
        .filter(|step| step.verdict == Verdict::Delete && !is_cleared(&step.key));
    let doomed: Vec<_> = doomed
        .filter_map(|step| Some((&step.key, step.live.as_ref()?.uid.as_str())))
        .collect();
    let hold = hold::on_prune(
        &doomed,
        declared.len(),
        facts.inventory.baseline(),
        occasion,
        &facts.policy.prune,
    )
    .filter(|hold| !facts.policy.approvals.cover(hold));
    if let Some(hold) = &hold {
        for step in steps
            .iter_mut()
            .filter(|step| hold.objects.binary_search(&step.key).is_ok())
        {
            step.keep(Keep::Held, occasion);
        }
        spare_containers(&mut steps);
    }
    Prunes { steps, hold }
}

fn judge(
    key: ObjectKey,
    aliases: &Aliases<'_>,
    holdings: &Holdings,
    occasion: Occasion,
    facts: Facts<'_>,
) -> Option<Prune> {
    let entry = facts.inventory.get(&key)?;
    let observed = match facts.kinds.get(&key.kind, &entry.version) {
        Served::Unknown(error) => Err(Error::about(error.reason(), "prune", &key, error)),
        _ => facts.observed.get(&key).cloned().transpose(),
    };
    let keep = keep::out_of_scope(&key, facts).or_else(|| match &observed {
        Err(error) => Some(Keep::Unreadable(error.clone())),
        Ok(None) => None,
        Ok(Some(live)) => {
            let candidate = Candidate {
                key: &key,
                entry,
                live,
                label: facts.inventory.label(),
            };
            let orphaned =
                (occasion == Occasion::Removal(Removal::Orphan)).then_some(Keep::Orphaned);
            keep::unless_ours(candidate)
                .or_else(|| aliases.of(candidate))
                .or(orphaned)
                .or_else(|| keep::by_rule(candidate, holdings, occasion, facts))
        }
    });
    let live = observed.ok().flatten();
    let verdict = if live.is_some() {
        Verdict::Delete
    } else {
        Verdict::Gone
    };
    let mut step = Prune {
        rank: Reverse((entry.stage, is_custom(&key.kind))),
        key,
        verdict,
        live,
    };
    if let Some(keep) = keep {
        step.keep(keep, occasion);
    }
    Some(step)
}

fn is_custom(kind: &GroupKind) -> bool {
    kind.group.contains('.') && kind.group.strip_suffix(".k8s.io").is_none()
}
