//! Why a request got no answer.

use lockstep_model::causes;

/// Why a request got no answer.
#[derive(Debug, Clone, thiserror::Error)]
pub enum TransportError {
    /// No connection could be made, or the server fell silent.
    #[error("{0}")]
    Unreachable(String),
    /// The connection broke. The request may have been carried out.
    #[error("{0}")]
    Interrupted(String),
    /// There are no credentials to send.
    #[error("cannot use the kubeconfig: {0}")]
    Credentials(String),
    /// Whoever issues the logins has refused one.
    #[error("{0}")]
    Login(String),
}

impl From<hyper::Error> for TransportError {
    fn from(error: hyper::Error) -> Self {
        if error.is_timeout() {
            Self::Unreachable("the server stopped answering pings".to_owned())
        } else {
            Self::Interrupted(causes::chain(&error))
        }
    }
}
