//! The inventory as others see it: kubectl, a second writer, and later versions.

use base64::{
    Engine as _,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use lockstep_sync::{
    Cluster, ObjectKey, PlanRun, Policy, Reason, ReleaseOutcome, StepState, Target, WakeCause,
};
use lockstep_testbed::{eventually, manifest};
use serde_json::json;
use sha2::{Digest as _, Sha256};

use crate::harness::{PART_OF, Site, assert_says, changes, only_error, options};

const HEAD: &str = "lockstep.team.shop";

#[tokio::test]
async fn the_head_is_an_applyset_parent() {
    let site = Site::shared().await;
    site.open("shop")
        .await
        .sync(&[site.config_map("a", "1"), site.deployment("web", 0)])
        .await;
    let head = site
        .server
        .get("Secret", &site.inventories, HEAD)
        .await
        .unwrap()["metadata"]
        .take();
    let hash = URL_SAFE_NO_PAD.encode(Sha256::digest(format!(
        "{HEAD}.{}.Secret.",
        site.inventories
    )));
    let id = format!("applyset-{hash}-v1");
    assert_eq!(head["labels"]["applyset.kubernetes.io/id"], id);
    assert_eq!(
        head["annotations"]["applyset.kubernetes.io/contains-group-kinds"],
        "ConfigMap,Deployment.apps"
    );
    assert_eq!(
        head["annotations"]["applyset.kubernetes.io/additional-namespaces"],
        site.namespace
    );
    assert_eq!(
        site.get("ConfigMap", "a").await["metadata"]["labels"],
        json!({PART_OF: id})
    );
}

#[tokio::test]
async fn a_head_that_lost_its_labels_and_annotations_is_still_listed() {
    let site = Site::shared().await;
    site.open("shop").await.sync(&site.config_maps(1)).await;
    let strip = json!({"metadata": {"labels": null, "annotations": null}});
    site.server
        .patch("Secret", &site.inventories, HEAD, &strip)
        .await;

    let listed = site.cluster.inventories().await.unwrap();

    let sets: Vec<_> = listed.iter().map(|it| (&it.set, it.objects)).collect();
    assert_eq!(sets, [(&Site::id("shop"), 1)]);
}

#[tokio::test]
async fn a_target_that_was_taken_for_vacant_finds_its_inventory_before_it_writes() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    let kept = site.config_map("kept", "1");
    set.sync(&[kept.clone(), site.config_map("old", "1")]).await;
    set.target =
        Target::without_inventory(&site.cluster, Site::id("shop"), Policy::default().into());

    let report = set.sync(&[kept, site.config_map("new", "1")]).await;

    assert_eq!(
        changes(&report),
        ["configmap/new created", "configmap/old pruned"]
    );
    assert_eq!(set.target.record().releases.len(), 2);
}

#[tokio::test]
async fn a_damaged_or_newer_inventory_stops_the_target() {
    let site = Site::shared().await;
    site.open("shop").await.sync(&site.config_maps(1)).await;
    for (key, value, reason, advice) in [
        (
            "inventory.json.gz",
            "rubbish",
            Reason::InventoryDamaged,
            "Restore",
        ),
        ("format", "2", Reason::InventoryTooNew, "upgrade"),
    ] {
        site.server
            .patch(
                "Secret",
                &site.inventories,
                HEAD,
                &json!({"data": {key: STANDARD.encode(value)}}),
            )
            .await;
        let error = Target::open(&site.cluster, Site::id("shop"), Policy::default().into())
            .await
            .unwrap_err();
        assert_eq!(error.reason(), reason);
        assert_says(&error.to_string(), &[HEAD, advice]);
        assert_eq!(
            site.cluster.inventories().await.unwrap()[0].problem,
            Some(error)
        );
    }
}

#[tokio::test]
async fn a_deleted_inventory_is_written_again_and_prunes_nothing() {
    let mut site = Site::shared().await;
    let all = site.config_maps(3);
    let mut set = site.open("shop").await;
    set.sync(&all[..2]).await;
    site.server.delete("Secret", &site.inventories, HEAD).await;
    set.sync(&all).await;
    assert_eq!(site.cluster.inventories().await.unwrap()[0].objects, 3);

    site.server.delete("Secret", &site.inventories, HEAD).await;
    site.restart().await;
    assert_eq!(
        changes(&site.open("shop").await.sync(&all[..1]).await),
        [""; 0]
    );
    assert_eq!(site.count("ConfigMap").await, 3);
}

#[tokio::test]
async fn the_members_of_a_lost_chunk_are_tracked_again_and_pruned_only_with_approval() {
    let mut site = Site::shared().await;
    let all = site.config_maps(501);
    site.open("shop").await.sync(&all).await;
    let secrets = site.server.list("Secret", &site.inventories).await;
    let mut names = secrets
        .iter()
        .map(|it| it["metadata"]["name"].as_str().unwrap());
    let chunk = names.find(|name| *name != HEAD).unwrap();
    site.server.delete("Secret", &site.inventories, chunk).await;
    site.restart().await;

    let mut set = site.open("shop").await;
    let report = set.sync(&all[1..]).await;

    assert_eq!(set.target.members().len(), 500);
    assert_eq!(report.hold.unwrap().objects[0].name, "item-0");
}

#[tokio::test]
async fn what_is_in_memory_outlasts_a_failure_to_write_a_lost_inventory_again() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    set.sync(&site.config_maps(2)).await;
    let record = set.target.record().clone();
    site.server.delete("Namespace", "", &site.inventories).await;
    let gone = site
        .server
        .wait_until_gone("Secret", &site.inventories, HEAD);
    gone.await;

    eventually("the namespace to go, and come again", async || {
        set.target.check_inventory().await
    })
    .await;

    assert_eq!(site.cluster.inventories().await.unwrap()[0].record, *record);
}

#[tokio::test]
async fn a_repair_that_finds_the_cluster_emptied_says_so() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    set.sync(&site.config_maps(1)).await;
    site.server.delete("Secret", &site.inventories, HEAD).await;
    site.server
        .delete("ConfigMap", &site.namespace, "item-0")
        .await;

    set.repair().await;

    set.until(WakeCause::Inventory).await;
    assert_eq!(site.count("ConfigMap").await, 0);
}

#[tokio::test]
async fn a_second_writer_loses_no_entry() {
    let mut site = Site::shared().await;
    let mut daemon = site.open("shop").await;
    daemon.sync(&[site.config_map("base", "1")]).await;
    site.restart().await;
    site.open("shop")
        .await
        .sync(&[
            site.config_map("base", "1"),
            site.config_map("by-hand", "1"),
        ])
        .await;

    let report = daemon
        .sync(&[site.config_map("base", "1"), site.config_map("next", "1")])
        .await;
    assert_eq!(
        changes(&report),
        ["configmap/by-hand pruned", "configmap/next created"]
    );

    site.open("shop")
        .await
        .sync(&[site.config_map("base", "2")])
        .await;
    daemon
        .target
        .update_record(|record| record.releases[0].outcome = ReleaseOutcome::Failed)
        .await
        .unwrap();
    assert_eq!(
        site.open("shop").await.target.record(),
        daemon.target.record()
    );
    assert_eq!(daemon.target.record().releases.len(), 4);
}

#[tokio::test]
async fn an_inventory_of_format_one_still_opens() {
    let site = Site::shared().await;
    for mut secret in manifest::parse(include_str!("inventory-format-1.yaml")) {
        site.server
            .apply(&manifest::namespace(&site.inventories))
            .await;
        secret["metadata"]["namespace"] = site.inventories.as_str().into();
        site.server.apply_as("lockstep", &secret).await;
    }
    let set = site.open("shop").await;
    let members: Vec<_> = set
        .target
        .members()
        .iter()
        .map(|member| member.key.to_string())
        .collect();
    assert_eq!(
        members,
        ["configmap/settings in shop", "deployment.apps/web in shop"]
    );
    assert_eq!(
        set.target.retired(),
        set.target.record().hold.as_ref().unwrap().objects
    );
    let release = set.target.record().last_healthy().unwrap();
    assert_eq!(
        (
            release.release.id.as_str(),
            release.release.version.as_deref()
        ),
        ("3f9a1c2e", Some("v1.2.0"))
    );
    let run = &set.target.record().plan_runs[0];
    assert_eq!((run.manual, run.steps[0].step.as_str()), (true, "job"));
}

#[tokio::test]
async fn an_inventory_of_format_one_with_chunks_and_a_journal_still_opens() {
    let mut site = Site::shared().await;
    // The chunks are bound to their namespace.
    site.inventories = "stored-inventories".to_owned();
    site.restart().await;
    site.server
        .apply(&manifest::namespace(&site.inventories))
        .await;
    for secret in manifest::parse(include_str!("inventory-format-1-chunked.yaml")) {
        site.server.apply_as("lockstep", &secret).await;
    }

    let target = site.open("shop").await.target;

    let members = target.members();
    let mut names: Vec<_> = members.iter().map(|member| &member.key.name).collect();
    names.sort();
    assert_eq!(names, ["added", "migrate", "reader", "settings"]);
    assert_eq!(
        target.retired(),
        [ObjectKey::new(("", "ConfigMap"), Some("shop"), "dropped")]
    );
    assert_says(
        &format!("{:?}", target.health().unready[0]),
        &["migrate", "it ran out of retries"],
    );
    let record = target.record();
    let outcomes: Vec<_> = record
        .releases
        .iter()
        .map(|release| release.outcome)
        .collect();
    let runs: Vec<_> = record.plan_runs.iter().map(PlanRun::state).collect();
    assert_eq!(
        outcomes,
        [
            ReleaseOutcome::Applying,
            ReleaseOutcome::Failed,
            ReleaseOutcome::Applied,
            ReleaseOutcome::Healthy
        ]
    );
    assert_eq!(runs, [StepState::Running, StepState::Failed]);
}

#[tokio::test]
async fn nothing_is_created_while_the_inventory_cannot_be_written() {
    let mut site = Site::shared().await;
    let account = site
        .grant(&["get", "list", "watch", "create", "patch"])
        .await;
    let reads = json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]});
    site.edit(
        "admin",
        "Role",
        "deployer",
        &json!([{"op": "add", "path": "/rules/-", "value": reads}]),
    )
    .await;
    site.server
        .wait_until_allowed(account.user(), "get", "secrets", &site.namespace)
        .await;
    site.cluster = Cluster::new(options(account.kubeconfig(), &site.namespace).await);
    let mut set = site.open("shop").await;
    for _ in 0..2 {
        let report = set.try_sync(&site.config_maps(1)).await;
        assert_says(
            &only_error(&report, Reason::Forbidden),
            &["write inventory"],
        );
    }
    assert_eq!(site.count("ConfigMap").await, 0);
}

#[tokio::test]
async fn large_blueprints_never_stop_a_release() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    for number in 0..8 {
        let mut desired = crate::harness::release(&[site.config_map("app", &number.to_string())]);
        // Like sealed text, it packs to three quarters of its length.
        let sealed = std::iter::repeat_with(fastrand::alphanumeric).take(260_000);
        desired.release.sealed_blueprint = Some(sealed.collect());

        let cancel = tokio_util::sync::CancellationToken::new();
        let report = set.target.sync(&desired, &cancel).await;

        assert!(
            report.complete && report.errors.is_empty(),
            "{:?}",
            report.errors
        );
    }
}
