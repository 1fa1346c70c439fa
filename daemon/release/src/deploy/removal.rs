//! Takes a set off a cluster, with the plans and hooks for that.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use lockstep_model::{DeleteHooks, PlanTrigger, Policy, RemovalMode};
use lockstep_sync::{Object, Report};

use super::{DeployListener, DeployOptions, Deployer, policy_for};
use crate::{
    objects::Hook,
    plans::{HookPoint, PlanStopped, ReleasePlans},
    target_release::TargetRelease,
};

/// What runs when a set is deleted, and under which policy.
#[derive(Debug)]
pub struct DeletionPlans {
    plans: Arc<ReleasePlans>,
    policy: Arc<Policy>,
    /// Whether somebody will see a failure, and can try again.
    is_attended: bool,
}

impl DeletionPlans {
    /// Those of the last release. If one fails, the set leaves its objects behind.
    pub fn of_release(last: &TargetRelease, policy: &Arc<Policy>) -> Self {
        Self {
            plans: last.plans.clone(),
            policy: policy_for(Some(last), policy),
            is_attended: false,
        }
    }

    /// The hooks that an inventory keeps, for a person's command. If one fails, the set stays. There
    /// are none if they were too large to keep.
    pub fn of_record(kept: &DeleteHooks, policy: &Policy) -> Option<Self> {
        let numbered = kept.manifests.as_ref()?.iter().zip(1..);
        let objects =
            numbered.flat_map(|(json, at)| Object::new(json, format!("delete hook {at}")));
        let hooks: Vec<_> = objects.filter_map(Hook::of).collect();
        Some(Self {
            plans: ReleasePlans::of_delete_hooks(&hooks, &[]).into(),
            policy: Arc::new(Policy {
                namespace: kept.namespace.clone(),
                account: kept.account.clone(),
                scope: kept.scope,
                ..policy.clone()
            }),
            is_attended: true,
        })
    }
}

impl Deployer {
    /// Takes the set off the cluster, unless one of `last` stops that.
    pub async fn remove(
        &mut self,
        mut removal: RemovalMode,
        mut last: Option<&DeletionPlans>,
        options: DeployOptions<'_>,
        listener: &mut dyn DeployListener,
    ) -> Result<Report, PlanStopped> {
        if last.is_some() && removal != RemovalMode::Orphan {
            self.use_policy_of_running(options);
            let heirs = Box::pin(self.target.await_heirs(removal, options.cancel));
            if let Some(report) = heirs.await {
                listener.synced(&report, Duration::ZERO);
                return Ok(report);
            }
            // The application lives on under another set, and must not be uninstalled.
            last.take_if(|_| self.target.record().handed_over);
        }
        if let Some(last) = last {
            let mut plans = last.plans.due(HookPoint::Cleanup, None);
            if removal != RemovalMode::Orphan {
                plans.extend(last.plans.due(HookPoint::BeforeDeletion, None));
            }
            let record = self.target.record();
            let digest = record.current().map_or("", |it| &it.release.input_digest);
            let trigger = PlanTrigger::of_release(digest, record);
            let run = self.run_plans(&plans, &trigger, options.under(&last.policy), listener);
            match run.await {
                // It may have been the last backup. This way nothing is lost, and nothing is stuck.
                Err(PlanStopped::Failed(failure)) if !last.is_attended => {
                    listener.cleanup_failed(&failure);
                    removal = RemovalMode::Orphan;
                }
                outcome => outcome?,
            }
        }
        self.use_policy_of_running(options);
        listener.syncing(&mut self.target);
        let started = Instant::now();
        let report = self.target.remove(removal, options.cancel).await;
        listener.synced(&report, started.elapsed());
        if let Some(last) = last.filter(|_| report.complete && removal != RemovalMode::Orphan) {
            let (plans, options) = (
                last.plans.due(HookPoint::AfterDeletion, None),
                options.under(&last.policy),
            );
            let run = self.run_plans(&plans, &PlanTrigger::AfterDeletion, options, listener);
            // The set is gone, whatever becomes of them.
            run.await.or_else(|stopped| {
                if last.is_attended {
                    Err(stopped)
                } else {
                    Ok(())
                }
            })?;
        }
        Ok(report)
    }
}
