//! One release of a set: what it is built from, and every cluster's part of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Instant,
};

use futures::{FutureExt as _, future};
use jiff::Timestamp;
use lockstep_api::{DataStore, NamespacedName, Promotion, ReleaseSummary, RootSyncSet};
use lockstep_decide::{set::Wanted, targets::StoredRelease};
use lockstep_fetch::Snapshot;
use lockstep_metrics::Metrics;
use lockstep_model::ResolvedImage;
use lockstep_release::{Blueprint, BuildError, BuildSpec, BuiltObjects, BuiltRelease, release_id};
use lockstep_sync::Cluster;

use crate::targets::{Release, TargetReleaseBuilder};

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
    Revision(Ingredients),
    /// What the inventories keep of the release with this id.
    Pinned(String, Arc<StoredParts>),
    /// What they keep of a release that is on its way through the waves.
    UnderWay(Arc<StoredParts>),
}

pub(super) type StoredParts = BTreeMap<NamespacedName, StoredRelease>;

/// A revision, and the images to go with it.
#[derive(Debug, Clone)]
pub(super) struct Ingredients {
    pub(super) snapshot: Arc<Snapshot>,
    pub(super) images: Vec<ResolvedImage>,
    /// When the last of them was first seen.
    pub(super) seen_at: Timestamp,
    /// Where they come from, in a set that follows another.
    pub(super) promotion: Option<Arc<Promotion>>,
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
            Origin::Revision(ingredients) => Some(&ingredients.snapshot),
            _ => self.parts.values().flatten().next().map(|it| &*it.snapshot),
        }
    }

    /// What it was made from.
    pub(super) fn summary(&self) -> Option<ReleaseSummary> {
        let snapshot = self.snapshot()?;
        let blueprint = self.parts.values().flatten().next().map(|it| &it.blueprint);
        let commit = snapshot.commit.as_ref();
        Some(ReleaseSummary {
            id: self.id().unwrap_or_default().to_owned(),
            revision: snapshot.revision.to_string(),
            version: blueprint
                .map_or(&snapshot.version, |it| &it.version)
                .clone(),
            subject: commit.map(|commit| commit.subject.clone()),
            author: commit.map(|commit| commit.author.clone()),
            committed_at: commit.and_then(|commit| commit.time),
            images: blueprint
                .map(|it| it.spec.images().to_vec())
                .unwrap_or_default(),
        })
    }

    /// Its part for `cluster`.
    pub(super) fn on(&self, cluster: &NamespacedName, order: Option<Timestamp>) -> Wanted<Release> {
        match (self.parts.get(cluster), &self.id) {
            (Some(Ok(part)), Some(id)) => Wanted::Built(Release {
                id: id.clone(),
                order,
                built: part.clone(),
            }),
            (Some(Err(error)), _) => Wanted::Broken(error.problem().clone()),
            _ => Wanted::Unknown,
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
    /// Whether it asks for the same objects as `earlier` would give with its ingredients.
    pub(super) fn follows(&self, earlier: &Self) -> bool {
        let mut clusters = self.specs.clusters.keys();
        matches!(
            (&self.origin, &earlier.origin),
            (Origin::Revision(_), Origin::Revision(_))
        ) && clusters.all(|cluster| self.specs.agree_on(&earlier.specs, cluster))
    }

    pub(super) async fn build(self, metrics: Metrics) -> SetRelease {
        let (started, _queued) = (Instant::now(), metrics.queued("build"));
        let ReleaseSpecs {
            set,
            data,
            clusters,
        } = &*self.specs;
        let (mut builds, images) = match &self.origin {
            Origin::Revision(ingredients) => (Vec::new(), ingredients.images.clone()),
            _ => Default::default(),
        };
        let (mut with_images, mut shared) = (BuildSpec::with_images(&images), None);
        for (key, (spec, builder)) in clusters {
            let build = match (&self.origin, spec) {
                (Origin::Pinned(_, stored) | Origin::UnderWay(stored), _) => {
                    let is_return = matches!(self.origin, Origin::Pinned(..));
                    match stored.get(key) {
                        Some(stored) => builder.rebuild(stored, is_return, data).boxed(),
                        None => continue,
                    }
                }
                (Origin::Revision(_), Err(error)) => future::err(error.clone()).boxed(),
                (
                    Origin::Revision(Ingredients {
                        snapshot,
                        promotion,
                        ..
                    }),
                    Ok(spec),
                ) => {
                    let spec = with_images(spec);
                    // The clusters share all of a blueprint but its spec.
                    let shared = shared.get_or_insert_with(|| Blueprint {
                        promotion: promotion.clone(),
                        ..Blueprint::of_set(set, snapshot, spec.clone())
                    });
                    let blueprint = Blueprint {
                        spec,
                        ..shared.clone()
                    };
                    builder.build(blueprint, snapshot.clone(), data).boxed()
                }
            };
            builds.push(async { (key.clone(), build.await) });
        }
        let parts = BTreeMap::from_iter(future::join_all(builds).await);
        metrics.stage("build", started.elapsed());
        let mut digests = parts.values().flatten().map(|it| &*it.digest).peekable();
        let id = digests.peek().is_some().then(|| match &self.origin {
            Origin::Revision(_) | Origin::UnderWay(_) => release_id(digests).into(),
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
                (Origin::Revision(one), Origin::Revision(other)) => {
                    Arc::ptr_eq(&one.snapshot, &other.snapshot) && one.images == other.images
                }
                (Origin::Pinned(_, one), Origin::Pinned(_, other)) => one == other,
                _ => false,
            }
    }
}
