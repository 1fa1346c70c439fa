//! `spec.pauses`: what a set leaves alone for a time.

use std::fmt;

use jiff::Timestamp;
use lockstep_model::ObjectName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Name;

/// A pause that ends by itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pause {
    /// When it ends.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub until: Timestamp,
    /// The TargetCluster that it is for; by default all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Name>,
    /// The one object that is neither written nor deleted; by default all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<ObjectName>,
}

impl Pause {
    /// Whether it is for the TargetCluster of this name.
    pub fn is_on(&self, cluster: &str) -> bool {
        self.cluster.as_deref().is_none_or(|name| name == cluster)
    }
}

impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.object {
            Some(object) => write!(f, "{object} is paused")?,
            None => f.write_str("the set is paused")?,
        }
        if let Some(cluster) = &self.cluster {
            write!(f, " on {cluster}")?;
        }
        write!(f, " until {}", self.until)
    }
}
