//! Writes and removes a generator's sets. They are kept as others are, so every command works on them.

use std::{fs, io, os::unix::fs::PermissionsExt as _, path::Path};

use jiff::Timestamp;
use lockstep_api::{
    API_VERSION, CANCEL_REQUESTED_AT, DeletionPolicy, GeneratorMark, IMPORTED_FROM, NamespacedName,
    Problem, ResourceSpec, RootSyncSet, RootSyncSetSpec, SYNC_REQUESTED_AT, SetGenerator,
    SetGeneratorSpec,
};
use lockstep_model::COMMAND_FIELDS;
use lockstep_render::yaml::{self, Dialect};
use serde_json::{Value, json};

use super::{EditError, SpecLocation, lock, write_whole};
use crate::{Specs, blocking::off_thread, folder::generated_file, hub::SHARD_LABEL};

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
    /// Says so if its name is that of a set which `generator` has not made.
    pub fn conflict(&self, generator: &SetGenerator, specs: &Specs) -> Option<Problem> {
        let mark = specs.sets.get(&self.key)?.generated();
        let is_foreign = mark.is_none_or(|it| it.generator != generator.metadata.name);
        is_foreign.then(|| EditError::Taken(self.key.clone()).problem())
    }

    /// Whether `set` is as `generator` would write this, but for what commands have changed.
    pub fn is_met_by(&self, set: &RootSyncSet, generator: &SetGenerator) -> bool {
        let wanted = RootSyncSet::from_json(&self.over(&json!(set), generator));
        wanted.is_ok_and(|it| it == *set)
    }

    /// The manifest that takes the place of the `old` one, which is null if there is none.
    fn over(&self, old: &Value, generator: &SetGenerator) -> Value {
        let (mut new, before) = (self.manifest.clone(), &old["metadata"]);
        let mark = GeneratorMark {
            generator: generator.metadata.name.clone(),
            set: self.key.name.clone(),
            pull_request: self.pull_request,
            created: mark_of(old).map_or_else(Timestamp::now, |it| it.created),
        };
        let metadata = &mut new["metadata"];
        for field in ["uid", "resourceVersion", "generation", "finalizers"] {
            put(metadata, field, before[field].clone());
        }
        metadata["annotations"][GeneratorMark::ANNOTATION] = json!(mark).to_string().into();
        for name in [SYNC_REQUESTED_AT, CANCEL_REQUESTED_AT, IMPORTED_FROM]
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
        if let (Some(uid), DeletionPolicy::Delete) =
            (&generator.metadata.uid, generator.spec.deletion_policy)
        {
            let owner = json!({"apiVersion": API_VERSION, "kind": SetGeneratorSpec::KIND, "name": mark.generator, "uid": uid});
            metadata["ownerReferences"] = json!([owner]);
            // Only annotations are read back, and these tell when the owner has changed.
            metadata["annotations"]["lockstep.dev/deleted-with"] = uid.as_str().into();
        }
        if let Some(fields) = metadata.as_object_mut() {
            fields.retain(|_, it| !it.is_null());
        }
        for field in COMMAND_FIELDS.into_iter().filter(|_| !old.is_null()) {
            put(&mut new["spec"], field, old["spec"][field].clone());
        }
        new
    }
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
    /// Creates or replaces a set of `generator`. What commands have written into it stays.
    pub async fn put_generated(
        &self,
        set: &GeneratedSet,
        generator: &SetGenerator,
    ) -> Result<(), EditError> {
        match self {
            Self::Folder(root) => {
                let (own, owner) = (set.clone(), generator.clone());
                change_file(root, (&set.key, &generator.metadata.name), move |old| {
                    Some(own.over(old, &owner))
                })
                .await
            }
            Self::Hub(hub) => {
                let old = hub
                    .get::<RootSyncSetSpec>(&set.key)
                    .await?
                    .unwrap_or_default();
                if is_changeable(&old, &set.key, &generator.metadata.name)? {
                    hub.put::<RootSyncSetSpec>(&set.key, set.over(&old, generator))
                        .await?;
                }
                Ok(())
            }
        }
    }

    /// Asks for the deletion of a set of the generator `name`. The set's own policy decides about its objects.
    pub async fn remove_generated(&self, set: &RootSyncSet, name: &str) -> Result<(), EditError> {
        let mark = |old: &Value| {
            let mut new = Some(old.clone()).filter(|it| !it.is_null())?;
            new["metadata"]["deletionTimestamp"] = json!(Timestamp::now());
            Some(new)
        };
        match self {
            Self::Folder(root) => change_file(root, (&set.key(), name), mark).await,
            Self::Hub(hub) => match hub
                .delete::<RootSyncSetSpec>(&set.key(), set.metadata.uid.clone())
                .await
            {
                Err(error) if !error.is_outdated() => Err(error.into()),
                _ => Ok(()),
            },
        }
    }
}

/// Whether the generator `name` may write over `old` now. A set that is being deleted must be gone first.
fn is_changeable(old: &Value, key: &NamespacedName, name: &str) -> Result<bool, EditError> {
    if !old.is_null() && mark_of(old).is_none_or(|it| it.generator != name) {
        return Err(EditError::Taken(key.clone()));
    }
    Ok(old["metadata"]["deletionTimestamp"].is_null())
}

async fn change_file(
    root: &Path,
    (key, generator): (&NamespacedName, &str),
    change: impl FnOnce(&Value) -> Option<Value> + Send + 'static,
) -> Result<(), EditError> {
    let (root, key, generator) = (root.to_owned(), key.clone(), generator.to_owned());
    off_thread(move || {
        let (_lock, path) = (lock(&root), generated_file(&root, &key));
        let failed = |cause| EditError::Unwritable(path.clone(), cause);
        let old = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(failed)?,
        };
        let old = yaml::parse(&old, Dialect::Kubectl)
            .map_err(|it| failed(io::Error::other(it.problem.to_string())))?;
        let old = old.first().map(yaml::Node::to_json).unwrap_or_default();
        let may_change = is_changeable(&old, &key, &generator)?;
        let Some(new) = change(&old).filter(|new| may_change && *new != old) else {
            return Ok(());
        };
        fs::create_dir_all(path.with_file_name("")).map_err(failed)?;
        // It is as readable as the folder.
        let mode = fs::metadata(&root).map_err(failed)?.permissions().mode() & 0o666;
        write_whole(
            &path,
            &yaml::to_string(&new),
            fs::Permissions::from_mode(mode),
        )
        .map_err(failed)
    })
    .await
}
