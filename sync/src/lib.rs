//! Makes one cluster equal to a list of objects.
//!
//! A [`Cluster`] holds what the sets on one cluster share. A [`Target`] is one set on it. Its
//! [`sync`](Target::sync) observes through shared watches, lets the pure `plan` module turn desired,
//! observed and recorded state into a [`ChangeSet`], has `execute` carry that out, and returns a
//! [`Report`].

mod blocking;
mod claim;
mod client;
mod cluster;
mod desired;
mod diff;
mod digest;
mod error;
mod escape;
mod execute;
mod fields;
mod health;
mod inspect;
mod inventory;
mod live;
mod object;
mod plan;
mod reader;
mod report;
mod selector;
mod set;
mod step;
mod targets;
mod view;
mod watch;

pub use claim::DeclaredObjects;
pub use client::{Contact, RequestObserver};
pub use cluster::{Capabilities, Cluster, ClusterOptions, Turn};
pub use desired::{Desired, Inherited};
pub use diff::{Diff, ObjectDiff};
pub use digest::ShortDigest;
pub use error::{Error, ErrorClass, Reason, Result};
pub use execute::{Prediction, Preview, Progress, ProgressHook};
pub use health::{Judgement, OfflineJudge};
pub use inspect::{Diagnosis, Log, LogAccess};
pub use inventory::InventorySummary;
pub use lockstep_model::{
    Account, Adopt, Approvals, CountOrPercent, Drift, DriftMode, DriftState, GroupKind, Health,
    HealthRule, HealthSummary, Hold, HoldCause, HookObject, IgnoreRule, Member, ObjectKey,
    ObjectName, PlanRun, Policy, PrunePolicy, Record, Rejection, ReleaseInfo, ReleaseOutcome,
    ReleaseRecord, RemovalMode, Scope, StepRun, StepState, Survivors, Validation,
};
pub use lockstep_transport::{Endpoint, Moment, WriteLease, WritePermit};
pub use object::{CLUSTER_SELECTOR, InvalidObject, Object, marks::has_sync_option};
pub use plan::ChangeSet;
pub use reader::Reader;
pub use report::{Action, ObjectOutcome, Report, Stage, Warning};
pub use selector::{InvalidSelector, parse_selector};
pub use set::SetId;
pub use step::{Awaited, PlanJobs, StepPreview, StepRules, StepRunner};
pub use targets::{AppliedManifests, Target, WakeCause};

/// The fuzzer's way to what otherwise only a cluster can feed.
#[cfg(feature = "fuzzing")]
pub mod fuzzing {
    pub use crate::{fields::server_path::resolve, inventory::fuzzing::reopen_inventory};
}
