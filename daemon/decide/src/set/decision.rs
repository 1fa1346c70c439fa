//! From all that a set knows to a goal for each of its targets.

use jiff::Timestamp;
use lockstep_api::{RolloutView, RootSyncSet};
use lockstep_model::{Caution, Record};

use super::{
    failures::{FailureMemory, departed, notes_for},
    target::{TargetDecision, TargetFacts, Wanted},
    trigger::TriggeredPlan,
};
use crate::{
    rollout::{self, Fallback, RolloutInput, RolloutVerdict, WaveRelease, WaveReport},
    targets::{Goal, Release, Restore, StoredRelease},
};

/// What a set wants of its targets.
#[derive(Debug)]
pub struct SetDecision<R> {
    /// One for each target, in their order.
    pub targets: Vec<TargetDecision<R>>,
    /// How far the waves are.
    pub rollout: RolloutView,
    /// How each gets on with its release.
    pub reports: Vec<WaveReport>,
    /// When the time alone may change the decision.
    pub wake_at: Option<Timestamp>,
}

/// Decides for the `targets` of `set`, which are in order of their clusters, and brings `trigger`
/// and `failures` up to date. `releases` is as in [`RolloutInput::releases`].
pub fn decide<R: Release>(
    set: &RootSyncSet,
    releases: &[WaveRelease<'_>],
    targets: &[&TargetFacts<R>],
    trigger: &mut TriggeredPlan,
    failures: &mut FailureMemory,
    now: Timestamp,
) -> SetDecision<R> {
    let staying = targets.iter().filter(|target| !target.leaving);
    let fleet = RolloutInput {
        rollout: &set.spec.rollout,
        releases,
        rejected: &set.spec.rejected_releases,
        approvals: &set.spec.approvals,
        pinned: set.spec.pinned_release.is_some(),
        targets: staying.map(|target| target.for_rollout(set)).collect(),
        failures: failures.update(set, releases, targets),
    };
    let rollout = rollout::decide(&fleet, now);
    let plan_ends_at = trigger.advance(set, targets, now);

    // A lost inventory has no current release, so to its target any that has one is another.
    let is_remembered = fleet
        .targets
        .iter()
        .any(|it| it.record.and_then(Record::current).is_some());
    let wave_of = |labels| set.spec.rollout.wave_of(labels);
    let waiting = fleet.targets.iter().filter(|it| !it.started);
    let last_waiting = waiting.map(|it| wave_of(it.labels)).max();
    let departed = departed(fleet.failures, targets);
    let mut verdicts = rollout.verdicts.into_iter();
    let decisions = targets.iter().map(|target| {
        let verdict = (!target.leaving).then(|| verdicts.next()).flatten();
        let (goal, held) = match (verdict, &target.wanted) {
            (None, _) => {
                let (removal, deleted) = (set.removal(), set.is_deleting());
                (Goal::Leave { removal, deleted }, None)
            }
            (Some(RolloutVerdict::Go), Wanted::Built(release)) => {
                (Goal::Deploy(release.clone()), None)
            }
            (Some(RolloutVerdict::Go | RolloutVerdict::Wait), _) => (Goal::Wait, None),
            (Some(RolloutVerdict::Hold { why, instead }), _) => {
                let goal = instead.map_or(Goal::Stay, |fallback| restore(target, fallback));
                (goal, Some(why))
            }
        };
        let has_release = target.record().and_then(Record::current).is_some();
        let caution = Caution {
            may_be_rejected: match &goal {
                Goal::Restore(restore) => restore.release.borrower.is_some(),
                _ => fleet.rolls_back() && !is_remembered,
            },
            gates_others: !has_release
                && Some(wave_of(&target.cluster.metadata.labels)) < last_waiting,
        };
        let release = releases[target.wave(set)].id;
        let alike = departed
            .iter()
            .filter(|(_, it)| releases[wave_of(&it.labels)].id == release);
        let notes = [notes_for(target, alike), target.checks.note()];
        TargetDecision {
            goal,
            held,
            trigger: trigger.due_on(&target.key).cloned(),
            notes: notes.into_iter().flatten().collect(),
            caution,
        }
    });
    let deadlines = targets.iter().filter_map(|target| target.abandoned_at(set));
    let deadlines = deadlines.chain(set.spec.pauses.iter().map(|it| it.until));
    let deadlines = deadlines.chain(rollout.wake_at).chain(plan_ends_at);
    SetDecision {
        targets: decisions.collect(),
        rollout: rollout.view,
        reports: rollout.reports,
        wake_at: deadlines.filter(|deadline| *deadline > now).min(),
    }
}

fn restore<R>(target: &TargetFacts<R>, fallback: Fallback<'_>) -> Goal<R> {
    let info = &fallback.record.release;
    let release = if *fallback.from == target.key {
        StoredRelease::own(fallback.from, info)
    } else {
        StoredRelease::borrowed(fallback.from, info, &target.cluster)
    };
    let rejection = fallback.rejection;
    Goal::Restore(Restore { release, rejection }.into())
}
