//! The entry point: hands each request to the poller of its remote.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Weak},
};

use lockstep_identity::Identities;
use parking_lot::Mutex;

use crate::{
    Answer, Call, CommitLog, Digest, Options, PushRequest, Reason, RepositoryId, Request, Result,
    Revision, Snapshot, Source, Subscription,
    cache::Cache,
    git,
    http::ClientPool,
    oci,
    poll::{self, Poller},
    remote_key::RemoteKey,
    thread::on_thread,
    tree::{self, TreeBuilder},
};

/// Fetches and follows sources. Clones share their pollers. It must be used within a Tokio runtime.
#[derive(Clone)]
pub struct Fetcher {
    options: Arc<Options>,
    clients: Arc<ClientPool>,
    cache: Arc<Cache>,
    pollers: Arc<Mutex<HashMap<RemoteKey, Weak<Poller>>>>,
}

impl Fetcher {
    /// Touches neither disk nor network.
    pub fn new(options: Options) -> Self {
        Self {
            clients: Arc::new(ClientPool::new(options.limits)),
            cache: Arc::new(Cache::new(&options.cache_dir, options.limits.cache_bytes)),
            options: Arc::new(options),
            pollers: Arc::default(),
        }
    }

    /// One for unmerged commits. It shares neither pollers nor files with this, so it delays nothing here.
    #[must_use]
    pub fn for_reviews(&self) -> Self {
        Self::new(Options {
            cache_dir: self.options.cache_dir.join("reviews"),
            distant_submodules: false,
            ..Options::clone(&self.options)
        })
    }

    /// What gives identities their tokens, for sources and for all else.
    pub fn identities(&self) -> &Identities {
        &self.options.identities
    }

    /// Follows a source until the subscription and its clones are dropped.
    ///
    /// To change a request, subscribe again before dropping the old subscription: the poller then
    /// lives on, and does not download again a snapshot that is still held.
    pub fn subscribe(&self, request: &Request) -> Subscription {
        Subscription::new(self.poller(request), request)
    }

    /// What the source is now.
    pub async fn fetch(&self, request: &Request) -> Result<Arc<Snapshot>> {
        poll::fetch_once(self.poller(request), request).await
    }

    /// An earlier revision of the source. This is free while someone still holds its snapshot, and
    /// needs no network while a git commit is in the cache.
    pub async fn fetch_revision(
        &self,
        request: &Request,
        revision: &Revision,
    ) -> Result<Arc<Snapshot>> {
        let poller = self.poller(request);
        if let Some(snapshot) = poller.snapshot_in_use(request, revision) {
            return Ok(snapshot);
        }
        let snapshot = poll::fetch_once(poller, &request.at(revision.as_str())?).await?;
        if snapshot.revision != *revision {
            let message = format!("{} is no longer at revision {revision}", request.source);
            return Err(Reason::RevisionNotFound.because(message));
        }
        Ok(snapshot)
    }

    /// The commits between two revisions. Only a git source has any.
    pub async fn log(&self, request: &Request, from: &str, to: &str) -> Result<Option<CommitLog>> {
        let Source::Git { url, .. } = request.source.clone() else {
            return Ok(None);
        };
        RemoteKey::of(request).check_allowed(&self.options)?;
        let (clients, cache, options) = (
            self.clients.clone(),
            self.cache.clone(),
            self.options.clone(),
        );
        let mut origin =
            git::Origin::new(url, request.credentials.clone(), clients, cache, options);
        let (from, to) = (from.to_owned(), to.to_owned());
        on_thread(move || git::log::between(&mut origin, &from, &to).map(Some)).await
    }

    /// `theirs`, with what `ours` has changed since the `base` of the two.
    pub async fn merge(&self, [ours, base, theirs]: [Arc<Snapshot>; 3]) -> Result<Snapshot> {
        let options = Arc::clone(&self.options);
        on_thread(move || {
            let trees = [&ours.tree, &base.tree, &theirs.tree];
            let tree = tree::merge(trees, TreeBuilder::new(&options, None)?)?;
            Ok(Snapshot {
                tree,
                ..Snapshot::clone(&theirs)
            })
        })
        .await
    }

    /// Polls now every followed remote that one of `addresses` names, and says how many there are.
    pub fn refresh(&self, addresses: &[RepositoryId]) -> usize {
        self.refresh_where(|source| addresses.iter().any(|address| address.matches(source)))
    }

    /// Polls now every followed remote, and says how many there are.
    pub fn refresh_all(&self) -> usize {
        self.refresh_where(|_| true)
    }

    /// Publishes an artifact, and returns the digest of its manifest.
    pub async fn push(&self, artifact: PushRequest) -> Result<Digest> {
        let action = format!("push {}:{}", artifact.url, artifact.tag);
        let (clients, options) = (Arc::clone(&self.clients), Arc::clone(&self.options));
        tokio::task::spawn_blocking(move || oci::push(&artifact, &clients, &options))
            .await
            .map_err(|error| Reason::LocalFailure.caused_by(&error))
            .flatten()
            .map_err(|error| error.during(action))
    }

    /// Makes one request to a web API, on a thread of its own as a poll is.
    pub async fn call(&self, call: Call) -> Result<Answer> {
        let (clients, identities) = (Arc::clone(&self.clients), self.identities().clone());
        on_thread(move || {
            let client = clients.get_for_call(&call.credentials)?;
            call.send(&client, &identities)
        })
        .await
    }

    fn refresh_where(&self, wanted: impl Fn(&Source) -> bool) -> usize {
        let pollers = self.pollers.lock();
        let matching: Vec<_> = pollers
            .iter()
            .filter(|(key, _)| wanted(&key.source))
            .filter_map(|(_, poller)| poller.upgrade())
            .collect();
        for poller in &matching {
            poller.refresh();
        }
        matching.len()
    }

    fn poller(&self, request: &Request) -> Arc<Poller> {
        let key = RemoteKey::of(request);
        let mut pollers = self.pollers.lock();
        if let Some(poller) = pollers.get(&key).and_then(Weak::upgrade) {
            return poller;
        }
        pollers.retain(|_, poller| poller.strong_count() > 0);
        let poller = self.start_poller(key.clone());
        pollers.insert(key, Arc::downgrade(&poller));
        poller
    }

    fn start_poller(&self, key: RemoteKey) -> Arc<Poller> {
        let options = Arc::clone(&self.options);
        let clients = Arc::clone(&self.clients);
        let cache = Arc::clone(&self.cache);
        Poller::start(Arc::new(move |wake| {
            key.open(&options, &clients, &cache, wake)
        }))
    }
}

impl fmt::Debug for Fetcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fetcher")
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
