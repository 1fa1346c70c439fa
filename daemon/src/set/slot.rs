//! A set's side of one target: its task, its claim on the cluster, and its view.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use lockstep_sync::{Claim, PlanRun, Policy};
use tokio::sync::Notify;

use super::{
    builds::Want,
    policy::policy,
    steer::Course,
    view::{Situation, Tracker},
};
use crate::{
    api::{Key, PlanExecution, TargetCluster},
    board::{Problem, TargetView},
    build::{BuildError, Recipe},
    causes,
    fleet::{Assignment, Context, Placement, twins},
    rollout::Member,
    target::{Directive, Observed, Orders, Site, Standing, TargetTask},
};

pub(super) struct Slot {
    placement: Placement,
    recipe: Result<Recipe, Problem>,
    policy: Arc<Policy>,
    /// What is paused, if anything is.
    paused: Option<&'static str>,
    /// The input digest that the task was last told to run.
    ordered: Option<String>,
    /// There is none without a line to the cluster.
    task: Option<(Site, TargetTask)>,
    claim: Option<Stake>,
    observed: Arc<Observed>,
    /// Set while another of the set's clusters turns out to have the same inventory.
    twin: Option<Problem>,
    /// Since when the cluster has been out of reach while the set tries to leave it.
    stranded_since: Option<Timestamp>,
    tracker: Tracker,
    gone: bool,
}

/// What the other sets on the cluster have been told.
struct Stake {
    source: String,
    claim: Claim,
    told: Declared,
}

#[derive(PartialEq)]
enum Declared {
    Building,
    Failed,
    Built { revision: String, digest: String },
}

impl Slot {
    /// The slot for `placement`, which keeps the task of `old` unless the line is another.
    pub(super) fn update(
        old: Option<Self>,
        placement: &Placement,
        recipe: Result<Recipe, BuildError>,
        assignment: &Assignment,
        context: &Arc<Context>,
        news: &Arc<Notify>,
    ) -> Self {
        let set = &assignment.set;
        let recipe = recipe.map_err(|error| Problem::new(error.reason(), causes::chain(&error)));
        let namespace = recipe
            .as_ref()
            .map_or(&*set.spec.apply.namespace, Recipe::namespace);
        let policy = Arc::new(policy(
            set,
            placement.granted_as.as_ref(),
            namespace,
            &context.protected_namespaces,
        ));
        let paused = set.spec.paused.then_some("the set is paused");
        let paused = paused.or(placement
            .cluster
            .spec
            .paused
            .then_some("the cluster is paused"));
        let tracker = match old {
            Some(old) if old.placement.line == placement.line => {
                return Self {
                    placement: placement.clone(),
                    recipe,
                    policy,
                    paused,
                    ..old
                };
            }
            Some(old) => old.tracker,
            None => Tracker::new(placement.cluster.key(), context.metrics.clone()),
        };
        let mut slot = Self {
            placement: placement.clone(),
            recipe,
            policy,
            paused,
            ordered: None,
            task: None,
            claim: None,
            observed: Arc::default(),
            twin: None,
            stranded_since: None,
            tracker,
            gone: false,
        };
        slot.task = placement.line.as_ref().ok().map(|line| {
            let (cluster, engine) = (placement.cluster.key(), line.cluster.clone());
            let site = Site {
                context: context.clone(),
                set: set.key(),
                cluster,
                engine,
            };
            let orders = slot.orders(Directive::Wait, assignment);
            // Leaving writes nothing that would show up a wrong answer, so it reads for itself.
            let asks = !placement.leaving;
            let vacancy = asks.then(|| line.roll_call.ask(site.set_id())).flatten();
            let task = TargetTask::spawn(site.clone(), orders, vacancy, news.clone());
            (site, task)
        });
        slot
    }

    pub(super) fn site(&self) -> Option<&Site> {
        self.task.as_ref().map(|(site, _)| site)
    }

    pub(super) fn cluster(&self) -> &Arc<TargetCluster> {
        &self.placement.cluster
    }

    pub(super) fn recipe(&self) -> &Result<Recipe, Problem> {
        &self.recipe
    }

    pub(super) fn observed(&self) -> &Observed {
        &self.observed
    }

    /// Its run of the trigger `uid`.
    pub(super) fn manual_run(&self, uid: &str) -> Option<&PlanRun> {
        self.observed
            .record
            .as_ref()?
            .plan_runs
            .iter()
            .find(|run| run.manual && run.trigger == uid)
    }

    pub(super) fn is_leaving(&self) -> bool {
        self.placement.leaving
    }

    /// Whether its inventory has been read, or cannot be.
    pub(super) fn has_reported(&self) -> bool {
        self.task.is_none() || self.observed.has_reported()
    }

    /// Why no task can work here.
    fn obstacle(&self) -> Option<&Problem> {
        self.placement.line.as_ref().err().or(self.twin.as_ref())
    }

    /// Takes what the task has seen, so that one pass decides from one state.
    pub(super) fn observe(&mut self, now: Timestamp) {
        if let Some((_, task)) = &self.task {
            self.observed = task.observed();
        }
        let stranded =
            self.is_leaving() && (self.task.is_none() || self.observed.unreachable.is_some());
        self.stranded_since = stranded.then(|| self.stranded_since.unwrap_or(now));
    }

    /// When a cluster that does not answer stops holding up the set's departure.
    pub(super) fn gives_up_at(&self) -> Option<Timestamp> {
        self.stranded_since?
            .checked_add(self.policy.timeout.max(Duration::from_secs(1)))
            .ok()
    }

    /// Tells the other sets on the cluster what this one declares.
    pub(super) fn stake(&mut self, source: &str, want: &Want, building: bool) {
        let Some((site, _)) = self.task.as_ref().filter(|_| !self.is_leaving()) else {
            self.claim = None;
            return;
        };
        self.claim.take_if(|stake| stake.source != source);
        let stake = self.claim.get_or_insert_with(|| Stake {
            source: source.to_owned(),
            claim: site.engine.claim(&site.set_id(), source),
            told: Declared::Building,
        });
        let declared = match want {
            Want::Release(release) if !building => Declared::Built {
                revision: release.product.blueprint.revision.clone(),
                digest: release.digest().to_owned(),
            },
            Want::Broken(_) if !building => Declared::Failed,
            _ => Declared::Building,
        };
        match (&declared, want) {
            _ if declared == stake.told => {}
            (Declared::Built { revision, .. }, Want::Release(release)) => {
                let built = &release.product.built;
                stake
                    .claim
                    .built(revision, &built.objects, &built.namespace);
            }
            (Declared::Failed, _) => stake.claim.failed(),
            _ => stake.claim.building(),
        }
        stake.told = declared;
    }

    /// The target as the rollout sees it.
    pub(super) fn member<'a>(&'a self, key: &'a Key, want: &'a Want) -> Member<'a> {
        let digest = match want {
            Want::Release(release) => Some(release.digest()),
            Want::Unknown | Want::Broken(_) => None,
        };
        let failed = |problem: &Problem| Standing::Failed {
            problem: problem.clone(),
            conclusive: false,
        };
        let standing = match (self.obstacle(), &self.observed.unreachable, want) {
            (Some(problem), ..) | (_, Some(problem), _) => Standing::Unreachable(problem.clone()),
            (.., Want::Unknown) => Standing::Unknown,
            (.., Want::Broken(problem)) => failed(problem),
            (.., Want::Release(release)) => self.observed.standing(release.digest()),
        };
        let ordered = self.ordered.as_deref() == digest && self.paused.is_none();
        Member {
            cluster: key,
            labels: &self.placement.cluster.metadata.labels,
            digest,
            standing,
            started: digest.is_some_and(|digest| self.observed.has_started(digest, ordered)),
            record: self.observed.record.as_deref(),
            paused: self.paused.is_some(),
            awaits: None,
        }
    }

    /// Gives the task its orders, and brings the view up to date.
    pub(super) fn steer(
        &mut self,
        course: &Course,
        trigger: Option<&PlanExecution>,
        assignment: &Assignment,
        now: Timestamp,
    ) {
        self.ordered = match &course.directive {
            Directive::Run(release) => Some(release.digest().to_owned()),
            _ => None,
        };
        if let Some((_, task)) = &self.task {
            task.order(Orders {
                trigger: trigger.cloned(),
                ..self.orders(course.directive.clone(), assignment)
            });
        }
        let abandoned = self.gives_up_at().is_some_and(|moment| moment <= now);
        if abandoned && !self.gone {
            let (set, cluster) = (assignment.set.key(), &self.placement.cluster.metadata.name);
            tracing::warn!(%set, cluster, "cluster does not answer, so the set's objects stay on it");
        }
        let was_gone = self.gone;
        self.gone = self.is_leaving() && (self.observed.left || abandoned || self.twin.is_some());
        if self.gone && !was_gone && !abandoned {
            self.placement.vacate(&assignment.set.key());
        }
        let obstacle = self.obstacle().cloned();
        let situation = Situation {
            course,
            observed: &self.observed,
            obstacle: obstacle.as_ref(),
            paused: self.paused,
            leaving: self.placement.leaving,
        };
        self.tracker.update(&situation, now);
    }

    fn orders(&self, directive: Directive, assignment: &Assignment) -> Orders {
        let set = &assignment.set;
        Orders {
            directive,
            policy: self.policy.clone(),
            paused: self.paused.is_some() || self.twin.is_some(),
            soaks: set
                .spec
                .rollout
                .waves
                .iter()
                .any(|wave| !wave.soak.get().is_zero()),
            plans: set.spec.plans.clone(),
            trigger: None,
            sync_request: set.sync_request().map(str::to_owned),
            secrets: assignment.secrets.clone(),
        }
    }

    /// There is none once the set has left the cluster.
    pub(super) fn view(&self) -> Option<Arc<TargetView>> {
        (!self.gone).then(|| self.tracker.view())
    }

    pub(super) async fn finished(self) {
        if let Some((_, task)) = self.task {
            task.finished().await;
        }
    }
}

/// Stops the targets that reach one inventory by different addresses, which only its UID shows.
pub(super) fn find_twins(slots: &mut BTreeMap<Key, Slot>) {
    let uids = slots.iter().filter_map(|(key, slot)| {
        Some((
            slot.observed.inventory_uid.as_ref()?,
            key,
            slot.is_leaving(),
        ))
    });
    let mut problems = twins::separate(uids);
    for (key, slot) in slots {
        slot.twin = problems.remove(key);
    }
}
