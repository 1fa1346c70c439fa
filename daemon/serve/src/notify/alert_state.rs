//! Whether a receiver has been told that a set is failing.

use jiff::Timestamp;
use lockstep_api::{NotifyEvent, NotifyType};

use super::{
    notice::{Notice, Outcome},
    provider::REPEAT_ALERT,
};

/// The last notice that has raised or ended the alert, and when it was last sent. An earlier daemon
/// may have raised it, so a set that is found ready ends it once.
#[derive(Debug, Default)]
pub(super) struct AlertState(Option<(Notice, Timestamp)>);

impl AlertState {
    /// What is to be sent now, which counts as told. `was_dropped` is about what was sent last.
    pub(super) fn news(
        &mut self,
        to: NotifyType,
        (notices, now): (&[Notice], Timestamp),
        was_dropped: bool,
    ) -> Option<&Notice> {
        let find = |event| {
            notices
                .iter()
                .find(|it| it.is_newest && it.outcome.event() == event)
        };
        let current = find(NotifyEvent::Failed).or_else(|| find(NotifyEvent::Ready));
        let subject = |it: &Notice| (it.outcome != Outcome::Ready).then(|| it.release.clone());
        let is_news = |it: &&Notice| {
            self.0
                .as_ref()
                .is_none_or(|(told, _)| subject(told) != subject(it))
        };
        if let Some(news) = current.filter(is_news) {
            return Some(&self.0.insert((news.clone(), now)).0);
        }
        // To repeat it at PagerDuty would page again whoever has resolved it.
        let (told, sent_at) = self.0.as_mut()?;
        let would_expire = to == NotifyType::Alertmanager && told.outcome != Outcome::Ready;
        if !(was_dropped || would_expire) || now.duration_since(*sent_at) < REPEAT_ALERT {
            return None;
        }
        *sent_at = now;
        Some(told)
    }
}

#[cfg(test)]
mod tests {
    use lockstep_api::{Aggregated, NamespacedName, SourceView};

    use super::*;

    /// What is sent when, a minute apart, the set has these outcomes and the last delivery has gone so.
    fn sent(to: NotifyType, story: &[(Option<Outcome>, bool)]) -> Vec<Option<Outcome>> {
        let (mut state, mut now) = (AlertState::default(), Timestamp::UNIX_EPOCH);
        let step = |(outcome, was_dropped): (Option<Outcome>, bool)| {
            now += REPEAT_ALERT;
            let notice = outcome.map(|outcome| Notice {
                outcome,
                time: now,
                set: NamespacedName::new("shop", "web"),
                release: None,
                is_newest: true,
                source: SourceView::default(),
                counts: Aggregated::default(),
                message: String::new(),
            });
            state
                .news(to, (notice.as_slice(), now), was_dropped)
                .map(|it| it.outcome.clone())
        };
        story.iter().cloned().map(step).collect()
    }

    const FAILED: Option<Outcome> = Some(Outcome::Failed);
    const READY: Option<Outcome> = Some(Outcome::Ready);

    #[test]
    fn an_alert_is_kept_firing_until_the_set_is_ready() {
        let story = [FAILED, None, READY, READY, FAILED].map(|it| (it, false));
        assert_eq!(
            sent(NotifyType::Alertmanager, &story),
            [FAILED, FAILED, READY, None, FAILED]
        );
        assert_eq!(
            sent(NotifyType::PagerDuty, &story),
            [FAILED, None, READY, None, FAILED]
        );
    }

    #[test]
    fn what_was_dropped_is_sent_again() {
        let story = [
            (FAILED, false),
            (FAILED, true),
            (FAILED, false),
            (READY, false),
            (READY, true),
        ];
        assert_eq!(
            sent(NotifyType::PagerDuty, &story),
            [FAILED, FAILED, None, READY, READY]
        );
    }
}
