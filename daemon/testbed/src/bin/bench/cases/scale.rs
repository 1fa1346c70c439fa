//! Many sets, and many clusters. Each round is timed from the start of the daemon, on new servers.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use futures::future::join_all;
use jiff::Timestamp;
use lockstep_testbed::{Audit, Cluster, Daemon, Request, Requests};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    bill::Bill,
    site::{Site, Spoke, synced},
    table::Row,
    timing::{SETTLING, median, rounds, shown, timed},
    usage, workload,
};

const SETS: usize = 1_000;
const CLUSTERS: usize = 200;
const SETS_PER_CLUSTER: usize = 50;
const API_SERVERS: usize = 4;

async fn all_synced(daemon: &Daemon, sets: usize, revision: &str, clusters: usize) {
    for set in (0..sets).map(workload::name) {
        synced(daemon, &set, revision, clusters).await;
    }
}

fn log_entries(daemon: &Daemon, message: &str) -> Vec<Value> {
    let log = daemon.process().log();
    let entries = log.lines().flat_map(serde_json::from_str::<Value>);
    entries.filter(|it| it["message"] == message).collect()
}

/// One round of [`sets`].
struct ManySets {
    took: Duration,
    floor: Duration,
    /// The longest that the hub lacked a set's first status, or its last.
    status_age: Duration,
}

/// What a commit costs that touches one of those sets.
struct Commit {
    builds: usize,
    writes_for_others: usize,
    statuses_of_others: usize,
}

pub async fn sets() -> Vec<Row> {
    let mut commit = None;
    let rounds = rounds(async || many_sets(&mut commit).await).await;
    let commit = commit.expect("the first round measures it");
    let took = median(rounds.iter().map(|round| round.took));
    let floor = median(rounds.iter().map(|round| round.floor));
    let age = median(rounds.iter().map(|round| round.status_age));
    let (case, builds) = (
        "1,000 new sets of four objects on a hub",
        "a commit that touches one of them: builds",
    );
    vec![
        Row::within(case, took, 3.5, ("the floor for 4,000", floor)),
        Row::new(
            "… the oldest status meanwhile",
            shown(age),
            "≤ 10 s",
            age <= Duration::from_secs(10),
        ),
        Row::new(builds, commit.builds.to_string(), "1", commit.builds == 1),
        Row::at_most("… writes for the other 999", commit.writes_for_others, 0),
        Row::at_most(
            "… their statuses, within a minute",
            commit.statuses_of_others,
            0,
        ),
    ]
}

/// Measures a `commit` too, unless an earlier round has: that takes a minute, and gives only counts.
async fn many_sets(commit: &mut Option<Commit>) -> ManySets {
    let (hub, spoke) = tokio::join!(Cluster::start_bare(), Spoke::start());
    let site = Site::with_hub(&hub).await;
    site.add_spoke(&spoke).await;
    for set in (0..SETS).map(workload::name) {
        site.add_set(&set, &set, &spoke.namespace).await;
    }
    let revision = site.commit(&workload::apps(SETS));
    let floor = spoke.floor_for(SETS).await;

    let bill = Bill::open([("the hub", &hub), ("the target", &spoke.cluster)]);
    let (began, start, whole) = (Instant::now(), Timestamp::now(), hub.audit());
    let launch = site
        .launch()
        .arg("--log-level=lockstep=info,lockstep_release::objects=debug");
    let daemon = launch.start().await;
    all_synced(&daemon, SETS, &revision, 1).await;
    let took = began.elapsed();
    bill.print(&daemon, took, floor);

    // The hub's statuses and Events trail the syncs.
    loop {
        let audit = hub.audit();
        sleep(SETTLING).await;
        if reports(&audit).is_empty() {
            break;
        }
    }
    let status_age = oldest_status(&daemon, start, &reports(&whole));
    if commit.is_none() {
        *commit = Some(one_commit(&site, &daemon, &hub, &spoke).await);
    }
    ManySets {
        took,
        floor,
        status_age,
    }
}

fn reports(audit: &Audit) -> Requests {
    audit
        .requests()
        .writes()
        .matching(|it| it.resource != "leases")
}

fn oldest_status(daemon: &Daemon, start: Timestamp, reports: &Requests) -> Duration {
    let mut written = HashMap::<_, Vec<_>>::new();
    for write in reports.iter().filter(|it| it.subresource == "status") {
        written
            .entry(format!("default/{}", write.name))
            .or_default()
            .push(write.received);
    }
    let ages = log_entries(daemon, "synced").into_iter().flat_map(|entry| {
        let times = &written[entry["set"].as_str().expect("a sync is of a set")];
        let synced = serde_json::from_value(entry["timestamp"].clone()).expect("it has a time");
        [
            times[0].duration_since(start),
            times[times.len() - 1].duration_since(synced),
        ]
    });
    ages.max().unwrap_or_default().unsigned_abs()
}

async fn one_commit(site: &Site, daemon: &Daemon, hub: &Cluster, spoke: &Spoke) -> Commit {
    let builds = || log_entries(daemon, "rendered").len();
    let (on_hub, on_spoke, before) = (hub.audit(), spoke.cluster.audit(), builds());
    let revision = site.commit(&[workload::settings(0, "second")]);
    site.hook(daemon).await;
    tokio::join!(
        all_synced(daemon, SETS, &revision, 1),
        sleep(Duration::from_mins(1))
    );
    let is_about_another = |it: &Request| !it.name.contains(&workload::name(0));
    let on_spoke = spoke
        .requests(&on_spoke)
        .writes()
        .matching(is_about_another);
    let on_hub = reports(&on_hub).matching(is_about_another);
    let statuses = on_hub.matching(|it| it.subresource == "status").len();
    Commit {
        builds: builds() - before,
        writes_for_others: on_spoke.len() + on_hub.len() - statuses,
        statuses_of_others: statuses,
    }
}

/// One round of [`clusters`].
struct ManyClusters {
    took: Duration,
    floor: Duration,
    peak_memory: f64,
}

pub async fn clusters() -> Vec<Row> {
    let rounds = rounds(many_clusters).await;
    let took = median(rounds.iter().map(|round| round.took));
    let floor = median(rounds.iter().map(|round| round.floor));
    let peaks = rounds.iter().map(|round| round.peak_memory);
    let case = "50 sets of one object on 200 clusters, which share 4 API servers";
    vec![
        Row::within(case, took, 4.5, ("the floor for 10,000", floor)),
        Row::memory("… peak memory", peaks.fold(0.0, f64::max), 160.0),
    ]
}

/// Each TargetCluster is one namespace on one of a few API servers.
async fn many_clusters() -> ManyClusters {
    let spokes = join_all((0..API_SERVERS).map(|_| Spoke::start())).await;
    let site = Site::with_files();
    let objects: Vec<_> = (0..SETS_PER_CLUSTER)
        .map(|app| workload::settings(app, "first"))
        .collect();
    let mut floors = Vec::new();
    for spoke in &spokes {
        let (kubeconfig, mut namespaces) = (spoke.account.kubeconfig_text(), Vec::new());
        for _ in 0..CLUSTERS / API_SERVERS {
            let name = spoke.cluster.create_namespace("cluster").await;
            let bounds = json!({"namespaces": [name], "inventoryNamespace": name});
            site.add_cluster(&name, &kubeconfig, &bounds).await;
            namespaces.push(spoke.cluster.create_namespace("floor").await);
        }
        let objects = &objects;
        floors.push(async move { spoke.floor.apply(&namespaces, objects).await });
    }
    for set in (0..SETS_PER_CLUSTER).map(workload::name) {
        site.add_set(&set, &set, "${cluster.name}").await;
    }
    let revision = site.commit(&objects);
    let floor = timed(join_all(floors)).await;

    let bill = Bill::open(spokes.iter().map(|spoke| ("a target", &spoke.cluster)));
    let began = Instant::now();
    let daemon = site.launch().start().await;
    all_synced(&daemon, SETS_PER_CLUSTER, &revision, CLUSTERS).await;
    let took = began.elapsed();
    bill.print(&daemon, took, floor);
    sleep(SETTLING).await;
    ManyClusters {
        took,
        floor,
        peak_memory: usage::peak_memory(daemon.process()),
    }
}
