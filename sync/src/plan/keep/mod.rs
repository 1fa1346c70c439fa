//! The refusals to delete. Each is a variant of [`Keep`], and has a file and a test.

mod alias;
mod disabled;
mod in_use;
mod marked;
mod moved;
mod not_ours;
mod out_of_scope;
mod superseded;
mod system;

pub(super) use alias::Aliases;
pub(crate) use in_use::contains;
pub(super) use in_use::in_use;
pub(crate) use not_ours::unless_ours;
pub(super) use out_of_scope::out_of_scope;
pub(crate) use out_of_scope::protected;
pub(crate) use superseded::superseded;
pub(crate) use system::is_system_namespace;

use super::{Facts, Keep, PruneCause, PruneContext};
use crate::{ObjectKey, inventory::Entry, live::Live};

/// A member that is no longer declared, and still exists.
#[derive(Clone, Copy)]
pub(crate) struct Candidate<'a> {
    pub(crate) key: &'a ObjectKey,
    pub(crate) entry: &'a Entry,
    pub(crate) live: &'a Live,
    pub(crate) label: &'a str,
}

/// The reasons that lie in the object itself, and so are checked again if it changes.
pub(crate) fn by_its_state(candidate: Candidate<'_>) -> Option<Keep> {
    marked::marked(candidate).or_else(|| out_of_scope::unselected(candidate))
}

/// The first reason to keep an object that is proven ours.
pub(super) fn by_rule(
    candidate: Candidate<'_>,
    context: &PruneContext,
    cause: PruneCause,
    facts: Facts<'_>,
) -> Option<Keep> {
    disabled::paused(candidate.key, facts.policy)
        .or_else(|| marked::non_member(candidate, facts))
        .or_else(|| disabled::disabled(cause, facts.policy))
        .or_else(|| moved::declared_elsewhere(candidate, context, facts.claims))
        .or_else(|| by_its_state(candidate))
        .or_else(|| system::system_namespace(candidate.key, context, facts))
        .or_else(|| out_of_scope::protected(candidate.key, facts.policy))
        .or_else(|| moved::awaiting_sibling(candidate, cause, facts.claims))
        .or_else(|| {
            context
                .superseded
                .contains(candidate.key)
                .then_some(Keep::Superseded)
        })
}
