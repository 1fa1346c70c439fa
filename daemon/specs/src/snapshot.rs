//! Everything that the daemon has been told to do, as one snapshot.
//!
//! A configuration folder or a hub produces it, and the controller cannot tell which.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use lockstep_api::{
    DataStore, NamespacedName, PlanExecutionStatus, Problem, Reason, RootSyncSet, SetGenerator,
    Source, SourceLocation, TargetCluster,
};
use lockstep_model::Account;

use crate::{
    kubeconfig::{KubeconfigText, OwnCluster},
    rules::{Rules, SpecRefusal},
};

/// Everything that the daemon has been told to do. An object that has not changed keeps its `Arc`
/// from one snapshot to the next.
///
/// Absence never asks for a deletion: a set or cluster that is no longer here is only let go. A set
/// that is to be cleaned up after stays, with [`RootSyncSet::is_deleting`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Specs {
    /// The sets to reconcile.
    pub sets: BTreeMap<NamespacedName, Arc<RootSyncSet>>,
    /// The clusters that they may select.
    pub clusters: BTreeMap<NamespacedName, Arc<TargetCluster>>,
    /// The generators, each as it is or with why it is refused. Their sets are among the others.
    pub generators: BTreeMap<NamespacedName, Result<Arc<SetGenerator>, SpecRefusal>>,
    /// The Secrets and ConfigMaps that they refer to.
    pub data: DataStore,
    /// The contents of each `kubeconfig.path` file, or why it cannot be read.
    pub kubeconfig_files: BTreeMap<PathBuf, Result<KubeconfigText, String>>,
    /// Sets that must not run. They are not in `sets`.
    pub refused_sets: BTreeMap<NamespacedName, SpecRefusal>,
    /// What a hub's status says of the triggers that have ended. One that ran nowhere has left no
    /// other trace, and must not run after a restart.
    pub finished_triggers: BTreeMap<NamespacedName, PlanExecutionStatus>,
    /// The cluster that `inCluster` means, where that is not the one of this pod.
    pub own_cluster: Option<OwnCluster>,
    /// What the operator forbids. [`connection`](crate::connection) fails for a cluster that breaks a rule.
    pub rules: Arc<Rules>,
    /// Why the newest configuration is not the one in use; empty when it is.
    pub problems: Vec<String>,
}

/// A cluster that a set selects and may use.
#[derive(Debug, Clone, Copy)]
pub struct SelectedCluster<'a> {
    /// The cluster.
    pub cluster: &'a Arc<TargetCluster>,
    /// The account that the set must act as, whatever it says, since it is in another namespace.
    pub granted_as: Option<&'a Account>,
}

impl Specs {
    /// The sets that `set` follows, the nearest first.
    pub fn followed_by(&self, set: &RootSyncSet) -> Result<Vec<&RootSyncSet>, Problem> {
        let mut chain = Vec::<&RootSyncSet>::new();
        while let Some(key) = chain.last().unwrap_or(&set).followed_set() {
            if key == set.key() || chain.iter().any(|it| it.key() == key) {
                let message = format!("source.follow forms a cycle through set {key}");
                return Err(Problem::new(Reason::DependencyCycle, message));
            }
            let missing = || {
                let message = format!(
                    "it follows set {key}, which does not exist, is refused or is in another shard"
                );
                Problem::new(Reason::SourceNotFound, message)
            };
            chain.push(self.sets.get(&key).ok_or_else(missing)?);
        }
        Ok(chain)
    }

    /// `set` with the repository of the set that it follows, unless it names one itself.
    pub fn with_source(&self, set: &Arc<RootSyncSet>) -> Result<Arc<RootSyncSet>, Problem> {
        let is_named = |it: &Source| it.location != SourceLocation::Inherited;
        let mut sources = self.followed_by(set)?.into_iter().map(|it| &it.spec.source);
        let mut set = Arc::clone(set);
        if let Some(source) = sources
            .find(|it| is_named(it))
            .filter(|_| !is_named(&set.spec.source))
        {
            let own = &mut Arc::make_mut(&mut set).spec.source;
            *own = Source {
                follow: own.follow.take(),
                ..source.clone()
            };
        }
        if let (Some(_), SourceLocation::Bucket(_) | SourceLocation::Directory(_)) =
            (&set.spec.source.follow, &set.spec.source.location)
        {
            let message = "source.follow needs earlier revisions, and a Bucket or a Directory source keeps none";
            return Err(Problem::new(Reason::InvalidSpec, message));
        }
        Ok(set)
    }

    /// The clusters that `set` may use, whether it selects them or not: those of its own namespace,
    /// and those that grant it access.
    pub fn clusters_open_to<'a>(
        &'a self,
        set: &RootSyncSet,
    ) -> impl Iterator<Item = SelectedCluster<'a>> {
        let namespace = &set.metadata.namespace;
        self.clusters.values().filter_map(move |cluster| {
            if cluster.metadata.namespace == *namespace {
                return Some(SelectedCluster {
                    cluster,
                    granted_as: None,
                });
            }
            let grant = cluster
                .spec
                .grants
                .iter()
                .find(|grant| *grant.from == **namespace)?;
            Some(SelectedCluster {
                cluster,
                granted_as: Some(&grant.service_account),
            })
        })
    }

    /// The clusters that `set` selects and may use, in order of their names.
    pub fn clusters_of<'a>(
        &'a self,
        set: &RootSyncSet,
    ) -> impl Iterator<Item = SelectedCluster<'a>> {
        self.clusters_open_to(set)
            .filter(|SelectedCluster { cluster, .. }| set.selects(cluster))
    }
}

impl Specs {
    /// Puts these specs under `rules`: sets that break one are refused, and clusters that do give
    /// no [`connection`](crate::connection).
    pub fn under(mut self, rules: &Arc<Rules>) -> Self {
        self.sets.retain(|key, set| {
            let Err(violation) = rules.check_set(set) else {
                return true;
            };
            // A set that has left its folder has no finalizer that waits for an answer.
            if set.is_deleting() && set.metadata.uid.is_none() {
                return false;
            }
            let (reason, generation) = (violation.reason(), set.metadata.generation);
            let refusal = SpecRefusal {
                reason,
                message: violation.to_string(),
                generation,
            };
            self.refused_sets.insert(key.clone(), refusal);
            false
        });
        Self {
            rules: Arc::clone(rules),
            ..self
        }
    }
}
