//! What opens a file's data key: age and PGP keys, and key services.

use std::{
    fmt,
    hash::{Hash, Hasher},
    io::Read,
    sync::Arc,
};

use age::{Decryptor, Identity, IdentityFile, armor::ArmoredReader};
use pgp::{
    composed::{DecryptionOptions, Deserializable, Message, SignedSecretKey, TheRing},
    types::Password,
};
use serde_json::Value;

use super::refuse;
use crate::{ContentId, Result, yaml};

/// A data key, or a share of one, has no more.
const MAX_KEY_BYTES: u64 = 64;

/// Has the services that hold master keys decrypt data keys.
pub trait KeyService: Send + Sync {
    /// What an `entry` of the list `kind` in a file's `sops` section holds, if it is for this to ask. Blocks.
    fn open(&self, kind: &str, entry: &Value) -> Option<Result<Vec<u8>>>;
}

/// Private keys, and the way to key services. The default has none.
#[derive(Clone, Default)]
pub struct Keys {
    identities: Vec<Arc<dyn Identity + Send + Sync>>,
    pgp: Vec<Arc<SignedSecretKey>>,
    service: Option<Arc<dyn KeyService>>,
    /// Stands for all those in comparisons.
    files: Vec<ContentId>,
    /// Whether encrypted files are read as they are.
    pub(super) keeps_ciphertext: bool,
}

impl Keys {
    /// For a look at a source whose objects are not applied: nothing is decrypted, and that is no error.
    pub fn keeping_ciphertext() -> Self {
        Self {
            keeps_ciphertext: true,
            ..Self::default()
        }
    }

    /// Adds the identities in a file as `age-keygen` writes it. An error calls the file `name`.
    pub fn add(&mut self, name: &str, file: &[u8]) -> Result<()> {
        let identities = IdentityFile::from_buffer(trimmed(file).as_bytes())
            .ok()
            .and_then(|file| file.into_identities().ok())
            .filter(|identities| !identities.is_empty())
            .ok_or_else(|| {
                refuse(format!(
                    "{name} is not an age key, which starts with AGE-SECRET-KEY-"
                ))
            })?;
        self.identities
            .extend(identities.into_iter().map(Arc::from));
        self.files.push(ContentId::of(file));
        Ok(())
    }

    /// Adds the keys in a file as `gpg --export-secret-keys --armor` writes it.
    pub fn add_pgp(&mut self, name: &str, file: &[u8]) -> Result<()> {
        let text = trimmed(file);
        let keys = SignedSecretKey::from_string_many(&text)
            .and_then(|(keys, _)| keys.collect::<Result<Vec<_>, _>>());
        let keys = keys.ok().filter(|it| !it.is_empty());
        let keys =
            keys.ok_or_else(|| refuse(format!("{name} is not an armored PGP private key")))?;
        let is_locked = |key: &SignedSecretKey| {
            let mut parts = key.secret_subkeys.iter().map(|it| it.secret_params());
            key.secret_params().is_encrypted() && parts.all(pgp::types::SecretParams::is_encrypted)
        };
        if keys.iter().any(is_locked) {
            return Err(refuse(format!(
                "{name} has a passphrase; export it without one"
            )));
        }
        self.pgp.extend(keys.into_iter().map(Arc::new));
        self.files.push(ContentId::of(file));
        Ok(())
    }

    /// Has `service` asked for the other kinds of key. Builds are shared only where `login` is the same.
    pub fn use_service(&mut self, service: Arc<dyn KeyService>, login: &str) {
        self.service = Some(service);
        self.files.push(ContentId::of(login.as_bytes()));
    }

    /// Whether to decrypt may be to wait for another machine.
    pub(crate) fn has_service(&self) -> bool {
        self.service.is_some()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// What an `entry` of the list `kind` holds, if it is for one of the keys.
    pub(super) fn open(&self, kind: &str, entry: &Value) -> Option<Result<Vec<u8>>> {
        match kind {
            "age" => self.open_age(entry["enc"].as_str()?).map(Ok),
            "pgp" => self.open_pgp(entry["enc"].as_str()?).map(Ok),
            _ => self.service.as_ref()?.open(kind, entry),
        }
    }

    fn open_age(&self, envelope: &str) -> Option<Vec<u8>> {
        let message = Decryptor::new(ArmoredReader::new(envelope.as_bytes())).ok()?;
        let identities = self
            .identities
            .iter()
            .map(|identity| &**identity as &dyn Identity);
        read_key(message.decrypt(identities).ok()?)
    }

    fn open_pgp(&self, envelope: &str) -> Option<Vec<u8>> {
        let no_password = Password::empty();
        let ring = TheRing {
            secret_keys: self.pgp.iter().map(Arc::as_ref).collect(),
            key_passwords: vec![&no_password],
            // GnuPG uses its own format for the keys that it has made since version 2.3.
            decrypt_options: DecryptionOptions::new().enable_gnupg_aead(),
            ..TheRing::default()
        };
        let (message, _) = Message::from_string(envelope).ok()?;
        read_key(
            message
                .decrypt_the_ring(ring, true)
                .ok()?
                .0
                .decompress()
                .ok()?,
        )
    }
}

/// A key that was pasted may be indented, or have spaces at the ends of its lines.
fn trimmed(file: &[u8]) -> String {
    let text = yaml::decode(file).unwrap_or_default();
    text.lines().flat_map(|line| [line.trim(), "\n"]).collect()
}

fn read_key(message: impl Read) -> Option<Vec<u8>> {
    let mut key = Vec::new();
    message.take(MAX_KEY_BYTES).read_to_end(&mut key).ok()?;
    Some(key)
}

impl PartialEq for Keys {
    fn eq(&self, other: &Self) -> bool {
        (&self.files, self.keeps_ciphertext) == (&other.files, other.keeps_ciphertext)
    }
}

impl Eq for Keys {}

impl Hash for Keys {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.files.hash(state);
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Keys({})", self.files.len())
    }
}
