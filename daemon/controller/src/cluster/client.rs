//! The one client that all sets on a cluster share.

use std::sync::Arc;

use lockstep_api::{Label, TargetCluster};
use lockstep_identity::Identities;
use lockstep_metrics::Metrics;
use lockstep_release::cluster_options;
use lockstep_specs::{Connection, ConnectionError, Specs};
use lockstep_sync::{Cluster, ClusterOptions, WritePermit};

use super::first_listing::FirstListing;

/// The client of one cluster. Two are equal only when one is a clone of the other.
#[derive(Debug, Clone)]
pub(crate) struct ClusterClient {
    pub(crate) cluster: Cluster,
    /// Tells the first targets which of them have no inventory to read.
    pub(crate) first_listing: FirstListing,
    settings: Arc<Settings>,
}

/// All that a client is made from. When any of it changes, a new one is made.
#[derive(Debug, PartialEq, Eq)]
struct Settings {
    connection: Connection,
    inventory_namespace: Label,
    namespaces: Vec<Label>,
}

impl PartialEq for ClusterClient {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.settings, &other.settings)
    }
}

impl ClusterClient {
    /// The client for `cluster` as `specs` has it, which is `current` if that still fits.
    pub(super) async fn update(
        current: Option<&Self>,
        cluster: &TargetCluster,
        (specs, identities): (&Specs, &Identities),
        metrics: &Metrics,
        permit: Option<&WritePermit>,
    ) -> Result<Self, ConnectionError> {
        let settings = Settings {
            connection: lockstep_specs::connection(cluster, specs)?,
            inventory_namespace: cluster.spec.inventory_namespace.clone(),
            namespaces: cluster.spec.namespaces.clone(),
        };
        if let Some(current) = current.filter(|current| *current.settings == settings) {
            return Ok(current.clone());
        }
        let (endpoint, metrics) = (
            settings.connection.endpoint(identities).await?,
            metrics.clone(),
        );
        Ok(Self {
            cluster: Cluster::new(ClusterOptions {
                observer: Some(Arc::new(move |verb, code| metrics.api_request(verb, code))),
                permit: permit.cloned(),
                ..cluster_options(&cluster.spec, endpoint)
            }),
            first_listing: FirstListing::new(),
            settings: Arc::new(settings),
        })
    }
}
