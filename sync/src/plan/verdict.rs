//! What is decided for one member that is no longer declared.

use std::{cmp::Reverse, sync::Arc};

use super::{facts::PruneCause, hold::Risk};
use crate::{
    Action, Error, GroupKind, ObjectKey, ObjectOutcome, SetId, live::Live,
    object::well_known::CLAIM,
};

#[derive(Debug)]
pub(crate) struct Prune {
    pub(crate) key: ObjectKey,
    pub(crate) verdict: Verdict,
    pub(crate) live: Option<Arc<Live>>,
    pub(crate) dependent: Option<Dependent>,
    /// Steps of one rank are deleted at the same time: the stage, and whether it is a custom
    /// resource, which goes before the controller that has to finalise it.
    pub(crate) rank: Reverse<(u32, bool)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Verdict {
    Delete,
    Gone,
    Keep(Keep, Tracking),
}

impl Prune {
    pub(crate) fn outcome(&self) -> ObjectOutcome {
        match &self.verdict {
            Verdict::Delete => ObjectOutcome::new(&self.key, Action::Pruned),
            Verdict::Gone => {
                ObjectOutcome::new(&self.key, Action::Released).noting("it is already gone")
            }
            Verdict::Keep(keep @ Keep::Held, _) if let Some(dependent) = &self.dependent => {
                ObjectOutcome::new(&self.key, Action::Kept)
                    .noting(format_args!("{keep}, as {dependent}"))
            }
            Verdict::Keep(keep, Tracking::Stay) => {
                ObjectOutcome::new(&self.key, Action::Kept).noting(keep)
            }
            Verdict::Keep(keep, _) => ObjectOutcome::new(&self.key, Action::Released).noting(keep),
        }
    }

    /// Whether the member is to be deleted or released.
    pub(crate) fn acts(&self) -> bool {
        matches!(
            self.verdict,
            Verdict::Delete | Verdict::Keep(_, Tracking::Release)
        )
    }

    pub(crate) fn keep(&mut self, keep: Keep, cause: PruneCause) {
        let tracking = keep.tracking(cause);
        self.verdict = Verdict::Keep(keep, tracking);
    }
}

/// Something of a protected kind that a deletion would take along.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Dependent {
    #[error("{0} would go with it")]
    Object(ObjectKey),
    #[error("its claims would go with it")]
    Claims,
    #[error("it may own claims, and the account may not look for them")]
    Unknown,
}

impl Dependent {
    pub(crate) fn risk(&self) -> Risk {
        match self {
            Self::Object(key) => Risk::TakesAlong(key.kind.clone()),
            Self::Claims => Risk::TakesAlong(GroupKind::new(CLAIM.0, CLAIM.1)),
            Self::Unknown => Risk::UnknownDependents,
        }
    }
}

/// Why an object that is no longer declared is not deleted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Keep {
    #[error("someone else made an object of this name")]
    Replaced,
    #[error("it no longer carries the set's label")]
    Unlabelled,
    #[error("another set has taken it over")]
    TakenOver,
    #[error("it is still declared, as {0}")]
    Alias(ObjectKey),
    #[error("it is being deleted")]
    Terminating,
    #[error("the set lets it go")]
    Orphaned,
    #[error("it is marked {0}")]
    Marked(&'static str),
    #[error("{0}")]
    OutOfScope(String),
    #[error("its labels do not match the set's selector")]
    Unselected,
    #[error("its namespace is protected; turn pruning off, or change the protected namespaces")]
    ProtectedNamespace,
    #[error("{0} is never deleted")]
    SystemNamespace(&'static str),
    #[error("pruning is off")]
    Disabled,
    #[error("set {0} declares it")]
    DeclaredBy(SetId),
    /// That set is another daemon's, and can take only what is nobody's.
    #[error("set {0} declares it")]
    WantedBy(SetId),
    #[error("the release has it as a hook, in a plan, or as another tool's object")]
    NonMember,
    #[error("it is paused")]
    Paused,
    #[error("pods may need it until the release is healthy")]
    Superseded,
    #[error("set {0} has not caught up with its source yet, and may declare it")]
    AwaitingPoll(SetId),
    #[error("set {0} has not built this revision yet, and may declare it")]
    AwaitingSet(SetId),
    #[error("it still holds {member} of set {set}")]
    InUse { member: ObjectKey, set: SetId },
    #[error("it holds {0}, which is not to be deleted")]
    HoldsKept(ObjectKey),
    #[error("it waits for approval")]
    Held,
    #[error("{0}")]
    Unreadable(Error),
}

/// Whether the inventory goes on tracking an object that is not deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tracking {
    /// It stays in the inventory, and is judged again by the next sync.
    Stay,
    /// It loses our label and leaves the inventory.
    Release,
    /// It leaves the inventory untouched.
    Forget,
}

impl Keep {
    fn tracking(&self, cause: PruneCause) -> Tracking {
        let removal = cause != PruneCause::Release;
        match self {
            Self::Replaced | Self::Unlabelled | Self::TakenOver | Self::Alias(_) => {
                Tracking::Forget
            }
            Self::Orphaned
            | Self::Marked(_)
            | Self::NonMember
            | Self::WantedBy(_)
            | Self::SystemNamespace(_)
            | Self::HoldsKept(_) => Tracking::Release,
            // A set that is going has no later sync.
            Self::Terminating | Self::OutOfScope(_) if removal => Tracking::Forget,
            Self::Unselected | Self::DeclaredBy(_) | Self::InUse { .. } if removal => {
                Tracking::Release
            }
            _ => Tracking::Stay,
        }
    }

    /// Whether another set has the object, or is to have it.
    pub(crate) fn is_handover(&self) -> bool {
        matches!(
            self,
            Self::DeclaredBy(_) | Self::WantedBy(_) | Self::TakenOver
        )
    }

    /// Whether it ends by itself, with a change in another set or in the members' health.
    pub(crate) fn is_temporary(&self) -> bool {
        matches!(
            self,
            Self::DeclaredBy(_)
                | Self::AwaitingSet(_)
                | Self::AwaitingPoll(_)
                | Self::InUse { .. }
                | Self::Superseded
                | Self::Paused
        )
    }
}
