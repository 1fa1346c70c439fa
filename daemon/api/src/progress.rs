//! The parts of a set's status that tell how its releases spread and its plans go.

use std::fmt;

use jiff::Timestamp;
use lockstep_model::{CheckState, ResolvedImage, StepRun, StepState};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which release one wave is at, and how far that has got.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WaveStatus {
    /// The wave's name, or `(rest)` for the clusters that no wave selects.
    pub name: String,
    /// The release that it works on or waits for. It may be older than the set's newest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// How far it is.
    pub phase: WavePhase,
    /// When its soak is over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub soak_end_time: Option<Timestamp>,
    /// How many clusters it has.
    pub total: usize,
    /// How many of them are ready at its release.
    pub ready: usize,
    /// Its checks, each on the cluster where it goes worst.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckStatus>,
    /// The releases that have passed the waves before a manual one, and can be approved; newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvable: Vec<String>,
}

/// How a check goes on one cluster.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckStatus {
    /// The check's name.
    pub name: String,
    /// The name of the TargetCluster.
    pub cluster: String,
    /// How far it is.
    pub state: CheckState,
    /// The last value with its bound, or why there is none.
    pub message: String,
}

/// Where one revision is on its way through the waves.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseStatus {
    /// The id of its release. Revisions that build the same share one.
    pub release: String,
    /// The revision.
    pub revision: String,
    /// The first line of its commit message, or its tag or chart version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The images that its release has followed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<ResolvedImage>,
    /// How it stands.
    pub phase: ReleasePhase,
    /// The first wave that it has not passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wave: Option<String>,
    /// The later release as a part of which it is in that wave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carried_by: Option<String>,
}

/// How a revision stands in the first wave that it has not passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ReleasePhase {
    /// The wave is busy with an earlier release.
    Queued,
    /// The wave waits for `lockstep approve`.
    NeedsApproval,
    /// The wave's clusters are taking it.
    Rolling,
    /// They are ready, and must stay so and pass their checks.
    Soaking,
    /// It has failed there.
    Failed,
    /// It goes no further, as it was rejected, undone by a later commit, or left for a pin.
    Withdrawn,
    /// It has passed every wave, or a later release has.
    Complete,
}

/// How far a wave is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WavePhase {
    /// An earlier wave has not passed.
    Waiting,
    /// It is next, and waits for `lockstep approve`.
    NeedsApproval,
    /// Its clusters are taking the release.
    Rolling,
    /// Its clusters are ready, and must stay so and pass their checks.
    Soaking,
    /// The next wave may start.
    Passed,
    /// More of its clusters have failed than it allows.
    Failed,
}

/// A release that some of a set's clusters run or have run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PastRelease {
    /// The release's id.
    pub release: String,
    /// The revision that it was built from.
    pub revision: String,
    /// That revision's tag or chart version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The images that it has followed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<ResolvedImage>,
    /// The last wave that it has reached, in a set that has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wave: Option<String>,
    /// When it reached its first cluster.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub start_time: Timestamp,
    /// The worst that became of it on any cluster.
    pub outcome: PastReleaseOutcome,
    /// How many clusters it reached.
    pub total: usize,
}

/// What became of a release, from best to worst.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum PastReleaseOutcome {
    /// It became healthy.
    Healthy,
    /// It was applied, and has not become healthy.
    Applied,
    /// It was applied in part.
    Applying,
    /// It did not become healthy, or failed a check.
    Failed,
    /// It was taken back.
    RolledBack,
}

impl fmt::Display for PastReleaseOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// How far the last triggered plan is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanExecutionStatus {
    /// The plan's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The trigger's uid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// How far that run is on all its clusters together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<StepState>,
    /// Where and why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The uid of the last run that has ended on every cluster, well or not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_uid: Option<String>,
    /// Why `spec.planExecution` is not acted on. On a hub the API server rejects such a change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused: Option<PlanRefusal>,
}

/// Why a change to `spec.planExecution` is not acted on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlanRefusal {
    /// The uid that was asked for; none when the trigger was removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// Why, in one fixed word.
    pub reason: String,
    /// Why, in a sentence.
    pub message: String,
}

/// The last run of a plan, on the clusters where it went alike.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlanStatus {
    /// The plan's name, or `helm:EVENT` for a chart's hooks.
    pub name: String,
    /// The trigger's uid; none for a run that a release started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// How far the run is.
    pub state: StepState,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// On how many clusters the run went like this.
    pub total: usize,
    /// The names of those clusters, up to 20.
    pub clusters: Vec<String>,
    /// Its steps, in the order of the plan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepRun>,
}
