//! Delivers one receiver's notices, in order, for as long as trying again can help.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use backon::Retryable as _;
use lockstep_api::{NamespacedName, Notify, RootSyncSet};
use lockstep_identity::{GitHubApp, Identities};
use lockstep_metrics::{Metrics, Queued};
use lockstep_model::{RETRY_DELAYS, causes};
use lockstep_specs::Specs;
use reqwest::{Certificate, Response, StatusCode, header, redirect};
use tokio::{
    sync::{mpsc, watch},
    time::Instant,
};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tracing::Instrument;
use url::Url;

use super::{
    notice::Notice,
    provider::{Message, MessageParts},
};

/// How many notices may wait for one receiver.
const BACKLOG: usize = 64;
const TIMEOUT: Duration = Duration::from_secs(15);
/// After this, a notice is no news any more.
const GIVE_UP: Duration = Duration::from_hours(1);
/// What GitHub asks for where it names no time.
const SECONDARY_LIMIT_SECONDS: u64 = 60;

/// What all queues share.
#[derive(Debug)]
pub(super) struct DeliverySettings {
    pub(super) specs: watch::Receiver<Arc<Specs>>,
    pub(super) metrics: Metrics,
    pub(super) dashboard: Option<Url>,
    pub(super) identities: Identities,
    pub(super) tasks: TaskTracker,
}

/// The queue of one receiver. Dropping it drops what has not been delivered.
pub(super) struct DeliveryQueue {
    route: Arc<Route>,
    queue: mpsc::Sender<QueuedNotice>,
    task: AbortOnDropHandle<()>,
}

struct Route {
    receiver: Notify,
    settings: Arc<DeliverySettings>,
    span: tracing::Span,
    /// Whether the last notice was dropped.
    has_dropped: AtomicBool,
}

struct QueuedNotice {
    notice: Notice,
    set: Arc<RootSyncSet>,
    deadline: Instant,
    _queued: Queued,
}

#[derive(Debug)]
enum Failure {
    /// It may work later, but not before the time that the receiver asks for.
    Transient(String, Duration),
    Refused(String),
}

impl Failure {
    fn message(&self) -> &str {
        let (Self::Transient(message, _) | Self::Refused(message)) = self;
        message
    }

    fn transient(cause: impl std::error::Error + 'static) -> Self {
        Self::Transient(causes::chain(&cause), Duration::ZERO)
    }
}

impl DeliveryQueue {
    pub(super) fn spawn(
        set: &NamespacedName,
        receiver: Notify,
        settings: Arc<DeliverySettings>,
    ) -> Self {
        let span = tracing::error_span!(
            "notify",
            %set,
            receiver = receiver.r#type.as_str(),
            secret = &*receiver.secret_ref.name,
        );
        let route = Arc::new(Route {
            receiver,
            settings,
            span,
            has_dropped: AtomicBool::new(false),
        });
        let (queue, mut notices) = mpsc::channel(BACKLOG);
        let deliveries = {
            let route = route.clone();
            async move {
                while let Some(queued) = notices.recv().await {
                    route.deliver(&queued).await;
                }
            }
        };
        let task = route
            .settings
            .tasks
            .spawn(deliveries.instrument(route.span.clone()));
        Self {
            route,
            queue,
            task: AbortOnDropHandle::new(task),
        }
    }

    /// Queues a notice without waiting.
    pub(super) fn send(&self, notice: Notice, set: Arc<RootSyncSet>) {
        self.route.has_dropped.store(false, Ordering::Relaxed);
        let queued = QueuedNotice {
            notice,
            set,
            deadline: Instant::now() + GIVE_UP,
            _queued: self.route.settings.metrics.queued("notify"),
        };
        if self.queue.try_send(queued).is_err() {
            self.route
                .span
                .in_scope(|| self.route.give_up("too many are waiting"));
        }
    }

    /// Whether the last notice was dropped.
    pub(super) fn has_dropped(&self) -> bool {
        self.route.has_dropped.load(Ordering::Relaxed)
    }

    /// Lets the task end once its queue is empty.
    pub(super) fn close(self) -> AbortOnDropHandle<()> {
        self.task
    }
}

impl Route {
    async fn deliver(&self, queued: &QueuedNotice) {
        // Longer than the usual delay where the receiver asks for that, and never past the deadline.
        let delay = |failure: &Failure, usual: Option<Duration>| match failure {
            Failure::Transient(_, wait) if Instant::now() + *wait < queued.deadline => {
                usual.max(Some(*wait))
            }
            _ => None,
        };
        let tries = (|| self.attempt(queued))
            .retry(RETRY_DELAYS)
            .adjust(delay)
            .notify(|failure, _| {
                tracing::warn!(
                    error = failure.message(),
                    "notification failed, and will be tried again"
                );
            });
        match tries.await {
            Ok(()) => self.count("success"),
            Err(failure) => self.give_up(failure.message()),
        }
    }

    /// Reads the Secret anew, so that mending it is enough for the next attempt to succeed.
    async fn attempt(
        &self,
        QueuedNotice { notice, set, .. }: &QueuedNotice,
    ) -> Result<(), Failure> {
        let specs = self.settings.specs.borrow().clone();
        let secret = specs
            .data
            .secret(&notice.set.namespace, &self.receiver.secret_ref.name);
        let secret = secret.map_err(Failure::transient)?;
        let page = ["sets", &notice.set.namespace, &notice.set.name];
        let link = self
            .settings
            .dashboard
            .as_ref()
            .map(|base| crate::http::join(base, page));
        let parts = MessageParts {
            notice,
            set,
            secret,
            link,
        };
        match (
            self.post(&parts).await,
            GitHubApp::from_secret(|key| secret.text(key).ok()),
        ) {
            // The token may be from before the app was given the right.
            (Err(Failure::Refused(_)), Ok(Some(app))) => {
                self.settings.identities.doubt_app(&app);
                self.post(&parts).await
            }
            (outcome, _) => outcome,
        }
    }

    async fn post(&self, parts: &MessageParts<'_>) -> Result<(), Failure> {
        let message = parts
            .message(self.receiver.r#type, &self.settings.identities)
            .await;
        let Message { url, headers, body } = message.map_err(Failure::transient)?;

        let request = client(parts.secret.get("ca.crt").map(<[u8]>::to_vec))
            .await?
            .post(url);
        let request = headers
            .into_iter()
            .fold(request, |request, (name, value)| {
                request.header(name, value)
            })
            .header(header::CONTENT_TYPE, "application/json")
            .body(body);
        // The address of a Slack webhook is its password.
        let response = request
            .send()
            .await
            .map_err(|cause| Failure::transient(cause.without_url()))?;
        judge(response).await
    }

    fn give_up(&self, error: &str) {
        tracing::error!(error, "notification dropped");
        self.has_dropped.store(true, Ordering::Relaxed);
        self.count("failure");
    }

    fn count(&self, result: &'static str) {
        self.settings
            .metrics
            .notification(self.receiver.r#type.as_str(), result);
    }
}

/// Notices are rare, so each gets a client that trusts the Secret's current `ca.crt`.
async fn client(authority: Option<Vec<u8>>) -> Result<reqwest::Client, Failure> {
    let build = move || {
        reqwest::Client::builder()
            .tls_certs_merge(Certificate::from_pem_bundle(
                &authority.unwrap_or_default(),
            )?)
            .user_agent(concat!("lockstep/", env!("CARGO_PKG_VERSION")))
            // A redirect would carry the token to an address that nobody configured.
            .redirect(redirect::Policy::none())
            .timeout(TIMEOUT)
            .build()
    };
    // Building reads the system's certificates from disk.
    let client = tokio::task::spawn_blocking(build)
        .await
        .map_err(Failure::transient)?;
    client.map_err(Failure::transient)
}

async fn judge(mut response: Response) -> Result<(), Failure> {
    let status = response.status();
    // Azure DevOps sends its page to sign in on with 203.
    if status.is_success() && status != StatusCode::NON_AUTHORITATIVE_INFORMATION {
        return Ok(());
    }
    let number = |name| {
        response
            .headers()
            .get(name)?
            .to_str()
            .ok()?
            .parse::<u64>()
            .ok()
    };
    // GitHub answers 403 when a rate limit is spent. Of a secondary one, only the body may tell.
    let is_spent = number("x-ratelimit-remaining") == Some(0);
    let mut retry_after = number("retry-after");
    if status == StatusCode::FORBIDDEN
        && let Ok(Some(start)) = response.chunk().await
        && String::from_utf8_lossy(&start).contains("secondary rate limit")
    {
        retry_after.get_or_insert(SECONDARY_LIMIT_SECONDS);
    }
    let is_limited = is_spent || retry_after.is_some();
    // The body is left out: it may repeat the secret address or the token.
    let error = format!("the receiver answered {status}");
    // GitLab answers 409 while another status of the same commit is being written.
    let transient = [
        StatusCode::REQUEST_TIMEOUT,
        StatusCode::CONFLICT,
        StatusCode::TOO_MANY_REQUESTS,
    ];
    if is_limited || status.is_server_error() || transient.contains(&status) {
        let wait = Duration::from_secs(retry_after.unwrap_or(0)).min(GIVE_UP);
        return Err(Failure::Transient(error, wait));
    }
    Err(Failure::Refused(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_403_is_tried_again_only_for_a_rate_limit() {
        for (message, wait) in [
            ("You have exceeded a secondary rate limit.", Some(60)),
            ("Resource not accessible by personal access token", None),
        ] {
            let body = serde_json::json!({"message": message}).to_string();
            let response = axum::http::Response::builder().status(403).body(body);
            let asked = match judge(response.unwrap().into()).await {
                Err(Failure::Transient(_, wait)) => Some(wait.as_secs()),
                _ => None,
            };
            assert_eq!(asked, wait, "{message}");
        }
    }
}
