//! The last revisions of a set and what became of them, for those who ask where a commit is.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use lockstep_api::{Problem, ReleasePhase, ReleaseSummary, ReleaseView, WaveState, WaveTotals};
use lockstep_model::ReleaseInfo;

use super::order::Placed;
use crate::rollout::{Outlook, WaveReport};

/// How many revisions are listed, beside those whose release a wave is at.
const LISTED: usize = 20;

#[derive(Debug, Default)]
pub(super) struct Journal {
    /// The earliest first.
    entries: Vec<Entry>,
    waves: BTreeMap<String, WaveLog>,
}

#[derive(Debug)]
struct Entry {
    summary: Arc<ReleaseSummary>,
    /// That of its release, which later revisions that build the same share.
    order: Timestamp,
    /// When its commit was made, or else when its release was first seen.
    made_at: Timestamp,
    outcome: Option<Result<(), Problem>>,
    /// Whether a wave has let it pass without all its clusters.
    has_gaps: bool,
}

#[derive(Debug, Default)]
struct WaveLog {
    totals: WaveTotals,
    /// The last release that was seen to change a cluster, and whether its outcome has been counted.
    taken: Option<(String, bool)>,
    /// The place of the latest release that has passed.
    passed: Option<Timestamp>,
}

/// Where one wave is.
pub(super) struct WavePlace<'a> {
    pub(super) name: &'a str,
    pub(super) release: &'a Placed,
    pub(super) state: WaveState,
    /// The place of the latest release that its inventories say has passed.
    pub(super) passed: Option<Timestamp>,
}

impl Journal {
    /// Takes in the set's newest release, or with `is_newest` false one from an inventory.
    pub(super) fn add(
        &mut self,
        summary: ReleaseSummary,
        (order, is_newest): (Timestamp, bool),
        now: Timestamp,
    ) {
        let last = self.entries.last();
        let alike = if is_newest {
            last.filter(|it| it.summary.id == summary.id)
        } else {
            self.entries.iter().find(|it| it.summary.id == summary.id)
        };
        if alike.is_some_and(|it| !is_newest || it.summary.revision == summary.revision) {
            return;
        }
        let is_new_commit = last.map_or(summary.images.is_empty(), |it| {
            it.summary.revision != summary.revision
        });
        let made_at = summary
            .committed_at
            .filter(|_| is_new_commit && is_newest)
            .unwrap_or(order.min(now));
        let entry = Entry {
            order: alike.map_or(order, |it| it.order),
            made_at: alike.map_or(made_at, |it| it.made_at),
            outcome: alike.and_then(|it| it.outcome.clone()),
            has_gaps: alike.is_some_and(|it| it.has_gaps),
            summary: summary.into(),
        };
        let place = self.entries.partition_point(|it| it.order <= entry.order);
        self.entries.insert(place, entry);
    }

    /// Takes in a release of which only an inventory's note is known.
    pub(super) fn recall(&mut self, info: &ReleaseInfo, order: Timestamp) {
        if self.entries.iter().all(|it| it.summary.id != info.id) {
            let summary = ReleaseSummary {
                id: info.id.clone(),
                revision: info.revision.clone(),
                version: info.version.clone(),
                images: info.images.clone(),
                ..ReleaseSummary::default()
            };
            self.add(summary, (order, false), order);
        }
    }

    /// Takes in how the wave `name` does with `release`. With `is_last`, no wave comes after it.
    pub(super) fn observe(
        &mut self,
        (name, is_last): (&str, bool),
        release: &Placed,
        report: &WaveReport,
    ) {
        let log = self.waves.entry(name.to_owned()).or_default();
        if report.is_changing && log.taken.as_ref().is_none_or(|(id, _)| *id != release.id) {
            log.taken = Some((release.id.clone(), false));
        }
        let outcome = match &report.outlook {
            Outlook::Passed => Ok(()),
            Outlook::Failed(problem) | Outlook::Retrying(problem) => Err(problem.clone()),
            _ => return,
        };
        let mut made_at = None;
        let entries = self
            .entries
            .iter_mut()
            .rev()
            .skip_while(|it| it.summary.id != release.id);
        for entry in entries.take_while(|it| it.summary.id == release.id) {
            made_at = Some(entry.made_at);
            entry.has_gaps |= outcome.is_ok() && !report.is_all_ready;
            entry.outcome =
                Some(outcome.clone()).filter(|it| it.is_err() || (is_last && !entry.has_gaps));
        }
        if outcome.is_ok() {
            log.passed = log.passed.max(Some(release.order));
        }
        if let Some((id, is_counted @ false)) = &mut log.taken
            && *id == release.id
            && !matches!(report.outlook, Outlook::Retrying(_))
        {
            *is_counted = true;
            let times = made_at.zip(report.ready_since).filter(|_| outcome.is_ok());
            let lead_time =
                times.and_then(|(made, ready)| ready.duration_since(made).try_into().ok());
            log.totals.lead_time += lead_time.unwrap_or_default();
            log.totals.passed += u64::from(outcome.is_ok());
            log.totals.failed += u64::from(outcome.is_err());
        }
    }

    /// Drops what is too old to be listed, and the waves that are gone.
    pub(super) fn trim(
        &mut self,
        is_staged: bool,
        is_wanted: impl Fn(&str) -> bool,
        is_wave: impl Fn(&str) -> bool,
    ) {
        let mut surplus = self
            .entries
            .len()
            .saturating_sub(if is_staged { LISTED } else { 1 });
        let ids: Vec<_> = self
            .entries
            .iter()
            .skip(1)
            .map(|it| it.summary.id.clone())
            .collect();
        let mut next_ids = ids.iter();
        self.entries.retain(|entry| {
            let is_last_of_release = next_ids.next() != Some(&entry.summary.id);
            let goes = surplus > 0 && !(is_last_of_release && is_wanted(&entry.summary.id));
            surplus = surplus.saturating_sub(1);
            !goes
        });
        self.waves.retain(|name, _| is_wave(name));
    }

    pub(super) fn totals(&self) -> BTreeMap<String, WaveTotals> {
        self.waves
            .iter()
            .map(|(name, log)| (name.clone(), log.totals))
            .collect()
    }

    /// Where each revision is among `waves`, the latest first.
    pub(super) fn views(
        &self,
        waves: &[WavePlace<'_>],
        is_withdrawn: impl Fn(&str, Timestamp) -> bool,
    ) -> Vec<ReleaseView> {
        let view = |entry: &Entry| {
            let id = &entry.summary.id;
            let lacks = |wave: &&WavePlace<'_>| {
                let seen = self.waves.get(wave.name).and_then(|log| log.passed);
                seen.max(wave.passed) < Some(entry.order)
            };
            let wave = waves
                .iter()
                .find(lacks)
                .filter(|_| entry.outcome != Some(Ok(())));
            let holder = wave.filter(|it| it.release.id == *id || it.release.order > entry.order);
            let phase = match holder.map(|it| it.state) {
                _ if entry.outcome == Some(Ok(())) => ReleasePhase::Complete,
                _ if is_withdrawn(id, entry.order) => ReleasePhase::Withdrawn,
                _ if wave.is_none() => ReleasePhase::Complete,
                Some(WaveState::Waiting) if entry.outcome.is_some() => ReleasePhase::Failed,
                None | Some(WaveState::Waiting | WaveState::Passed) => ReleasePhase::Queued,
                Some(WaveState::NeedsApproval) => ReleasePhase::NeedsApproval,
                Some(WaveState::Rolling) => ReleasePhase::Rolling,
                Some(WaveState::Soaking { .. } | WaveState::Checking) => ReleasePhase::Soaking,
                Some(WaveState::Failed) => ReleasePhase::Failed,
            };
            let is_under_way = phase != ReleasePhase::Withdrawn;
            let carrier = holder
                .map(|it| &it.release.id)
                .filter(|it| is_under_way && *it != id);
            ReleaseView {
                summary: entry.summary.clone(),
                phase,
                wave: wave.filter(|_| is_under_way).map(|it| it.name.to_owned()),
                carried_by: carrier.cloned(),
                outcome: entry.outcome.clone(),
            }
        };
        self.entries.iter().rev().map(view).collect()
    }
}
