//! Objects whose kind the cluster lacks, where the rest of the release may bring it.
//!
//! With no sign of that, a missing kind is a mistake, and refuses the whole release.

use super::placed::refusal;
use crate::{
    Action, Error, Object, ObjectKey, ObjectOutcome, Reason,
    cluster::discovery::{Kinds, Served},
    inventory::Inventory,
};

/// An object that is left for a second pass, when the kind that it waits for is served.
#[derive(Debug, Clone)]
pub(crate) struct Postponed {
    /// As it is written, unless it is a member.
    pub(crate) key: ObjectKey,
    pub(crate) object: Object,
    action: Action,
    /// Otherwise it only depends on an object that does.
    lacks_kind: bool,
}

impl Postponed {
    pub(crate) fn outcome(&self) -> ObjectOutcome {
        ObjectOutcome::new(&self.key, self.action)
            .noting("not validated: it waits for a kind that the release may bring")
    }

    pub(crate) fn error(&self) -> Option<Error> {
        let problem = format!("the cluster has no kind {} yet", self.key.kind);
        self.lacks_kind
            .then(|| refusal(Reason::UnknownKind, &self.key, &self.object, &problem))
    }
}

/// The objects that have to wait, and all that depend on them or are of later waves.
pub(crate) fn postpone(
    objects: &[Object],
    kinds: &Kinds,
    inventory: &Inventory,
    namespace: &str,
) -> Vec<Postponed> {
    let applied = || objects.iter().filter(|object| !object.directives().local);
    let lacks_kind = |object: &Object| {
        let kind = &object.key().kind;
        kind.group.contains('.') && matches!(kinds.get(kind, object.version()), Served::Nowhere)
    };
    let has_installer = applied().any(|object| object.properties().may_define_kinds);
    let mut waiting: Vec<_> = applied()
        .filter(|object| {
            let directives = object.directives();
            (has_installer || directives.may_lack_kind || !directives.depends_on.is_empty())
                && lacks_kind(object)
        })
        .collect();
    let mut next = 0;
    while let Some(&awaited) = waiting.get(next) {
        for object in applied() {
            let mut dependencies = object.directives().depends_on.iter();
            if dependencies.any(|key| awaited.lands_on(key, namespace))
                && !waiting.contains(&object)
            {
                waiting.push(object);
            }
        }
        next += 1;
    }
    if let Some(first) = waiting.iter().map(|it| it.wave()).min() {
        waiting.retain(|it| it.wave() == first);
        waiting.extend(applied().filter(|it| it.wave() > first));
    }
    let postponed = waiting.into_iter().map(|object| {
        let own = object.key();
        let keys =
            [Some(own.namespace.as_deref().unwrap_or(namespace)), None].map(|it| own.within(it));
        let member = keys
            .into_iter()
            .find_map(|key| Some((inventory.get(&key)?, key)));
        let action = match &member {
            Some((entry, _)) if !lacks_kind(object) && entry.digest == Some(object.digest()) => {
                Action::Unchanged
            }
            Some(_) if !lacks_kind(object) => Action::Configured,
            _ => Action::Created,
        };
        Postponed {
            key: member.map_or_else(|| own.clone(), |(_, key)| key),
            object: object.clone(),
            action,
            lacks_kind: lacks_kind(object),
        }
    });
    postponed.collect()
}
