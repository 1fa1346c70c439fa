//! The things that a target can do.

use std::{sync::Arc, time::Duration};

use lockstep_api::{PlanExecution, Reason};
use lockstep_model::{ReleaseInfo, RemovalMode};

use super::{
    note::Note,
    orders::{Goal, Orders, Restore},
    release::Release,
};

/// What a target is to do now.
#[derive(Debug, Clone, PartialEq)]
pub enum Action<R> {
    /// Read the inventory again, and put right what is wrong with it.
    CheckInventory,
    /// Fail the runs that have not ended, and delete their Jobs.
    CancelPlans,
    /// Put this into the inventory.
    Note(Note<R>),
    /// Tell other daemons which of their members this release will take.
    Announce(R),
    /// Run the plan that a person has triggered.
    RunPlan(PlanExecution),
    /// Drop from the record what keeps the release from being tried again, such as failed plans.
    ForgetFailures,
    /// Deploy the wanted release.
    Deploy(R),
    /// Build an earlier release again, and deploy it.
    Restore(Arc<Restore>),
    /// Take the set off the cluster.
    Leave {
        /// What becomes of the objects.
        removal: RemovalMode,
        /// Whether the set is being deleted, so that its plans for that run first.
        deleted: bool,
    },
    /// Start to build a release that is on the cluster, to repair drift from.
    Rebuild(Box<ReleaseInfo>),
    /// Find out how the cluster differs from this release, without any write.
    Compare(R),
    /// Undo what others changed.
    Repair,
    /// Judge the current release, note the result in the inventory, and tell the set.
    Verify {
        /// Whether the plans that follow a healthy release may run.
        run_plans: bool,
    },
    /// Judge the current release and tell the set, without any write.
    Observe,
    /// Wait for an event.
    Wait {
        /// When work falls due without one.
        until: Option<Duration>,
    },
}

/// What newer orders mean for an action that is under way, the mildest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interruption {
    /// It goes on.
    None,
    /// Like the next, once its [patience](super::PendingWork::patience) is over.
    Overtaken,
    /// It ends, unless a plan's Job is at work.
    Superseded,
    /// It ends.
    Stopped,
}

impl<R: Release> Action<R> {
    /// What `newer` orders mean for this action, which was begun for `older`.
    pub fn interruption(&self, older: &Orders<R>, newer: &Orders<R>) -> Interruption {
        if let Self::Compare(release) = self {
            let wanted = newer.shadow.as_ref().map(|it| it.release.digest());
            let is_wanted = wanted == Some(release.digest());
            return if is_wanted {
                Interruption::None
            } else {
                Interruption::Stopped
            };
        }
        let is_other_work = match self {
            // A new release waits for a plan that a person asked for.
            Self::RunPlan(execution) => {
                newer.trigger.as_ref().is_some_and(|it| it != execution)
                    || matches!(newer.goal, Goal::Leave { .. })
            }
            _ => !older.goal.is_same_work(&newer.goal),
        };
        let is_next_release = match (self, &older.goal, &newer.goal) {
            (Self::RunPlan(_), ..) => false,
            (_, Goal::Deploy(old), Goal::Deploy(_) | Goal::Stay | Goal::Wait) => {
                !newer.notes.contains(&Note::Rejection(old.id().to_owned()))
            }
            _ => false,
        };
        // A later release that has to wait, or does not build, is no reason to leave this one half done.
        let is_left_to_finish = matches!(self, Self::Deploy(_))
            && newer.goal.release().is_none()
            && older.policy == newer.policy;
        let is_urgent = newer.held == Some(Reason::MaxParallel) || older.recalls != newer.recalls;
        let is_cancelled =
            newer.cancel_request.is_some() && newer.cancel_request != older.cancel_request;
        let pauses_more = newer
            .policy
            .paused
            .iter()
            .any(|it| !older.policy.paused.contains(it));
        if newer.paused || pauses_more || is_cancelled || (is_other_work && !is_next_release) {
            Interruption::Stopped
        // A step may be waiting for the approval.
        } else if (is_other_work && is_urgent) || older.policy.approvals != newer.policy.approvals {
            Interruption::Superseded
        } else if is_other_work && !is_left_to_finish {
            Interruption::Overtaken
        } else {
            Interruption::None
        }
    }
}
