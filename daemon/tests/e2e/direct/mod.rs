//! The commands that work without a daemon.

mod apply;
mod delete;
mod diff;
mod flags;
mod fleet_diff;
mod secrets;
mod terminal;
mod waiting;

use lockstep_testbed::{Account, Cluster, Folder, Output, Run, manifest, unique};
use serde_json::Value;

use crate::harness::{claim, ended, lockstep};

/// A person's desk: a folder of manifests, and an account on a cluster with a namespace in it.
struct Desk {
    cluster: Cluster,
    account: Account,
    namespace: String,
    inventory_namespace: String,
    folder: Folder,
}

impl Desk {
    async fn shared() -> Self {
        Self::on(Cluster::shared(0).await).await
    }

    async fn on(cluster: Cluster) -> Self {
        Self {
            account: cluster.new_admin(),
            namespace: cluster.create_namespace("app").await,
            inventory_namespace: unique("inventory"),
            folder: Folder::create(),
            cluster,
        }
    }

    /// Makes these objects all that the folder holds.
    fn write(&self, objects: &[Value]) -> &Self {
        self.folder.write("all.yaml", manifest::print(objects));
        self
    }

    /// The words of `line`, and the flags that lead to this desk's namespaces.
    fn words(&self, line: &str) -> String {
        let (namespace, inventories) = (&self.namespace, &self.inventory_namespace);
        format!("{line} -n {namespace} --inventory-namespace {inventories}")
    }

    /// `program`, in the folder and with the account's kubeconfig.
    fn seat(&self, program: Run) -> Run {
        program
            .current_dir(self.folder.path())
            .env("KUBECONFIG", self.account.kubeconfig())
    }

    fn command(&self, line: &str) -> Run {
        self.seat(lockstep()).args(self.words(line).split(' '))
    }

    /// Runs `lockstep LINE`, which must end with `code`.
    async fn run(&self, line: &str, code: i32) -> Output {
        ended(self.command(line).output().await, code)
    }

    fn config_map(&self, name: &str, value: &str) -> Value {
        manifest::config_map(&self.namespace, name, value)
    }

    fn deployment(&self, image: &str, replicas: u32) -> Value {
        manifest::deployment(&self.namespace, "web", image, replicas)
    }

    async fn get(&self, kind: &str, name: &str) -> Option<Value> {
        self.cluster.get(kind, &self.namespace, name).await
    }

    /// The names of the ConfigMaps in the namespace.
    async fn config_maps(&self) -> Vec<String> {
        let objects = self.cluster.list("ConfigMap", &self.namespace).await;
        let name = |it: &Value| {
            it["metadata"]["name"]
                .as_str()
                .unwrap_or_default()
                .to_owned()
        };
        objects.iter().map(name).collect()
    }
}

#[track_caller]
fn says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}
