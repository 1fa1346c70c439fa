//! What the inventories of each wave say of the releases that it runs and has passed.

use std::cmp::Reverse;

use jiff::Timestamp;
use lockstep_api::RootSyncSet;
use lockstep_model::{PassedRelease, ReleaseOutcome, ReleaseRecord};

use super::order::{Placed, ReleaseOrder};
use crate::{set::target::TargetFacts, targets::Release};

/// How many of a wave's clusters note that a release has passed it.
const WITNESSES: usize = 3;

/// One wave, as its inventories have it.
pub(super) struct WaveHistory<'a, R> {
    pub(super) name: &'a str,
    /// Whether it is passed over, as it is optional and has no cluster that is not paused.
    pub(super) is_vacant: bool,
    /// Its targets, each with its index among the set's.
    pub(super) targets: Vec<(usize, &'a TargetFacts<R>)>,
    /// What its clusters have noted, the latest release first, each once.
    passed: Vec<Passed<'a, R>>,
    set: &'a RootSyncSet,
}

/// A note that a release has passed a wave.
pub(super) struct Passed<'a, R> {
    pub(super) order: Timestamp,
    pub(super) note: &'a PassedRelease,
    pub(super) witness: &'a TargetFacts<R>,
}

impl<R> Passed<'_, R> {
    pub(super) fn placed(&self) -> Placed {
        Placed {
            id: self.note.release.id.clone(),
            order: self.order,
        }
    }
}

impl<'a, R: Release> WaveHistory<'a, R> {
    /// One for each wave of `set`, and last one for the clusters in none.
    pub(super) fn of_all(set: &'a RootSyncSet, targets: &[&'a TargetFacts<R>]) -> Vec<Self> {
        let rollout = &set.spec.rollout;
        let wave = |position| Self {
            name: rollout.name_of(position),
            is_vacant: rollout.waves.get(position).is_none_or(|it| it.optional),
            targets: Vec::new(),
            passed: Vec::new(),
            set,
        };
        let mut waves: Vec<_> = (0..=rollout.waves.len()).map(wave).collect();
        for (index, &target) in targets.iter().enumerate().filter(|(_, it)| !it.leaving) {
            waves[target.wave(set)].add(index, target);
        }
        for wave in &mut waves {
            wave.passed.sort_by_key(|it| Reverse(it.order));
            wave.passed.dedup_by_key(|it| &it.note.release.id);
        }
        waves
    }

    fn add(&mut self, index: usize, target: &'a TargetFacts<R>) {
        self.targets.push((index, target));
        self.is_vacant &= target.pause(self.set).is_some();
        // A cluster speaks for its own wave alone.
        let notes = target.record().into_iter().flat_map(|it| &it.passed);
        let notes = notes.filter(|it| it.waves.last().is_some_and(|last| last == self.name));
        self.passed.extend(notes.filter_map(|note| {
            Some(Passed {
                order: note.release.order?,
                note,
                witness: target,
            })
        }));
    }

    /// The releases that have passed it and are not withdrawn, the latest first.
    pub(super) fn passed(&self, order: &ReleaseOrder) -> impl Iterator<Item = &Passed<'a, R>> {
        self.passed
            .iter()
            .filter(|it| !order.is_withdrawn(it.order))
    }

    /// Whether the last release that has passed it is `id`.
    pub(super) fn is_done_with(&self, id: &str, order: &ReleaseOrder) -> bool {
        self.passed(order)
            .next()
            .is_some_and(|it| it.note.release.id == id)
    }

    /// The latest release on any of its clusters, with the target that has it.
    pub(super) fn running(&self) -> Option<(&'a ReleaseRecord, &'a TargetFacts<R>)> {
        let targets = self.targets.iter();
        let current = targets.filter_map(|&(_, it)| Some((it.record()?.current()?, it)));
        current.max_by_key(|(record, _)| record.order())
    }

    /// It must take no release from before this.
    pub(super) fn position(&self, order: &ReleaseOrder) -> Option<Timestamp> {
        let running = self.running().map(|(record, _)| record.order());
        running.max(self.passed(order).next().map(|it| it.order))
    }

    /// Whether taking `release` would move no cluster back. One release can have several orders, as a
    /// restart or a commit that changes nothing gives the newest a later one.
    pub(super) fn is_before(&self, release: &Placed, order: &ReleaseOrder) -> bool {
        let other = self
            .running()
            .map(|(it, _)| it)
            .filter(|it| it.release.id != release.id);
        let passed = self.passed(order).next().map(|it| it.order);
        Some(release.order) >= other.map(ReleaseRecord::order).max(passed)
    }

    /// Whether a cluster has the release `id`, and has yet to note that it is rejected.
    pub(super) fn has_to_reject(&self, id: &str) -> bool {
        self.writable()
            .filter_map(|(_, it)| it.record())
            .any(|record| {
                let current = record
                    .current()
                    .map(|it| &it.release)
                    .filter(|it| it.id == id);
                let mut rejections = record.rejections.iter();
                current.is_some_and(|current| {
                    !rejections
                        .any(|it| it.release == id || it.input_digest == current.input_digest)
                })
            })
    }

    /// Like [`Self::running`], unless the plans of the next release have begun. Going back to finish
    /// that one would cut them short, and their Jobs would run twice.
    pub(super) fn unfinished(&self) -> Option<(&'a ReleaseRecord, &'a TargetFacts<R>)> {
        let (running, target) = self.running()?;
        let mut records = self.targets.iter().filter_map(|(_, it)| it.record());
        let has_left = records.any(|it| {
            it.current()
                .is_some_and(|it| it.release.id == running.release.id)
                && it.has_prepared_another()
        });
        (!has_left).then_some((running, target))
    }

    /// The release that it was in the middle of when the daemon stopped, if that may be one. A
    /// release that a cluster has gone back to is not on its way anywhere.
    pub(super) fn interrupted(&self) -> Option<Placed> {
        let (running, target) = self.unfinished()?;
        let mut past = target.record()?.releases.iter();
        let is_return = past.any(|it| it.order() > running.order());
        let is_read = self.targets.iter().all(|(_, it)| it.has_reported());
        let is_under_way = is_read && !is_return && running.outcome != ReleaseOutcome::Failed;
        Some(Placed {
            id: running.release.id.clone(),
            order: running.release.order.filter(|_| is_under_way)?,
        })
    }

    /// The targets that note what has passed, each with its index and its part of the wave's release.
    pub(super) fn witnesses(&self) -> impl Iterator<Item = (usize, &'a R)> {
        let built = self
            .writable()
            .filter_map(|(index, it)| Some((index, it.wanted.release()?)));
        built.take(WITNESSES)
    }

    fn writable(&self) -> impl Iterator<Item = (usize, &'a TargetFacts<R>)> {
        self.targets.iter().copied().filter(|(_, it)| {
            it.pause(self.set).is_none()
                && it.obstacle().is_none()
                && it.state.unreachable.is_none()
                && it.record().is_some_and(|record| record.current().is_some())
        })
    }
}

/// The releases that have passed all of `waves`, the latest first. There is no answer if all of those
/// are vacant, as any release has then.
pub(super) fn cleared<'w, 'a, R: Release>(
    waves: &'w [WaveHistory<'a, R>],
    order: &ReleaseOrder,
) -> Option<Vec<&'w Passed<'a, R>>> {
    let gates = || waves.iter().filter(|it| !it.is_vacant);
    let passed = gates().next_back()?.passed(order);
    let has_passed_all = |it: &&Passed<'_, R>| {
        gates().all(|wave| it.note.waves.iter().any(|name| name == wave.name))
    };
    Some(passed.filter(has_passed_all).collect())
}
