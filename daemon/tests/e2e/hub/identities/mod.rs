//! Cloud identities, against moto and stand-ins that have the hub check its own tokens.

mod clusters;
mod keys;
mod sources;

use lockstep_testbed::{Clouds, Cluster, ClusterOptions, Daemon, manifest};
use serde_json::{Value, json};

use super::{Hub, SET, with_definitions};
use crate::harness::Fleet;

const PROVIDERS: [&str; 3] = ["AWS", "GCP", "Azure"];

/// A hub on GKE that all clouds trust, whose machine has an identity that may do everything.
struct Federation {
    hub: Hub,
    clouds: Clouds,
}

impl Federation {
    async fn with_spokes(count: usize) -> Self {
        let options = ClusterOptions {
            controllers: false,
            api_server_flags: vec![format!("--service-account-issuer={}", Clouds::GKE_ISSUER)],
            ..ClusterOptions::default()
        };
        let hub = async { with_definitions(Cluster::start_with(options).await).await };
        let (cluster, fleet, clouds) =
            tokio::join!(hub, Fleet::shared(count), Clouds::start_with_aws());
        clouds.trust(&cluster);
        let hub = Hub::of(cluster, fleet).await;
        Self { hub, clouds }
    }

    /// A namespace with every spoke, and the ServiceAccount `deployer`, which claims to be `principal`.
    async fn add_tenant(&self, namespace: &str, principal: &str) {
        self.hub
            .cluster
            .apply(&manifest::namespace(namespace))
            .await;
        for spoke in &self.hub.fleet.spokes {
            let kubeconfig = spoke.account.kubeconfig_text();
            self.hub
                .add_cluster(namespace, &spoke.name, &kubeconfig, &json!({}))
                .await;
        }
        let annotations = json!({
            "eks.amazonaws.com/role-arn": format!("arn:aws:iam::123456789012:role/{principal}"),
            "iam.gke.io/gcp-service-account": format!("{principal}@shop.iam.gserviceaccount.com"),
            "azure.workload.identity/client-id": principal,
            "azure.workload.identity/tenant-id": "shop",
        });
        self.annotate(namespace, &annotations).await;
    }

    async fn annotate(&self, namespace: &str, annotations: &Value) {
        let metadata =
            json!({"namespace": namespace, "name": "deployer", "annotations": annotations});
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
        self.hub.cluster.apply(&account).await;
    }

    async fn start(&self) -> Daemon {
        self.clouds.lead_daemon(self.hub.launch()).start().await
    }

    /// Waits until a condition of a set has `reason`, and returns its message.
    async fn trouble(&self, namespace: &str, name: &str, reason: &str) -> String {
        let message = |status: &Value| {
            let mut conditions = status["conditions"].as_array()?.iter();
            Some(conditions.find(|it| it["reason"] == reason)?["message"].to_string())
        };
        let status = self
            .hub
            .status(SET, namespace, name, |it| message(it).is_some())
            .await;
        assert_no_token(&status.to_string());
        message(&status).unwrap_or_default()
    }
}

fn deployer(provider: &str) -> Value {
    json!({"provider": provider, "serviceAccountName": "deployer"})
}

/// Neither one of a cloud's, nor one of the hub's.
#[track_caller]
fn assert_no_token(text: &str) {
    let issued = format!("{}-", Clouds::TOKEN_PREFIX);
    assert!(
        !text.contains(&issued) && !text.contains("eyJhbGci"),
        "{text}"
    );
}

#[track_caller]
fn says(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|it| message.contains(it)), "{message}");
}
