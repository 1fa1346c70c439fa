//! The images that a set follows.

use futures::{FutureExt as _, future};
use jiff::Timestamp;
use lockstep_api::{DataStore, Image, Problem, Promotion, RootSyncSet};
use lockstep_decide::set::{TargetFacts, inventories};
use lockstep_fetch::Fetcher;
use lockstep_model::{ReleaseInfo, ResolvedImage};
use lockstep_release::source;

use super::follower::Follower;
use crate::targets::Release;

#[derive(Default)]
pub(super) struct Images(Vec<(Image, Follower)>);

impl Images {
    pub(super) fn follow(&mut self, set: &RootSyncSet, data: &DataStore, fetcher: &Fetcher) {
        let mut old = std::mem::take(&mut self.0);
        for followed @ (image, follow) in set
            .spec
            .build
            .followed_images()
            .filter(|_| !set.is_deleting())
        {
            let known = old.extract_if(.., |(it, _)| it == image).next();
            let mut follower = known.map_or_else(|| Follower::new(fetcher.clone()), |(_, it)| it);
            let request = source::image_request(set, followed, data);
            follower.follow(
                request.map_err(|it| Some(it.problem())),
                follow.tag.is_none(),
            );
            self.0.push((image.clone(), follower));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn set_installed(&mut self, targets: &[&TargetFacts<Release>]) {
        for (image, follower) in &mut self.0 {
            let tag = |release: &ReleaseInfo| Some(find(&release.images, image)?.tag.clone());
            follower.set_installed(inventories::installed_version(targets, tag));
        }
    }

    /// Waits for the end of a poll. Cancel-safe.
    pub(super) async fn polled(&mut self) {
        let polls = self.0.iter_mut().map(|(_, it)| it.polled().boxed());
        future::select_all(polls.chain([future::pending().boxed()])).await;
    }

    pub(super) fn refresh(&self) {
        self.0.iter().for_each(|(_, it)| it.refresh());
    }

    /// What each comes to, and when the last was first seen. One that its registry has not given is as
    /// in the `latest` release. Without that, nothing can be built: the manifests' tag is no stand-in.
    pub(super) fn resolved(
        &self,
        latest: Option<&Promotion>,
    ) -> Result<(Vec<ResolvedImage>, Option<Timestamp>), Option<Problem>> {
        let resolve = |(image, follower): &(Image, Follower)| {
            let found = follower
                .snapshot()
                .map(|it| source::resolved_image(image, it));
            let kept = || find(&latest?.images, image).cloned();
            found
                .or_else(kept)
                .ok_or_else(|| follower.problem().cloned())
        };
        let seen_at = self
            .0
            .iter()
            .filter_map(|(_, it)| Some(it.snapshot()?.seen_at));
        Ok((
            self.0.iter().map(resolve).collect::<Result<_, _>>()?,
            seen_at.max(),
        ))
    }

    /// The name of each, and why its last poll failed.
    pub(super) fn problems(&self) -> Vec<(String, Option<Problem>)> {
        let problem =
            |(image, it): &(Image, Follower)| (image.name.to_string(), it.problem().cloned());
        self.0.iter().map(problem).collect()
    }

    /// The versions that the upgrade policy has refused.
    pub(super) fn passed_over(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter_map(|(image, follower)| {
            Some(format!(
                "{}: {}",
                image.name,
                follower.snapshot()?.passed_over.as_ref()?
            ))
        })
    }
}

fn find<'a>(images: &'a [ResolvedImage], image: &Image) -> Option<&'a ResolvedImage> {
    images
        .iter()
        .find(|it| it.name == *image.name && it.repository == image.repository())
}
