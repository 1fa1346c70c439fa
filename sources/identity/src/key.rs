//! A data key as SOPS stores it, encrypted by a key that only a service has.

use std::{collections::BTreeMap, fmt};

use serde::Deserialize;

use crate::Provider;

/// An entry of a file's `sops` section, under the name of its list. It prints as the master key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(transparent)]
pub struct EncryptedKey(pub(crate) Entry);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    Kms(AwsKey),
    GcpKms(GcpKey),
    AzureKv(AzureKey),
    HcVault(VaultKey),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub(crate) struct AwsKey {
    pub(crate) arn: String,
    pub(crate) role: Option<String>,
    pub(crate) context: Option<BTreeMap<String, String>>,
    pub(crate) enc: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub(crate) struct GcpKey {
    pub(crate) resource_id: String,
    pub(crate) enc: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub(crate) struct AzureKey {
    pub(crate) vault_url: String,
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) enc: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub(crate) struct VaultKey {
    pub(crate) vault_address: String,
    pub(crate) engine_path: String,
    pub(crate) key_name: String,
    pub(crate) enc: String,
}

impl EncryptedKey {
    /// The cloud that has the master key. A key in Vault has none.
    pub fn provider(&self) -> Option<Provider> {
        match self.0 {
            Entry::Kms(_) => Some(Provider::Aws),
            Entry::GcpKms(_) => Some(Provider::Gcp),
            Entry::AzureKv(_) => Some(Provider::Azure),
            Entry::HcVault(_) => None,
        }
    }
}

impl fmt::Display for EncryptedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match &self.0 {
            Entry::Kms(key) => key.arn.clone(),
            Entry::GcpKms(key) => key.resource_id.clone(),
            Entry::AzureKv(key) => format!("{}/keys/{}", key.vault_url, key.name),
            Entry::HcVault(key) => format!(
                "{}/v1/{}/keys/{}",
                key.vault_address, key.engine_path, key.key_name
            ),
        };
        name.escape_debug().fmt(f)
    }
}
