//! Puts a tree together within the limits, reading only what the revision before it lacked.

use std::{
    collections::HashMap,
    io::{self, Read},
    sync::Arc,
};

use sha2::{Digest, Sha256};

use super::{
    Inner, Tree,
    node::{Blob, Children, ContentId, ContentKey, Folder, Node},
    spool::Spool,
};
use crate::{Error, Limits, Options, Reason, Result, cache, error::printable};

const MAX_DEPTH: usize = 128;
/// As on Linux.
const MAX_PATH_BYTES: usize = 4096;
/// How much content of past revisions a spool may carry beyond the size of the tree itself.
const SPOOL_SLACK: u64 = 256 << 10;

pub(crate) struct TreeBuilder {
    root: Folder,
    spool: Arc<Spool>,
    /// The revision before, whose contents are in the same spool.
    previous: Option<Tree>,
    /// The files that were stored for this revision.
    stored: HashMap<ContentKey, Node>,
    limits: Limits,
    bytes: u64,
    entries: usize,
}

impl TreeBuilder {
    /// Starts an empty tree that may share contents with `previous`.
    pub(crate) fn new(options: &Options, previous: Option<&Tree>) -> Result<Self> {
        let worth_sharing = |tree: &&Tree| {
            tree.0
                .spool
                .len()
                .is_ok_and(|len| len <= 2 * tree.0.bytes + SPOOL_SLACK)
        };
        let dir = cache::private_dir(options.cache_dir.clone())?;
        let Some(previous) = previous.filter(worth_sharing) else {
            return Ok(Self::on(Arc::new(Spool::new(&dir)), options.limits));
        };
        Ok(Self::after(previous, options.limits))
    }

    fn after(previous: &Tree, limits: Limits) -> Self {
        Self {
            previous: Some(previous.clone()),
            ..Self::on(Arc::clone(&previous.0.spool), limits)
        }
    }

    pub(super) fn in_memory(limits: Limits) -> Self {
        Self::on(Arc::new(Spool::in_memory()), limits)
    }

    fn on(spool: Arc<Spool>, limits: Limits) -> Self {
        Self {
            root: Folder::default(),
            spool,
            previous: None,
            stored: HashMap::new(),
            limits,
            bytes: 0,
            entries: 0,
        }
    }

    /// What the revision before had at `path`, through no link.
    fn previously_at(&self, path: &str) -> Option<&Node> {
        let root = &self.previous.as_ref()?.0.root;
        path.split('/').try_fold(root, |node, name| match node {
            Node::Folder(folder) => folder.children.get(name),
            _ => None,
        })
    }

    /// The file with this key, if it was at `path` in the revision before or has been stored since.
    pub(crate) fn reuse(&self, path: &str, key: &ContentKey) -> Option<Node> {
        let is_same = |node: &&Node| matches!(node, Node::File(blob) if blob.key == Some(*key));
        let known = self.previously_at(path).filter(is_same);
        known.or_else(|| self.stored.get(key)).cloned()
    }

    /// The folder with this key and all that is in it, if it was at `path` in the revision before.
    pub(crate) fn reuse_folder(&self, path: &str, key: &ContentKey) -> Option<Node> {
        let is_same = |node: &&Node| matches!(node, Node::Folder(it) if it.key == Some(*key));
        self.previously_at(path).filter(is_same).cloned()
    }

    /// Gives the folder at `path` a key, which it loses when anything in it changes.
    pub(crate) fn set_folder_key(&mut self, path: &str, key: ContentKey) {
        let mut names = path.split_terminator('/');
        let folder = names.try_fold(&mut self.root, |folder, name| {
            folder.children.get_mut(name)?.as_folder_mut()
        });
        if let Some(folder) = folder {
            folder.key = Some(key);
        }
    }

    /// Takes in a file's content. The file is part of the tree once it is inserted.
    pub(crate) fn store(&mut self, content: impl Read, key: Option<ContentKey>) -> Result<Node> {
        let mut content = HashingReader {
            inner: content.take(self.limits.bytes + 1),
            hash: Sha256::new(),
        };
        let extent = self
            .spool
            .append(|spool| io::copy(&mut content, spool))
            .map_err(|error| Error::from_io(&error, Reason::LocalFailure))?;
        let file = Node::File(Blob {
            id: ContentId(content.hash.finalize().into()),
            extent,
            key,
        });
        self.stored.extend(key.map(|key| (key, file.clone())));
        Ok(file)
    }

    /// Puts `node` at `path`, making the folders above it. An empty folder does not replace one.
    pub(crate) fn insert(&mut self, path: &str, node: Node) -> Result<()> {
        let names = components(path)?;
        let Some((name, parents)) = names.split_last() else {
            return match node {
                Node::Folder(_) => Ok(()),
                _ => Err(Reason::InvalidContent.because("a file has no name")),
            };
        };
        let size = node.size();
        if parents.len() + size.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let mut folder = self.root.edit();
        for parent in parents {
            let child = folder.entry((*parent).into()).or_insert_with(|| {
                self.entries += 1;
                Node::folder()
            });
            let Some(child) = child.as_folder_mut() else {
                let message = format!("{} lies below a link or a file", printable(path));
                return Err(Reason::UnsafePath.because(message));
            };
            folder = child.edit();
        }
        self.entries += size.entries;
        self.bytes += size.bytes;
        let is_there = matches!(&node, Node::Folder(new) if new.children.is_empty())
            && matches!(folder.get(*name), Some(Node::Folder(_)));
        if !is_there {
            folder.insert((*name).into(), node);
        }
        if self.bytes > self.limits.bytes {
            return Err(Limits::too_large(self.limits.bytes));
        }
        if self.entries > self.limits.files {
            return Err(self.limits.too_many_files());
        }
        Ok(())
    }

    /// What is in the folder at `names`, through no link.
    pub(crate) fn folder_mut(&mut self, names: &[&str]) -> Option<&mut Children> {
        names.iter().try_fold(self.root.edit(), |folder, name| {
            Some(folder.get_mut(*name)?.as_folder_mut()?.edit())
        })
    }

    pub(crate) fn finish(self) -> Tree {
        let tree = Tree(Arc::new(Inner {
            root: Node::Folder(Arc::new(self.root)),
            spool: self.spool,
            bytes: self.bytes,
            edits: None,
        }));
        match &self.previous {
            Some(previous) => tree.after(previous),
            None => tree,
        }
    }
}

fn too_deep() -> Error {
    Reason::SourceTooLarge.because(format!("folders nest deeper than the limit of {MAX_DEPTH}"))
}

/// The names on a path that a source supplied, unless it leaves the root.
pub(crate) fn components(path: &str) -> Result<Vec<&str>> {
    if path.len() > MAX_PATH_BYTES {
        let message = format!("a path is longer than the limit of {MAX_PATH_BYTES} bytes");
        return Err(Reason::SourceTooLarge.because(message));
    }
    let names: Vec<_> = path
        .split('/')
        .filter(|name| !matches!(*name, "" | "."))
        .collect();
    if path.starts_with('/') || names.contains(&"..") {
        let message = format!("{} points outside the source", printable(path));
        return Err(Reason::UnsafePath.because(message));
    }
    if names.len() > MAX_DEPTH {
        return Err(too_deep());
    }
    Ok(names)
}

/// A reader that hashes what passes through it.
pub(crate) struct HashingReader<R> {
    pub(crate) inner: R,
    pub(crate) hash: Sha256,
}

impl<R: Read> Read for HashingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.hash.update(&buffer[..count]);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: ContentKey = [7; 20];

    /// A builder for the revision after one with the folder `base`, which has a key and two files.
    fn successor(limits: Limits) -> TreeBuilder {
        let mut first = TreeBuilder::in_memory(Limits::default());
        for path in ["base/a", "base/deep/b"] {
            let file = first.store(b"12345".as_slice(), None).unwrap();
            first.insert(path, file).unwrap();
        }
        first.set_folder_key("base/", KEY);
        TreeBuilder::after(&first.finish(), limits)
    }

    #[test]
    fn a_reused_folder_counts_in_full_against_the_limits() {
        let default = Limits::default();
        for (limits, path) in [
            (
                Limits {
                    files: 7,
                    ..default
                },
                "two".to_owned(),
            ),
            (
                Limits {
                    bytes: 19,
                    ..default
                },
                "two".to_owned(),
            ),
            (default, "a/".repeat(MAX_DEPTH - 1)),
            (default, "a".repeat(MAX_PATH_BYTES + 1)),
        ] {
            let mut builder = successor(limits);
            let folder = builder.reuse_folder("base", &KEY).unwrap();
            builder.insert("one", folder.clone()).unwrap();
            let refusal = builder.insert(&path, folder).unwrap_err();
            assert_eq!(refusal.kind(), Reason::SourceTooLarge, "{path}");
        }
    }

    #[test]
    fn a_change_in_a_reused_folder_stays_there_and_removes_its_key() {
        let mut builder = successor(Limits::default());
        let folder = builder.reuse_folder("base", &KEY).unwrap();
        builder.insert("copy", folder).unwrap();
        builder.insert("copy/deep/new", Node::folder()).unwrap();
        let original = builder.reuse_folder("base", &KEY).unwrap();
        assert_eq!(original.size().entries, 4);

        let second = builder.finish();
        assert_eq!(second.read("copy/deep/b").unwrap(), b"12345");
        let third = TreeBuilder::after(&second, Limits::default());
        assert!(third.reuse_folder("copy", &KEY).is_none());
    }
}
