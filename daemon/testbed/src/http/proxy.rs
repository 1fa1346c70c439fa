//! A reverse proxy that ends TLS, as an Ingress does.

use std::sync::Arc;

use axum::{
    Router,
    body::{Body, Bytes, to_bytes},
    extract::{Request, State},
    http::{StatusCode, request::Parts},
    response::Response,
};
use parking_lot::Mutex;

use super::{CLIENT, HttpServer};
use crate::Authority;

/// Passes every request on to one server, with its path and its headers as they are.
#[derive(Debug)]
pub struct TlsProxy {
    server: HttpServer,
    upstream: Arc<Mutex<String>>,
}

impl TlsProxy {
    /// Starts it with a certificate that nothing trusts. It answers 502 until it has an upstream.
    pub fn start() -> Self {
        let upstream = Arc::<Mutex<String>>::default();
        let router = Router::new().fallback(forward).with_state(upstream.clone());
        Self {
            server: HttpServer::start_tls(router, &Authority::generate()),
            upstream,
        }
    }

    /// Its URL, with no slash at the end.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// From now on, requests go to the server at this URL.
    pub fn route_to(&self, url: &str) {
        url.clone_into(&mut self.upstream.lock());
    }
}

async fn forward(
    State(upstream): State<Arc<Mutex<String>>>,
    request: Request,
) -> Result<Response, StatusCode> {
    let (head, body) = request.into_parts();
    let body = to_bytes(body, usize::MAX)
        .await
        .or(Err(StatusCode::BAD_REQUEST))?;
    let upstream = upstream.lock().clone();
    Ok(relay(&upstream, head, body).await?.map(Body::from))
}

/// What the server at `upstream` answers to a request.
pub(crate) async fn relay(
    upstream: &str,
    head: Parts,
    body: Bytes,
) -> Result<Response<Bytes>, StatusCode> {
    let url = format!("{upstream}{}", head.uri);
    let answer = CLIENT
        .request(head.method, url)
        .headers(head.headers)
        .body(body)
        .send()
        .await;
    let answer = answer.or(Err(StatusCode::BAD_GATEWAY))?;
    let mut response = Response::default();
    (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
    *response.body_mut() = answer.bytes().await.or(Err(StatusCode::BAD_GATEWAY))?;
    Ok(response)
}
