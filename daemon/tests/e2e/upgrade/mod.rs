//! A daemon of this version on a cluster as version 0.1.0 left it.
//!
//! `cluster.json.gz` holds every member and inventory that version 0.1.0 wrote for `sets.yaml`, with
//! `key`, as the API server returned them. Every later version must take it over, so never change
//! these files or `sources`. The folder `lookup` has the same for a chart that keeps a password, and
//! `crds.json.gz` has that version's CRDs.

mod rebuilds;

use std::{
    fmt::Write as _,
    fs,
    path::{Path, PathBuf},
};

use flate2::read::GzDecoder;
use lockstep_testbed::{Account, Cluster, Daemon, Folder, Launch, Run, condition, manifest};
use serde_json::Value;

use crate::harness::BINARY;

/// The ids of the stored releases. Each is a hash of the input digest of its build.
const RELEASES: [(&str, &str); 3] = [
    ("plain", "a85ec5cc844d"),
    ("overlay", "feb6aa77bda9"),
    ("chart", "d42e6f2ec703"),
];
const REVISION: &str = "sha256:08716b379a07b3cbe6ce01a1ada4d44c8c6d1ff1eaaf47b314310676560cd573";
/// One more than an inventory holds without chunks.
const PLAIN_MEMBERS: usize = 501;

/// A cluster as it was left, and a folder with the configuration and the sources.
struct Site {
    cluster: Cluster,
    account: Account,
    folder: Folder,
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/upgrade")
}

fn objects_in(file: &Path) -> Vec<Value> {
    let text = GzDecoder::new(fs::File::open(file).expect("it is there"));
    serde_json::from_reader(text).expect("it is JSON")
}

impl Site {
    async fn restore(case: &Path, sources: &str) -> Self {
        let stored = objects_in(&case.join("cluster.json.gz"));
        let cluster = Cluster::start_bare().await;
        cluster.restore(&stored).await;

        let (folder, account) = (Folder::create(), cluster.new_admin());
        let copy = Run::program("cp").arg("-R").arg(case.join(sources));
        copy.arg(folder.path()).succeed().await;
        let kubeconfig = manifest::secret("default", "eu", "value", &account.kubeconfig_text());
        folder.write("config/secret.yaml", manifest::print([&kubeconfig]));
        folder.write(
            "config/sets.yaml",
            fs::read(case.join("sets.yaml")).expect("it is there"),
        );
        Self {
            cluster,
            account,
            folder,
        }
    }

    async fn start(&self) -> Daemon {
        let launch = Launch::new(BINARY)
            .arg("--config")
            .arg(self.folder.join("config"));
        launch
            .arg("--key-file")
            .arg(fixtures().join("key"))
            .start()
            .await
    }
}

/// The paths at which `new` would fill in something else than `old` does.
fn other_defaults(old: &Value, new: &Value, path: &str) -> Vec<String> {
    let mut found = Vec::new();
    if old["default"] != new["default"] {
        found.push(path.to_owned());
    }
    if old.is_object() {
        for (name, field) in new["properties"].as_object().into_iter().flatten() {
            let path = format!("{path}.{name}");
            found.extend(other_defaults(&old["properties"][name], field, &path));
        }
        for part in ["items", "additionalProperties"] {
            found.extend(other_defaults(&old[part], &new[part], path));
        }
    }
    found
}

/// The CRDs are upgraded while the old daemon runs, which refuses a set with a field that it does not know.
#[test]
fn the_crds_add_no_field_to_what_an_earlier_daemon_reads() {
    let current = lockstep_api::crd::definitions();
    let schema = |crd: &Value| crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone();
    for old in objects_in(&fixtures().join("crds.json.gz")) {
        let mut current = current.iter();
        let new = current.find(|it| it["metadata"]["name"] == old["metadata"]["name"]);
        let found = other_defaults(&schema(&old), &schema(new.unwrap()), "");
        assert_eq!(found, [""; 0]);
    }
}

#[tokio::test]
async fn an_upgraded_daemon_builds_the_same_releases_and_writes_no_member() {
    let site = Site::restore(&fixtures(), "sources").await;
    let Site {
        cluster,
        account,
        folder,
    } = &site;
    folder.write("sources/plain/all.yaml", plain_manifests());

    let audit = cluster.audit();
    let daemon = site.start().await;
    for (set, release) in RELEASES {
        let status = daemon.wait_until_ready(set, REVISION).await;
        assert_eq!(status["source"]["release"], release, "{set}");
    }

    // A repair comes after whatever the start itself set off.
    cluster.delete("ConfigMap", "shop", "app-0").await;
    cluster
        .wait_for("ConfigMap", "shop", "app-0", |_| true)
        .await;
    let writes = audit.requests().by_user(account.user()).writes();
    let members = writes.in_namespace("shop");
    assert_eq!(members.len(), members.named("app-0").len(), "{members:?}");
    // Each inventory gets the mark by which other daemons know of it, once.
    for set in ["chart", "overlay"] {
        let own = writes.named(&format!("lockstep.default.{set}"));
        assert!(own.len() <= 1, "{own:?}");
    }
}

#[tokio::test]
async fn an_upgraded_daemon_keeps_a_charts_password_and_goes_on_with_an_upgrade() {
    let site = Site::restore(&fixtures().join("lookup"), "chart").await;
    let Site {
        cluster,
        account,
        folder,
    } = &site;
    let password = async || cluster.get("Secret", "shop", "login").await.unwrap()["data"].take();
    let (before, audit) = (password().await, cluster.audit());
    let daemon = site.start().await;
    let is_ready = |status: &Value| condition(status, "Ready")["status"] == "True";
    daemon.wait_for_status("shop", is_ready).await;

    cluster.delete("ConfigMap", "shop", "app").await;
    let repaired = cluster.wait_for("ConfigMap", "shop", "app", |_| true).await;
    assert_eq!(repaired["data"]["value"], "1 false");
    let members = audit
        .requests()
        .by_user(account.user())
        .writes()
        .in_namespace("shop");
    assert_eq!(members.len(), members.named("app").len(), "{members:?}");

    folder.write("chart/values.yaml", "new: release");
    let is_upgraded = |it: &Value| it["data"]["value"] == "2 true";
    cluster
        .wait_for("ConfigMap", "shop", "app", is_upgraded)
        .await;
    cluster.wait_until_gone("ConfigMap", "shop", "beta").await;
    assert_eq!(password().await, before);
    assert!(audit.requests().writes().named("installed").is_empty());
}

fn plain_manifests() -> String {
    (0..PLAIN_MEMBERS).fold(String::new(), |mut text, number| {
        let metadata = format!("metadata: {{name: app-{number}}}");
        let object =
            format!("{{apiVersion: v1, kind: ConfigMap, {metadata}, data: {{value: \"1\"}}}}");
        writeln!(text, "---\n{object}").expect("a String takes every write");
        text
    })
}
