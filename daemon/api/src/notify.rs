//! `spec.notify`: who is told how a release went.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FieldError, FieldPath, NameRef, SourceLocation, rule::Rule};

/// More than there are kinds. The API server needs a bound to take a CEL rule on the list.
const MAX_EVENTS: usize = 8;

/// Stands on the spec, where the source can be seen too.
pub(super) const COMMITS_NEED_GIT: Rule = Rule::new(
    "!has(self.source.type) || self.source.type == 'Git' || !has(self.notify) \
     || self.notify.all(n, !(n.type in ['GitHub', 'GitLab', 'Gitea', 'Bitbucket', 'AzureDevOps']))",
    "a commit status needs a Git source",
);
const ONLY_RESULTS: Rule = Rule::new(
    "self.type in ['Webhook', 'Slack', 'Teams', 'Discord'] || !has(self.events) \
     || self.events.all(e, e == 'Ready' || e == 'Failed')",
    "a commit status is only Ready or Failed, and so is an alert",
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
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
pub enum NotifyType {
    /// A signed JSON request to any URL.
    Webhook,
    /// A message through a Slack incoming webhook.
    Slack,
    /// A card through a webhook of Workflows in Microsoft Teams.
    Teams,
    /// A message through a Discord webhook.
    Discord,
    /// An incident at PagerDuty, which is resolved when the set is ready again.
    PagerDuty,
    /// An alert at Alertmanager, which fires until the set is ready again.
    Alertmanager,
    /// A status on the commit at GitHub.
    GitHub,
    /// A status on the commit at GitLab.
    GitLab,
    /// A status on the commit at Gitea or Forgejo.
    Gitea,
    /// A build status on the commit at Bitbucket Cloud or Data Center.
    Bitbucket,
    /// A status on the commit at Azure DevOps.
    AzureDevOps,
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
        self.into()
    }

    /// Whether it sets a status on a commit, rather than sending a message.
    pub fn marks_commits(self) -> bool {
        matches!(
            self,
            Self::GitHub | Self::GitLab | Self::Gitea | Self::Bitbucket | Self::AzureDevOps
        )
    }

    /// Whether it is told when a set begins and ceases to fail, rather than of each release.
    pub fn raises_alerts(self) -> bool {
        matches!(self, Self::PagerDuty | Self::Alertmanager)
    }
}

impl Notify {
    pub(super) fn check(&self, at: FieldPath, source: &SourceLocation) -> Result<(), FieldError> {
        let is_result = |event: &_| matches!(event, NotifyEvent::Ready | NotifyEvent::Failed);
        FieldError::unless_at_most(&at.clone().key("events"), self.events.len(), MAX_EVENTS)?;
        let marks_commits = self.r#type.marks_commits();
        if marks_commits && !matches!(source, SourceLocation::Git(_) | SourceLocation::Inherited) {
            Err(FieldError::new(at, COMMITS_NEED_GIT.message))
        } else if (marks_commits || self.r#type.raises_alerts())
            && !self.events.iter().all(is_result)
        {
            Err(FieldError::new(at.key("events"), ONLY_RESULTS.message))
        } else {
            Ok(())
        }
    }
}
