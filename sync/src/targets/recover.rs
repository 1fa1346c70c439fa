//! Makes a target's inventory true again, after it was lost or restored or the cluster was rebuilt.

use tokio_util::sync::CancellationToken;

use super::Target;
use crate::{
    Desired, Prediction, Reason, Record, Report, Result, Survivors, client::Priority,
    fields::changed_fields, inventory::Inventory,
};

impl Target {
    /// From now on, [`Self::changed`] tells when someone deletes or restores the inventory, and prunes
    /// take the sets of other daemons into account. For a daemon.
    pub fn watch_inventory(&mut self) {
        let watch = self.view.cluster.inventory_watch();
        self.neighbours.inventories = Some(watch.follow(self.inventory.label()));
        self.inventory.show_notices();
    }

    /// Whether another daemon keeps a set on the cluster.
    pub fn has_foreign_neighbour(&self) -> bool {
        self.neighbours.foreign_set().is_some()
    }

    /// Reads the inventory again, and puts right what is wrong with it.
    pub async fn check_inventory(&mut self) -> Result<()> {
        Box::pin(self.reload()).await?;
        self.pending.was_emptied = false;
        Box::pin(self.inventory.save(self.view.cluster.client())).await
    }

    /// Takes up the record that an earlier target of the set had, if the cluster has none.
    pub async fn recall(&mut self, remembered: &Record) -> Result<()> {
        if self.inventory_uid().is_some() || remembered.releases.is_empty() {
            return Ok(());
        }
        let survivors = if Box::pin(self.quiet_run().track_labelled()).await? {
            Survivors::Remembered
        } else {
            Survivors::None
        };
        self.inventory.edit_record(|record| {
            record.clone_from(remembered);
            record.open_gap(survivors.clone());
        });
        self.watch_members().await
    }

    /// Before a deployment: tracks the members of a lost inventory again, and notes in the record
    /// whether they are just what `desired` would make them. Writes nothing.
    pub async fn find_survivors(&mut self, desired: &Desired) -> Result<()> {
        if self.inventory.entries().is_empty() && self.record().current().is_none() {
            let (changes, label) = (self.plan(desired).await, self.inventory.label());
            if !changes.owners().any(|(_, owner)| owner == &**label) {
                return Ok(());
            }
            Box::pin(self.quiet_run().track_labelled()).await?;
            let survivors = Survivors::Unknown { refused: None };
            self.inventory.edit_record(|it| it.open_gap(survivors));
            self.watch_members().await?;
        }
        let digest = &desired.release.input_digest;
        let known = match self.record().survivors() {
            None | Some(Survivors::None | Survivors::Expendable) => return Ok(()),
            Some(Survivors::Unknown { refused }) => refused.as_ref(),
            Some(Survivors::Release(found)) => Some(found),
            Some(Survivors::Remembered) => None,
        };
        if known != Some(digest) && Box::pin(self.is_as(desired)).await? {
            let survivors = Survivors::Release(digest.clone());
            self.inventory.edit_record(|it| it.open_gap(survivors));
        }
        Ok(())
    }

    /// Whether the object `live` is labelled as a member of another set, or of an ApplySet.
    pub fn is_of_other_set(&self, live: &serde_json::Value) -> bool {
        crate::live::owner_of(live).is_some_and(|owner| *owner != **self.inventory.label())
    }

    /// Before the first sync: takes the objects that another tool has deployed for the release of this
    /// input digest, so that no hook runs for it. Writes nothing.
    pub fn assume_deployed(&mut self, digest: &str) {
        if !self.record().is_current(digest) {
            let survivors = Survivors::Release(digest.to_owned());
            self.inventory.edit_record(|it| it.open_gap(survivors));
        }
    }

    /// Whether a sync would create no object and change no value.
    async fn is_as(&mut self, desired: &Desired) -> Result<bool> {
        let is_same = |Prediction { before, after, .. }| {
            before.is_some_and(|before| changed_fields(&before, &after).is_empty())
        };
        let (report, same) = self.preview_with(desired, &is_same).await;
        if let Some(error) = report.errors.into_iter().next() {
            // Taking a failure that may pass for a difference would run the plans again.
            return match error.reason() {
                Reason::Unreachable | Reason::Unauthorized | Reason::ServerError => Err(error),
                _ => Ok(false),
            };
        }
        Ok(!same.contains(&false))
    }

    /// Reads the inventory again if someone else wrote it, and tells whether to try again. That is
    /// not so if the cluster has turned out to be in another state than the operation was meant for.
    pub(super) async fn recover(&mut self, report: &mut Report) -> bool {
        let mut reasons = report.errors.iter().map(crate::Error::reason);
        if !reasons.any(|reason| reason == Reason::InventoryConflict) {
            return false;
        }
        let had_gap = self.record().survivors().is_some();
        let reloaded = Box::pin(self.reload()).await;
        reloaded.map_err(|error| report.errors.push(error)).is_ok()
            && (had_gap || self.record().survivors().is_none())
    }

    /// Reads the inventory. What is in memory stays where it knows better.
    pub(super) async fn reload(&mut self) -> Result<()> {
        let cluster = self.view.cluster.clone();
        let (set, namespace) = (self.inventory.set(), &cluster.bounds().inventory_namespace);
        let loaded = Inventory::load(cluster.client(), set, namespace).await?;
        let (is_ours, is_suspect) = (self.inventory_uid().is_some(), loaded.is_suspect());
        if loaded.uid().is_some() && !(is_ours && is_suspect) {
            self.inventory.give_way_to(loaded);
            return self.take_up_inventory().await;
        }
        if !is_ours {
            // It is known to be gone, and has yet to be written again.
            return Ok(());
        }
        if !Box::pin(self.quiet_run().any_member_survives()).await? {
            self.inventory.start_afresh();
            self.reassess_all();
            (self.view_is_stale, self.pending.was_emptied) = (true, true);
        }
        if is_suspect {
            // The backup may have brought back members that were pruned since.
            Box::pin(self.quiet_run().track_labelled()).await?;
        }
        self.inventory.overrule(loaded);
        self.watch_members().await
    }

    /// Joins the watches for an inventory that has just been read, and checks it if it is suspect.
    pub(super) async fn take_up_inventory(&mut self) -> Result<()> {
        self.watch_members().await?;
        if self.inventory.is_suspect() {
            Box::pin(self.quiet_run().compare_with_cluster()).await?;
            self.watch_members().await?;
        }
        Ok(())
    }

    fn quiet_run(&mut self) -> crate::execute::Run<'_> {
        self.run(Priority::Normal, &CancellationToken::new())
    }
}
