//! The alert rules and the Grafana dashboard, on a real Prometheus that scrapes a real daemon.

use std::collections::BTreeSet;

use lockstep_testbed::{Cluster, Prometheus, eventually, manifest};
use regex::Regex;
use serde_json::{Value, json};

use crate::{
    generators::write_generator,
    harness::{Fleet, lockstep},
    stall::Stall,
};

const RULES: &str = include_str!("../../../../metrics/alerts.yaml");
const DASHBOARD: &str = include_str!("../../../../metrics/dashboard.json");

/// The rules as they are shipped, and beside them a copy that fires without waiting.
fn rules_and_hurried_copy() -> String {
    let mut file = manifest::parse(RULES).remove(0);
    let mut hurried = file["groups"][0].clone();
    hurried["name"] = json!("hurried");
    for rule in hurried["rules"].as_array_mut().expect("a group has rules") {
        (rule["for"], rule["labels"]["hurried"]) = (json!("0s"), json!("true"));
    }
    file["groups"]
        .as_array_mut()
        .expect("the file has groups")
        .push(hurried);
    file.to_string()
}

/// Waits until exactly these alerts fire, each as its name, set and cluster.
async fn wait_for_alerts(prometheus: &Prometheus, wanted: &[&str]) {
    let wanted: BTreeSet<_> = wanted
        .iter()
        .map(|alert| format!("Lockstep{alert}"))
        .collect();
    eventually(&format!("{wanted:?} to fire"), async || {
        let alerts = prometheus.query(r#"ALERTS{alertstate="firing"}"#).await;
        let name = |alert: &Value| {
            let labels =
                ["alertname", "set", "target_cluster"].map(|it| alert["metric"][it].as_str());
            labels.into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        let firing: BTreeSet<_> = alerts.iter().map(name).collect();
        if firing == wanted {
            Ok(())
        } else {
            Err(format!("{firing:?}"))
        }
    })
    .await;
}

/// Every panel's expression, as Grafana sends it when each variable is at "All".
fn panel_expressions() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(DASHBOARD).expect("the dashboard is JSON");
    let panels = dashboard["panels"].as_array().expect("it has panels");
    let variable =
        Regex::new(r"\$(job|set_namespace|set|target_cluster)\b").expect("the pattern is valid");
    let targets = panels
        .iter()
        .flat_map(|panel| panel["targets"].as_array().expect("a panel has targets"));
    let expressions =
        targets.map(|target| target["expr"].as_str().expect("a target has an expression"));
    expressions
        .map(|it| {
            variable
                .replace_all(it, ".*")
                .replace("$__rate_interval", "5m")
        })
        .collect()
}

#[tokio::test]
async fn alerts_fire_for_what_is_wrong_and_every_panel_has_data() {
    let fleet = Fleet::on(vec![Cluster::start_bare().await]).await;
    fleet.write_config_map("other", "1");
    let revision = fleet.write_config_map("app", "1").commit("Add the app");
    fleet.write_set("shop", &json!({}));
    write_generator(&fleet, &json!({}));
    let daemon = fleet.start().await;
    let address = daemon.url().trim_start_matches("http://");
    let prometheus = Prometheus::start(address, &rules_and_hurried_copy()).await;
    daemon.wait_until_ready("shop", &revision).await;
    eventually("a scrape", async || {
        !prometheus
            .query("lockstep_target_ready == 1")
            .await
            .is_empty()
    })
    .await;
    wait_for_alerts(&prometheus, &[]).await;

    let (_, scrape) = daemon.get("/metrics").await;
    for stage in ["fetch", "build", "validate", "apply"] {
        assert!(scrape.contains(&format!("stage=\"{stage}\"")), "{stage}");
    }
    for series in Regex::new(r"lockstep_\w+")
        .unwrap()
        .find_iter(&[RULES, DASHBOARD].concat())
    {
        assert!(
            scrape.contains(&format!("\n{}", series.as_str())),
            "there is no {}",
            series.as_str()
        );
    }

    let release = daemon.set("shop").await.unwrap()["status"]["source"]["release"].take();
    fleet.write_set("shop", &json!({"pinnedRelease": release}));
    wait_for_alerts(&prometheus, &["SetPinned shop"]).await;
    let status = lockstep().args(["status", "shop", "--server", daemon.url()]);
    let shown = status.output().await.stdout;
    assert!(
        shown.contains("Pinned") && shown.contains("--clear"),
        "{shown}"
    );
    let (_, page) = daemon.get("/sets/default/shop").await;
    assert!(page.contains("Pinned"), "{page}");
    let freeze = json!({"type": "Deny", "schedule": "* * * * *", "duration": "1h"});
    fleet.write_set("shop", &json!({"rollout": {"windows": [freeze]}}));
    wait_for_alerts(&prometheus, &[]).await;
    fleet.write_config_map("app", "2").commit("Change the app");
    wait_for_alerts(&prometheus, &["ReleaseHeld shop spoke-0"]).await;
    fleet.write_set("shop", &json!({}));

    fleet
        .repository
        .remove("app.yaml")
        .remove("other.yaml")
        .write("README.md", "")
        .commit("Remove everything");
    let gone = json!({"source": {"git": {"branch": "gone"}}});
    fleet.write_set("lost", &gone);
    write_generator(&fleet, &gone);
    let lost = [
        "GeneratorNotReady",
        "SourceStale lost",
        "SetStalled lost",
        "PruneHeld shop spoke-0",
    ];
    wait_for_alerts(
        &prometheus,
        &[&lost[..], &["TargetFailing lost spoke-0"]].concat(),
    )
    .await;
    for expression in panel_expressions() {
        eventually(&expression, async || {
            !prometheus.query(&expression).await.is_empty()
        })
        .await;
    }

    fleet.spokes[0].cluster.stop();
    fleet.config.write("broken.yaml", "kind: [");
    let down = [
        "TargetFailing lost spoke-0",
        "ClusterDown spoke-0",
        "ConfigInvalid",
    ];
    wait_for_alerts(&prometheus, &[&lost[..], &down].concat()).await;
    for rule in prometheus.rules().await {
        assert_eq!(rule["health"], "ok", "{rule}");
        assert!(
            !rule["alerts"]
                .to_string()
                .contains("error expanding template"),
            "{rule}"
        );
    }

    daemon.terminate().await;
    wait_for_alerts(&prometheus, &["NoLeader"]).await;
}

/// Waits until the alert fires, whatever others do.
async fn wait_for_alert(prometheus: &Prometheus, name: &str) {
    let query = format!(r#"ALERTS{{alertstate="firing", alertname="Lockstep{name}", set="shop"}}"#);
    eventually(&query, async || !prometheus.query(&query).await.is_empty()).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn alerts_fire_for_a_fight_and_for_a_release_that_lags_hangs_or_halts() {
    let fleet = Fleet::on(vec![Cluster::start_bare().await]).await;
    let revision = fleet.write_config_map("app", "1").commit("Add the app");
    let everywhere = json!({"name": "all", "selector": {}});
    fleet.write_set("shop", &json!({"rollout": {"waves": [everywhere]}}));
    let mut clock = lockstep_testbed::Clock::start();
    let daemon = clock.govern(fleet.launch()).start().await;
    let address = daemon.url().trim_start_matches("http://");
    let prometheus = Prometheus::start(address, &rules_and_hurried_copy()).await;
    daemon.wait_until_ready("shop", &revision).await;

    let (cluster, edit) = (
        &fleet.spokes[0].cluster,
        json!({"data": {"value": "edited"}}),
    );
    eventually("the fight to be noticed", async || {
        cluster
            .patch("ConfigMap", &fleet.namespace, "app", &edit)
            .await;
        fleet.wait_for_value(0, "app", "1").await;
        let (_, scrape) = daemon.get("/metrics").await;
        scrape
            .lines()
            .any(|it| it.starts_with("lockstep_set_drift_fight") && it.ends_with(" 1"))
    })
    .await;
    wait_for_alert(&prometheus, "DriftFight").await;

    let stall = Stall::begin(&fleet).await;
    fleet.write_config_map("more", "1").commit("Add more");
    stall.caught().await;
    clock.jump(1);
    wait_for_alert(&prometheus, "TargetBehind").await;
    stall.release();

    // No controller runs, so it never gets a status.
    let web = manifest::deployment(&fleet.namespace, "web", "example.com/web", 1);
    fleet
        .repository
        .write("web.yaml", web.to_string())
        .commit("Add the web");
    wait_for_alert(&prometheus, "TargetUnconfirmed").await;

    fleet
        .write_config_map("No Name", "1")
        .commit("Mistype a name");
    wait_for_alert(&prometheus, "RolloutHalted").await;
}

#[test]
fn every_alert_links_to_its_section_of_the_runbook() {
    let runbook = include_str!("../../../../docs/runbook.md");
    for rule in manifest::parse(RULES)[0]["groups"][0]["rules"]
        .as_array()
        .unwrap()
    {
        let name = rule["alert"].as_str().unwrap();
        let link = format!("docs/runbook.md#{}", name.to_lowercase());
        assert_eq!(rule["annotations"]["runbook_url"], link);
        assert!(
            runbook.contains(&format!("\n## {name}\n")),
            "the runbook lacks {name}"
        );
    }
}
