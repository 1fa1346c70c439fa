//! An inventory's entries: found by hash, and listed in the order of their keys.

use std::collections::BTreeSet;

use ahash::HashMap;

use super::Entry;
use crate::ObjectKey;

/// A sync looks up every member, and a search by comparing names would be most of its work.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Entries {
    /// Boxed, as up to half of a table is empty.
    by_key: HashMap<ObjectKey, Box<Entry>>,
    order: BTreeSet<ObjectKey>,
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
        }
    }

    /// Tells whether there was one.
    pub(super) fn remove(&mut self, key: &ObjectKey) -> bool {
        self.by_key.remove(key).is_some() && self.order.remove(key)
    }
}
