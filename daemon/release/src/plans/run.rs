//! Runs one plan on one cluster, once.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use backon::{BackoffBuilder as _, Retryable as _};
use futures::future::{BoxFuture, FutureExt as _, TryFutureExt as _, join_all};
use jiff::Timestamp;
use lockstep_api::{Problem, Reason, StepAction, Strategy};
use lockstep_model::{
    Hold, HoldCause, HookObject, PlanRun, PlanTrigger, RETRY_DELAYS, Record, StepRun, StepState,
};
use lockstep_sync::{Awaited, Error, ErrorClass, PlanJobs, ShortDigest, StepRunner, Target};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::built::{BuiltPlan, Phase, Step};

/// How long deleting a failed step's objects may take.
const DELETION_TIMEOUT: Duration = Duration::from_secs(30);
/// How long work that was begun after a newer release came may take to get under way.
const GRACE: Duration = Duration::from_secs(30);

/// Why a plan did not succeed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PlanStopped {
    /// It has failed, and is recorded so.
    Failed(PlanFailure),
    /// It was cut short, and can be resumed.
    Interrupted,
}

/// A plan that has failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("plan {plan} failed: {why}")]
pub struct PlanFailure {
    /// The plan's name.
    pub plan: String,
    /// Which step failed, and how.
    pub why: String,
    /// What kind of failure that is.
    pub cause: FailureCause,
}

/// What has made a plan fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureCause {
    /// A step has failed.
    Error,
    /// The time ran out.
    Timeout,
    /// The time ran out while an object had no status, for which the release need not be to blame.
    NoStatus,
}

impl PlanFailure {
    /// The failure as a status gives it.
    pub fn problem(&self) -> Problem {
        Problem::new(Reason::PlanFailed, self.to_string())
    }
}

type Outcome = Result<(), PlanStopped>;

/// Where a run's progress is kept.
pub(crate) struct RunLog<'a> {
    /// `None` once the inventory is gone, as writing would bring it back.
    pub(crate) target: Option<&'a mut Target>,
    /// Told of the record after each change.
    pub(crate) on_change: &'a mut (dyn FnMut(&Arc<Record>) + Send),
}

/// One run of a plan.
pub(crate) struct PlanRunner<'a> {
    pub(crate) plan: &'a BuiltPlan,
    pub(crate) trigger: &'a PlanTrigger,
    pub(crate) jobs: PlanJobs<'a>,
    /// The set's last request to cancel plans.
    pub(crate) cancel_request: Option<&'a str>,
    /// Ends the run unless one of its Jobs is at work.
    pub(crate) cancel: &'a CancellationToken,
    /// Ends it in any case.
    pub(crate) stop: &'a CancellationToken,
}

/// A run under way. Its steps may run side by side, and share the log.
struct Running<'a, 'log> {
    runner: &'a PlanRunner<'a>,
    log: Mutex<(PlanRun, RunLog<'log>)>,
    /// Tells the objects of this run from those of any other.
    run_id: String,
    /// When this try began, and how much of the timeout was left then.
    began: (Instant, Duration),
    namespaces: Vec<String>,
    /// The objects that hooks have created, which has to be known without a log too.
    proofs: parking_lot::Mutex<Vec<HookObject>>,
}

/// How a try at a step has ended, if not in failure.
enum StepEnd {
    /// With the objects that a hook has created.
    Done(Vec<HookObject>),
    Held(Hold),
}

impl PlanRunner<'_> {
    /// Runs the plan, or resumes it, or says how it ended before.
    pub(crate) async fn run(&self, log: RunLog<'_>) -> Outcome {
        let record = log.target.as_ref().map(|target| target.record());
        let earlier = record.and_then(|record| record.run_of(&self.plan.name, self.trigger));
        let mut run = earlier.cloned().unwrap_or_else(|| self.new_run());
        if run.finished_at.is_some() {
            let cause = if run.lacked_status {
                FailureCause::NoStatus
            } else {
                FailureCause::Error
            };
            return run
                .failure
                .map_or(Ok(()), |why| Err(self.failure(why, cause)));
        }
        // A person's run must end in time, as others wait for it. A release's must not fail for the
        // time that it was paused.
        let age = Duration::try_from(Timestamp::now().duration_since(run.started_at));
        let spent = age.ok().filter(|_| run.manual).unwrap_or_default();
        let namespaces = self.jobs.namespaces(self.plan.applied());
        // A run that is resumed may not have noted all of them, and a cancellation goes by its note.
        let noted: BTreeSet<_> = run.namespaces.drain(..).chain(namespaces.clone()).collect();
        run.namespaces.extend(noted);
        let running = Running {
            runner: self,
            run_id: format!("{} {} {}", run.plan, run.trigger, run.started_at),
            began: (
                Instant::now(),
                self.jobs.policy.timeout.saturating_sub(spent),
            ),
            namespaces,
            proofs: record
                .map(|it| it.hook_objects.clone())
                .unwrap_or_default()
                .into(),
            log: Mutex::new((run, log)),
        };
        running.run_phases().await
    }

    fn new_run(&self) -> PlanRun {
        let steps = self.plan.phases.iter().flat_map(|phase| {
            phase.steps.iter().map(|step| StepRun {
                phase: phase.name.clone(),
                step: step.name.clone(),
                state: StepState::Pending,
            })
        });
        PlanRun {
            steps: steps.collect(),
            cancel_request: self.cancel_request.map(str::to_owned),
            ..self.trigger.begin(&self.plan.name, Timestamp::now())
        }
    }

    fn failure(&self, why: String, cause: FailureCause) -> PlanStopped {
        PlanStopped::Failed(PlanFailure {
            plan: self.plan.name.clone(),
            why,
            cause,
        })
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, PlanStopped> {
        let done = self.stop.run_until_cancelled(work).await;
        done.ok_or(PlanStopped::Interrupted)
    }
}

impl Running<'_, '_> {
    async fn run_phases(&self) -> Outcome {
        let plan = self.runner.plan;
        let phases = plan.phases.iter().map(|phase| {
            let steps = phase
                .steps
                .iter()
                .map(|step| self.run_step(phase, step).boxed());
            run_all(phase.strategy, steps.collect()).boxed()
        });
        let outcome = run_all(plan.strategy, phases.collect()).await;
        let failure = match &outcome {
            Ok(()) => None,
            Err(PlanStopped::Failed(failure)) => Some(failure.clone()),
            Err(PlanStopped::Interrupted) => return outcome,
        };
        let finish = |run: &mut PlanRun| {
            run.lacked_status = failure
                .as_ref()
                .is_some_and(|it| it.cause == FailureCause::NoStatus);
            (run.finished_at, run.failure) = (Some(Timestamp::now()), failure.map(|it| it.why));
        };
        self.save(finish, |_| ()).await?;
        Box::pin(self.let_jobs_expire()).await;
        outcome
    }

    /// The Jobs that this misses get their TTL at the end of the plan's next run.
    async fn let_jobs_expire(&self) {
        let PlanRunner { jobs, plan, .. } = self.runner;
        let namespaces = jobs.namespaces(plan.applied().filter(|it| it.expires()));
        let granted = self.runner.unless_stopped(jobs.let_expire(&namespaces));
        if let Ok(Err(error)) = granted.await {
            tracing::warn!(plan = plan.name, %error, "finished Jobs stay");
        }
    }

    async fn run_step(&self, phase: &Phase, step: &Step) -> Outcome {
        let is_this = |entry: &StepRun| (&entry.phase, &entry.step) == (&phase.name, &step.name);
        let set = |state| {
            move |run: &mut PlanRun| {
                let entries = run.steps.iter_mut().filter(|entry| is_this(entry));
                entries.for_each(|entry| entry.state = state);
            }
        };
        let is_done = |entry: &StepRun| is_this(entry) && entry.state == StepState::Succeeded;
        if self.log.lock().await.0.steps.iter().any(is_done) {
            return Ok(());
        }
        self.save(set(StepState::Running), |_| ()).await?;
        let stopped = match self.unless_pointless(self.try_step(phase, step)).await? {
            Ok(StepEnd::Done(created)) => {
                self.proofs.lock().extend(created.iter().cloned());
                let note = |record: &mut Record| {
                    for object in &created {
                        record.note_hook_object(object);
                    }
                    record
                        .hold
                        .take_if(|it| is_of_plan(it, &self.runner.plan.name));
                };
                return self.save(set(StepState::Succeeded), note).await;
            }
            // An approval is a new order, on which the run is resumed.
            Ok(StepEnd::Held(hold)) => {
                self.save(|_| (), |record| record.hold = Some(hold.clone()))
                    .await?;
                self.unless_pointless(sleep(self.time_left().unwrap_or_default()))
                    .await?;
                self.failure(
                    phase,
                    step,
                    &format!("timed out: {hold}"),
                    FailureCause::Timeout,
                )
            }
            Err(stopped) => stopped,
        };
        // A Job that has only run out of time may be in the middle of its work.
        if step.delete_on_failure
            && !matches!(&stopped, PlanStopped::Failed(it) if it.cause != FailureCause::Error)
        {
            let proofs = self.proofs.lock().clone();
            let delete = self
                .step_runner(&proofs, &drop)
                .delete(&step.objects, step.rules)
                .boxed();
            // The step's own failure is the one to report.
            drop(
                self.runner
                    .unless_stopped(timeout(DELETION_TIMEOUT, delete))
                    .await?,
            );
        }
        self.save(set(StepState::Failed), |_| ())
            .await
            .and(Err(stopped))
    }

    /// Does `work`, unless newer orders come while none of the run's Jobs is at work. Once one is, the
    /// step runs to its end, or steady commits would keep any release from being applied.
    async fn unless_pointless<T>(&self, work: impl Future<Output = T>) -> Result<T, PlanStopped> {
        let PlanRunner { jobs, cancel, .. } = self.runner;
        let pointless = async {
            until_overdue(cancel).await;
            if Box::pin(jobs.is_at_work(&self.run_id, &self.namespaces)).await {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            done = self.runner.unless_stopped(work) => done,
            () = pointless => Err(PlanStopped::Interrupted),
        }
    }

    /// Tries a step for as long as that can help, and the time lasts.
    async fn try_step(&self, phase: &Phase, step: &Step) -> Result<StepEnd, PlanStopped> {
        let awaited = parking_lot::Mutex::new(Awaited::from("it had not begun".to_owned()));
        let on_wait = |what| *awaited.lock() = what;
        let step_id = format!("{} {} {}", self.run_id, phase.name, step.name);
        let step_id = ShortDigest::of_bytes(step_id.as_bytes()).short();
        let proofs = self.proofs.lock().clone();
        let runner = self.step_runner(&proofs, &on_wait);
        let try_once = || match step.action {
            StepAction::Apply => runner
                .apply(&step.objects, step.rules, &step_id)
                .map_ok(StepEnd::Done)
                .boxed(),
            StepAction::Delete => runner
                .delete(&step.objects, step.rules)
                .map_ok(|hold| hold.map_or(StepEnd::Done(Vec::new()), StepEnd::Held))
                .boxed(),
        };
        let tries = try_once
            .retry(RETRY_DELAYS)
            .when(|error| error.class() != ErrorClass::Permanent)
            .notify(|error, _| on_wait(error.to_string().into()));
        let done = match self.time_left() {
            Some(time_left) => timeout(time_left, tries).await.ok(),
            None => None,
        };
        if let Some(done) = done {
            let failure =
                |error: Error| self.failure(phase, step, &error.to_string(), FailureCause::Error);
            return done.map_err(failure);
        }
        let Awaited { what, lacks_status } = awaited.lock().clone();
        let cause = if lacks_status {
            FailureCause::NoStatus
        } else {
            FailureCause::Timeout
        };
        Err(self.failure(phase, step, &format!("timed out: {what}"), cause))
    }

    fn step_runner<'s>(
        &'s self,
        proofs: &'s [HookObject],
        on_wait: &'s (dyn Fn(Awaited) + Sync),
    ) -> StepRunner<'s> {
        StepRunner {
            jobs: self.runner.jobs,
            run: &self.run_id,
            proofs,
            on_wait,
        }
    }

    fn time_left(&self) -> Option<Duration> {
        let (began, left) = self.began;
        left.checked_sub(began.elapsed())
    }

    fn failure(&self, phase: &Phase, step: &Step, why: &str, cause: FailureCause) -> PlanStopped {
        let why = self.runner.plan.redact(why.to_owned());
        let why = format!("step {}/{}: {why}", phase.name, step.name);
        self.runner.failure(why, cause)
    }

    /// Changes the run and the rest of the record, and saves them for as long as that takes: nothing is
    /// done that is not on record.
    async fn save(&self, change: impl FnOnce(&mut PlanRun), edit: impl Fn(&mut Record)) -> Outcome {
        let (run, log) = &mut *self.log.lock().await;
        change(run);
        let Some(target) = &mut log.target else {
            return Ok(());
        };
        // A write in flight is never dropped, so only the waits are cut short.
        for delay in RETRY_DELAYS.build() {
            if self.runner.stop.is_cancelled() {
                break;
            }
            let note = |record: &mut Record| {
                record.note_run(run);
                edit(record);
            };
            if target.update_record(note).await.is_ok() {
                (log.on_change)(target.record());
                return Ok(());
            }
            self.runner.unless_stopped(sleep(delay)).await?;
        }
        Err(PlanStopped::Interrupted)
    }
}

/// Ends when `cancel` fires or, if it has already, after a time in which work can get under way.
pub(crate) async fn until_overdue(cancel: &CancellationToken) {
    if cancel.is_cancelled() {
        sleep(GRACE).await;
    }
    cancel.cancelled().await;
}

fn is_of_plan(hold: &Hold, name: &str) -> bool {
    matches!(hold.causes.first(), Some(HoldCause::Plan(plan)) if plan == name)
}

/// Runs the parts one after the other up to the first that does not succeed, or all at once.
async fn run_all(strategy: Strategy, parts: Vec<BoxFuture<'_, Outcome>>) -> Outcome {
    if strategy == Strategy::Serial {
        for part in parts {
            part.await?;
        }
        return Ok(());
    }
    let outcomes = join_all(parts).await;
    if outcomes.contains(&Err(PlanStopped::Interrupted)) {
        return Err(PlanStopped::Interrupted);
    }
    outcomes.into_iter().collect()
}
