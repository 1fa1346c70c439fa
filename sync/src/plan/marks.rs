//! The objects of a release that other tools' marks keep from being members.

use super::placed::refusal;
use crate::{Desired, Error, Object, Reason, object::NAMESPACE_SELECTOR};

/// Those that are left alone, and those of the release's steps.
pub(crate) fn non_members(desired: &Desired) -> Vec<Object> {
    let objects = desired.objects.iter();
    let marked = objects.filter(|it| it.is_unmanaged());
    marked.chain(&*desired.non_members).cloned().collect()
}

/// Refuses those that would be applied to one namespace, and are meant for several.
pub(crate) fn unsupported(objects: &[Object]) -> Vec<Error> {
    let selecting = objects.iter().filter(|object| {
        let directives = object.directives();
        directives.has_namespace_selector && !directives.local
    });
    let refuse = |object: &Object| {
        let problem = format!(
            "the annotation {NAMESPACE_SELECTOR} is not supported; declare the object in each namespace"
        );
        refusal(Reason::Invalid, object.key(), object, &problem)
    };
    selecting.map(refuse).collect()
}
