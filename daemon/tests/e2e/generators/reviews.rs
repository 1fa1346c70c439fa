//! The diff on a pull request, against a real Gitea.

use lockstep_testbed::{Folder, Gitea, Repository, eventually, manifest};
use serde_json::{Value, json};

use super::{open, push, wait_for_mark, write_app, write_token};
use crate::harness::Fleet;

fn write_reviewed(fleet: &Fleet, gitea: &Gitea, name: &str, overlay: &Value) {
    let spec = json!({
        "source": {"git": {"url": gitea.url()}},
        "build": {"path": format!("apps/{name}")},
        "review": {"type": "Gitea", "secretRef": {"name": "forge"}},
    });
    write_token(fleet, gitea.token());
    fleet.write_set(name, &manifest::merged(spec, overlay));
}

/// Waits until the pull request has just one comment, with `text` in it, and returns that.
async fn wait_for_comment(gitea: &Gitea, number: u64, text: &str) -> String {
    eventually(text, async || {
        let comments = gitea.get(&format!("issues/{number}/comments")).await;
        let body = comments[0]["body"]
            .as_str()
            .filter(|it| it.contains(text) && comments[1].is_null());
        body.map(str::to_owned).ok_or(comments.to_string())
    })
    .await
}

#[tokio::test]
async fn one_comment_says_what_the_merge_would_do_to_every_set_and_nothing_is_written() {
    let fleet = Fleet::shared(1).await;
    for name in ["web", "api", "db"] {
        write_app(&fleet, name, "old");
    }
    fleet
        .repository
        .write("apps/api/extra.yaml", fleet.config_map("extra", "1"))
        .commit("Begin");
    let gitea = Gitea::start(&fleet.repository).await;
    let readme = fleet.repository.write("README.md", "Hello");
    let unrelated = push(&fleet, &gitea, "readme");
    readme.switch("main").remove("apps/api/extra.yaml");
    write_app(&fleet, "web", "new");
    let first = push(&fleet, &gitea, "change");
    // The branches have not got this, and would not undo it.
    fleet.repository.switch("main");
    write_app(&fleet, "db", "later");
    let main = push(&fleet, &gitea, "main");
    write_reviewed(
        &fleet,
        &gitea,
        "web",
        &json!({"rollout": {"waves": [{"name": "canary", "selector": {}}]}}),
    );
    write_reviewed(&fleet, &gitea, "api", &json!({}));
    write_reviewed(&fleet, &gitea, "db", &json!({}));
    let mut daemon = fleet.start().await;
    for set in ["web", "api", "db"] {
        daemon.wait_until_ready(set, &main).await;
    }

    let audit = fleet.spokes[0].cluster.audit();
    open(&gitea, "readme").await;
    open(&gitea, "change").await;
    let comment = wait_for_comment(&gitea, 2, "+  value: new").await;
    for expected in [
        "`default/api`",
        "- configmap/extra pruned",
        "waves `canary` (1 cluster)",
    ] {
        assert!(
            comment.contains(expected) && !comment.contains("default/db"),
            "{comment}"
        );
    }
    assert_eq!(
        wait_for_mark(&gitea, &first, "success").await["description"],
        "It changes 2 sets"
    );
    wait_for_mark(&gitea, &unrelated, "success").await;
    assert_eq!(gitea.get("issues/1/comments").await, json!([]));

    daemon.restart().await;
    fleet.repository.switch("change").write(
        "apps/web/app.yaml",
        fleet.config_map("web", "1").replace("value", "not a key"),
    );
    wait_for_mark(&gitea, &push(&fleet, &gitea, "change"), "failure").await;
    wait_for_comment(&gitea, 2, "a valid config key").await;
    write_app(&fleet, "db", "conflicting");
    push(&fleet, &gitea, "change");
    wait_for_comment(&gitea, 2, "both sides have changed apps/db/app.yaml").await;
    let writes = audit
        .requests()
        .by_user(fleet.spokes[0].account.user())
        .in_namespace(&fleet.namespace)
        .writes();
    assert!(writes.is_empty(), "{writes:?}");
}

#[tokio::test]
async fn unmerged_code_gets_no_secret_into_a_comment_and_reaches_no_new_host() {
    let (fleet, other, folder) = (
        Fleet::shared(1).await,
        Repository::start(),
        Folder::create(),
    );
    write_app(&fleet, "web", "old");
    write_app(&fleet, "api", "old");
    let main = fleet.repository.commit("Begin");
    let gitea = Gitea::start(&fleet.repository).await;
    fleet.config.write(
        "vars.yaml",
        manifest::print([&manifest::secret("default", "vars", "password", "hunter22")]),
    );
    write_reviewed(
        &fleet,
        &gitea,
        "web",
        &json!({"build": {"varsFrom": [{"secretRef": {"name": "vars"}}]}}),
    );
    write_reviewed(&fleet, &gitea, "api", &json!({}));
    let daemon = fleet
        .launch()
        .arg("--dashboard-url=https://lockstep.example.com")
        .start()
        .await;
    daemon.wait_until_ready("web", &main).await;

    write_app(&fleet, "web", "telltale ${vars.password}");
    fleet.repository.write(
        "apps/api/kustomization.yaml",
        format!("resources: [\"{}\"]", other.url()),
    );
    push(&fleet, &gitea, "change");
    open(&gitea, "change").await;
    let comment = wait_for_comment(&gitea, 1, "a host that the followed branch does not use").await;
    assert!(
        comment.contains("1 configured") && !comment.contains("telltale"),
        "{comment}"
    );
    assert!(
        comment.contains("(https://lockstep.example.com/sets/default/web/reviews/1)"),
        "{comment}"
    );
    assert!(other.http().requests().is_empty());

    let page = "/sets/default/web/reviews/1";
    eventually("the page", async || {
        daemon
            .get(page)
            .await
            .1
            .contains("its diff needs a sign-in")
    })
    .await;
    drop(daemon);
    let daemon = fleet
        .launch()
        .arg("--api-token-file")
        .arg(folder.write("token", "s3cret"))
        .start()
        .await;
    assert!(!daemon.get(page).await.1.contains("telltale"));
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap();
    eventually("the diff behind the sign-in", async || {
        let answer = client
            .get(format!("{}{page}", daemon.url()))
            .bearer_auth("s3cret")
            .send()
            .await;
        answer
            .unwrap()
            .text()
            .await
            .unwrap()
            .contains("telltale ***")
    })
    .await;
}
