//! Times the dashboard's pages with 1,000 and with 10,000 targets: `make bench-pages`.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use lockstep_api::{
    ClusterView, NamespacedName, Phase, Problem, Reason, RootSyncSet, SetView, TargetCluster,
    TargetClusterStatus, TargetView,
};
use lockstep_metrics::Metrics;
use lockstep_serve::http::Server;
use lockstep_status::StatusStore;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

const RUNS: usize = 201;
const PAGES: [&str; 5] = [
    "/",
    "/?q=app",
    "/?phase=Failed",
    "/sets/default/app-00000",
    "/sets/default/app-00000/clusters/edge-000",
];

/// So many sets, each on so many of so many clusters.
#[derive(Clone, Copy)]
struct Shape {
    sets: usize,
    each: usize,
    clusters: usize,
}

#[tokio::main]
async fn main() {
    let shape = |sets, each, clusters| Shape {
        sets,
        each,
        clusters,
    };
    for (name, shapes) in [
        (
            "ten times the clusters",
            [shape(25, 40, 40), shape(25, 400, 400)],
        ),
        (
            "ten times the sets, each on 25 clusters",
            [shape(40, 25, 25), shape(400, 25, 25)],
        ),
        (
            "ten times the sets, each on one of 200 clusters",
            [shape(1_000, 1, 200), shape(10_000, 1, 200)],
        ),
    ] {
        println!("{name}: 1,000 targets, 10,000 targets, ratio (medians of {RUNS})");
        let fleets = [serve(shapes[0]).await, serve(shapes[1]).await];
        for page in PAGES {
            let [small, large] = medians(&fleets, page).await;
            println!(
                "  {page:<44}{small:>10.2?}{large:>10.2?}{:>7.2}",
                large.div_duration_f64(small)
            );
        }
    }
}

/// The two take turns, so that a busy machine slows both.
async fn medians(fleets: &[(String, StatusStore); 2], page: &str) -> [Duration; 2] {
    let client = reqwest::Client::builder()
        .no_proxy()
        .build()
        .expect("build a client");
    let mut times = [Vec::new(), Vec::new()];
    for run in 0..RUNS {
        for ((url, store), times) in fleets.iter().zip(&mut times) {
            // As in a fleet at work, no page finds the sets as the last one did.
            let changed = store
                .read_sets(|sets| sets.values().nth(run % 25).cloned())
                .expect("there are so many sets");
            store.publish_set(SetView {
                generation: changed.generation + 1,
                ..SetView::clone(&changed)
            });
            let start = Instant::now();
            let answer = client
                .get(format!("{url}{page}"))
                .send()
                .await
                .and_then(reqwest::Response::error_for_status);
            answer
                .expect("get a page")
                .bytes()
                .await
                .expect("read a page");
            times.push(start.elapsed());
        }
    }
    times.map(|mut times| *times.select_nth_unstable(RUNS / 2).1)
}

/// The URL of a listener over a fleet in which one target of 23 has failed, which fills a page of failures at either size.
async fn serve(shape: Shape) -> (String, StatusStore) {
    let (store, metrics) = (StatusStore::default(), Metrics::new());
    let cluster = |number: usize| {
        NamespacedName::new("default", format!("edge-{:03}", number % shape.clusters))
    };
    for key in (0..shape.clusters).map(cluster) {
        let cluster =
            TargetCluster::from_json(&manifest("TargetCluster", &key, &json!({"inCluster": {}})));
        store.publish_cluster(ClusterView {
            cluster: cluster.expect("the cluster is valid").into(),
            status: TargetClusterStatus::default(),
        });
    }
    let spec = json!({"source": {"type": "Git", "git": {"url": "https://example.com/a.git"}}, "clusters": {"selector": {}}});
    for number in 0..shape.sets {
        let key = NamespacedName::new("default", format!("app-{number:05}"));
        let set = RootSyncSet::from_json(&manifest("RootSyncSet", &key, &spec))
            .expect("the set is valid");
        let targets = (number * shape.each..)
            .take(shape.each)
            .map(|it| target(cluster(it), it % 23 == 0));
        store.publish_set(SetView {
            set: Some(set.into()),
            targets: targets.collect(),
            ..SetView::new(key, 1)
        });
    }
    store.publish_loaded(Vec::new());
    metrics.set_leader(true);
    let server = Server::bind("127.0.0.1:0", None)
        .await
        .expect("bind a loopback port");
    let url = format!("http://{}", server.address());
    tokio::spawn(server.serve(store.clone(), metrics, CancellationToken::new()));
    (url, store)
}

fn manifest(kind: &str, key: &NamespacedName, spec: &Value) -> Value {
    json!({"apiVersion": lockstep_api::API_VERSION, "kind": kind, "metadata": key, "spec": spec})
}

fn target(cluster: NamespacedName, has_failed: bool) -> Arc<TargetView> {
    Arc::new(TargetView {
        phase: if has_failed {
            Phase::Failed
        } else {
            Phase::Ready
        },
        problem: has_failed
            .then(|| Problem::new(Reason::Unhealthy, "container app is in CrashLoopBackOff")),
        is_known: true,
        behind_since: None,
        revision: Some("9f3c21e7b54a08d6c1e2f7a3b9d04c58e6a1f27d".into()),
        ..TargetView::pending(cluster, Timestamp::now())
    })
}
