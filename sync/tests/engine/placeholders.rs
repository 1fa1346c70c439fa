//! Values that a manifest leaves empty for someone else to fill in.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use lockstep_sync::DriftMode;
use lockstep_testbed::manifest::{self, merged};
use serde_json::{Value, json};

use crate::{
    fixtures::yaml,
    harness::{Site, annotated, changes},
};

/// Has `manager` fill `pointer`, and checks that a repair and a release both leave it.
async fn stays_filled(site: &mut Site, object: &Value, kind: &str, manager: &str, pointer: &str) {
    let name = object["metadata"]["name"].as_str().unwrap();
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
    let filling = json!(STANDARD.encode(site.server.authority()));
    site.reopen().await.sync(std::slice::from_ref(object)).await;
    let patch = json!([{"op": "add", "path": pointer, "value": filling}]);
    site.server
        .patch_as(manager, kind, namespace, name, &patch)
        .await;

    let mut set = site.reopen().await;
    let report = set.sync(std::slice::from_ref(object)).await;
    assert_eq!(
        (changes(&report), report.drift),
        (vec![], vec![]),
        "{object}"
    );
    for note in ["second", "third"] {
        let next = [annotated(object.clone(), "note", note)];
        assert!(
            !set.diff(&next)
                .await
                .concat()
                .contains(pointer.rsplit('/').next().unwrap())
        );
        set.sync(&next).await;
        let live = site.server.get(kind, namespace, name).await.unwrap();
        assert_eq!(live.pointer(pointer), Some(&filling), "{object}");
    }
}

#[tokio::test]
async fn an_injected_bundle_stays_in_a_webhook_a_crd_and_an_atomic_list() {
    for blank in [json!("Cg=="), json!(""), json!(null)] {
        let mut site = Site::shared().await;
        let client =
            json!({"caBundle": blank, "service": {"namespace": site.namespace, "name": "absent"}});
        let webhook = json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": site.namespace},
            "webhooks": [{"name": "idle.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"], "clientConfig": client}],
        });
        let (kind, pointer) = (
            "ValidatingWebhookConfiguration",
            "/webhooks/0/clientConfig/caBundle",
        );
        stays_filled(&mut site, &webhook, kind, "kubectl-patch", pointer).await;

        let mut crd = manifest::crd(&site.group(), "Gadget");
        crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}});
        let pointer = "/spec/conversion/webhook/clientConfig/caBundle";
        stays_filled(
            &mut site,
            &crd,
            "CustomResourceDefinition",
            "cainjector",
            pointer,
        )
        .await;

        site.install(&manifest::crd(&site.group(), "Widget")).await;
        let mut widget = site.widget("w", &json!({"servers": [{"caBundle": blank}]}));
        widget["metadata"]["namespace"] = site.namespace.as_str().into();
        let kind = site.widget_kind();
        stays_filled(
            &mut site,
            &widget,
            &kind,
            "cainjector",
            "/spec/servers/0/caBundle",
        )
        .await;
    }
}

#[tokio::test]
async fn an_issued_certificate_stays() {
    let mut site = Site::shared().await;
    let secret = manifest::secret(&site.namespace, "tls", "tls.crt", "");
    let secret = merged(
        secret,
        &yaml("{type: kubernetes.io/tls, data: {tls.key: ''}}"),
    );
    stays_filled(&mut site, &secret, "Secret", "issuer", "/data/tls.crt").await;
    let trust = site.config_map("trust", "");
    stays_filled(&mut site, &trust, "ConfigMap", "issuer", "/data/value").await;
}

#[tokio::test]
async fn adoption_empties_no_placeholder() {
    let site = Site::shared().await;
    let with = |value| manifest::secret(&site.namespace, "tls", "tls.crt", value);
    let old = site
        .kubectl(&["create", "--field-manager=helm"], &with("issued"))
        .await;
    let mut set = site.open("shop").await;
    set.sync(&[with("")]).await;
    set.sync(&[annotated(with(""), "note", "next")]).await;
    assert_eq!(site.get("Secret", "tls").await["data"], old["data"]);
}

#[tokio::test]
async fn git_can_empty_its_own_value_at_no_extra_cost() {
    let site = Site::shared().await;
    let with = |value| [manifest::secret(&site.namespace, "db", "password", value)];
    let mut set = site.open("shop").await;
    set.sync(&with("old")).await;
    let requests = site.requests(set.sync(&with(""))).await;
    assert_eq!(requests.named("db").len(), 1, "{requests:?}");
    assert_eq!(site.get("Secret", "db").await["data"]["password"], "");
}

#[tokio::test]
async fn an_empty_setting_edited_by_hand_is_drift_and_under_strict_so_is_a_secret() {
    let mut site = Site::shared().await;
    let objects = [
        site.config_map("a", ""),
        manifest::secret(&site.namespace, "a", "value", ""),
    ];
    site.open("shop").await.sync(&objects).await;
    for kind in ["ConfigMap", "Secret"] {
        site.edit(
            "kubectl-edit",
            kind,
            "a",
            &json!({"data": {"value": "aGFuZA=="}}),
        )
        .await;
    }
    let mut set = site.reopen().await;
    assert_eq!(changes(&set.sync(&objects).await), ["configmap/a repaired"]);
    set.edit_policy(|policy| policy.drift = DriftMode::Strict);
    assert_eq!(changes(&set.sync(&objects).await), ["secret/a repaired"]);
}
