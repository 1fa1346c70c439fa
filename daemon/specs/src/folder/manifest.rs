//! Turns one file of a configuration folder into typed objects.

use std::{
    collections::BTreeMap,
    env,
    path::{self, Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use lockstep_api::{
    Access, Data, DataKind, FieldError, FieldPath, GeneratorMark, Metadata, NamespacedName,
    Resource, ResourceSpec, RootSyncSet, RootSyncSetSpec, SetGenerator, SetGeneratorSpec,
    SourceLocation, TargetCluster, TargetClusterSpec,
};
use lockstep_render::yaml::{self, Dialect, Node};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::{ConfigProblem, FileLine, files};

/// An object of the configuration.
pub(super) enum Manifest {
    Set(Box<RootSyncSet>),
    Cluster(Box<TargetCluster>),
    Generator(Box<SetGenerator>),
    Data(Data),
}

impl Manifest {
    pub(super) fn identity(&self) -> (&'static str, NamespacedName) {
        match self {
            Self::Set(set) => (RootSyncSetSpec::KIND, set.key()),
            Self::Cluster(cluster) => (TargetClusterSpec::KIND, cluster.key()),
            Self::Generator(generator) => (SetGeneratorSpec::KIND, generator.key()),
            Self::Data(data) => (data.kind().as_str(), data.key().clone()),
        }
    }

    /// The kubeconfig file or source folder that it names.
    pub(super) fn local_path(&mut self) -> Option<&mut PathBuf> {
        match self {
            Self::Set(set) => match &mut set.spec.source.location {
                SourceLocation::Directory(directory) => Some(&mut directory.path),
                _ => None,
            },
            Self::Cluster(cluster) => match &mut cluster.spec.access {
                Access::File { path, .. } => Some(path),
                _ => None,
            },
            Self::Generator(generator) => match &mut generator.spec.source.as_mut()?.location {
                SourceLocation::Directory(directory) => Some(&mut directory.path),
                _ => None,
            },
            Self::Data(_) => None,
        }
    }
}

/// Every object in `file` with its place, or what is wrong with it. Paths in them become absolute.
pub(super) fn parse(file: &Path, bytes: &[u8]) -> Vec<Result<(FileLine, Manifest), ConfigProblem>> {
    let documents = match yaml::parse(bytes, Dialect::Kubectl) {
        Ok(documents) => documents,
        Err(error) => return vec![Err(FileLine::line(file, error.line).problem(error.problem))],
    };
    let located = |node: &Node| match object(&node.to_json(), files::is_generated(file)) {
        Ok(manifest) => manifest.map(|mut manifest| {
            if let Some(path) = manifest.local_path() {
                *path = resolve(path, file);
            }
            if let Manifest::Generator(generator) = &mut manifest
                && let Some(source) = generator.spec.template.spec.get_mut("source")
                && let Some(Value::String(path)) = source.pointer_mut("/directory/path")
            {
                *path = resolve(Path::new(path), file)
                    .to_string_lossy()
                    .into_owned();
            }
            Ok((FileLine::line(file, node.line), manifest))
        }),
        Err(error) => Some(Err(
            FileLine::line(file, node.line_of(error.path.steps())).problem(error)
        )),
    };
    documents
        .iter()
        .flat_map(list_items)
        .filter_map(located)
        .collect()
}

/// Where `path` leads when the manifest in `file` names it.
fn resolve(path: &Path, file: &Path) -> PathBuf {
    match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(below), Some(home)) => home.join(below),
        _ => absolute(&file.with_file_name("").join(path)),
    }
}

pub(super) fn absolute(path: &Path) -> PathBuf {
    path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// The items of a `List`, as `kubectl get` prints several objects; else the document itself.
pub fn list_items(document: &Node) -> &[Node] {
    let is_list = document.get("kind").and_then(Node::as_str) == Some("List");
    let items = document
        .get("items")
        .filter(|_| is_list)
        .and_then(Node::as_sequence);
    items.unwrap_or(std::slice::from_ref(document))
}

fn object(json: &Value, is_generated: bool) -> Result<Option<Manifest>, FieldError> {
    let is_core = json["apiVersion"] == "v1";
    Ok(Some(match json["kind"].as_str().unwrap_or_default() {
        RootSyncSetSpec::KIND if is_generated => {
            Manifest::Set(RootSyncSet::from_json(json)?.into())
        }
        RootSyncSetSpec::KIND => Manifest::Set(resource(json)?),
        SetGeneratorSpec::KIND => Manifest::Generator(resource(json)?),
        TargetClusterSpec::KIND => Manifest::Cluster(resource(json)?),
        "Secret" | "ConfigMap" if !is_core => {
            return Err(FieldError::new("apiVersion", "must be v1"));
        }
        "Secret" => Manifest::Data(secret(json)?),
        "ConfigMap" => Manifest::Data(config_map(json)?),
        // A kubeconfig may lie beside the manifests, and a folder made for a hub holds Namespaces.
        "Config" | "Namespace" if is_core => return Ok(None),
        _ => {
            let message = "must be RootSyncSet, TargetCluster, SetGenerator, Secret or ConfigMap";
            return Err(FieldError::new("kind", message));
        }
    }))
}

/// Drops what only an API server or a generator may say about an object.
fn resource<S: ResourceSpec>(json: &Value) -> Result<Box<Resource<S>>, FieldError> {
    let Resource { mut metadata, spec } = Resource::from_json(json)?;
    metadata.annotations.remove(GeneratorMark::ANNOTATION);
    let metadata = Metadata {
        generation: 1,
        uid: None,
        deletion_timestamp: None,
        ..metadata
    };
    Ok(Box::new(Resource { metadata, spec }))
}

/// The maps stay untyped, since serde's messages quote the value that does not fit.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct DataManifest {
    metadata: Metadata,
    data: Option<Value>,
    string_data: Option<Value>,
    binary_data: Option<Value>,
    #[serde(rename = "apiVersion")]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    _kind: IgnoredAny,
    #[serde(default, rename = "type")]
    _type: IgnoredAny,
    #[serde(default, rename = "immutable")]
    _immutable: IgnoredAny,
}

fn secret(json: &Value) -> Result<Data, FieldError> {
    let secret: DataManifest = FieldError::deserialize(json)?;
    if secret.binary_data.is_some() {
        return Err(FieldError::new(
            "binaryData",
            "is a field of a ConfigMap; use data",
        ));
    }
    let mut all = entries("data", secret.data, from_base64)?;
    all.extend(entries("stringData", secret.string_data, from_text)?);
    Ok(Data::new(DataKind::Secret, secret.metadata.key(), all))
}

fn config_map(json: &Value) -> Result<Data, FieldError> {
    let config_map: DataManifest = FieldError::deserialize(json)?;
    if config_map.string_data.is_some() {
        return Err(FieldError::new(
            "stringData",
            "is a field of a Secret; use data",
        ));
    }
    let mut all = entries("binaryData", config_map.binary_data, from_base64)?;
    all.extend(entries("data", config_map.data, from_text)?);
    Ok(Data::new(
        DataKind::ConfigMap,
        config_map.metadata.key(),
        all,
    ))
}

type Decoded = Result<Vec<u8>, &'static str>;

fn entries(
    field: &str,
    map: Option<Value>,
    decode: fn(Value) -> Decoded,
) -> Result<BTreeMap<String, Vec<u8>>, FieldError> {
    let entry = |(key, value): (String, Value)| match decode(value) {
        Ok(bytes) => Ok((key, bytes)),
        Err(message) => Err(FieldError::new(FieldPath::from(field).key(&key), message)),
    };
    match map {
        None => Ok(BTreeMap::new()),
        Some(Value::Object(map)) => map.into_iter().map(entry).collect(),
        Some(_) => Err(FieldError::new(field, "must be a map")),
    }
}

fn from_text(value: Value) -> Decoded {
    match value {
        Value::String(text) => Ok(text.into_bytes()),
        _ => Err("must be a string; put it in quotes"),
    }
}

fn from_base64(value: Value) -> Decoded {
    let mut text = from_text(value)?;
    // `base64` wraps its output, and Kubernetes allows that.
    text.retain(|byte| !matches!(byte, b'\r' | b'\n'));
    BASE64_STANDARD.decode(text).map_err(|_| "must be base64")
}
