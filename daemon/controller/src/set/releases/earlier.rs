//! The releases before the newest that a wave still wants. They stay as they were built.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::{
    FutureExt as _,
    future::{self, BoxFuture},
};
use lockstep_api::NamespacedName;
use lockstep_metrics::Metrics;
use lockstep_release::{BuildError, release_id};

use crate::set::release::{Origin, ReleaseSpecs, Request, SetRelease, StoredParts};

/// More than can be on offer to a wave.
const MOST_LOST: usize = 1000;

#[derive(Default)]
pub(in crate::set) struct EarlierReleases {
    built: BTreeMap<String, Arc<SetRelease>>,
    building: Vec<(String, BoxFuture<'static, SetRelease>)>,
    /// Those that do not come out again as they were.
    lost: BTreeSet<String>,
    /// Those of them that may, once the source answers.
    unfetched: Vec<String>,
}

impl EarlierReleases {
    /// Holds on to what is the newest release now, for when it is not.
    pub(in crate::set) fn keep(&mut self, release: &Arc<SetRelease>) {
        let is_new = |id: &&str| {
            !self
                .built
                .get(*id)
                .is_some_and(|it| Arc::ptr_eq(it, release))
        };
        if let Some(id) = release.id().filter(is_new) {
            self.built.insert(id.to_owned(), release.clone());
            for id in self.unfetched.drain(..).chain([id.to_owned()]) {
                self.lost.remove(&id);
            }
        }
    }

    /// Drops those that are not `needed`.
    pub(in crate::set) fn retain(&mut self, needed: impl Fn(&str) -> bool) {
        self.built.retain(|id, _| needed(id));
        self.building.retain(|(id, _)| needed(id));
    }

    /// Has the release `id` built from what is `stored`, for the clusters of `specs` that have no part of it.
    /// That also names the clusters from whose parts its id was made.
    pub(in crate::set) fn want(
        &mut self,
        id: &str,
        (specs, metrics): (&Arc<ReleaseSpecs>, &Metrics),
        stored: impl FnOnce() -> Option<(StoredParts, BTreeSet<NamespacedName>)>,
    ) {
        let is_whole =
            |it: &Arc<SetRelease>| specs.clusters.keys().all(|key| it.parts.contains_key(key));
        if self.built.get(id).is_some_and(is_whole)
            || self.lost.contains(id)
            || self.building.iter().any(|(it, _)| it == id)
        {
            return;
        }
        let Some((mut stored, first_clusters)) = stored() else {
            return self.lose(id);
        };
        if let Some(built) = self.built.get(id) {
            stored.retain(|key, _| !built.parts.contains_key(key));
        }
        let request = Request {
            specs: specs.clone(),
            origin: Origin::UnderWay(stored.into()),
        };
        let wanted = Arc::<str>::from(id);
        let build = request.build(metrics.clone()).map(move |mut release| {
            let parts = first_clusters.iter().filter_map(|it| release.parts.get(it));
            if *release_id(parts.flatten().map(|it| &*it.digest)) == *wanted {
                release.id = Some(wanted);
            }
            release
        });
        self.building.push((id.to_owned(), build.boxed()));
    }

    /// Waits until one has been built. Cancel-safe.
    pub(in crate::set) async fn built(&mut self) {
        if self.building.is_empty() {
            return future::pending().await;
        }
        let (mut release, index, _) =
            future::select_all(self.building.iter_mut().map(|(_, it)| it)).await;
        let (id, _) = self.building.swap_remove(index);
        // Clusters that have joined get their parts, and it stays the release that it was.
        if let Some(built) = self.built.get(&id) {
            release.parts.extend(built.parts.clone());
            release.id.clone_from(&built.id);
        }
        // With other variables, or a remote base that has moved, it is not what has passed.
        if release.id() == Some(&id) {
            self.built.insert(id, release.into());
        } else {
            if release
                .parts
                .values()
                .any(|it| it.as_ref().is_err_and(BuildError::is_transient))
            {
                self.unfetched.push(id.clone());
            }
            self.lose(&id);
        }
    }

    fn lose(&mut self, id: &str) {
        self.built.remove(id);
        if self.lost.len() >= MOST_LOST {
            self.lost.clear();
        }
        self.lost.insert(id.to_owned());
    }

    pub(in crate::set) fn get(&self, id: &str) -> Option<&SetRelease> {
        self.built.get(id).map(Arc::as_ref)
    }

    pub(in crate::set) fn lost(&self) -> &BTreeSet<String> {
        &self.lost
    }
}
