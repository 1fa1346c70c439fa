//! Writes the pod status that a kubelet would. No container runs.

use std::time::Duration;

use axum::{Router, routing::get};
use reqwest::Method;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Cluster,
    discovery::{items, text},
    objects::MERGE_PATCH,
};
use crate::{Authority, HttpServer, background::RUNTIME, http};

/// Gives each new pod of a namespace a status, until it is dropped. A word in an image decides:
///
/// | An image contains | A pod that restarts | A pod that runs to its end |
/// |---|---|---|
/// | `missing` | waits in `ImagePullBackOff` | the same |
/// | `crash` | waits in `CrashLoopBackOff` | fails |
/// | `stuck` | runs, and is never ready | runs for ever |
/// | none of them | is ready | succeeds |
#[derive(Debug)]
#[must_use = "it stops when it is dropped"]
pub struct Kubelet {
    _task: AbortOnDropHandle<()>,
}

impl Cluster {
    /// Adds the node `node`, whose containers all have this log.
    pub async fn add_node(&self, log: &'static str) -> HttpServer {
        let node = HttpServer::start_tls(
            Router::new().route("/containerLogs/{*path}", get(log)),
            &Authority::generate(),
        );
        self.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"}}))
            .await;
        let reachable = json!({
            "addresses": [{"type": "InternalIP", "address": node.address().ip()}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": node.address().port()}},
        });
        self.patch_status("Node", "", "node", &reachable).await;
        node
    }

    /// Plays the kubelet for `namespace`, which need not exist yet.
    pub fn kubelet(&self, namespace: &str) -> Kubelet {
        let pods = format!("/api/v1/namespaces/{namespace}/pods");
        Kubelet {
            _task: AbortOnDropHandle::new(RUNTIME.spawn(tend(self.clone(), pods))),
        }
    }
}

/// Errors are left to the next round: pods vanish, and tests stop API servers.
async fn tend(cluster: Cluster, pods: String) {
    loop {
        if let Ok((_, list)) = http::send(cluster.request(Method::GET, &pods)).await {
            let list: Value = serde_json::from_str(&list).unwrap_or_default();
            for pod in
                items(&list["items"]).filter(|pod| pod["status"]["containerStatuses"].is_null())
            {
                let path = format!("{pods}/{}/status", text(&pod["metadata"]["name"]));
                let body =
                    json!({"metadata": {"uid": pod["metadata"]["uid"]}, "status": status(pod)});
                let request = cluster
                    .request(Method::PATCH, &path)
                    .header("content-type", MERGE_PATCH);
                let _ = http::send(request.body(body.to_string())).await;
            }
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

fn status(pod: &Value) -> Value {
    let containers = || items(&pod["spec"]["containers"]);
    let image_has = |word| containers().any(|container| text(&container["image"]).contains(word));
    let ends = pod["spec"]["restartPolicy"] != "Always";
    let since = &pod["metadata"]["creationTimestamp"];
    let waiting = |reason, message| json!({"waiting": {"reason": reason, "message": message}});
    let exited = |reason, code| json!({"terminated": {"reason": reason, "exitCode": code}});
    let running = json!({"running": {"startedAt": since}});

    let (phase, ready, restarts, state) = if image_has("missing") {
        (
            "Pending",
            false,
            0,
            waiting("ImagePullBackOff", "Back-off pulling image"),
        )
    } else if image_has("crash") && ends {
        ("Failed", false, 0, exited("Error", 1))
    } else if image_has("crash") {
        (
            "Running",
            false,
            5,
            waiting("CrashLoopBackOff", "back-off restarting failed container"),
        )
    } else if image_has("stuck") {
        ("Running", false, 0, running)
    } else if ends {
        ("Succeeded", false, 0, exited("Completed", 0))
    } else {
        ("Running", true, 0, running)
    };

    let container_status = |container: &Value| {
        json!({
            "name": container["name"], "image": container["image"], "imageID": "",
            "ready": ready, "restartCount": restarts, "state": state,
        })
    };
    json!({
        "phase": phase,
        "conditions": [
            {"type": "Ready", "status": if ready { "True" } else { "False" }, "lastTransitionTime": since},
        ],
        "containerStatuses": containers().map(container_status).collect::<Vec<_>>(),
    })
}
