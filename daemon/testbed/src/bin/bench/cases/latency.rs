//! How soon the daemon acts on a commit and on drift, alone and beside a large sync.

use std::time::{Duration, Instant};

use serde_json::json;
use tokio::time::sleep;

use crate::{
    site::{SET, Site, Spoke, synced},
    table::Row,
    timing::{median, rounds, timed},
    workload::{self, APPS},
};

const COMMITS: usize = 15;
const EDITS: usize = 200;
/// Few enough to end while a set of 10,000 is still being written.
const EDITS_MEANWHILE: usize = 15;
/// Hooks that come closer together than 200 ms are merged.
const BETWEEN_COMMITS: Duration = Duration::from_millis(300);
/// Lets a repair's bookkeeping end before the bare apply that it is compared with.
const BETWEEN_EDITS: Duration = Duration::from_millis(20);

/// What it costs to change one object of a set.
struct Change {
    time: Duration,
    /// To add an object instead, for which the whole set is planned.
    addition: Duration,
    /// The most of any commit.
    member_requests: usize,
    /// The most of any commit.
    inventory_writes: usize,
}

impl Change {
    async fn measure(spoke: &Spoke, apps: usize) -> Self {
        let site = Site::with_files();
        let (daemon, _) = site.run_apps(spoke, apps).await;
        let mut watch = spoke.floor.watch(&spoke.namespace).await;
        // The watch begins with all that exists, and this marks the end of that.
        let marker = [workload::settings(apps, "marker")];
        spoke.floor.apply(&[&spoke.namespace], &marker).await;
        watch.sees(apps, "marker").await;

        let mut commit = async |app| {
            let revision = site.commit(&[workload::settings(app, "second")]);
            let (hooked, live) = tokio::join!(site.hook(&daemon), watch.sees(app, "second"));
            synced(&daemon, SET, &revision, 1).await;
            sleep(BETWEEN_COMMITS).await;
            live - hooked
        };
        let (mut times, mut member_requests, mut inventory_writes) = (Vec::new(), 0, 0);
        for app in 0..COMMITS {
            let audit = spoke.cluster.audit();
            times.push(commit(app).await);
            let requests = spoke.requests(&audit);
            member_requests = member_requests.max(requests.in_namespace(&spoke.namespace).len());
            inventory_writes = inventory_writes.max(requests.resource("secrets").writes().len());
        }
        let mut additions = Vec::new();
        for app in apps + 1..=apps + COMMITS {
            additions.push(commit(app).await);
        }
        Self {
            time: median(times),
            addition: median(additions),
            member_requests,
            inventory_writes,
        }
    }
}

pub async fn change() -> Vec<Row> {
    let spoke = Spoke::start().await;
    let floors = rounds(async || spoke.floor_for(APPS).await).await;
    let small = Change::measure(&spoke, APPS).await;
    drop(spoke);
    let large = Change::measure(&Spoke::start().await, 10 * APPS).await;
    let floor = ("the floor for 1,000", median(floors));
    let member_requests = small.member_requests.max(large.member_requests);
    let inventory_writes = small.inventory_writes.max(large.inventory_writes);
    vec![
        Row::within(
            "one object changed, webhook to live",
            small.time,
            0.05,
            floor,
        ),
        Row::within(
            "the same in a set of 10,000",
            large.time,
            1.25,
            ("that", small.time),
        ),
        Row::at_most("… member requests", member_requests, 1),
        Row::at_most("… inventory writes", inventory_writes, 2),
        Row::within(
            "one object added to the set of 10,000",
            large.addition,
            2.0,
            ("one changed", large.time),
        ),
    ]
}

/// Repairs, each followed by one bare apply.
struct Repairs {
    times: Vec<Duration>,
    bare: Duration,
}

impl Repairs {
    /// A repair is timed from the edit's event to the repair's, on one watch.
    async fn measure(spoke: &Spoke, edits: usize) -> Self {
        let elsewhere = [spoke.cluster.create_namespace("floor").await];
        let originals: Vec<_> = (0..edits)
            .map(|app| workload::settings(app, "first"))
            .collect();
        spoke.floor.apply(&elsewhere, &originals).await;

        let mut watch = spoke.floor.watch(&spoke.namespace).await;
        let (mut times, mut applies) = (Vec::new(), Vec::new());
        let patch = json!({"data": {"value": "edited"}});
        for app in 0..edits {
            let name = workload::name(app);
            let edit = spoke
                .cluster
                .patch("ConfigMap", &spoke.namespace, &name, &patch);
            let repair = async {
                let edited = watch.sees(app, "edited").await;
                watch.sees(app, "first").await - edited
            };
            times.push(tokio::join!(edit, repair).1);
            sleep(BETWEEN_EDITS).await;
            let changed = [workload::settings(app, "second")];
            applies.push(spoke.floor.apply(&elsewhere, &changed).await);
        }
        Self {
            times,
            bare: median(applies),
        }
    }
}

pub async fn drift() -> Vec<Row> {
    let (spoke, site) = (Spoke::start().await, Site::with_files());
    let _daemon = site.run_apps(&spoke, APPS).await;
    let Repairs { times, bare } = Repairs::measure(&spoke, EDITS).await;
    let bare = ("one bare apply", bare);
    let worst = times.iter().copied().max().unwrap_or_default();
    vec![
        Row::within("drift repair, median of 200", median(times), 3.0, bare),
        Row::within("drift repair, worst", worst, 20.0, bare),
    ]
}

/// A repair and a new small set, while a large set is first applied to the same cluster.
pub async fn neighbours() -> Vec<Row> {
    let (spoke, site) = (Spoke::start().await, Site::with_files());
    let (daemon, revision) = site.run_apps(&spoke, EDITS_MEANWHILE).await;
    let (large, small) = tokio::join!(
        spoke.cluster.create_namespace("large"),
        spoke.cluster.create_namespace("small")
    );
    let other = site.with_another_repository();
    let large_revision = other.commit(&workload::apps(10 * APPS));
    let mut watch = spoke.floor.watch(&large).await;
    other.add_set("large", ".", &large).await;
    watch.sees(0, "first").await;
    drop(watch);

    let Repairs { times, bare } = Repairs::measure(&spoke, EDITS_MEANWHILE).await;
    let added = Instant::now();
    site.add_set("small", &workload::name(0), &small).await;
    synced(&daemon, "small", &revision, 1).await;
    let small_took = added.elapsed();
    let large_rest = timed(synced(&daemon, "large", &large_revision, 1)).await;
    let case = "drift repair while a set of 10,000 is written, median";
    let rest = ("the rest of the large one", large_rest);
    vec![
        Row::within(case, median(times), 3.0, ("one bare apply meanwhile", bare)),
        Row::within("… a new set of four objects", small_took, 0.25, rest),
    ]
}
