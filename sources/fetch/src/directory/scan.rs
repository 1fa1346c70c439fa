//! What a directory holds, from its metadata alone.

use std::{
    ffi::OsStr,
    fs::{self, File, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use sha2::{Digest, Sha256};

use crate::{
    Limits, Reason, Result, gitmodules,
    tree::{ContentKey, Node, TreeBuilder},
};

/// How long nothing must have changed before a tree counts as whole.
const QUIET: Duration = Duration::from_millis(200);
/// The same where a file system keeps only whole seconds, or pairs of them.
const QUIET_COARSE: Duration = Duration::from_secs(2);

/// Two scans are equal only if nothing was written between them.
#[derive(PartialEq, Eq)]
pub(super) struct Scan {
    root: PathBuf,
    /// A folder comes before what it holds.
    entries: Vec<(PathBuf, Scanned)>,
    /// Since the epoch. A removal shows in the folder that it was from.
    last_change: Duration,
    bytes: u64,
}

#[derive(PartialEq, Eq)]
enum Scanned {
    File(ContentKey),
    Folder,
    Link(PathBuf),
    MissingSubmodule,
    Unreadable(io::ErrorKind),
}

impl Scan {
    /// `root` has no link in its path.
    pub(super) fn of(root: &Path, limits: &Limits) -> Result<Self> {
        let mut scan = Self {
            root: root.into(),
            entries: Vec::new(),
            last_change: Duration::ZERO,
            bytes: 0,
        };
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            match scan.add_folder(&folder) {
                Ok(below) => folders.extend(below),
                Err(error) if folder.as_os_str().is_empty() => {
                    return Err(Reason::SourceNotFound.caused_by(&error));
                }
                Err(error) => scan
                    .entries
                    .push((folder, Scanned::Unreadable(error.kind()))),
            }
            if scan.entries.len() > limits.files {
                return Err(limits.too_many_files());
            }
            if scan.bytes > limits.bytes {
                return Err(Limits::too_large(limits.bytes));
            }
        }
        Ok(scan)
    }

    /// Returns the folders in it.
    fn add_folder(&mut self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let on_disk = self.root.join(folder);
        self.last_change = self.last_change.max(changed_at(&fs::metadata(&on_disk)?));
        let mut children = Vec::new();
        for entry in fs::read_dir(&on_disk)? {
            let entry = entry?;
            let metadata = entry.metadata()?;
            let name = entry.file_name();
            if !is_left_out(&on_disk, &name, &metadata) {
                children.push((name, metadata));
            }
        }
        if children.is_empty() && is_missing_submodule(&on_disk) {
            if folder.as_os_str().is_empty() {
                return Err(io::Error::other(
                    "it is a git submodule that is not checked out",
                ));
            }
            self.entries
                .push((folder.into(), Scanned::MissingSubmodule));
        }
        children.sort_by(|(a, _), (b, _)| a.cmp(b));
        let mut folders = Vec::new();
        for (name, metadata) in children {
            let path = folder.join(name);
            let found = if metadata.is_dir() {
                folders.push(path.clone());
                Scanned::Folder
            } else if metadata.is_symlink() {
                let target = fs::read_link(self.root.join(&path));
                target.map_or_else(
                    |error| Scanned::Unreadable(error.kind()),
                    |to| Scanned::Link(self.relative(folder, to)),
                )
            } else if metadata.is_file() {
                self.last_change = self.last_change.max(changed_at(&metadata));
                self.bytes += metadata.len();
                Scanned::File(content_key(&metadata))
            } else {
                continue;
            };
            self.entries.push((path, found));
        }
        Ok(folders)
    }

    /// Makes an absolute link that stays below the root into a relative one.
    fn relative(&self, folder: &Path, target: PathBuf) -> PathBuf {
        match target.strip_prefix(&self.root) {
            Ok(below) => folder.iter().map(|_| "..").collect::<PathBuf>().join(below),
            Err(_) => target,
        }
    }

    /// How much longer it must stay as it is to count as whole.
    pub(super) fn time_to_quiet(&self) -> Duration {
        let quiet = if self.last_change.subsec_nanos() == 0 {
            QUIET_COARSE
        } else {
            QUIET
        };
        let age = SystemTime::now().duration_since(UNIX_EPOCH + self.last_change);
        quiet.saturating_sub(age.unwrap_or_default())
    }

    /// Reads the files that `builder` does not have yet.
    pub(super) fn read_into(&self, builder: &mut TreeBuilder) -> Result<()> {
        for (path, found) in &self.entries {
            let in_tree = path.to_string_lossy();
            let node = match found {
                Scanned::Folder => Node::folder(),
                Scanned::Link(target) => Node::Link(target.to_string_lossy().into()),
                Scanned::MissingSubmodule => Node::MissingSubmodule(in_tree.as_ref().into()),
                Scanned::Unreadable(kind) => Node::Unreadable(*kind),
                Scanned::File(key) => match builder.reuse(&in_tree, key) {
                    Some(known) => known,
                    None => match File::open(self.root.join(path)) {
                        Ok(file) => builder.store(file, Some(*key))?,
                        Err(error) => Node::Unreadable(error.kind()),
                    },
                },
            };
            builder.insert(&in_tree, node)?;
        }
        Ok(())
    }
}

/// What tools keep in a working copy. It can dwarf the manifests, and is in no commit.
fn is_left_out(folder: &Path, name: &OsStr, metadata: &Metadata) -> bool {
    name == ".git"
        || metadata.is_dir()
            && (name == "node_modules" || folder.join(name).join("CACHEDIR.TAG").exists())
}

/// Whether an empty folder is one that git left for a submodule that is not checked out.
fn is_missing_submodule(folder: &Path) -> bool {
    let is_repository = |it: &&Path| it.join(".gitmodules").exists() || it.join(".git").exists();
    let declared_url = || {
        let repository = folder.ancestors().find(is_repository)?;
        let declarations = fs::read(repository.join(".gitmodules")).ok()?;
        let path = folder.strip_prefix(repository).ok()?.to_str()?;
        gitmodules::url_of(&declarations, path).ok()?
    };
    declared_url().is_some()
}

/// The change time, which unlike the modification time no program can set.
fn changed_at(metadata: &Metadata) -> Duration {
    Duration::new(
        metadata.ctime().try_into().unwrap_or(0),
        metadata.ctime_nsec().try_into().unwrap_or(0),
    )
}

fn content_key(metadata: &Metadata) -> ContentKey {
    let hash = Sha256::new()
        .chain_update(metadata.dev().to_le_bytes())
        .chain_update(metadata.ino().to_le_bytes())
        .chain_update(metadata.len().to_le_bytes())
        .chain_update(metadata.mtime().to_le_bytes())
        .chain_update(changed_at(metadata).as_nanos().to_le_bytes())
        .finalize();
    std::array::from_fn(|index| hash[index])
}
