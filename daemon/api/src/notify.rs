//! `spec.notify`: who is told how a release went.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FieldError, FieldPath, NameRef, SourceLocation, rule::Rule};

/// More than there are kinds. The API server needs a bound to take a CEL rule on the list.
const MAX_EVENTS: usize = 8;

/// Stands on the spec, where the source can be seen too.
pub(super) const COMMITS_NEED_GIT: Rule = Rule::new(
    "!has(self.source.type) || self.source.type == 'Git' || !has(self.notify) \
     || self.notify.all(n, n.type != 'GitHub' && n.type != 'GitLab')",
    "a commit status needs a Git source",
);
const ONLY_RESULTS: Rule = Rule::new(
    "(self.type != 'GitHub' && self.type != 'GitLab') || !has(self.events) \
     || self.events.all(e, e == 'Ready' || e == 'Failed')",
    "a commit status is only Ready or Failed",
);

/// A receiver of notifications.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [ONLY_RESULTS]))]
pub struct Notify {
    /// The kind of receiver.
    pub r#type: NotifyType,
    /// The Secret that holds its address and token.
    pub secret_ref: NameRef,
    /// The events to send; all of them when empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_EVENTS))]
    pub events: Vec<NotifyEvent>,
}

/// The kind of a receiver.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum NotifyType {
    /// A signed JSON request to any URL.
    Webhook,
    /// A message through a Slack incoming webhook.
    Slack,
    /// A status on the commit at GitHub.
    GitHub,
    /// A status on the commit at GitLab.
    GitLab,
}

/// Something that a receiver can be told.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub enum NotifyEvent {
    /// A release is ready on every cluster.
    Ready,
    /// A release does not build or has failed, or the source keeps failing.
    Failed,
    /// A deletion waits for approval.
    PruneHeld,
    /// An object differs from its release, and was not repaired.
    Drifted,
    /// A release waits for the approval of a wave.
    NeedsApproval,
}

impl NotifyType {
    /// The type as the API spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Webhook => "Webhook",
            Self::Slack => "Slack",
            Self::GitHub => "GitHub",
            Self::GitLab => "GitLab",
        }
    }

    /// Whether it sets a status on a commit, rather than sending a message.
    pub fn marks_commits(self) -> bool {
        matches!(self, Self::GitHub | Self::GitLab)
    }
}

impl Notify {
    pub(super) fn check(&self, at: FieldPath, source: &SourceLocation) -> Result<(), FieldError> {
        let is_result = |event: &_| matches!(event, NotifyEvent::Ready | NotifyEvent::Failed);
        FieldError::unless_at_most(&at.clone().key("events"), self.events.len(), MAX_EVENTS)?;
        if !self.r#type.marks_commits() {
            Ok(())
        } else if !matches!(source, SourceLocation::Git(_) | SourceLocation::Inherited) {
            Err(FieldError::new(at, COMMITS_NEED_GIT.message))
        } else if !self.events.iter().all(is_result) {
            Err(FieldError::new(at.key("events"), ONLY_RESULTS.message))
        } else {
            Ok(())
        }
    }
}
