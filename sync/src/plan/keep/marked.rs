//! An object that is marked not to be pruned, in our spelling or another tool's, is let go.

use super::{Candidate, Facts, Keep};

pub(super) fn marked(candidate: Candidate<'_>) -> Option<Keep> {
    let in_manifest = candidate.entry.marked.then_some("in its last manifest");
    candidate.live.keep_mark.or(in_manifest).map(Keep::Marked)
}

/// The release still has its manifest, with a mark that says to leave it alone, or for a step.
pub(super) fn non_member(candidate: Candidate<'_>, facts: Facts<'_>) -> Option<Keep> {
    let mut objects = facts.non_members.iter();
    let object = objects.find(|it| it.is(candidate.key, &facts.policy.namespace))?;
    Some(
        object
            .directives()
            .unmanaged
            .map_or(Keep::NonMember, Keep::Marked),
    )
}
