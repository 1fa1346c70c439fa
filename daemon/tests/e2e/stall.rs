//! Holds up a sync in the middle of a write, with an admission webhook.

use std::time::Duration;

use axum::Router;
use base64::{Engine, prelude::BASE64_STANDARD};
use lockstep_testbed::{Authority, Fault, HttpServer, eventually, manifest};
use serde_json::json;

use crate::harness::Fleet;

/// Holds up the creation of a test's ConfigMaps on its first spoke, and refuses none.
pub struct Stall {
    webhook: HttpServer,
    /// The number of reviews before it began.
    earlier: usize,
}

impl Stall {
    pub async fn begin(fleet: &Fleet) -> Self {
        let webhook = admission_webhook(fleet, Router::new()).await;
        webhook.set_fault(Some(Fault::Hang));
        Self {
            earlier: webhook.requests().len(),
            webhook,
        }
    }

    pub async fn caught(&self) {
        eventually("a write to be under way", async || {
            self.webhook.requests().len() > self.earlier
        })
        .await;
    }

    pub fn release(&self) {
        self.webhook.set_fault(None);
    }
}

/// Makes the creation of each of a test's ConfigMaps on its first spoke take `time`.
pub async fn slow_down(fleet: &Fleet, time: Duration) -> HttpServer {
    admission_webhook(
        fleet,
        Router::new().fallback(move || tokio::time::sleep(time)),
    )
    .await
}

async fn admission_webhook(fleet: &Fleet, routes: Router) -> HttpServer {
    let (cluster, namespace) = (&fleet.spokes[0].cluster, &fleet.namespace);
    let authority = Authority::generate();
    let server = HttpServer::start_tls(routes, &authority);
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": namespace},
        "webhooks": [{
            "name": "slow.example.com",
            "clientConfig": {"url": server.url(), "caBundle": BASE64_STANDARD.encode(authority.certificate())},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "timeoutSeconds": 30,
        }],
    });
    cluster.apply(&configuration).await;
    eventually("the webhook to be called", async || {
        cluster
            .apply(&manifest::config_map(namespace, "probe", ""))
            .await;
        cluster.delete("ConfigMap", namespace, "probe").await;
        !server.requests().is_empty()
    })
    .await;
    server
}
