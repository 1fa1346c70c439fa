//! Signatures by a certificate that Fulcio has issued to an identity, with Rekor's word for their time.

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::{Value, json};
use sigstore_verify::{
    VerificationPolicy, Verifier,
    trust_root::{SIGSTORE_PRODUCTION_TRUSTED_ROOT, TrustedRoot},
    types::{Artifact, Bundle, DerCertificate},
};

use crate::{Reason, Result, error::printable};

/// The entry of a Secret that replaces Sigstore's public root.
pub(super) const ROOT_FILE: &str = "trusted_root.json";

/// Who may sign without a key. Both patterns must match whole.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signer {
    /// The OpenID provider that has vouched for the subject.
    pub issuer: String,
    /// An email address, or the URL of a workflow.
    pub subject: String,
}

/// Some signers, and the authorities that are trusted to name them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Keyless {
    signers: Vec<Signer>,
    root: Option<String>,
}

impl Keyless {
    pub(super) fn new(signers: Vec<Signer>, root: Option<String>) -> Result<Self> {
        for pattern in signers.iter().flat_map(|it| [&it.issuer, &it.subject]) {
            whole(pattern).ok_or_else(|| {
                Reason::InvalidSource.because(format!("{pattern:?} is no regular expression"))
            })?;
        }
        let keyless = Self { signers, root };
        if keyless.root.is_some() && keyless.verifier().is_none() {
            return Err(Reason::InvalidCredentials
                .because(format!("{ROOT_FILE} is no trusted root of Sigstore")));
        }
        Ok(keyless)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.signers.is_empty()
    }

    /// Checks that one of the signers made `bundle` for `artifact`, and otherwise says why not.
    pub(super) fn check(&self, artifact: Artifact<'_>, bundle: &Value) -> Result<(), String> {
        let bundle = Bundle::from_json(&bundle.to_string()).map_err(|_| "it is malformed")?;
        let verifier = self.verifier().ok_or("the trusted root is malformed")?;
        let found = verifier.verify(artifact, &bundle, &VerificationPolicy::any_identity());
        let found = found.map_err(|it| printable(&it.to_string()))?;
        let (issuer, subject) = found
            .issuer()
            .zip(found.identity())
            .ok_or("its certificate names nobody")?;
        let matches =
            |pattern: &str, text: &str| whole(pattern).is_some_and(|it| it.is_match(text));
        let is_signer =
            |it: &Signer| matches(&it.issuer, issuer) && matches(&it.subject, subject.as_str());
        if self.signers.iter().any(is_signer) {
            Ok(())
        } else {
            Err(printable(&format!(
                "it is by {} of {issuer}",
                subject.as_str()
            )))
        }
    }

    fn verifier(&self) -> Option<Verifier> {
        let root = self
            .root
            .as_deref()
            .unwrap_or(SIGSTORE_PRODUCTION_TRUSTED_ROOT);
        Verifier::new(&TrustedRoot::from_json(root).ok()?).ok()
    }
}

/// The pattern is compiled alone first: one such as `a)|(b` would break out of the group.
fn whole(pattern: &str) -> Option<Regex> {
    Regex::new(pattern)
        .and_then(|_| Regex::new(&format!("^(?:{pattern})$")))
        .ok()
}

/// What cosign 2 spreads over the annotations of a layer, as the bundle that it amounts to.
pub(crate) fn bundle_of(
    payload_digest: &[u8],
    signature: &str,
    certificate: &str,
    receipt: &str,
) -> Option<Value> {
    let receipt: Value = serde_json::from_str(receipt).ok()?;
    let entry = &receipt["Payload"];
    Some(json!({
        "mediaType": "application/vnd.dev.sigstore.bundle+json;version=0.1",
        "messageSignature": {
            "messageDigest": {"algorithm": "SHA2_256", "digest": BASE64_STANDARD.encode(payload_digest)},
            "signature": signature,
        },
        "verificationMaterial": {
            "x509CertificateChain": {"certificates": [{"rawBytes": DerCertificate::from_pem(certificate).ok()?}]},
            "tlogEntries": [{
                "logIndex": entry["logIndex"].to_string(),
                "logId": {"keyId": BASE64_STANDARD.encode(hex::decode(entry["logID"].as_str()?).ok()?)},
                "kindVersion": {"kind": "hashedrekord", "version": "0.0.1"},
                "integratedTime": entry["integratedTime"].to_string(),
                "inclusionPromise": {"signedEntryTimestamp": receipt["SignedEntryTimestamp"]},
                "canonicalizedBody": entry["body"],
            }],
        },
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_in_each_of_its_alternatives() {
        let pattern = whole("ci@shop|cd@shop").unwrap();
        let matches = [
            "ci@shop",
            "cd@shop",
            "ci@shop.example",
            "xcd@shop",
            "ci@shop\n",
        ]
        .map(|it| pattern.is_match(it));
        assert_eq!(matches, [true, true, false, false, false]);
        assert!(whole("ci)|(.*").is_none());
    }

    #[test]
    fn the_built_in_root_is_usable() {
        assert!(Keyless::default().verifier().is_some());
    }
}
