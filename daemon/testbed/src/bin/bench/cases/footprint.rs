//! What the daemon costs besides its syncs: requests, processor time, memory and connections.

use std::time::Duration;

use lockstep_testbed::{Cluster, Request};
use serde_json::json;
use tokio::time::sleep;

use crate::{
    relay::Relay,
    site::{SET, Site, Spoke, synced},
    table::Row,
    timing::SETTLING,
    usage,
    workload::{self, APPS},
};

const IDLENESS: Duration = Duration::from_mins(1);
const STRANGERS: usize = 50_000;
/// The allowance for the difference between two runs of the same daemon.
const MEMORY_NOISE: f64 = 1.05;
const WATCHES_BESIDE_REQUESTS: usize = 16;
const WATCHES_PER_CONNECTION: usize = 80;

pub async fn idle() -> Vec<Row> {
    let (hub, spoke) = tokio::join!(Cluster::start_bare(), Spoke::start());
    let site = Site::with_hub(&hub).await;
    let (daemon, _) = site.run_apps(&spoke, APPS).await;
    sleep(SETTLING).await;

    let (on_hub, on_spoke) = (hub.audit(), spoke.cluster.audit());
    let before = usage::processor_time(daemon.process());
    sleep(IDLENESS).await;
    let used = usage::processor_time(daemon.process()).saturating_sub(before);

    let share = 100.0 * used.div_duration_f64(IDLENESS);
    let requests = spoke.requests(&on_spoke).matching(|it| it.verb != "watch");
    let writes = on_hub
        .requests()
        .writes()
        .matching(|it| it.resource != "leases");
    let figure = format!("{share:.2}% of a core");
    vec![
        Row::new("an idle minute", figure, "< 0.5%", share < 0.5),
        Row::at_most("… requests to the target, watches aside", requests.len(), 0),
        Row::at_most("… writes to the hub, the Lease aside", writes.len(), 0),
    ]
}

pub async fn restart() -> Vec<Row> {
    let (spoke, site) = (Spoke::start().await, Site::with_files());
    let (mut daemon, revision) = site.run_apps(&spoke, APPS).await;
    let audit = spoke.cluster.audit();
    daemon.restart_with_empty_cache().await;
    synced(&daemon, SET, &revision, 1).await;
    sleep(SETTLING).await;

    let requests = spoke.requests(&audit);
    let is_about_a_member = |it: &Request| it.namespace == spoke.namespace && !it.name.is_empty();
    let about_members = requests.matching(is_about_a_member).len();
    let figure = format!("{about_members} of {} requests", requests.len());
    let case = "restart with an empty cache: requests for a member";
    vec![
        Row::new(case, figure, "0", about_members == 0),
        Row::at_most("… writes", requests.writes().len(), 0),
    ]
}

/// The peak of a new daemon that applies the standard set.
async fn peak_on(spoke: &Spoke, site: Site) -> f64 {
    let (daemon, _) = site.run_apps(spoke, APPS).await;
    sleep(SETTLING).await;
    usage::peak_memory(daemon.process())
}

pub async fn memory() -> Vec<Row> {
    let from_files = peak_on(&Spoke::start().await, Site::with_files()).await;
    let (hub, spoke) = tokio::join!(Cluster::start_bare(), Spoke::start());
    let on_a_hub = peak_on(&spoke, Site::with_hub(&hub).await).await;
    vec![
        Row::memory("peak memory with one set, from files", from_files, 40.0),
        Row::memory("… on a hub", on_a_hub, 40.0),
    ]
}

/// The strangers are of a kind that the daemon watches, and in its own namespace.
pub async fn strangers() -> Vec<Row> {
    let alone = peak_on(&Spoke::start().await, Site::with_files()).await;
    let spoke = Spoke::start().await;
    let stranger = |number| workload::settings(APPS + number, "not ours");
    let strangers: Vec<_> = (0..STRANGERS).map(stranger).collect();
    spoke.floor.apply(&[&spoke.namespace], &strangers).await;
    let crowded = peak_on(&spoke, Site::with_files()).await;
    let figure = format!("{crowded:.1} MiB, and {alone:.1} MiB without them");
    let case = "peak memory beside 50,000 objects of others";
    let met = crowded <= alone * MEMORY_NOISE;
    vec![Row::new(case, figure, "no more, within 5%", met)]
}

/// A cluster that is confined to namespaces needs a watch for each kind in each of them.
pub async fn connections() -> Vec<Row> {
    let (cluster, site) = (Cluster::start_bare().await, Site::with_files());
    let relay = Relay::start(&cluster, Duration::ZERO).await;
    let (mut namespaces, mut objects) = (Vec::new(), Vec::new());
    for app in 0..50 {
        let namespace = cluster.create_namespace("tenant").await;
        for mut object in workload::app(app) {
            object["metadata"]["namespace"] = namespace.as_str().into();
            objects.push(object);
        }
        namespaces.push(namespace);
    }
    let bounds = json!({"namespaces": namespaces, "inventoryNamespace": namespaces[0]});
    site.add_cluster("spoke", &relay.kubeconfig, &bounds).await;
    site.add_set(SET, ".", &namespaces[0]).await;
    let (revision, audit) = (site.commit(&objects), cluster.audit());
    let daemon = site.launch().start().await;
    synced(&daemon, SET, &revision, 1).await;
    sleep(SETTLING).await;

    let (opened, watches) = (relay.connections(), audit.requests().verb("watch").len());
    let further = watches.saturating_sub(WATCHES_BESIDE_REQUESTS);
    let limit = 1 + further.div_ceil(WATCHES_PER_CONNECTION);
    let figure = format!("{opened}, with {watches} watches");
    let target = "1, and 1 for each 80 watches past 16";
    vec![Row::new("connections", figure, target, opened <= limit)]
}
