//! The means to build a release again, which an inventory keeps sealed.

mod format;
mod key;
mod seal;

use std::sync::Arc;

use lockstep_api::{Plan, Promotion, RootSyncSet, Source};
use lockstep_fetch::Snapshot;

pub use self::{
    key::{KeyError, SealingKey},
    seal::Sealer,
};
use crate::build_spec::BuildSpec;

/// All that is needed to build a release for one cluster, beside the Secrets that it names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Blueprint {
    /// Where the files come from. A build from the command line has none, and is never stored.
    pub source: Option<Arc<Source>>,
    /// Which revision of them.
    pub revision: String,
    /// That revision's tag or chart version.
    pub version: Option<String>,
    /// How they become objects.
    pub spec: BuildSpec,
    /// The plans that run by themselves.
    pub plans: Arc<[Plan]>,
    /// What it has taken from the set that it follows. It shapes no object.
    pub promotion: Option<Arc<Promotion>>,
}

impl Blueprint {
    /// The blueprint of `set` at the revision of `snapshot`, for the cluster of `spec`.
    pub fn of_set(set: &RootSyncSet, snapshot: &Snapshot, spec: BuildSpec) -> Self {
        Self {
            source: Some(set.spec.source.clone().into()),
            plans: set.automatic_plans().cloned().collect(),
            ..Self::standalone(snapshot, spec)
        }
    }

    /// A blueprint from the command line.
    pub fn standalone(snapshot: &Snapshot, spec: BuildSpec) -> Self {
        Self {
            source: None,
            revision: snapshot.revision.to_string(),
            version: snapshot.version.clone(),
            spec,
            plans: Arc::default(),
            promotion: None,
        }
    }
}
