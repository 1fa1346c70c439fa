//! Why there is no token: a fixed word for each step, and a sentence that says what to grant.

use std::fmt;

/// The step that has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The identity may not be used here, or not with this address.
    IdentityNotAllowed,
    /// The ServiceAccount, an annotation on it, or this machine's credentials are missing or malformed.
    IdentityInvalid,
    /// The hub refuses a token for the ServiceAccount.
    TokenRequestFailed,
    /// The provider does not take the token in exchange for one of its own.
    TokenExchangeRefused,
    /// The identity lacks a permission at the provider, or what it asks for is not there.
    AccessDenied,
    /// The provider or the hub does not answer, or not as its API describes.
    ProviderUnavailable,
}

impl Reason {
    /// The word for a status or a metric label.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::IdentityNotAllowed => "IdentityNotAllowed",
            Self::IdentityInvalid => "IdentityInvalid",
            Self::TokenRequestFailed => "TokenRequestFailed",
            Self::TokenExchangeRefused => "TokenExchangeRefused",
            Self::AccessDenied => "AccessDenied",
            Self::ProviderUnavailable => "ProviderUnavailable",
        }
    }

    /// Whether it says nothing against a token that was obtained earlier.
    pub fn is_outage(self) -> bool {
        self == Self::ProviderUnavailable
    }

    /// An error for this reason.
    pub fn because(self, message: impl Into<String>) -> Error {
        Error {
            reason: self,
            message: message.into(),
        }
    }
}

/// A failure. It prints as the identity, the step and the cause, and never holds a token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    reason: Reason,
    message: String,
}

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// The step that has failed.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    pub(crate) fn during(self, action: impl fmt::Display) -> Self {
        self.reason.because(format!("{action}: {self}"))
    }
}
