//! Argo CD's hooks, waves and sync options in a set that was not imported.

use lockstep_testbed::{condition, manifest};
use serde_json::{Value, json};

use super::annotated;
use crate::{
    harness::Fleet,
    plans::{job, started},
};

fn marked(object: Value, hook: Option<&str>, wave: i32, policy: Option<&str>) -> Value {
    let annotations = json!({
        "argocd.argoproj.io/hook": hook,
        "argocd.argoproj.io/sync-wave": wave.to_string(),
        "argocd.argoproj.io/hook-delete-policy": policy,
    });
    annotated(object, &annotations)
}

fn commit(fleet: &Fleet, version: &str, image: &str) -> String {
    let map = |name| manifest::config_map(&fleet.namespace, name, version);
    let objects = [
        marked(map("script"), Some("PreSync"), 0, Some("HookSucceeded")),
        marked(map("before"), None, 0, None),
        marked(job(fleet, "migrate", image), Some("Sync"), 1, None),
        marked(map("after"), None, 2, None),
        marked(map("done"), Some("PostSync"), 0, None),
        marked(map("failed"), Some("SyncFail"), 0, None),
    ];
    fleet
        .repository
        .write("all.yaml", manifest::print(&objects))
        .commit(version)
}

#[tokio::test]
async fn a_hook_in_the_middle_holds_later_waves_and_runs_once_across_a_restart() {
    let fleet = Fleet::shared(1).await;
    let first = commit(&fleet, "1", "ok");
    fleet.write_set("shop", &json!({}));
    let mut daemon = fleet.start().await;
    let migration = started(&fleet, "migrate", None).await;
    assert_eq!(fleet.config_maps(0).await, ["before=1", "script=1"]);

    daemon.restart().await;
    let _kubelet = fleet.spokes[0].cluster.kubelet(&fleet.namespace);
    daemon.wait_until_ready("shop", &first).await;
    assert_eq!(fleet.uid("Job", "migrate").await, Some(migration));
    assert_eq!(
        fleet.config_maps(0).await,
        ["after=1", "before=1", "done=1"]
    );

    commit(&fleet, "2", "crash");
    let is_failed = |it: &Value| it["reason"] == "PlanFailed";
    daemon.wait_for_target("shop", "spoke-0", is_failed).await;
    assert_eq!(
        fleet.config_maps(0).await,
        ["after=1", "before=2", "done=1", "failed=2", "script=2"]
    );

    daemon
        .wait_until_ready("shop", &commit(&fleet, "3", "ok"))
        .await;
    assert_eq!(
        fleet.config_maps(0).await,
        ["after=3", "before=3", "done=3", "failed=2"]
    );
}

#[tokio::test]
async fn a_finalizer_that_argo_cd_has_left_on_a_hook_is_taken_off_and_no_other() {
    const OTHER: &str = "example.com/audit";
    let fleet = Fleet::shared(1).await;
    let (cluster, namespace) = (&fleet.spokes[0].cluster, &fleet.namespace);
    let _kubelet = cluster.kubelet(namespace);
    let with = |names: &[&str]| json!({"metadata": {"finalizers": names}});
    let hook = marked(job(&fleet, "migrate", "ok"), Some("Sync"), 1, None);
    let left = manifest::merged(hook, &with(&["argocd.argoproj.io/hook-finalizer", OTHER]));
    let old = cluster.apply(&left).await;

    let revision = commit(&fleet, "1", "ok");
    fleet.write_set("shop", &json!({}));
    let daemon = fleet.start().await;
    let is_deleted = |it: &Value| it["metadata"]["deletionTimestamp"].is_string();
    let deleted = cluster.wait_for("Job", namespace, "migrate", is_deleted);
    assert_eq!(deleted.await["metadata"]["finalizers"], json!([OTHER]));

    cluster.patch("Job", namespace, "migrate", &with(&[])).await;
    daemon.wait_until_ready("shop", &revision).await;
    let new = fleet.uid("Job", "migrate").await.unwrap();
    assert_ne!(new, old["metadata"]["uid"]);
}

#[tokio::test]
async fn a_wave_waits_for_the_health_of_those_before_it() {
    let fleet = Fleet::shared(1).await;
    let objects = [
        marked(
            manifest::config_map(&fleet.namespace, "after", "1"),
            None,
            1,
            None,
        ),
        manifest::deployment(&fleet.namespace, "web", "example.com/web", 1),
    ];
    let revision = fleet
        .repository
        .write("all.yaml", manifest::print(&objects))
        .commit("Begin");
    fleet.write_set("shop", &json!({}));
    let (daemon, cluster) = (fleet.start().await, &fleet.spokes[0].cluster);
    cluster
        .wait_for("Deployment", &fleet.namespace, "web", |it| {
            it["status"]["replicas"] == 1
        })
        .await;
    assert_eq!(fleet.config_maps(0).await, [""; 0]);

    let _kubelet = cluster.kubelet(&fleet.namespace);
    daemon.wait_until_ready("shop", &revision).await;
    assert_eq!(fleet.config_maps(0).await, ["after=1"]);
}

#[tokio::test]
async fn sync_options_recreate_an_object_and_put_off_or_hold_its_prune() {
    let fleet = Fleet::shared(1).await;
    let with = |option: &str, name: &str, value: &str| {
        let map = manifest::merged(
            manifest::config_map(&fleet.namespace, name, value),
            &json!({"immutable": true}),
        );
        annotated(map, &json!({"argocd.argoproj.io/sync-options": option}))
    };
    let commit = |objects: &[Value]| {
        fleet
            .repository
            .write("all.yaml", manifest::print(objects))
            .commit("Release")
    };
    let first = commit(&[
        with("Force=true", "fixed", "1"),
        with("PruneLast=true", "last", "1"),
    ]);
    fleet.write_set("shop", &json!({}));
    let (daemon, cluster) = (fleet.start().await, &fleet.spokes[0].cluster);
    daemon.wait_until_ready("shop", &first).await;

    let kept = [
        with("Force=true", "fixed", "2"),
        manifest::deployment(&fleet.namespace, "web", "example.com/web", 1),
    ];
    let second = commit(&[&kept[..], &[with("Prune=confirm", "asks", "1")]].concat());
    cluster
        .wait_for("Deployment", &fleet.namespace, "web", |it| {
            it["status"]["replicas"] == 1
        })
        .await;
    assert_eq!(fleet.config_maps(0).await, ["asks=1", "fixed=2", "last=1"]);
    let _kubelet = cluster.kubelet(&fleet.namespace);
    daemon.wait_until_ready("shop", &second).await;
    cluster
        .wait_until_gone("ConfigMap", &fleet.namespace, "last")
        .await;

    commit(&kept);
    daemon
        .wait_for_status("shop", |it| condition(it, "PruneHeld")["status"] == "True")
        .await;
    assert_eq!(fleet.config_maps(0).await, ["asks=1", "fixed=2"]);
}

#[tokio::test]
async fn a_set_that_prunes_last_keeps_the_old_until_the_new_is_healthy() {
    let fleet = Fleet::shared(1).await;
    let first = fleet
        .repository
        .write("all.yaml", fleet.config_map("old", "1"))
        .commit("Begin");
    fleet.write_set("shop", &json!({"prune": {"last": true}}));
    let (daemon, cluster) = (fleet.start().await, &fleet.spokes[0].cluster);
    daemon.wait_until_ready("shop", &first).await;

    let web = manifest::deployment(&fleet.namespace, "web", "example.com/web", 1);
    fleet
        .repository
        .write("all.yaml", web.to_string())
        .commit("Replace");
    daemon
        .wait_for_target("shop", "spoke-0", |it| {
            it["phase"] == "Applied" && it["revision"] != first
        })
        .await;
    assert_eq!(fleet.config_maps(0).await, ["old=1"]);
    let _kubelet = cluster.kubelet(&fleet.namespace);
    cluster
        .wait_until_gone("ConfigMap", &fleet.namespace, "old")
        .await;
}
