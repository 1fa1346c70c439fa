//! An environment for each pull request, against a real Gitea.

use lockstep_testbed::{Folder, Gitea, Method, condition, eventually, manifest};
use serde_json::{Value, json};

use super::{open, push, wait_for_generator, wait_for_mark, write_generator, write_token};
use crate::harness::{Fleet, claim};

/// Lets the account `previews` of the test's namespace act, and gives each pull request `NAMESPACE-NUMBER`.
pub(super) async fn write_previews(fleet: &Fleet, source: &Value, pull_requests: &Value) {
    let (cluster, own) = (&fleet.spokes[0].cluster, &fleet.namespace);
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": own},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "previews", "namespace": own}],
    });
    cluster.apply(&binding).await;
    cluster
        .wait_until_allowed(
            &format!("system:serviceaccount:{own}:previews"),
            "create",
            "configmaps",
            own,
        )
        .await;
    let apply = json!({"namespace": format!("{own}-${{item.number}}"), "serviceAccountName": "previews", "serviceAccountNamespace": own, "wait": false});
    let template = json!({"spec": {"build": null, "apply": apply}});
    write_generator(
        fleet,
        &json!({"source": source, "folders": null, "pullRequests": pull_requests, "template": template}),
    );
}

/// A ConfigMap that names no namespace.
pub(super) fn app(value: &str) -> String {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app"}, "data": {"value": value}}).to_string()
}

#[tokio::test]
async fn a_labelled_pull_request_has_a_namespace_of_its_own_until_it_closes() {
    let (fleet, folder) = (Fleet::shared(1).await, Folder::create());
    let (cluster, namespace) = (&fleet.spokes[0].cluster, format!("{}-2", fleet.namespace));
    fleet
        .repository
        .write("app.json", app("main"))
        .commit("Begin");
    let gitea = Gitea::start(&fleet.repository).await;
    write_token(&fleet, gitea.token());
    let spec = json!({"type": "Gitea", "secretRef": {"name": "forge"}, "label": "preview", "link": "https://pr-${item.number}.example.com"});
    // Only a webhook can make this prompt.
    write_previews(
        &fleet,
        &json!({"git": {"url": gitea.url()}, "interval": "1h"}),
        &spec,
    )
    .await;
    let launch = fleet
        .launch()
        .arg("--hook-listen=127.0.0.1:0")
        .arg("--hook-secret-file")
        .arg(folder.write("secret", "s3cret"));
    let daemon = launch.start().await;
    let address = daemon.wait_for_log("taking webhooks").await["address"].take();
    let config = json!({"url": format!("http://{}/hooks/gitea", address.as_str().unwrap()), "content_type": "json", "secret": "s3cret"});
    let hook = json!({"type": "gitea", "active": true, "events": ["push", "pull_request"], "config": config});
    gitea.send(Method::POST, "hooks", &hook).await;
    gitea
        .send(
            Method::POST,
            "labels",
            &json!({"name": "preview", "color": "#00aa00"}),
        )
        .await;
    wait_for_generator(&daemon, "Generated", 0).await;

    push(&fleet, &gitea, "unlabelled");
    open(&gitea, "unlabelled").await;
    fleet
        .repository
        .write("app.json", app("first"))
        .write("claim.json", claim("data", "any").to_string());
    let first = push(&fleet, &gitea, "Fix/Ünï_code");
    open(&gitea, "Fix/Ünï_code").await;
    gitea
        .send(
            Method::POST,
            "issues/2/labels",
            &json!({"labels": ["preview"]}),
        )
        .await;
    assert_eq!(
        wait_for_mark(&gitea, &first, "success").await["target_url"],
        "https://pr-2.example.com"
    );
    assert_eq!(
        cluster.get("ConfigMap", &namespace, "app").await.unwrap()["data"]["value"],
        "first"
    );
    wait_for_generator(&daemon, "Generated", 1).await;

    fleet.write_config_map("elsewhere", "1");
    wait_for_mark(&gitea, &push(&fleet, &gitea, "Fix/Ünï_code"), "failure").await;
    assert!(fleet.config_maps(0).await.is_empty());
    fleet
        .repository
        .remove("elsewhere.yaml")
        .write("app.json", app("second"));
    push(&fleet, &gitea, "Fix/Ünï_code");
    cluster
        .wait_for("ConfigMap", &namespace, "app", |it| {
            it["data"]["value"] == "second"
        })
        .await;

    cluster
        .apply(&manifest::config_map(&namespace, "by-hand", "1"))
        .await;
    gitea
        .send(Method::PATCH, "pulls/2", &json!({"state": "closed"}))
        .await;
    cluster.wait_until_gone("Namespace", "", &namespace).await;
    wait_for_generator(&daemon, "Generated", 0).await;
}

#[tokio::test]
async fn a_temporary_namespace_is_never_one_that_exists_and_goes_even_if_nothing_was_applied() {
    let fleet = Fleet::shared(1).await;
    let (cluster, fresh) = (&fleet.spokes[0].cluster, format!("{}-new", fleet.namespace));
    fleet
        .repository
        .write("app.json", app("1").replace("value", "not a key"))
        .commit("Begin");
    for (set, namespace) in [("old", &fleet.namespace), ("new", &fresh)] {
        let apply =
            json!({"namespace": namespace, "temporaryNamespace": true, "scope": "Namespace"});
        fleet.write_set(set, &json!({"apply": apply, "deletionPolicy": "Delete"}));
    }
    let daemon = fleet.start().await;
    for (set, reason) in [("old", "OwnershipConflict"), ("new", "Invalid")] {
        daemon
            .wait_for_status(set, |it| condition(it, "Ready")["reason"] == reason)
            .await;
    }

    fleet.config.remove("set-old.yaml");
    fleet.config.remove("set-new.yaml");
    eventually("the sets to go", async || {
        daemon
            .set("old")
            .await
            .or(daemon.set("new").await)
            .is_none()
    })
    .await;
    let is_kept = async |name| {
        cluster
            .get("Namespace", "", name)
            .await
            .is_some_and(|it| it["metadata"]["deletionTimestamp"].is_null())
    };
    assert_eq!(
        (is_kept(&fleet.namespace).await, is_kept(&fresh).await),
        (true, false)
    );
}
