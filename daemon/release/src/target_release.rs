//! A release as one cluster gets it.

use std::sync::Arc;

use lockstep_model::ChartRevision;
use lockstep_sync::{Inherited, Object};

use crate::{builder::BuiltRelease, objects::BuiltObjects, plans::ReleasePlans};

/// A release with its charts rendered for one target. What was looked up or drawn at random is here
/// alone, and no part of the release's digest.
#[derive(Debug, Clone)]
pub struct TargetRelease {
    /// The release that it was made from.
    pub built: Arc<BuiltRelease>,
    /// Its members and its hooks.
    pub objects: Arc<BuiltObjects>,
    pub(crate) plans: Arc<ReleasePlans>,
    pub(crate) charts: Vec<ChartRevision>,
    /// The objects of the Helm releases that it takes over.
    pub(crate) inherited: Arc<[Inherited]>,
}

impl TargetRelease {
    /// For a release that needs to know nothing of its target.
    pub(crate) fn as_built(built: &Arc<BuiltRelease>) -> Self {
        Self {
            built: built.clone(),
            objects: built.objects.clone(),
            plans: built.plans.clone(),
            charts: Vec::new(),
            inherited: Arc::default(),
        }
    }

    /// What it has beside its members: the objects of hooks and plans, and other tools' own.
    pub fn non_members(&self) -> impl Iterator<Item = &Object> {
        let of_tools = self
            .objects
            .import_inputs
            .iter()
            .filter(|it| it.is_of_tool());
        self.plans.applied().chain(of_tools.map(|it| &it.object))
    }

    /// Whether anything that was decrypted, looked up or taken from a Secret may be in it.
    pub fn has_read_secrets(&self) -> bool {
        self.built.has_read_secrets() || self.objects.have_read_secrets()
    }

    /// The release's input digest.
    pub fn digest(&self) -> &str {
        &self.built.digest
    }
}
