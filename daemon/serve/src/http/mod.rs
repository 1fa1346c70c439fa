//! The read-only listener: probes, metrics, the status API and the dashboard.

mod access;
mod address;
mod dashboard;
mod host;
mod scrape;
mod status;

use std::{
    future::IntoFuture,
    io,
    net::SocketAddr,
    path::{self, Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use axum::{
    Router,
    extract::State,
    http::StatusCode,
    middleware,
    response::{IntoResponse, Response},
    routing::get,
};
use lockstep_metrics::Metrics;
use lockstep_status::{StatusStore, explain::FolderDaemon};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use self::{
    access::{TokenError, TokenFile},
    address::{join, parse_url},
    status::redact_urls,
};

/// How long answers under way may take once the daemon stops. A client that never finishes its
/// request must not keep the process alive.
const GRACE: Duration = Duration::from_secs(2);

/// The flags of the listener.
#[derive(Debug, Clone, clap::Args)]
pub struct ServeArgs {
    /// Where to serve the dashboard, the status API, metrics and probes
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,

    /// Put the dashboard and the status API behind the token in this file
    #[arg(long, value_name = "FILE")]
    api_token_file: Option<PathBuf>,

    /// A public host name under which they answer without a token; may be repeated
    #[arg(long, value_name = "NAME")]
    allowed_host: Vec<String>,
}

/// Why the listener cannot start.
#[derive(Debug, thiserror::Error)]
pub enum BindError {
    /// The address is malformed or taken.
    #[error("listen on {0} (choose another address with --listen)")]
    Listen(String, #[source] io::Error),
    /// There is no token to check against.
    #[error(transparent)]
    Token(#[from] TokenError),
}

impl ServeArgs {
    /// Takes the address and checks the token, so that a bad flag stops the daemon at its start.
    pub async fn bind(&self) -> Result<Server, BindError> {
        let token = self.api_token_file.clone().map(TokenFile::new);
        Ok(Server {
            allowed_hosts: self.allowed_host.as_slice().into(),
            ..Server::bind(&self.listen, token).await?
        })
    }
}

/// A listener that has its address, and does not answer yet.
#[derive(Debug)]
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    token: Option<TokenFile>,
    allowed_hosts: Arc<[String]>,
    daemon: Option<Arc<FolderDaemon>>,
}

/// What the routes read.
#[derive(Clone)]
struct App {
    store: StatusStore,
    metrics: Metrics,
    token: Option<TokenFile>,
    daemon: Option<Arc<FolderDaemon>>,
}

impl Server {
    /// Listens on `address`, asking for `token` where there is one.
    pub async fn bind(address: &str, token: Option<TokenFile>) -> Result<Self, BindError> {
        if let Some(token) = &token {
            token.read().await?;
        }
        let failed = |cause| BindError::Listen(address.to_owned(), cause);
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        Ok(Self {
            listener,
            address,
            token,
            allowed_hosts: Arc::default(),
            daemon: None,
        })
    }

    /// Where it listens, with the port that was picked for port 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Makes the commands that the dashboard offers name this listener and the folder `config`.
    pub fn for_folder(&mut self, config: &Path) -> io::Result<()> {
        let absolute = |path| path::absolute(path).map(|it| it.display().to_string());
        let server = if self.address.ip().is_unspecified() {
            format!("localhost:{}", self.address.port())
        } else {
            self.address.to_string()
        };
        let token_file = self.token.as_ref().map(|it| absolute(it.path()));
        self.daemon = Some(Arc::new(FolderDaemon {
            config: absolute(config)?,
            server,
            token_file: token_file.transpose()?,
        }));
        Ok(())
    }

    /// Answers requests until `shutdown`, and then finishes those under way.
    pub async fn serve(self, store: StatusStore, metrics: Metrics, shutdown: CancellationToken) {
        let Self {
            listener,
            address,
            token,
            allowed_hosts,
            daemon,
        } = self;
        tracing::info!(%address, "listening");
        if token.is_none() && !address.ip().is_loopback() {
            tracing::warn!(
                "anyone who reaches this address can read the status: see --api-token-file"
            );
        }
        let serving = axum::serve(
            listener,
            routes(
                App {
                    store,
                    metrics,
                    token,
                    daemon,
                },
                allowed_hosts,
            ),
        )
        .with_graceful_shutdown(shutdown.clone().cancelled_owned());
        let overdue = async {
            shutdown.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            // axum retries a failed accept, so serving ends only with the shutdown.
            _ = serving.into_future() => {}
            () = overdue => {}
        }
    }
}

fn routes(app: App, allowed_hosts: Arc<[String]>) -> Router {
    let api = status::routes().layer(middleware::from_fn_with_state(
        app.clone(),
        access::require_bearer,
    ));
    let mut private = dashboard::routes(&app).nest("/api/v1", api);
    if app.token.is_none() {
        private = private.layer(middleware::from_fn_with_state(
            allowed_hosts,
            host::require_known,
        ));
    }
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape::metrics))
        .merge(private)
        .with_state(app)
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

/// Makes an answer off the async threads, since its cost grows with the fleet.
async fn blocking<R: IntoResponse>(answer: impl FnOnce() -> R + Send + 'static) -> Response {
    tokio::task::spawn_blocking(|| answer().into_response())
        .await
        .unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}
