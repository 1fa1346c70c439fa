//! The view of one set on one cluster.

use std::sync::Arc;

use jiff::Timestamp;
use lockstep_model::{CheckRun, Drift, Hold, Member, PlanRun};

use crate::{NamespacedName, Phase, Problem, TargetStatus};

/// One set on one cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TargetView {
    /// The TargetCluster.
    pub cluster: NamespacedName,
    /// The name of its wave, in a set that has any.
    pub wave: Option<String>,
    /// Where the target stands.
    pub phase: Phase,
    /// Since when it has been in that phase. A retry that fails again does not count as a change.
    pub since: Timestamp,
    /// Whether `since` and `behind_since` were witnessed. Until the daemon has seen a target leave
    /// `Ready`, they may be no more than its own start, and the real ages longer.
    pub has_exact_ages: bool,
    /// Whether its inventory has been read. Until then, what it runs is unknown.
    pub is_known: bool,
    /// Why it is not ready.
    pub problem: Option<Problem>,
    /// Whether the set no longer applies to the cluster, and is cleaning up.
    pub leaving: bool,
    /// What the sets that depend on this one can count on.
    pub readiness: Readiness,
    /// Since when it has lacked the wanted release and taken no other; `None` while it has it.
    pub behind_since: Option<Timestamp>,
    /// The newest revision known to give what it last applied in full.
    pub revision: Option<String>,
    /// The release that it last applied in full.
    pub release: Option<String>,
    /// Where that stands among the set's releases.
    pub order: Option<Timestamp>,
    /// When that was.
    pub last_sync: Option<Timestamp>,
    /// The objects of its inventory, with their health.
    pub members: Arc<[Member]>,
    /// Every error of the last attempt.
    pub errors: Arc<[String]>,
    /// What the last build and sync had to say, the server's warnings included.
    pub warnings: Arc<[String]>,
    /// What is wrong with its record, though nothing has failed for that yet.
    pub notices: Arc<[String]>,
    /// The last runs of its plans, newest first.
    pub plans: Vec<PlanRun>,
    /// How its wave's checks go.
    pub checks: Vec<CheckRun>,
    /// The deletions that wait for approval.
    pub hold: Option<Hold>,
    /// The changes by others that are still there.
    pub drift: Arc<[Drift]>,
    /// The last changes by others, undone or not, newest first.
    pub recent_drift: Arc<[DriftEvent]>,
    /// How many such changes have been seen since the daemon started.
    pub drift_total: u64,
}

/// Whether a target is fit to be depended on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Readiness {
    /// The wanted release is healthy.
    Current,
    /// It is paused, and the release that it runs is healthy.
    Paused,
    /// The release that it runs was healthy when last seen, but is not known to be the wanted one.
    Behind,
    /// No release is applied in full and healthy.
    Unhealthy,
}

/// A change to a member by someone else.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DriftEvent {
    /// When it was seen.
    pub at: Timestamp,
    /// Who changed which fields, and what became of it.
    pub drift: Drift,
}

impl TargetView {
    /// A target of which nothing is known yet.
    pub fn pending(cluster: NamespacedName, since: Timestamp) -> Self {
        Self {
            cluster,
            wave: None,
            phase: Phase::Pending,
            since,
            has_exact_ages: false,
            is_known: false,
            problem: None,
            leaving: false,
            readiness: Readiness::Unhealthy,
            behind_since: Some(since),
            revision: None,
            release: None,
            order: None,
            last_sync: None,
            members: Arc::default(),
            errors: Arc::default(),
            warnings: Arc::default(),
            notices: Arc::default(),
            plans: Vec::new(),
            checks: Vec::new(),
            hold: None,
            drift: Arc::default(),
            recent_drift: Arc::default(),
            drift_total: 0,
        }
    }

    /// What it has in common with the targets that are in the same trouble. The messages of clusters
    /// that do not answer differ in their addresses, but an outage is one cause.
    pub fn cause(&self) -> Option<&str> {
        let problem = self
            .problem
            .as_ref()
            .filter(|_| self.phase != Phase::Unreachable);
        problem.map(|it| it.message.as_str())
    }

    /// The target as a set's status lists it.
    pub fn status(&self) -> TargetStatus {
        TargetStatus {
            cluster: self.cluster.name.clone(),
            wave: self.wave.clone(),
            phase: self.phase,
            reason: self
                .problem
                .as_ref()
                .map(|problem| problem.reason.to_string()),
            message: self.problem.as_ref().map(|problem| problem.message.clone()),
            revision: self.revision.clone(),
            release: self.release.clone(),
            objects: self.members.len(),
            last_sync_time: self.last_sync,
            since: Some(self.since),
            behind_since: self.behind_since,
            held_prune: self.hold.as_ref().map(|hold| hold.id.clone()),
            notices: self.notices.to_vec(),
        }
    }
}
