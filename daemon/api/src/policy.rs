//! From a set's spec to how it is synced on one cluster.

use std::sync::Arc;

use lockstep_model::{Account, Approvals, CompiledRule, DeletionPolicy, Policy, RemovalMode};

use crate::{ApprovalSubject, RootSyncSet};

/// What the daemon's flags add to the policy of every set.
#[derive(Debug, Clone, Default)]
pub struct FleetPolicy {
    /// Namespaces in which a set of `scope: Namespace` prunes nothing.
    pub protected_namespaces: Vec<String>,
    /// The health rules that come after a set's own.
    pub health_rules: Arc<[CompiledRule]>,
}

impl RootSyncSet {
    /// Its policy on the TargetCluster `cluster`, where `apply.namespace` comes out as `namespace`.
    pub fn policy(
        &self,
        cluster: &str,
        granted_as: Option<&Account>,
        namespace: &str,
        fleet: &FleetPolicy,
    ) -> Policy {
        let apply = &self.spec.apply;
        let own_account = apply.service_account_name.as_ref().map(|name| Account {
            namespace: apply
                .service_account_namespace
                .as_deref()
                .unwrap_or(namespace)
                .to_owned(),
            name: name.to_string(),
        });
        let approved = self.approved(&ApprovalSubject::Prune).map(str::to_owned);
        let pauses = self.spec.pauses.iter().filter(|it| it.is_on(cluster));
        Policy {
            namespace: namespace.to_owned(),
            create_namespace: apply.create_namespace && !apply.temporary_namespace,
            temporary_namespace: apply.temporary_namespace,
            scope: apply.scope,
            selector: apply.selector.as_ref().map(Into::into).unwrap_or_default(),
            account: granted_as.cloned().or(own_account),
            validation: apply.validation,
            adopt: apply.adopt,
            recreate: apply.recreate,
            drift: apply.drift,
            ignore: apply.ignore.clone(),
            paused: pauses.filter_map(|it| it.object.clone()).collect(),
            update_chart_crds: apply.update_chart_crds.unwrap_or(true),
            wait: apply.wait,
            awaits_plans: false,
            health: apply.health.clone(),
            fleet_health: Arc::clone(&fleet.health_rules),
            timeout: apply.timeout.get(),
            prune: self.spec.prune.clone(),
            approvals: Approvals::Ids(approved.collect()),
            protected_namespaces: fleet.protected_namespaces.clone(),
        }
    }

    /// What becomes of its objects on a cluster that it leaves.
    pub fn removal(&self) -> RemovalMode {
        match self.spec.deletion_policy {
            DeletionPolicy::Orphan => RemovalMode::Orphan,
            DeletionPolicy::Delete if self.is_deleting() => RemovalMode::DeleteSet,
            DeletionPolicy::Delete => RemovalMode::LeaveCluster,
        }
    }
}
