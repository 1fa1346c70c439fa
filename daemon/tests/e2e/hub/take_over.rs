//! `lockstep take-over` for a set on a hub.

use lockstep_testbed::{condition, manifest};
use serde_json::{Value, json};

use super::{HOME, Hub, SET};

#[tokio::test]
async fn a_shadow_on_a_hub_takes_over_and_then_deploys() {
    let hub = Hub::with_spokes(1).await;
    let (fleet, spoke) = (&hub.fleet, &hub.fleet.spokes[0].cluster);
    let app = spoke
        .apply_as("helm", &manifest::config_map(&fleet.namespace, "app", "1"))
        .await;
    let first = fleet.write_config_map("app", "1").commit("Begin");
    hub.apply_set(HOME, "shop", &json!({"shadow": true})).await;
    let _daemon = hub.start().await;
    let is_same = |status: &Value| condition(status, "Ready")["reason"] == "Shadow";
    hub.status(SET, HOME, "shop", is_same).await;

    hub.command(&["take-over", "shop"]).succeed().await;
    hub.ready("shop", &first, 1).await;
    let second = fleet.write_config_map("app", "2").commit("Change");
    hub.ready("shop", &second, 1).await;
    assert_eq!(fleet.config_maps(0).await, ["app=2"]);
    assert_eq!(
        fleet.uid("ConfigMap", "app").await.as_ref(),
        Some(&app["metadata"]["uid"])
    );
}
