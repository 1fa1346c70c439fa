//! The diffs of standing drift and of a shadow, and who gets a diff without signing in.

use lockstep_testbed::{Browser, condition, manifest};
use serde_json::json;

use crate::{
    harness::{Fleet, ended, lockstep},
    portal::expect_page,
};

#[tokio::test]
async fn standing_drift_is_compared_with_the_release_that_runs_and_not_with_one_that_waits() {
    let fleet = Fleet::shared(1).await;
    let revision = fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set("shop", &json!({"apply": {"drift": "Report"}}));
    let (mut daemon, mut browser) = tokio::join!(fleet.start(), Browser::start());
    daemon.wait_until_ready("shop", &revision).await;
    let waves = json!([{"name": "all", "approval": "Manual"}]);
    fleet.write_set(
        "shop",
        &json!({"apply": {"drift": "Report"}, "rollout": {"waves": waves}}),
    );
    daemon
        .wait_for_status("shop", |it| it["waves"].is_array())
        .await;
    fleet.write_config_map("app", "waiting").commit("Go on");
    daemon.restart_with_empty_cache().await;
    daemon
        .wait_for_target("shop", "spoke-0", |it| it["reason"] == "NeedsApproval")
        .await;
    let (cluster, edit) = (
        &fleet.spokes[0].cluster,
        json!({"data": {"value": "by hand"}}),
    );
    cluster
        .patch_as("kubectl-edit", "ConfigMap", &fleet.namespace, "app", &edit)
        .await;
    daemon
        .wait_for_status("shop", |it| condition(it, "Drifted")["status"] == "True")
        .await;
    let audit = cluster.audit();

    browser
        .open(&format!("{}/sets/default/shop", daemon.url()))
        .await;
    browser.follow("See what a repair would change").await;

    expect_page(
        &mut browser,
        "drift",
        &["-  value: by hand", "+  value: \"1\""],
        &["waiting"],
    )
    .await;
    let writes = audit
        .requests()
        .by_user(fleet.spokes[0].account.user())
        .in_namespace(&fleet.namespace)
        .writes();
    assert!(writes.is_empty(), "{writes:?}");
}

#[tokio::test]
async fn a_shadow_shows_what_differs_and_not_what_only_changes_its_owner() {
    let fleet = Fleet::shared(1).await;
    for (name, wanted) in [("same", "1"), ("other", "2")] {
        let live = manifest::config_map(&fleet.namespace, name, "1");
        fleet.spokes[0].cluster.apply_as("helm", &live).await;
        fleet.write_config_map(name, wanted);
    }
    fleet.repository.commit("Begin");
    fleet.write_set("shop", &json!({"shadow": true}));
    let (daemon, mut browser) = tokio::join!(fleet.start(), Browser::start());
    daemon
        .wait_for_target("shop", "spoke-0", |it| it["reason"] == "ShadowDiffers")
        .await;

    browser
        .open(&format!("{}/sets/default/shop", daemon.url()))
        .await;
    browser.follow("See what a take-over would change").await;

    expect_page(
        &mut browser,
        "shadow",
        &["configmap/other", "+  value: \"2\""],
        &["configmap/same"],
    )
    .await;
}

#[tokio::test]
async fn without_a_sign_in_nobody_gets_the_diff_of_a_build_with_secrets_or_of_another_revision() {
    let fleet = Fleet::shared(1).await;
    let revision = fleet.write_config_map("app", "${WORD}").commit("Begin");
    let secret = manifest::secret("default", "vars", "WORD", "correct-horse");
    fleet.config.write("vars.yaml", manifest::print([&secret]));
    fleet.write_set(
        "shop",
        &json!({"build": {"varsFrom": [{"secretRef": {"name": "vars"}}]}}),
    );
    let daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &revision).await;

    for (flags, why) in [
        (&[][..], "needs a sign-in"),
        (&["--revision=main"], "needs the right to change the set"),
        (&["--no-prune"], "--filename"),
    ] {
        let diff = lockstep()
            .args(["diff", "shop", "--server", daemon.url()])
            .args(flags);
        let told = ended(diff.output().await, 2).stderr;
        assert!(told.contains(why), "{told}");
    }
}
