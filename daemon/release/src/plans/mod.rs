//! Plans and hooks: lists of steps that run on a cluster beside the set's members.
//!
//! A run's progress is kept in the inventory step by step, so a restart resumes it and repeats
//! nothing.

mod built;
mod preview;
mod release_plans;
mod run;

pub use built::BuiltPlan;
pub(crate) use preview::add_deletions;
pub(crate) use release_plans::{DeployKind, HookPoint, ReleasePlans};
pub use run::{FailureCause, PlanFailure, PlanStopped};
pub(crate) use run::{PlanRunner, RunLog, until_overdue};
