//! Deletions that would take an object of a protected kind along.

use lockstep_sync::{Cluster, Reason};
use lockstep_testbed::manifest::{self, merged};
use serde_json::{Value, json};

use crate::{
    fixtures::{with_spec, workload},
    harness::{Site, assert_says, changes, kept, only_error, options, release, role_and_binding},
    holds::claim,
};

/// Creates `object` as a controller would for `owner`.
async fn create_for(site: &Site, owner: &Value, object: Value) -> Value {
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"],
                           "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]});
    let metadata =
        json!({"metadata": {"namespace": site.namespace, "ownerReferences": [reference]}});
    site.server.apply(&merged(object, &metadata)).await
}

#[tokio::test]
async fn a_stateful_set_is_held_only_if_its_claims_go_with_it() {
    let site = Site::shared().await;
    let stays = [site.config_map("stays", "1")];
    let mut set = site.open("shop").await;
    for (when_deleted, is_held) in [("Retain", false), ("Delete", true)] {
        let policy =
            format!("{{persistentVolumeClaimRetentionPolicy: {{whenDeleted: {when_deleted}}}}}");
        let mut database = with_spec(workload("StatefulSet", "", ""), &policy);
        database["spec"]["volumeClaimTemplates"] = json!([claim("data")]);
        set.sync(&[stays[0].clone(), database]).await;
        let report = set.sync(&stays).await;
        assert_eq!(
            (report.hold.is_some(), site.has("StatefulSet", "web").await),
            (is_held, is_held)
        );
    }
    set.edit_policy(|policy| policy.prune.allow = vec!["PersistentVolumeClaim".parse().unwrap()]);
    assert_eq!(
        changes(&set.sync(&stays).await),
        ["statefulset.apps/web pruned"]
    );
}

#[tokio::test]
async fn an_object_of_any_kind_is_held_for_a_claim_that_it_owns() {
    let site = Site::shared().await;
    let both = site.config_maps(2);
    let mut set = site.open("shop").await;
    set.sync(&both).await;
    create_for(&site, &site.get("ConfigMap", "item-1").await, claim("data")).await;

    let report = set.sync(&both[..1]).await;

    assert_says(kept(&report), &["persistentvolumeclaim/data"]);
}

#[tokio::test]
async fn a_custom_resource_is_held_for_a_claim_that_it_owns_at_any_remove() {
    let site = Site::shared().await;
    site.install(&manifest::crd(&site.group(), "Widget")).await;
    let widgets = ["direct", "indirect", "none"].map(|name| site.widget(name, &json!({})));
    let stays = [site.config_map("stays", "1")];
    let mut set = site.open("shop").await;
    set.sync(&[&widgets[..], &stays].concat()).await;
    let kind = site.widget_kind();
    create_for(&site, &site.get(&kind, "direct").await, claim("near")).await;
    let between = create_for(
        &site,
        &site.get(&kind, "indirect").await,
        workload("StatefulSet", "", ""),
    )
    .await;
    create_for(&site, &between, claim("far")).await;
    create_for(
        &site,
        &site.get(&kind, "none").await,
        site.config_map("scratch", "1"),
    )
    .await;

    let predicted = set.target.preview(&release(&stays)).await.report;
    let report = set.sync(&stays).await;

    assert_eq!(predicted.hold, report.hold);
    let held = &report.hold.as_ref().unwrap().objects;
    assert_eq!(
        held.iter().map(|key| &*key.name).collect::<Vec<_>>(),
        ["direct", "indirect"]
    );
    assert_says(
        &format!("{:?}", report.outcomes),
        &["persistentvolumeclaim/near", "persistentvolumeclaim/far"],
    );
    assert!(!site.has(&kind, "none").await);
    set.approve(&report);
    assert_eq!(changes(&set.sync(&stays).await).len(), 2);
}

#[tokio::test]
async fn a_kind_in_confirm_is_protected_from_its_owner_too() {
    let site = Site::shared().await;
    let stays = [site.config_map("stays", "1")];
    let mut set = site
        .open_with("shop", |policy| {
            policy.prune.confirm = vec!["Secret".parse().unwrap()];
        })
        .await;
    set.sync(&[stays[0].clone(), site.deployment("web", 0)])
        .await;
    let secret = manifest::secret(&site.namespace, "keys", "a", "b");
    create_for(&site, &site.get("Deployment", "web").await, secret).await;
    assert_says(kept(&set.sync(&stays).await), &["approval", "secret/keys"]);
}

#[tokio::test]
async fn recreating_the_owner_of_a_claim_needs_approval() {
    let site = Site::shared().await;
    let immutable = "{size: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: size is immutable}]}}";
    site.install(&site.widget_crd(immutable)).await;
    let mut set = site
        .open_with("shop", |policy| policy.recreate = true)
        .await;
    set.sync(&[site.widget("db", &json!({"size": "s"}))]).await;
    create_for(
        &site,
        &site.get(&site.widget_kind(), "db").await,
        claim("data"),
    )
    .await;

    let report = set
        .try_sync(&[site.widget("db", &json!({"size": "l"}))])
        .await;

    assert_says(&only_error(&report, Reason::Immutable), &["needs approval"]);
}

#[tokio::test]
async fn a_custom_resource_is_held_where_no_account_may_look_for_its_claims() {
    let mut site = Site::shared().await;
    site.install(&manifest::crd(&site.group(), "Widget")).await;
    let account = site.server.service_account(&site.namespace, "narrow").await;
    let [mut role, binding] = role_and_binding("narrow", &["*"]);
    role["rules"][0]["apiGroups"] = json!(["*"]);
    role["rules"][0]["resources"] = json!(["deployments", "secrets", "widgets"]);
    for object in [role, binding] {
        site.kubectl(&["create"], &object).await;
    }
    site.server
        .wait_until_allowed(account.user(), "create", "secrets", &site.namespace)
        .await;
    site.cluster = Cluster::new(options(account.kubeconfig(), &site.namespace).await);
    let mut set = site.open("shop").await;
    let all = [
        site.deployment("stays", 0),
        site.deployment("goes", 0),
        site.widget("db", &json!({})),
    ];
    set.sync(&all).await;

    let report = set.sync(&all[..1]).await;

    assert_eq!(changes(&report), ["deployment.apps/goes pruned"]);
    assert_says(kept(&report), &["approval", "may not look"]);
    assert_says(&report.hold.unwrap().to_string(), &["may not list"]);
}

#[tokio::test]
async fn a_prune_looks_for_claims_once_in_each_namespace() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    set.sync(&site.config_maps(4)).await;
    let requests = site.requests(set.sync(&site.config_maps(1))).await;
    assert!(
        requests.resource("persistentvolumeclaims").len() == 1,
        "{requests:?}"
    );
}
