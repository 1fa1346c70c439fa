//! Why a member is not ready, beyond its own status.

use std::{fmt, time::Duration};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio::time::timeout;

use super::inspector::Inspector;
use crate::{
    Health, Object,
    client::ApiError,
    health::{
        pod,
        status::{Status, explanation, one_line, text},
        workload,
    },
    object::{redact, well_known::POD},
};

const EVENTS: usize = 3;
const RECENT: SignedDuration = SignedDuration::from_hours(1);

/// What the cluster knows of a member's trouble. Prints as one line, without the log.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Diagnosis {
    /// The state of its worst pod, unless its health says that already.
    pub pod: Option<String>,
    /// The name and the health of each pod of its present template.
    pub pods: Vec<(String, Health)>,
    /// The recent warning events of the member and of that pod, the newest last.
    pub events: Vec<String>,
    /// The end of the failing container's log, if it was asked for.
    pub log: Option<Log>,
    /// Why the rest could not be found out.
    pub gap: Option<String>,
}

/// The end of a container's log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Log {
    /// The pod's name.
    pub pod: String,
    /// The container's name.
    pub container: String,
    /// The lines, without the values of the release's Secrets and of those that the pod uses.
    pub lines: Vec<String>,
}

/// Whether a diagnosis reads a container's log, which can hold anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogAccess {
    /// For a person who may read it anyway.
    Read,
    /// For a status, which others see.
    Skip,
}

impl Diagnosis {
    /// Asks about a member in the state `health`. The values of the Secrets in `objects` are hidden.
    pub(crate) async fn make(
        inspector: &Inspector,
        health: &Health,
        logs: LogAccess,
        objects: &[Object],
    ) -> Self {
        let conceal = |text: &str| redact_all(text, objects);
        // A daemon's explanation must not hold up the report of the failure for long.
        let limit = Duration::from_secs(if logs == LogAccess::Read { 45 } else { 15 });
        let mut diagnosis = Self::default();
        let gap = match timeout(limit, diagnosis.gather(inspector, health, logs, &conceal)).await {
            Ok(gathered) => gathered.err().map(|error| one_line(&error.to_string())),
            Err(_) => Some(format!("no answer in {limit:?}")),
        };
        Self { gap, ..diagnosis }
    }

    async fn gather(
        &mut self,
        inspector: &Inspector,
        health: &Health,
        logs: LogAccess,
        conceal: &(impl Fn(&str) -> String + Sync),
    ) -> Result<(), ApiError> {
        let Some(object) = inspector.object().await? else {
            return Ok(());
        };
        let (replica_set, pods) = match inspector.key.kind.as_pair() {
            kind if workload::KINDS.contains(&kind) => inspector.pods(&object).await?,
            _ => (None, Vec::new()),
        };
        let is_pod = inspector.key.kind.as_pair() == POD;
        let own = pods.iter().chain(is_pod.then_some(&object));
        let judge = |pod| {
            (
                name(pod).to_owned(),
                pod::assess(Status(pod)).reworded(|why| conceal(&why)),
            )
        };
        self.pods = own.map(judge).collect();
        let worst = worst_of(&pods);
        self.pod = worst
            .as_ref()
            .map(|(pod, why)| format!("pod {}: {why}", name(pod)))
            .filter(|state| health.why() != Some(state))
            .map(|state| conceal(&state));
        let worst = worst.map(|(pod, _)| pod);

        let mut events = Vec::new();
        for subject in [Some(&object), replica_set.as_ref(), worst]
            .into_iter()
            .flatten()
        {
            events.extend(inspector.events(subject, "Warning").await?);
        }
        self.events = newest(events, Timestamp::now(), conceal);

        if logs == LogAccess::Read
            && let Some(pod) = worst.or(is_pod.then_some(&object))
            && let Some(failing_container) =
                pod::failing_container(Status(pod)).filter(|it| it.has_run())
        {
            let log = inspector.log(
                name(pod),
                failing_container.name(),
                failing_container.is_retrying(),
            );
            let log = redact_all(&conceal(&log.await?), &inspector.secrets_of(pod).await?);
            let lines: Vec<_> = log.lines().map(str::to_owned).collect();
            self.log = (!lines.is_empty()).then(|| Log {
                pod: name(pod).to_owned(),
                container: failing_container.name().to_owned(),
                lines,
            });
        }
        Ok(())
    }

    /// Whether there is nothing to print.
    pub fn is_empty(&self) -> bool {
        self.pod.is_none() && self.events.is_empty()
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.pod.iter().chain(&self.events).map(String::as_str);
        f.write_str(&parts.collect::<Vec<_>>().join("; "))
    }
}

fn redact_all(text: &str, objects: &[Object]) -> String {
    let objects = objects.iter();
    objects.fold(text.to_owned(), |text, object| redact(&text, object))
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// The pod that best explains a workload's trouble, with its state: a failed one, and the newest.
fn worst_of(pods: &[Value]) -> Option<(&Value, String)> {
    let judged = pods.iter().map(|pod| (pod, pod::assess(Status(pod))));
    let (pod, health) = judged
        .filter(|(_, health)| *health != Health::Ready)
        .max_by_key(|(pod, health)| {
            let created = text(&pod["metadata"]["creationTimestamp"]);
            (matches!(health, Health::Failed(_)), created)
        })?;
    Some((pod, health.why()?.to_owned()))
}

/// Describes the last few distinct events. Counts and ages are left out, so that a status stays put.
fn newest(mut events: Vec<Value>, now: Timestamp, conceal: impl Fn(&str) -> String) -> Vec<String> {
    let last_seen = |event: &Value| {
        let times = [
            "/series/lastObservedTime",
            "/lastTimestamp",
            "/eventTime",
            "/metadata/creationTimestamp",
        ];
        let mut times = times.into_iter().filter_map(|path| event.pointer(path));
        times.find_map(|time| text(time).parse::<Timestamp>().ok())
    };
    events.retain(|event| last_seen(event).is_some_and(|time| now.duration_since(time) < RECENT));
    events.sort_by_cached_key(last_seen);
    let mut lines = Vec::new();
    for mut event in events.into_iter().rev() {
        event["message"] = conceal(text(&event["message"])).into();
        let about = &event["involvedObject"];
        let (kind, name) = (text(&about["kind"]).to_lowercase(), text(&about["name"]));
        let line = one_line(&format!("event on {kind}/{name}: {}", explanation(&event)));
        if lines.len() < EVENTS && !lines.contains(&line) {
            lines.insert(0, line);
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_last_few_distinct_events_are_told() {
        let now: Timestamp = "2026-01-01T12:00:00Z".parse().unwrap();
        let event = |(reason, minutes)| {
            json!({
                "involvedObject": {"kind": "Pod", "name": "web"},
                "reason": reason,
                "message": "two\nlines",
                "lastTimestamp": now - SignedDuration::from_mins(minutes),
            })
        };
        let told = |events: &[_]| {
            newest(
                events.iter().copied().map(event).collect(),
                now,
                str::to_owned,
            )
        };
        let line = |reason| format!("event on pod/web: {reason}: two lines");

        assert_eq!(told(&[("Old", 61), ("New", 1)]), [line("New")]);
        assert_eq!(
            told(&[("C", 2), ("A", 9), ("D", 1), ("B", 5), ("D", 3)]),
            ["B", "C", "D"].map(line)
        );
    }
}
