//! Work follows the change, not the size of what is synced.

use lockstep_testbed::{eventually, manifest};
use serde_json::{Value, json};

use crate::harness::Fleet;

#[tokio::test]
async fn an_edit_is_planned_alone_and_in_plain_manifests_built_alone_too() {
    for (kustomization, built_alone) in [(None, 2), (Some("resources: [app.yaml, other.yaml]"), 0)]
    {
        let fleet = Fleet::shared(1).await;
        if let Some(text) = kustomization {
            fleet.repository.write("kustomization.yaml", text);
        }
        fleet.write_config_map("other", "1");
        let first = fleet.write_config_map("app", "1").commit("Begin");
        fleet.write_set("shop", &json!({}));
        let daemon = fleet.launch().arg("--log-level=debug").start().await;
        daemon.wait_until_ready("shop", &first).await;

        for value in ["2", "3"] {
            let revision = fleet.write_config_map("app", value).commit("Edit");
            daemon.wait_until_ready("shop", &revision).await;
        }
        assert_eq!(fleet.config_maps(0).await, ["app=3", "other=1"]);
        let log = daemon.process().log();
        let entries: Vec<Value> = log.lines().flat_map(serde_json::from_str).collect();
        let built = entries.iter().filter(|it| it["by_edits"] == true);
        let planned = entries
            .iter()
            .filter(|it| it["message"] == "planned edits" && it["objects"] == 1);
        assert_eq!((built.count(), planned.count()), (built_alone, 2), "{log}");
    }
}

#[tokio::test]
async fn one_change_in_200_costs_one_request_and_a_cold_restart_none() {
    let fleet = Fleet::shared(1).await;
    let spoke = &fleet.spokes[0];
    for number in 0..200 {
        fleet.write_config_map(&format!("app-{number}"), "1");
    }
    let first = fleet.repository.commit("Begin");
    fleet.write_set("shop", &json!({}));
    let mut daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &first).await;

    let audit = spoke.cluster.audit();
    let second = fleet.write_config_map("app-77", "2").commit("Change one");
    daemon.wait_until_ready("shop", &second).await;

    let requests = audit.requests().by_user(spoke.account.user());
    let members = requests
        .resource("configmaps")
        .matching(|it| it.verb != "watch");
    assert_eq!(members.len(), 1, "{requests:?}");
    let changed = members.named("app-77");
    assert_eq!(
        (changed.dry_runs().len(), changed.writes().len()),
        (0, 1),
        "{requests:?}"
    );
    let inventory = requests.writes().in_namespace(&fleet.inventory_namespace);
    assert!(
        inventory.len() <= 2 && requests.writes().len() == inventory.len() + 1,
        "{requests:?}"
    );

    let audit = spoke.cluster.audit();
    daemon.restart_with_empty_cache().await;
    daemon.wait_until_ready("shop", &second).await;
    // A repair comes after whatever the restart itself set off.
    spoke
        .cluster
        .delete("ConfigMap", &fleet.namespace, "app-0")
        .await;
    fleet.wait_for_value(0, "app-0", "1").await;

    let members = audit
        .requests()
        .by_user(spoke.account.user())
        .in_namespace(&fleet.namespace);
    assert_eq!(members.len(), members.named("app-0").len(), "{members:?}");
}

#[tokio::test]
async fn a_new_target_of_one_object_costs_three_requests() {
    let fleet = Fleet::shared(1).await;
    let (names, spoke) = (["cart", "search", "shop"], &fleet.spokes[0]);
    let inventories = manifest::namespace(&fleet.inventory_namespace);
    spoke.cluster.apply(&inventories).await;
    for name in names {
        let manifest = fleet.config_map(name, "1");
        fleet.repository.write(format!("{name}/app.yaml"), manifest);
        fleet.write_set(name, &json!({"build": {"path": name}}));
    }
    let (revision, audit) = (fleet.repository.commit("Begin"), spoke.cluster.audit());

    let daemon = fleet.start().await;

    for name in names {
        daemon.wait_until_ready(name, &revision).await;
    }
    let requests = audit.requests().by_user(spoke.account.user());
    let own = requests
        .matching(|it| !it.resource.is_empty() && !["list", "watch"].contains(&it.verb.as_str()));
    assert_eq!(own.len(), 3 * names.len(), "{requests:?}");
    // The inventories once whole and once for their watch, and the members' kind.
    assert_eq!(requests.verb("list").len(), 3, "{requests:?}");
}

#[tokio::test]
async fn sets_share_one_download_and_a_quiet_poll_makes_none() {
    let fleet = Fleet::shared(1).await;
    let (names, repository) = (["cart", "search", "shop"], &fleet.repository);
    for name in names {
        repository.write(format!("{name}/app.yaml"), fleet.config_map(name, "1"));
        fleet.write_set(name, &json!({"build": {"path": name}}));
    }
    let revision = repository.commit("Begin");

    let daemon = fleet.start().await;

    for name in names {
        daemon.wait_until_ready(name, &revision).await;
    }
    let polls = repository.polls();
    eventually("more polls", async || repository.polls() > polls + 1).await;
    assert_eq!(repository.downloads(), 1);
}
