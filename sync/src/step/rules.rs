//! What a step may do to an object that is already there.

use serde_json::Value;

use super::jobs::{is_finished, is_job};
use crate::{
    ObjectKey, Policy, SetId,
    fields::managers,
    live::owner_of,
    object::{
        marks,
        well_known::{CLAIM, CRD, JOB, NAMESPACE, POD, SECRET},
    },
    plan::keep::{is_system_namespace, protected},
};

/// The field manager of all steps.
pub(super) const MANAGER: &str = "lockstep-plan";

/// Whether a step follows a plan's rules or Helm's. Jobs and Pods are always recreated and awaited.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StepRules {
    /// A plan's rules: other objects are updated in place, and awaited too.
    Plan,
    /// Helm's rules: other objects count as done once they exist.
    Hook {
        /// Whether they are deleted first.
        anew: bool,
        /// Whether this is the set's first release here, which may take over a running chart.
        is_install: bool,
        /// Whether they are awaited after all, as Argo CD does.
        is_awaited: bool,
    },
}

/// Why a step does not delete an object.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(super) enum Spared {
    #[error("it is marked {0}")]
    Marked(&'static str),
    #[error("it is a member")]
    Member,
    #[error("no hook or plan of this set made it")]
    Foreign,
    #[error("a system namespace, or the one that holds the inventories, is never deleted")]
    SystemNamespace,
    #[error("its namespace is protected")]
    ProtectedNamespace,
    #[error("it still holds {0} of set {1}")]
    InUse(ObjectKey, SetId),
    #[error("deleting it needs approval")]
    Protected,
    #[error("it holds data from an earlier install")]
    Data,
}

/// An object that a step finds.
#[derive(Clone, Copy)]
pub(super) struct Found<'a> {
    pub(super) key: &'a ObjectKey,
    pub(super) live: &'a Value,
    /// Whether the record has its UID as that of a hook's object.
    pub(super) is_proven: bool,
    pub(super) inventory_namespace: &'a str,
    pub(super) policy: &'a Policy,
}

impl StepRules {
    pub(super) fn recreates(self, key: &ObjectKey) -> bool {
        match key.kind.as_pair() {
            JOB | POD => true,
            CRD | NAMESPACE => false,
            _ => matches!(self, Self::Hook { anew: true, .. }),
        }
    }

    pub(super) fn awaits(self, key: &ObjectKey) -> bool {
        match key.kind.as_pair() {
            JOB | POD => true,
            // It may be bound only for its first consumer, which a later step brings.
            CLAIM => false,
            _ => !matches!(
                self,
                Self::Hook {
                    is_awaited: false,
                    ..
                }
            ),
        }
    }

    /// Why the object may not make way for a new one. A Job or a Pod has to, or its step could never
    /// run again, so a mark counts only while it is a member.
    pub(super) fn against_replacing(self, found: Found<'_>) -> Option<Spared> {
        let Found { key, live, .. } = found;
        if !is_job(key) {
            self.against_deleting(found)
        } else if owner_of(live).is_some() {
            marks::keep_mark(live).map(Spared::Marked)
        } else {
            (!is_of_step(live) && !is_finished(live)).then_some(Spared::Foreign)
        }
    }

    /// Why the object may not be deleted. A plan deletes what a person has listed, whoever made it.
    /// A hook's deletions are a side effect, so they need proof.
    pub(super) fn against_deleting(self, found: Found<'_>) -> Option<Spared> {
        let Found { key, live, .. } = found;
        let is_home = key.kind.as_pair() == NAMESPACE && key.name == found.inventory_namespace;
        if is_home || is_system_namespace(key) {
            Some(Spared::SystemNamespace)
        } else if let Some(mark) = marks::keep_mark(live) {
            Some(Spared::Marked(mark))
        } else if protected(key, found.policy).is_some() && !is_of_step(live) {
            Some(Spared::ProtectedNamespace)
        } else if self == Self::Plan {
            None
        } else if owner_of(live).is_some() {
            Some(Spared::Member)
        } else {
            let is_ours = found.is_proven || (is_job(key) && is_of_step(live));
            (!is_ours).then_some(Spared::Foreign)
        }
    }

    /// Whether the object holds data from an earlier install. Charts make a password or a claim in an
    /// install hook so that it is made only once.
    pub(super) fn leaves_alone(self, found: Found<'_>) -> bool {
        let is_install = matches!(
            self,
            Self::Hook {
                is_install: true,
                ..
            }
        );
        is_install
            && match found.key.kind.as_pair() {
                CLAIM => true,
                SECRET => !found.is_proven || marks::keep_mark(found.live).is_some(),
                _ => false,
            }
    }
}

/// Whether a step applied it, or Helm or Argo CD as a hook.
fn is_of_step(live: &Value) -> bool {
    managers::has_manager(live, |name| name == MANAGER)
        || ["helm.sh/hook", "argocd.argoproj.io/hook"]
            .iter()
            .any(|name| live["metadata"]["annotations"][name].is_string())
}
