//! `spec.build.imported`: what a set keeps of the tool that it comes from.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where an imported set comes from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Imported {
    /// The tool.
    pub from: Tool,
    /// A hash of each object in the build that the import has read, by `KIND/NAMESPACE/NAME`. The
    /// condition `ImportOutdated` tells when the build has others.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub objects: BTreeMap<String, String>,
}

/// A tool that sets are imported from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Tool {
    /// Overlays edit the kustomization at the path, and a folder without one is given one.
    Flux,
    /// Overlays edit the kustomization at the path, and its hooks win over Helm's.
    #[serde(rename = "ArgoCD")]
    ArgoCd,
    /// The build is Lockstep's own.
    ConfigSync,
}

impl Tool {
    /// The tool that an object of this API group and kind gives orders to.
    pub fn of_kind(group: &str, kind: &str) -> Option<Self> {
        match (group, kind) {
            ("argoproj.io", "Application" | "ApplicationSet" | "AppProject") => Some(Self::ArgoCd),
            ("configsync.gke.io", "RootSync" | "RepoSync") => Some(Self::ConfigSync),
            ("source.extensions.fluxcd.io", _) => Some(Self::Flux),
            _ => group.ends_with(".toolkit.fluxcd.io").then_some(Self::Flux),
        }
    }
}
