//! Choosing the cluster, the account and the scope.

use lockstep_testbed::{Folder, Port, manifest, unique};
use serde_json::json;

use super::{Desk, ended, says};
use crate::harness::lockstep;

#[tokio::test]
async fn bad_usage_is_refused_before_any_request() {
    let desk = Desk::shared().await;
    let audit = desk.cluster.audit();
    desk.write(&[desk.config_map("app", "1")]);
    desk.folder.write(".broken", "users: [{token: hunter2");
    for (line, cause) in [
        ("apply shop", "--filename"),
        ("apply Shop -f .", "lower-case"),
        ("apply shop -f absent", "no such file"),
        ("apply shop -f . --timeout soon", "--timeout"),
        (
            "apply shop -f . --adopt Sometimes",
            "Unowned, Always, Never",
        ),
        ("apply shop -f . -l a=b=c", "no label requirement"),
        ("apply shop -f . --scope Cluster", "needs a selector"),
        (
            "apply shop -f . --scope Cluster --selector=",
            "needs a selector",
        ),
        ("diff shop -f . --scope cluster", "needs a selector"),
        ("diff shop --no-prune", "--filename"),
        ("diff shop -f . --hub", "cannot be used with"),
        ("apply shop -f . --context absent", "no context \"absent\""),
        (
            "delete shop --kubeconfig absent",
            "read the kubeconfig absent",
        ),
        ("get inventories --kubeconfig .broken", "not valid YAML"),
    ] {
        let stderr = desk.run(line, 2).await.stderr;
        says(&stderr, &[cause]);
        assert!(!stderr.contains("hunter2"), "{stderr}");
    }
    let aimless = crate::harness::lockstep()
        .args(["diff", "shop"])
        .output()
        .await;
    assert_eq!(aimless.code, Some(2));
    says(&aimless.stderr, &["-f, --config, --hub or --server"]);
    let lost = desk.command("get inventories").env("KUBECONFIG", "absent");
    says(
        &ended(lost.output().await, 2).stderr,
        &["no kubeconfig at absent"],
    );
    assert!(audit.requests().by_user(desk.account.user()).is_empty());
}

#[tokio::test]
async fn the_context_gives_the_cluster_and_the_namespace() {
    let desk = Desk::shared().await;
    let (closed, configs) = (Port::claim(), Folder::create());
    let more = json!({
        "clusters": [{"name": "down", "cluster": {"server": format!("https://{closed}")}}],
        "contexts": [
            {"name": "down", "context": {"cluster": "down", "user": "testbed"}},
            {"name": "app", "context": {"cluster": "testbed", "user": "testbed", "namespace": desk.namespace}},
        ],
        "current-context": "down",
    });
    let paths = [
        configs.write("more", more.to_string()),
        configs.join("absent"),
        desk.account.kubeconfig().into(),
    ];
    desk.write(&[json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app"}})]);
    let run = |verb: &str| {
        let command = desk
            .seat(lockstep())
            .env("KUBECONFIG", std::env::join_paths(&paths).unwrap());
        command.args([
            verb,
            "shop",
            "-f",
            ".",
            "--inventory-namespace",
            &desk.inventory_namespace,
        ])
    };

    says(&ended(run("apply").output().await, 1).stderr, &["refused"]);
    ended(run("diff").output().await, 2);
    run("apply").args(["--context", "app"]).succeed().await;
    assert_eq!(desk.config_maps().await, ["app"]);
}

#[tokio::test]
async fn every_request_is_made_as_the_impersonated_user() {
    let desk = Desk::shared().await;
    let audit = desk.cluster.audit();
    desk.write(&[desk.config_map("app", "1")]);
    says(
        &desk.run("apply shop -f . --as jo", 1).await.stderr,
        &["\"jo\" cannot"],
    );
    desk.run("apply shop -f . --as jo --as-group system:masters", 0)
        .await;

    let requests = audit.requests().by_user(desk.account.user());
    assert!(!requests.writes().is_empty());
    let own = requests.matching(|request| request.impersonated != "jo");
    assert!(own.is_empty(), "{own:?}");
}

#[tokio::test]
async fn a_scope_refuses_every_offender_and_writes_nothing() {
    let desk = Desk::shared().await;
    let (name, labels) = (
        unique("extra"),
        json!({"metadata": {"labels": {"team": "a"}}}),
    );
    let namespace = manifest::merged(manifest::namespace(&name), &labels);
    let [one, two] = ["one", "two"].map(|it| manifest::merged(desk.config_map(it, "1"), &labels));
    desk.write(&[namespace.clone(), one, two]);

    let refused = desk
        .run("apply shop -f . --scope Cluster -l team=a", 2)
        .await;
    says(&refused.stderr, &["configmap/one", "configmap/two"]);
    says(
        &desk
            .run("apply shop -f . --scope Namespace", 2)
            .await
            .stderr,
        &[&name],
    );
    says(
        &desk.run("apply shop -f . -l team=b", 2).await.stderr,
        &["configmap/one", &name],
    );
    assert_eq!(desk.cluster.get("Namespace", "", &name).await, None);

    desk.write(&[namespace])
        .run("apply shop -f . --scope Cluster -l team=a", 0)
        .await;
}

#[tokio::test]
async fn nothing_is_pruned_in_a_protected_namespace() {
    let desk = Desk {
        namespace: unique("new"),
        ..Desk::shared().await
    };
    let apply = "apply shop -f . --scope Namespace --create-namespace";
    desk.write(&[desk.config_map("one", "1"), desk.config_map("two", "1")])
        .run(apply, 0)
        .await;
    desk.write(&[desk.config_map("one", "1")]);

    let protected = format!(
        "{apply} --protected-namespaces kube-system,{}",
        desk.namespace
    );
    says(
        &desk.run(&protected, 2).await.stderr,
        &["configmap/two", "protected"],
    );
    assert_eq!(desk.config_maps().await, ["one", "two"]);

    desk.run(apply, 0).await;
    assert_eq!(desk.config_maps().await, ["one"]);
}
