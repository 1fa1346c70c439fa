//! What is done with a release after its deployment: repairs, and plans on request.

use std::{sync::Arc, time::Instant};

use jiff::Timestamp;
use lockstep_api::PlanExecution;
use lockstep_model::{PlanRun, PlanTrigger, Policy, Record, Survivors};
use lockstep_sync::Report;

use super::{AppliedBuilds, DeployListener, DeployOptions, Deployer, policy_for};
use crate::{builder::BuiltRelease, plans::BuiltPlan, target_release::TargetRelease};

impl Deployer {
    /// The builds of the releases on the cluster.
    pub fn builds(&self) -> &AppliedBuilds {
        &self.builds
    }

    /// Takes in a release that is on the cluster, and has been built again.
    pub fn add_build(&mut self, release: &Arc<TargetRelease>) {
        self.builds.add(release);
    }

    /// The newest release on the cluster whose build is at hand.
    pub fn running(&self) -> Option<&Arc<TargetRelease>> {
        self.builds.newest(self.target.record())
    }

    /// Undoes what others changed, against the releases that the cluster runs.
    pub async fn repair(
        &mut self,
        options: DeployOptions<'_>,
        listener: &mut dyn DeployListener,
    ) -> Report {
        self.use_policy_of_running(options);
        let (started, members) = (Instant::now(), self.builds.members());
        let report = self.target.repair(&members, options.cancel).await;
        listener.synced(&report, started.elapsed());
        report
    }

    /// Lets the plans and hooks of releases run again where they have failed, and lets a release be
    /// written over the members of a lost inventory.
    pub async fn forget_failures(&mut self) -> lockstep_sync::Result<()> {
        let forget = |record: &mut Record| {
            record
                .plan_runs
                .retain(|run| run.manual || run.failure.is_none());
            if matches!(record.survivors(), Some(Survivors::Unknown { .. })) {
                record.open_gap(Survivors::Expendable);
            }
        };
        self.target.update_record(forget).await
    }

    /// Fails the runs that have not ended, and deletes their Jobs and those that failed runs have left.
    pub async fn cancel_plans(&mut self, options: DeployOptions<'_>) -> lockstep_sync::Result<()> {
        let request = options.cancel_request;
        for run in &self.target.record().plan_runs {
            if run.is_to_cancel(request) {
                self.jobs_of(&run.plan, options.policy)
                    .stop(&run.namespaces)
                    .await?;
            }
        }
        let cancel = |record: &mut Record| {
            let runs = record.plan_runs.iter_mut();
            runs.filter(|run| run.is_to_cancel(request))
                .for_each(|run| run.cancel(request, Timestamp::now()));
        };
        self.target.update_record(cancel).await
    }

    /// Runs a plan that a person has triggered, as built from `release`. The record has the outcome.
    pub async fn run_triggered(
        &mut self,
        execution: &PlanExecution,
        plan: &BuiltPlan,
        release: &BuiltRelease,
        options: DeployOptions<'_>,
        listener: &mut dyn DeployListener,
    ) {
        let (plans, trigger) = ([plan], PlanTrigger::Manual(execution.uid.to_string()));
        let policy = Arc::new(Policy {
            namespace: release.objects.namespace.clone(),
            ..Policy::clone(options.policy)
        });
        let run = self.run_plans(&plans, &trigger, options.under(&policy), listener);
        run.await.ok();
    }

    /// Records that a triggered plan has failed before its first step.
    pub async fn fail_triggered(
        &mut self,
        execution: &PlanExecution,
        why: String,
    ) -> lockstep_sync::Result<()> {
        let (trigger, now) = (
            PlanTrigger::Manual(execution.uid.to_string()),
            Timestamp::now(),
        );
        let run = PlanRun {
            finished_at: Some(now),
            failure: Some(why),
            ..trigger.begin(&execution.name, now)
        };
        self.target.update_record(|it| it.note_run(&run)).await
    }

    pub(super) fn use_policy_of_running(&mut self, options: DeployOptions<'_>) {
        let policy = policy_for(self.running().map(Arc::as_ref), options.policy);
        self.target.set_policy(policy);
    }
}
