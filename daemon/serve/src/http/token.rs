//! The token that all who read the dashboard and the status API may share.

use std::{io, path::PathBuf};

use aws_lc_rs::{constant_time::verify_slices_are_equal, hmac};
use lockstep_model::causes;
use secrecy::{ExposeSecret, SecretString};

/// A file that holds a token. It is read at each use, so a rotated token needs no restart.
#[derive(Debug, Clone)]
pub struct TokenFile(PathBuf);

/// Why a file gives no token.
#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    /// It cannot be read.
    #[error("read the token file {}", .0.display())]
    Read(PathBuf, #[source] io::Error),
    /// It is empty, or holds what cannot go into a header.
    #[error("the token file {} must hold one word of printable ASCII", .0.display())]
    Malformed(PathBuf),
}

impl TokenFile {
    /// The token in the file at `path`.
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    /// The token, without the white space around it.
    pub async fn read(&self) -> Result<SecretString, TokenError> {
        let text = tokio::fs::read_to_string(&self.0).await;
        let text = text.map_err(|cause| TokenError::Read(self.0.clone(), cause))?;
        let token = text.trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(TokenError::Malformed(self.0.clone()));
        }
        Ok(token.into())
    }

    /// The token to check a request against. Without one, nobody gets in.
    pub(super) async fn current(&self) -> Option<SecretString> {
        let report = |error: &TokenError| {
            tracing::error!(
                error = causes::chain(error),
                "refusing every request with the token"
            );
        };
        self.read().await.inspect_err(report).ok()
    }
}

/// Compares secrets in a time that does not tell how much of them matches.
pub(super) fn same(left: &str, right: &str) -> bool {
    verify_slices_are_equal(left.as_bytes(), right.as_bytes()).is_ok()
}

/// The cookie that stands for `token` in a browser, as `NAME=VALUE`. It is derived, so it holds on every
/// replica and ends with a rotation, and it does not open the API. Cookies ignore ports, so the name is
/// derived too: two daemons forwarded to localhost then do not sign each other out.
pub(super) fn cookie(token: &SecretString) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, token.expose_secret().as_bytes());
    let derive = |purpose: &str| hex::encode(hmac::sign(&key, purpose.as_bytes()));
    format!(
        "lockstep-{}={}",
        &derive("cookie name")[..8],
        derive("cookie value")
    )
}
