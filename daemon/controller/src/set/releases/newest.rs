//! A set's newest release, or its pinned one, which is built again whenever an input changes.

use std::sync::Arc;

use backon::{BackoffBuilder as _, ExponentialBackoff};
use futures::{
    FutureExt as _,
    future::{self, BoxFuture, OptionFuture},
};
use jiff::Timestamp;
use lockstep_api::{NamespacedName, Problem, Reason};
use lockstep_decide::set::Wanted;
use lockstep_metrics::Metrics;
use lockstep_model::RETRY_DELAYS;
use lockstep_release::{BuildError, BuiltObjects};

use crate::{
    set::release::{Origin, Request, SetRelease},
    targets::Release,
};

pub(in crate::set) struct NewestRelease {
    /// Without a request nothing is wanted, perhaps for a known reason.
    request: Result<Request, Option<Problem>>,
    /// It stands until the answer to a newer request is there.
    built: Option<Arc<SetRelease>>,
    building: Option<BoxFuture<'static, SetRelease>>,
    /// Whether that build has taken the place of one that had not ended.
    is_replacement: bool,
    /// Ends when a failed build is worth another try, or the release is outdated.
    rebuild_due: BoxFuture<'static, ()>,
    retry_delays: ExponentialBackoff,
    metrics: Metrics,
}

impl NewestRelease {
    pub(in crate::set) fn new(metrics: Metrics) -> Self {
        Self {
            request: Err(None),
            built: None,
            building: None,
            is_replacement: false,
            rebuild_due: future::pending().boxed(),
            retry_delays: RETRY_DELAYS.build(),
            metrics,
        }
    }

    /// Says what to build, and returns whether that is news. New specs are: that is free where the
    /// builder has the result, and is another try where a build failed.
    ///
    /// A later revision takes the place of one that is being built, but not twice in a row: commits
    /// that come faster than a build takes would keep any from ending.
    pub(in crate::set) fn request(&mut self, request: Result<Request, Option<Problem>>) -> bool {
        if request == self.request {
            return false;
        }
        self.built.take_if(|_| request.is_err());
        let is_answered = self
            .built
            .as_ref()
            .is_some_and(|it| request.as_ref() == Ok(&it.request));
        let lets_build_end = self.is_replacement
            && matches!((&request, &self.request), (Ok(new), Ok(old)) if new.follows(old));
        self.request = request;
        if is_answered {
            (self.building, self.is_replacement) = (None, false);
        } else if !lets_build_end {
            self.start_build();
        }
        true
    }

    /// Waits until a release has been built. Cancel-safe.
    pub(in crate::set) async fn built(&mut self) {
        let release = loop {
            if let Some(build) = &mut self.building {
                break build.await;
            }
            (&mut self.rebuild_due).await;
            self.rebuild_due = future::pending().boxed();
            self.start_build();
        };
        (self.building, self.is_replacement) = (None, false);
        self.schedule_rebuild(&release);
        if self.request.as_ref() != Ok(&release.request) {
            self.start_build();
        }
        self.built = Some(release.into());
    }

    fn start_build(&mut self) {
        let request = self.request.clone().ok();
        self.is_replacement = self.building.is_some() && request.is_some();
        self.building = request.map(|it| it.build(self.metrics.clone()).boxed());
    }

    fn schedule_rebuild(&mut self, release: &SetRelease) {
        let mut parts = release.parts.values();
        let retry = if parts.any(|part| part.as_ref().is_err_and(BuildError::is_transient)) {
            self.retry_delays.next().map(tokio::time::sleep)
        } else {
            self.retry_delays = RETRY_DELAYS.build();
            None
        };
        let moved = BuiltObjects::any_outdated(release.builds());
        self.rebuild_due = Box::pin(async {
            tokio::select! {
                Some(()) = OptionFuture::from(retry) => {}
                () = moved => {}
            }
        });
    }

    /// The release that the status names.
    pub(in crate::set) fn get(&self) -> Option<&Arc<SetRelease>> {
        self.built.as_ref()
    }

    /// Its id, empty where none can be built, and when it was seen. There is no answer while that is not
    /// known, or for a pinned one.
    pub(in crate::set) fn sighting(&self) -> Option<(&str, Timestamp)> {
        match (&self.built, &self.request) {
            (Some(built), _) => match &built.request.origin {
                Origin::Revision(it) => Some((built.id().unwrap_or_default(), it.seen_at)),
                _ => None,
            },
            (None, Err(Some(_))) => Some(("", Timestamp::MIN)),
            (None, _) => None,
        }
    }

    /// Whether a revision is being built that the release does not have.
    pub(in crate::set) fn is_building(&self) -> bool {
        let Ok(Request {
            origin: Origin::Revision(newest),
            ..
        }) = &self.request
        else {
            return false;
        };
        let built = self.built.as_ref().and_then(|release| release.snapshot());
        built.is_none_or(|built| built.revision != newest.snapshot.revision)
    }

    /// Its part for one cluster. The last release stands while a newer revision is built, but not once
    /// the spec has changed: the status would pass it off as the new generation's.
    pub(in crate::set) fn on(
        &self,
        cluster: &NamespacedName,
        order: Option<Timestamp>,
    ) -> Wanted<Release> {
        match (&self.request, &self.built) {
            (Ok(request), Some(built)) if request.specs.agree_on(&built.request.specs, cluster) => {
                let order = match &built.request.origin {
                    Origin::Pinned(_, stored) => stored.get(cluster).and_then(|it| it.info.order),
                    _ => order,
                };
                built.on(cluster, order)
            }
            (Err(Some(why)), _) => match why.reason {
                Reason::WaitingForPromotion => Wanted::Awaited(why.clone()),
                reason if reason.is_outage() => Wanted::Unfetched(why.clone()),
                _ => Wanted::Broken(why.clone()),
            },
            _ => Wanted::Unknown,
        }
    }
}
