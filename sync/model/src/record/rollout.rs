//! What an inventory remembers of a release's way through the waves.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ReleaseInfo;

/// A release that has passed this target's wave, and that a later wave may still take.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PassedRelease {
    /// The release.
    #[serde(flatten)]
    pub release: ReleaseInfo,
    /// The names of the waves that it has passed, this target's last.
    pub waves: Vec<String>,
}

/// How one check has gone for one release on one cluster.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckRun {
    /// The check's name.
    pub name: String,
    /// How far it is.
    pub state: CheckState,
    /// What was last measured, or why nothing was.
    pub message: String,
    /// Since when the release has been healthy. If that changes, `passed` starts over.
    pub healthy_since: Timestamp,
    /// How much of the soak is covered by measurements that passed.
    pub passed: Duration,
    /// How many measurements have failed.
    pub failures: u32,
    /// Whether the release had proven itself before, as when the check is new and the release is not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_late: bool,
}

impl CheckRun {
    /// A run that has not been measured.
    pub fn new(name: &str, healthy_since: Timestamp, is_late: bool) -> Self {
        Self {
            name: name.to_owned(),
            state: CheckState::Running,
            message: "not measured yet".into(),
            healthy_since,
            passed: Duration::ZERO,
            failures: 0,
            is_late,
        }
    }
}

/// How far a check is, from best to worst.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum CheckState {
    /// It has passed throughout the soak.
    Passed,
    /// A person has let the release go on without it.
    Overruled,
    /// It is being measured.
    Running,
    /// The last try gave nothing to judge by.
    Inconclusive,
    /// More measurements have failed than it allows.
    Failed,
}

impl CheckState {
    /// Whether more measurements are needed.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Running | Self::Inconclusive)
    }
}
