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
    events::{self, EventQueue, EventText},
    summary,
};

/// The finalizer that keeps a set until its deletion policy has been followed.
const FINALIZER: &str = "lockstep.dev/finalizer";
const PARALLEL_WRITES: usize = 32;
const BETWEEN_ROUNDS: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(2);
/// How long a status that says "under way" waits, as most work is done sooner than that.
const UNDER_WAY_DELAY: Duration = Duration::from_millis(500);
/// How long the report of an earlier leader stands while this one finds out how things are.
const TAKEOVER_DELAY: Duration = Duration::from_secs(15);
/// With more sets than this, statuses that say little would cost the hub as much as the syncs cost
/// the clusters, so they wait longer.
const CROWD: usize = 100;
/// In a crowd, for a status in which no target has got anywhere yet.
const STARTING_DELAY: Duration = Duration::from_secs(3);
/// In a crowd, for a status whose only news is a revision that changes nothing.
const REVISION_DELAY: Duration = Duration::from_secs(90);

pub(super) struct Reporter<'a> {
    pub(super) hub: &'a Hub,
    pub(super) events: &'a EventQueue,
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
    /// The view that has last been dealt with, and when its status is due if it had to wait.
    seen: Option<(Arc<SetView>, Option<Instant>)>,
}

/// When to look at an object again even if nothing changes.
type NextCheck = Result<Option<Instant>, HubError>;

impl Reporter<'_> {
    pub(super) async fn run(self, mut mirror: watch::Receiver<HubMirror>) {
        let mut changes = self.store.changes();
        let (mut sets, mut clusters) = (Vec::new(), Vec::new());
        loop {
            {
                let mirror = mirror.borrow_and_update();
                sets = ReportedObject::follow(sets, mirror.sets.iter());
                clusters = ReportedObject::follow(clusters, mirror.clusters.iter());
            }
            // Every shard sees every cluster, so only one writes their statuses.
            let own_clusters = clusters.iter_mut().filter(|_| self.shard.is_none());
            let is_crowded = sets.len() > CROWD;
            let (for_clusters, for_sets) = tokio::join!(
                round(own_clusters.map(|object| self.report_cluster(object))),
                round(
                    sets.iter_mut()
                        .map(|object| self.report_set(object, is_crowded))
                ),
            );
            sleep(BETWEEN_ROUNDS).await;
            let again = for_clusters.into_iter().chain(for_sets).min();
            tokio::select! {
                () = changes.next() => {}
                Ok(()) = mirror.changed() => {}
                Some(()) = OptionFuture::from(again.map(sleep_until)) => {}
            }
        }
    }

    async fn report_set(
        &self,
        object: &mut ReportedObject<RootSyncSetSpec>,
        is_crowded: bool,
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
        if let Some((seen, due)) = &object.seen
            && Arc::ptr_eq(seen, &view)
            && due.is_none_or(|due| due > Instant::now())
        {
            return Ok(*due);
        }
        let before = object.status();
        let status = summary::of_set(view.status(), before);
        let is_starting = |phase| matches!(phase, Phase::Pending | Phase::Applying);
        let phases = || view.targets.iter().map(|target| target.phase);
        let is_finding_out = object.written.is_none()
            && before.observed_generation == view.generation
            && (view.release.is_none() || view.release == before.source.release)
            && phases().any(is_starting);
        let delay = match view.is(ConditionType::Reconciling) {
            _ if is_crowded && summary::differs_only_in_revision(&status, before) => REVISION_DELAY,
            true if is_finding_out => TAKEOVER_DELAY,
            true if is_crowded && phases().all(is_starting) => STARTING_DELAY,
            true => UNDER_WAY_DELAY,
            false => Duration::ZERO,
        };
        let mut news = events::of_set(&before.conditions, &status.conditions);
        news.extend(events::of_repairs(&before.repairs, &status.repairs));
        news.extend(events::of_actions(&before.actions, &status.actions));
        let due = object.write(self, status, news, delay).await?;
        object.seen = Some((view, due));
        Ok(due)
    }

    /// Says of a set that no daemon has seen which one it waits for.
    async fn report_foreign_set(&self, object: &mut ReportedObject<RootSyncSetSpec>) -> NextCheck {
        let stored = &object.stored;
        (object.written, object.seen) = (None, None);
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
            let news = EventText::warning(&Reason::ObjectsLeft, message);
            self.events.push(&object.stored, [news]);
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
        object.write(self, status, news, delay).await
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
                    seen: None,
                },
            }
        };
        objects.map(object).collect()
    }

    fn status(&self) -> &S::Status {
        self.written.as_ref().unwrap_or(&self.stored.status)
    }

    /// Writes `status` if it differs, once differences have waited for `delay`.
    async fn write(
        &mut self,
        Reporter { hub, events, .. }: &Reporter<'_>,
        status: S::Status,
        news: Vec<EventText>,
        delay: Duration,
    ) -> NextCheck {
        if status != *self.status() {
            let due = *self.waiting.get_or_insert_with(Instant::now) + delay;
            if due > Instant::now() {
                return Ok(Some(due));
            }
            hub.put_status::<S>(&self.stored.key, ("uid", &self.stored.uid), &status)
                .await?;
            events.push(&self.stored, news);
        }
        (self.written, self.waiting) = (Some(status), None);
        Ok(None)
    }
}
