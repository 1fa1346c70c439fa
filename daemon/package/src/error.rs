//! Why a command did nothing.

use std::{io, path::PathBuf};

/// A result with this crate's error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command did nothing.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A name, a URL or a file is not as it must be.
    #[error("{0}")]
    Invalid(String),
    /// The package is not in a state for it.
    #[error("{0}")]
    Refused(String),
    /// Another push came first.
    #[error("someone else has just changed {0}, so nothing was pushed; look at it, and try again")]
    Moved(String),
    /// Both sides of a merge have changed these.
    #[error("both sides have changed these, so nothing was changed; choose with --keep ours or --keep theirs:\n  {}", .0.join("\n  "))]
    Conflicts(Vec<String>),
    /// The `git` program failed.
    #[error("git {command}: {message}")]
    Git {
        /// Its subcommand.
        command: String,
        /// What it said.
        message: String,
    },
    /// A file of this machine cannot be read or written.
    #[error("{}", path.display())]
    File {
        /// Which.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// An upstream cannot be fetched.
    #[error(transparent)]
    Fetch(#[from] lockstep_fetch::Error),
    /// A file of an upstream cannot be read.
    #[error(transparent)]
    Tree(#[from] lockstep_fetch::TreeError),
    /// The package does not render.
    #[error(transparent)]
    Render(#[from] lockstep_render::Error),
}

impl Error {
    pub(crate) fn at(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::File {
            path: path.into(),
            source,
        }
    }
}
