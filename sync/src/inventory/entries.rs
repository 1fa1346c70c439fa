//! An inventory's entries: found by hash, and listed in the order of their keys.

use std::{collections::BTreeSet, sync::OnceLock};

use ahash::HashMap;

use super::Entry;
use crate::ObjectKey;

/// A sync looks up every member, and a search by comparing names would be most of its work.
#[derive(Debug, Default)]
pub(crate) struct Entries {
    /// Boxed, as up to half of a table is empty.
    by_key: HashMap<ObjectKey, Box<Entry>>,
    order: BTreeSet<ObjectKey>,
    samples: OnceLock<Box<[ObjectKey]>>,
}

impl Entries {
    pub(crate) fn len(&self) -> usize {
        self.by_key.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &ObjectKey> {
        self.order.iter()
    }

    /// One key of each kind in each namespace.
    pub(crate) fn samples(&self) -> &[ObjectKey] {
        self.samples.get_or_init(|| {
            let mut keys: Vec<_> = self.keys().collect();
            keys.dedup_by_key(|key| (&key.kind, &key.namespace));
            keys.into_iter().cloned().collect()
        })
    }

    /// In no particular order.
    pub(crate) fn values(&self) -> impl Iterator<Item = &Entry> {
        self.by_key.values().map(Box::as_ref)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&ObjectKey, &Entry)> {
        self.keys().map(|key| (key, &*self.by_key[key]))
    }

    pub(super) fn get(&self, key: &ObjectKey) -> Option<&Entry> {
        self.by_key.get(key).map(Box::as_ref)
    }

    pub(super) fn insert(&mut self, key: &ObjectKey, entry: Entry) {
        if self.by_key.insert(key.clone(), Box::new(entry)).is_none() {
            self.order.insert(key.clone());
            self.samples.take();
        }
    }

    /// Tells whether there was one.
    pub(super) fn remove(&mut self, key: &ObjectKey) -> bool {
        self.samples.take();
        self.by_key.remove(key).is_some() && self.order.remove(key)
    }
}

impl PartialEq for Entries {
    fn eq(&self, other: &Self) -> bool {
        self.by_key == other.by_key
    }
}
