//! A set and a cluster in the terms of the `sync` crate.

use lockstep_api::{NamespacedName, TargetClusterSpec};
use lockstep_sync::{ClusterOptions, Endpoint, SetId};

/// How to work with the cluster of `spec`, which `endpoint` reaches.
pub fn cluster_options(spec: &TargetClusterSpec, endpoint: Endpoint) -> ClusterOptions {
    ClusterOptions {
        inventory_namespace: spec.inventory_namespace.to_string(),
        namespaces: spec.namespaces.iter().map(ToString::to_string).collect(),
        ..ClusterOptions::new(endpoint)
    }
}

/// The set as its inventories name it.
pub fn set_id(set: &NamespacedName) -> SetId {
    SetId::new(&set.namespace, &set.name)
}
