//! Why a source could not be fetched: a fixed word for machines, a sentence for people.

use std::{fmt, io, time::Duration};

/// The class of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The URL, reference or version range is malformed.
    InvalidSource,
    /// A Secret or a docker config cannot be used as it is.
    InvalidCredentials,
    /// This fetcher may not read such a source.
    SourceNotAllowed,
    /// No connection, or one that broke.
    SourceUnreachable,
    /// The remote went silent, or took too long in all.
    SourceTimeout,
    /// The remote asked for fewer requests.
    RateLimited,
    /// The remote wants other credentials.
    AuthenticationFailed,
    /// The server's certificate or host key is not trusted.
    UntrustedServer,
    /// HTTPS was expected, and the server speaks something else.
    TlsUnavailable,
    /// No such repository, chart or directory.
    SourceNotFound,
    /// No such branch, tag, commit, digest or version.
    RevisionNotFound,
    /// The upgrade policy refuses every version in the range.
    UpgradeRefused,
    /// No trusted key signed the revision.
    VerificationFailed,
    /// What arrived is not what its digest or size promised.
    DigestMismatch,
    /// What arrived is not in a format that can be read.
    InvalidContent,
    /// A path or a link leaves the source's root.
    UnsafePath,
    /// The source is past one of the [`Limits`](crate::Limits).
    SourceTooLarge,
    /// A directory did not stop changing.
    SourceUnsettled,
    /// This machine's disk or a program on it failed.
    LocalFailure,
    /// An identity or a GitHub App has got no token.
    Identity(lockstep_identity::Reason),
}

impl Reason {
    /// The word for a status or a metric label.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::InvalidSource => "InvalidSource",
            Self::InvalidCredentials => "InvalidCredentials",
            Self::SourceNotAllowed => "SourceNotAllowed",
            Self::SourceUnreachable => "SourceUnreachable",
            Self::SourceTimeout => "SourceTimeout",
            Self::RateLimited => "RateLimited",
            Self::AuthenticationFailed => "AuthenticationFailed",
            Self::UntrustedServer => "UntrustedServer",
            Self::TlsUnavailable => "TlsUnavailable",
            Self::SourceNotFound => "SourceNotFound",
            Self::RevisionNotFound => "RevisionNotFound",
            Self::UpgradeRefused => "UpgradeRefused",
            Self::VerificationFailed => "VerificationFailed",
            Self::DigestMismatch => "DigestMismatch",
            Self::InvalidContent => "InvalidContent",
            Self::UnsafePath => "UnsafePath",
            Self::SourceTooLarge => "SourceTooLarge",
            Self::SourceUnsettled => "SourceUnsettled",
            Self::LocalFailure => "LocalFailure",
            Self::Identity(step) => step.as_str(),
        }
    }

    /// Whether the same request may succeed later with nobody changing anything.
    pub fn is_transient(self) -> bool {
        matches!(
            self,
            Self::SourceUnreachable
                | Self::SourceTimeout
                | Self::RateLimited
                | Self::DigestMismatch
                | Self::SourceUnsettled
                | Self::LocalFailure
        ) || matches!(self, Self::Identity(step) if step.is_outage())
    }

    pub(crate) fn because(self, message: impl Into<String>) -> Error {
        Error {
            reason: self,
            message: message.into(),
            retry_after: None,
        }
    }

    /// An error from a library, with its whole chain of causes.
    pub(crate) fn caused_by(self, error: &(dyn std::error::Error + 'static)) -> Error {
        let mut texts: Vec<_> = causes(error).map(ToString::to_string).collect();
        texts.dedup_by(|cause, effect| effect.contains(cause.as_str()));
        self.because(printable(&texts.join(": ")))
    }
}

/// A failure. It prints as the action, its subject and the cause, and never holds a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    reason: Reason,
    message: String,
    retry_after: Option<Duration>,
}

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// The class of the failure.
    pub fn kind(&self) -> Reason {
        self.reason
    }

    /// The class as a fixed word, such as `RevisionNotFound`.
    pub fn reason(&self) -> &'static str {
        self.reason.as_str()
    }

    /// The wait that the remote's `Retry-After` asked for.
    pub(crate) fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    pub(crate) fn with_retry_after(self, retry_after: Option<Duration>) -> Self {
        Self {
            retry_after,
            ..self
        }
    }

    /// Puts what was being done in front of the cause.
    #[must_use]
    pub fn during(self, action: impl fmt::Display) -> Self {
        Self {
            message: format!("{action}: {}", self.message),
            ..self
        }
    }

    /// Unwraps one of our errors that a reader returned. Any other gets the reason `otherwise`.
    pub(crate) fn from_io(error: &io::Error, otherwise: Reason) -> Self {
        causes(error)
            .find_map(|cause| cause.downcast_ref::<Self>().cloned())
            .unwrap_or_else(|| otherwise.caused_by(error))
    }

    /// For `map_err` on this machine's own files and programs.
    pub(crate) fn local(action: impl fmt::Display) -> impl FnOnce(io::Error) -> Self {
        move |error| Reason::LocalFailure.caused_by(&error).during(action)
    }
}

impl From<lockstep_identity::Error> for Error {
    fn from(error: lockstep_identity::Error) -> Self {
        Reason::Identity(error.reason()).caused_by(&error)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

/// An error and all below it. `io::Error::source` skips the error that it wraps; this does not.
pub(crate) fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |&error| {
        match error
            .downcast_ref::<io::Error>()
            .and_then(io::Error::get_ref)
        {
            Some(wrapped) => Some(wrapped as _),
            None => error.source(),
        }
    })
}

/// Makes a remote's text fit for a log or a status: one line of bounded length.
pub(crate) fn printable(text: &str) -> String {
    const MAX_CHARS: usize = 600;
    let words: Vec<_> = text
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .collect();
    words.join(" ").chars().take(MAX_CHARS).collect()
}
