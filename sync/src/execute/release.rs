//! Carries out the change set of a release: refuse, or apply and then prune.

use ahash::HashSet;
use jiff::Timestamp;

use super::Run;
use crate::{
    Desired, Error,
    inventory::Membership,
    plan::{Cause, ChangeSet, Keep, Placed, Postponed, PruneCause, Write},
};

impl Run<'_> {
    /// Tells whether every object was applied.
    pub(crate) async fn execute(&mut self, changes: ChangeSet, desired: &Desired) -> bool {
        if changes.is_of_edits {
            return !self.halt.is_cancelled() && self.execute_edits(changes, desired).await;
        }
        changes.errors().for_each(|error| self.fail(error.clone()));
        let ChangeSet {
            refusals,
            blocked,
            postponed,
            writes,
            unchanged,
            not_reproducible,
            retained,
            left,
            waves,
            mut prunes,
            ..
        } = changes;
        if !refusals.is_empty() || self.halt.is_cancelled() {
            return false;
        }
        (self.non_members, self.waves) = (crate::plan::non_members(desired), waves);
        let written = writes.iter().map(|write| &write.placed.key);
        let written = written.chain(blocked.iter().filter_map(Error::object));
        let written: Vec<_> = written.cloned().collect();
        let declared = unchanged.iter().map(|placed| &placed.key).chain(&written);
        let declared = declared.chain(&retained);
        let declared: HashSet<_> = declared.chain(postponed.iter().map(|it| &it.key)).collect();
        if !blocked.is_empty() {
            // A write may wait for a deletion that is held, and its approval needs the id.
            self.report.hold.clone_from(&prunes.hold);
        }
        let drifted = drifted(&writes);
        let began = self
            .apply(writes, Some(&desired.release), Some(&declared))
            .await;
        for error in postponed.iter().filter_map(Postponed::error) {
            self.fail(error);
        }
        let complete = self.report.errors.is_empty() && !self.halt.is_cancelled();
        if began || complete {
            self.describe(unchanged.iter().chain(&drifted));
        }
        let unwritten = unchanged.iter().map(|placed| &placed.key).chain(&retained);
        self.report.add_unwritten(unwritten, not_reproducible);
        self.report.outcomes.extend(left);
        if !complete {
            return false;
        }
        if let Some(last) = desired.last_wave {
            // A hook's run is recorded for its release, which so has to be the current one.
            self.inventory.edit_record(|record| {
                record.begin(&desired.release, Timestamp::now());
            });
            self.await_waves_before(last, |_| false).await;
            return false;
        }
        if began && !prunes.steps.is_empty() {
            // The apply took time, in which objects and other sets may have moved.
            prunes = self.plan_prunes(&declared, PruneCause::Release).await;
        }
        prunes = Box::pin(self.after_catch_up(prunes, &declared, PruneCause::Release)).await;
        self.awaits_health = prunes.keeps().any(|keep| *keep == Keep::Superseded);
        if !prunes.steps.is_empty() {
            // Or, after a crash, a cluster that lacks members would pass for the release before.
            self.inventory.edit_record(|record| {
                record.begin(&desired.release, Timestamp::now());
            });
        }
        self.prune(prunes, PruneCause::Release).await;
        if self.report.hold.is_none()
            && self.report.waiting.is_empty()
            && self.report.errors.is_empty()
        {
            let declared = self
                .inventory
                .entries()
                .values()
                .filter(|entry| entry.membership == Membership::Declared)
                .count();
            self.inventory.set_baseline(declared);
        }
        true
    }

    /// Brings the entries of members up to date whose manifests are as they were.
    pub(super) fn describe<'a>(&mut self, unchanged: impl Iterator<Item = &'a Placed>) {
        for placed in unchanged {
            self.inventory
                .edit(&placed.key, |entry| placed.describe(entry));
        }
    }
}

/// The objects that are sent only because others have changed them.
pub(super) fn drifted(writes: &[Write]) -> Vec<Placed> {
    let drifted = writes.iter().filter(|it| it.cause != Cause::Release);
    drifted.map(|it| it.placed.clone()).collect()
}
