//! The daemon on a hub. It watches the whole of one, so each test has its own.

mod approvers;
mod clusters;
mod commands;
mod credentials;
mod dashboard;
mod definitions;
mod generators;
mod identities;
mod inventories;
mod plans;
mod preview;
mod replicas;
mod status;
mod take_over;
mod tenants;

use lockstep_testbed::{
    Account, Cluster, Daemon, Launch, Method, Run, condition, eventually, manifest, unique,
};
use serde_json::{Value, json};

use crate::harness::{BINARY, Fleet, lockstep};

const SET: &str = "RootSyncSet";
const CLUSTER: &str = "TargetCluster";
/// The daemon's own namespace.
const HOME: &str = "default";

/// A hub with the CRDs, and a TargetCluster in [`HOME`] for each spoke of `fleet`.
struct Hub {
    cluster: Cluster,
    /// The daemon's account on the hub.
    account: Account,
    fleet: Fleet,
}

async fn cluster_with_definitions() -> Cluster {
    with_definitions(Cluster::start_bare().await).await
}

async fn with_definitions(cluster: Cluster) -> Cluster {
    let definitions = lockstep().arg("crds").succeed().await;
    let apply = cluster
        .kubectl()
        .args(["apply", "--server-side", "-f", "-"]);
    let output = apply.stdin(definitions).output().await;
    assert_eq!((output.code, output.stderr.as_str()), (Some(0), ""));
    cluster.wait_for_definitions().await;
    cluster
}

impl Hub {
    async fn with_spokes(count: usize) -> Self {
        let (cluster, fleet) = tokio::join!(cluster_with_definitions(), Fleet::shared(count));
        Self::of(cluster, fleet).await
    }

    async fn of(cluster: Cluster, fleet: Fleet) -> Self {
        let hub = Self {
            account: cluster.new_admin(),
            cluster,
            fleet,
        };
        for spoke in &hub.fleet.spokes {
            let kubeconfig = spoke.account.kubeconfig_text();
            hub.add_cluster(HOME, &spoke.name, &kubeconfig, &json!({}))
                .await;
        }
        hub
    }

    /// A TargetCluster, and its Secret as Cluster API makes it.
    async fn add_cluster(&self, namespace: &str, name: &str, kubeconfig: &str, overlay: &Value) {
        let secret_name = format!("{name}-kubeconfig");
        let mut secret = manifest::secret(namespace, &secret_name, "value", kubeconfig);
        secret["type"] = json!("cluster.x-k8s.io/secret");
        self.cluster.apply(&secret).await;
        let spec = json!({
            "kubeconfig": {"secretRef": {"name": secret_name}},
            "inventoryNamespace": self.fleet.inventory_namespace,
        });
        let cluster = manifest::lockstep(CLUSTER, namespace, name, &spec);
        self.cluster
            .apply(&manifest::merged(cluster, overlay))
            .await;
    }

    async fn apply_set(&self, namespace: &str, name: &str, overlay: &Value) {
        let set = manifest::lockstep(SET, namespace, name, &self.fleet.spec(overlay));
        self.cluster.apply(&set).await;
    }

    /// Lets a `group` use these `verbs` on `resources` of Lockstep's in `namespace`. Both are lists with commas.
    async fn allow(&self, group: &str, namespace: &str, verbs: &str, resources: &str) {
        let (name, list) = (unique("role"), |text: &str| {
            json!(text.split(',').collect::<Vec<_>>())
        });
        let object = |kind| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"namespace": namespace, "name": name}});
        let rule = json!({"apiGroups": ["lockstep.dev"], "resources": list(resources), "verbs": list(verbs)});
        let binding = json!({"roleRef": {"kind": "Role", "name": name}, "subjects": [{"kind": "Group", "name": group}]});
        self.cluster
            .apply(&manifest::merged(object("Role"), &json!({"rules": [rule]})))
            .await;
        self.cluster
            .apply(&manifest::merged(object("RoleBinding"), &binding))
            .await;
        let (verb, resource) = (
            verbs.rsplit(',').next().unwrap_or_default(),
            resources.rsplit(',').next().unwrap_or_default(),
        );
        let (resource, part) = resource.split_once('/').unwrap_or((resource, ""));
        let review = json!({"spec": {"groups": [group], "resourceAttributes": {
            "verb": verb, "group": "lockstep.dev", "resource": resource, "subresource": part, "namespace": namespace,
        }}});
        let ask = || {
            self.cluster.call(
                Method::POST,
                "/apis/authorization.k8s.io/v1/subjectaccessreviews",
            )
        };
        eventually("the binding to take effect", async || {
            ask().json(&review).succeed().await["status"]["allowed"] == true
        })
        .await;
    }

    /// A replica that takes part in the election.
    fn replica(&self) -> Launch {
        Launch::new(BINARY)
            .arg("--hub")
            .env("KUBECONFIG", self.account.kubeconfig())
    }

    /// A daemon that an overloaded machine cannot cost its lease.
    fn launch(&self) -> Launch {
        self.replica().arg("--no-leader-election")
    }

    async fn start(&self) -> Daemon {
        self.launch().start().await
    }

    /// A command of a person with access to the hub.
    fn command(&self, arguments: &[&str]) -> Run {
        lockstep()
            .args(arguments)
            .env("KUBECONFIG", self.cluster.kubeconfig())
    }

    /// Waits until the status of an object is about its newest spec and is as `wanted`.
    async fn status(
        &self,
        kind: &str,
        namespace: &str,
        name: &str,
        wanted: impl Fn(&Value) -> bool,
    ) -> Value {
        let is_wanted = |it: &Value| {
            it["status"]["observedGeneration"] == it["metadata"]["generation"]
                && wanted(&it["status"])
        };
        self.cluster
            .wait_for(kind, namespace, name, is_wanted)
            .await["status"]
            .take()
    }

    /// Waits until a set in [`HOME`] is ready at `revision` on so many clusters.
    async fn ready(&self, name: &str, revision: &str, clusters: usize) -> Value {
        self.status(SET, HOME, name, |status| {
            condition(status, "Ready")["status"] == "True"
                && status["source"]["revision"] == revision
                && status["aggregated"]["total"] == clusters
        })
        .await
    }

    /// Waits until the `Ready` condition has `reason`, and returns its message.
    async fn reason(&self, kind: &str, namespace: &str, name: &str, reason: &str) -> String {
        let has_reason = |status: &Value| condition(status, "Ready")["reason"] == reason;
        let status = self.status(kind, namespace, name, has_reason).await;
        condition(&status, "Ready")["message"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }
}
