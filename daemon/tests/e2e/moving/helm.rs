//! A release that was installed with `helm`.

use lockstep_testbed::{Folder, Registry, Run, manifest};
use serde_json::json;

use super::{SETS, assert_has, expect, spec_in, take_over};
use crate::harness::{Fleet, launch_on, lockstep};

const TEMPLATES: &str = "apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {url: 'db://shop:{{ .Values.db.word }}@db'}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data: {value: '{{ .Values.greeting }}'}
---
apiVersion: v1
kind: ConfigMap
metadata: {generateName: hook-, name: hook, annotations: {helm.sh/hook: pre-upgrade}}
";

#[tokio::test]
async fn a_release_is_imported_without_its_secrets_and_taken_over_without_its_hooks() {
    let (fleet, registry) = (Fleet::shared(1).await, Registry::start().await);
    let (chart, config, account) = (Folder::create(), Folder::create(), &fleet.spokes[0].account);
    let name = fleet.namespace.clone();
    chart.write("Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.2.3\n");
    chart.write("templates/all.yaml", TEMPLATES);
    let helm = |line: &str| {
        let run = Run::tool("helm")
            .current_dir(chart.path())
            .env("KUBECONFIG", account.kubeconfig());
        run.args(line.split(' ')).args(["-n", &fleet.namespace])
    };
    let url = registry.url("charts");
    helm(&format!(
        "install {name} . --set greeting=hello --set db.word=hunter22"
    ))
    .succeed()
    .await;
    helm("package .").succeed().await;
    helm(&format!("push shop-1.2.3.tgz {url} --plain-http"))
        .succeed()
        .await;

    let import = lockstep().args([
        "import",
        "--helm-release",
        &name,
        "-n",
        &fleet.namespace,
        "--chart",
        &url,
        "--kubeconfig",
    ]);
    let notes = expect(
        0,
        import
            .arg(account.kubeconfig())
            .arg("--out")
            .arg(config.path()),
    )
    .await
    .stderr;
    assert_has(&notes, &["put the value of db.word"]);
    let spec = spec_in(&config, &name);
    assert_eq!(
        spec["source"]["helm"],
        json!({"url": url, "name": "shop", "version": "1.2.3"})
    );
    assert_eq!(
        spec["build"]["helm"]["values"],
        json!({"greeting": "hello"})
    );
    let file = format!("sets/{name}.yaml");
    let text = std::fs::read_to_string(config.join(&file)).unwrap();
    assert!(!text.contains("hunter22") && !notes.contains("hunter22"));

    config.write(
        &file,
        text.replace(
            "      name: shop\n",
            "      name: shop\n      insecure: true\n",
        ),
    );
    config.write(
        "secret.yaml",
        manifest::secret(SETS, &format!("{name}-values"), "db.word", "hunter22").to_string(),
    );
    expect(0, take_over(&name, &config)).await;
    let daemon = launch_on(&config).start().await;
    daemon
        .wait_for_target(&format!("{SETS}/{name}"), "in-cluster", |it| {
            it["phase"] == "Ready"
        })
        .await;
    assert_eq!(fleet.config_maps(0).await, ["app=hello"]);
    expect(1, helm(&format!("uninstall {name}"))).await;
}
