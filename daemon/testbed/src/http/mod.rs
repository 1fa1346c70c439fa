//! HTTP on the shared runtime: a server that counts and misbehaves on request, and a client.

mod listen;
mod proxy;
mod server;

use std::sync::LazyLock;

pub use proxy::TlsProxy;
pub(crate) use proxy::relay;
use reqwest::{Certificate, Client, RequestBuilder, StatusCode, redirect};
pub use server::{Fault, HttpRequest, HttpServer};

use crate::{DEADLINE, background};

/// A client for plain HTTP.
pub(crate) static CLIENT: LazyLock<Client> = LazyLock::new(|| client(None));

/// A client that trusts only the `authority` whose PEM is given, and uses no ambient proxy.
pub(crate) fn client(authority: Option<&str>) -> Client {
    let parse = |pem: &str| Certificate::from_pem(pem.as_bytes()).expect("parse a certificate");
    Client::builder()
        .tls_certs_only(authority.map(parse))
        .no_proxy()
        .redirect(redirect::Policy::none())
        .user_agent("testbed")
        .timeout(DEADLINE)
        .build()
        .expect("build an HTTP client")
}

pub(crate) async fn send(request: RequestBuilder) -> reqwest::Result<(StatusCode, String)> {
    background::run(async {
        let response = request.send().await?;
        Ok((response.status(), response.text().await?))
    })
    .await
}

/// Gets a plain HTTP `url`, and returns the status code and the body.
pub async fn http_get(url: &str) -> (u16, String) {
    let answer = send(CLIENT.get(url)).await;
    let (status, body) = answer.unwrap_or_else(|error| panic!("GET {url}: {error:?}"));
    (status.as_u16(), body)
}
