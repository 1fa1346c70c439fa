//! The reconciler's root: keeps one link for each cluster and one task for each set.
//!
//! Lifetime follows ownership. The fleet owns the sets' tasks and they own their targets', so
//! dropping the future of [`run`] stops every write at once.

mod assignment;
mod link;
mod roll_call;
pub mod twins;

use std::{collections::BTreeMap, sync::Arc};

use futures::future::join_all;
use jiff::Timestamp;
use lockstep_fetch::Fetcher;
use lockstep_metrics::Metrics;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

pub use assignment::{Assignment, Placement};
pub use link::Line;
pub use roll_call::{RollCall, Vacancy};

use self::link::Link;
use crate::{
    api::Key,
    board::Board,
    build::Builder,
    notify::{self, NotifyArgs},
    release::SealingKey,
    set::{self, SetTask},
    specs::Specs,
};

/// What every part of the reconciler shares.
#[derive(Debug)]
pub struct Context {
    /// Where it reports.
    pub board: Board,
    /// Its counters and histograms.
    pub metrics: Metrics,
    /// Fetches each source once for all sets.
    pub fetcher: Fetcher,
    /// Builds each distinct input once for all targets.
    pub builder: Builder,
    /// Seals what inventories keep.
    pub key: SealingKey,
    /// Namespaces in which a set of `scope: Namespace` prunes nothing.
    pub protected_namespaces: Vec<String>,
    /// Shapes the notifications.
    pub notify: NotifyArgs,
    /// Asks for the writes in flight to be finished, and no more to be started.
    pub shutdown: CancellationToken,
}

/// Keeps the clusters equal to what `specs` says, until the context's shutdown.
pub async fn run(specs: watch::Receiver<Arc<Specs>>, context: Context) {
    let context = Arc::new(context);
    tokio::join!(
        notify::run(specs.clone(), &context),
        reconcile(specs, context.clone())
    );
}

async fn reconcile(mut specs: watch::Receiver<Arc<Specs>>, context: Arc<Context>) {
    let mut fleet = Fleet {
        context,
        secrets: Arc::default(),
        links: BTreeMap::new(),
        sets: BTreeMap::new(),
        surveyed: Arc::default(),
    };
    loop {
        let newest = specs.borrow_and_update().clone();
        fleet.take_up(&newest).await;
        tokio::select! {
            () = fleet.context.shutdown.cancelled() => break,
            Ok(()) = specs.changed() => {}
            () = fleet.surveyed.notified() => {}
        }
    }
    join_all(fleet.sets.into_values().map(SetTask::finished)).await;
}

struct Fleet {
    context: Arc<Context>,
    /// The Secrets and ConfigMaps alone, so that an edit to one set wakes no other.
    secrets: Arc<Specs>,
    links: BTreeMap<Key, Link>,
    sets: BTreeMap<Key, SetTask>,
    /// Told when a link has learnt which sets its cluster holds.
    surveyed: Arc<Notify>,
}

impl Fleet {
    async fn take_up(&mut self, specs: &Specs) {
        if (&self.secrets.secrets, &self.secrets.config_maps)
            != (&specs.secrets, &specs.config_maps)
        {
            self.secrets = Arc::new(Specs {
                secrets: specs.secrets.clone(),
                config_maps: specs.config_maps.clone(),
                ..Specs::default()
            });
        }
        self.link_clusters(specs).await;
        self.assign_sets(specs).await;
        // Only now, so that the new sets' targets are in time for the roll call.
        for link in self.links.values_mut() {
            link.survey(&self.context, &self.surveyed);
        }
        self.post_refusals(specs);
        self.context.board.post_loaded(specs.problems.clone());
    }

    async fn link_clusters(&mut self, specs: &Specs) {
        let mut old = std::mem::take(&mut self.links);
        for (key, cluster) in &specs.clusters {
            let link = Link::update(old.remove(key), cluster, specs, &self.context);
            self.links.insert(key.clone(), link.await);
        }
        for (key, link) in old {
            link.close().await;
            self.context.board.remove_cluster(&key);
        }
    }

    async fn assign_sets(&mut self, specs: &Specs) {
        let gone: Vec<_> = self
            .sets
            .extract_if(.., |key, _| !specs.sets.contains_key(key))
            .collect();
        for (_, task) in gone {
            task.stop().await;
        }
        // New sets go first: one that takes over from a deleted set must have staked its claim by
        // the time that the other is told to leave.
        let (new, known): (Vec<_>, Vec<_>) = specs
            .sets
            .iter()
            .partition(|(key, _)| !self.sets.contains_key(key));
        for (key, set) in new.into_iter().chain(known) {
            let assignment = Assignment::new(set, specs, &self.secrets, &self.links);
            if let Some(task) = self.sets.get(key) {
                task.assign(assignment);
            } else {
                self.sets.insert(
                    key.clone(),
                    SetTask::spawn(assignment, self.context.clone()),
                );
            }
        }
    }

    /// Gives each refused set a view, and takes down those of the sets that are gone.
    fn post_refusals(&self, specs: &Specs) {
        let board = &self.context.board;
        for (key, refusal) in &specs.refused_sets {
            board.post_set(set::refused(
                key,
                refusal,
                board.set(key).as_deref(),
                Timestamp::now(),
            ));
        }
        for view in board.sets() {
            if !specs.sets.contains_key(&view.key) && !specs.refused_sets.contains_key(&view.key) {
                board.remove_set(&view.key);
            }
        }
    }
}
