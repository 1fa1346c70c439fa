//! `verify`: who must have signed a revision or an image.

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{NameRef, Text, rule::Rule};

const SOMEONE: Rule = Rule::new(
    "has(self.secretRef) || (has(self.identities) && self.identities.size() > 0)",
    "verify needs secretRef or identities",
);

/// Who must have signed. One of the keys or identities is enough.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [SOMEONE]))]
pub struct Verify {
    /// The Secret whose `*.pub`, `*.asc` and `*.sshpub` keys are trusted. A `trusted_root.json` in it
    /// replaces Sigstore's public root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NameRef>,
    /// Who may sign with cosign and no key.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub identities: Vec<Signer>,
}

/// Who may sign without a key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signer {
    /// A regular expression that the whole URL of the OpenID provider must match.
    pub issuer: Text,
    /// A regular expression that the whole email address, or URL of the workflow, must match.
    pub subject: Text,
}

impl Verify {
    pub(super) fn check(&self) -> Result<(), &'static str> {
        let mut patterns = self
            .identities
            .iter()
            .flat_map(|it| [&it.issuer, &it.subject]);
        if self.secret_ref.is_none() && self.identities.is_empty() {
            Err(SOMEONE.message)
        } else if patterns.any(|it| Regex::new(it).is_err()) {
            Err("an issuer or a subject in verify.identities is no regular expression")
        } else {
            Ok(())
        }
    }
}
