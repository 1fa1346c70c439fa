//! What went wrong, and whether trying again can help.

use std::fmt;

use crate::ObjectKey;

/// The result of an operation on a cluster.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its text names the action, the subject and the cause, and never holds a Secret's value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    reason: Reason,
    object: Option<Box<ObjectKey>>,
    message: String,
    is_unseen: bool,
}

/// The kind of a failure: a fixed word for status and metrics.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    /// The cluster does not answer.
    Unreachable,
    /// The cluster does not accept the credentials, or they cannot be obtained.
    Unauthorized,
    /// The account may not do this.
    Forbidden,
    /// The server failed, is overloaded, or the object kept changing under us.
    ServerError,
    /// The server finds the object invalid.
    Invalid,
    /// An admission webhook or policy, or a quota, turned the object down.
    Denied,
    /// The change touches a field that cannot be updated.
    Immutable,
    /// The object's namespace, or something else that it needs, does not exist.
    MissingPrerequisite,
    /// The cluster serves no such kind.
    UnknownKind,
    /// The object's API group does not answer discovery.
    DiscoveryFailed,
    /// The release declares one object twice.
    Duplicate,
    /// The object is outside the set's scope, its selector or the cluster's namespaces.
    OutOfScope,
    /// `depends-on` names an object that the release lacks, or forms a cycle.
    BadDependency,
    /// An object that others depend on failed or did not become ready in time.
    DependencyNotReady,
    /// An object that others depend on has no status, or cannot be watched.
    HealthUnknown,
    /// An object of a plan's step has failed.
    Unhealthy,
    /// The object belongs to another set or tool.
    OwnershipConflict,
    /// The object is still being deleted.
    Terminating,
    /// The inventory cannot be read.
    InventoryDamaged,
    /// The inventory was written by a newer version.
    InventoryTooNew,
    /// Someone else wrote the inventory in the meantime.
    InventoryConflict,
    /// The inventory was lost, and the members are not known to be older than the release.
    InventoryLost,
    /// The policy cannot be carried out as written.
    InvalidPolicy,
    /// The release changes an object that is paused.
    Paused,
}

/// Whether trying again can help.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ErrorClass {
    /// Only another release or policy helps.
    Permanent,
    /// The same input may succeed later, perhaps after someone mends the cluster.
    Transient,
    /// Nothing works until the cluster answers again.
    Unreachable,
}

impl Error {
    /// A failure that concerns no single object.
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            reason,
            object: None,
            message: message.into(),
            is_unseen: false,
        }
    }

    /// A failure to do `action` to an object: "apply configmap/a in shop: cause".
    pub fn about(
        reason: Reason,
        action: &str,
        object: &ObjectKey,
        cause: impl fmt::Display,
    ) -> Self {
        Self {
            reason,
            object: Some(Box::new(object.clone())),
            message: format!("{action} {object}: {cause}"),
            is_unseen: false,
        }
    }

    /// Marks it as only telling that a member cannot be seen, if `is_unseen`.
    pub(crate) fn unseen_if(self, is_unseen: bool) -> Self {
        Self { is_unseen, ..self }
    }

    /// Whether it only tells that a member cannot be seen, for which no release is to blame.
    pub fn is_unseen(&self) -> bool {
        self.is_unseen || self.reason == Reason::HealthUnknown
    }

    /// Adds `details` to the end of its text.
    pub fn append(&mut self, details: &str) {
        self.message.push_str(details);
    }

    /// The kind of failure.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// The object that it concerns, if it is a single one.
    pub fn object(&self) -> Option<&ObjectKey> {
        self.object.as_deref()
    }

    /// Whether a sync has given up waiting for an object that others depend on.
    pub fn is_about_dependency(&self) -> bool {
        matches!(
            self.reason,
            Reason::DependencyNotReady | Reason::HealthUnknown
        )
    }

    /// Whether trying again can help.
    pub fn class(&self) -> ErrorClass {
        match self.reason {
            Reason::Unreachable => ErrorClass::Unreachable,
            Reason::Invalid
            | Reason::Unhealthy
            | Reason::Duplicate
            | Reason::OutOfScope
            | Reason::BadDependency
            | Reason::InvalidPolicy
            | Reason::Paused => ErrorClass::Permanent,
            _ => ErrorClass::Transient,
        }
    }
}

impl Reason {
    /// The word for status and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unreachable => "Unreachable",
            Self::Unauthorized => "Unauthorized",
            Self::Forbidden => "Forbidden",
            Self::ServerError => "ServerError",
            Self::Invalid => "Invalid",
            Self::Denied => "Denied",
            Self::Immutable => "Immutable",
            Self::MissingPrerequisite => "MissingPrerequisite",
            Self::UnknownKind => "UnknownKind",
            Self::DiscoveryFailed => "DiscoveryFailed",
            Self::Duplicate => "Duplicate",
            Self::OutOfScope => "OutOfScope",
            Self::BadDependency => "BadDependency",
            Self::DependencyNotReady => "DependencyNotReady",
            Self::HealthUnknown => "HealthUnknown",
            Self::Unhealthy => "Unhealthy",
            Self::OwnershipConflict => "OwnershipConflict",
            Self::Terminating => "Terminating",
            Self::InventoryDamaged => "InventoryDamaged",
            Self::InventoryTooNew => "InventoryTooNew",
            Self::InventoryConflict => "InventoryConflict",
            Self::InventoryLost => "InventoryLost",
            Self::InvalidPolicy => "InvalidPolicy",
            Self::Paused => "Paused",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
