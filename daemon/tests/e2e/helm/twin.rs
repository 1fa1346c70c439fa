//! One chart through its life, beside Helm 3 and Helm 4.

use std::path::Path;

use lockstep_testbed::{Folder, HelmTwin, manifest, tool, unique};

use super::{LOGIN, REVISION, hook, map};
use crate::harness::BINARY;

/// Draws a key at the install, and insists on finding it later.
const KEY: &str = r#"apiVersion: v1
kind: Secret
metadata: {name: key}
data:
{{- if .Release.IsInstall }}
  key: {{ randAlphaNum 16 | b64enc }}
{{- else }}
  key: {{ required "the key is gone" (lookup "v1" "Secret" .Release.Namespace "key").data.key }}
{{- end }}
"#;

const JOB: &str = "apiVersion: batch/v1
kind: Job
metadata:
  name: migrate-{{ .Release.Revision }}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: 'migrate:{{ .Chart.Version }}'}]
";

async fn fares_as_under(helm: &str) {
    let (folder, group) = (Folder::create(), format!("{}.example.com", unique("twin")));
    let has = |name: &str| format!("{{{{ .Capabilities.APIVersions.Has `{name}` }}}}");
    let asked = [
        "policy/v1beta1",
        "apps/v1/Deployment",
        &format!("{group}/v1/Widget"),
    ]
    .map(has);
    let in_upgrade = format!(
        "{{{{ if .Release.IsUpgrade }}}}\n{}{{{{ end }}}}",
        hook("migrated", "pre-upgrade")
    );
    let widget = format!("{{apiVersion: {group}/v1, kind: Widget, metadata: {{name: one}}}}");
    let templates = [
        LOGIN,
        KEY,
        JOB,
        &map("revision", REVISION),
        &map("offered", &asked.join(" ")),
        &map("version", "{{ .Capabilities.KubeVersion.Version }}"),
        &map(
            "namespace",
            "{{ (lookup `v1` `Namespace` `any` .Release.Namespace).kind }}",
        ),
        &map(
            "lists",
            "{{ (lookup `apps/v1` `Deployment` .Release.Namespace ``).items }}",
        ),
        &hook("installed", "post-install"),
        &hook("returned", "post-rollback"),
        &in_upgrade,
        &widget,
    ];
    let versions = ["1", "2"].map(|version| {
        let manifest = format!("apiVersion: v2\nname: shop\nversion: {version}.0.0\n");
        folder.write(format!("{version}/Chart.yaml"), manifest);
        let crd = manifest::print([&manifest::crd(&group, "Widget")]);
        folder.write(format!("{version}/crds/widget.yaml"), crd);
        folder.write(
            format!("{version}/templates/all.yaml"),
            templates.join("\n---\n"),
        );
        let subchart = format!("{version}/charts/cache");
        folder.write(
            format!("{subchart}/Chart.yaml"),
            "apiVersion: v2\nname: cache\nversion: 1.0.0",
        );
        folder.write(
            format!("{subchart}/templates/z/z/map.yaml"),
            map("cache", REVISION),
        );
        folder.join(version)
    });
    let twin = HelmTwin::start(Path::new(BINARY), &tool(helm)).await;
    assert_eq!(twin.compare(&versions).await, Ok(()));
}

#[tokio::test]
async fn a_chart_fares_as_under_helm_3() {
    fares_as_under("helm3").await;
}

#[tokio::test]
async fn a_chart_fares_as_under_helm_4() {
    fares_as_under("helm").await;
}
