//! A release that edits one object still does all that is due to the others.

use lockstep_sync::{Action, DriftMode, Health, IgnoreRule, Member, Reason, Report, WakeCause};
use lockstep_testbed::manifest;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::harness::{PART_OF, Set, Site, annotated, changes, only_error, release};

fn pair(site: &Site, value: &str) -> [Value; 2] {
    [
        site.config_map("edited", value),
        site.config_map("other", "1"),
    ]
}

#[tokio::test]
async fn the_others_are_reported_and_stay() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    set.sync(&pair(&site, "1")).await;
    for value in ["2", "3", "1"] {
        let report = set.sync(&pair(&site, value)).await;
        assert_eq!(changes(&report), ["configmap/edited configured"]);
        assert_eq!(report.count(Action::Unchanged), 1);
        assert_eq!(
            site.get("ConfigMap", "edited").await["data"]["value"],
            value
        );
    }
    assert_eq!(
        (set.target.health().total, site.count("ConfigMap").await),
        (2, 2)
    );
}

#[tokio::test]
async fn drift_in_another_is_repaired() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    set.sync(&pair(&site, "1")).await;
    let patch = json!({"data": {"value": "theirs"}});
    site.edit("vandal", "ConfigMap", "other", &patch).await;
    set.until(WakeCause::Drift).await;
    assert_eq!(
        changes(&set.sync(&pair(&site, "2")).await),
        ["configmap/edited configured", "configmap/other repaired"]
    );
}

#[tokio::test]
async fn another_that_was_taken_over_is_a_conflict_although_drift_is_ignored() {
    let site = Site::shared().await;
    let mut set = site
        .open_with("shop", |policy| policy.drift = DriftMode::Disabled)
        .await;
    set.sync(&pair(&site, "1")).await;
    let patch = json!({"metadata": {"labels": {PART_OF: "applyset-theirs-v1"}}});
    site.edit("rival", "ConfigMap", "other", &patch).await;
    while set.target.health().is_ready() {
        set.until(WakeCause::Health).await;
    }
    only_error(
        &set.try_sync(&pair(&site, "2")).await,
        Reason::OwnershipConflict,
    );
}

#[tokio::test]
async fn another_policy_reaches_the_others() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    set.sync(&pair(&site, "1")).await;
    set.edit_policy(|policy| {
        policy.ignore = vec![IgnoreRule {
            paths: vec!["data".into()],
            ..IgnoreRule::default()
        }];
    });
    only_error(
        &set.try_sync(&pair(&site, "1")).await,
        Reason::InvalidPolicy,
    );
}

#[tokio::test]
async fn a_write_that_failed_is_due_with_the_next_release() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    set.sync(&pair(&site, "1")).await;
    let both = |first: Value| [first, site.config_map("other", "2")];
    let mut invalid = site.config_map("edited", "2");
    invalid["data"]["no key"] = "2".into();
    only_error(&set.try_sync(&both(invalid)).await, Reason::Invalid);
    let report = set.sync(&both(site.config_map("edited", "1"))).await;
    assert_eq!(changes(&report), ["configmap/other configured"]);
}

#[tokio::test]
async fn a_manifest_that_an_applied_release_passed_over_is_due_with_the_next() {
    let (site, cancel) = (Site::shared().await, CancellationToken::new());
    let mut set = site.open("shop").await;
    set.sync(&pair(&site, "1")).await;
    let mut desired = release(&pair(&site, "random"));
    let next = std::mem::replace(&mut desired.release, release(&pair(&site, "1")).release);
    assert_eq!(changes(&set.target.sync(&desired, &cancel).await), [""; 0]);
    desired.release = next;
    assert_eq!(
        changes(&set.target.sync(&desired, &cancel).await),
        ["configmap/edited configured"]
    );
}

/// `last` is in a Namespace that depends on `first`.
fn chain(site: &Site, value: &str) -> [Value; 3] {
    let (late, home) = (format!("{}-late", site.namespace), &site.namespace);
    [
        manifest::config_map(&late, "last", value),
        annotated(
            manifest::namespace(&late),
            "config.kubernetes.io/depends-on",
            &format!("/namespaces/{home}/ConfigMap/first"),
        ),
        site.config_map("first", value),
    ]
}

fn order(report: &Report) -> Vec<&str> {
    report.changes().map(|it| &*it.key.name).collect()
}

#[tokio::test]
async fn edited_objects_keep_the_order_that_an_unedited_one_gives_them() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    set.sync(&chain(&site, "1")).await;
    assert_eq!(
        order(&set.sync(&chain(&site, "2")).await),
        ["first", "last"]
    );
}

#[tokio::test]
async fn an_object_that_a_release_repairs_takes_its_new_place_in_the_order() {
    let site = Site::shared().await;
    let (mut set, late) = (site.open("shop").await, format!("{}-late", site.namespace));
    let mut unordered = chain(&site, "1");
    unordered[1] = manifest::namespace(&late);
    set.sync(&unordered).await;
    let patch = json!({"data": {"value": "theirs"}});
    site.server
        .patch_as("vandal", "ConfigMap", &late, "last", &patch)
        .await;
    set.until(WakeCause::Drift).await;
    assert_eq!(
        set.sync(&chain(&site, "1")).await.count(Action::Repaired),
        1
    );
    assert_eq!(
        order(&set.sync(&chain(&site, "2")).await),
        ["first", "last"]
    );
}

#[tokio::test]
async fn another_that_is_gone_is_made_again() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    set.sync(&pair(&site, "1")).await;
    site.server
        .delete("ConfigMap", &site.namespace, "other")
        .await;
    set.until(WakeCause::Drift).await;
    set.sync(&pair(&site, "2")).await;
    assert!(site.has("ConfigMap", "other").await);
}

#[tokio::test]
async fn the_list_of_members_follows_edits_and_whole_syncs() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    let listed = |set: &Set| -> Vec<_> {
        let word = |it: &Member| format!("{} {}", it.key.name, it.health == Health::Ready);
        set.target.members().iter().map(word).collect()
    };
    set.sync(&[site.deployment("web", 0)]).await;
    set.until_ready().await;
    assert_eq!(listed(&set), ["web true"]);
    set.sync(&[site.deployment("web", 1)]).await;
    assert_eq!(listed(&set), ["web false"]);
    set.sync(&pair(&site, "1")).await;
    assert_eq!(listed(&set), ["edited true", "other true"]);
}
