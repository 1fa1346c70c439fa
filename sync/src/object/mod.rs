//! A desired object: a manifest with its identity and digest worked out once.

mod adapt;
mod directives;
pub(crate) mod marks;
mod normalise;
mod nulls;
mod properties;
mod redact;
mod repeats;
mod reservation;
pub(crate) mod resource;
pub(crate) mod ttl;
mod weight;
pub(crate) mod well_known;

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use serde::{Serialize, Serializer};
use serde_json::Value;

pub use directives::CLUSTER_SELECTOR;
pub(crate) use directives::NAMESPACE_SELECTOR;
use lockstep_model::{GroupKind, ObjectKey};

pub(crate) use nulls::drop_refused_null;
pub(crate) use properties::{Role, labels, scale_target};
pub(crate) use redact::redact;
pub(crate) use reservation::Reservation;

use self::{
    directives::Directives, normalise::normalise, properties::Properties, resource::Resource,
};
use crate::ShortDigest;

/// A manifest that names an object. Cloning is cheap, and `Debug` shows no content.
#[derive(Clone)]
pub struct Object {
    parsed: Arc<Parsed>,
    /// The digest of the manifest that it [stands in for](Self::standing_in_for).
    replaces: Option<Arc<ShortDigest>>,
}

struct Parsed {
    key: ObjectKey,
    /// Its key on the first cluster that it was placed on, which is likely to be the next one too.
    placed: OnceLock<ObjectKey>,
    /// The key has only the `generateName`.
    is_unnamed: bool,
    version: String,
    origin: String,
    /// Text takes a tenth of the memory of a tree, and only changed objects are read again.
    json: Box<str>,
    digest: ShortDigest,
    directives: Directives,
    properties: Properties,
}

/// A manifest that cannot be applied anywhere.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{origin}: {problem}")]
pub struct InvalidObject {
    /// Where the manifest came from.
    pub origin: String,
    /// What is wrong with it.
    pub problem: String,
}

impl Object {
    /// Checks a manifest. `origin` says where it came from, such as `apps/web.yaml:12`.
    pub fn new(json: &Value, origin: impl Into<String>) -> Result<Self, InvalidObject> {
        Self::from_owned(json.clone(), origin.into())
    }

    /// Like [`Self::new`], without a second tree in memory.
    pub fn from_owned(mut json: Value, origin: String) -> Result<Self, InvalidObject> {
        let invalid = |problem| InvalidObject {
            origin: origin.clone(),
            problem,
        };
        let (key, version) = identify(&json).map_err(invalid)?;
        let directives = Directives::parse(&json["metadata"]["annotations"]).map_err(invalid)?;
        let text = serde_json::to_string(&json).expect("a value has a JSON form");
        let is_unnamed = has_no_name(&json);
        normalise(&mut json, &key.kind);
        let parsed = Arc::new(Parsed {
            json: text.into(),
            digest: ShortDigest::of_json(&json),
            properties: Properties::read(&json, &key.kind),
            directives,
            key,
            placed: OnceLock::new(),
            is_unnamed,
            version,
            origin,
        });
        Ok(Self {
            parsed,
            replaces: None,
        })
    }

    /// Its identity as written. A cluster may yet add or drop the namespace.
    pub fn key(&self) -> &ObjectKey {
        &self.parsed.key
    }

    /// Whether it has only a `generateName`, which its key then has for a name. Only a step can
    /// apply such an object.
    pub fn is_unnamed(&self) -> bool {
        self.parsed.is_unnamed
    }

    /// Whether both are named alike.
    pub fn has_same_identity(&self, other: &Self) -> bool {
        let identity = |it: &Self| (it.key().clone(), it.is_unnamed());
        self.is_clone_of(other) || identity(self) == identity(other)
    }

    pub(crate) fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.parsed, &other.parsed) && self.replaces == other.replaces
    }

    /// The object with a name, which if it has none is the same for each try at one `run`.
    pub(crate) fn named_for(&self, run: &str) -> Self {
        // As the server does, so that the name fits into a label.
        const LONGEST_PREFIX: usize = 58;
        if !self.is_unnamed() {
            return self.clone();
        }
        let hash = ShortDigest::of_json(&(run, self.key(), self.origin())).short();
        let prefix = self.key().name.chars().take(LONGEST_PREFIX);
        let mut json = self.to_json();
        json["metadata"]["name"] = prefix
            .chain(hash.chars().take(5))
            .collect::<String>()
            .into();
        self.rewritten(&json, self.origin())
            .expect("a valid prefix gives a valid name")
    }

    /// The object as a stand-in for the manifest of this digest, which cannot be built again. It is
    /// then applied only to repair drift.
    pub fn standing_in_for(&self, digest: ShortDigest) -> Self {
        Self {
            parsed: Arc::clone(&self.parsed),
            replaces: Some(digest.into()),
        }
    }

    /// The digest of the manifest that it stands in for, if it does.
    pub(crate) fn replaces(&self) -> Option<ShortDigest> {
        self.replaces.as_deref().copied()
    }

    /// Whether it is the manifest of this digest, or stands in for that.
    pub(crate) fn counts_as(&self, digest: Option<ShortDigest>) -> bool {
        digest.is_some_and(|it| it == self.digest() || Some(it) == self.replaces())
    }

    /// The object with other content. It keeps its directives, as these depend on who reads it.
    pub fn rewritten(
        &self,
        json: &Value,
        origin: impl Into<String>,
    ) -> Result<Self, InvalidObject> {
        let mut object = Self::new(json, origin)?;
        Arc::get_mut(&mut object.parsed)
            .expect("it is new")
            .directives = self.directives().clone();
        Ok(object)
    }

    /// The object as a tool reads it to which Argo CD's annotations mean nothing. They are still sent.
    pub fn without_argo_directives(self, annotations: &Value) -> Self {
        let is_argos = |name: &String| name.starts_with("argocd.argoproj.io/");
        let Some(all) = annotations.as_object().filter(|it| it.keys().any(is_argos)) else {
            return self;
        };
        let mut others = all.clone();
        others.retain(|name, _| !is_argos(name));
        let directives = Directives::parse(&others.into()).expect("all of them were valid");
        let mut object = Self::new(&self.to_json(), self.origin()).expect("it was valid before");
        Arc::get_mut(&mut object.parsed)
            .expect("it is new")
            .directives = directives;
        object
    }

    /// Whether it is a Job with a TTL.
    pub fn expires(&self) -> bool {
        matches!(self.properties().role, Role::Expires)
    }

    /// Its sync wave, as Argo CD's annotation gives it.
    pub fn wave(&self) -> i32 {
        self.directives().wave
    }

    /// Its API version, without the group.
    pub fn version(&self) -> &str {
        &self.parsed.version
    }

    /// Where it came from.
    pub fn origin(&self) -> &str {
        &self.parsed.origin
    }

    /// The hash of what would be applied.
    pub fn digest(&self) -> ShortDigest {
        self.parsed.digest
    }

    /// The manifest as it was given, in JSON.
    pub fn text(&self) -> &str {
        &self.parsed.json
    }

    /// The manifest as it was given.
    pub fn to_json(&self) -> Value {
        serde_json::from_str(&self.parsed.json).expect("the text was written from a JSON value")
    }

    /// Its identity in `namespace`.
    pub(crate) fn key_within(&self, namespace: Option<&str>) -> ObjectKey {
        let first = self
            .parsed
            .placed
            .get_or_init(|| self.key().within(namespace));
        first.within(namespace)
    }

    /// The manifest as it is applied, but for the set's label.
    pub(crate) fn manifest(&self, namespace: Option<&str>) -> Value {
        self.manifest_with_warnings(namespace).0
    }

    /// The same, and what its author should know of how it was read.
    pub(crate) fn manifest_with_warnings(&self, namespace: Option<&str>) -> (Value, Vec<String>) {
        let mut manifest = self.to_json();
        normalise(&mut manifest, &self.key().kind);
        let warnings = adapt::adapt(&mut manifest, &self.key().kind);
        if self.key().kind.as_pair() == well_known::JOB {
            ttl::withhold(&mut manifest);
        }
        if let Some(namespace) = namespace {
            manifest["metadata"]["namespace"] = namespace.into();
        }
        (manifest, warnings)
    }

    /// Whether this is the object `key` of a cluster, given the namespace for those that name none.
    pub fn is(&self, key: &ObjectKey, default_namespace: &str) -> bool {
        let own = self.key();
        let namespace = own.namespace.as_deref().unwrap_or(default_namespace);
        own.name == key.name
            && own.kind == key.kind
            && key
                .namespace
                .as_deref()
                .is_none_or(|name| name == namespace)
    }

    /// Whether another tool's mark keeps it from being applied.
    pub fn is_unmanaged(&self) -> bool {
        self.directives().unmanaged.is_some()
    }

    /// Whether a sync applies it as the object `key`.
    pub(crate) fn lands_on(&self, key: &ObjectKey, default_namespace: &str) -> bool {
        self.is(key, default_namespace) && !self.directives().local && !self.is_unmanaged()
    }

    pub(crate) fn directives(&self) -> &Directives {
        &self.parsed.directives
    }

    pub(crate) fn properties(&self) -> &Properties {
        &self.parsed.properties
    }

    /// The kinds that it defines, if it is a CRD.
    pub(crate) fn definitions(&self) -> &[Arc<Resource>] {
        match &self.properties().role {
            Role::Defines(resources) => resources,
            _ => &[],
        }
    }
}

fn has_no_name(json: &Value) -> bool {
    let name = &json["metadata"]["name"];
    name.is_null() || name == ""
}

fn identify(json: &Value) -> Result<(ObjectKey, String), String> {
    let api_version = required(&json["apiVersion"], "apiVersion")?;
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let kind = required(&json["kind"], "kind")?;
    let metadata = &json["metadata"];
    let name = match &metadata["generateName"] {
        prefix @ Value::String(_) if has_no_name(json) => {
            required(prefix, "metadata.generateName")?
        }
        _ => required(&metadata["name"], "metadata.name")?,
    };
    let namespace = match &metadata["namespace"] {
        Value::Null => None,
        Value::String(text) if text.is_empty() => None,
        other => Some(required(other, "metadata.namespace")?),
    };
    for field in ["labels", "annotations"] {
        if !(metadata[field].is_null() || metadata[field].is_object()) {
            return Err(format!("metadata.{field} must be a map"));
        }
    }
    let segments = [
        ("apiVersion", version),
        ("kind", kind),
        ("metadata.name", name),
        ("metadata.namespace", namespace.unwrap_or("default")),
    ];
    let is_foreign = |c: char| matches!(c, '/' | '%') || c.is_control();
    for (field, text) in segments {
        if matches!(text, "" | "." | "..") || text.contains(is_foreign) {
            return Err(format!("{field} may not be {text:?}"));
        }
    }
    // An inventory writes `Kind.group`, and has to read that back.
    if kind.contains(['.', ' ']) {
        return Err(format!(
            "kind may not be {kind:?}: it is one word, and its group belongs in apiVersion"
        ));
    }
    if group.contains(' ') {
        return Err(format!("apiVersion may not be {api_version:?}"));
    }
    Ok((
        ObjectKey::new((group, kind), namespace, name),
        version.to_owned(),
    ))
}

fn required<'a>(value: &'a Value, field: &str) -> Result<&'a str, String> {
    match value {
        Value::String(text) if !text.is_empty() => Ok(text),
        Value::Null | Value::String(_) => Err(format!("{field} is missing")),
        _ => Err(format!("{field} must be a string")),
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.parsed.json == other.parsed.json
    }
}

impl Eq for Object {}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {}", self.key(), self.origin())
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with(metadata: &Value) -> Result<Object, InvalidObject> {
        Object::new(
            &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}),
            "a.yaml:3",
        )
    }

    #[test]
    fn a_manifest_that_names_no_object_is_refused_with_its_origin() {
        let annotated =
            |name: &str, value: &str| json!({"name": "a", "annotations": {name: value}});
        for (metadata, problem) in [
            (json!(null), "metadata.name is missing"),
            (json!({"name": 7}), "metadata.name must be a string"),
            (json!({"name": "../secrets/db"}), "metadata.name may not be"),
            (json!({"name": "web\n"}), r#"may not be "web\n""#),
            (json!({"generateName": ""}), "generateName is missing"),
            (
                json!({"name": "a", "labels": ["x"]}),
                "metadata.labels must be a map",
            ),
            (annotated("lockstep.dev/timeout", "soon"), "no duration"),
            (annotated("lockstep.dev/recreate", "yes"), "neither"),
            (
                annotated("lockstep.dev/cluster-selector", "a b"),
                "no label requirement",
            ),
            (
                annotated("config.kubernetes.io/depends-on", "Deployment/web"),
                "GROUP/KIND/NAME",
            ),
        ] {
            let error = with(&metadata).unwrap_err().to_string();
            assert!(
                error.starts_with("a.yaml:3: ") && error.contains(problem),
                "{error}"
            );
        }
    }

    #[test]
    fn a_type_that_an_inventory_could_not_read_back_is_refused() {
        for (api_version, kind, field) in [
            ("x.test/v1", "Tool Rack", "kind"),
            ("v1", "Deployment.apps", "kind"),
            ("x test/v1", "Rack", "apiVersion"),
        ] {
            let manifest =
                json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
            let problem = Object::new(&manifest, "a.yaml").unwrap_err().problem;
            assert!(
                problem.starts_with(&format!("{field} may not be")),
                "{problem}"
            );
        }
    }

    #[test]
    fn what_is_not_applied_does_not_change_the_digest() {
        let noisy = json!({"name": "a", "uid": "1", "creationTimestamp": null, "labels": {}, "annotations": null});
        assert_eq!(
            with(&noisy).unwrap().digest(),
            with(&json!({"name": "a"})).unwrap().digest()
        );
    }
}
