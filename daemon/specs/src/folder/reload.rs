//! How one reading of the folder follows another: what an API server would otherwise keep track of.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use lockstep_api::{NamespacedName, Resource};

use super::{
    ConfigFolder, ConfigProblem, ConfigProblems, FileLine,
    files::{self, Files},
};
use crate::Specs;

/// Refuses a reading that looks like an accident: an editor that truncated a file, a full disk, a
/// volume that is no longer mounted.
pub(super) fn check(
    old: &ConfigFolder,
    new: &ConfigFolder,
    files: &Files,
) -> Result<(), ConfigProblems> {
    let is_empty = |it: &ConfigFolder| it.places.values().all(|it| files::is_generated(&it.path));
    if is_empty(new) && !is_empty(old) {
        let message = "holds no manifest any more, which is taken for an accident";
        return Err(FileLine::file(&new.root).problem(message).into());
    }
    let is_blank = |place: &FileLine| matches!(files.get(&place.path), Some(Ok(bytes)) if bytes.trim_ascii().is_empty());
    let mut lost = old
        .places
        .iter()
        .filter(|(identity, _)| !new.places.contains_key(identity));
    match lost.find(|(_, place)| is_blank(place)) {
        Some(((kind, key), place)) => {
            let message = format!("is empty; to remove {kind} {key}, delete the file");
            Err(ConfigProblem {
                place: FileLine::file(&place.path),
                message,
            }
            .into())
        }
        None => Ok(()),
    }
}

/// Whether going from `old` to `new` takes a set off a cluster, or may.
pub(super) fn removes_a_target(old: &Specs, new: &Specs) -> bool {
    if old
        .generators
        .keys()
        .any(|key| !new.generators.contains_key(key))
    {
        return true;
    }
    let mut running = old.sets.iter().filter(|(_, set)| !set.is_deleting());
    running.any(|(key, before)| {
        let Some(after) = new.sets.get(key) else {
            return true;
        };
        let kept: Vec<_> = new
            .clusters_of(after)
            .map(|kept| kept.cluster.key())
            .collect();
        old.clusters_of(before)
            .any(|had| kept.binary_search(&had.cluster.key()).is_err())
    })
}

/// The specs to publish for `read`: generations count on from `old`, what is unchanged is shared
/// with it, and a set that has left the folder stays as one that is being deleted. A generated
/// one does not: its generator would have said so in its file.
pub(super) fn follow(old: &Specs, read: &Specs, now: Timestamp) -> Specs {
    let mut next = read.clone();
    count_generations(&old.sets, &mut next.sets);
    count_generations(&old.clusters, &mut next.clusters);
    for (key, generator) in &mut next.generators {
        if let (Some(Ok(before)), Ok(generator)) = (old.generators.get(key), generator) {
            count_generation(before, generator);
        }
    }
    for (key, set) in old.sets.iter().filter(|(_, it)| it.generated().is_none()) {
        next.sets.entry(key.clone()).or_insert_with(|| {
            let mut set = Arc::clone(set);
            if !set.is_deleting() {
                let metadata = &mut Arc::make_mut(&mut set).metadata;
                metadata.deletion_timestamp = Some(now);
                metadata.generation += 1;
            }
            set
        });
    }
    share(&old.sets, &mut next.sets);
    share(&old.clusters, &mut next.clusters);
    share(&old.data.secrets, &mut next.data.secrets);
    share(&old.data.config_maps, &mut next.data.config_maps);
    next
}

type ByKey<T> = BTreeMap<NamespacedName, Arc<T>>;

fn count_generations<S: Clone + Eq>(old: &ByKey<Resource<S>>, new: &mut ByKey<Resource<S>>) {
    for (key, object) in new {
        if let Some(before) = old.get(key) {
            count_generation(before, object);
        }
    }
}

fn count_generation<S: Clone + Eq>(before: &Resource<S>, object: &mut Arc<Resource<S>>) {
    let changed = before.spec != object.spec
        || before.metadata.deletion_timestamp != object.metadata.deletion_timestamp;
    Arc::make_mut(object).metadata.generation = before.metadata.generation + i64::from(changed);
}

fn share<T: Eq>(old: &ByKey<T>, new: &mut ByKey<T>) {
    for (key, object) in new {
        if let Some(before) = old.get(key).filter(|before| *before == object) {
            *object = Arc::clone(before);
        }
    }
}
