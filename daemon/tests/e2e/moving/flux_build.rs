//! What an imported set builds, beside `flux build kustomization`.

use lockstep_testbed::{Folder, Repository, Run, manifest};
use serde_json::{Value, json};

use super::expect;
use crate::harness::lockstep;

const FORMS: &str = r#"apiVersion: example.com/v1
kind: Widget
metadata: {name: "forms-${NAME}", namespace: shop}
spec:
  typed: ["${COUNT}", "${ON}", "${QUOTE}${COUNT}${QUOTE}", "${LIST}", "v${COUNT}"]
  defaults: ["${UNSET:=a}", "${UNSET:-b}", "${EMPTY:=c}", "${NAME:=d}", "${UNSET:=x${NAME}y}", "${UNSET=e}"]
  untouched: ["$NAME", "$${NAME}", "a $ b", "$$"]
  cases: ["${NAME^}", "${NAME^^}", "${LOUD,}", "${LOUD,,}", "n${#NAME}"]
  parts: ["${NAME:1}", "${NAME: -1}", "${NAME:1:2}", "${FILE#*.}", "${FILE##*.}", "${FILE%.*}", "${FILE%%.*}"]
  replaced: ["${FILE/./-}", "${FILE//./-}", "${FILE/#a/b}", "${FILE/%gz/xz}"]
  escaped: ['${FILE/./\\}', '${FILE/./\/}']
  ${NAME}: key
  quoted: "* ${COUNT}"
  script: |
    echo ${COUNT} ${UNSET}
    exit
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: script
  namespace: shop
  annotations: {kustomize.toolkit.fluxcd.io/substitute: disabled}
data: {run: "echo ${NAME} $$"}
"#;

const WEB: &str = "apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {team: old}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: example.com/web:1, envFrom: [{configMapRef: {name: settings}}]}]
";

fn repository() -> Repository {
    let repository = Repository::start();
    let files = [
        ("forms/all.yaml", FORMS),
        ("base/web.yaml", WEB),
        (
            "own/kustomization.yaml",
            "namespace: own\nnamePrefix: own-\ncommonAnnotations: {by: own}\nresources: [../base/web.yaml]\n\
            images: [{name: example.com/web, newTag: own}]\nconfigMapGenerator: [{name: settings, literals: [a=b]}]\n",
        ),
        (
            "part/kustomization.yaml",
            "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [account.yaml]\n",
        ),
        (
            "part/account.yaml",
            "{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}",
        ),
        ("loose/deep/web.yml", WEB),
        (
            "loose/not-read.json",
            r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "json"}}"#,
        ),
        (
            "loose/settings/kustomization.yaml",
            "configMapGenerator: [{name: settings, literals: [a=b]}]\n",
        ),
    ];
    for (path, content) in files {
        repository.write(path, content);
    }
    repository
}

fn specs() -> [(&'static str, Value); 4] {
    let variables = json!({"NAME": "shop", "COUNT": "3", "ON": "true", "QUOTE": "\"", "LIST": "[a, b]", "EMPTY": "", "LOUD": "LOUD", "FILE": "a.tar.gz"});
    let overlay = json!({
        "targetNamespace": "shop",
        "namePrefix": "new-",
        "nameSuffix": "-2",
        "components": ["../part"],
        "commonMetadata": {"labels": {"team": "new"}, "annotations": {"note": "all"}},
        "images": [{"name": "example.com/web", "newName": "example.com/mirror/web"}],
        "patches": [{"patch": "- {op: add, path: /spec/replicas, value: 2}", "target": {"kind": "Deployment"}}],
    });
    [
        ("forms", json!({"postBuild": {"substitute": variables}})),
        ("own", overlay.clone()),
        ("loose", overlay),
        ("base", json!({"targetNamespace": "shop"})),
    ]
}

/// In the order of their kinds and names, and without the labels by which Flux tracks them.
fn objects(text: &str) -> Vec<Value> {
    let mut objects = manifest::parse(text);
    for object in &mut objects {
        let mut labels = object["metadata"]["labels"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        labels.retain(|name, _| !name.starts_with("kustomize.toolkit.fluxcd.io/"));
        object["metadata"]["labels"] = labels.into();
    }
    objects.sort_by_key(|it| format!("{} {}", it["kind"], it["metadata"]["name"]));
    objects
}

#[tokio::test]
async fn each_kustomization_builds_as_under_flux() {
    let (repository, config) = (repository(), Folder::create());
    let source = json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1",
        "kind": "GitRepository",
        "metadata": {"name": "shop", "namespace": "flux-system"},
        "spec": {"url": repository.url(), "ref": {"branch": "main"}},
    });
    repository.write("clusters/test/source.yaml", source.to_string());
    for (name, spec) in specs() {
        let kustomization = json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
            "kind": "Kustomization",
            "metadata": {"name": name, "namespace": "flux-system"},
            "spec": manifest::merged(spec, &json!({"path": format!("./{name}"), "prune": true, "interval": "1h", "sourceRef": {"kind": "GitRepository", "name": "shop"}})),
        });
        repository.write(
            format!("clusters/test/{name}.yaml"),
            kustomization.to_string(),
        );
    }
    repository.commit("Begin");
    let import = lockstep().current_dir(repository.work_path()).args([
        "import",
        "-f",
        "clusters/test",
        "--root",
        ".",
        "--out",
    ]);
    expect(0, import.arg(config.path())).await;

    for (name, _) in specs() {
        let ours = lockstep()
            .args(["build", name, "--config"])
            .arg(config.path())
            .succeed()
            .await;
        let flux = Run::tool("flux").current_dir(repository.work_path()).args([
            "build",
            "kustomization",
            name,
            "--dry-run",
            "--path",
            name,
        ]);
        let theirs = flux
            .args([
                "--kustomization-file",
                &format!("clusters/test/{name}.yaml"),
            ])
            .succeed()
            .await;
        assert_eq!(objects(&ours), objects(&theirs), "{name}");
    }
}
