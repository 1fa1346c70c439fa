//! Writes and removes a generator's sets. They are kept as others are, so every command works on them.

use std::{collections::BTreeMap, fs, io, os::unix::fs::PermissionsExt as _, path::Path};

use jiff::Timestamp;
use lockstep_api::{
    ACTIONS, API_VERSION, CANCEL_REQUESTED_AT, DeletionPolicy, GeneratorMark, IMPORTED_FROM,
    NamespacedName, Problem, ResourceSpec, RootSyncSet, RootSyncSetSpec, SYNC_REQUESTED_AT,
    SetGenerator, SetGeneratorSpec,
};
use lockstep_model::COMMAND_FIELDS;
use lockstep_render::yaml::{self, Dialect};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use super::{EditError, SpecLocation, lock, write_whole};
use crate::{Specs, blocking::off_thread, folder::generated_file, hub::SHARD_LABEL};

/// The UID of the generator with which a set goes. A snapshot has no owner references to tell that.
const DELETED_WITH: &str = "lockstep.dev/deleted-with";

/// A set as its generator wants it.
#[derive(Debug, Clone)]
pub struct GeneratedSet {
    /// Its namespace and name.
    pub key: NamespacedName,
    /// Its manifest, as the template gives it.
    pub manifest: Value,
    /// The pull request that it is for.
    pub pull_request: Option<u64>,
}

impl GeneratedSet {
    /// Says so if its name is that of a set which a person or another generator keeps.
    pub fn conflict(&self, generator: &SetGenerator, specs: &Specs) -> Option<Problem> {
        let is_kept = |name: String| {
            specs
                .generators
                .contains_key(&NamespacedName::new(&self.key.namespace, name))
        };
        let mark = specs.sets.get(&self.key)?.generated();
        let is_foreign =
            mark.is_none_or(|it| it.generator != generator.metadata.name && is_kept(it.generator));
        is_foreign.then(|| EditError::Taken(self.key.clone()).problem())
    }

    /// Whether `set` is as `generator` would write this, but for what commands have changed and others have
    /// added to its metadata.
    pub fn is_met_by(&self, set: &RootSyncSet, generator: &SetGenerator) -> bool {
        let has_all = |own: &BTreeMap<_, _>, wanted: &BTreeMap<String, String>| {
            wanted.iter().all(|(key, it)| own.get(key) == Some(it))
        };
        RootSyncSet::from_json(&self.over(&json!(set), generator)).is_ok_and(|wanted| {
            wanted.spec == set.spec
                && !set.is_deleting()
                && has_all(&set.metadata.labels, &wanted.metadata.labels)
                && has_all(&set.metadata.annotations, &wanted.metadata.annotations)
        })
    }

    /// The manifest that takes the place of the `old` one, which is null if there is none.
    fn over(&self, old: &Value, generator: &SetGenerator) -> Value {
        let (mut new, before) = (self.manifest.clone(), &old["metadata"]);
        // A set whose deletion is undone begins anew, or the approval of that would fit again.
        let living = mark_of(old).filter(|_| before.get("deletionTimestamp").is_none());
        let mark = GeneratorMark {
            generator: generator.metadata.name.clone(),
            set: self.key.name.clone(),
            pull_request: self.pull_request,
            created: living.map_or_else(Timestamp::now, |it| it.created),
            metadata: hex::encode(&Sha256::digest(new["metadata"].to_string())[..4]),
        };
        let metadata = &mut new["metadata"];
        for field in ["uid", "resourceVersion", "generation", "finalizers"] {
            put(metadata, field, before[field].clone());
        }
        metadata["annotations"][GeneratorMark::ANNOTATION] = json!(mark).to_string().into();
        for name in [
            ACTIONS,
            SYNC_REQUESTED_AT,
            CANCEL_REQUESTED_AT,
            IMPORTED_FROM,
        ]
        .into_iter()
        .filter(|_| !old.is_null())
        {
            put(
                &mut metadata["annotations"],
                name,
                before["annotations"][name].clone(),
            );
        }
        put(
            &mut metadata["labels"],
            SHARD_LABEL,
            json!(generator.metadata.labels.get(SHARD_LABEL)),
        );
        put_owner(metadata, generator);
        if let Some(fields) = metadata.as_object_mut() {
            fields.retain(|_, it| !it.is_null());
        }
        for field in COMMAND_FIELDS.into_iter().filter(|_| !old.is_null()) {
            put(&mut new["spec"], field, old["spec"][field].clone());
        }
        new
    }
}

fn owner_uid(generator: &SetGenerator) -> Option<&String> {
    generator
        .metadata
        .uid
        .as_ref()
        .filter(|_| generator.spec.deletion_policy == DeletionPolicy::Delete)
}

fn put_owner(metadata: &mut Value, generator: &SetGenerator) {
    let (name, uid) = (&generator.metadata.name, owner_uid(generator));
    let owners = uid.map(|uid| [json!({"apiVersion": API_VERSION, "kind": SetGeneratorSpec::KIND, "name": name, "uid": uid})]);
    put(metadata, "ownerReferences", json!(owners));
    put(&mut metadata["annotations"], DELETED_WITH, json!(uid));
}

/// Sets a field, or with null removes it.
fn put(object: &mut Value, field: &str, value: Value) {
    if !value.is_null() {
        object[field] = value;
    } else if let Some(fields) = object.as_object_mut() {
        fields.remove(field);
    }
}

fn mark_of(manifest: &Value) -> Option<GeneratorMark> {
    let metadata = &manifest["metadata"];
    let annotations = serde_json::from_value(metadata["annotations"].clone()).ok()?;
    GeneratorMark::among(&annotations, metadata["name"].as_str()?)
}

impl SpecLocation {
    /// Creates or replaces a set of `generator`, or the one of a deleted generator that `specs` has. What
    /// commands have written into it stays.
    pub async fn put_generated(
        &self,
        set: &GeneratedSet,
        generator: &SetGenerator,
        specs: &Specs,
    ) -> Result<(), EditError> {
        let known = specs
            .sets
            .get(&set.key)
            .and_then(|it| it.generated())
            .filter(|_| set.conflict(generator, specs).is_none());
        let owners = [generator.metadata.name.clone()]
            .into_iter()
            .chain(known.map(|it| it.generator));
        let (own, generator) = (set.clone(), generator.clone());
        let change = move |mut old: Value| {
            if old["metadata"].get("deletionTimestamp").is_none() {
                return own.over(&old, &generator);
            }
            // Its item is back. A hub cannot undo a deletion, so there it lets go, and is made again.
            match (own.pull_request, old["metadata"].get("uid")) {
                (Some(_), _) => {}
                (None, Some(_)) => old["spec"]["deletionPolicy"] = json!(DeletionPolicy::Orphan),
                (None, None) => return own.over(&old, &generator),
            }
            old
        };
        self.change(&set.key, owners.collect(), change).await
    }

    /// Makes a set of `generator` go with that or stay, as its policy says now.
    pub async fn update_owner(
        &self,
        set: &RootSyncSet,
        generator: &SetGenerator,
    ) -> Result<(), EditError> {
        if set.metadata.annotations.get(DELETED_WITH) == owner_uid(generator) {
            return Ok(());
        }
        let (owners, generator) = (vec![generator.metadata.name.clone()], generator.clone());
        let change = move |mut old: Value| {
            old.get_mut("metadata")
                .into_iter()
                .for_each(|it| put_owner(it, &generator));
            old
        };
        self.change(&set.key(), owners, change).await
    }

    /// Asks for the deletion of a set of the generator `name`. The set's own policy decides about its objects.
    pub async fn remove_generated(&self, set: &RootSyncSet, name: &str) -> Result<(), EditError> {
        let mark = |mut old: Value| {
            if let Some(Value::Object(metadata)) = old.get_mut("metadata") {
                metadata
                    .entry("deletionTimestamp")
                    .or_insert(json!(Timestamp::now()));
            }
            old
        };
        let Self::Hub(hub) = self else {
            return self.change(&set.key(), vec![name.to_owned()], mark).await;
        };
        match hub
            .delete::<RootSyncSetSpec>(&set.key(), set.metadata.uid.clone())
            .await
        {
            Err(error) if !error.is_outdated() => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Changes the manifest of a set, which is null if there is none, unless it is of none of these `generators`.
    async fn change(
        &self,
        key: &NamespacedName,
        generators: Vec<String>,
        change: impl FnOnce(Value) -> Value + Send + 'static,
    ) -> Result<(), EditError> {
        let taken = EditError::Taken(key.clone());
        let changed = move |old: Value| {
            if !old.is_null() && mark_of(&old).is_none_or(|it| !generators.contains(&it.generator))
            {
                return Err(taken);
            }
            Ok(Some(change(old.clone())).filter(|new| *new != old))
        };
        match self {
            Self::Hub(hub) => {
                if let Some(new) =
                    changed(hub.get::<RootSyncSetSpec>(key).await?.unwrap_or_default())?
                {
                    match hub.put::<RootSyncSetSpec>(key, new).await {
                        // The other write is news in the specs, and brings another try.
                        Err(error) if error.code() != Some(409) => return Err(error.into()),
                        _ => {}
                    }
                }
                Ok(())
            }
            Self::Folder(root) => {
                let (root, path) = (root.clone(), generated_file(root, key));
                off_thread(move || {
                    let (_lock, failed) = (lock(&root), |cause| {
                        EditError::Unwritable(path.clone(), cause)
                    });
                    let new = changed(read(&path).map_err(failed)?)?;
                    new.map_or(Ok(()), |new| write(&root, &path, &new).map_err(failed))
                })
                .await
            }
        }
    }
}

fn read(path: &Path) -> io::Result<Value> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Value::Null),
        read => read?,
    };
    let documents = yaml::parse(&bytes, Dialect::Kubectl)
        .map_err(|it| io::Error::other(it.problem.to_string()))?;
    Ok(documents
        .first()
        .map(yaml::Node::to_json)
        .unwrap_or_default())
}

/// The file is as readable as the folder `root`.
fn write(root: &Path, path: &Path, manifest: &Value) -> io::Result<()> {
    fs::create_dir_all(path.with_file_name(""))?;
    let mode = fs::metadata(root)?.permissions().mode() & 0o666;
    write_whole(
        path,
        &yaml::to_string(manifest),
        fs::Permissions::from_mode(mode),
    )
}
