//! Lets a member be repaired that now builds differently from the same input, as it may after an
//! upgrade of Lockstep, Helm or a function. It is written only if it drifts.

use std::sync::Arc;

use lockstep_sync::{AppliedManifests, Object};

use crate::objects::BuiltObjects;

/// The members of a release that is `applied` in full, if any of them stands in for its manifest.
pub(crate) fn members(
    objects: &BuiltObjects,
    applied: &AppliedManifests,
    is_steady: impl Fn(&Object) -> bool,
) -> Option<Arc<[Object]>> {
    let applied = |member: &Object| applied.of(member.key(), &objects.namespace);
    // No repair creates these, such as a ConfigMap whose name now has another hash.
    let absent = objects.members.iter().filter(|it| applied(it).is_none());
    let absent: Vec<_> = absent.map(|it| it.key().name.as_str()).collect();
    let stand_in = |member: &Object| {
        let digest = applied(member).filter(|it| *it != member.digest())?;
        let may_change_password =
            member.key().kind.as_pair() == ("", "Secret") && objects.may_be_made_up(member);
        let needs_absent = absent.iter().any(|name| member.text().contains(name));
        (!may_change_password && !needs_absent && is_steady(member))
            .then(|| member.standing_in_for(digest))
    };
    let mut members = None;
    for (index, member) in objects.members.iter().enumerate() {
        if let Some(stand_in) = stand_in(member) {
            members.get_or_insert_with(|| objects.members.to_vec())[index] = stand_in;
        }
    }
    members.map(Arc::from)
}
