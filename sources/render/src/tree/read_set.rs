//! What a build saw of a tree: enough to tell whether another tree would look the same to it.

use std::{
    mem::{self, Discriminant},
    sync::Arc,
};

use ahash::HashMap;
use sha2::{Digest, Sha256};

use super::{ContentId, Entry, Tree, TreePath};

/// Picks the entries of a folder that a build cares about.
pub(crate) type Filter = fn(&str, &Entry) -> bool;

/// An entry without its content: a file that was seen and not read may change freely.
type Kind = Discriminant<Entry>;

#[derive(Clone, Debug, Default)]
pub(crate) struct ReadSet {
    shape: Arc<Shape>,
    /// Once the build has ended, each file is here once, in the order of the paths.
    contents: Vec<(TreePath, ContentId)>,
    /// Files that were read and stay out of the digest.
    watched: Vec<(TreePath, ContentId)>,
    listed: usize,
}

/// What was seen of names and kinds, which no edit of a file changes.
#[derive(Clone, Debug, Default)]
struct Shape {
    probes: HashMap<TreePath, Option<Kind>>,
    listings: Vec<Listing>,
}

#[derive(Clone, Debug)]
struct Listing {
    folder: TreePath,
    filter: Filter,
    entries: Vec<(TreePath, Kind)>,
}

impl ReadSet {
    pub(super) fn probe(&mut self, tree: &dyn Tree, path: &TreePath) -> Option<Entry> {
        let entry = tree.entry(path);
        Arc::make_mut(&mut self.shape)
            .probes
            .insert(path.clone(), entry.as_ref().map(mem::discriminant));
        entry
    }

    pub(super) fn list(
        &mut self,
        tree: &dyn Tree,
        folder: &TreePath,
        filter: Filter,
    ) -> Vec<(TreePath, Entry)> {
        let found: Vec<_> = entries(tree, folder, filter).collect();
        let entries = found.iter().cloned().map(without_content).collect();
        Arc::make_mut(&mut self.shape).listings.push(Listing {
            folder: folder.clone(),
            filter,
            entries,
        });
        self.listed += found.len();
        found
    }

    /// The number of entries in all listings.
    pub(super) fn listed(&self) -> usize {
        self.listed
    }

    pub(super) fn depend_on(&mut self, file: &TreePath, id: ContentId) {
        self.contents.push((file.clone(), id));
    }

    pub(super) fn watch(&mut self, file: &TreePath, id: ContentId) {
        self.watched.push((file.clone(), id));
    }

    pub(super) fn finish(mut self) -> Self {
        self.contents.sort_by(|(a, _), (b, _)| a.cmp(b));
        self.contents.dedup();
        self.contents.shrink_to_fit();
        self
    }

    /// Whether `tree` gives the same answer to every question that was asked. Reads no file.
    pub(crate) fn holds_for(&self, tree: &dyn Tree) -> bool {
        let kind = |path| tree.entry(path).as_ref().map(mem::discriminant);
        self.contents
            .iter()
            .chain(&self.watched)
            .all(|(path, id)| tree.entry(path) == Some(Entry::File(*id)))
            && self
                .shape
                .probes
                .iter()
                .all(|(path, seen)| kind(path) == *seen)
            && self.shape.listings.iter().all(|seen| {
                let now = entries(tree, &seen.folder, seen.filter).map(without_content);
                now.eq(seen.entries.iter().cloned())
            })
    }

    /// The files that were read and are otherwise in `tree`, which differs only by edits. It is asked
    /// only about those whose content `is_replaced`.
    pub(crate) fn edited(
        &self,
        tree: &dyn Tree,
        is_replaced: &dyn Fn(ContentId) -> bool,
    ) -> impl Iterator<Item = &TreePath> {
        let read = self.contents.iter().chain(&self.watched);
        read.filter(move |(path, id)| {
            is_replaced(*id) && tree.entry(path) != Some(Entry::File(*id))
        })
        .map(|(path, _)| path)
    }

    /// Notes other content for a file that a finished build has read.
    pub(crate) fn replace(&mut self, file: &TreePath, id: ContentId) {
        if let Ok(index) = self.contents.binary_search_by_key(&file, |(path, _)| path) {
            self.contents[index].1 = id;
        }
    }

    /// Hashes the files that were read. What was only looked for has no effect but through them.
    pub(crate) fn hash_into(&self, hasher: &mut Sha256) {
        for (path, ContentId(id)) in &self.contents {
            hasher.update(path.as_str());
            hasher.update([0]);
            hasher.update(id);
        }
    }
}

fn entries(
    tree: &dyn Tree,
    folder: &TreePath,
    filter: Filter,
) -> impl Iterator<Item = (TreePath, Entry)> {
    let listed = tree.list(folder).into_iter();
    listed
        .filter(move |(name, entry)| filter(name, entry))
        .filter_map(|(name, entry)| Some((folder.join(name).ok()?, entry)))
}

fn without_content((path, entry): (TreePath, Entry)) -> (TreePath, Kind) {
    (path, mem::discriminant(&entry))
}
