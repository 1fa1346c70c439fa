//! The one way to change a set or a generator where it is kept: on the hub, or in its file.

mod generated;
mod splice;

use std::{
    convert::Infallible,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use lockstep_api::{
    FieldError, NamespacedName, Person, Problem, Reason, Resource, ResourceSpec, RootSyncSet,
    SetGenerator,
};
use serde_json::Value;

pub use self::generated::GeneratedSet;
use crate::{
    Specs,
    action::{ActionRequest, Actor, Refusal},
    blocking::off_thread,
    field::Edit,
    folder::{ConfigFolder, ConfigProblems, FileLine},
    hub::{Hub, HubError},
};

/// How often an edit is made anew because the set changed between reading and writing.
const ATTEMPTS: usize = 10;

/// Where specs are kept.
#[derive(Debug, Clone)]
pub enum SpecLocation {
    /// On a hub.
    Hub(Hub),
    /// In a configuration folder.
    Folder(PathBuf),
}

/// A set could not be changed.
#[derive(Debug, thiserror::Error)]
pub enum EditError {
    /// It does not exist.
    #[error("{0} does not exist any more")]
    Gone(NamespacedName),
    /// A generator has found a set of the name that is not its own.
    #[error("there is another set {0}")]
    Taken(NamespacedName),
    /// A generated set cannot be kept in the folder.
    #[error("write {}, for which the configuration must be a folder whose .generated is writable", .0.display())]
    Unwritable(PathBuf, #[source] io::Error),
    /// The hub does not answer, or refuses.
    #[error(transparent)]
    Hub(#[from] HubError),
    /// The hub's set does not parse.
    #[error(transparent)]
    Invalid(#[from] FieldError),
    /// The folder is not valid as it is.
    #[error(transparent)]
    Folder(#[from] ConfigProblems),
    /// The set's file cannot be rewritten.
    #[error("edit {0}")]
    File(FileLine, #[source] io::Error),
}

impl EditError {
    /// The error as a generator's status gives it.
    pub fn problem(&self) -> Problem {
        let reason = if matches!(self, Self::Taken(_)) {
            Reason::NameConflict
        } else {
            Reason::WriteFailed
        };
        Problem::caused_by(reason, self)
    }
}

impl SpecLocation {
    /// Makes the edits that `decide` asks for, given the set `key` as it is. Returns whether they
    /// changed it, or why `decide` refused. Nobody else's change in between is lost: `decide` is
    /// then asked again.
    pub async fn edit<E>(
        &self,
        key: &NamespacedName,
        decide: impl Fn(&RootSyncSet) -> Result<Vec<Edit>, E>,
    ) -> Result<Result<bool, E>, EditError> {
        match self {
            Self::Hub(hub) => edit_on_hub(hub, key, decide).await,
            Self::Folder(root) => edit_in_folder(root, key, |it| it.sets.get(key), decide),
        }
    }

    /// Takes an action on the set `key`, and records it there. Returns whether it changed anything, or
    /// why it is refused.
    pub async fn act(
        &self,
        key: &NamespacedName,
        request: ActionRequest,
    ) -> Result<Result<bool, Refusal>, EditError> {
        let decide = move |set: &RootSyncSet| request.edits(set);
        match self {
            Self::Hub(hub) => edit_on_hub(hub, key, decide).await,
            Self::Folder(root) => {
                let (root, key) = (root.clone(), key.clone());
                off_thread(move || edit_in_folder(&root, &key, |it| it.sets.get(&key), decide))
                    .await
            }
        }
    }

    /// Who this process is there.
    pub async fn own_actor(&self) -> Result<Actor, HubError> {
        let user = || std::env::var("USER").unwrap_or_else(|_| "the operator".to_owned());
        Ok(match self {
            Self::Hub(hub) => Actor::Person(hub.own_user().await?),
            Self::Folder(_) => Actor::Operator(user()),
        })
    }

    /// The same place, where a hub takes every request for one of `person`.
    pub fn as_person(&self, person: &Person) -> Self {
        match self {
            Self::Hub(hub) => Self::Hub(hub.as_person(person)),
            Self::Folder(_) => self.clone(),
        }
    }

    /// Makes `edit` in the generator `key`, and returns whether that changed it.
    pub async fn edit_generator(
        &self,
        key: &NamespacedName,
        edit: &Edit,
    ) -> Result<bool, EditError> {
        let decide = |_: &SetGenerator| Ok::<_, Infallible>(vec![edit.clone()]);
        let Ok(changed) = match self {
            Self::Hub(hub) => edit_on_hub(hub, key, decide).await?,
            Self::Folder(root) => edit_in_folder(
                root,
                key,
                |it| it.generators.get(key)?.as_ref().ok(),
                decide,
            )?,
        };
        Ok(changed)
    }
}

async fn edit_on_hub<S: ResourceSpec, E>(
    hub: &Hub,
    key: &NamespacedName,
    decide: impl Fn(&Resource<S>) -> Result<Vec<Edit>, E>,
) -> Result<Result<bool, E>, EditError> {
    let mut attempts = 0;
    loop {
        let old = hub.get::<S>(key).await?;
        let old = old.ok_or_else(|| EditError::Gone(key.clone()))?;
        let mut new = old.clone();
        match decide(&Resource::from_json(&old)?) {
            Ok(edits) => edits.iter().for_each(|edit| edit.apply(&mut new)),
            Err(refusal) => return Ok(Err(refusal)),
        }
        if new == old {
            return Ok(Ok(false));
        }
        attempts += 1;
        let version = old["metadata"]["resourceVersion"]
            .as_str()
            .unwrap_or_default();
        match hub.merge::<S>(key, version, merge_patch(&old, &new)).await {
            Ok(()) => return Ok(Ok(true)),
            Err(error) if error.code() == Some(409) && attempts < ATTEMPTS => {}
            Err(error) => return Err(error.into()),
        }
    }
}

fn edit_in_folder<S: ResourceSpec, E>(
    root: &Path,
    key: &NamespacedName,
    find: impl Fn(&Specs) -> Option<&Arc<Resource<S>>>,
    decide: impl Fn(&Resource<S>) -> Result<Vec<Edit>, E>,
) -> Result<Result<bool, E>, EditError> {
    let _lock = lock(root);
    let folder = ConfigFolder::load(root)?;
    let found = find(folder.specs()).zip(folder.place_of::<S>(key));
    let (set, place) = found.ok_or_else(|| EditError::Gone(key.clone()))?;
    let edits = match decide(set) {
        Ok(edits) => edits,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let rewrite = || {
        let (old, line) = (
            fs::read_to_string(&place.path)?,
            place.line.unwrap_or_default(),
        );
        let new = edits
            .iter()
            .try_fold(old.clone(), |text, edit| splice::edit(&text, line, edit));
        let new = new.map_err(io::Error::other)?;
        if new != old {
            replace(&place.path, &new)?;
        }
        Ok(new != old)
    };
    rewrite()
        .map(Ok)
        .map_err(|cause| EditError::File(place.clone(), cause))
}

/// The JSON merge patch that turns `old` into `new`.
fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else {
        return new.clone();
    };
    let removed = old
        .keys()
        .filter(|key| !new.contains_key(*key))
        .map(|key| (key.clone(), Value::Null));
    let changed = new.iter().filter_map(|(key, value)| match old.get(key) {
        Some(before) if before == value => None,
        before => Some((
            key.clone(),
            merge_patch(before.unwrap_or(&Value::Null), value),
        )),
    });
    removed.chain(changed).collect()
}

/// Keeps two from editing a folder at once, where the file system has locks.
fn lock(root: &Path) -> io::Result<File> {
    File::open(root).and_then(|root| root.lock().map(|()| root))
}

/// The daemon sees the old file or the new, never a part. A link stays a link.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize()?;
    write_whole(&path, text, fs::metadata(&path)?.permissions())
}

fn write_whole(path: &Path, text: &str, permissions: fs::Permissions) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(permissions)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}
