//! Which desired objects are sent: those whose manifest or whose fingerprint differs.

use std::{collections::HashSet, sync::Arc};

use super::{
    ChangeSet, Facts, Placed,
    adopt::{Adopter, Conflict},
    handover::{Handover, Released},
    place::ignored_by_rule,
};
use crate::{
    Action, Drift, DriftMode, DriftState, Error, Object, ObjectKey, Policy, Reason,
    cluster::discovery::Served,
    inventory::{Entry, Membership},
    live::Live,
    object::resource::Resource,
};

#[derive(Debug, Clone)]
pub(crate) struct Write {
    pub(crate) placed: Placed,
    pub(crate) resource: Arc<Resource>,
    pub(crate) cause: Cause,
    /// What was observed. `None` may also be an object that belongs to no set.
    pub(crate) live: Option<Arc<Live>>,
    /// What other members have to give up first.
    pub(crate) takes: Vec<Handover>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The manifest is new or changed.
    Release,
    /// The live object changed.
    Drift,
    /// The live object changed, and is only to be compared.
    Check,
}

impl Write {
    /// Whether a change to an immutable field has the object deleted and created.
    pub(crate) fn may_recreate(&self, policy: &Policy) -> bool {
        let own = self.placed.object.directives().recreate;
        own.unwrap_or(policy.recreate)
    }

    pub(crate) fn expected(&self) -> Action {
        match (self.cause, &self.live) {
            (Cause::Release, None) => Action::Created,
            (Cause::Release, Some(_)) => Action::Configured,
            (Cause::Drift, _) => Action::Repaired,
            (Cause::Check, _) => Action::Unchanged,
        }
    }
}

/// Whether a member may no longer be what we applied. Only an apply can tell for sure.
pub(crate) fn has_drifted(
    entry: &Entry,
    live: Option<&Live>,
    label: &str,
    mode: DriftMode,
) -> bool {
    if mode == DriftMode::Disabled
        || entry.membership != Membership::Declared
        || entry.digest.is_none()
    {
        return false;
    }
    let Some(live) = live else {
        return !entry.expires || entry.uid.is_none();
    };
    if live.terminating {
        return false;
    }
    let edited =
        live.fingerprint != entry.fingerprint || (mode == DriftMode::Strict && live.edited_by_hand);
    !live.belongs_to(label)
        || entry.uid.as_ref() != Some(&live.uid)
        || (edited && !entry.is_create_only())
}

/// Plans the writes of a release. With `applied`, this very release was applied in full before, so
/// a manifest that differs all the same (a chart's random value) is no reason to write.
pub(crate) fn plan_writes(placed: Vec<Placed>, applied: bool, facts: Facts<'_>) -> ChangeSet {
    let mut changes = ChangeSet::default();
    for placed in placed {
        let entry = facts.inventory.get(&placed.key);
        let live = facts
            .observed
            .get(&placed.key)
            .and_then(|live| live.as_deref().ok());
        let cause = match entry {
            // Our own last write or deletion may have happened without our seeing it.
            Some(entry) if entry.unconfirmed || entry.membership == Membership::Pruning => {
                Some(Cause::Release)
            }
            Some(entry) if entry.membership == Membership::Declared && entry.digest.is_some() => {
                let same = placed.object.counts_as(entry.digest);
                let left_alone = placed.object.directives().create_only
                    && entry.is_create_only()
                    && entry.version == placed.object.version()
                    && live.is_some_and(|live| entry.proves(live, facts.inventory.label()));
                // A move to another set and back is no drift, so it holds in every drift mode.
                let is_back = live.is_some_and(|live| facts.adopter().is_let_go(&placed.key, live));
                match (same, entry.ignored == placed.ignored) {
                    (true, true) if is_back => Some(Cause::Release),
                    (true, true) => drift_cause(&placed.key, entry, live, facts),
                    // A stand-in is not written for that.
                    (true, false) if applied && entry.digest != Some(placed.object.digest()) => {
                        drift_cause(&placed.key, entry, live, facts)
                    }
                    (false, _) if left_alone => None,
                    (false, _) if applied => {
                        changes.overlooks_differences = true;
                        let is_read = !matches!(facts.observed.get(&placed.key), Some(Err(_)));
                        if is_read && drift_cause(&placed.key, entry, live, facts).is_some() {
                            let state = DriftState::NotReproducible;
                            let drift = Drift::unexplained(&placed.key, live.is_none(), state);
                            changes.not_reproducible.push(drift);
                        }
                        None
                    }
                    _ => Some(Cause::Release),
                }
            }
            Some(entry) if live.is_some_and(|live| is_intact(entry, &placed, live, facts)) => None,
            _ => Some(Cause::Release),
        };
        changes.add(placed, cause, facts);
    }
    changes.writes.sort_by_key(|write| write.placed.stage);
    changes
}

/// Whether a retired member that is declared again is still just as it was applied.
fn is_intact(entry: &Entry, placed: &Placed, live: &Live, facts: Facts<'_>) -> bool {
    entry.digest == Some(placed.object.digest())
        && entry.ignored == placed.ignored
        && entry.fingerprint == live.fingerprint
        && entry.proves(live, facts.inventory.label())
        && !live.terminating
}

/// A member that may have drifted.
#[derive(Debug, Clone)]
pub(crate) struct DriftCandidate {
    pub(crate) key: ObjectKey,
    pub(crate) version: String,
    /// The manifest that was applied, if it is at hand.
    pub(crate) object: Option<Object>,
}

/// Plans the repair of `suspects`. Also returns those that drifted and lack their manifest.
pub(crate) fn plan_repair(
    drift_candidates: &[DriftCandidate],
    facts: Facts<'_>,
) -> (ChangeSet, HashSet<ObjectKey>) {
    let (mut changes, mut not_reproducible) = (ChangeSet::default(), HashSet::new());
    for DriftCandidate { key, object, .. } in drift_candidates.iter().cloned() {
        let Some(entry) = facts.inventory.get(&key) else {
            continue;
        };
        let live = facts
            .observed
            .get(&key)
            .and_then(|live| live.as_deref().ok());
        let Some(cause) = drift_cause(&key, entry, live, facts) else {
            continue;
        };
        let Some(object) = object else {
            not_reproducible.insert(key);
            continue;
        };
        let mut ignored = entry.ignored.clone();
        ignored.extend(
            ignored_by_rule(&key, &facts.policy.ignore)
                .filter(|path| !entry.ignored.contains(path)),
        );
        changes.add(
            Placed {
                key,
                object,
                stage: entry.stage,
                wave: 0,
                needs: Vec::new(),
                ignored,
            },
            Some(cause),
            facts,
        );
    }
    changes.writes.sort_by_key(|write| write.placed.stage);
    (changes, not_reproducible)
}

fn drift_cause(
    key: &ObjectKey,
    entry: &Entry,
    live: Option<&Live>,
    facts: Facts<'_>,
) -> Option<Cause> {
    let mode = facts.policy.drift;
    let cause = if mode == DriftMode::Report || facts.policy.pauses(key) {
        Cause::Check
    } else {
        Cause::Drift
    };
    has_drifted(entry, live, facts.inventory.label(), mode).then_some(cause)
}

impl ChangeSet {
    /// Notes what each write takes from another member, and blocks it if that one stays for now.
    pub(crate) fn plan_handovers(&mut self) {
        let mut released = Released::by_prunes(&self.prunes.steps);
        for Write {
            placed,
            live,
            cause,
            ..
        } in &self.writes
        {
            if let (Some(live), Cause::Release) = (live, cause) {
                released.by_update(&placed.key, live, &placed.object.properties().reservations);
            }
        }
        self.writes.retain_mut(|write| {
            let wanted = &write.placed.object.properties().reservations;
            let handovers = released.handovers(&write.placed.key, wanted);
            let handovers = handovers.map_err(|error| self.blocked.push(error));
            handovers.map(|all| write.takes = all).is_ok()
        });
        // Takers are written together, so none can wait for another. The dry run then rejects it.
        let takers = self.writes.iter().filter(|write| !write.takes.is_empty());
        let takers: HashSet<_> = takers.map(|write| write.placed.key.clone()).collect();
        for write in &mut self.writes {
            write.takes.retain(|it| !takers.contains(&it.holder));
        }
    }

    fn add(&mut self, placed: Placed, cause: Option<Cause>, facts: Facts<'_>) {
        let key = &placed.key;
        let is_member = facts.inventory.get(key).is_some();
        let mut block = |reason, problem: &dyn std::fmt::Display| {
            self.blocked
                .push(Error::about(reason, "apply", key, problem));
        };
        if cause == Some(Cause::Release) && facts.policy.pauses(key) {
            return block(Reason::Paused, &"it is paused");
        }
        let resource = match facts.kinds.get(&key.kind, placed.object.version()) {
            Served::At(resource) | Served::Pending(resource) => Arc::clone(resource),
            Served::Unknown(error) => {
                let error = Error::about(error.reason(), "apply", key, error);
                return self.blocked.push(error.unseen_if(is_member));
            }
            Served::Nowhere => {
                return block(
                    Reason::UnknownKind,
                    &"the cluster no longer serves its kind",
                );
            }
        };
        let live = match facts.observed.get(key).cloned().transpose() {
            Ok(live) => live,
            Err(error) => return self.blocked.push(error.unseen_if(is_member)),
        };
        if let Some(live) = &live {
            if live.terminating && cause.is_some() {
                return block(Reason::Terminating, &"it is still being deleted");
            }
            // An owner that is not a set here has no name yet: the executor looks it up.
            match facts.adopter().admit(key, facts.inventory.get(key), live) {
                Err(conflict @ Conflict::Set { took_it: true, .. }) => {
                    return self.blocked.push(conflict.about(key));
                }
                Err(conflict @ Conflict::Set { set: Some(_), .. }) => {
                    return self.refusals.push(conflict.about(key));
                }
                Ok(_) | Err(_) => {}
            }
        }
        match cause {
            Some(cause) => self.writes.push(Write {
                placed,
                resource,
                cause,
                live,
                takes: Vec::new(),
            }),
            None => self.unchanged.push(placed),
        }
    }
}

impl<'a> Facts<'a> {
    pub(super) fn adopter(self) -> Adopter<'a> {
        Adopter {
            label: self.inventory.label(),
            adopt: self.policy.adopt,
            claims: self.claims,
        }
    }
}
