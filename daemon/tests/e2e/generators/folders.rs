//! A generator in a configuration folder.

use std::fs;

use lockstep_testbed::{Cluster, Daemon, Fault, condition, eventually, manifest};
use serde_json::json;

use super::{generator, wait_for_generator, write_app, write_generator};
use crate::harness::{Fleet, claim, ended, lockstep};

/// A set for each of `apps` is ready.
async fn running(apps: &[&str]) -> (Fleet, Daemon) {
    let fleet = Fleet::shared(1).await;
    for name in apps {
        write_app(&fleet, name, "1");
    }
    let revision = fleet.repository.commit("Begin");
    write_generator(&fleet, &json!({}));
    let daemon = fleet.start().await;
    for name in apps {
        daemon
            .wait_until_ready(&format!("app-{name}"), &revision)
            .await;
    }
    (fleet, daemon)
}

async fn wait_until_gone(fleet: &Fleet, name: &str) {
    fleet.spokes[0]
        .cluster
        .wait_until_gone("ConfigMap", &fleet.namespace, name)
        .await;
}

#[tokio::test]
async fn sets_follow_the_folders_and_a_renamed_one_keeps_its_objects() {
    let (fleet, daemon) = running(&["a", "b", "c"]).await;
    let uid = fleet.uid("ConfigMap", "a").await;

    fleet.repository.git(["mv", "apps/a", "apps/New_Name"]);
    let revision = fleet.repository.commit("Rename");
    daemon.wait_until_ready("app-new-name", &revision).await;
    wait_for_generator(&daemon, "Generated", 3).await;
    fleet.repository.remove("apps/b").commit("Remove");
    wait_until_gone(&fleet, "b").await;
    eventually("the files of the sets to go", async || {
        fs::read_dir(fleet.config.join(".generated"))
            .unwrap()
            .count()
            == 2
    })
    .await;
    assert_eq!(fleet.uid("ConfigMap", "a").await, uid);

    let (_, metrics) = daemon.get("/metrics").await;
    assert!(
        metrics.contains(
            r#"lockstep_generator_sets{generator_namespace="default",generator="apps"} 2"#
        ),
        "{metrics}"
    );
    assert!(daemon.get("/").await.1.contains("Generators"));
    let status = lockstep()
        .args(["status", "--server", daemon.url()])
        .succeed()
        .await;
    assert!(status.contains("GENERATOR"), "{status}");
}

#[tokio::test]
async fn a_pause_outlasts_a_new_template_and_the_sets_an_outage_a_restart_and_the_loss_of_their_files()
 {
    let (fleet, mut daemon) = running(&["a", "b"]).await;
    lockstep()
        .args(["pause", "app-a", "--config"])
        .arg(fleet.config.path())
        .succeed()
        .await;
    write_generator(
        &fleet,
        &json!({"template": {"spec": {"apply": {"timeout": "7m"}}}}),
    );
    eventually("the new template", async || {
        daemon.set("app-a").await.is_some_and(|it| {
            it["spec"]["apply"]["timeout"] == "7m" && it["spec"]["paused"] == true
        })
    })
    .await;

    fleet.repository.http().set_fault(Some(Fault::Unavailable));
    daemon.restart_with_empty_cache().await;
    wait_for_generator(&daemon, "SourceUnreachable", 2).await;
    let uid = fleet.uid("ConfigMap", "b").await;
    fleet.config.remove(".generated");
    wait_for_generator(&daemon, "SourceUnreachable", 0).await;

    fleet.repository.http().set_fault(None);
    write_app(&fleet, "b", "2");
    fleet.repository.commit("Change");
    fleet.wait_for_value(0, "b", "2").await;
    assert_eq!(fleet.uid("ConfigMap", "b").await, uid);
}

#[tokio::test]
async fn removing_most_sets_or_the_last_waits_for_an_approval_that_fits_only_once() {
    let (fleet, daemon) = running(&["a", "b", "c"]).await;
    let approve = || {
        lockstep()
            .args([
                "approve",
                "apps",
                "--generator",
                "--server",
                daemon.url(),
                "--config",
            ])
            .arg(fleet.config.path())
    };
    write_app(&fleet, "d", "1");
    write_app(&fleet, "e", "1");
    fleet
        .repository
        .remove("apps/a")
        .remove("apps/b")
        .commit("Swap");
    let status = wait_for_generator(&daemon, "PruneHeld", 3).await;
    assert_eq!(status["heldRemoval"]["sets"], json!(["app-a", "app-b"]));
    assert_eq!(fleet.config_maps(0).await, ["a=1", "b=1", "c=1"]);
    ended(approve().arg("--prune=0123").output().await, 1);
    approve().succeed().await;
    wait_until_gone(&fleet, "a").await;
    wait_until_gone(&fleet, "b").await;

    write_app(&fleet, "a", "2");
    write_app(&fleet, "b", "2");
    fleet.repository.remove("apps/e").commit("Back");
    fleet.wait_for_value(0, "b", "2").await;
    wait_for_generator(&daemon, "Generated", 4).await;
    write_generator(
        &fleet,
        &json!({"budget": 0, "approvedRemoval": status["heldRemoval"]["id"], "folders": {"exclude": ["apps/[ab]"]}}),
    );
    wait_for_generator(&daemon, "PruneHeld", 4).await;

    write_generator(
        &fleet,
        &json!({"budget": "100%", "folders": {"include": ["typo/*"]}}),
    );
    eventually("all to be held", async || {
        wait_for_generator(&daemon, "PruneHeld", 4).await["heldRemoval"]["sets"][3].is_string()
    })
    .await;
}

#[tokio::test]
async fn a_contested_name_takes_nothing_over_and_a_broken_item_removes_nothing() {
    let fleet = Fleet::shared(1).await;
    for (folder, fields) in [
        ("a", "name: a"),
        ("b", "name: b"),
        ("c", "name: mine"),
        ("d", "name: twin"),
        ("e", "name: twin"),
    ] {
        write_app(&fleet, folder, "1");
        fleet.repository.write(
            format!("apps/{folder}/.item/set.yaml"),
            format!("{fields}\napp: {folder}\n"),
        );
    }
    fleet
        .repository
        .write("own/app.yaml", fleet.config_map("own", "1"))
        .commit("Begin");
    fleet.write_set("app-mine", &json!({"build": {"path": "own"}}));
    write_generator(
        &fleet,
        &json!({"folders": null, "files": {"include": ["apps/*/.item/set.yaml"]}, "template": {"spec": {"build": {"path": "apps/${item.app}"}}}}),
    );

    let printed = ended(
        lockstep()
            .arg("generate")
            .arg(fleet.config.path())
            .output()
            .await,
        1,
    );
    let names: Vec<_> = manifest::parse(&printed.stdout)
        .iter()
        .map(|it| it["metadata"]["name"].clone())
        .collect();
    assert_eq!(names, ["app-a", "app-b"]);
    let daemon = fleet.start().await;
    let status = wait_for_generator(&daemon, "NameConflict", 2).await;
    for why in [
        "both give the set app-twin",
        "there is another set default/app-mine",
    ] {
        assert!(
            printed.stderr.contains(why)
                && condition(&status, "Ready")["message"]
                    .to_string()
                    .contains(why),
            "{status}"
        );
    }

    let repository = fleet
        .repository
        .remove("apps/c")
        .remove("apps/d")
        .remove("apps/e");
    repository
        .write("apps/a/.item/set.yaml", "name: [")
        .commit("Break");
    wait_for_generator(&daemon, "InvalidItem", 2).await;
    write_app(&fleet, "a", "2");
    fleet.repository.commit("Change");
    fleet.wait_for_value(0, "a", "2").await;
}

#[tokio::test]
async fn a_deleted_generator_leaves_its_sets_unless_it_says_otherwise() {
    let (fleet, daemon) = running(&["a"]).await;
    fleet.config.remove("generator.yaml");
    eventually("the generator to go", async || {
        !daemon.get("/api/v1/generators").await.1.contains("apps")
    })
    .await;
    write_app(&fleet, "a", "2");
    fleet.repository.commit("Change");
    fleet.wait_for_value(0, "a", "2").await;

    let list = json!([{"name": "a", "path": "apps/a"}]);
    write_generator(
        &fleet,
        &json!({"folders": null, "list": list, "deletionPolicy": "Delete"}),
    );
    wait_for_generator(&daemon, "Generated", 1).await;
    fleet.config.remove("generator.yaml");
    wait_until_gone(&fleet, "a").await;
}

#[tokio::test]
async fn a_commit_to_one_of_a_thousand_folders_builds_one_set_and_writes_nothing_for_the_others() {
    let cluster = Cluster::start_bare().await;
    let fleet = Fleet::on(vec![cluster]).await;
    for number in 0..1000 {
        write_app(&fleet, &format!("n{number}"), "1");
    }
    fleet.repository.commit("Begin");
    write_generator(&fleet, &json!({}));
    let daemon = fleet
        .launch()
        .arg("--log-level=info,lockstep_release=debug")
        .start()
        .await;
    let wait_for_all = async |revision: &str| {
        for number in 0..1000 {
            daemon
                .wait_until_ready(&format!("app-n{number}"), revision)
                .await;
        }
    };
    wait_for_all(&fleet.repository.git(["rev-parse", "HEAD"])).await;
    let builds = || {
        daemon
            .process()
            .log()
            .matches(r#""message":"rendered""#)
            .count()
    };
    let written = || {
        let files = fs::read_dir(fleet.config.join(".generated")).unwrap();
        files
            .map(|it| it.unwrap().metadata().unwrap().modified().unwrap())
            .max()
    };
    let (before, audit, downloads) = (
        (builds(), written()),
        fleet.spokes[0].cluster.audit(),
        fleet.repository.downloads(),
    );

    write_app(&fleet, "n7", "2");
    let revision = fleet.repository.commit("Change one");
    fleet.wait_for_value(0, "n7", "2").await;
    for number in 0..1000 {
        daemon
            .wait_for_status(&format!("app-n{number}"), |it| {
                it["source"]["revision"] == revision
            })
            .await;
    }
    assert_eq!((builds(), written()), (before.0 + 1, before.1));
    assert_eq!(fleet.repository.downloads(), downloads + 1);
    let writes = audit
        .requests()
        .by_user(fleet.spokes[0].account.user())
        .writes();
    assert!(writes.iter().all(|it| it.name.contains("n7")), "{writes:?}");
}

#[tokio::test]
async fn a_renamed_generator_keeps_its_sets_and_a_set_whose_item_returns_is_not_removed() {
    let (fleet, daemon) = running(&["a", "b"]).await;
    fleet
        .repository
        .write("apps/a/claim.json", claim("data", "any").to_string())
        .commit("Add a claim");
    let uid = eventually("the claim", async || {
        fleet.uid("PersistentVolumeClaim", "data").await
    })
    .await;
    let renamed = manifest::merged(
        generator(&fleet, &json!({})),
        &json!({"metadata": {"name": "renamed"}}),
    );
    fleet
        .config
        .write("generator.yaml", manifest::print([&renamed]));
    eventually("the new name", async || {
        daemon
            .set("app-a")
            .await
            .is_some_and(|it| it["metadata"].to_string().contains("renamed"))
    })
    .await;

    fleet.repository.remove("apps/a").commit("A mistake");
    daemon
        .wait_for_status("app-a", |it| condition(it, "PruneHeld")["status"] == "True")
        .await;
    fleet.repository.git(["revert", "--no-edit", "HEAD"]);
    write_app(&fleet, "a", "back");
    fleet.repository.commit("Back");
    fleet.wait_for_value(0, "a", "back").await;
    wait_for_generator(&daemon, "Generated", 2).await;
    assert_eq!(fleet.uid("PersistentVolumeClaim", "data").await, Some(uid));
}
