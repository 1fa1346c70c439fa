//! Follows a target's members between operations. The work is by event, not by member.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::{Arc, OnceLock},
};

use futures::future::OptionFuture;
use tokio::time::{Instant, sleep_until};

use super::Target;
use crate::{
    Health, HealthSummary, Member, ObjectKey,
    blocking::run_over,
    inventory::{Entry, InventoryFollower, Membership},
    live::Live,
    plan::{has_drifted, scope_violation},
};

/// Why a target wants attention.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WakeCause {
    /// [`Target::health`] or [`Target::drift`] has changed.
    Health,
    /// A member may have drifted: call [`Target::repair`].
    Drift,
    /// A prune or a hand-over that was waiting may go on: repeat the last sync or removal.
    Prune,
    /// Someone has deleted or restored the inventory: call [`Target::check_inventory`].
    Inventory,
}

/// The members that are not in order, and what the caller has not been told yet.
#[derive(Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "independent notices")]
pub(super) struct PendingChanges {
    unready: BTreeMap<ObjectKey, Health>,
    /// It holds until all members are judged again, as they are when one joins or leaves.
    roster: OnceLock<Arc<[Member]>>,
    pub(super) drift_candidates: BTreeSet<ObjectKey>,
    /// The drift candidates that were announced, and not checked since.
    pub(super) announced: HashSet<ObjectKey>,
    pub(super) waits_for_others: bool,
    pub(super) waits_for_health: bool,
    /// An operation has found the cluster without the inventory and without any member.
    pub(super) was_emptied: bool,
    /// The retired members that are gone or no longer ours, and were announced.
    departed: HashSet<ObjectKey>,
    prune_due: bool,
    pub(super) health_changed: bool,
    /// The Jobs that have ended, and are still without their TTL.
    pub(super) ended_jobs: BTreeSet<ObjectKey>,
    /// The view's staleness was announced.
    refresh_announced: bool,
}

impl Target {
    /// Waits until there is something to do or to report. Cancel-safe. Each change is returned once.
    pub async fn changed(&mut self) -> WakeCause {
        loop {
            let now = Instant::now();
            if let Some(change) = self.next_change(now) {
                return change;
            }
            let deadlines = [self.drift_log.next_deadline(now), self.neighbours.deadline];
            let deadline = deadlines.into_iter().flatten().min();
            let inventories = self.neighbours.inventories.as_ref();
            // Most targets wait for neither, and need no room for them.
            let deadline = deadline.map(|at| Box::pin(sleep_until(at)));
            let waits = self.pending.waits_for_others;
            let others = waits.then(|| Box::pin(self.claims.changed()));
            tokio::select! {
                () = self.view.subscriber.woken() => {}
                Some(()) = OptionFuture::from(inventories.map(InventoryFollower::woken)) => {}
                Some(()) = OptionFuture::from(deadline) => {}
                Some(_) = OptionFuture::from(others) => self.pending.prune_due = true,
            }
        }
    }

    /// The state of the declared members.
    pub fn health(&self) -> HealthSummary {
        let mut unready = self.unready();
        unready.sort_by_key(|member| match member.health {
            Health::Failed(_) => 0,
            Health::Progressing(_) => 1,
            _ => 2,
        });
        let declared = self
            .inventory
            .entries()
            .values()
            .filter(|entry| entry.membership == Membership::Declared);
        HealthSummary {
            total: declared.count(),
            unready,
        }
    }

    /// The declared members, each with its state. While all are ready, it is the same list.
    pub fn members(&self) -> Arc<[Member]> {
        let (roster, unready) = (
            self.pending.roster.get_or_init(|| self.roster()),
            self.unready(),
        );
        if unready.is_empty() {
            return Arc::clone(roster);
        }
        let mut unready = unready.into_iter().peekable();
        let members = roster.iter().map(|member| {
            let known = unready.next_if(|it| it.key == member.key);
            known.unwrap_or_else(|| member.clone())
        });
        members.collect()
    }

    /// The declared members, with those that are followed taken for ready.
    fn roster(&self) -> Arc<[Member]> {
        let (entries, bounds) = (self.inventory.entries(), self.view.cluster.bounds());
        let members = entries.iter().filter_map(|(key, entry)| {
            self.member(key, entry, || {
                match scope_violation(key, &self.policy, bounds) {
                    Some(_) => self.health_of(key, entry),
                    None => Health::Ready,
                }
            })
        });
        run_over(entries.len(), || members.collect())
    }

    /// The declared members that are not ready, in the order of their keys.
    fn unready(&self) -> Vec<Member> {
        let changed = self.view.subscriber.peek_changed();
        let mut to_check: BTreeSet<_> = self.pending.unready.keys().chain(&changed).collect();
        if self.view.subscriber.peek_all_changed() {
            to_check.extend(self.inventory.entries().keys());
        }
        let members = to_check.into_iter().filter_map(|key| {
            let entry = self.inventory.get(key)?;
            self.member(key, entry, || self.health_of(key, entry))
        });
        members.filter(|it| it.health != Health::Ready).collect()
    }

    /// The objects of the inventory that are no longer declared: held, kept, or being deleted.
    pub fn retired(&self) -> Vec<ObjectKey> {
        let retired = self
            .inventory
            .entries()
            .iter()
            .filter(|(_, entry)| entry.membership != Membership::Declared);
        retired.map(|(key, _)| key.clone()).collect()
    }

    /// The objects that were deleted, and whose finalizers have not finished.
    pub fn terminating(&self) -> Vec<ObjectKey> {
        let retired = self
            .inventory
            .entries()
            .iter()
            .filter(|(_, entry)| entry.membership == Membership::Pruning);
        let retired = retired.filter(|(key, entry)| {
            self.view
                .live(key, &entry.version)
                .is_some_and(|live| live.terminating)
        });
        let terminating = self
            .terminating
            .iter()
            .filter(|(key, version)| self.view.live(key, version).is_some());
        let keys: BTreeSet<_> = retired
            .map(|(key, _)| key)
            .chain(terminating.map(|(key, _)| key))
            .collect();
        keys.into_iter().cloned().collect()
    }

    /// Waits until [`Self::terminating`] is empty. Cancel-safe.
    pub async fn pruned(&mut self) {
        while !self.terminating().is_empty() {
            self.view.subscriber.woken().await;
        }
    }

    fn member(
        &self,
        key: &ObjectKey,
        entry: &Entry,
        health: impl FnOnce() -> Health,
    ) -> Option<Member> {
        (entry.membership == Membership::Declared).then(|| Member {
            key: key.clone(),
            version: entry.version.clone(),
            health: health(),
            rule: self.view.rule(key).name(),
            timeout: entry.timeout().unwrap_or(self.policy.timeout),
        })
    }

    fn health_of(&self, key: &ObjectKey, entry: &Entry) -> Health {
        if !self.policy.wait {
            self.view.stop_following(key);
            return Health::Ready;
        }
        match self.view.health(key, entry) {
            // It was good enough for a healthy release, so the time does not run against it.
            Health::NoStatus(why) if !self.is_new_without_status(entry) => Health::Unknown(why),
            // A person has it in hand, so it is no reason to fail the release, nor to pass it.
            Health::Failed(why) | Health::Progressing(why) if self.policy.pauses(key) => {
                Health::Unknown(why)
            }
            health => health,
        }
    }

    fn is_new_without_status(&self, entry: &Entry) -> bool {
        let healthy_at = self.record().last_healthy().and_then(|it| it.applied_at);
        entry.awaits_status_since.as_deref().copied() > healthy_at
    }

    pub(super) fn live(&self, key: &ObjectKey) -> Option<Arc<Live>> {
        self.view.live(key, &self.inventory.get(key)?.version)
    }

    pub(super) fn is_paused(&self, key: &ObjectKey, now: Instant) -> bool {
        self.drift_log.is_paused(
            key,
            self.live(key)
                .as_ref()
                .map(|live| live.resource_version.as_str()),
            now,
        )
    }

    fn next_change(&mut self, now: Instant) -> Option<WakeCause> {
        let is_touched = self
            .neighbours
            .inventories
            .as_ref()
            .is_some_and(|follower| {
                let is_own = |name: &String| self.inventory.secrets().any(|own| own == *name);
                follower.take_touched().iter().any(is_own)
                    | follower.has_missed(self.inventory.secrets())
            });
        if std::mem::take(&mut self.pending.was_emptied) || is_touched {
            return Some(WakeCause::Inventory);
        }
        self.reassess_changed();
        let is_over = self.neighbours.deadline.take_if(|at| *at <= now).is_some();
        let is_healthy =
            self.pending.unready.is_empty() && std::mem::take(&mut self.pending.waits_for_health);
        self.pending.prune_due |= is_over || is_healthy;
        let PendingChanges {
            drift_candidates,
            announced,
            ..
        } = &self.pending;
        let due = drift_candidates
            .iter()
            .filter(|key| !announced.contains(key) && !self.is_paused(key, now));
        let due: Vec<_> = due.cloned().collect();
        let pending = &mut self.pending;
        let refresh = !std::mem::replace(&mut pending.refresh_announced, self.view_is_stale)
            && self.view_is_stale;
        if refresh || !due.is_empty() {
            pending.announced.extend(due);
            Some(WakeCause::Drift)
        } else if std::mem::take(&mut pending.prune_due) {
            Some(WakeCause::Prune)
        } else {
            std::mem::take(&mut pending.health_changed).then_some(WakeCause::Health)
        }
    }

    pub(super) fn reassess_changed(&mut self) {
        if self.view.subscriber.take_all_changed() {
            let members: Vec<_> = self.inventory.entries().keys().cloned().collect();
            run_over(members.len(), || {
                for key in &members {
                    self.reassess(key);
                }
            });
        }
        for key in self.view.subscriber.take_changed() {
            self.reassess(&key);
        }
        let PendingChanges {
            drift_candidates,
            health_changed,
            ..
        } = &mut self.pending;
        *health_changed |= self
            .drift_log
            .close(|key| drift_candidates.contains(key), Instant::now());
    }

    pub(super) fn reassess_all(&mut self) {
        self.pending.roster.take();
        self.reassess_with(self.inventory.entries().keys().cloned().collect());
    }

    /// Judges the members `known`, and those that were not in order or have changed.
    pub(super) fn reassess_with(&mut self, mut known: Vec<ObjectKey>) {
        let PendingChanges {
            unready,
            drift_candidates,
            announced,
            departed,
            ..
        } = &mut self.pending;
        announced.clear();
        let pending = unready.keys().chain(&*drift_candidates).chain(&*departed);
        known.extend(pending.cloned());
        run_over(known.len(), || {
            for key in &known {
                self.reassess(key);
            }
        });
        self.reassess_changed();
    }

    pub(super) fn reassess(&mut self, key: &ObjectKey) {
        self.note_job_outcome(key);
        let (live, label) = (self.live(key), self.inventory.label());
        let entry = self
            .inventory
            .get(key)
            .filter(|_| scope_violation(key, &self.policy, self.view.cluster.bounds()).is_none());
        let health = match entry {
            Some(entry) if entry.membership == Membership::Declared => self.health_of(key, entry),
            _ => {
                self.view.stop_following(key);
                Health::Ready
            }
        };
        let drifted = entry
            .is_some_and(|entry| has_drifted(entry, live.as_deref(), label, self.policy.drift));
        let pending = &mut self.pending;
        pending.health_changed |= match health {
            Health::Ready => pending.unready.remove(key).is_some(),
            health => pending.unready.insert(key.clone(), health.clone()) != Some(health),
        };
        if drifted {
            pending.drift_candidates.insert(key.clone());
        } else {
            pending.drift_candidates.remove(key);
            pending.announced.remove(key);
        }
        let has_left = entry.is_some_and(|entry| {
            entry.membership != Membership::Declared
                && live.as_ref().map_or_else(
                    || self.view.sees(key, &entry.version),
                    |live| !entry.proves(live, label),
                )
        });
        let is_in_order = self.inventory.get(key).is_none()
            || (entry.is_some_and(Entry::is_confirmed_member)
                && live
                    .as_ref()
                    .is_some_and(|it| it.belongs_to(label) && !it.terminating)
                && !drifted);
        if !is_in_order {
            self.inventory.unsettle();
        }
        if !has_left {
            pending.departed.remove(key);
        } else if pending.departed.insert(key.clone()) {
            pending.prune_due = true;
        }
    }
}
