//! Deletions that wait for approval.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};

use crate::{
    key::{GroupKind, ObjectKey},
    text::listed,
};

/// Deletions that wait for approval.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    /// A digest of exactly these objects and their UIDs, for an approval to name.
    pub id: String,
    /// The objects.
    pub objects: Vec<ObjectKey>,
    /// Why they are held.
    pub causes: Vec<HoldCause>,
}

/// Why deletions are held.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HoldCause {
    /// No member would be left.
    Everything,
    /// More would go than the budget allows.
    OverBudget {
        /// How many would go.
        deleting: usize,
        /// How many may.
        allowed: usize,
    },
    /// Objects of these kinds are only deleted with approval.
    Kinds(BTreeSet<GroupKind>),
    /// The objects may own claims, and the account may not look for those.
    UnknownDependents,
    /// Deleting and creating the object would lose or change more than its manifest shows.
    Recreate,
    /// The objects were found by their label, and no inventory proves that they are the set's.
    Unproven,
    /// The objects have a mark that asks for approval.
    Marked,
    /// This set has never been built, and may be meant to take the objects over.
    UnbuiltSet(String),
    /// A step of this plan would delete them.
    Plan(String),
}

impl fmt::Display for HoldCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everything => f.write_str("every object of the set would be deleted"),
            Self::OverBudget { deleting, allowed } => {
                write!(f, "{deleting} deletions exceed the budget of {allowed}")
            }
            Self::Kinds(kinds) => write!(f, "deleting a {} needs approval", listed(kinds)),
            Self::UnknownDependents => {
                f.write_str("the account may not list the claims that they may own")
            }
            Self::Recreate => f.write_str("recreating needs approval"),
            Self::Unproven => f.write_str("the inventory that proved them the set's was lost"),
            Self::Marked => f.write_str("a sync option of Argo CD asks for confirmation"),
            Self::UnbuiltSet(set) => write!(f, "set {set} cannot be built, and may declare them"),
            Self::Plan(plan) => write!(f, "plan {plan} would delete them"),
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (causes, objects) = (listed(&self.causes), listed(&self.objects));
        write!(f, "prune {} is held because {causes}: {objects}", self.id)
    }
}
