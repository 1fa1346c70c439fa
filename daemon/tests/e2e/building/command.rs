//! `lockstep build`.

use lockstep_testbed::{Folder, Run};
use serde_json::{Value, json};

use super::{CHART, config_map, encrypt};
use crate::harness::lockstep;

fn build(folder: &Folder) -> Run {
    lockstep().current_dir(folder.path()).arg("build")
}

/// The names and values of the ConfigMaps that it prints.
async fn values(build: Run) -> Value {
    let list: Value =
        serde_json::from_str(&build.args(["-o", "json"]).succeed().await).expect("JSON");
    assert_eq!(
        (&list["apiVersion"], &list["kind"]),
        (&json!("v1"), &json!("List"))
    );
    let entry = |item: &Value| {
        (
            item["metadata"]["name"]
                .as_str()
                .expect("a name")
                .to_owned(),
            item["data"]["value"].clone(),
        )
    };
    list["items"]
        .as_array()
        .expect("items")
        .iter()
        .map(entry)
        .collect()
}

#[tokio::test]
async fn its_yaml_builds_to_the_same_objects() {
    let folder = Folder::create();
    folder.write("a.yaml", config_map("a", "'yes'"));
    folder.write("deep/b.yaml", config_map("b", "\"0644\\x7f\""));
    let printed = build(&folder).arg(".").succeed().await;
    assert_eq!(
        values(build(&folder).arg("-").stdin(printed)).await,
        json!({"a": "yes", "b": "0644\x7f"})
    );
}

#[tokio::test]
async fn bad_input_prints_no_object_and_names_its_place() {
    let folder = Folder::create();
    folder.write("a.yaml", config_map("a", "fine"));
    for (text, expected) in [
        ("a: 1\nb: c: d", "error: b.yaml:2: "),
        (
            &*config_map("a", "twice"),
            "is already declared at a.yaml:1",
        ),
        (
            &*config_map("b", "${vars.zone}"),
            "error: b.yaml:1: ${vars.zone} is not set",
        ),
    ] {
        folder.write("b.yaml", text);
        let output = build(&folder).arg(".").output().await;
        assert_eq!((output.code, &*output.stdout), (Some(2), ""));
        assert!(output.stderr.contains(expected), "{}", output.stderr);
    }
}

#[tokio::test]
async fn a_configuration_that_cannot_be_read_is_bad_input() {
    let folder = Folder::create();
    let output = build(&folder)
        .args(["shop", "--config", "nowhere"])
        .output()
        .await;
    assert_eq!(output.code, Some(2), "{}", output.stderr);
}

#[tokio::test]
async fn flags_stand_for_the_cluster_and_the_keys() {
    let folder = Folder::create();
    let (key, encrypted) = encrypt(&config_map("login", "hunter2")).await;
    folder.write("key.txt", key);
    folder.write("app/login.yaml", encrypted);
    let selected = "prod\n  annotations: {lockstep.dev/cluster-selector: env=prod}";
    folder.write(
        "app/prod.yaml",
        config_map(selected, "${cluster.name}/${vars.zone}"),
    );
    let flags = [
        "app",
        "--age-key-file=key.txt",
        "--var=zone=a=b",
        "--cluster-name=eu",
    ];
    let prod = values(build(&folder).args(flags).arg("--cluster-label=env=prod")).await;
    assert_eq!(prod, json!({"login": "hunter2", "prod": "eu/a=b"}));
    let unlabelled = build(&folder).args(flags).output().await;
    assert!(
        unlabelled.stderr.contains("1 object is left out") && !unlabelled.stdout.contains("prod")
    );
}

#[tokio::test]
async fn a_chart_finds_its_dependency_beside_it_unless_the_root_is_fixed() {
    let folder = Folder::create();
    let dependency = "dependencies: [{name: db, version: 1.0.0, repository: 'file://../db'}]";
    folder.write("charts/web/Chart.yaml", format!("{CHART}{dependency}"));
    folder.write("charts/db/Chart.yaml", CHART.replace("web", "db"));
    let value = "{{ .Values.size }}-{{ .Release.Namespace }}-{{ .Capabilities.KubeVersion.Minor }}";
    folder.write(
        "charts/db/templates/map.yaml",
        config_map("{{ .Release.Name }}", value),
    );
    folder.write("large.yaml", "db: {size: large}");
    let flags = [
        "charts/web",
        "--values=large.yaml",
        "--release-name=shop",
        "-n=prod",
        "--kube-version=1.31.0",
    ];
    assert_eq!(
        values(build(&folder).args(flags)).await,
        json!({"shop": "large-prod-31"})
    );
    let confined = build(&folder).args(flags).arg("--path=.").output().await;
    assert!(
        confined.stderr.contains("leads outside the source"),
        "{}",
        confined.stderr
    );
}

#[tokio::test]
async fn what_is_decrypted_from_a_values_flag_is_masked() {
    let folder = Folder::create();
    let (key, encrypted) = encrypt("password: hunter2").await;
    folder.write("key.txt", key);
    folder.write("login.yaml", encrypted);
    folder.write("web/Chart.yaml", CHART);
    folder.write(
        "web/templates/map.yaml",
        r#"{{ fail (print "weak: " .Values.password) }}"#,
    );
    let flags = ["web", "--values=login.yaml", "--age-key-file=key.txt"];
    let error = build(&folder).args(flags).output().await.stderr;
    assert!(
        error.contains("weak: ***") && !error.contains("hunter2"),
        "{error}"
    );
}

#[tokio::test]
async fn outside_a_repository_the_source_stays_below_the_home_folder() {
    let folder = Folder::create();
    folder.write("shop/bases/web/kustomization.yaml", "resources: [web.yaml]");
    folder.write("shop/bases/web/web.yaml", config_map("web", "base"));
    folder.write(
        "shop/overlays/prod/kustomization.yaml",
        "resources: [../../bases/web]",
    );
    let with_home = |home| {
        build(&folder)
            .arg("shop/overlays/prod")
            .env("HOME", folder.join(home))
    };

    assert_eq!(values(with_home(".")).await, json!({"web": "base"}));
    for home in ["shop", "shop/overlays"] {
        let error = with_home(home).output().await.stderr;
        assert!(error.contains("leads outside the source"), "{error}");
    }
    folder.write("shop/.git/HEAD", "ref: refs/heads/main");
    assert_eq!(values(with_home("shop")).await, json!({"web": "base"}));
}

#[tokio::test]
async fn an_overlay_may_name_its_sibling_by_way_of_a_higher_folder() {
    let folder = Folder::create();
    folder.write("app/overlays/x/kustomization.yaml", "resources: [web.yaml]");
    folder.write("app/overlays/x/web.yaml", config_map("web", "x"));
    folder.write(
        "app/overlays/y/kustomization.yaml",
        "resources: [../../overlays/x]",
    );
    let overlay = build(&folder).arg("app/overlays/y");
    let reference = lockstep_testbed::Run::tool("kustomize").arg("build");
    let reference = reference.arg(folder.join("app/overlays/y"));
    assert_eq!(values(overlay).await, json!({"web": "x"}));
    assert!(reference.succeed().await.contains("value: x"));
}
