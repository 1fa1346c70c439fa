//! Signs requests and sends them, and renews the credentials when they expire or are refused.

use std::{sync::Arc, time::Duration};

use http::{
    HeaderValue, Request, Response, StatusCode,
    header::{AUTHORIZATION, USER_AGENT},
};
use http_body_util::{BodyExt as _, Full};
use hyper::body::Incoming;
use kube::Config;
use lockstep_model::causes;
use tokio::{
    sync::{Mutex, Notify, OwnedSemaphorePermit},
    task::spawn_blocking,
    time::Instant,
};
use tower::{BoxError, Service as _, ServiceExt as _, service_fn};

use crate::{
    connection::Body,
    credentials::{self, Credentials},
    endpoint::Endpoint,
    error::TransportError,
    permit::WritePermit,
    pool::Pool,
};

const AGENT: HeaderValue =
    HeaderValue::from_static(concat!("lockstep/", env!("CARGO_PKG_VERSION")));

/// A kube client that signs in and connects through a [`Transport`]. It retries no
/// failure, and limits no request's time. Needs a runtime.
pub fn kube_client(endpoint: impl Into<Endpoint>) -> kube::Client {
    let endpoint = endpoint.into();
    let namespace = match &endpoint {
        Endpoint::Fixed(config) => config.default_namespace.clone(),
        Endpoint::Issued(_) => "default".to_owned(),
    };
    let transport = Arc::new(Transport::new(endpoint, Arc::default(), None));
    let send = service_fn(move |request: Request<kube::client::Body>| {
        let transport = Arc::clone(&transport);
        async move {
            let (head, body) = request.into_parts();
            let request = Request::from_parts(head, Full::new(body.collect_bytes().await?));
            let mut query = request.uri().query().unwrap_or_default().split('&');
            let is_watch = query.any(|pair| pair == "watch=true");
            let lane = if is_watch { Lane::Watch } else { Lane::Request };
            let (response, place) = transport.send(request, lane).await?;
            // A watch has its place on the connection until its body is dropped.
            let keep_place = move |frame| {
                let _place = &place;
                frame
            };
            Ok::<_, BoxError>(response.map(|body| body.map_frame(keep_place)))
        }
    });
    kube::Client::new(send, namespace)
}

/// Which connections a request uses.
#[derive(Debug, Clone, Copy)]
pub enum Lane {
    /// The one that all requests which end share.
    Request,
    /// One with room for a watch, which never ends.
    Watch,
}

/// A response with its body unread and, for a watch, its place on the connection.
pub type Answer = (Response<Incoming>, Option<OwnedSemaphorePermit>);

/// The connections to one API server, and the credentials for it.
#[expect(missing_debug_implementations, reason = "it holds credentials")]
pub struct Transport {
    endpoint: Endpoint,
    /// Notified when a connection breaks.
    broken: Arc<Notify>,
    permit: Option<WritePermit>,
    /// Locked while credentials are obtained, so that one plugin runs at a time.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    session: Option<Arc<Session>>,
    renew_at: Option<Instant>,
    /// How the last renewal failed, and when.
    failure: Option<(Instant, TransportError)>,
}

/// Credentials, and the connections that go with them.
struct Session {
    config: Arc<Config>,
    credentials: Credentials,
    pool: Arc<Pool>,
}

impl Transport {
    /// Connects to nothing yet. `broken` is notified whenever a connection breaks. With a `permit`,
    /// no write leaves unless it is valid.
    pub fn new(
        endpoint: impl Into<Endpoint>,
        broken: Arc<Notify>,
        permit: Option<WritePermit>,
    ) -> Self {
        Self {
            endpoint: endpoint.into(),
            broken,
            permit,
            state: Mutex::default(),
        }
    }

    /// What it connects with.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Signs and sends a request.
    ///
    /// A token can expire on its way, or be revoked. The server has then done nothing, so the
    /// request is sent once more if there are other credentials to be had.
    pub async fn send(&self, request: Request<Body>, lane: Lane) -> Result<Answer, TransportError> {
        let session = self.session(None).await?;
        let permit = self.permit.as_ref().filter(|_| !request.method().is_safe());
        let answer = session.send(request.clone(), lane, permit).await?;
        if answer.0.status() != StatusCode::UNAUTHORIZED {
            return Ok(answer);
        }
        let renewed = self.session(Some(&session)).await?;
        if renewed.credentials == session.credentials {
            return Ok(answer);
        }
        renewed.send(request, lane, permit).await
    }

    /// The current session, which is renewed first if it has expired or is the `refused` one.
    async fn session(
        &self,
        refused: Option<&Arc<Session>>,
    ) -> Result<Arc<Session>, TransportError> {
        let asked = Instant::now();
        let mut state = self.state.lock().await;
        if let Some(current) = state.session.clone() {
            if refused.is_some_and(|refused| Arc::ptr_eq(refused, &current)) {
                state.renew_at = Some(asked);
            } else if state.renew_at.is_none_or(|at| asked < at) {
                return Ok(current);
            }
        }
        // All who waited for one attempt share its failure, rather than time out in turn.
        if let Some((_, error)) = state.failure.as_ref().filter(|(at, _)| *at > asked) {
            return Err(error.clone());
        }
        let renewed = Box::pin(self.renew(&mut state, refused.is_some())).await;
        renewed.inspect_err(|error| state.failure = Some((Instant::now(), error.clone())))
    }

    async fn renew(
        &self,
        state: &mut State,
        was_refused: bool,
    ) -> Result<Arc<Session>, TransportError> {
        let (config, issued_for) = match &self.endpoint {
            Endpoint::Fixed(config) => (Arc::clone(config), None),
            Endpoint::Issued(source) => {
                let login = source.login(was_refused).await?;
                (login.config.into(), Some(login.lifetime))
            }
        };
        let session = self.start(state, config, issued_for).await;
        session.map_err(|error| TransportError::Credentials(causes::chain(&*error)))
    }

    async fn start(
        &self,
        state: &mut State,
        config: Arc<Config>,
        issued_for: Option<Duration>,
    ) -> Result<Arc<Session>, BoxError> {
        let old = state.session.as_ref();
        let (credentials, lifetime) =
            credentials::obtain(&config.auth_info, old.map(|it| &it.credentials)).await?;
        let is_same_server = |old: &Config| {
            (&old.cluster_url, &old.root_cert) == (&config.cluster_url, &config.root_cert)
        };
        let pool = match old {
            // A certificate belongs to a connection, and a token only to a request.
            Some(old)
                if old.credentials.certificate == credentials.certificate
                    && is_same_server(&old.config) =>
            {
                Arc::clone(&old.pool)
            }
            _ => {
                let (config, broken) = (Arc::clone(&config), Arc::clone(&self.broken));
                let certificate = credentials.certificate.clone();
                Arc::new(
                    spawn_blocking(move || Pool::new(&config, certificate.as_ref(), broken))
                        .await??,
                )
            }
        };
        let lifetime = issued_for.or(lifetime);
        let session = Arc::new(Session {
            config,
            credentials,
            pool,
        });
        *state = State {
            session: Some(Arc::clone(&session)),
            renew_at: lifetime.and_then(|lifetime| Instant::now().checked_add(lifetime)),
            failure: None,
        };
        Ok(session)
    }
}

impl Session {
    async fn send(
        &self,
        mut request: Request<Body>,
        lane: Lane,
        permit: Option<&WritePermit>,
    ) -> Result<Answer, TransportError> {
        let headers = request.headers_mut();
        headers.insert(USER_AGENT, AGENT);
        if let Some(authorization) = &self.credentials.authorization {
            headers.insert(AUTHORIZATION, authorization.clone());
        }
        let (channel, place) = match lane {
            Lane::Request => (self.pool.for_request(), None),
            Lane::Watch => {
                let (channel, place) = self.pool.for_watch();
                (channel, Some(place))
            }
        };
        let mut channel = channel.ready_oneshot().await?;
        if let Some(permit) = permit {
            permit.until_valid().await;
        }
        Ok((channel.call(request).await?, place))
    }
}
