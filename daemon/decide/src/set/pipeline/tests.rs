//! Seeded runs of a fleet through commits, failures, outages and restarts, and single situations.

use lockstep_api::{ReleasePhase, WaveState};
use serde_json::{Value, json};

use super::world::{SOAK, World};

const STORM: i64 = 300;
const CALM: i64 = 150;

fn large(seed: u64) -> World {
    let waves = [
        (json!({}), 2),
        (json!({"maxParallel": 5, "maxFailed": 2}), 12),
        (json!({}), 20),
        (json!({}), 10),
    ];
    let mut world = World::new(
        seed,
        ["Rollback", "Halt"][usize::from(seed % 2 == 1)],
        &waves,
    );
    world.sloth = 0.3;
    world
}

/// A canary, and one more wave with these settings.
fn small(settings: Value) -> World {
    World::new(
        0,
        "Rollback",
        &[(json!({}), 1), (settings, 1), (json!({}), 0)],
    )
}

fn commit_each(world: &mut World, ids: &[&str], seconds: i64) {
    for id in ids {
        world.commit(id);
        world.run(seconds);
    }
}

fn phases(world: &World) -> Vec<(&str, ReleasePhase)> {
    let releases = world.view.releases.iter();
    releases.map(|it| (&*it.summary.id, it.phase)).collect()
}

fn disturb(world: &mut World, commits: f32) {
    let waves = world.arrivals.len();
    if world.rng.f32() < commits {
        let id = format!("r{}", world.now);
        world.commit(&id);
        if world.rng.f32() < 0.3 {
            let flaw = (world.rng.usize(..waves), world.rng.f32());
            world.flaws.insert(id, flaw);
        }
    }
    for spoke in &mut world.spokes {
        spoke.is_reachable ^= world.rng.f32() < if spoke.is_reachable { 0.002 } else { 0.2 };
    }
    if world.rng.f32() < 0.03 {
        world.restart();
    }
    if world.rng.f32() < 0.03 {
        let wave = world.rng.usize(..waves);
        world.join(wave);
    }
}

#[test]
fn no_cluster_gets_a_release_that_an_earlier_wave_has_not_passed_and_none_moves_back() {
    let (mut rollbacks, mut completions) = (0, 0);
    for seed in 0..40 {
        let mut world = large(seed);
        for _ in 0..STORM {
            disturb(&mut world, if seed % 4 < 2 { 0.025 } else { 0.4 });
            world.run(1);
        }
        rollbacks += world.rolled_back.len();
        completions += world.arrivals[3].len();

        world.commit("fix");
        world
            .spokes
            .iter_mut()
            .for_each(|it| it.is_reachable = true);
        world.run(CALM);
        let running = world.running();
        assert!(
            running.iter().all(|it| *it == "fix"),
            "seed {seed}: {running:?}"
        );
    }
    assert!(
        rollbacks > 0 && completions > 0,
        "the runs must meet both ends: {rollbacks}, {completions}"
    );
}

#[test]
fn with_commits_faster_than_the_soak_the_last_wave_keeps_advancing() {
    for seed in 0..12 {
        let mut world = large(seed);
        let pace = i64::try_from(seed).unwrap() % (SOAK - 1) + 1;
        for _ in 0..4 {
            let before = world.arrivals[3].len();
            for _ in 0..CALM / pace {
                world.commit(&format!("r{}", world.now));
                world.run(pace);
                if world.rng.f32() < 0.02 {
                    world.restart();
                }
            }
            assert!(
                world.arrivals[3].len() > before,
                "seed {seed} starved at {}",
                world.now
            );
        }
    }
}

#[test]
fn a_healthy_release_finishes_its_soak_and_the_next_wave_takes_the_newest_that_has_passed() {
    for restarts in [false, true] {
        let mut world = small(json!({}));
        commit_each(&mut world, &["r1"], 4);
        commit_each(&mut world, &["r2", "r3"], 1);
        let expected = [
            ("r3", ReleasePhase::Queued),
            ("r2", ReleasePhase::Queued),
            ("r1", ReleasePhase::Soaking),
        ];
        assert_eq!(phases(&world)[..3], expected);
        if restarts {
            world.restart();
        }
        world.run(CALM);
        assert_eq!(world.arrivals[..2], [["r1", "r3"], ["r1", "r3"]]);
        assert!(
            phases(&world)
                .iter()
                .all(|it| it.1 == ReleasePhase::Complete)
        );
    }
}

#[test]
fn a_failing_release_is_replaced_by_its_fix_at_once() {
    let mut world = small(json!({}));
    world.flaws.insert("bad".into(), (0, 1.0));
    commit_each(&mut world, &["bad", "fix"], 3);
    world.run(1);
    assert_eq!(world.running(), ["fix", "r0"]);
    world.run(CALM);
    assert_eq!(world.arrivals[1], ["fix"]);
    let totals = world.view.totals["w0"];
    assert_eq!((totals.passed, totals.failed), (1, 1));
}

#[test]
fn a_release_stays_approvable_until_the_wave_moves_past_it() {
    let mut world = small(json!({"approval": "Manual"}));
    commit_each(&mut world, &["r1", "r2", "r3"], 12);
    world.restart();
    world.run(3);
    assert_eq!(world.view.waves[1].approvable, ["r3", "r2", "r1"]);

    world.edit(&json!({"approvals": [{"for": "wave/w1", "id": "r2"}]}));
    world.run(CALM);
    assert_eq!(world.running(), ["r3", "r2"]);
    assert_eq!(world.view.waves[1].approvable, ["r3"]);

    world.edit(&json!({"approvals": [{"for": "wave/w1", "id": "r1"}]}));
    world.run(CALM);
    assert_eq!(world.running(), ["r3", "r2"]);
}

#[test]
fn a_commit_that_returns_to_earlier_content_withdraws_what_it_undoes() {
    for restarts in [false, true] {
        let mut world = small(json!({"approval": "Manual"}));
        commit_each(&mut world, &["r1"], 12);
        commit_each(&mut world, &["r2"], 4);
        world.commit("r0");
        if restarts {
            world.restart();
        }
        world.edit(&json!({"approvals": [{"for": "wave/w1", "id": "r1"}]}));
        world.run(5);
        assert_eq!(world.running(), ["r0", "r0"]);
        world.run(CALM);
        assert!(world.arrivals[1].is_empty(), "{:?}", world.arrivals);
    }
}

#[test]
fn a_rejected_release_is_taken_back_and_enters_no_further_wave() {
    let mut world = small(json!({}));
    commit_each(&mut world, &["r1"], 4);
    world.edit(&json!({"rejectedReleases": ["r1"]}));
    world.run(CALM);
    assert_eq!(world.running(), ["r0", "r0"]);
    assert_eq!(phases(&world)[0], ("r1", ReleasePhase::Withdrawn));

    commit_each(&mut world, &["r2"], CALM);
    assert_eq!(world.arrivals[1], ["r2"]);
}

#[test]
fn a_person_can_skip_ahead_and_the_later_release_still_soaks() {
    let mut world = small(json!({}));
    commit_each(&mut world, &["r1"], 4);
    world.edit(&json!({"approvals": [{"for": "skip", "id": "r2"}]}));
    commit_each(&mut world, &["r2"], 3);
    assert_eq!(world.running(), ["r2", "r0"]);
    world.run(CALM);
    assert_eq!(world.arrivals[1], ["r2"]);
}

#[test]
fn a_rejected_release_is_left_by_the_waves_that_have_passed_it() {
    let waves = [
        (json!({}), 1),
        (json!({}), 1),
        (json!({"approval": "Manual"}), 1),
        (json!({}), 0),
    ];
    let mut world = World::new(0, "Rollback", &waves);
    commit_each(&mut world, &["r1", "r2"], 25);
    commit_each(&mut world, &["r3"], 4);
    world.edit(&json!({"rejectedReleases": ["r2", "r3"]}));
    world.run(CALM);
    assert_eq!(world.running(), ["r1", "r1", "r0"]);
    assert_eq!(world.view.waves[2].approvable, ["r1"]);
}

#[test]
fn a_failed_release_is_rolled_back_although_the_next_needs_approval() {
    let mut world = small(json!({"approval": "Manual"}));
    world.flaws.insert("bad".into(), (1, 1.0));
    commit_each(&mut world, &["bad", "next"], 12);
    world.edit(&json!({"approvals": [{"for": "wave/w1", "id": "bad"}]}));
    world.run(CALM);
    assert_eq!(world.running(), ["next", "r0"]);
    assert_eq!(world.view.waves[1].state, WaveState::NeedsApproval);
}

#[test]
fn a_rollback_passes_over_a_release_that_a_later_wave_has_rolled_back() {
    let mut world = small(json!({"approval": "Manual"}));
    world.flaws.insert("bad".into(), (1, 1.0));
    world.flaws.insert("next".into(), (1, 1.0));
    commit_each(&mut world, &["bad", "next"], 12);
    for id in ["bad", "next"] {
        world.edit(&json!({"approvals": [{"for": "wave/w1", "id": id}]}));
        world.run(CALM);
        world.restart();
    }
    world.run(CALM);
    assert_eq!(world.running(), ["r0", "r0"]);
}

#[test]
fn a_revert_that_fails_turns_back_no_cluster_that_it_has_not_changed() {
    let mut world = small(json!({"approval": "Manual"}));
    world.edit(&json!({"approvals": [{"for": "wave/w1", "id": "r1"}]}));
    commit_each(&mut world, &["r1", "r2"], 30);
    commit_each(&mut world, &["r1"], 1);
    world.edit(&json!({"rejectedReleases": ["r1"]}));
    world.run(CALM);
    assert_eq!(world.running(), ["r2", "r1"]);

    world.flaws.insert("r3".into(), (1, 1.0));
    world.edit(&json!({"rejectedReleases": [], "approvals": [{"for": "wave/w1", "id": "r3"}]}));
    commit_each(&mut world, &["r3"], CALM);
    assert_eq!(world.running(), ["r2", "r1"]);
}

#[test]
fn a_revert_passes_the_waves_anew_and_can_be_approved_after_later_commits() {
    let mut world = small(json!({"approval": "Manual"}));
    world.edit(&json!({"approvals": [{"for": "wave/w1", "id": "r1"}]}));
    commit_each(&mut world, &["r1"], 30);
    commit_each(&mut world, &["r0"], 4);
    commit_each(&mut world, &["r2"], 30);
    assert_eq!(world.view.waves[1].approvable, ["r2", "r0"]);
}

#[test]
fn a_release_under_way_outlasts_a_pause_and_restarts() {
    let waves = [
        (json!({}), 1),
        (json!({"approval": "Manual", "maxParallel": 1}), 6),
        (json!({}), 0),
    ];
    let mut world = World::new(0, "Rollback", &waves);
    commit_each(&mut world, &["r1"], 12);
    world.restart();
    world.edit(&json!({"approvals": [{"for": "wave/w1", "id": "r1"}]}));
    world.run(3);
    commit_each(&mut world, &["r2"], 10);
    world.edit(&json!({"paused": true}));
    world.run(30);
    world.restart();
    world.edit(&json!({"paused": false}));
    world.run(CALM);
    assert_eq!(world.running()[1..], ["r1"; 6]);
    assert_eq!(phases(&world)[0], ("r2", ReleasePhase::NeedsApproval));
}

#[test]
fn after_a_restart_every_release_that_waits_is_listed() {
    let mut world = small(json!({"approval": "Manual"}));
    commit_each(&mut world, &["r1", "r2", "r3"], 12);
    world.restart();
    world.run(3);
    assert_eq!(
        phases(&world).iter().map(|it| it.0).collect::<Vec<_>>(),
        ["r3", "r2", "r1"]
    );
}

#[test]
fn after_a_restart_a_wave_finishes_its_release_unless_a_plan_of_the_next_has_begun() {
    for (prepared, arrivals) in [("r1", &["r1", "r2"][..]), ("r2", &["r2"])] {
        let mut world = small(json!({}));
        commit_each(&mut world, &["r1"], 5);
        assert_eq!(world.running(), ["r1", "r0"]);
        world.commit("r2");
        world.prepare(prepared);
        world.restart();
        world.run(CALM);
        assert_eq!(world.arrivals[1], arrivals);
    }
}
