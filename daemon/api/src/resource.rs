//! What all kinds have in common: the envelope of `apiVersion`, `kind`, `metadata` and `spec`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{
    Deserialize, Serialize, Serializer,
    de::{DeserializeOwned, IgnoredAny},
    ser::SerializeStruct,
};
use serde_json::Value;

use super::{FieldError, Label, Name, NamespacedName};

/// The API group.
pub const GROUP: &str = "lockstep.dev";
/// The version of the API group.
pub const VERSION: &str = "v1alpha1";
/// The `apiVersion` of all kinds.
pub const API_VERSION: &str = "lockstep.dev/v1alpha1";

/// kubectl's copy of a whole manifest, with any password in a URL, and so never to be shown.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The spec of one of Lockstep's kinds.
pub trait ResourceSpec: DeserializeOwned + Serialize {
    /// What the daemon reports about an object of this kind.
    type Status: std::fmt::Debug + Default + PartialEq + DeserializeOwned + Serialize;

    /// The value of `kind`.
    const KIND: &'static str;
    /// The resource's name in URLs.
    const PLURAL: &'static str;

    /// Checks the rules that span several fields.
    fn check(&self) -> Result<(), FieldError>;

    /// What takes the place of a `spec` that a hub holds although it is invalid, if anything.
    fn placeholder(_spec: &Value, _error: &FieldError) -> Option<Self> {
        None
    }
}

/// An object of one of Lockstep's kinds. Its status is a report, and is kept apart from it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Resource<S> {
    /// Which object it is.
    pub metadata: Metadata,
    /// What it asks for.
    pub spec: S,
}

impl<S: ResourceSpec> Resource<S> {
    /// Parses and checks a manifest of this kind. A `status` in it is passed over.
    pub fn from_json(manifest: &Value) -> Result<Self, FieldError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        struct Manifest<S> {
            api_version: String,
            kind: String,
            metadata: Metadata,
            spec: S,
            #[serde(default, rename = "status")]
            _status: IgnoredAny,
        }

        let Manifest::<S> {
            api_version,
            kind,
            metadata,
            spec,
            ..
        } = FieldError::deserialize(&without_nulls(manifest))?;
        if api_version != API_VERSION {
            return Err(FieldError::new(
                "apiVersion",
                format!("must be {API_VERSION}"),
            ));
        }
        if kind != S::KIND {
            return Err(FieldError::new("kind", format!("must be {}", S::KIND)));
        }
        spec.check()?;
        Ok(Self { metadata, spec })
    }

    /// Like [`Self::from_json`], but an invalid spec gives way to [`ResourceSpec::placeholder`].
    pub fn from_hub(manifest: &Value) -> Result<Self, FieldError> {
        Self::from_json(manifest).or_else(|error| {
            let metadata = Metadata::deserialize(&manifest["metadata"]);
            match (metadata, S::placeholder(&manifest["spec"], &error)) {
                (Ok(metadata), Some(spec)) => Ok(Self { metadata, spec }),
                _ => Err(error),
            }
        })
    }

    /// Its namespace and name.
    pub fn key(&self) -> NamespacedName {
        self.metadata.key()
    }
}

/// A field with no value is one that is not given, as it is to an API server. Only in a chart's
/// values does null mean something.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        Value::Object(fields) => {
            let given = fields.iter().filter(|(_, value)| !value.is_null());
            let keep = |key: &str, value: &Value| match key {
                "values" => value.clone(),
                _ => without_nulls(value),
            };
            given
                .map(|(key, value)| (key.clone(), keep(key, value)))
                .collect()
        }
        scalar => scalar.clone(),
    }
}

impl<S: ResourceSpec> Serialize for Resource<S> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        let mut manifest = serializer.serialize_struct(S::KIND, 4)?;
        manifest.serialize_field("apiVersion", API_VERSION)?;
        manifest.serialize_field("kind", S::KIND)?;
        manifest.serialize_field("metadata", &self.metadata)?;
        manifest.serialize_field("spec", &self.spec)?;
        manifest.end()
    }
}

/// The part of an object's metadata that Lockstep acts on.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", from = "ObjectMeta")]
pub struct Metadata {
    /// The object's name.
    pub name: String,
    /// The object's namespace; `default` where a file gives none.
    pub namespace: String,
    /// Its labels.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Its annotations, less kubectl's copy of the whole manifest.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Counts up with each change to the spec.
    pub generation: i64,
    /// The hub's identity for the object. One from a file has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// When its deletion was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_timestamp: Option<Timestamp>,
}

impl Metadata {
    /// The namespace and name.
    pub fn key(&self) -> NamespacedName {
        NamespacedName::new(&self.namespace, &self.name)
    }
}

/// Lists every standard field, so that `kubectl get -o yaml` loads and `lables` does not.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ObjectMeta {
    name: Name,
    namespace: Option<Label>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
    generation: Option<i64>,
    uid: Option<String>,
    deletion_timestamp: Option<Timestamp>,
    #[serde(default, rename = "creationTimestamp")]
    _creation_timestamp: IgnoredAny,
    #[serde(default, rename = "deletionGracePeriodSeconds")]
    _deletion_grace_period_seconds: IgnoredAny,
    #[serde(default, rename = "finalizers")]
    _finalizers: IgnoredAny,
    #[serde(default, rename = "generateName")]
    _generate_name: IgnoredAny,
    #[serde(default, rename = "managedFields")]
    _managed_fields: IgnoredAny,
    #[serde(default, rename = "ownerReferences")]
    _owner_references: IgnoredAny,
    #[serde(default, rename = "resourceVersion")]
    _resource_version: IgnoredAny,
    #[serde(default, rename = "selfLink")]
    _self_link: IgnoredAny,
}

impl From<ObjectMeta> for Metadata {
    fn from(meta: ObjectMeta) -> Self {
        let mut annotations = meta.annotations.unwrap_or_default();
        annotations.remove(LAST_APPLIED);
        Self {
            name: meta.name.into(),
            namespace: meta
                .namespace
                .map_or_else(|| "default".into(), String::from),
            labels: meta.labels.unwrap_or_default(),
            annotations,
            generation: meta.generation.unwrap_or(1),
            uid: meta.uid,
            deletion_timestamp: meta.deletion_timestamp,
        }
    }
}
