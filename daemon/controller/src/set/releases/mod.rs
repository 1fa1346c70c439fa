//! The releases that a set's waves run or wait for, each built for every cluster.

use std::sync::Arc;

use backon::{BackoffBuilder as _, ExponentialBackoff};
use futures::{
    FutureExt as _,
    future::{self, BoxFuture, OptionFuture},
};
use lockstep_api::{DataStore, NamespacedName, Problem, RootSyncSet};
use lockstep_decide::set::Wanted;
use lockstep_metrics::Metrics;
use lockstep_model::RETRY_DELAYS;
use lockstep_release::{BuildError, BuiltObjects};

use super::release::{ClusterBuilds, Origin, ReleaseSpecs, Request, SetRelease};
use crate::targets::Release;

pub(super) struct Releases {
    specs: Option<Arc<ReleaseSpecs>>,
    /// One for each wave, and last one for the clusters in no wave.
    waves: Vec<WaveRelease>,
    /// One for each distinct request that has not been answered.
    building: Vec<(Request, BoxFuture<'static, SetRelease>)>,
    /// Ends when a failed build is worth another try, or one is outdated.
    rebuild_due: BoxFuture<'static, ()>,
    retry_delays: ExponentialBackoff,
    metrics: Metrics,
}

#[derive(Clone)]
struct WaveRelease {
    /// Without a request nothing is wanted, perhaps for a known reason.
    request: Result<Request, Option<Problem>>,
    /// It stands until the answer to a newer request is there.
    built: Option<Arc<SetRelease>>,
}

impl Releases {
    pub(super) fn new(metrics: Metrics) -> Self {
        Self {
            specs: None,
            waves: Vec::new(),
            building: Vec::new(),
            rebuild_due: future::pending().boxed(),
            retry_delays: RETRY_DELAYS.build(),
            metrics,
        }
    }

    /// Takes up new specs, for which the next [`Self::request`] builds anew. That is free where the
    /// builder has the result, and is another try where a build failed.
    pub(super) fn configure(
        &mut self,
        set: &Arc<RootSyncSet>,
        data: &Arc<DataStore>,
        clusters: ClusterBuilds,
    ) {
        let (set, data) = (set.clone(), data.clone());
        self.specs = Some(Arc::new(ReleaseSpecs {
            set,
            data,
            clusters,
        }));
    }

    /// Says what each wave wants, and returns whether that is news. Builds that nobody wants any
    /// more are dropped.
    pub(super) fn request(&mut self, origins: Vec<Result<Origin, Option<Problem>>>) -> bool {
        let request = |origin: Result<Origin, _>| {
            let specs = self.specs.clone().ok_or(None)?;
            origin.map(|origin| Request { specs, origin })
        };
        let requests: Vec<_> = origins.into_iter().map(request).collect();
        if self.waves.iter().map(|wave| &wave.request).eq(&requests) {
            return false;
        }
        let old = std::mem::take(&mut self.waves);
        for (index, request) in requests.into_iter().enumerate() {
            let answered = old.iter().find(|wave| wave.answers(&request));
            let previous = answered.or(old.get(index)).or(old.last());
            let built = previous
                .filter(|_| request.is_ok())
                .and_then(|it| it.built.clone());
            self.waves.push(WaveRelease { request, built });
        }
        self.building
            .retain(|(request, _)| self.waves.iter().any(|wave| wave.wants(request)));
        self.start_builds(|wave| !wave.answers(&wave.request));
        true
    }

    /// Waits until a release has been built. Cancel-safe.
    pub(super) async fn built(&mut self) {
        while self.building.is_empty() {
            (&mut self.rebuild_due).await;
            self.rebuild_due = future::pending().boxed();
            self.start_builds(|_| true);
        }
        let builds = self.building.iter_mut().map(|(_, build)| build);
        let (release, index, _) = future::select_all(builds).await;
        drop(self.building.swap_remove(index));
        let release = Arc::new(release);
        for wave in self
            .waves
            .iter_mut()
            .filter(|wave| wave.wants(&release.request))
        {
            wave.built = Some(release.clone());
        }
        self.schedule_rebuild();
    }

    fn start_builds(&mut self, is_due: fn(&WaveRelease) -> bool) {
        for wave in self.waves.iter().filter(|wave| is_due(wave)) {
            if let Ok(request) = &wave.request
                && self.building.iter().all(|(running, _)| running != request)
            {
                let build = request.clone().build(self.metrics.clone());
                self.building.push((request.clone(), build.boxed()));
            }
        }
    }

    fn schedule_rebuild(&mut self) {
        let mut releases: Vec<_> = self.waves.iter().flat_map(|wave| &wave.built).collect();
        releases.dedup_by(|one, other| Arc::ptr_eq(one, other));
        let parts = || releases.iter().flat_map(|release| release.parts.values());
        let retry = if parts().any(|part| part.as_ref().is_err_and(BuildError::is_transient)) {
            self.retry_delays.next().map(tokio::time::sleep)
        } else {
            self.retry_delays = RETRY_DELAYS.build();
            None
        };
        let moved = BuiltObjects::any_outdated(releases.iter().flat_map(|it| it.builds()));
        self.rebuild_due = Box::pin(async {
            tokio::select! {
                Some(()) = OptionFuture::from(retry) => {}
                () = moved => {}
            }
        });
    }

    /// The newest release, which the status names.
    pub(super) fn of_first_wave(&self) -> Option<&SetRelease> {
        self.waves.first()?.built.as_deref()
    }

    /// The id of each wave's release, empty where there is none.
    pub(super) fn ids(&self) -> Vec<&str> {
        let ids = self.waves.iter().map(|wave| wave.built.as_ref()?.id());
        ids.map(Option::unwrap_or_default).collect()
    }

    /// Whether a revision is being built for a wave that its release does not have.
    pub(super) fn is_building(&self, wave: usize) -> bool {
        let WaveRelease { request, built } = &self.waves[wave];
        let Ok(Request {
            origin: Origin::Revision(newest),
            ..
        }) = request
        else {
            return false;
        };
        let built = built.as_ref().and_then(|release| release.snapshot());
        built.is_none_or(|built| built.revision != newest.revision)
    }

    /// What a wave wants on one of its clusters. The last release stands while a newer revision is
    /// built, but not once the spec has changed: the status would pass it off as the new generation's.
    pub(super) fn wanted_on(&self, wave: usize, cluster: &NamespacedName) -> Wanted<Release> {
        let (request, built) = match &self.waves[wave] {
            WaveRelease {
                request: Ok(request),
                built: Some(built),
            } => (request, built),
            WaveRelease {
                request: Err(Some(problem)),
                ..
            } => return Wanted::Broken(problem.clone()),
            _ => return Wanted::Unknown,
        };
        let is_current = request.specs.agree_on(&built.request.specs, cluster);
        match (built.parts.get(cluster).filter(|_| is_current), &built.id) {
            (Some(Ok(part)), Some(id)) => Wanted::Built(Release {
                id: id.clone(),
                built: part.clone(),
            }),
            (Some(Err(error)), _) => Wanted::Broken(error.problem().clone()),
            _ => Wanted::Unknown,
        }
    }
}

impl WaveRelease {
    fn wants(&self, request: &Request) -> bool {
        self.request.as_ref() == Ok(request)
    }

    fn answers(&self, request: &Result<Request, Option<Problem>>) -> bool {
        self.built
            .as_ref()
            .is_some_and(|built| request.as_ref() == Ok(&built.request))
    }
}

#[cfg(test)]
mod tests;
