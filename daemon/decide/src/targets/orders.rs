//! What a set asks of one of its targets.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use lockstep_api::{NamespacedName, Plan, PlanExecution, Reason, TargetCluster, Text};
use lockstep_model::{Caution, Policy, Rejection, ReleaseInfo, RemovalMode};

use super::{note::Note, release::Release};

/// What a set asks of one of its targets.
#[derive(Debug, Clone, PartialEq)]
pub struct Orders<R> {
    /// What to reach.
    pub goal: Goal<R>,
    /// How. The default namespace is taken from the release at hand instead.
    pub policy: Arc<Policy>,
    /// Whether every write is forbidden, whatever the goal.
    pub paused: bool,
    /// What to compare the cluster with, for a set that is a shadow. It is paused too.
    pub shadow: Option<Shadow<R>>,
    /// Whether a wave depends on how long the target has been healthy.
    pub soaks: bool,
    /// The set's plans as they are now.
    pub plans: Vec<Plan>,
    /// The plan that a person wants run.
    pub trigger: Option<PlanExecution>,
    /// Each new value asks for another try at once.
    pub sync_request: Option<String>,
    /// Each new value asks for the plans that are running to be stopped.
    pub cancel_request: Option<String>,
    /// What the inventory is to say before any other work is done.
    pub notes: Vec<Note<R>>,
    /// Whether the set has a newer release, which differs here from that of the goal.
    pub is_overtaken: bool,
    /// Why the goal is not the wanted release.
    pub held: Option<Reason>,
    /// The release that a person has pinned, and those that people have rejected.
    pub recalls: Vec<Text>,
    /// The wanted release, while the target has to wait for it.
    pub awaited: Option<R>,
    /// What to beware of if the inventory turns out to be lost.
    pub caution: Caution,
}

/// What a shadow would deploy.
#[derive(Debug, Clone, PartialEq)]
pub struct Shadow<R> {
    /// The wanted release.
    pub release: R,
    /// How often to compare. No watch tells of changes to objects that are not members.
    pub interval: Duration,
}

/// What a target is to reach.
#[derive(Debug, Clone, PartialEq)]
pub enum Goal<R> {
    /// Nothing is decided yet, and will be shortly.
    Wait,
    /// Keep the release that the inventory names, and repair drift against it.
    Stay,
    /// Deploy this release, and keep it.
    Deploy(R),
    /// Deploy an earlier release, and keep it.
    Restore(Arc<Restore>),
    /// Let go of the objects, or delete them, and remove the inventory.
    Leave {
        /// What becomes of the objects.
        removal: RemovalMode,
        /// Whether the set is being deleted, so that its plans for that run first.
        deleted: bool,
    },
}

/// An earlier release to deploy in place of the wanted one.
#[derive(Debug, PartialEq)]
pub struct Restore {
    /// The release.
    pub release: StoredRelease,
    /// What to note in the inventory first.
    pub rejection: Option<Rejection>,
}

/// A release that the inventory on one of a set's clusters keeps, for that cluster or another.
#[derive(Debug, Clone)]
pub struct StoredRelease {
    /// The cluster whose inventory has it.
    pub holder: NamespacedName,
    /// The release, with its sealed blueprint.
    pub info: ReleaseInfo,
    /// The cluster to build it for, if that is not the holder.
    pub borrower: Option<Arc<TargetCluster>>,
    /// A release of the borrower's own, whose labels and variables stand in for its present ones.
    pub variables_from: Option<ReleaseInfo>,
}

impl StoredRelease {
    /// A release for the cluster that holds it.
    pub fn own(cluster: &NamespacedName, info: &ReleaseInfo) -> Self {
        Self {
            holder: cluster.clone(),
            info: info.clone(),
            borrower: None,
            variables_from: None,
        }
    }

    pub(crate) fn borrowed(
        holder: &NamespacedName,
        info: &ReleaseInfo,
        by: &Arc<TargetCluster>,
    ) -> Self {
        Self {
            borrower: Some(by.clone()),
            ..Self::own(holder, info)
        }
    }
}

/// The sealed text is left out, as it differs each time that the same release is recorded.
impl PartialEq for StoredRelease {
    fn eq(&self, other: &Self) -> bool {
        (&self.info.id, &self.info.input_digest) == (&other.info.id, &other.info.input_digest)
            && (&self.borrower, &self.variables_from) == (&other.borrower, &other.variables_from)
    }
}

impl<R: Release> Goal<R> {
    /// The wanted release, if that is the goal.
    pub fn release(&self) -> Option<&R> {
        match self {
            Self::Deploy(release) => Some(release),
            _ => None,
        }
    }

    /// Where its release stands among the set's.
    pub fn order(&self) -> Option<Timestamp> {
        match self {
            Self::Deploy(release) => release.order(),
            Self::Restore(restore) => restore.release.info.order,
            _ => None,
        }
    }

    /// Whether it takes a cluster back to a release that it has run itself.
    pub fn is_rollback(&self) -> bool {
        matches!(self, Self::Restore(restore) if restore.release.borrower.is_none())
    }

    /// Whether reaching one of the two reaches the other.
    pub(super) fn is_same_work(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Deploy(one), Self::Deploy(other)) => one.digest() == other.digest(),
            _ => self == other,
        }
    }

    /// Plans wait until it is known that the target keeps a release.
    pub(super) fn allows_plans(&self) -> bool {
        !matches!(self, Self::Wait | Self::Leave { .. })
    }
}

impl<R: Release> Orders<R> {
    /// Whether work that was done for `self` leaves nothing to do for `newer`.
    pub(super) fn is_same_work_as(&self, newer: &Self) -> bool {
        self.goal.is_same_work(&newer.goal)
            && (&self.policy, &self.sync_request) == (&newer.policy, &newer.sync_request)
    }
}
