//! `spec.build`: how a set's files become objects.

use std::collections::BTreeMap;

use lockstep_model::ResolvedImage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    CommonMetadata, FieldError, FieldPath, Identity, Image, ImageFollow, Imported, NameRef, Patch,
    RangeTemplate, Replicas, ServerUrl, Text, ValuesFrom, VarsFrom, identity::ONE_LOGIN,
    overlay::ONE_PATCH, rule::Rule,
};

/// The API server takes CEL rules on the items of a list only if it can bound their cost.
const MAX_IMAGES: usize = 256;

const SOME_KEY: Rule = Rule::new(
    "has(self.secretRef) || (has(self.identity) && !has(self.vaultAddress))",
    "give secretRef or identity; vaultAddress needs secretRef",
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
    /// Also replaces `${KEY}` in the objects, in all the forms that Flux has.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub substitute: bool,
    /// Passes over what `.sourceignore` files name, in a folder without a kustomization.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub source_ignore: bool,
    /// Further lines for the `.sourceignore` at the root of the source. They may hold variables.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    /// What `.jsonnet` files are given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jsonnet: Option<Jsonnet>,
    /// How to render a chart. Every string in it may hold variables.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm: Option<HelmBuild>,
    /// Moves every namespaced object to this namespace, as in a kustomization.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Goes before the name of every object, as in a kustomization.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_prefix: Option<String>,
    /// Goes after the name of every object, as in a kustomization.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_suffix: Option<String>,
    /// Labels and annotations for every object, and not for its selectors or templates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub common_metadata: Option<CommonMetadata>,
    /// Labels for every object, selector and template, as in a kustomization.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub common_labels: BTreeMap<String, String>,
    /// Annotations for every object and template, as in a kustomization.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub common_annotations: BTreeMap<String, String>,
    /// Numbers of replicas to set, as in a kustomization.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replicas: Vec<Replicas>,
    /// Kustomize components to lay over the build, relative to `path`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<String>,
    /// Patches to lay over the build, as in a kustomization.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<Patch>,
    /// Images to replace, as in a kustomization, or to follow in their registry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_IMAGES))]
    pub images: Vec<Image>,
    /// Which files a kustomization may read; by default `RootOnly`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load_restrictor: Option<LoadRestrictor>,
    /// Decrypts files that SOPS has encrypted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decryption: Option<Decryption>,
    /// Builds as the tool did that the set comes from, and leaves out that tool's own objects.
    /// `lockstep import` writes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<Imported>,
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
            substitute: false,
            source_ignore: false,
            ignore: Vec::new(),
            jsonnet: None,
            helm: None,
            namespace: None,
            name_prefix: None,
            name_suffix: None,
            common_metadata: None,
            common_labels: BTreeMap::new(),
            common_annotations: BTreeMap::new(),
            replicas: Vec::new(),
            components: Vec::new(),
            patches: Vec::new(),
            images: Vec::new(),
            load_restrictor: None,
            decryption: None,
            imported: None,
        }
    }
}

impl Build {
    /// The images that are followed.
    pub fn followed_images(&self) -> impl Iterator<Item = (&Image, &ImageFollow)> {
        let images = self.images.iter();
        images.filter_map(|image| Some((image, image.follow.as_ref()?)))
    }

    /// The images that it gives a tag or a digest, the same on every cluster.
    pub fn fixed_images(&self) -> impl Iterator<Item = ResolvedImage> {
        let fixed = self
            .images
            .iter()
            .filter(|it| it.is_fixed())
            .map(|it| ResolvedImage {
                name: it.name.to_string(),
                repository: it.repository().to_owned(),
                tag: it.new_tag.clone().unwrap_or_default(),
                digest: it.digest.clone().unwrap_or_default(),
            });
        fixed.filter(|it| {
            [&it.name, &it.repository, &it.tag, &it.digest]
                .iter()
                .all(|it| !it.contains("${"))
        })
    }

    pub(super) fn check(&self) -> Result<(), FieldError> {
        let images = FieldPath::from("spec.build.images");
        FieldError::unless_at_most(&images, self.images.len(), MAX_IMAGES)?;
        for (index, image) in self.images.iter().enumerate() {
            image.check(images.clone().index(index))?;
        }
        if self.followed_images().next().is_some() {
            FieldError::unless_unique(&images, self.images.iter().map(|it| &*it.name))?;
        }
        let chart = self.helm.as_ref().and_then(|it| it.chart.as_ref());
        if chart.is_some_and(|it| it.secret_ref.is_some() && it.identity.is_some()) {
            return Err(FieldError::new("spec.build.helm.chart", ONE_LOGIN.message));
        }
        let lacks_key = |it: &Decryption| {
            it.secret_ref.is_none() && (it.identity.is_none() || it.vault_address.is_some())
        };
        if self.decryption.as_ref().is_some_and(lacks_key) {
            return Err(FieldError::new("spec.build.decryption", SOME_KEY.message));
        }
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
#[schemars(extend("x-kubernetes-validations" = [ONE_LOGIN]))]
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
    /// The identity in a cloud to log in to its registry as instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    /// Reaches an `oci://` registry over plain HTTP.
    #[serde(default)]
    pub insecure: bool,
}

/// What `.jsonnet` files are given.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Jsonnet {
    /// The values of `std.extVar`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ext_vars: Vec<JsonnetArgument>,
    /// The arguments of a file that is a function.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tlas: Vec<JsonnetArgument>,
    /// Folders to import from, from the root of the source. A later one wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub libs: Vec<String>,
}

/// An external variable or a top-level argument.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JsonnetArgument {
    /// Its name.
    pub name: Text,
    /// Its value. It may hold variables.
    pub value: String,
    /// Reads the value as Jsonnet, and not as a string.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub code: bool,
}

/// The keys that decrypt files.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [SOME_KEY]))]
pub struct Decryption {
    /// The Secret with age keys as `*.agekey`, PGP keys as `*.asc`, or a token as `sops.vault-token`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NameRef>,
    /// The identity that asks its cloud's key service.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    /// The Vault or OpenBao that the token is for. It goes to no other, whatever a file names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vault_address: Option<ServerUrl>,
}
