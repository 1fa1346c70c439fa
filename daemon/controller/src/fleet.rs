//! Keeps one task for each cluster and one for each set, as the specs change.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::future::join_all;
use jiff::Timestamp;
use lockstep_api::{DataStore, FleetPolicy, NamespacedName, Problem};
use lockstep_decide::set::conditions;
use lockstep_fetch::Fetcher;
use lockstep_metrics::Metrics;
use lockstep_release::{ReleaseBuilder, SealingKey};
use lockstep_specs::Specs;
use lockstep_status::StatusStore;
use lockstep_sync::WritePermit;
use tokio::sync::{Notify, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    assignment::Assignment, cluster::ClusterTask, inspect::Inspector, set::SetTask,
    targets::TargetSpawner, trigger_files::TriggerFiles,
};

/// Keeps the clusters equal to what the specs say.
#[derive(Debug)]
pub struct Controller {
    /// Where it publishes.
    pub status: StatusStore,
    /// Its counters and histograms.
    pub metrics: Metrics,
    /// Fetches each source once for all sets.
    pub fetcher: Fetcher,
    /// Builds each distinct input once for all targets.
    pub builder: ReleaseBuilder,
    /// Seals what inventories keep.
    pub key: SealingKey,
    /// What holds for every set.
    pub policy: FleetPolicy,
    /// With one, no write to a cluster leaves unless it is valid.
    pub permit: Option<WritePermit>,
    /// Where the ends of triggered plans are kept, if no hub keeps them.
    pub trigger_files: Option<TriggerFiles>,
    /// Asks it about its sets.
    pub inspector: Arc<Inspector>,
}

impl Controller {
    /// Follows `specs` until `shutdown`, on which the writes in flight are finished.
    pub async fn run(self, mut specs: watch::Receiver<Arc<Specs>>, shutdown: CancellationToken) {
        let mut questions = self.inspector.attach();
        let mut tasks = Tasks {
            targets: Arc::new(TargetSpawner {
                builder: self.builder.clone(),
                key: self.key.clone(),
                metrics: self.metrics.clone(),
                shutdown: shutdown.clone(),
            }),
            controller: self,
            data: Arc::default(),
            clusters: BTreeMap::new(),
            sets: BTreeMap::new(),
            listed: Arc::default(),
        };
        while !shutdown.is_cancelled() {
            let newest = specs.borrow_and_update().clone();
            tasks.update(&newest).await;
            let pass_on_questions = async {
                while let Some((set, reply)) = questions.recv().await {
                    if let Some(task) = tasks.sets.get(&set) {
                        task.ask((newest.clone(), reply));
                    }
                }
                std::future::pending::<()>().await;
            };
            tokio::select! {
                () = shutdown.cancelled() => {}
                Ok(()) = specs.changed() => {}
                () = tasks.listed.notified() => {}
                () = pass_on_questions => {}
            }
        }
        join_all(tasks.sets.into_values().map(SetTask::finished)).await;
    }
}

struct Tasks {
    controller: Controller,
    targets: Arc<TargetSpawner>,
    /// It keeps its `Arc` while it is the same, so that an edit to one set wakes no other.
    data: Arc<DataStore>,
    clusters: BTreeMap<NamespacedName, ClusterTask>,
    sets: BTreeMap<NamespacedName, SetTask>,
    /// Told when a cluster's task has learnt which sets the cluster holds.
    listed: Arc<Notify>,
}

impl Tasks {
    async fn update(&mut self, specs: &Specs) {
        if *self.data != specs.data {
            self.data = Arc::new(specs.data.clone());
        }
        self.update_clusters(specs).await;
        let starting = TaskTracker::new();
        self.update_sets(specs, &starting).await;
        // Only now, so that the listing can answer the new sets' targets too.
        for cluster in self.clusters.values_mut() {
            cluster.list_inventories(&self.controller.key, &self.listed);
        }
        self.publish_refusals(specs);
        // Until then, the views would say that a set is not there.
        starting.close();
        starting.wait().await;
        self.controller
            .status
            .publish_loaded(specs.problems.clone());
    }

    async fn update_clusters(&mut self, specs: &Specs) {
        let Controller {
            status,
            metrics,
            permit,
            fetcher,
            ..
        } = &self.controller;
        let mut old = std::mem::take(&mut self.clusters);
        for (key, cluster) in &specs.clusters {
            let task = ClusterTask::update(
                old.remove(key),
                cluster,
                (specs, fetcher.identities()),
                status,
                metrics,
                permit.as_ref(),
            );
            self.clusters.insert(key.clone(), task.await);
        }
        for (key, task) in old {
            task.stop().await;
            status.remove_cluster(&key);
        }
    }

    async fn update_sets(&mut self, specs: &Specs, starting: &TaskTracker) {
        let gone = self
            .sets
            .extract_if(.., |key, _| !specs.sets.contains_key(key));
        for (_, task) in gone.collect::<Vec<_>>() {
            task.stop().await;
        }
        // New sets go first: one that takes over from a deleted set must have made its claim by
        // the time that the other is told to leave.
        let (new, known): (Vec<_>, Vec<_>) = specs
            .sets
            .iter()
            .partition(|(key, _)| !self.sets.contains_key(key));
        let Controller {
            status,
            fetcher,
            policy,
            trigger_files,
            ..
        } = &self.controller;
        let followed: BTreeSet<_> = specs
            .sets
            .values()
            .filter_map(|set| set.followed_set())
            .collect();
        for (key, set) in new.into_iter().chain(known) {
            let assignment = Assignment::new(
                set,
                specs,
                &self.data,
                &self.clusters,
                (policy, followed.contains(key)),
            );
            if let Some(task) = self.sets.get(key) {
                task.assign(assignment);
            } else {
                let task = SetTask::spawn(
                    assignment,
                    fetcher.clone(),
                    self.targets.clone(),
                    status.clone(),
                    trigger_files.clone(),
                    starting.token(),
                );
                self.sets.insert(key.clone(), task);
            }
        }
    }

    /// Gives each refused set a view, and removes those of the sets that are gone.
    fn publish_refusals(&self, specs: &Specs) {
        let (status, now) = (&self.controller.status, Timestamp::now());
        for (key, refusal) in &specs.refused_sets {
            let (why, before) = (
                Problem::new(refusal.reason, &refusal.message),
                status.set(key),
            );
            status.publish_set(conditions::refused(
                key,
                refusal.generation,
                why,
                before.as_deref(),
                now,
            ));
        }
        for view in status.sets() {
            if !specs.sets.contains_key(&view.key) && !specs.refused_sets.contains_key(&view.key) {
                status.remove_set(&view.key);
            }
        }
    }
}
