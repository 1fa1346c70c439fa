//! Changes that others make to members.

use std::fmt;

use crate::{key::ObjectKey, text::listed};

/// A member that someone else changed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Drift {
    /// The member.
    pub key: ObjectKey,
    /// Whether it was deleted.
    pub deleted: bool,
    /// The field manager that made the change, where the object tells.
    pub manager: Option<String>,
    /// The paths that changed, never their values.
    pub fields: Vec<String>,
    /// What became of the change.
    pub state: DriftState,
}

/// What became of someone else's change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DriftState {
    /// It was undone.
    Repaired,
    /// It stays, because the policy only reports drift or the repair failed.
    Reported,
    /// It keeps coming back, so repair backs off.
    Fight,
    /// It stays, because the manifest that was applied is not at hand.
    NotReproducible,
}

impl Drift {
    /// Drift whose manager and fields are not known.
    pub fn unexplained(key: &ObjectKey, deleted: bool, state: DriftState) -> Self {
        Self {
            key: key.clone(),
            deleted,
            manager: None,
            fields: Vec::new(),
            state,
        }
    }
}

impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.deleted { "deleted" } else { "changed" };
        let tense = if self.state == DriftState::Fight {
            "keeps being"
        } else {
            "was"
        };
        write!(f, "{} {tense} {verb}", self.key)?;
        if let Some(manager) = &self.manager {
            write!(f, " by {manager}")?;
        }
        if !self.fields.is_empty() {
            write!(f, " at {}", listed(&self.fields))?;
        }
        if self.state == DriftState::NotReproducible {
            f.write_str(", and what was applied cannot be built again; a new release restores it")?;
        }
        Ok(())
    }
}
