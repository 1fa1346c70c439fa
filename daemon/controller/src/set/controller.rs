//! A set's loop: wait for an event, update what depends on it, decide if that matters, publish.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future::{OptionFuture, join_all};
use jiff::Timestamp;
use lockstep_api::{
    ConditionType, NamespacedName, PastAction, PastRelease, Problem, Promotion, RolloutView,
    RootSyncSet, SetView,
};
use lockstep_decide::{
    rollout::UnmetDependency,
    set::{
        self as decide, FailureMemory, Fleet, TargetFacts, TriggeredPlan, conditions,
        dependencies::{SourcePosition, first_unmet},
        duplicates,
        inventories::{self, PinLookup},
    },
    targets::{ChangeScope, Release as _},
};
use lockstep_fetch::Fetcher;
use lockstep_model::ClockWatch;
use lockstep_release::BuildSpec;
use lockstep_status::StatusStore;
use tokio::{
    sync::{Notify, mpsc, watch},
    time::Instant,
};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{
    dependencies::Dependencies,
    inputs::Inputs,
    probes::Prober,
    release::{Origin, ReleaseSpecs},
    target_handle::TargetHandle,
    waves::WaveReleases,
};
use crate::{
    assignment::Assignment,
    inspect::{Question, SetSnapshot},
    news::NewsQueue,
    targets::{Release, TargetSpawner},
    trigger_files::TriggerFiles,
};

/// A decision looks at every target. So between two, their news gathers for a millisecond for each
/// so many of them, or a rollout would cost the square of their number.
const TARGETS_PER_MILLISECOND: u64 = 2;

/// Why a set is woken.
enum Event {
    /// Its spec, its clusters or its Secrets have changed.
    Assigned(Box<Assignment>),
    /// A poll has ended, or the set that it follows has news.
    Polled,
    /// A release has been built.
    Built,
    /// A set that it depends on has a new view.
    Dependency,
    /// Some of its targets have news.
    Targets,
    /// Another set is about to prune, and wants to know what this one declares by now.
    AskedToCatchUp,
    /// A person wants to inspect it.
    Asked(Question),
    /// The time that the last decision named has come.
    Deadline,
}

pub(super) struct SetController {
    assignment: Assignment,
    inputs: Inputs,
    releases: WaveReleases,
    prober: Prober,
    dependencies: Dependencies,
    trigger: TriggeredPlan,
    failures: FailureMemory,
    targets: BTreeMap<NamespacedName, TargetHandle>,
    news: NewsQueue,
    asked_to_catch_up: Arc<Notify>,
    /// When that last happened, until the set has caught up.
    asked_at: Option<Timestamp>,
    trigger_files: Option<TriggerFiles>,
    history: Vec<PastRelease>,
    rollout: RolloutView,
    /// What the sets that follow it can take.
    passed: Vec<Promotion>,
    wake_at: Option<Timestamp>,
    spawner: Arc<TargetSpawner>,
    status: StatusStore,
}

impl SetController {
    pub(super) fn new(
        assignment: Assignment,
        fetcher: Fetcher,
        spawner: Arc<TargetSpawner>,
        status: StatusStore,
        trigger_files: Option<TriggerFiles>,
    ) -> Self {
        let stored = trigger_files
            .as_ref()
            .filter(|_| assignment.set.spec.plan_execution.is_some());
        let stored = stored.and_then(|files| files.read(&assignment.set.key()));
        let news = NewsQueue::default();
        let mut controller = Self {
            assignment: assignment.clone(),
            inputs: Inputs::new(fetcher.clone(), spawner.metrics.clone()),
            releases: WaveReleases::new(spawner.metrics.clone()),
            prober: Prober::new(fetcher, news.clone()),
            dependencies: Dependencies::default(),
            trigger: TriggeredPlan::new(assignment.reported_trigger.as_ref().or(stored.as_ref())),
            failures: FailureMemory::default(),
            targets: BTreeMap::new(),
            news,
            asked_to_catch_up: Arc::default(),
            asked_at: None,
            trigger_files,
            history: Vec::new(),
            rollout: RolloutView::default(),
            passed: Vec::new(),
            wake_at: None,
            spawner,
            status,
        };
        controller.assign(assignment, Timestamp::now());
        controller
    }

    pub(super) async fn run(
        mut self,
        mut assignments: watch::Receiver<Assignment>,
        mut questions: mpsc::Receiver<Question>,
        starting: TaskTrackerToken,
    ) {
        let mut clock = ClockWatch::default();
        self.handle(Event::Deadline, &mut clock);
        drop(starting);
        while let Some(event) = self.next_event(&mut assignments, &mut questions).await {
            self.handle(event, &mut clock);
        }
        join_all(self.targets.into_values().map(TargetHandle::finished)).await;
    }

    fn handle(&mut self, event: Event, clock: &mut ClockWatch) {
        let now = Timestamp::now();
        let has_jumped = clock.has_jumped(now);
        if has_jumped {
            self.targets
                .values_mut()
                .for_each(|it| it.restart_soak(now));
            self.read_inventories();
        }
        let resumes = has_ended_pause(&self.assignment.set, now);
        if resumes {
            self.assign(self.assignment.clone(), now);
        }
        let has_news = self.observe(now);
        if self.fold(event, now) || has_news || resumes || has_jumped {
            self.decide(now);
        }
        self.answer_catch_up(now);
        self.publish(now);
    }

    /// There is none after the shutdown.
    async fn next_event(
        &mut self,
        assignments: &mut watch::Receiver<Assignment>,
        questions: &mut mpsc::Receiver<Question>,
    ) -> Option<Event> {
        let time_left = self.wake_at.map(|at| at.duration_since(Timestamp::now()));
        let deadline =
            time_left.map(|left| tokio::time::sleep(left.try_into().unwrap_or_default()));
        let gathering = Duration::from_millis(self.targets.len() as u64 / TARGETS_PER_MILLISECOND);
        Some(tokio::select! {
            () = self.spawner.shutdown.cancelled() => return None,
            Ok(()) = assignments.changed() => Event::Assigned(assignments.borrow_and_update().clone().into()),
            () = self.inputs.changed(&self.assignment) => Event::Polled,
            () = self.releases.built() => Event::Built,
            () = self.dependencies.changed() => Event::Dependency,
            () = self.asked_to_catch_up.notified() => Event::AskedToCatchUp,
            Some(question) = questions.recv() => Event::Asked(question),
            () = self.news.arrived(Instant::now() + gathering) => Event::Targets,
            Some(()) = OptionFuture::from(deadline) => Event::Deadline,
        })
    }

    /// Updates what depends on the event, and returns whether the last decision may be outdated.
    fn fold(&mut self, event: Event, now: Timestamp) -> bool {
        match event {
            Event::Assigned(assignment) => self.assign(*assignment, now),
            Event::Polled => return self.request_release(),
            Event::Dependency => return self.update_awaited(),
            Event::Targets => return false,
            Event::AskedToCatchUp => {
                self.asked_at = Some(now);
                self.inputs.refresh_source();
                return false;
            }
            Event::Asked((specs, reply)) => {
                let snapshot = SetSnapshot {
                    specs,
                    assignment: self.assignment.clone(),
                    promotable: self.inputs.promotable(),
                    targets: self.targets.values().map(TargetHandle::snapshot).collect(),
                };
                reply.send(snapshot).ok();
                return false;
            }
            Event::Built | Event::Deadline => {}
        }
        true
    }

    fn assign(&mut self, mut assignment: Assignment, now: Timestamp) {
        if has_ended_pause(&assignment.set, now) {
            let pauses = &mut Arc::make_mut(&mut assignment.set).spec.pauses;
            pauses.retain(|pause| pause.until > now);
        }
        let Assignment { set, data, .. } = &assignment;
        self.inputs.follow(&assignment, &self.status);
        if set.sync_request() != self.assignment.set.sync_request() {
            self.inputs.refresh_source();
            self.inputs.refresh_images();
            self.targets
                .values_mut()
                .for_each(TargetHandle::retry_checks);
        }
        log_actions(&self.assignment.set, set);
        self.dependencies.follow(set, &self.status);
        self.trigger.accept(set, now);
        let (mut old, mut builds) = (std::mem::take(&mut self.targets), BTreeMap::new());
        let spec_for = BuildSpec::resolver(set, data);
        let targets = assignment.placements.iter().map(|(key, placement)| {
            let spec = spec_for(&placement.cluster);
            let namespace = spec
                .as_ref()
                .map_or(&*set.spec.apply.namespace, BuildSpec::namespace);
            let granted_as = placement.granted_as.as_ref();
            let policy = set.policy(&key.name, granted_as, namespace, &assignment.fleet_policy);
            let mut target =
                TargetHandle::update(old.remove(key), placement, policy, set.spec.shadow, now);
            target.start(&assignment, &self.spawner, &self.news);
            target.observe(now);
            let builder = target.builder().filter(|_| !placement.leaving);
            builds.extend(builder.map(|builder| (key.clone(), (spec, builder.clone()))));
            (key.clone(), target)
        });
        self.targets = targets.collect();
        self.releases.configure(ReleaseSpecs {
            set: set.clone(),
            data: data.clone(),
            clusters: builds,
        });
        self.assignment = assignment;
        self.read_inventories();
        // Even with no new release to ask for, the targets may be others.
        self.update_wanted(now);
    }

    /// Takes in the targets' news, and returns whether it matters to others.
    fn observe(&mut self, now: Timestamp) -> bool {
        let mut impact = ChangeScope::View;
        for cluster in self.news.take() {
            let Some(target) = self.targets.get_mut(&cluster) else {
                continue;
            };
            match target.observe(now) {
                ChangeScope::View => {
                    target.measure(&self.assignment, &self.prober);
                    target.update_view(&self.assignment.set, &self.spawner.metrics, now);
                }
                wider => impact = impact.max(wider),
            }
        }
        if impact == ChangeScope::Inventory {
            self.read_inventories();
        }
        impact != ChangeScope::View
    }

    fn read_inventories(&mut self) {
        let facts = facts(&self.targets);
        self.history = inventories::history(&self.assignment.set, &facts);
        self.inputs
            .read_inventories(&self.assignment, &facts, &self.spawner.key);
        // Two addresses of one cluster show only in the UID of the inventory.
        let uids = facts.iter().filter_map(|target| {
            Some((
                target.state.inventory_uid.as_ref()?,
                &target.key,
                target.leaving,
            ))
        });
        let mut duplicates = duplicates::find(uids);
        for (key, target) in &mut self.targets {
            target.set_duplicate(duplicates.remove(key));
        }
        self.request_release();
    }

    /// Says what the newest release is built from, and returns whether that is news.
    fn request_release(&mut self) -> bool {
        self.releases.request(self.origin())
    }

    /// What to build the release from, or why there is nothing if that is known.
    fn origin(&self) -> Result<Origin, Option<Problem>> {
        let Some(id) = &self.assignment.set.spec.pinned_release else {
            return self.inputs.ingredients().map(Origin::Revision);
        };
        match inventories::find_pinned(id, &facts(&self.targets)) {
            PinLookup::Searching => Err(None),
            PinLookup::Missing(problem) => Err(Some(problem)),
            PinLookup::Found(stored) => Ok(Origin::Pinned(id.to_string(), stored.into())),
        }
    }

    /// Gives each target its wave's release, and tells the other sets on its cluster.
    fn update_wanted(&mut self, now: Timestamp) {
        let targets = facts(&self.targets);
        self.releases
            .update(&fleet(&self.assignment, &targets), now);
        let set = &self.assignment.set;
        // A pinned set follows no source, so none must wait for it to reach a revision.
        let pinned = set
            .spec
            .pinned_release
            .as_ref()
            .map(|_| format!("pinned {}", set.key()));
        let source = pinned.as_deref().unwrap_or(self.inputs.key());
        for (key, target) in &mut self.targets {
            let (wanted, newest) = self.releases.on(target.facts().wave(set), key);
            target.set_wanted(wanted, newest);
            target.follow_checks(set, now);
            let is_building = self.releases.newest().is_building();
            target.claim(source, is_building, &self.asked_to_catch_up);
        }
        self.update_awaited();
    }

    /// Tells those who asked once the source has been polled since. A pinned set has no need to.
    fn answer_catch_up(&mut self, now: Timestamp) {
        let is_pinned = self.assignment.set.spec.pinned_release.is_some();
        let current_as_of = is_pinned.then_some(now).or(self.inputs.current_as_of());
        if let Some((asked_at, time)) = self.asked_at.zip(current_as_of) {
            self.targets
                .values()
                .for_each(|target| target.caught_up(time));
            self.asked_at = Some(asked_at).filter(|at| *at > time);
        }
    }

    /// Works out which sets each target has to wait for, and returns whether that is news.
    fn update_awaited(&mut self) -> bool {
        let Assignment { set, cycle, .. } = &self.assignment;
        let mut changed = false;
        for (key, target) in &mut self.targets {
            let release = target.facts().wanted.release();
            let position = release.filter(|_| set.spec.pinned_release.is_none());
            let position = position.map(|release| SourcePosition {
                source: self.inputs.key(),
                revision: release.revision(),
                order: release.order,
            });
            let awaits = match cycle.clone() {
                Some(problem) => Some(UnmetDependency {
                    problem,
                    blocks_all: true,
                }),
                None => first_unmet(self.dependencies.views(), key, position),
            };
            changed |= target.set_awaits(awaits);
        }
        changed
    }

    fn decide(&mut self, now: Timestamp) {
        let finished = |trigger: &TriggeredPlan| trigger.status()?.finished_uid;
        let finished_before = finished(&self.trigger);
        // A wave moves only forward, so this ends.
        let decision = loop {
            self.update_wanted(now);
            let (set, targets) = (&self.assignment.set, facts(&self.targets));
            let (releases, fleet) = (self.releases.of_waves(), fleet(&self.assignment, &targets));
            let mut decision = decide::decide(
                set,
                &releases,
                &targets,
                &mut self.trigger,
                &mut self.failures,
                now,
            );
            if !self.releases.advance(&fleet, &decision.reports) {
                self.releases.conclude(&fleet, &mut decision);
                self.passed = self
                    .releases
                    .passed(&fleet, &decision.reports, &self.spawner.key);
                break decision;
            }
        };
        if let Some((files, status)) = self.trigger_files.as_ref().zip(self.trigger.status())
            && status.finished_uid != finished_before
        {
            files.write(&self.assignment.set.key(), &status);
        }
        (self.rollout, self.wake_at) = (decision.rollout, decision.wake_at);
        for (target, decision) in self.targets.values_mut().zip(decision.targets) {
            target.carry_out(decision, &self.assignment, &self.spawner.metrics, now);
            target.measure(&self.assignment, &self.prober);
        }
    }

    fn publish(&self, now: Timestamp) {
        let Assignment {
            set,
            cycle,
            listing,
            ..
        } = &self.assignment;
        let newest = self.releases.newest().get();
        let mut view = SetView {
            set: Some(set.clone()),
            source: self
                .inputs
                .view(newest.and_then(|release| release.summary())),
            passed: self.passed.clone(),
            promotable: self.inputs.promotable(),
            release: newest.and_then(|release| release.id()).map(str::to_owned),
            targets: self
                .targets
                .values()
                .filter_map(TargetHandle::view)
                .collect(),
            rollout: self.rollout.clone(),
            plan_execution: self.trigger.status(),
            history: self.history.clone(),
            unimported: newest.map(|it| it.unimported.clone()).unwrap_or_default(),
            ..SetView::new(set.key(), set.metadata.generation)
        };
        view.finalized = set.is_deleting() && view.targets.is_empty() && !listing;
        // On a hub, the view tells when the finalizer can go. A set from a file has none.
        if view.finalized && set.metadata.uid.is_none() {
            self.trigger_files
                .iter()
                .for_each(|it| it.remove(&view.key));
            return self.status.remove_set(&view.key);
        }
        let before = self.status.set(&view.key);
        view.conditions = conditions::of(set, cycle.as_ref(), &view, before.as_deref(), now);
        log_source_failure(&view, before.as_deref());
        self.status.publish_set(view);
    }
}

fn has_ended_pause(set: &RootSyncSet, now: Timestamp) -> bool {
    set.spec.pauses.iter().any(|pause| pause.until <= now)
}

fn facts(targets: &BTreeMap<NamespacedName, TargetHandle>) -> Vec<&TargetFacts<Release>> {
    targets.values().map(TargetHandle::facts).collect()
}

fn fleet<'a>(
    assignment: &'a Assignment,
    targets: &'a [&'a TargetFacts<Release>],
) -> Fleet<'a, Release> {
    Fleet {
        set: &assignment.set,
        targets,
        is_followed: assignment.is_followed,
    }
}

fn log_actions(before: &RootSyncSet, set: &RootSyncSet) {
    let [before, now] = [before, set].map(|it| PastAction::all_in(it.action_record()));
    for PastAction { time, user, action } in PastAction::news(&before, &now) {
        tracing::info!(set = %set.key(), user, action, at = %time, "action taken");
    }
}

/// Logs a failure of the source when it begins to stall the set, and not on each poll.
fn log_source_failure(view: &SetView, before: Option<&SetView>) {
    if let Some(Problem { reason, message }) = &view.source.problem
        && before.is_none_or(|before| before.source.problem != view.source.problem)
        && view
            .holding(ConditionType::Stalled)
            .is_some_and(|it| it.message == *message)
    {
        tracing::error!(set = %view.key, reason = reason.as_str(), error = message, "source failed");
    }
}
