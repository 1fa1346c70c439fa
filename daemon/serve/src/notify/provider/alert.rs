//! A failing set as one alert, which its next readiness ends.

use jiff::{SignedDuration, Timestamp};
use lockstep_status::explain::clipped;
use serde_json::json;
use url::Url;

use super::message::{AddressError, Message, MessageParts, address};
use crate::notify::notice::{Notice, Outcome};

/// Alertmanager keeps alerts only in memory, and ends one that is not repeated.
pub(in crate::notify) const REPEAT_ALERT: SignedDuration = SignedDuration::from_mins(1);
const ALERT_LIFETIME: SignedDuration = SignedDuration::from_mins(15);
const PAGER_DUTY: &str = "https://events.pagerduty.com";
/// PagerDuty takes 1,024.
const LONGEST_SUMMARY: usize = 700;

impl MessageParts<'_> {
    pub(super) fn pager_duty(&self) -> Result<Message, AddressError> {
        let Notice {
            outcome,
            time,
            set,
            release,
            source,
            message,
            ..
        } = self.notice;
        let mut event = json!({
            "routing_key": self.required("token")?,
            "dedup_key": format!("lockstep/{set}"),
            "event_action": "resolve",
        });
        if *outcome != Outcome::Ready {
            event["event_action"] = "trigger".into();
            event["payload"] = json!({
                "summary": format!("{set}: {}", clipped(message, LONGEST_SUMMARY)),
                "source": set.to_string(),
                "severity": "error",
                "timestamp": time,
                "custom_details": {"release": release, "revision": source.revision, "subject": source.subject},
            });
            event["links"] = self
                .link
                .iter()
                .map(|it| json!({"href": it.as_str(), "text": "Lockstep"}))
                .collect();
        }
        let server = address(self.optional("address")?.unwrap_or(PAGER_DUTY))?;
        Ok(Message::new(at_route(server, "/v2/enqueue"), &event))
    }

    pub(super) fn alertmanager(&self) -> Result<Message, AddressError> {
        let Notice {
            outcome,
            time,
            set,
            source,
            message,
            ..
        } = self.notice;
        let end = if *outcome == Outcome::Ready {
            *time
        } else {
            Timestamp::now() + ALERT_LIFETIME
        };
        let mut alert = json!({
            "labels": {"alertname": "LockstepSetFailed", "namespace": set.namespace, "set": set.name, "severity": "warning"},
            "annotations": {"summary": message, "revision": source.revision.as_deref().unwrap_or_default()},
            "startsAt": time,
            "endsAt": end,
        });
        if let Some(link) = &self.link {
            alert["generatorURL"] = link.as_str().into();
        }
        let message = Message::new(at_route(self.address()?, "/api/v2/alerts"), &json!([alert]));
        Ok(match self.login() {
            Ok(login) => message.with_token(&login),
            Err(_) => message,
        })
    }
}

/// People give the server alone, or with the route.
fn at_route(mut server: Url, route: &str) -> Url {
    let base = server
        .path()
        .trim_end_matches('/')
        .trim_end_matches(route)
        .to_owned();
    server.set_path(&format!("{base}{route}"));
    server
}
