//! Single values, a chart's tests, and delete hooks from the command line.

use lockstep_testbed::manifest;
use serde_json::json;

use super::{hook, map};
use crate::{
    harness::{self, Fleet},
    plans::job,
    rollouts::wait_for_states,
};

#[tokio::test]
async fn a_target_path_sets_one_value_above_all_others() {
    let fleet = Fleet::shared(1).await;
    let first = fleet.commit_chart(&[&map("app", "{{ .Values.db.user }} {{ .Values.db.word }}")]);
    let secret = manifest::secret("default", "db", "password", "a,b=c");
    fleet
        .config
        .write("secret.yaml", manifest::print([&secret]));
    let from = json!({"secretRef": {"name": "db", "key": "password"}, "targetPath": "db.word"});
    let helm = json!({"valuesFrom": [from], "values": {"db": {"user": "shop", "word": "inline"}}});
    fleet.write_set("shop", &json!({"build": {"helm": helm}}));
    fleet.start().await.wait_until_ready("shop", &first).await;
    assert_eq!(fleet.config_maps(0).await, ["app=shop a,b=c"]);
}

#[tokio::test]
async fn a_failed_test_rolls_its_release_back() {
    let fleet = Fleet::shared(1).await;
    let _kubelet = fleet.spokes[0].cluster.kubelet(&fleet.namespace);
    let commit = |image| {
        let container = json!({"name": "main", "image": image});
        let spec = json!({"restartPolicy": "Never", "containers": [container]});
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": spec});
        let test = manifest::print([&harness::hook(pod, "test")]);
        fleet.commit_chart(&[&map("app", image), &test])
    };
    let good = commit("good");
    let (helm, rollout) = (json!({"runTests": true}), json!({"onFailure": "Rollback"}));
    fleet.write_set(
        "shop",
        &json!({"build": {"helm": helm}, "rollout": rollout}),
    );
    let daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &good).await;
    assert!(fleet.uid("Pod", "probe").await.is_some());

    wait_for_states(&daemon, "shop", &commit("crash"), &["Failed RolledBack"]).await;
    fleet.wait_for_value(0, "app", "good").await;
}

#[tokio::test]
async fn delete_runs_the_hooks_of_the_last_release_and_stops_for_one_that_fails() {
    let fleet = Fleet::shared(1).await;
    let _kubelet = fleet.spokes[0].cluster.kubelet(&fleet.namespace);
    let apply = async |image| {
        let backup = manifest::print([&harness::hook(job(&fleet, "backup", image), "pre-delete")]);
        fleet.commit_chart(&[&map("app", "1"), &backup, &hook("after", "post-delete")]);
        fleet.command("apply shop -f .", 0).await;
    };
    apply("crash").await;
    let refusal = fleet.command("delete shop", 1).await.stderr;
    assert!(
        refusal.contains("helm:pre-delete hooks failed"),
        "{refusal}"
    );
    assert_eq!(fleet.config_maps(0).await, ["app=1"]);
    fleet.command("delete shop --no-hooks", 0).await;
    assert_eq!(fleet.config_maps(0).await, [""; 0]);

    apply("good").await;
    fleet.command("delete shop", 0).await;
    assert_eq!(fleet.config_maps(0).await, ["after=ran"]);
}
