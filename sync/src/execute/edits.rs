//! Plans and applies a release that only edits objects, with no look at the others.

use ahash::HashSet;

use super::{Run, release::drifted};
use crate::{
    Desired, Object,
    blocking::run_over,
    plan::{self, ChangeSet},
};

impl Run<'_> {
    /// Whatever stands in the way of the `edited` objects is left to a whole plan. So is one that
    /// depends on an object that is not among them.
    pub(crate) async fn plan_edits(
        &mut self,
        edited: &[Object],
        applied: bool,
    ) -> Option<ChangeSet> {
        let (kinds, bounds) = (&self.view.kinds, self.view.cluster.bounds());
        let placed = run_over(edited.len(), || {
            let placed = plan::place(edited, kinds, self.policy, bounds).ok()?;
            plan::with_recorded_places(placed, self.inventory)
        })?;
        let lookups = placed.iter().map(|it| (&it.key, it.object.version()));
        let observed = self.observe(&lookups.collect::<Vec<_>>()).await;
        let mut changes = run_over(placed.len(), || {
            plan::plan_writes(placed, applied, self.facts(&observed))
        });
        changes.plan_handovers();
        changes.is_of_edits = true;
        let has_takers = changes.writes.iter().any(|it| !it.takes.is_empty());
        (changes.errors().next().is_none() && !has_takers).then_some(changes)
    }

    /// Tells whether every object was applied. It prunes nothing.
    pub(super) async fn execute_edits(&mut self, changes: ChangeSet, desired: &Desired) -> bool {
        let written = changes.writes.iter().map(|it| it.placed.key.clone());
        let written: HashSet<_> = written.collect();
        let drifted = drifted(&changes.writes);
        self.apply(changes.writes, Some(&desired.release), None)
            .await;
        let unwritten = self.inventory.entries().keys();
        let unwritten = unwritten.filter(|key| !written.contains(key));
        self.report
            .add_unwritten(unwritten, changes.not_reproducible);
        let complete = self.report.errors.is_empty() && !self.halt.is_cancelled();
        if complete {
            self.describe(changes.unchanged.iter().chain(&drifted));
        }
        complete
    }
}
