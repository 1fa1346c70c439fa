//! Specs from a folder of manifests, as `--config` names it.

mod files;
mod health_rules;
mod manifest;
mod problem;
mod reload;
#[cfg(test)]
mod tests;
mod watch;

use std::{
    collections::{BTreeMap, btree_map::Entry},
    path::{Path, PathBuf},
    sync::Arc,
};

pub(crate) use files::generated_file;
pub use health_rules::load_health_rules;
use lockstep_api::{Access, NamespacedName, ResourceSpec};
use lockstep_render::yaml;
pub use manifest::list_items;
pub use problem::{ConfigProblem, ConfigProblems, FileLine};
pub use watch::ConfigWatch;

use self::{files::Files, manifest::Manifest};
use super::{KubeconfigText, Specs};

/// A configuration folder that has been read and found valid.
#[derive(Debug)]
pub struct ConfigFolder {
    root: PathBuf,
    specs: Specs,
    places: BTreeMap<(&'static str, NamespacedName), FileLine>,
    /// The files of generated sets whose names a person has taken.
    superseded: Vec<PathBuf>,
}

impl ConfigFolder {
    /// Reads every manifest under `root`, which may also be a single file. Blocks.
    pub fn load(root: impl AsRef<Path>) -> Result<Self, ConfigProblems> {
        let root = root.as_ref();
        Self::parse(root, &files::read_all(root))
    }

    /// What the folder says.
    pub fn specs(&self) -> &Specs {
        &self.specs
    }

    /// Where the object of kind `S` named `key` starts.
    pub fn place_of<S: ResourceSpec>(&self, key: &NamespacedName) -> Option<&FileLine> {
        self.places.get(&(S::KIND, key.clone()))
    }

    fn parse(root: &Path, files: &Files) -> Result<Self, ConfigProblems> {
        let parse_file = |(path, contents): (&PathBuf, &Result<Vec<u8>, String>)| match contents {
            Ok(bytes) => manifest::parse(path, bytes),
            Err(cause) => vec![Err(
                FileLine::file(path).problem(format!("cannot be read: {cause}"))
            )],
        };
        let mut found: Vec<_> = files.iter().flat_map(parse_file).collect();

        // A kubeconfig or a Directory source may lie inside the folder without being configuration.
        let mut foreign = Vec::new();
        for (place, manifest) in found.iter_mut().flatten() {
            let home = manifest::absolute(&place.path);
            let named = manifest.local_path().map(|path| without_parents(path));
            foreign.extend(named.filter(|path| !without_parents(&home).starts_with(path)));
        }
        found.retain(|item| {
            let (Ok((place, _)) | Err(ConfigProblem { place, .. })) = item;
            let path = without_parents(&manifest::absolute(&place.path));
            !foreign.iter().any(|other| path.starts_with(other))
        });

        let mut folder = Self {
            root: root.to_owned(),
            specs: Specs::default(),
            places: BTreeMap::new(),
            superseded: Vec::new(),
        };
        // What a person has written goes before a generated set of its name.
        found.sort_by_key(|it| {
            it.as_ref()
                .is_ok_and(|(place, _)| files::is_generated(&place.path))
        });
        let added = found
            .into_iter()
            .map(|item| item.and_then(|(at, it)| folder.add(at, it)));
        let problems: Vec<_> = added.filter_map(Result::err).collect();
        if !problems.is_empty() {
            return Err(ConfigProblems(problems));
        }
        read_kubeconfigs(&mut folder.specs);
        Ok(folder)
    }

    fn add(&mut self, place: FileLine, manifest: Manifest) -> Result<(), ConfigProblem> {
        let (kind, key) = manifest.identity();
        match self.places.entry((kind, key.clone())) {
            Entry::Vacant(entry) => entry.insert(place),
            Entry::Occupied(_) if files::is_generated(&place.path) => {
                self.superseded.push(place.path);
                return Ok(());
            }
            Entry::Occupied(first) => {
                let first = first.get();
                return Err(place.problem(format!("{kind} {key} is already defined at {first}")));
            }
        };
        let specs = &mut self.specs;
        match manifest {
            Manifest::Set(set) => drop(specs.sets.insert(key, set.into())),
            Manifest::Cluster(cluster) => drop(specs.clusters.insert(key, cluster.into())),
            Manifest::Generator(generator) => {
                drop(specs.generators.insert(key, Ok(generator.into())));
            }
            Manifest::Data(data) => specs.data.insert(Arc::new(data)),
        }
        Ok(())
    }
}

/// Resolves `..` without asking the disk, to compare two spellings of a path.
fn without_parents(path: &Path) -> PathBuf {
    path.components()
        .fold(PathBuf::new(), |mut resolved, component| {
            if component == std::path::Component::ParentDir {
                resolved.pop();
            } else {
                resolved.push(component);
            }
            resolved
        })
}

/// `specs` with its `kubeconfig.path` files as they are now.
pub(crate) async fn with_kubeconfig_files(mut specs: Specs) -> Specs {
    let reread = move || {
        read_kubeconfigs(&mut specs);
        specs
    };
    crate::blocking::off_thread(reread).await
}

/// A kubeconfig that cannot be read fails its cluster alone, and not the configuration.
fn read_kubeconfigs(specs: &mut Specs) {
    let read = |path: &Path| {
        let bytes = files::read(path)?;
        let text = yaml::decode(&bytes).map_err(|error| error.problem.to_string())?;
        Ok(KubeconfigText::from(&*text))
    };
    let mut texts = BTreeMap::new();
    for cluster in specs.clusters.values() {
        if let Access::File { path, .. } = &cluster.spec.access
            && specs.rules.check_cluster(cluster).is_ok()
        {
            texts.entry(path.clone()).or_insert_with(|| read(path));
        }
    }
    specs.kubeconfig_files = texts;
}
