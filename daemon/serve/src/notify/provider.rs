//! A notice as each kind of receiver wants it.

use aws_lc_rs::{digest, hmac};
use lockstep_api::{Data, LookupError, NotifyType, RootSyncSet, SourceLocation};
use lockstep_status::explain::{clipped, short_revision};
use serde_json::{Value, json};
use url::Url;

use super::{
    notice::{Notice, Outcome},
    repository::Repository,
};
use crate::http::parse_url;

/// The most characters that GitHub and GitLab take in a status's description.
const GITHUB_DESCRIPTION: usize = 140;
const GITLAB_DESCRIPTION: usize = 255;
/// Slack splits or cuts a longer text, and nobody reads one.
const SLACK_MESSAGE: usize = 2_000;

/// A POST of JSON. It has no `Debug`, since its address and headers are secrets.
pub(super) struct Message {
    pub(super) url: Url,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) body: String,
}

/// Why a receiver's Secret does not say where to send.
#[derive(Debug, thiserror::Error)]
pub(super) enum AddressError {
    #[error(transparent)]
    Lookup(#[from] LookupError),
    #[error("the Secret's address is no URL: {0}")]
    Address(String),
    #[error("the git URL does not tell the forge; give address and repository in the Secret")]
    NoForge,
}

/// All that goes into a message.
pub(super) struct MessageParts<'a> {
    pub(super) notice: &'a Notice,
    pub(super) set: &'a RootSyncSet,
    pub(super) secret: &'a Data,
    /// The set's page on the dashboard.
    pub(super) link: Option<Url>,
}

impl MessageParts<'_> {
    pub(super) fn message(&self, to: NotifyType) -> Result<Message, AddressError> {
        match to {
            NotifyType::Webhook => self.webhook(),
            NotifyType::Slack => self.slack(),
            NotifyType::GitHub => self.github(),
            NotifyType::GitLab => self.gitlab(),
        }
    }

    fn webhook(&self) -> Result<Message, AddressError> {
        let Notice {
            outcome,
            time,
            set,
            release,
            source,
            counts,
            message,
            ..
        } = self.notice;
        // The same for a retry and for a repeat after a restart, so that a receiver can drop both.
        let identity = format!("{set} {release:?} {:?} {outcome:?}", source.revision);
        let id = hex::encode(&digest::digest(&digest::SHA256, identity.as_bytes()).as_ref()[..16]);
        let event = outcome.event();
        let body = json!({
            "id": id,
            "event": event,
            "time": time,
            "set": set,
            "release": release,
            "revision": source.revision,
            "version": source.version,
            "subject": source.subject,
            "author": source.author,
            "images": source.images,
            "clusters": counts,
            "message": message,
            "url": self.link.as_ref().map(Url::as_str),
        })
        .to_string();
        let mut headers = vec![("x-lockstep-event", format!("{event:?}"))];
        if let Some(token) = self.optional("token")? {
            let key = hmac::Key::new(hmac::HMAC_SHA256, token.as_bytes());
            let signature = hex::encode(hmac::sign(&key, body.as_bytes()));
            headers.push(("x-lockstep-signature-256", format!("sha256={signature}")));
        }
        Ok(Message {
            url: address(self.required("address")?)?,
            headers,
            body,
        })
    }

    fn slack(&self) -> Result<Message, AddressError> {
        let Notice {
            outcome,
            set,
            source,
            message,
            ..
        } = self.notice;
        let mark = match outcome {
            Outcome::Ready => "✅",
            Outcome::Failed | Outcome::SourceFailed => "❌",
            _ => "⚠️",
        };
        let mut lines = vec![format!("{mark} {set}: {}", clipped(message, SLACK_MESSAGE))];
        if let Some(revision) = &source.revision {
            let subject = source
                .subject
                .as_deref()
                .or(source.version.as_deref())
                .unwrap_or("");
            let author = source.author.as_ref().map(|author| format!(" ({author})"));
            let (revision, subject) = (short_revision(revision), clipped(subject, 200));
            lines.push(format!(
                "{revision} {subject}{}",
                author.unwrap_or_default()
            ));
        }
        lines.extend(source.images.iter().map(ToString::to_string));
        lines.extend(self.link.as_ref().map(Url::to_string));
        // With these three escaped, a commit message can neither ping a channel nor forge a link.
        let text = lines
            .join("\n")
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;");
        let body = json!({ "text": text, "mrkdwn": false }).to_string();
        Ok(Message {
            url: address(self.required("address")?)?,
            headers: Vec::new(),
            body,
        })
    }

    fn github(&self) -> Result<Message, AddressError> {
        let (api, repository) = self.forge(Repository::github_api)?;
        let path = ["repos"].into_iter().chain(repository.split('/'));
        let headers = vec![
            (
                "authorization",
                format!("Bearer {}", self.required("token")?),
            ),
            ("accept", "application/vnd.github+json".to_owned()),
            ("x-github-api-version", "2022-11-28".to_owned()),
        ];
        let body = self.status("context", "failure", GITHUB_DESCRIPTION);
        Ok(Message {
            url: self.statuses(&api, path),
            headers,
            body,
        })
    }

    fn gitlab(&self) -> Result<Message, AddressError> {
        let (api, repository) = self.forge(Repository::gitlab_api)?;
        let headers = vec![("private-token", self.required("token")?.to_owned())];
        let body = self.status("name", "failed", GITLAB_DESCRIPTION);
        Ok(Message {
            url: self.statuses(&api, ["projects", &repository]),
            headers,
            body,
        })
    }

    /// A commit status, with a forge's own words for its label and for failure.
    fn status(&self, label: &str, failure: &str, limit: usize) -> String {
        let Notice {
            outcome,
            set,
            message,
            ..
        } = self.notice;
        // GitHub rejects a description with a character of four bytes.
        let message = message.replace(|c: char| c.len_utf8() == 4 || c.is_control(), " ");
        let mut status = json!({
            label: format!("lockstep/{set}"),
            "state": if *outcome == Outcome::Ready { "success" } else { failure },
            "description": clipped(&message, limit),
        });
        if let Some(link) = &self.link {
            status["target_url"] = Value::from(link.as_str());
        }
        status.to_string()
    }

    fn statuses<'a>(&self, api: &Url, repository: impl IntoIterator<Item = &'a str>) -> Url {
        let commit = self.notice.source.revision.as_deref().unwrap_or_default();
        crate::http::join(&crate::http::join(api, repository), ["statuses", commit])
    }

    /// The API's address and the repository's path: from the Secret, or else from the git URL.
    fn forge(&self, api: fn(&Repository) -> String) -> Result<(Url, String), AddressError> {
        let cloned = match &self.set.spec.source.location {
            SourceLocation::Git(git) => Repository::of(&git.url),
            _ => None,
        };
        let given = |key| Ok::<_, AddressError>(self.optional(key)?.map(str::to_owned));
        let api = given("address")?.or_else(|| cloned.as_ref().map(api));
        let path = given("repository")?.or_else(|| Some(cloned?.path));
        let (api, path) = api.zip(path).ok_or(AddressError::NoForge)?;
        Ok((address(&api)?, path))
    }

    /// A value without the line break that `echo` and editors leave at its end.
    fn required(&self, key: &str) -> Result<&str, LookupError> {
        self.secret.text(key).map(str::trim)
    }

    fn optional(&self, key: &str) -> Result<Option<&str>, LookupError> {
        self.secret.get(key).map(|_| self.required(key)).transpose()
    }
}

fn address(text: &str) -> Result<Url, AddressError> {
    // A missing scheme is not taken for plain HTTP here, since a token would travel in the clear.
    if !text.contains("://") {
        return Err(AddressError::Address(
            "it must begin with https:// or http://".to_owned(),
        ));
    }
    parse_url(text).map_err(AddressError::Address)
}
