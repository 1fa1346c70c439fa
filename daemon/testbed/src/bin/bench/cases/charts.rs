//! A chart on many clusters, with `lookup` and without.

use std::{fs, os::unix::fs::PermissionsExt as _, path::Path, time::Instant};

use lockstep_testbed::{Folder, eventually, tool, unique};
use serde_json::json;

use crate::{
    site::{SET, Site, Spoke, synced},
    table::Row,
};

const CLUSTERS: usize = 200;
const PLAIN: &str = "plain";
const LOOKUP: &str = "{{ (lookup `v1` `Namespace` `` `default`).kind }}";

pub async fn charts() -> Vec<Row> {
    let (spoke, site, folder) = (Spoke::start().await, Site::with_files(), Folder::create());
    let kubeconfig = spoke.account.kubeconfig_text();
    for _ in 0..CLUSTERS {
        let home = json!({"inventoryNamespace": unique("inventory")});
        site.add_cluster(&unique("cluster"), &kubeconfig, &home)
            .await;
    }
    let log = folder.write("log", "");
    let (helm, path) = (tool("helm"), log.display());
    let run = format!("'{}' \"$@\"; code=$?", helm.display());
    let script =
        format!("#!/bin/sh\nprintf + >> '{path}'; {run}; printf - >> '{path}'; exit $code\n");
    let helm = folder.write("helm", script);
    fs::set_permissions(&helm, fs::Permissions::from_mode(0o755)).expect("make the script run");

    site.add_set(SET, ".", &spoke.namespace).await;
    let revision = commit_chart(&site, PLAIN);
    let daemon = site.launch().arg("--helm").arg(helm).start().await;
    synced(&daemon, SET, &revision, CLUSTERS).await;
    let (shared_runs, _) = runs(&log);

    let mut others_objects = spoke.floor.watch("default").await;
    let revision = commit_chart(&site, LOOKUP);
    let began = site.hook(&daemon).await;
    eventually("Helm to be busy", async || runs(&log).0 > 10).await;
    let (other, asked) = (site.with_another_repository(), Instant::now());
    commit_chart(&other, PLAIN);
    other.add_set("other", ".", "default").await;
    others_objects.next().await;
    let other_took = asked.elapsed();
    synced(&daemon, SET, &revision, CLUSTERS).await;
    let whole = ("all 200", began.elapsed());
    vec![
        Row::at_most("a chart on 200 clusters: runs of Helm", shared_runs, 1),
        Row::at_most("… with `lookup`: runs at once", runs(&log).1, 4),
        Row::within(
            "… another chart's first object meanwhile",
            other_took,
            0.1,
            whole,
        ),
    ]
}

fn commit_chart(site: &Site, expression: &str) -> String {
    let metadata = "metadata: {name: '${cluster.name}'}";
    let template =
        format!("apiVersion: v1\nkind: ConfigMap\n{metadata}\ndata: {{value: '{expression}'}}");
    let manifest = "apiVersion: v2\nname: shop\nversion: 1.0.0";
    let repository = site.repository.write("Chart.yaml", manifest);
    repository
        .write("templates/map.yaml", template)
        .commit("Release")
}

/// How often Helm has been started, and the most that ran at once.
fn runs(log: &Path) -> (usize, usize) {
    let log = fs::read_to_string(log).expect("read the log of Helm's runs");
    let running = log.chars().scan(0, |running, mark| {
        *running = if mark == '+' {
            *running + 1
        } else {
            *running - 1
        };
        Some(*running)
    });
    (log.matches('+').count(), running.max().unwrap_or(0))
}
