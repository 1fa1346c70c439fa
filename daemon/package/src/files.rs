//! The files of one package.

use std::collections::BTreeMap;

use crate::{Error, Result};

/// The most that a package may hold.
const MAX_BYTES: u64 = 256 << 20;

/// By their path within the package.
pub(crate) type Files = BTreeMap<String, File>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct File {
    pub(crate) content: Vec<u8>,
    pub(crate) is_executable: bool,
}

impl File {
    pub(crate) fn plain(content: impl Into<Vec<u8>>) -> Self {
        Self {
            content: content.into(),
            is_executable: false,
        }
    }

    /// Whether SOPS has encrypted it, so that any change would break it.
    pub(crate) fn is_encrypted(&self) -> bool {
        let text = String::from_utf8_lossy(&self.content);
        text.contains("mac: ENC[") || text.contains("\"mac\": \"ENC[")
    }
}

/// Refuses a package, as its files are found, that could not be copied to a folder safely.
#[derive(Default)]
pub(crate) struct Admission {
    bytes: u64,
}

impl Admission {
    /// `size` is that of a regular file; other kinds have none.
    pub(crate) fn admit(&mut self, path: &str, size: Option<u64>) -> Result<()> {
        let is_safe = |name: &str| !["", ".", "..", ".git"].contains(&&*name.to_lowercase());
        self.bytes += size.unwrap_or_default();
        Err(Error::Invalid(match size {
            None => format!("{path} is a link or a submodule, and a package holds only files"),
            _ if !path.split('/').all(is_safe) => format!("{path} cannot be a path in a package"),
            _ if self.bytes > MAX_BYTES => {
                format!("the package is larger than {} MiB", MAX_BYTES >> 20)
            }
            _ => return Ok(()),
        }))
    }
}
