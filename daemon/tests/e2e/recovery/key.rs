//! A new key, or a new name of the cluster: stored blueprints are bound to both.

use std::fs;

use lockstep_testbed::{Daemon, Kubelet};
use serde_json::json;

use super::{commit_release, kubelets, roll_back, rolling_back, wait_for_states};
use crate::harness::Fleet;

async fn stopped_after_a_good_release() -> (Fleet, Vec<Kubelet>, Daemon) {
    let fleet = Fleet::shared(1).await;
    let kubelets = kubelets(&fleet);
    fleet.write_set("shop", &rolling_back(&[]));
    let good = commit_release(&fleet, "good");
    let daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &good).await;
    daemon.terminate().await;
    (fleet, kubelets, daemon)
}

fn rename(fleet: &mut Fleet) {
    fleet.config.remove("cluster-spoke-0.yaml");
    fleet.spokes[0].name = "renamed".into();
    fleet.write_cluster(&fleet.spokes[0], &json!({}));
}

#[tokio::test]
async fn a_renamed_cluster_returns_to_a_release_from_under_its_old_name() {
    let (mut fleet, _kubelets, mut daemon) = stopped_after_a_good_release().await;

    rename(&mut fleet);
    let bad = commit_release(&fleet, "crash");
    daemon.restart().await;

    wait_for_states(&daemon, "shop", &bad, &["Failed RolledBack"]).await;
    fleet.wait_for_value(0, "app", "good").await;
}

#[tokio::test]
async fn the_running_release_is_sealed_again_so_that_a_rollback_finds_it() {
    for loses_key in [true, false] {
        let (mut fleet, _kubelets, mut daemon) = stopped_after_a_good_release().await;

        if loses_key {
            fs::remove_dir_all(daemon.home().join(".local")).unwrap();
        } else {
            rename(&mut fleet);
        }
        daemon.restart().await;

        daemon
            .wait_for_status("shop", |status| {
                let target = &status["targets"][0];
                target["phase"] == "Ready" && target["notices"].is_null()
            })
            .await;
        assert_eq!(daemon.process().log().contains("new key"), loses_key);
        roll_back(&fleet, &daemon, &["Failed RolledBack"]).await;
    }
}
