//! `lockstep status`.

use lockstep_api::{NamespacedName, Phase};
use lockstep_testbed::{Port, Run, eventually, manifest};
use serde_json::Value;

use super::scene::{self, Scene};
use crate::harness::lockstep;

fn status(scene: &Scene) -> Run {
    lockstep().args(["status", "--server", &scene.url])
}

#[tokio::test]
async fn the_overview_is_a_table_that_is_coloured_only_where_that_is_wanted() {
    let scene = Scene::troubled().await;
    let table = status(&scene).succeed().await;
    assert_eq!(table, include_str!("expected/overview.txt"));

    let forced = || status(&scene).env("CLICOLOR_FORCE", "1");
    assert!(forced().succeed().await.contains("\x1b[31mFailed"));
    assert_eq!(forced().env("NO_COLOR", "1").succeed().await, table);
}

#[tokio::test]
async fn a_set_is_explained_with_what_to_do_next() {
    let scene = Scene::troubled().await;
    assert_eq!(
        status(&scene).arg("shop").succeed().await,
        include_str!("expected/shop.txt")
    );
    let billing = status(&scene).arg("default/billing").succeed().await;
    assert!(
        billing.contains("lockstep approve billing --prune 5e1f09ac"),
        "{billing}"
    );
}

#[tokio::test]
async fn json_and_yaml_say_the_same() {
    let scene = Scene::troubled().await;
    let json = status(&scene).args(["shop", "-o", "json"]).succeed().await;
    let json: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["status"]["aggregated"]["failed"], 1);
    let yaml = status(&scene).args(["shop", "-o", "yaml"]).succeed().await;
    assert_eq!(manifest::parse(&yaml), [json]);
}

#[tokio::test]
async fn a_name_is_looked_for_in_every_namespace() {
    let scene = Scene::empty(None).await;
    let post_in = |namespace: &str| {
        let mut view = scene::set("shop", Vec::new());
        (view.key, view.set) = (NamespacedName::new(namespace, "shop"), None);
        scene.post(view);
    };
    post_in("red");
    assert!(
        status(&scene)
            .arg("shop")
            .succeed()
            .await
            .starts_with("red/shop")
    );
    post_in("blue");
    let ambiguous = status(&scene).arg("shop").output().await;
    assert_eq!(ambiguous.code, Some(2));
    assert!(
        ambiguous.stderr.contains("blue/shop, red/shop"),
        "{ambiguous:?}"
    );
    assert!(
        status(&scene)
            .args(["shop", "-n", "blue"])
            .succeed()
            .await
            .starts_with("blue/shop")
    );
    let missing = status(&scene).arg("shoe").output().await;
    assert_eq!(missing.code, Some(1));
    assert!(
        missing.stderr.contains("there is no set shoe"),
        "{missing:?}"
    );
}

#[tokio::test]
async fn a_daemon_that_is_not_there_is_named() {
    let port = Port::claim();
    let output = lockstep()
        .args(["status", "--server", &port.to_string()])
        .output()
        .await;
    assert_eq!(output.code, Some(1));
    assert!(
        output.stderr.contains(&format!(
            "ask the daemon at http://{port}/: Connection refused"
        )),
        "{output:?}"
    );
}

#[tokio::test]
async fn watching_prints_each_change_and_outlasts_the_daemon() {
    let scene = Scene::empty(None).await;
    let watch = status(&scene).arg("--watch").spawn();
    let printed = async |text: &str| eventually(text, async || watch.log().contains(text)).await;
    printed("There are no sets.").await;
    scene.post(scene::set("shop", vec![scene::target("eu", Phase::Ready)]));
    printed("1/1").await;
    scene.shutdown.cancel();
    printed("trying again").await;
    assert_eq!(watch.log().matches("1/1").count(), 1);
}
