//! One cluster, and all that the sets on it share: connections, discovery, watches and claims.

mod capabilities;
pub(crate) mod discovery;
mod status_hints;
mod turn;

use std::{
    fmt,
    sync::{Arc, OnceLock, Weak},
};

use lockstep_transport::{Endpoint, WritePermit};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::{capabilities::LastCapabilities, discovery::Discovery, status_hints::StatusHints};
use crate::{
    Contact, InventorySummary, Object, ObjectKey, RequestObserver, Result, SetId,
    claim::{ClaimRegistry, DeclaredObjects},
    client::Client,
    inventory::{self, InventoryWatch},
    watch::Watches,
};

use self::turn::Turns;
pub use self::{capabilities::Capabilities, turn::Turn};

/// How to reach a cluster, and which of its namespaces to use.
#[derive(Clone)]
pub struct ClusterOptions {
    /// Its address and credentials. The timeouts and the retry switch in it are not used.
    pub endpoint: Endpoint,
    /// Where inventories are kept. It is created when missing.
    pub inventory_namespace: String,
    /// When not empty, members are read, watched and written in these namespaces only.
    pub namespaces: Vec<String>,
    /// Called for every request.
    pub observer: Option<RequestObserver>,
    /// With one, no write leaves unless it is valid.
    pub permit: Option<WritePermit>,
}

impl ClusterOptions {
    /// The whole cluster, with inventories in `lockstep-system`.
    pub fn new(endpoint: impl Into<Endpoint>) -> Self {
        Self {
            endpoint: endpoint.into(),
            inventory_namespace: "lockstep-system".to_owned(),
            namespaces: Vec::new(),
            observer: None,
            permit: None,
        }
    }
}

/// A handle on a cluster. Its connections and watches end with the last clone and the last target.
#[derive(Clone)]
pub struct Cluster(Arc<Shared>);

struct Shared {
    client: Client,
    discovery: Discovery,
    capabilities: LastCapabilities,
    status_hints: StatusHints,
    watches: Watches,
    inventory_watch: Mutex<Weak<InventoryWatch>>,
    claims: ClaimRegistry,
    turns: Turns,
    bounds: Bounds,
    inventory_address: Arc<str>,
    monitor: OnceLock<AbortOnDropHandle<()>>,
}

/// Where on a cluster we keep things, and where we may act.
#[derive(Debug, Clone, Default)]
pub(crate) struct Bounds {
    pub(crate) inventory_namespace: String,
    pub(crate) namespaces: Vec<String>,
}

impl Bounds {
    pub(crate) fn contain(&self, key: &ObjectKey) -> bool {
        self.namespaces.is_empty()
            || key
                .namespace
                .as_ref()
                .is_some_and(|name| self.namespaces.contains(name))
    }
}

impl Cluster {
    /// Connects to nothing until it is used.
    pub fn new(options: ClusterOptions) -> Self {
        let ClusterOptions {
            endpoint,
            inventory_namespace,
            namespaces,
            observer,
            permit,
        } = options;
        let inventory_address = format!("{endpoint} {inventory_namespace}").into();
        let client = Client::new(endpoint, observer, permit);
        Self(Arc::new(Shared {
            inventory_address,
            discovery: Discovery::new(client.clone()),
            capabilities: LastCapabilities::default(),
            status_hints: StatusHints::new(client.clone(), namespaces.is_empty()),
            watches: Watches::default(),
            inventory_watch: Mutex::default(),
            claims: ClaimRegistry::default(),
            turns: Turns::new(),
            bounds: Bounds {
                inventory_namespace,
                namespaces,
            },
            monitor: OnceLock::new(),
            client,
        }))
    }

    /// The server and the namespace that hold the inventories.
    pub fn inventory_address(&self) -> &Arc<str> {
        &self.0.inventory_address
    }

    /// Follows whether the cluster answers. The first call starts a task, so it needs a runtime.
    pub fn contact(&self) -> watch::Receiver<Contact> {
        let start = || AbortOnDropHandle::new(tokio::spawn(self.client().clone().monitor()));
        self.0.monitor.get_or_init(start);
        self.client().contact()
    }

    /// Lists the inventories on it, by set.
    pub async fn inventories(&self) -> Result<Vec<InventorySummary>> {
        inventory::summaries(self.client(), &self.bounds().inventory_namespace).await
    }

    /// Tells the other sets on this cluster that `set` follows `source`, and has yet to build it.
    pub fn claim(&self, set: &SetId, source: &str) -> DeclaredObjects {
        self.claims()
            .open(set, set.label(&self.bounds().inventory_namespace), source)
    }

    /// Those of the `objects` of an earlier release of `set` that it has not passed on to another set since.
    pub fn still_of(&self, set: &SetId, objects: &[Object], namespace: &str) -> Arc<[Object]> {
        let label = set.label(&self.bounds().inventory_namespace);
        let claims = self.claims().subscribe().borrow().clone();
        let kept = objects
            .iter()
            .filter(|it| !claims.has_moved(&label, it, namespace));
        kept.cloned().collect()
    }

    /// Waits until there is room for one more operation on this number of objects. A caller with
    /// thousands of targets takes a turn for each, which bounds its memory. Cancel-safe.
    pub async fn turn(&self, objects: usize) -> Turn {
        self.0.turns.next(objects).await
    }

    pub(crate) fn client(&self) -> &Client {
        &self.0.client
    }

    pub(crate) fn discovery(&self) -> &Discovery {
        &self.0.discovery
    }

    pub(crate) fn status_hints(&self) -> &StatusHints {
        &self.0.status_hints
    }

    pub(crate) fn watches(&self) -> &Watches {
        &self.0.watches
    }

    /// The watch on its inventories, which is started if nobody holds it.
    pub(crate) fn inventory_watch(&self) -> Arc<InventoryWatch> {
        let mut held = self.0.inventory_watch.lock();
        held.upgrade().unwrap_or_else(|| {
            let namespace = &self.bounds().inventory_namespace;
            let watch = InventoryWatch::start(self.client(), namespace, self.claims());
            *held = Arc::downgrade(&watch);
            watch
        })
    }

    pub(crate) fn claims(&self) -> &ClaimRegistry {
        &self.0.claims
    }

    pub(crate) fn bounds(&self) -> &Bounds {
        &self.0.bounds
    }
}

impl fmt::Debug for ClusterOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClusterOptions")
            .field("url", &self.endpoint)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster")
            .field("bounds", self.bounds())
            .finish_non_exhaustive()
    }
}
