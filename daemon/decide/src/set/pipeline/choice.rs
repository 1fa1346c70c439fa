//! Whether one wave keeps its release, or takes another.

use std::collections::BTreeSet;

use jiff::Timestamp;
use lockstep_api::{ApprovalSubject, Reason, RootSyncSet, WaveApproval};

use super::{
    history::{self, WaveHistory},
    order::{Placed, ReleaseOrder},
};
use crate::{rollout::Outlook, targets::Release};

/// What a wave is to want.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Choice {
    /// A release that it has begun.
    Finish(Placed),
    /// One that has passed the waves before.
    Take(Placed),
    /// It has none to work on, and waits for that of the wave before.
    Wait,
}

/// All that goes into the choice of one wave.
pub(super) struct Situation<'s, 'a, R> {
    pub(super) set: &'s RootSyncSet,
    pub(super) waves: &'s [WaveHistory<'a, R>],
    /// Which of them chooses.
    pub(super) position: usize,
    pub(super) order: &'s ReleaseOrder,
    pub(super) newest: &'s Placed,
    /// The release that it has begun, and how that goes.
    pub(super) begun: Option<(&'s Placed, &'s Outlook)>,
    /// It has moved on from the releases up to here.
    pub(super) left: Option<Timestamp>,
    /// The releases that cannot be built again.
    pub(super) lost: &'s BTreeSet<String>,
    /// Whether another set takes what has passed the last wave.
    pub(super) is_followed: bool,
}

impl<R: Release> Situation<'_, '_, R> {
    /// The choice, and the releases that the wave could take, the latest first.
    pub(super) fn choose(&self) -> (Choice, Vec<Placed>) {
        let wave = &self.waves[self.position];
        let is_open = |it: &Placed| {
            wave.is_before(it, self.order)
                && Some(it.order) > self.left
                && !self.order.is_withdrawn(it.order)
                && !self.lost.contains(&it.id)
                && !wave.is_done_with(&it.id, self.order)
        };
        let cleared = history::cleared(&self.waves[..self.position], self.order);
        let is_first = cleared.is_none();
        let (mut offered, interrupted) = if let Some(cleared) = cleared {
            let offered: Vec<_> = cleared
                .iter()
                .map(|it| it.placed())
                .filter(is_open)
                .collect();
            let running = wave.unfinished().map(|(it, _)| &it.release.id);
            let interrupted = offered.iter().find(|it| Some(&it.id) == running).cloned();
            (offered, interrupted)
        } else {
            (
                vec![self.newest.clone()],
                wave.interrupted().filter(is_open),
            )
        };
        let own = self.begun.filter(|(it, _)| is_open(it));
        let own = own.or(interrupted.as_ref().map(|it| (it, &Outlook::Unknown)));
        offered.retain(|it| {
            let is_later = own.is_none_or(|(own, _)| it.order > own.order && it.id != own.id);
            is_later && (is_first || !self.set.rejects(&it.id))
        });
        let approved = offered.iter().find(|it| self.is_approved(it));
        let choice = match (own, approved.or(offered.first())) {
            (Some((own, outlook)), Some(next)) if self.finishes(own, outlook, next) => {
                Choice::Finish(own.clone())
            }
            (_, Some(next)) => Choice::Take(next.clone()),
            (Some((own, _)), None) => Choice::Finish(own.clone()),
            (None, None) => Choice::Wait,
        };
        (choice, offered)
    }

    fn is_approved(&self, release: &Placed) -> bool {
        let wave = self.set.spec.rollout.waves.get(self.position);
        wave.filter(|it| it.approval == WaveApproval::Manual)
            .is_none_or(|wave| {
                let subject = ApprovalSubject::Wave(wave.name.clone());
                self.set.approved(&subject).any(|id| id == release.id)
            })
    }

    /// Whether the wave goes on with its `own` release, although it could take the `next`.
    fn finishes(&self, own: &Placed, outlook: &Outlook, next: &Placed) -> bool {
        let wave = &self.waves[self.position];
        match outlook {
            // Once they have noted the rejection, they leave it whatever holds up the next.
            Outlook::Failed(why) => why.reason == Reason::RolledBack && wave.has_to_reject(&own.id),
            _ if !self.is_approved(next) && *outlook != Outlook::Passed => true,
            _ if self.changes_nothing(own, next) || self.skips(own, next) => false,
            Outlook::Replaceable | Outlook::Retrying(_) => false,
            Outlook::Unknown => true,
            Outlook::Advancing => self.position + 1 < self.waves.len() || self.is_followed,
            Outlook::Soaking => self.is_awaited(own),
            // Until an inventory says so, the next wave would not know.
            Outlook::Passed => wave.witnesses().next().is_some(),
        }
    }

    /// Whether `next` is the newest release, and has for this wave just what `own` has. Its soak then
    /// goes on for that.
    fn changes_nothing(&self, own: &Placed, next: &Placed) -> bool {
        let mut targets = self.waves[self.position].targets.iter();
        next.id == self.newest.id
            && targets.all(|(_, target)| {
                let current = target.record().and_then(|it| it.current());
                let wanted = target.wanted.release().filter(|it| it.id() == own.id);
                let has = wanted
                    .map(R::digest)
                    .or(current.map(|it| &*it.release.input_digest));
                has.is_some() && has == target.newest.release().map(R::digest)
            })
    }

    /// Whether a person wants a release ahead of `own`, and `next` has that.
    fn skips(&self, own: &Placed, next: &Placed) -> bool {
        self.set.approved(&ApprovalSubject::Skip).any(|id| {
            let order = self.order.of(id);
            id == next.id || order.is_some_and(|it| own.order < it && it <= next.order)
        })
    }

    /// Whether anything depends on `own` passing this wave.
    fn is_awaited(&self, own: &Placed) -> bool {
        let later = self.waves[self.position + 1..].iter();
        let mut later = later.filter(|it| !it.is_vacant).peekable();
        let wave = self.set.spec.rollout.waves.get(self.position);
        let has_checks = wave.is_some_and(|it| !it.checks.is_empty());
        if later.peek().is_none() {
            return has_checks || self.is_followed;
        }
        later.any(|wave| {
            wave.running().is_none_or(|(it, _)| it.release.id != own.id)
                && wave.position(self.order) < Some(own.order)
        })
    }
}
