//! One target, as its set knows it.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use lockstep_api::{NamespacedName, PlanExecution, Problem, Reason, RootSyncSet, TargetCluster};
use lockstep_model::{Caution, Policy, Record};

use super::checks::TargetChecks;
use crate::{
    rollout::{CheckStanding, RolloutTarget, UnmetDependency},
    targets::{Goal, Note, Orders, Release, ReleaseProgress, Shadow, TargetState},
};

/// All that a set knows of one of its targets.
#[derive(Debug, Clone)]
pub struct TargetFacts<R> {
    /// The namespace and name of its cluster.
    pub key: NamespacedName,
    /// That cluster.
    pub cluster: Arc<TargetCluster>,
    /// Whether the set is being deleted, or no longer selects the cluster.
    pub leaving: bool,
    /// Why there is no client for the cluster, and so no task.
    pub unusable: Option<Problem>,
    /// Set while another of the set's clusters turns out to have the same inventory.
    pub duplicate: Option<Problem>,
    /// What its task last saw.
    pub state: Arc<TargetState>,
    /// The release that its wave wants.
    pub wanted: Wanted<R>,
    /// The set's newest release, which its wave may not be at yet.
    pub newest: Wanted<R>,
    /// Its wave's checks.
    pub checks: TargetChecks,
    /// The set that it has to wait for.
    pub awaits: Option<UnmetDependency>,
    /// Since when the cluster has been out of reach while the set tries to leave it.
    pub unreachable_since: Option<Timestamp>,
    /// What was last decided for it.
    pub decision: TargetDecision<R>,
}

/// The release that a set wants on one cluster.
#[derive(Debug, Clone, PartialEq)]
pub enum Wanted<R> {
    /// It is being fetched or built.
    Unknown,
    /// It cannot be fetched or built.
    Broken(Problem),
    /// Its source is down, and has given nothing yet. It may well be the one that runs.
    Unfetched(Problem),
    /// The set has to wait for a promotion.
    Awaited(Problem),
    /// It is built.
    Built(R),
}

/// What a set has decided for one target.
#[derive(Debug, Clone, PartialEq)]
pub struct TargetDecision<R> {
    /// What the target is to reach.
    pub goal: Goal<R>,
    /// Why that is not the wanted release.
    pub held: Option<Problem>,
    /// The triggered plan that it is to run.
    pub trigger: Option<PlanExecution>,
    /// What its inventory is to say.
    pub notes: Vec<Note<R>>,
    /// What to beware of if its inventory turns out to be lost.
    pub caution: Caution,
}

impl<R> Wanted<R> {
    /// The release, if it is built.
    pub fn release(&self) -> Option<&R> {
        match self {
            Self::Built(release) => Some(release),
            Self::Unknown | Self::Broken(_) | Self::Unfetched(_) | Self::Awaited(_) => None,
        }
    }
}

impl<R: Release> TargetFacts<R> {
    /// A target of which nothing is known, and for which nothing is decided.
    pub fn new(cluster: Arc<TargetCluster>) -> Self {
        Self {
            key: cluster.key(),
            cluster,
            leaving: false,
            unusable: None,
            duplicate: None,
            state: Arc::default(),
            wanted: Wanted::Unknown,
            newest: Wanted::Unknown,
            checks: TargetChecks::default(),
            awaits: None,
            unreachable_since: None,
            decision: TargetDecision {
                goal: Goal::Wait,
                held: None,
                trigger: None,
                notes: Vec::new(),
                caution: Caution::default(),
            },
        }
    }

    /// Takes in what its task has seen.
    pub fn observe(&mut self, state: Arc<TargetState>, now: Timestamp) {
        self.state = state;
        let out_of_reach = self.unusable.is_some() || self.state.unreachable.is_some();
        self.unreachable_since =
            (self.leaving && out_of_reach).then(|| self.unreachable_since.unwrap_or(now));
    }

    /// The position of its wave.
    pub fn wave(&self, set: &RootSyncSet) -> usize {
        set.spec.rollout.wave_of(&self.cluster.metadata.labels)
    }

    /// Brings its checks up to date with the spec, its state and the wanted release.
    pub fn follow_checks(&mut self, set: &RootSyncSet, now: Timestamp) {
        let wave = set.spec.rollout.waves.get(self.wave(set));
        let wave = wave.filter(|_| !self.leaving);
        self.checks
            .follow((set, wave), &self.state, self.wanted.release(), now);
    }

    /// Where it stands with the release of this input digest, its checks considered.
    pub(super) fn progress(&self, digest: &str) -> ReleaseProgress {
        match self.checks.standing(digest) {
            CheckStanding::Failed { problem, .. } => ReleaseProgress::Failed {
                problem,
                conclusive: true,
            },
            _ => self.state.progress(digest),
        }
    }

    /// Whether the set has a release for it beyond the one that its wave wants.
    pub(super) fn is_overtaken(&self) -> bool {
        let [wanted, newest] = [&self.wanted, &self.newest].map(|it| it.release().map(R::digest));
        wanted
            .zip(newest)
            .is_some_and(|(wanted, newest)| wanted != newest)
    }

    /// When a cluster that does not answer stops holding up the departure of `set`.
    pub fn abandoned_at(&self, set: &RootSyncSet) -> Option<Timestamp> {
        let timeout = set.spec.apply.timeout.get().max(Duration::from_secs(1));
        self.unreachable_since?.checked_add(timeout).ok()
    }

    /// The orders that its decision comes to.
    pub fn orders(&self, set: &RootSyncSet, policy: &Arc<Policy>) -> Orders<R> {
        let mut waves = set.spec.rollout.waves.iter();
        let TargetDecision { goal, held, .. } = &self.decision;
        let is_rejected = *goal == Goal::Stay
            && held
                .as_ref()
                .is_some_and(|why| why.reason == Reason::RolledBack);
        let shadow = self
            .wanted
            .release()
            .filter(|_| set.spec.shadow && !self.leaving);
        let rejected = self.wanted.release().filter(|_| is_rejected);
        let rejection = rejected.map(|it| Note::Rejection(it.id().to_owned()));
        Orders {
            shadow: shadow.map(|release| Shadow {
                release: release.clone(),
                interval: set.spec.source.interval.get(),
            }),
            cancel_request: set.cancel_request().map(str::to_owned),
            notes: rejection
                .into_iter()
                .chain(self.decision.notes.clone())
                .collect(),
            is_overtaken: self.is_overtaken(),
            held: held.as_ref().map(|why| why.reason),
            recalls: [
                set.spec.pinned_release.as_slice(),
                &set.spec.rejected_releases,
            ]
            .concat(),
            awaited: self
                .newest
                .release()
                .filter(|_| (held.is_some() && !is_rejected) || self.is_overtaken())
                .cloned(),
            caution: self.decision.caution,
            goal: self.decision.goal.clone(),
            policy: policy.clone(),
            paused: self.pause(set).is_some() || self.duplicate.is_some(),
            soaks: waves.any(|wave| !wave.soak.get().is_zero() || !wave.checks.is_empty()),
            plans: set.spec.plans.clone(),
            trigger: self.decision.trigger.clone(),
            sync_request: set.sync_request().map(str::to_owned),
        }
    }

    /// Why nothing may be written, if that is so. The pauses of `set` have not ended.
    pub(super) fn pause(&self, set: &RootSyncSet) -> Option<String> {
        let switches = [
            (set.spec.paused, "the set is paused"),
            (self.cluster.spec.paused, "the cluster is paused"),
            (set.spec.shadow, "the set is a shadow"),
        ];
        let reason = switches.into_iter().find(|(is_on, _)| *is_on);
        let mut timed = set.spec.pauses.iter().filter(|it| it.object.is_none());
        let timed = timed.find(|it| it.is_on(&self.key.name));
        reason
            .map(|(_, why)| why.to_owned())
            .or(timed.map(ToString::to_string))
    }

    /// Why no task can work here.
    pub(super) fn obstacle(&self) -> Option<&Problem> {
        self.unusable.as_ref().or(self.duplicate.as_ref())
    }

    /// What its inventory says, once that has been read.
    pub fn record(&self) -> Option<&Record> {
        self.state.record.as_deref()
    }

    /// Whether its inventory has been read, or cannot be.
    pub(super) fn has_reported(&self) -> bool {
        self.unusable.is_some() || self.state.has_reported()
    }

    pub(super) fn for_rollout(&self, set: &RootSyncSet) -> RolloutTarget<'_> {
        let unreachable = self.obstacle().or(self.state.unreachable.as_ref());
        let progress = match (unreachable, &self.wanted) {
            (Some(problem), _) => ReleaseProgress::Unreachable(problem.clone()),
            (_, Wanted::Unknown | Wanted::Awaited(_)) => ReleaseProgress::Unknown,
            (_, Wanted::Broken(problem) | Wanted::Unfetched(problem)) => ReleaseProgress::Failed {
                problem: problem.clone(),
                conclusive: false,
            },
            (_, Wanted::Built(release)) => self.progress(release.digest()),
        };
        let paused = self.pause(set).is_some();
        let wave = set.spec.rollout.waves.get(self.wave(set));
        let digest = self.wanted.release().map(R::digest);
        let ordered = matches!(&self.decision.goal, Goal::Deploy(release) if Some(release.digest()) == digest);
        RolloutTarget {
            cluster: &self.key,
            labels: &self.cluster.metadata.labels,
            digest,
            progress,
            checks: digest.map_or(CheckStanding::Done, |it| self.checks.standing(it)),
            is_checked: wave.is_some_and(|it| !it.checks.is_empty()),
            started: digest.is_some_and(|it| self.state.has_started(it, ordered && !paused)),
            record: self.record(),
            paused,
            awaits: self.awaits.clone(),
        }
    }
}
