//! The token that guards the dashboard and the status API.

use std::{io, path::PathBuf};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::{
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use lockstep_model::causes;
use secrecy::{ExposeSecret, SecretString};

use super::{App, status::refusal};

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

    /// Where the file is.
    pub(super) fn path(&self) -> &std::path::Path {
        &self.0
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
                "refusing every request for the status"
            );
        };
        self.read().await.inspect_err(report).ok()
    }
}

/// Compares secrets in a time that does not tell how much of them matches.
pub(super) fn same(left: &str, right: &str) -> bool {
    verify_slices_are_equal(left.as_bytes(), right.as_bytes()).is_ok()
}

/// Whether the request names `token` in its `Authorization` header.
pub(super) fn has_bearer_token(headers: &HeaderMap, token: &SecretString) -> bool {
    let given = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    given
        .and_then(|value| value.split_once(' '))
        .is_some_and(|(scheme, given)| {
            scheme.eq_ignore_ascii_case("bearer") && same(given.trim(), token.expose_secret())
        })
}

pub(super) async fn require_bearer(
    State(app): State<App>,
    request: Request,
    next: Next,
) -> Response {
    if let Some(file) = &app.token
        && !file
            .current()
            .await
            .is_some_and(|token| has_bearer_token(request.headers(), &token))
    {
        let refusal = refusal(
            StatusCode::UNAUTHORIZED,
            "the API token is missing or wrong",
        );
        return ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response();
    }
    next.run(request).await
}
