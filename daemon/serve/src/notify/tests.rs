//! Which views lead to which messages.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use lockstep_api::{
    ConditionType, NamespacedName, Phase, Problem, Reason, ReleasePhase, ReleaseSummary,
    ReleaseView, SetView, TargetView, UndatedCondition, WaveState, WaveView,
};
use lockstep_model::{Drift, DriftState, Hold, ObjectKey};
use serde_json::json;

use super::{notice::Notice, sent::SentNotices};

const NOW: Timestamp = Timestamp::constant(1_000_000, 0);

fn sent(r#type: &str, events: &[&str], restarted: Option<Timestamp>) -> SentNotices {
    let spec = json!({"type": r#type, "secretRef": {"name": "to"}, "events": events});
    SentNotices::new(&serde_json::from_value(spec).unwrap(), restarted)
}

/// A set whose clusters reached these phases just now.
fn view(release: &str, revision: &str, phases: &[Phase]) -> SetView {
    let mut view = SetView::new(NamespacedName::new("default", "shop"), 1);
    (view.release, view.source.revision) = (Some(release.into()), Some(revision.into()));
    let target = |(index, &phase): (usize, &Phase)| TargetView {
        phase,
        problem: (phase != Phase::Ready).then(|| Problem::new(Reason::Invalid, "bad port")),
        last_sync: Some(NOW),
        ..TargetView::pending(NamespacedName::new("default", format!("c{index}")), NOW)
    };
    view.targets = phases
        .iter()
        .enumerate()
        .map(target)
        .map(Arc::new)
        .collect();
    let is_ready = phases.iter().all(|phase| *phase == Phase::Ready);
    view.conditions = vec![
        UndatedCondition::new(ConditionType::Ready, is_ready, Reason::Ready, "").dated(&[], 1, NOW),
    ];
    view
}

fn tell(sent: &mut SentNotices, view: &SetView, seconds_later: i64) -> Vec<String> {
    let notices = Notice::all(view, NOW + SignedDuration::from_secs(seconds_later));
    sent.news(view, &notices)
        .iter()
        .map(|notice| notice.message.clone())
        .collect()
}

#[test]
fn a_release_gets_one_message_for_each_outcome() {
    use Phase::{Applying, Failed, Ready};
    let mut slack = sent("Slack", &[], None);
    let steps: [(_, _, _, &[&str]); 8] = [
        ("r1", "a", [Failed, Applying], &[]),
        ("r1", "a", [Failed, Failed], &["Failed on c0, c1: bad port"]),
        ("r1", "a", [Applying, Ready], &[]),
        ("r1", "a", [Failed, Ready], &[]),
        ("r1", "a", [Ready, Ready], &["Ready on all 2 clusters"]),
        ("r1", "b", [Ready, Ready], &[]),
        ("r2", "c", [Failed, Ready], &["Failed on c0: bad port"]),
        ("r1", "d", [Ready, Ready], &["Ready on all 2 clusters"]),
    ];
    for (release, revision, phases, expected) in steps {
        let told = tell(&mut slack, &view(release, revision, &phases), 0);
        assert_eq!(told, expected, "{release} at {revision} in {phases:?}");
    }
}

#[test]
fn a_slow_cluster_does_not_keep_a_failure_quiet() {
    let view = view("r1", "a", &[Phase::Failed, Phase::Applying]);
    assert_eq!(
        tell(&mut sent("Slack", &[], None), &view, 10),
        ["Failed on c0: bad port"]
    );
}

#[test]
fn a_cluster_that_stays_away_fails_the_release() {
    let (mut slack, view) = (
        sent("Slack", &[], None),
        view("r1", "a", &[Phase::Unreachable]),
    );
    assert!(tell(&mut slack, &view, 299).is_empty());
    assert_eq!(tell(&mut slack, &view, 300).len(), 1);
}

#[test]
fn every_commit_gets_a_status_and_success_is_final() {
    let mut github = sent("GitHub", &[], None);
    assert_eq!(
        tell(&mut github, &view("r1", "a", &[Phase::Ready]), 0),
        ["Ready on c0"]
    );
    assert_eq!(
        tell(&mut github, &view("r1", "b", &[Phase::Ready]), 0),
        ["Ready on c0"]
    );
    assert!(tell(&mut github, &view("r1", "b", &[Phase::Failed]), 0).is_empty());
}

#[test]
fn a_source_that_stays_broken_is_told_and_marks_no_commit() {
    let mut view = view("r1", "a", &[Phase::Ready]);
    view.source.problem = Some(Problem::new(Reason::Unreachable, "no route"));
    view.conditions = vec![
        UndatedCondition::new(ConditionType::Stalled, true, Reason::Unreachable, "").dated(
            &[],
            1,
            NOW,
        ),
    ];
    let mut slack = sent("Slack", &[], None);
    assert!(tell(&mut slack, &view, 59).is_empty());
    assert_eq!(tell(&mut slack, &view, 60), ["Cannot fetch: no route"]);
    assert!(tell(&mut sent("GitLab", &[], None), &view, 60).is_empty());
}

#[test]
fn only_the_listed_events_are_sent() {
    let mut slack = sent("Slack", &["Failed"], None);
    assert!(tell(&mut slack, &view("r1", "a", &[Phase::Ready]), 0).is_empty());
    assert_eq!(
        tell(&mut slack, &view("r2", "b", &[Phase::Failed]), 0).len(),
        1
    );
}

#[test]
fn a_restart_repeats_no_success_and_loses_none() {
    let restarted = Some(NOW + SignedDuration::from_secs(1));
    let ready = view("r1", "a", &[Phase::Ready]);
    assert!(tell(&mut sent("Slack", &[], restarted), &ready, 2).is_empty());

    let mut slack = sent("Slack", &[], restarted);
    assert!(tell(&mut slack, &view("r1", "a", &[Phase::Applied]), 2).is_empty());
    assert_eq!(tell(&mut slack, &ready, 3), ["Ready on c0"]);
}

#[test]
fn what_waits_for_a_person_is_told_once() {
    let mut view = view("r1", "a", &[Phase::Held]);
    let key = ObjectKey::new(("", "ConfigMap"), None, "app");
    let target = Arc::make_mut(&mut view.targets[0]);
    target.hold = Some(Hold {
        id: "5e".into(),
        objects: vec![key.clone()],
        causes: Vec::new(),
    });
    target.drift = [Drift {
        key,
        deleted: true,
        manager: None,
        fields: Vec::new(),
        state: DriftState::Reported,
    }]
    .into();
    view.rollout.waves = vec![WaveView {
        name: "prod".into(),
        clusters: Vec::new(),
        release: Some("r1".into()),
        approvable: Vec::new(),
        ready: 0,
        state: WaveState::NeedsApproval,
    }];
    let mut slack = sent("Slack", &[], None);
    let expected = [
        "Deletions on c0 wait for approval: configmap/app. See: lockstep status shop",
        "Drift on c0: configmap/app was deleted",
        "Wave prod waits for approval: lockstep approve shop --wave prod --release r1",
    ];
    assert_eq!(tell(&mut slack, &view, 0), expected);
    assert!(tell(&mut slack, &view, 1).is_empty());
}

#[test]
fn an_earlier_release_is_told_under_its_own_name_once_and_not_to_a_new_receiver() {
    let failure = Problem::new(Reason::RolloutHalted, "wave prod failed");
    let earlier = |id: &str, outcome| ReleaseView {
        summary: Arc::new(ReleaseSummary {
            id: id.into(),
            revision: format!("commit of {id}"),
            ..ReleaseSummary::default()
        }),
        phase: ReleasePhase::Complete,
        wave: None,
        carried_by: None,
        outcome: Some(outcome),
    };
    for r#type in ["Slack", "GitHub"] {
        let (mut receiver, mut view) = (sent(r#type, &[], None), view("r3", "c", &[Phase::Held]));
        assert!(tell(&mut receiver, &view, 0).is_empty());

        view.rollout.halted = Some(failure.clone());
        view.rollout.releases = vec![earlier("r2", Err(failure.clone())), earlier("r1", Ok(()))];
        let notices = Notice::all(&view, NOW);
        let news = receiver.news(&view, &notices).into_iter();
        let told: Vec<_> = news
            .map(|it| (it.source.revision.as_deref().unwrap(), &*it.message))
            .collect();
        let expected = [
            ("commit of r1", "Ready on c0"),
            ("commit of r2", "Halted: wave prod failed"),
        ];
        assert_eq!(told, expected);
        assert!(tell(&mut receiver, &view, 1).is_empty());
        assert!(tell(&mut sent(r#type, &[], None), &view, 1).is_empty());
    }
}
