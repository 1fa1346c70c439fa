//! Watches the hub, and turns what it holds into specs for the controller.

use std::{fmt::Debug, sync::Arc, time::Duration};

use futures::{
    StreamExt, future,
    stream::{self, BoxStream},
};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, PartialObjectMeta},
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use lockstep_api::{
    DataKind, NamespacedName, Resource, ResourceSpec, RootSyncSetSpec, SetGeneratorSpec,
    TargetClusterSpec,
};
use lockstep_model::causes;
use serde::de::DeserializeOwned;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use super::{
    Hub, HubError,
    mirror::{HubMirror, key_of},
    referenced::{ObjectVersion, ReferencedData},
};
use crate::{OwnCluster, Rules, Specs, folder::with_kubeconfig_files};

/// How soon a failed read is tried again, and how often `kubeconfig.path` files are read.
const AGAIN: Duration = Duration::from_secs(5);
/// The most events that go into one snapshot.
const BATCH: usize = 1024;

enum Change {
    Set(Event<DynamicObject>),
    Cluster(Event<DynamicObject>),
    Generator(Event<DynamicObject>),
    Data(DataKind, Event<ObjectVersion>),
}

/// Follows the hub, and gives the specs that it holds.
#[derive(Debug)]
pub struct HubWatcher<'a> {
    /// The hub.
    pub hub: &'a Hub,
    /// The shard whose sets count.
    pub shard: Option<&'a str>,
    /// What specs may not ask for.
    pub rules: &'a Arc<Rules>,
    /// What `inCluster` means, where that is not the cluster of this pod.
    pub own_cluster: Option<OwnCluster>,
    /// Kept equal to what the hub has.
    pub mirror: &'a watch::Sender<HubMirror>,
}

impl HubWatcher<'_> {
    /// Publishes a first snapshot once everything has been listed in full, and then every change.
    pub async fn run(self, published: watch::Sender<Arc<Specs>>) {
        let mut changes = changes(self.hub).ready_chunks(BATCH);
        let mut referenced = ReferencedData::default();
        let (mut is_first, mut again) = (true, None);
        loop {
            let is_news = tokio::select! {
                Some(batch) = changes.next() => self.take(batch, &mut referenced),
                Some(()) = future::OptionFuture::from(again.map(sleep_until)) => true,
            };
            let Some(mut specs) = (is_news && referenced.is_watching())
                .then(|| self.specs())
                .flatten()
            else {
                continue;
            };
            for error in referenced.fill(self.hub, &mut specs).await {
                let error = causes::chain(&error);
                tracing::warn!(error, "cannot read from the hub");
                specs.problems.push(error);
            }
            let specs = with_kubeconfig_files(specs).await;
            let is_settled = specs.problems.is_empty() && specs.kubeconfig_files.is_empty();
            again = (!is_settled).then(|| Instant::now() + AGAIN);
            if std::mem::take(&mut is_first) || **published.borrow() != specs {
                published.send_replace(Arc::new(specs));
            }
        }
    }

    fn take(&self, batch: Vec<Change>, referenced: &mut ReferencedData) -> bool {
        let mut is_news = false;
        for change in batch {
            match change {
                Change::Set(event) => self.mirror.send_modify(|it| is_news |= it.sets.take(event)),
                Change::Cluster(event) => {
                    self.mirror
                        .send_modify(|it| is_news |= it.clusters.take(event));
                }
                Change::Generator(event) => {
                    self.mirror
                        .send_modify(|it| is_news |= it.generators.take(event));
                }
                Change::Data(kind, event) => is_news |= referenced.take(kind, event),
            }
        }
        is_news
    }

    fn specs(&self) -> Option<Specs> {
        let mirror = self.mirror.borrow();
        if !mirror.sets.is_listed() || !mirror.clusters.is_listed() {
            return None;
        }
        let mut specs = Specs {
            own_cluster: self.own_cluster.clone(),
            ..Specs::default()
        };
        for row in mirror
            .sets
            .iter()
            .filter(|row| row.shard.as_deref() == self.shard)
        {
            let finished = row
                .status
                .plan_execution
                .iter()
                .filter(|run| run.finished_uid.is_some());
            specs
                .finished_triggers
                .extend(finished.map(|run| (row.key.clone(), run.clone())));
            match row.parsed.clone() {
                Ok(set) => drop(specs.sets.insert(row.key.clone(), set)),
                Err(refusal) => drop(specs.refused_sets.insert(row.key.clone(), refusal)),
            }
        }
        // With a foreground deletion, its sets go before it does.
        let generators = mirror
            .generators
            .iter()
            .filter(|row| row.shard.as_deref() == self.shard && !row.is_deleting);
        specs
            .generators
            .extend(generators.map(|row| (row.key.clone(), row.parsed.clone())));
        let clusters = mirror.clusters.iter();
        specs
            .clusters
            .extend(clusters.filter_map(|row| Some((row.key.clone(), row.parsed.clone().ok()?))));
        Some(specs.under(self.rules))
    }
}

fn changes(hub: &Hub) -> stream::SelectAll<BoxStream<'static, Change>> {
    let secrets = Api::<PartialObjectMeta<Secret>>::all(hub.client.clone());
    let config_maps = Api::<PartialObjectMeta<ConfigMap>>::all(hub.client.clone());
    stream::select_all([
        events(
            RootSyncSetSpec::KIND,
            hub.api::<RootSyncSetSpec>(None),
            Change::Set,
        ),
        events(
            TargetClusterSpec::KIND,
            hub.api::<TargetClusterSpec>(None),
            Change::Cluster,
        ),
        events(
            SetGeneratorSpec::KIND,
            hub.api::<SetGeneratorSpec>(None),
            Change::Generator,
        ),
        events("Secret", secrets, |event| {
            Change::Data(DataKind::Secret, versions_only(event))
        }),
        events("ConfigMap", config_maps, |event| {
            Change::Data(DataKind::ConfigMap, versions_only(event))
        }),
    ])
}

/// The events of one kind. The watch mends itself, so its errors are only logged.
fn events<K>(
    kind: &'static str,
    api: Api<K>,
    into: fn(Event<K>) -> Change,
) -> BoxStream<'static, Change>
where
    K: kube::Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let report = move |error| {
        let action = format!("watch {kind}s");
        let error = match error {
            // An expired watch is routine, and is followed by a new listing.
            watcher::Error::WatchError(status) if status.code == 410 => return,
            watcher::Error::InitialListFailed(cause)
            | watcher::Error::WatchStartFailed(cause)
            | watcher::Error::WatchFailed(cause) => HubError::of_request(action, cause),
            other => HubError::new(action, other),
        };
        tracing::warn!(error = causes::chain(&error), "cannot read from the hub");
    };
    let events = watcher::watcher(api, watcher::Config::default()).default_backoff();
    events
        .filter_map(move |event| future::ready(event.map(into).map_err(report).ok()))
        .boxed()
}

fn versions_only<K: ResourceExt>(event: Event<K>) -> Event<ObjectVersion> {
    let version = |object: K| (key_of(&object), object.resource_version());
    match event {
        Event::Apply(object) => Event::Apply(version(object)),
        Event::Delete(object) => Event::Delete(version(object)),
        Event::Init => Event::Init,
        Event::InitApply(object) => Event::InitApply(version(object)),
        Event::InitDone => Event::InitDone,
    }
}

impl Hub {
    /// One set, those that share its source, the clusters that it selects and all that they refer
    /// to, read once, for a command that works in the daemon's stead. `None` if there is no such set.
    pub async fn specs_of(
        &self,
        key: &NamespacedName,
        rules: &Arc<Rules>,
    ) -> Result<Option<Specs>, HubError> {
        let Some(set) = self.get::<RootSyncSetSpec>(key).await? else {
            return Ok(None);
        };
        let set = Resource::<RootSyncSetSpec>::from_json(&set)
            .map_err(|cause| HubError::new(format!("read RootSyncSet {key}"), cause))?;
        let mut specs = Specs {
            own_cluster: Some(self.as_target.clone()),
            ..Specs::default()
        };
        for cluster in self
            .list::<TargetClusterSpec>(Some(set.clusters_namespace()))
            .await?
        {
            let cluster = Resource::from_json(&cluster)
                .map_err(|cause| HubError::new("read a TargetCluster", cause))?;
            let is_named = |old: &str| old.split('/').next() == Some(&*cluster.metadata.name);
            if set.selects(&cluster) || set.imported_from().any(is_named) {
                specs.clusters.insert(cluster.key(), Arc::new(cluster));
            }
        }
        // These are optional, so one that cannot be read is left out.
        let others = self.sets_in(&key.namespace).await.into_iter().flatten();
        specs
            .sets
            .extend(others.map(|other| (other.key(), Arc::new(other))));
        let followed = specs.followed_by(&set).unwrap_or_default();
        let followed: Vec<_> = followed.into_iter().map(Resource::key).collect();
        specs.sets.retain(|key, other| {
            set.shares_source_with(other) || set.is_imported_with(other) || followed.contains(key)
        });
        specs.sets.insert(key.clone(), Arc::new(set));
        let mut specs = specs.under(rules);
        match ReferencedData::default().fill(self, &mut specs).await.pop() {
            Some(error) => Err(error),
            None => Ok(Some(with_kubeconfig_files(specs).await)),
        }
    }

    /// The valid sets in `namespace`.
    pub async fn sets_in(
        &self,
        namespace: &str,
    ) -> Result<Vec<Resource<RootSyncSetSpec>>, HubError> {
        let sets = self.list::<RootSyncSetSpec>(Some(namespace)).await?;
        Ok(sets
            .iter()
            .filter_map(|it| Resource::from_json(it).ok())
            .collect())
    }
}
