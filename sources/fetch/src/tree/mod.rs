//! An immutable file tree in which no path and no link leads outside.

mod builder;
mod edits;
mod merge;
mod node;
mod spool;

use std::{fmt, sync::Arc};

use sha2::{Digest, Sha256};

pub(crate) use self::{
    builder::{HashingReader, TreeBuilder, components},
    merge::merge,
    node::{ContentKey, Node},
};
use self::{edits::Edits, node::Children, spool::Spool};
pub use self::{
    edits::TreeId,
    node::{ContentId, Entry},
};
use crate::{Limits, Result};

/// As on Linux. It also ends a recursive walk through a link to a folder above it.
const MAX_LINKS: usize = 40;
const LFS_HEADER: &[u8] = b"version https://git-lfs.github.com/spec/v1";

/// Why a path cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TreeError {
    /// Nothing has that path.
    #[error("{0}: no such file or folder")]
    NotFound(String),
    /// A folder was to be read.
    #[error("{0} is a folder, not a file")]
    NotAFile(String),
    /// A file was to be listed.
    #[error("{0} is a file, not a folder")]
    NotADirectory(String),
    /// The path, or a link on it, leaves the tree.
    #[error("{0} points outside the source")]
    Outside(String),
    /// The path is a link to nothing. Passing over it could get its objects pruned.
    #[error("{0} is a symbolic link to something that does not exist")]
    Dangling(String),
    /// Links on the path form a loop.
    #[error("{0}: too many levels of symbolic links")]
    Loop(String),
    /// The real content is on a Git LFS server.
    #[error("{0} is a Git LFS pointer, not the file itself: commit the file without LFS")]
    LfsPointer(String),
    /// The path leads into this submodule, which was not fetched or checked out.
    #[error("{0} is a git submodule whose files are missing: turn on submodules, or check it out")]
    MissingSubmodule(String),
    /// The operating system refused.
    #[error("{path}: {cause}")]
    Unreadable {
        /// The path that was asked for.
        path: String,
        /// The system's message.
        cause: String,
    },
}

/// The files of a snapshot. Clones are cheap.
///
/// Paths are relative to the root, with `/` between names; `""` and `"."` are the root. Links are
/// followed as long as they stay inside.
#[derive(Clone)]
pub struct Tree(Arc<Inner>);

struct Inner {
    root: Node,
    spool: Arc<Spool>,
    bytes: u64,
    edits: Option<Edits>,
}

impl Tree {
    /// A tree of the given paths and contents.
    pub fn from_files<P: AsRef<str>, C: AsRef<[u8]>>(
        files: impl IntoIterator<Item = (P, C)>,
    ) -> Result<Self> {
        let mut builder = TreeBuilder::in_memory(Limits::default());
        for (path, content) in files {
            let file = builder.store(content.as_ref(), None)?;
            builder.insert(path.as_ref(), file)?;
        }
        Ok(builder.finish())
    }

    /// What is at `path`, if anything. This does no I/O.
    pub fn entry(&self, path: &str) -> Result<Option<Entry>, TreeError> {
        match self.resolve(path) {
            Ok(node) => Ok(node.entry()),
            Err(TreeError::NotFound(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The names in the folder at `path`, in byte order. This does no I/O.
    pub fn list(&self, path: &str) -> Result<impl Iterator<Item = &str> + use<'_>, TreeError> {
        Ok(self.children(path)?.keys().map(AsRef::as_ref))
    }

    /// Like [`Self::list`], with what each name leads to.
    ///
    /// A submodule whose files are missing has the one entry `*`, an error that stands for all of
    /// them, so that no walk takes it for an empty folder.
    pub fn entries<'a>(
        &'a self,
        path: &str,
    ) -> Result<impl Iterator<Item = (&'a str, Result<Entry, TreeError>)>, TreeError> {
        let (children, missing) = match self.children(path) {
            Err(error @ TreeError::MissingSubmodule(_)) => (None, Some(("*", Err(error)))),
            children => (Some(children?), None),
        };
        let known = children
            .into_iter()
            .flatten()
            .filter_map(move |(name, node)| {
                let followed = || {
                    let child = format!("{path}/{name}");
                    self.entry(child.trim_start_matches('/')).transpose()
                };
                Some((&**name, node.entry().map(Ok).or_else(followed)?))
            });
        Ok(known.chain(missing))
    }

    fn children(&self, path: &str) -> Result<&Children, TreeError> {
        match self.resolve(path)? {
            Node::Folder(folder) => Ok(&folder.children),
            Node::MissingSubmodule(at) => Err(TreeError::MissingSubmodule(at.to_string())),
            _ => Err(TreeError::NotADirectory(path.into())),
        }
    }

    /// The content of the file at `path`. This may block on the disk.
    pub fn read(&self, path: &str) -> Result<Vec<u8>, TreeError> {
        let Node::File(blob) = self.resolve(path)? else {
            return Err(TreeError::NotAFile(path.into()));
        };
        let content = self
            .0
            .spool
            .read(blob.extent)
            .map_err(|error| TreeError::Unreadable {
                path: path.into(),
                cause: error.to_string(),
            })?;
        if content.starts_with(LFS_HEADER) {
            return Err(TreeError::LfsPointer(path.into()));
        }
        Ok(content)
    }

    /// A hash of every name, file and link.
    pub(crate) fn content_id(&self) -> ContentId {
        fn hash_into(hash: &mut Sha256, node: &Node) {
            match node {
                Node::File(blob) => hash.update([b"f".as_slice(), &blob.id.0].concat()),
                Node::Link(target) => hash.update(format!("l{target}\0")),
                Node::Unreadable(_) => hash.update("u"),
                // On disk it is an empty folder, and a directory's revision goes by what is on disk.
                Node::MissingSubmodule(_) => hash.update("d0\0"),
                Node::Folder(folder) => {
                    hash.update(format!("d{}\0", folder.children.len()));
                    for (name, child) in &folder.children {
                        hash.update(format!("{name}\0"));
                        hash_into(hash, child);
                    }
                }
            }
        }
        let mut hash = Sha256::new();
        hash_into(&mut hash, &self.0.root);
        ContentId(hash.finalize().into())
    }

    /// Walks `path` to a file or a folder.
    fn resolve(&self, path: &str) -> Result<&Node, TreeError> {
        let mut above = Vec::new();
        let mut here = &self.0.root;
        let mut links = 0;
        // The names still to walk, last first, each with whether a link supplied it.
        let mut pending: Vec<_> = path.rsplit('/').map(|name| (name, false)).collect();
        while let Some((name, from_link)) = pending.pop() {
            let child = match (name, here) {
                ("" | ".", _) => continue,
                ("..", _) => {
                    here = above.pop().ok_or_else(|| TreeError::Outside(path.into()))?;
                    continue;
                }
                (_, Node::Folder(folder)) => folder.children.get(name),
                (_, Node::MissingSubmodule(at)) => {
                    return Err(TreeError::MissingSubmodule(at.to_string()));
                }
                _ => None,
            };
            match child {
                None if from_link => return Err(TreeError::Dangling(path.into())),
                None => return Err(TreeError::NotFound(path.into())),
                Some(Node::Unreadable(kind)) => {
                    return Err(TreeError::Unreadable {
                        path: path.into(),
                        cause: kind.to_string(),
                    });
                }
                Some(Node::Link(target)) if target.starts_with('/') => {
                    return Err(TreeError::Outside(path.into()));
                }
                Some(Node::Link(_)) if links == MAX_LINKS => {
                    return Err(TreeError::Loop(path.into()));
                }
                Some(Node::Link(target)) => {
                    links += 1;
                    pending.extend(target.rsplit('/').map(|name| (name, true)));
                }
                Some(child) => above.push(std::mem::replace(&mut here, child)),
            }
        }
        Ok(here)
    }
}

impl fmt::Debug for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tree")
            .field("bytes", &self.0.bytes)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree_with_link(target: &str) -> Tree {
        let mut builder = TreeBuilder::in_memory(Limits::default());
        let file = builder.store(b"a: 1".as_slice(), None).unwrap();
        builder.insert("base/a.yaml", file).unwrap();
        builder
            .insert("prod/link", Node::Link(target.into()))
            .unwrap();
        builder.finish()
    }

    #[test]
    fn links_inside_the_tree_are_followed() {
        assert_eq!(
            tree_with_link("../base/a.yaml").read("prod/link").unwrap(),
            b"a: 1"
        );
        let tree = tree_with_link("../base");
        assert_eq!(tree.read("./prod/link/a.yaml").unwrap(), b"a: 1");
        assert_eq!(
            tree.list("prod/link").unwrap().collect::<Vec<_>>(),
            ["a.yaml"]
        );
        assert_eq!(tree.entry("prod/link/b.yaml"), Ok(None));
        let listed: Vec<_> = tree.entries("prod").unwrap().collect();
        assert_eq!(listed, [("link", Ok(Entry::Directory))]);
    }

    #[test]
    fn a_bad_link_fails_only_those_who_follow_it() {
        let path = || "prod/link".to_owned();
        for (target, error) in [
            ("../../base/a.yaml", TreeError::Outside(path())),
            ("/base/a.yaml", TreeError::Outside(path())),
            ("missing.yaml", TreeError::Dangling(path())),
            ("link", TreeError::Loop(path())),
        ] {
            let tree = tree_with_link(target);
            let listed: Vec<_> = tree.entries("prod").unwrap().collect();
            assert_eq!(listed, [("link", Err(error.clone()))]);
            assert_eq!(tree.entry("prod/link"), Err(error));
            assert_eq!(tree.read("base/a.yaml").unwrap(), b"a: 1");
        }
    }

    #[test]
    fn the_content_id_follows_names_and_contents() {
        let id = |path, content| Tree::from_files([(path, content)]).unwrap().content_id();
        assert_eq!(id("a/b", "x"), id("./a/b", "x"));
        assert_ne!(id("a/b", "x"), id("a/c", "x"));
        assert_ne!(id("a/b", "x"), id("a/b", "y"));
    }
}
