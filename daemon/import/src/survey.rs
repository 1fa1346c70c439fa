//! Builds a draft to see what is in it. Nothing is decrypted, and no Secret's value goes in.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use lockstep_api::{API_VERSION, Data, DataKind, DataStore, NamespacedName, Reason, TargetCluster};
use lockstep_fetch::{Snapshot, Tree};
use lockstep_release::{
    Blueprint, BuildEnvironment, BuildError, BuildSpec, BuiltObjects, Fingerprint, ReleaseBuilder,
};
use lockstep_render::yaml::{self, Dialect, Node};
use lockstep_specs::list_items;
use lockstep_sync::Object;
use serde_json::{Value, json};

use crate::{
    catalog::Catalog,
    document::{Document, Id, items},
    draft::{Draft, each_reference},
    placeholder,
};

/// The name of the cluster in a survey, which shows where a manifest has `${cluster.name}`.
const CLUSTER: &str = "\u{e002}";

/// What a draft's build has.
#[derive(Debug, Default)]
pub(crate) struct Survey {
    /// The tools' own objects, the Secrets and the ConfigMaps.
    pub(crate) documents: Vec<(Document, Option<Fingerprint>)>,
    /// What would be deployed otherwise than by the other tool, each with its file and line.
    pub(crate) gaps: Vec<(String, &'static str)>,
}

#[derive(Debug)]
pub(crate) struct Surveyor {
    builder: ReleaseBuilder,
    /// By all that a survey depends on.
    known: HashMap<String, Result<Arc<Survey>, BuildError>>,
}

/// The entries of Secrets and ConfigMaps.
type Entries = BTreeMap<Id, BTreeMap<String, String>>;

impl Surveyor {
    pub(crate) fn new(builder: ReleaseBuilder) -> Self {
        Self {
            builder,
            known: HashMap::new(),
        }
    }

    pub(crate) async fn survey(
        &mut self,
        draft: &Draft,
        snapshot: &Arc<Snapshot>,
        catalog: &Catalog,
    ) -> Result<Arc<Survey>, BuildError> {
        let mut draft = draft.clone();
        draft.remove("build.helm.valuesFrom");
        draft.remove("build.helm.chart.secretRef");
        let (mut entries, mut unknown) = (Entries::new(), None);
        each_reference(&mut draft.get("build.varsFrom").clone(), &mut |id, _| {
            let known = catalog.get(&id).map(Document::entries);
            if known.is_none() && (id.kind == "Secret" || unknown.is_none()) {
                unknown = Some(id.clone());
            }
            let mut known = known.unwrap_or_default();
            for (key, value) in known
                .iter_mut()
                .filter(|(_, it)| id.kind == "Secret" || it.starts_with("ENC["))
            {
                *value = placeholder::of_key(&id, key);
            }
            entries.insert(id, known);
        });
        let key = format!(
            "{} {} {entries:?} {unknown:?}",
            snapshot.revision, draft.spec
        );
        if !self.known.contains_key(&key) {
            let survey = self.look(&draft, snapshot, entries, unknown).await;
            self.known.insert(key.clone(), survey.map(Arc::new));
        }
        self.known[&key].clone()
    }

    /// The variables that have no value are taken to be in `unknown`.
    async fn look(
        &self,
        draft: &Draft,
        snapshot: &Arc<Snapshot>,
        mut entries: Entries,
        unknown: Option<Id>,
    ) -> Result<Survey, BuildError> {
        let mut built = self.build(draft, snapshot, &entries).await?;
        if let Some(id) = unknown.filter(|_| !built.unset.is_empty()) {
            let guessed = built
                .unset
                .iter()
                .map(|key| (key.clone(), placeholder::of_key(&id, key)))
                .collect();
            entries.insert(id, guessed);
            built = self.build(draft, snapshot, &entries).await?;
        }
        let mut survey = Survey::default();
        let secrets = built
            .members
            .iter()
            .filter(|it| it.key().kind.as_pair() == ("", "Secret"));
        let inputs = built
            .import_inputs
            .iter()
            .map(|it| (&it.object, Some(it.fingerprint.clone())));
        for (object, fingerprint) in inputs.chain(secrets.map(|it| (it, None))) {
            let document = document(object, draft.get("apply.namespace"), &snapshot.tree);
            survey
                .documents
                .extend(document.map(|it| (it, fingerprint)));
        }
        let mut places = BTreeSet::new();
        for object in built
            .members
            .iter()
            .chain(built.hooks.iter().map(|it| &it.object))
        {
            places.extend(problem_of(object).map(|why| (object.origin().to_owned(), why)));
        }
        survey.gaps.extend(places);
        Ok(survey)
    }

    async fn build(
        &self,
        draft: &Draft,
        snapshot: &Arc<Snapshot>,
        entries: &Entries,
    ) -> Result<Arc<BuiltObjects>, BuildError> {
        let invalid = |error: lockstep_api::FieldError| {
            BuildError::new(Reason::InvalidSpec, error.to_string())
        };
        let set = draft.parse(unique_name).map_err(invalid)?;
        let cluster = json!({"apiVersion": API_VERSION, "kind": "TargetCluster", "metadata": {"name": "survey"}, "spec": {"inCluster": {}}});
        let mut cluster = TargetCluster::from_json(&cluster).map_err(invalid)?;
        CLUSTER.clone_into(&mut cluster.metadata.name);
        let data = store(entries);
        let spec = BuildSpec::resolve(&set, &cluster, &data)?.keeping_ciphertext();
        let environment = BuildEnvironment {
            data: &data,
            cluster: None,
        };
        let built = self.builder.build(
            Blueprint::standalone(snapshot, spec),
            snapshot.clone(),
            environment,
        );
        Ok(built.await?.objects.clone())
    }
}

/// A name for a Secret or a ConfigMap that no other has.
pub(crate) fn unique_name(id: &Id) -> String {
    format!("{}.{}", id.namespace, id.name)
}

/// Each has its [`unique_name`].
pub(crate) fn store(entries: &Entries) -> DataStore {
    let mut store = DataStore::default();
    for (id, entries) in entries {
        let kind = if id.kind == "Secret" {
            DataKind::Secret
        } else {
            DataKind::ConfigMap
        };
        let entries = entries
            .iter()
            .map(|(key, value)| (key.clone(), value.clone().into_bytes()));
        store.insert(
            Data::new(
                kind,
                NamespacedName::new("default", unique_name(id)),
                entries.collect(),
            )
            .into(),
        );
    }
    store
}

fn document(object: &Object, namespace: &Value, tree: &Tree) -> Option<Document> {
    let mut json = object.to_json();
    if json["metadata"]["namespace"].is_null() {
        json["metadata"]["namespace"] = namespace.clone();
    }
    let (file, line) = object
        .origin()
        .rsplit_once(':')
        .unwrap_or((object.origin(), ""));
    let as_written = || {
        let documents = yaml::parse(&tree.read(file).ok()?, Dialect::Kustomize).ok()?;
        let mut all = documents.iter().flat_map(list_items);
        all.find(|it: &&Node| line.parse() == Ok(it.line)).cloned()
    };
    let written = match as_written() {
        Some(node) => (file.to_owned(), Some(node)),
        None => (object.origin().to_owned(), None),
    };
    Some(Document {
        written: Some(written),
        ..Document::new(json)?
    })
}

fn problem_of(object: &Object) -> Option<&'static str> {
    let text = object.text();
    if text.contains(CLUSTER) {
        Some("Lockstep would replace ${cluster.name}: write $${cluster.name}")
    } else if text.contains("\"configmanagement.gke.io/namespace-selector\"") {
        Some("Lockstep has no namespace selectors: declare the object in each namespace")
    } else if text.contains("\"sops\":") && needs_key_service(&object.to_json()["sops"]) {
        Some(
            "it is encrypted for a key service: give build.decryption an identity, or a vaultAddress",
        )
    } else {
        None
    }
}

fn needs_key_service(sops: &Value) -> bool {
    let lacks_own_key = |group: &Value| {
        ["age", "pgp"]
            .iter()
            .all(|kind| items(&group[kind]).is_empty())
    };
    match items(&sops["key_groups"]) {
        [] => sops["mac"].is_string() && lacks_own_key(sops),
        groups => groups.iter().any(lacks_own_key),
    }
}
