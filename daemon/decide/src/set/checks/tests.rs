//! What measurements come to.

use lockstep_api::ReleaseHealth;
use lockstep_model::{ReleaseInfo, ReleaseOutcome};
use serde_json::{Value, json};

use super::*;
use crate::fixtures::{self, at, past};

/// One target, on which `new` has been healthy since second 0, in a wave that soaks for a minute.
struct Scene {
    spec: Value,
    record: Record,
    checks: TargetChecks,
    now: i64,
}

impl Scene {
    fn new(max_failures: u32) -> Self {
        let check = json!({"name": "errors", "webhook": {"url": "https://example.com"}, "interval": "20s", "maxFailures": max_failures});
        let wave = json!({"name": "canary", "selector": {}, "soak": "1m", "checks": [check]});
        let mut scene = Self {
            spec: json!({"rollout": {"waves": [wave]}}),
            record: Record {
                releases: vec![past("new", ReleaseOutcome::Healthy, 0)],
                ..Record::default()
            },
            checks: TargetChecks::default(),
            now: 0,
        };
        scene.follow();
        scene
    }

    fn follow(&mut self) {
        let set = fixtures::set(&self.spec);
        let state = TargetState {
            health: self.record.releases[0]
                .healthy_since
                .map(ReleaseHealth::Ready),
            record: Some(self.record.clone().into()),
            ..TargetState::default()
        };
        self.checks.follow(
            (&set, set.spec.rollout.waves.first()),
            &state,
            Some(&"new"),
            at(self.now),
        );
    }

    /// Takes a measurement for each letter: passed, failed or inconclusive.
    fn measure(&mut self, letters: &str) -> &'static str {
        for letter in letters.chars() {
            let due = self.checks.due().next().unwrap();
            self.now += i64::try_from(due.wait.as_secs()).unwrap();
            let measurement = match letter {
                'p' => Measurement::Passed,
                'f' => Measurement::Failed,
                _ => Measurement::Inconclusive,
            };
            self.checks
                .measured(&due, measurement(String::new()), at(self.now));
            self.checks
                .note::<&str>()
                .unwrap()
                .write(&mut self.record, &ReleaseInfo::default());
        }
        match self.checks.standing("new") {
            CheckStanding::Done => "Done",
            CheckStanding::Open { problem, .. } | CheckStanding::Failed { problem, .. } => {
                problem.reason.as_str()
            }
        }
    }

    fn restart(&mut self, seconds_later: i64) {
        (self.checks, self.now) = (TargetChecks::default(), self.now + seconds_later);
        self.follow();
    }
}

#[test]
fn only_measurements_that_pass_count_towards_the_soak() {
    for (max_failures, letters, expected) in [
        (0, "pp", "Checking"),
        (0, "ppp", "Done"),
        (0, "ppf", "CheckFailed"),
        (0, "ppiiiiiiiiii", "CheckInconclusive"),
        (0, "piip", "Checking"),
        (0, "piipp", "Done"),
        (1, "pfp", "Checking"),
        (1, "pfpp", "Done"),
        (1, "fpf", "CheckFailed"),
    ] {
        assert_eq!(
            Scene::new(max_failures).measure(letters),
            expected,
            "{letters}"
        );
    }
}

#[test]
fn a_restart_keeps_what_was_measured_and_adds_nothing() {
    let mut scene = Scene::new(1);
    scene.measure("pf");
    scene.restart(3600);
    assert_eq!(scene.measure("p"), "Checking");
    assert_eq!(scene.measure("f"), "CheckFailed");
    scene.restart(1);
    assert_eq!(scene.measure(""), "CheckFailed");
    assert!(!scene.record.releases[0].is_good());
}

#[test]
fn a_lapse_of_health_starts_the_measuring_over() {
    let mut scene = Scene::new(0);
    scene.measure("pp");
    scene.record.releases[0].healthy_since = Some(at(45));
    scene.follow();
    assert_eq!(scene.measure("pp"), "Checking");
    assert_eq!(scene.measure("p"), "Done");
}

#[test]
fn an_overruling_holds_for_one_release() {
    let mut scene = Scene::new(0);
    scene.measure("f");
    for (release, expected) in [("other", "CheckFailed"), ("new", "Done")] {
        scene.spec["approvals"] = json!([{"for": "check/canary/errors", "id": release}]);
        scene.follow();
        assert_eq!(scene.measure(""), expected);
    }
}

#[test]
fn a_check_that_is_mended_is_measured_again() {
    let mut scene = Scene::new(0);
    scene.measure("f");
    scene.spec["rollout"]["waves"][0]["checks"][0]["pass"] = "value < 2".into();
    scene.follow();
    assert_eq!(scene.measure("ppp"), "Done");
}

#[test]
fn a_check_that_was_long_inconclusive_still_fails_the_release_after_a_restart_and_an_edit() {
    let mut scene = Scene::new(0);
    scene.measure("i");
    scene.restart(3600);
    scene.spec["rollout"]["waves"][0]["checks"][0]["pass"] = "value < 2".into();
    scene.follow();
    scene.measure("f");
    assert!(matches!(
        scene.checks.standing("new"),
        CheckStanding::Failed { is_late: false, .. }
    ));
}
