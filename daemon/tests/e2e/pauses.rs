//! One object or one cluster, paused for a time.

use lockstep_testbed::condition;
use serde_json::{Value, json};

use crate::harness::{Fleet, lockstep};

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
