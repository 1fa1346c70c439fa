//! A chart that another tool has deployed.

use lockstep_testbed::{Run, manifest};
use serde_json::json;

use super::{LOGIN, REVISION, hook, map};
use crate::harness::{Fleet, claim};

async fn takes_over_from(helm: &str) {
    let fleet = Fleet::shared(1).await;
    let data = manifest::print([&claim("data", "standard")]);
    let stays = [
        LOGIN,
        &map("app", REVISION),
        &hook("upgraded", "pre-upgrade"),
    ];
    fleet.commit_chart(&[&stays[..], &[&map("old", "1"), &map("taken", "1"), &data]].concat());
    for line in ["install shop .", "upgrade shop . --no-hooks"] {
        fleet.at_desk(Run::tool(helm), line).succeed().await;
    }
    let password = fleet.password(0).await;
    let by_argo = "annotate configmap taken argocd.argoproj.io/tracking-id=other";
    fleet.at_desk(Run::tool("kubectl"), by_argo).succeed().await;
    fleet.commit_chart(&[&stays[..], &[&hook("installed", "pre-install")]].concat());

    fleet.command("apply shop -f .", 1).await;
    let diff = fleet
        .command("diff shop -f . --adopt Always", 1)
        .await
        .stdout;
    assert!(
        diff.contains("configmap/old") && diff.contains("3 upgrade"),
        "{diff}"
    );
    // A refused take-over must leave Helm's objects to Helm.
    fleet
        .command("delete shop --yes --ignore-not-found", 0)
        .await;
    assert_eq!(
        fleet.config_maps(0).await,
        ["app=2 upgrade", "old=1", "taken=1"]
    );

    fleet.write_set("shop", &json!({"apply": {"adopt": "Always"}}));
    let daemon = fleet.start().await;
    let target = daemon
        .wait_for_target("shop", "spoke-0", |it| it["reason"] == "PruneHeld")
        .await;
    assert!(
        target.to_string().contains("PersistentVolumeClaim"),
        "{target}"
    );
    assert!(fleet.uid("PersistentVolumeClaim", "data").await.is_some());
    assert_eq!(fleet.password(0).await, password);
    drop(daemon);

    fleet.command("apply shop -f . --confirm-prune", 0).await;
    assert_eq!(
        fleet.config_maps(0).await,
        ["app=3 upgrade", "taken=1", "upgraded=ran"]
    );
    let cluster = &fleet.spokes[0].cluster;
    cluster
        .wait_until_gone("PersistentVolumeClaim", &fleet.namespace, "data")
        .await;
}

#[tokio::test]
async fn taking_over_from_helm_3_is_an_upgrade_that_prunes_by_the_usual_rules() {
    takes_over_from("helm3").await;
}

#[tokio::test]
async fn taking_over_from_helm_4_is_an_upgrade_that_prunes_by_the_usual_rules() {
    takes_over_from("helm").await;
}

#[tokio::test]
async fn what_an_earlier_take_over_has_left_is_not_pruned() {
    for name in ["app", "renamed"] {
        let fleet = Fleet::shared(1).await;
        fleet.commit_chart(&[&map("app", "1"), &map("left", "1")]);
        let install = fleet.at_desk(Run::tool("helm"), "install shop .");
        install.succeed().await;
        // The inventory then has no note of the chart, as that of version 0.1.0 has none.
        for name in ["app", name] {
            fleet.repository.write("plain/app.yaml", map(name, "1"));
            let line = "apply shop -f plain --adopt Always --confirm-prune";
            fleet.command(line, 0).await;
        }

        fleet.commit_chart(&[&map(name, REVISION)]);
        fleet.command("apply shop -f . --adopt Always", 0).await;
        let mut expected = [format!("{name}=2 upgrade"), "left=1".to_owned()];
        expected.sort();
        assert_eq!(fleet.config_maps(0).await, expected);
    }
}

#[tokio::test]
async fn live_members_mean_an_upgrade_and_what_an_uninstall_leaves_does_not() {
    let templates = [
        LOGIN,
        &map("app", REVISION),
        &hook("installed", "pre-install"),
    ];
    let fleet = Fleet::shared(1).await;
    fleet.commit_chart(&templates);
    let printed = fleet
        .at_desk(Run::tool("helm"), "template shop . --no-hooks")
        .succeed()
        .await;
    fleet
        .at_desk(Run::tool("kubectl"), "apply -f -")
        .stdin(printed)
        .succeed()
        .await;
    let password = fleet.password(0).await;
    fleet.command("apply shop -f .", 0).await;
    assert_eq!(fleet.config_maps(0).await, ["app=2 upgrade"]);
    assert_eq!(fleet.password(0).await, password);

    let fleet = Fleet::shared(1).await;
    let kept = LOGIN.replace(
        "login}",
        "login, annotations: {helm.sh/resource-policy: keep}}",
    );
    fleet.commit_chart(&[&kept, templates[1], templates[2]]);
    for line in ["install shop . --no-hooks", "uninstall shop --keep-history"] {
        fleet.at_desk(Run::tool("helm"), line).succeed().await;
    }
    fleet.command("apply shop -f . --adopt Always", 0).await;
    assert_eq!(
        fleet.config_maps(0).await,
        ["app=1 install", "installed=ran"]
    );
}

#[tokio::test]
async fn a_chart_that_joins_an_old_set_is_installed() {
    let fleet = Fleet::shared(1).await;
    fleet.write_config_map("plain", "1");
    fleet.command("apply shop -f .", 0).await;
    let hooks = [
        hook("installed", "pre-install"),
        hook("upgraded", "pre-upgrade"),
    ];
    fleet.commit_chart(&[&map("plain-too", REVISION), &hooks[0], &hooks[1]]);
    fleet.command("apply shop -f . --confirm-prune", 0).await;
    assert_eq!(
        fleet.config_maps(0).await,
        ["installed=ran", "plain-too=1 install"]
    );
}
