//! A release that is on the cluster, and that builds differently after an upgrade.

use std::io::{Read as _, Write as _};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use lockstep_sync::Object;
use lockstep_testbed::{Daemon, Folder, Run, manifest, tool};
use serde_json::{Value, json};

use crate::{
    building::{install_function, start_runner},
    harness::Fleet,
};

/// What the newer program does otherwise, for `sed`.
const CHANGES: &str = "s/quiet/newer/; s/-hash/-other/";

fn objects(namespace: &str) -> String {
    manifest::print(&[
        manifest::config_map(namespace, "gone", "quiet"),
        manifest::config_map(namespace, "stays", "quiet"),
        manifest::config_map(namespace, "settings-hash", "1"),
        manifest::config_map(namespace, "user", "settings-hash"),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"word": "quiet"}}),
    ])
}

async fn delete_some(fleet: &Fleet) {
    let cluster = &fleet.spokes[0].cluster;
    for (kind, name) in [
        ("Secret", "login"),
        ("ConfigMap", "user"),
        ("ConfigMap", "gone"),
    ] {
        cluster.delete(kind, &fleet.namespace, name).await;
    }
}

async fn until_given_up(fleet: &Fleet, daemon: &Daemon, names: &[&str]) {
    let namespace = &fleet.namespace;
    let told = |name| format!("{name} in {namespace} was deleted, and what was applied cannot");
    let are_told = |it: &Value| {
        names
            .iter()
            .all(|name| it.to_string().contains(&told(name)))
    };
    daemon.wait_for_status("shop", are_told).await;
}

#[tokio::test]
async fn what_another_helm_prints_is_used_only_for_repairs_that_do_no_harm() {
    let (fleet, folder) = (Fleet::shared(1).await, Folder::create());
    let install_helm = async |changes: &str| {
        let helm = tool("helm").display().to_string();
        let script = format!("#!/bin/sh\n'{helm}' \"$@\" | sed '{changes}'\n");
        let install = Run::program("install").arg(folder.write("script", script));
        install.arg(folder.join("helm")).succeed().await;
    };
    install_helm("").await;
    let objects = objects(&fleet.namespace);
    let first = fleet.commit_chart(&[&objects]);
    fleet.write_set("shop", &json!({}));
    let launch = fleet.launch().arg("--helm").arg(folder.join("helm"));
    let mut daemon = launch.start().await;
    daemon.wait_until_ready("shop", &first).await;

    install_helm(CHANGES).await;
    daemon.restart().await;
    daemon.wait_until_ready("shop", &first).await;
    delete_some(&fleet).await;
    fleet.wait_for_value(0, "gone", "newer").await;
    until_given_up(&fleet, &daemon, &["login", "user"]).await;
    let repaired = ["gone=newer", "settings-hash=1", "stays=quiet"];
    assert_eq!(fleet.config_maps(0).await, repaired);

    daemon.terminate().await;
    install_helm("").await;
    let second = fleet.commit_chart(&[&objects, "# Nothing new"]);
    daemon.restart().await;
    daemon.wait_until_ready("shop", &second).await;
    fleet.wait_for_value(0, "gone", "quiet").await;
}

#[tokio::test]
async fn what_a_function_prints_otherwise_is_never_written() {
    let (fleet, folder) = (Fleet::shared(1).await, Folder::create());
    let kptfile = "apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata: {name: shop}
pipeline: {mutators: [{image: example.com/shout}]}";
    let repository = fleet.repository.write("Kptfile", kptfile);
    repository.write("all.yaml", objects(&fleet.namespace));
    let revision = repository.commit("Begin");
    fleet.write_set("shop", &json!({}));
    let (_runner, address) = start_runner(&folder, &[]).await;
    let launch = fleet.launch().arg("--function-runner").arg(address);
    let mut daemon = launch.start().await;
    daemon.wait_until_ready("shop", &revision).await;

    install_function(&folder, CHANGES).await;
    daemon.restart().await;
    daemon.wait_until_ready("shop", &revision).await;
    delete_some(&fleet).await;
    until_given_up(&fleet, &daemon, &["login", "user", "gone"]).await;
    assert_eq!(
        fleet.config_maps(0).await,
        ["settings-hash=1", "stays=LOUD"]
    );
}

#[tokio::test]
async fn a_plain_object_is_repaired_from_what_its_file_now_gives() {
    let fleet = Fleet::shared(1).await;
    let (cluster, namespace) = (&fleet.spokes[0].cluster, &fleet.namespace);
    let revision = fleet.write_config_map("app", "new").commit("Begin");
    fleet.write_set("shop", &json!({}));
    let mut daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &revision).await;
    daemon.terminate().await;

    // As if an earlier version had read another value from the same file.
    let [new, old] = ["new", "old"].map(|value| {
        let object = Object::new(&manifest::config_map(namespace, "app", value), "");
        json!(object.unwrap().digest()).to_string()
    });
    let (home, head) = (&fleet.inventory_namespace, "lockstep.default.shop");
    let stored = cluster.get("Secret", home, head).await.unwrap();
    let packed = stored["data"]["inventory.json.gz"].as_str().unwrap();
    let (packed, mut text) = (BASE64_STANDARD.decode(packed).unwrap(), String::new());
    GzDecoder::new(&*packed).read_to_string(&mut text).unwrap();
    assert!(text.contains(&new), "{text}");
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(text.replace(&new, &old).as_bytes()).unwrap();
    let packed = BASE64_STANDARD.encode(gzip.finish().unwrap());
    let patch = json!({"data": {"inventory.json.gz": packed}});
    cluster.patch("Secret", home, head, &patch).await;

    cluster.delete("ConfigMap", namespace, "app").await;
    daemon.restart().await;
    fleet.wait_for_value(0, "app", "new").await;
}
