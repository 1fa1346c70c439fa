//! The view of a set's waves, and of the releases on their way through them.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use lockstep_model::ResolvedImage;

use super::target::TargetView;
use crate::{
    CheckStatus, NamespacedName, Problem, ReleasePhase, ReleaseStatus, WavePhase, WaveStatus,
};

/// How far a set's releases have got through its waves.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RolloutView {
    /// The waves in order; none for a set that defines none.
    pub waves: Vec<WaveView>,
    /// Why a release goes no further: a wave failed, or it was rolled back. Of several, the newest.
    pub halted: Option<Problem>,
    /// The last revisions, newest first; none for a set that defines no wave.
    pub releases: Vec<ReleaseView>,
    /// What each wave has done since the daemon started, by its name.
    pub totals: BTreeMap<String, WaveTotals>,
}

/// One wave of a rollout.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WaveView {
    /// Its name.
    pub name: String,
    /// Its clusters.
    pub clusters: Vec<NamespacedName>,
    /// The release that it works on or waits for.
    pub release: Option<String>,
    /// How many of its clusters are ready at that.
    pub ready: usize,
    /// How far it is.
    pub state: WaveState,
    /// The releases that can be approved for it, newest first.
    pub approvable: Vec<String>,
}

/// How far a wave is with its release.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WaveState {
    /// An earlier wave has not passed.
    Waiting,
    /// It is next, and waits for `lockstep approve`.
    NeedsApproval,
    /// Its clusters are taking the release.
    Rolling,
    /// Its clusters are ready, and must stay so.
    Soaking {
        /// When the next wave may start, if the checks have passed by then.
        until: Timestamp,
    },
    /// The soak is over, and a check is not.
    Checking,
    /// The next wave may start.
    Passed,
    /// More of its clusters have failed than it allows.
    Failed,
}

/// The releases that a wave has taken.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct WaveTotals {
    /// How many have passed.
    pub passed: u64,
    /// How many have failed.
    pub failed: u64,
    /// The sum, over those that have passed, of the time from their commit to the wave being ready.
    pub lead_time: Duration,
}

/// What a release was made from.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ReleaseSummary {
    /// The release's id.
    pub id: String,
    /// Its revision.
    pub revision: String,
    /// That revision's tag or chart version.
    pub version: Option<String>,
    /// The first line of its commit message.
    pub subject: Option<String>,
    /// Who wrote the commit.
    pub author: Option<String>,
    /// When the commit was made.
    pub committed_at: Option<Timestamp>,
    /// The images that it has followed.
    pub images: Vec<ResolvedImage>,
}

/// One revision on its way through the waves.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReleaseView {
    /// What it is.
    pub summary: Arc<ReleaseSummary>,
    /// How it stands.
    pub phase: ReleasePhase,
    /// The first wave that it has not passed.
    pub wave: Option<String>,
    /// The later release as a part of which it is in that wave.
    pub carried_by: Option<String>,
    /// Whether its own release has been ready on every cluster, or why it has failed in a wave.
    pub outcome: Option<Result<(), Problem>>,
}

impl RolloutView {
    pub(super) fn wave_statuses(&self, targets: &[Arc<TargetView>]) -> Vec<WaveStatus> {
        self.waves.iter().map(|it| it.status(targets)).collect()
    }

    pub(super) fn release_statuses(&self) -> Vec<ReleaseStatus> {
        self.releases.iter().map(ReleaseView::status).collect()
    }
}

impl WaveView {
    /// Each of its checks, on the one of `targets` where it goes worst.
    pub fn checks(&self, targets: &[Arc<TargetView>]) -> Vec<CheckStatus> {
        let mut worst = BTreeMap::new();
        for target in targets
            .iter()
            .filter(|it| it.wave.as_ref() == Some(&self.name))
        {
            for run in &target.checks {
                let known = worst.entry(&run.name).or_insert((target, run));
                if run.state > known.1.state {
                    *known = (target, run);
                }
            }
        }
        let statuses = worst.into_values().map(|(target, run)| CheckStatus {
            name: run.name.clone(),
            cluster: target.cluster.name.clone(),
            state: run.state,
            message: run.message.clone(),
        });
        statuses.collect()
    }

    fn status(&self, targets: &[Arc<TargetView>]) -> WaveStatus {
        let (phase, soak_end_time) = match self.state {
            WaveState::Waiting => (WavePhase::Waiting, None),
            WaveState::NeedsApproval => (WavePhase::NeedsApproval, None),
            WaveState::Rolling => (WavePhase::Rolling, None),
            WaveState::Soaking { until } => (WavePhase::Soaking, Some(until)),
            WaveState::Checking => (WavePhase::Soaking, None),
            WaveState::Passed => (WavePhase::Passed, None),
            WaveState::Failed => (WavePhase::Failed, None),
        };
        WaveStatus {
            name: self.name.clone(),
            release: self.release.clone(),
            phase,
            soak_end_time,
            total: self.clusters.len(),
            ready: self.ready,
            checks: self.checks(targets),
            approvable: self.approvable.clone(),
        }
    }
}

impl ReleaseView {
    /// The revision as a set's status lists it.
    pub fn status(&self) -> ReleaseStatus {
        let summary = &self.summary;
        ReleaseStatus {
            release: summary.id.clone(),
            revision: summary.revision.clone(),
            subject: summary.subject.clone().or(summary.version.clone()),
            images: summary.images.clone(),
            phase: self.phase,
            wave: self.wave.clone(),
            carried_by: self.carried_by.clone(),
        }
    }
}
