//! A hand-over from the real Argo CD.

use std::time::Duration;

use lockstep_testbed::{
    Account, ArgoCd, Audit, Cluster, Folder, Repository, condition, eventually, manifest,
};
use serde_json::{Value, json};

use super::{SETS, annotated, assert_has, expect, take_over};
use crate::harness::{launch_on, lockstep};

const SHOP: &str = "shop";
const ORDER: [&str; 7] = [
    "prepare", "early", "web", "migrate", "late", "latest", "announce",
];

#[test]
fn applications_with_hooks_and_waves_are_handed_over_unchanged() {
    let Some(inner) = ArgoCd::isolated_rerun() else {
        return tokio::runtime::Runtime::new()
            .unwrap()
            .block_on(hand_over());
    };
    let inner = inner.args(["--exact", std::thread::current().name().unwrap()]);
    assert_has(&inner.succeed_blocking(), &["1 passed"]);
}

async fn hand_over() {
    let (cluster, repository) = (Cluster::start().await, Repository::start());
    let (argo, ours, _kubelet) = (
        cluster.new_admin(),
        cluster.new_admin(),
        cluster.kubelet(SHOP),
    );
    let _argo_cd = ArgoCd::start(
        &cluster,
        &argo,
        &["--app-resync=5", "--app-resync-jitter=0"],
    )
    .await;
    repository.write(
        "apps/shop.yaml",
        ArgoCd::application(&repository, SHOP, SHOP).to_string(),
    );
    let first = release(&repository, "1");
    cluster
        .apply(&ArgoCd::application(&repository, "root", "apps"))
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
