//! Keeps TargetClusters that reach one inventory from undoing each other's work.

use std::collections::BTreeMap;

use lockstep_api::{NamespacedName, Problem, Reason, listed};

/// Those that must do nothing, of a set's clusters given with their inventory and whether the set
/// is leaving them.
///
/// Two that are selected both stop, as either may be the mistake. One that is being left does not
/// take along what the other has, and of several that are, only the first cleans up.
pub fn find<'a, I: Ord>(
    clusters: impl Iterator<Item = (I, &'a NamespacedName, bool)>,
) -> BTreeMap<NamespacedName, Problem> {
    let mut by_inventory = BTreeMap::<_, Vec<_>>::new();
    for (inventory, key, leaving) in clusters {
        by_inventory
            .entry(inventory)
            .or_default()
            .push((key, leaving));
    }
    let mut stopped = BTreeMap::new();
    for same in by_inventory.into_values().filter(|same| same.len() > 1) {
        let names = listed(same.iter().map(|(key, _)| *key), ", ");
        let message =
            format!("TargetClusters {names} reach the same inventory; select only one of them");
        let problem = Problem::new(Reason::DuplicateCluster, message);
        let (leaving, staying): (Vec<_>, Vec<_>) =
            same.into_iter().partition(|(_, leaving)| *leaving);
        let superfluous = leaving.iter().skip(usize::from(staying.is_empty()));
        let rivals = staying.iter().filter(|_| staying.len() > 1);
        stopped.extend(
            superfluous
                .chain(rivals)
                .map(|(key, _)| (NamespacedName::clone(key), problem.clone())),
        );
    }
    stopped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn at_most_one_duplicate_acts_and_a_deletion_always_has_one() {
        let keys = ["a", "b", "alone"].map(|name| NamespacedName::new("default", name));
        for (a_leaves, b_leaves, expected) in [
            (false, false, "a b"),
            (true, false, "a"),
            (false, true, "b"),
            (true, true, "b"),
        ] {
            let clusters = [
                (1, &keys[0], a_leaves),
                (1, &keys[1], b_leaves),
                (2, &keys[2], true),
            ];
            let stopped: Vec<_> = find(clusters.into_iter())
                .into_keys()
                .map(|key| key.name.clone())
                .collect();
            assert_eq!(stopped.join(" "), expected);
        }
    }
}
