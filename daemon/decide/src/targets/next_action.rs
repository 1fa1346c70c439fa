//! What a target does next.
//!
//! Its task folds each [`Event`] into [`PendingWork`], asks for the next [`Action`], and carries
//! that out, which gives another event. Times are counted from the start of the task.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use lockstep_model::{PlanRun, PlanTrigger, Record, ReleaseInfo};

use super::{
    action::Action,
    event::{ActionOutcome, Event},
    orders::{Goal, Orders},
    release::Release,
    schedule::Schedule,
};

/// A shadow rests at least so many times as long as its last comparison took.
const REST_FACTOR: u32 = 20;

/// The first [`PendingWork::patience`].
const FIRST_PATIENCE: Duration = Duration::from_secs(5);

/// What a target has yet to do.
#[derive(Debug)]
pub struct PendingWork<R> {
    orders: Arc<Orders<R>>,
    /// The last orders that could be followed, and since when they have asked for the same work.
    accepted: Option<(Arc<Orders<R>>, Duration)>,
    access: Access,
    /// False while the inventory is damaged or too new. Nothing is repaired then.
    inventory_readable: bool,
    check_inventory: Schedule,
    /// Only for the pauses between tries: the record says whether there is anything to cancel.
    cancel_plans: Schedule,
    forget_failures: Schedule,
    goal: Schedule,
    /// How many tries at a goal have been cut short since one came to its end.
    cut_short: u8,
    repair: Schedule,
    verify: Schedule,
    compare: Schedule,
    /// The input digest that other daemons were last told of.
    announced: Option<String>,
    /// The input digest that is being built again.
    rebuilding: Option<String>,
    /// Those that did not come out again, until `rebuild` is due.
    unbuildable: BTreeSet<String>,
    rebuild: Schedule,
}

/// Whether the cluster can be written to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Access {
    /// The set has not been told what the inventory says. That comes before any write.
    Unreported {
        reachable: bool,
    },
    Reachable,
    Unreachable,
}

/// What a target knows of its cluster, beside the events.
#[derive(Debug, Clone)]
pub struct LocalFacts<'a> {
    /// The record in its inventory.
    pub record: &'a Record,
    /// The input digests of the releases whose objects it holds.
    pub built: Vec<&'a str>,
}

impl ActionOutcome {
    fn update(self, schedule: &mut Schedule, now: Duration) {
        match self {
            Self::Done => schedule.finish(),
            Self::Retry => schedule.retry(now),
            Self::Interrupted => schedule.request(),
        }
    }
}

impl<R: Release> PendingWork<R> {
    /// The work of a target that has just read its inventory. The seed gives the jitter of retries.
    pub fn new(orders: Arc<Orders<R>>, reachable: bool, seed: u64) -> Self {
        let mut work = Self {
            orders,
            accepted: None,
            access: Access::Unreported { reachable },
            inventory_readable: true,
            check_inventory: Schedule::new(seed),
            cancel_plans: Schedule::new(seed),
            forget_failures: Schedule::new(seed),
            goal: Schedule::new(seed),
            cut_short: 0,
            repair: Schedule::new(seed),
            verify: Schedule::new(seed),
            compare: Schedule::new(seed),
            announced: None,
            rebuilding: None,
            unbuildable: BTreeSet::new(),
            rebuild: Schedule::new(seed),
        };
        work.verify.request();
        work.compare.request();
        work
    }

    /// The newest orders.
    pub fn orders(&self) -> &Orders<R> {
        &self.orders
    }

    /// When the goal will have been worked at for the set's whole timeout.
    pub fn overdue_at(&self) -> Option<Duration> {
        let (_, since) = self.accepted.as_ref()?;
        since.checked_add(self.orders.policy.timeout)
    }

    /// For how long `action` cannot be overtaken. That doubles with each deployment that is cut short,
    /// or commits that come faster than one takes would keep any from ending.
    pub fn patience(&self, action: &Action<R>) -> Option<Duration> {
        let factor = 2_u32.saturating_pow(self.cut_short.checked_sub(1)?.into());
        matches!(action, Action::Deploy(_)).then(|| FIRST_PATIENCE * factor)
    }

    /// Takes in what has happened.
    pub fn fold(&mut self, event: Event<R>, now: Duration) {
        // Whatever else happens, the set is told how things are afterwards.
        self.verify.request();
        match event {
            Event::Orders(orders) => {
                self.orders = orders;
                self.compare.request();
            }
            Event::Compared { took } => {
                self.compare.finish();
                let interval = self.orders.shadow.as_ref().map(|it| it.interval);
                let rest = interval.unwrap_or_default().max(took * REST_FACTOR);
                self.compare.request_at(now.saturating_add(rest));
            }
            Event::Contact { reachable } => {
                self.access = match self.access {
                    Access::Unreported { .. } => Access::Unreported { reachable },
                    _ => Access::of(reachable),
                };
                // Anything may have happened while nobody could look.
                self.compare.request();
                self.goal.request();
                self.repair.request();
            }
            Event::HealthChanged | Event::TimePassed | Event::Noted => {}
            Event::Announced(digest) => self.announced = Some(digest),
            Event::InventoryTouched => self.check_inventory.request(),
            Event::InventoryChecked(outcome) => {
                outcome.update(&mut self.check_inventory, now);
                self.inventory_readable = outcome == ActionOutcome::Done;
                // The cluster may be new, and the goal then starts over.
                self.accepted = self.accepted.take().map(|(orders, _)| (orders, now));
                self.goal.request();
                self.repair.request();
            }
            Event::PlansCancelled(outcome) => outcome.update(&mut self.cancel_plans, now),
            Event::PlanEnded => {
                // A goal that had to wait for the plan has its whole timeout left.
                if let Some((_, since)) = &mut self.accepted
                    && !self.goal.awaits_retry()
                {
                    *since = now;
                }
            }
            Event::Drifted => self.repair.request(),
            Event::PruneUnblocked => self.goal.request(),
            Event::FailuresForgotten => self.forget_failures.finish(),
            Event::GoalTried {
                outcome,
                inventory_readable,
            } => {
                outcome.update(&mut self.goal, now);
                self.cut_short = match outcome {
                    ActionOutcome::Interrupted => self.cut_short.saturating_add(1),
                    ActionOutcome::Done | ActionOutcome::Retry => 0,
                };
                self.inventory_readable = inventory_readable.unwrap_or(self.inventory_readable);
            }
            Event::RebuildStarted(digest) => {
                if self.rebuild.is_due(now) {
                    self.rebuild.begin();
                    self.unbuildable.clear();
                }
                self.rebuilding = Some(digest);
            }
            Event::RebuildEnded {
                reproduced,
                outcome,
            } => {
                let digest = self.rebuilding.take();
                self.unbuildable.extend(digest.filter(|_| !reproduced));
                // The retry may be for another of the releases on the cluster.
                if !self.rebuild.awaits_retry() {
                    outcome.update(&mut self.rebuild, now);
                }
                self.repair.request();
            }
            Event::Repaired(outcome) => outcome.update(&mut self.repair, now),
            Event::Verified { outcome, time_left } => {
                outcome.update(&mut self.verify, now);
                if let Some(time_left) = time_left {
                    self.verify.request_at(now.saturating_add(time_left));
                }
                if let Access::Unreported { reachable } = self.access {
                    self.access = Access::of(reachable);
                    self.verify.request();
                }
            }
        }
        self.accept_orders(now);
    }

    /// Orders count from when they can be followed, so a pause and its end ask for nothing.
    fn accept_orders(&mut self, now: Duration) {
        if !self.may_write() {
            return;
        }
        match &mut self.accepted {
            Some((accepted, _)) if accepted.is_same_work_as(&self.orders) => {
                return accepted.clone_from(&self.orders);
            }
            // A plan that failed is tried again only when a person asks.
            Some((accepted, _)) if accepted.sync_request != self.orders.sync_request => {
                self.forget_failures.request();
            }
            _ => {}
        }
        self.accepted = Some((self.orders.clone(), now));
        self.goal.finish();
        self.goal.request();
        self.repair.request();
    }

    fn may_write(&self) -> bool {
        self.access == Access::Reachable && !self.orders.paused
    }

    /// The most urgent thing to do. Plans run one at a time and nothing is repaired meanwhile, as a
    /// step may well have taken a member down on purpose.
    pub fn next_action(&self, facts: &LocalFacts<'_>, now: Duration) -> Action<R> {
        let verify = self.verify.is_due(now);
        let action = if self.may_write() {
            let run_plans = self.orders.goal.allows_plans();
            self.for_record(facts.record, now)
                .or_else(|| self.triggered_plan(facts.record))
                .or_else(|| self.towards_goal(now))
                .or_else(|| self.against_drift(facts, now))
                .or(verify.then_some(Action::Verify { run_plans }))
        } else {
            let may_compare = self.access == Access::Reachable && self.compare.is_due(now);
            let shadow = self.orders.shadow.as_ref().filter(|_| may_compare);
            let compare = || shadow.map(|it| Action::Compare(it.release.clone()));
            verify.then_some(Action::Observe).or_else(compare)
        };
        action.unwrap_or_else(|| {
            let schedules = [
                &self.check_inventory,
                &self.cancel_plans,
                &self.goal,
                &self.repair,
                &self.verify,
                &self.compare,
                &self.rebuild,
            ];
            let times = schedules.map(|schedule| schedule.due_after(now));
            Action::Wait {
                until: times.into_iter().flatten().min(),
            }
        })
    }

    /// What has to be in the record before any other work.
    fn for_record(&self, record: &Record, now: Duration) -> Option<Action<R>> {
        let request = self.orders.cancel_request.as_deref();
        let may_cancel = !self.cancel_plans.awaits_retry() || self.cancel_plans.is_due(now);
        if self.check_inventory.is_due(now) {
            Some(Action::CheckInventory)
        } else if may_cancel && record.plan_runs.iter().any(|it| it.is_to_cancel(request)) {
            Some(Action::CancelPlans)
        } else {
            record.current()?;
            let note = self.orders.notes.iter().find(|it| it.is_news_to(record));
            let awaited = self.orders.awaited.as_ref();
            let awaited = awaited.filter(|it| self.announced.as_deref() != Some(it.digest()));
            note.cloned()
                .map(Action::Note)
                .or(awaited.cloned().map(Action::Announce))
        }
    }

    /// A trigger waits for the first release, and for a plan of the wanted one that was cut short.
    fn triggered_plan(&self, record: &Record) -> Option<Action<R>> {
        let (execution, goal) = (self.orders.trigger.as_ref()?, &self.orders.goal);
        let run = record.run_of(
            &execution.name,
            &PlanTrigger::Manual(execution.uid.to_string()),
        );
        let is_resumed = |run: &PlanRun| match goal {
            Goal::Deploy(release) => PlanTrigger::of_release(release.digest(), record).started(run),
            _ => false,
        };
        let mut unfinished = record
            .plan_runs
            .iter()
            .filter(|run| run.finished_at.is_none());
        let may_run = goal.allows_plans()
            && record.current().is_some()
            && run.is_none_or(|run| run.finished_at.is_none())
            && !unfinished.any(is_resumed);
        may_run.then(|| Action::RunPlan(execution.clone()))
    }

    fn towards_goal(&self, now: Duration) -> Option<Action<R>> {
        match &self.orders.goal {
            _ if self.forget_failures.is_due(now) => Some(Action::ForgetFailures),
            _ if !self.goal.is_due(now) => None,
            Goal::Wait | Goal::Stay => None,
            Goal::Deploy(release) => Some(Action::Deploy(release.clone())),
            Goal::Restore(restore) => Some(Action::Restore(restore.clone())),
            &Goal::Leave { removal, deleted } => Some(Action::Leave { removal, deleted }),
        }
    }

    /// Drift is repaired from the release that the cluster runs. After a restart, a target that may
    /// not have the wanted release has to build that one again first.
    fn against_drift(&self, facts: &LocalFacts<'_>, now: Duration) -> Option<Action<R>> {
        let is_built = |release: &&ReleaseInfo| facts.built.contains(&&*release.input_digest);
        let has_objects = facts.record.on_cluster().any(|release| is_built(&release));
        match self.orders.goal {
            _ if !self.inventory_readable => return None,
            Goal::Leave { .. } => return None,
            // No rebuild yet: the set may be building the same release.
            Goal::Wait if !has_objects => return None,
            _ => {}
        }
        let is_worth_a_try = |release: &&ReleaseInfo| {
            self.rebuild.is_due(now) || !self.unbuildable.contains(&release.input_digest)
        };
        let mut missing = facts.record.on_cluster().filter(|it| !is_built(it));
        match (&self.rebuilding, missing.find(is_worth_a_try)) {
            (None, Some(release)) => Some(Action::Rebuild(release.clone().into())),
            (Some(_), _) if !has_objects => None,
            _ => self.repair.is_due(now).then_some(Action::Repair),
        }
    }
}

impl Access {
    fn of(reachable: bool) -> Self {
        if reachable {
            Self::Reachable
        } else {
            Self::Unreachable
        }
    }
}
