//! The faults, and the order in which a seed meets them.

use std::{collections::BTreeMap, ops::RangeInclusive};

use fastrand::Rng;

/// Something that goes wrong.
///
/// The faults of a round begin in this order and end together. So those that wait for the daemon
/// to get somewhere come before those that stop it from getting anywhere.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// Requests are answered with 429.
    Throttling,
    /// Requests are answered with 500.
    ServerErrors,
    /// Writes are carried out, and their answers lost.
    LostReplies,
    /// Every connection is cut, just after a write was carried out.
    CutConnections,
    /// Watches end, and cannot be resumed: 410.
    ExpiredWatches,
    /// SIGKILL after the inventory has recorded a new object, and before that is applied.
    KillBeforeApply,
    /// SIGKILL after an apply was carried out, and before the inventory says so.
    KillAfterApply,
    /// SIGKILL between two deletions of one prune.
    KillInPrune,
    /// Files in the cache are scrambled, cut short or removed.
    CorruptCache,
    /// An API server is killed and started again.
    ServerRestart,
    /// Connections stay open, and nothing passes on them ever again. Or the watches alone stall.
    BlackHole,
    /// The registry refuses or hangs.
    RegistryAway,
    /// No file can grow beyond a few bytes.
    FullCache,
    /// The git server refuses or hangs.
    GitAway,
    /// SIGKILL at a random moment.
    Kill,
    /// Commits come faster than a wave can take them, until one has reached the last.
    CommitStorm,
    /// A cluster leaves a set, and is selected again when half of the members are deleted.
    RemovalTakenBack,
    /// An inventory is deleted.
    InventoryDeleted,
    /// An older inventory is put back.
    InventoryRestored,
    /// A chunk of an inventory is deleted.
    ChunkDeleted,
    /// An older inventory is put back with its chunks.
    ChunksRestored,
    /// A cluster goes away, and comes back empty.
    ClusterRebuilt,
    /// A TargetCluster gives way to one of another name.
    ClusterRenamed,
    /// The replicas' clock jumps an hour ahead.
    ClockForward,
    /// It jumps an hour back.
    ClockBack,
    /// An inventory is deleted, or an older one put back, while no replica runs.
    InventoryLostWhileDown,
    /// A cluster is paused.
    ClusterPaused,
    /// A TargetCluster is deleted, and made again at the end of the round.
    ClusterRemoved,
    /// The leader gets SIGTERM.
    LeaderTerminated,
    /// The leader gets SIGSTOP, and SIGCONT once the other replica has taken over.
    LeaderStopped,
    /// The leader gets SIGKILL.
    LeaderKilled,
    /// SIGKILL while a deleted set's inventory is deleted. Every seed on a hub ends with it.
    KillInRemoval,
}

/// How often each fault took effect.
pub type Tally = BTreeMap<Fault, usize>;

impl Fault {
    /// Those that end a daemon in the middle of a sync.
    pub const KILLS: [Self; 4] = [
        Self::Kill,
        Self::KillBeforeApply,
        Self::KillInPrune,
        Self::KillAfterApply,
    ];

    /// Those that its syncs have to live through.
    pub const OF_SYNCS: [Self; 11] = [
        Self::Throttling,
        Self::ServerErrors,
        Self::LostReplies,
        Self::CutConnections,
        Self::ExpiredWatches,
        Self::CorruptCache,
        Self::ServerRestart,
        Self::BlackHole,
        Self::RegistryAway,
        Self::FullCache,
        Self::GitAway,
    ];

    /// Those that a hub's rollouts have to live through.
    pub const OF_FLEETS: [Self; 16] = [
        Self::CommitStorm,
        Self::RemovalTakenBack,
        Self::InventoryDeleted,
        Self::InventoryRestored,
        Self::ChunkDeleted,
        Self::ChunksRestored,
        Self::ClusterRebuilt,
        Self::ClusterRenamed,
        Self::ClockForward,
        Self::ClockBack,
        Self::InventoryLostWhileDown,
        Self::ClusterPaused,
        Self::ClusterRemoved,
        Self::LeaderTerminated,
        Self::LeaderStopped,
        Self::LeaderKilled,
    ];
}

/// Deals faults into rounds, in each of which so many overlap.
pub(super) fn deal(
    mut deck: Vec<Fault>,
    sizes: RangeInclusive<usize>,
    rng: &mut Rng,
) -> Vec<Vec<Fault>> {
    rng.shuffle(&mut deck);
    let mut rounds = Vec::new();
    while !deck.is_empty() {
        let mut round = deck.split_off(deck.len().saturating_sub(rng.usize(sizes.clone())));
        round.sort_unstable();
        rounds.push(round);
    }
    rounds
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_always_deals_the_same_rounds_and_leaves_no_fault_out() {
        let deal = || deal(Fault::OF_FLEETS.to_vec(), 1..=3, &mut Rng::with_seed(1));
        assert_eq!(deal(), deal());
        let mut dealt = deal().concat();
        dealt.sort_unstable();
        assert_eq!(dealt, Fault::OF_FLEETS);
    }
}
