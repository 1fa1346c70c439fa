//! What the daemon reports about a set and a cluster.
//!
//! Unknown fields are passed over here, so that an older command line reads a newer daemon.

use std::fmt;

use jiff::Timestamp;
use lockstep_model::ResolvedImage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    PastAction, PastRelease, PlanExecutionStatus, PlanStatus, Promotion, ReleaseStatus, WaveStatus,
};

/// What the daemon last saw of a set.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RootSyncSetStatus {
    /// The generation of the spec that this status is about; -1 until a daemon has seen it.
    #[serde(default)]
    pub observed_generation: i64,
    /// The state of the set as a whole, one aspect in each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// What the set wants on its clusters.
    #[serde(default)]
    pub source: SourceStatus,
    /// How many of its clusters have got how far.
    #[serde(default)]
    pub aggregated: Aggregated,
    /// How far the last triggered plan is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_execution: Option<PlanExecutionStatus>,
    /// The last run of each plan. Clusters on which it went alike share an entry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plans: Vec<PlanStatus>,
    /// Which release each wave is at, and how far it has got.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waves: Vec<WaveStatus>,
    /// Where the last revisions are on their way through the waves, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub releases: Vec<ReleaseStatus>,
    /// What a set that follows another can take from there, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub promotable: Vec<Promotion>,
    /// The last releases, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<PastRelease>,
    /// Who last did what with a command or on the dashboard, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<PastAction>,
    /// The last changes by others that were undone, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repairs: Vec<Repair>,
    /// The set on each cluster. A hub lists the 100 that most need attention.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<TargetStatus>,
}

impl RootSyncSetStatus {
    /// The wave of this name.
    pub fn wave(&self, name: &str) -> Option<&WaveStatus> {
        self.waves.iter().find(|wave| wave.name == name)
    }

    /// The condition of this type.
    pub fn condition(&self, of: ConditionType) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.r#type == of)
    }

    /// Whether the condition of this type is there and true.
    pub fn is(&self, of: ConditionType) -> bool {
        self.condition(of)
            .is_some_and(|condition| condition.status == ConditionStatus::True)
    }
}

/// Someone else's change to an object, which was undone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Repair {
    /// When.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: Timestamp,
    /// The name of the TargetCluster.
    pub cluster: String,
    /// Who had changed which fields of which object.
    pub message: String,
}

impl Repair {
    /// How many of them a status has at most.
    pub const KEPT: usize = 10;
}

/// What a set wants on its clusters.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceStatus {
    /// The newest revision fetched: a commit hash, a digest, a chart version or a folder's hash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The tag or chart version that led to the revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// A higher or lower version that the upgrade policy refused, and why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed_over: Option<String>,
    /// The id of the newest release, which is wanted on every cluster in the end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// The images that it has followed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<ResolvedImage>,
}

/// How many of a set's clusters have got how far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Aggregated {
    /// The clusters that the set selects.
    pub total: usize,
    /// Those on which the wanted release is applied in full.
    pub applied: usize,
    /// Those on which it is healthy too.
    pub ready: usize,
    /// Those on which it has failed.
    pub failed: usize,
}

/// One set on one cluster.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetStatus {
    /// The name of the TargetCluster.
    pub cluster: String,
    /// The name of its wave, in a set that has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wave: Option<String>,
    /// Where the target stands.
    pub phase: Phase,
    /// Why, in one fixed word.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Why, in a sentence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The newest revision known to give what was last applied in full.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The release that was last applied in full.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// How many objects the release has there. Those that wait to be pruned are not counted.
    #[serde(default)]
    pub objects: usize,
    /// When a release was last applied in full.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_sync_time: Option<Timestamp>,
    /// Since when it has been in this phase.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// Since when it has lacked the wanted release and taken no other; absent while it has it.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub behind_since: Option<Timestamp>,
    /// The id of the deletions that wait for approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_prune: Option<String>,
    /// What is wrong with its inventory, such as that no rollback can return to a release.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
}

/// Where a target stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    /// Nothing has been tried yet.
    #[default]
    Pending,
    /// The release is being applied.
    Applying,
    /// The release is applied, and is not yet healthy or has checks to pass.
    Applied,
    /// The release is applied and healthy.
    Ready,
    /// The release waits for a wave, an approval, a window, a dependency or a paused object.
    Held,
    /// The set or the cluster is paused, or the set is a shadow.
    Paused,
    /// The release could not be built or applied, or did not become healthy.
    Failed,
    /// The cluster does not answer.
    Unreachable,
}

impl Phase {
    /// The phase as the API spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "Pending",
            Self::Applying => "Applying",
            Self::Applied => "Applied",
            Self::Ready => "Ready",
            Self::Held => "Held",
            Self::Paused => "Paused",
            Self::Failed => "Failed",
            Self::Unreachable => "Unreachable",
        }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// What the daemon last saw of a cluster.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetClusterStatus {
    /// The generation of the spec that this status is about; -1 until a daemon has seen it.
    #[serde(default)]
    pub observed_generation: i64,
    /// Ready, which is true while the cluster answers, and Paused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The cluster's Kubernetes version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

/// One aspect of an object's state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The aspect.
    pub r#type: ConditionType,
    /// Whether it holds.
    pub status: ConditionStatus,
    /// Why, in one fixed word.
    pub reason: String,
    /// Why, in a sentence.
    #[serde(default)]
    pub message: String,
    /// The generation of the spec that the condition is about.
    #[serde(default)]
    pub observed_generation: i64,
    /// When `status` last changed.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub last_transition_time: Timestamp,
}

/// An aspect of an object's state.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub enum ConditionType {
    /// The wanted release is applied on every cluster.
    Applied,
    /// The wanted release is healthy on every cluster; of a cluster, that it answers.
    Ready,
    /// Work is under way, or waits for a wave or a cluster.
    Reconciling,
    /// Something has failed, the set is refused, or it selects no cluster.
    Stalled,
    /// The set or one of its clusters is paused.
    Paused,
    /// Deletions wait for approval.
    PruneHeld,
    /// Objects differ from their release, and are not repaired.
    Drifted,
    /// The other tool's objects in the source are not those that were imported.
    ImportOutdated,
    /// The last poll of a followed image failed, so the running image stays.
    ImageUnavailable,
}

/// Whether a condition holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionStatus {
    /// It does.
    True,
    /// It does not.
    False,
    /// It is not known yet.
    Unknown,
}

impl From<bool> for ConditionStatus {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}
