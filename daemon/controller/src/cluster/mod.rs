//! The daemon's tie to one cluster: its client, its view, and the sets that it holds.

mod client;
mod first_listing;
mod known_sets;
mod view;

use std::sync::Arc;

use lockstep_api::{Problem, TargetCluster};
use lockstep_identity::Identities;
use lockstep_metrics::Metrics;
use lockstep_release::SealingKey;
use lockstep_specs::Specs;
use lockstep_status::StatusStore;
use lockstep_sync::WritePermit;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

pub use self::first_listing::NoInventoryCheck;
pub(crate) use self::{client::ClusterClient, known_sets::KnownSets};

/// One TargetCluster. Dropping it ends its tasks.
#[derive(Debug)]
pub(crate) struct ClusterTask {
    pub(crate) client: Result<ClusterClient, Problem>,
    pub(crate) known_sets: KnownSets,
    spec: watch::Sender<Arc<TargetCluster>>,
    publisher: AbortOnDropHandle<()>,
    lister: Option<AbortOnDropHandle<()>>,
}

impl ClusterTask {
    /// The task that `cluster` needs now: `old` itself, unless the way to the cluster has changed.
    pub(crate) async fn update(
        old: Option<Self>,
        cluster: &Arc<TargetCluster>,
        specs: (&Specs, &Identities),
        status: &StatusStore,
        metrics: &Metrics,
        permit: Option<&WritePermit>,
    ) -> Self {
        let current = old.as_ref().and_then(|task| task.client.as_ref().ok());
        let client = ClusterClient::update(current, cluster, specs, metrics, permit).await;
        let client = client.map_err(|error| Problem::caused_by(error.reason(), &error));
        let known_sets = match old {
            Some(old) if old.client == client => {
                old.spec
                    .send_if_modified(|spec| std::mem::replace(spec, cluster.clone()) != *cluster);
                return old;
            }
            Some(old) => old.stop().await,
            None => KnownSets::default(),
        };
        known_sets.set_listing(client.is_ok());
        let spec = watch::Sender::new(cluster.clone());
        let publish = view::publish(spec.subscribe(), client.clone(), status.clone());
        Self {
            client,
            known_sets,
            spec,
            publisher: AbortOnDropHandle::new(tokio::spawn(publish)),
            lister: None,
        }
    }

    /// Starts to ask the cluster which sets it holds, unless this client has done so. `listed` is
    /// told of the answer.
    pub(crate) fn list_inventories(&mut self, key: &SealingKey, listed: &Arc<Notify>) {
        if let (Ok(client), None) = (&self.client, &self.lister) {
            let (sets, cluster) = (self.known_sets.clone(), self.spec.borrow().key());
            let list = sets.add_listed(cluster, client.clone(), key.clone(), listed.clone());
            self.lister = Some(AbortOnDropHandle::new(tokio::spawn(list)));
        }
    }

    /// Ends the tasks. Once this returns, they publish nothing more.
    pub(crate) async fn stop(self) -> KnownSets {
        for task in self.lister.into_iter().chain([self.publisher]) {
            task.abort();
            task.await.ok();
        }
        self.known_sets
    }
}
