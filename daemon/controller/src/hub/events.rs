//! Kubernetes Events: one for each change in a status that a person would want to hear of.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kube::{Api, api::PostParams};
use lockstep_api::{
    API_VERSION, Condition, ConditionStatus, ConditionType, PastAction, Reason, Repair,
    ResourceSpec,
};
use lockstep_specs::hub::{Hub, HubError, HubObject, request};
use serde_json::json;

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

/// Records `news` about `object`.
pub(super) async fn record<S: ResourceSpec>(
    hub: &Hub,
    object: &HubObject<S>,
    news: &EventText,
) -> Result<(), HubError> {
    let (key, now) = (&object.key, Timestamp::now());
    // A name may already be as long as names can be.
    let stem = key.name[..key.name.floor_char_boundary(200)].trim_end_matches(['-', '.']);
    let event = json!({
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
    });
    let action = format!("record an Event for {} {key}", S::KIND);
    let event = serde_json::from_value(event).map_err(|cause| HubError::new(&action, cause))?;
    let api = Api::<Event>::namespaced(hub.client.clone(), &key.namespace);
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
