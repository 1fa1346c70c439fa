//! Jsonnet, `.sourceignore` and Config Sync's selectors, in sets that were written by hand.

use lockstep_testbed::{Folder, Output, manifest};
use serde_json::{Value, json};

use super::{annotated, assert_has, expect};
use crate::harness::lockstep;

/// Builds `files` by this `spec.build`, for the cluster `eu-1` with the label `env=prod`.
async fn build(code: i32, build: &Value, files: &[(&str, &str)]) -> Output {
    let (folder, config) = (Folder::create(), Folder::create());
    folder.write("outside.libsonnet", "'private'");
    for (path, content) in files {
        folder.write(format!("source/{path}"), content);
    }
    let source = json!({"type": "Directory", "directory": {"path": folder.join("source")}});
    let set = manifest::lockstep(
        "RootSyncSet",
        "default",
        "shop",
        &json!({"source": source, "build": build, "clusters": {"selector": {}}}),
    );
    let mut cluster = manifest::lockstep(
        "TargetCluster",
        "default",
        "eu-1",
        &json!({"inCluster": {}}),
    );
    cluster["metadata"]["labels"] = json!({"env": "prod"});
    config.write("all.yaml", manifest::print([&set, &cluster]));
    expect(
        code,
        lockstep()
            .args(["build", "shop", "--config"])
            .arg(config.path()),
    )
    .await
}

fn names(output: &Output) -> Vec<Value> {
    manifest::parse(&output.stdout)
        .iter()
        .map(|it| it["metadata"]["name"].clone())
        .collect()
}

#[tokio::test]
async fn jsonnet_takes_arguments_and_libraries() {
    let jsonnet = json!({
        "libs": ["vendor"],
        "extVars": [{"name": "cluster", "value": "${cluster.name}"}],
        "tlas": [{"name": "count", "value": "1 + 1", "code": true}],
    });
    let files = [
        (
            "app/main.jsonnet",
            "local map = import /* shared */ 'map.libsonnet'; function(count) [map('%s-%d' % [std.extVar('cluster'), i]) for i in std.range(1, count)]",
        ),
        (
            "vendor/map.libsonnet",
            "function(name) {apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: name}, data: {a: importstr 'a.txt'}}",
        ),
        ("vendor/a.txt", "text"),
    ];
    let output = build(0, &json!({"path": "app", "jsonnet": jsonnet}), &files).await;
    assert_eq!(names(&output), ["eu-1-1", "eu-1-2"]);
    assert_has(&output.stdout, &["a: text"]);
}

#[tokio::test]
async fn jsonnet_is_bounded_and_reads_nothing_outside_the_source() {
    for (program, says) in [
        (
            "\nimport '../outside.libsonnet'",
            "main.jsonnet:2: ../outside.libsonnet is not in the source",
        ),
        ("importstr '/etc/hostname'", "is not in the source"),
        ("local f(x) = 1 + f(x); f(1)", "stack overflow"),
        ("{\n  a: ,\n}", "main.jsonnet:2: syntax error"),
        (
            "{web: {apiVersion: 'v1', kind: 'Secret', metadata: {name: 'a'}}}",
            "nested in something that is not a List",
        ),
        #[cfg(target_os = "linux")]
        (
            "local double(text, n) = if n == 0 then text else double(text + text, n - 1); double('ab', 40)",
            "limit of 512 MiB",
        ),
    ] {
        assert_has(
            &build(2, &json!({}), &[("main.jsonnet", program)])
                .await
                .stderr,
            &[says],
        );
    }
}

#[tokio::test]
async fn a_line_of_sourceignore_can_bring_back_what_is_in_an_ignored_folder() {
    let maps = ["a", "b", "c", "d"].map(|name| manifest::config_map("shop", name, "1").to_string());
    let files = [
        (".sourceignore", "/*\n!/apps/prod/\n"),
        ("a.yaml", &maps[0]),
        ("apps/prod/b.yaml", &maps[1]),
        ("apps/prod/c.yaml", &maps[2]),
        ("apps/test/d.yaml", &maps[3]),
    ];
    assert_eq!(
        names(&build(0, &json!({}), &files).await),
        ["a", "b", "c", "d"]
    );
    assert_eq!(
        names(
            &build(
                0,
                &json!({"sourceIgnore": true, "ignore": ["c.yaml"]}),
                &files
            )
            .await
        ),
        ["b"]
    );
}

#[tokio::test]
async fn config_syncs_selectors_choose_by_the_target_cluster() {
    let selector = |name: &str, labels: Value| json!({"apiVersion": "configmanagement.gke.io/v1", "kind": "ClusterSelector", "metadata": {"name": name}, "spec": {"selector": {"matchLabels": labels}}});
    let by_selector = |object, name| {
        annotated(
            object,
            &json!({"configmanagement.gke.io/cluster-selector": name}),
        )
    };
    let by_name = |object, names| {
        annotated(
            object,
            &json!({"configsync.gke.io/cluster-name-selector": names}),
        )
    };
    let map = |name| manifest::config_map("shop", name, "1");
    let objects = [
        selector("prod", json!({"env": "prod", "region": "eu"})),
        selector("test", json!({"env": "test"})),
        json!({"apiVersion": "clusterregistry.k8s.io/v1alpha1", "kind": "Cluster", "metadata": {"name": "eu-1", "labels": {"region": "eu"}}}),
        by_selector(map("for-prod"), "prod"),
        by_selector(map("for-test"), "test"),
        by_name(map("for-eu"), "eu-2, eu-1"),
        by_name(map("for-us"), "us-1"),
        by_name(manifest::namespace("elsewhere"), "us-1"),
        manifest::config_map("elsewhere", "inside", "1"),
    ];
    let output = build(0, &json!({}), &[("all.yaml", &manifest::print(&objects))]).await;
    assert_eq!(names(&output), ["for-prod", "for-eu"]);
    let output = build(2, &json!({}), &[("all.yaml", &objects[3].to_string())]).await;
    assert_has(&output.stderr, &["the build has no ClusterSelector prod"]);
}

#[tokio::test]
async fn argo_cds_plain_folder_builds_no_kustomization_below_it() {
    let map = manifest::config_map("shop", "a", "1").to_string();
    let files = [
        ("sub/a.yaml", &*map),
        (
            "sub/kustomization.yaml",
            "namePrefix: k-\nresources: [a.yaml]",
        ),
    ];
    assert_eq!(names(&build(0, &json!({}), &files).await), ["k-a"]);
    let imported = json!({"imported": {"from": "ArgoCD"}, "ignore": ["kustomization.yaml"]});
    assert_eq!(names(&build(0, &imported, &files).await), ["a"]);
}
