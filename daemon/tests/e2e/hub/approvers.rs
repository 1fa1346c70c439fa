//! A wave's `approvers`, against those who go round the commands.

use lockstep_testbed::{Output, eventually};
use serde_json::{Value, json};

use super::{HOME, Hub, SET};

async fn patch(hub: &Hub, groups: &[&str], patch: &Value) -> Output {
    let kubectl =
        hub.cluster
            .kubectl()
            .args(["patch", "rootsyncset/shop", "--type=merge", "--as=dev"]);
    let groups = groups.iter().map(|it| format!("--as-group={it}"));
    kubectl
        .args(groups)
        .arg("--patch")
        .arg(patch.to_string())
        .output()
        .await
}

#[tokio::test]
async fn only_approvers_approve_a_wave_or_change_the_waves_and_nobody_acts_in_anothers_name() {
    let hub = Hub::with_spokes(1).await;
    let revision = hub.fleet.write_config_map("app", "1").commit("Begin");
    let prod = json!({"name": "prod", "approval": "Manual", "approvers": ["release"]});
    hub.apply_set(HOME, "shop", &json!({"rollout": {"waves": [prod]}}))
        .await;
    hub.allow("shop", HOME, "get,patch", "rootsyncsets").await;
    hub.allow("platform", HOME, "escalate", "rootsyncsets")
        .await;
    let _daemon = hub.start().await;
    let status = hub
        .status(SET, HOME, "shop", |it| {
            it["waves"][0]["phase"] == "NeedsApproval" && it["source"]["release"].is_string()
        })
        .await;
    let approval = |subject| json!({"spec": {"approvals": [{"for": subject, "id": status["source"]["release"]}]}});
    let waves = |waves: Value| json!({"spec": {"rollout": {"waves": waves}}});
    let record = |user| json!({"metadata": {"annotations": {"lockstep.dev/actions": format!("2026-01-01T00:00:00Z\t{user}\tpaused the set")}}});
    eventually("the policy to take effect", async || {
        patch(&hub, &["shop"], &record(lockstep_testbed::unique("other")))
            .await
            .code
            == Some(1)
    })
    .await;

    for (change, why) in [
        (approval("wave/prod"), "you are not among those of prod"),
        (
            approval("check/prod/errors"),
            "you are not among those of prod",
        ),
        (waves(json!([{"name": "prod"}])), "needs the verb escalate"),
        (
            waves(json!([{"name": "all"}, prod])),
            "needs the verb escalate",
        ),
        (
            json!({"spec": {"rollout": null}}),
            "needs the verb escalate",
        ),
        (
            record("boss".to_owned()),
            "must name the user who writes it",
        ),
    ] {
        let told = patch(&hub, &["shop"], &change).await.stderr;
        assert!(told.contains(why), "{change}: {told}");
    }
    let told = patch(&hub, &["shop", "platform"], &approval("wave/prod"))
        .await
        .stderr;
    assert!(told.contains("only its approvers"), "{told}");
    let told = patch(
        &hub,
        &["shop", "release"],
        &waves(json!([{"name": "prod", "approvers": ["release"]}])),
    )
    .await
    .stderr;
    assert!(told.contains("approvers need approval: Manual"), "{told}");
    let soaking = lockstep_testbed::manifest::merged(prod, &json!({"soak": "1s"}));
    for (groups, change) in [
        (&["shop"][..], approval("skip")),
        (&["shop", "platform"], waves(json!([soaking]))),
    ] {
        assert_eq!(patch(&hub, groups, &change).await.stderr, "");
    }
    let approve = || {
        hub.command(&[
            "approve",
            "shop",
            "--wave=prod",
            "--as=dev",
            "--as-group=shop",
        ])
    };
    let told = approve().output().await.stderr;
    assert!(
        told.contains("only members of release may approve wave prod"),
        "{told}"
    );
    assert_eq!(hub.fleet.config_maps(0).await, [""; 0]);

    approve().arg("--as-group=release").succeed().await;

    let status = hub.ready("shop", &revision, 1).await;
    assert_eq!(status["actions"][0]["user"], "dev");
    let history = hub.command(&["history", "shop"]).output().await.stderr;
    assert!(history.contains("dev approved wave/prod"), "{history}");
}
