//! The HTTP/2 client of one API server: retries, timeouts, bounds and impersonation.

mod body;
mod contact;
mod failure;
mod feed;
mod limit;
mod request;
mod retry;

use std::{sync::Arc, time::Duration};

use http::header::{ACCEPT, CONTENT_TYPE};
use http_body_util::Full;
use lockstep_transport::{Answer, Endpoint, Lane, Transport, WritePermit};
use serde_json::Value;
use tokio::time::{Instant, timeout};

pub(crate) use body::Lines;
pub use contact::Contact;
pub(crate) use failure::{ApiError, MOST_OBJECTS, Status};
pub(crate) use feed::{Backoff, Event};
pub(crate) use limit::{Priority, WINDOW, with_permit};
pub(crate) use request::{Request, Response};

use self::body::read;
use crate::Account;

/// A little longer than the server's own limit for a request.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);

/// Called with the verb and the status code of every request. There is no code when there was no answer.
pub type RequestObserver = Arc<dyn Fn(&'static str, Option<u16>) + Send + Sync>;

/// A handle that sends as one account and at one priority.
#[derive(Clone)]
pub(crate) struct Client {
    shared: Arc<Shared>,
    account: Option<Account>,
    priority: Priority,
}

struct Shared {
    transport: Transport,
    limits: limit::Limits,
    monitor: contact::Monitor,
    observer: Option<RequestObserver>,
}

impl Client {
    pub(crate) fn new(
        endpoint: Endpoint,
        observer: Option<RequestObserver>,
        permit: Option<WritePermit>,
    ) -> Self {
        let monitor = contact::Monitor::default();
        let shared = Shared {
            transport: Transport::new(endpoint, Arc::clone(&monitor.recheck), permit),
            limits: limit::Limits::new(),
            monitor,
            observer,
        };
        Self {
            shared: Arc::new(shared),
            account: None,
            priority: Priority::Normal,
        }
    }

    pub(crate) fn acting_as(&self, account: Option<Account>) -> Self {
        Self {
            account,
            ..self.clone()
        }
    }

    pub(crate) fn with_priority(&self, priority: Priority) -> Self {
        Self {
            priority,
            ..self.clone()
        }
    }

    pub(crate) fn account(&self) -> Option<&Account> {
        self.account.as_ref()
    }

    pub(crate) async fn send(&self, request: &Request) -> Result<Response, ApiError> {
        let result = self.send_unobserved(request).await;
        self.shared.monitor.observe(result.as_ref().err());
        result
    }

    /// Reads one object, which may not exist.
    pub(crate) async fn get(&self, path: String) -> Result<Option<Value>, ApiError> {
        match self.send(&Request::get(path)).await {
            Ok(response) => response.json().map(Some),
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Starts a watch.
    pub(crate) async fn stream(&self, request: &Request) -> Result<Lines, ApiError> {
        let result = in_time(async {
            let (response, place) = self.exchange(request, Lane::Watch).await?;
            let recheck = Arc::clone(&self.shared.monitor.recheck);
            Ok(Lines::new(response.into_body(), recheck, place))
        })
        .await;
        self.shared.monitor.observe(result.as_ref().err());
        result
    }

    async fn send_unobserved(&self, request: &Request) -> Result<Response, ApiError> {
        let (mut began, mut failures) = (None, 0);
        loop {
            let permit = self.shared.limits.permit(self.priority).await;
            let began = *began.get_or_insert_with(Instant::now);
            let attempt = Box::pin(in_time(async {
                let (response, _) = self.exchange(request, Lane::Request).await?;
                let (head, body) = response.into_parts();
                Ok(Response::new(&head.headers, read(body).await?))
            }));
            let error = match limit::within_process(self.priority, attempt).await {
                Ok(response) => {
                    permit.succeeded();
                    return Ok(response);
                }
                Err(error) => error,
            };
            // No slot is kept through a pause, or one account's troubles would hold up the others.
            if error.code() == Some(429) {
                permit.throttled();
            } else {
                drop(permit);
            }
            failures += 1;
            let Some(pause) = retry::pause(&error, failures, began.elapsed()) else {
                return Err(error);
            };
            tracing::debug!(
                verb = request.verb,
                uri = request.uri,
                code = error.code(),
                ?pause,
                "retrying"
            );
            tokio::time::sleep(pause).await;
        }
    }

    /// Sends a request once, and returns a successful answer with its body unread.
    async fn exchange(&self, request: &Request, lane: Lane) -> Result<Answer, ApiError> {
        let answer = self
            .shared
            .transport
            .send(self.to_http(request)?, lane)
            .await;
        if let Some(observer) = &self.shared.observer {
            let code = answer
                .as_ref()
                .ok()
                .map(|(response, _)| response.status().as_u16());
            observer(request.verb, code);
        }
        let (response, place) = answer?;
        if response.status().is_success() {
            return Ok((response, place));
        }
        let (head, body) = response.into_parts();
        Err(ApiError::refused(&head, &read(body).await?))
    }

    fn to_http(&self, request: &Request) -> Result<http::Request<Full<bytes::Bytes>>, ApiError> {
        let mut builder = http::Request::builder()
            .method(&request.method)
            .uri(&request.uri)
            .header(ACCEPT, request.accept)
            .header(CONTENT_TYPE, request.content_type);
        if let Some(account) = &self.account {
            // Replacing the kubeconfig's own impersonation could gain rights that it withholds.
            if let Some(user) = self.shared.transport.endpoint().impersonates() {
                let problem =
                    format!("it already impersonates {user}, so it cannot act as {account}");
                return Err(ApiError::Credentials(problem));
            }
            builder = builder.header("impersonate-user", account.to_string());
        }
        builder
            .body(Full::new(request.body.clone()))
            .map_err(|error| ApiError::Credentials(error.to_string()))
    }
}

async fn in_time<T>(attempt: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    let silent = |_| {
        Err(ApiError::Unreachable(format!(
            "no answer in {REQUEST_TIMEOUT:?}"
        )))
    };
    timeout(REQUEST_TIMEOUT, attempt)
        .await
        .unwrap_or_else(silent)
}
