//! `apply --wait`: what counts as ready, what fails early, and what is said about it.

use lockstep_testbed::{Cluster, manifest, unique};
use serde_json::{Value, json};

use super::{Desk, claim, says};
use crate::harness::warning_event;

/// Longer than any test may take, so that what ends the wait is not the clock.
const WAIT: &str = "apply shop -f . --wait --timeout 1h";

fn workload(desk: &Desk, kind: &str, image: &str) -> Value {
    manifest::merged(desk.deployment(image, 1), &json!({"kind": kind}))
}

fn job(image: &str, overlay: &Value) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]});
    let job = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "migrate"},
        "spec": {"backoffLimit": 0, "template": {"spec": pod}},
    });
    manifest::merged(job, overlay)
}

#[tokio::test]
async fn the_usual_kinds_become_ready() {
    let desk = Desk::shared().await;
    let _kubelet = desk.cluster.kubelet(&desk.namespace);
    let named = |kind, name| {
        manifest::merged(
            manifest::deployment(&desk.namespace, name, "app", 2),
            &json!({"kind": kind}),
        )
    };
    let budget = json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"},
        "spec": {"minAvailable": 2, "selector": {"matchLabels": {"app": "web"}}},
    });
    let service = json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"},
        "spec": {"ports": [{"port": 80}]},
    });
    let daemons = manifest::merged(
        named("DaemonSet", "agent"),
        &json!({"spec": {"replicas": null}}),
    );
    let group = format!("{}.example.com", unique("ready"));
    desk.write(&[
        named("Deployment", "web"),
        named("StatefulSet", "db"),
        named("ReplicaSet", "plain"),
        daemons,
        job("migrate", &json!({})),
        budget,
        service,
        manifest::namespace(&unique("extra")),
        manifest::crd(&group, "Widget"),
    ]);

    says(&desk.run(WAIT, 0).await.stderr, &["9 objects ready"]);

    assert_eq!(
        desk.get("Deployment", "web").await.unwrap()["status"]["availableReplicas"],
        2
    );
    assert_eq!(
        desk.get("StatefulSet", "db").await.unwrap()["status"]["readyReplicas"],
        2
    );
    assert_eq!(
        desk.get("Job", "migrate").await.unwrap()["status"]["succeeded"],
        1
    );
    says(&desk.run("get inventories", 0).await.stdout, &["Healthy"]);
}

#[tokio::test]
async fn the_hooks_of_a_chart_run_once_for_each_release_and_again_after_a_failure() {
    let desk = Desk::shared().await;
    let _kubelet = desk.cluster.kubelet(&desk.namespace);
    desk.folder
        .write("Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    let hook = |events| json!({"metadata": {"annotations": {"helm.sh/hook": events}}});
    let write_chart = |image| {
        let objects = [
            desk.config_map("app", image),
            job(image, &hook("pre-install,pre-upgrade")),
            manifest::merged(desk.config_map("installed", "1"), &hook("post-install")),
        ];
        desk.folder
            .write("templates/all.yaml", manifest::print(&objects));
    };
    let migration = async || Some(desk.get("Job", "migrate").await?["metadata"]["uid"].take());

    write_chart("first");
    desk.run("apply shop -f . --dry-run", 0).await;
    desk.run("apply shop -f . -l absent=label", 2).await;
    assert_eq!(migration().await, None);
    desk.run("apply shop -f .", 0).await;
    assert_eq!(desk.config_maps().await, ["app", "installed"]);
    let first = migration().await;
    assert!(!desk.run(WAIT, 0).await.stderr.contains("hooks"));
    assert!(first.is_some() && migration().await == first);

    write_chart("crash");
    says(
        &desk.run(WAIT, 1).await.stderr,
        &["helm:pre-upgrade hooks failed"],
    );
    let failed = migration().await;
    desk.run(WAIT, 1).await;
    assert_ne!(migration().await, failed);
    assert_eq!(
        desk.get("ConfigMap", "app").await.unwrap()["data"]["value"],
        "first"
    );
}

#[tokio::test]
async fn a_hook_that_never_ends_is_a_timeout() {
    // With no kubelet, the Job's pod never runs.
    let desk = Desk::shared().await;
    let hook = json!({"metadata": {"annotations": {"helm.sh/hook": "pre-install"}}});
    let objects = [desk.config_map("app", "1"), job("first", &hook)];
    desk.folder
        .write("Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    desk.folder
        .write("templates/all.yaml", manifest::print(&objects));

    let output = desk.run("apply shop -f . --timeout 2s", 70).await;

    says(&output.stderr, &["helm:pre-install hooks", "timed out"]);
    assert_eq!(desk.get("ConfigMap", "app").await, None);
}

#[tokio::test]
async fn a_signal_ends_the_wait_and_is_no_success() {
    let desk = Desk::shared().await;
    let waiting = desk
        .write(&[desk.deployment("web", 1)])
        .command(WAIT)
        .spawn();
    let has_begun = async || waiting.log().contains("waiting for 1 object");
    lockstep_testbed::eventually("the wait to begin", has_begun).await;

    waiting.terminate();

    assert_eq!(waiting.exited().await.code(), Some(1));
    says(&waiting.log(), &["interrupted"]);
    says(&desk.run("get inventories", 0).await.stdout, &["Applied"]);
}

#[tokio::test]
async fn a_crash_loop_or_a_missing_image_fails_early() {
    let fails = async |object: fn(&Desk) -> Value, cause| {
        let desk = Desk::shared().await;
        let _kubelet = desk.cluster.kubelet(&desk.namespace);
        says(
            &desk.write(&[object(&desk)]).run(WAIT, 1).await.stderr,
            &["has failed", "container main", cause],
        );
        says(
            &desk.run("get inventory shop", 0).await.stdout,
            &["Failed", cause],
        );
    };
    tokio::join!(
        fails(
            |desk| workload(desk, "Deployment", "missing:1"),
            "cannot get the image missing:1"
        ),
        fails(
            |desk| workload(desk, "StatefulSet", "crash"),
            "CrashLoopBackOff"
        ),
        fails(
            |desk| workload(desk, "ReplicaSet", "crash"),
            "CrashLoopBackOff"
        ),
        fails(|_| job("missing", &json!({})), "ImagePullBackOff"),
    );
}

#[tokio::test]
async fn the_crashing_pods_of_the_release_before_do_not_fail_the_next() {
    let desk = Desk::shared().await;
    let _kubelet = desk.cluster.kubelet(&desk.namespace);
    desk.write(&[desk.deployment("crash", 1)])
        .run(WAIT, 1)
        .await;

    // While the new pod is not ready, the old one stays.
    desk.write(&[desk.deployment("stuck", 1)])
        .run("apply shop -f . --wait --timeout 3s", 70)
        .await;
    let seen =
        |it: &Value| it["status"]["observedGeneration"] == 2 && it["status"]["replicas"] == 2;
    desk.cluster
        .wait_for("Deployment", &desk.namespace, "web", seen)
        .await;
    says(
        &desk.run("get inventory shop", 0).await.stdout,
        &["Progressing"],
    );

    desk.write(&[desk.deployment("mended", 1)])
        .run(WAIT, 0)
        .await;
}

#[tokio::test]
async fn a_timeout_tells_the_state_the_events_and_the_log() {
    // A cluster of its own, as a node would get the pods of other tests' DaemonSets.
    let desk = Desk::on(Cluster::start().await).await;
    let (cluster, namespace) = (&desk.cluster, &desk.namespace);
    let _node = cluster
        .add_node("starting\ncannot sign in with correct-horse\x1b[2J\n")
        .await;
    let _kubelet = cluster.kubelet(namespace);
    let on_node = json!({"spec": {"template": {"spec": {"nodeName": "node"}}}});
    let secret = manifest::secret(namespace, "db", "password", "correct-horse");
    desk.write(&[
        manifest::merged(desk.deployment("stuck", 1), &on_node),
        secret,
    ]);
    desk.run("apply shop -f .", 0).await;
    let running = async || {
        cluster
            .list("Pod", namespace)
            .await
            .pop()
            .filter(|it| it["status"]["phase"] == "Running")
    };
    let pod = lockstep_testbed::eventually("the pod to run", running).await;
    cluster
        .wait_for("Deployment", namespace, "web", |it| {
            it["status"]["updatedReplicas"] == 1
        })
        .await;
    cluster
        .apply(&warning_event(
            &pod,
            "Unhealthy",
            "probe with correct-horse got 503",
        ))
        .await;

    let told = desk
        .run("apply shop -f . --wait --timeout 1s", 70)
        .await
        .stderr;

    let pod = pod["metadata"]["name"].as_str().unwrap();
    let expected = format!(
        "error: deployment.apps/web in {namespace} is not ready: 0 of 1 pods are ready
  pod {pod}: container main runs and is not ready
  event on pod/{pod}: Unhealthy: probe with *** got 503
  log of container main in pod {pod}:
    starting
    cannot sign in with *** [2J
error: timed out after 1s, with 1 object not ready
"
    );
    assert!(told.ends_with(&expected), "{told}");
}

#[tokio::test]
async fn a_claim_that_waits_for_its_consumer_holds_up_nothing() {
    let desk = Desk::shared().await;
    let class = |mode: &str| {
        json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": unique("class")},
            "provisioner": "example.com/disks", "volumeBindingMode": mode,
        })
    };
    let of_class = |name, class: &Value| claim(name, class["metadata"]["name"].as_str().unwrap());
    let needing = |name| {
        let claim = format!(
            "/namespaces/{}/PersistentVolumeClaim/{name}",
            desk.namespace
        );
        let annotations = json!({"config.kubernetes.io/depends-on": claim});
        manifest::merged(
            desk.config_map(name, "1"),
            &json!({"metadata": {"annotations": annotations}}),
        )
    };
    let (lazy, eager) = (class("WaitForFirstConsumer"), class("Immediate"));
    let mut objects = vec![of_class("lazy", &lazy), lazy, needing("lazy")];
    desk.write(&objects).run(WAIT, 0).await;

    objects.extend([of_class("eager", &eager), eager, needing("eager")]);
    let late = desk
        .write(&objects)
        .run("apply shop -f . --timeout 2s", 70)
        .await;
    says(&late.stderr, &["persistentvolumeclaim/eager", "not bound"]);
    assert_eq!(desk.config_maps().await, ["lazy"]);
}

#[tokio::test]
async fn a_job_that_its_ttl_removed_keeps_its_result_and_does_not_run_again() {
    let keeps = async |image, code| {
        let desk = Desk::shared().await;
        let _kubelet = desk.cluster.kubelet(&desk.namespace);
        let job = job(image, &json!({"spec": {"ttlSecondsAfterFinished": 0}}));
        desk.write(std::slice::from_ref(&job)).run(WAIT, code).await;
        desk.cluster
            .wait_until_gone("Job", &desk.namespace, "migrate")
            .await;

        let audit = desk.cluster.audit();
        let again = desk
            .write(&[job, desk.config_map("new", "1")])
            .run(WAIT, code)
            .await;
        let writes = audit
            .requests()
            .by_user(desk.account.user())
            .resource("jobs")
            .writes();
        assert!(writes.is_empty(), "{writes:?}");
        again.stderr
    };
    let (_, failed) = tokio::join!(keeps("migrate", 0), keeps("crash", 1));
    says(&failed, &["has been removed since: BackoffLimitExceeded"]);
}
