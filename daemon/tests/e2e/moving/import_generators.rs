//! An ApplicationSet with items, through `lockstep import` and `lockstep generate`.

use lockstep_testbed::{Folder, Repository, manifest};
use serde_json::{Value, json};

use super::expect;
use crate::harness::lockstep;

/// The folder that an ApplicationSet with `generator` is imported into.
async fn import(
    code: i32,
    generator: &Value,
    name: &str,
    source: &Value,
    destination: &Value,
) -> Folder {
    let spec = json!({"source": source, "destination": destination, "syncPolicy": {"automated": {"prune": true}}});
    let set = json!({
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "ApplicationSet",
        "metadata": {"name": "apps", "namespace": "argocd"},
        "spec": {"generators": [generator], "template": {"metadata": {"name": name}, "spec": spec}},
    });
    let config = Folder::create();
    expect(
        code,
        lockstep()
            .args(["import", "-f", "-", "--out"])
            .arg(config.path())
            .stdin(set.to_string()),
    )
    .await;
    expect(0, lockstep().arg("validate").arg(config.path())).await;
    config
}

/// The name, the path, the namespace and the clusters of each set.
async fn generated(config: &Folder) -> Value {
    let printed = lockstep()
        .arg("generate")
        .arg(config.path())
        .succeed()
        .await;
    let fields = [
        "/metadata/name",
        "/spec/build/path",
        "/spec/apply/namespace",
        "/spec/clusters",
    ];
    manifest::parse(&printed)
        .iter()
        .map(|set| json!(fields.map(|it| set.pointer(it))))
        .collect()
}

#[tokio::test]
async fn lists_folders_files_and_their_matrix_with_clusters_give_the_same_applications() {
    let repository = Repository::start();
    for path in ["apps/web", "apps/old"] {
        repository.write(
            format!("{path}/config.json"),
            r#"{"team": {"name": "shop"}}"#,
        );
    }
    repository.commit("Begin");
    let url = repository.url();
    let folders = json!({"git": {"repoURL": url, "revision": "HEAD", "directories": [{"path": "apps/*"}, {"path": "apps/old", "exclude": true}]}});
    let files = json!({"git": {"repoURL": url, "revision": "main", "files": [{"path": "apps/web/config.json"}]}});
    let list = json!({"list": {"elements": [{"cluster": "eu", "url": "https://eu.example.com"}]}});
    let matrix = json!({"matrix": {"generators": [folders, {"clusters": {}}]}});
    let home = "https://kubernetes.default.svc";
    for (generator, [name, path, namespace, server], expected) in [
        (
            &folders,
            ["{{path.basename}}", "{{path}}", "{{path[0]}}", home],
            json!(["web", "apps/web", "apps", {"names": ["in-cluster"]}]),
        ),
        (
            &files,
            [
                "{{ .team.name }}-web",
                "{{.path.path}}",
                "{{index .path.segments 1}}",
                home,
            ],
            json!(["shop-web", "apps/web", "web", {"names": ["in-cluster"]}]),
        ),
        (
            &list,
            ["{{cluster}}-web", "apps/{{cluster}}", "web", "{{url}}"],
            json!(["eu-web", "apps/eu", "web", {"names": ["eu.example.com"]}]),
        ),
        (
            &matrix,
            [
                "{{name}}-{{path.basename}}",
                "{{path}}",
                "web",
                "{{server}}",
            ],
            json!(["web", "apps/web", "web", {"selector": {}}]),
        ),
    ] {
        let source = json!({"repoURL": url, "path": path});
        let config = import(
            0,
            generator,
            name,
            &source,
            &json!({"server": server, "namespace": namespace}),
        )
        .await;
        assert_eq!(generated(&config).await, json!([expected]));
    }
}

#[tokio::test]
async fn pull_requests_keep_their_label_and_name_the_account_that_they_need() {
    let token = json!({"secretName": "github", "key": "token"});
    let generator = json!({"pullRequest": {"github": {"owner": "team", "repo": "shop", "labels": ["preview"], "tokenRef": token}}});
    let source = json!({"repoURL": "https://github.com/team/shop.git", "targetRevision": "{{head_sha}}", "path": "deploy"});
    let destination = json!({"name": "in-cluster", "namespace": "pr-{{number}}"});
    let config = import(1, &generator, "shop-{{number}}", &source, &destination).await;
    let text = std::fs::read_to_string(config.join("generators/apps.yaml")).unwrap();
    let spec = &manifest::parse(&text)[0]["spec"];
    assert_eq!(
        spec["pullRequests"],
        json!({"type": "GitHub", "secretRef": {"name": "github"}, "label": "preview"})
    );
    assert_eq!(
        spec["template"]["spec"]["apply"]["namespace"],
        "pr-${item.number}"
    );
    assert!(
        text.contains("acts as the ServiceAccount previews"),
        "{text}"
    );
}
