//! A desired object with its identity and its stage on one cluster.

use crate::{
    Error, Object, ObjectKey, Reason,
    inventory::{Entry, Membership},
};

/// A desired object on one cluster.
#[derive(Debug, Clone)]
pub(crate) struct Placed {
    pub(crate) key: ObjectKey,
    pub(crate) object: Object,
    pub(crate) stage: u32,
    /// Its sync wave, once that agrees with what it needs.
    pub(crate) wave: i32,
    /// The objects of the release without which the server would reject this one.
    pub(crate) needs: Vec<ObjectKey>,
    /// The paths, and the [managers](crate::fields::of_manager), that are left alone once it exists.
    pub(crate) ignored: Vec<String>,
}

impl Placed {
    /// Brings the parts of an entry up to date that need no write.
    pub(crate) fn describe(&self, entry: &mut Entry) {
        // It is never updated, but is made from its latest manifest when it has been deleted.
        if self.object.directives().create_only && entry.is_create_only() && entry.digest.is_some()
        {
            entry.digest = Some(self.object.digest());
        }
        entry.stage = self.stage;
        entry.membership = Membership::Declared;
        (entry.unproven, entry.inherited) = (false, false);
        entry.ignored.clone_from(&self.ignored);
        entry.marked = self.object.properties().marked;
        entry.expires = self.object.expires();
        entry.timeout_seconds = self
            .object
            .directives()
            .timeout
            .map(|timeout| timeout.as_secs());
    }
}

pub(super) fn refusal(reason: Reason, key: &ObjectKey, object: &Object, problem: &str) -> Error {
    Error::about(
        reason,
        "apply",
        key,
        format_args!("{problem} ({})", object.origin()),
    )
}
