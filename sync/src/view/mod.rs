//! What one target sees of its cluster: the kinds that it uses, and the watches on them.

mod health;

use std::sync::Arc;

use ahash::{HashMap, HashMapExt as _, HashSet};
use futures::future::join_all;
use serde_json::Value;

use crate::{
    Cluster, GroupKind, Object, ObjectKey, Policy,
    client::Client,
    cluster::discovery::{Kinds, Served},
    inspect::HealthPolls,
    live::{Live, Reducer},
    object::resource::Resource,
    set::SetLabel,
    watch::{Subscriber, Subscription},
};

/// A kind at the version that a manifest or an entry names.
pub(crate) type Versioned = (GroupKind, String);

pub(crate) struct View {
    pub(crate) cluster: Cluster,
    /// Acts as the set's account.
    pub(crate) client: Client,
    pub(crate) kinds: Kinds,
    pub(crate) subscriber: Arc<Subscriber>,
    pub(crate) health_polls: HealthPolls,
    /// One for each kind. They are few, and comparing is cheaper than hashing.
    watches: Vec<(Arc<Resource>, ByNamespace)>,
}

/// `None` covers them all.
type ByNamespace = HashMap<Option<String>, Subscription>;

impl View {
    pub(crate) fn new(cluster: &Cluster, label: &SetLabel, policy: &Policy) -> Self {
        Self {
            cluster: cluster.clone(),
            client: cluster.client().acting_as(policy.account.clone()),
            kinds: Kinds::default(),
            subscriber: Arc::new(Subscriber::new(label.clone(), Reducer::new(policy))),
            health_polls: HealthPolls::default(),
            watches: Vec::new(),
        }
    }

    /// Those of `wanted` that have not been found yet.
    pub(crate) fn undiscovered<'a>(
        &self,
        wanted: impl Iterator<Item = (&'a GroupKind, &'a str)>,
    ) -> HashSet<Versioned> {
        let unknown: HashSet<_> = wanted
            .filter(|(kind, version)| !self.kinds.serves_exactly(kind, version))
            .collect();
        unknown
            .into_iter()
            .map(|(kind, version)| (kind.clone(), version.to_owned()))
            .collect()
    }

    pub(crate) async fn discover(&mut self, wanted: HashSet<Versioned>, fresh: bool) {
        let mut searches = Vec::new();
        for (kind, version) in &wanted {
            searches.push(self.cluster.discovery().locate(kind, version, fresh));
        }
        for ((kind, version), served) in wanted.iter().zip(join_all(searches).await) {
            self.kinds.insert(kind, version, served);
        }
    }

    /// Marks the kinds that the CRDs among `objects` define as pending.
    pub(crate) fn expect_definitions(&mut self, objects: &[Object]) {
        for resource in objects.iter().flat_map(Object::definitions) {
            if !self.kinds.serves_exactly(&resource.kind, &resource.version) {
                self.kinds.insert(
                    &resource.kind,
                    &resource.version,
                    Served::Pending(Arc::clone(resource)),
                );
            }
        }
    }

    /// Takes the kinds of a CRD that was just established as served.
    pub(crate) fn define(&mut self, crd: &Object) {
        for resource in crd.definitions() {
            self.cluster.discovery().forget(resource);
            self.cluster.status_hints().forget(resource);
            self.kinds.insert(
                &resource.kind,
                &resource.version,
                Served::At(Arc::clone(resource)),
            );
        }
    }

    /// The watches that `members` need and lack.
    pub(crate) fn unwatched<'a>(
        &self,
        members: impl Iterator<Item = (&'a ObjectKey, &'a str)>,
    ) -> Vec<(Arc<Resource>, Option<String>)> {
        let lacking = members.filter_map(|(key, version)| {
            let resource = self.kinds.readable(&key.kind, version)?;
            self.subscription(resource, key)
                .is_none()
                .then_some((resource, &key.namespace))
        });
        let lacking: HashSet<_> = lacking.collect();
        lacking
            .into_iter()
            .map(|(resource, namespace)| (Arc::clone(resource), namespace.clone()))
            .collect()
    }

    /// Joins watches, and waits until each has listed. One watch on all namespaces serves the most
    /// sets, so it is tried first where the account is likely to be allowed it.
    pub(crate) async fn watch(&mut self, mut wanted: Vec<(Arc<Resource>, Option<String>)>) {
        if self.client.account().is_none() && self.cluster.bounds().namespaces.is_empty() {
            let kinds: HashSet<_> = wanted
                .iter()
                .map(|(resource, _)| (Arc::clone(resource), None))
                .collect();
            for (resource, _, subscription) in self.subscribe(kinds) {
                if subscription.listed().await || !resource.namespaced {
                    wanted.retain(|(other, _)| *other != resource);
                    self.keep(resource, None, subscription);
                }
            }
        }
        for (resource, namespace, subscription) in self.subscribe(wanted) {
            subscription.listed().await;
            self.keep(resource, namespace, subscription);
        }
        let kinds = self
            .watches
            .iter()
            .map(|(resource, _)| self.learn_status_hint(resource));
        join_all(kinds.collect::<Vec<_>>()).await;
    }

    fn keep(&mut self, resource: Arc<Resource>, namespace: Option<String>, watch: Subscription) {
        let mut watches = self.watches.iter_mut();
        if let Some((_, by_namespace)) = watches.find(|(known, _)| *known == resource) {
            by_namespace.insert(namespace, watch);
        } else {
            self.watches.reserve_exact(1);
            let by_namespace = HashMap::from_iter([(namespace, watch)]);
            self.watches.push((resource, by_namespace));
        }
    }

    fn subscribe(
        &self,
        wanted: impl IntoIterator<Item = (Arc<Resource>, Option<String>)>,
    ) -> Vec<(Arc<Resource>, Option<String>, Subscription)> {
        let subscriptions = wanted.into_iter().map(|(resource, namespace)| {
            let subscription = self.cluster.watches().subscribe(
                &self.client,
                &resource,
                namespace.as_deref(),
                &self.subscriber,
            );
            (resource, namespace, subscription)
        });
        subscriptions.collect()
    }

    /// Leaves the watches that none of `members` needs.
    pub(crate) fn narrow_to<'a>(
        &mut self,
        members: impl Iterator<Item = (&'a ObjectKey, &'a str)>,
    ) {
        let mut used = HashMap::<_, HashSet<_>>::new();
        for (key, version) in members {
            if let Some(resource) = self.kinds.readable(&key.kind, version) {
                used.entry(resource).or_default().insert(&key.namespace);
            }
        }
        self.watches.retain_mut(|(resource, by_namespace)| {
            let Some(namespaces) = used.get(resource) else {
                return false;
            };
            by_namespace
                .retain(|namespace, _| namespace.is_none() || namespaces.contains(namespace));
            true
        });
    }

    fn subscription(&self, resource: &Arc<Resource>, key: &ObjectKey) -> Option<&Subscription> {
        let (_, by_namespace) = self.watches.iter().find(|(known, _)| known == resource)?;
        by_namespace
            .get(&None)
            .or_else(|| by_namespace.get(&key.namespace))
    }

    /// The last known state of an object that carries some set's label.
    pub(crate) fn live(&self, key: &ObjectKey, version: &str) -> Option<Arc<Live>> {
        self.subscription(self.kinds.readable(&key.kind, version)?, key)?
            .get(key)
    }

    /// Whether a watch would know of the object.
    pub(crate) fn sees(&self, key: &ObjectKey, version: &str) -> bool {
        let resource = self.kinds.readable(&key.kind, version);
        resource
            .and_then(|resource| self.subscription(resource, key))
            .is_some_and(Subscription::has_listing)
    }

    pub(crate) fn reduce(&self, key: &ObjectKey, object: &Value) -> Live {
        self.subscriber.reducer.reduce(&key.kind, object)
    }

    /// Reduces an object that a request returned and, if it is ours, stores it in the watch.
    pub(crate) fn note(
        &self,
        resource: &Arc<Resource>,
        key: &ObjectKey,
        object: &Value,
    ) -> Arc<Live> {
        let live = Arc::new(self.reduce(key, object));
        if let Some(subscription) = self
            .subscription(resource, key)
            .filter(|_| live.belongs_to(&self.subscriber.label))
        {
            subscription.note(key, &live);
        }
        live
    }
}
