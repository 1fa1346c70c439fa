//! The task of one generator.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt as _, future::OptionFuture, stream};
use jiff::Timestamp;
use lockstep_api::{
    ConditionType, HeldRemoval, NamespacedName, Problem, Reason, SetGenerator, SetGeneratorSpec,
    SetGeneratorStatus, UndatedCondition, listed,
};
use lockstep_fetch::{Request, Subscription};
use lockstep_forge::Forge;
use lockstep_model::causes;
use lockstep_release::fetch_problem;
use lockstep_specs::{EditError, SpecLocation, Specs};
use lockstep_status::explain::counted;
use tokio::{sync::watch, task::spawn_blocking, time::sleep};

use crate::{
    Generators,
    environments::PostedStatuses,
    expansion::{self, Expansion, Listing},
    plan::{self, Plan},
};

/// The least time between two passes. Each set that is written is news in the specs.
const PACE: Duration = Duration::from_millis(100);
/// How soon it looks again while it is not ready, or has pull requests to keep informed.
const AGAIN: Duration = Duration::from_secs(1);
const AFTER_FAILURE: Duration = Duration::from_secs(10);
const WRITES_AT_ONCE: usize = 8;

pub(crate) struct Task {
    key: NamespacedName,
    context: Arc<Generators>,
    subscription: Option<(Request, Subscription)>,
    forge: Option<Forge>,
    /// The open pull requests as of the last poll of the source, which a webhook brings forward.
    requests: Option<Result<Listing, Problem>>,
    expanded: Option<(Arc<SetGenerator>, Listing, Arc<Expansion>)>,
    posted: PostedStatuses,
    status: SetGeneratorStatus,
    is_reported: bool,
}

/// How a pass has ended, unless with a problem.
enum Outcome {
    Done,
    Waiting(String),
    Held(HeldRemoval),
}

impl Task {
    pub(crate) fn new(key: NamespacedName, context: Arc<Generators>) -> Self {
        Self {
            key,
            context,
            subscription: None,
            forge: None,
            requests: None,
            expanded: None,
            posted: PostedStatuses::default(),
            status: SetGeneratorStatus::default(),
            is_reported: false,
        }
    }

    pub(crate) async fn run(mut self, mut specs: watch::Receiver<Arc<Specs>>) {
        // A pass can wait long for a forge, and until then the generator would seem not to exist.
        let sets = plan::owned_by(&self.key, &specs.borrow()).len();
        self.publish(0, Ok(Outcome::Waiting("it is starting".into())), sets);
        loop {
            let now = specs.borrow_and_update().clone();
            let (generation, outcome) = match now.generators.get(&self.key) {
                Some(Ok(generator)) => (
                    generator.metadata.generation,
                    self.pass(generator, &now).await,
                ),
                Some(Err(it)) => (it.generation, Err(Problem::new(it.reason, &it.message))),
                None => (
                    self.status.observed_generation,
                    Ok(Outcome::Waiting("it has been deleted".into())),
                ),
            };
            let again = match outcome {
                Err(_) => Some(AFTER_FAILURE),
                Ok(Outcome::Waiting(_)) => Some(AGAIN),
                Ok(_) => self.forge.as_ref().map(|_| AGAIN),
            };
            self.publish(generation, outcome, plan::owned_by(&self.key, &now).len());
            self.report_to_hub().await;
            let again = again.or((!self.is_reported).then_some(AFTER_FAILURE));
            drop(now);
            sleep(PACE).await;
            tokio::select! {
                Ok(()) = specs.changed() => {}
                Some(()) = OptionFuture::from(self.subscription.as_mut().map(|(_, it)| it.changed())) => self.requests = None,
                Some(()) = OptionFuture::from(again.map(sleep)) => {}
                else => return,
            }
        }
    }

    async fn pass(
        &mut self,
        generator: &Arc<SetGenerator>,
        specs: &Specs,
    ) -> Result<Outcome, Problem> {
        for (set, _) in plan::owned_by(&self.key, specs) {
            self.context
                .location
                .update_owner(set, generator)
                .await
                .map_err(|it| it.problem())?;
        }
        let Some(listing) = self.listing(generator, specs).await? else {
            return Ok(Outcome::Waiting("the source is being fetched".into()));
        };
        let expansion = self.expand(generator, listing, specs).await?;
        let mut plan = Plan::new(generator, &expansion, specs);
        let context = self.context.clone();
        let puts: Vec<_> = plan
            .writes
            .iter()
            .map(|it| context.location.put_generated(it, generator, specs))
            .collect();
        let outcomes: Vec<_> = stream::iter(puts)
            .buffer_unordered(WRITES_AT_ONCE)
            .collect()
            .await;
        plan.problems.extend(
            outcomes
                .iter()
                .filter_map(|it| it.as_ref().err().map(EditError::problem)),
        );
        // A new set may be an old one under another name, and must have claimed its objects first.
        let have_begun = plan.writes.is_empty() && self.have_begun(&expansion);
        let mut awaited: Vec<_> = plan.writes.iter().map(|it| &it.key.name).collect();
        for (set, mark) in &plan.removals {
            let has_ended = match (
                mark.pull_request,
                &mut self.forge,
                &generator.spec.pull_requests,
            ) {
                (Some(number), Some(forge), Some(spec)) => {
                    let is_renamed = expansion
                        .sets
                        .values()
                        .any(|it| it.pull_request == Some(number));
                    is_renamed
                        || forge
                            .pull_request(number)
                            .await?
                            .is_none_or(|it| !expansion::qualifies(&it, spec))
                }
                _ => have_begun,
            };
            if has_ended {
                tracing::info!(generator = %self.key, set = %set.key(), "removing a set whose item is gone");
                context
                    .location
                    .remove_generated(set, &self.key.name)
                    .await
                    .map_err(|it| it.problem())?;
            }
            awaited.extend((has_ended || mark.pull_request.is_none()).then_some(&mark.set));
        }
        if let Some(forge) = &mut self.forge {
            let links = (&context.status, context.dashboard.as_deref());
            self.posted
                .update(forge, (generator, &expansion), links)
                .await?;
        }
        match (plan.problems.first(), plan.hold) {
            (Some(first), _) => Err(Problem::new(
                first.reason,
                listed(plan.problems.iter().map(|it| &it.message), "; "),
            )),
            (None, Some(hold)) => Ok(Outcome::Held(hold)),
            (None, None) if awaited.is_empty() => Ok(Outcome::Done),
            (None, None) => Ok(Outcome::Waiting(format!(
                "writing or removing {}",
                listed(awaited, ", ")
            ))),
        }
    }

    /// Follows what `generator` names. There is no listing until that has answered.
    async fn listing(
        &mut self,
        generator: &SetGenerator,
        specs: &Specs,
    ) -> Result<Option<Listing>, Problem> {
        let fetcher = &self.context.fetcher;
        let old = self.subscription.take();
        let Some(request) = expansion::request_of(generator, &specs.data, &specs.rules)? else {
            self.forge = None;
            return Ok(Some(Listing::Written));
        };
        let (_, subscription) = self.subscription.insert(match old {
            Some(old) if old.0 == request => old,
            _ => (request.clone(), fetcher.subscribe(&request)),
        });
        let Some(new) = expansion::forge_of(generator, &specs.data, fetcher).transpose()? else {
            self.forge = None;
            let state = subscription.state();
            return state
                .error()
                .map_or(Ok(state.snapshot().cloned().map(Listing::Files)), |it| {
                    Err(fetch_problem(it))
                });
        };
        self.requests
            .take_if(|it| it.is_err() || self.forge.as_ref() != Some(&new));
        let listing = match self.requests.take() {
            Some(known) => known,
            None => Forge::renew(&mut self.forge, new)
                .pull_requests()
                .await
                .map(Listing::PullRequests),
        };
        self.requests.insert(listing).clone().map(Some)
    }

    async fn expand(
        &mut self,
        generator: &Arc<SetGenerator>,
        listing: Listing,
        specs: &Specs,
    ) -> Result<Arc<Expansion>, Problem> {
        if let Some((_, _, known)) = self
            .expanded
            .as_ref()
            .filter(|it| (&it.0, &it.1) == (generator, &listing))
        {
            return Ok(known.clone());
        }
        let inputs = (generator.clone(), listing.clone(), specs.rules.clone());
        let expansion =
            spawn_blocking(move || Expansion::of(&inputs.0, &inputs.1, &inputs.2)).await;
        let expansion =
            Arc::new(expansion.map_err(|it| Problem::caused_by(Reason::Internal, &it))??);
        self.expanded = Some((generator.clone(), listing, expansion.clone()));
        Ok(expansion)
    }

    /// Whether the controller has heard from the source of each wanted set.
    fn have_begun(&self, expansion: &Expansion) -> bool {
        expansion.sets.values().all(|wanted| {
            self.context.status.set(&wanted.key).is_some_and(|view| {
                let follows = view
                    .set
                    .as_ref()
                    .is_some_and(|it| it.followed_set().is_some());
                follows || view.source.revision.is_some() || view.source.problem.is_some()
            })
        })
    }

    fn publish(&mut self, generation: i64, outcome: Result<Outcome, Problem>, sets: usize) {
        let (reason, message) = match &outcome {
            Ok(Outcome::Done) => (Reason::Generated, counted(sets, "set")),
            Ok(Outcome::Waiting(why)) => (Reason::Pending, why.clone()),
            Ok(Outcome::Held(HeldRemoval { id, sets })) => (
                Reason::PruneHeld,
                format!(
                    "removing {} needs `lockstep approve {} --generator --prune {id}`",
                    listed(sets, ", "),
                    self.key
                ),
            ),
            Err(problem) => (problem.reason, problem.message.clone()),
        };
        if !matches!(outcome, Ok(Outcome::Done | Outcome::Waiting(_)))
            && self.status.why().1 != message
        {
            tracing::warn!(generator = %self.key, %reason, message, "the generator is not ready");
        }
        let ready = UndatedCondition::new(
            ConditionType::Ready,
            reason == Reason::Generated,
            reason,
            message,
        );
        let status = SetGeneratorStatus {
            observed_generation: generation,
            conditions: vec![ready.dated(&self.status.conditions, generation, Timestamp::now())],
            sets,
            held_removal: if let Ok(Outcome::Held(hold)) = outcome {
                Some(hold)
            } else {
                None
            },
        };
        self.is_reported &= status == self.status;
        self.status = status;
        self.context
            .status
            .publish_generator(&self.key, Some(self.status.clone()));
    }

    async fn report_to_hub(&mut self) {
        self.is_reported = match &self.context.location {
            SpecLocation::Hub(hub) if !self.is_reported => {
                let written = hub
                    .put_status::<SetGeneratorSpec>(
                        &self.key,
                        ("name", &self.key.name),
                        &self.status,
                    )
                    .await;
                written
                    .inspect_err(|it| {
                        tracing::warn!(error = causes::chain(it), "cannot write to the hub");
                    })
                    .is_ok()
            }
            _ => true,
        };
    }
}
