//! A clock that is set in the middle of a rollout.
#![cfg(target_os = "linux")]

use lockstep_testbed::{Clock, Cluster, manifest};
use serde_json::json;

use super::{staged, wait_for_states, wave};
use crate::harness::Fleet;

#[tokio::test]
async fn a_jump_ahead_ends_no_soak_and_a_jump_back_draws_none_out() {
    let (fleet, mut clock) = (staged(2).await, Clock::start());
    let soak = |time| json!({"rollout": {"waves": [wave("canary", &json!({"soak": time}))]}});
    let first = fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set("shop", &soak("1h"));
    let daemon = clock.govern(fleet.launch()).start().await;
    let soaking = ["Ready", "Held WaitingForWave"];
    wait_for_states(&daemon, "shop", &first, &soaking).await;

    clock.jump(2);
    let second = fleet
        .repository
        .write("README.md", "")
        .commit("Wake the set");
    wait_for_states(&daemon, "shop", &second, &soaking).await;
    assert!(fleet.config_maps(1).await.is_empty());

    clock.jump(-4);
    fleet.write_set("shop", &soak("1s"));
    daemon.wait_until_ready("shop", &second).await;
}

#[tokio::test]
async fn a_jump_ahead_fails_no_release() {
    let (fleet, mut clock) = (
        Fleet::on(vec![Cluster::start_bare().await]).await,
        Clock::start(),
    );
    let web = manifest::deployment(&fleet.namespace, "web", "example.com/web", 1);
    fleet
        .repository
        .write("web.yaml", web.to_string())
        .commit("Begin");
    fleet.write_set("shop", &json!({}));
    let daemon = clock.govern(fleet.launch()).start().await;
    let cluster = &fleet.spokes[0].cluster;
    cluster
        .wait_for("Deployment", &fleet.namespace, "web", |_| true)
        .await;

    let mut before = json!(null);
    for replicas in [0, 1] {
        let status =
            json!({"observedGeneration": 1, "replicas": replicas, "updatedReplicas": replicas});
        cluster
            .patch_status("Deployment", &fleet.namespace, "web", &status)
            .await;
        let has_news = |it: &serde_json::Value| {
            it["message"] != before && it["message"].to_string().contains("of 1")
        };
        let mut target = daemon.wait_for_target("shop", "spoke-0", has_news).await;
        assert_eq!(target["reason"], "Progressing", "{target}");
        before = target["message"].take();
        clock.jump(1);
    }
}
