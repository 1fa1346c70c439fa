//! Plays the kubelet for Jobs that take a while, and takes down when each ran.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{history::JobRun, release::Release};
use crate::Cluster;

/// The annotation with the name of the Job whose pod is to fail.
pub(super) const FAILING_JOB: &str = "example.com/failing-job";
const RUNNING_TIME: SignedDuration = SignedDuration::from_millis(1500);
const GLANCE: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(super) struct Jobs {
    /// By the UID of the pod.
    runs: Arc<Mutex<HashMap<String, JobRun>>>,
    _task: AbortOnDropHandle<()>,
}

impl Jobs {
    /// Tends the pods in `namespaces`, of which each stands for a cluster.
    pub(super) fn start(server: &Cluster, namespaces: Vec<String>) -> Self {
        let runs = Arc::<Mutex<HashMap<_, _>>>::default();
        let (server, noted) = (server.clone(), Arc::clone(&runs));
        let task = tokio::spawn(async move {
            loop {
                for (cluster, namespace) in namespaces.iter().enumerate() {
                    for pod in server.list("Pod", namespace).await {
                        if pod["metadata"]["labels"]["job-name"].is_string() {
                            tend(&server, cluster, &pod, &noted).await;
                        }
                    }
                }
                tokio::time::sleep(GLANCE).await;
            }
        });
        Self {
            runs,
            _task: AbortOnDropHandle::new(task),
        }
    }

    /// Oldest first.
    pub(super) fn runs(&self) -> Vec<JobRun> {
        let mut runs: Vec<_> = self.runs.lock().values().cloned().collect();
        runs.sort_by_key(|run| run.started);
        runs
    }
}

async fn tend(
    server: &Cluster,
    cluster: usize,
    pod: &Value,
    runs: &Mutex<HashMap<String, JobRun>>,
) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (uid, now) = (text(&pod["metadata"]["uid"]), Timestamp::now());
    let known = runs.lock().get(&uid).cloned();
    let run = match known {
        None if set_status(server, pod, "Running", json!({"running": {}})).await => JobRun {
            cluster,
            job: text(&pod["metadata"]["labels"]["job-name"]),
            release: Release::of(pod).expect("a Job has its release's commit and image"),
            started: Timestamp::now(),
            finished: None,
            fails: pod["metadata"]["annotations"][FAILING_JOB]
                == pod["metadata"]["labels"]["job-name"],
        },
        Some(run) if run.finished.is_none() && run.started + RUNNING_TIME < now => {
            let phase = if run.fails { "Failed" } else { "Succeeded" };
            let exited = json!({"terminated": {"exitCode": u8::from(run.fails)}});
            let finished = set_status(server, pod, phase, exited).await.then_some(now);
            JobRun { finished, ..run }
        }
        _ => return,
    };
    runs.lock().insert(uid, run);
}

/// Returns whether the pod is still there.
async fn set_status(server: &Cluster, pod: &Value, phase: &str, state: Value) -> bool {
    let container = json!({
        "name": "main", "image": pod["spec"]["containers"][0]["image"], "imageID": "",
        "ready": phase == "Running", "restartCount": 0, "state": state,
    });
    let metadata = &pod["metadata"];
    let patch = json!({
        "metadata": {"uid": metadata["uid"]},
        "status": {"phase": phase, "containerStatuses": [container]},
    });
    let [namespace, name] =
        ["namespace", "name"].map(|it| metadata[it].as_str().unwrap_or_default());
    let call = server.call(
        Method::PATCH,
        &format!("/api/v1/namespaces/{namespace}/pods/{name}/status"),
    );
    call.body("application/merge-patch+json", &patch)
        .send()
        .await
        .code
        == 200
}
