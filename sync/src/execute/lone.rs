//! Writes a release's one changed object without a dry run.
//!
//! Dry runs are there so that a bad release changes nothing, and a single write that the server
//! rejects changes nothing either. Only what the inventory was told of it has to be taken back.

use std::{sync::Arc, time::Instant};

use super::{
    Progress, Run,
    batch::{Batch, State, Task},
    failure::Failure,
    writer::{Expected, Mode},
};
use crate::{
    Reason, ReleaseInfo, Stage,
    inventory::{Entry, Membership},
    live::owner_of,
    object::well_known::CRD,
    plan::Write,
};

/// What came of trying to do without a dry run.
pub(super) enum Lone {
    Written,
    /// It has been dry-run after all, or the server is out of reach, and must not be written.
    Failed,
    /// It has to be written like any other.
    Unwritten,
}

impl Run<'_> {
    pub(super) async fn write_alone(&mut self, batch: &mut Batch, release: &ReleaseInfo) -> Lone {
        let [task] = &*batch.tasks else {
            return Lone::Unwritten;
        };
        let (key, stage) = (task.write.placed.key.clone(), task.write.placed.stage);
        let entry = self.inventory.get(&key).cloned();
        if *self.was_rejected
            || !self.needs_no_look(task, entry.as_ref())
            || self.halt.is_cancelled()
        {
            return Lone::Unwritten;
        }
        let (record, existed) = (
            Arc::clone(self.inventory.record()),
            self.inventory.uid().is_some(),
        );
        if !self.record_intent(batch, Some(release)).await {
            return Lone::Failed;
        }
        let (began, writer) = (Instant::now(), self.writer(1));
        match writer
            .write_blind(&task.write, &task.expected, Mode::Real)
            .await
        {
            Ok(Some(written)) => {
                let applied = self.summarise(&task.write, &written);
                self.report_progress(Progress::Queued(Stage::Apply, 1));
                self.report_progress(Progress::Finished(Stage::Apply, &key));
                self.record(&task.write, applied);
                self.time(Stage::Apply, began);
                return Lone::Written;
            }
            Err(Failure::Api(error)) if error.reason() == Reason::Unreachable => {
                let error = Box::pin(writer.explain(&task.write, error.into())).await;
                self.fail(error);
                return Lone::Failed;
            }
            // The dry run finds out what is in the way, and what can be done about it.
            _ => {}
        }
        if self.check(batch, stage).await {
            return Lone::Unwritten;
        }
        *self.was_rejected = true;
        if self.halt.is_cancelled() || !self.is_untouched(&batch.tasks[0].write).await {
            return Lone::Failed;
        }
        self.inventory.edit_record(|it| it.clone_from(&record));
        match entry {
            Some(entry) => self.inventory.put(&key, entry),
            None => self.inventory.remove(&key),
        }
        if !existed && self.inventory.entries().is_empty() {
            self.delete_inventory().await;
        }
        Lone::Failed
    }

    /// A write that seems to have failed may have been carried out, and then has to stay on record.
    async fn is_untouched(&self, write: &Write) -> bool {
        match (self.writer(1).read(write).await, &write.live) {
            (Ok(Some(now)), Some(then)) => {
                now["metadata"]["resourceVersion"] == *then.resource_version
            }
            (Ok(Some(now)), None) => {
                owner_of(&now).is_none_or(|it| *it != **self.inventory.label())
            }
            (Ok(None), _) => true,
            (Err(_), _) => false,
        }
    }

    /// Whether the apply is all that there is to do, with nothing before it that a rejection would
    /// leave done, and nothing in its answer that would have it done another way.
    fn needs_no_look(&self, task: &Task, entry: Option<&Entry>) -> bool {
        let (write, kind) = (&task.write, &task.write.placed.key.kind);
        let is_plain = match (&task.expected, &write.live) {
            (Expected::Absent, _) => true,
            (Expected::Member { .. }, Some(live)) => !live.has_other_managers && !kind.is_custom(),
            _ => false,
        };
        is_plain
            && task.state == State::Unchecked
            && !write.may_recreate(self.policy)
            && write.takes.is_empty()
            && kind.as_pair() != CRD
            && entry.is_none_or(|it| it.membership == Membership::Declared && !it.expires)
    }
}
