//! Gives each wave its release: the newest, or an earlier one that it has yet to finish.

use std::sync::Arc;

use jiff::Timestamp;
use lockstep_api::{NamespacedName, Problem, Promotion};
use lockstep_decide::{
    rollout::{WaveRelease, WaveReport},
    set::{Fleet, Pipeline, SetDecision, Wanted, inventories},
};
use lockstep_metrics::Metrics;
use lockstep_release::SealingKey;

use super::{
    inputs,
    release::{Origin, ReleaseSpecs, Request, SetRelease},
    releases::{EarlierReleases, NewestRelease},
};
use crate::targets::Release;

pub(super) struct WaveReleases {
    specs: Option<Arc<ReleaseSpecs>>,
    newest: NewestRelease,
    earlier: EarlierReleases,
    pipeline: Pipeline,
    metrics: Metrics,
}

impl WaveReleases {
    pub(super) fn new(metrics: Metrics) -> Self {
        Self {
            specs: None,
            newest: NewestRelease::new(metrics.clone()),
            earlier: EarlierReleases::default(),
            pipeline: Pipeline::default(),
            metrics,
        }
    }

    /// Takes up new specs, for which the next [`Self::request`] builds anew.
    pub(super) fn configure(&mut self, specs: ReleaseSpecs) {
        self.specs = Some(specs.into());
    }

    /// Says what the newest release is built from, and returns whether that is news.
    pub(super) fn request(&mut self, origin: Result<Origin, Option<Problem>>) -> bool {
        let specs = self.specs.clone().ok_or(None);
        self.newest.request(specs.and_then(|specs| {
            Ok(Request {
                specs,
                origin: origin?,
            })
        }))
    }

    /// Waits until a release has been built. Cancel-safe.
    pub(super) async fn built(&mut self) {
        tokio::select! {
            () = self.newest.built() => {}
            () = self.earlier.built() => {}
        }
    }

    /// Takes in what has been built and what the inventories say, and has built what a wave lacks.
    pub(super) fn update(&mut self, fleet: &Fleet<'_, Release>, now: Timestamp) {
        self.pipeline.update(fleet, self.newest.sighting());
        if let Some(newest) = self
            .newest
            .get()
            .filter(|_| self.newest.sighting().is_some())
        {
            self.earlier.keep(newest);
            if let Some(summary) = newest.summary().filter(|it| !it.id.is_empty()) {
                self.pipeline.describe(summary, None, now);
            }
        }
        for position in 0..=fleet.set.spec.rollout.waves.len() {
            let Some((release @ (id, order), specs)) =
                self.pipeline.earlier(position).zip(self.specs.as_ref())
            else {
                continue;
            };
            let stored = || {
                let parts = inventories::find_under_way(release, fleet.targets)?;
                Some((parts, inventories::present_at(release, fleet.targets)))
            };
            self.earlier.want(id, (specs, &self.metrics), stored);
            if let Some(summary) = self.earlier.get(id).and_then(SetRelease::summary) {
                self.pipeline.describe(summary, Some(order), now);
            }
        }
    }

    /// Lets the waves take other releases, and returns whether one has.
    pub(super) fn advance(&mut self, fleet: &Fleet<'_, Release>, reports: &[WaveReport]) -> bool {
        self.pipeline.advance(fleet, reports, self.earlier.lost())
    }

    /// Completes a decision that stands, and lets go of the releases that no wave needs.
    pub(super) fn conclude(
        &mut self,
        fleet: &Fleet<'_, Release>,
        decision: &mut SetDecision<Release>,
    ) {
        self.pipeline.conclude(fleet, decision);
        let newest = self.newest.get().and_then(|it| it.id());
        self.earlier
            .retain(|id| Some(id) == newest || self.pipeline.needs(id));
    }

    /// What the sets that follow this one can take, the newest first.
    pub(super) fn passed(
        &self,
        fleet: &Fleet<'_, Release>,
        reports: &[WaveReport],
        key: &SealingKey,
    ) -> Vec<Promotion> {
        let passed = fleet
            .is_followed
            .then(|| self.pipeline.promotable(fleet, reports));
        let open = |(holder, info): &(_, lockstep_model::ReleaseInfo)| {
            Some(inputs::opened(fleet.set, (holder, info, info.order?), key)?.0)
        };
        passed.iter().flatten().filter_map(open).collect()
    }

    pub(super) fn newest(&self) -> &NewestRelease {
        &self.newest
    }

    /// The release of each wave.
    pub(super) fn of_waves(&self) -> Vec<WaveRelease<'_>> {
        self.pipeline
            .releases(self.newest.get().and_then(|it| it.id()).unwrap_or_default())
    }

    /// What the wave at `position` wants on one of its clusters, and the newest release there.
    pub(super) fn on(
        &self,
        position: usize,
        cluster: &NamespacedName,
    ) -> (Wanted<Release>, Wanted<Release>) {
        let newest = self.newest.on(cluster, self.pipeline.newest_order());
        let wanted = match self.pipeline.earlier(position) {
            Some((id, order)) => self
                .earlier
                .get(id)
                .map_or(Wanted::Unknown, |it| it.on(cluster, Some(order))),
            None => newest.clone(),
        };
        (wanted, newest)
    }
}
