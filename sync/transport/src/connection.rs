//! One HTTP/2 connection that is made again when it breaks.

use std::sync::Arc;

use bytes::Bytes;
use http::Uri;
use http_body_util::Full;
use hyper::{body::Incoming, client::conn::http2};
use hyper_util::{
    client::legacy::{self, connect::Connection as _},
    rt::{TokioExecutor, TokioTimer},
};
use lockstep_model::causes;
use tokio::{
    sync::{Mutex, Notify},
    time::{Instant, timeout},
};
use tower::BoxError;

use crate::{
    connector::{CONNECT_TIMEOUT, Connector, PING, dial},
    error::TransportError,
};

/// How many watches may share a connection with requests, which take up to 80 of the server's 100
/// streams. A connection costs 70 KB, and most clusters so need no second one.
pub(crate) const WATCHES_BESIDE_REQUESTS: u8 = 16;
/// What the server may send on one stream before any of it is read.
const STREAM_WINDOW: u32 = 2 << 20;
/// Watches that nobody reads for a while still leave room for the answers to requests.
const CONNECTION_WINDOW: u32 = (WATCHES_BESIDE_REQUESTS as u32 + 2) * STREAM_WINDOW;

pub(crate) type Body = Full<Bytes>;

pub(crate) struct Connection {
    connector: Connector,
    state: Mutex<State>,
    /// Notified when the connection breaks.
    broken: Arc<Notify>,
}

enum State {
    Closed,
    Open(Sender),
    Failed(Instant, TransportError),
}

#[derive(Clone)]
enum Sender {
    Http2(http2::SendRequest<Body>),
    /// For `kubectl proxy` and gateways that speak nothing newer: a pool, a connection a request.
    Http1(Box<legacy::Client<Connector, Body>>),
}

impl Connection {
    pub(crate) fn new(connector: Connector, broken: Arc<Notify>) -> Self {
        Self {
            connector,
            state: Mutex::new(State::Closed),
            broken,
        }
    }

    pub(crate) async fn send(
        &self,
        request: http::Request<Body>,
    ) -> Result<http::Response<Incoming>, TransportError> {
        match self.sender(request.uri()).await? {
            Sender::Http2(mut sender) => Ok(sender.send_request(request).await?),
            Sender::Http1(pool) => pool.request(request).await.map_err(|error| {
                let text = causes::chain(&error);
                if error.is_connect() {
                    TransportError::Unreachable(text)
                } else {
                    TransportError::Interrupted(text)
                }
            }),
        }
    }

    async fn sender(&self, uri: &Uri) -> Result<Sender, TransportError> {
        let asked = Instant::now();
        let mut state = self.state.lock().await;
        match &*state {
            State::Open(Sender::Http2(sender)) if sender.is_closed() => {}
            State::Open(sender) => return Ok(sender.clone()),
            // All who waited for one attempt share its failure, rather than time out in turn.
            State::Failed(at, error) if *at > asked => return Err(error.clone()),
            State::Failed(..) | State::Closed => {}
        }
        let opened = timeout(CONNECT_TIMEOUT, Box::pin(self.open(uri)))
            .await
            .unwrap_or_else(|_| Err(format!("no answer in {CONNECT_TIMEOUT:?}").into()))
            .map_err(|error| {
                let host = uri.host().unwrap_or_default();
                let port = uri
                    .port()
                    .map(|port| format!(":{port}"))
                    .unwrap_or_default();
                TransportError::Unreachable(format!(
                    "connect to {host}{port}: {}",
                    causes::chain(&*error)
                ))
            });
        *state = match &opened {
            Ok(sender) => State::Open(sender.clone()),
            Err(error) => State::Failed(Instant::now(), error.clone()),
        };
        opened
    }

    async fn open(&self, uri: &Uri) -> Result<Sender, BoxError> {
        let stream = dial(self.connector.clone(), uri.clone()).await?;
        if !stream.connected().is_negotiated_h2() {
            let pool = legacy::Client::builder(TokioExecutor::new()).build(self.connector.clone());
            return Ok(Sender::Http1(Box::new(pool)));
        }
        let (sender, connection) = http2::Builder::new(TokioExecutor::new())
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .timer(TokioTimer::new())
            .keep_alive_interval(PING)
            .keep_alive_timeout(PING)
            .keep_alive_while_idle(true)
            .handshake(stream)
            .await?;
        let broken = Arc::clone(&self.broken);
        // It ends by itself once the sender and all streams are dropped.
        tokio::spawn(async move {
            if connection.await.is_err() {
                broken.notify_one();
            }
        });
        Ok(Sender::Http2(sender))
    }
}
