//! What an inventory remembers of the plans that ran on its target.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Record;
use crate::key::ObjectKey;

/// How many runs that people asked for are remembered.
const MANUAL_RUNS: usize = 20;
/// How many objects of hooks are remembered. Those with generated names never come again.
const HOOK_OBJECTS: usize = 200;

/// An object that a hook has created. Its UID is the proof that lets a later hook delete it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HookObject {
    /// The object.
    #[serde(flatten)]
    pub key: ObjectKey,
    /// Its UID.
    pub uid: String,
}

/// One run of a plan on this target.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanRun {
    /// The plan's name.
    pub plan: String,
    /// What made it run: a trigger's uid, or a moment in the life of a release.
    pub trigger: String,
    /// Whether a person asked for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub manual: bool,
    /// When it began.
    pub started_at: Timestamp,
    /// When it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Timestamp>,
    /// Why it failed, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// Whether it failed only because an object got no status in time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacked_status: bool,
    /// Its steps, in the order of the plan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepRun>,
    /// The namespaces of its Jobs and Pods.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    /// The set's last request to cancel plans, when it began or was cancelled. Any other is new.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancel_request: Option<String>,
}

/// One step of a run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StepRun {
    /// The name of its phase.
    pub phase: String,
    /// Its name.
    pub step: String,
    /// How far it is.
    pub state: StepState,
}

/// How far a step or a whole run is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum StepState {
    /// It has not begun.
    Pending,
    /// It has begun.
    Running,
    /// It has ended well.
    Succeeded,
    /// It has ended badly.
    Failed,
}

impl std::fmt::Display for StepState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, f)
    }
}

impl PlanRun {
    /// Whether `request` is a new request to cancel, and the run may still have a Job.
    pub fn is_to_cancel(&self, request: Option<&str>) -> bool {
        request.is_some()
            && request != self.cancel_request.as_deref()
            && self.state() != StepState::Succeeded
    }

    /// Notes that `request` has been carried out, which fails the run if it has not ended.
    pub fn cancel(&mut self, request: Option<&str>, now: Timestamp) {
        self.cancel_request = request.map(str::to_owned);
        if self.finished_at.is_none() {
            (self.finished_at, self.failure) = (Some(now), Some("it was cancelled".to_owned()));
        }
        for step in self
            .steps
            .iter_mut()
            .filter(|it| it.state == StepState::Running)
        {
            step.state = StepState::Failed;
        }
    }

    /// How far the run is as a whole.
    pub fn state(&self) -> StepState {
        match (self.finished_at, &self.failure) {
            (None, _) => StepState::Running,
            (_, None) => StepState::Succeeded,
            (_, Some(_)) => StepState::Failed,
        }
    }
}

/// What asks for a run. A plan runs once for each.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PlanTrigger {
    /// A person, with this uid.
    Manual(String),
    /// One arrival of a release.
    Release(String),
    /// The end of the set, of which no record is left.
    AfterDeletion,
}

impl PlanTrigger {
    /// Tells one arrival of a release from the next, by the newest entry of the history.
    pub fn of_release(digest: &str, record: &Record) -> Self {
        let since = record
            .current()
            .map_or(Timestamp::UNIX_EPOCH, |current| current.started_at);
        Self::Release(format!("{digest}@{since}"))
    }

    /// Whether it is what `run` was started for.
    pub fn started(&self, run: &PlanRun) -> bool {
        run.trigger == self.as_str()
    }

    /// A run of the plan `name` that has not got anywhere.
    pub fn begin(&self, name: &str, now: Timestamp) -> PlanRun {
        PlanRun {
            plan: name.to_owned(),
            trigger: self.as_str().to_owned(),
            manual: matches!(self, Self::Manual(_)),
            started_at: now,
            finished_at: None,
            failure: None,
            lacked_status: false,
            steps: Vec::new(),
            namespaces: Vec::new(),
            cancel_request: None,
        }
    }

    fn as_str(&self) -> &str {
        match self {
            Self::Manual(trigger) | Self::Release(trigger) => trigger,
            Self::AfterDeletion => "deletion",
        }
    }
}

impl Record {
    /// The run of the plan `name` for `trigger`, if it has begun.
    pub fn run_of(&self, name: &str, trigger: &PlanTrigger) -> Option<&PlanRun> {
        self.plan_runs
            .iter()
            .find(|run| run.plan == name && trigger.started(run))
    }

    /// Whether a plan has begun that goes before another release than the current one.
    pub fn has_prepared_another(&self) -> bool {
        let Some(current) = self.current() else {
            return false;
        };
        self.plan_runs.iter().any(|run| {
            run.trigger.split_once('@').is_some_and(|(digest, _)| {
                digest != current.release.input_digest
                    && PlanTrigger::of_release(digest, self).started(run)
            })
        })
    }

    /// Notes an object that a hook has created, in place of any earlier one of its name.
    pub fn note_hook_object(&mut self, object: &HookObject) {
        self.hook_objects.retain(|old| old.key != object.key);
        self.hook_objects.insert(0, object.clone());
        self.hook_objects.truncate(HOOK_OBJECTS);
    }

    /// Notes the state of `run`, as the newest.
    ///
    /// One plan runs at a time, so any other that has not ended never will. Of the runs that
    /// releases asked for, only each plan's last is kept.
    pub fn note_run(&mut self, run: &PlanRun) {
        self.plan_runs.retain(|old| {
            let same_plan = old.plan == run.plan;
            if old.manual {
                !(same_plan && old.trigger == run.trigger)
            } else {
                old.finished_at.is_some() && (!same_plan || run.manual)
            }
        });
        for old in self
            .plan_runs
            .iter_mut()
            .filter(|old| old.finished_at.is_none())
        {
            old.finished_at = Some(run.started_at);
            old.failure = Some(format!("a run of plan {} took its place", run.plan));
        }
        self.plan_runs.insert(0, run.clone());
        let mut manual = 0;
        self.plan_runs.retain(|old| {
            manual += usize::from(old.manual);
            !old.manual || manual <= MANUAL_RUNS
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(plan: &str, trigger: &str, manual: bool, finished: bool) -> PlanRun {
        let at = Timestamp::UNIX_EPOCH;
        let (plan, trigger) = (plan.to_owned(), trigger.to_owned());
        PlanRun {
            plan,
            trigger,
            manual,
            started_at: at,
            finished_at: finished.then_some(at),
            failure: None,
            lacked_status: false,
            steps: Vec::new(),
            namespaces: Vec::new(),
            cancel_request: None,
        }
    }

    #[test]
    fn releases_never_push_out_the_run_that_a_person_asked_for() {
        let mut record = Record::default();
        record.note_run(&run("backup", "uid", true, false));
        for release in 0..100 {
            record.note_run(&run("migrate", &release.to_string(), false, true));
        }
        let kept: Vec<_> = record
            .plan_runs
            .iter()
            .map(|run| (&*run.trigger, run.failure.as_deref()))
            .collect();
        assert_eq!(
            kept,
            [
                ("99", None),
                ("uid", Some("a run of plan migrate took its place"))
            ]
        );
    }

    #[test]
    fn the_manual_runs_are_bounded() {
        let mut record = Record::default();
        (0..100).for_each(|uid| record.note_run(&run("backup", &uid.to_string(), true, true)));
        assert_eq!(
            (record.plan_runs.len(), &*record.plan_runs[0].trigger),
            (MANUAL_RUNS, "99")
        );
    }
}
