//! What a fetcher may touch, and how much it accepts.

use std::{path::PathBuf, time::Duration};

use lockstep_identity::Identities;

const MIB: u64 = 1 << 20;

/// The settings of a [`Fetcher`](crate::Fetcher).
#[derive(Clone, Debug)]
pub struct Options {
    /// Where git objects and scratch files go. It may be emptied at any time.
    pub cache_dir: PathBuf,
    /// Whether a source with no login of its own may use that of the user who runs the process:
    /// the docker config and its helpers, git's configuration and helpers, `~/.ssh` and the agent.
    pub user_credentials: bool,
    /// Whether directories and `file://` repositories may be read.
    pub local_sources: bool,
    /// Whether a submodule's own submodules may be on other hosts than it is.
    pub distant_submodules: bool,
    /// What gives identities and GitHub Apps their tokens.
    pub identities: Identities,
    /// What is refused as too large or too slow.
    pub limits: Limits,
}

impl Options {
    /// For sources that the user who runs the process chose.
    pub fn for_user(cache_dir: impl Into<PathBuf>) -> Self {
        Self {
            user_credentials: true,
            local_sources: true,
            identities: Identities::of_user(),
            ..Self::for_tenants(cache_dir)
        }
    }

    /// For sources that others chose: they may use none of this machine's logins or files.
    pub fn for_tenants(cache_dir: impl Into<PathBuf>) -> Self {
        Self {
            cache_dir: cache_dir.into(),
            user_credentials: false,
            local_sources: false,
            distant_submodules: true,
            identities: Identities::default(),
            limits: Limits::default(),
        }
    }
}

/// Bounds on one revision of one source, and on the cache.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The bytes of a download, and of all files once unpacked.
    pub bytes: u64,
    /// The number of files, links and folders.
    pub files: usize,
    /// How long a remote may stay silent.
    pub silence: Duration,
    /// How long one transfer may take in all.
    pub transfer: Duration,
    /// The bytes of cached git objects past which the least recently used repositories go.
    pub cache_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            bytes: 512 * MIB,
            files: 200_000,
            silence: Duration::from_secs(20),
            transfer: Duration::from_mins(5),
            cache_bytes: 1024 * MIB,
        }
    }
}

impl Limits {
    pub(crate) fn too_large(bytes: u64) -> crate::Error {
        let limit = if bytes.is_multiple_of(MIB) {
            format!("{} MiB", bytes / MIB)
        } else {
            format!("{bytes} bytes")
        };
        crate::Reason::SourceTooLarge.because(format!("larger than the limit of {limit}"))
    }

    pub(crate) fn too_many_files(&self) -> crate::Error {
        crate::Reason::SourceTooLarge
            .because(format!("more than the limit of {} files", self.files))
    }

    pub(crate) fn timed_out(&self) -> crate::Error {
        crate::Reason::SourceTimeout.because(format!("timed out: no answer for {:?}", self.silence))
    }
}
