//! Kubernetes Events: one for each change in a status that a person would want to hear of.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kube::{Api, api::PostParams};
use lockstep_api::{
    API_VERSION, Condition, ConditionStatus, ConditionType, PastAction, Reason, Repair,
    ResourceSpec,
};
use lockstep_model::causes;
use lockstep_specs::hub::{Hub, HubError, HubObject, request};
use serde_json::{Value, json};
use tokio::sync::mpsc;

const MOST_WAITING: usize = 4096;

/// What an Event says.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct EventText {
    is_warning: bool,
    reason: String,
    message: String,
}

impl EventText {
    pub(super) fn warning(reason: &impl ToString, message: impl Into<String>) -> Self {
        Self {
            is_warning: true,
            reason: reason.to_string(),
            message: message.into(),
        }
    }

    fn normal(reason: &impl ToString, message: impl Into<String>) -> Self {
        Self {
            is_warning: false,
            ..Self::warning(reason, message)
        }
    }
}

/// What is new in a set's conditions.
pub(super) fn of_set(before: &[Condition], after: &[Condition]) -> Vec<EventText> {
    let news = changes(before, after).filter_map(|(was, now)| {
        let Condition {
            reason, message, ..
        } = now;
        match (now.r#type, now.status) {
            (ConditionType::Ready, ConditionStatus::True) => {
                Some(EventText::normal(reason, message))
            }
            (ConditionType::Ready, ConditionStatus::False)
                if reason == Reason::Unreachable.as_str() =>
            {
                Some(EventText::warning(reason, message))
            }
            (ConditionType::PruneHeld, ConditionStatus::True) => {
                Some(EventText::warning(&Reason::PruneHeld, message))
            }
            (
                ConditionType::Stalled
                | ConditionType::Drifted
                | ConditionType::ImportOutdated
                | ConditionType::ImageUnavailable,
                ConditionStatus::True,
            ) => Some(EventText::warning(reason, message)),
            _ => of_pause(was, now),
        }
    });
    news.collect()
}

/// What is new in a set's repairs, oldest first.
pub(super) fn of_repairs(before: &[Repair], after: &[Repair]) -> impl Iterator<Item = EventText> {
    let news = after.iter().rev().filter(|it| !before.contains(it));
    news.map(|it| EventText::warning(&Reason::Repaired, format!("{}: {}", it.cluster, it.message)))
}

/// What people have newly done to a set, oldest first.
pub(super) fn of_actions(
    before: &[PastAction],
    after: &[PastAction],
) -> impl Iterator<Item = EventText> {
    PastAction::news(before, after)
        .map(|it| EventText::normal(&Reason::ActionTaken, format!("{} {}", it.user, it.action)))
}

/// What is new in a cluster's conditions.
pub(super) fn of_cluster(before: &[Condition], after: &[Condition]) -> Vec<EventText> {
    let news = changes(before, after).filter_map(|(was, now)| match (now.r#type, now.status) {
        (ConditionType::Ready, ConditionStatus::True) => {
            Some(EventText::normal(&now.reason, "the cluster answers"))
        }
        (ConditionType::Ready, ConditionStatus::False) => {
            Some(EventText::warning(&now.reason, &now.message))
        }
        _ => of_pause(was, now),
    });
    news.collect()
}

fn of_pause(was: Option<&Condition>, now: &Condition) -> Option<EventText> {
    match (now.r#type, was.map(|was| was.status), now.status) {
        (ConditionType::Paused, _, ConditionStatus::True) => {
            Some(EventText::normal(&Reason::Paused, &now.message))
        }
        (ConditionType::Paused, Some(ConditionStatus::True), _) => {
            Some(EventText::normal(&Reason::Resumed, "writes go on"))
        }
        _ => None,
    }
}

/// The conditions that have changed. A failure whose wording changes with each retry has not, but
/// being ready at another release, which the message names, has.
fn changes<'a>(
    before: &'a [Condition],
    after: &'a [Condition],
) -> impl Iterator<Item = (Option<&'a Condition>, &'a Condition)> {
    let gist = |it: &'a Condition| {
        let is_ready = (it.r#type, it.status) == (ConditionType::Ready, ConditionStatus::True);
        (it.status, &it.reason, is_ready.then_some(&it.message))
    };
    let pairs = after
        .iter()
        .map(|now| (before.iter().find(|was| was.r#type == now.r#type), now));
    pairs.filter(move |(was, now)| was.map(gist) != Some(gist(now)))
}

/// Events wait here, as JSON, to be sent one at a time, so that a burst of them holds up no status.
pub(super) struct EventQueue(mpsc::Sender<String>);

impl EventQueue {
    /// The queue, and the work of sending what is put into it.
    pub(super) fn new(hub: &Hub) -> (Self, impl Future<Output = ()>) {
        let (queue, mut events) = mpsc::channel::<String>(MOST_WAITING);
        let send_all = async move {
            while let Some(event) = events.recv().await {
                if let Err(error) = send(hub, &event).await {
                    tracing::warn!(error = causes::chain(&error), "cannot write to the hub");
                }
            }
        };
        (Self(queue), send_all)
    }

    /// An Event that finds no room, or fails, is not tried again: the status says the same.
    pub(super) fn push<S: ResourceSpec>(
        &self,
        object: &HubObject<S>,
        news: impl IntoIterator<Item = EventText>,
    ) {
        for news in news {
            self.0.try_send(event(object, &news).to_string()).ok();
        }
    }
}

fn event<S: ResourceSpec>(object: &HubObject<S>, news: &EventText) -> Value {
    let (key, now) = (&object.key, Timestamp::now());
    // A name may already be as long as names can be.
    let stem = key.name[..key.name.floor_char_boundary(200)].trim_end_matches(['-', '.']);
    json!({
        "metadata": {"name": format!("{stem}.{:x}", now.as_nanosecond())},
        "involvedObject": {
            "apiVersion": API_VERSION,
            "kind": S::KIND,
            "namespace": key.namespace,
            "name": key.name,
            "uid": object.uid,
        },
        "type": if news.is_warning { "Warning" } else { "Normal" },
        "reason": news.reason,
        "message": news.message,
        "source": {"component": "lockstep"},
        "count": 1,
        "firstTimestamp": now,
        "lastTimestamp": now,
    })
}

async fn send(hub: &Hub, event: &str) -> Result<(), HubError> {
    let event: Event =
        serde_json::from_str(event).map_err(|cause| HubError::new("record an Event", cause))?;
    let about = &event.involved_object;
    let [kind, namespace, name] =
        [&about.kind, &about.namespace, &about.name].map(|it| it.as_deref().unwrap_or_default());
    let action = format!("record an Event for {kind} {namespace}/{name}");
    let api = Api::<Event>::namespaced(hub.client.clone(), namespace);
    request(action, api.create(&PostParams::default(), &event))
        .await
        .map(drop)
}

#[cfg(test)]
mod tests {
    use lockstep_api::UndatedCondition;

    use super::*;

    fn holds(of: ConditionType, reason: Reason, message: &str) -> [Condition; 1] {
        [UndatedCondition::new(of, true, reason, message).dated(&[], 1, Timestamp::now())]
    }

    #[test]
    fn a_retry_is_no_news_and_a_new_release_is() {
        let stalled = |message| holds(ConditionType::Stalled, Reason::KustomizeFailed, message);
        assert_eq!(
            of_set(&[], &stalled("try 1")),
            [EventText::warning(&Reason::KustomizeFailed, "try 1")]
        );
        assert_eq!(of_set(&stalled("try 1"), &stalled("try 2")), []);
        let ready = |message| holds(ConditionType::Ready, Reason::Ready, message);
        assert_eq!(of_set(&ready("at a"), &ready("at a")), []);
        assert_eq!(
            of_set(&ready("at a"), &ready("at b")),
            [EventText::normal(&Reason::Ready, "at b")]
        );
    }
}
