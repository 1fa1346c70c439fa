//! A notice as signed JSON.

use aws_lc_rs::{digest, hmac};
use serde_json::json;
use url::Url;

use super::message::{AddressError, Message, MessageParts};
use crate::notify::notice::Notice;

impl MessageParts<'_> {
    pub(super) fn webhook(&self) -> Result<Message, AddressError> {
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
            url: self.address()?,
            headers,
            body,
        })
    }
}
