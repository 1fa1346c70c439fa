//! A server may offer one object in two API groups. Only its UID shows that it is the same.

use ahash::{HashMap, HashSet};

use super::{Candidate, Keep};
use crate::{ObjectKey, inventory::Inventory};

/// The declared members, by UID.
pub(in crate::plan) struct Aliases<'a>(HashMap<&'a str, &'a ObjectKey>);

impl<'a> Aliases<'a> {
    pub(in crate::plan) fn new(
        declared: &HashSet<&'a ObjectKey>,
        inventory: &'a Inventory,
    ) -> Self {
        let with_uid = |key: &&'a ObjectKey| Some((inventory.get(key)?.uid.as_deref()?, *key));
        Self(declared.iter().filter_map(with_uid).collect())
    }

    pub(in crate::plan) fn of(&self, candidate: Candidate<'_>) -> Option<Keep> {
        let key = *self.0.get(candidate.live.uid.as_str())?;
        Some(Keep::Alias(key.clone()))
    }
}
