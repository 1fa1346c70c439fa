//! Takes a release to one cluster. The daemon and the command line differ only in who listens.

mod applied_builds;
mod check;
mod delete_hooks;
mod hand_over;
mod health_deadline;
mod listener;
mod maintain;
mod preview;
mod recovery;
mod removal;
mod render;
mod verify;
mod waves;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use lockstep_model::{Caution, ClockWatch, PlanTrigger, Policy, Record, ReleaseInfo};
use lockstep_sync::{Cluster, Desired, Error, PlanJobs, Reason, Report, SetId, Target};
use tokio_util::sync::CancellationToken;

use self::health_deadline::HealthDeadline;
pub use self::{
    applied_builds::AppliedBuilds,
    hand_over::Comparison,
    listener::DeployListener,
    removal::DeletionPlans,
    verify::{HealthVerdict, HealthWait},
};
use crate::{
    blueprint::Sealer,
    builder::BuiltRelease,
    plans::{BuiltPlan, DeployKind, HookPoint, PlanRunner, PlanStopped, RunLog},
    target_release::TargetRelease,
};

/// A release's id, and where it stands among its set's.
type ReleaseName<'a> = (&'a str, Option<Timestamp>);

/// Deploys the releases of one set to one cluster, and looks after them there.
#[derive(Debug)]
pub struct Deployer {
    target: Target,
    cluster: Cluster,
    set: SetId,
    /// Without one, a release is recorded without the means to build it again.
    sealer: Option<Sealer>,
    builds: AppliedBuilds,
    /// The last release with a chart whose hooks or plans were begun before it.
    pending: Option<Arc<TargetRelease>>,
    deadline: HealthDeadline,
    clock: ClockWatch,
}

/// How one operation of a [`Deployer`] is to go.
#[derive(Debug, Clone, Copy)]
pub struct DeployOptions<'a> {
    /// The set's policy. Its default namespace is taken from the release at hand instead.
    pub policy: &'a Arc<Policy>,
    /// Whether the cluster goes back to a release that it has run, so that rollback hooks run.
    pub is_rollback: bool,
    /// Where the release to deploy stands among its set's.
    pub order: Option<Timestamp>,
    /// Whether the set has a later release, which may have passed objects on to another set.
    pub is_overtaken: bool,
    /// Whether a wave reads since when the release has been healthy.
    pub soaks: bool,
    /// What to beware of if the inventory turns out to be lost.
    pub caution: Caution,
    /// The set's last request to cancel plans.
    pub cancel_request: Option<&'a str>,
    /// Once it fires, the writes in flight are finished and recorded, and no more are started. But a
    /// plan whose Job is at work goes on, and the release that it is for is then applied.
    pub cancel: &'a CancellationToken,
    /// Ends that too. It fires only together with `cancel`.
    pub stop: &'a CancellationToken,
}

impl<'a> DeployOptions<'a> {
    /// For a person's command, which `cancel` ends at once.
    pub fn of_command(policy: &'a Arc<Policy>, cancel: &'a CancellationToken) -> Self {
        Self {
            policy,
            is_rollback: false,
            order: None,
            is_overtaken: false,
            soaks: false,
            caution: Caution::default(),
            cancel_request: None,
            cancel,
            stop: cancel,
        }
    }

    fn under(self, policy: &'a Arc<Policy>) -> Self {
        Self { policy, ..self }
    }
}

/// How far [`Deployer::deploy`] got.
#[derive(Debug)]
pub enum Deployed {
    /// A plan or a hook did not succeed before the release was applied in full.
    Stopped(PlanStopped),
    /// The release was refused, or applied in full or in part.
    Synced {
        /// What was written, and what failed.
        report: Report,
        /// How well it works. There is none unless it is applied in full.
        verification: Option<Box<HealthVerdict>>,
    },
}

impl Deployer {
    /// Reads the inventory of `set`, which need not exist. Writes nothing.
    pub async fn open(
        cluster: &Cluster,
        set: SetId,
        policy: Arc<Policy>,
        sealer: Option<Sealer>,
    ) -> lockstep_sync::Result<Self> {
        let target = Target::open(cluster, set.clone(), policy).await?;
        Ok(Self::new(target, cluster, set, sealer))
    }

    /// Like [`Self::open`] with no request, for a set that is known to have no inventory.
    pub fn without_inventory(
        cluster: &Cluster,
        set: SetId,
        policy: Arc<Policy>,
        sealer: Option<Sealer>,
    ) -> Self {
        let target = Target::without_inventory(cluster, set.clone(), policy);
        Self::new(target, cluster, set, sealer)
    }

    fn new(target: Target, cluster: &Cluster, set: SetId, sealer: Option<Sealer>) -> Self {
        Self {
            target,
            cluster: cluster.clone(),
            set,
            sealer,
            builds: AppliedBuilds::default(),
            pending: None,
            deadline: HealthDeadline::default(),
            clock: ClockWatch::default(),
        }
    }

    /// Deploys `release` under the id `id`: check, plans and hooks before, apply, prune, health,
    /// plans and hooks after, record.
    ///
    /// The inventory tells what has been done, so another call goes on where this one ended.
    pub async fn deploy(
        &mut self,
        id: &str,
        release: &Arc<TargetRelease>,
        wait: HealthWait,
        options: DeployOptions<'_>,
        listener: &mut dyn DeployListener,
    ) -> Deployed {
        let mut desired = self.prepare((id, options.order), release, options.policy);
        if options.is_overtaken {
            let namespace = &release.objects.namespace;
            desired.objects = self
                .cluster
                .still_of(&self.set, &desired.objects, namespace);
        }
        let recover = Box::pin(async {
            self.target.make_temporary_namespace().await?;
            self.recover(release, &desired, options.caution).await
        });
        match options.cancel.run_until_cancelled(recover).await {
            None => return Deployed::Stopped(PlanStopped::Interrupted),
            Some(Err(error)) => return self.refused(vec![error], &desired, listener).await,
            Some(Ok(())) => {}
        }
        let kind = self.prepare_plans(release, options.policy, options.is_rollback);
        let record = self.target.record();
        let has_begun = record.is_current(release.digest());
        let before = release.plans.due(HookPoint::Before(kind), None);
        let has_waves = release.plans.has_any(HookPoint::During(kind));
        let has_plans = !has_begun && (has_waves || !before.is_empty());
        let mut crds = Report::default();
        if has_plans {
            let trigger = PlanTrigger::of_release(release.digest(), record);
            let check = Box::pin(self.refusals(release, &desired, kind, options.policy));
            match options.cancel.run_until_cancelled(check).await {
                None => return Deployed::Stopped(PlanStopped::Interrupted),
                Some(errors) if errors.is_empty() => {}
                Some(errors) => return self.refused(errors, &desired, listener).await,
            }
            crds = Box::pin(self.target.create_for_hooks(&desired, options.cancel)).await;
            if !crds.errors.is_empty() {
                return self.refused(crds.errors, &desired, listener).await;
            }
            self.pending = Some(release.clone());
            let policy = policy_for(Some(release), options.policy);
            let plans = self.run_plans(&before, &trigger, options.under(&policy), listener);
            if let Err(stopped) = plans.await {
                return Box::pin(self.stopped(stopped, release, options, listener)).await;
            }
        }

        self.builds.add(release);
        listener.syncing(&mut self.target);
        let started = Instant::now();
        let report = if has_plans || has_waves {
            match Box::pin(self.sync_with_hooks(release, &desired, options, listener)).await {
                Ok(report) => report,
                Err(stopped) => {
                    return Box::pin(self.stopped(stopped, release, options, listener)).await;
                }
            }
        } else {
            self.target.sync(&desired, options.cancel).await
        };
        let report = crds.followed_by(report);
        listener.synced(&report, started.elapsed());
        Box::pin(self.reseal(release)).await;
        Box::pin(self.record_delete_hooks(release, options.policy)).await;
        self.pending
            .take_if(|it| self.target.record().is_current(it.digest()));
        self.builds.keep_those_in(self.target.record());
        self.deadline
            .note_writes(report.changes().map(|it| &it.key), Timestamp::now());

        if waves::has_failed(&report) && self.target.record().is_current(release.digest()) {
            Box::pin(self.run_failure_hooks(release, options, listener)).await;
        }
        let is_whole = report.complete
            && report.errors.is_empty()
            && !report.not_reproducible.iter().any(|drift| drift.deleted);
        let verification = if is_whole && !options.cancel.is_cancelled() {
            Box::pin(self.verify(wait, options, listener))
                .await
                .map(Box::new)
        } else {
            None
        };
        Deployed::Synced {
            report,
            verification,
        }
    }

    /// Tells the other daemons on the cluster which of their members `release` declares, while it has to
    /// wait. They then let go of those, where they would prune them.
    pub async fn announce(
        &mut self,
        release: &Arc<BuiltRelease>,
        policy: &Arc<Policy>,
    ) -> lockstep_sync::Result<()> {
        if !self.target.has_foreign_neighbour() {
            return Ok(());
        }
        let desired = self.prepare(("", None), &TargetRelease::as_built(release), policy);
        self.target.await_owners(&desired).await
    }

    async fn refused(
        &mut self,
        mut errors: Vec<Error>,
        desired: &Desired,
        listener: &mut dyn DeployListener,
    ) -> Deployed {
        if errors
            .iter()
            .any(|it| it.reason() == Reason::OwnershipConflict)
        {
            errors.extend(Box::pin(self.target.await_owners(desired)).await.err());
        }
        let report = Report {
            errors,
            ..Report::default()
        };
        listener.synced(&report, Duration::ZERO);
        let verification = None;
        Deployed::Synced {
            report,
            verification,
        }
    }

    fn jobs_of<'a>(&'a self, plan: &'a str, policy: &'a Policy) -> PlanJobs<'a> {
        PlanJobs {
            cluster: &self.cluster,
            set: &self.set,
            policy,
            plan,
        }
    }

    /// The set on its cluster: its record, its members and their health.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The same, to wait for its changes or to edit its record.
    pub fn target_mut(&mut self) -> &mut Target {
        &mut self.target
    }

    /// What an inventory keeps of `release`, with the means to build it again.
    pub fn sealed(&self, (id, order): ReleaseName<'_>, release: &BuiltRelease) -> ReleaseInfo {
        let blueprint = &release.blueprint;
        let mut info = ReleaseInfo {
            id: id.to_owned(),
            input_digest: release.digest.clone(),
            revision: blueprint.revision.clone(),
            version: blueprint.version.clone(),
            images: blueprint.spec.images().to_vec(),
            order,
            sealed_blueprint: None,
            charts: Vec::new(),
        };
        info.sealed_blueprint = self
            .sealer
            .as_ref()
            .and_then(|it| it.seal(&info, blueprint));
        info
    }

    /// Sets the policy for `release`, and gives it as the `sync` crate takes it.
    fn prepare(
        &mut self,
        name: ReleaseName<'_>,
        release: &TargetRelease,
        policy: &Arc<Policy>,
    ) -> Desired {
        self.target.set_policy(policy_for(Some(release), policy));
        let info = ReleaseInfo {
            charts: release.charts.clone(),
            ..self.sealed(name, &release.built)
        };
        Desired {
            objects: release.objects.members.clone(),
            non_members: release.non_members().cloned().collect(),
            concealed: release.objects.concealed.clone(),
            release: info,
            may_vary: !release.objects.charts().is_empty() || release.objects.are_from_function(),
            shared_crds: release.objects.shared_crds(),
            inherited: release.inherited.clone(),
            last_wave: None,
        }
    }

    /// Tells how `release` comes to the cluster, and so which of its plans run.
    fn prepare_plans(
        &mut self,
        release: &TargetRelease,
        policy: &Arc<Policy>,
        is_rollback: bool,
    ) -> DeployKind {
        let kind = DeployKind::of(release.digest(), self.target.record(), is_rollback);
        let mut policy = policy_for(Some(release), policy);
        // The release is healthy only once what follows it has succeeded too.
        if release.plans.has_any(HookPoint::After(kind)) {
            Arc::make_mut(&mut policy).awaits_plans = true;
        }
        self.target.set_policy(policy);
        kind
    }

    /// Runs `plans` in order, up to the first that does not succeed. The policy's namespace is theirs.
    async fn run_plans(
        &mut self,
        plans: &[&BuiltPlan],
        trigger: &PlanTrigger,
        options: DeployOptions<'_>,
        listener: &mut dyn DeployListener,
    ) -> Result<(), PlanStopped> {
        for plan in plans {
            let runner = PlanRunner {
                plan,
                trigger,
                jobs: PlanJobs {
                    cluster: &self.cluster,
                    set: &self.set,
                    policy: options.policy,
                    plan: &plan.name,
                },
                cancel_request: options.cancel_request,
                cancel: options.cancel,
                stop: options.stop,
            };
            let earlier = self.target.record().run_of(&plan.name, trigger);
            if earlier.is_none_or(|run| run.finished_at.is_none()) {
                listener.plan_running(&plan.name);
            }
            let log = RunLog {
                target: (*trigger != PlanTrigger::AfterDeletion).then_some(&mut self.target),
                on_change: &mut |record: &Arc<Record>| listener.recorded(record),
            };
            Box::pin(runner.run(log)).await?;
        }
        Ok(())
    }
}

/// The objects of a release keep the default namespace that they were built for.
fn policy_for(release: Option<&TargetRelease>, policy: &Arc<Policy>) -> Arc<Policy> {
    let mut policy = Arc::clone(policy);
    let namespace = release.map(|it| &it.objects.namespace);
    if let Some(namespace) = namespace.filter(|it| **it != policy.namespace) {
        Arc::make_mut(&mut policy).namespace.clone_from(namespace);
    }
    policy
}
