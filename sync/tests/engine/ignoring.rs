//! Fields that are left to others: by `ignore`, by an annotation, or to an autoscaler.

use lockstep_sync::IgnoreRule;
use lockstep_testbed::manifest::{self, merged};
use serde_json::{Value, json};

use crate::{
    drift::{data, overwrite},
    harness::{Site, annotated, changes},
};

#[tokio::test]
async fn an_ignored_field_is_set_once_and_then_left_to_others() {
    let site = Site::shared().await;
    let rule = IgnoreRule {
        name: Some("settings".into()),
        paths: vec!["/data/value".into()],
        ..IgnoreRule::default()
    };
    let mut set = site
        .open_with("shop", |policy| policy.ignore = vec![rule])
        .await;
    let objects = |value, other| {
        [
            merged(
                site.config_map("settings", value),
                &json!({"data": {"other": other}}),
            ),
            site.config_map("canary", "1"),
        ]
    };
    set.sync(&objects("first", "1")).await;
    set.sync(&objects("second", "2")).await;
    assert_eq!(data(&site).await, json!({"value": "first", "other": "2"}));

    overwrite(&site, "operator", "theirs").await;
    assert_eq!(set.flush(&site).await, ["canary"]);
    site.edit(
        "operator",
        "ConfigMap",
        "settings",
        &json!({"data": {"other": "theirs"}}),
    )
    .await;
    assert_eq!(set.repair().await.drift[0].fields, ["/data/other"]);
    assert_eq!(data(&site).await, json!({"value": "theirs", "other": "2"}));
}

#[tokio::test]
async fn an_ignored_part_of_an_atomic_list_survives_an_update() {
    let site = Site::shared().await;
    let rule = IgnoreRule {
        paths: vec!["/spec/items/0/theirs".into()],
        kind: Some("Widget".into()),
        ..IgnoreRule::default()
    };
    let mut set = site
        .open_with("shop", |policy| policy.ignore = vec![rule])
        .await;
    let objects = |ours| {
        [
            manifest::crd(&site.group(), "Widget"),
            site.widget("w", &json!({"items": [{"ours": ours}]})),
        ]
    };
    let kind = format!("Widget.{}", site.group());
    set.sync(&objects(1)).await;
    site.edit(
        "operator",
        &kind,
        "w",
        &json!([{"op": "add", "path": "/spec/items/0/theirs", "value": true}]),
    )
    .await;
    set.sync(&objects(2)).await;
    assert_eq!(
        site.get(&kind, "w").await["spec"]["items"],
        json!([{"ours": 2, "theirs": true}])
    );
}

#[tokio::test]
async fn mutation_ignore_creates_and_never_updates() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    let objects = |value| {
        let settings = annotated(
            site.config_map("settings", value),
            "client.lifecycle.config.k8s.io/mutation",
            "ignore",
        );
        [settings, site.config_map("canary", "1")]
    };
    set.sync(&objects("1")).await;
    overwrite(&site, "other", "theirs").await;
    assert_eq!(set.flush(&site).await, ["canary"]);
    assert_eq!(changes(&set.sync(&objects("2")).await), [""; 0]);
    assert_eq!(data(&site).await["value"], "theirs");

    site.server
        .delete("ConfigMap", &site.namespace, "settings")
        .await;
    set.repair().await;
    assert_eq!(data(&site).await["value"], "2");
}

fn autoscaler(site: &Site) -> Value {
    json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler",
           "metadata": {"name": "web", "namespace": site.namespace},
           "spec": {"maxReplicas": 9, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}})
}

#[tokio::test]
async fn replicas_pass_to_an_autoscaler_without_a_dip() {
    for in_release in [true, false] {
        let site = Site::shared().await;
        let replicas = async || site.get("Deployment", "web").await["spec"]["replicas"].take();
        let web = |overlay: Value| {
            let web = merged(
                site.deployment("web", 3),
                &json!({"spec": {"paused": true}}),
            );
            [merged(web, &overlay)]
                .into_iter()
                .chain(in_release.then(|| autoscaler(&site)))
                .collect::<Vec<_>>()
        };
        let mut set = site.open("shop").await;
        set.sync(&web(json!({}))[..1]).await;
        if !in_release {
            site.server.apply(&autoscaler(&site)).await;
        }
        set.sync(&web(json!({"spec": {"replicas": null}}))).await;
        assert_eq!(replicas().await, 3);

        site.edit(
            "autoscaler",
            "Deployment",
            "web",
            &json!({"spec": {"replicas": 5}}),
        )
        .await;
        assert!(set.repair().await.drift.is_empty());
        set.sync(&web(json!({"spec": {"minReadySeconds": 1}})))
            .await;
        assert_eq!(replicas().await, 5);
    }
}

#[tokio::test]
async fn replicas_with_no_autoscaler_are_repaired() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    set.sync(&[site.deployment("web", 0)]).await;
    site.server
        .kubectl()
        .args([
            "scale",
            "deployment/web",
            "--replicas=1",
            "-n",
            &site.namespace,
        ])
        .succeed()
        .await;
    assert_eq!(set.repair().await.drift[0].fields, ["/spec/replicas"]);
}

#[tokio::test]
async fn a_rule_can_pick_list_items_by_key_and_fields_by_their_manager() {
    let site = Site::shared().await;
    let rule = IgnoreRule {
        paths: vec!["/spec/template/spec/containers/[name=main]/image".into()],
        managers: vec!["scaler".into()],
        ..IgnoreRule::default()
    };
    let mut set = site
        .open_with("shop", |policy| policy.ignore = vec![rule])
        .await;
    let web = |containers: &[&str], image: &str| {
        let containers: Vec<_> = containers
            .iter()
            .map(|name| json!({"name": name, "image": image}))
            .collect();
        let spec = json!({"paused": true, "minReadySeconds": 1, "template": {"spec": {"containers": containers}}});
        merged(site.deployment("web", 0), &json!({"spec": spec}))
    };
    set.sync(&[web(&["main"], "first")]).await;
    site.edit(
        "scaler",
        "Deployment",
        "web",
        &json!({"spec": {"minReadySeconds": 9}}),
    )
    .await;

    set.sync(&[web(&["proxy", "main"], "second")]).await;

    let spec = site.get("Deployment", "web").await["spec"].take();
    let containers = &spec["template"]["spec"]["containers"];
    assert_eq!(
        [&containers[0]["image"], &containers[1]["image"]],
        ["second", "first"]
    );
    assert_eq!(spec["minReadySeconds"], 9);
}
