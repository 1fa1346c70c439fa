//! A set that only compares.

use lockstep_testbed::{condition, manifest};
use serde_json::{Value, json};

use super::{assert_has, expect, take_over};
use crate::harness::{Fleet, hook};

#[tokio::test]
async fn a_shadow_keeps_saying_what_differs_and_writes_nothing_not_even_when_it_is_deleted() {
    let fleet = Fleet::shared(1).await;
    let (spoke, namespace) = (&fleet.spokes[0], &*fleet.namespace);
    let map = |name, value| manifest::config_map(namespace, name, value);
    fleet.repository.write(
        "hook.yaml",
        hook(map("hook", "1"), "pre-install").to_string(),
    );
    fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set(
        "shop",
        &json!({"shadow": true, "deletionPolicy": "Delete", "apply": {"createNamespace": true}}),
    );
    let (audit, daemon) = (spoke.cluster.audit(), fleet.start().await);
    let says = async |reason: &str, text: &str| {
        let is_so = |it: &Value| {
            it["reason"] == reason && it["message"].as_str().is_some_and(|it| it.contains(text))
        };
        daemon.wait_for_target("shop", "spoke-0", is_so).await;
    };

    says("ShadowDiffers", "is missing").await;
    spoke.cluster.apply_as("helm", &map("app", "1")).await;
    says("Shadow", "").await;
    fleet.write_config_map("app", "2").commit("Change");
    says("ShadowDiffers", "differs at /data/value").await;
    let status = daemon.wait_for_status("shop", |_| true).await;
    assert_eq!(condition(&status, "Drifted")["reason"], "ShadowDiffers");
    let refusal = expect(1, take_over("shop", &fleet.config)).await.stderr;
    assert_has(
        &refusal,
        &["spoke-0: configmap/app", "differs at /data/value"],
    );

    fleet.config.remove("set-shop.yaml");
    lockstep_testbed::eventually("the set to go", async || daemon.set("shop").await.is_none())
        .await;
    let writes = audit.requests().by_user(spoke.account.user()).writes();
    assert!(writes.is_empty(), "{writes:?}");
}
