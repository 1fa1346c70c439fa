//! A release that is on the cluster in full keeps its members, whatever a later build of it has.
//!
//! A chart may print a Secret only while `lookup` does not find it, or give a Job a random name. A newer
//! Lockstep may give a ConfigMap another hash, while the workload that names it is not written again.

use ahash::HashSet;

use super::Placed;
use crate::{
    ObjectKey,
    inventory::{Inventory, Membership},
};

/// Whether a member was applied from another manifest than it has in `placed`.
pub(crate) fn builds_differently(placed: &[Placed], inventory: &Inventory) -> bool {
    placed.iter().any(|placed| {
        let applied = inventory.get(&placed.key).and_then(|entry| entry.digest);
        applied.is_some_and(|it| it != placed.object.digest())
    })
}

/// Drops from `placed` what is no member and not `shared`, and returns the members that it lacks.
pub(crate) fn keep_membership(
    placed: &mut Vec<Placed>,
    shared: &[ObjectKey],
    inventory: &Inventory,
) -> Vec<ObjectKey> {
    let entries = inventory.entries().iter();
    let members = entries.filter(|(_, entry)| entry.membership == Membership::Declared);
    let mut members: HashSet<_> = members.map(|(key, _)| key).collect();
    placed.retain(|placed| members.remove(&placed.key) || shared.contains(&placed.key));
    members.into_iter().cloned().collect()
}
