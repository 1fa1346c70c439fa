//! Releases that come from a registry.

use lockstep_testbed::{Daemon, Fault, condition, manifest};
use serde_json::{Value, json};

use super::{command, read, shop::Shop};
use crate::harness::lockstep;

async fn wait_for_availability(daemon: &Daemon, is_available: bool) -> Value {
    let wanted = if is_available { "False" } else { "True" };
    daemon
        .wait_for_status("shop", |it| {
            condition(it, "ImageUnavailable")["status"] == wanted
        })
        .await
}

#[tokio::test]
async fn a_moved_tag_is_a_release_and_a_pin_brings_its_digest_back_after_a_restart() {
    let shop = Shop::open().await;
    let (fleet, old) = (&shop.fleet, shop.push("main").await);
    let revision = fleet.repository.commit("Begin");
    fleet.write_set(
        "shop",
        &json!({"build": {"images": shop.images(&json!({"tag": "main"}))}}),
    );
    let mut daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &revision).await;
    assert_eq!(shop.image_at(0, 1).await, old);

    let new = shop.push("main").await;
    assert_eq!(
        [shop.image_at(0, 2).await, shop.image_at(1, 2).await],
        [&*new; 2]
    );
    daemon.wait_until_ready("shop", &revision).await;
    let history = read(&daemon, "history").await;
    for image in [&old, &new] {
        let (_, digest) = image.split_once("@sha256:").unwrap();
        assert!(
            history.contains(&format!("web:main@{digest:.8}")),
            "{history}"
        );
    }
    let build = lockstep().args(["build", "shop", "--cluster-name=spoke-0", "--config"]);
    let objects = build.arg(fleet.config.path()).succeed().await;
    assert_eq!(manifest::image(&manifest::parse(&objects)[0]), new);

    shop.registry.http().set_fault(Some(Fault::Unavailable));
    daemon.restart_with_empty_cache().await;
    daemon.wait_until_ready("shop", &revision).await;
    command(fleet, &daemon, &["rollback"]).succeed().await;
    assert_eq!(
        [shop.image_at(0, 3).await, shop.image_at(1, 3).await],
        [&*old; 2]
    );
}

#[tokio::test]
async fn a_listing_that_fails_or_is_empty_keeps_the_image_and_holds_up_no_commit() {
    let shop = Shop::open().await;
    let fleet = &shop.fleet;
    shop.registry.http().require_password("shop", "sesame");
    let mut login = manifest::secret("default", "login", "username", "shop");
    login["stringData"]["password"] = json!("sesame");
    fleet.config.write("login.yaml", manifest::print([&login]));
    let follow = |range: &str| {
        let images = shop.images(&json!({"semver": range, "secretRef": {"name": "login"}}));
        fleet.write_set("shop", &json!({"build": {"images": images}}));
    };
    follow("1.x");
    let first = fleet.repository.commit("Begin");
    let mut daemon = fleet.start().await;
    // The tag in the manifest is no stand-in for one that was never found.
    daemon
        .wait_for_target("shop", "spoke-0", |it| it["phase"] == "Failed")
        .await;
    let image = shop.push("1.0.0").await;
    daemon.wait_until_ready("shop", &first).await;

    for (value, fault, range) in [("1", Some(Fault::Hang), "1.x"), ("2", None, "7.x")] {
        shop.registry.http().set_fault(fault);
        follow(range);
        daemon.restart_with_empty_cache().await;
        let revision = fleet.write_config_map("app", value).commit("Go on");
        daemon.wait_until_ready("shop", &revision).await;
        assert_eq!(shop.image_at(0, 1).await, image);
    }
    wait_for_availability(&daemon, false).await;
    assert!(
        daemon
            .get("/metrics")
            .await
            .1
            .contains(r#"image="example.com/web"} 0"#)
    );

    follow("1.x");
    wait_for_availability(&daemon, true).await;
    let next = shop.push("1.0.1").await;
    assert_eq!(shop.image_at(0, 2).await, next);
}
