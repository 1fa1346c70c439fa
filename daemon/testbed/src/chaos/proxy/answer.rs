//! Answers one request: with the server's answer, or with a fault.

use std::{
    future::pending,
    io,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use axum::{
    Json,
    body::{Body, to_bytes},
    http::{Request, StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::StreamExt;
use hyper::body::Incoming;
use serde_json::{Value, json};

use super::{Line, Shared, mischief::Intent};
use crate::chaos::Fault;

/// Longer than any watch that the daemon asks for.
const LONGEST_ANSWER: Duration = Duration::from_hours(1);

impl Shared {
    /// An error resets the request's stream.
    pub(super) async fn answer(
        self: Arc<Self>,
        line: Arc<Line>,
        request: Request<Incoming>,
    ) -> io::Result<Response> {
        let intent = Intent::of(request.method(), request.uri());
        line.carries_watches
            .fetch_or(intent == Intent::Watch, Ordering::Relaxed);
        let Some(fault) = self.mischief.lock().judge(&intent) else {
            return self.relay(&line, request, &intent).await;
        };
        if matches!(
            fault,
            Fault::LostReplies | Fault::CutConnections | Fault::KillAfterApply
        ) {
            self.forward(&line, request).await?;
        }
        self.mischief.lock().fired(fault);
        match fault {
            Fault::Throttling => {
                let status = failure(429, "TooManyRequests", "Too many requests");
                Ok((
                    StatusCode::TOO_MANY_REQUESTS,
                    [(header::RETRY_AFTER, "1")],
                    Json(status),
                )
                    .into_response())
            }
            Fault::ServerErrors => {
                let status = failure(500, "InternalError", "etcdserver: leader changed");
                Ok((StatusCode::INTERNAL_SERVER_ERROR, Json(status)).into_response())
            }
            Fault::ExpiredWatches => {
                let status = failure(410, "Expired", "too old resource version");
                Ok(format!("{}\n", json!({"type": "ERROR", "object": status})).into_response())
            }
            Fault::LostReplies => Err(io::ErrorKind::ConnectionReset.into()),
            Fault::CutConnections => {
                self.cut_lines();
                pending().await
            }
            // The daemon is about to be killed.
            _ => pending().await,
        }
    }

    async fn relay(
        &self,
        line: &Line,
        request: Request<Incoming>,
        intent: &Intent,
    ) -> io::Result<Response> {
        let ended = Arc::clone(&self.end_watches).notified_owned();
        let answer = self.forward(line, request).await?;
        let (status, mut headers) = (answer.status(), answer.headers().clone());
        headers.remove(header::TRANSFER_ENCODING);
        headers.remove(header::CONNECTION);
        let body = match intent {
            Intent::Watch => {
                let stalling = self.stalling.subscribe();
                let events = answer.bytes_stream().then(move |bytes| {
                    let mut stalling = stalling.clone();
                    async move {
                        drop(stalling.wait_for(|stalls| !stalls).await);
                        bytes
                    }
                });
                Body::from_stream(events.take_until(ended))
            }
            Intent::Read | Intent::Write(..) => Body::from_stream(answer.bytes_stream()),
        };
        Ok((status, headers, body).into_response())
    }

    /// A server that does not answer takes the daemon's connection with it, as it would without us.
    async fn forward(
        &self,
        line: &Line,
        request: Request<Incoming>,
    ) -> io::Result<reqwest::Response> {
        let (head, body) = request.into_parts();
        let body = to_bytes(Body::new(body), usize::MAX)
            .await
            .map_err(io::Error::other)?;
        let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
        let request = self
            .client
            .request(head.method, format!("{}{path}", self.upstream));
        let answer = request
            .headers(head.headers)
            .body(body)
            .timeout(LONGEST_ANSWER)
            .send()
            .await;
        answer
            .inspect_err(|_| line.cut.cancel())
            .map_err(io::Error::other)
    }
}

fn failure(code: u16, reason: &str, message: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message})
}
