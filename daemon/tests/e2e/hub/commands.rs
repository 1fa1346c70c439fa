//! `pause`, `resume`, `sync`, `wait` and `status`.

use std::{fs, os::unix::fs::symlink};

use lockstep_testbed::{Folder, condition, manifest};
use serde_json::{Value, json};

use super::{CLUSTER, HOME, Hub, SET};
use crate::harness::{BINARY, Fleet, lockstep};

fn is_paused(status: &Value) -> bool {
    condition(status, "Paused")["status"] == "True" && status["targets"][0]["phase"] == "Paused"
}

#[tokio::test]
async fn a_set_on_the_hub_is_paused_resumed_synced_and_waited_for() {
    let hub = Hub::with_spokes(1).await;
    let (fleet, spoke) = (&hub.fleet, &hub.fleet.spokes[0].cluster);
    let first = fleet.write_config_map("web", "1").commit("Add web");
    let url = fleet.repository.url().replace("://", "://me:hunter2@");
    hub.apply_set(
        HOME,
        "shop",
        &json!({"source": {"interval": "1h", "git": {"url": url}}}),
    )
    .await;
    let _daemon = hub.start().await;
    let said = hub
        .command(&["wait", "shop", "--revision", &first[..8]])
        .succeed()
        .await;
    assert_eq!(said.trim(), format!("set default/shop is ready at {first}"));
    let json = hub.command(&["status", "-o", "json"]).succeed().await;
    assert!(json.contains(&first) && !json.contains("hunter2"), "{json}");

    let second = fleet.write_config_map("web", "2").commit("Change web");
    let early = hub.command(&["wait", "shop", "--revision", &second, "--timeout=1s"]);
    assert_eq!(early.output().await.code, Some(70));
    hub.command(&["sync", "shop"]).succeed().await;
    hub.command(&["wait", "shop", "--revision", &second])
        .succeed()
        .await;
    assert_eq!(fleet.config_maps(0).await, ["web=2"]);

    let plugins = Folder::create();
    symlink(BINARY, plugins.join("kubectl-lockstep")).unwrap();
    let kubectl = || {
        hub.cluster
            .kubectl()
            .env("PATH", plugins.path())
            .env("KUBECONFIG", hub.cluster.kubeconfig())
            .arg("lockstep")
    };
    let help = kubectl().args(["pause", "--help"]).succeed().await;
    assert!(help.contains("Usage: kubectl lockstep pause"), "{help}");
    assert_eq!(
        kubectl().args(["pause", "shop"]).succeed().await.trim(),
        "set default/shop paused"
    );
    hub.status(SET, HOME, "shop", is_paused).await;
    let by_hand = json!({"data": {"value": "by hand"}});
    spoke
        .patch("ConfigMap", &fleet.namespace, "web", &by_hand)
        .await;
    assert_eq!(hub.command(&["sync", "shop"]).output().await.code, Some(1));

    let pause_cluster = async |paused: bool| {
        hub.cluster
            .patch(
                CLUSTER,
                HOME,
                "spoke-0",
                &json!({"spec": {"paused": paused}}),
            )
            .await;
        let shows = |it: &Value| (condition(it, "Paused")["status"] == "True") == paused;
        hub.status(CLUSTER, HOME, "spoke-0", shows).await;
    };
    pause_cluster(true).await;
    hub.command(&["resume", "shop"]).succeed().await;
    hub.status(SET, HOME, "shop", is_paused).await;
    assert_eq!(fleet.config_maps(0).await, ["web=by hand"]);
    pause_cluster(false).await;
    fleet.wait_for_value(0, "web", "2").await;

    let broken = fleet
        .repository
        .write("web.yaml", "kind: [")
        .commit("Break web");
    hub.command(&["sync", "shop"]).succeed().await;
    let failed = hub
        .command(&["wait", "shop", "--revision", &broken])
        .output()
        .await;
    assert!(
        failed.code == Some(1) && failed.stderr.contains("web.yaml"),
        "{failed:?}"
    );
    let missing = hub.command(&["pause", "blog"]).output().await;
    assert!(
        missing.code == Some(1) && missing.stderr.contains("there is no set blog"),
        "{missing:?}"
    );
}

#[tokio::test]
async fn what_the_commands_write_is_no_drift_in_a_set_that_is_itself_synced() {
    let hub = Hub::with_spokes(0).await;
    let own = json!({"inCluster": {}});
    hub.cluster
        .apply(&manifest::lockstep(CLUSTER, HOME, "hub", &own))
        .await;
    let child = |timeout: &str, paused: bool| {
        let spec = json!({"clusters": {"selector": null, "names": []}, "apply": {"timeout": timeout}, "paused": paused});
        let set = manifest::lockstep(SET, HOME, "child", &hub.fleet.spec(&spec));
        hub.fleet
            .repository
            .write("child.yaml", manifest::print([&set]))
            .commit("Declare child")
    };
    let spec_of_child = async || hub.cluster.get(SET, HOME, "child").await.unwrap()["spec"].take();
    let revision = child("1m", false);
    hub.apply_set(
        HOME,
        "root",
        &json!({"apply": {"wait": false, "drift": "Strict"}}),
    )
    .await;
    let _daemon = hub.start().await;
    hub.ready("root", &revision, 1).await;

    // The repair of real drift shows that the edit before it has been seen.
    let repaired = async |timeout: &str| {
        hub.cluster
            .patch(
                SET,
                HOME,
                "child",
                &json!({"spec": {"apply": {"timeout": "9m"}}}),
            )
            .await;
        hub.cluster
            .wait_for(SET, HOME, "child", |it| {
                it["spec"]["apply"]["timeout"] == timeout
            })
            .await;
    };
    hub.command(&["pause", "child"]).succeed().await;
    repaired("1m").await;
    hub.ready("root", &child("2m", false), 1).await;
    assert_eq!(spec_of_child().await["paused"], true);

    hub.command(&["resume", "child"]).succeed().await;
    hub.ready("root", &child("2m", true), 1).await;
    assert_eq!(spec_of_child().await["paused"], true);
    hub.command(&["resume", "child"]).succeed().await;
    let child = hub.status(SET, HOME, "child", |it| {
        condition(it, "Paused")["status"] == "False"
    });
    child.await;
    assert_eq!(spec_of_child().await["paused"], false);
}

#[tokio::test]
async fn with_a_folder_the_file_is_edited_and_the_daemon_follows() {
    let fleet = Fleet::shared(1).await;
    let revision = fleet.write_config_map("web", "1").commit("Add web");
    let set = manifest::lockstep(SET, HOME, "shop", &fleet.spec(&json!({})));
    let text = format!("# The shop.\n{}", serde_yaml::to_string(&set).unwrap());
    let file = fleet.config.write("shop.yaml", &text);
    let daemon = fleet.start().await;
    let edit = |command| {
        lockstep()
            .args([command, "shop", "--config"])
            .arg(fleet.config.path())
    };
    let wait = || {
        lockstep().args([
            "wait",
            "shop",
            "--revision",
            &revision,
            "--server",
            daemon.url(),
        ])
    };
    daemon.wait_until_ready("shop", &revision).await;

    edit("pause").succeed().await;
    let edited = fs::read_to_string(&file).unwrap();
    let (record, rest): (Vec<_>, Vec<_>) = edited
        .split_inclusive('\n')
        .partition(|it| it.contains("annotations:") || it.contains("lockstep.dev/actions"));
    assert!(record[1].contains("paused the set"), "{edited}");
    assert_eq!(rest.concat(), text + "  paused: true\n");
    daemon.wait_for_status("shop", is_paused).await;
    assert_eq!(
        edit("pause").succeed().await.trim(),
        "set default/shop is paused already"
    );
    edit("resume").succeed().await;
    edit("sync").succeed().await;
    wait().succeed().await;
}
