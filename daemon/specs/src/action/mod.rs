//! What people do to a set, the same from the command line and from the dashboard.

pub mod approval;
mod pause;
mod refusal;

use std::{fmt, time::Duration};

use jiff::Timestamp;
use lockstep_api::{
    ACTIONS, Approval, CANCEL_REQUESTED_AT, Label, Name, PastAction, Pause, Person, PlanExecution,
    Promotion, PromotionMode, RootSyncSet, RootSyncSetSpec, RootSyncSetStatus, SYNC_REQUESTED_AT,
    trigger,
};
use lockstep_model::{StepState, listed};
use serde_json::json;
use sha2::{Digest as _, Sha256};

pub use self::{pause::PauseScope, refusal::Refusal};
use crate::field::Edit;

/// How long a trigger may wait for a daemon. It stays in the spec, and must not run again next year.
const TRIGGER_VALIDITY: Duration = Duration::from_hours(1);
/// No wave can take a release that is older than so many rejected ones.
const REJECTIONS_KEPT: usize = 200;

/// Something that a person does to a set.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    /// Gives these approvals.
    Approve(Vec<Approval>),
    /// Stops every write until the set is resumed.
    Pause,
    /// Stops some writes for a time.
    PauseFor(Pause),
    /// Ends one pause, or all.
    Resume(PauseScope),
    /// Asks for a fetch and a retry at once.
    Sync,
    /// Keeps the set at an earlier release, or without one lets it follow its source again.
    Pin(Option<String>),
    /// Takes a release from the set that is followed.
    Promote(Promotion),
    /// Runs a plan once.
    Trigger(PlanExecution),
    /// Stops the plans and hooks that are running.
    CancelPlans,
    /// Lets these releases go no further.
    Reject(Vec<String>),
    /// Takes back every rejection.
    ClearRejections,
}

/// Who acts.
#[derive(Debug, Clone)]
pub enum Actor {
    /// Someone to whom a wave's `approvers` apply.
    Person(Person),
    /// The user of this name, who can write the configuration folder and so may do anything.
    Operator(String),
}

/// An action, with all that decides whether it may be taken.
#[derive(Debug, Clone)]
pub struct ActionRequest {
    /// What to do.
    pub action: Action,
    /// Who does it.
    pub actor: Actor,
    /// The set's status, where there is one to ask.
    pub status: Option<RootSyncSetStatus>,
    /// The [`Action::premise`] when the action was offered, if it must still hold.
    pub premise: Option<String>,
}

impl ActionRequest {
    /// The edits to `set`, with the one that records them, or none if they would change nothing.
    pub(crate) fn edits(&self, set: &RootSyncSet) -> Result<Vec<Edit>, Refusal> {
        let status = self.status.as_ref();
        let release = status.and_then(|it| it.source.release.as_deref());
        let is_outdated = |shown: &String| *shown != self.action.premise(set, release);
        if self.premise.as_ref().is_some_and(is_outdated) {
            let key = set.key();
            return Err(Refusal::Outdated(format!(
                "set {key} has changed since this was shown"
            )));
        }
        let user = match (&self.actor, &self.action) {
            (Actor::Person(person), Action::Approve(given)) => {
                approval::check_approver(set, given, person)?;
                &person.name
            }
            (Actor::Person(Person { name, .. }) | Actor::Operator(name), _) => name,
        };
        let (mut edits, manifest) = (self.action.edits(set, status)?, json!(set));
        edits.retain(|edit| edit.changes(&manifest));
        if !edits.is_empty() {
            let record = PastAction {
                time: Timestamp::now(),
                user: user.clone(),
                action: self.action.to_string(),
            };
            edits.push(Edit::annotation(
                ACTIONS,
                record.before(set.action_record()),
            ));
        }
        Ok(edits)
    }
}

impl Action {
    /// A new run of `plan`, on these clusters or else on all.
    pub fn trigger(plan: Label, clusters: Vec<Name>) -> PlanExecution {
        let uid = format!("{:016x}", fastrand::u64(..));
        PlanExecution {
            name: plan,
            uid: uid.parse().expect("it is not empty"),
            clusters,
            expires_at: Timestamp::now().checked_add(TRIGGER_VALIDITY).ok(),
        }
    }

    /// A digest of what gives the action its meaning, in `set` with the wanted `release`. Approvals and
    /// promotions name the rest themselves, and nothing must keep anyone from pausing.
    pub fn premise(&self, set: &RootSyncSet, release: Option<&str>) -> String {
        let spec = &set.spec;
        let facts = match self {
            Self::Resume(_) => json!([spec.paused, pause::standing(set), release]),
            Self::Pin(_) => json!([spec.pinned_release, release]),
            Self::Promote(_) => json!(spec.promoted),
            Self::Trigger(_) => json!([spec.plans, spec.plan_execution, spec.clusters, release]),
            _ => json!(null),
        };
        hex::encode(&Sha256::digest(json!([set.metadata.uid, facts]).to_string())[..8])
    }

    fn edits(
        &self,
        set: &RootSyncSet,
        status: Option<&RootSyncSetStatus>,
    ) -> Result<Vec<Edit>, Refusal> {
        let key = set.key();
        let request = |annotation, so: &str| {
            if set.spec.paused {
                return Err(Refusal::Outdated(format!(
                    "set {key} is paused{so}; `lockstep resume` lets it go on"
                )));
            }
            Ok(Edit::annotation(annotation, Timestamp::now().to_string()))
        };
        let edit = match self {
            Self::Approve(given) => approval::give(set, given, status)?,
            Self::Pause => Edit::spec("paused", true),
            Self::PauseFor(pause) => pause::add(set, pause, status)?,
            Self::Resume(scope) => return Ok(scope.resume(set)),
            Self::Sync => request(SYNC_REQUESTED_AT, "")?,
            Self::CancelPlans => request(CANCEL_REQUESTED_AT, ", and deletes no Job")?,
            Self::Pin(release) => pin(set, release.as_deref(), status)?,
            Self::Promote(promotion) => promote(set, promotion)?,
            Self::Trigger(execution) => run_plan(set, execution, status)?,
            Self::Reject(ids) => {
                let old = set.spec.rejected_releases.iter().map(ToString::to_string);
                let all: Vec<_> = old
                    .filter(|id| !ids.contains(id))
                    .chain(ids.clone())
                    .collect();
                Edit::spec(
                    "rejectedReleases",
                    &all[all.len().saturating_sub(REJECTIONS_KEPT)..],
                )
            }
            Self::ClearRejections => Edit::spec("rejectedReleases", ()),
        };
        Ok(vec![edit])
    }
}

/// A status catches a slip of the finger. The daemon checks in any case.
fn pin(
    set: &RootSyncSet,
    release: Option<&str>,
    status: Option<&RootSyncSetStatus>,
) -> Result<Edit, Refusal> {
    if let Some((id, status)) = release.zip(status)
        && status.history.iter().all(|past| past.release != id)
    {
        let key = set.key();
        return Err(Refusal::Invalid(format!(
            "set {key} has no release {id}; lockstep history lists those that it has"
        )));
    }
    Ok(Edit::spec("pinnedRelease", release))
}

/// What `set` is offered by the one that it follows: the `release` at that `revision`, as far as they are given.
pub fn promotion(
    set: &RootSyncSet,
    offered: &[Promotion],
    release: Option<&str>,
    revision: Option<&str>,
) -> Result<Promotion, Refusal> {
    let chosen = offered
        .iter()
        .find(|it| release.is_none_or(|id| id == it.release));
    let chosen = chosen.ok_or_else(|| nothing_newer(set, release))?;
    if revision.is_some_and(|it| it != chosen.revision) {
        let Promotion {
            release, revision, ..
        } = chosen;
        return Err(Refusal::Outdated(format!(
            "release {release} is at revision {revision} by now"
        )));
    }
    Ok(chosen.clone())
}

fn promote(set: &RootSyncSet, promotion: &Promotion) -> Result<Edit, Refusal> {
    followed_by_hand(set)?;
    if set
        .spec
        .promoted
        .as_ref()
        .is_some_and(|old| old.time > promotion.time)
    {
        return Err(nothing_newer(set, Some(&promotion.release)));
    }
    Ok(Edit::spec("promoted", promotion))
}

fn followed_by_hand(set: &RootSyncSet) -> Result<&Name, Refusal> {
    let follow = set.spec.source.follow.as_ref();
    let follow = follow.filter(|it| it.promotion == PromotionMode::Manual);
    let refusal = || {
        Refusal::Invalid(format!(
            "set {} has no source.follow with promotion: Manual",
            set.key()
        ))
    };
    follow.map(|it| &it.set).ok_or_else(refusal)
}

fn nothing_newer(set: &RootSyncSet, release: Option<&str>) -> Refusal {
    let what = release.map_or("no release".to_owned(), |id| format!("no release {id}"));
    match followed_by_hand(set) {
        Ok(followed) => Refusal::Outdated(format!(
            "{what} has passed in set {followed} that is newer than what set {} has",
            set.key()
        )),
        Err(refusal) => refusal,
    }
}

fn run_plan(
    set: &RootSyncSet,
    execution: &PlanExecution,
    status: Option<&RootSyncSetStatus>,
) -> Result<Edit, Refusal> {
    let state = status.and_then(|it| it.plan_execution.as_ref()?.state);
    let new = RootSyncSetSpec {
        plan_execution: Some(execution.clone()),
        ..set.spec.clone()
    };
    let checked = trigger::check(Some(&set.spec), &new, state == Some(StepState::Running));
    checked.map_err(|why| Refusal::Invalid(why.to_string()))?;
    Ok(Edit::spec("planExecution", execution))
}

/// As the record has it, after the user's name.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Approve(given) => {
                let given = given.iter().map(|it| format!("{} {}", it.subject, it.id));
                write!(f, "approved {}", listed(given))
            }
            Self::Pause => f.write_str("paused the set"),
            Self::PauseFor(pause) => write!(f, "added a pause: {pause}"),
            Self::Resume(scope) => write!(f, "resumed {scope}"),
            Self::Sync => f.write_str("asked for a sync"),
            Self::Pin(Some(release)) => write!(f, "rolled back to release {release}"),
            Self::Pin(None) => f.write_str("removed the pin"),
            Self::Promote(it) => write!(f, "promoted release {} at {}", it.release, it.revision),
            Self::Trigger(it) => write!(f, "triggered plan {} as {}", it.name, it.uid),
            Self::CancelPlans => f.write_str("cancelled the running plans"),
            Self::Reject(ids) => write!(f, "rejected release {}", listed(ids)),
            Self::ClearRejections => f.write_str("took back every rejection"),
        }
    }
}
