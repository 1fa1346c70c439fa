//! A notice as a status on its commit.

use lockstep_api::{ForgeType, Problem};
use lockstep_forge::{Address, CommitState, CommitStatus};
use lockstep_identity::{GitHubApp, Identities};
use serde_json::Value;
use url::Url;

use super::message::{AddressError, Message, MessageParts};
use crate::notify::notice::{Notice, Outcome};

impl MessageParts<'_> {
    pub(super) async fn github(&self, identities: &Identities) -> Result<Message, AddressError> {
        let message = self.at(ForgeType::GitHub)?;
        let token = match GitHubApp::from_secret(|key| self.secret.text(key).ok())? {
            Some(app) => identities.app_token(&app, &message.url).await?,
            None => self.required("token")?.to_owned(),
        };
        let message = message
            .with_token(&token)
            .with("accept", "application/vnd.github+json");
        Ok(message.with("x-github-api-version", "2022-11-28"))
    }

    pub(super) fn bitbucket(&self) -> Result<Message, AddressError> {
        let request = self
            .status()
            .bitbucket_request(&self.set.spec.source.location, self.secret);
        Ok(posted(request)?.with_token(&self.login()?))
    }

    /// A personal access token is the password of no user.
    pub(super) fn azure_devops(&self) -> Result<Message, AddressError> {
        let request = self
            .status()
            .azure_devops_request(&self.set.spec.source.location, self.secret);
        let message = posted(request)?.with_token(&format!(":{}", self.required("token")?));
        // Otherwise a bad token is answered with 203 and a page to sign in on.
        Ok(message.with("x-tfs-fedauthredirect", "Suppress"))
    }

    /// Without a login.
    pub(super) fn at(&self, forge: ForgeType) -> Result<Message, AddressError> {
        let address = Address::of(forge, &self.set.spec.source.location, self.secret);
        posted(address.map(|it| self.status().request(&it)))
    }

    fn status(&self) -> CommitStatus {
        let Notice {
            outcome,
            set,
            source,
            message,
            ..
        } = self.notice;
        CommitStatus {
            commit: source.revision.clone().unwrap_or_default(),
            name: format!("lockstep/{set}"),
            state: if *outcome == Outcome::Ready {
                CommitState::Success
            } else {
                CommitState::Failure
            },
            description: message.clone(),
            link: self.link.as_ref().map(Url::to_string),
        }
    }
}

fn posted(request: Result<(Url, Value), Problem>) -> Result<Message, AddressError> {
    let (url, body) = request.map_err(|it| AddressError::Forge(it.message))?;
    Ok(Message::new(url, &body))
}
