//! What the cases start from: a cluster, and a daemon's repository and specs.

use std::{
    path::PathBuf,
    rc::Rc,
    time::{Duration, Instant},
};

use lockstep_testbed::{
    Account, Audit, Cluster, Daemon, Folder, Launch, Repository, Requests, Run, built, condition,
    manifest, unique,
};
use serde_json::{Value, json};

use crate::{
    floor::{self, Floor},
    workload,
};

/// The name of the set in the cases that have only one.
pub const SET: &str = "shop";

const HOOK_SECRET: &str = "bench";
const POLL: Duration = Duration::from_millis(100);
const LONGEST_SYNC: Duration = Duration::from_mins(20);

pub fn lockstep() -> PathBuf {
    built("lockstep")
}

/// A cluster with no controllers, whose work would be timed along with the contenders'.
pub struct Spoke {
    pub cluster: Cluster,
    pub floor: Floor,
    /// Lockstep's.
    pub account: Account,
    /// Where Lockstep's objects go.
    pub namespace: String,
}

impl Spoke {
    pub async fn start() -> Self {
        let cluster = Cluster::start_bare().await;
        let spoke = Self {
            floor: Floor::new(&cluster),
            account: cluster.new_admin(),
            namespace: cluster.create_namespace("lockstep").await,
            cluster,
        };
        // A new server is slow at first, which must not count against whoever goes first.
        spoke.floor_for(workload::APPS).await;
        spoke
    }

    /// The floor's time for so many new apps.
    pub async fn floor_for(&self, apps: usize) -> Duration {
        let namespace = self.cluster.create_namespace("floor").await;
        self.floor.apply(&[namespace], &workload::apps(apps)).await
    }

    /// Lockstep's requests since the mark.
    pub fn requests(&self, audit: &Audit) -> Requests {
        audit.requests().by_user(self.account.user())
    }
}

/// A daemon's repository and specs.
pub struct Site {
    pub repository: Repository,
    /// Without one, the specs are files.
    hub: Option<(Cluster, Account)>,
    folder: Rc<Folder>,
    hooks: reqwest::Client,
}

impl Site {
    pub fn with_files() -> Self {
        let hooks = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        Self {
            repository: Repository::start(),
            hub: None,
            folder: Rc::new(Folder::create()),
            hooks: hooks.build().expect("build an HTTP client"),
        }
    }

    pub async fn with_hub(hub: &Cluster) -> Self {
        let definitions = Run::program(lockstep()).arg("crds").succeed().await;
        hub.apply_yaml(&definitions).await;
        Self {
            hub: Some((hub.clone(), hub.new_admin())),
            ..Self::with_files()
        }
    }

    /// The same daemon's specs, for sets that follow a repository of their own.
    pub fn with_another_repository(&self) -> Self {
        Self {
            repository: Repository::start(),
            hub: self.hub.clone(),
            folder: Rc::clone(&self.folder),
            hooks: self.hooks.clone(),
        }
    }

    /// Adds a TargetCluster with its Secret, and `overlay` merged into its spec.
    pub async fn add_cluster(&self, name: &str, kubeconfig: &str, overlay: &Value) {
        let secret = manifest::secret("default", name, "value", kubeconfig);
        self.add(&secret).await;
        let spec = json!({"kubeconfig": {"secretRef": {"name": name}}});
        let spec = manifest::merged(spec, overlay);
        self.add(&manifest::lockstep("TargetCluster", "default", name, &spec))
            .await;
    }

    pub async fn add_spoke(&self, spoke: &Spoke) {
        let kubeconfig = spoke.account.kubeconfig_text();
        self.add_cluster("spoke", &kubeconfig, &json!({})).await;
    }

    /// Adds a set for every cluster. It does not wait for health, as no controller gives a status.
    pub async fn add_set(&self, name: &str, path: &str, namespace: &str) {
        let spec = json!({
            "source": {"type": "Git", "git": {"url": self.repository.url()}},
            "build": {"path": path},
            "clusters": {"selector": {}},
            "apply": {"namespace": namespace, "wait": false},
        });
        self.add(&manifest::lockstep("RootSyncSet", "default", name, &spec))
            .await;
    }

    /// Writes objects to their files, and returns the revision.
    pub fn commit(&self, objects: &[Value]) -> String {
        for (path, yaml) in objects.iter().map(workload::file) {
            self.repository.write(path, yaml);
        }
        self.repository.commit("Change the apps")
    }

    pub fn launch(&self) -> Launch {
        let launch = Launch::new(lockstep())
            .arg("--hook-listen=127.0.0.1:0")
            .arg("--hook-secret-file")
            .arg(self.folder.write("hook-secret", HOOK_SECRET));
        match &self.hub {
            Some((_, account)) => launch.arg("--hub").env("KUBECONFIG", account.kubeconfig()),
            None => launch.arg("--config").arg(self.folder.join("specs")),
        }
    }

    /// Starts a daemon with one [`SET`] of so many apps. Returns it once they are applied, with
    /// their revision.
    pub async fn run_apps(&self, spoke: &Spoke, apps: usize) -> (Daemon, String) {
        self.add_spoke(spoke).await;
        self.add_set(SET, ".", &spoke.namespace).await;
        let revision = self.commit(&workload::apps(apps));
        let daemon = self.launch().start().await;
        synced(&daemon, SET, &revision, 1).await;
        (daemon, revision)
    }

    /// Sends the daemon a webhook, and returns when that began.
    pub async fn hook(&self, daemon: &Daemon) -> Instant {
        let listening = daemon.wait_for_log("taking webhooks").await;
        let address = listening["address"].as_str().expect("it is logged");
        let request = self.hooks.post(format!("http://{address}/hooks/generic"));
        let began = Instant::now();
        floor::send(request.bearer_auth(HOOK_SECRET)).await;
        began
    }

    async fn add(&self, object: &Value) {
        if let Some((hub, _)) = &self.hub {
            hub.apply(object).await;
        } else {
            let path = format!("specs/{}.yaml", unique("spec"));
            self.folder.write(path, manifest::print([object]));
        }
    }
}

/// Waits until a set is ready at `revision` on so many clusters. Unlike the testbed's own waits,
/// it does not poll more slowly as time passes, so its end can be timed.
pub async fn synced(daemon: &Daemon, set: &str, revision: &str, clusters: usize) {
    let began = Instant::now();
    loop {
        let status = &daemon.set(set).await.unwrap_or_default()["status"];
        let targets = status["targets"].as_array().into_iter().flatten();
        let done = targets.filter(|it| it["phase"] == "Ready" && it["revision"] == revision);
        if done.count() == clusters {
            return;
        }
        let ready = condition(status, "Ready");
        assert!(began.elapsed() < LONGEST_SYNC, "{set} is stuck: {ready}");
        tokio::time::sleep(POLL).await;
    }
}
