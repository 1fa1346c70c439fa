//! CRDs that several charts bring. As under Helm, the first to install one has it.

use super::{Facts, Placed, adopt::Adopter};
use crate::{Action, Adopt, ObjectKey, ObjectOutcome, fields::WHOLE_OBJECT};

/// Says to whom the CRD `key` is left, unless the set may write it.
pub(crate) fn left_to_owner(key: &ObjectKey, facts: Facts<'_>) -> Option<ObjectOutcome> {
    let live = facts.observed.get(key)?.as_deref().ok()?;
    let mut adopter = facts.adopter();
    if live.owner.is_some() && adopter.adopt == Adopt::Always {
        adopter = Adopter {
            adopt: Adopt::Unowned,
            ..adopter
        };
    }
    let conflict = adopter.admit(key, facts.inventory.get(key), live).err()?;
    let note = format!("left to {}", conflict.owner());
    Some(ObjectOutcome::new(key, Action::Unchanged).noting(note))
}

/// Has the CRDs `shared` created when they are missing, and otherwise left as they are.
pub(crate) fn only_create(placed: &mut [Placed], shared: &[ObjectKey]) {
    for crd in placed.iter_mut().filter(|it| shared.contains(&it.key)) {
        crd.ignored.push(WHOLE_OBJECT.to_owned());
    }
}
