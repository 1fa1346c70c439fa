//! From what the controller knows to a status of a size that the hub can carry.

use jiff::Timestamp;
use lockstep_api::{
    Condition, ConditionStatus, ConditionType, Phase, Reason, Repair, RootSyncSetStatus,
    TargetClusterStatus, TargetStatus, UndatedCondition,
};
use lockstep_specs::SpecRefusal;
use serde::Serialize;

const MAX_TARGETS: usize = 100;
/// With the rest, these keep a status under 100 KB whatever the names and messages are.
const MAX_LISTS_BYTES: usize = 70_000;
const MAX_LIST_BYTES: usize = 12_000;
/// The targets have this, and what the other lists leave.
const MIN_TARGETS_BYTES: usize = 15_000;
const MAX_TARGET_MESSAGE: usize = 400;
pub(super) const MAX_MESSAGE: usize = 1000;

/// The status to write for a set whose full one is `status`, and which the hub has as `before`.
pub(super) fn of_set(
    mut status: RootSyncSetStatus,
    before: &RootSyncSetStatus,
) -> RootSyncSetStatus {
    keep_transition_times(&mut status.conditions, &before.conditions);
    // Without it the API server would take a finished plan for a running one, and lock the set.
    if status.plan_execution.is_none() {
        status.plan_execution.clone_from(&before.plan_execution);
    }
    let why = status
        .plan_execution
        .iter_mut()
        .flat_map(|run| &mut run.message);
    why.for_each(|message| shorten(message, MAX_MESSAGE));
    for repair in &mut status.repairs {
        shorten(&mut repair.message, MAX_TARGET_MESSAGE);
    }
    // A restart makes the daemon forget those before it.
    let earlier = before
        .repairs
        .iter()
        .filter(|it| !status.repairs.contains(it));
    status.repairs.extend(earlier.cloned().collect::<Vec<_>>());
    status.repairs.truncate(Repair::KEPT);
    status
        .targets
        .sort_by_key(|target| urgency(target.phase, target.reason.is_some()));
    status.targets.truncate(MAX_TARGETS);
    for target in &mut status.targets {
        target
            .message
            .iter_mut()
            .for_each(|message| shorten(message, MAX_TARGET_MESSAGE));
        if let Some(old) = before
            .targets
            .iter()
            .find(|old| old.cluster == target.cluster)
        {
            carry_on_target(target, old);
        }
    }
    // A rollback needs the old entries more than anyone needs their images.
    for index in (0..status.history.len()).rev() {
        if json_size(&status.history) > MAX_LIST_BYTES {
            status.history[index].images.clear();
        }
    }
    let mut left = MAX_LISTS_BYTES - MIN_TARGETS_BYTES;
    left -= fit(&mut status.actions, MAX_LIST_BYTES / 2);
    left -= fit(&mut status.history, MAX_LIST_BYTES);
    left -= fit(&mut status.promotable, MAX_LIST_BYTES);
    left -= fit(&mut status.plans, MAX_LIST_BYTES);
    left -= fit(&mut status.releases, left.min(MAX_LIST_BYTES));
    let share = left.min(MAX_LIST_BYTES) / status.waves.len().max(1) / 2;
    for wave in &mut status.waves {
        left -= fit(&mut wave.checks, share) + fit(&mut wave.approvable, share);
    }
    fit(&mut status.targets, left + MIN_TARGETS_BYTES);
    status
}

/// Whether `status` says what `before` does, but for naming a later revision.
pub(super) fn differs_only_in_revision(
    status: &RootSyncSetStatus,
    before: &RootSyncSetStatus,
) -> bool {
    let without_revisions = |status: &RootSyncSetStatus| {
        let mut status = status.clone();
        status.source.revision = None;
        status.targets.iter_mut().for_each(|it| it.revision = None);
        status
    };
    without_revisions(status) == without_revisions(before)
}

/// Cuts `list` to at most so many `bytes`, and returns how many it has then.
fn fit<T: Serialize>(list: &mut Vec<T>, bytes: usize) -> usize {
    let totals = list.iter().scan(0, |total, item| {
        *total += json_size(item) + 1;
        Some(*total)
    });
    let fitting: Vec<_> = totals.take_while(|total| *total <= bytes).collect();
    list.truncate(fitting.len());
    fitting.last().copied().unwrap_or_default()
}

/// The same for a cluster.
pub(super) fn of_cluster(
    mut status: TargetClusterStatus,
    before: &TargetClusterStatus,
) -> TargetClusterStatus {
    keep_transition_times(&mut status.conditions, &before.conditions);
    status.version = status.version.or_else(|| before.version.clone());
    status
}

/// The status of a cluster of which the daemon cannot even read the metadata.
pub(super) fn of_invalid_cluster(refusal: &SpecRefusal) -> TargetClusterStatus {
    let not_ready = UndatedCondition::new(
        ConditionType::Ready,
        false,
        refusal.reason,
        &refusal.message,
    );
    TargetClusterStatus {
        observed_generation: refusal.generation,
        conditions: vec![not_ready.dated(&[], refusal.generation, Timestamp::now())],
        ..TargetClusterStatus::default()
    }
}

/// The status of a set that waits for the daemon of another shard. No generation has been observed.
pub(super) fn of_unclaimed_set(shard: Option<&str>) -> RootSyncSetStatus {
    let message = match shard {
        Some(shard) => format!("no daemon with --shard {shard} has taken up this set yet"),
        None => "no daemon without --shard has taken up this set yet".to_owned(),
    };
    let unknown = ConditionStatus::Unknown;
    let waiting = UndatedCondition::new(
        ConditionType::Ready,
        unknown,
        Reason::WaitingForShard,
        message,
    );
    RootSyncSetStatus {
        observed_generation: -1,
        conditions: vec![waiting.dated(&[], 0, Timestamp::now())],
        ..RootSyncSetStatus::default()
    }
}

/// Keeps the times of conditions that have not changed, which a restart makes the daemon forget.
fn keep_transition_times(conditions: &mut [Condition], before: &[Condition]) {
    for condition in conditions {
        shorten(&mut condition.message, MAX_MESSAGE);
        let same =
            |old: &&Condition| (old.r#type, old.status) == (condition.r#type, condition.status);
        condition.last_transition_time = match before.iter().find(same) {
            Some(old) => old.last_transition_time,
            None => whole_seconds(condition.last_transition_time),
        };
    }
}

/// The same for a target that has stood still, so that a restart need not write its status.
fn carry_on_target(target: &mut TargetStatus, old: &TargetStatus) {
    if (target.phase, target.last_sync_time) == (old.phase, old.last_sync_time) {
        target.since = old.since.or(target.since);
        target.behind_since = target
            .behind_since
            .map(|now| old.behind_since.unwrap_or(now));
    }
}

/// As Kubernetes writes its own times.
fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// Lowest for the targets that most need attention.
fn urgency(phase: Phase, has_reason: bool) -> (u8, bool) {
    let rank = match phase {
        Phase::Failed => 0,
        Phase::Unreachable => 1,
        Phase::Applying | Phase::Applied => 2,
        Phase::Pending | Phase::Held | Phase::Paused => 3,
        Phase::Ready => 4,
    };
    (rank, !has_reason)
}

pub(super) fn shorten(text: &mut String, bytes: usize) {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes - '…'.len_utf8()));
        text.push('…');
    }
}

/// The size as the API server stores it, which writes `<`, `>` and `&` as six bytes.
fn json_size(value: &impl Serialize) -> usize {
    let json = serde_json::to_string(value).unwrap_or_default();
    json.len() + 5 * json.matches(['<', '>', '&']).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fleet(target: impl Fn(usize) -> TargetStatus) -> RootSyncSetStatus {
        RootSyncSetStatus {
            targets: (0..1000).map(target).collect(),
            ..Default::default()
        }
    }

    #[test]
    fn the_hundred_that_most_need_attention_are_listed() {
        let full = fleet(|index| TargetStatus {
            cluster: format!("c{index:03}"),
            phase: match index {
                999 => Phase::Failed,
                500 => Phase::Unreachable,
                _ => Phase::Ready,
            },
            ..TargetStatus::default()
        });
        let listed = of_set(full, &RootSyncSetStatus::default()).targets;
        let first: Vec<_> = listed[..3]
            .iter()
            .map(|target| target.cluster.as_str())
            .collect();
        assert_eq!((listed.len(), first), (100, vec!["c999", "c500", "c000"]));
    }

    #[test]
    fn a_restart_alone_changes_nothing() {
        let seen_at = |second| {
            let time = Timestamp::from_second(second).unwrap();
            let mut status = fleet(|index| TargetStatus {
                cluster: index.to_string(),
                since: Some(time),
                behind_since: Some(time),
                ..TargetStatus::default()
            });
            let ready = UndatedCondition::new(ConditionType::Ready, false, Reason::Pending, "");
            status.conditions = vec![ready.dated(&[], 1, time)];
            status
        };
        let before = of_set(seen_at(1), &RootSyncSetStatus::default());
        assert_eq!(of_set(seen_at(2), &before), before);
    }

    #[test]
    fn a_thousand_failures_with_the_longest_texts_stay_under_100_kb() {
        let mut full = fleet(|index| TargetStatus {
            cluster: format!("{index:0253}"),
            phase: Phase::Failed,
            message: Some("<é".repeat(5000)),
            revision: Some("0".repeat(71)),
            ..TargetStatus::default()
        });
        let long = UndatedCondition::new(
            ConditionType::Ready,
            false,
            Reason::Invalid,
            "<é".repeat(5000),
        );
        full.conditions = vec![long.dated(&[], 1, Timestamp::now()); 7];
        let run = serde_json::json!({"name": "backup", "state": "Failed", "total": 50, "clusters": vec!["c".repeat(253); 20]});
        full.plans = vec![serde_json::from_value(run).unwrap(); 20];
        let image = serde_json::json!({"name": "n".repeat(100), "repository": "r".repeat(100), "tag": "1", "digest": "d".repeat(71)});
        let release = serde_json::json!({
            "release": "r", "revision": "c", "images": vec![image; 10], "phase": "Queued",
            "time": Timestamp::MIN, "startTime": Timestamp::MIN, "outcome": "Healthy", "total": 1,
        });
        let releases = serde_json::json!(vec![release; 20]);
        full.releases = serde_json::from_value(releases.clone()).unwrap();
        full.promotable = serde_json::from_value(releases.clone()).unwrap();
        full.history = serde_json::from_value(releases).unwrap();
        let wave = serde_json::json!({"name": "w", "phase": "Waiting", "total": 1, "ready": 0, "approvable": vec!["a".repeat(12); 100]});
        full.waves = vec![serde_json::from_value(wave).unwrap(); 64];
        let written = of_set(full, &RootSyncSetStatus::default());
        assert!(!written.targets.is_empty() && !written.plans.is_empty());
        assert!(!written.releases.is_empty() && !written.waves[63].approvable.is_empty());
        assert!(json_size(&written) < 100_000, "{}", json_size(&written));
    }
}
