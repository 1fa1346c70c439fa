//! What new commits, timeouts and people do to a step whose Job is at work.

use lockstep_testbed::{eventually, manifest};
use serde_json::{Value, json};

use super::{job, job_plan, started, uid};
use crate::{
    harness::Fleet,
    rollouts::{command, wait_for_states},
};

/// Waits until the pod of the Job with this UID has a running container, and returns its name.
async fn at_work(fleet: &Fleet, job: &Value) -> String {
    eventually("the Job's container to run", async || {
        let pods = fleet.spokes[0].cluster.list("Pod", &fleet.namespace).await;
        let pod = pods.iter().find(|pod| {
            pod["metadata"]["ownerReferences"][0]["uid"] == *job
                && pod["status"]["phase"] == "Running"
        })?;
        pod["metadata"]["name"].as_str().map(str::to_owned)
    })
    .await
}

async fn let_succeed(fleet: &Fleet, pod: &str) {
    let container = json!({
        "name": "main", "image": "stuck", "imageID": "", "ready": false, "restartCount": 0,
        "state": {"terminated": {"exitCode": 0}},
    });
    let status = json!({"phase": "Succeeded", "containerStatuses": [container]});
    let cluster = &fleet.spokes[0].cluster;
    cluster
        .patch_status("Pod", &fleet.namespace, pod, &status)
        .await;
}

#[tokio::test]
async fn a_job_that_cannot_start_makes_way_for_its_fix() {
    let fleet = Fleet::shared(1).await;
    let _kubelet = fleet.spokes[0].cluster.kubelet(&fleet.namespace);
    let plans = [job_plan(&fleet, "migrate", "BeforeSync", "missing")];
    fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set("shop", &json!({"plans": plans}));
    let daemon = fleet.start().await;
    started(&fleet, "migrate", None).await;

    let mended = job(&fleet, "migrate-v2", "ok").to_string();
    let revision = fleet
        .repository
        .write("ops/migrate/job.yaml", mended)
        .commit("Mend the image");

    daemon.wait_until_ready("shop", &revision).await;
    assert_eq!(uid(&fleet, "migrate").await, None);
}

#[tokio::test]
async fn a_running_job_outlasts_new_commits_and_its_release_is_applied() {
    let fleet = Fleet::shared(1).await;
    let _kubelet = fleet.spokes[0].cluster.kubelet(&fleet.namespace);
    let plans = [job_plan(&fleet, "migrate", "BeforeSync", "stuck")];
    fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set("shop", &json!({"plans": plans}));
    let daemon = fleet.start().await;
    let first = started(&fleet, "migrate", None).await;
    let pod = at_work(&fleet, &first).await;

    for value in ["2", "3"] {
        let revision = fleet.write_config_map("app", value).commit("Hurry");
        wait_for_states(&daemon, "shop", &revision, &["Applying"]).await;
    }
    assert_eq!(uid(&fleet, "migrate").await.as_ref(), Some(&first));

    let_succeed(&fleet, &pod).await;
    let second = started(&fleet, "migrate", Some(&first)).await;
    assert_eq!(fleet.config_maps(0).await, ["app=1"]);
    let_succeed(&fleet, &at_work(&fleet, &second).await).await;
    fleet.wait_for_value(0, "app", "3").await;
}

#[tokio::test]
async fn the_release_of_a_running_job_is_applied_although_the_next_commit_does_not_build() {
    let fleet = Fleet::shared(1).await;
    let _kubelet = fleet.spokes[0].cluster.kubelet(&fleet.namespace);
    let plans = [job_plan(&fleet, "migrate", "BeforeSync", "stuck")];
    fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set("shop", &json!({"plans": plans}));
    let daemon = fleet.start().await;
    let pod = at_work(&fleet, &started(&fleet, "migrate", None).await).await;
    fleet
        .repository
        .write("app.yaml", "kind: [")
        .commit("Break it");
    let is_broken = |status: &Value| status["targets"][0]["phase"] == "Failed";
    daemon.wait_for_status("shop", is_broken).await;

    let_succeed(&fleet, &pod).await;

    fleet.wait_for_value(0, "app", "1").await;
}

#[tokio::test]
async fn a_timeout_leaves_the_job_which_keeps_the_next_one_waiting_until_it_is_cancelled() {
    let fleet = Fleet::shared(1).await;
    let (cluster, namespace) = (&fleet.spokes[0].cluster, &fleet.namespace);
    let _kubelet = cluster.kubelet(namespace);
    let plans = [job_plan(&fleet, "migrate", "BeforeSync", "stuck")];
    let first = fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set("shop", &json!({"plans": plans, "apply": {"timeout": "5s"}}));
    let daemon = fleet.start().await;
    let running = started(&fleet, "migrate", None).await;
    at_work(&fleet, &running).await;
    wait_for_states(&daemon, "shop", &first, &["Failed PlanFailed"]).await;

    let renamed = job(&fleet, "migrate-v2", "ok");
    fleet
        .repository
        .write("ops/migrate/job.yaml", manifest::print([&renamed]))
        .commit("Name the Job by its version");
    let gave_up = |status: &Value| {
        let message = status["targets"][0]["message"].to_string();
        message.contains("an earlier run of it has not ended")
    };
    daemon.wait_for_status("shop", gave_up).await;
    assert_eq!(uid(&fleet, "migrate").await, Some(running));
    assert_eq!(uid(&fleet, "migrate-v2").await, None);

    command(&fleet, &daemon, &["plan", "cancel"])
        .succeed()
        .await;
    cluster.wait_until_gone("Job", namespace, "migrate").await;
    fleet.write_set("shop", &json!({"plans": plans}));
    let next = fleet.write_config_map("app", "2").commit("Go on");
    daemon.wait_until_ready("shop", &next).await;
}

#[tokio::test]
async fn cancelling_fails_the_run_and_deletes_its_job() {
    let fleet = Fleet::shared(1).await;
    let (cluster, namespace) = (&fleet.spokes[0].cluster, &fleet.namespace);
    let _kubelet = cluster.kubelet(namespace);
    let plans = [job_plan(&fleet, "migrate", "BeforeSync", "stuck")];
    let revision = fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set("shop", &json!({"plans": plans}));
    let daemon = fleet.start().await;
    at_work(&fleet, &started(&fleet, "migrate", None).await).await;

    command(&fleet, &daemon, &["plan", "cancel"])
        .succeed()
        .await;

    let status = wait_for_states(&daemon, "shop", &revision, &["Failed PlanFailed"]).await;
    assert_eq!(
        status["targets"][0]["message"],
        "plan migrate failed: it was cancelled"
    );
    cluster.wait_until_gone("Job", namespace, "migrate").await;
    assert_eq!(fleet.config_maps(0).await, [""; 0]);

    command(&fleet, &daemon, &["sync"]).succeed().await;
    at_work(&fleet, &started(&fleet, "migrate", None).await).await;
    wait_for_states(&daemon, "shop", &revision, &["Applying"]).await;
}

#[tokio::test]
async fn a_job_without_the_plans_label_is_waited_for_and_not_said_to_be_cancellable() {
    let fleet = Fleet::shared(1).await;
    let cluster = &fleet.spokes[0].cluster;
    let _kubelet = cluster.kubelet(&fleet.namespace);
    let earlier = job(&fleet, "migrate", "stuck");
    cluster.apply_as("lockstep-plan", &earlier).await;
    at_work(&fleet, &started(&fleet, "migrate", None).await).await;
    let plans = [job_plan(&fleet, "migrate", "BeforeSync", "ok")];
    fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set("shop", &json!({"plans": plans, "apply": {"timeout": "3s"}}));
    let daemon = fleet.start().await;
    let advises = |it: &Value| it["message"].to_string().contains("delete it to go on");
    daemon.wait_for_target("shop", "spoke-0", advises).await;
}
