//! Decides what a sync does. Everything here is synchronous, and holds no client.

pub(crate) mod adopt;
mod edits;
mod facts;
pub(crate) mod handover;
pub(crate) mod hold;
pub(crate) mod keep;
mod marks;
mod order;
mod place;
mod placed;
mod postpone;
mod prune;
mod rebuilt;
mod shared;
mod verdict;
mod waves;
mod write;

use std::fmt;

pub(crate) use edits::{edited, with_recorded_places};
pub(crate) use facts::{Facts, Observed, PruneCause, PruneContext};
pub(crate) use marks::{non_members, unsupported};
pub(crate) use place::{place, scope_violation};
pub(crate) use placed::Placed;
pub(crate) use postpone::{Postponed, postpone};
pub(crate) use prune::{Prunes, plan_prunes, undeclared};
pub(crate) use rebuilt::{builds_differently, keep_membership};
pub(crate) use shared::{left_to_owner, only_create};
pub(crate) use verdict::{Dependent, Keep, Prune, Tracking, Verdict};
pub(crate) use waves::Waves;
pub(crate) use write::{Cause, DriftCandidate, Write, has_drifted, plan_repair, plan_writes};

use crate::{Action, Drift, Error, Hold, ObjectKey, ObjectOutcome};

/// What a sync would do. It prints one line for each object that it touches or cannot touch.
#[derive(Debug, Default)]
pub struct ChangeSet {
    /// With any of these, nothing is written.
    pub(crate) refusals: Vec<Error>,
    /// These stop their own objects, and the prune.
    pub(crate) blocked: Vec<Error>,
    /// In the order of their stages.
    pub(crate) writes: Vec<Write>,
    pub(crate) unchanged: Vec<Placed>,
    /// Those of the unchanged that have drifted, and whose applied manifest is not at hand.
    pub(crate) not_reproducible: Vec<Drift>,
    pub(crate) postponed: Vec<Postponed>,
    pub(crate) waves: Waves,
    /// The members that this build of an applied release lacks, and those of later waves.
    pub(crate) retained: Vec<ObjectKey>,
    /// The shared CRDs that have another owner.
    pub(crate) left: Vec<ObjectOutcome>,
    pub(crate) prunes: Prunes,
    /// Something is passed over only because the release was applied before.
    pub(crate) overlooks_differences: bool,
    /// It has only the edited objects. All other members are declared, and in order.
    pub(crate) is_of_edits: bool,
}

impl ChangeSet {
    pub(crate) fn refused(refusals: Vec<Error>) -> Self {
        Self {
            refusals,
            ..Self::default()
        }
    }

    /// Whether a sync would neither write, fail nor hold anything.
    pub fn is_empty(&self) -> bool {
        self.errors().next().is_none()
            && self.hold().is_none()
            && !self.outcomes().any(|o| o.action.is_change())
    }

    /// The objects that it writes, or has found in no need of that.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &ObjectKey> {
        let placed = self.writes.iter().map(|write| &write.placed);
        placed.chain(&self.unchanged).map(|placed| &placed.key)
    }

    /// The declared objects that exist with some set's label, each with that label.
    pub(crate) fn owners(&self) -> impl Iterator<Item = (&ObjectKey, &str)> {
        let writes = self.writes.iter();
        writes.filter_map(|it| Some((&it.placed.key, it.live.as_ref()?.owner.as_deref()?)))
    }

    /// What is known to fail before the server is asked.
    pub fn errors(&self) -> impl Iterator<Item = &Error> {
        self.refusals.iter().chain(&self.blocked)
    }

    /// The deletions that would wait for approval.
    pub fn hold(&self) -> Option<&Hold> {
        self.prunes.hold.as_ref()
    }

    /// What would happen to each object. One that is to be created may yet turn out to exist.
    pub fn outcomes(&self) -> impl Iterator<Item = ObjectOutcome> {
        let unchanged = self
            .unchanged
            .iter()
            .map(|placed| ObjectOutcome::new(&placed.key, Action::Unchanged));
        let writes = self
            .writes
            .iter()
            .map(|write| ObjectOutcome::new(&write.placed.key, write.expected()));
        writes
            .chain(unchanged)
            .chain(self.left.iter().cloned())
            .chain(self.postponed.iter().map(Postponed::outcome))
            .chain(self.prunes.steps.iter().map(Prune::outcome))
    }
}

impl fmt::Display for ChangeSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for error in self.errors() {
            writeln!(f, "error: {error}")?;
        }
        for outcome in self
            .outcomes()
            .filter(|outcome| outcome.action != Action::Unchanged)
        {
            writeln!(f, "{outcome}")?;
        }
        self.hold()
            .iter()
            .try_for_each(|hold| writeln!(f, "{hold}"))
    }
}
