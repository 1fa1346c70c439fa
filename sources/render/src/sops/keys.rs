//! The age identities that open a file's data key.

use std::{
    fmt,
    hash::{Hash, Hasher},
    io::Read,
    sync::Arc,
};

use age::{Decryptor, Identity, IdentityFile, armor::ArmoredReader};

use super::refuse;
use crate::{ContentId, Result, yaml};

/// Private age keys. The default has none.
#[derive(Clone, Default)]
pub struct Keys {
    identities: Vec<Arc<dyn Identity + Send + Sync>>,
    /// Stands for the identities in comparisons.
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
        let text = yaml::decode(file).unwrap_or_default();
        let lines: Vec<_> = text.lines().map(str::trim).collect();
        let identities = IdentityFile::from_buffer(lines.join("\n").as_bytes())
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

    pub(super) fn is_empty(&self) -> bool {
        self.identities.is_empty()
    }

    /// The data key in an armored age message, if it is addressed to one of the identities.
    pub(super) fn open(&self, envelope: &str) -> Option<[u8; 32]> {
        let message = Decryptor::new(ArmoredReader::new(envelope.as_bytes())).ok()?;
        let identities = self
            .identities
            .iter()
            .map(|identity| &**identity as &dyn Identity);
        let mut key = [0; 32];
        message
            .decrypt(identities)
            .ok()?
            .read_exact(&mut key)
            .ok()?;
        Some(key)
    }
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
        write!(f, "Keys({})", self.identities.len())
    }
}
