//! `identity`: how a source, a chart, a key service or a cluster is logged in to without a stored key.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Name, rule::Rule};

/// Stands wherever both can be given.
pub(super) const ONE_LOGIN: Rule = Rule::new(
    "!(has(self.secretRef) && has(self.identity))",
    "give secretRef or identity, not both",
);

/// An identity in a cloud.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Identity {
    /// The cloud.
    pub provider: Provider,
    /// On a hub, the ServiceAccount in this namespace whose token is exchanged with the cloud. Only
    /// the daemon's own namespace may leave it out, for the daemon's identity. With `--config`, the
    /// machine's own credentials are used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<Name>,
}

/// A cloud.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
pub enum Provider {
    /// Amazon Web Services
    #[serde(rename = "AWS")]
    #[value(name = "AWS")]
    Aws,
    /// Google Cloud
    #[serde(rename = "GCP")]
    #[value(name = "GCP")]
    Gcp,
    /// Microsoft Azure
    #[value(name = "Azure")]
    Azure,
}

impl From<Provider> for Identity {
    /// The machine's own.
    fn from(provider: Provider) -> Self {
        Self {
            provider,
            service_account_name: None,
        }
    }
}
