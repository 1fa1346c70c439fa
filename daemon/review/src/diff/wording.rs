//! A report in words.

use std::collections::BTreeMap;

use lockstep_sync::{Action, Hold, ObjectOutcome, Report};

/// How a command words what it did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wording {
    /// It has applied a release.
    Applied,
    /// It has only asked the server.
    DryRun,
    /// It has deleted a set.
    Deleted,
}

impl Wording {
    /// The word for `action`.
    pub fn word(self, action: Action) -> &'static str {
        match (self, action) {
            (Self::Deleted, Action::Pruned) => "deleted",
            _ => action.as_str(),
        }
    }

    /// What follows an outcome.
    pub fn suffix(self) -> &'static str {
        if self == Self::DryRun {
            " (server dry run)"
        } else {
            ""
        }
    }
}

/// How many objects met each action: `2 created, 1 pruned`.
pub fn tally<'a>(
    outcomes: impl IntoIterator<Item = &'a ObjectOutcome>,
    wording: Wording,
) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for outcome in outcomes {
        *counts.entry(outcome.action).or_default() += 1;
    }
    let words = counts
        .iter()
        .map(|(action, count)| format!("{count} {}", wording.word(*action)));
    words.collect::<Vec<_>>().join(", ")
}

/// The members that cannot be restored: those that were `deleted`, or those that were changed. Only
/// the first are errors, as a change that cannot be compared may be harmless.
pub fn unrestored(report: &Report, deleted: bool) -> impl Iterator<Item = String> {
    let drift = report.not_reproducible.iter();
    drift
        .filter(move |it| it.deleted == deleted)
        .map(ToString::to_string)
}

/// The sentence that says why a prune is held.
pub fn why_held(hold: &Hold) -> String {
    let causes: Vec<_> = hold.causes.iter().map(ToString::to_string).collect();
    format!("the prune is held because {}", causes.join(", and "))
}
