//! What a check is about.

use std::sync::Arc;

use jiff::Timestamp;
use lockstep_api::{ReleaseSummary, RootSyncSet, TargetCluster};
use lockstep_render::variables::Variables;

/// One release of a set on one cluster.
#[derive(Debug, Clone)]
pub struct Subject {
    /// The set.
    pub set: Arc<RootSyncSet>,
    /// The cluster.
    pub cluster: Arc<TargetCluster>,
    /// The release.
    pub release: ReleaseSummary,
    /// Since when it has been healthy there.
    pub healthy_since: Timestamp,
}

/// Those of `varsFrom` are left out: they may be secret, and a server's error may quote the query.
impl Variables for Subject {
    fn get(&self, name: &str) -> Option<&str> {
        let metadata = &self.cluster.metadata;
        let value = match (
            name.strip_prefix("vars."),
            name.strip_prefix("cluster.labels."),
        ) {
            (Some(key), _) => self
                .cluster
                .spec
                .vars
                .get(key)
                .or(self.set.spec.build.vars.get(key)),
            (_, Some(key)) => metadata.labels.get(key),
            (None, None) => Some(&metadata.name),
        };
        value.map(String::as_str)
    }
}
