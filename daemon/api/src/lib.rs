//! The `lockstep.dev/v1alpha1` API, parsed into types that can only hold valid values.
//!
//! Doc comments on the fields become the descriptions that `kubectl explain` shows.

mod action;
pub mod admission;
mod apply;
mod build;
mod check;
mod cluster;
pub mod crd;
mod data;
mod data_ref;
mod duration;
mod field_error;
mod forge;
mod generator;
mod identity;
mod image;
mod imported;
mod notify;
mod overlay;
mod pause;
mod plan;
mod policy;
mod problem;
mod progress;
mod promotion;
mod reason;
mod reference;
mod resource;
mod rollout;
mod rule;
mod schedule;
mod selector;
mod set;
mod source;
mod status;
mod text;
pub mod trigger;
mod verify;
mod view;

pub use action::{ACTIONS, PastAction, Person};
pub use apply::Apply;
pub use build::{Build, Chart, Decryption, HelmBuild, Jsonnet, JsonnetArgument, LoadRestrictor};
pub use check::{Check, PrometheusCheck, WebhookCheck};
pub use cluster::{Access, CloudCluster, Grant, TargetCluster, TargetClusterSpec, TrustingServer};
pub use data::{Data, DataKind, DataStore, LookupError};
pub use data_ref::{DataRef, ValuesFrom, VarsFrom};
pub use duration::{Delay, InvalidDuration, Period, Span};
pub use field_error::{FieldError, FieldPath};
pub use forge::{ForgeType, Review};
pub use generator::{
    GeneratorMark, HeldRemoval, Item, MAX_ITEMS, Patterns, PullRequests, SetGenerator,
    SetGeneratorSpec, SetGeneratorStatus, Template,
};
pub use identity::{Identity, Provider};
pub use image::{Image, ImageFollow, TagOrder};
pub use imported::{Imported, Tool};
pub use lockstep_model::{CountOrPercent, DeletionPolicy, PrunePolicy};
pub use notify::{Notify, NotifyEvent, NotifyType};
pub use overlay::{CommonMetadata, Patch, PatchOptions, PatchTarget, Replicas};
pub use pause::Pause;
pub use plan::{Plan, PlanExecution, PlanPhase, PlanStep, StepAction, Strategy, When};
pub use policy::FleetPolicy;
pub use problem::{Problem, listed};
pub use progress::{
    CheckStatus, PastRelease, PastReleaseOutcome, PlanExecutionStatus, PlanRefusal, PlanStatus,
    ReleasePhase, ReleaseStatus, WavePhase, WaveStatus,
};
pub use promotion::{Follow, Promotion, PromotionMode};
pub use reason::Reason;
pub use reference::{KeyRef, NameParts, NameRef, NamespacedName};
pub use resource::{API_VERSION, GROUP, LAST_APPLIED, Metadata, Resource, ResourceSpec, VERSION};
pub use rollout::{
    Approval, ApprovalSubject, OnFailure, Rollout, Wave, WaveApproval, Window, WindowType,
};
pub use schedule::{Schedule, TimeZone};
pub use selector::Selector;
pub use set::{
    CANCEL_REQUESTED_AT, Clusters, Dependency, IMPORTED_FROM, RootSyncSet, RootSyncSetSpec,
    SYNC_REQUESTED_AT,
};
pub use source::{
    BucketSource, DirectorySource, GitRef, GitSource, HelmSource, OciRef, OciSource, Source,
    SourceLocation, UpgradePolicy,
};
pub use status::{
    Aggregated, Condition, ConditionStatus, ConditionType, Phase, Repair, RootSyncSetStatus,
    SourceStatus, TargetClusterStatus, TargetStatus,
};
pub use text::{
    Bound, BucketUrl, ChartUrl, CloudClusterName, CommitHash, GitUrl, HttpsUrl, InvalidText, Label,
    Name, OciDigest, OciUrl, RangeTemplate, ServerUrl, Text, ValuePath, VersionRange,
};
pub use verify::{Signer, Verify};
pub use view::{
    ClusterView, DriftEvent, Readiness, ReleaseHealth, ReleaseSummary, ReleaseView, RolloutView,
    SetView, SourceView, TargetView, UndatedCondition, WaveState, WaveTotals, WaveView,
};
