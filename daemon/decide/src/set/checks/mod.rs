//! A wave's checks on one target: what to measure next, and what the measurements come to.

#[cfg(test)]
mod tests;

use std::time::Duration;

use jiff::Timestamp;
use lockstep_api::{ApprovalSubject, Check, Problem, Reason, RootSyncSet, Wave};
use lockstep_model::{CheckRun, CheckState, Record};

use crate::{
    rollout::CheckStanding,
    targets::{Note, Release, ReleaseProgress, TargetState},
};

/// The inventory is told so many times in a soak how much has passed, so that a restart loses little.
const NOTES_PER_SOAK: u32 = 4;

/// The checks of the release that a target runs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TargetChecks {
    /// That release's input digest, and when it came.
    arrival: Option<(String, Timestamp)>,
    specs: Vec<Check>,
    soak: Duration,
    runs: Vec<CheckRun>,
    /// What the inventory is to say of them.
    noted: Vec<CheckRun>,
    /// Set while that release is wanted and healthy.
    healthy_since: Option<Timestamp>,
    /// When the last measurement was taken.
    measured_at: Option<Timestamp>,
}

/// A measurement to take.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DueCheck {
    /// What to measure.
    pub check: Check,
    /// Since when the release has been healthy.
    pub healthy_since: Timestamp,
    /// How long to wait first, once the check's delay is over.
    pub wait: Duration,
}

/// What came of one measurement, with the value and the bound or the cause.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Measurement {
    /// Every value is within the bound.
    Passed(String),
    /// One is not.
    Failed(String),
    /// There is nothing to judge by.
    Inconclusive(String),
}

impl TargetChecks {
    /// Takes up the checks of `wave`, for a target in `state` on which `wanted` is.
    pub(super) fn follow(
        &mut self,
        (set, wave): (&RootSyncSet, Option<&Wave>),
        state: &TargetState,
        wanted: Option<&impl Release>,
        now: Timestamp,
    ) {
        let Some((record, current)) = state
            .record
            .as_ref()
            .and_then(|it| Some((it, it.current()?)))
        else {
            self.healthy_since = None;
            return;
        };
        let is_exempt = set.spec.pinned_release.is_some() && is_return_to_good(record);
        let wave = wave.filter(|it| !it.checks.is_empty() && !is_exempt && !set.spec.shadow);
        let Some(wave) = wave else {
            *self = Self::default();
            return;
        };
        let digest = &*current.release.input_digest;
        if self
            .arrival
            .as_ref()
            .is_none_or(|it| (&*it.0, it.1) != (digest, current.started_at))
        {
            self.arrival = Some((digest.to_owned(), current.started_at));
            (self.runs, self.noted) = (current.checks.clone(), current.checks.clone());
        }
        self.take_up(wave);
        let wanted = wanted.filter(|it| it.digest() == digest);
        self.healthy_since = match state.progress(digest) {
            ReleaseProgress::Ready(since) => wanted.map(|_| since),
            _ => None,
        };
        if let Some(since) = self.healthy_since {
            self.start(since, is_return_to_good(record), now);
        }
        for check in &wave.checks {
            let (wave, name) = (wave.name.clone(), check.name.clone());
            let subject = ApprovalSubject::Check { wave, name };
            let run = self.runs.iter_mut().find(|run| run.name == *check.name);
            if let Some(run) = run.filter(|run| run.state != CheckState::Passed)
                && set
                    .approved(&subject)
                    .any(|id| Some(id) == wanted.map(Release::id))
            {
                run.state = CheckState::Overruled;
            }
        }
        self.note_progress();
    }

    /// A check that was mended starts over. One that has passed stays so.
    fn take_up(&mut self, wave: &Wave) {
        let named =
            |specs: &'_ [Check], name: &str| specs.iter().find(|it| *it.name == *name).cloned();
        self.runs.retain_mut(|run| {
            let (old, new) = (
                named(&self.specs, &run.name),
                named(&wave.checks, &run.name),
            );
            if old.is_some_and(|old| Some(&old) != new.as_ref()) && run.state != CheckState::Passed
            {
                *run = CheckRun::new(&run.name, run.healthy_since, run.is_late);
            }
            new.is_some()
        });
        self.specs.clone_from(&wave.checks);
        self.soak = wave.soak.get();
    }

    /// Gives each check a run, in their order.
    fn start(&mut self, healthy_since: Timestamp, is_return: bool, now: Timestamp) {
        let run = |check: &Check| {
            let expected = check.delay.get() + self.soak + check.interval.get();
            let known = self.runs.iter().find(|run| run.name == *check.name);
            let is_late = is_return || has_lasted(healthy_since, expected, now);
            let mut run = known
                .cloned()
                .unwrap_or_else(|| CheckRun::new(&check.name, healthy_since, is_late));
            if run.state.is_open() && run.healthy_since != healthy_since {
                (run.healthy_since, run.passed) = (healthy_since, Duration::ZERO);
            }
            run
        };
        self.runs = self.specs.iter().map(run).collect();
    }

    /// Has the checks that have failed measured again.
    pub fn retry(&mut self) {
        for run in self
            .runs
            .iter_mut()
            .filter(|run| run.state == CheckState::Failed)
        {
            *run = CheckRun::new(&run.name, run.healthy_since, run.is_late);
        }
    }

    /// The next measurement of each check that needs more.
    pub fn due(&self) -> impl Iterator<Item = DueCheck> {
        let open = self.with_specs().filter(|(_, run)| run.state.is_open());
        open.filter_map(|(check, run)| {
            let has_only_passed = run.state == CheckState::Running && run.failures == 0;
            Some(DueCheck {
                check: check.clone(),
                healthy_since: self.healthy_since?,
                wait: if has_only_passed {
                    check
                        .interval
                        .get()
                        .min(self.soak.saturating_sub(run.passed))
                } else {
                    check.interval.get()
                },
            })
        })
    }

    /// Takes in a measurement. If it passed, it vouches for the wait before it and for no more, so
    /// time in which nobody measured is never counted.
    pub fn measured(&mut self, due: &DueCheck, measurement: Measurement, now: Timestamp) {
        let is_due = self.due().any(|it| it == *due);
        let run = self.runs.iter_mut().find(|run| run.name == *due.check.name);
        let Some(run) = run.filter(|_| is_due) else {
            return;
        };
        (run.state, run.message) = match measurement {
            Measurement::Inconclusive(why) => (CheckState::Inconclusive, why),
            Measurement::Passed(value) => {
                run.passed += due.wait;
                let is_over = run.passed >= self.soak;
                (
                    if is_over {
                        CheckState::Passed
                    } else {
                        CheckState::Running
                    },
                    value,
                )
            }
            Measurement::Failed(value) => {
                run.failures += 1;
                let is_over = run.failures > due.check.max_failures;
                (
                    if is_over {
                        CheckState::Failed
                    } else {
                        CheckState::Running
                    },
                    value,
                )
            }
        };
        self.measured_at = Some(now);
        self.note_progress();
    }

    fn note_progress(&mut self) {
        let step = (self.soak / NOTES_PER_SOAK).as_millis().max(1);
        let gist = |run: &CheckRun| {
            let end = (!run.state.is_open()).then_some(run.state);
            (
                run.name.clone(),
                end,
                run.failures,
                run.passed.as_millis() / step,
            )
        };
        if !self.runs.iter().map(gist).eq(self.noted.iter().map(gist)) {
            self.noted.clone_from(&self.runs);
        }
    }

    fn with_specs(&self) -> impl Iterator<Item = (&Check, &CheckRun)> {
        let spec = |run: &CheckRun| self.specs.iter().find(|it| *it.name == run.name);
        self.runs
            .iter()
            .filter_map(move |run| Some((spec(run)?, run)))
    }

    /// The runs for the release of this input digest.
    pub(super) fn runs_of(&self, digest: &str) -> &[CheckRun] {
        let is_it = self.arrival.as_ref().is_some_and(|it| it.0 == digest);
        if is_it { &self.runs } else { &[] }
    }

    /// How they go for the release of this input digest.
    pub fn standing(&self, digest: &str) -> CheckStanding {
        let worst = self.with_specs().max_by_key(|(_, run)| run.state);
        let Some((check, run)) = worst.filter(|_| !self.runs_of(digest).is_empty()) else {
            return CheckStanding::Done;
        };
        let problem = |reason| Problem::new(reason, format!("check {}: {}", run.name, run.message));
        let patience = check.delay.get() + self.soak * 2 + check.interval.get();
        match run.state {
            CheckState::Passed | CheckState::Overruled => CheckStanding::Done,
            CheckState::Running => CheckStanding::Open {
                problem: Problem::new(
                    Reason::Checking,
                    format!("check {} is being measured", run.name),
                ),
                is_overdue: false,
            },
            CheckState::Inconclusive => CheckStanding::Open {
                problem: problem(Reason::CheckInconclusive),
                is_overdue: self
                    .measured_at
                    .is_some_and(|at| has_lasted(run.healthy_since, patience, at)),
            },
            CheckState::Failed => CheckStanding::Failed {
                problem: problem(Reason::CheckFailed),
                is_late: run.is_late,
            },
        }
    }

    /// All of them that matters to a decision, to tell whether that has changed.
    pub fn gist(&self) -> impl PartialEq + use<> {
        let standing = self
            .arrival
            .as_ref()
            .map(|(digest, _)| self.standing(digest));
        let states: Vec<_> = self.runs.iter().map(|run| run.state).collect();
        (standing, states, self.noted.clone())
    }

    /// What the inventory is to say of them.
    pub(super) fn note<R>(&self) -> Option<Note<R>> {
        self.arrival.as_ref().map(|(digest, _)| Note::Checks {
            digest: digest.clone(),
            runs: self.noted.clone(),
        })
    }
}

fn has_lasted(since: Timestamp, length: Duration, now: Timestamp) -> bool {
    since.checked_add(length).is_ok_and(|end| end < now)
}

/// Whether the current release has been on the cluster before, and was good then.
fn is_return_to_good(record: &Record) -> bool {
    let mut earlier = record.releases.iter().skip(1);
    earlier.any(|past| past.is_good() && record.is_current(&past.release.input_digest))
}
