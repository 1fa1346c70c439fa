//! What the daemon reports about a generator.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Condition, ConditionStatus};

/// What the daemon reports about a generator.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SetGeneratorStatus {
    /// The generation of the spec that this status is about; -1 until a daemon has seen it.
    pub observed_generation: i64,
    /// Ready, which is true while it has exactly one set for each item.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// How many sets it has.
    pub sets: usize,
    /// The removals that wait for approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_removal: Option<HeldRemoval>,
}

/// Sets whose items are gone, and that stay until that is approved.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HeldRemoval {
    /// What an approval names. It changes with the sets.
    pub id: String,
    /// Their names.
    pub sets: Vec<String>,
}

impl SetGeneratorStatus {
    /// Whether it has exactly one set for each item.
    pub fn is_ready(&self) -> bool {
        self.conditions
            .first()
            .is_some_and(|it| it.status == ConditionStatus::True)
    }

    /// The reason and the message of that.
    pub fn why(&self) -> (&str, &str) {
        let ready = self.conditions.first();
        ready.map_or((crate::Reason::NotObserved.as_str(), ""), |it| {
            (&it.reason, &it.message)
        })
    }
}
