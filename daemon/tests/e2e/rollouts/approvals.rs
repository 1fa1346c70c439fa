//! Waves that wait for a person.

use serde_json::json;

use super::{command, staged, wait_for_states, wave};
use crate::harness::lockstep;

#[tokio::test]
async fn a_wave_is_approved_and_a_release_pinned_from_the_command_line() {
    let fleet = staged(2).await;
    let first = fleet.write_config_map("app", "1").commit("Begin");
    let manual = wave("staging", &json!({"approval": "Manual"}));
    fleet.write_set(
        "shop",
        &json!({"rollout": {"waves": [wave("canary", &json!({})), manual]}}),
    );
    let mut daemon = fleet.start().await;
    wait_for_states(&daemon, "shop", &first, &["Ready", "Held NeedsApproval"]).await;
    command(&fleet, &daemon, &["approve", "--wave", "staging"])
        .succeed()
        .await;
    let good = daemon.wait_until_ready("shop", &first).await["source"]["release"].clone();

    let second = fleet.write_config_map("app", "2").commit("Change");
    wait_for_states(&daemon, "shop", &second, &["Ready", "Held NeedsApproval"]).await;
    command(&fleet, &daemon, &["approve"]).succeed().await;
    daemon.wait_until_ready("shop", &second).await;
    let history = lockstep()
        .args(["history", "shop", "--server", daemon.url()])
        .succeed()
        .await;
    let rows: Vec<Vec<_>> = history
        .lines()
        .map(|line| line.split_whitespace().collect())
        .collect();
    assert_eq!(
        (rows.len(), &json!(rows[2][0]), &rows[2][2..4]),
        (3, &good, &["Healthy", "2"][..]),
        "{history}"
    );

    let refused = command(&fleet, &daemon, &["rollback", "--to", "0123"])
        .output()
        .await;
    assert_eq!(refused.code, Some(2), "{refused:?}");
    command(&fleet, &daemon, &["rollback"]).succeed().await;
    daemon.wait_until_ready("shop", &first).await;
    let third = fleet.write_config_map("app", "3").commit("Go on");
    daemon.restart_with_empty_cache().await;
    assert_eq!(
        daemon.wait_until_ready("shop", &first).await["source"]["release"],
        good
    );
    assert_eq!(
        [fleet.config_maps(0).await, fleet.config_maps(1).await],
        [["app=1"], ["app=1"]]
    );

    command(&fleet, &daemon, &["rollback", "--clear"])
        .succeed()
        .await;
    wait_for_states(&daemon, "shop", &third, &["Ready", "Held NeedsApproval"]).await;
}

#[tokio::test]
async fn the_offered_command_approves_only_what_was_shown() {
    let fleet = staged(1).await;
    let first = fleet.write_config_map("app", "1").commit("Begin");
    let waves = [wave("canary", &json!({"approval": "Manual"}))];
    fleet.write_set("shop", &json!({"rollout": {"waves": waves}}));
    let daemon = fleet.start().await;
    let status = wait_for_states(&daemon, "shop", &first, &["Held NeedsApproval"]).await;
    let shown = status["source"]["release"].as_str().unwrap();
    let text = lockstep()
        .args(["status", "shop", "--server", daemon.url()])
        .output()
        .await;
    let offer = format!("lockstep approve shop --wave canary --release {shown}");
    assert!(text.stdout.contains(&offer), "{text:?}");

    let second = fleet.write_config_map("app", "2").commit("Change");
    wait_for_states(&daemon, "shop", &second, &["Held NeedsApproval"]).await;
    for (words, why) in [
        (
            &["approve", "--wave", "canary", "--release", shown][..],
            "is not one that the wave can take",
        ),
        (
            &["approve", "--prune", "5e1f09ac"],
            "no deletions with the id 5e1f09ac",
        ),
    ] {
        let refused = command(&fleet, &daemon, words).output().await;
        assert_eq!(refused.code, Some(1), "{refused:?}");
        assert!(refused.stderr.contains(why), "{refused:?}");
    }
    assert!(fleet.config_maps(0).await.is_empty());
}

#[tokio::test]
async fn a_change_of_variables_goes_by_waves_and_its_approval_outlasts_other_commits() {
    let fleet = staged(2).await;
    let set_size = |size| {
        let overlay =
            json!({"metadata": {"labels": {"stage": "staging"}}, "spec": {"vars": {"size": size}}});
        fleet.write_cluster(&fleet.spokes[1], &overlay);
    };
    set_size("small");
    let first = fleet
        .write_config_map("app", "${vars.size:-tiny}")
        .commit("Begin");
    let waves = [
        wave("canary", &json!({})),
        wave("staging", &json!({"approval": "Manual"})),
    ];
    fleet.write_set("shop", &json!({"rollout": {"waves": waves}}));
    let daemon = fleet.start().await;
    wait_for_states(&daemon, "shop", &first, &["Ready", "Held NeedsApproval"]).await;
    command(&fleet, &daemon, &["approve"]).succeed().await;
    daemon.wait_until_ready("shop", &first).await;

    set_size("large");
    let status = wait_for_states(&daemon, "shop", &first, &["Ready", "Held NeedsApproval"]).await;
    assert_eq!(fleet.config_maps(1).await, ["app=small"]);

    let unrelated = fleet
        .repository
        .write("README.md", "Words")
        .commit("Explain");
    wait_for_states(
        &daemon,
        "shop",
        &unrelated,
        &["Ready", "Held NeedsApproval"],
    )
    .await;
    let release = status["source"]["release"].as_str().unwrap();
    command(
        &fleet,
        &daemon,
        &["approve", "--wave", "staging", "--release", release],
    )
    .succeed()
    .await;
    daemon.wait_until_ready("shop", &unrelated).await;
    assert_eq!(
        [fleet.config_maps(0).await, fleet.config_maps(1).await],
        [["app=tiny"], ["app=large"]]
    );
}
