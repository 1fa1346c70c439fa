//! Which deletions wait for a person's approval.

use std::collections::BTreeSet;

use ahash::HashMap;

use crate::{
    GroupKind, Hold, HoldCause, ObjectKey, PrunePolicy, ShortDigest,
    object::well_known::{CLAIM, CRD, NAMESPACE},
};

/// Up to this many deletions are never over the budget.
const ALWAYS_WITHIN_BUDGET: usize = 10;

/// Deleting one of these deletes data, or other objects.
pub(crate) const CONFIRMED_KINDS: [(&str, &str); 4] =
    [NAMESPACE, CRD, ("", "PersistentVolume"), CLAIM];

/// An object to delete, and its UID.
pub(crate) type Deletion<'a> = (&'a ObjectKey, &'a str);

pub(crate) fn needs_confirming(kind: &GroupKind, policy: &PrunePolicy) -> bool {
    // A misspelt group must not switch a safeguard off, so `confirm` also matches a bare kind.
    let names = |listed: &GroupKind| {
        listed.kind.eq_ignore_ascii_case(&kind.kind)
            && (listed.group.is_empty() || listed.group == kind.group)
    };
    policy.confirm.iter().any(names)
        || (CONFIRMED_KINDS.contains(&kind.as_pair()) && !policy.allow.iter().any(names))
}

/// Why one deletion needs approval, beside its own kind.
#[derive(Clone)]
pub(crate) enum Risk {
    /// An object of this protected kind would go with it.
    TakesAlong(GroupKind),
    /// One might, for all that the account can see.
    UnknownDependents,
    Unproven,
    Marked,
}

/// Why so many deletions are too many, if they are. `staying` members remain of `baseline`.
pub(super) fn on_count(
    deleting: usize,
    staying: usize,
    baseline: usize,
    policy: &PrunePolicy,
) -> Option<HoldCause> {
    let allowed = policy.budget.of(baseline).max(ALWAYS_WITHIN_BUDGET);
    if staying == 0 {
        Some(HoldCause::Everything)
    } else {
        (deleting > allowed).then_some(HoldCause::OverBudget { deleting, allowed })
    }
}

/// The hold on those of `deletions` that need approval, which is all if there is a cause that
/// `holds_all`.
pub(crate) fn on_deletions(
    deletions: &[Deletion<'_>],
    risks: &HashMap<&ObjectKey, Risk>,
    holds_all: Option<HoldCause>,
    policy: &PrunePolicy,
) -> Option<Hold> {
    let (mut held, mut kinds) = (Vec::new(), BTreeSet::new());
    let (mut unknown, mut unproven, mut marked) = (None, None, None);
    for &(key, uid) in deletions {
        match risks.get(key) {
            _ if needs_confirming(&key.kind, policy) => drop(kinds.insert(key.kind.clone())),
            Some(Risk::TakesAlong(kind)) => drop(kinds.insert(kind.clone())),
            Some(Risk::UnknownDependents) => unknown = Some(HoldCause::UnknownDependents),
            Some(Risk::Unproven) => unproven = Some(HoldCause::Unproven),
            Some(Risk::Marked) => marked = Some(HoldCause::Marked),
            None if holds_all.is_none() => continue,
            None => {}
        }
        held.push((key, uid));
    }
    let kinds = (!kinds.is_empty()).then_some(HoldCause::Kinds(kinds));
    on(
        held,
        [holds_all, kinds, unknown, unproven, marked]
            .into_iter()
            .flatten()
            .collect(),
    )
}

/// A hold on exactly these objects. Its id changes with any of them, or with a UID.
pub(crate) fn on(mut held: Vec<Deletion<'_>>, causes: Vec<HoldCause>) -> Option<Hold> {
    held.sort_unstable();
    let objects: Vec<_> = held.iter().map(|(key, _)| (*key).clone()).collect();
    (!objects.is_empty()).then(|| Hold {
        id: ShortDigest::of_json(&held).short(),
        objects,
        causes,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CountOrPercent;

    fn keys(count: usize) -> Vec<ObjectKey> {
        (0..count)
            .map(|index| ObjectKey::new(("", "ConfigMap"), Some("shop"), &index.to_string()))
            .collect()
    }

    #[test]
    fn a_prune_is_held_only_beyond_both_ten_and_the_budget() {
        for (deleting, of, budget, held) in [
            (10, 11, CountOrPercent::Count(0), false),
            (11, 22, CountOrPercent::Percent(50), false),
            (11, 21, CountOrPercent::Percent(50), true),
            (20, 21, CountOrPercent::Count(20), false),
            (21, 1000, CountOrPercent::Count(20), true),
            (1, 1, CountOrPercent::Percent(100), true),
        ] {
            let policy = PrunePolicy {
                budget,
                ..PrunePolicy::default()
            };
            let hold = on_count(deleting, of - deleting, of, &policy);
            assert_eq!(hold.is_some(), held, "{deleting} of {of} with {budget:?}");
        }
    }

    #[test]
    fn the_id_follows_the_objects_and_their_uids_but_not_their_order() {
        let keys = keys(2);
        let id = |held: &[Deletion<'_>]| on(held.to_vec(), Vec::new()).unwrap().id;
        let (a, b) = ((&keys[0], "1"), (&keys[1], "2"));
        assert_eq!(id(&[a, b]), id(&[b, a]));
        assert_ne!(id(&[a, b]), id(&[a]));
        assert_ne!(id(&[a, b]), id(&[a, (&keys[1], "3")]));
    }
}
