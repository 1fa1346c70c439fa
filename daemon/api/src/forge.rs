//! The service that hosts a git repository and its pull requests.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::NameRef;

/// Whose API a forge has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ForgeType {
    /// GitHub, or GitHub Enterprise.
    GitHub,
    /// GitLab, whose merge requests count as pull requests.
    GitLab,
    /// Gitea or Forgejo.
    Gitea,
}

/// Where a set's diff is posted on pull requests.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Review {
    /// The kind of forge.
    pub r#type: ForgeType,
    /// The Secret with its `token`, and if need be `address`, `repository` and `ca.crt`.
    pub secret_ref: NameRef,
}
