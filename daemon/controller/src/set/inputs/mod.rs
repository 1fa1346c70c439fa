//! What a set's newest release is built from: a revision and images, followed or promoted.

mod follower;
mod images;

use std::sync::Arc;

use futures::future::OptionFuture;
use jiff::Timestamp;
use lockstep_api::{
    NamespacedName, Problem, Promotion, Reason, ReleaseSummary, RootSyncSet, SetView, Source,
    SourceView,
};
use lockstep_decide::set::{TargetFacts, inventories, promotion};
use lockstep_fetch::{Fetcher, Snapshot};
use lockstep_metrics::Metrics;
use lockstep_model::ReleaseInfo;
use lockstep_release::{Sealer, SealingKey, source};
use lockstep_status::StatusStore;
use tokio::sync::watch;

use self::{follower::Follower, images::Images};
use super::release::Ingredients;
use crate::{assignment::Assignment, targets::Release};

pub(super) struct Inputs {
    fetcher: Fetcher,
    metrics: Metrics,
    spec: Option<Source>,
    source: Follower,
    images: Images,
    /// Names the remote and the ref.
    key: String,
    /// The view of the set that is followed.
    followed: Option<watch::Receiver<Option<Arc<SetView>>>>,
    /// The latest release that any cluster has had, where that is needed.
    latest: Latest,
    /// What is to be taken from the set that is followed.
    promotion: Result<Promotion, Option<Problem>>,
    /// The last promotion whose revision has been fetched.
    promoted: Option<Ingredients>,
}

enum Latest {
    Unknown,
    Known(Option<Promotion>),
}

impl Inputs {
    pub(super) fn new(fetcher: Fetcher, metrics: Metrics) -> Self {
        Self {
            source: Follower::new(fetcher.clone()),
            fetcher,
            metrics,
            spec: None,
            images: Images::default(),
            key: String::new(),
            followed: None,
            latest: Latest::Unknown,
            promotion: Err(None),
            promoted: None,
        }
    }

    /// Follows what the set names, with the credentials as they are now.
    pub(super) fn follow(&mut self, assignment: &Assignment, status: &StatusStore) {
        let Assignment { set, data, .. } = assignment;
        let new = &set.spec.source;
        let same_files = |old: Source| {
            (old.location, old.verify, old.follow.is_some())
                == (
                    new.location.clone(),
                    new.verify.clone(),
                    new.follow.is_some(),
                )
        };
        if !self.spec.replace(new.clone()).is_some_and(same_files) {
            self.source.forget();
            (self.promoted, self.latest) = (None, Latest::Unknown);
        }
        self.followed = set.followed_set().map(|key| status.follow_set(&key));
        self.images.follow(set, data, &self.fetcher);
        self.subscribe(assignment);
    }

    /// Takes up what the inventories say.
    pub(super) fn read_inventories(
        &mut self,
        assignment: &Assignment,
        targets: &[&TargetFacts<Release>],
        key: &SealingKey,
    ) {
        let version = |release: &ReleaseInfo| release.version.clone();
        self.source
            .set_installed(inventories::installed_version(targets, version));
        self.images.set_installed(targets);
        let is_needed = self.followed.is_some() || !self.images.is_empty();
        if let Some(all) = is_needed
            .then(|| inventories::latest_first(targets))
            .flatten()
        {
            let open = |(order, holder, info)| {
                let (own, taken) = opened(&assignment.set, (holder, info, order), key)?;
                Some(
                    taken
                        .filter(|_| self.followed.is_some())
                        .map_or(own, Arc::unwrap_or_clone),
                )
            };
            self.latest = Latest::Known(all.into_iter().find_map(open));
            self.subscribe(assignment);
        }
    }

    fn subscribe(&mut self, assignment: &Assignment) {
        let Assignment { set, data, .. } = assignment;
        let spec = &set.spec.source;
        let request = source::request(&set.metadata.namespace, spec, data);
        let mut request = request.map_err(|error| Some(error.problem()));
        if spec.follow.is_some() {
            // Sets that are promoted from one ref come to the same revisions, though each in its own time.
            if let Ok(request) = &request {
                self.key = format!("{} promoted in {}", request.source, set.metadata.namespace);
            }
            self.promotion = self.choose_promotion(assignment);
            request = match &self.promotion {
                Ok(promotion) => request.and_then(|it| {
                    let pinned = it.at(&promotion.revision).map_err(source::Error::from);
                    pinned.map_err(|error| Some(error.problem()))
                }),
                Err(problem) => Err(problem
                    .clone()
                    .filter(|it| it.reason != Reason::WaitingForPromotion)),
            };
        }
        let request = if set.is_deleting() {
            Err(None)
        } else {
            request
        };
        self.source.follow(request, spec.follows_range());
        if let Some(key) = self.source.key().filter(|_| spec.follow.is_none()) {
            self.key = key;
        }
        self.take_promoted();
    }

    fn choose_promotion(&mut self, assignment: &Assignment) -> Result<Promotion, Option<Problem>> {
        let view = self
            .followed
            .as_mut()
            .and_then(|it| it.borrow_and_update().clone());
        let passed = view.as_ref().map_or(&[][..], |it| &it.passed);
        match (&assignment.unfollowable, &self.latest) {
            (Some(problem), _) => Err(Some(problem.clone())),
            (None, Latest::Unknown) => Err(None),
            (None, Latest::Known(latest)) => {
                promotion::choose(&assignment.set, passed, latest.as_ref())
                    .cloned()
                    .map_err(Some)
            }
        }
    }

    /// A promotion's images and its revision are taken together, once that has been fetched.
    fn take_promoted(&mut self) {
        let Some((promotion, snapshot)) = self.promotion.as_ref().ok().zip(self.source.snapshot())
        else {
            return;
        };
        let is_taken = |it: &Ingredients| {
            it.snapshot.revision == snapshot.revision && it.images == promotion.images
        };
        if snapshot.revision.as_str() == promotion.revision
            && !self.promoted.as_ref().is_some_and(is_taken)
        {
            let snapshot = Snapshot {
                version: promotion.version.clone(),
                seen_at: promotion.time,
                ..Snapshot::clone(snapshot)
            };
            self.promoted = Some(Ingredients {
                snapshot: snapshot.into(),
                images: promotion.images.clone(),
                seen_at: promotion.time,
                promotion: Some(promotion.clone().into()),
            });
        }
    }

    /// Waits for the end of a poll, or for news of the set that is followed. Cancel-safe.
    pub(super) async fn changed(&mut self, assignment: &Assignment) {
        let followed = OptionFuture::from(self.followed.as_mut().map(watch::Receiver::changed));
        tokio::select! {
            polls = self.source.polled() => {
                self.metrics.stage("fetch", polls.last_duration);
                self.take_promoted();
            }
            () = self.images.polled() => {}
            Some(Ok(())) = followed => self.subscribe(assignment),
        }
    }

    pub(super) fn refresh_source(&self) {
        self.source.refresh();
    }

    pub(super) fn refresh_images(&self) {
        self.images.refresh();
    }

    /// What to build, or why there is nothing if that is known.
    pub(super) fn ingredients(&self) -> Result<Ingredients, Option<Problem>> {
        let unfetched = || self.source.problem().cloned();
        if self.followed.is_some() {
            let awaited = self.promotion.as_ref().err().cloned().flatten();
            return self
                .promoted
                .clone()
                .ok_or_else(|| awaited.or_else(unfetched));
        }
        let snapshot = self.source.snapshot().ok_or_else(unfetched)?.clone();
        let (images, seen_at) = match &self.latest {
            Latest::Known(latest) => self.images.resolved(latest.as_ref())?,
            Latest::Unknown => self.images.resolved(None).map_err(|_| None)?,
        };
        Ok(Ingredients {
            seen_at: seen_at.map_or(snapshot.seen_at, |it| it.max(snapshot.seen_at)),
            snapshot,
            images,
            promotion: None,
        })
    }

    pub(super) fn current_as_of(&self) -> Option<Timestamp> {
        self.source.current_as_of()
    }

    /// Names the remote and the ref.
    pub(super) fn key(&self) -> &str {
        &self.key
    }

    /// What has passed in the set that is followed, and is newer than what this one has taken.
    pub(super) fn promotable(&self) -> Vec<Promotion> {
        let view = self.followed.as_ref().and_then(|it| it.borrow().clone());
        let promotable =
            view.map(|it| promotion::promotable(&it.passed, self.promotion.as_ref().ok()));
        promotable.unwrap_or_default()
    }

    /// The source, at the release that is wanted.
    pub(super) fn view(&self, release: Option<ReleaseSummary>) -> SourceView {
        let polls = self.source.polls();
        let own = self
            .source
            .snapshot()
            .and_then(|it| it.passed_over.as_ref());
        let passed_over = own
            .map(ToString::to_string)
            .into_iter()
            .chain(self.images.passed_over());
        let source = SourceView {
            key: self.key.clone(),
            polled: self.source.snapshot().map(|it| it.revision.to_string()),
            image_problems: self.images.problems(),
            passed_over: passed_over.reduce(|all, next| format!("{all}; {next}")),
            problem: self.source.problem().cloned(),
            successes: polls.successes,
            failures: polls.failures,
            last_success: polls.last_success,
            ..SourceView::default()
        };
        match release {
            Some(release) => source.at(&release),
            None => source,
        }
    }
}

/// What a release in the inventory on `holder` was built from, if it is of the repository of `set`, and the
/// promotion that it has taken. Only its sealed blueprint is believed, as others will build it.
pub(super) fn opened(
    set: &RootSyncSet,
    (holder, info, order): (&NamespacedName, &ReleaseInfo, Timestamp),
    key: &SealingKey,
) -> Option<(Promotion, Option<Arc<Promotion>>)> {
    let blueprint = Sealer::new(key, &set.key(), holder).open(info)?;
    let is_own = blueprint
        .source?
        .location
        .is_same_repository(&set.spec.source.location);
    let own = Promotion {
        release: info.id.clone(),
        images: blueprint.spec.promoted_images(),
        revision: blueprint.revision,
        version: blueprint.version,
        time: order,
    };
    is_own.then_some((own, blueprint.promotion))
}
