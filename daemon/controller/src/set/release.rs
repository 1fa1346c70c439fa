//! One release of a set: what it is built from, and every cluster's part of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Instant,
};

use futures::{FutureExt as _, future};
use lockstep_api::{DataStore, NamespacedName, RootSyncSet};
use lockstep_decide::targets::StoredRelease;
use lockstep_fetch::Snapshot;
use lockstep_metrics::Metrics;
use lockstep_release::{Blueprint, BuildError, BuildSpec, BuiltObjects, BuiltRelease, release_id};
use lockstep_sync::Cluster;

use crate::targets::TargetReleaseBuilder;

/// How each cluster that the set stays on builds its part.
pub(super) type ClusterBuilds =
    BTreeMap<NamespacedName, (Result<BuildSpec, BuildError>, TargetReleaseBuilder)>;

/// What the specs ask for.
#[derive(Debug)]
pub(super) struct ReleaseSpecs {
    pub(super) set: Arc<RootSyncSet>,
    pub(super) data: Arc<DataStore>,
    pub(super) clusters: ClusterBuilds,
}

/// What a release is built from.
#[derive(Debug, Clone)]
pub(super) enum Origin {
    /// A revision of the set's source, with the spec as it is.
    Revision(Arc<Snapshot>),
    /// What the inventories keep of the release with this id.
    Pinned(String, Arc<BTreeMap<NamespacedName, StoredRelease>>),
}

#[derive(Debug, Clone)]
pub(super) struct Request {
    pub(super) specs: Arc<ReleaseSpecs>,
    pub(super) origin: Origin,
}

/// One release, with every cluster's part.
pub(super) struct SetRelease {
    pub(super) request: Request,
    /// `None` when no part could be built.
    pub(super) id: Option<Arc<str>>,
    pub(super) parts: BTreeMap<NamespacedName, Result<Arc<BuiltRelease>, BuildError>>,
    /// How the other tool's objects in any part differ from those that were imported.
    pub(super) unimported: Vec<String>,
}

impl SetRelease {
    pub(super) fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The objects of each part that is built, with its cluster.
    pub(super) fn builds(&self) -> impl Iterator<Item = (&BuiltObjects, &Cluster)> {
        self.parts.iter().filter_map(|(key, part)| {
            let (_, builder) = self.request.specs.clusters.get(key)?;
            Some((&*part.as_ref().ok()?.objects, builder.client()))
        })
    }

    /// The files that it was built from.
    pub(super) fn snapshot(&self) -> Option<&Snapshot> {
        match &self.request.origin {
            Origin::Revision(snapshot) => Some(snapshot),
            Origin::Pinned(..) => self.parts.values().flatten().next().map(|it| &*it.snapshot),
        }
    }
}

impl ReleaseSpecs {
    /// Whether what was built for `cluster` under these specs is what `other` asks for.
    pub(super) fn agree_on(&self, other: &Self, cluster: &NamespacedName) -> bool {
        let (ours, theirs) = (&self.set.spec, &other.set.spec);
        std::ptr::eq(self, other)
            || ((&ours.source.location, &ours.pinned_release)
                == (&theirs.source.location, &theirs.pinned_release)
                && self.set.automatic_plans().eq(other.set.automatic_plans())
                && self.clusters.get(cluster).map(|(spec, _)| spec)
                    == other.clusters.get(cluster).map(|(spec, _)| spec))
    }
}

impl Request {
    pub(super) async fn build(self, metrics: Metrics) -> SetRelease {
        let (started, _queued) = (Instant::now(), metrics.queued("build"));
        let ReleaseSpecs {
            set,
            data,
            clusters,
        } = &*self.specs;
        let mut builds = Vec::new();
        for (key, (spec, builder)) in clusters {
            let build = match (&self.origin, spec) {
                (Origin::Pinned(_, stored), _) => match stored.get(key) {
                    Some(stored) => builder.rebuild(stored, data).boxed(),
                    None => continue,
                },
                (Origin::Revision(_), Err(error)) => future::err(error.clone()).boxed(),
                (Origin::Revision(snapshot), Ok(spec)) => {
                    let blueprint = Blueprint::of_set(set, snapshot, spec.clone());
                    builder.build(blueprint, snapshot.clone(), data).boxed()
                }
            };
            builds.push(async { (key.clone(), build.await) });
        }
        let parts = BTreeMap::from_iter(future::join_all(builds).await);
        metrics.stage("build", started.elapsed());
        let mut digests = parts.values().flatten().map(|it| &*it.digest).peekable();
        let id = digests.peek().is_some().then(|| match &self.origin {
            Origin::Revision(_) => release_id(digests).into(),
            Origin::Pinned(id, _) => id.as_str().into(),
        });
        let unimported = parts.values().flatten().flat_map(|it| it.unimported());
        SetRelease {
            unimported: unimported.collect::<BTreeSet<_>>().into_iter().collect(),
            request: self,
            id,
            parts,
        }
    }
}

impl PartialEq for Request {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.specs, &other.specs)
            && match (&self.origin, &other.origin) {
                (Origin::Revision(one), Origin::Revision(other)) => Arc::ptr_eq(one, other),
                (Origin::Pinned(_, one), Origin::Pinned(_, other)) => one == other,
                _ => false,
            }
    }
}
