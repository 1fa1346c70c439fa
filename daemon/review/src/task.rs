//! Keeps the comments and statuses of one repository's pull requests up to date.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{FutureExt as _, future};
use lockstep_api::{ConditionType, NamespacedName, Problem, Reason, RootSyncSet, TargetCluster};
use lockstep_fetch::{Fetcher, RepositoryId, Request, Revision, Subscription};
use lockstep_forge::{Forge, PullRequest};
use lockstep_release::{fetch_problem, source};
use lockstep_specs::{Specs, hub::SHARD_LABEL};
use lockstep_status::ReviewsView;
use tokio::{sync::watch, time::sleep};

use crate::{
    comment::Comment,
    pull_request::{Followed, Pass, Tools},
};

/// Of the open pull requests, this many of the newest are reviewed.
const MOST_REQUESTS: usize = 100;
const PACE: Duration = Duration::from_secs(1);
/// How soon a review with errors is made again, as a cluster may only have been down.
const AFTER_ERRORS: Duration = Duration::from_mins(5);
/// The same for one that could not be posted.
const AFTER_REFUSAL: Duration = Duration::from_mins(2);

/// The sets that share a comment. Tenants and shards do not, as each has its own token or daemon.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Repository {
    id: RepositoryId,
    /// The name of its statuses.
    name: String,
}

impl Repository {
    pub(crate) fn of(set: &RootSyncSet) -> Option<Self> {
        set.spec.review.as_ref().filter(|_| !set.is_deleting())?;
        let shard = set
            .metadata
            .labels
            .get(SHARD_LABEL)
            .map(|it| format!("/{it}"));
        Some(Self {
            id: RepositoryId::of_url(&set.spec.source.followed_branch()?.0.url)?,
            name: format!(
                "lockstep-review/{}{}",
                set.metadata.namespace,
                shard.unwrap_or_default()
            ),
        })
    }
}

/// All of one set that a review depends on.
#[derive(PartialEq)]
struct Basis {
    set: Arc<RootSyncSet>,
    revision: Revision,
    /// The last release that was applied everywhere, as a dry run compares with that.
    applied: Option<String>,
    clusters: Vec<Arc<TargetCluster>>,
}

struct Reviewed {
    basis: (PullRequest, Vec<Basis>),
    due: Option<Instant>,
    /// What was posted, or why nothing could be.
    posted: Result<Comment, Problem>,
}

pub(crate) struct Task {
    repository: Repository,
    fetcher: Fetcher,
    tools: Arc<Tools>,
    forge: Option<Forge>,
    subscriptions: Vec<(Request, Subscription)>,
    reviewed: BTreeMap<u64, Reviewed>,
    /// The last release of each set that was applied on all its clusters.
    applied: BTreeMap<NamespacedName, String>,
}

impl Task {
    pub(crate) fn new(repository: Repository, fetcher: Fetcher, tools: Arc<Tools>) -> Self {
        Self {
            repository,
            fetcher,
            tools,
            forge: None,
            subscriptions: Vec::new(),
            reviewed: BTreeMap::new(),
            applied: BTreeMap::new(),
        }
    }

    /// Looks after each poll of the source, which a webhook brings forward.
    pub(crate) async fn run(mut self, mut specs: watch::Receiver<Arc<Specs>>) {
        loop {
            let now = specs.borrow_and_update().clone();
            let is_own =
                |it: &&Arc<RootSyncSet>| Repository::of(it).as_ref() == Some(&self.repository);
            let sets: Vec<_> = now.sets.values().filter(is_own).cloned().collect();
            let problem = self.pass(&sets, &now).await.err().map(|it| it.message);
            if let Some(error) = &problem {
                tracing::warn!(
                    review = self.repository.name,
                    error,
                    "cannot review the pull requests"
                );
            }
            self.publish(&sets, problem.as_ref());
            drop(now);
            sleep(PACE).await;
            let polls = self
                .subscriptions
                .iter_mut()
                .map(|(_, it)| it.changed().boxed());
            let others = [
                specs.changed().map(drop).boxed(),
                sleep(AFTER_REFUSAL).boxed(),
            ];
            future::select_all(polls.chain(others)).await;
        }
    }

    fn publish(&self, sets: &[Arc<RootSyncSet>], problem: Option<&String>) {
        for key in sets.iter().map(|it| it.key()) {
            let texts = self.reviewed.iter().filter_map(|(number, it)| {
                Some((*number, it.posted.as_ref().ok()?.texts.get(&key)?.clone()))
            });
            self.tools.status.publish_reviews(
                &key,
                ReviewsView {
                    by_number: texts.collect(),
                    problem: problem.cloned(),
                },
            );
        }
    }

    /// Each set with its branch. There is no answer until all have been fetched.
    fn follow(
        &mut self,
        sets: &[Arc<RootSyncSet>],
        specs: &Specs,
    ) -> Result<Option<Vec<Followed>>, Problem> {
        let mut before = std::mem::take(&mut self.subscriptions);
        let mut follow = |set: &Arc<RootSyncSet>| {
            let request = source::request(&set.metadata.namespace, &set.spec.source, &specs.data)
                .map_err(|it| it.problem())?;
            let known = self.subscriptions.iter().position(|(it, _)| *it == request);
            let (_, subscription) = if let Some(at) = known {
                &self.subscriptions[at]
            } else {
                let old = before.extract_if(.., |(it, _)| *it == request).next();
                self.subscriptions.push_mut(
                    old.unwrap_or_else(|| (request.clone(), self.fetcher.subscribe(&request))),
                )
            };
            let state = subscription.state();
            match (state.snapshot().cloned(), state.error()) {
                (None, Some(error)) => Err(fetch_problem(error)),
                (snapshot, _) => Ok(snapshot.map(|snapshot| Followed {
                    set: set.clone(),
                    request,
                    snapshot,
                })),
            }
        };
        let all: Vec<_> = sets.iter().map(&mut follow).collect();
        all.into_iter().collect()
    }

    async fn pass(&mut self, sets: &[Arc<RootSyncSet>], specs: &Specs) -> Result<(), Problem> {
        let followed = self.follow(sets, specs)?;
        let (Some(followed), Some((first, Some(review)))) =
            (followed, sets.first().map(|it| (it, &it.spec.review)))
        else {
            return Ok(());
        };
        self.applied.retain(|key, _| specs.sets.contains_key(key));
        let views = sets
            .iter()
            .filter_map(|it| self.tools.status.set(&it.key()));
        let applied = views.filter(|it| it.is(ConditionType::Applied));
        self.applied
            .extend(applied.filter_map(|it| Some((it.key.clone(), it.release.clone()?))));
        let secret = NamespacedName::new(&first.metadata.namespace, &*review.secret_ref.name);
        let forge = Forge::new(
            (review.r#type, &first.spec.source.location),
            (secret, &specs.data),
            &self.fetcher,
        )?;
        let forge = Forge::renew(&mut self.forge, forge);
        let mut requests = forge.pull_requests().await?;
        requests.retain(|it| !it.is_fork && !it.commit.is_empty());
        requests.reverse();
        requests.truncate(MOST_REQUESTS);
        self.reviewed
            .retain(|number, _| requests.iter().any(|it| it.number == *number));
        let default = if requests.is_empty() {
            String::new()
        } else {
            forge.default_branch().await?
        };
        let mut pass = Pass::new(&self.tools, specs);
        for request in requests {
            let is_target = |it: &&Followed| {
                it.set
                    .spec
                    .source
                    .followed_branch()
                    .is_some_and(|(_, name)| name.unwrap_or(&default) == request.target)
            };
            let targeted: Vec<_> = followed.iter().filter(is_target).collect();
            let basis_of = |Followed { set, snapshot, .. }: &&Followed| Basis {
                set: set.clone(),
                revision: snapshot.revision.clone(),
                applied: self.applied.get(&set.key()).cloned(),
                clusters: specs
                    .clusters_of(set)
                    .map(|it| it.cluster.clone())
                    .collect(),
            };
            let basis = (request, targeted.iter().map(basis_of).collect());
            let (request, last) = (&basis.0, self.reviewed.get(&basis.0.number));
            let is_current =
                |it: &Reviewed| it.basis == basis && it.due.is_none_or(|due| Instant::now() < due);
            if last.map_or(targeted.is_empty(), is_current) {
                continue;
            }
            let review = async {
                let found = pass.review(forge, request, &targeted).await?;
                let comment = Comment::new(
                    &found,
                    request,
                    (&self.repository.name, self.tools.dashboard.as_deref()),
                );
                forge
                    .put_comment(
                        request.number,
                        &comment.name,
                        &comment.text,
                        comment.is_news,
                    )
                    .await?;
                let before = last.and_then(|it| it.posted.as_ref().ok());
                if before.is_none_or(|it| it.status != comment.status) {
                    forge.set_status(&comment.status).await?;
                }
                Ok::<_, Problem>(comment)
            };
            let posted = review.await;
            let wait = match &posted {
                Ok(comment) => comment.has_errors.then_some(AFTER_ERRORS),
                Err(problem) if problem.reason == Reason::RateLimited => {
                    return Err(problem.clone());
                }
                Err(_) => Some(AFTER_REFUSAL),
            };
            let due = wait.map(|it| Instant::now() + it);
            self.reviewed
                .insert(basis.0.number, Reviewed { basis, due, posted });
        }
        self.reviewed
            .values()
            .try_for_each(|it| it.posted.as_ref().map(drop).map_err(Problem::clone))
    }
}
