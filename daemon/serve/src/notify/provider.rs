//! A notice as each kind of receiver wants it.

use aws_lc_rs::{digest, hmac};
use lockstep_api::{Data, ForgeType, LookupError, NotifyType, RootSyncSet};
use lockstep_forge::{Address, CommitState, CommitStatus};
use lockstep_status::explain::{clipped, short_revision};
use serde_json::json;
use url::Url;

use super::notice::{Notice, Outcome};
use crate::http::parse_url;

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
    #[error("{0}")]
    Forge(String),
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
        let headers = vec![
            (
                "authorization",
                format!("Bearer {}", self.required("token")?),
            ),
            ("accept", "application/vnd.github+json".to_owned()),
            ("x-github-api-version", "2022-11-28".to_owned()),
        ];
        self.status(ForgeType::GitHub, headers)
    }

    fn gitlab(&self) -> Result<Message, AddressError> {
        let headers = vec![("private-token", self.required("token")?.to_owned())];
        self.status(ForgeType::GitLab, headers)
    }

    fn status(
        &self,
        forge: ForgeType,
        headers: Vec<(&'static str, String)>,
    ) -> Result<Message, AddressError> {
        let Notice {
            outcome,
            set,
            source,
            message,
            ..
        } = self.notice;
        let status = CommitStatus {
            commit: source.revision.clone().unwrap_or_default(),
            name: format!("lockstep/{set}"),
            state: if *outcome == Outcome::Ready {
                CommitState::Success
            } else {
                CommitState::Failure
            },
            description: message.clone(),
            link: self.link.as_ref().map(Url::to_string),
        };
        let address = Address::of(forge, &self.set.spec.source.location, self.secret);
        let (url, body) = status.request(&address.map_err(|it| AddressError::Forge(it.message))?);
        Ok(Message {
            url,
            headers,
            body: body.to_string(),
        })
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
