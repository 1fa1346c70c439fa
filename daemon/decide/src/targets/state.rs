//! What a target's task has seen.

use std::sync::Arc;

use jiff::Timestamp;
use lockstep_api::{DriftEvent, Problem, Reason, ReleaseHealth};
use lockstep_model::{Drift, Member, Record};

/// What a target's task has seen. It says nothing of what is wanted: see [`Self::progress`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TargetState {
    /// Why the cluster does not answer.
    pub unreachable: Option<Problem>,
    /// The inventory's record, once it has been read.
    pub record: Option<Arc<Record>>,
    /// The inventory's UID, once there is one.
    pub inventory_uid: Option<String>,
    /// The input digest that is being applied.
    pub applying: Option<String>,
    /// How the last attempt failed.
    pub failure: Option<AttemptFailure>,
    /// Why what others changed cannot be undone.
    pub repair_failure: Option<Problem>,
    /// How well the record's current release works, once it is applied in full.
    pub health: Option<ReleaseHealth>,
    /// What a shadow has last found.
    pub differences: Option<Differences>,
    /// Whether the target has left the cluster, as it was told to.
    pub left: bool,
    /// The members, with their health.
    pub members: Arc<[Member]>,
    /// Every error of the last attempt.
    pub errors: Arc<[String]>,
    /// The warnings of the last build and sync.
    pub warnings: Arc<[String]>,
    /// What a person should know of the record.
    pub notices: Arc<[String]>,
    /// Why deletions wait.
    pub prune_waiting: Option<Problem>,
    /// The changes by others that are still there.
    pub drift: Arc<[Drift]>,
    /// The last changes by others, newest first.
    pub recent_drift: Arc<[DriftEvent]>,
    /// How many there have been.
    pub drift_total: u64,
}

/// How a cluster differs from a release.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Differences {
    /// The release's input digest.
    pub digest: String,
    /// A line for each object, or why they could not be compared.
    pub found: Result<Arc<[String]>, Problem>,
}

/// An attempt that failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AttemptFailure {
    /// The input digest that was tried; `None` when the failure is not a release's.
    pub digest: Option<String>,
    /// What went wrong.
    pub problem: Problem,
    /// Whether the release is to blame: no retry can help, or none has within the timeout.
    pub conclusive: bool,
}

/// Where a target stands with one release.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ReleaseProgress {
    /// Its inventory has not been read yet.
    Unknown,
    /// Its cluster does not answer.
    Unreachable(Problem),
    /// It has not begun with the release.
    Behind,
    /// It is applying the release.
    Applying,
    /// It has applied the release, which is not healthy yet.
    Progressing(Problem),
    /// The release has been healthy since then.
    Ready(Timestamp),
    /// The release, or the target itself, has failed.
    Failed {
        /// Why.
        problem: Problem,
        /// Whether the release is to blame.
        conclusive: bool,
    },
}

/// Who has to look again when a target's state has changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChangeScope {
    /// Only the target's own view.
    View,
    /// The rollout too, as the target has got further or has failed.
    Rollout,
    /// Also all that a set reads from its inventories: its history, its pin and its version.
    Inventory,
}

impl TargetState {
    /// Who has to look again, now that this state has taken the place of `before`.
    pub fn impact(&self, before: &Self) -> ChangeScope {
        let same_health = match (&self.health, &before.health) {
            (Some(ReleaseHealth::Progressing { .. }), Some(ReleaseHealth::Progressing { .. })) => {
                true
            }
            (now, before) => now == before,
        };
        if (&self.record, &self.inventory_uid, self.has_reported())
            != (&before.record, &before.inventory_uid, before.has_reported())
        {
            ChangeScope::Inventory
        } else if same_health
            && (&self.unreachable, &self.applying, self.left)
                == (&before.unreachable, &before.applying, before.left)
            && (&self.failure, &self.repair_failure) == (&before.failure, &before.repair_failure)
        {
            ChangeScope::View
        } else {
            ChangeScope::Rollout
        }
    }

    /// Where the target stands with the release of this input digest.
    pub fn progress(&self, digest: &str) -> ReleaseProgress {
        let failed = |problem: &Problem, conclusive| ReleaseProgress::Failed {
            problem: problem.clone(),
            conclusive,
        };
        if let Some(problem) = &self.unreachable {
            // Falling silent must not turn a failure into an absence that a wave tolerates.
            return match self.known_failure(digest) {
                Some(failure) => failed(failure, false),
                None => ReleaseProgress::Unreachable(problem.clone()),
            };
        }
        if let Some(failure) = &self.failure
            && failure.digest.as_ref().is_none_or(|tried| tried == digest)
        {
            return match failure.problem.reason {
                // A person holds the release up, and it goes on when the pause ends.
                Reason::Paused => ReleaseProgress::Progressing(failure.problem.clone()),
                _ => failed(&failure.problem, failure.conclusive),
            };
        }
        if self.record.is_none() {
            return ReleaseProgress::Unknown;
        }
        match (
            &self.applying,
            self.current_digest() == Some(digest),
            &self.health,
        ) {
            (Some(applying), ..) if applying != digest => ReleaseProgress::Behind,
            (_, true, Some(ReleaseHealth::Ready(_) | ReleaseHealth::Progressing { .. }))
                if let Some(problem) = &self.repair_failure =>
            {
                failed(problem, false)
            }
            (_, true, Some(ReleaseHealth::Ready(since))) => ReleaseProgress::Ready(*since),
            (_, true, Some(ReleaseHealth::Progressing { problem, .. })) => {
                ReleaseProgress::Progressing(problem.clone())
            }
            (_, true, Some(ReleaseHealth::Unconfirmed(problem))) => failed(problem, false),
            (_, true, Some(ReleaseHealth::Failed(problem))) => failed(problem, true),
            (Some(_), ..) | (_, true, None) => ReleaseProgress::Applying,
            (None, false, _) => ReleaseProgress::Behind,
        }
    }

    /// How the release of this input digest is failing, unless the cluster or a pause is the cause.
    pub fn release_failure(&self, digest: &str) -> Option<&Problem> {
        self.known_failure(digest).or_else(|| {
            let failure = self.failure.as_ref()?;
            let is_outage = matches!(
                failure.problem.reason,
                Reason::Unreachable | Reason::Unauthorized | Reason::ServerError | Reason::Paused
            );
            (failure.digest.as_deref() == Some(digest) && !is_outage).then_some(&failure.problem)
        })
    }

    /// How the release of this input digest was last seen to fail, if waiting has not helped.
    fn known_failure(&self, digest: &str) -> Option<&Problem> {
        match (&self.failure, &self.health) {
            (Some(failure), _)
                if failure.conclusive && failure.digest.as_deref() == Some(digest) =>
            {
                Some(&failure.problem)
            }
            (_, Some(ReleaseHealth::Failed(problem) | ReleaseHealth::Unconfirmed(problem)))
                if self.current_digest() == Some(digest) =>
            {
                Some(problem)
            }
            _ => None,
        }
    }

    /// The input digest that was last written to the cluster, in full or in part.
    pub fn current_digest(&self) -> Option<&str> {
        Some(&self.record.as_ref()?.current()?.release.input_digest)
    }

    /// Whether the release of this input digest is on the cluster in full, and no part of another.
    pub fn has(&self, digest: &str) -> bool {
        self.record
            .as_ref()
            .is_some_and(|it| it.has_applied(digest))
    }

    /// Whether the target has set out on the release of this input digest. Being `ordered` to is
    /// enough, as long as its cluster answers.
    pub fn has_started(&self, digest: &str, ordered: bool) -> bool {
        let tried = self
            .failure
            .as_ref()
            .and_then(|failure| failure.digest.as_deref());
        (ordered && self.unreachable.is_none())
            || [self.applying.as_deref().or(self.current_digest()), tried].contains(&Some(digest))
    }

    /// Whether the task has read the inventory, or failed to.
    pub fn has_reported(&self) -> bool {
        self.record.is_some() || self.unreachable.is_some() || self.failure.is_some()
    }
}
