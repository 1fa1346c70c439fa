//! The hub, the spokes, the repository, the registry, the metrics and the daemon of the demo.

use std::path::PathBuf;

use futures::future::join_all;
use lockstep_testbed::{
    Cluster, Daemon, Folder, Kubelet, Launch, Registry, Repository, Run, Traffic, built, manifest,
};
use serde_json::json;

/// The namespace that the sets fill.
pub const SHOP: &str = "shop";
/// The tag of the image that is healthy, and answers with errors.
pub const FAULTY: &str = "1.2.0";

/// Each spoke's name and its label `env`.
const SPOKES: [(&str, &str); 3] = [("canary", "canary"), ("eu", "prod"), ("us", "prod")];

pub struct Stage {
    pub daemon: Daemon,
    pub hub: Cluster,
    pub spokes: Vec<Spoke>,
    pub repository: Repository,
    pub registry: Registry,
    traffic: Traffic,
    /// Holds a kubeconfig for each cluster, under the cluster's name.
    pub kubeconfigs: Folder,
}

pub struct Spoke {
    pub name: &'static str,
    pub cluster: Cluster,
    env: &'static str,
    _kubelet: Kubelet,
}

impl Stage {
    pub async fn set_up() -> Self {
        println!(
            "Starting a hub, three spokes, a git server, a registry, Prometheus and Lockstep…"
        );
        let (hub, spokes) = tokio::join!(Cluster::start_bare(), join_all(SPOKES.map(Spoke::start)));
        hub.apply_yaml(&Run::program(lockstep()).arg("crds").succeed().await)
            .await;

        let kubeconfigs = Folder::create();
        kubeconfigs.write("hub", hub.new_admin().kubeconfig_text());
        for Spoke {
            name, cluster, env, ..
        } in &spokes
        {
            let kubeconfig = cluster.new_admin().kubeconfig_text();
            kubeconfigs.write(name, &kubeconfig);
            hub.apply(&manifest::secret("default", name, "value", &kubeconfig))
                .await;
            let spec = json!({"kubeconfig": {"secretRef": {"name": name}}});
            let target = manifest::lockstep("TargetCluster", "default", name, &spec);
            hub.apply(&manifest::merged(
                target,
                &json!({"metadata": {"labels": {"env": env, "region": name}}}),
            ))
            .await;
        }

        let clusters = spokes
            .iter()
            .map(|it| (it.name.to_owned(), it.cluster.clone()));
        let traffic = Traffic::start(clusters.collect(), SHOP, FAULTY).await;
        let repository = Repository::start();
        repository
            .write("shop/shop.yaml", include_str!("shop.yaml"))
            .commit("Open the shop");
        let launch = Launch::new(lockstep())
            .arg("--hub")
            .env("KUBECONFIG", hub.kubeconfig());
        Self {
            daemon: launch.start().await,
            hub,
            spokes,
            repository,
            registry: Registry::start().await,
            traffic,
            kubeconfigs,
        }
    }

    /// Pushes an image with this tag.
    pub async fn ship(&self, tag: &str) {
        self.registry
            .push_image("web", tag, &[&[("version", tag)]])
            .await;
        println!("Pushed the image web:{tag}.");
    }

    /// The manifests of the sets.
    pub fn sets(&self) -> String {
        include_str!("sets.yaml")
            .replace("REPOSITORY", &self.repository.url())
            .replace("IMAGE", &self.registry.image("web"))
            .replace("PROMETHEUS", &self.traffic.prometheus.url())
    }
}

impl Spoke {
    async fn start((name, env): (&'static str, &'static str)) -> Self {
        let cluster = Cluster::start().await;
        Self {
            name,
            env,
            _kubelet: cluster.kubelet(SHOP),
            cluster,
        }
    }
}

/// The binary.
pub fn lockstep() -> PathBuf {
    built("lockstep")
}
