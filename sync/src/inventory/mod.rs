//! A target's durable state: its members and its record, kept in Secrets on the cluster.
//!
//! The head is the ApplySet parent. A small inventory is all in it. A large one has its entries in
//! chunks that never change, and the head holds what changed since they were written. So every
//! commit is one conditional write of the head, however large the inventory.

mod entries;
mod format;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod gzip;
mod listing;
mod secrets;
mod store;
#[cfg(test)]
mod tests;
mod watch;

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use listing::InventorySummary;
pub(crate) use listing::{holds_inventories, members_by_set, set_labelled, summaries, wanted_by};
pub(crate) use store::create_namespace;
pub(crate) use watch::{InventoryFollower, InventoryWatch};

use self::{entries::Entries, format::Notices};
use crate::{
    Object, ObjectKey, Record, Result, SetId, ShortDigest, Survivors, fields::WHOLE_OBJECT,
    health::JobFailure, live::Live, set::SetLabel,
};

/// What the inventory knows of one member.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(
    clippy::struct_excessive_bools,
    reason = "independent facts about one member"
)]
pub(crate) struct Entry {
    /// The API version, without the group, that it was applied at.
    pub(crate) version: String,
    /// `None` from just before it is created until just after.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) uid: Option<String>,
    /// Of the manifest that was last applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) digest: Option<ShortDigest>,
    /// Of the object that the apply returned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) fingerprint: Option<ShortDigest>,
    /// Another manifest may have been applied since: a write began, and its end is not recorded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) unconfirmed: bool,
    /// Its place in the order, for pruning once the manifest is gone.
    pub(crate) stage: u32,
    #[serde(rename = "standing", default, skip_serializing_if = "is_default")]
    pub(crate) membership: Membership,
    /// The paths that were left to others when it was applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) ignored: Vec<String>,
    /// Its manifest has a do-not-prune mark, which an ignored path can keep off the live object.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) marked: bool,
    /// It was found by its label after the inventory was lost, and has not been declared since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) unproven: bool,
    /// It is from a Helm release that the set took over, and has never had the set's label.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) inherited: bool,
    /// The cluster deletes it when it has finished, which is no drift.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) expires: bool,
    /// Such a Job has not been seen to end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) unfinished: bool,
    /// How such a Job failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) failure: Option<Box<JobFailure>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) timeout_seconds: Option<u64>,
    /// When a release last wrote it, if it had no status then and was to get one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) awaits_status_since: Option<Box<Timestamp>>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Whether a member is still wanted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Membership {
    #[default]
    Declared,
    /// No longer declared, and kept for some reason.
    Retired,
    /// No longer declared, and within the budget or approved.
    #[serde(rename = "Condemned")]
    Pruning,
}

impl Entry {
    /// Whether `live` still carries our label, and is the very object that this entry stands for, or
    /// that object back from a backup: under a new UID, with all that we applied still ours.
    pub(crate) fn proves(&self, live: &Live, label: &str) -> bool {
        let is_as_applied = self.fingerprint.is_some() && self.fingerprint == live.fingerprint;
        let has_uid = match &self.uid {
            Some(uid) => *uid == live.uid,
            None => live.fingerprint.is_some(),
        };
        let is_labelled = live.belongs_to(label) || (self.inherited && live.owner.is_none());
        is_labelled && (has_uid || is_as_applied)
    }

    /// Whether it is declared, and its last write is on record.
    pub(crate) fn is_confirmed_member(&self) -> bool {
        self.membership == Membership::Declared && self.digest.is_some() && !self.unconfirmed
    }

    pub(crate) fn is_create_only(&self) -> bool {
        self.ignored.iter().any(|pointer| pointer == WHOLE_OBJECT)
    }

    pub(crate) fn timeout(&self) -> Option<Duration> {
        // An edited inventory must not overflow a deadline.
        self.timeout_seconds
            .map(|seconds| Duration::from_secs(seconds.min(u32::MAX.into())))
    }
}

/// An inventory in memory, with the changes that are not saved yet.
#[derive(Debug)]
pub(crate) struct Inventory {
    set: SetId,
    namespace: String,
    label: SetLabel,
    entries: Entries,
    record: Arc<Record>,
    baseline: usize,
    /// The keys whose entries differ from those in the chunks.
    journal: BTreeSet<ObjectKey>,
    stored: Option<Stored>,
    /// Of the last write. It outlasts a head that is deleted or restored, so that the chunks which
    /// that had are older than the next.
    serial: u64,
    unsaved: Unsaved,
    shrunk: bool,
    /// It was restored or lacks a chunk, and has not been compared with the cluster.
    is_suspect: bool,
    /// There are none unless a daemon keeps the set.
    notices: Option<Notices>,
    /// The objects that the members are, for as long as no entry changes and all are in order.
    settled: Option<Weak<[Object]>>,
}

/// What the cluster's copy lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unsaved {
    Nothing,
    Changes,
    /// What must be saved before the writes that it announces, such as the entries of new objects.
    Intent,
}

/// The head as it was last read or written.
#[derive(Debug)]
struct Stored {
    uid: String,
    resource_version: String,
    chunks: Vec<String>,
    notices: Option<Notices>,
}

impl Inventory {
    pub(crate) fn empty(set: SetId, namespace: &str) -> Self {
        Self {
            label: set.label(namespace),
            set,
            namespace: namespace.to_owned(),
            entries: Entries::default(),
            record: Arc::default(),
            baseline: 0,
            journal: BTreeSet::new(),
            stored: None,
            serial: 0,
            unsaved: Unsaved::Nothing,
            shrunk: false,
            is_suspect: false,
            notices: None,
            settled: None,
        }
    }

    pub(crate) fn set(&self) -> &SetId {
        &self.set
    }

    pub(crate) fn label(&self) -> &SetLabel {
        &self.label
    }

    pub(crate) fn uid(&self) -> Option<&str> {
        self.stored.as_ref().map(|stored| stored.uid.as_str())
    }

    pub(crate) fn is_suspect(&self) -> bool {
        self.is_suspect
    }

    /// The names of the Secrets that hold it.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = String> {
        self.stored.iter().flat_map(|stored| {
            let chunks = stored.chunks.iter().cloned();
            chunks.chain([self.set.inventory_name()])
        })
    }

    /// Gives way to the one that was `loaded`. If that is an earlier state of this one, as after the
    /// restore of a whole cluster, it lacks the rejections since.
    pub(crate) fn give_way_to(&mut self, loaded: Self) {
        let is_earlier = loaded.uid() == self.uid() && loaded.serial < self.serial;
        let remembered = std::mem::replace(self, loaded);
        self.notices = remembered.notices;
        if is_earlier {
            let rejections = &remembered.record.rejections;
            self.edit_record(|record| record.rejections.clone_from(rejections));
        }
    }

    /// Has the next save write all of it, in place of the one that was `loaded`.
    pub(crate) fn overrule(&mut self, loaded: Self) {
        self.serial = self.serial.max(loaded.serial);
        self.stored = loaded.stored;
        self.rewrite();
    }

    /// Has the next save write all of it, which makes it ours again.
    pub(crate) fn rewrite(&mut self) {
        self.journal = self.entries.keys().cloned().collect();
        self.is_suspect = false;
        self.unsettle();
        self.changed_if(true);
    }

    /// Forgets the members, as the cluster has none of them.
    pub(crate) fn start_afresh(&mut self) {
        (self.entries, self.baseline) = (Entries::default(), 0);
        self.edit_record(|record| record.open_gap(Survivors::None));
        self.rewrite();
    }

    /// Has the next save tell other daemons that a daemon keeps it, unless it says just that.
    pub(crate) fn show_notices(&mut self) {
        let shown = Some(*self.notices.get_or_insert_default());
        self.changed_if(self.stored.as_ref().is_some_and(|stored| {
            stored.notices.map(|it| it.is_about_to_prune) != shown.map(|it| it.is_about_to_prune)
        }));
    }

    pub(crate) fn announce_prune(&mut self, is_due: bool) {
        let notices = self.notices.as_mut();
        let was_due = notices.map(|it| std::mem::replace(&mut it.is_about_to_prune, is_due));
        self.changed_if(was_due.is_some_and(|was_due| was_due != is_due));
    }

    pub(crate) fn entries(&self) -> &Entries {
        &self.entries
    }

    pub(crate) fn get(&self, key: &ObjectKey) -> Option<&Entry> {
        self.entries.get(key)
    }

    pub(crate) fn put(&mut self, key: &ObjectKey, entry: Entry) {
        if self.get(key) != Some(&entry) {
            if entry.uid.is_none() {
                self.unsaved = Unsaved::Intent;
            }
            self.entries.insert(key, entry);
            self.touch(key);
        }
    }

    pub(crate) fn edit(&mut self, key: &ObjectKey, edit: impl FnOnce(&mut Entry)) {
        if let Some(mut entry) = self.get(key).cloned() {
            edit(&mut entry);
            self.put(key, entry);
        }
    }

    pub(crate) fn remove(&mut self, key: &ObjectKey) {
        if self.entries.remove(key) {
            self.shrunk = true;
            self.touch(key);
        }
    }

    /// Whether an entry has left since the last call.
    pub(crate) fn take_shrunk(&mut self) -> bool {
        std::mem::take(&mut self.shrunk)
    }

    fn touch(&mut self, key: &ObjectKey) {
        self.journal.insert(key.clone());
        self.unsettle();
        self.changed_if(true);
    }

    /// Notes that the members are `objects`, so that the next sync may look only at what it edits.
    pub(crate) fn settle(&mut self, objects: &Arc<[Object]>) {
        self.settled = Some(Arc::downgrade(objects));
    }

    /// Has the next sync look at every member.
    pub(crate) fn unsettle(&mut self) {
        self.settled = None;
    }

    pub(crate) fn settled(&self) -> Option<Arc<[Object]>> {
        self.settled.as_ref()?.upgrade()
    }

    fn changed_if(&mut self, changed: bool) {
        if changed {
            self.unsaved = self.unsaved.max(Unsaved::Changes);
        }
    }

    /// Marks the changes so far as an intent, which they stay until a save succeeds.
    pub(crate) fn intend(&mut self) {
        self.unsaved = Unsaved::Intent;
    }

    pub(crate) fn has_unsaved_intent(&self) -> bool {
        self.unsaved == Unsaved::Intent
    }

    pub(crate) fn record(&self) -> &Arc<Record> {
        &self.record
    }

    pub(crate) fn edit_record(&mut self, edit: impl FnOnce(&mut Record)) {
        let mut record = Record::clone(&self.record);
        edit(&mut record);
        if record != *self.record {
            self.record = Arc::new(record);
            self.changed_if(true);
        }
    }

    /// The number of members that the budget is a share of: the count before the release that
    /// drops them. Counting its new members too would let a second try pass where the first was held.
    /// A standing hold keeps the count from being renewed, so it must at least shrink with the set.
    pub(crate) fn baseline(&self) -> usize {
        if self.baseline == 0 {
            self.entries.len()
        } else {
            self.baseline.min(self.entries.len())
        }
    }

    pub(crate) fn set_baseline(&mut self, members: usize) {
        self.changed_if(self.baseline != members);
        self.baseline = members;
    }

    /// Lays the head's journal over the entries of its chunks.
    fn assemble(
        &mut self,
        head: format::Head,
        chunks: Vec<Vec<format::Row>>,
        is_whole: bool,
    ) -> Result<()> {
        self.entries = Entries::default();
        for row in chunks.into_iter().flatten() {
            self.entries.insert(&row.key, row.entry);
        }
        for key in &head.removed {
            self.remove(key);
        }
        for row in head.entries {
            self.put(&row.key, row.entry);
        }
        if is_whole && self.entries.len() != head.objects {
            let problem = format!(
                "it has {} entries and should have {}",
                self.entries.len(),
                head.objects
            );
            return Err(format::damaged(
                &self.namespace,
                &self.set.inventory_name(),
                &problem,
            ));
        }
        (self.record, self.baseline, self.unsaved) = (head.record, head.baseline, Unsaved::Nothing);
        Ok(())
    }
}
