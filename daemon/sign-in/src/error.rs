//! Why somebody is not signed in.

use std::{error::Error, io, path::PathBuf};

/// Why somebody is not signed in. No token is in it.
#[derive(Debug, thiserror::Error)]
pub enum SignInError {
    /// The client secret cannot be had.
    #[error("read the client secret in {}", .0.display())]
    Secret(PathBuf, #[source] io::Error),
    /// A step of the protocol has failed.
    #[error("{0}")]
    Protocol(&'static str, #[source] Box<dyn Error + Send + Sync>),
    /// The provider does not let the person in.
    #[error("the provider has refused: {0}")]
    Denied(String),
    /// The browser has not begun this sign-in.
    #[error(
        "this sign-in has taken too long, or was begun in another browser or at another address than --dashboard-url"
    )]
    UnknownAttempt,
    /// The provider's claims name nobody who can be let in.
    #[error("{0}")]
    Claims(String),
    /// The daemon does not have its key.
    #[error("this replica does not lead; open the dashboard through the Service")]
    NoKey,
    /// A session does not fit into cookies.
    #[error("you are in too many groups; have the provider send only those that matter here")]
    TooLarge,
}

impl SignInError {
    pub(crate) fn during<E: Into<Box<dyn Error + Send + Sync>>>(
        step: &'static str,
    ) -> impl FnOnce(E) -> Self {
        move |cause| Self::Protocol(step, cause.into())
    }
}
