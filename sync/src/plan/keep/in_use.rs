//! Deleting a Namespace or a CRD deletes all that is in it, so it must hold nothing that stays.

use ahash::HashSet;

use crate::{
    ObjectKey, SetId,
    live::Live,
    object::well_known::{CRD, NAMESPACE},
    plan::{Facts, Keep, Prune, PruneContext, Tracking, Verdict},
};

/// Whether deleting `container` would take `member` with it.
pub(crate) fn contains(container: &ObjectKey, live: &Live, member: &ObjectKey) -> bool {
    match container.kind.as_pair() {
        NAMESPACE => member.namespace.as_ref() == Some(&container.name),
        CRD => live.defines.as_deref() == Some(&member.kind),
        _ => false,
    }
}

/// The steps that must not delete after all, by index.
pub(in crate::plan) fn in_use(
    steps: &[Prune],
    declared: &HashSet<&ObjectKey>,
    context: &PruneContext,
    facts: Facts<'_>,
) -> Vec<(usize, Keep)> {
    let containers = steps.iter().enumerate().filter(|(_, step)| {
        step.verdict == Verdict::Delete && matches!(step.key.kind.as_pair(), NAMESPACE | CRD)
    });
    containers
        .filter_map(|(index, step)| Some((index, content(step, steps, declared, context, facts)?)))
        .collect()
}

fn content(
    container: &Prune,
    steps: &[Prune],
    declared: &HashSet<&ObjectKey>,
    context: &PruneContext,
    facts: Facts<'_>,
) -> Option<Keep> {
    let live = container.live.as_deref()?;
    let holds = |member: &ObjectKey| contains(&container.key, live, member);
    let in_use = |member: &ObjectKey, set: &SetId| Keep::InUse {
        member: member.clone(),
        set: set.clone(),
    };
    let own = facts.inventory.set();
    let spared = || {
        steps
            .iter()
            .filter(|step| holds(&step.key))
            .find_map(|step| match &step.verdict {
                Verdict::Delete | Verdict::Gone | Verdict::Keep(Keep::Terminating, _) => None,
                Verdict::Keep(Keep::Held, _) => Some(Keep::Held),
                Verdict::Keep(Keep::Paused, _) => Some(Keep::Paused),
                Verdict::Keep(_, Tracking::Stay) | Verdict::Keep(Keep::TakenOver, _) => {
                    Some(in_use(&step.key, own))
                }
                Verdict::Keep(..) => Some(Keep::HoldsKept(step.key.clone())),
            })
    };
    let recorded = || {
        let mut sets = context.other_sets.iter();
        sets.find_map(|(set, members)| Some(in_use(members.iter().find(|key| holds(key))?, set)))
    };
    let claimed = || {
        facts
            .claims
            .others(facts.inventory.label())
            .find_map(|other| {
                let is_their_default = container.key.kind.as_pair() == NAMESPACE
                    && container.key.name == other.namespace();
                let member = other
                    .keys()
                    .find(|key| holds(key) || (is_their_default && key.namespace.is_none()))?;
                Some(in_use(member, &other.set))
            })
    };
    let still_declared = declared
        .iter()
        .filter(|key| holds(key))
        .min()
        .map(|key| in_use(key, own));
    still_declared
        .or_else(recorded)
        .or_else(claimed)
        .or_else(spared)
        .or_else(|| context.failure.clone().map(Keep::Unreadable))
}
