//! Shows a fetched snapshot to the renderer. Neither crate knows the other.

use std::{io, sync::Arc};

use bytes::Bytes;
use lockstep_fetch::{self as fetch, Snapshot};
use lockstep_render::{ContentId, Entry, Tree, TreePath};

pub(super) fn of(snapshot: &Snapshot) -> Arc<dyn Tree> {
    Arc::new(SnapshotTree {
        files: snapshot.tree.clone(),
        is_chart: snapshot.is_chart,
    })
}

/// Tells whether a content has been replaced, if `snapshot` follows `earlier` by edits alone.
pub(super) fn edits(
    snapshot: &Snapshot,
    earlier: &fetch::TreeId,
) -> Option<impl Fn(ContentId) -> bool> {
    let replaced = snapshot.tree.replaced_since(earlier)?;
    Some(|ContentId(id)| replaced.binary_search(&fetch::ContentId(id)).is_ok())
}

struct SnapshotTree {
    files: fetch::Tree,
    is_chart: bool,
}

impl Tree for SnapshotTree {
    fn entry(&self, path: &TreePath) -> Option<Entry> {
        self.files.entry(path.as_str()).transpose().map(entry)
    }

    fn list(&self, folder: &TreePath) -> Vec<(&str, Entry)> {
        let entries = self.files.entries(folder.as_str()).into_iter().flatten();
        entries.map(|(name, found)| (name, entry(found))).collect()
    }

    fn size(&self, file: &TreePath) -> usize {
        match self.files.entry(file.as_str()) {
            Ok(Some(fetch::Entry::File { size, .. })) => size.try_into().unwrap_or(usize::MAX),
            _ => 0,
        }
    }

    fn read(&self, file: &TreePath) -> io::Result<Bytes> {
        self.files
            .read(file.as_str())
            .map(Bytes::from)
            .map_err(|error| match error {
                fetch::TreeError::Unreadable { .. } => io::Error::other(error),
                _ => io::Error::new(io::ErrorKind::InvalidData, error),
            })
    }

    fn is_chart_archive(&self) -> bool {
        self.is_chart
    }
}

fn entry(found: Result<fetch::Entry, fetch::TreeError>) -> Entry {
    match found {
        Ok(fetch::Entry::File { id, .. }) => Entry::File(ContentId(id.0)),
        Ok(fetch::Entry::Directory) => Entry::Folder,
        Err(error) => Entry::Unusable(error.to_string()),
    }
}
