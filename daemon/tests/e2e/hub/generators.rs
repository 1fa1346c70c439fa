//! A generator on a hub.

use lockstep_testbed::condition;
use serde_json::json;

use super::{HOME, Hub, SET};
use crate::generators::{generator, write_app};

const GENERATOR: &str = "SetGenerator";

#[tokio::test]
async fn its_sets_are_ordinary_ones_that_keep_what_commands_write() {
    let hub = Hub::with_spokes(1).await;
    let fleet = &hub.fleet;
    for name in ["a", "b"] {
        write_app(fleet, name, "1");
    }
    let revision = fleet.repository.commit("Begin");
    hub.cluster.apply(&generator(fleet, &json!({}))).await;
    let _daemon = hub.start().await;
    hub.ready("app-a", &revision, 1).await;
    hub.reason(GENERATOR, HOME, "apps", "Generated").await;

    hub.command(&["pause", "app-a"]).succeed().await;
    hub.cluster
        .patch(
            SET,
            HOME,
            "app-a",
            &json!({"spec": {"build": {"path": "by-hand"}}}),
        )
        .await;
    let overlay =
        json!({"deletionPolicy": "Delete", "template": {"spec": {"apply": {"timeout": "7m"}}}});
    let owner = hub.cluster.apply(&generator(fleet, &overlay)).await;
    let set = hub
        .cluster
        .wait_for(SET, HOME, "app-a", |it| {
            it["spec"]["apply"]["timeout"] == "7m"
        })
        .await;
    let kept = [
        &set["spec"]["paused"],
        &set["spec"]["build"]["path"],
        &set["metadata"]["ownerReferences"][0]["uid"],
    ];
    assert_eq!(
        json!(kept),
        json!([true, "apps/a", owner["metadata"]["uid"]])
    );
    hub.command(&["resume", "app-a"]).succeed().await;

    fleet.repository.remove("apps").commit("Remove all");
    hub.reason(GENERATOR, HOME, "apps", "PruneHeld").await;
    assert!(
        hub.command(&["status"])
            .succeed()
            .await
            .contains("lockstep approve default/apps --generator")
    );
    hub.cluster.apply(&generator(fleet, &json!({}))).await;
    hub.cluster
        .wait_for(SET, HOME, "app-a", |it| {
            it["metadata"]["ownerReferences"].is_null()
        })
        .await;
    hub.command(&["approve", "apps", "--generator"])
        .succeed()
        .await;
    for name in ["app-a", "app-b"] {
        hub.cluster.wait_until_gone(SET, HOME, name).await;
    }
    assert!(fleet.config_maps(0).await.is_empty());
}

#[tokio::test]
async fn it_has_no_more_rights_than_a_set() {
    let hub = Hub::with_spokes(0).await;
    let _daemon = hub.launch().arg("--require-service-account").start().await;
    let list = json!({"folders": null, "list": [{"name": "a", "path": "a"}]});
    for (overlay, reason) in [
        (
            json!({"source": {"git": {"url": hub.fleet.repository.file_url()}}}),
            "LocalFilesNotAllowed",
        ),
        (list, "ServiceAccountRequired"),
        (json!({"template": {"spec": {"bild": {}}}}), "InvalidSpec"),
    ] {
        hub.cluster.apply(&generator(&hub.fleet, &overlay)).await;
        let status = hub
            .status(GENERATOR, HOME, "apps", |it| {
                condition(it, "Ready")["reason"] == reason
            })
            .await;
        assert_eq!(status["sets"], 0);
    }
}
