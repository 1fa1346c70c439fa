//! Takes a chart through its life twice: with Helm on one cluster, and with the daemon on another.

mod objects;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use self::objects::{Names, State};
use crate::{Cluster, Daemon, Folder, Launch, Repository, Run, condition, manifest, unique};

/// Two clusters, and the two programs.
#[derive(Debug)]
pub struct HelmTwin {
    lockstep: PathBuf,
    helm: PathBuf,
    of_helm: Cluster,
    of_lockstep: Cluster,
}

/// One chart on its way. Its release, its namespace and its set have one name.
struct Life<'a> {
    twin: &'a HelmTwin,
    name: String,
    repository: Repository,
    config: Folder,
    names: Names,
    /// What Helm's cluster and Lockstep's had after the last step.
    before: [State; 2],
}

impl HelmTwin {
    /// Lockstep renders with the same `helm`.
    pub async fn start(lockstep: &Path, helm: &Path) -> Self {
        let (of_helm, of_lockstep) = tokio::join!(Cluster::shared(0), Cluster::shared(1));
        Self {
            lockstep: lockstep.to_owned(),
            helm: helm.to_owned(),
            of_helm,
            of_lockstep,
        }
    }

    /// Installs the first of `versions`, upgrades to each other one, rolls back by one and upgrades
    /// again. A lone version is upgraded with other values. Returns the first difference.
    pub async fn compare(&self, versions: &[PathBuf]) -> Result<(), String> {
        let mut life = Life {
            twin: self,
            name: unique("twin"),
            repository: Repository::start(),
            config: Folder::create(),
            names: Names::default(),
            before: Default::default(),
        };
        let clusters = [&self.of_helm, &self.of_lockstep];
        let _kubelets = clusters.map(|cluster| cluster.kubelet(&life.name));
        for cluster in clusters {
            cluster.apply(&manifest::namespace(&life.name)).await;
        }
        life.write_cluster();
        life.write_set(None);
        let launch = Launch::new(&self.lockstep).arg("--helm").arg(&self.helm);
        let daemon = launch.arg("--config").arg(life.config.path()).start().await;

        let (mut earlier, mut last) = (None, None);
        let rounds = versions.len().max(2);
        for (round, version) in versions.iter().cycle().take(rounds).enumerate() {
            let revision = life.commit(version, round).await;
            let step = if round == 0 { "install" } else { "upgrade" };
            let status = life.step(step, &daemon, &revision).await?;
            earlier = last.replace((revision, status["source"]["release"].clone()));
        }
        let ((revision, release), (newest, _)) = earlier.zip(last).expect("there were two rounds");
        life.write_set(Some(&release));
        life.step("rollback", &daemon, &revision).await?;
        life.write_set(None);
        life.step("upgrade", &daemon, &newest).await.map(drop)
    }
}

impl Life<'_> {
    fn write_cluster(&self) {
        let kubeconfig = self.twin.of_lockstep.new_admin().kubeconfig_text();
        let reference = json!({"secretRef": {"name": "twin", "key": "value"}});
        let cluster = json!({"kubeconfig": reference, "inventoryNamespace": unique("inventory")});
        let objects = [
            manifest::secret("default", "twin", "value", &kubeconfig),
            manifest::lockstep("TargetCluster", "default", "twin", &cluster),
        ];
        self.config.write("cluster.yaml", manifest::print(&objects));
    }

    fn write_set(&self, pinned: Option<&Value>) {
        let set = json!({
            "source": {"type": "Git", "git": {"url": self.repository.url()}, "interval": "1s"},
            "build": {"path": "chart", "helm": {"valuesFiles": ["twin.yaml"]}},
            "clusters": {"selector": {}},
            "apply": {"namespace": self.name, "wait": false},
        });
        let set = manifest::merged(set, &json!({"pinnedRelease": pinned}));
        let set = manifest::lockstep("RootSyncSet", "default", &self.name, &set);
        self.config.write("set.yaml", manifest::print([&set]));
    }

    async fn commit(&self, chart: &Path, round: usize) -> String {
        let copy = self.repository.work_path().join("chart");
        if copy.exists() {
            self.repository.remove("chart");
        }
        let cp = Run::program("cp").arg("-R").arg(chart);
        cp.arg(copy).succeed().await;
        let values = format!("global: {{twinRound: {round}}}");
        self.repository.write("twin.yaml", values).commit("Release")
    }

    /// Has Helm do `action`, waits for the daemon to be at `revision`, and compares. Returns the status.
    async fn step(
        &mut self,
        action: &str,
        daemon: &Daemon,
        revision: &str,
    ) -> Result<Value, String> {
        let fail = |how: String| format!("after the {action}, {how}");
        let chart = ["./chart", "--values=twin.yaml"].iter();
        let helm = self
            .helm(&[action])
            .args(chart.filter(|_| action != "rollback"));
        // Helm 4 does not otherwise wait for its CRDs before it renders.
        let has_crds = self.repository.work_path().join("chart/crds").exists();
        let helm = helm.args(has_crds.then_some("--wait")).output().await;
        if helm.code != Some(0) {
            return Err(fail(format!("Helm has failed: {}", helm.stderr.trim())));
        }
        let has_ended = |status: &Value| {
            let target = &status["targets"][0];
            let is_ready = condition(status, "Ready")["status"] == "True";
            status["source"]["revision"] == revision
                && (target["phase"] == "Failed" || (is_ready && target["revision"] == revision))
        };
        let status = daemon.wait_for_status(&self.name, has_ended).await;
        if status["targets"][0]["phase"] == "Failed" {
            return Err(fail(format!(
                "Lockstep has failed: {}",
                status["targets"][0]["message"]
            )));
        }

        for part in ["manifest", "hooks"] {
            self.names.add(&self.helm(&["get", part]).succeed().await);
        }
        let template = || {
            let template = self
                .helm(&["template"])
                .args(["./chart", "--values=twin.yaml"]);
            template.arg("--include-crds").succeed()
        };
        let (first, second) = tokio::join!(template(), template());
        self.names.add(&first);
        self.names.note_random(&first, &second);
        let clusters = [&self.twin.of_helm, &self.twin.of_lockstep];
        let [helm, own] = clusters.map(|cluster| State::of(cluster, &self.name, &self.names));
        let now = <[_; 2]>::from(tokio::join!(helm, own));
        objects::compare(&now, &self.before, &self.names).map_err(fail)?;
        self.before = now;
        Ok(status)
    }

    fn helm(&self, command: &[&str]) -> Run {
        let helm = Run::program(&self.twin.helm).env("KUBECONFIG", self.twin.of_helm.kubeconfig());
        let helm = helm.current_dir(self.repository.work_path()).args(command);
        helm.args([&self.name, "--namespace", &self.name])
    }
}
