//! How a request fails, and what the server's refusals mean.

use std::time::Duration;

use lockstep_transport::TransportError;
use serde::Deserialize;

use crate::{Error, Reason};

/// The size of the largest answer, and of the longest line of one that keeps coming.
pub(super) const LARGEST: usize = 128 << 20;
/// The most objects that one list or watch may hold.
pub(crate) const MOST_OBJECTS: usize = 100_000;

/// A request that did not succeed.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum ApiError {
    /// No connection could be made, or the server fell silent.
    #[error("{0}")]
    Unreachable(String),
    /// The connection broke. The request may have been carried out.
    #[error("{0}")]
    Interrupted(String),
    #[error("cannot use the kubeconfig: {0}")]
    Credentials(String),
    #[error("{0}")]
    Login(String),
    #[error("the server's answer is malformed at {0}")]
    Malformed(String),
    #[error("the server's answer is larger than {} MiB", LARGEST >> 20)]
    TooLarge,
    #[error("the server lists more than {MOST_OBJECTS} objects")]
    TooMany,
    #[error("{}", .0.message)]
    Refused(Box<Status>),
}

/// The body of a refusal.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    pub(crate) code: u16,
    pub(crate) reason: String,
    pub(crate) message: String,
    pub(crate) details: Details,
    #[serde(skip)]
    pub(super) retry_after: Option<Duration>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Details {
    pub(crate) name: String,
    pub(crate) causes: Vec<Cause>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Cause {
    pub(crate) field: String,
    pub(crate) message: String,
}

/// A manifest that does not fit the schema is answered with a 500, like a fault of the server.
const SCHEMA_MISMATCHES: [&str; 2] = [
    "failed to create typed patch object",
    "failed to create manager for existing fields",
];

impl From<TransportError> for ApiError {
    fn from(error: TransportError) -> Self {
        match error {
            TransportError::Unreachable(why) => Self::Unreachable(why),
            TransportError::Interrupted(why) => Self::Interrupted(why),
            TransportError::Credentials(why) => Self::Credentials(why),
            TransportError::Login(why) => Self::Login(why),
        }
    }
}

impl ApiError {
    pub(super) fn refused(head: &http::response::Parts, body: &[u8]) -> Self {
        let mut status: Status = serde_json::from_slice(body).unwrap_or_default();
        status.code = head.status.as_u16();
        if status.message.is_empty() {
            status.message = format!("the server answered {}", head.status);
        }
        status.retry_after = head
            .headers
            .get(http::header::RETRY_AFTER)
            .and_then(|seconds| seconds.to_str().ok()?.parse().ok())
            .map(Duration::from_secs);
        Self::Refused(Box::new(status))
    }

    /// Names the position only: the parser's own text can quote a Secret.
    pub(crate) fn malformed(error: &serde_json::Error) -> Self {
        Self::Malformed(format!("line {}, column {}", error.line(), error.column()))
    }

    pub(crate) fn status(&self) -> Option<&Status> {
        match self {
            Self::Refused(status) => Some(status),
            _ => None,
        }
    }

    pub(crate) fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    /// Whether a named object is missing, rather than its whole kind.
    pub(crate) fn is_object_missing(&self) -> bool {
        self.status()
            .is_some_and(|status| status.code == 404 && !status.details.name.is_empty())
    }

    /// Whether the object is no longer the one that the request's preconditions describe.
    pub(crate) fn is_stale(&self) -> bool {
        self.status().is_some_and(|status| {
            status.code == 409
                || status
                    .details
                    .causes
                    .iter()
                    .any(|c| c.field == "metadata.uid")
        })
    }

    /// Whether the server could not reach a webhook, which says nothing about the object.
    pub(crate) fn is_webhook_down(&self) -> bool {
        self.status().is_some_and(|Status { code, message, .. }| {
            *code >= 500
                && (message.contains("failed calling webhook")
                    || message.contains("conversion webhook"))
        })
    }

    pub(crate) fn reason(&self) -> Reason {
        let status = match self {
            Self::Unreachable(_) | Self::Interrupted(_) => return Reason::Unreachable,
            Self::Credentials(_) | Self::Login(_) => return Reason::Unauthorized,
            Self::Malformed(_) | Self::TooLarge | Self::TooMany => return Reason::ServerError,
            Self::Refused(status) => status,
        };
        let says = |text| status.message.contains(text);
        match status.code {
            401 => Reason::Unauthorized,
            403 if says(" cannot ") && says("User \"") || says("attempting to grant") => {
                Reason::Forbidden
            }
            400..500 if says("denied the request") || says("denied request") => Reason::Denied,
            403 => Reason::Denied,
            404 if self.is_object_missing() => Reason::MissingPrerequisite,
            404 => Reason::UnknownKind,
            400 | 405 | 413 | 415 | 422 => Reason::Invalid,
            500 if SCHEMA_MISMATCHES.into_iter().any(says) => Reason::Invalid,
            _ => Reason::ServerError,
        }
    }

    /// The error for the user, as a failure of `action`.
    pub(crate) fn during(&self, action: impl std::fmt::Display) -> Error {
        Error::new(self.reason(), format!("{action}: {self}"))
    }
}
