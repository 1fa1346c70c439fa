//! From a commit's objects to a tree of files.

use std::collections::HashSet;

use gix::{
    ObjectId,
    hash::Kind::Sha1,
    objs::{CommitRef, Kind, TreeRefIter, tree::EntryKind},
};
use jiff::Timestamp;

use super::store::Store;
use crate::{
    Commit, Reason, Result,
    error::printable,
    tree::{ContentKey, Node, TreeBuilder},
};

/// A commit whose files were added to a builder.
pub(super) struct Checkout {
    pub(super) commit: Commit,
    /// Each submodule's path in this repository, with its commit. The caller adds them.
    pub(super) gitlinks: Vec<(String, ObjectId)>,
    pub(super) gitmodules: Vec<u8>,
}

/// Adds the files of `commit` below `prefix`, which is empty or ends in a slash. A folder that the
/// builder knows is not read.
pub(super) fn checkout(
    store: &Store,
    commit: ObjectId,
    prefix: &str,
    builder: &mut TreeBuilder,
) -> Result<Checkout> {
    let malformed = |error| Reason::InvalidContent.caused_by(&error);
    let raw = store.read(commit, Kind::Commit)?;
    let commit = CommitRef::from_bytes(&raw, Sha1).map_err(malformed)?;
    let mut checkout = Checkout {
        commit: describe(&commit),
        gitlinks: Vec::new(),
        gitmodules: Vec::new(),
    };
    let mut folders = vec![(String::new(), commit.tree())];
    let mut read = Vec::new();
    // In a crafted commit, two entries lead to one folder. That must not pass for either later on.
    let mut well_formed = true;
    while let Some((folder, id)) = folders.pop() {
        let tree = store.read(id, Kind::Tree)?;
        let (mut names, mut in_tree) = (HashSet::new(), [prefix, &folder].concat());
        for entry in TreeRefIter::from_bytes(&tree, Sha1) {
            let entry = entry.map_err(malformed)?;
            let (name, id) = (
                String::from_utf8_lossy(entry.filename),
                entry.oid.to_owned(),
            );
            in_tree.replace_range(prefix.len() + folder.len().., &name);
            let path = &in_tree[prefix.len()..];
            well_formed &= is_one_name(entry.filename) && names.insert(name);
            let node = match entry.mode.kind() {
                EntryKind::Tree => content_key(id)
                    .and_then(|key| builder.reuse_folder(&in_tree, &key))
                    .unwrap_or_else(|| {
                        folders.push((format!("{path}/"), id));
                        Node::folder()
                    }),
                EntryKind::Commit => {
                    checkout.gitlinks.push((path.to_owned(), id));
                    continue;
                }
                EntryKind::Link => {
                    Node::Link(String::from_utf8_lossy(&store.read(id, Kind::Blob)?).into())
                }
                EntryKind::Blob | EntryKind::BlobExecutable => {
                    if path == ".gitmodules" {
                        checkout.gitmodules = store.read(id, Kind::Blob)?;
                    }
                    file(store, id, &in_tree, builder)?
                }
            };
            builder.insert(&in_tree, node)?;
        }
        read.extend(content_key(id).map(|key| (folder, key)));
    }
    // A folder that is not read would hide its submodules.
    if well_formed && prefix.is_empty() && checkout.gitlinks.is_empty() {
        for (folder, key) in read {
            builder.set_folder_key(&folder, key);
        }
    }
    Ok(checkout)
}

fn is_one_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b".") && !name.contains(&b'/')
}

fn content_key(id: ObjectId) -> Option<ContentKey> {
    id.as_bytes().try_into().ok()
}

fn file(store: &Store, id: ObjectId, path: &str, builder: &mut TreeBuilder) -> Result<Node> {
    let key = content_key(id);
    match key.and_then(|key| builder.reuse(path, &key)) {
        Some(known) => Ok(known),
        None => builder.store(store.read(id, Kind::Blob)?.as_slice(), key),
    }
}

pub(super) fn describe(commit: &CommitRef<'_>) -> Commit {
    Commit {
        subject: printable(
            commit
                .message
                .to_string()
                .lines()
                .next()
                .unwrap_or_default(),
        ),
        author: commit
            .author()
            .map(|author| printable(&author.name.to_string()))
            .unwrap_or_default(),
        time: commit
            .time()
            .ok()
            .and_then(|time| Timestamp::from_second(time.seconds).ok()),
    }
}
