//! Lets a member be repaired that now builds differently from the same input, as it may after an
//! upgrade of Lockstep or Helm. It is written only if it drifts.

use std::sync::Arc;

use lockstep_sync::{AppliedManifests, Object};

use crate::objects::BuiltObjects;

/// The members of a release that is `applied` in full, if any of them stands in for its manifest.
/// `is_steady` tells whether the one at a position comes out the same in each build.
pub(crate) fn members(
    objects: &BuiltObjects,
    applied: &AppliedManifests,
    is_steady: impl Fn(usize) -> bool,
) -> Option<Arc<[Object]>> {
    let applied = |member: &Object| applied.of(member.key(), &objects.namespace);
    // No repair creates these, such as a ConfigMap whose name now has another hash.
    let absent = objects
        .members
        .iter()
        .filter(|it| applied(it).is_none() && !it.is_unmanaged());
    let absent: Vec<_> = absent.map(|it| it.key().name.as_str()).collect();
    let stand_in = |index, member: &Object| {
        let digest = applied(member).filter(|it| *it != member.digest())?;
        // A chart or a function may make one from the time, which two renderings do not show.
        let may_change_password = member.key().kind.as_pair() == ("", "Secret")
            && (objects.are_from_function()
                || objects.charts().iter().any(|it| it.has(member.origin())));
        let needs_absent = absent.iter().any(|name| member.text().contains(name));
        (!may_change_password && !needs_absent && is_steady(index))
            .then(|| member.standing_in_for(digest))
    };
    let mut members = None;
    for (index, member) in objects.members.iter().enumerate() {
        if let Some(stand_in) = stand_in(index, member) {
            members.get_or_insert_with(|| objects.members.to_vec())[index] = stand_in;
        }
    }
    members.map(Arc::from)
}
