//! The last steps of a deployment: health, the plans and hooks after it, and the record.

use std::time::Duration;

use jiff::Timestamp;
use lockstep_api::{Problem, Reason, ReleaseHealth};
use lockstep_model::{PlanTrigger, ReleaseOutcome};
use tokio::time::Instant;

use super::{DeployListener, DeployOptions, Deployer, health_deadline, policy_for};
use crate::plans::{DeployKind, FailureCause, HookPoint, PlanStopped};

/// How to go on with a release whose members are not healthy yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HealthWait {
    /// Wait until they are, one fails, or the time from now is up.
    Block,
    /// Return, for a caller who has more to watch and calls [`Deployer::verify`] on each change.
    Poll {
        /// Whether the plans that follow a healthy release may run.
        run_plans: bool,
    },
    /// Run the plans that follow at once, as Helm does without `--wait`, and record no health.
    Skip,
}

/// How well the current release works.
#[derive(Debug)]
pub struct HealthVerdict {
    /// When the wait for its health began.
    pub started: Instant,
    /// The health of its members and of the plans that follow it.
    pub health: ReleaseHealth,
    /// How those plans ended, if they ran.
    pub plans: Result<(), PlanStopped>,
    /// Whether the inventory says so too.
    pub recorded: lockstep_sync::Result<()>,
}

impl Deployer {
    /// Judges the current release, runs what follows it once it is healthy, and records the result.
    /// There is nothing to say of a release that is not applied in full.
    pub async fn verify(
        &mut self,
        wait: HealthWait,
        options: DeployOptions<'_>,
        listener: &mut dyn DeployListener,
    ) -> Option<HealthVerdict> {
        let started = Instant::now();
        let mut health = match wait {
            HealthWait::Block => self.wait_for_members(options, listener).await?,
            HealthWait::Poll { .. } => self.members_health()?,
            HealthWait::Skip => ReleaseHealth::Ready(Timestamp::now()),
        };
        let mut plans = Ok(());
        if matches!(health, ReleaseHealth::Ready(_)) && self.awaits_plans(options.is_rollback) {
            health = plan_running();
            if wait != (HealthWait::Poll { run_plans: false })
                && let Some(outcome) = self.run_plans_after(options, listener).await
            {
                health = match &outcome {
                    // A soak must not count the time of the plans.
                    Ok(()) => ReleaseHealth::Ready(self.deadline.restart(Timestamp::now())),
                    Err(PlanStopped::Failed(failure))
                        if failure.cause == FailureCause::NoStatus =>
                    {
                        ReleaseHealth::Unconfirmed(failure.problem())
                    }
                    Err(PlanStopped::Failed(failure)) => ReleaseHealth::Failed(failure.problem()),
                    Err(PlanStopped::Interrupted) => health,
                };
                plans = outcome;
            }
        }
        if matches!(health, ReleaseHealth::Failed(_))
            && wait != (HealthWait::Poll { run_plans: false })
            && let Some(current) = self.target.record().current()
            && current.outcome != ReleaseOutcome::Healthy
            && let Some(release) = self.builds.get(&current.release.input_digest).cloned()
        {
            Box::pin(self.run_failure_hooks(&release, options, listener)).await;
        }
        let recorded = match wait {
            HealthWait::Skip => Ok(()),
            _ => self.record_health(&health, options.soaks).await,
        };
        let recorded = match recorded {
            Ok(()) => Box::pin(self.target.let_jobs_expire()).await,
            failed => failed,
        };
        Some(HealthVerdict {
            started,
            health,
            plans,
            recorded,
        })
    }

    /// How well the current release works, without any write.
    pub fn health(&mut self, is_rollback: bool) -> Option<ReleaseHealth> {
        Some(match self.members_health()? {
            ReleaseHealth::Ready(_) if self.awaits_plans(is_rollback) => plan_running(),
            health => health,
        })
    }

    /// The health to report while a triggered plan is built and run. Nobody looks at the members
    /// meanwhile, so no wave may count on them.
    pub fn health_during_plan(&mut self) -> Option<ReleaseHealth> {
        self.members_health().map(|health| match health {
            ReleaseHealth::Ready(_) => plan_running(),
            unhealthy => unhealthy,
        })
    }

    fn members_health(&mut self) -> Option<ReleaseHealth> {
        let (record, members) = (self.target.record(), self.target.health());
        let now = Timestamp::now();
        if self.clock.has_jumped(now) {
            self.deadline.follow_jump(now);
        }
        let whole = record.current().filter(|_| !record.removing);
        let mut health = self.deadline.judge(whole, &members, now)?;
        if let ReleaseHealth::Failed(problem)
        | ReleaseHealth::Unconfirmed(problem)
        | ReleaseHealth::Progressing { problem, .. } = &mut health
            && let Some(release) = self.builds.newest(record)
        {
            problem.message = release.objects.secrets.redact(&problem.message);
        }
        Some(health)
    }

    async fn wait_for_members(
        &mut self,
        options: DeployOptions<'_>,
        listener: &mut dyn DeployListener,
    ) -> Option<ReleaseHealth> {
        self.members_health()?;
        let began = Instant::now();
        self.deadline.restart(Timestamp::now());
        loop {
            let (health, members) = (self.members_health()?, self.target.health());
            listener.waiting(&members);
            let ReleaseHealth::Progressing { deadline, .. } = health else {
                return Some(health);
            };
            // A member that is not seen is never overdue, and a person will not wait for ever.
            let Some(patience) = members
                .timeout()
                .map_or(Some(Duration::ZERO), |it| it.checked_sub(began.elapsed()))
            else {
                return Some(health);
            };
            let time_left = Duration::try_from(deadline.duration_since(Timestamp::now()));
            let time_left = time_left.unwrap_or_default().min(patience);
            let change = tokio::time::timeout(time_left, self.target.changed());
            options.cancel.run_until_cancelled(change).await?.ok();
        }
    }

    /// Whether the current release has plans to pass, or may have, before it counts as healthy.
    fn awaits_plans(&self, is_rollback: bool) -> bool {
        let record = self.target.record();
        record.current().is_some_and(|current| {
            let digest = &current.release.input_digest;
            let point = HookPoint::After(DeployKind::of(digest, record, is_rollback));
            current.outcome != ReleaseOutcome::Healthy
                && self
                    .builds
                    .get(digest)
                    .is_none_or(|it| it.plans.has_any(point))
        })
    }

    /// There is no outcome while the current release has not been built.
    async fn run_plans_after(
        &mut self,
        options: DeployOptions<'_>,
        listener: &mut dyn DeployListener,
    ) -> Option<Result<(), PlanStopped>> {
        let record = self.target.record();
        let release = self
            .builds
            .get(&record.current()?.release.input_digest)?
            .clone();
        let kind = DeployKind::of(release.digest(), record, options.is_rollback);
        let before = self.last_healthy_blueprint();
        let change = before
            .as_ref()
            .map(|it| (&it.spec, &release.built.blueprint.spec));
        let plans = release.plans.due(HookPoint::After(kind), change);
        let trigger = PlanTrigger::of_release(release.digest(), record);
        let mut runs = plans
            .iter()
            .filter_map(|it| record.run_of(&it.name, &trigger));
        if runs.all(|run| run.failure.is_none()) {
            listener.before_plans(&self.target, &release.objects, plan_running());
        }
        let policy = policy_for(Some(&release), options.policy);
        Some(
            self.run_plans(&plans, &trigger, options.under(&policy), listener)
                .await,
        )
    }

    async fn record_health(
        &mut self,
        health: &ReleaseHealth,
        soaks: bool,
    ) -> lockstep_sync::Result<()> {
        let judged = self.target.record().current().map(|it| it.started_at);
        let saved = self.target.update_record(|record| {
            // After a conflict, the newest release may be someone else's.
            if let Some(current) = record.releases.first_mut()
                && Some(current.started_at) == judged
            {
                health_deadline::record(current, health, soaks);
            }
        });
        saved.await
    }
}

fn plan_running() -> ReleaseHealth {
    ReleaseHealth::Progressing {
        problem: Problem::new(Reason::PlanRunning, "a plan has not finished"),
        deadline: Timestamp::MAX,
    }
}
