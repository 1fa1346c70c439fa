//! What the hub is told.

use lockstep_testbed::{Fault, condition, eventually};
use serde_json::{Value, json};

use super::{CLUSTER, HOME, Hub, SET};

async fn event(hub: &Hub, object: &str, r#type: &str, reason: &str) -> Value {
    eventually(&format!("an Event {reason}"), async || {
        hub.cluster
            .list("Event", HOME)
            .await
            .into_iter()
            .find(|it| {
                it["involvedObject"]["name"] == object
                    && it["type"] == r#type
                    && it["reason"] == reason
            })
    })
    .await
}

#[tokio::test]
async fn the_status_follows_the_fleet_and_is_written_only_when_it_changes() {
    let hub = Hub::with_spokes(2).await;
    let first = hub.fleet.write_config_map("web", "1").commit("Add web");
    hub.apply_set(HOME, "shop", &json!({})).await;
    let unseen = hub.cluster.get(SET, HOME, "shop").await.unwrap();
    assert_eq!(unseen["status"], json!({"observedGeneration": -1}));
    assert_eq!(unseen["spec"]["prune"]["budget"], "50%");
    let shown = hub.command(&["status", "shop"]).succeed().await;
    assert!(shown.contains("no daemon has reported"), "{shown}");

    let mut daemon = hub.start().await;
    let status = hub.ready("shop", &first, 2).await;
    assert_eq!(
        status["aggregated"],
        json!({"total": 2, "applied": 2, "ready": 2, "failed": 0})
    );
    assert_eq!(status["targets"][1]["revision"], first);
    assert_eq!(condition(&status, "Reconciling")["status"], "False");
    let table = hub.cluster.kubectl().args(["get", "rss"]).succeed().await;
    assert!(table.contains("True") && table.contains(&first), "{table}");
    event(&hub, "shop", "Normal", "Ready").await;
    for spoke in &hub.fleet.spokes {
        let is_up = |status: &Value| condition(status, "Ready")["status"] == "True";
        let status = hub.status(CLUSTER, HOME, &spoke.name, is_up).await;
        assert!(
            status["version"].as_str().unwrap().starts_with("v1."),
            "{status}"
        );
        event(&hub, &spoke.name, "Normal", "Reachable").await;
    }

    let audit = hub.cluster.audit();
    let polls = hub.fleet.repository.polls();
    eventually("three more polls", async || {
        hub.fleet.repository.polls() >= polls + 3
    })
    .await;
    let writes = audit.requests().by_user(hub.account.user()).writes();
    // The last Event can be seen a moment before its request is logged.
    let writes = writes.matching(|write| write.resource != "events");
    assert!(writes.is_empty(), "{writes:?}");

    daemon.restart_with_empty_cache().await;
    daemon.wait_until_ready("shop", &first).await;
    let applied_at = |status: &Value| status["targets"][0]["lastSyncTime"].clone();
    assert_eq!(
        applied_at(&hub.ready("shop", &first, 2).await),
        applied_at(&status)
    );

    // The daemon takes every schedule that the CRD does. A CRD cannot check an expression.
    let window = json!({"type": "Deny", "schedule": "5/15 17-9 * * FRI-MON", "duration": "1h"});
    hub.apply_set(HOME, "shop", &json!({"rollout": {"windows": [window]}}))
        .await;
    hub.ready("shop", &first, 2).await;
    let health = json!([{"kind": "Service", "ready": "1 +"}]);
    hub.apply_set(HOME, "shop", &json!({"apply": {"health": health}}))
        .await;
    let message = hub.reason(SET, HOME, "shop", "InvalidSpec").await;
    assert!(message.starts_with("spec.apply.health[0]"), "{message}");
    hub.apply_set(HOME, "shop", &json!({})).await;
    hub.ready("shop", &first, 2).await;

    hub.fleet
        .repository
        .write("web.yaml", "kind: [")
        .commit("Break web");
    let stalled = |status: &Value| condition(status, "Stalled")["status"] == "True";
    let status = hub.status(SET, HOME, "shop", stalled).await;
    let ready = condition(&status, "Ready");
    assert_eq!(ready["status"], "False");
    let warning = event(&hub, "shop", "Warning", ready["reason"].as_str().unwrap()).await;
    assert!(
        warning["message"].as_str().unwrap().contains("web.yaml"),
        "{warning}"
    );
}

#[tokio::test]
async fn each_of_many_sets_that_stay_under_way_gets_its_turn_to_say_so() {
    let hub = Hub::with_spokes(1).await;
    hub.fleet.repository.http().set_fault(Some(Fault::Hang));
    let names: Vec<_> = (0..12).map(|number| format!("set-{number}")).collect();
    for name in &names {
        hub.apply_set(HOME, name, &json!({})).await;
    }

    let _daemon = hub.start().await;

    for name in &names {
        let message = hub.reason(SET, HOME, name, "Pending").await;
        assert_eq!(message, "spoke-0: pending");
    }
}

#[tokio::test]
async fn only_the_secrets_that_are_referred_to_are_read_and_changes_to_them_are_followed() {
    let hub = Hub::with_spokes(1).await;
    let secret = |name, value| lockstep_testbed::manifest::secret(HOME, name, "colour", value);
    hub.cluster.apply(&secret("unrelated", "grey")).await;
    hub.fleet
        .write_config_map("web", "${vars.colour}")
        .commit("Add web");
    let from_secret = json!({"build": {"varsFrom": [{"secretRef": {"name": "vars"}}]}});
    hub.apply_set(HOME, "shop", &from_secret).await;
    let audit = hub.cluster.audit();
    let _daemon = hub.start().await;
    let misses = |status: &Value| {
        status
            .to_string()
            .contains("Secret default/vars does not exist")
    };
    hub.status(SET, HOME, "shop", misses).await;

    for colour in ["red", "blue"] {
        hub.cluster.apply(&secret("unrelated", colour)).await;
        hub.cluster.apply(&secret("vars", colour)).await;
        hub.fleet.wait_for_value(0, "web", colour).await;
    }
    hub.cluster.delete("Secret", HOME, "vars").await;
    hub.status(SET, HOME, "shop", misses).await;

    let reads = audit
        .requests()
        .by_user(hub.account.user())
        .resource("secrets")
        .verb("get");
    let names: std::collections::BTreeSet<_> =
        reads.iter().map(|read| read.name.as_str()).collect();
    assert_eq!(
        Vec::from_iter(names),
        ["lockstep-key", "spoke-0-kubeconfig", "vars"]
    );
}

#[tokio::test]
async fn a_repaired_hand_edit_is_in_the_status_and_an_event() {
    let hub = Hub::with_spokes(1).await;
    let fleet = &hub.fleet;
    let revision = fleet.write_config_map("app", "1").commit("Begin");
    hub.apply_set(HOME, "shop", &json!({})).await;
    let _daemon = hub.start().await;
    hub.ready("shop", &revision, 1).await;

    let (spoke, edit) = (
        &fleet.spokes[0].cluster,
        json!({"data": {"value": "by hand"}}),
    );
    spoke
        .patch_as("kubectl-edit", "ConfigMap", &fleet.namespace, "app", &edit)
        .await;

    let status = hub
        .status(SET, HOME, "shop", |it| it["repairs"].is_array())
        .await;
    let event = lockstep_testbed::eventually("an Event", async || {
        let mut events = hub.cluster.list("Event", HOME).await.into_iter();
        events.find(|it| it["reason"] == "Repaired")
    });
    let message = format!(
        "configmap/app in {} was changed by kubectl-edit at /data/value",
        fleet.namespace
    );
    assert_eq!(status["repairs"][0]["message"], message);
    assert_eq!(event.await["message"], format!("spoke-0: {message}"));
}
