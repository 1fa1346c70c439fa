//! What an inventory remembers of charts, in place of Helm's own record of a release.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::policy::{Account, Scope};

/// How one chart of a release was rendered.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChartRevision {
    /// Its `.Release.Namespace`.
    pub namespace: String,
    /// Its `.Release.Name`.
    pub name: String,
    /// Its `.Release.Revision`.
    pub revision: u32,
    /// Its `.Release.IsInstall`.
    pub is_install: bool,
    /// Whether it came back, with the two as they were before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_rollback: bool,
    /// The number that Helm's history would give it, in which a rollback takes the next one.
    pub sequence: u32,
}

impl ChartRevision {
    /// Whether it is of the release `name` in `namespace`.
    pub fn is(&self, namespace: &str, name: &str) -> bool {
        self.namespace == namespace && self.name == name
    }
}

/// The hooks for the deletion of a set, for those who have only its inventory. `Debug` shows none.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeleteHooks {
    /// The namespace of those that name none.
    pub namespace: String,
    /// Who runs them. They must not gain the rights of whoever deletes the set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<Account>,
    /// Where they may act.
    pub scope: Scope,
    /// In the order in which they run; `None` if they are too large to keep.
    pub manifests: Option<Vec<Value>>,
}

impl fmt::Debug for DeleteHooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeleteHooks").finish_non_exhaustive()
    }
}
