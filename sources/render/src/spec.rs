//! What to build, with every variable and reference already resolved.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use lockstep_jsonnet::Argument;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Keys, Remote, Tree, TreePath};

/// What to build from a tree.
///
/// Its JSON form goes into the digest. That leaves out what shows in the digest only when it is
/// used, and every field at its default, so that a new field does not make every release a new one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Spec {
    /// A folder, or one file of manifests.
    pub path: TreePath,
    /// Files and folders that a search for manifests passes over.
    #[serde(skip)]
    pub exclude: BTreeSet<TreePath>,
    /// Fields of a kustomization to lay over the objects, with paths relative to `path`.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub overlay: Map<String, Value>,
    /// Labels and annotations for every object.
    #[serde(skip_serializing_if = "is_default")]
    pub common_metadata: CommonMetadata,
    /// Whose way of building to follow.
    #[serde(skip_serializing_if = "is_default")]
    pub conventions: Conventions,
    /// Has the caller replace Flux's variables too: see [`crate::substitution`].
    #[serde(skip_serializing_if = "is_default")]
    pub substitute: bool,
    /// Has a search for manifests follow `.sourceignore` files.
    #[serde(skip)]
    pub source_ignore: bool,
    /// Lines that follow those of all `.sourceignore` files, with paths from the root.
    #[serde(skip)]
    pub ignore: Vec<String>,
    /// What Jsonnet files are given.
    #[serde(skip)]
    pub jsonnet: JsonnetSpec,
    /// Lets a kustomization read files above its own folder. That decides only whether it builds.
    #[serde(skip)]
    pub unrestricted_files: bool,
    /// How to render a chart.
    #[serde(skip)]
    pub helm: HelmSpec,
    /// The keys for files that SOPS has encrypted.
    #[serde(skip)]
    pub keys: Keys,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Whose way of building to follow, where the tools differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub enum Conventions {
    /// An overlay is a kustomization around what is at the path.
    #[default]
    Lockstep,
    /// An overlay edits the kustomization at the path. A folder without one is given one, with its
    /// YAML files as resources.
    Flux,
    /// An overlay edits the kustomization at the path.
    ArgoCd,
    /// As Lockstep's own.
    ConfigSync,
}

/// Labels and annotations for the objects themselves, and not for their templates.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct CommonMetadata {
    /// The labels.
    pub labels: BTreeMap<String, String>,
    /// The annotations.
    pub annotations: BTreeMap<String, String>,
}

/// What Jsonnet files are given. `Debug` shows no values.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
pub struct JsonnetSpec {
    /// The values of `std.extVar`.
    pub ext_vars: Vec<Argument>,
    /// The arguments of a file that is a function.
    pub tlas: Vec<Argument>,
    /// Folders to import from. A later one wins.
    pub libs: Vec<TreePath>,
}

impl fmt::Debug for JsonnetSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JsonnetSpec")
            .field("libs", &self.libs)
            .finish_non_exhaustive()
    }
}

impl Spec {
    /// Clears the release's namespace where `tree` has no chart to use it. Specs that differed only
    /// in that are then equal, and can share a build.
    pub fn narrow_to(&mut self, tree: &dyn Tree) {
        let chart_file = self.path.join("Chart.yaml");
        if self.helm.chart.is_none() && chart_file.is_ok_and(|file| tree.entry(&file).is_none()) {
            self.helm.namespace.clear();
        }
    }
}

/// How to render a chart. `Debug` shows no values.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct HelmSpec {
    /// Whether the user asked for any of this, so that a build without a chart is a mistake.
    pub explicit: bool,
    /// The release's name.
    pub release_name: String,
    /// The release's namespace.
    pub namespace: String,
    /// Files of values, relative to the spec's path or else to the root. A later one wins.
    pub values_files: Vec<String>,
    /// Values, which win over the files. A later one wins.
    pub values: Vec<Map<String, Value>>,
    /// Single values by their paths, such as `db.hosts[0]`, which win over all others.
    pub values_at: Vec<(String, Value)>,
    /// Leaves out what is in the chart's `crds` folders.
    pub skip_crds: bool,
    /// Keeps the chart's tests.
    pub with_tests: bool,
    /// A chart to render beside what is at the spec's path.
    pub chart: Option<Remote>,
}

impl fmt::Debug for HelmSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HelmSpec")
            .field("release_name", &self.release_name)
            .finish_non_exhaustive()
    }
}
