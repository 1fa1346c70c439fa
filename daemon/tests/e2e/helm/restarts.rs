//! A chart's release that has to be rendered again: after a restart, or for a rollback.

use lockstep_testbed::{Daemon, condition, manifest};
use serde_json::{Value, json};

use super::{LOGIN, REVISION, hook, map};
use crate::{
    harness::{self, Fleet},
    plans::{job, started},
    rollouts::wait_for_states,
};

/// The checksum is of another password for as long as `lookup` finds none.
const CHECKSUM: &str = "{{ include `login` . | sha256sum }}";

async fn edit(fleet: &Fleet, name: &str) {
    let patch = json!({"data": {"value": "edited"}});
    let cluster = &fleet.spokes[0].cluster;
    cluster
        .patch("ConfigMap", &fleet.namespace, name, &patch)
        .await;
}

async fn until_not_reproducible(daemon: &Daemon) {
    let is_reported = |status: &Value| condition(status, "Drifted")["reason"] == "NotReproducible";
    daemon.wait_for_status("shop", is_reported).await;
}

#[tokio::test]
async fn drift_is_repaired_with_the_live_values_and_never_with_new_ones() {
    let fleet = Fleet::shared(1).await;
    let cluster = &fleet.spokes[0].cluster;
    let helper = format!("{{{{ define `login` }}}}{LOGIN}{{{{ end }}}}");
    fleet.repository.write("templates/_login.tpl", helper);
    let templates = [
        "{{ include `login` . }}",
        &map("sum", CHECKSUM),
        &map("app", REVISION),
    ];
    let first = fleet.commit_chart(&templates);
    fleet.write_set("shop", &json!({}));
    let mut daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &first).await;
    let password = fleet.password(0).await;

    let audit = cluster.audit();
    daemon.restart().await;
    daemon.wait_until_ready("shop", &first).await;
    edit(&fleet, "app").await;
    fleet.wait_for_value(0, "app", "1 install").await;
    let writes = audit.requests().writes().in_namespace(&fleet.namespace);
    assert_eq!(writes.len(), writes.named("app").len(), "{writes:?}");
    edit(&fleet, "sum").await;
    let is_repaired = |it: &Value| it["data"]["value"] != "edited";
    cluster
        .wait_for("ConfigMap", &fleet.namespace, "sum", is_repaired)
        .await;
    assert_eq!(fleet.password(0).await, password);

    daemon.terminate().await;
    cluster.delete("Secret", &fleet.namespace, "login").await;
    daemon.restart().await;
    until_not_reproducible(&daemon).await;
    edit(&fleet, "app").await;
    fleet.wait_for_value(0, "app", "1 install").await;
    assert_eq!(fleet.uid("Secret", "login").await, None);
}

#[tokio::test]
async fn an_object_that_now_comes_out_otherwise_is_not_written_but_still_repaired() {
    let fleet = Fleet::shared(1).await;
    let (cluster, namespace) = (&fleet.spokes[0].cluster, &fleet.namespace);
    let stamped = ["gone", "stays"].map(|name| map(name, "{{ now.UnixNano }}"));
    let first = fleet.commit_chart(&[&stamped[0], &stamped[1]]);
    fleet.write_set("shop", &json!({}));
    let mut daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &first).await;
    let installed = fleet.config_maps(0).await;

    daemon.restart().await;
    daemon.wait_until_ready("shop", &first).await;
    cluster.delete("ConfigMap", namespace, "gone").await;
    cluster
        .wait_for("ConfigMap", namespace, "gone", |_| true)
        .await;
    assert_eq!(fleet.config_maps(0).await[1], installed[1]);
}

#[tokio::test]
async fn a_restart_neither_prunes_nor_adds_what_a_chart_prints_only_at_times() {
    let fleet = Fleet::shared(1).await;
    let branches = format!(
        "{{{{ if lookup `v1` `ConfigMap` .Release.Namespace `once` }}}}\n{}{{{{ else }}}}\n{}{{{{ end }}}}",
        map("later", "1"),
        map("once", "{{ randAlphaNum 8 }}"),
    );
    let first = fleet.commit_chart(&[&branches, &map("app", "1")]);
    fleet.write_set("shop", &json!({}));
    let mut daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &first).await;
    let installed = fleet.config_maps(0).await;

    daemon.restart().await;
    daemon.wait_until_ready("shop", &first).await;
    edit(&fleet, "app").await;
    fleet.wait_for_value(0, "app", "1").await;
    assert_eq!(fleet.config_maps(0).await, installed);
}

#[tokio::test]
async fn a_rollback_after_a_restart_keeps_every_live_password() {
    let fleet = Fleet::shared(1).await;
    let _kubelet = fleet.spokes[0].cluster.kubelet(&fleet.namespace);
    let at_install = "{{ if .Release.IsInstall }}
apiVersion: v1
kind: Secret
metadata: {name: seed, annotations: {helm.sh/resource-policy: keep}}
stringData: {word: '{{ randAlphaNum 16 }}'}
{{ end }}";
    let commit = |image| {
        let web = manifest::print([&manifest::deployment(&fleet.namespace, "web", image, 1)]);
        fleet.commit_chart(&[LOGIN, at_install, &map("app", REVISION), &web])
    };
    let secrets = async || {
        let secrets = fleet.spokes[0]
            .cluster
            .list("Secret", &fleet.namespace)
            .await;
        secrets
            .iter()
            .map(|it| it["data"].clone())
            .collect::<Vec<_>>()
    };
    let good = commit("good");
    let rollout = json!({"onFailure": "Rollback"});
    fleet.write_set(
        "shop",
        &json!({"rollout": rollout, "apply": {"timeout": "15s"}}),
    );
    let mut daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &good).await;
    let installed = secrets().await;

    daemon.restart().await;
    let bad = commit("crash");
    wait_for_states(&daemon, "shop", &bad, &["Failed RolledBack"]).await;
    fleet.wait_for_value(0, "app", "1 install").await;
    assert_eq!(secrets().await, installed);

    daemon.wait_until_ready("shop", &commit("mended")).await;
    assert_eq!(fleet.config_maps(0).await, ["app=4 upgrade"]);
    assert_eq!(secrets().await, installed);
}

#[tokio::test]
async fn a_lost_inventory_draws_nothing_anew_and_runs_no_hook() {
    let fleet = Fleet::shared(1).await;
    fleet.commit_chart(&[
        &map("app", "{{ randAlphaNum 16 }}"),
        &hook("upgraded", "pre-upgrade"),
    ]);
    fleet.command("apply shop -f .", 0).await;
    let installed = fleet.config_maps(0).await;
    let cluster = &fleet.spokes[0].cluster;
    cluster
        .delete(
            "Secret",
            &fleet.inventory_namespace,
            "lockstep.default.shop",
        )
        .await;
    fleet.command("apply shop -f .", 0).await;
    assert_eq!(fleet.config_maps(0).await, installed);
}

#[tokio::test]
async fn mending_an_unfinished_install_keeps_what_it_has_drawn() {
    let fleet = Fleet::shared(1).await;
    let drawn = map(
        "app",
        "{{ if .Release.IsInstall }}{{ randAlphaNum 16 }}{{ end }}",
    );
    fleet.commit_chart(&[&drawn, &map("Not_A_Name", "1")]);
    fleet.command("apply shop -f . --no-validate", 1).await;
    let begun = fleet.config_maps(0).await;
    assert_eq!(begun.len(), 1);
    fleet.commit_chart(&[&drawn]);
    fleet.command("apply shop -f .", 0).await;
    assert_eq!(fleet.config_maps(0).await, begun);
}

#[tokio::test]
async fn members_get_the_value_of_a_hook_that_ran_before_a_restart() {
    let fleet = Fleet::shared(1).await;
    let early = hook("early", "pre-install").replace("ran", "{{ $word }}");
    let wait = manifest::print([&harness::hook(job(&fleet, "wait", "ok"), "pre-install")]);
    let templates = [
        "{{ $word := randAlphaNum 16 }}",
        &early,
        &wait,
        &map("app", "{{ $word }}"),
    ];
    let first = fleet.commit_chart(&templates);
    fleet.write_set("shop", &json!({}));
    let mut daemon = fleet.start().await;
    started(&fleet, "wait", None).await;
    let word = fleet.config_maps(0).await[0].replace("early=", "");

    daemon.restart().await;
    let _kubelet = fleet.spokes[0].cluster.kubelet(&fleet.namespace);
    daemon.wait_until_ready("shop", &first).await;
    assert_eq!(
        fleet.config_maps(0).await,
        [format!("app={word}"), format!("early={word}")]
    );
}

#[tokio::test]
async fn a_fallback_never_repairs_a_value_whose_source_is_gone() {
    let fleet = Fleet::shared(1).await;
    let (cluster, namespace) = (&fleet.spokes[0].cluster, &fleet.namespace);
    cluster
        .apply(&manifest::config_map(namespace, "source", "original"))
        .await;
    let copy =
        "{{ lookup `v1` `ConfigMap` .Release.Namespace `source` | dig `data` `value` `fallback` }}";
    fleet.commit_chart(&[&map("app", copy)]);
    fleet.command("apply shop -f .", 0).await;
    for name in ["source", "app"] {
        cluster.delete("ConfigMap", namespace, name).await;
    }
    fleet.command("apply shop -f .", 1).await;
    assert_eq!(fleet.config_maps(0).await, [""; 0]);
}

#[tokio::test]
async fn a_password_that_is_changed_under_a_pause_stays_with_the_next_release() {
    let fleet = Fleet::shared(1).await;
    let first = fleet.commit_chart(&[LOGIN, &map("app", "1")]);
    fleet.write_set("shop", &json!({}));
    let daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &first).await;

    fleet.write_set("shop", &json!({"paused": true}));
    daemon
        .wait_for_target("shop", "spoke-0", |it| it["phase"] == "Paused")
        .await;
    let (cluster, rotated) = (&fleet.spokes[0].cluster, json!({"data": {"word": "bmV3"}}));
    cluster
        .patch("Secret", &fleet.namespace, "login", &rotated)
        .await;
    let second = fleet.commit_chart(&[LOGIN, &map("app", "2")]);
    daemon
        .wait_for_status("shop", |it| it["source"]["revision"] == second)
        .await;
    fleet.write_set("shop", &json!({}));
    daemon.wait_until_ready("shop", &second).await;
    assert_eq!(fleet.password(0).await, "bmV3");
}
