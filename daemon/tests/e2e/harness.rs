//! What an end-to-end test starts from: clusters, a repository and a configuration folder.

use futures::future::join_all;
use lockstep_testbed::{
    Account, Cluster, Daemon, Folder, Launch, Output, Repository, Run, manifest, unique,
};
use serde_json::{Value, json};

/// The binary under test.
pub const BINARY: &str = env!("CARGO_BIN_EXE_lockstep");

/// The binary, for a command that runs to its end.
pub fn lockstep() -> Run {
    Run::program(BINARY)
}

/// A PersistentVolumeClaim that names no namespace.
pub fn claim(name: &str, class: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name},
        "spec": {
            "storageClassName": class,
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Gi"}},
        },
    })
}

/// `object` as a Helm hook for these events.
pub fn hook(object: Value, events: &str) -> Value {
    let annotations = json!({"helm.sh/hook": events});
    manifest::merged(object, &json!({"metadata": {"annotations": annotations}}))
}

/// A warning about a live `object`, as a controller or a kubelet would record it.
pub fn warning_event(object: &Value, reason: &str, message: &str) -> Value {
    let metadata = &object["metadata"];
    let namespace = &metadata["namespace"];
    json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"namespace": namespace, "name": unique("event")},
        "involvedObject": {
            // The items of a list come without their kind.
            "kind": object["kind"].as_str().unwrap_or("Pod"),
            "namespace": namespace,
            "name": metadata["name"],
            "uid": metadata["uid"],
        },
        "type": "Warning",
        "reason": reason,
        "message": message,
    })
}

/// One test's share of some clusters, with the TargetClusters for them in `config`.
pub struct Fleet {
    pub spokes: Vec<Spoke>,
    /// Exists on every cluster, for this test's objects.
    pub namespace: String,
    /// The daemon creates it on every cluster, for this test's inventories.
    pub inventory_namespace: String,
    pub repository: Repository,
    pub config: Folder,
}

/// A cluster of a [`Fleet`].
pub struct Spoke {
    /// The name of its TargetCluster: `spoke-0`, `spoke-1` and so on.
    pub name: String,
    pub cluster: Cluster,
    /// The daemon's account there, which no other test uses.
    pub account: Account,
}

impl Fleet {
    /// On the first `size` of the shared clusters.
    pub async fn shared(size: usize) -> Self {
        Self::on(join_all((0..size).map(Cluster::shared)).await).await
    }

    pub async fn on(clusters: Vec<Cluster>) -> Self {
        let spoke = |(index, cluster): (usize, Cluster)| Spoke {
            name: format!("spoke-{index}"),
            account: cluster.new_admin(),
            cluster,
        };
        let fleet = Self {
            spokes: clusters.into_iter().enumerate().map(spoke).collect(),
            namespace: unique("app"),
            inventory_namespace: unique("inventory"),
            repository: Repository::start(),
            config: Folder::create(),
        };
        for spoke in &fleet.spokes {
            spoke
                .cluster
                .apply(&manifest::namespace(&fleet.namespace))
                .await;
            fleet.write_cluster(spoke, &json!({}));
        }
        fleet
    }

    /// Writes a spoke's Secret and TargetCluster, with `overlay` merged into the latter.
    pub fn write_cluster(&self, spoke: &Spoke, overlay: &Value) {
        let Spoke { name, account, .. } = spoke;
        let spec = json!({
            "kubeconfig": {"secretRef": {"name": name, "key": "value"}},
            "inventoryNamespace": self.inventory_namespace,
        });
        let objects = [
            manifest::secret("default", name, "value", &account.kubeconfig_text()),
            manifest::merged(
                manifest::lockstep("TargetCluster", "default", name, &spec),
                overlay,
            ),
        ];
        self.config
            .write(format!("cluster-{name}.yaml"), manifest::print(&objects));
    }

    /// The spec of a set that polls the repository each second and syncs to every cluster, with
    /// `overlay` merged into it.
    pub fn spec(&self, overlay: &Value) -> Value {
        let spec = json!({
            "source": {"type": "Git", "git": {"url": self.repository.url()}, "interval": "1s"},
            "clusters": {"selector": {}},
            "apply": {"namespace": self.namespace},
        });
        manifest::merged(spec, overlay)
    }

    /// Writes a set with that [`spec`](Self::spec) to `set-NAME.yaml`.
    pub fn write_set(&self, name: &str, overlay: &Value) {
        let set = manifest::lockstep("RootSyncSet", "default", name, &self.spec(overlay));
        self.config
            .write(format!("set-{name}.yaml"), manifest::print([&set]));
    }

    /// The manifest of a ConfigMap in this test's namespace.
    pub fn config_map(&self, name: &str, value: &str) -> String {
        manifest::print([&manifest::config_map(&self.namespace, name, value)])
    }

    /// Writes that manifest to `NAME.yaml` in the repository's working copy.
    pub fn write_config_map(&self, name: &str, value: &str) -> &Repository {
        self.repository
            .write(format!("{name}.yaml"), self.config_map(name, value))
    }

    /// The ConfigMaps of this test on a spoke, as `name=value` in the order of their names.
    pub async fn config_maps(&self, spoke: usize) -> Vec<String> {
        let objects = self.spokes[spoke]
            .cluster
            .list("ConfigMap", &self.namespace)
            .await;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let entry = |it: &Value| {
            format!(
                "{}={}",
                text(&it["metadata"]["name"]),
                text(&it["data"]["value"])
            )
        };
        objects.iter().map(entry).collect()
    }

    /// Waits until a ConfigMap of this test has `value` on a spoke, and returns it.
    pub async fn wait_for_value(&self, spoke: usize, name: &str, value: &str) -> Value {
        let cluster = &self.spokes[spoke].cluster;
        cluster
            .wait_for("ConfigMap", &self.namespace, name, |it| {
                it["data"]["value"] == value
            })
            .await
    }

    /// The UID of an object of this test on the first spoke, if it exists.
    pub async fn uid(&self, kind: &str, name: &str) -> Option<Value> {
        let object = self.spokes[0].cluster.get(kind, &self.namespace, name);
        Some(object.await?["metadata"]["uid"].take())
    }

    /// `lockstep run --config`, to add flags to.
    pub fn launch(&self) -> Launch {
        launch_on(&self.config)
    }

    pub async fn start(&self) -> Daemon {
        self.launch().start().await
    }
}

/// `output`, which must be that of a command that ended with `code`.
#[track_caller]
pub fn ended(output: Output, code: i32) -> Output {
    assert_eq!(
        output.code,
        Some(code),
        "{}{}",
        output.stdout,
        output.stderr
    );
    output
}

/// A daemon on the configuration folder `config`.
pub fn launch_on(config: &Folder) -> Launch {
    Launch::new(BINARY).arg("--config").arg(config.path())
}
