//! One set: a task that follows its source, builds for each cluster, and gives its targets orders.
//!
//! It never waits for a remote, a build or a cluster. Each of those runs beside it and wakes it,
//! and every wake-up works out the orders and the view anew from what is known by then.

mod builds;
mod conditions;
mod dependencies;
mod feed;
mod history;
mod pin;
mod policy;
mod slot;
mod steer;
mod trigger;
mod view;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future::join_all;
use jiff::Timestamp;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

pub use conditions::refused;
pub use policy::policy;

use self::{
    builds::{Builds, Origin, Want},
    dependencies::{Dependencies, Following},
    feed::Feed,
    pin::Pin,
    slot::Slot,
    trigger::Trigger,
};
use crate::{
    api::Key,
    backoff,
    board::{Problem, RolloutView, SetView},
    build::Recipe,
    fleet::{Assignment, Context},
    rollout::Awaited,
};

/// A set's task. Dropping it ends the task, and those of its targets.
#[derive(Debug)]
pub struct SetTask {
    assignment: watch::Sender<Assignment>,
    task: AbortOnDropHandle<()>,
}

impl SetTask {
    /// Starts the task.
    pub fn spawn(assignment: Assignment, context: Arc<Context>) -> Self {
        // Made here and not in the task, so that all sets have staked their claims on the clusters
        // before the fleet goes on.
        let reconciler = Reconciler::new(assignment.clone(), context);
        let (assignment, assignments) = watch::channel(assignment);
        let task = AbortOnDropHandle::new(tokio::spawn(reconciler.run(assignments)));
        Self { assignment, task }
    }

    /// Replaces the assignment. One that is the same wakes nothing.
    pub fn assign(&self, assignment: Assignment) {
        if *self.assignment.borrow() != assignment {
            self.assignment.send_replace(assignment);
        }
    }

    /// Ends the task at once. When this returns, it posts nothing more.
    pub async fn stop(self) {
        self.task.abort();
        self.finished().await;
    }

    /// Waits for the task to end, as it does after the context's shutdown.
    pub async fn finished(self) {
        self.task.await.ok();
    }
}

/// Lets more of a large set's targets report before the next pass, which looks at all of them.
async fn gather_news(targets: usize) {
    let millis = (targets / 2).min(250);
    if millis >= 10 {
        tokio::time::sleep(Duration::from_millis(millis as u64)).await;
    }
}

struct Reconciler {
    context: Arc<Context>,
    assignment: Assignment,
    feed: Feed,
    builds: Builds,
    dependencies: Dependencies,
    trigger: Trigger,
    slots: BTreeMap<Key, Slot>,
    /// Told by the targets.
    news: Arc<Notify>,
}

impl Reconciler {
    fn new(assignment: Assignment, context: Arc<Context>) -> Self {
        let mut reconciler = Self {
            feed: Feed::new(context.fetcher.clone(), context.metrics.clone()),
            builds: Builds::new(context.metrics.clone()),
            dependencies: Dependencies::new(&context.board),
            trigger: Trigger::new(assignment.reported_trigger.as_ref()),
            slots: BTreeMap::new(),
            news: Arc::default(),
            assignment: assignment.clone(),
            context,
        };
        reconciler.assign(assignment);
        reconciler
    }

    async fn run(mut self, mut assignments: watch::Receiver<Assignment>) {
        loop {
            let wake_at = self.reconcile(Timestamp::now());
            tokio::select! {
                () = self.context.shutdown.cancelled() => break,
                Ok(()) = assignments.changed() => {
                    let assignment = assignments.borrow_and_update().clone();
                    self.assign(assignment);
                }
                () = self.feed.changed() => {}
                () = self.builds.changed() => {}
                () = self.dependencies.changed() => {}
                () = self.news.notified() => gather_news(self.slots.len()).await,
                () = backoff::until(wake_at) => {}
            }
        }
        join_all(self.slots.into_values().map(Slot::finished)).await;
    }

    fn assign(&mut self, assignment: Assignment) {
        self.feed.follow(&assignment.set, &assignment.secrets);
        if assignment.set.sync_request() != self.assignment.set.sync_request() {
            self.feed.refresh();
            self.builds.retry();
        }
        let mut old = std::mem::take(&mut self.slots);
        let recipe_for = Recipe::resolver(&assignment.set, &assignment.secrets);
        let slots = assignment.placements.iter().map(|(key, placement)| {
            let slot = Slot::update(
                old.remove(key),
                placement,
                recipe_for(&placement.cluster),
                &assignment,
                &self.context,
                &self.news,
            );
            (key.clone(), slot)
        });
        self.slots = slots.collect();
        self.trigger.accept(&assignment.set, Timestamp::now());
        self.builds.configure(&assignment, &self.slots);
        self.assignment = assignment;
        self.stake_claims(&self.wants());
    }

    /// One pass. Returns when the clock alone calls for the next.
    fn reconcile(&mut self, now: Timestamp) -> Option<Timestamp> {
        self.slots.values_mut().for_each(|slot| slot.observe(now));
        slot::find_twins(&mut self.slots);
        self.feed.consider_installed(&self.slots);
        self.builds.want(self.origin());
        let wants = self.wants();
        self.stake_claims(&wants);
        self.dependencies.read(&self.assignment.set);
        let awaited = |key: &Key, want: &Want| self.awaited(key, want);
        let steering = steer::steer(
            &self.assignment.set,
            self.builds.release_id(),
            &self.slots,
            wants,
            awaited,
            now,
        );
        let plan_ends = self.trigger.advance(&self.assignment.set, &self.slots, now);
        for ((key, slot), course) in self.slots.iter_mut().zip(&steering.courses) {
            slot.steer(course, self.trigger.order_for(key), &self.assignment, now);
        }
        self.post(steering.rollout, now);
        let deadlines = self
            .slots
            .values()
            .filter_map(Slot::gives_up_at)
            .chain(steering.wake_at)
            .chain(plan_ends);
        deadlines.filter(|moment| *moment > now).min()
    }

    /// One for each slot, in their order.
    fn wants(&self) -> Vec<Want> {
        let clusters = self.slots.keys();
        clusters.map(|key| self.builds.want_on(key)).collect()
    }

    /// What to build the release from, or why there is nothing if that is known.
    fn origin(&self) -> Result<Origin, Option<Problem>> {
        let pin = self.assignment.set.spec.pinned_release.as_ref();
        match pin.map(|id| Pin::find(id, &self.slots)) {
            None => self
                .feed
                .snapshot()
                .cloned()
                .map(Origin::Newest)
                .ok_or_else(|| self.feed.problem().cloned()),
            Some(Pin::Searching) => Err(None),
            Some(Pin::Missing(problem)) => Err(Some(problem)),
            Some(Pin::Found { id, sources }) => Ok(Origin::Pinned(id, sources.into())),
        }
    }

    /// What, outside its own rollout, the set has to wait for on a cluster.
    fn awaited(&self, cluster: &Key, want: &Want) -> Option<Awaited> {
        let following = match want {
            Want::Release(release) if self.assignment.set.spec.pinned_release.is_none() => {
                Some(Following {
                    source: self.feed.key(),
                    revision: &release.product.blueprint.revision,
                })
            }
            _ => None,
        };
        let cycle = self.assignment.cycle.clone().map(|problem| Awaited {
            problem,
            blocks_all: true,
        });
        cycle.or_else(|| self.dependencies.awaited_on(cluster, following))
    }

    /// Tells the other sets on each cluster what this one declares, so that none prunes it.
    fn stake_claims(&mut self, wants: &[Want]) {
        // A pinned set follows no source, so none must wait for it to reach a revision.
        let set = &self.assignment.set;
        let pinned = set
            .spec
            .pinned_release
            .as_ref()
            .map(|_| format!("pinned {}", set.key()));
        let source = pinned.as_deref().unwrap_or(self.feed.key());
        let building = self.builds.is_running();
        for (slot, want) in self.slots.values_mut().zip(wants) {
            slot.stake(source, want, building);
        }
    }

    fn post(&self, rollout: RolloutView, now: Timestamp) {
        let (board, set) = (&self.context.board, &self.assignment.set);
        let mut view = SetView::new(set.key(), set.metadata.generation);
        view.set = Some(set.clone());
        view.source = self.feed.view(self.builds.snapshot());
        view.release = self.builds.release_id().map(str::to_owned);
        view.targets = self.slots.values().filter_map(Slot::view).collect();
        view.rollout = rollout;
        view.plan_execution = self.trigger.status();
        view.history = history::history(
            self.slots
                .values()
                .filter_map(|slot| slot.observed().record.as_deref()),
        );
        view.finalized = set.is_deleting() && view.targets.is_empty() && !self.assignment.surveying;
        // On a hub, the view tells when the finalizer can go. A set from a file has none.
        if view.finalized && set.metadata.uid.is_none() {
            return board.remove_set(&view.key);
        }
        let before = board.set(&view.key);
        view.conditions = conditions::of(&self.assignment, &view, before.as_deref(), now);
        board.post_set(view);
    }
}
