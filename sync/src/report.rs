//! What a sync did. Logs, metrics, status and command output all derive from this one value.

use std::{collections::BTreeSet, fmt, time::Duration};

use crate::{Drift, Error, ErrorClass, Hold, ObjectKey};

/// The result of a sync, a repair or a removal.
#[derive(Debug, Clone, Default)]
pub struct Report {
    /// Whether the operation reached its goal: every desired object is applied, or, for a removal,
    /// the inventory is gone. A prune that is held, waiting or denied does not count against a sync.
    pub complete: bool,
    /// What happened to each object that did not fail.
    pub outcomes: Vec<ObjectOutcome>,
    /// Every failure.
    pub errors: Vec<Error>,
    /// What the user should know, the server's warnings included.
    pub warnings: Vec<Warning>,
    /// The deletions that wait for approval.
    pub hold: Option<Hold>,
    /// The deletions that wait for another set, each with its reason.
    pub waiting: Vec<Warning>,
    /// Members that someone else changed.
    pub drift: Vec<Drift>,
    /// The members that have drifted, and that a sync left because the release it has applied
    /// before now gives another manifest for them.
    pub not_reproducible: Vec<Drift>,
    /// How long each stage that had work took.
    pub stages: Vec<(Stage, Duration)>,
}

impl Report {
    pub(crate) fn failed(error: Error) -> Self {
        Self {
            errors: vec![error],
            ..Self::default()
        }
    }

    /// The report of a second try, with what the first had already changed.
    pub fn followed_by(self, mut second: Self) -> Self {
        let changed: BTreeSet<_> = self.changes().map(|outcome| &outcome.key).collect();
        second
            .outcomes
            .retain(|outcome| !changed.contains(&outcome.key));
        second.outcomes.splice(..0, self.changes().cloned());
        second.warnings.splice(..0, self.warnings);
        second.drift.splice(..0, self.drift);
        second
    }

    /// Adds the members that need no write, or whose manifest is not at hand.
    pub(crate) fn add_unwritten<'a>(
        &mut self,
        unwritten: impl Iterator<Item = &'a ObjectKey>,
        not_reproducible: Vec<Drift>,
    ) {
        let drifted: BTreeSet<_> = not_reproducible.iter().map(|drift| &drift.key).collect();
        let intact = unwritten.filter(|key| !drifted.contains(key));
        self.outcomes
            .extend(intact.map(|key| ObjectOutcome::new(key, Action::Unchanged)));
        self.not_reproducible = not_reproducible;
    }

    /// How to go on after the errors, if there are any: the class of the most hopeful one.
    pub fn error_class(&self) -> Option<ErrorClass> {
        self.errors.iter().map(Error::class).max()
    }

    /// How many objects met this action.
    pub fn count(&self, action: Action) -> usize {
        self.outcomes
            .iter()
            .filter(|outcome| outcome.action == action)
            .count()
    }

    /// The outcomes for which the cluster was written to.
    pub fn changes(&self) -> impl Iterator<Item = &ObjectOutcome> {
        self.outcomes
            .iter()
            .filter(|outcome| outcome.action.is_change())
    }
}

/// What happened to one object. Prints as kubectl would: `deployment.apps/web configured`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ObjectOutcome {
    /// The object.
    pub key: ObjectKey,
    /// What was done.
    pub action: Action,
    /// Why, where the action alone does not say.
    pub note: Option<String>,
}

impl ObjectOutcome {
    pub(crate) fn new(key: &ObjectKey, action: Action) -> Self {
        Self {
            key: key.clone(),
            action,
            note: None,
        }
    }

    pub(crate) fn noting(self, note: impl fmt::Display) -> Self {
        Self {
            note: Some(note.to_string()),
            ..self
        }
    }
}

impl fmt::Display for ObjectOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.key.kubectl_name(), self.action.as_str())?;
        self.note.iter().try_for_each(|note| write!(f, " ({note})"))
    }
}

/// What was done to an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Action {
    /// It did not exist.
    Created,
    /// Its manifest changed, or it was adopted.
    Configured,
    /// It already was as desired.
    Unchanged,
    /// Someone else's change to it was undone.
    Repaired,
    /// It was deleted and created, because an immutable field changed.
    Recreated,
    /// It was deleted.
    Pruned,
    /// It stays on the cluster and is no member any more.
    Released,
    /// It is no longer desired, and stays a member for now.
    Kept,
}

impl Action {
    /// The word for people and for metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Configured => "configured",
            Self::Unchanged => "unchanged",
            Self::Repaired => "repaired",
            Self::Recreated => "recreated",
            Self::Pruned => "pruned",
            Self::Released => "released",
            Self::Kept => "kept",
        }
    }

    /// Whether the object or its membership changed.
    pub fn is_change(self) -> bool {
        !matches!(self, Self::Unchanged | Self::Kept)
    }
}

/// Something to tell the user that stops nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Warning {
    /// The object that it is about.
    pub key: ObjectKey,
    /// The text.
    pub message: String,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.key, self.message)
    }
}

/// A timed part of a sync.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stage {
    /// Dry runs.
    Validate,
    /// Writes.
    Apply,
    /// Deletions.
    Prune,
}

impl Stage {
    /// The word for people and for metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Validate => "validate",
            Self::Apply => "apply",
            Self::Prune => "prune",
        }
    }
}
