//! Finds and reads the files of a configuration folder.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use lockstep_api::NamespacedName;
use lockstep_render::yaml;

/// The folder within a configuration in which the daemon keeps the sets of its generators.
const GENERATED: &str = ".generated";

/// Where the generated set `key` is kept.
pub(crate) fn generated_file(root: &Path, key: &NamespacedName) -> PathBuf {
    root.join(GENERATED)
        .join(format!("{}_{}.yaml", key.namespace, key.name))
}

pub(super) fn is_generated(file: &Path) -> bool {
    file.parent().is_some_and(|it| it.ends_with(GENERATED))
}

/// The bytes of every manifest file, or why a file or folder cannot be read.
pub(super) type Files = BTreeMap<PathBuf, Result<Vec<u8>, String>>;

/// Reads the YAML and JSON files under `root`, or `root` itself if it is a file.
///
/// Links are followed and names that start with a dot are passed over, which is just how a mounted
/// ConfigMap shows each of its files once.
pub(super) fn read_all(root: &Path) -> Files {
    let mut files = Files::new();
    if root.is_file() {
        files.insert(root.to_owned(), read(root));
    } else {
        visit(root, &mut BTreeSet::new(), &mut files);
    }
    files
}

fn visit(folder: &Path, visited: &mut BTreeSet<PathBuf>, files: &mut Files) {
    let paths = match list_once(folder, visited) {
        Ok(paths) => paths,
        Err(cause) => {
            files.insert(folder.to_owned(), Err(cause.to_string()));
            return;
        }
    };
    for path in paths
        .into_iter()
        .filter(|path| !is_hidden(path) || path.ends_with(GENERATED))
    {
        if path.is_dir() {
            visit(&path, visited, files);
        } else if is_manifest(&path) {
            let contents = read(&path);
            files.insert(path, contents);
        }
    }
}

/// Lists nothing the second time that links lead to a folder, so that a loop ends.
fn list_once(folder: &Path, visited: &mut BTreeSet<PathBuf>) -> io::Result<BTreeSet<PathBuf>> {
    if !visited.insert(folder.canonicalize()?) {
        return Ok(BTreeSet::new());
    }
    fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect()
}

fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn is_manifest(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"]
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}

/// Reads one byte more than the parser takes at most, so that it refuses a larger file by name.
pub(super) fn read(path: &Path) -> Result<Vec<u8>, String> {
    let attempt = || {
        // Opening a named pipe would block for good.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::new();
        fs::File::open(path)?
            .take(yaml::MAX_BYTES as u64 + 1)
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    attempt().map_err(|cause| cause.to_string())
}
