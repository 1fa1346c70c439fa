//! Which release each wave wants, so that steady commits starve none of them.
//!
//! A wave finishes a release that goes well, notes in its inventories that it has passed, and then
//! takes the newest that has passed the wave before. What is kept here beside those notes only spares
//! work or informs people, so a restarted daemon goes on where the last one was.

mod choice;
mod history;
mod journal;
mod order;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod world;

use std::collections::BTreeSet;

use jiff::Timestamp;
use lockstep_api::{NamespacedName, ReleaseSummary, RootSyncSet, WaveApproval};
use lockstep_model::ReleaseInfo;

use self::{
    choice::{Choice, Situation},
    history::WaveHistory,
    journal::{Journal, WavePlace},
    order::{Placed, ReleaseOrder},
};
use super::{decision::SetDecision, inventories, target::TargetFacts};
use crate::{
    rollout::{Outlook, WaveRelease, WaveReport},
    targets::{Note, Release},
};

/// How many releases that have passed a wave stay approvable for the next.
const MOST_APPROVABLE: usize = 100;
/// How many that have passed the last wave stay promotable.
const MOST_PROMOTABLE: usize = 10;

/// The releases that are on their way through a set's waves.
#[derive(Debug, Default)]
pub struct Pipeline {
    order: ReleaseOrder,
    /// One for each wave, and last one for the clusters in none.
    lanes: Vec<Lane>,
    journal: Journal,
}

/// A set with its targets, in order of their clusters.
#[derive(Debug)]
pub struct Fleet<'a, R> {
    /// The set.
    pub set: &'a RootSyncSet,
    /// Its targets.
    pub targets: &'a [&'a TargetFacts<R>],
    /// Whether another set takes what has passed its last wave.
    pub is_followed: bool,
}

/// What one wave wants.
#[derive(Debug, Clone, Default)]
struct Lane {
    name: String,
    /// `None` for the newest release.
    earlier: Option<Placed>,
    is_cleared: bool,
    has_begun: bool,
    /// It has moved on from the releases up to here.
    left: Option<Timestamp>,
    /// The releases that it could take next, the latest first.
    offered: Vec<Placed>,
}

impl<R> Fleet<'_, R> {
    /// Whether a wave may want another release than the newest.
    fn is_staged(&self) -> bool {
        let spec = &self.set.spec;
        (self.is_followed || !spec.rollout.waves.is_empty())
            && spec.pinned_release.is_none()
            && !spec.shadow
    }

    fn stored(&self) -> impl Iterator<Item = (Timestamp, &str)> {
        let records = self
            .targets
            .iter()
            .filter_map(|it| it.state.record.as_deref());
        let entries = records.flat_map(inventories::entries);
        entries.map(|(order, info)| (order, &*info.id))
    }
}

impl Pipeline {
    /// Takes up the set's waves, its inventories, and its `newest` release with the time when that was
    /// seen. The id is empty if nothing could be built. No wave gives up its release for that yet.
    pub fn update<R>(&mut self, fleet: &Fleet<'_, R>, newest: Option<(&str, Timestamp)>) {
        let rollout = &fleet.set.spec.rollout;
        let old = std::mem::take(&mut self.lanes);
        let lane = |position| {
            let name = rollout.name_of(position);
            // Behind other waves than before, what it has cleared says nothing.
            let mut before = old.iter().take(position + 1).enumerate();
            let is_in_place = before.all(|(at, lane)| lane.name == rollout.name_of(at));
            let known = old
                .get(position)
                .filter(|_| is_in_place && fleet.is_staged());
            known.cloned().unwrap_or_else(|| Lane {
                name: name.to_owned(),
                is_cleared: position == 0,
                ..Lane::default()
            })
        };
        self.lanes = (0..=rollout.waves.len()).map(lane).collect();
        if fleet.set.spec.pinned_release.is_some() {
            let stored = fleet.stored().map(|(order, _)| order);
            let last = stored.chain(self.order.newest().map(|it| it.order)).max();
            self.order
                .give_up(Timestamp::MIN..=last.unwrap_or(Timestamp::MIN));
        } else if let Some(newest) = newest {
            let before = self.order.newest().cloned();
            self.order.push(newest, fleet.stored(), fleet.is_staged());
            if let Some(before) = before.filter(|it| it.id != newest.0 && fleet.is_staged()) {
                for lane in &mut self.lanes {
                    lane.earlier.get_or_insert_with(|| before.clone());
                }
            }
        }
    }

    /// Where the newest release stands.
    pub fn newest_order(&self) -> Option<Timestamp> {
        self.order.newest().map(|it| it.order)
    }

    /// The id and the order of the release that the wave at `position` wants, unless that is the newest.
    pub fn earlier(&self, position: usize) -> Option<(&str, Timestamp)> {
        let earlier = self.lanes.get(position)?.earlier.as_ref()?;
        let is_newest = self.order.newest().is_some_and(|it| it.id == earlier.id);
        (!is_newest).then_some((&earlier.id, earlier.order))
    }

    /// Whether a wave wants the release `id`, or would take it next.
    pub fn needs(&self, id: &str) -> bool {
        let mut needed = self
            .lanes
            .iter()
            .flat_map(|it| it.earlier.iter().chain(it.offered.first()));
        needed.any(|it| it.id == id)
    }

    /// The release of each wave, where `newest` is the id of the newest or the pinned one.
    pub fn releases<'a>(&'a self, newest: &'a str) -> Vec<WaveRelease<'a>> {
        let release = |(position, lane): (usize, &Lane)| WaveRelease {
            id: self.earlier(position).map_or(newest, |(id, _)| id),
            is_cleared: lane.is_cleared,
        };
        self.lanes.iter().enumerate().map(release).collect()
    }

    /// Takes in what a release that is built was made from. Without an `order` it is the newest.
    pub fn describe(&mut self, summary: ReleaseSummary, order: Option<Timestamp>, now: Timestamp) {
        if let Some(place) = order.or(self.newest_order()) {
            self.journal.add(summary, (place, order.is_none()), now);
        }
    }

    /// Lets each wave take another release where the `reports` of the last decision allow that. Returns
    /// whether one has, and so that decision is void. The releases that are `lost` cannot be built.
    pub fn advance<R: Release>(
        &mut self,
        fleet: &Fleet<'_, R>,
        reports: &[WaveReport],
        lost: &BTreeSet<String>,
    ) -> bool {
        let is_pinned = fleet.set.spec.pinned_release.is_some();
        let Some(newest) = self.order.newest().filter(|_| !is_pinned).cloned() else {
            return false;
        };
        for (position, (lane, report)) in self.lanes.iter().zip(reports).enumerate() {
            let wave = (&*lane.name, position + 1 == reports.len());
            self.journal.observe(wave, lane.release(&newest), report);
        }
        if !fleet.is_staged() {
            return false;
        }
        let waves = WaveHistory::of_all(fleet.set, fleet.targets);
        let mut changed = false;
        for position in 0..self.lanes.len() {
            let lane = &self.lanes[position];
            let outlook = reports
                .get(position)
                .map_or(&Outlook::Replaceable, |it| &it.outlook);
            let situation = Situation {
                set: fleet.set,
                waves: &waves,
                position,
                order: &self.order,
                newest: &newest,
                begun: lane.has_begun.then(|| (lane.release(&newest), outlook)),
                left: lane.left,
                lost,
                is_followed: fleet.is_followed,
            };
            let (choice, mut offered) = situation.choose();
            offered.retain(|_| !waves[position].is_vacant);
            self.lanes[position].offered = offered;
            changed |= self.carry_out(position, choice, (&waves[position], outlook), &newest);
        }
        changed
    }

    fn carry_out<R: Release>(
        &mut self,
        position: usize,
        choice: Choice,
        (wave, outlook): (&WaveHistory<'_, R>, &Outlook),
        newest: &Placed,
    ) -> bool {
        let has_begun = matches!(choice, Choice::Finish(_));
        let (next, is_cleared) = match choice {
            Choice::Finish(release) | Choice::Take(release) => (release, true),
            Choice::Wait => {
                let before = self.lanes[..position].last().map(|it| it.release(newest));
                let before = before.filter(|it| {
                    wave.is_before(it, &self.order) || wave.is_done_with(&it.id, &self.order)
                });
                (before.unwrap_or(newest).clone(), position == 0)
            }
        };
        let lane = &mut self.lanes[position];
        let old = lane.release(newest).clone();
        let is_other = old.id != next.id;
        let changed = is_other || lane.is_cleared != is_cleared;
        if is_other && lane.has_begun {
            lane.left = lane.left.max(Some(old.order));
        }
        lane.has_begun = has_begun || (lane.has_begun && !is_other);
        (lane.earlier, lane.is_cleared) = ((next.id != newest.id).then_some(next), is_cleared);
        // Even if it has passed before, no later wave is to take what has failed here.
        if is_other && matches!(outlook, Outlook::Failed(_)) && !old.id.is_empty() {
            let noted = wave
                .passed(&self.order)
                .find(|it| it.note.release.id == old.id);
            let first = noted.map_or(old.order, |it| it.order.min(old.order));
            self.order.give_up(first..=old.order);
        }
        changed
    }

    /// Completes a decision that stands: with what the inventories are to note, and what the status says.
    pub fn conclude<R: Release>(&mut self, fleet: &Fleet<'_, R>, decision: &mut SetDecision<R>) {
        for (lane, report) in self.lanes.iter_mut().zip(&decision.reports) {
            lane.has_begun |= report.has_begun;
        }
        for (target, decision) in fleet.targets.iter().zip(&mut decision.targets) {
            let noted = target
                .record()
                .into_iter()
                .flat_map(|it| &it.passed)
                .map(|it| &it.release);
            let withdrawn =
                noted.filter(|it| it.order.is_none_or(|it| self.order.is_withdrawn(it)));
            decision
                .notes
                .extend(withdrawn.map(|it| Note::Withdrawn(it.id.clone(), it.order)));
        }
        let lanes = &self.lanes;
        self.journal.trim(
            fleet.is_staged(),
            |id| {
                lanes
                    .iter()
                    .flat_map(|it| it.earlier.iter().chain(&it.offered))
                    .any(|it| it.id == id)
            },
            |name| lanes.iter().any(|lane| lane.name == name),
        );
        decision.rollout.totals = self.journal.totals();
        if !fleet.is_staged() {
            return;
        }
        let waves = WaveHistory::of_all(fleet.set, fleet.targets);
        for (position, report) in decision.reports.iter().enumerate() {
            if report.outlook == Outlook::Passed {
                for (index, note) in self.passes(fleet, &waves, position) {
                    decision.targets[index].notes.push(note);
                }
            }
        }
        // After a restart, only the inventories know of those that wait.
        let offered: BTreeSet<_> = self
            .lanes
            .iter()
            .flat_map(|it| &it.offered)
            .map(|it| &it.id)
            .collect();
        let passed = waves.iter().flat_map(|it| it.passed(&self.order));
        for it in passed.filter(|it| offered.contains(&it.note.release.id)) {
            self.journal.recall(&it.note.release, it.order);
        }
        if let Some(newest) = self
            .order
            .newest()
            .filter(|_| !fleet.set.spec.rollout.waves.is_empty())
        {
            self.report(fleet.set, &waves, newest, decision);
        }
    }

    /// The notes that the wave at `position` has passed its release, with the index of each one's target.
    fn passes<R: Release>(
        &self,
        fleet: &Fleet<'_, R>,
        waves: &[WaveHistory<'_, R>],
        position: usize,
    ) -> Vec<(usize, Note<R>)> {
        let wave = &waves[position];
        let next = waves[position + 1..].iter().find(|it| !it.is_vacant);
        let keep = match next {
            Some(next) => {
                let passed = wave.passed(&self.order);
                let ahead = passed.filter(|it| next.is_before(&it.placed(), &self.order));
                MOST_APPROVABLE.min(ahead.count() + 1)
            }
            None if fleet.is_followed => MOST_PROMOTABLE,
            None => 1,
        };
        let names: Vec<_> = waves[..=position]
            .iter()
            .map(|it| it.name.to_owned())
            .collect();
        let last = wave.passed(&self.order).next().map(|it| it.note);
        // A set that follows builds other paths, so to it a revision is news that changes nothing here.
        let by_revision = next.is_none() && fleet.is_followed;
        let is_news = |(_, release): &(usize, &R)| {
            release
                .order()
                .is_some_and(|it| !self.order.is_withdrawn(it))
                && last.is_none_or(|last| {
                    (&*last.release.id, &last.waves) != (release.id(), &names)
                        || (by_revision && last.release.revision != release.revision())
                })
        };
        let note = |(index, release): (usize, &R)| {
            let (release, waves) = (release.clone(), names.clone());
            (
                index,
                Note::Passed {
                    release,
                    waves,
                    keep,
                },
            )
        };
        wave.witnesses().filter(is_news).map(note).collect()
    }

    fn report<R: Release>(
        &self,
        set: &RootSyncSet,
        waves: &[WaveHistory<'_, R>],
        newest: &Placed,
        decision: &mut SetDecision<R>,
    ) {
        let view = &mut decision.rollout;
        for ((wave, lane), spec) in view
            .waves
            .iter_mut()
            .zip(&self.lanes)
            .zip(&set.spec.rollout.waves)
        {
            if spec.approval == WaveApproval::Manual {
                let ids = lane.offered.iter().map(|it| it.id.clone());
                wave.approvable = ids.filter(|id| !id.is_empty()).collect();
            }
        }
        let all = view.waves.iter().zip(&self.lanes).zip(waves);
        let places =
            all.filter(|(_, history)| !history.is_vacant)
                .map(|((wave, lane), history)| WavePlace {
                    name: &lane.name,
                    release: lane.release(newest),
                    state: wave.state,
                    passed: history.passed(&self.order).next().map(|it| it.order),
                });
        let places: Vec<_> = places.collect();
        let is_withdrawn = |id: &str, order| set.rejects(id) || self.order.is_undone(order);
        view.releases = self.journal.views(&places, is_withdrawn);
    }

    /// The releases that have passed every wave and do not fail now, the latest first, each with the
    /// cluster whose inventory says so.
    pub fn promotable<R: Release>(
        &self,
        fleet: &Fleet<'_, R>,
        reports: &[WaveReport],
    ) -> Vec<(NamespacedName, ReleaseInfo)> {
        let waves = WaveHistory::of_all(fleet.set, fleet.targets);
        let is_failing = |id: &str| {
            let lanes = self
                .order
                .newest()
                .into_iter()
                .flat_map(|newest| self.lanes.iter().map(|it| it.release(newest)));
            lanes.zip(reports).any(|(release, it)| {
                release.id == id && matches!(it.outlook, Outlook::Failed(_) | Outlook::Retrying(_))
            })
        };
        let cleared = history::cleared(&waves, &self.order).unwrap_or_default();
        let cleared = cleared
            .into_iter()
            .map(|it| (&it.witness.key, &it.note.release));
        let good = cleared.filter(|(_, it)| !fleet.set.rejects(&it.id) && !is_failing(&it.id));
        good.map(|(cluster, info)| (cluster.clone(), info.clone()))
            .collect()
    }
}

impl Lane {
    fn release<'a>(&'a self, newest: &'a Placed) -> &'a Placed {
        self.earlier
            .as_ref()
            .filter(|it| it.id != newest.id)
            .unwrap_or(newest)
    }
}
