//! A hand-over from the real Argo CD.

use std::{env, time::Duration};

use lockstep_testbed::{
    Account, Audit, Cluster, Folder, Port, Process, Repository, Run, condition, eventually,
    manifest,
};
use serde_json::{Value, json};

use super::{SETS, annotated, assert_has, definition, expect, take_over};
use crate::harness::{launch_on, lockstep};

const SHOP: &str = "shop";
const ORDER: [&str; 7] = [
    "prepare", "early", "web", "migrate", "late", "latest", "announce",
];

/// Argo CD's controller serves its metrics on every address, so the test runs itself again where there
/// is only loopback.
#[test]
fn applications_with_hooks_and_waves_are_handed_over_unchanged() {
    const INSIDE: &str = "LOCKSTEP_TEST_HAS_ONLY_LOOPBACK";
    if env::var_os(INSIDE).is_some() {
        return tokio::runtime::Runtime::new()
            .unwrap()
            .block_on(hand_over());
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let inner = Run::program("unshare")
        .args(["-rn", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"])
        .arg(env::current_exe().unwrap())
        .args(["--exact", &name])
        .env(
            "LOCKSTEP_TOOLS",
            lockstep_testbed::tool("argocd").with_file_name(""),
        )
        .env(INSIDE, "1");
    assert_has(&inner.succeed_blocking(), &["1 passed"]);
}

async fn hand_over() {
    let (cluster, repository) = (Cluster::start().await, Repository::start());
    let (argo, ours, _kubelet) = (
        cluster.new_admin(),
        cluster.new_admin(),
        cluster.kubelet(SHOP),
    );
    let _argo_cd = start_argo_cd(&cluster, &argo).await;
    repository.write(
        "apps/shop.yaml",
        application(&repository, SHOP, SHOP).to_string(),
    );
    let first = release(&repository, "1");
    cluster
        .apply(&application(&repository, "root", "apps"))
        .await;
    synced(&cluster, &first).await;
    let audit = cluster.audit();
    synced(&cluster, &release(&repository, "2")).await;
    assert_eq!(order(&audit, &argo), ORDER);

    let (config, before, audit) = (Folder::create(), state(&cluster).await, cluster.audit());
    let import = lockstep()
        .args(["import", "--kubeconfig"])
        .arg(ours.kubeconfig());
    expect(0, import.arg("--out").arg(config.path())).await;
    expect(0, lockstep().arg("validate").arg(config.path())).await;
    let daemon = launch_on(&config).start().await;
    for set in ["root", SHOP] {
        let is_same = |status: &Value| condition(status, "Ready")["reason"] == "Shadow";
        let status = daemon
            .wait_for_status(&format!("{SETS}/{set}"), is_same)
            .await;
        assert_eq!(condition(&status, "ImportOutdated")["status"], "False");
    }
    let refusal = expect(1, take_over(SHOP, &config)).await.stderr;
    assert_has(&refusal, &["is kept by Application argocd/root"]);
    let writes = audit.requests().by_user(ours.user()).writes();
    assert!(writes.is_empty(), "{writes:?}");

    for set in ["root", SHOP, SHOP] {
        expect(0, take_over(set, &config)).await;
    }
    let (shop, audit) = (format!("{SETS}/{SHOP}"), cluster.audit());
    daemon
        .wait_until_ready(&shop, &repository.git(["rev-parse", "HEAD"]))
        .await;
    assert_eq!(state(&cluster).await, before);
    assert!(
        cluster
            .list("Application.argoproj.io", "argocd")
            .await
            .is_empty()
    );

    let third = release(&repository, "3");
    expect(
        0,
        lockstep()
            .args(["sync", SHOP, "--config"])
            .arg(config.path()),
    )
    .await;
    daemon.wait_until_ready(&shop, &third).await;
    assert_eq!(order(&audit, &ours), ORDER);
    let writes = audit
        .requests()
        .by_user(argo.user())
        .in_namespace(SHOP)
        .writes();
    assert!(writes.is_empty(), "{writes:?}");
}

async fn start_argo_cd(cluster: &Cluster, account: &Account) -> impl Sized + use<> {
    for kind in ["Application", "AppProject"] {
        cluster
            .apply(&definition("argoproj.io", "v1alpha1", kind))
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
    let processes: [Process; 3] = [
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
            .args([
                "--metrics-port",
                &more_metrics,
                "-n",
                "argocd",
                "--app-resync",
                "5",
                "--app-resync-jitter",
                "0",
            ])
            .env("KUBECONFIG", account.kubeconfig())
            .env("ARGOCD_FAKE_IN_CLUSTER", "true")
            .spawn(),
    ];
    (processes, ports, folder)
}

fn application(repository: &Repository, name: &str, path: &str) -> Value {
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

/// Commits a release in which every object differs from the last one's.
fn release(repository: &Repository, version: &str) -> String {
    let image = format!("example.com/shop:{version}");
    let job = |name| {
        let pod =
            json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": {"spec": pod}}})
    };
    let in_wave = |object, wave| annotated(object, &json!({"argocd.argoproj.io/sync-wave": wave}));
    let hook = |name, phase| annotated(job(name), &json!({"argocd.argoproj.io/hook": phase}));
    let objects = [
        hook("announce", "PostSync"),
        in_wave(manifest::config_map(SHOP, "latest", version), "10"),
        in_wave(manifest::config_map(SHOP, "late", version), "2"),
        in_wave(hook("migrate", "Sync"), "1"),
        manifest::deployment(SHOP, "web", &image, 1),
        in_wave(manifest::config_map(SHOP, "early", version), "-1"),
        in_wave(hook("prepare", "PreSync"), "5"),
    ];
    repository.write("shop/all.yaml", manifest::print(&objects));
    repository.write(
        "shop/drafts/not-read.yaml",
        manifest::config_map(SHOP, "draft", version).to_string(),
    );
    repository.commit(version)
}

async fn synced(cluster: &Cluster, revision: &str) {
    const KIND: &str = "Application.argoproj.io";
    eventually("Argo CD to sync", async || {
        let application = cluster.get(KIND, "argocd", SHOP).await.unwrap_or_default();
        let operation = &application["status"]["operationState"];
        if operation["phase"] == "Succeeded"
            && operation["syncResult"]["revision"] == revision
            && application["operation"].is_null()
        {
            return Ok(());
        }
        if application["status"]["sync"]["revision"]
            .as_str()
            .is_some_and(|it| it != revision)
        {
            let refresh = annotated(json!({}), &json!({"argocd.argoproj.io/refresh": "normal"}));
            cluster.patch(KIND, "argocd", SHOP, &refresh).await;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Err(application["status"].to_string())
    })
    .await;
}

/// The objects in the order in which `account` first wrote them.
fn order(audit: &Audit, account: &Account) -> Vec<String> {
    let writes = audit
        .requests()
        .by_user(account.user())
        .in_namespace(SHOP)
        .writes();
    let mut names = Vec::new();
    for write in writes
        .iter()
        .filter(|it| it.verb != "delete" && ORDER.contains(&&*it.name))
    {
        if !names.contains(&write.name) {
            names.push(write.name.clone());
        }
    }
    names
}

/// The name, the UID and the pod template of every object.
async fn state(cluster: &Cluster) -> Vec<[Value; 3]> {
    let mut all = Vec::new();
    for kind in ["ConfigMap", "Deployment", "ReplicaSet", "Job"] {
        let objects = cluster.list(kind, SHOP).await;
        all.extend(objects.iter().map(|it| {
            [
                &it["metadata"]["name"],
                &it["metadata"]["uid"],
                &it["spec"]["template"],
            ]
            .map(Value::clone)
        }));
    }
    all
}
