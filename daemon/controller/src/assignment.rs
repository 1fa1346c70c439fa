//! What one set needs to know of the rest of the configuration.

use std::{collections::BTreeMap, sync::Arc};

use lockstep_api::{
    DataStore, FleetPolicy, NamespacedName, PlanExecutionStatus, Problem, RootSyncSet,
    TargetCluster,
};
use lockstep_decide::set::{dependencies, duplicates};
use lockstep_model::Account;
use lockstep_specs::{RuleViolation, SelectedCluster, Specs};

use crate::cluster::{ClusterClient, ClusterTask, KnownSets};

/// A set with its clusters.
#[derive(Debug, Clone)]
pub(crate) struct Assignment {
    pub(crate) set: Arc<RootSyncSet>,
    /// The Secrets and ConfigMaps that it may name.
    pub(crate) data: Arc<DataStore>,
    /// The clusters that it selects, and those that it has to leave.
    pub(crate) placements: Arc<BTreeMap<NamespacedName, Placement>>,
    /// Whether more clusters to leave may still turn up.
    pub(crate) listing: bool,
    /// The cycle of dependencies that it is part of.
    pub(crate) cycle: Option<Problem>,
    /// Why it cannot follow the set that it names.
    pub(crate) unfollowable: Option<Problem>,
    /// Whether another set follows it.
    pub(crate) is_followed: bool,
    /// What the hub's status last said of its triggered plan.
    pub(crate) reported_trigger: Option<PlanExecutionStatus>,
    pub(crate) fleet_policy: FleetPolicy,
}

/// A set's place on one cluster.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Placement {
    pub(crate) cluster: Arc<TargetCluster>,
    /// The client for it, or why the set cannot use it.
    pub(crate) client: Result<ClusterClient, Problem>,
    /// The account that a grant makes the set act as, whatever it says itself.
    pub(crate) granted_as: Option<Account>,
    /// Whether the set is being deleted, or no longer selects the cluster.
    pub(crate) leaving: bool,
    pub(crate) known_sets: KnownSets,
}

impl Assignment {
    pub(crate) fn new(
        set: &Arc<RootSyncSet>,
        specs: &Specs,
        data: &Arc<DataStore>,
        clusters: &BTreeMap<NamespacedName, ClusterTask>,
        (fleet_policy, is_followed): (&FleetPolicy, bool),
    ) -> Self {
        let key = set.key();
        let (mut placements, mut listing) = (BTreeMap::new(), false);
        for SelectedCluster {
            cluster,
            granted_as,
        } in specs.clusters_open_to(set)
        {
            let task = &clusters[&cluster.key()];
            listing |= task.known_sets.is_listing();
            let selected = set.selects(cluster);
            if selected {
                task.known_sets.add(&key);
            } else if !task.known_sets.contains(&key) {
                continue;
            }
            // The set as a whole may pass by a grant, and still have a cluster of its own to leave.
            let has_account = granted_as.is_some() || set.spec.apply.service_account_name.is_some();
            let client = if specs.rules.require_service_account && !has_account {
                let violation = RuleViolation::NoServiceAccount;
                Err(Problem::caused_by(violation.reason(), &violation))
            } else {
                task.client.clone()
            };
            let placement = Placement {
                cluster: cluster.clone(),
                client,
                granted_as: granted_as.cloned(),
                leaving: !selected || set.is_deleting(),
                known_sets: task.known_sets.clone(),
            };
            placements.insert(cluster.key(), placement);
        }
        stop_duplicates(&mut placements);
        let with_source = specs.with_source(set);
        Self {
            set: with_source.as_ref().unwrap_or(set).clone(),
            unfollowable: with_source.err(),
            is_followed,
            data: data.clone(),
            placements: Arc::new(placements),
            listing: listing && set.is_deleting(),
            cycle: dependencies::cycle(&key, &specs.sets),
            reported_trigger: specs.finished_triggers.get(&key).cloned(),
            fleet_policy: fleet_policy.clone(),
        }
    }
}

impl PartialEq for Assignment {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.data, &other.data)
            && (&self.unfollowable, self.is_followed) == (&other.unfollowable, other.is_followed)
            && (&self.set, &self.placements, self.listing, &self.cycle)
                == (&other.set, &other.placements, other.listing, &other.cycle)
    }
}

/// Stops or drops the placements whose addresses lead to one inventory.
fn stop_duplicates(placements: &mut BTreeMap<NamespacedName, Placement>) {
    let addresses = placements.iter().filter_map(|(key, placement)| {
        let address = placement.client.as_ref().ok()?.cluster.inventory_address();
        Some((address, key, placement.leaving))
    });
    for (key, problem) in duplicates::find(addresses) {
        match placements.get_mut(&key) {
            Some(placement) if !placement.leaving => placement.client = Err(problem),
            _ => drop(placements.remove(&key)),
        }
    }
}
