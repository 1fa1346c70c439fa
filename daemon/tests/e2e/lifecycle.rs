//! The daemon's own life: probes, and reloading its configuration.

use std::time::Duration;

use lockstep_testbed::eventually;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::harness::Fleet;

#[tokio::test]
async fn a_ready_target_shows_in_probes_and_metrics() {
    let fleet = Fleet::shared(1).await;
    let revision = fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set("shop", &json!({}));
    let daemon = fleet.start().await;

    daemon.wait_until_ready("shop", &revision).await;

    assert_eq!(daemon.get("/healthz").await.0, 200);
    assert_eq!(daemon.get("/readyz").await.0, 200);
    let (_, metrics) = daemon.get("/metrics").await;
    let ready =
        r#"lockstep_target_ready{set_namespace="default",set="shop",target_cluster="spoke-0"} 1"#;
    assert!(metrics.contains(ready), "{metrics}");
}

#[tokio::test]
async fn a_daemon_that_is_ready_lists_every_set() {
    const SETS: usize = 300;
    let fleet = Fleet::shared(0).await;
    for index in 0..SETS {
        fleet.write_set(&format!("shop-{index}"), &json!({}));
    }
    let daemon = fleet.start().await;

    // Without a pause between the tries, as the first answer is the one that could lack a set.
    let first_list = async {
        loop {
            if let (200, list) = daemon.get("/api/v1/sets").await {
                break list;
            }
        }
    };
    let list = timeout(Duration::from_mins(1), first_list).await.unwrap();

    let list: Value = serde_json::from_str(&list).unwrap();
    assert_eq!(list["items"].as_array().unwrap().len(), SETS);
}

#[tokio::test]
async fn edits_to_the_configuration_take_effect_and_a_broken_one_does_not() {
    let fleet = Fleet::shared(2).await;
    let revision = fleet.write_config_map("app", "1").commit("Begin");
    let in_production = json!({"metadata": {"labels": {"env": "prod"}}});
    fleet.write_cluster(&fleet.spokes[0], &in_production);
    let daemon = fleet.start().await;

    fleet.write_set(
        "shop",
        &json!({"clusters": {"selector": {"matchLabels": {"env": "prod"}}}}),
    );
    let status = daemon.wait_until_ready("shop", &revision).await;
    assert_eq!(status["aggregated"]["total"], 1);
    assert!(fleet.config_maps(1).await.is_empty());

    fleet.write_cluster(&fleet.spokes[1], &in_production);
    fleet.wait_for_value(1, "app", "1").await;

    fleet.write_set("shop", &json!({"misspelt": true}));
    let complaint = daemon.wait_for_log("misspelt").await.to_string();
    assert!(complaint.contains("set-shop.yaml"), "{complaint}");
    let revision = fleet.write_config_map("app", "2").commit("Go on");
    let status = daemon.wait_until_ready("shop", &revision).await;
    assert_eq!(status["aggregated"]["ready"], 2);
}

#[tokio::test]
async fn a_set_that_has_left_the_configuration_keeps_no_task() {
    let fleet = Fleet::shared(1).await;
    fleet.repository.commit("Begin");
    let daemon = fleet.start().await;
    let tasks = async || {
        let (_, metrics) = daemon.get("/metrics").await;
        let mut values = metrics
            .lines()
            .filter_map(|line| line.strip_prefix("lockstep_tasks "));
        values.next().unwrap().parse::<usize>().unwrap()
    };
    let guests: Vec<_> = (0..30).map(|number| format!("guest-{number}")).collect();
    for name in &guests {
        fleet.write_set(name, &json!({}));
    }
    for name in &guests {
        daemon.wait_for_status(name, |_| true).await;
    }
    assert!(tasks().await > guests.len());

    for name in &guests {
        fleet.config.remove(format!("set-{name}.yaml"));
    }

    eventually("their tasks to end", async || tasks().await < guests.len()).await;
}
