//! The plain values of a sync: its policy, the record in an inventory, health and drift.
//!
//! There is no client and no runtime here, so the API's types and the daemon's decisions can be
//! written in these terms too.

pub mod causes;
mod clock;
mod drift;
pub mod expression;
mod health;
mod hold;
mod key;
mod policy;
mod record;
mod retry;
mod text;

pub use clock::ClockWatch;
pub use drift::{Drift, DriftState};
pub use health::{Health, HealthSummary, Member, is_outdated};
pub use hold::{Hold, HoldCause};
pub use key::{GroupKind, KeyParts, ObjectKey};
pub use policy::{
    Account, Adopt, Approvals, CompiledRule, CountOrPercent, DeletionPolicy, DriftMode, HealthRule,
    IgnoreRule, InvalidRule, NamedRule, ObjectName, Policy, PrunePolicy, RemovalMode, Scope,
    Validation,
};
pub use record::{
    Caution, ChartRevision, CheckRun, CheckState, DeleteHooks, Gap, HookObject, PassedRelease,
    PeerFailure, PlanRun, PlanTrigger, Record, Rejection, ReleaseInfo, ReleaseOutcome,
    ReleaseRecord, ResolvedImage, StepRun, StepState, Survivors,
};
pub use retry::RETRY_DELAYS;
pub use text::{listed, one_line};

/// The fields of a set's spec that Lockstep's commands write. Neither drift repair nor a generator undoes them.
pub const COMMAND_FIELDS: [&str; 8] = [
    "approvals",
    "paused",
    "pauses",
    "pinnedRelease",
    "planExecution",
    "promoted",
    "rejectedReleases",
    "shadow",
];
