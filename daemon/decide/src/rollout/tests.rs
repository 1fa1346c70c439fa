//! The rules of a rollout, one situation each.

use std::collections::BTreeMap;

use lockstep_api::{Approval, NamespacedName, Problem, Reason, Rollout};
use lockstep_model::{Record, Rejection, ReleaseOutcome};
use serde_json::{Value, json};

use super::*;
use crate::fixtures::{at, cleared, past};

struct Spoke {
    key: NamespacedName,
    labels: BTreeMap<String, String>,
    digest: &'static str,
    progress: ReleaseProgress,
    record: Record,
    paused: bool,
    awaits: Option<UnmetDependency>,
}

/// A cluster of `wave`, on which release `old` was healthy and which is now in `state` with `new`.
fn spoke(wave: &str, state: &str) -> Spoke {
    let problem = Problem::new(Reason::Unreachable, "it broke");
    let (progress, outcome) = match state {
        "behind" | "paused" | "fresh" => (ReleaseProgress::Behind, None),
        "unreachable" => (ReleaseProgress::Unreachable(problem), None),
        "settling" => (
            ReleaseProgress::Progressing(problem),
            Some(ReleaseOutcome::Applied),
        ),
        "ready" => (
            ReleaseProgress::Ready(at(100)),
            Some(ReleaseOutcome::Healthy),
        ),
        "failed" => (
            ReleaseProgress::Failed {
                problem,
                conclusive: true,
            },
            Some(ReleaseOutcome::Failed),
        ),
        "retrying" => (
            ReleaseProgress::Failed {
                problem,
                conclusive: false,
            },
            Some(ReleaseOutcome::Applying),
        ),
        "relapsed" => (
            ReleaseProgress::Failed {
                problem,
                conclusive: true,
            },
            Some(ReleaseOutcome::Healthy),
        ),
        other => panic!("no such state: {other}"),
    };
    let old = (state != "fresh").then(|| past("old", ReleaseOutcome::Healthy, 0));
    let releases = outcome
        .map(|outcome| past("new", outcome, 100))
        .into_iter()
        .chain(old)
        .collect();
    Spoke {
        key: NamespacedName::new("default", format!("{wave}-{state}")),
        labels: [("wave".to_owned(), wave.to_owned())].into(),
        digest: "new",
        progress,
        record: Record {
            releases,
            ..Record::default()
        },
        paused: state == "paused",
        awaits: None,
    }
}

struct Scene {
    rollout: Rollout,
    spokes: Vec<Spoke>,
    approvals: Vec<Approval>,
    pinned: bool,
    failures: BTreeMap<NamespacedName, KnownFailure>,
    releases: [WaveRelease<'static>; 3],
    now: i64,
}

/// Waves `a` and `b`, with `a_settings` on the first, and clusters written as `wave:state`.
fn scene(a_settings: &Value, on_failure: &str, spokes: &str) -> Scene {
    let wave = |name| json!({"name": name, "selector": {"matchLabels": {"wave": name}}});
    let mut waves = [wave("a"), wave("b")];
    json_patch::merge(&mut waves[0], a_settings);
    let spokes = spokes.split(' ').map(|word| word.split_once(':').unwrap());
    Scene {
        rollout: serde_json::from_value(json!({"waves": waves, "onFailure": on_failure})).unwrap(),
        spokes: spokes.map(|(wave, state)| spoke(wave, state)).collect(),
        approvals: Vec::new(),
        pinned: false,
        failures: BTreeMap::new(),
        releases: [cleared("new"); 3],
        now: 1000,
    }
}

impl Scene {
    fn decide(&self) -> RolloutDecision<'_> {
        let targets = self.spokes.iter().map(|spoke| RolloutTarget {
            cluster: &spoke.key,
            labels: &spoke.labels,
            digest: Some(spoke.digest),
            progress: spoke.progress.clone(),
            checks: CheckStanding::Done,
            is_checked: !self.rollout.waves[0].checks.is_empty(),
            started: spoke
                .record
                .current()
                .is_some_and(|current| current.release.input_digest == spoke.digest),
            record: (spoke.progress != ReleaseProgress::Unknown).then_some(&spoke.record),
            paused: spoke.paused,
            awaits: spoke.awaits.clone(),
        });
        let fleet = RolloutInput {
            rollout: &self.rollout,
            releases: &self.releases,
            rejected: &[],
            approvals: &self.approvals,
            pinned: self.pinned,
            targets: targets.collect(),
            failures: &self.failures,
        };
        decide(&fleet, at(self.now))
    }

    /// Each verdict as a word: `Go`, `Wait`, or the reason to hold and after `>` the release to apply.
    fn verdicts(&self) -> String {
        let word = |verdict: &RolloutVerdict<'_>| match verdict {
            RolloutVerdict::Wait => "Wait".to_owned(),
            RolloutVerdict::Go => "Go".to_owned(),
            RolloutVerdict::Hold { why, instead: None } => why.reason.to_string(),
            RolloutVerdict::Hold {
                why,
                instead: Some(other),
            } => format!("{}>{}", why.reason, other.record.release.id),
        };
        self.decide()
            .verdicts
            .iter()
            .map(word)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

#[test]
fn waves_go_in_order_within_their_limits() {
    let plain = json!({});
    for (settings, spokes, expected) in [
        (
            &plain,
            "a:behind b:behind c:behind",
            "Go WaitingForWave WaitingForWave",
        ),
        (&plain, "a:settling b:behind", "Go WaitingForWave"),
        (&plain, "a:ready b:behind c:behind", "Go Go WaitingForWave"),
        (&plain, "a:ready b:ready c:behind", "Go Go Go"),
        (&plain, "a:ready a:paused b:behind", "Go Paused Go"),
        // With no cluster that is ready, only an optional wave passes.
        (&plain, "b:behind", "WaitingForWave"),
        (&plain, "a:paused b:behind", "Paused WaitingForWave"),
        (
            &json!({"maxFailed": 1}),
            "a:failed b:behind",
            "Go WaitingForWave",
        ),
        (
            &json!({"maxUnreachable": 1}),
            "a:unreachable b:behind",
            "Unreachable WaitingForWave",
        ),
        (&json!({"optional": true}), "b:behind", "Go"),
        (&json!({"optional": true}), "a:paused b:behind", "Paused Go"),
        (
            &json!({"optional": true}),
            "a:failed b:behind",
            "Go RolloutHalted",
        ),
        (
            &plain,
            "a:failed a:behind b:behind",
            "Go RolloutHalted RolloutHalted",
        ),
        (
            &plain,
            "a:relapsed b:settling b:behind",
            "Go Go RolloutHalted",
        ),
        (&plain, "a:ready b:ready c:failed c:behind", "Go Go Go Go"),
        (
            &plain,
            "a:ready a:unreachable b:behind",
            "Go Unreachable WaitingForWave",
        ),
        (
            &json!({"maxUnreachable": 1}),
            "a:ready a:unreachable b:behind",
            "Go Unreachable Go",
        ),
        (
            &json!({"maxFailed": 1}),
            "a:ready a:failed b:behind",
            "Go Go Go",
        ),
        (
            &json!({"maxFailed": "49%"}),
            "a:ready a:failed b:behind",
            "Go Go RolloutHalted",
        ),
        (
            &json!({"maxParallel": 2}),
            "a:behind a:settling a:ready a:behind",
            "Go Go Go MaxParallel",
        ),
        (
            &json!({"maxParallel": "10%"}),
            "a:behind a:behind",
            "Go MaxParallel",
        ),
    ] {
        assert_eq!(
            scene(settings, "Halt", spokes).verdicts(),
            expected,
            "{settings} {spokes}"
        );
    }
}

#[test]
fn by_default_a_tenth_rounded_down_may_be_unreachable() {
    for (ready, expected) in [(8, "WaitingForWave"), (9, "Go")] {
        let spokes = format!("{}a:unreachable b:behind", "a:ready ".repeat(ready));
        assert!(
            scene(&json!({}), "Halt", &spokes)
                .verdicts()
                .ends_with(expected)
        );
    }
}

#[test]
fn a_wave_soaks_from_when_its_last_cluster_became_ready() {
    let mut scene = scene(&json!({"soak": "10m"}), "Halt", "a:ready a:ready b:behind");
    scene.spokes[1].progress = ReleaseProgress::Ready(at(500));
    assert_eq!(scene.verdicts(), "Go Go WaitingForWave");
    assert_eq!(scene.decide().wake_at, Some(at(1100)));
    scene.now = 1100;
    assert_eq!(scene.verdicts(), "Go Go Go");
    assert_eq!(scene.decide().wake_at, None);
}

#[test]
fn an_approval_is_for_one_wave_and_one_release() {
    let mut scene = scene(&json!({"approval": "Manual"}), "Halt", "a:behind");
    for (subject, id, expected) in [
        ("wave/a", "old", "NeedsApproval"),
        ("wave/b", "new", "NeedsApproval"),
        ("prune", "new", "NeedsApproval"),
        ("wave/a", "new", "Go"),
    ] {
        scene.approvals = serde_json::from_value(json!([{"for": subject, "id": id}])).unwrap();
        assert_eq!(scene.verdicts(), expected, "{subject} {id}");
    }
}

#[test]
fn nobody_is_asked_to_approve_before_there_is_a_release() {
    let mut scene = scene(&json!({"approval": "Manual"}), "Halt", "a:behind");
    assert_eq!(scene.decide().view.waves[0].state, WaveState::NeedsApproval);
    scene.releases = [cleared(""); 3];
    assert_eq!(scene.decide().view.waves[0].state, WaveState::Waiting);
    assert_ne!(scene.verdicts(), "Go");
}

#[test]
fn a_wave_waits_until_it_has_heard_from_all_its_clusters() {
    let mut scene = scene(&json!({}), "Halt", "a:behind a:behind");
    scene.spokes[1].progress = ReleaseProgress::Unknown;
    assert_eq!(scene.verdicts(), "WaitingForWave Wait");
}

#[test]
fn a_failed_release_is_taken_back_wherever_it_went() {
    for (spokes, expected) in [
        ("a:failed b:behind", "RolledBack>old RolledBack"),
        ("a:relapsed b:behind", "RolledBack>old RolledBack"),
        (
            "a:ready b:failed b:settling c:behind",
            "RolledBack>old RolledBack>old RolledBack>old RolledBack",
        ),
        ("c:failed c:ready", "RolledBack>old RolledBack>old"),
        ("a:failed a:fresh", "RolledBack>old RolledBack>old"),
        // Neither a passing fault nor silence is the release's doing.
        ("a:retrying b:behind", "Go RolloutHalted"),
        ("a:unreachable b:behind", "Unreachable WaitingForWave"),
        // The rollout is over.
        ("a:relapsed b:ready", "Go Go"),
    ] {
        assert_eq!(
            scene(&json!({}), "Rollback", spokes).verdicts(),
            expected,
            "{spokes}"
        );
    }
}

#[test]
fn a_release_is_taken_back_where_it_came_under_another_id() {
    for (on_canary, before_failure, expected) in [
        // A cluster has joined since the canary got the commit.
        ("new", "old", "RolledBack>old RolledBack>old"),
        // The commit has changed nothing for the canary.
        ("earlier", "old", "RolledBack RolledBack>old"),
        // Only a variable of the failed cluster has changed.
        ("new", "new", "RolledBack RolledBack>old"),
    ] {
        let mut scene = scene(&json!({}), "Rollback", "a:ready b:failed");
        let canary = &mut scene.spokes[0].record.releases[0].release;
        (canary.id, canary.revision) = ("another".into(), on_canary.into());
        scene.spokes[1].record.releases[1].release.revision = before_failure.into();
        assert_eq!(scene.verdicts(), expected, "{on_canary} {before_failure}");
    }
}

#[test]
fn a_rollback_passes_over_a_release_that_was_replaced_before_its_checks_were_over() {
    use lockstep_model::{CheckRun, CheckState};
    let run = |state| {
        vec![CheckRun {
            state,
            ..CheckRun::new("errors", at(0), false)
        }]
    };
    let checked =
        json!({"checks": [{"name": "errors", "webhook": {"url": "https://example.com"}}]});
    for (settings, of_old, of_replaced, expected) in [
        (&checked, run(CheckState::Passed), Vec::new(), "old"),
        (
            &checked,
            run(CheckState::Overruled),
            run(CheckState::Running),
            "old",
        ),
        (
            &checked,
            run(CheckState::Passed),
            run(CheckState::Passed),
            "replaced",
        ),
        (&checked, Vec::new(), Vec::new(), "replaced"),
        (&json!({}), run(CheckState::Passed), Vec::new(), "replaced"),
    ] {
        let mut scene = scene(settings, "Rollback", "a:failed");
        let releases = &mut scene.spokes[0].record.releases;
        releases.insert(1, past("replaced", ReleaseOutcome::Healthy, 50));
        (releases[1].checks, releases[2].checks) = (of_replaced, of_old);
        assert_eq!(scene.verdicts(), format!("RolledBack>{expected}"));
    }
}

#[test]
fn a_new_cluster_that_fails_does_not_turn_the_fleet_back() {
    let mut scene = scene(&json!({}), "Rollback", "a:ready b:failed");
    scene.spokes[1].record.releases.pop();
    assert_eq!(scene.verdicts(), "Go Go");
}

#[test]
fn a_cluster_whose_part_did_not_change_is_not_rolled_back() {
    let mut scene = scene(&json!({}), "Rollback", "a:behind b:failed");
    scene.spokes[0]
        .record
        .releases
        .push(past("older", ReleaseOutcome::Healthy, -100));
    (scene.spokes[0].digest, scene.spokes[0].progress) = ("old", ReleaseProgress::Ready(at(0)));
    assert_eq!(scene.verdicts(), "RolledBack RolledBack>old");
}

#[test]
fn one_inventory_is_enough_to_remember_a_rollback_and_a_pin_overrules_it() {
    let mut scene = scene(&json!({}), "Rollback", "a:behind b:unreachable");
    let rejection = Rejection {
        release: "new".into(),
        input_digest: "new".into(),
        failure: None,
    };
    scene.spokes[0].record.rejections.push(rejection);
    assert_eq!(scene.verdicts(), "RolledBack>old RolledBack");
    scene.pinned = true;
    assert_eq!(scene.verdicts(), "Go Unreachable");
}

#[test]
fn a_pin_skips_the_waves_only_where_the_release_was_healthy() {
    let mut scene = scene(
        &json!({"approval": "Manual"}),
        "Halt",
        "a:behind b:behind b:behind",
    );
    scene.pinned = true;
    scene.spokes[1]
        .record
        .releases
        .push(past("new", ReleaseOutcome::Healthy, -100));
    assert_eq!(scene.verdicts(), "NeedsApproval Go WaitingForWave");
}

#[test]
fn a_cluster_that_joins_gets_what_its_wave_runs() {
    for (spokes, expected) in [
        (
            "a:settling b:behind b:fresh",
            "Go WaitingForWave WaitingForWave>old",
        ),
        (
            "a:settling b:fresh c:behind",
            "Go WaitingForWave>old WaitingForWave",
        ),
        ("a:settling a:ready b:fresh", "Go Go WaitingForWave"),
        ("a:settling a:fresh", "Go Go"),
    ] {
        assert_eq!(
            scene(&json!({}), "Halt", spokes).verdicts(),
            expected,
            "{spokes}"
        );
    }
}

#[test]
fn a_loan_is_no_way_round_the_limits_of_a_wave() {
    let one_by_one = json!({"maxParallel": 1});
    assert_eq!(
        scene(&one_by_one, "Halt", "a:ready a:fresh a:fresh").verdicts(),
        "Go Go MaxParallel"
    );
}

#[test]
fn a_dependency_holds_a_release_that_has_not_started() {
    let mut scene = scene(&json!({}), "Halt", "a:behind a:settling a:fresh");
    for spoke in &mut scene.spokes {
        spoke.awaits = Some(UnmetDependency {
            problem: Problem::new(Reason::DependencyNotReady, ""),
            blocks_all: true,
        });
    }
    assert_eq!(scene.verdicts(), "DependencyNotReady Go DependencyNotReady");
}

#[test]
fn a_wave_is_held_only_by_the_waves_that_want_its_release() {
    for (on_failure, releases, expected) in [
        (
            "Halt",
            ["new", "new", "new"],
            "Go RolloutHalted RolloutHalted",
        ),
        ("Halt", ["next", "new", "new"], "Go Go WaitingForWave"),
        ("Halt", ["next", "next", "new"], "Go RolloutHalted Go"),
        (
            "Rollback",
            ["next", "new", "new"],
            "RolledBack>old Go WaitingForWave",
        ),
    ] {
        let mut scene = scene(&json!({}), on_failure, "a:failed b:behind c:behind");
        scene.releases = releases.map(cleared);
        assert_eq!(scene.verdicts(), expected, "{on_failure} {releases:?}");
    }
}
