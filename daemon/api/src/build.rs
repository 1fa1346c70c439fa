//! `spec.build`: how a set's files become objects.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{FieldError, FieldPath, KeyRef, NameRef, RangeTemplate, Text, ValuePath, rule::Rule};

const ONE_PATCH: Rule = Rule::new(
    "has(self.patch) != has(self.path)",
    "give exactly one of patch and path",
);
const ONE_REF: Rule = Rule::new(
    "has(self.secretRef) != has(self.configMapRef)",
    "give exactly one of secretRef and configMapRef",
);

/// How a set's files become objects.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Build {
    /// The folder of the source to build: as a kustomization if it has such a file, else as a
    /// chart, else as a kpt package, else as plain manifests. It may hold variables.
    #[serde(default = "source_root")]
    pub path: String,
    /// Values for `${vars.KEY}`. They win over `varsFrom`, and a TargetCluster's win over them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub vars: BTreeMap<String, String>,
    /// Secrets and ConfigMaps whose keys become variables. A later one wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vars_from: Vec<VarsFrom>,
    /// How to render a chart. Every string in it may hold variables.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm: Option<HelmBuild>,
    /// Moves every namespaced object to this namespace, as in a kustomization.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Kustomize components to lay over the build, relative to `path`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<String>,
    /// Patches to lay over the build, as in a kustomization.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<Patch>,
    /// Images to replace, as in a kustomization.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// Which files a kustomization may read; by default `RootOnly`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load_restrictor: Option<LoadRestrictor>,
    /// Decrypts files that SOPS has encrypted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decryption: Option<Decryption>,
}

fn source_root() -> String {
    ".".into()
}

impl Default for Build {
    fn default() -> Self {
        Self {
            path: source_root(),
            vars: BTreeMap::new(),
            vars_from: Vec::new(),
            helm: None,
            namespace: None,
            components: Vec::new(),
            patches: Vec::new(),
            images: Vec::new(),
            load_restrictor: None,
            decryption: None,
        }
    }
}

impl Build {
    pub(super) fn check(&self) -> Result<(), FieldError> {
        let unclear = |patch: &Patch| patch.patch.is_some() == patch.path.is_some();
        match self.patches.iter().position(unclear) {
            Some(index) => Err(FieldError::new(
                FieldPath::from("spec.build.patches").index(index),
                ONE_PATCH.message,
            )),
            None => Ok(()),
        }
    }
}

/// Which files a kustomization may read.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[value(rename_all = "PascalCase")]
pub enum LoadRestrictor {
    /// Those in and below its own folder, as with kustomize
    RootOnly,
    /// Any file of the source, as with Flux
    None,
}

/// A Secret or a ConfigMap to read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "EitherRef<R>", into = "EitherRef<R>")]
pub enum DataRef<R: Clone> {
    /// A Secret, whose values are never shown.
    Secret(R),
    /// A ConfigMap.
    ConfigMap(R),
}

/// A Secret or ConfigMap whose keys become variables.
pub type VarsFrom = DataRef<NameRef>;

/// A Secret or ConfigMap that holds chart values; the usual key is `values.yaml`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "ValuesRef", into = "ValuesRef")]
pub struct ValuesFrom {
    /// Where they are.
    pub data: DataRef<KeyRef>,
    /// The path of the one value that it holds, if it is not a file of them.
    pub target_path: Option<ValuePath>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [ONE_REF]))]
struct ValuesRef {
    /// A Secret in the set's namespace. Its values are never shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret_ref: Option<KeyRef>,
    /// A ConfigMap in the set's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    config_map_ref: Option<KeyRef>,
    /// Takes the key's content as the one value at this path, such as `auth.password`. It wins over
    /// all other values.
    #[serde(skip_serializing_if = "Option::is_none")]
    target_path: Option<ValuePath>,
}

impl TryFrom<ValuesRef> for ValuesFrom {
    type Error = &'static str;

    fn try_from(wire: ValuesRef) -> Result<Self, Self::Error> {
        let either = EitherRef {
            secret_ref: wire.secret_ref,
            config_map_ref: wire.config_map_ref,
        };
        Ok(Self {
            data: either.try_into()?,
            target_path: wire.target_path,
        })
    }
}

impl From<ValuesFrom> for ValuesRef {
    fn from(from: ValuesFrom) -> Self {
        let either = EitherRef::from(from.data);
        Self {
            secret_ref: either.secret_ref,
            config_map_ref: either.config_map_ref,
            target_path: from.target_path,
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [ONE_REF]))]
struct EitherRef<R> {
    /// A Secret in the set's namespace. Its values are never shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret_ref: Option<R>,
    /// A ConfigMap in the set's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    config_map_ref: Option<R>,
}

impl<R: Clone> TryFrom<EitherRef<R>> for DataRef<R> {
    type Error = &'static str;

    fn try_from(wire: EitherRef<R>) -> Result<Self, Self::Error> {
        match (wire.secret_ref, wire.config_map_ref) {
            (Some(secret), None) => Ok(Self::Secret(secret)),
            (None, Some(config_map)) => Ok(Self::ConfigMap(config_map)),
            _ => Err(ONE_REF.message),
        }
    }
}

impl<R: Clone> From<DataRef<R>> for EitherRef<R> {
    fn from(data: DataRef<R>) -> Self {
        let (secret_ref, config_map_ref) = match data {
            DataRef::Secret(secret) => (Some(secret), None),
            DataRef::ConfigMap(config_map) => (None, Some(config_map)),
        };
        Self {
            secret_ref,
            config_map_ref,
        }
    }
}

/// How to render a chart. Every string in it may hold variables.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HelmBuild {
    /// The release's name; by default the set's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release_name: Option<String>,
    /// Values. They win over `valuesFrom` and `valuesFiles`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub values: Map<String, Value>,
    /// Files of values, relative to the build's `path` or else to the source's root. A later one wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values_files: Vec<String>,
    /// Secrets and ConfigMaps that hold values, by default under `values.yaml`. They win over
    /// `valuesFiles`, and a later one wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values_from: Vec<ValuesFrom>,
    /// Leaves out what is in the `crds` folders of the chart and its subcharts.
    #[serde(
        default,
        rename = "skipCRDs",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub skip_crds: bool,
    /// Runs the chart's tests once a release is healthy. One that fails fails the release.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub run_tests: bool,
    /// An upstream chart to render beside what is at `path`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chart: Option<Chart>,
}

/// An upstream chart.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Chart {
    /// A chart repository (`https://`) or a registry path that holds charts (`oci://`).
    pub url: String,
    /// The chart's name.
    pub name: String,
    /// An exact version, or a range in Helm's syntax. Without it, the highest release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<RangeTemplate>,
    /// The Secret that holds the credentials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NameRef>,
    /// Reaches an `oci://` registry over plain HTTP.
    #[serde(default)]
    pub insecure: bool,
}

/// A strategic merge patch or a JSON patch.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [ONE_PATCH]))]
pub struct Patch {
    /// The text of a strategic merge patch or a JSON patch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
    /// A file of the source that holds the patch, relative to the build's `path`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The objects to patch. Without it, the one that the patch names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<PatchTarget>,
    /// What the patch may change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub options: Option<PatchOptions>,
}

/// The objects that a patch is for. Every field that is given must match.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PatchTarget {
    /// The API group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The API version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// A regular expression for the name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A regular expression for the namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// A selector on labels, such as `app=web,tier!=db`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<String>,
    /// A selector on annotations, in the same form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub annotation_selector: Option<String>,
}

/// What a patch may change.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PatchOptions {
    /// Lets the patch rename the object.
    #[serde(default)]
    pub allow_name_change: bool,
    /// Lets the patch change the object's kind.
    #[serde(default)]
    pub allow_kind_change: bool,
}

/// A container image to replace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Image {
    /// The image's name in the manifests, without a tag.
    pub name: Text,
    /// The name to use instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_name: Option<String>,
    /// The tag to use instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_tag: Option<String>,
    /// The digest to use instead of a tag.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

/// The keys that decrypt files.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Decryption {
    /// The Secret whose `*.agekey` keys are tried.
    pub secret_ref: NameRef,
}
