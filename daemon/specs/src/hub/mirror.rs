//! The hub's sets, clusters and generators, as its watches tell them.

use std::{collections::BTreeMap, sync::Arc};

use kube::{ResourceExt, api::DynamicObject, runtime::watcher::Event};
use lockstep_api::{
    FieldError, NamespacedName, Reason, Resource, ResourceSpec, RootSyncSetSpec, SetGeneratorSpec,
    TargetClusterSpec,
};
use serde::Deserialize;

use super::{SHARD_LABEL, client::to_json};
use crate::SpecRefusal;

/// Every set, cluster and generator on the hub.
#[derive(Debug, Default)]
pub struct HubMirror {
    /// The RootSyncSets.
    pub sets: HubObjects<RootSyncSetSpec>,
    /// The TargetClusters.
    pub clusters: HubObjects<TargetClusterSpec>,
    /// The SetGenerators. A hub need not have their CRD.
    pub generators: HubObjects<SetGeneratorSpec>,
}

/// One object as the hub has it.
#[derive(Debug)]
pub struct HubObject<S: ResourceSpec> {
    /// Its namespace and name.
    pub key: NamespacedName,
    /// Its UID.
    pub uid: String,
    /// Its resource version.
    pub version: String,
    /// The generation of its spec.
    pub generation: i64,
    /// Its finalizers.
    pub finalizers: Vec<String>,
    /// Whether it is being deleted.
    pub is_deleting: bool,
    /// The value of its shard label.
    pub shard: Option<String>,
    /// A CRD cannot check everything, and may be older or newer than the daemon.
    pub parsed: Result<Arc<Resource<S>>, SpecRefusal>,
    /// Its status, or the default if that does not parse.
    pub status: S::Status,
}

type Rows<S> = BTreeMap<NamespacedName, Arc<HubObject<S>>>;

/// The objects of one kind.
#[derive(Debug)]
pub struct HubObjects<S: ResourceSpec> {
    /// Stays as it is while a listing is under way, so that one that fails or stops half-way is
    /// never taken for all there is.
    rows: Option<Rows<S>>,
    listing: Rows<S>,
}

impl<S: ResourceSpec> Default for HubObjects<S> {
    fn default() -> Self {
        Self {
            rows: None,
            listing: Rows::new(),
        }
    }
}

impl<S: ResourceSpec + Eq> HubObjects<S> {
    /// Whether a listing has ever been completed.
    pub(super) fn is_listed(&self) -> bool {
        self.rows.is_some()
    }

    /// The objects, in order of namespace and name.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<HubObject<S>>> {
        self.rows.iter().flat_map(Rows::values)
    }

    /// Takes in an event, and returns whether the controller could care: most are status writes.
    pub(super) fn take(&mut self, event: Event<DynamicObject>) -> bool {
        match event {
            Event::Init => self.listing.clear(),
            Event::InitApply(object) => {
                let (row, _) = self.row(object);
                self.listing.insert(row.key.clone(), row);
            }
            Event::InitDone => {
                self.rows = Some(std::mem::take(&mut self.listing));
                return true;
            }
            Event::Apply(object) => {
                let (row, is_news) = self.row(object);
                return self.rows.as_mut().is_some_and(|rows| {
                    rows.insert(row.key.clone(), row);
                    is_news
                });
            }
            Event::Delete(object) => {
                return self
                    .rows
                    .as_mut()
                    .and_then(|rows| rows.remove(&key_of(&object)))
                    .is_some();
            }
        }
        false
    }

    fn row(&self, object: DynamicObject) -> (Arc<HubObject<S>>, bool) {
        let mut row = HubObject::new(object);
        let before = self.rows.as_ref().and_then(|rows| rows.get(&row.key));
        let same = before.filter(|it| (&it.parsed, &it.shard) == (&row.parsed, &row.shard));
        if let Some(before) = same {
            row.parsed.clone_from(&before.parsed);
        }
        (Arc::new(row), same.is_none())
    }
}

impl<S: ResourceSpec> HubObject<S> {
    fn new(object: DynamicObject) -> Self {
        let generation = object.metadata.generation.unwrap_or_default();
        let refuse = |error: FieldError| SpecRefusal {
            reason: Reason::InvalidSpec,
            message: error.to_string(),
            generation,
        };
        Self {
            key: key_of(&object),
            uid: object.uid().unwrap_or_default(),
            version: object.resource_version().unwrap_or_default(),
            generation,
            finalizers: object.finalizers().to_vec(),
            is_deleting: object.metadata.deletion_timestamp.is_some(),
            shard: object
                .labels()
                .get(SHARD_LABEL)
                .filter(|shard| !shard.is_empty())
                .cloned(),
            status: S::Status::deserialize(&object.data["status"]).unwrap_or_default(),
            parsed: Resource::from_hub(&to_json(object))
                .map(Arc::new)
                .map_err(refuse),
        }
    }
}

pub(super) fn key_of(object: &impl ResourceExt) -> NamespacedName {
    NamespacedName::new(object.namespace().unwrap_or_default(), object.name_any())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cluster(name: &str, version: &str) -> DynamicObject {
        let object = json!({
            "apiVersion": lockstep_api::API_VERSION,
            "kind": "TargetCluster",
            "metadata": {"name": name, "namespace": "fleet", "resourceVersion": version},
            "spec": {"inCluster": {}},
        });
        serde_json::from_value(object).unwrap()
    }

    fn names(table: &HubObjects<TargetClusterSpec>) -> Vec<&str> {
        table.iter().map(|row| row.key.name.as_str()).collect()
    }

    #[test]
    fn only_a_whole_listing_counts() {
        let mut table = HubObjects::default();
        table.take(Event::Init);
        table.take(Event::InitApply(cluster("a", "1")));
        table.take(Event::InitApply(cluster("b", "1")));
        assert!(!table.is_listed());
        assert!(table.take(Event::InitDone));

        table.take(Event::Init);
        assert!(!table.take(Event::InitApply(cluster("a", "1"))));
        assert_eq!(names(&table), ["a", "b"]);

        table.take(Event::Init);
        table.take(Event::InitApply(cluster("b", "1")));
        table.take(Event::InitDone);
        assert_eq!(names(&table), ["b"]);
    }

    #[test]
    fn a_new_version_of_the_same_spec_is_no_news() {
        let mut table = HubObjects::<TargetClusterSpec>::default();
        table.take(Event::InitDone);
        assert!(table.take(Event::Apply(cluster("a", "1"))));
        assert!(!table.take(Event::Apply(cluster("a", "2"))));
    }
}
