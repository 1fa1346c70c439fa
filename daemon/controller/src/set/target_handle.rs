//! A set's side of one target: what it knows of it, its task, its claim and its view.

use std::sync::Arc;

use jiff::Timestamp;
use lockstep_api::{Problem, ReleaseHealth, RootSyncSet, TargetView};
use lockstep_decide::{
    rollout::UnmetDependency,
    set::{TargetDecision, TargetFacts, TargetViewBuilder, Wanted},
    targets::{ChangeScope, TargetState},
};
use lockstep_metrics::Metrics;
use lockstep_model::{Policy, Record};
use lockstep_release::set_id;
use tokio::sync::Notify;

use super::{
    claim::SetClaim,
    probes::{Prober, Probes},
};
use crate::{
    assignment::{Assignment, Placement},
    inspect::TargetSnapshot,
    news::NewsQueue,
    targets::{
        Foreknowledge, OrdersWithData, Release, TargetReleaseBuilder, TargetSpawner, TargetTask,
    },
};

pub(super) struct TargetHandle {
    is_shadow: bool,
    facts: TargetFacts<Release>,
    placement: Placement,
    policy: Arc<Policy>,
    /// There is none without a client for the cluster.
    task: Option<(TargetTask, TargetReleaseBuilder)>,
    claim: Option<SetClaim>,
    probes: Probes,
    view: TargetViewBuilder,
    /// The last record of an earlier task.
    remembered: Option<Arc<Record>>,
    /// A time since which the task calls the release healthy, by a clock that has jumped since, and
    /// the time to take in its place.
    soak_restart: Option<(Timestamp, Timestamp)>,
    /// Whether its orders and its view may be older than its facts.
    outdated: bool,
    /// Whether the set has left the cluster, or has given that up.
    gone: bool,
}

impl TargetHandle {
    /// The handle for `placement`, which keeps the task of `old` unless the client is another, or the
    /// set has begun or ceased to be a shadow: a take-over writes the inventory from outside.
    pub(super) fn update(
        old: Option<Self>,
        placement: &Placement,
        policy: Policy,
        is_shadow: bool,
        now: Timestamp,
    ) -> Self {
        let new = |view, remembered| Self {
            is_shadow,
            facts: TargetFacts::new(placement.cluster.clone()),
            placement: placement.clone(),
            policy: Arc::default(),
            task: None,
            claim: None,
            probes: Probes::default(),
            view,
            remembered,
            soak_restart: None,
            outdated: true,
            gone: false,
        };
        let mut handle = match old {
            Some(old) if old.is_shadow != is_shadow => new(old.view, None),
            Some(old) if old.placement.client == placement.client => old,
            Some(old) => new(old.view, old.facts.state.record.clone().or(old.remembered)),
            None => new(TargetViewBuilder::new(placement.cluster.key(), now), None),
        };
        handle.facts.cluster = placement.cluster.clone();
        handle.facts.leaving = placement.leaving;
        handle.facts.unusable = placement.client.as_ref().err().cloned();
        Self {
            placement: placement.clone(),
            policy: Arc::new(policy),
            outdated: true,
            ..handle
        }
    }

    /// Starts its task, unless it has one or cannot.
    pub(super) fn start(
        &mut self,
        assignment: &Assignment,
        spawner: &TargetSpawner,
        news: &NewsQueue,
    ) {
        let (Ok(client), None) = (&self.placement.client, &self.task) else {
            return;
        };
        let set = assignment.set.key();
        // A leaving target reads its inventory itself, as no write would reveal a stale listing.
        let absence = (!self.facts.leaving).then(|| client.first_listing.ask(set_id(&set)));
        let builder = spawner.builder_for(set, self.facts.key.clone(), client.cluster.clone());
        let instructions = self.instructions(assignment);
        let known = Foreknowledge {
            absence: absence.flatten(),
            record: self.remembered.clone().filter(|_| !self.facts.leaving),
        };
        let task = spawner.spawn(builder.clone(), instructions, known, news.clone());
        self.task = Some((task, builder));
    }

    pub(super) fn facts(&self) -> &TargetFacts<Release> {
        &self.facts
    }

    pub(super) fn builder(&self) -> Option<&TargetReleaseBuilder> {
        self.task.as_ref().map(|(_, builder)| builder)
    }

    pub(super) fn snapshot(&self) -> TargetSnapshot {
        TargetSnapshot {
            facts: self.facts.clone(),
            policy: self.policy.clone(),
            builder: self.builder().cloned(),
        }
    }

    /// Takes what the task has seen, and says who else has to look.
    pub(super) fn observe(&mut self, now: Timestamp) -> ChangeScope {
        let mut state = self.state();
        if let Some((outdated, since)) = self.soak_restart
            && state.health == Some(ReleaseHealth::Ready(outdated))
        {
            Arc::make_mut(&mut state).health = Some(ReleaseHealth::Ready(since));
        }
        let mut impact = state.impact(&self.facts.state);
        self.facts.observe(state, now);
        let before = self.facts.checks.gist();
        self.probes.collect(&mut self.facts.checks, now);
        if self.facts.checks.gist() != before {
            impact = impact.max(ChangeScope::Rollout);
        }
        self.outdated |= impact != ChangeScope::View;
        if self
            .facts
            .newest
            .release()
            .is_some_and(|it| it.built.objects.vary())
        {
            self.update_claim();
        }
        impact
    }

    /// After a jump of the clock, which the task notices only when it next looks at the members.
    pub(super) fn restart_soak(&mut self, now: Timestamp) {
        if let Some(ReleaseHealth::Ready(outdated)) = self.state().health {
            self.soak_restart = Some((outdated, now));
            self.observe(now);
        }
    }

    fn state(&self) -> Arc<TargetState> {
        let state = self.task.as_ref().map(|(task, _)| task.state());
        state.unwrap_or_default()
    }

    pub(super) fn set_duplicate(&mut self, duplicate: Option<Problem>) {
        self.outdated |= replace(&mut self.facts.duplicate, duplicate);
    }

    pub(super) fn set_wanted(&mut self, wanted: Wanted<Release>, newest: Wanted<Release>) {
        self.outdated |= replace(&mut self.facts.wanted, wanted);
        self.outdated |= replace(&mut self.facts.newest, newest);
    }

    pub(super) fn follow_checks(&mut self, set: &RootSyncSet, now: Timestamp) {
        let before = self.facts.checks.gist();
        self.facts.follow_checks(set, now);
        self.outdated |= self.facts.checks.gist() != before;
    }

    pub(super) fn retry_checks(&mut self) {
        self.facts.checks.retry();
    }

    /// Has the measurements taken that its checks ask for.
    pub(super) fn measure(&mut self, assignment: &Assignment, prober: &Prober) {
        self.probes.update(&self.facts, assignment, prober);
    }

    /// Returns whether that is news.
    pub(super) fn set_awaits(&mut self, awaits: Option<UnmetDependency>) -> bool {
        replace(&mut self.facts.awaits, awaits)
    }

    /// Tells the other sets on the cluster what this one declares, and which source it follows.
    pub(super) fn claim(&mut self, source: &str, building: bool, asked: &Arc<Notify>) {
        let is_awaited = matches!(self.facts.newest, Wanted::Awaited(_));
        // A set with a temporary namespace inherits nothing, so its broken build must hold up no prune.
        let declares = !self.facts.leaving
            && !self.is_shadow
            && !is_awaited
            && !self.policy.temporary_namespace;
        let Some((_, builder)) = self.task.as_ref().filter(|_| declares) else {
            self.claim = None;
            return;
        };
        self.claim.take_if(|claim| claim.source != source);
        let new = || SetClaim::new(builder.client(), &set_id(builder.set()), source, asked);
        self.claim.get_or_insert_with(new).is_superseded = building;
        self.update_claim();
    }

    fn update_claim(&mut self) {
        if let Some((claim, (task, _))) = self.claim.as_mut().zip(self.task.as_ref()) {
            claim.update(&self.facts.newest, task.rendered().as_deref());
        }
    }

    /// Tells the other sets on the cluster that the claim covers the source as it was at `time`.
    pub(super) fn caught_up(&self, time: Timestamp) {
        self.claim.iter().for_each(|claim| claim.caught_up(time));
    }

    /// Gives the task its orders and brings the view up to date, if either can have changed.
    pub(super) fn carry_out(
        &mut self,
        decision: TargetDecision<Release>,
        assignment: &Assignment,
        metrics: &Metrics,
        now: Timestamp,
    ) {
        self.note_departure(&assignment.set, now);
        if replace(&mut self.facts.decision, decision) | std::mem::take(&mut self.outdated) {
            if let Some((task, _)) = &self.task {
                task.instruct(self.instructions(assignment));
            }
            self.update_view(&assignment.set, metrics, now);
        }
    }

    pub(super) fn update_view(&mut self, set: &RootSyncSet, metrics: &Metrics, now: Timestamp) {
        if let Some(lead_time) = self.view.update(set, &self.facts, now) {
            metrics.lead_time(lead_time);
        }
    }

    /// There is none once the set has left the cluster.
    pub(super) fn view(&self) -> Option<Arc<TargetView>> {
        (!self.gone).then(|| self.view.view().clone())
    }

    pub(super) async fn finished(self) {
        if let Some((task, _)) = self.task {
            task.finished().await;
        }
    }

    fn instructions(&self, assignment: &Assignment) -> OrdersWithData {
        OrdersWithData {
            orders: self.facts.orders(&assignment.set, &self.policy).into(),
            data: assignment.data.clone(),
        }
    }

    fn note_departure(&mut self, set: &RootSyncSet, now: Timestamp) {
        let facts = &self.facts;
        let abandoned = facts.abandoned_at(set).is_some_and(|at| at <= now);
        let has_nothing = facts.state.left || facts.duplicate.is_some() || self.is_shadow;
        let gone = facts.leaving && (has_nothing || abandoned);
        if !replace(&mut self.gone, gone) || !gone {
            return;
        }
        if abandoned {
            let (set, cluster) = (set.key(), &facts.key.name);
            tracing::warn!(%set, cluster, "cluster does not answer, so the set's objects stay on it");
        } else {
            self.placement.known_sets.remove(&set.key());
        }
    }
}

/// Returns whether the new value differs.
fn replace<T: PartialEq>(place: &mut T, value: T) -> bool {
    std::mem::replace(place, value) != *place
}
