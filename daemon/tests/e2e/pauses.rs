//! One object or one cluster, paused for a time.

use lockstep_testbed::{condition, manifest};
use serde_json::{Value, json};

use crate::{
    harness::{Fleet, hook, lockstep},
    plans::{job, started},
};

async fn run(fleet: &Fleet, line: &str) -> String {
    lockstep()
        .args(line.split(' '))
        .arg("--config")
        .arg(fleet.config.path())
        .succeed()
        .await
}

fn is_paused(status: &Value) -> bool {
    condition(status, "Paused")["status"] == "True"
}

#[tokio::test]
async fn a_paused_object_keeps_a_hand_edit_holds_its_release_and_is_repaired_afterwards() {
    let fleet = Fleet::shared(1).await;
    fleet.write_config_map("other", "1");
    let first = fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set("shop", &json!({}));
    let mut daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &first).await;
    run(&fleet, "pause shop --object configmap/app --for 1h").await;
    daemon.wait_for_status("shop", is_paused).await;

    for name in ["app", "other"] {
        let (cluster, edit) = (
            &fleet.spokes[0].cluster,
            json!({"data": {"value": "by hand"}}),
        );
        cluster
            .patch_as("kubectl-edit", "ConfigMap", &fleet.namespace, name, &edit)
            .await;
    }
    daemon
        .wait_for_status("shop", |it| it["repairs"].is_array())
        .await;
    let status = lockstep()
        .args(["status", "shop", "--server", daemon.url()])
        .succeed()
        .await;
    let repair = format!(
        "on spoke-0: configmap/other in {} was changed by kubectl-edit at /data/value",
        fleet.namespace
    );
    assert!(
        status.contains(&repair) && status.contains("configmap/app is paused until"),
        "{status}"
    );

    daemon.restart().await;
    daemon
        .wait_until_ready(
            "shop",
            &fleet
                .write_config_map("other", "2")
                .commit("Change the other"),
        )
        .await;
    assert_eq!(fleet.config_maps(0).await, ["app=by hand", "other=2"]);
    let third = fleet.write_config_map("app", "3").commit("Change it");
    daemon
        .wait_for_target("shop", "spoke-0", |it| {
            it["phase"] == "Held" && it["reason"] == "Paused"
        })
        .await;
    assert_eq!(fleet.config_maps(0).await, ["app=by hand", "other=2"]);

    run(&fleet, "resume shop --object configmap/app").await;
    daemon.wait_until_ready("shop", &third).await;
    assert_eq!(fleet.config_maps(0).await, ["app=3", "other=2"]);
}

#[tokio::test]
async fn the_pause_of_one_cluster_ends_by_itself() {
    let fleet = Fleet::shared(2).await;
    let revision = fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set("shop", &json!({}));
    run(&fleet, "pause shop --cluster spoke-1 --for 1h").await;
    let daemon = fleet.start().await;
    daemon
        .wait_for_target("shop", "spoke-0", |it| it["phase"] == "Ready")
        .await;
    daemon
        .wait_for_target("shop", "spoke-1", |it| it["phase"] == "Paused")
        .await;
    assert_eq!(fleet.config_maps(1).await, [""; 0]);

    run(&fleet, "pause shop --cluster spoke-1 --for 3s").await;
    assert!(!is_paused(
        &daemon.wait_until_ready("shop", &revision).await
    ));
}

#[tokio::test]
async fn a_pause_holds_against_a_release_that_is_under_way() {
    let fleet = Fleet::shared(1).await;
    let first = fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set("shop", &json!({}));
    let daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &first).await;
    fleet.repository.write(
        "hook.yaml",
        hook(job(&fleet, "migrate", "ok"), "pre-upgrade").to_string(),
    );
    let second = fleet.write_config_map("app", "2").commit("Migrate");
    let migration = started(&fleet, "migrate", None).await;

    run(&fleet, "pause shop --object cm/app --for 1h").await;
    daemon.wait_for_status("shop", is_paused).await;
    let _kubelet = fleet.spokes[0].cluster.kubelet(&fleet.namespace);
    daemon
        .wait_for_target("shop", "spoke-0", |it| it["phase"] == "Held")
        .await;
    assert_eq!(fleet.config_maps(0).await, ["app=1"]);

    run(&fleet, "resume shop").await;
    daemon.wait_until_ready("shop", &second).await;
    assert_eq!(fleet.uid("Job", "migrate").await, Some(migration));
}

#[tokio::test]
async fn no_hook_writes_a_paused_object_and_it_is_pruned_only_when_the_pause_has_ended() {
    let fleet = Fleet::shared(1).await;
    let write_hook = |value| {
        let map = manifest::config_map(&fleet.namespace, "hook", value);
        fleet.repository.write(
            "hook.yaml",
            hook(map, "post-install,post-upgrade").to_string(),
        )
    };
    write_hook("1");
    fleet.write_config_map("app", "1");
    let first = fleet
        .repository
        .write("old.yaml", fleet.config_map("old", "1"))
        .commit("Begin");
    fleet.write_set("shop", &json!({}));
    let daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &first).await;
    for name in ["old", "hook"] {
        run(
            &fleet,
            &format!("pause shop --object configmaps/{name} --for 1h"),
        )
        .await;
    }
    let has_both = |it: &Value| {
        ["/old", "/hook"]
            .iter()
            .all(|name| condition(it, "Paused").to_string().contains(name))
    };
    daemon.wait_for_status("shop", has_both).await;

    write_hook("2")
        .write("old.yaml", "")
        .commit("Drop the old one");
    daemon
        .wait_for_target("shop", "spoke-0", |it| {
            it["message"].to_string().contains("it is paused")
        })
        .await;
    assert_eq!(fleet.config_maps(0).await, ["app=1", "hook=1", "old=1"]);

    run(&fleet, "pause shop --object configmaps/old --for 2s").await;
    fleet.spokes[0]
        .cluster
        .wait_until_gone("ConfigMap", &fleet.namespace, "old")
        .await;
}
