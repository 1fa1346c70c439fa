//! What a build has learned about one of its charts.

use std::collections::BTreeSet;

use crate::{Capabilities, Error, Lookup, ReleaseName, Revision};

/// One chart of a build.
#[derive(Debug)]
pub struct RenderedChart {
    /// Its release.
    pub release: ReleaseName,
    /// Whether it may call `lookup`.
    pub looks_up: bool,
    /// Whether it may make random values or keys.
    pub is_random: bool,
    /// The calls of `lookup` that were seen.
    pub lookups: Vec<Lookup>,
    /// Why a draft lacks its objects.
    pub failure: Option<Error>,
    /// What it was told, if it may depend on that.
    pub(crate) revision: Option<Revision>,
    pub(crate) capabilities: CapabilityUse,
    /// The variables that a rendering for a cluster may refer to.
    pub(crate) variables: BTreeSet<String>,
    /// The origins of its objects.
    pub(crate) files: BTreeSet<String>,
    /// Those of them that are in a `crds` folder.
    pub(crate) crd_files: BTreeSet<String>,
}

/// The capabilities that a chart names. Only a change in those is a release: with all, every new CRD
/// on the cluster would be one.
#[derive(Clone, Debug, Default)]
pub(crate) struct CapabilityUse {
    pub(crate) version: bool,
    pub(crate) api_versions: BTreeSet<String>,
}

impl RenderedChart {
    /// Whether no two clusters may share a rendering of it.
    pub fn is_private(&self) -> bool {
        self.looks_up || self.is_random
    }

    /// Whether its draft will not do for every cluster.
    pub fn varies(&self) -> bool {
        self.is_private() || self.revision.is_some()
    }

    /// Whether the object of this origin is one of its own.
    pub fn has(&self, origin: &str) -> bool {
        self.files.contains(origin)
    }

    /// Whether that object is from a `crds` folder.
    pub fn has_in_crds(&self, origin: &str) -> bool {
        self.crd_files.contains(origin)
    }
}

impl CapabilityUse {
    pub(crate) fn is_empty(&self) -> bool {
        !self.version && self.api_versions.is_empty()
    }

    /// The part of what `cluster` offers that the chart names.
    pub(crate) fn of<'a>(&self, cluster: &'a Capabilities) -> (Vec<&'a str>, BTreeSet<&'a String>) {
        let numbers = if self.version { 2 } else { 0 };
        let offered = cluster.api_versions.iter();
        let offered = offered.filter(|it| self.api_versions.contains(*it));
        let minor_version = cluster.version.split('.').take(numbers);
        (minor_version.collect(), offered.collect())
    }
}
