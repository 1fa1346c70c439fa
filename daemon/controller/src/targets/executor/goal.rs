//! One try at a target's goal: a deployment, a return to an earlier release, or leaving.

use std::sync::Arc;

use lockstep_api::{Problem, ReleaseHealth, When};
use lockstep_decide::targets::{Action, ActionOutcome, Event, Release as _, Restore};
use lockstep_model::{Record, ReleaseInfo, RemovalMode};
use lockstep_release::{
    BuildError, DeletionPlans, Deployed, FailureCause, HealthWait, PlanStopped, TargetRelease,
    sync_problem,
};
use lockstep_sync::{ErrorClass, Reason, Report};

use super::{ActionContext, Executor};
use crate::targets::{attempt::Attempt, diagnosis, release::Release};

/// What came of one try at a goal.
struct GoalResult {
    outcome: ActionOutcome,
    inventory_readable: Option<bool>,
    /// There is none if the try was cut short.
    attempt: Option<Attempt>,
    /// There is none unless the release was applied in full, and judged.
    health: Option<ReleaseHealth>,
}

impl Executor<'_> {
    pub(super) async fn try_goal(
        &mut self,
        action: &Action<Release>,
        context: ActionContext<'_>,
    ) -> Option<Event<Release>> {
        let queued = self.reporter.metrics.queued("sync");
        let result = match action {
            Action::Deploy(release) => Box::pin(self.deploy_wanted(release, context)).await,
            Action::Restore(restore) => Box::pin(self.restore(restore, context)).await,
            &Action::Leave { removal, deleted } => {
                Box::pin(self.leave_in_turn(removal, deleted, context)).await?
            }
            _ => GoalResult::of(ActionOutcome::Interrupted),
        };
        drop(queued);
        let is_rollback = context.orders.goal.is_rollback();
        let health = result.health.or_else(|| self.deployer.health(is_rollback));
        let (outcome, inventory_readable) = (result.outcome, result.inventory_readable);
        Box::pin(self.publish(health, result.attempt)).await;
        Some(Event::GoalTried {
            outcome,
            inventory_readable,
        })
    }

    /// Deploys the wanted release, which ends any rollback of it.
    async fn deploy_wanted(&mut self, release: &Release, context: ActionContext<'_>) -> GoalResult {
        let accept = |record: &mut Record| {
            record
                .rejections
                .retain(|it| it.input_digest != release.digest() && it.release != release.id());
        };
        match Box::pin(self.deployer.target_mut().update_record(accept)).await {
            Ok(()) => self.deploy(release, context).await,
            Err(error) => GoalResult::not_begun(release.digest(), sync_problem(&error)),
        }
    }

    async fn restore(&mut self, restore: &Restore, context: ActionContext<'_>) -> GoalResult {
        let ReleaseInfo {
            id,
            input_digest,
            order,
            ..
        } = &restore.release.info;
        if let Some(rejection) = &restore.rejection {
            let target = self.deployer.target_mut();
            if !target.record().rejections.contains(rejection) {
                self.reporter.rolling_back(&rejection.release, id);
            }
            if let Err(error) = target.update_record(|it| it.reject(rejection)).await {
                return GoalResult::not_begun(input_digest, sync_problem(&error));
            }
            // The failure is about to disappear, and from then on only this note keeps the set
            // from ordering the bad release again.
            self.reporter.recorded(target.record());
        }
        let rebuild = Box::pin(self.builder.rebuild(&restore.release, true, context.data));
        match context.cancel.run_until_cancelled(rebuild).await {
            Some(Ok(built)) => {
                self.deploy(
                    &Release {
                        id: id.as_str().into(),
                        order: *order,
                        built,
                    },
                    context,
                )
                .await
            }
            Some(Err(error)) => GoalResult::not_begun(input_digest, error.problem().clone()),
            None => GoalResult::of(ActionOutcome::Interrupted),
        }
    }

    /// A chart is rendered before the turn, or a set with many clusters would hold turns while it
    /// waits for Helm.
    async fn deploy(&mut self, release: &Release, context: ActionContext<'_>) -> GoalResult {
        let cluster = self.builder.client();
        let prepare = async {
            let rendered = self
                .deployer
                .render(&release.built, context.options())
                .await?;
            let turn = cluster.turn(rendered.objects.members.len()).await;
            Ok::<_, BuildError>((rendered, turn))
        };
        match context.cancel.run_until_cancelled(prepare).await {
            Some(Ok((rendered, turn))) => {
                turn.spend(Box::pin(self.deploy_rendered(release, &rendered, context)))
                    .await
            }
            Some(Err(error)) => GoalResult {
                outcome: if error.is_transient() {
                    ActionOutcome::Retry
                } else {
                    ActionOutcome::Done
                },
                ..GoalResult::not_begun(release.digest(), error.problem().clone())
            },
            None => GoalResult::of(ActionOutcome::Interrupted),
        }
    }

    async fn deploy_rendered(
        &mut self,
        release: &Release,
        rendered: &Arc<TargetRelease>,
        context: ActionContext<'_>,
    ) -> GoalResult {
        self.reporter.rendered(rendered);
        self.reporter.applying(release);
        let (wait, listener) = (
            HealthWait::Poll { run_plans: true },
            &mut self.reporter.listener(Some(release)),
        );
        let deploy = self
            .deployer
            .deploy(&release.id, rendered, wait, context.options(), listener);
        match deploy.await {
            Deployed::Stopped(PlanStopped::Interrupted) => {
                GoalResult::of(ActionOutcome::Interrupted)
            }
            Deployed::Stopped(PlanStopped::Failed(failure)) => GoalResult {
                attempt: Some(Attempt::failed(
                    release.digest(),
                    failure.problem(),
                    failure.cause != FailureCause::NoStatus,
                )),
                ..GoalResult::of(ActionOutcome::Done)
            },
            Deployed::Synced {
                verification: None, ..
            } if context.cancel.is_cancelled() => GoalResult::of(ActionOutcome::Interrupted),
            Deployed::Synced {
                mut report,
                verification,
            } => {
                diagnosis::explain_wait(&mut report, self.deployer.target(), &rendered.objects)
                    .await;
                GoalResult {
                    health: verification.map(|verification| verification.health),
                    ..GoalResult::of_report(&report, Some(rendered), context)
                }
            }
        }
    }

    async fn leave_in_turn(
        &mut self,
        removal: RemovalMode,
        deleted: bool,
        context: ActionContext<'_>,
    ) -> Option<GoalResult> {
        let members = self.deployer.target().health().total;
        let turn = self.builder.client().turn(members);
        match context.cancel.run_until_cancelled(turn).await {
            Some(turn) => {
                turn.spend(Box::pin(self.leave(removal, deleted, context)))
                    .await
            }
            None => Some(GoalResult::of(ActionOutcome::Interrupted)),
        }
    }

    /// There is no result once the set has left.
    async fn leave(
        &mut self,
        mut removal: RemovalMode,
        deleted: bool,
        context: ActionContext<'_>,
    ) -> Option<GoalResult> {
        let has_plan = context
            .orders
            .plans
            .iter()
            .any(|plan| plan.when == When::Cleanup);
        let has_release = self.deployer.target().record().current().is_some();
        let mut last = None;
        // A temporary namespace goes whatever its hooks would do.
        let is_temporary = context.orders.policy.temporary_namespace;
        if deleted && has_release && !is_temporary && (has_plan || removal != RemovalMode::Orphan) {
            match self.running_release(context).await {
                Ok(release) => {
                    last = Some(DeletionPlans::of_release(&release, &context.orders.policy));
                }
                // A source that is gone must not keep a set for the hooks that it might have had.
                Err(_) if !has_plan => {}
                Err(error) if error.is_transient() && !context.is_overdue() => {
                    return Some(GoalResult::of(ActionOutcome::Retry));
                }
                Err(error) => {
                    self.reporter.cleanup_failed(&error.to_string());
                    removal = RemovalMode::Orphan;
                }
            }
        }
        self.reporter.leaving();
        let listener = &mut self.reporter.listener(None);
        let remove = self
            .deployer
            .remove(removal, last.as_ref(), context.options(), listener);
        match remove.await {
            Ok(report) if report.complete => {
                self.reporter.left();
                None
            }
            Ok(report) if !context.cancel.is_cancelled() => {
                Some(GoalResult::of_report(&report, None, context))
            }
            _ => Some(GoalResult::of(ActionOutcome::Interrupted)),
        }
    }
}

impl GoalResult {
    fn of(outcome: ActionOutcome) -> Self {
        Self {
            outcome,
            inventory_readable: None,
            attempt: None,
            health: None,
        }
    }

    /// A failure on the way to a release, for which that release is not to blame.
    fn not_begun(digest: &str, problem: Problem) -> Self {
        Self {
            attempt: Some(Attempt::failed(digest, problem, false)),
            ..Self::of(ActionOutcome::Retry)
        }
    }

    fn of_report(
        report: &Report,
        release: Option<&TargetRelease>,
        context: ActionContext<'_>,
    ) -> Self {
        let mut reasons = report.errors.iter().map(lockstep_sync::Error::reason);
        let unreadable =
            reasons.any(|it| matches!(it, Reason::InventoryDamaged | Reason::InventoryTooNew));
        Self {
            outcome: match report.error_class() {
                None | Some(ErrorClass::Permanent) => ActionOutcome::Done,
                Some(ErrorClass::Transient | ErrorClass::Unreachable) => ActionOutcome::Retry,
            },
            inventory_readable: Some(!unreadable),
            attempt: Some(Attempt::new(report, release, context.is_overdue())),
            health: None,
        }
    }
}
