//! Writes what the controller publishes to the hub: statuses, Events and finalizers.
//!
//! It only reads the published status, so a slow hub delays reports and never a sync. Changes that come while
//! it writes are merged into the next round, and a status that has not changed is not written.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{StreamExt, future::OptionFuture, stream};
use lockstep_api::{
    ConditionStatus, ConditionType, Phase, Reason, ResourceSpec, RootSyncSetSpec, SetView,
    TargetClusterSpec,
};
use lockstep_model::causes;
use lockstep_specs::hub::{Hub, HubError, HubMirror, HubObject};
use lockstep_status::StatusStore;
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};

use super::{
    events::{self, EventText},
    summary,
};

/// The finalizer that keeps a set until its deletion policy has been followed.
const FINALIZER: &str = "lockstep.dev/finalizer";
const PARALLEL_WRITES: usize = 8;
const BETWEEN_ROUNDS: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(2);
/// How long a status that says "under way" waits, as most work is done sooner than that.
const UNDER_WAY_DELAY: Duration = Duration::from_millis(500);
/// How long the report of an earlier leader stands while this one finds out how things are.
const TAKEOVER_DELAY: Duration = Duration::from_secs(15);

pub(super) struct Reporter<'a> {
    pub(super) hub: &'a Hub,
    pub(super) store: &'a StatusStore,
    pub(super) shard: Option<&'a str>,
}

/// What has been told to the hub about one object.
struct ReportedObject<S: ResourceSpec> {
    stored: Arc<HubObject<S>>,
    /// The last status written. The mirror lags behind it, and lacks what an older CRD prunes.
    written: Option<S::Status>,
    /// Since when a status has waited to be written.
    waiting: Option<Instant>,
    /// The version at which the finalizers were last changed, which the mirror may still show.
    changed_at: Option<String>,
    /// The view that has been reported in full.
    reported: Option<Arc<SetView>>,
}

/// How long a changed status waits to be written.
#[derive(Clone, Copy)]
struct WriteDelay {
    delay: Duration,
    /// It also waits while another status is due before it, at this moment.
    behind: Option<Instant>,
}

/// When to look at an object again even if nothing changes.
type NextCheck = Result<Option<Instant>, HubError>;

impl Reporter<'_> {
    pub(super) async fn run(self, mut mirror: watch::Receiver<HubMirror>) {
        let mut changes = self.store.changes();
        let (mut sets, mut clusters, mut first_due) = (Vec::new(), Vec::new(), None);
        loop {
            {
                let mirror = mirror.borrow_and_update();
                sets = ReportedObject::follow(sets, mirror.sets.iter());
                clusters = ReportedObject::follow(clusters, mirror.clusters.iter());
            }
            // Every shard sees every cluster, so only one writes their statuses.
            let own_clusters = clusters.iter_mut().filter(|_| self.shard.is_none());
            let (for_clusters, for_sets) = tokio::join!(
                round(own_clusters.map(|object| self.report_cluster(object))),
                round(
                    sets.iter_mut()
                        .map(|object| self.report_set(object, first_due))
                ),
            );
            first_due = for_sets;
            sleep(BETWEEN_ROUNDS).await;
            let again = for_clusters.into_iter().chain(for_sets).min();
            tokio::select! {
                () = changes.next() => {}
                Ok(()) = mirror.changed() => {}
                Some(()) = OptionFuture::from(again.map(sleep_until)) => {}
            }
        }
    }

    /// A round writes only one of the statuses that are about to be outdated: the `first_due`. For
    /// a thousand sets, they would cost the hub as much as the syncs cost the clusters.
    async fn report_set(
        &self,
        object: &mut ReportedObject<RootSyncSetSpec>,
        first_due: Option<Instant>,
    ) -> NextCheck {
        let stored = Arc::clone(&object.stored);
        if stored.shard.as_deref() != self.shard {
            return self.report_foreign_set(object).await;
        }
        let Some(view) = self
            .store
            .set(&stored.key)
            .filter(|view| is_about(view, &stored))
        else {
            return Ok(None);
        };
        if self.settle_finalizer(object, &view).await? {
            return Ok(None);
        }
        if object
            .reported
            .as_ref()
            .is_some_and(|reported| Arc::ptr_eq(reported, &view))
        {
            return Ok(None);
        }
        let before = object.status();
        let is_starting = |phase| matches!(phase, Phase::Pending | Phase::Applying);
        let phases = || view.targets.iter().map(|target| target.phase);
        let is_finding_out = object.written.is_none()
            && before.observed_generation == view.generation
            && (view.release.is_none() || view.release == before.source.release)
            && phases().any(is_starting);
        let is_under_way = view.is(ConditionType::Reconciling);
        let delay = match (is_under_way, is_finding_out) {
            (false, _) => Duration::ZERO,
            (true, false) => UNDER_WAY_DELAY,
            (true, true) => TAKEOVER_DELAY,
        };
        let is_fleeting = is_under_way && phases().all(is_starting);
        let wait = WriteDelay {
            delay,
            behind: first_due.filter(|_| is_fleeting),
        };
        if let Some(due) = object.held_until(wait) {
            return Ok(Some(due));
        }
        let status = summary::of_set(view.status(), before);
        let mut news = events::of_set(&before.conditions, &status.conditions);
        news.extend(events::of_repairs(&before.repairs, &status.repairs));
        news.extend(events::of_actions(&before.actions, &status.actions));
        let again = object.write(self.hub, status, &news, wait).await?;
        object.reported = again.is_none().then_some(view);
        Ok(again)
    }

    /// Says of a set that no daemon has seen which one it waits for.
    async fn report_foreign_set(&self, object: &mut ReportedObject<RootSyncSetSpec>) -> NextCheck {
        let stored = &object.stored;
        (object.written, object.reported) = (None, None);
        if stored.status.conditions.is_empty()
            && object.changed_at.as_ref() != Some(&stored.version)
        {
            let status = summary::of_unclaimed_set(stored.shard.as_deref());
            // Its own daemon may be writing just now, and must win.
            let unchanged = ("resourceVersion", stored.version.as_str());
            self.hub
                .put_status::<RootSyncSetSpec>(&stored.key, unchanged, &status)
                .await?;
            object.changed_at = Some(stored.version.clone());
        }
        Ok(None)
    }

    /// Adds or removes the finalizer as needed, and returns whether the set is done with.
    async fn settle_finalizer(
        &self,
        object: &mut ReportedObject<RootSyncSetSpec>,
        view: &SetView,
    ) -> Result<bool, HubError> {
        let stored = &object.stored;
        let is_refused = view.set.is_none();
        let is_done = stored.is_deleting && (view.finalized || is_refused);
        let mut finalizers = stored.finalizers.clone();
        match finalizers.iter().position(|name| name == FINALIZER) {
            _ if object.changed_at.as_ref() == Some(&stored.version) => return Ok(is_done),
            Some(index) if is_done => drop(finalizers.remove(index)),
            None if !stored.is_deleting && !is_refused => finalizers.push(FINALIZER.into()),
            _ => return Ok(is_done),
        }
        let patch = json!({"metadata": {"finalizers": finalizers}});
        self.hub
            .merge::<RootSyncSetSpec>(&stored.key, &stored.version, patch)
            .await?;
        object.changed_at = Some(stored.version.clone());
        if is_done && is_refused {
            let message = "the set is refused, so its objects stay on the clusters as they are";
            object
                .tell(
                    self.hub,
                    &[EventText::warning(&Reason::ObjectsLeft, message)],
                )
                .await;
        }
        Ok(is_done)
    }

    async fn report_cluster(&self, object: &mut ReportedObject<TargetClusterSpec>) -> NextCheck {
        let stored = &object.stored;
        let status = match (&stored.parsed, self.store.cluster(&stored.key)) {
            (Err(refusal), _) => summary::of_invalid_cluster(refusal),
            (Ok(cluster), Some(view)) if view.cluster == *cluster => view.status.clone(),
            _ => return Ok(None),
        };
        let before = object.status();
        let status = summary::of_cluster(status, before);
        let is_connecting = status
            .conditions
            .iter()
            .any(|it| it.status == ConditionStatus::Unknown);
        let delay = match (
            is_connecting,
            before.observed_generation == stored.generation,
        ) {
            (false, _) => Duration::ZERO,
            (true, false) => UNDER_WAY_DELAY,
            (true, true) => TAKEOVER_DELAY,
        };
        let news = events::of_cluster(&before.conditions, &status.conditions);
        let wait = WriteDelay {
            delay,
            behind: None,
        };
        object.write(self.hub, status, &news, wait).await
    }
}

/// The published status may still show an earlier spec, or an earlier set of the same name.
fn is_about(view: &SetView, stored: &HubObject<RootSyncSetSpec>) -> bool {
    let is_same = view
        .set
        .as_ref()
        .is_none_or(|set| set.metadata.uid.as_ref() == Some(&stored.uid));
    is_same && view.generation == stored.generation
}

/// Runs the reports, a few at a time, and returns when the first is to be looked at again.
async fn round(reports: impl Iterator<Item = impl Future<Output = NextCheck>>) -> Option<Instant> {
    let outcomes: Vec<_> = stream::iter(reports)
        .buffer_unordered(PARALLEL_WRITES)
        .collect()
        .await;
    let again = outcomes.into_iter().filter_map(|outcome| {
        outcome.unwrap_or_else(|error| {
            // The object has changed or gone meanwhile, and the mirror is about to say so.
            if !error.is_outdated() {
                tracing::warn!(error = causes::chain(&error), "cannot write to the hub");
            }
            Some(Instant::now() + RETRY)
        })
    });
    again.min()
}

impl<S: ResourceSpec> ReportedObject<S> {
    /// One entry for each of `objects`, which is the old one where there is one.
    fn follow<'a>(old: Vec<Self>, objects: impl Iterator<Item = &'a Arc<HubObject<S>>>) -> Vec<Self>
    where
        S: 'a,
    {
        let mut old: HashMap<_, _> = old
            .into_iter()
            .map(|it| (it.stored.uid.clone(), it))
            .collect();
        let object = |stored: &Arc<HubObject<S>>| {
            let stored = Arc::clone(stored);
            match old.remove(&stored.uid) {
                Some(object) => Self { stored, ..object },
                None => Self {
                    stored,
                    written: None,
                    waiting: None,
                    changed_at: None,
                    reported: None,
                },
            }
        };
        objects.map(object).collect()
    }

    fn status(&self) -> &S::Status {
        self.written.as_ref().unwrap_or(&self.stored.status)
    }

    /// When a status that waits is due, unless it may be written now.
    fn held_until(&self, wait: WriteDelay) -> Option<Instant> {
        let due = self.waiting? + wait.delay;
        (due > Instant::now() || wait.behind.is_some_and(|first| first < due)).then_some(due)
    }

    /// Writes `status` if it differs, once differences have waited long enough.
    async fn write(
        &mut self,
        hub: &Hub,
        status: S::Status,
        news: &[EventText],
        wait: WriteDelay,
    ) -> NextCheck {
        if status != *self.status() {
            self.waiting.get_or_insert_with(Instant::now);
            if let Some(due) = self.held_until(wait) {
                return Ok(Some(due));
            }
            hub.put_status::<S>(&self.stored.key, ("uid", &self.stored.uid), &status)
                .await?;
            self.tell(hub, news).await;
        }
        (self.written, self.waiting) = (Some(status), None);
        Ok(None)
    }

    /// An Event that fails is not tried again: the status says the same.
    async fn tell(&self, hub: &Hub, news: &[EventText]) {
        for news in news {
            if let Err(error) = events::record(hub, &self.stored, news).await {
                tracing::warn!(error = causes::chain(&error), "cannot write to the hub");
            }
        }
    }
}
