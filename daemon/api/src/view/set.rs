//! The view of one set.

use std::{cmp::Reverse, sync::Arc};

use jiff::Timestamp;
use lockstep_model::{DriftState, ResolvedImage};

use super::{
    plans,
    rollout::{ReleaseSummary, RolloutView},
    target::TargetView,
};
use crate::{
    Aggregated, Condition, ConditionStatus, ConditionType, NamespacedName, PastAction, PastRelease,
    Phase, PlanExecutionStatus, Problem, Promotion, Repair, RootSyncSet, RootSyncSetStatus,
    SourceStatus,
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
    /// What it offers to the sets that follow it, newest first.
    pub passed: Vec<Promotion>,
    /// What it can take from the set that it follows, newest first.
    pub promotable: Vec<Promotion>,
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
    /// The revision that the source is at, which a pinned set is not.
    pub polled: Option<String>,
    /// The tag or chart version of `revision`.
    pub version: Option<String>,
    /// The first line of its commit message.
    pub subject: Option<String>,
    /// Who wrote the commit.
    pub author: Option<String>,
    /// When the commit was made.
    pub committed_at: Option<Timestamp>,
    /// The images that the wanted release has followed.
    pub images: Vec<ResolvedImage>,
    /// The name of each image that is followed, and why its last poll failed.
    pub image_problems: Vec<(String, Option<Problem>)>,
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

impl SourceView {
    /// The same source, at `release`.
    pub fn at(self, release: &ReleaseSummary) -> Self {
        Self {
            revision: Some(release.revision.clone()),
            version: release.version.clone(),
            subject: release.subject.clone(),
            author: release.author.clone(),
            committed_at: release.committed_at,
            images: release.images.clone(),
            ..self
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
            passed: Vec::new(),
            promotable: Vec::new(),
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

    /// The release that is wanted on `target` now, which may be an earlier one than the newest.
    pub fn release_of(&self, target: &TargetView) -> Option<&str> {
        let mut waves = self.rollout.waves.iter();
        let wave = waves.find(|wave| Some(&wave.name) == target.wave.as_ref());
        wave.map_or(&self.release, |wave| &wave.release).as_deref()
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
                images: self.source.images.clone(),
            },
            aggregated: self.aggregated(),
            plan_execution: self.plan_execution.clone(),
            plans: plans::summary(&self.targets),
            waves: self.rollout.wave_statuses(&self.targets),
            releases: self.rollout.release_statuses(),
            promotable: self.promotable.clone(),
            history: self.history.clone(),
            actions: self.actions(),
            repairs: self.repairs(),
            targets: self.targets.iter().map(|target| target.status()).collect(),
        }
    }

    /// What people have last done to it, newest first.
    pub fn actions(&self) -> Vec<PastAction> {
        let set = self.set.as_ref();
        PastAction::all_in(set.map_or("", |it| it.action_record()))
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
