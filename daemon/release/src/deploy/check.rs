//! Checks a release before its plans and hooks, so that no migration runs for one that is refused.

use std::{collections::HashSet, sync::Arc};

use lockstep_model::{ObjectKey, Policy, Validation};
use lockstep_sync::{Desired, Error, Reason};

use super::{Deployer, policy_for};
use crate::{plans::DeployKind, target_release::TargetRelease};

/// The server's own groups that have a dot, as a CRD's does. A plan may make a CRD itself valid, by
/// moving its objects to another version.
const BUILT_IN_GROUPS: [&str; 9] = [
    "admissionregistration.k8s.io",
    "apiregistration.k8s.io",
    "coordination.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "rbac.authorization.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

impl Deployer {
    /// Why the sync or a step will refuse a release, whatever the plans before it do.
    pub(super) async fn refusals(
        &mut self,
        release: &TargetRelease,
        desired: &Desired,
        kind: DeployKind,
        policy: &Arc<Policy>,
    ) -> Vec<Error> {
        let mut errors = self.try_members(desired, policy.validation).await;
        // A missing kind keeps all the rest from being tried.
        let lacking = errors
            .iter()
            .filter(|it| it.reason() == Reason::UnknownKind);
        let lacking: HashSet<_> = lacking.filter_map(|it| Some(&it.object()?.kind)).collect();
        if !lacking.is_empty() {
            let objects = desired.objects.iter();
            let objects = objects.filter(|it| !lacking.contains(&it.key().kind));
            let rest = Desired {
                objects: objects.cloned().collect(),
                ..desired.clone()
            };
            errors = self.try_members(&rest, policy.validation).await;
            errors.retain(|error| error.reason() != Reason::BadDependency);
        }
        let policy = policy_for(Some(release), policy);
        for point in kind.points() {
            for plan in release.plans.possible(point).collect::<Vec<_>>() {
                errors.extend(plan.refusals(self.jobs_of(&plan.name, &policy)).await);
            }
        }
        errors.retain(|error| !plan_may_cure(error));
        errors
    }

    async fn try_members(&mut self, desired: &Desired, validation: Validation) -> Vec<Error> {
        if validation == Validation::None {
            self.target.plan(desired).await.errors().cloned().collect()
        } else {
            self.target.dry_run(desired).await.errors
        }
    }
}

/// Plans delete what cannot be changed, and install namespaces, CRDs and webhooks.
fn plan_may_cure(error: &Error) -> bool {
    match error.reason() {
        Reason::Immutable
        | Reason::MissingPrerequisite
        | Reason::UnknownKind
        | Reason::DiscoveryFailed
        | Reason::ServerError
        | Reason::Terminating
        | Reason::DependencyNotReady
        | Reason::HealthUnknown
        | Reason::Unhealthy => true,
        Reason::Invalid => error.object().is_some_and(|key| !has_fixed_schema(key)),
        Reason::Unreachable
        | Reason::Unauthorized
        | Reason::Forbidden
        | Reason::Denied
        | Reason::Duplicate
        | Reason::OutOfScope
        | Reason::BadDependency
        | Reason::OwnershipConflict
        | Reason::InventoryDamaged
        | Reason::InventoryTooNew
        | Reason::InventoryConflict
        | Reason::InventoryLost
        | Reason::InvalidPolicy
        | Reason::Paused => false,
    }
}

fn has_fixed_schema(key: &ObjectKey) -> bool {
    let group = key.kind.group.as_str();
    !group.contains('.') || BUILT_IN_GROUPS.contains(&group)
}
