//! Other tools' annotations that say not to apply an object, or not always.

use lockstep_sync::{Action, Reason};
use serde_json::json;

use crate::harness::{Site, annotated, assert_says, only_error};

#[tokio::test]
async fn an_object_to_leave_alone_is_not_created_and_a_member_is_let_go() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    for (number, (name, value)) in [
        ("argocd.argoproj.io/hook", "Skip"),
        ("kustomize.toolkit.fluxcd.io/ssa", "Ignore"),
        ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
        ("configmanagement.gke.io/managed", "disabled"),
        ("helm.sh/hook", "pre-delete,test"),
    ]
    .into_iter()
    .enumerate()
    {
        let (member, marked) = (format!("member-{number}"), |it| annotated(it, name, value));
        set.sync(&[site.config_map("app", "1"), site.config_map(&member, "1")])
            .await;

        let release = [
            site.config_map("app", "2"),
            marked(site.config_map(&member, "2")),
            marked(site.config_map("absent", "2")),
        ];
        let report = set.sync(&release).await;

        assert_eq!(report.count(Action::Released), 1, "{name}");
        assert_eq!(site.get("ConfigMap", &member).await["data"]["value"], "1");
        assert_eq!(
            site.server
                .get("ConfigMap", &site.namespace, "absent")
                .await,
            None
        );
    }
}

#[tokio::test]
async fn an_object_for_if_it_is_not_present_is_created_and_never_updated() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    for value in ["1", "2"] {
        let object = site.config_map("seed", value);
        set.sync(&[annotated(
            object,
            "kustomize.toolkit.fluxcd.io/ssa",
            "IfNotPresent",
        )])
        .await;
        assert_eq!(
            site.get("ConfigMap", "seed").await["data"],
            json!({"value": "1"})
        );
    }
}

#[tokio::test]
async fn a_namespace_selector_refuses_the_release_by_name() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    let name = "configmanagement.gke.io/namespace-selector";
    let report = set
        .try_sync(&[annotated(site.config_map("app", "1"), name, "tenants")])
        .await;

    assert_says(&only_error(&report, Reason::Invalid), &[name]);
    assert_eq!(
        site.server.get("ConfigMap", &site.namespace, "app").await,
        None
    );
}
