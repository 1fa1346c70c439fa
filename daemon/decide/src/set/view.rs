//! Works out a target's view from what is wanted there and what has been seen.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use lockstep_api::{
    NamespacedName, Phase, Problem, Readiness, Reason, ReleaseHealth, RootSyncSet, TargetView,
    listed,
};

use super::target::{TargetFacts, Wanted};
use crate::{
    rollout::CheckStanding,
    targets::{Goal, Release, ReleaseProgress, TargetState},
};

/// Makes a target's view, with the little that has to be remembered to keep it true.
#[derive(Debug, Clone)]
pub struct TargetViewBuilder {
    view: Arc<TargetView>,
    /// The input digest that the view's revision and release are known to give.
    digest: Option<String>,
    /// When the revision that the target is catching up with was first seen.
    revision_seen_at: Option<Timestamp>,
    /// The revision that the target has failed on, and since when. It outlasts a retry.
    failing: Option<(Option<String>, Timestamp)>,
}

impl TargetViewBuilder {
    /// For a target of which nothing is known yet.
    pub fn new(cluster: NamespacedName, now: Timestamp) -> Self {
        Self {
            view: Arc::new(TargetView::pending(cluster, now)),
            digest: None,
            revision_seen_at: None,
            failing: None,
        }
    }

    /// The view. It is the same `Arc` until it changes.
    pub fn view(&self) -> &Arc<TargetView> {
        &self.view
    }

    /// Brings the view up to date. If a new revision has just become ready, returns how long after
    /// it was first seen.
    pub fn update<R: Release>(
        &mut self,
        set: &RootSyncSet,
        target: &TargetFacts<R>,
        now: Timestamp,
    ) -> Option<Duration> {
        let (state, record, before) = (&target.state, target.record(), self.view.clone());
        let (phase, problem) = phase(set, target);
        let wanted = target.wanted.release().filter(|_| !target.leaving);
        let newest = target.newest.release().filter(|_| !target.leaving);
        let has_wanted = newest.is_some_and(|release| state.has(release.digest()));
        let rollout = &set.spec.rollout;
        let is_staged = !rollout.waves.is_empty() && !target.leaving;
        let checks = wanted.map(|release| target.checks.runs_of(release.digest()));
        let applied = record.and_then(|record| record.last_applied());
        let mut view = TargetView {
            phase,
            since: self.since(phase, wanted.map(R::revision), now),
            has_exact_ages: before.has_exact_ages
                || before.phase == Phase::Ready && phase != Phase::Ready,
            is_known: before.is_known || record.is_some(),
            problem,
            wave: is_staged.then(|| rollout.name_of(target.wave(set)).to_owned()),
            checks: checks.unwrap_or_default().to_vec(),
            leaving: target.leaving,
            readiness: readiness(set, target),
            behind_since: (!has_wanted).then(|| before.behind_since.unwrap_or(now)),
            last_sync: applied.and_then(|it| it.applied_at).or(before.last_sync),
            members: state.members.clone(),
            errors: state.errors.clone(),
            warnings: state.warnings.clone(),
            notices: state.notices.clone(),
            hold: record.and_then(|record| record.hold.clone()),
            plans: record.map(|it| it.plan_runs.clone()).unwrap_or_default(),
            drift: state.drift.clone(),
            recent_drift: state.recent_drift.clone(),
            drift_total: state.drift_total,
            ..TargetView::clone(&before)
        };
        if let Some(applied) = applied.map(|applied| &applied.release) {
            // The inventory names the first revision that gave its digest; the view the newest.
            let mut alike = newest.into_iter().chain(wanted);
            let named = match alike.find(|release| release.digest() == applied.input_digest) {
                Some(release) => Some((release.revision(), release.id(), release.order())),
                None if self.digest.as_ref() == Some(&applied.input_digest) => None,
                None => Some((&*applied.revision, &*applied.id, applied.order)),
            };
            if let Some((revision, id, order)) = named {
                (view.revision, view.release) = (Some(revision.to_owned()), Some(id.to_owned()));
                self.digest = Some(applied.input_digest.clone());
                view.order = order;
            }
            // A target that keeps taking releases is not left behind, though it never has the newest.
            if before.order.is_some() && view.order > before.order {
                view.behind_since = view.behind_since.map(|_| now);
            }
        } else if record.is_some() {
            (view.revision, view.release, view.order, self.digest) = (None, None, None, None);
        }
        let lacks = |release: &&R| record.is_some() && !state.has(release.digest());
        if let Some(release) = wanted.filter(lacks) {
            let is_new = view.revision.as_deref() != Some(release.revision());
            self.revision_seen_at = is_new.then(|| release.seen_at());
        }
        if view != *before {
            self.view = Arc::new(view);
        }
        let progress = wanted.map(|release| state.progress(release.digest()));
        let is_ready = matches!(progress, Some(ReleaseProgress::Ready(_)));
        let seen_at = self.revision_seen_at.take_if(|_| is_ready)?;
        Some(now.duration_since(seen_at).unsigned_abs())
    }

    /// Since when the target has been in `phase`. A retry that fails again does not end a failure.
    fn since(&mut self, phase: Phase, revision: Option<&str>, now: Timestamp) -> Timestamp {
        let since = if phase == self.view.phase {
            self.view.since
        } else {
            now
        };
        let is_trying = matches!(
            phase,
            Phase::Failed | Phase::Pending | Phase::Applying | Phase::Applied
        );
        self.failing
            .take_if(|(failed, _)| !is_trying || failed.as_deref() != revision);
        if phase != Phase::Failed {
            return since;
        }
        self.failing
            .get_or_insert_with(|| (revision.map(str::to_owned), since))
            .1
    }
}

fn readiness<R: Release>(set: &RootSyncSet, target: &TargetFacts<R>) -> Readiness {
    let is_current = |release: &R| {
        let progress = target.progress(release.digest());
        matches!(progress, ReleaseProgress::Ready(_))
            && target.obstacle().is_none()
            && target.decision.held.is_none()
    };
    let checks = target
        .state
        .current_digest()
        .map(|it| target.checks.standing(it));
    let is_healthy = matches!(target.state.health, Some(ReleaseHealth::Ready(_)))
        && !matches!(checks, Some(CheckStanding::Failed { .. }));
    if set.spec.shadow {
        // Another tool keeps it running.
        Readiness::Paused
    } else if !is_healthy {
        Readiness::Unhealthy
    } else if target.pause(set).is_some() {
        Readiness::Paused
    } else if target.newest.release().is_some_and(is_current) {
        Readiness::Current
    } else {
        Readiness::Behind
    }
}

fn phase<R: Release>(set: &RootSyncSet, target: &TargetFacts<R>) -> (Phase, Option<Problem>) {
    let state = &target.state;
    if let Some(what) = target.pause(set).filter(|_| !set.spec.shadow) {
        return (Phase::Paused, Some(Problem::new(Reason::Paused, what)));
    }
    if let Some(problem) = target.obstacle() {
        return (Phase::Failed, Some(problem.clone()));
    }
    if let Some(problem) = &state.unreachable {
        return (Phase::Unreachable, Some(problem.clone()));
    }
    let hold = target.record().and_then(|record| record.hold.as_ref());
    let hold = hold.map(|hold| Problem::new(Reason::PruneHeld, hold.to_string()));
    let hold = hold.or_else(|| state.prune_waiting.clone());
    match &target.wanted {
        _ if target.leaving => match (&state.failure, hold) {
            (Some(failure), _) if failure.digest.is_none() => {
                (Phase::Failed, Some(failure.problem.clone()))
            }
            (_, Some(hold)) => (Phase::Held, Some(hold)),
            _ => {
                let leaving = Problem::new(Reason::Leaving, "the set is leaving the cluster");
                (Phase::Applying, Some(leaving))
            }
        },
        _ if let Wanted::Broken(problem) = &target.newest => (Phase::Failed, Some(problem.clone())),
        _ if let Wanted::Unfetched(problem) = &target.newest => of_unfetched(state, problem),
        Wanted::Unknown => (Phase::Pending, None),
        Wanted::Broken(problem) => (Phase::Failed, Some(problem.clone())),
        Wanted::Unfetched(problem) => of_unfetched(state, problem),
        Wanted::Awaited(problem) => (Phase::Held, Some(problem.clone())),
        Wanted::Built(release) if set.spec.shadow => of_shadow(state, release.digest()),
        Wanted::Built(release) if let Some(why) = &target.decision.held => {
            let (phase, problem) = held(target, release.digest(), why);
            (phase, Some(problem))
        }
        Wanted::Built(release) => match target.progress(release.digest()) {
            ReleaseProgress::Unknown => (Phase::Pending, None),
            ReleaseProgress::Unreachable(problem) => (Phase::Unreachable, Some(problem)),
            ReleaseProgress::Behind | ReleaseProgress::Applying => (Phase::Applying, None),
            ReleaseProgress::Progressing(why) if why.reason == Reason::Paused => {
                (Phase::Held, Some(why))
            }
            ReleaseProgress::Progressing(problem) => (Phase::Applied, Some(problem)),
            ReleaseProgress::Ready(_) => of_healthy(target, release, hold),
            ReleaseProgress::Failed { problem, .. } => (Phase::Failed, Some(problem)),
        },
    }
}

/// A target whose source is down, for this reason.
fn of_unfetched(state: &TargetState, down: &Problem) -> (Phase, Option<Problem>) {
    let (phase, problem) = match &state.health {
        None if !state.has_reported() => return (Phase::Pending, None),
        None => (Phase::Failed, down),
        Some(ReleaseHealth::Failed(own) | ReleaseHealth::Unconfirmed(own)) => (Phase::Failed, own),
        Some(ReleaseHealth::Ready(_) | ReleaseHealth::Progressing { .. }) => {
            let message = format!(
                "it runs its last release, and the source is down: {}",
                down.message
            );
            (Phase::Held, &Problem::new(down.reason, message))
        }
    };
    (phase, Some(problem.clone()))
}

/// A target on which its wave's `release` is healthy.
fn of_healthy<R: Release>(
    target: &TargetFacts<R>,
    release: &R,
    hold: Option<Problem>,
) -> (Phase, Option<Problem>) {
    match (target.checks.standing(release.digest()), &target.newest) {
        (CheckStanding::Open { problem, .. }, _) => (Phase::Applied, Some(problem)),
        (_, Wanted::Built(newest)) if newest.digest() == release.digest() => (Phase::Ready, hold),
        (_, Wanted::Built(_)) => {
            let message = format!("it runs release {}, and the next has to wait", release.id());
            (
                Phase::Held,
                Some(Problem::new(Reason::WaitingForWave, message)),
            )
        }
        (_, Wanted::Awaited(problem)) => (Phase::Held, Some(problem.clone())),
        _ => (Phase::Pending, None),
    }
}

fn of_shadow(state: &TargetState, wanted: &str) -> (Phase, Option<Problem>) {
    if let Some(failure) = &state.failure {
        return (Phase::Failed, Some(failure.problem.clone()));
    }
    let current = state.differences.as_ref().filter(|it| it.digest == wanted);
    let (reason, message) = match current.map(|it| it.found.as_deref()) {
        None => return (Phase::Pending, None),
        Some(Err(problem)) => return (Phase::Failed, Some(problem.clone())),
        Some(Ok([])) => (
            Reason::Shadow,
            "the cluster is as the set would make it".to_owned(),
        ),
        Some(Ok(lines)) => (Reason::ShadowDiffers, listed(lines, "; ")),
    };
    (Phase::Paused, Some(Problem::new(reason, message)))
}

/// A target that is kept from the `wanted` digest is `Held`, unless it has a failure of its own.
fn held<R: Release>(target: &TargetFacts<R>, wanted: &str, why: &Problem) -> (Phase, Problem) {
    let Goal::Restore(restore) = &target.decision.goal else {
        return match target.progress(wanted) {
            ReleaseProgress::Failed { problem, .. } => (Phase::Failed, problem),
            _ => (Phase::Held, why.clone()),
        };
    };
    let failed_here = restore.rejection.iter().any(|it| it.failure.is_some());
    match &target.state.failure {
        Some(failure) if failure.digest.as_deref() != Some(wanted) => {
            let (id, Problem { reason, message }) = (&restore.release.info.id, &failure.problem);
            let message = format!("apply release {id} instead: {message}");
            (Phase::Failed, Problem::new(*reason, message))
        }
        _ if failed_here => (Phase::Failed, why.clone()),
        _ => (Phase::Held, why.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_keeps_its_age_through_a_retry_but_not_a_new_revision_or_a_recovery() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut builder = TargetViewBuilder::new(NamespacedName::new("default", "eu"), at(0));
        let steps = [
            (Phase::Failed, "a", 1),
            (Phase::Applying, "a", 2),
            (Phase::Failed, "a", 1),
            (Phase::Applying, "b", 4),
            (Phase::Failed, "b", 5),
            (Phase::Ready, "b", 6),
            (Phase::Failed, "b", 7),
        ];
        for (now, (phase, revision, wanted)) in (1..).zip(steps) {
            let since = builder.since(phase, Some(revision), at(now));
            assert_eq!(since, at(wanted), "step {now}");
            let view = Arc::make_mut(&mut builder.view);
            (view.phase, view.since) = (phase, since);
        }
    }
}
