//! What becomes of the members that are no longer declared.

use std::cmp::Reverse;

use ahash::{HashMap, HashSet};

use super::{
    Dependent, Facts, Keep, Prune, PruneCause, PruneContext, Verdict,
    hold::{self, Risk},
    keep::{self, Aliases, Candidate},
};
use crate::{
    Error, Hold, HoldCause, ObjectKey, Reason, RemovalMode, Result,
    cluster::discovery::Served,
    inventory::{Inventory, Membership},
};

#[derive(Debug, Default)]
pub(crate) struct Prunes {
    /// In the order of deletion.
    pub(crate) steps: Vec<Prune>,
    pub(crate) hold: Option<Hold>,
}

impl Prune {
    /// Whether it deletes an object that no earlier try has cleared for deletion.
    pub(crate) fn is_new_deletion(&self, inventory: &Inventory) -> bool {
        let membership = inventory.get(&self.key).map(|entry| entry.membership);
        self.verdict == Verdict::Delete && membership != Some(Membership::Pruning)
    }
}

impl Prunes {
    /// Why the objects that stay do so.
    pub(crate) fn keeps(&self) -> impl Iterator<Item = &Keep> {
        self.steps.iter().filter_map(|step| match &step.verdict {
            Verdict::Keep(keep, _) => Some(keep),
            Verdict::Delete | Verdict::Gone => None,
        })
    }

    /// Whether another set may yet turn out to want the objects.
    pub(crate) fn may_have_heir(&self) -> bool {
        let mut causes = self.hold.iter().flat_map(|hold| &hold.causes);
        causes.any(|cause| matches!(cause, HoldCause::UnbuiltSet(_)))
            || self
                .keeps()
                .any(|keep| matches!(keep, Keep::AwaitingSet(_) | Keep::AwaitingPoll(_)))
    }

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
pub(crate) fn undeclared(inventory: &Inventory, declared: &HashSet<&ObjectKey>) -> Vec<ObjectKey> {
    inventory
        .entries()
        .keys()
        .filter(|key| !declared.contains(key))
        .cloned()
        .collect()
}

pub(crate) fn plan_prunes(
    undeclared: Vec<ObjectKey>,
    declared: &HashSet<&ObjectKey>,
    context: &PruneContext,
    mut dependents: HashMap<ObjectKey, Result<Dependent>>,
    cause: PruneCause,
    facts: Facts<'_>,
) -> Prunes {
    if undeclared.is_empty() {
        return Prunes::default();
    }
    let aliases = Aliases::new(declared, facts.inventory);
    let mut steps: Vec<_> = undeclared
        .into_iter()
        .filter_map(|key| judge(key, &aliases, context, cause, facts))
        .collect();
    steps.sort_by_key(|step| step.rank);
    for step in steps.iter_mut().filter(|it| it.verdict == Verdict::Delete) {
        match dependents.remove(&step.key).transpose() {
            Ok(dependent) => step.dependent = dependent,
            Err(error) => {
                let error = Error::about(error.reason(), "prune", &step.key, error);
                step.keep(Keep::Unreadable(error), cause);
            }
        }
    }
    let spare_containers = |steps: &mut [Prune]| {
        for (index, keep) in keep::in_use(steps, declared, context, facts) {
            steps[index].keep(keep, cause);
        }
    };
    spare_containers(&mut steps);
    let hold = hold_on(&steps, declared.len(), cause, facts);
    if let Some(hold) = &hold {
        for step in steps
            .iter_mut()
            .filter(|step| hold.objects.binary_search(&step.key).is_ok())
        {
            step.keep(Keep::Held, cause);
        }
        spare_containers(&mut steps);
    }
    Prunes { steps, hold }
}

/// The deletions among `steps` that still need approval. `staying` members remain.
fn hold_on(steps: &[Prune], staying: usize, cause: PruneCause, facts: Facts<'_>) -> Option<Hold> {
    let (mut deletions, mut risks) = (Vec::new(), HashMap::default());
    for step in steps
        .iter()
        .filter(|it| it.is_new_deletion(facts.inventory))
    {
        deletions.extend(
            step.live
                .as_ref()
                .map(|live| (&step.key, live.uid.as_str())),
        );
        let is_unproven = facts.inventory.get(&step.key).is_some_and(|it| it.unproven);
        let risk = step.dependent.as_ref().map(Dependent::risk);
        let risk = risk.or(is_unproven.then_some(Risk::Unproven));
        let is_marked = step.live.as_ref().is_some_and(|it| it.confirms_deletion);
        let risk = risk.or(is_marked.then_some(Risk::Marked));
        risks.extend(risk.map(|risk| (&step.key, risk)));
    }
    let policy = &facts.policy.prune;
    let holds_all = if cause == PruneCause::Removal(RemovalMode::DeleteSet) {
        // The set may have been renamed, with a mistake in the new one.
        let mut others = facts.claims.others(facts.inventory.label());
        let unbuilt = others.find(|other| other.has_only_failed());
        unbuilt.map(|other| HoldCause::UnbuiltSet(other.set.to_string()))
    } else {
        hold::on_count(deletions.len(), staying, facts.inventory.baseline(), policy)
    };
    hold::on_deletions(&deletions, &risks, holds_all, policy)
        .filter(|hold| !facts.policy.approvals.cover(hold))
}

fn judge(
    key: ObjectKey,
    aliases: &Aliases<'_>,
    context: &PruneContext,
    cause: PruneCause,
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
                (cause == PruneCause::Removal(RemovalMode::Orphan)).then_some(Keep::Orphaned);
            keep::unless_ours(candidate)
                .or_else(|| aliases.of(candidate))
                .or(orphaned)
                .or_else(|| keep::by_rule(candidate, context, cause, facts))
        }
    });
    let live = observed.ok().flatten();
    let verdict = if live.is_some() {
        Verdict::Delete
    } else {
        Verdict::Gone
    };
    let mut step = Prune {
        rank: Reverse((entry.stage, key.kind.is_custom())),
        key,
        verdict,
        live,
        dependent: None,
    };
    if let Some(keep) = keep {
        step.keep(keep, cause);
    }
    Some(step)
}
