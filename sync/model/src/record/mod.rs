//! What an inventory remembers of the past.

mod chart;
mod gap;
mod image;
mod plan_run;
mod rollout;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::{
    chart::{ChartRevision, DeleteHooks},
    gap::{Caution, Gap, Survivors},
    image::ResolvedImage,
    plan_run::{HookObject, PlanRun, PlanTrigger, StepRun, StepState},
    rollout::{CheckRun, CheckState, PassedRelease},
};
use crate::{
    hold::Hold,
    key::ObjectKey,
    policy::{HealthRule, NamedRule},
};

/// They pack to 50 kB.
const MOST_CONCEALED: usize = 8000;
/// The sealed blueprints of a record together. They pack to three quarters of this, and share a
/// Secret of 1 MiB with the newest entries.
const MAX_SEALED_BYTES: usize = 1 << 20;

/// Which release a list of objects belongs to. A sync stores it, and compares only `input_digest`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseInfo {
    /// The short id that users see.
    pub id: String,
    /// The hash of all that this target's build read.
    pub input_digest: String,
    /// The commit, digest or content hash of the source.
    pub revision: String,
    /// The tag or chart version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The images that it has followed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<ResolvedImage>,
    /// Later for each later release of its set: about when its revision and images were first seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<Timestamp>,
    /// What the caller needs to build it again, sealed by the caller.
    #[serde(rename = "recipe", default, skip_serializing_if = "Option::is_none")]
    pub sealed_blueprint: Option<String>,
    /// How its charts were rendered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub charts: Vec<ChartRevision>,
}

/// A target's history, kept in its inventory.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    /// Recent releases, newest first.
    pub releases: Vec<ReleaseRecord>,
    /// The last runs of its plans, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub plan_runs: Vec<PlanRun>,
    /// Releases that a rollback gave up, and that are not to be tried again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rejections: Vec<Rejection>,
    /// The releases that have passed its wave, newest first. Only a few targets of a wave note them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passed: Vec<PassedRelease>,
    /// The deletions that wait for approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    /// The objects that hooks have created, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hook_objects: Vec<HookObject>,
    /// What is to run when the set is deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delete_hooks: Option<Box<DeleteHooks>>,
    /// The objects that the set declares, and that a set of another daemon still owns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub wanted: Vec<ObjectKey>,
    /// Whether the set is leaving, and another has taken over most of its members.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub handed_over: bool,
    /// Whether a removal has begun to take members off, and no release has been applied in full since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub removing: bool,
    /// Where the wanted release has failed on clusters that have since left their wave.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub peer_failures: Vec<PeerFailure>,
    /// Short hashes of the members' values that hold a secret, so that a later diff can hide them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub concealed: BTreeSet<String>,
    /// The set's own health rules, for those who have only the inventory.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub health_rules: Vec<HealthRule>,
    /// Likewise those of the fleet's that concern a member.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fleet_health_rules: Vec<NamedRule>,
    /// The last time that this record was found not to describe the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gap: Option<Gap>,
}

/// One release on one target.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseRecord {
    /// The release.
    #[serde(flatten)]
    pub release: ReleaseInfo,
    /// How far it got.
    pub outcome: ReleaseOutcome,
    /// When its first write began.
    pub started_at: Timestamp,
    /// When all its objects had been applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied_at: Option<Timestamp>,
    /// Since when all its objects have been ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub healthy_since: Option<Timestamp>,
    /// How its wave's checks have gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckRun>,
}

impl ReleaseRecord {
    /// Whether it became healthy, and failed no check.
    pub fn is_good(&self) -> bool {
        self.outcome == ReleaseOutcome::Healthy && !self.has_failed_check()
    }

    /// Whether a check has failed.
    pub fn has_failed_check(&self) -> bool {
        self.checks.iter().any(|it| it.state == CheckState::Failed)
    }

    /// Where it stands among its set's releases. One that has no order stands before all that have.
    pub fn order(&self) -> Timestamp {
        self.release.order.unwrap_or(Timestamp::MIN)
    }
}

/// How far a release got. A sync records the first three; giving up is the caller's decision.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReleaseOutcome {
    /// Some of its objects may have been written.
    Applying,
    /// All of its objects were written.
    Applied,
    /// All of its objects became ready.
    Healthy,
    /// It was given up.
    Failed,
}

/// A release that a rollback gave up.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rejection {
    /// The release's id.
    pub release: String,
    /// Its input digest on this target. Empty where it has not been, and is noted for the others' sake.
    pub input_digest: String,
    /// How it failed, if it did so here rather than on another target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// A failure on another cluster, whose own inventory the set may never read again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PeerFailure {
    /// The input digest that the release has on this target.
    pub input_digest: String,
    /// The namespace and the name of that cluster.
    pub cluster: (String, String),
    /// The labels that it had, which name its wave.
    pub labels: BTreeMap<String, String>,
    /// What went wrong.
    pub message: String,
}

/// How many releases an inventory remembers, beside the last healthy one.
const HISTORY: usize = 10;

impl Record {
    /// Notes a rollback, in place of any earlier one of the same input.
    pub fn reject(&mut self, rejection: &Rejection) {
        self.rejections
            .retain(|held| held.input_digest != rejection.input_digest);
        self.rejections.insert(0, rejection.clone());
        self.rejections.truncate(HISTORY);
    }

    /// Notes `passed` as the newest of at most `keep`.
    pub fn pass(&mut self, passed: &PassedRelease, keep: usize) {
        self.passed.retain(|it| it.release.id != passed.release.id);
        self.passed.insert(0, passed.clone());
        self.passed.truncate(keep.max(1));
        self.drop_blueprints_that_do_not_fit();
    }

    /// Makes `release` the current one, and tells whether it was not yet.
    pub fn begin(&mut self, release: &ReleaseInfo, now: Timestamp) -> bool {
        if self.is_current(&release.input_digest) {
            return false;
        }
        let outcome = ReleaseOutcome::Applying;
        let begun = ReleaseRecord {
            release: release.clone(),
            outcome,
            started_at: now,
            applied_at: None,
            healthy_since: None,
            checks: Vec::new(),
        };
        self.releases.reserve_exact(1);
        self.releases.insert(0, begun);
        self.handed_over = false;
        if let Some(gap) = &mut self.gap {
            gap.releases_since = gap.releases_since.saturating_add(1);
        }
        let healthy = self.releases.iter().position(ReleaseRecord::is_good);
        let fallback = healthy
            .filter(|index| *index >= HISTORY)
            .map(|index| self.releases.remove(index));
        self.releases.truncate(HISTORY);
        self.releases.extend(fallback);
        self.drop_blueprints_that_do_not_fit();
        true
    }

    /// Adds to [`Self::concealed`], as far as there is room.
    pub fn conceal(&mut self, marks: &[String]) {
        let room = MOST_CONCEALED.saturating_sub(self.concealed.len());
        let new = marks.iter().filter(|it| !self.concealed.contains(*it));
        let new: Vec<_> = new.take(room).cloned().collect();
        self.concealed.extend(new);
    }

    /// Gives the current release another sealed blueprint.
    pub fn reseal(&mut self, sealed: Option<String>) {
        if let Some(current) = self.releases.first_mut() {
            current.release.sealed_blueprint = sealed;
            self.drop_blueprints_that_do_not_fit();
        }
    }

    /// Drift is repaired from the current release, and a rollback needs the last healthy one, so
    /// those get their room first. Then come those that later waves wait for.
    fn drop_blueprints_that_do_not_fit(&mut self) {
        let healthy = self.releases.iter().position(ReleaseRecord::is_good);
        let history = self
            .releases
            .iter_mut()
            .map(|it| &mut it.release)
            .enumerate();
        let (needed, older): (Vec<_>, Vec<_>) =
            history.partition(|(index, _)| *index == 0 || Some(*index) == healthy);
        let passed = self.passed.iter_mut().map(|it| &mut it.release).enumerate();
        let mut room = MAX_SEALED_BYTES;
        for (_, release) in needed.into_iter().chain(passed).chain(older) {
            release
                .sealed_blueprint
                .take_if(|sealed| sealed.len() > room);
            room -= release.sealed_blueprint.as_ref().map_or(0, String::len);
        }
    }

    /// Records that `release` has been applied in full, unless that is known.
    pub fn finish(&mut self, release: &ReleaseInfo, healthy: bool, now: Timestamp) {
        self.begin(release, now);
        self.removing = false;
        if let Some(current) = self
            .releases
            .first_mut()
            .filter(|current| current.applied_at.is_none())
        {
            current.outcome = if healthy {
                ReleaseOutcome::Healthy
            } else {
                ReleaseOutcome::Applied
            };
            (current.applied_at, current.healthy_since) = (Some(now), healthy.then_some(now));
        }
    }

    /// Whether the release of this input digest is the current one, and is on the cluster in full.
    pub fn has_applied(&self, digest: &str) -> bool {
        !digest.is_empty()
            && !self.removing
            && self.is_current(digest)
            && self.current().is_some_and(|it| it.applied_at.is_some())
    }

    /// The release that was last written to the cluster, in full or in part.
    pub fn current(&self) -> Option<&ReleaseRecord> {
        self.since_gap().first()
    }

    /// Whether that release has this input digest.
    pub fn is_current(&self, digest: &str) -> bool {
        self.current()
            .is_some_and(|current| current.release.input_digest == digest)
    }

    /// The releases that members may come from: two, while the newest is applied only in part.
    pub fn on_cluster(&self) -> impl Iterator<Item = &ReleaseInfo> {
        let unfinished = self
            .current()
            .filter(|current| current.applied_at.is_none());
        unfinished
            .into_iter()
            .chain(self.last_applied())
            .map(|it| &it.release)
    }

    /// The newest release that was applied in full.
    pub fn last_applied(&self) -> Option<&ReleaseRecord> {
        self.since_gap()
            .iter()
            .find(|release| release.applied_at.is_some())
    }

    /// The newest release that became healthy.
    pub fn last_healthy(&self) -> Option<&ReleaseRecord> {
        self.releases.iter().find(|release| release.is_good())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_blueprints_are_kept_for_the_newest_releases_and_the_last_healthy_one() {
        let mut record = Record::default();
        for number in 0..8 {
            let release = ReleaseInfo {
                input_digest: number.to_string(),
                sealed_blueprint: Some("x".repeat(300_000)),
                ..ReleaseInfo::default()
            };
            record.finish(&release, number < 2, Timestamp::UNIX_EPOCH);
        }
        let releases = record.releases.iter().map(|it| &it.release);
        let sealed = releases.filter(|it| it.sealed_blueprint.is_some());
        let sealed: Vec<_> = sealed.map(|it| &it.input_digest).collect();
        assert_eq!(sealed, ["7", "6", "1"]);
        assert_eq!(record.releases.len(), 8);
    }

    #[test]
    fn after_a_gap_earlier_releases_are_history_alone() {
        let release = ReleaseInfo {
            input_digest: "one".into(),
            ..ReleaseInfo::default()
        };
        let mut record = Record::default();
        record.finish(&release, true, Timestamp::UNIX_EPOCH);

        record.open_gap(Survivors::None);
        assert_eq!((record.current(), record.last_applied()), (None, None));
        assert_eq!(record.last_healthy().unwrap().release, release);
        assert_eq!(record.survivors(), Some(&Survivors::None));

        assert!(record.begin(&release, Timestamp::UNIX_EPOCH));
        assert_eq!((record.since_gap().len(), record.survivors()), (1, None));
        assert!(!record.has_applied(&release.input_digest));
    }

    #[test]
    fn history_is_bounded_and_never_loses_the_last_healthy_release() {
        let release = |number: usize| ReleaseInfo {
            input_digest: number.to_string(),
            ..ReleaseInfo::default()
        };
        let mut record = Record::default();
        record.finish(&release(0), true, Timestamp::UNIX_EPOCH);
        for number in 1..30 {
            record.finish(&release(number), false, Timestamp::UNIX_EPOCH);
        }
        assert_eq!(record.releases.len(), HISTORY + 1);
        assert_eq!(record.last_healthy().unwrap().release, release(0));
        assert!(
            record.has_applied(&release(29).input_digest)
                && !record.has_applied(&release(0).input_digest)
        );
    }
}
