//! The Lease, and shards.

use std::time::Duration;

use lockstep_testbed::{DEADLINE, condition, eventually};
use serde_json::{Value, json};

use super::{HOME, Hub, SET};
use crate::{
    interruptions::{commit_two_stages, reached_second_stage, unvalidated},
    stall::Stall,
};

/// Gives the Lease to `holder`, or with null to nobody.
async fn hand_lease_to(hub: &Hub, holder: Value) {
    let spec = json!({"spec": {"holderIdentity": holder, "leaseDurationSeconds": 3600}});
    hub.cluster.patch("Lease", HOME, "lockstep", &spec).await;
}

/// Waits until the daemon has shown, by going on without the Lease, that it had time to write.
async fn stands_by(hub: &Hub) {
    let audit = hub.cluster.audit();
    let looks = || {
        audit
            .requests()
            .by_user(hub.account.user())
            .resource("leases")
            .len()
    };
    eventually("three looks at the lease", async || looks() >= 3).await;
}

#[tokio::test]
async fn a_leader_stops_when_it_loses_the_lease_or_the_hub_and_leads_again_later() {
    let hub = Hub::with_spokes(1).await;
    let fleet = &hub.fleet;
    let revision = fleet.write_config_map("web", "1").commit("Add web");
    hub.apply_set(HOME, "shop", &json!({})).await;
    let daemon = hub.replica().start().await;
    hub.ready("shop", &revision, 1).await;

    hand_lease_to(&hub, json!("another")).await;
    daemon.wait_for_log("lost the lease").await;
    let revision = fleet.write_config_map("web", "2").commit("Change web");
    stands_by(&hub).await;
    assert_eq!(fleet.config_maps(0).await, ["web=1"]);
    assert_eq!(daemon.get("/readyz").await.0, 200);
    for route in ["/api/v1/sets", "/api/v1/sets/default/shop"] {
        let (code, answer) = daemon.get(route).await;
        assert!(code == 503 && answer.contains("is a standby"), "{answer}");
    }

    hand_lease_to(&hub, Value::Null).await;
    hub.ready("shop", &revision, 1).await;

    hub.cluster.freeze();
    daemon.wait_for_log("could not be renewed").await;
    eventually("the page to show what was last known", async || {
        let (_, page) = daemon.get("/").await;
        let texts = [
            "The hub does not answer",
            "last known",
            "1 set on 1 cluster",
        ];
        texts.iter().all(|text| page.contains(text))
    })
    .await;
    assert_eq!(daemon.set("shop").await, None, "programs get nothing old");
    hub.cluster.thaw();
    let revision = fleet
        .write_config_map("web", "3")
        .commit("Change web again");
    hub.ready("shop", &revision, 1).await;
    assert!(!daemon.get("/").await.1.contains("The hub does not answer"));

    assert!(daemon.terminate().await.success());
    let lease = hub.cluster.get("Lease", HOME, "lockstep").await.unwrap();
    assert_eq!(lease["spec"]["holderIdentity"], Value::Null);
}

#[tokio::test]
async fn a_leader_that_loses_the_lease_in_a_write_starts_no_other_and_leaves_nothing_untracked() {
    let hub = Hub::with_spokes(1).await;
    let fleet = &hub.fleet;
    let stall = Stall::begin(fleet).await;
    commit_two_stages(fleet);
    hub.apply_set(HOME, "shop", &unvalidated(false)).await;
    let daemon = hub.replica().start().await;
    stall.caught().await;

    hand_lease_to(&hub, json!("another")).await;
    daemon.wait_for_log("lost the lease").await;
    stall.release();
    stands_by(&hub).await;
    assert!(!reached_second_stage(fleet).await);

    let revision = fleet.repository.remove("app.yaml").commit("Remove app");
    hand_lease_to(&hub, Value::Null).await;
    hub.ready("shop", &revision, 1).await;
    assert!(reached_second_stage(fleet).await);
    assert_eq!(fleet.config_maps(0).await, [""; 0]);
}

#[tokio::test]
async fn a_leader_that_is_frozen_in_a_prune_deletes_nothing_once_another_has_taken_over() {
    const MEMBERS: usize = 300;
    let hub = Hub::with_spokes(1).await;
    let (fleet, spoke) = (&hub.fleet, &hub.fleet.spokes[0]);
    let commit = |count| {
        let items = (0..count).map(|it| fleet.config_map(&format!("item-{it}"), "1"));
        let items = items.collect::<Vec<_>>().join("---\n");
        fleet.repository.write("items.yaml", items).commit("Change")
    };
    let all = commit(MEMBERS);
    hub.apply_set(HOME, "shop", &json!({"prune": {"budget": "100%"}}))
        .await;
    let stale = hub.replica().start().await;
    hub.ready("shop", &all, 1).await;
    let audit = spoke.cluster.audit();
    let deletions = || {
        audit
            .requests()
            .by_user(spoke.account.user())
            .verb("delete")
    };

    commit(1);
    let prune_begun = async {
        while deletions().is_empty() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(DEADLINE, prune_begun).await.unwrap();
    stale.process().freeze();
    let all_again = commit(MEMBERS);
    let _successor = hub.replica().start().await;
    hub.ready("shop", &all_again, 1).await;
    let uids = async || {
        let objects = spoke.cluster.list("ConfigMap", &fleet.namespace).await;
        let uids = objects
            .into_iter()
            .map(|mut it| it["metadata"]["uid"].take());
        uids.collect::<Vec<_>>()
    };
    let before = uids().await;
    stale.process().thaw();

    eventually("the stale leader to stand by", async || {
        stale.set("shop").await.is_none()
    })
    .await;
    assert_eq!((before.len(), &uids().await), (MEMBERS, &before));
}

#[tokio::test]
async fn each_set_belongs_to_one_shard_and_moves_without_a_write() {
    let hub = Hub::with_spokes(1).await;
    let (fleet, spoke) = (&hub.fleet, &hub.fleet.spokes[0]);
    let revision = fleet.write_config_map("web", "1").commit("Add web");
    hub.apply_set(HOME, "shop", &json!({"deletionPolicy": "Delete"}))
        .await;
    let move_to = async |shard: Value| {
        let label = json!({"metadata": {"labels": {"lockstep.dev/shard": shard}}});
        hub.cluster.patch(SET, HOME, "shop", &label).await;
    };
    move_to(json!("east")).await;
    let main = hub.start().await;
    let names_flag = |set: &Value| {
        condition(&set["status"], "Ready")["message"]
            .as_str()
            .is_some_and(|it| it.contains("--shard east"))
    };
    hub.cluster.wait_for(SET, HOME, "shop", names_flag).await;

    let east = hub.replica().arg("--shard=east").start().await;
    hub.ready("shop", &revision, 1).await;
    assert!(
        hub.cluster
            .get("Lease", HOME, "lockstep-east")
            .await
            .is_some()
    );
    assert_eq!(main.set("shop").await, None);

    let audit = spoke.cluster.audit();
    move_to(Value::Null).await;
    main.wait_until_ready("shop", &revision).await;
    eventually("east to let go", async || east.set("shop").await.is_none()).await;
    let writes = audit
        .requests()
        .by_user(spoke.account.user())
        .named("web")
        .writes();
    assert!(writes.is_empty(), "{writes:?}");
}
