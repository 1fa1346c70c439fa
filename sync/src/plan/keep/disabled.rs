//! With pruning off, members stay tracked, so that turning it on later still removes them.

use super::Keep;
use crate::{ObjectKey, Policy, plan::PruneCause};

pub(super) fn disabled(cause: PruneCause, policy: &Policy) -> Option<Keep> {
    (cause == PruneCause::Release && !policy.prune.enabled).then_some(Keep::Disabled)
}

/// A person has paused the object.
pub(super) fn paused(key: &ObjectKey, policy: &Policy) -> Option<Keep> {
    policy.pauses(key).then_some(Keep::Paused)
}
