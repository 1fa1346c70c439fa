//! The webhook listener. A hook is only a hint to poll now: nothing in it is ever believed about
//! what a source holds, so a replayed one is harmless.

mod payload;
mod provider;

use std::{future::IntoFuture, io, net::SocketAddr, path::PathBuf, time::Duration};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{Path, RawQuery, State},
    http::{HeaderMap, StatusCode},
    routing::post,
};
use lockstep_fetch::Fetcher;
use lockstep_model::causes;
use secrecy::ExposeSecret;
use tokio::{net::TcpListener, task::spawn_blocking, time::timeout};
use tokio_util::sync::CancellationToken;

use self::{payload::Scope, provider::Provider};
use crate::http::{TokenError, TokenFile};

const MAX_BODY: usize = 10 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// The flags of the webhook listener.
#[derive(Debug, Clone, clap::Args)]
pub struct WebhookArgs {
    /// Where to take webhooks, at POST /hooks/{github,gitlab,gitea,forgejo,bitbucket,azure-devops,generic}
    #[arg(long, value_name = "ADDR", requires = "hook_secret_file")]
    hook_listen: Option<String>,

    /// The secret that webhooks are authenticated with
    #[arg(long, value_name = "FILE", requires = "hook_listen")]
    hook_secret_file: Option<PathBuf>,
}

/// Why the listener cannot start.
#[derive(Debug, thiserror::Error)]
pub enum BindError {
    /// The address is malformed or taken.
    #[error("listen on {0} (choose another address with --hook-listen)")]
    Listen(String, #[source] io::Error),
    /// There is no secret to check against.
    #[error("check --hook-secret-file")]
    Secret(#[from] TokenError),
}

impl WebhookArgs {
    /// Takes the address and checks the secret, so that a bad flag stops the daemon at its start.
    pub async fn bind(&self) -> Result<Server, BindError> {
        let Some((address, secret)) = self.hook_listen.as_ref().zip(self.hook_secret_file.clone())
        else {
            return Ok(Server(None));
        };
        let secret = TokenFile::new(secret);
        secret.read().await?;
        let failed = |cause| BindError::Listen(address.clone(), cause);
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        Ok(Server(Some(Bound {
            listener,
            address,
            secret,
        })))
    }
}

/// A listener that has its address, and does not answer yet; or none, without the flags.
#[derive(Debug)]
pub struct Server(Option<Bound>);

#[derive(Debug)]
struct Bound {
    listener: TcpListener,
    address: SocketAddr,
    secret: TokenFile,
}

impl Server {
    /// Passes hooks on to `fetcher` until `shutdown`.
    pub async fn serve(self, fetcher: Fetcher, shutdown: CancellationToken) {
        let Some(Bound {
            listener,
            address,
            secret,
        }) = self.0
        else {
            return;
        };
        tracing::info!(%address, "taking webhooks");
        let routes = Router::new()
            .route("/hooks/{provider}", post(receive))
            .with_state((fetcher, secret));
        // axum retries a failed accept, so serving ends only with the shutdown.
        shutdown
            .run_until_cancelled(axum::serve(listener, routes).into_future())
            .await;
    }
}

/// The body of an answer is for whoever reads the sender's delivery log.
async fn receive(
    State((fetcher, secret)): State<(Fetcher, TokenFile)>,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, String), (StatusCode, &'static str)> {
    let provider = Provider::named(&name).ok_or((
        StatusCode::NOT_FOUND,
        "the providers are github, gitlab, gitea, forgejo, bitbucket, azure-devops and generic\n",
    ))?;
    let body = timeout(BODY_TIMEOUT, to_bytes(body, MAX_BODY))
        .await
        .map_err(|_| {
            (
                StatusCode::REQUEST_TIMEOUT,
                "the body did not arrive in time\n",
            )
        })?
        .map_err(|_| {
            (
                StatusCode::PAYLOAD_TOO_LARGE,
                "the body is incomplete or larger than 10 MiB\n",
            )
        })?;
    let secret = secret.read().await.map_err(|error| {
        tracing::error!(error = causes::chain(&error), "refusing every webhook");
        (
            StatusCode::SERVICE_UNAVAILABLE,
            "the secret cannot be read\n",
        )
    })?;
    let provider_name = name.clone();
    let scope = spawn_blocking(move || {
        if !provider.authenticates(&headers, &body, secret.expose_secret().as_bytes()) {
            tracing::warn!(
                provider = provider_name,
                "refused a webhook that does not have the secret"
            );
            return Err((StatusCode::UNAUTHORIZED, provider.expectation()));
        }
        payload::scope(provider, query.as_deref(), &body)
            .map_err(|why| (StatusCode::BAD_REQUEST, why))
    });
    let broke_off = |_| {
        (
            StatusCode::INTERNAL_SERVER_ERROR,
            "reading the webhook broke off\n",
        )
    };
    let repositories = match scope.await.map_err(broke_off)?? {
        Scope::Everything => fetcher.refresh_all(),
        Scope::Named(addresses) => fetcher.refresh(&addresses),
    };
    tracing::info!(provider = name, repositories, "took a webhook");
    Ok((
        StatusCode::OK,
        format!("{{\"repositories\":{repositories}}}\n"),
    ))
}
