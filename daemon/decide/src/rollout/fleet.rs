//! What a rollout is decided from, and what it says of each target.

use std::collections::BTreeMap;

use lockstep_api::{Approval, NamespacedName, OnFailure, Problem, Rollout, Text};
use lockstep_model::{Record, Rejection, ReleaseRecord};

use crate::targets::ReleaseProgress;

/// A set's fleet at one moment.
#[derive(Debug)]
pub struct RolloutInput<'a> {
    /// How releases are to spread.
    pub rollout: &'a Rollout,
    /// The release that each wave wants, and last that of the clusters in no wave.
    pub releases: &'a [WaveRelease<'a>],
    /// The ids of the releases that people have rejected.
    pub rejected: &'a [Text],
    /// What people have consented to.
    pub approvals: &'a [Approval],
    /// Whether a person pinned the release.
    pub pinned: bool,
    /// The targets, in order of their clusters.
    pub targets: Vec<RolloutTarget<'a>>,
    /// Where the wanted release has failed, also on clusters that are no longer targets.
    pub failures: &'a BTreeMap<NamespacedName, KnownFailure>,
}

/// The release that one wave wants.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WaveRelease<'a> {
    /// Its id; empty while there is none.
    pub id: &'a str,
    /// Whether it has passed the waves before, so that they need not want it any more.
    pub is_cleared: bool,
}

/// How a wave's checks go on one target.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CheckStanding {
    /// There are none, or all have passed or been overruled.
    Done,
    /// One is being measured, or gets nothing to judge by.
    Open {
        /// Which, and how it goes.
        problem: Problem,
        /// Whether it has been inconclusive for so long that a later release should be tried.
        is_overdue: bool,
    },
    /// One has failed.
    Failed {
        /// Which, with the value and the bound.
        problem: Problem,
        /// Whether the release had proven itself before it began.
        is_late: bool,
    },
}

/// A failure of the wanted release on one cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KnownFailure {
    /// The labels that the cluster had when it failed, which name the wave.
    pub labels: BTreeMap<String, String>,
    /// What went wrong.
    pub problem: Problem,
}

/// One target.
#[derive(Debug)]
pub struct RolloutTarget<'a> {
    /// Its cluster.
    pub cluster: &'a NamespacedName,
    /// That cluster's labels.
    pub labels: &'a BTreeMap<String, String>,
    /// Its input digest for the wanted release, if that has been built.
    pub digest: Option<&'a str>,
    /// Where it stands with that release.
    pub progress: ReleaseProgress,
    /// How its wave's checks go with that release.
    pub checks: CheckStanding,
    /// Whether its wave has any.
    pub is_checked: bool,
    /// Whether it has been sent for that release. From then on no gate stops it.
    pub started: bool,
    /// Its history, once that has been read.
    pub record: Option<&'a Record>,
    /// Whether it is paused, and so not waited for.
    pub paused: bool,
    /// The set that it has to wait for.
    pub awaits: Option<UnmetDependency>,
}

/// Another set that a target has to wait for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UnmetDependency {
    /// What, and why.
    pub problem: Problem,
    /// Whether it holds back an earlier release too.
    pub blocks_all: bool,
}

/// What one target is to do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RolloutVerdict<'a> {
    /// Too little is known of it to say.
    Wait,
    /// Take the wanted release.
    Go,
    /// Do not take it.
    Hold {
        /// Why.
        why: Problem,
        /// What to apply instead, where what it has is no release to stay on.
        instead: Option<Fallback<'a>>,
    },
}

/// An earlier release to apply in place of the wanted one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fallback<'a> {
    /// The cluster whose inventory has it: the target's own, or a peer's.
    pub from: &'a NamespacedName,
    /// The release.
    pub record: &'a ReleaseRecord,
    /// What to note in the inventory first, so that the bad release is not tried again.
    pub rejection: Option<Rejection>,
}

impl RolloutInput<'_> {
    /// Whether clusters leave a release that has failed.
    pub fn rolls_back(&self) -> bool {
        self.rollout.on_failure == OnFailure::Rollback && !self.pinned
    }

    pub(super) fn rejects(&self, release: &str) -> bool {
        self.rejected.iter().any(|id| **id == *release)
    }
}

impl RolloutTarget<'_> {
    /// Whether `past` is its part of the wanted release.
    pub(super) fn wants(&self, past: &ReleaseRecord) -> bool {
        self.digest == Some(&*past.release.input_digest)
    }
}
