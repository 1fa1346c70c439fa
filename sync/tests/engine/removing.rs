//! Taking a set off a cluster.

use lockstep_sync::{Action, HoldCause, RemovalMode};
use lockstep_testbed::manifest::merged;
use serde_json::json;

use crate::{harness::Site, holds::claim};

#[tokio::test]
async fn orphaning_removes_only_the_label_and_the_inventory() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    set.sync(&site.config_maps(2)).await;
    assert_eq!(site.cluster.inventories().await.unwrap()[0].objects, 2);

    assert!(set.remove(RemovalMode::Orphan).await.complete);

    let live = site.get("ConfigMap", "item-0").await;
    assert_eq!(
        (&live["metadata"]["labels"], &live["data"]["value"]),
        (&json!(null), &json!("1"))
    );
    assert_eq!(site.cluster.inventories().await.unwrap(), []);
    site.open("heir").await.sync(&site.config_maps(2)).await;
}

#[tokio::test]
async fn deleting_a_set_skips_the_budget_but_not_the_kinds() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    set.sync(
        &[
            site.config_maps(12),
            vec![merged(
                claim("data"),
                &json!({"metadata": {"finalizers": ["example.com/slow"]}}),
            )],
        ]
        .concat(),
    )
    .await;

    let report = set.remove(RemovalMode::DeleteSet).await;
    assert_eq!((report.complete, report.count(Action::Pruned)), (false, 12));
    assert_eq!(
        site.cluster.inventories().await.unwrap()[0].record.hold,
        report.hold
    );

    set.approve(&report);
    assert!(set.remove(RemovalMode::DeleteSet).await.complete);
    assert_eq!(set.target.terminating().len(), 1);
    site.edit(
        "other",
        "PersistentVolumeClaim",
        "data",
        &json!({"metadata": {"finalizers": null}}),
    )
    .await;
    set.target.pruned().await;
    assert!(!site.has("PersistentVolumeClaim", "data").await);
}

#[tokio::test]
async fn a_cluster_that_leaves_the_set_is_held() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    set.sync(&site.config_maps(1)).await;
    let report = set.remove(RemovalMode::LeaveCluster).await;
    assert_eq!(
        report.hold.as_ref().unwrap().causes,
        [HoldCause::Everything]
    );
    assert_eq!(site.count("ConfigMap").await, 1);

    set.approve(&report);
    assert!(set.remove(RemovalMode::LeaveCluster).await.complete);
    assert_eq!(site.count("ConfigMap").await, 0);
}

#[tokio::test]
async fn removing_a_set_that_never_came_writes_nothing() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    let requests = site
        .requests(async { assert!(set.remove(RemovalMode::DeleteSet).await.complete) })
        .await;
    assert!(requests.is_empty(), "{requests:?}");
}

#[tokio::test]
async fn an_object_that_was_being_deleted_already_is_awaited_too() {
    let mut site = Site::shared().await;
    let slow = merged(
        site.config_map("slow", "1"),
        &json!({"metadata": {"finalizers": ["example.com/slow"]}}),
    );
    let rest = site.config_map("rest", "1");
    let mut set = site.open("shop").await;
    set.sync(&[slow, rest.clone()]).await;
    set.sync(&[rest]).await;
    site.restart().await;
    let mut set = site.open("shop").await;

    assert!(set.remove(RemovalMode::DeleteSet).await.complete);

    assert_eq!(set.target.terminating().len(), 1);
}

#[tokio::test]
async fn a_removal_that_has_stopped_halfway_leaves_no_release_that_counts_as_applied() {
    let site = Site::shared().await;
    let mut set = site
        .open_with("shop", |it| {
            it.prune.confirm = vec![lockstep_sync::GroupKind::new("apps", "Deployment")];
        })
        .await;
    let members = [site.config_map("app", "1"), site.deployment("web", 0)];
    set.sync(&members).await;
    let digest = crate::harness::release(&members).release.input_digest;
    assert!(set.target.record().has_applied(&digest));

    assert!(set.remove(RemovalMode::DeleteSet).await.hold.is_some());
    assert!(!site.has("ConfigMap", "app").await);

    let mut set = site.open("shop").await;
    assert!(!set.target.record().has_applied(&digest));
    set.sync(&members).await;
    assert!(site.has("ConfigMap", "app").await && set.target.record().has_applied(&digest));
}
