//! The listener: probes, metrics, the status API and the dashboard.

mod address;
mod args;
mod dashboard;
mod guard;
mod host;
mod rights;
mod scrape;
mod server;
mod site;
mod status;
mod tls;
mod token;

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};

pub use self::{
    address::{join, parse_url},
    args::ServeArgs,
    server::{BindError, Server},
    site::Backend,
    status::redact_urls,
    tls::TlsError,
    token::{TokenError, TokenFile},
};

/// Makes an answer off the async threads, since its cost grows with the fleet.
async fn blocking<R: IntoResponse>(answer: impl FnOnce() -> R + Send + 'static) -> Response {
    tokio::task::spawn_blocking(|| answer().into_response())
        .await
        .unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}
