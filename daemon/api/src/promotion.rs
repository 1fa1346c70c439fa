//! `spec.source.follow` and `spec.promoted`: taking what has passed in another set.

use jiff::Timestamp;
use lockstep_model::ResolvedImage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Name;

/// The set whose releases come before this one's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Follow {
    /// The set's name, in this set's namespace.
    pub set: Name,
    /// Whether what has passed there waits for `lockstep promote`.
    #[serde(default)]
    pub promotion: PromotionMode,
}

/// Whether a promotion waits for a person.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PromotionMode {
    /// The newest release that has passed is taken.
    #[default]
    Auto,
    /// The release that was last promoted is taken.
    Manual,
}

/// The revision and the images of a release that has passed all of a set's waves.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Promotion {
    /// The release's id in the set where it has passed.
    pub release: String,
    /// Its revision.
    pub revision: String,
    /// That revision's tag or chart version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The images that it has followed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<ResolvedImage>,
    /// When the last of those was first seen. No set takes a release that is older than its own.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: Timestamp,
}

impl Promotion {
    /// Whether `other` is built from the same.
    pub fn has_inputs_of(&self, other: &Self) -> bool {
        (&self.revision, &self.images) == (&other.revision, &other.images)
    }
}
