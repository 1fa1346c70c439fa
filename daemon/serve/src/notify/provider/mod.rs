//! A notice as each kind of receiver wants it.

mod alert;
mod chat;
mod commit_status;
mod message;
mod webhook;

use lockstep_api::{ForgeType, NotifyType};
use lockstep_identity::Identities;

use self::message::AddressError;
pub(super) use self::{
    alert::REPEAT_ALERT,
    message::{Message, MessageParts},
};

impl MessageParts<'_> {
    pub(super) async fn message(
        &self,
        to: NotifyType,
        identities: &Identities,
    ) -> Result<Message, AddressError> {
        match to {
            NotifyType::Webhook => self.webhook(),
            NotifyType::Slack => self.slack(),
            NotifyType::Teams => self.teams(),
            NotifyType::Discord => self.discord(),
            NotifyType::PagerDuty => self.pager_duty(),
            NotifyType::Alertmanager => self.alertmanager(),
            NotifyType::GitHub => self.github(identities).await,
            NotifyType::GitLab => Ok(self
                .at(ForgeType::GitLab)?
                .with("private-token", self.required("token")?)),
            NotifyType::Gitea => Ok(self
                .at(ForgeType::Gitea)?
                .with_token(self.required("token")?)),
            NotifyType::Bitbucket => self.bitbucket(),
            NotifyType::AzureDevOps => self.azure_devops(),
        }
    }
}
