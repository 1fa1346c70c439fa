//! The keys and identities that a revision must be signed by. Everything is checked offline.

pub(crate) mod keyless;
mod openpgp;

use std::sync::Arc;

use pgp::composed::{Deserializable, SignedPublicKey};
use sigstore_verify::{
    crypto::VerificationKey,
    types::{Artifact, DerPublicKey, SignatureBytes},
};
use ssh_key::SshSig;

pub use self::keyless::Signer;
use self::keyless::{Keyless, ROOT_FILE};
use crate::{Reason, Result};

const FILE_ENDINGS: [&str; 3] = [".pub", ".asc", ".sshpub"];
const PGP_KEY: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
const COSIGN_KEY: &str = "-----BEGIN PUBLIC KEY-----";

/// Public keys for cosign, SSH or PGP, and keyless signers. A signature by any one of them is enough.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TrustedKeys {
    files: Arc<[String]>,
    keyless: Arc<Keyless>,
}

enum Key {
    Cosign(VerificationKey),
    Ssh(ssh_key::PublicKey),
    Pgp(Box<SignedPublicKey>),
}

impl TrustedKeys {
    /// Takes the entries of a Secret that are named `*.pub`, `*.asc` or `*.sshpub`.
    pub fn from_secret<K: AsRef<str>, V: AsRef<[u8]>>(
        data: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Self> {
        Self::with_signers(Vec::new(), data)
    }

    /// The same beside `signers`, who are checked against the Secret's `trusted_root.json` if it has one.
    pub fn with_signers<K: AsRef<str>, V: AsRef<[u8]>>(
        signers: Vec<Signer>,
        data: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Self> {
        let (mut files, mut root, mut is_empty) = (Vec::new(), None, true);
        for (name, content) in data {
            let (name, text) = (name.as_ref(), String::from_utf8_lossy(content.as_ref()));
            is_empty = false;
            if name == ROOT_FILE {
                root = Some(text.trim_start_matches('\u{feff}').to_owned());
            }
            if !FILE_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
                continue;
            }
            if parse(&text).is_none_or(|keys| keys.is_empty()) {
                return Err(Reason::InvalidCredentials.because(format!(
                    "{name} is not a cosign, SSH or armored PGP public key"
                )));
            }
            files.push(text.into_owned());
        }
        if files.is_empty() && signers.is_empty() {
            return Err(Reason::InvalidCredentials.because("it has no key named *.pub"));
        }
        // A root under another name must not leave the public one in force.
        if files.is_empty() && root.is_none() && !is_empty {
            return Err(Reason::InvalidCredentials
                .because(format!("it has neither {ROOT_FILE} nor a key named *.pub")));
        }
        Ok(Self {
            files: files.into(),
            keyless: Keyless::new(signers, root)?.into(),
        })
    }

    /// Whether a keyless signer made `bundle` for `artifact`, or why not. There is no answer without signers.
    pub(crate) fn signer_made(
        &self,
        artifact: Artifact<'_>,
        bundle: &serde_json::Value,
    ) -> Option<Result<(), String>> {
        (!self.keyless.is_empty()).then(|| self.keyless.check(artifact, bundle))
    }

    /// Whether a cosign key made `signature` over `message`.
    pub(crate) fn cosign_signed(&self, message: &[u8], signature: &SignatureBytes) -> bool {
        self.keys()
            .any(|key| matches!(key, Key::Cosign(key) if key.verify(message, signature).is_ok()))
    }

    /// Whether an SSH or PGP key made the armored `signature` over a git object.
    pub(crate) fn git_signed(&self, object: &[u8], signature: &[u8]) -> bool {
        self.keys().any(|key| match key {
            Key::Ssh(key) => {
                SshSig::from_pem(signature).is_ok_and(|it| key.verify("git", object, &it).is_ok())
            }
            Key::Pgp(key) => openpgp::signed(&key, object, signature),
            Key::Cosign(_) => false,
        })
    }

    /// Parsed anew each time: that happens once a revision, and texts can be compared and hashed.
    fn keys(&self) -> impl Iterator<Item = Key> {
        self.files.iter().filter_map(|file| parse(file)).flatten()
    }
}

/// All keys in a file, unless one of them is malformed.
fn parse(file: &str) -> Option<Vec<Key>> {
    let blocks = |start| file.match_indices(start).map(|(at, _)| &file[at..]);
    if file.contains(PGP_KEY) {
        let mut keys = Vec::new();
        for block in blocks(PGP_KEY) {
            for key in SignedPublicKey::from_string_many(block).ok()?.0 {
                keys.push(Key::Pgp(Box::new(key.ok()?)));
            }
        }
        Some(keys)
    } else if file.contains(COSIGN_KEY) {
        let key = |block| VerificationKey::from_spki(&DerPublicKey::from_pem(block).ok()?).ok();
        blocks(COSIGN_KEY)
            .map(|block| key(block).map(Key::Cosign))
            .collect()
    } else {
        let lines = file
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'));
        lines.map(|line| line.parse().ok().map(Key::Ssh)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_without_a_usable_key_is_refused() {
        let error = |name, content| {
            TrustedKeys::from_secret([(name, content)])
                .unwrap_err()
                .to_string()
        };
        assert_eq!(error("cosign.key", "private"), "it has no key named *.pub");
        for content in ["", "ssh-ed25519 AAAA", PGP_KEY, COSIGN_KEY] {
            assert_eq!(
                error("team.pub", content),
                "team.pub is not a cosign, SSH or armored PGP public key"
            );
        }
    }
}
