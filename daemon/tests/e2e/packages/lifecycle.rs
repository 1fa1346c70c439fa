//! From a blueprint to a cluster.

use lockstep_testbed::{Registry, Repository};
use serde_json::json;

use super::{APP, Author, KPTFILE, on_server, refs};
use crate::harness::{Fleet, ended, lockstep};

fn publish_blueprint(blueprints: &Repository, app: &str, tag: &str) {
    blueprints
        .write("web/Kptfile", KPTFILE)
        .write("web/app.yaml", app)
        .commit(tag);
    blueprints.tag(tag);
}

#[tokio::test]
async fn a_clone_is_deployed_as_v1_and_after_an_update_as_v2_with_its_own_edits() {
    let (fleet, blueprints) = (Fleet::shared(1).await, Repository::start());
    publish_blueprint(&blueprints, APP, "web/v1");
    fleet.repository.write("README.md", "Ours").commit("Begin");
    let first = Author::new(&fleet.repository, "first");
    first
        .run(&["clone", "--from", &blueprints.url(), "--path=web"])
        .await;
    first.change("Kptfile", "size: small", "size: large").await;
    first.change("app.yaml", "'red'", "'blue'").await;
    first.run(&["render"]).await;
    assert_eq!(refs(&fleet.repository), ["drafts/shop/first", "main"]);
    assert_eq!(
        first.publish().await,
        "shop/first is published as shop/v1\n"
    );

    let git = json!({"semver": "*", "tagPrefix": "shop/"});
    fleet.write_set(
        "shop",
        &json!({"source": {"git": git}, "build": {"path": "shop"}}),
    );
    let daemon = fleet.start().await;
    assert_eq!(
        fleet.wait_for_value(0, "app", "large").await["data"]["color"],
        "blue"
    );

    let newer = APP
        .replace("hello", "welcome # in English")
        .replace("'red'", "'red'\n  added: 'yes'");
    publish_blueprint(&blueprints, &newer, "web/v2");
    assert_eq!(first.list().await[0]["behind"], "web/v2");
    let second = Author::new(&fleet.repository, "second");
    second.run(&["edit"]).await;
    second.run(&["update"]).await;
    let expected = newer.replace("small", "large").replace("'red'", "'blue'");
    assert_eq!(second.read("app.yaml").await.replace('"', "'"), expected);
    let diff = lockstep().args(["diff", "shop", "--revision=drafts/shop/second", "--config"]);
    let diff = ended(diff.arg(fleet.config.path()).output().await, 1);
    assert!(diff.stdout.contains("welcome"), "{diff:?}");
    second.publish().await;

    daemon
        .wait_for_status("shop", |it| {
            it["source"]["version"] == "shop/v2" && it["aggregated"]["ready"] == 1
        })
        .await;
    let data = json!({"value": "large", "greeting": "welcome", "color": "blue", "added": "yes"});
    assert_eq!(fleet.wait_for_value(0, "app", "large").await["data"], data);
    assert_eq!(refs(&fleet.repository), ["main", "shop/v1", "shop/v2"]);
    assert_eq!(
        on_server(&fleet.repository, &["show", "main:README.md"]),
        "Ours"
    );
    let listed = second.list().await;
    let last = ["revision", "workspace", "state", "behind"].map(|it| &listed[1][it]);
    assert_eq!(json!(last), json!([2, "second", "Published", null]));
}

#[tokio::test]
async fn a_conflict_is_named_and_changes_nothing() {
    let (registry, repository) = (Registry::start().await, Repository::start());
    let push = async |tag, app| {
        registry
            .push("web", tag, &[("Kptfile", KPTFILE), ("app.yaml", app)])
            .await
    };
    let digest = push("1.0.0", APP).await;
    let author = Author::new(&repository, "first");
    author
        .run(&[
            "clone",
            "--insecure",
            "--from",
            &format!("{}:1.0.0", registry.url("web")),
        ])
        .await;
    let kptfile = author.read("Kptfile").await;
    assert!(
        kptfile.contains(&digest)
            && kptfile.contains("name: shop")
            && !kptfile.contains("upstreamLock"),
        "{kptfile}"
    );
    author.change("app.yaml", "hello", "ours").await;
    let newer = APP.replace("hello", "theirs").replace("red", "green");
    push("1.1.0", &newer).await;

    let before = author.list().await;
    author
        .fail(
            &["update", "--insecure"],
            "app.yaml: ConfigMap app, data.greeting",
        )
        .await;
    assert_eq!(author.list().await, before);

    author.run(&["update", "--insecure", "--keep=ours"]).await;
    assert_eq!(
        author.read("app.yaml").await,
        newer.replace("theirs", "ours")
    );
}

#[tokio::test]
async fn only_a_draft_that_renders_is_proposed_and_only_a_proposal_is_approved() {
    let repository = Repository::start();
    let author = Author::new(&repository, "first");
    author.start().await;
    author
        .fail(&["approve"], "there is no proposal shop/first")
        .await;
    author.change("Kptfile", "pipeline", "pipelin").await;
    author.fail(&["propose"], "Kptfile:5").await;

    author.change("Kptfile", "pipelin", "pipeline").await;
    author.run(&["propose"]).await;
    assert_eq!(refs(&repository), ["main", "proposed/shop/first"]);
    author.fail(&["render"], "is proposed").await;
    author.run(&["reject"]).await;
    author.publish().await;

    let message = on_server(&repository, &["log", "-1", "--format=%B", "shop/v1"]);
    assert!(message.contains(r#"kpt:{"package":"shop","#), "{message}");
    author.fail(&["edit"], "is taken").await;
    Author::new(&repository, "second")
        .fail(&["init"], "exists already")
        .await;
}

#[tokio::test]
async fn an_update_follows_a_blueprint_that_has_moved_and_no_login_is_published() {
    let [repository, old, new] = [(); 3].map(|()| Repository::start());
    publish_blueprint(&old, APP, "web/v1");
    let author = Author::new(&repository, "first");
    let from = old.url().replace("://", "://a-token@");
    author.run(&["clone", "--from", &from, "--path=web"]).await;
    let kptfile = author.read("Kptfile").await;
    assert!(!kptfile.contains("a-token"), "{kptfile}");

    publish_blueprint(&new, &APP.replace("hello", "welcome"), "web/v2");
    publish_blueprint(&new, &APP.replace("hello", "too new"), "web/v3");
    author.home.write(
        author.copy("Kptfile"),
        kptfile.replacen(&old.url(), &new.url(), 1),
    );
    author.run(&["push", "--dir=copy"]).await;
    author.run(&["update", "--revision=v2"]).await;
    assert_eq!(
        author.read("app.yaml").await,
        APP.replace("hello", "welcome")
    );
}
