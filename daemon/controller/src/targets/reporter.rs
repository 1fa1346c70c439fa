//! The one place where a target's outcomes become its state, log lines and metrics.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use lockstep_api::{DriftEvent, NamespacedName, Problem, Reason, ReleaseHealth, listed};
use lockstep_decide::targets::{AttemptFailure, Differences, Release as _, TargetState};
use lockstep_metrics::Metrics;
use lockstep_model::{Drift, Health, Member, PlanRun, Record};
use lockstep_release::{BuiltObjects, DeployListener, PlanFailure, TargetRelease};
use lockstep_sync::{Action, ErrorClass, Report, Target};
use parking_lot::Mutex;

use super::{attempt::Attempt, release::Release};
use crate::news::NewsQueue;

const RECENT_DRIFT: usize = 20;

/// Logs a line about the reporter's target.
macro_rules! log {
    ($level:ident, $reporter:expr, $($fields:tt)*) => {
        tracing::$level!(set = %$reporter.set, cluster = $reporter.cluster.name, $($fields)*)
    };
}

/// What a target's task leaves for its set to read.
#[derive(Debug, Default)]
pub(super) struct Findings {
    pub(super) state: Arc<TargetState>,
    /// The last release that it has rendered from a draft.
    pub(super) rendered: Option<Arc<TargetRelease>>,
}

#[derive(Debug)]
pub(super) struct TargetReporter {
    pub(super) set: NamespacedName,
    pub(super) cluster: NamespacedName,
    pub(super) metrics: Metrics,
    pub(super) findings: Arc<Mutex<Findings>>,
    pub(super) news: NewsQueue,
}

/// Passes a deployer's progress on to a reporter.
pub(super) struct Listener<'a> {
    reporter: &'a TargetReporter,
    /// What is being deployed, if anything is.
    release: Option<&'a Release>,
}

impl DeployListener for Listener<'_> {
    fn recorded(&mut self, record: &Arc<Record>) {
        self.reporter.recorded(record);
    }

    fn synced(&mut self, report: &Report, took: Duration) {
        self.reporter.report_writes(report, self.release, took);
        // A sync that went through has left nothing to repair.
        if self.release.is_some() && report.complete && report.errors.is_empty() {
            self.reporter.update(|state| state.repair_failure = None);
        }
    }

    fn before_plans(&mut self, target: &Target, objects: &BuiltObjects, health: ReleaseHealth) {
        self.reporter
            .publish(target, Some(objects), Some(health), None);
    }

    fn cleanup_failed(&mut self, failure: &PlanFailure) {
        self.reporter.cleanup_failed(&failure.to_string());
    }
}

impl TargetReporter {
    pub(super) fn listener<'a>(&'a self, release: Option<&'a Release>) -> Listener<'a> {
        Listener {
            reporter: self,
            release,
        }
    }

    /// Changes the state, and tells the set if that made a difference.
    fn update(&self, change: impl FnOnce(&mut TargetState)) {
        let before = self.findings.lock().state.clone();
        let mut after = TargetState::clone(&before);
        change(&mut after);
        if after != *before {
            self.log_news(&before, &after);
            self.findings.lock().state = Arc::new(after);
            self.news.push(&self.cluster);
        }
    }

    /// A failure is logged when it begins or changes, not on each retry.
    fn log_news(&self, before: &TargetState, after: &TargetState) {
        let failure = |state: &TargetState| match (&state.failure, &state.health) {
            (Some(AttemptFailure { problem, .. }), _)
            | (_, Some(ReleaseHealth::Failed(problem) | ReleaseHealth::Unconfirmed(problem))) => {
                Some(problem.clone())
            }
            _ => state.repair_failure.clone(),
        };
        if let Some(problem) =
            failure(after).filter(|problem| failure(before).as_ref() != Some(problem))
        {
            log!(
                error,
                self,
                reason = problem.reason.as_str(),
                error = problem.message,
                "target failed"
            );
        }
        let hold = |state: &TargetState| state.record.as_ref()?.hold.clone();
        if let Some(hold) = hold(after).filter(|held| hold(before).as_ref() != Some(held)) {
            log!(warn, self, "{hold}");
        }
        // What an inventory holds when it is first read is no news.
        if let Some((before, after)) = before.record.as_ref().zip(after.record.as_ref()) {
            let is_known = |run: &PlanRun| {
                before
                    .plan_runs
                    .iter()
                    .any(|old| (old.started_at, old.state()) == (run.started_at, run.state()))
            };
            for run in after.plan_runs.iter().filter(|run| !is_known(run)) {
                log!(info, self, plan = run.plan, state = %run.state(), error = run.failure, "plan");
            }
        }
        let warnings = after.notices.iter().chain(&*after.warnings);
        for warning in
            warnings.filter(|it| !before.notices.contains(it) && !before.warnings.contains(it))
        {
            log!(warn, self, "{warning}");
        }
    }

    pub(super) fn unreachable(&self, problem: Option<Problem>) {
        self.update(|state| state.unreachable = problem);
    }

    /// The target cannot work at all, whatever the release.
    pub(super) fn broken(&self, problem: Problem) {
        self.update(|state| {
            state.applying = None;
            state.failure = Some(AttemptFailure {
                digest: None,
                problem,
                conclusive: false,
            });
        });
    }

    /// Takes back [`Self::broken`].
    pub(super) fn mended(&self) {
        self.update(|state| drop(state.failure.take_if(|it| it.digest.is_none())));
    }

    /// A plan that failed is about to run again, which may take long.
    pub(super) fn retrying_plans(&self) {
        let is_of_plan = |it: &mut AttemptFailure| it.problem.reason == Reason::PlanFailed;
        self.update(|state| drop(state.failure.take_if(is_of_plan)));
    }

    pub(super) fn notices(&self, notices: Vec<String>) {
        self.update(|state| refresh(&mut state.notices, notices));
    }

    pub(super) fn opened(&self) {
        self.update(|state| (state.failure, state.left) = (None, false));
    }

    /// Lets the set claim the objects that the target has, in place of the draft's.
    pub(super) fn rendered(&self, release: &Arc<TargetRelease>) {
        self.findings.lock().rendered = release.objects.vary().then(|| release.clone());
        if release.objects.vary() {
            self.news.push(&self.cluster);
        }
    }

    /// Notes what a shadow has found, and what its build had to say.
    pub(super) fn compared(&self, differences: Differences, warnings: Vec<String>) {
        self.update(|state| {
            if state.differences.as_ref() != Some(&differences)
                && let Ok(lines) = &differences.found
            {
                log!(info, self, differences = lines.len(), "compared");
            }
            state.differences = Some(differences);
            refresh(&mut state.warnings, warnings);
        });
    }

    pub(super) fn applying(&self, release: &Release) {
        self.update(|state| state.applying = Some(release.digest().to_owned()));
    }

    /// Notes how the cluster is now, together with how the last attempt ended, so that the
    /// set never sees one without the other.
    pub(super) fn publish(
        &self,
        target: &Target,
        running: Option<&BuiltObjects>,
        health: Option<ReleaseHealth>,
        attempt: Option<Attempt>,
    ) {
        self.update(|state| {
            state.applying = None;
            state.health = health;
            state.inventory_uid = target.inventory_uid().map(str::to_owned);
            state.record = Some(target.record().clone());
            refresh(&mut state.members, members(target, running));
            refresh(&mut state.drift, target.drift());
            if let Some(Attempt {
                failure,
                errors,
                warnings,
                prune_waiting,
            }) = attempt
            {
                state.prune_waiting = prune_waiting;
                state.failure = failure;
                refresh(&mut state.errors, errors);
                refresh(&mut state.warnings, warnings);
            }
        });
    }

    /// The record has changed in the middle of an attempt.
    pub(super) fn recorded(&self, record: &Arc<Record>) {
        self.update(|state| state.record = Some(record.clone()));
    }

    pub(super) fn rolling_back(&self, from: &str, to: &str) {
        log!(warn, self, release = from, to, "rolling back");
    }

    pub(super) fn cleanup_failed(&self, error: &str) {
        log!(
            error,
            self,
            error,
            "the set's objects stay on the cluster, as cleaning up failed"
        );
    }

    /// Notes whether a repair failed. A lost cluster is reported as such instead.
    pub(super) fn repaired(&self, report: &Report, running: Option<&BuiltObjects>) {
        let errors = report
            .errors
            .iter()
            .filter(|error| error.class() != ErrorClass::Unreachable);
        let causes = redact(running, &listed(errors, "; "));
        let failure = (!causes.is_empty()).then(|| Problem::new(Reason::RepairFailed, causes));
        self.update(|state| state.repair_failure = failure);
    }

    /// Members are about to go, so a set that changes its mind must not find the release healthy.
    pub(super) fn leaving(&self) {
        self.update(|state| state.health = None);
    }

    pub(super) fn left(&self) {
        log!(info, self, "left the cluster");
        self.update(|state| {
            *state = TargetState {
                left: true,
                ..TargetState::default()
            }
        });
    }

    /// Counts and logs what was written. `release` is what it was applying, if anything.
    fn report_writes(&self, report: &Report, release: Option<&Release>, took: Duration) {
        self.count(report);
        self.drifted(&report.drift);
        let changed = report
            .changes()
            .filter(|change| change.action != Action::Repaired)
            .count();
        if changed > 0 {
            log!(
                info,
                self,
                revision = release.map(Release::revision),
                release = release.map(Release::id),
                created = report.count(Action::Created),
                configured = report.count(Action::Configured) + report.count(Action::Recreated),
                unchanged = report.count(Action::Unchanged),
                pruned = report.count(Action::Pruned),
                released = report.count(Action::Released),
                failed = report.errors.len(),
                duration_ms = u64::try_from(took.as_millis()).unwrap_or(u64::MAX),
                "synced"
            );
        }
    }

    fn count(&self, report: &Report) {
        let metrics = &self.metrics;
        for (stage, took) in &report.stages {
            metrics.stage(stage.as_str(), *took);
        }
        let mut counts = BTreeMap::new();
        let done = report
            .changes()
            .map(|change| (change.action.as_str(), "success"));
        let failed = report
            .errors
            .iter()
            .filter(|error| error.object().is_some())
            .map(|_| ("sync", "failure"));
        done.chain(failed)
            .for_each(|labels| *counts.entry(labels).or_default() += 1);
        for ((operation, result), count) in counts {
            metrics.object_operations(operation, result, count);
        }
    }

    fn drifted(&self, drifts: &[Drift]) {
        self.update(|state| {
            // Drift that stays is in every report, and counts once.
            let at = Timestamp::now();
            let new = drifts.iter().filter(|drift| !state.drift.contains(drift));
            let new: Vec<_> = new
                .map(|drift| DriftEvent {
                    at,
                    drift: drift.clone(),
                })
                .collect();
            if new.is_empty() {
                return;
            }
            for DriftEvent { drift, .. } in &new {
                log!(info, self, outcome = ?drift.state, "drift: {drift}");
            }
            state.drift_total += new.len() as u64;
            let recent = new.into_iter().chain(state.recent_drift.iter().cloned());
            state.recent_drift = recent.take(RECENT_DRIFT).collect();
        });
    }
}

/// Hides the values that the running release took from Secrets.
fn redact(running: Option<&BuiltObjects>, text: &str) -> String {
    running.map_or_else(|| text.to_owned(), |built| built.secrets.redact(text))
}

fn members(target: &Target, running: Option<&BuiltObjects>) -> Arc<[Member]> {
    let mut members = target.members();
    if members.iter().any(|it| it.health != Health::Ready) {
        for member in Arc::make_mut(&mut members) {
            member.health = member.health.clone().reworded(|why| redact(running, &why));
        }
    }
    members
}

/// Keeps the `Arc` of a list that is the same, which makes later comparisons free.
fn refresh<T: PartialEq>(list: &mut Arc<[T]>, newest: impl Into<Arc<[T]>>) {
    let newest = newest.into();
    if !Arc::ptr_eq(list, &newest) && *list != newest {
        *list = newest;
    }
}
