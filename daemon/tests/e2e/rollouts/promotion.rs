//! A set that takes what has passed in another.

use lockstep_testbed::{Daemon, manifest};
use serde_json::{Value, json};

use super::{
    command, read,
    shop::{BAD, Shop},
    wave,
};
use crate::harness::ended;

/// Commits an overlay for each of the two sets, with this value in both.
fn commit(shop: &Shop, value: &str) -> String {
    let repository = &shop.fleet.repository;
    for overlay in ["staging", "production"] {
        let app = shop.fleet.config_map("app", &format!("{overlay} {value}"));
        repository.write(format!("{overlay}/app.yaml"), app);
        let web = manifest::deployment(
            &shop.fleet.namespace,
            "web",
            "example.com/web:unreleased",
            0,
        );
        repository.write(format!("{overlay}/web.yaml"), manifest::print([&web]));
    }
    repository.commit(value)
}

fn on(stage: &str) -> Value {
    json!({"selector": {"matchLabels": {"stage": stage}}})
}

/// The set `staging`, on the first cluster.
fn write_staging(shop: &Shop, rollout: &Value, images: &Value) {
    let build = json!({"path": "staging", "images": images});
    shop.fleet.write_set(
        "staging",
        &json!({"build": build, "clusters": on("canary"), "rollout": rollout}),
    );
}

/// The set `shop`, which follows it on the second.
fn write_production(shop: &Shop, promotion: &str, images: &Value) {
    let source =
        json!({"type": null, "git": null, "follow": {"set": "staging", "promotion": promotion}});
    let build = json!({"path": "production", "images": images});
    shop.fleet.write_set(
        "shop",
        &json!({"source": source, "build": build, "clusters": on("staging")}),
    );
}

fn write_sets(shop: &Shop, rollout: &Value, promotion: &str) {
    write_staging(shop, rollout, &shop.images(&json!({"semver": "1.x"})));
    write_production(shop, promotion, &json!([]));
}

async fn wait_for_offers(daemon: &Daemon, count: usize) -> Value {
    let has_all = |it: &Value| it["promotable"].as_array().map_or(0, Vec::len) == count;
    daemon.wait_for_status("shop", has_all).await["promotable"].take()
}

#[tokio::test]
async fn a_set_builds_its_own_overlay_from_what_has_passed_the_checks_of_another() {
    let shop = Shop::open().await;
    let (fleet, traffic) = (&shop.fleet, shop.traffic().await);
    let prometheus =
        json!({"address": traffic.prometheus.url(), "query": r#"error_ratio{cluster="spoke-0"}"#});
    let check = json!({"name": "errors", "prometheus": prometheus, "pass": "value < 0.01", "interval": "1s"});
    write_sets(
        &shop,
        &json!({"waves": [wave("canary", &json!({"soak": "1s", "checks": [check]}))]}),
        "Auto",
    );
    let (old, first) = (shop.push("1.0.0").await, commit(&shop, "1"));
    let mut daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &first).await;
    assert_eq!(shop.image_at(1, 1).await, old);
    assert_eq!(fleet.config_maps(1).await, ["app=production 1"]);

    shop.push(BAD).await;
    shop.image_at(0, 2).await;
    let second = commit(&shop, "2");
    let has_failed = |it: &Value| it["reason"] == "CheckFailed" && it["revision"] == second;
    daemon
        .wait_for_target("staging", "spoke-0", has_failed)
        .await;
    daemon.restart_with_empty_cache().await;
    daemon.wait_until_ready("shop", &first).await;

    let good = shop.push("1.2.0").await;
    daemon.wait_until_ready("shop", &second).await;
    assert_eq!(shop.image_at(1, 2).await, good);

    // What only production builds changes nothing in staging, and still has to arrive.
    let app = fleet.config_map("app", "larger");
    let third = fleet
        .repository
        .write("production/app.yaml", app)
        .commit("Grow");
    daemon.wait_until_ready("shop", &third).await;
    assert_eq!(fleet.config_maps(1).await, ["app=larger"]);

    // A tag of its own wins while it is there, and one that staging is frozen at comes along.
    let fixed = |tag| json!([{"name": "example.com/web", "newTag": tag}]);
    write_production(&shop, "Auto", &fixed("hotfix"));
    assert_eq!(shop.image_at(1, 3).await, "example.com/web:hotfix");
    write_production(&shop, "Auto", &json!([]));
    assert_eq!(shop.image_at(1, 4).await, good);
    write_staging(&shop, &json!({}), &fixed("frozen"));
    assert_eq!(shop.image_at(1, 5).await, "example.com/web:frozen");
}

#[tokio::test]
async fn a_manual_promotion_takes_the_release_named_and_never_an_older_one() {
    let shop = Shop::open().await;
    let fleet = &shop.fleet;
    write_sets(&shop, &json!({}), "Manual");
    let (old, first) = (shop.push("1.0.0").await, commit(&shop, "1"));
    let mut daemon = fleet.start().await;
    wait_for_offers(&daemon, 1).await;
    let new = shop.push("1.2.0").await;
    wait_for_offers(&daemon, 2).await;
    daemon.restart_with_empty_cache().await;
    let offers = wait_for_offers(&daemon, 2).await;
    daemon
        .wait_for_target("shop", "spoke-1", |it| {
            it["reason"] == "WaitingForPromotion"
        })
        .await;
    assert!(
        read(&daemon, "status")
            .await
            .contains("lockstep promote shop")
    );

    let older = ["promote", "--to", offers[1]["release"].as_str().unwrap()];
    command(fleet, &daemon, &older).succeed().await;
    daemon.wait_until_ready("shop", &first).await;
    assert_eq!(shop.image_at(1, 1).await, old);

    command(fleet, &daemon, &["promote"]).succeed().await;
    assert_eq!(shop.image_at(1, 2).await, new);
    ended(command(fleet, &daemon, &older).output().await, 1);
}
