//! Several releases on their way through the waves at once.

use std::time::Duration;

use lockstep_testbed::{Cluster, Daemon, eventually, manifest};
use serde_json::{Value, json};

use super::{command, read, release, staged, wait_for_states, wave};
use crate::harness::{Fleet, Spoke, ended, lockstep};

/// Both clusters run `app=0`. The second is in a manual wave.
async fn manual() -> (Fleet, Daemon) {
    let fleet = staged(2).await;
    let first = fleet.write_config_map("app", "0").commit("Begin");
    let waves = [
        wave("canary", &json!({})),
        wave("staging", &json!({"approval": "Manual"})),
    ];
    fleet.write_set(
        "shop",
        &json!({"rollout": {"waves": waves, "onFailure": "Rollback"}}),
    );
    let daemon = fleet.start().await;
    wait_for_states(&daemon, "shop", &first, &["Ready", "Held NeedsApproval"]).await;
    command(&fleet, &daemon, &["approve"]).succeed().await;
    daemon.wait_until_ready("shop", &first).await;
    (fleet, daemon)
}

/// Commits `app=VALUE`, waits until that can be approved, and returns its revision and release.
async fn pass_canary(fleet: &Fleet, daemon: &Daemon, value: &str) -> (String, String) {
    let revision = fleet.write_config_map("app", value).commit(value);
    let is_offered = |it: &Value| {
        it["source"]["revision"] == revision
            && it["waves"][1]["approvable"][0] == it["source"]["release"]
    };
    let status = daemon.wait_for_status("shop", is_offered).await;
    (revision, release(&status).to_owned())
}

async fn wait(daemon: &Daemon, revision: &str, code: i32) {
    let wait = lockstep().args([
        "wait",
        "shop",
        "--revision",
        revision,
        "--server",
        daemon.url(),
    ]);
    ended(wait.output().await, code);
}

#[tokio::test]
async fn with_commits_faster_than_the_soak_the_last_wave_gets_releases() {
    let fleet = staged(2).await;
    let first = fleet.write_config_map("app", "0").commit("Begin");
    fleet.write_set(
        "shop",
        &json!({"rollout": {"waves": [wave("canary", &json!({"soak": "4s"}))]}}),
    );
    let daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &first).await;

    let (mut commits, mut arrived) = (Vec::new(), vec![fleet.config_maps(1).await]);
    eventually("two releases in the last wave", async || {
        commits.push(
            fleet
                .write_config_map("app", &(commits.len() + 1).to_string())
                .commit("Go on"),
        );
        tokio::time::sleep(Duration::from_secs(1)).await;
        arrived.push(fleet.config_maps(1).await);
        arrived.dedup();
        arrived.len() > 2
    })
    .await;
    wait(&daemon, &commits[0], 0).await;
    daemon
        .wait_until_ready("shop", commits.last().unwrap())
        .await;
}

#[tokio::test]
async fn a_release_that_has_passed_can_be_approved_after_later_ones_and_a_restart() {
    let (fleet, mut daemon) = manual().await;
    let (_, passed_over) = pass_canary(&fleet, &daemon, "1").await;
    let (revision, id) = pass_canary(&fleet, &daemon, "2").await;
    let (last, newest) = pass_canary(&fleet, &daemon, "3").await;
    let text = read(&daemon, "status").await;
    let line = text
        .lines()
        .find(|it| it.starts_with(&revision[..8]))
        .unwrap();
    assert!(
        line.contains(&format!("needs approval for staging, as part of {newest}")),
        "{text}"
    );

    daemon.restart_with_empty_cache().await;
    wait_for_states(&daemon, "shop", &last, &["Ready", "Held NeedsApproval"]).await;
    let approve = |id| {
        command(
            &fleet,
            &daemon,
            &["approve", "--wave=staging", "--release", id],
        )
    };
    approve(&id).succeed().await;
    wait(&daemon, &revision, 0).await;
    assert_eq!(
        [fleet.config_maps(0).await, fleet.config_maps(1).await],
        [["app=3"], ["app=2"]]
    );
    daemon
        .wait_for_status("shop", |it| it["waves"][1]["approvable"] == json!([newest]))
        .await;
    ended(approve(&passed_over).output().await, 1);

    // The release before is the last that production has had, and none that only the canary has.
    approve(&newest).succeed().await;
    daemon.wait_until_ready("shop", &last).await;
    pass_canary(&fleet, &daemon, "4").await;
    let (last, id) = pass_canary(&fleet, &daemon, "5").await;
    command(
        &fleet,
        &daemon,
        &["approve", "--wave=staging", "--release", &id],
    )
    .succeed()
    .await;
    daemon.wait_until_ready("shop", &last).await;
    assert!(
        command(&fleet, &daemon, &["rollback"])
            .succeed()
            .await
            .contains(&newest)
    );
    fleet.wait_for_value(1, "app", "3").await;
}

#[tokio::test]
async fn a_rejection_and_a_revert_withdraw_what_is_under_way() {
    let (fleet, daemon) = manual().await;
    let (_, good) = pass_canary(&fleet, &daemon, "1").await;
    let (revision, bad) = pass_canary(&fleet, &daemon, "2").await;
    let (_, later) = pass_canary(&fleet, &daemon, "3").await;

    let told = command(&fleet, &daemon, &["reject", "--release", &bad])
        .succeed()
        .await;
    assert!(
        told.contains(&bad) && told.contains(&later) && !told.contains(&good),
        "{told}"
    );
    daemon
        .wait_for_status("shop", |it| it["waves"][1]["approvable"] == json!([good]))
        .await;
    fleet.wait_for_value(0, "app", "1").await;
    wait(&daemon, &revision, 1).await;

    let revert = fleet.write_config_map("app", "0").commit("Revert");
    let status = daemon.wait_until_ready("shop", &revert).await;
    assert_eq!(status["waves"][1]["approvable"], Value::Null);
    assert_eq!(
        [fleet.config_maps(0).await, fleet.config_maps(1).await],
        [["app=0"]; 2]
    );
}

#[tokio::test]
async fn a_person_can_skip_a_release_that_soaks() {
    let fleet = staged(2).await;
    let first = fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set(
        "shop",
        &json!({"rollout": {"waves": [wave("canary", &json!({"soak": "1h"}))]}}),
    );
    let daemon = fleet.start().await;
    wait_for_states(&daemon, "shop", &first, &["Ready", "Held WaitingForWave"]).await;
    let second = fleet.write_config_map("app", "2").commit("Hurry");
    let status = wait_for_states(&daemon, "shop", &second, &["Held WaitingForWave"; 2]).await;
    assert_eq!(
        [
            &status["releases"][0]["phase"],
            &status["releases"][1]["phase"]
        ],
        ["Queued", "Soaking"]
    );
    assert!(
        daemon
            .get("/sets/default/shop")
            .await
            .1
            .contains("queued for canary")
    );

    command(&fleet, &daemon, &["skip"]).succeed().await;
    wait_for_states(&daemon, "shop", &second, &["Ready", "Held WaitingForWave"]).await;
    assert!(fleet.config_maps(1).await.is_empty());
}

#[tokio::test]
async fn a_cluster_that_joins_with_objects_of_its_own_voids_no_release_that_waits() {
    let (fleet, daemon) = manual().await;
    let (_, id) = pass_canary(&fleet, &daemon, "${cluster.name}").await;
    let approve = command(
        &fleet,
        &daemon,
        &["approve", "--wave=staging", "--release", &id],
    );
    let cluster = Cluster::shared(2).await;
    cluster.apply(&manifest::namespace(&fleet.namespace)).await;
    let joiner = Spoke {
        name: "spoke-2".into(),
        account: cluster.new_admin(),
        cluster,
    };
    fleet.write_cluster(
        &joiner,
        &json!({"metadata": {"labels": {"stage": "staging"}}}),
    );
    daemon
        .wait_for_status("shop", |it| it["waves"][1]["total"] == 2)
        .await;

    approve.succeed().await;
    fleet.wait_for_value(1, "app", "spoke-1").await;
}
