//! A release whose objects another tool has deployed: how they differ, and how they become members.

use std::sync::Arc;

use lockstep_api::listed;
use lockstep_model::{Adopt, Policy};
use lockstep_sync::{Action, Diff, Error, ErrorClass, Report};
use tokio_util::sync::CancellationToken;

use super::{DeployOptions, Deployer, policy_for};
use crate::{builder::BuiltRelease, error::BuildError, target_release::TargetRelease};

/// How a cluster differs from a release, but for who owns the objects.
#[derive(Debug)]
pub struct Comparison {
    /// The release as the cluster would get it.
    pub release: Arc<TargetRelease>,
    /// A line for each object that a sync would change or fail at. No value is in it.
    pub differences: Vec<String>,
}

impl Deployer {
    /// Compares by the server's dry runs. Writes nothing.
    pub async fn compare(
        &mut self,
        built: &Arc<BuiltRelease>,
        policy: &Policy,
    ) -> Result<Comparison, BuildError> {
        let (policy, cancel) = (adopting(policy), CancellationToken::new());
        let release = self
            .render(built, DeployOptions::of_command(&policy, &cancel))
            .await?;
        let desired = self.prepare(("", None), &release, &policy);
        let Diff { report, patches } = self.target.diff(&desired, str::to_owned).await;
        let is_outage = |it: &&Error| it.class() == ErrorClass::Unreachable;
        if let Some(error) = report.errors.iter().find(is_outage) {
            return Err(error.clone().into());
        }
        let changed = patches.iter().filter_map(|patch| {
            let key = &patch.outcome.key;
            match patch.outcome.action {
                Action::Created => Some(format!("{key} is missing")),
                Action::Recreated => Some(format!("{key} would be recreated")),
                _ if patch.fields.is_empty() => None,
                _ => Some(format!("{key} differs at {}", listed(&patch.fields, ", "))),
            }
        });
        let pruned = report
            .outcomes
            .iter()
            .filter(|it| it.action == Action::Pruned);
        let pruned = pruned
            .map(|it| &it.key)
            .chain(report.hold.iter().flat_map(|it| &it.objects));
        let differences = changed
            .chain(pruned.map(|key| format!("{key} would be deleted")))
            .chain(report.errors.iter().map(ToString::to_string));
        let differences = differences
            .map(|it| release.objects.secrets.redact(&it))
            .collect();
        Ok(Comparison {
            release,
            differences,
        })
    }

    /// Makes the objects members of `release`, as if it had been deployed: no hook or plan runs for
    /// it, now or later. Whether it is healthy is left to the daemon.
    pub async fn adopt(
        &mut self,
        id: &str,
        release: &Arc<TargetRelease>,
        policy: &Arc<Policy>,
        cancel: &CancellationToken,
    ) -> Report {
        let desired = self.prepare((id, None), release, policy);
        self.target.set_policy(Arc::new(Policy {
            wait: false,
            awaits_plans: true,
            ..Arc::unwrap_or_clone(policy_for(Some(release), &adopting(policy)))
        }));
        self.target.assume_deployed(release.digest());
        let report = self.target.sync(&desired, cancel).await;
        self.record_delete_hooks(release, policy).await;
        report
    }
}

fn adopting(policy: &Policy) -> Arc<Policy> {
    Arc::new(Policy {
        adopt: Adopt::Always,
        ..policy.clone()
    })
}
