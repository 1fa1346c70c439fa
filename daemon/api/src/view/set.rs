//! The view of one set.

use std::{cmp::Reverse, sync::Arc};

use jiff::Timestamp;
use lockstep_model::DriftState;

use super::{plans, target::TargetView};
use crate::{
    Aggregated, Condition, ConditionStatus, ConditionType, NamespacedName, PastRelease, Phase,
    PlanExecutionStatus, Problem, Repair, RootSyncSet, RootSyncSetStatus, SourceStatus, WavePhase,
    WaveStatus,
};

/// One set.
#[derive(Debug, Clone, PartialEq)]
pub struct SetView {
    /// Its namespace and name.
    pub key: NamespacedName,
    /// Its spec; `None` for a set that is refused.
    pub set: Option<Arc<RootSyncSet>>,
    /// The generation of the spec that this view is about.
    pub generation: i64,
    /// Its conditions.
    pub conditions: Vec<Condition>,
    /// Its source.
    pub source: SourceView,
    /// The id of the release that is wanted.
    pub release: Option<String>,
    /// Its targets, in order of their clusters.
    pub targets: Vec<Arc<TargetView>>,
    /// How far the wanted release has got.
    pub rollout: RolloutView,
    /// How far the last triggered plan is.
    pub plan_execution: Option<PlanExecutionStatus>,
    /// The releases that its inventories remember, newest first.
    pub history: Vec<PastRelease>,
    /// How the other tool's objects in the wanted release differ from those that were imported.
    pub unimported: Vec<String>,
    /// Whether it is being deleted, and nothing is left to do about that.
    pub finalized: bool,
}

/// A set's source.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SourceView {
    /// Names the remote and the ref: sets with the same key see the same revisions.
    pub key: String,
    /// The revision that the wanted release is built from.
    pub revision: Option<String>,
    /// Its tag or chart version.
    pub version: Option<String>,
    /// The first line of its commit message.
    pub subject: Option<String>,
    /// Who wrote the commit.
    pub author: Option<String>,
    /// When the commit was made.
    pub committed_at: Option<Timestamp>,
    /// Which version the upgrade policy passed over, and why.
    pub passed_over: Option<String>,
    /// Why the last poll failed.
    pub problem: Option<Problem>,
    /// How many polls have succeeded.
    pub successes: u64,
    /// How many have failed.
    pub failures: u64,
    /// When the last one succeeded.
    pub last_success: Option<Timestamp>,
}

/// How far a release has got through the waves.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RolloutView {
    /// The waves in order; none for a set that defines none.
    pub waves: Vec<WaveView>,
    /// Why the release goes no further: a wave failed, or it was rolled back.
    pub halted: Option<Problem>,
}

/// One wave of a rollout.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WaveView {
    /// Its name.
    pub name: String,
    /// Its clusters.
    pub clusters: Vec<NamespacedName>,
    /// How many of them are ready at the wanted release.
    pub ready: usize,
    /// How far it is.
    pub state: WaveState,
}

/// How far a wave is with the wanted release.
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
        /// When the next wave may start.
        until: Timestamp,
    },
    /// The next wave may start.
    Passed,
    /// More of its clusters have failed than it allows.
    Failed,
}

impl WaveView {
    fn status(&self) -> WaveStatus {
        let (phase, soak_end_time) = match self.state {
            WaveState::Waiting => (WavePhase::Waiting, None),
            WaveState::NeedsApproval => (WavePhase::NeedsApproval, None),
            WaveState::Rolling => (WavePhase::Rolling, None),
            WaveState::Soaking { until } => (WavePhase::Soaking, Some(until)),
            WaveState::Passed => (WavePhase::Passed, None),
            WaveState::Failed => (WavePhase::Failed, None),
        };
        WaveStatus {
            name: self.name.clone(),
            phase,
            soak_end_time,
            total: self.clusters.len(),
            ready: self.ready,
        }
    }
}

impl SetView {
    /// A set of which nothing is known yet.
    pub fn new(key: NamespacedName, generation: i64) -> Self {
        Self {
            key,
            set: None,
            generation,
            conditions: Vec::new(),
            source: SourceView::default(),
            release: None,
            targets: Vec::new(),
            rollout: RolloutView::default(),
            plan_execution: None,
            history: Vec::new(),
            unimported: Vec::new(),
            finalized: false,
        }
    }

    /// Whether its spec pins a release.
    pub fn is_pinned(&self) -> bool {
        self.set
            .as_ref()
            .is_some_and(|set| set.spec.pinned_release.is_some())
    }

    /// The set on one cluster.
    pub fn target(&self, cluster: &NamespacedName) -> Option<&Arc<TargetView>> {
        let found = self
            .targets
            .binary_search_by(|target| target.cluster.cmp(cluster));
        found.ok().map(|index| &self.targets[index])
    }

    /// The condition of this type, if it is true.
    pub fn holding(&self, of: ConditionType) -> Option<&Condition> {
        let mut conditions = self.conditions.iter();
        conditions.find(|it| it.r#type == of && it.status == ConditionStatus::True)
    }

    /// Whether the condition of this type is true.
    pub fn is(&self, of: ConditionType) -> bool {
        self.holding(of).is_some()
    }

    /// How many of its targets have got how far.
    pub fn aggregated(&self) -> Aggregated {
        let count = |test: fn(&TargetView) -> bool| {
            self.targets
                .iter()
                .filter(|target| !target.leaving && test(target))
                .count()
        };
        Aggregated {
            total: count(|_| true),
            applied: count(|target| target.behind_since.is_none()),
            ready: count(|target| target.phase == Phase::Ready),
            failed: count(|target| target.phase == Phase::Failed),
        }
    }

    /// The set's status, with every target.
    pub fn status(&self) -> RootSyncSetStatus {
        RootSyncSetStatus {
            observed_generation: self.generation,
            conditions: self.conditions.clone(),
            source: SourceStatus {
                revision: self.source.revision.clone(),
                version: self.source.version.clone(),
                passed_over: self.source.passed_over.clone(),
                release: self.release.clone(),
            },
            aggregated: self.aggregated(),
            plan_execution: self.plan_execution.clone(),
            plans: plans::summary(&self.targets),
            waves: self.rollout.waves.iter().map(WaveView::status).collect(),
            history: self.history.clone(),
            repairs: self.repairs(),
            targets: self.targets.iter().map(|target| target.status()).collect(),
        }
    }

    fn repairs(&self) -> Vec<Repair> {
        let mut events = Vec::new();
        for target in &self.targets {
            let repaired = target.recent_drift.iter();
            let repaired = repaired.filter(|it| it.drift.state == DriftState::Repaired);
            events.extend(repaired.map(|event| (&target.cluster.name, event)));
        }
        events.sort_by_key(|(_, event)| Reverse(event.at));
        let newest = events.into_iter().take(Repair::KEPT);
        let repairs = newest.map(|(cluster, event)| Repair {
            time: event.at,
            cluster: cluster.clone(),
            message: event.drift.to_string(),
        });
        repairs.collect()
    }
}
