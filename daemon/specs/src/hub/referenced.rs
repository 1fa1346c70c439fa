//! The Secrets and ConfigMaps that specs refer to, and no others.
//!
//! One watch for each kind brings only metadata, which is dropped at once. An object is read when a
//! spec first refers to it, and again when that watch shows another version of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::{StreamExt, stream};
use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Secret},
};
use kube::{Api, runtime::watcher::Event};
use lockstep_api::{Data, DataKind, NamespacedName};

use super::{Hub, HubError, client::request};
use crate::{
    Specs,
    references::{self, Reference},
};

const PARALLEL_READS: usize = 16;

/// An object's name and resource version.
pub(super) type ObjectVersion = (NamespacedName, Option<String>);

#[derive(Default)]
pub(super) struct ReferencedData {
    held: BTreeMap<Reference, CachedData>,
    listed: BTreeSet<DataKind>,
}

#[derive(Default)]
struct CachedData {
    /// The object with its resource version, unless it does not exist.
    found: Option<(Arc<Data>, Option<String>)>,
    is_current: bool,
}

impl ReferencedData {
    /// Whether both watches run, so that no change after a read can be missed.
    pub(super) fn is_watching(&self) -> bool {
        [DataKind::Secret, DataKind::ConfigMap]
            .iter()
            .all(|kind| self.listed.contains(kind))
    }

    /// Takes in an event, and returns whether something must be read again.
    pub(super) fn take(&mut self, kind: DataKind, event: Event<ObjectVersion>) -> bool {
        let (key, version) = match event {
            Event::Init | Event::InitApply(_) => return false,
            // The watch was broken, and may have missed anything.
            Event::InitDone => {
                self.listed.insert(kind);
                let of_kind = self.held.iter_mut().filter(|((of, _), _)| *of == kind);
                of_kind.for_each(|(_, held)| held.is_current = false);
                return true;
            }
            Event::Apply(version) => version,
            Event::Delete((key, _)) => (key, None),
        };
        self.held.get_mut(&(kind, key)).is_some_and(|held| {
            held.is_current &=
                held.found.as_ref().and_then(|(_, at)| at.as_ref()) == version.as_ref();
            !held.is_current
        })
    }

    /// Puts what `specs` refers to into it, and forgets the rest. What cannot be read keeps its
    /// last value, and is tried again on the next call.
    pub(super) async fn fill(&mut self, hub: &Hub, specs: &mut Specs) -> Vec<HubError> {
        let of_sets = specs.sets.values().flat_map(|set| references::of_set(set));
        let of_clusters = specs
            .clusters
            .values()
            .filter_map(|it| references::of_cluster(it));
        let of_generators = specs
            .generators
            .values()
            .flatten()
            .flat_map(|it| references::of_generator(it));
        let wanted: BTreeSet<_> = of_sets.chain(of_clusters).chain(of_generators).collect();
        self.held.retain(|reference, _| wanted.contains(reference));
        let is_due = |it: &Reference| self.held.get(it).is_none_or(|held| !held.is_current);
        let due: Vec<_> = wanted.into_iter().filter(is_due).collect();

        let mut reads = stream::iter(due)
            .map(|reference| async move { (read(hub, &reference).await, reference) })
            .buffer_unordered(PARALLEL_READS);
        let mut errors = Vec::new();
        while let Some((outcome, reference)) = reads.next().await {
            match outcome {
                Ok(found) => drop(self.held.insert(
                    reference,
                    CachedData {
                        found,
                        is_current: true,
                    },
                )),
                Err(error) => errors.push(error),
            }
        }
        for (data, _) in self.held.values().filter_map(|held| held.found.as_ref()) {
            specs.data.insert(Arc::clone(data));
        }
        errors
    }
}

async fn read(
    hub: &Hub,
    (kind, key): &Reference,
) -> Result<Option<(Arc<Data>, Option<String>)>, HubError> {
    let (client, action) = (hub.client.clone(), format!("read {kind} {key}"));
    let bytes = |map: Option<BTreeMap<String, ByteString>>| {
        map.into_iter()
            .flatten()
            .map(|(name, value)| (name, value.0))
    };
    let found = match kind {
        DataKind::Secret => {
            let api = Api::<Secret>::namespaced(client, &key.namespace);
            let secret = request(action, api.get_opt(&key.name)).await?;
            secret.map(|it| (bytes(it.data).collect(), it.metadata))
        }
        DataKind::ConfigMap => {
            let api = Api::<ConfigMap>::namespaced(client, &key.namespace);
            request(action, api.get_opt(&key.name)).await?.map(|it| {
                let texts = it
                    .data
                    .into_iter()
                    .flatten()
                    .map(|(name, text)| (name, text.into()));
                (bytes(it.binary_data).chain(texts).collect(), it.metadata)
            })
        }
    };
    Ok(found.map(|(entries, metadata)| {
        (
            Arc::new(Data::new(*kind, key.clone(), entries)),
            metadata.resource_version,
        )
    }))
}
