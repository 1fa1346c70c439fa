//! Finding objects by their labels and annotations, without looking at each.

use std::{collections::BTreeSet, iter, mem};

use ahash::RandomState;

use super::nodes;
use crate::yaml::Node;

pub(super) const LABELS: &str = "labels";
pub(super) const ANNOTATIONS: &str = "annotations";

/// A label or an annotation without which an object is not selected.
pub(super) struct Required<'a> {
    /// [`LABELS`] or [`ANNOTATIONS`].
    pub(super) field: &'static str,
    pub(super) key: &'a str,
    /// It must have one of these, if they are given.
    pub(super) values: Option<&'a [String]>,
}

/// The hashes of a key and of its value. They are small whatever the text is, and a collision only
/// adds a candidate.
type Pair = (u64, u64);

/// The positions of objects by their pairs. An object is read only when a search needs it, so a
/// build that selects by no label pays nothing.
#[derive(Clone, Default)]
pub(super) struct MetadataIndex {
    hasher: RandomState,
    entries: BTreeSet<(Pair, usize)>,
    /// What each object had when it was last read. Those past the end were never read.
    pairs: Vec<Vec<Pair>>,
    outdated: BTreeSet<usize>,
}

impl MetadataIndex {
    /// Notes that an object may change.
    pub(super) fn invalidate(&mut self, position: usize) {
        if position < self.pairs.len() {
            self.outdated.insert(position);
        }
    }

    /// Reads those of `count` objects that are new or may have changed.
    pub(super) fn update<'a>(&mut self, count: usize, object: impl Fn(usize) -> Option<&'a Node>) {
        let new = self.pairs.len()..count;
        self.pairs.resize_with(count, Vec::new);
        for position in mem::take(&mut self.outdated).into_iter().chain(new) {
            let pairs = object(position).map_or_else(Vec::new, |object| self.pairs_of(object));
            if pairs == self.pairs[position] {
                continue;
            }
            for pair in &self.pairs[position] {
                self.entries.remove(&(*pair, position));
            }
            self.entries
                .extend(pairs.iter().map(|pair| (*pair, position)));
            self.pairs[position] = pairs;
        }
    }

    /// The objects that may have what is rarest among `required`, which must not be empty.
    pub(super) fn candidates(&self, required: &[Required]) -> BTreeSet<usize> {
        // Counting stops at a limit that doubles, so a label that all objects have costs little.
        let mut limits = iter::successors(Some(4_usize), |limit| limit.checked_mul(2));
        let rarest = limits.find_map(|limit| {
            required
                .iter()
                .find(|it| self.objects_with(it).nth(limit).is_none())
        });
        self.objects_with(rarest.expect("something is required"))
            .collect()
    }

    fn objects_with(&self, required: &Required) -> impl Iterator<Item = usize> {
        let key = self.hasher.hash_one((required.field, required.key));
        let any = required.values.is_none().then_some((0, u64::MAX));
        let listed = required.values.into_iter().flatten().map(|value| {
            let value = self.hasher.hash_one(value.as_str());
            (value, value)
        });
        listed.chain(any).flat_map(move |(first, last)| {
            let range = ((key, first), 0)..=((key, last), usize::MAX);
            self.entries.range(range).map(|(_, position)| *position)
        })
    }

    fn pairs_of(&self, object: &Node) -> Vec<Pair> {
        let mut pairs = Vec::new();
        for field in [LABELS, ANNOTATIONS] {
            let entries = object
                .get("metadata")
                .and_then(|metadata| metadata.get(field)?.as_mapping());
            pairs.extend(entries.into_iter().flatten().map(|(key, value)| {
                (
                    self.hasher.hash_one((field, key.as_str())),
                    self.hasher.hash_one(nodes::text(value)),
                )
            }));
        }
        pairs
    }
}
