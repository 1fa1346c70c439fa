//! The things that can happen to a target.

use std::{sync::Arc, time::Duration};

use super::orders::Orders;

/// What has happened to a target.
#[derive(Debug, Clone, PartialEq)]
pub enum Event<R> {
    /// Its set has given these orders.
    Orders(Arc<Orders<R>>),
    /// Its cluster has begun or ceased to answer.
    Contact {
        /// Whether it answers now, or may.
        reachable: bool,
    },
    /// A member's health has changed.
    HealthChanged,
    /// A member may have drifted.
    Drifted,
    /// A prune that waited for another set, or for a finalizer, may go on.
    PruneUnblocked,
    /// Someone has deleted or restored its inventory.
    InventoryTouched,
    /// `Action::CheckInventory` has ended.
    InventoryChecked(ActionOutcome),
    /// `Action::CancelPlans` has ended.
    PlansCancelled(ActionOutcome),
    /// `Action::Note` has ended.
    Noted,
    /// `Action::Announce` has ended for this input digest.
    Announced(String),
    /// The time of `Action::Wait` has come.
    TimePassed,
    /// `Action::RunPlan` has ended.
    PlanEnded,
    /// `Action::ForgetFailures` has ended.
    FailuresForgotten,
    /// `Action::Deploy`, `Action::Restore` or `Action::Leave` has ended.
    GoalTried {
        /// How.
        outcome: ActionOutcome,
        /// Whether the inventory could be read, if the attempt got that far.
        inventory_readable: Option<bool>,
    },
    /// `Action::Rebuild` has started a build of this input digest.
    RebuildStarted(String),
    /// That build has ended.
    RebuildEnded {
        /// Whether it gave the same input digest again.
        reproduced: bool,
        /// Whether another try can help.
        outcome: ActionOutcome,
    },
    /// `Action::Compare` has ended.
    Compared {
        /// How long it took.
        took: Duration,
    },
    /// `Action::Repair` has ended.
    Repaired(ActionOutcome),
    /// `Action::Verify` or `Action::Observe` has ended.
    Verified {
        /// How.
        outcome: ActionOutcome,
        /// How long it is until a member that is not healthy is overdue.
        time_left: Option<Duration>,
    },
}

/// How an action ended, as far as that matters for what comes next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ActionOutcome {
    /// It succeeded, or failed so that no other try can help.
    Done,
    /// It failed, and may succeed later.
    Retry,
    /// New orders or the shutdown cut it short.
    Interrupted,
}
