//! Carries out a target's actions with its deployer, and reports how they went.

mod goal;
mod shadow;

use std::sync::Arc;

use futures::future::{BoxFuture, OptionFuture};
use jiff::Timestamp;
use lockstep_api::{DataStore, PlanExecution, Reason, ReleaseHealth};
use lockstep_decide::targets::{
    Action, ActionOutcome, Event, LocalFacts, Note, Orders, StoredRelease,
};
use lockstep_model::{Record, ReleaseInfo};
use lockstep_release::{
    BuildError, DeployOptions, Deployer, HealthWait, PlanStopped, TargetRelease, sync_problem,
};
use lockstep_sync::{Contact, WakeCause};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    attempt::Attempt,
    diagnosis::FailureDiagnosis,
    release::{Release, TargetReleaseBuilder},
    reporter::TargetReporter,
};

type BuildResult = Result<Arc<TargetRelease>, BuildError>;

pub(super) struct Executor<'a> {
    /// Boxed, or the task would keep room for each place that it has moved through.
    deployer: Box<Deployer>,
    builder: &'a TargetReleaseBuilder,
    reporter: &'a TargetReporter,
    diagnosis: FailureDiagnosis,
    /// The record that the last notices were for.
    noticed: Arc<Record>,
    /// The input digest of a release on the cluster that is being built again, and that build.
    rebuild: Option<(String, BoxFuture<'static, BuildResult>)>,
}

/// What one action is carried out under.
#[derive(Clone, Copy)]
pub(super) struct ActionContext<'a> {
    pub(super) orders: &'a Orders<Release>,
    pub(super) data: &'a Arc<DataStore>,
    /// When a failure that might pass has lasted too long.
    pub(super) overdue_at: Option<Instant>,
    pub(super) cancel: &'a CancellationToken,
    pub(super) stop: &'a CancellationToken,
}

impl<'a> Executor<'a> {
    pub(super) fn new(
        deployer: Box<Deployer>,
        builder: &'a TargetReleaseBuilder,
        reporter: &'a TargetReporter,
    ) -> Self {
        let diagnosis = FailureDiagnosis::default();
        Self {
            deployer,
            builder,
            reporter,
            diagnosis,
            noticed: Arc::default(),
            rebuild: None,
        }
    }

    pub(super) fn facts(&self) -> LocalFacts<'_> {
        LocalFacts {
            record: self.deployer.target().record(),
            built: self.deployer.builds().digests().collect(),
        }
    }

    /// Waits for a change on the cluster, or the end of a rebuild. Cancel-safe.
    pub(super) async fn next_event(&mut self) -> Event<Release> {
        let rebuild = OptionFuture::from(self.rebuild.as_mut().map(|(_, build)| build));
        tokio::select! {
            change = self.deployer.target_mut().changed() => match change {
                WakeCause::Health => Event::HealthChanged,
                WakeCause::Drift => Event::Drifted,
                WakeCause::Prune => Event::PruneUnblocked,
                WakeCause::Inventory => Event::InventoryTouched,
            },
            Some(result) = rebuild => self.finish_rebuild(result),
        }
    }

    /// There is no event once the set has left the cluster.
    pub(super) async fn carry_out(
        &mut self,
        action: &Action<Release>,
        context: ActionContext<'_>,
    ) -> Option<Event<Release>> {
        Some(match action {
            Action::CheckInventory => {
                let checked = Box::pin(self.deployer.target_mut().check_inventory()).await;
                Event::InventoryChecked(Box::pin(self.record_changed(checked, context)).await)
            }
            Action::CancelPlans => {
                let cancelled = Box::pin(self.deployer.cancel_plans(context.options())).await;
                Event::PlansCancelled(Box::pin(self.record_changed(cancelled, context)).await)
            }
            Action::Note(note) => Box::pin(self.note(note)).await,
            Action::Announce(release) => {
                let announce = self
                    .deployer
                    .announce(&release.built, &context.orders.policy);
                // As with a note, the record stays changed.
                Box::pin(announce).await.ok();
                Event::Announced(release.built.digest.clone())
            }
            Action::RunPlan(execution) => Box::pin(self.run_plan(execution, context)).await,
            Action::ForgetFailures => {
                // The record stays changed, and the deployment that follows saves it.
                Box::pin(self.deployer.forget_failures()).await.ok();
                self.reporter.retrying_plans();
                Event::FailuresForgotten
            }
            Action::Deploy(_) | Action::Restore(_) | Action::Leave { .. } => {
                return Box::pin(self.try_goal(action, context)).await;
            }
            Action::Rebuild(info) => self.start_rebuild(info, context),
            Action::Compare(release) => Box::pin(self.compare(release, context)).await,
            Action::Repair => Box::pin(self.repair(context)).await,
            &Action::Verify { run_plans } => Box::pin(self.verify(run_plans, context)).await,
            Action::Observe => {
                let health = self.deployer.health(context.orders.goal.is_rollback());
                Box::pin(self.verified(health, ActionOutcome::Done)).await
            }
            Action::Wait { .. } => Event::TimePassed,
        })
    }

    /// If it cannot be saved, the record stays changed, and the verification that follows saves it.
    async fn note(&mut self, note: &Note<Release>) -> Event<Release> {
        let sealed = match note {
            Note::Passed { release, .. } => self
                .deployer
                .sealed((&release.id, release.order), &release.built),
            _ => ReleaseInfo::default(),
        };
        let edit = |record: &mut Record| note.write(record, &sealed);
        self.deployer.target_mut().update_record(edit).await.ok();
        Event::Noted
    }

    /// Tells the set what the record says now, or why it could not be brought up to date.
    async fn record_changed(
        &mut self,
        result: lockstep_sync::Result<()>,
        context: ActionContext<'_>,
    ) -> ActionOutcome {
        let health = self.deployer.health(context.orders.goal.is_rollback());
        self.publish(health, None).await;
        match result {
            Ok(()) => {
                self.reporter.mended();
                ActionOutcome::Done
            }
            Err(error) => {
                self.reporter.broken(sync_problem(&error));
                ActionOutcome::Retry
            }
        }
    }

    async fn run_plan(
        &mut self,
        execution: &PlanExecution,
        context: ActionContext<'_>,
    ) -> Event<Release> {
        let health = self.deployer.health_during_plan();
        self.publish(health, None).await;
        let build = async {
            let built = match context.orders.goal.release() {
                Some(release) => release.built.clone(),
                None => self.running_release(context).await?.built.clone(),
            };
            let mut plans = context.orders.plans.iter();
            let plan = plans.find(|plan| plan.name == execution.name);
            let missing = || BuildError::new(Reason::PlanFailed, "it is no longer in spec.plans");
            let plan = plan.ok_or_else(missing)?;
            let draft = self.builder.build_plan(plan, &built, context.data).await?;
            let renderer = self.deployer.renderer(context.options());
            Ok::<_, BuildError>((renderer.render_plan(plan, &draft, &built).await?, built))
        };
        match build.await {
            Ok((plan, release)) => {
                let listener = &mut self.reporter.listener(None);
                self.deployer
                    .run_triggered(execution, &plan, &release, context.options(), listener)
                    .await;
            }
            // The record stays changed, and the next verification saves it if this could not.
            Err(why) => drop(
                self.deployer
                    .fail_triggered(execution, why.to_string())
                    .await,
            ),
        }
        Event::PlanEnded
    }

    async fn repair(&mut self, context: ActionContext<'_>) -> Event<Release> {
        let listener = &mut self.reporter.listener(None);
        let report = self.deployer.repair(context.options(), listener).await;
        self.reporter
            .repaired(&report, self.deployer.running().map(|it| &*it.objects));
        Event::Repaired(match &*report.errors {
            _ if context.cancel.is_cancelled() => ActionOutcome::Interrupted,
            [] => ActionOutcome::Done,
            _ => ActionOutcome::Retry,
        })
    }

    async fn verify(&mut self, run_plans: bool, context: ActionContext<'_>) -> Event<Release> {
        let listener = &mut self.reporter.listener(None);
        let wait = HealthWait::Poll { run_plans };
        let verification = self
            .deployer
            .verify(wait, context.options(), listener)
            .await;
        let outcome = match &verification {
            Some(it) if it.plans == Err(PlanStopped::Interrupted) => ActionOutcome::Interrupted,
            Some(it) if it.recorded.is_err() => ActionOutcome::Retry,
            _ => ActionOutcome::Done,
        };
        self.verified(verification.map(|it| it.health), outcome)
            .await
    }

    async fn verified(
        &mut self,
        health: Option<ReleaseHealth>,
        outcome: ActionOutcome,
    ) -> Event<Release> {
        let deadline = match health {
            Some(ReleaseHealth::Progressing { deadline, .. }) => Some(deadline),
            _ => None,
        };
        self.publish(health, None).await;
        let time_left = deadline.map(|at| at.duration_since(Timestamp::now()));
        let time_left = time_left.map(|left| left.try_into().unwrap_or_default());
        Event::Verified { outcome, time_left }
    }

    /// Tells the set how the cluster is now, with what the cluster knows of a failure.
    async fn publish(&mut self, mut health: Option<ReleaseHealth>, attempt: Option<Attempt>) {
        let (target, running) = (self.deployer.target(), self.deployer.running());
        let running = running.map(|release| &*release.objects);
        let is_down = matches!(
            *self.builder.client().contact().borrow(),
            Contact::Down { .. }
        );
        if let (Some(health), Some(running), false) = (&mut health, running, is_down) {
            Box::pin(self.diagnosis.explain(health, target, running)).await;
        }
        if !Arc::ptr_eq(&self.noticed, target.record()) {
            self.noticed = target.record().clone();
            self.reporter.notices(self.deployer.notices());
        }
        self.reporter.publish(target, running, health, attempt);
    }

    /// The release on the cluster, built again if it is not at hand.
    async fn running_release(&mut self, context: ActionContext<'_>) -> BuildResult {
        if let Some(release) = self.deployer.running() {
            return Ok(release.clone());
        }
        let current = self.deployer.target().record().current();
        let info = current
            .map(|current| current.release.clone())
            .unwrap_or_default();
        let release = self.rebuild(&info, context).await?;
        self.add_build(&release);
        Ok(release)
    }

    /// Builds and renders a release that is on the cluster, apart from this task's other work.
    fn rebuild(
        &self,
        info: &ReleaseInfo,
        context: ActionContext<'_>,
    ) -> BoxFuture<'static, BuildResult> {
        let stored = StoredRelease::own(self.builder.cluster(), info);
        let (builder, data) = (self.builder.clone(), context.data.clone());
        let renderer = self.deployer.renderer(context.options());
        Box::pin(async move {
            let built = builder.rebuild(&stored, true, &data).await?;
            Ok(renderer.render(&built).await?.into())
        })
    }

    fn add_build(&mut self, release: &Arc<TargetRelease>) {
        self.deployer.add_build(release);
        self.reporter.rendered(release);
    }

    fn start_rebuild(&mut self, info: &ReleaseInfo, context: ActionContext<'_>) -> Event<Release> {
        self.rebuild = Some((info.input_digest.clone(), self.rebuild(info, context)));
        Event::RebuildStarted(info.input_digest.clone())
    }

    fn finish_rebuild(&mut self, result: BuildResult) -> Event<Release> {
        let digest = self.rebuild.take().map(|(digest, _)| digest);
        let mut outcome = ActionOutcome::Done;
        match result {
            Ok(release) => self.add_build(&release),
            Err(error) => {
                let (set, cluster) = (self.builder.set(), &self.builder.cluster().name);
                tracing::debug!(%set, cluster, %error, "cannot build the running release again");
                if error.is_transient() {
                    outcome = ActionOutcome::Retry;
                }
            }
        }
        let reproduced = self
            .deployer
            .builds()
            .digests()
            .any(|it| Some(it) == digest.as_deref());
        Event::RebuildEnded {
            reproduced,
            outcome,
        }
    }
}

impl<'a> ActionContext<'a> {
    fn options(self) -> DeployOptions<'a> {
        DeployOptions {
            policy: &self.orders.policy,
            is_rollback: self.orders.goal.is_rollback(),
            order: self.orders.goal.order(),
            is_overtaken: self.orders.is_overtaken && self.orders.goal.release().is_some(),
            soaks: self.orders.soaks,
            caution: self.orders.caution,
            cancel_request: self.orders.cancel_request.as_deref(),
            cancel: self.cancel,
            stop: self.stop,
        }
    }

    fn is_overdue(self) -> bool {
        self.overdue_at.is_some_and(|at| at <= Instant::now())
    }
}
