//! The hooks that run in the middle of a release's sync waves, and those for its failure.

use std::time::Instant;

use lockstep_model::{PlanTrigger, StepState};
use lockstep_sync::{Desired, Error, ErrorClass, Reason, Report};

use super::{DeployListener, DeployOptions, Deployed, Deployer, policy_for};
use crate::{
    plans::{DeployKind, HookPoint, PlanStopped, until_overdue},
    target_release::TargetRelease,
};

impl Deployer {
    /// Applies the members up to each wave that has hooks, runs those, and then applies the rest.
    pub(super) async fn sync_with_hooks(
        &mut self,
        release: &TargetRelease,
        desired: &Desired,
        options: DeployOptions<'_>,
        listener: &mut dyn DeployListener,
    ) -> Result<Report, PlanStopped> {
        let (digest, policy) = (release.digest(), policy_for(Some(release), options.policy));
        let kind = DeployKind::of(digest, self.target.record(), options.is_rollback);
        let (started, mut report) = (Instant::now(), Report::default());
        for plan in release.plans.due(HookPoint::During(kind), None) {
            let record = self.target.record();
            let run = record.run_of(&plan.name, &PlanTrigger::of_release(digest, record));
            let has_run = record.is_current(digest)
                && run.is_some_and(|it| it.state() == StepState::Succeeded);
            if has_run || record.has_applied(&desired.release.input_digest) {
                continue;
            }
            let part = Desired {
                last_wave: plan.wave,
                ..desired.clone()
            };
            let (part, was_cut_short) = self.sync_after_plans(&part, options).await;
            report = report.followed_by(part);
            if was_cut_short || !report.errors.is_empty() {
                return Ok(report);
            }
            let trigger = PlanTrigger::of_release(digest, self.target.record());
            let outcome = self
                .run_plans(&[plan], &trigger, options.under(&policy), listener)
                .await;
            outcome.inspect_err(|_| listener.synced(&report, started.elapsed()))?;
            listener.syncing(&mut self.target);
        }
        Ok(report.followed_by(self.sync_after_plans(desired, options).await.0))
    }

    /// The migration has run, so its release is applied even if a newer one has come meanwhile. Also
    /// tells whether it was cut short after all.
    async fn sync_after_plans(
        &mut self,
        desired: &Desired,
        options: DeployOptions<'_>,
    ) -> (Report, bool) {
        let cancel = options.stop.child_token();
        let mut sync = std::pin::pin!(self.target.sync(desired, &cancel));
        tokio::select! {
            report = &mut sync => return (report, cancel.is_cancelled()),
            () = until_overdue(options.cancel) => cancel.cancel(),
        }
        (sync.await, true)
    }

    /// Ends a deployment at a plan or a hook.
    pub(super) async fn stopped(
        &mut self,
        stopped: PlanStopped,
        release: &TargetRelease,
        options: DeployOptions<'_>,
        listener: &mut dyn DeployListener,
    ) -> Deployed {
        if stopped != PlanStopped::Interrupted {
            self.run_failure_hooks(release, options, listener).await;
        }
        Deployed::Stopped(stopped)
    }

    /// They run once for a release. The record has how they went, which changes nothing about it.
    pub(super) async fn run_failure_hooks(
        &mut self,
        release: &TargetRelease,
        options: DeployOptions<'_>,
        listener: &mut dyn DeployListener,
    ) {
        let (digest, record) = (release.digest(), self.target.record());
        let point = HookPoint::Failure(DeployKind::of(digest, record, options.is_rollback));
        let (plans, trigger) = (
            release.plans.due(point, None),
            PlanTrigger::of_release(digest, record),
        );
        let policy = policy_for(Some(release), options.policy);
        self.run_plans(&plans, &trigger, options.under(&policy), listener)
            .await
            .ok();
    }
}

/// Whether a sync has ended so that waiting will not help.
pub(super) fn has_failed(report: &Report) -> bool {
    let is_final = |error: &Error| match error.reason() {
        Reason::Paused => false,
        Reason::DependencyNotReady => true,
        _ => error.class() == ErrorClass::Permanent,
    };
    !report.complete && report.errors.iter().any(is_final)
}
