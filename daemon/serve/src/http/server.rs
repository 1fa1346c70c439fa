//! The listeners, and which routes each has.

use std::{future::IntoFuture as _, io, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{Request, State},
    http::StatusCode,
    middleware,
    routing::get,
};
use futures::future::OptionFuture;
use lockstep_metrics::Metrics;
use lockstep_sign_in::SignInError;
use lockstep_status::StatusStore;
use tls_listener::TlsListener;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt as _;

use super::{
    dashboard,
    guard::Guard,
    host, scrape,
    site::{App, Site},
    status,
    tls::TlsError,
    token::{TokenError, TokenFile},
};

/// How long answers under way may take once the daemon stops. A client that never finishes its
/// request must not keep the process alive.
const GRACE: Duration = Duration::from_secs(2);

/// Why the listener cannot start.
#[derive(Debug, thiserror::Error)]
pub enum BindError {
    /// The address is malformed or taken.
    #[error("listen on {0} (choose another address with --listen)")]
    Listen(String, #[source] io::Error),
    /// There is no token to check against.
    #[error(transparent)]
    Token(#[from] TokenError),
    /// There is no certificate to serve.
    #[error(transparent)]
    Tls(#[from] TlsError),
    /// The provider's flags are of no use.
    #[error(transparent)]
    SignIn(#[from] SignInError),
    /// Nobody who signs in would have a right.
    #[error("with --config, --oidc-issuer needs --read-group, --act-group or --log-group")]
    NoGroups,
    /// The working folder is gone.
    #[error("make a path absolute")]
    Path(#[source] io::Error),
}

/// A listener that has its address, and does not answer yet.
pub struct Server {
    listener: (TcpListener, SocketAddr),
    pub(super) metrics_listener: Option<(TcpListener, SocketAddr)>,
    pub(super) tls: Option<TlsAcceptor>,
    pub(super) site: Site,
}

pub(super) async fn listen(address: &str) -> Result<(TcpListener, SocketAddr), BindError> {
    let failed = |cause| BindError::Listen(address.to_owned(), cause);
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    let address = listener.local_addr().map_err(failed)?;
    Ok((listener, address))
}

impl Server {
    /// Listens on `address`, asking for `token` where there is one.
    pub async fn bind(address: &str, token: Option<TokenFile>) -> Result<Self, BindError> {
        if let Some(token) = &token {
            token.read().await?;
        }
        let guard = Guard {
            token,
            ..Guard::default()
        };
        Ok(Self {
            listener: listen(address).await?,
            metrics_listener: None,
            tls: None,
            site: Site {
                guard,
                ..Site::default()
            },
        })
    }

    /// Where it listens, with the port that was picked for port 0.
    pub fn address(&self) -> SocketAddr {
        self.listener.1
    }

    /// Answers requests until `shutdown`, and then finishes those under way.
    pub async fn serve(self, store: StatusStore, metrics: Metrics, shutdown: CancellationToken) {
        let (listener, address) = self.listener;
        let metrics_address = self
            .metrics_listener
            .as_ref()
            .map(|it| tracing::field::display(it.1));
        tracing::info!(%address, metrics_address, "listening");
        if self.site.guard.is_open() && !address.ip().is_loopback() {
            tracing::warn!(
                "anyone who reaches this address can read the status: see --api-token-file"
            );
        }
        let (site, stop) = (Arc::new(self.site), || shutdown.clone().cancelled_owned());
        let app = App {
            store,
            metrics,
            site,
        };
        let open = probes()
            .route("/metrics", get(scrape::metrics))
            .with_state(app.clone());
        let for_metrics = self.metrics_listener.map(|(it, _)| {
            axum::serve(it, open)
                .with_graceful_shutdown(stop())
                .into_future()
        });
        let for_people = async {
            match self.tls {
                Some(tls) => {
                    axum::serve(TlsListener::new(tls, listener), routes(app))
                        .with_graceful_shutdown(stop())
                        .await
                }
                None => {
                    axum::serve(listener, routes(app))
                        .with_graceful_shutdown(stop())
                        .await
                }
            }
        };
        let overdue = async {
            shutdown.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            // axum retries a failed accept, so serving ends only with the shutdown.
            _ = futures::future::join(for_people, OptionFuture::from(for_metrics)) => {}
            () = overdue => {}
        }
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Server({})", self.address())
    }
}

fn probes() -> Router<App> {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
}

fn routes(app: App) -> Router {
    let site = app.site.clone();
    let mut private = dashboard::routes(&app).nest("/api/v1", status::routes(&app));
    if site.guard.is_open() {
        private = private.layer(middleware::from_fn_with_state(
            site.allowed_hosts.clone(),
            host::require_known,
        ));
    }
    // A listener that tenants sign in to must not name the other tenants' sets.
    let metrics = match site.guard.sign_in {
        Some(_) => get(scrape::metrics).layer(middleware::from_fn_with_state(
            app.clone(),
            status::require_whole_fleet,
        )),
        None => get(scrape::metrics),
    };
    let all = probes()
        .route("/metrics", metrics)
        .merge(private)
        .with_state(app);
    Router::new().fallback_service(all.map_request(move |it| without_root(it, &site.root)))
}

/// Some proxies take the dashboard's path off a request, and others leave it on.
fn without_root(mut request: Request, root: &str) -> Request {
    let target = request.uri().path_and_query().map_or("", |it| it.as_str());
    let rest = target
        .strip_prefix(root)
        .filter(|it| !root.is_empty() && (it.is_empty() || it.starts_with(['/', '?'])));
    if let Some(Ok(uri)) = rest.map(|it| format!("/{}", it.strip_prefix('/').unwrap_or(it)).parse())
    {
        *request.uri_mut() = uri;
    }
    request
}

/// A failing set does not make the daemon unready: it is needed to see why the set fails.
async fn ready(State(app): State<App>) -> (StatusCode, &'static str) {
    if app.store.is_loaded() {
        (StatusCode::OK, "ok\n")
    } else {
        (
            StatusCode::SERVICE_UNAVAILABLE,
            "the configuration is not loaded yet\n",
        )
    }
}
