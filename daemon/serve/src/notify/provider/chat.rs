//! A notice as a few lines for people. What a commit says can neither ping a channel nor forge a link.

use lockstep_status::explain::{clipped, short_revision};
use serde_json::json;
use url::Url;

use super::message::{AddressError, Message, MessageParts};
use crate::notify::notice::{Notice, Outcome};

/// Slack splits or cuts a longer text, and nobody reads one.
const LONGEST_MESSAGE: usize = 2_000;
/// Discord refuses more than 2,000 characters, of which the link needs some.
const LONGEST_AT_DISCORD: usize = 1_500;

impl MessageParts<'_> {
    fn lines(&self) -> Vec<String> {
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
        let mut lines = vec![format!(
            "{mark} {set}: {}",
            clipped(message, LONGEST_MESSAGE)
        )];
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
        lines
    }

    pub(super) fn slack(&self) -> Result<Message, AddressError> {
        let mut lines = self.lines();
        lines.extend(self.link.as_ref().map(Url::to_string));
        let text = lines
            .join("\n")
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;");
        Ok(Message::new(
            self.address()?,
            &json!({"text": text, "mrkdwn": false}),
        ))
    }

    /// Unlike a `TextBlock`, a `TextRun` is not read as Markdown.
    pub(super) fn teams(&self) -> Result<Message, AddressError> {
        let block =
            |text| json!({"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text}]});
        let button =
            |link: &Url| json!({"type": "Action.OpenUrl", "title": "Open", "url": link.as_str()});
        let card = json!({
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "type": "AdaptiveCard",
            "version": "1.2",
            "body": self.lines().into_iter().map(block).collect::<Vec<_>>(),
            "actions": self.link.iter().map(button).collect::<Vec<_>>(),
        });
        let attachment = json!({"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": null, "content": card});
        Ok(Message::new(
            self.address()?,
            &json!({"type": "message", "attachments": [attachment]}),
        ))
    }

    /// In a code block, nothing but a backtick has a meaning.
    pub(super) fn discord(&self) -> Result<Message, AddressError> {
        let text = self.lines().join("\n").replace('`', "'");
        let text: String = text.chars().take(LONGEST_AT_DISCORD).collect();
        let link = self
            .link
            .as_ref()
            .map(|it| format!("\n<{it}>"))
            .unwrap_or_default();
        let body = json!({"content": format!("```\n{text}\n```{link}"), "allowed_mentions": {"parse": []}});
        Ok(Message::new(self.address()?, &body))
    }
}
