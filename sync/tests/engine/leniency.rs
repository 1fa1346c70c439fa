//! What `kubectl apply` takes and a bare server-side apply does not: nulls, emptied maps, repeats.

use lockstep_sync::Validation;
use serde_json::json;

use crate::{
    fixtures::{container, web, workload, yaml},
    harness::{Site, assert_says},
};

const PROPERTIES: &str = "
    size: {type: string}
    limits: {type: object, properties: {depth: {type: integer}}}
    tags: {type: object, additionalProperties: {type: string}}
    free: {type: object, x-kubernetes-preserve-unknown-fields: true}
    routes:
      type: array
      x-kubernetes-list-type: map
      x-kubernetes-list-map-keys: [name]
      items: {type: object, required: [name], properties: {name: {type: string}, to: {type: string}}}";

#[tokio::test]
async fn nulls_and_emptied_maps_in_a_custom_resource_give_what_kubectl_gives() {
    for validation in [Validation::DryRun, Validation::None] {
        let site = Site::shared().await;
        let twin = site.server.create_namespace("kubectl").await;
        site.install(&site.widget_crd(PROPERTIES)).await;
        let mut set = site
            .open_with("shop", |policy| policy.validation = validation)
            .await;
        for spec in [
            "{size: null, limits: {depth: 5}, tags: {a.io/b: null, c: d}, unknown: null}",
            "{size: s, limits: {}, routes: [{name: a, to: null}]}",
            "{size: null, limits: {depth: 5}}",
            "{limits: {depth: null}, free: {inner: {a: 1}}}",
            "{free: {inner: {}}}",
            "{}",
            "{routes: [{name: a}]}",
            "{routes: []}",
        ] {
            let widget = [site.widget("w", &yaml(spec))];
            let expected = site.kubectl_in(&twin, &["apply"], &widget[0]).await;
            set.diff(&widget).await;
            set.sync(&widget).await;
            assert_eq!(
                site.get(&site.widget_kind(), "w").await["spec"],
                expected["spec"],
                "{spec}"
            );
            assert!(site.requests(set.sync(&widget)).await.writes().is_empty());
        }
    }
}

#[tokio::test]
async fn a_null_that_a_custom_resource_may_have_stays() {
    let site = Site::shared().await;
    site.install(&site.widget_crd(PROPERTIES)).await;
    let widget = site.widget("w", &yaml("{size: null, free: {size: null}}"));
    site.open("shop").await.sync(&[widget]).await;
    assert_eq!(
        site.get(&site.widget_kind(), "w").await["spec"],
        yaml("{free: {size: null}}")
    );
}

#[tokio::test]
async fn a_null_in_a_workload_is_no_zero() {
    let site = Site::shared().await;
    let twin = site.server.create_namespace("kubectl").await;
    let resources = "resources: {requests: {cpu: 1}, limits: {cpu: null, memory: 1Gi}}";
    let web = workload(
        "Deployment",
        resources,
        "nodeSelector: {pool: null, os: linux}",
    );
    let expected = site.kubectl_in(&twin, &["apply"], &web).await;
    site.open("shop").await.sync(&[web]).await;
    assert_eq!(
        site.get("Deployment", "web").await["spec"],
        expected["spec"]
    );
}

#[tokio::test]
async fn repeats_apply_with_a_warning_and_no_extra_request() {
    let site = Site::shared().await;
    let twin = site.server.create_namespace("kubectl").await;
    let repeats = workload(
        "Deployment",
        "env: [{name: MODE, value: chart}, {name: MODE, value: mine}],
         ports: [{containerPort: 80, name: http}, {containerPort: 80, name: metrics, protocol: TCP},
                 {containerPort: 80, protocol: UDP}]",
        "imagePullSecrets: [{name: a}, {name: b}, {name: a}],
         hostAliases: [{ip: 10.0.0.1, hostnames: [a]}, {ip: 10.0.0.1, hostnames: [b]}]",
    );
    let under_kubectl = site.kubectl_in(&twin, &["apply"], &repeats).await;
    let mut set = site.open("shop").await;
    set.sync(&[web("")]).await;
    // A status that its controller writes meanwhile would cost a second try.
    set.until_ready().await;

    let mut warnings = Vec::new();
    let sync = async { warnings = set.sync(std::slice::from_ref(&repeats)).await.warnings };
    assert_eq!(site.requests(sync).await.resource("deployments").len(), 1);

    let live = site.get("Deployment", "web").await;
    let pod = &live["spec"]["template"]["spec"];
    assert_eq!(
        container(&live)["env"],
        json!([container(&under_kubectl)["env"][1]])
    );
    assert_eq!(
        container(&live)["ports"],
        container(&under_kubectl)["ports"]
    );
    assert_eq!(pod["imagePullSecrets"], yaml("[{name: a}, {name: b}]"));
    assert_eq!(
        pod["hostAliases"],
        yaml("[{ip: 10.0.0.1, hostnames: [a, b]}]")
    );
    assert_says(
        &format!("{warnings:?}"),
        &["variable MODE", "port 80", "pull secret", "10.0.0.1"],
    );
    assert!(site.requests(set.sync(&[repeats])).await.is_empty());
}

#[tokio::test]
async fn a_workload_that_kubectl_stored_with_repeats_is_adopted() {
    let site = Site::shared().await;
    let repeats = web("env: [{name: A, value: '1'}, {name: A, value: '2'}],
                       ports: [{containerPort: 80, name: a}, {containerPort: 80, name: b}]");
    let stored = site.kubectl(&["apply"], &repeats).await;
    let mut set = site.open("shop").await;

    set.sync(&[repeats]).await;
    let live = site.get("Deployment", "web").await;
    assert_eq!(container(&live)["env"], yaml("[{name: A, value: '2'}]"));
    assert_eq!(container(&live)["ports"], container(&stored)["ports"]);

    set.sync(&[web("")]).await;
    let live = site.get("Deployment", "web").await;
    assert_eq!(
        (&container(&live)["env"], &container(&live)["ports"]),
        (&json!(null), &json!(null))
    );
}
