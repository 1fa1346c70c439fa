//! One set on one cluster.

mod charts;
mod diagnose;
mod drift_check;
mod drift_log;
mod expiry;
mod follow;
mod recorded_rules;
mod recover;
mod remove;
mod repair;
mod settled;
mod sync;
mod temporary_namespace;

use std::{fmt, sync::Arc};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::{drift_log::DriftLog, follow::PendingChanges};
use crate::{
    Cluster, Drift, Error, ObjectKey, Policy, ProgressHook, Reason, Record, Report, Result, SetId,
    claim::Claims,
    client::Priority,
    execute::{Neighbours, Run},
    health::FollowUp,
    inventory::Inventory,
    plan::Waves,
    view::View,
};

pub use charts::AppliedManifests;
pub use follow::WakeCause;

/// One set on one cluster. Dropping it leaves its watches, and changes nothing on the cluster.
pub struct Target {
    policy: Arc<Policy>,
    inventory: Inventory,
    view: View,
    /// The view was made for another account, selector or health rules than the policy has now.
    view_is_stale: bool,
    progress: Option<ProgressHook>,
    pending: PendingChanges,
    drift_log: DriftLog,
    claims: watch::Receiver<Claims>,
    neighbours: Neighbours,
    was_rejected: bool,
    /// Objects that were deleted and not gone yet, with their versions.
    terminating: Vec<(ObjectKey, String)>,
}

impl Target {
    /// Reads the set's inventory and joins the watches on its members. Writes nothing.
    pub async fn open(cluster: &Cluster, set: SetId, policy: Arc<Policy>) -> Result<Self> {
        let inventory = Inventory::load(
            cluster.client(),
            &set,
            &cluster.bounds().inventory_namespace,
        )
        .await?;
        let mut target = Self::with_inventory(cluster, inventory, policy);
        Box::pin(target.take_up_inventory()).await?;
        Ok(target)
    }

    /// Like [`Self::open`] with no request, for a set that [`Cluster::inventories`] has just not
    /// listed. If it has an inventory after all, the first write finds that out.
    pub fn without_inventory(cluster: &Cluster, set: SetId, policy: Arc<Policy>) -> Self {
        let inventory = Inventory::empty(set, &cluster.bounds().inventory_namespace);
        Self::with_inventory(cluster, inventory, policy)
    }

    fn with_inventory(cluster: &Cluster, inventory: Inventory, policy: Arc<Policy>) -> Self {
        Self {
            view: View::new(cluster, inventory.label(), &policy),
            view_is_stale: false,
            policy,
            inventory,
            progress: None,
            pending: PendingChanges::default(),
            drift_log: DriftLog::default(),
            claims: cluster.claims().subscribe(),
            neighbours: Neighbours::default(),
            was_rejected: false,
            terminating: Vec::new(),
        }
    }

    /// Takes effect with the next operation.
    pub fn set_policy(&mut self, policy: Arc<Policy>) {
        if policy == self.policy {
            return;
        }
        self.inventory.unsettle();
        let old = std::mem::replace(&mut self.policy, policy);
        let new = &self.policy;
        self.view_is_stale |= (&old.account, &old.selector, &old.health, &old.fleet_health)
            != (&new.account, &new.selector, &new.health, &new.fleet_health);
        if (old.drift, &old.ignore, &old.paused, &old.account)
            != (new.drift, &new.ignore, &new.paused, &new.account)
        {
            self.drift_log = DriftLog::default();
        }
        self.reassess_all();
    }

    /// Calls `hook` for each step of later operations.
    pub fn on_progress(&mut self, hook: ProgressHook) {
        self.progress = Some(hook);
    }

    /// Its releases, plan runs and held prune. It is the same `Arc` until it changes.
    pub fn record(&self) -> &Arc<Record> {
        self.inventory.record()
    }

    /// Edits the record, and saves it if that changed it. If someone else wrote the inventory
    /// meanwhile, `edit` runs again on their version.
    pub async fn update_record(&mut self, mut edit: impl FnMut(&mut Record)) -> Result<()> {
        self.inventory.edit_record(&mut edit);
        match Box::pin(self.inventory.save(self.view.cluster.client())).await {
            Err(error) if error.reason() == Reason::InventoryConflict => {
                Box::pin(self.reload()).await?;
                self.inventory.edit_record(&mut edit);
                Box::pin(self.inventory.save(self.view.cluster.client())).await
            }
            saved => saved,
        }
    }

    /// The UID of the inventory, if the cluster has one for this set.
    pub fn inventory_uid(&self) -> Option<&str> {
        self.inventory.uid()
    }

    /// The unresolved drift: reported, not reproducible, or a fight.
    pub fn drift(&self) -> Vec<Drift> {
        let mut unresolved: Vec<_> = self.drift_log.unresolved().cloned().collect();
        unresolved.sort_by(|a, b| a.key.cmp(&b.key));
        unresolved
    }

    async fn refresh_view(&mut self) -> Result<(), Error> {
        if self.view_is_stale {
            Box::pin(self.watch_members()).await
        } else {
            Ok(())
        }
    }

    /// Saves what the operation did, however it ended.
    async fn save_and_report(
        &mut self,
        report: Report,
        complete: bool,
        priority: Priority,
    ) -> Report {
        let mut run = self.run(priority, &CancellationToken::new());
        run.report = report;
        let prevents_saving = |error: &Error| {
            matches!(
                error.reason(),
                Reason::InventoryConflict | Reason::Unreachable
            )
        };
        let saved = !run.report.errors.iter().any(prevents_saving) && run.save().await;
        let report = Report {
            complete: complete && saved,
            ..run.report
        };
        if saved && self.inventory.take_shrunk() {
            self.view.cluster.claims().wake_waiters();
        }
        report
    }

    async fn watch_members(&mut self) -> Result<()> {
        self.inventory.unsettle();
        // The old view lives until the new one has joined, so that shared watches go on.
        let _old = self.view_is_stale.then(|| {
            let fresh = View::new(&self.view.cluster, self.inventory.label(), &self.policy);
            std::mem::replace(&mut self.view, fresh)
        });
        let lost = self
            .run(Priority::Normal, &CancellationToken::new())
            .watch_members()
            .await;
        self.view_is_stale = lost.is_some();
        self.reassess_all();
        // A claim that waits on purpose was ready before a restart, and must not seem unready after it.
        self.view.health_polls.poll_now(&[FollowUp::Consumer]).await;
        lost.map_or(Ok(()), Err)
    }

    fn run(&mut self, priority: Priority, cancel: &CancellationToken) -> Run<'_> {
        Run {
            view: &mut self.view,
            inventory: &mut self.inventory,
            policy: &self.policy,
            progress: self.progress.as_ref(),
            priority,
            halt: cancel.child_token(),
            claims: self.claims.borrow().clone(),
            report: Report::default(),
            neighbours: &mut self.neighbours,
            was_rejected: &mut self.was_rejected,
            non_members: Vec::new(),
            waves: Waves::default(),
            awaits_health: false,
            terminating: Vec::new(),
        }
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Target")
            .field("set", self.inventory.set())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Compiles only while every operation can run in a spawned task.
    #[test]
    fn operations_are_send() {
        fn is_send<T: Send>(_: fn(Cluster, SetId) -> T) -> bool {
            true
        }
        assert!(is_send(|cluster, set| async move {
            let (desired, cancel) = (crate::Desired::default(), CancellationToken::new());
            let _ = (cluster.capabilities().await, cluster.inventories().await);
            let mut target = Target::open(&cluster, set, Arc::default()).await?;
            target.sync(&desired, &cancel).await;
            target.preview(&desired).await;
            target.repair(&[], &cancel).await;
            target.remove(crate::RemovalMode::Orphan, &cancel).await;
            target.changed().await;
            target.update_record(|_| ()).await
        }));
    }
}
