//! The take-over of an ApplicationSet, and of a RootSync. The test writes what their controllers would.

use lockstep_testbed::{Cluster, Folder, Repository, manifest};
use serde_json::{Value, json};

use super::{annotated, assert_has, expect, take_over};
use crate::harness::lockstep;

const APPLICATION: &str = "Application.argoproj.io";
const OWN: &str = "https://kubernetes.default.svc";

/// With the `kinds` of `group`, and the ConfigMap `app`, which has these `marks`.
async fn start(group: &str, version: &str, kinds: &[&str], marks: &Value) -> (Cluster, Repository) {
    let (cluster, repository) = (Cluster::start().await, Repository::start());
    for kind in kinds {
        cluster
            .apply(&manifest::schemaless_crd(group, version, kind))
            .await;
    }
    cluster.wait_for_definitions().await;
    let app = manifest::config_map("default", "app", "1");
    repository
        .write("shop/app.yaml", app.to_string())
        .commit("Begin");
    cluster.apply_as("old-tool", &annotated(app, marks)).await;
    (cluster, repository)
}

async fn import(cluster: &Cluster) -> Folder {
    let config = Folder::create();
    let import = lockstep()
        .args(["import", "--kubeconfig"])
        .arg(cluster.kubeconfig());
    expect(0, import.arg("--out").arg(config.path())).await;
    config
}

async fn assert_adopted(cluster: &Cluster) {
    let app = cluster
        .get("ConfigMap", "default", "app")
        .await
        .unwrap_or_default();
    assert!(
        app["metadata"]["labels"]["applyset.kubernetes.io/part-of"].is_string(),
        "{app}"
    );
    assert_eq!(app["metadata"]["annotations"], Value::Null);
}

#[tokio::test]
async fn an_application_set_goes_only_if_the_set_has_the_clusters_of_all_its_applications() {
    let mark = json!({"argocd.argoproj.io/tracking-id": "in-cluster-shop:/ConfigMap:default/app"});
    let (cluster, repository) = start(
        "argoproj.io",
        "v1alpha1",
        &["Application", "ApplicationSet"],
        &mark,
    )
    .await;
    let spec = |server: &str| json!({"source": {"repoURL": repository.url(), "path": "shop"}, "destination": {"server": server, "namespace": "default"}});
    let parent = cluster.apply(&json!({
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "ApplicationSet",
        "metadata": {"name": "shop", "namespace": "default"},
        "spec": {"generators": [{"clusters": {}}], "template": {"metadata": {"name": "{{name}}-shop"}, "spec": spec("{{server}}")}},
    })).await;
    let owner = json!({"apiVersion": parent["apiVersion"], "kind": "ApplicationSet", "name": "shop", "uid": parent["metadata"]["uid"]});
    let child = |name: &str, server: &str, finalizers: &[&str]| {
        json!({
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Application",
            "metadata": {"name": name, "namespace": "default", "ownerReferences": [owner], "finalizers": finalizers},
            "spec": spec(server),
            "status": {"resources": [{"kind": "ConfigMap", "namespace": "default", "name": "app"}]},
        })
    };
    cluster
        .apply(&child(
            "in-cluster-shop",
            OWN,
            &["resources-finalizer.argocd.argoproj.io"],
        ))
        .await;
    let config = import(&cluster).await;

    cluster
        .apply(&child("new-shop", "https://new.example.com", &[]))
        .await;
    let refusal = expect(1, take_over("shop", &config)).await.stderr;
    assert_has(
        &refusal,
        &["Application default/new-shop has configmap/app in default, and the set does not"],
    );

    cluster.delete(APPLICATION, "default", "new-shop").await;
    expect(0, take_over("shop", &config)).await;
    assert!(cluster.list(APPLICATION, "default").await.is_empty());
    assert_adopted(&cluster).await;
}

#[tokio::test]
async fn a_root_sync_lets_go_without_deleting() {
    const HOME: &str = "config-management-system";
    let marks = json!({"configmanagement.gke.io/managed": "enabled", "configsync.gke.io/manager": ":root_root-sync"});
    let (cluster, repository) = start("configsync.gke.io", "v1beta1", &["RootSync"], &marks).await;
    cluster.apply(&manifest::namespace(HOME)).await;
    cluster.apply(&json!({
        "apiVersion": "configsync.gke.io/v1beta1",
        "kind": "RootSync",
        "metadata": {"name": "root-sync", "namespace": HOME, "finalizers": ["configsync.gke.io/reconciler"]},
        "spec": {"sourceFormat": "unstructured", "git": {"repo": repository.url(), "branch": "main", "dir": "shop", "auth": "none"}},
    })).await;

    expect(0, take_over("root-sync", &import(&cluster).await)).await;
    assert!(
        cluster
            .list("RootSync.configsync.gke.io", HOME)
            .await
            .is_empty()
    );
    assert_adopted(&cluster).await;
}
