//! The connections to one server that share one client certificate.

use std::sync::Arc;

use hyper::body::Incoming;
use kube::{
    Config,
    client::{
        ConfigExt as _,
        middleware::{BaseUriLayer, ExtraHeadersLayer},
    },
};
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tower::{BoxError, ServiceBuilder, service_fn, util::BoxCloneSyncService};

use crate::{
    connection::{Body, Connection, WATCHES_BESIDE_REQUESTS},
    connector::{Connector, connector},
    credentials::ClientCertificate,
    error::TransportError,
};

/// The server allows 100 streams on a connection.
const WATCHES_PER_CONNECTION: usize = 80;

/// Sends requests over one connection.
pub(crate) type Channel =
    BoxCloneSyncService<http::Request<Body>, http::Response<Incoming>, TransportError>;

pub(crate) struct Pool {
    dialer: Dialer,
    requests: Channel,
    /// Watches never end, so each connection has room for only so many, and they cannot starve writes.
    watches: Mutex<Vec<(Channel, Arc<Semaphore>)>>,
}

struct Dialer {
    connector: Connector,
    base: BaseUriLayer,
    headers: ExtraHeadersLayer,
    broken: Arc<Notify>,
}

impl Pool {
    /// Connects to nothing yet. Blocks: it may read the system's certificate authorities.
    pub(crate) fn new(
        config: &Config,
        certificate: Option<&ClientCertificate>,
        broken: Arc<Notify>,
    ) -> Result<Self, BoxError> {
        let dialer = Dialer {
            connector: connector(config, certificate)?,
            base: config.base_uri_layer(),
            headers: config.extra_headers_layer()?,
            broken,
        };
        let requests = dialer.channel();
        let room = Arc::new(Semaphore::new(WATCHES_BESIDE_REQUESTS.into()));
        Ok(Self {
            watches: Mutex::new(vec![(requests.clone(), room)]),
            requests,
            dialer,
        })
    }

    pub(crate) fn for_request(&self) -> Channel {
        self.requests.clone()
    }

    /// A connection with room for one more watch, and the claim to that room.
    pub(crate) fn for_watch(&self) -> (Channel, OwnedSemaphorePermit) {
        let mut watches = self.watches.lock();
        loop {
            let free = watches.iter().find_map(|(channel, room)| {
                let permit = Arc::clone(room).try_acquire_owned().ok()?;
                Some((channel.clone(), permit))
            });
            match free {
                Some(free) => return free,
                None => watches.push((
                    self.dialer.channel(),
                    Arc::new(Semaphore::new(WATCHES_PER_CONNECTION)),
                )),
            }
        }
    }
}

impl Dialer {
    fn channel(&self) -> Channel {
        let connection = Arc::new(Connection::new(
            self.connector.clone(),
            Arc::clone(&self.broken),
        ));
        let send = service_fn(move |request| {
            let connection = Arc::clone(&connection);
            async move { connection.send(request).await }
        });
        Channel::new(
            ServiceBuilder::new()
                .layer(&self.base)
                .layer(&self.headers)
                .service(send),
        )
    }
}
