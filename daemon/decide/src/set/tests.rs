//! What a set asks of its targets and says of them, one situation each.

use std::sync::Arc;

use lockstep_api::{
    ConditionType, PastReleaseOutcome, Phase, Problem, Readiness, Reason, ReleaseHealth,
    RootSyncSet, SetView,
};
use lockstep_model::{Record, ReleaseInfo, ReleaseOutcome, StepState};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};

use super::{inventories::PinLookup, *};
use crate::{
    fixtures::{at, cleared, cluster, past, set},
    targets::{ChangeScope, Goal, TargetState},
};

type Target = TargetFacts<&'static str>;

const STATES: [&str; 10] = [
    "unread",
    "new",
    "behind",
    "progressing",
    "ready",
    "failed",
    "unreachable",
    "paused",
    "broken",
    "leaving",
];

/// A target on which `old` was healthy, and that is now in `state` with the wanted release `new`.
fn target(name: &str, state: &str) -> Target {
    let problem = |reason| Problem::new(reason, "it broke");
    let (outcome, health) = match state {
        "progressing" => {
            let (problem, deadline) = (problem(Reason::Progressing), at(2000));
            (
                Some(ReleaseOutcome::Applied),
                ReleaseHealth::Progressing { problem, deadline },
            )
        }
        "ready" => (Some(ReleaseOutcome::Healthy), ReleaseHealth::Ready(at(100))),
        "failed" => (
            Some(ReleaseOutcome::Failed),
            ReleaseHealth::Failed(problem(Reason::Unhealthy)),
        ),
        _ => (None, ReleaseHealth::Ready(at(0))),
    };
    let has_past = !matches!(state, "unread" | "new");
    let newest = outcome.map(|outcome| past("new", outcome, 100));
    let old = has_past.then(|| past("old", ReleaseOutcome::Healthy, 0));
    let record = Record {
        releases: newest.into_iter().chain(old).collect(),
        ..Record::default()
    };
    let wanted = match state {
        "broken" => Wanted::Broken(problem(Reason::InvalidManifest)),
        _ => Wanted::Built("new"),
    };
    TargetFacts {
        leaving: state == "leaving",
        newest: wanted.clone(),
        wanted,
        state: Arc::new(TargetState {
            record: (state != "unread").then(|| record.into()),
            health: has_past.then_some(health),
            unreachable: (state == "unreachable").then(|| problem(Reason::Unreachable)),
            ..TargetState::default()
        }),
        ..TargetFacts::new(cluster(name, &json!({"name": name}), state == "paused"))
    }
}

/// Targets on the clusters `c0`, `c1` and so on.
fn targets<'a>(states: impl IntoIterator<Item = &'a str>) -> Vec<Target> {
    let numbered = states.into_iter().enumerate();
    numbered
        .map(|(number, state)| target(&format!("c{number}"), state))
        .collect()
}

/// Gives each target its decision, and returns the set's view.
fn decide_at(
    second: i64,
    set: &Arc<RootSyncSet>,
    targets: &mut [Target],
    trigger: &mut TriggeredPlan,
) -> SetView {
    let (now, releases) = (
        at(second),
        vec![cleared("new"); set.spec.rollout.waves.len() + 1],
    );
    let (facts, failures) = (Vec::from_iter(&*targets), &mut FailureMemory::default());
    let decision = decide(set, &releases, &facts, trigger, failures, now);
    let mut view = SetView::new(set.key(), 1);
    for (target, decision) in targets.iter_mut().zip(decision.targets) {
        target.decision = decision;
        let mut builder = TargetViewBuilder::new(target.key.clone(), now);
        builder.update(set, target, now);
        view.targets.push(builder.view().clone());
    }
    view.rollout = decision.rollout;
    view.conditions = conditions::of(set, None, &view, None, now);
    view
}

fn goal(target: &Target) -> String {
    match &target.decision.goal {
        Goal::Wait => "wait".into(),
        Goal::Stay => "stay".into(),
        Goal::Deploy(release) => (*release).into(),
        Goal::Restore(restore) => format!(
            "{}@{}",
            restore.release.info.id, restore.release.holder.name
        ),
        Goal::Leave { .. } => "leave".into(),
    }
}

/// One wave with `c0`, and the rest after it.
fn canary(on_failure: &str) -> Value {
    let wave = json!({"name": "canary", "selector": {"matchLabels": {"name": "c0"}}});
    json!({"rollout": {"waves": [wave], "onFailure": on_failure}})
}

#[test]
fn a_failure_holds_later_waves_until_its_cluster_is_ready_or_the_release_is_another() {
    let selector =
        json!({"matchExpressions": [{"key": "name", "operator": "In", "values": ["c0", "c1"]}]});
    let set = set(&json!({"rollout": {"waves": [{"name": "canary", "selector": selector}]}}));
    // What becomes of `c1` after it has failed. `c0` is ready, and `c2` is in the last wave.
    for (story, expected) in [
        ("paused", "stay"),
        ("unreachable", "stay"),
        ("leaving", "stay"),
        ("deleted", "stay"),
        ("relabelled", "stay"),
        ("deleted new", "stay"),
        ("deleted restart", "stay"),
        ("relabelled restart", "stay"),
        ("progressing deleted", "stay"),
        ("deleted ready", "new"),
        ("ready deleted", "new"),
        ("deleted commit", "old"),
    ] {
        let (mut failures, mut trigger) = (FailureMemory::default(), TriggeredPlan::new(None));
        let mut fleet = targets(["ready", "failed", "behind"]);
        for step in ["failed"].into_iter().chain(story.split(' ')) {
            match step {
                "deleted" => fleet.retain(|it| it.key.name != "c1"),
                "relabelled" => fleet[1].cluster = target("c3", "failed").cluster,
                "restart" => failures = FailureMemory::default(),
                "commit" => {
                    fleet = vec![target("c0", "behind"), target("c2", "ready")];
                    for target in &mut fleet {
                        target.wanted = Wanted::Built("old");
                    }
                }
                state => fleet = targets(["ready", state, "behind"]),
            }
            let facts = Vec::from_iter(&fleet);
            let mut decision = decide(
                &set,
                &[cleared("new"); 2],
                &facts,
                &mut trigger,
                &mut failures,
                at(1000),
            );
            let record = Arc::make_mut(&mut fleet[0].state).record.as_mut().unwrap();
            for note in &decision.targets[0].notes {
                note.write(Arc::make_mut(record), &ReleaseInfo::default());
            }
            fleet.last_mut().unwrap().decision = decision.targets.pop().unwrap();
        }
        assert_eq!(goal(fleet.last().unwrap()), expected, "{story}");
    }
}

#[test]
fn each_state_of_a_target_has_its_goal_its_phase_and_its_readiness() {
    for (state, expected) in [
        ("unread", ("wait", Phase::Pending, Readiness::Unhealthy)),
        ("new", ("new", Phase::Applying, Readiness::Unhealthy)),
        ("behind", ("new", Phase::Applying, Readiness::Behind)),
        ("progressing", ("new", Phase::Applied, Readiness::Unhealthy)),
        ("ready", ("new", Phase::Ready, Readiness::Current)),
        ("failed", ("new", Phase::Failed, Readiness::Unhealthy)),
        (
            "unreachable",
            ("stay", Phase::Unreachable, Readiness::Behind),
        ),
        ("paused", ("stay", Phase::Paused, Readiness::Paused)),
        ("broken", ("stay", Phase::Failed, Readiness::Behind)),
        ("leaving", ("leave", Phase::Applying, Readiness::Behind)),
    ] {
        let mut targets = targets([state]);
        let view = decide_at(
            1000,
            &set(&json!({})),
            &mut targets,
            &mut TriggeredPlan::default(),
        );
        let (goal, view) = (goal(&targets[0]), &view.targets[0]);
        assert_eq!((&*goal, view.phase, view.readiness), expected, "{state}");
    }
}

#[test]
fn the_goals_and_the_conditions_follow_from_all_targets_together() {
    let (plain, halt, rollback) = (json!({}), canary("Halt"), canary("Rollback"));
    for (spec, states, goals, holds, reason) in [
        (
            &plain,
            "ready ready",
            "new new",
            ConditionType::Ready,
            "Ready",
        ),
        (
            &plain,
            "ready leaving",
            "new leave",
            ConditionType::Ready,
            "Ready",
        ),
        (
            &plain,
            "ready behind",
            "new new",
            ConditionType::Reconciling,
            "Applying",
        ),
        (
            &plain,
            "failed behind",
            "new new",
            ConditionType::Stalled,
            "Unhealthy",
        ),
        (
            &plain,
            "ready paused",
            "new stay",
            ConditionType::Paused,
            "Paused",
        ),
        (
            &plain,
            "leaving",
            "leave",
            ConditionType::Stalled,
            "NoClusters",
        ),
        (
            &halt,
            "progressing behind",
            "new stay",
            ConditionType::Reconciling,
            "Progressing",
        ),
        (
            &halt,
            "progressing behind new",
            "new stay old@c1",
            ConditionType::Reconciling,
            "Progressing",
        ),
        (
            &halt,
            "failed behind",
            "new stay",
            ConditionType::Stalled,
            "RolloutHalted",
        ),
        (
            &rollback,
            "failed behind",
            "old@c0 stay",
            ConditionType::Stalled,
            "RolledBack",
        ),
    ] {
        let mut targets = targets(states.split(' '));
        let view = decide_at(
            1000,
            &set(spec),
            &mut targets,
            &mut TriggeredPlan::default(),
        );
        assert_eq!(
            targets.iter().map(goal).collect::<Vec<_>>().join(" "),
            goals,
            "{states}"
        );
        assert_eq!(
            view.holding(holds).map(|it| &*it.reason),
            Some(reason),
            "{states}"
        );
    }
}

#[test]
fn a_triggered_plan_is_open_on_its_clusters_for_the_sets_timeout() {
    let plan = json!({"name": "backup", "phases": [{"name": "all", "steps": [{"name": "run", "apply": "ops"}]}]});
    let execution = json!({"name": "backup", "uid": "1", "clusters": ["c1"]});
    let set =
        set(&json!({"plans": [plan], "planExecution": execution, "apply": {"timeout": "5m"}}));
    let (mut targets, mut trigger) = (targets(["ready", "ready"]), TriggeredPlan::default());
    trigger.accept(&set, at(1000));
    for (second, due, state) in [
        (1299, [false, true], StepState::Running),
        (1300, [false, false], StepState::Failed),
    ] {
        decide_at(second, &set, &mut targets, &mut trigger);
        assert!(
            targets
                .iter()
                .map(|it| it.decision.trigger.is_some())
                .eq(due),
            "{second}"
        );
        assert_eq!(trigger.status().unwrap().state, Some(state));
    }
}

#[test]
fn a_pin_is_missing_only_once_every_inventory_has_been_read() {
    let find = |id, states: &str| {
        inventories::find_pinned(id, &Vec::from_iter(&targets(states.split(' '))))
    };
    assert_eq!(find("gone", "ready unread"), PinLookup::Searching);
    assert!(matches!(
        find("gone", "ready behind"),
        PinLookup::Missing(_)
    ));
    let PinLookup::Found(stored) = find("new", "behind ready") else {
        panic!("c1 has it")
    };
    let sources = stored.values().map(|it| {
        let variables = it.variables_from.as_ref().map(|own| &*own.id);
        (&*it.holder.name, it.borrower.is_some(), variables)
    });
    assert!(sources.eq([("c1", true, Some("old")), ("c1", false, None)]));
}

#[test]
fn the_history_gives_the_worst_outcome_of_each_release() {
    let history = inventories::history(
        &set(&json!({})),
        &Vec::from_iter(&targets(["ready", "failed", "behind"])),
    );
    let entries = history
        .iter()
        .map(|it| (&*it.release, it.outcome, it.total));
    assert!(entries.eq([
        ("new", PastReleaseOutcome::Failed, 2),
        ("old", PastReleaseOutcome::Healthy, 3)
    ]));
}

proptest! {
    #[test]
    fn no_cluster_is_sent_for_a_release_that_the_canary_does_not_run_well(
        canary_state in select(&["unread", "new", "behind", "progressing", "failed", "unreachable", "broken"][..]),
        rest in vec(select(&["unread", "new", "behind", "unreachable", "paused", "broken"][..]), 1..6),
        on_failure in select(&["Halt", "Rollback"][..]),
    ) {
        let (set, mut targets) = (set(&canary(on_failure)), targets([canary_state].into_iter().chain(rest)));
        // A decision is a fact of the next one.
        for second in [1000, 1001] {
            let view = decide_at(second, &set, &mut targets, &mut TriggeredPlan::default());
            prop_assert!(targets[1..].iter().all(|target| !goal(target).starts_with("new")));
            prop_assert!(!view.is(ConditionType::Ready));
        }
    }

    /// The controller skips the decision for such news.
    #[test]
    fn news_that_concerns_only_a_view_changes_no_decision(
        states in vec(select(&STATES[..]), 1..6),
        on_failure in select(&["Halt", "Rollback"][..]),
    ) {
        let (set, mut before) = (set(&canary(on_failure)), targets(states));
        let mut after = before.clone();
        for target in &mut after {
            let mut state = TargetState {
                warnings: ["deprecated".to_owned()].into(),
                prune_waiting: Some(Problem::new(Reason::PruneWaiting, "another set")),
                drift_total: 1,
                ..TargetState::clone(&target.state)
            };
            if let Some(ReleaseHealth::Progressing { problem, .. }) = &mut state.health {
                problem.message = "1 of 2 replicas".into();
            }
            prop_assert_eq!(state.impact(&target.state), ChangeScope::View);
            target.state = state.into();
        }
        for targets in [&mut before, &mut after] {
            decide_at(1000, &set, targets, &mut TriggeredPlan::default());
        }
        prop_assert!(before.iter().zip(&after).all(|(one, other)| one.decision == other.decision));
    }
}
