//! The real Argo CD: its application controller, its repository server and Redis.

use std::env;

use serde_json::{Value, json};

use crate::{Account, Cluster, Folder, Port, Process, Repository, Run, manifest, tool};

const ISOLATED: &str = "LOCKSTEP_TEST_HAS_ONLY_LOOPBACK";

/// A running Argo CD, with its Applications in the namespace `argocd`. It is killed when dropped.
#[derive(Debug)]
pub struct ArgoCd {
    /// Redis, the repository server and the controller.
    pub processes: [Process; 3],
    _ports: [Port; 4],
    _folder: Folder,
}

impl ArgoCd {
    /// The controller serves its metrics on every address, so it may start only where there is nothing
    /// but loopback. This is the present program in such a network, unless it runs in one already.
    pub fn isolated_rerun() -> Option<Run> {
        env::var_os(ISOLATED).is_none().then(|| {
            Run::program("unshare")
                .args(["-rn", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"])
                .arg(env::current_exe().expect("find this program"))
                .env("LOCKSTEP_TOOLS", tool("argocd").with_file_name(""))
                .env(ISOLATED, "1")
        })
    }

    /// Starts it as `account`, with more `flags` for its controller.
    pub async fn start(cluster: &Cluster, account: &Account, flags: &[&str]) -> Self {
        assert!(env::var_os(ISOLATED).is_some(), "use `isolated_rerun`");
        for kind in ["Application", "AppProject"] {
            cluster
                .apply(&manifest::schemaless_crd("argoproj.io", "v1alpha1", kind))
                .await;
        }
        cluster.wait_for_definitions().await;
        cluster.apply_yaml("
{apiVersion: v1, kind: Namespace, metadata: {name: argocd}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, namespace: argocd, labels: {app.kubernetes.io/part-of: argocd}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: argocd-secret, namespace: argocd}, stringData: {server.secretkey: test}}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default, namespace: argocd}
spec:
  sourceRepos: ['*']
  destinations: [{server: '*', namespace: '*'}]
  clusterResourceWhitelist: [{group: '*', kind: '*'}]
").await;
        let (folder, ports) = (Folder::create(), [(); 4].map(|()| Port::claim()));
        let [redis, repositories, metrics, more_metrics] =
            ports.each_ref().map(|it| it.number().to_string());
        let part = |name| {
            let run = Run::tool("argocd")
                .env("ARGOCD_BINARY_NAME", name)
                .env("TMPDIR", folder.path());
            run.args(["--redis", &format!("127.0.0.1:{redis}")])
        };
        let processes = [
            Run::tool("redis-server")
                .args(["--bind", "127.0.0.1", "--save", "", "--port", &redis])
                .spawn(),
            part("argocd-repo-server")
                .args([
                    "--address",
                    "127.0.0.1",
                    "--port",
                    &repositories,
                    "--disable-tls",
                ])
                .args(["--metrics-address", "127.0.0.1", "--metrics-port", &metrics])
                .env("ARGOCD_GPG_ENABLED", "false")
                .env("ARGOCD_PLUGINSOCKFILEPATH", folder.path())
                .spawn(),
            part("argocd-application-controller")
                .args([
                    "--repo-server",
                    &format!("127.0.0.1:{repositories}"),
                    "--repo-server-plaintext",
                ])
                .args(["--metrics-port", &more_metrics, "-n", "argocd"])
                .args(flags)
                .env("KUBECONFIG", account.kubeconfig())
                .env("ARGOCD_FAKE_IN_CLUSTER", "true")
                // Its default of 50 requests a second is for a cluster that it shares.
                .env("ARGOCD_K8S_CLIENT_QPS", "1000")
                .spawn(),
        ];
        Self {
            processes,
            _ports: ports,
            _folder: folder,
        }
    }

    /// An Application that syncs `path` by itself, to the namespace `name`.
    pub fn application(repository: &Repository, name: &str, path: &str) -> Value {
        json!({
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Application",
            "metadata": {"name": name, "namespace": "argocd", "finalizers": ["resources-finalizer.argocd.argoproj.io"]},
            "spec": {
                "project": "default",
                "source": {"repoURL": repository.url(), "targetRevision": "main", "path": path},
                "destination": {"server": "https://kubernetes.default.svc", "namespace": name},
                "syncPolicy": {"automated": {"prune": true, "selfHeal": true}, "syncOptions": ["CreateNamespace=true"]},
            },
        })
    }
}
