//! What signals, pauses and new commits do to a sync while one of its writes is under way.

use std::time::Duration;

use lockstep_testbed::{Audit, Daemon, eventually, manifest, unique};
use serde_json::{Value, json};

use crate::{
    harness::Fleet,
    stall::{Stall, slow_down},
};

/// A spec under which the first request about an object is its write.
pub fn unvalidated(paused: bool) -> Value {
    json!({"apply": {"validation": "None"}, "paused": paused})
}

/// Commits the ConfigMap `app` and, for a later stage, the Deployment `web`.
pub fn commit_two_stages(fleet: &Fleet) -> String {
    let web = manifest::deployment(&fleet.namespace, "web", "web:1", 0);
    fleet
        .write_config_map("app", "1")
        .write("web.yaml", web.to_string())
        .commit("Begin")
}

pub async fn reached_second_stage(fleet: &Fleet) -> bool {
    fleet.spokes[0]
        .cluster
        .get("Deployment", &fleet.namespace, "web")
        .await
        .is_some()
}

/// Starts a daemon, and returns once it is stuck in the first stage of this revision.
async fn start_stalled(fleet: &Fleet) -> (Daemon, Stall, String) {
    let (stall, revision) = (Stall::begin(fleet).await, commit_two_stages(fleet));
    fleet.write_set("shop", &unvalidated(false));
    let daemon = fleet.start().await;
    stall.caught().await;
    (daemon, stall, revision)
}

/// Gives a stalled set this spec, lets its write go on once it is in `phase`, and waits for the sync
/// to end. The audit log begins before all that.
async fn stop_with(
    fleet: &Fleet,
    daemon: &Daemon,
    stall: &Stall,
    spec: &Value,
    phase: &str,
) -> Audit {
    let (spoke, audit) = (&fleet.spokes[0], fleet.spokes[0].cluster.audit());
    fleet.write_set("shop", spec);
    daemon
        .wait_for_target("shop", "spoke-0", |it| it["phase"] == phase)
        .await;
    stall.release();
    eventually("the inventory to be saved", async || {
        let writes = audit.requests().by_user(spoke.account.user()).writes();
        !writes.resource("secrets").is_empty()
    })
    .await;
    audit
}

#[tokio::test]
async fn sigterm_lets_a_write_in_flight_finish() {
    let fleet = Fleet::shared(1).await;
    let (daemon, stall, _) = start_stalled(&fleet).await;

    daemon.process().terminate();
    daemon.wait_for_log("shutting down").await;
    stall.release();

    assert!(daemon.process().exited().await.success());
    assert_eq!(fleet.config_maps(0).await, ["app=1"]);
}

#[tokio::test]
async fn a_pause_records_the_write_in_flight_and_starts_no_other() {
    let fleet = Fleet::shared(1).await;
    let (daemon, stall, revision) = start_stalled(&fleet).await;

    let audit = stop_with(&fleet, &daemon, &stall, &unvalidated(true), "Paused").await;
    assert_eq!(fleet.config_maps(0).await, ["app=1"]);
    assert!(!reached_second_stage(&fleet).await);

    fleet.write_set("shop", &unvalidated(false));
    daemon.wait_until_ready("shop", &revision).await;
    assert!(reached_second_stage(&fleet).await);
    let writes = || {
        audit
            .requests()
            .by_user(fleet.spokes[0].account.user())
            .writes()
    };
    assert!(writes().named("app").is_empty(), "{:?}", writes());
}

#[tokio::test]
async fn commits_that_come_faster_than_a_sync_takes_do_not_keep_every_sync_from_ending() {
    let fleet = Fleet::shared(1).await;
    let _webhook = slow_down(&fleet, Duration::from_secs(3)).await;
    commit_two_stages(&fleet);
    fleet.write_set("shop", &unvalidated(false));
    let _daemon = fleet.start().await;

    eventually("a sync to get past its first stage", async || {
        fleet.write_config_map(&unique("more"), "1").commit("Hurry");
        reached_second_stage(&fleet).await
    })
    .await;
}

#[tokio::test]
async fn a_sync_is_finished_although_the_next_commit_does_not_build() {
    let fleet = Fleet::shared(1).await;
    let (daemon, stall, _) = start_stalled(&fleet).await;

    fleet
        .repository
        .write("app.yaml", "kind: [")
        .commit("Break it");
    daemon
        .wait_for_target("shop", "spoke-0", |it| it["phase"] == "Failed")
        .await;
    stall.release();

    eventually("the second stage", async || {
        reached_second_stage(&fleet).await
    })
    .await;
}

#[tokio::test]
async fn a_sync_is_finished_although_the_next_commit_has_to_wait() {
    let fleet = Fleet::shared(1).await;
    let (daemon, stall, _) = start_stalled(&fleet).await;

    let waits = json!({"dependsOn": [{"name": "missing"}]});
    fleet.write_set("shop", &manifest::merged(unvalidated(false), &waits));
    daemon
        .wait_for_status("shop", |it| it["observedGeneration"] == 2)
        .await;
    fleet.write_config_map("app", "2").commit("Change it");
    daemon
        .wait_for_target("shop", "spoke-0", |it| it["phase"] == "Held")
        .await;
    stall.release();

    eventually("the second stage", async || {
        reached_second_stage(&fleet).await
    })
    .await;
    assert_eq!(fleet.config_maps(0).await, ["app=1"]);
}

#[tokio::test]
async fn a_pin_stops_a_sync_even_if_the_pinned_release_cannot_be_built() {
    let fleet = Fleet::shared(1).await;
    let (daemon, stall, _) = start_stalled(&fleet).await;

    let pin = json!({"pinnedRelease": "0123456789ab"});
    let pinned = manifest::merged(unvalidated(false), &pin);
    stop_with(&fleet, &daemon, &stall, &pinned, "Failed").await;
    assert!(!reached_second_stage(&fleet).await);
}
