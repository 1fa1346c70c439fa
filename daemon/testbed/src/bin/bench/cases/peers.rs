//! The daemon beside Argo CD's controller, on the same objects and the same API server.

use std::time::{Duration, Instant};

use lockstep_testbed::{ArgoCd, Cluster, DEADLINE, Repository};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    bill::tally,
    site::{SET, Site, Spoke, synced},
    table::{HEAD, Row},
    timing::{SETTLING, median, shown, timed},
    usage,
    workload::{self, APPS},
};

/// Each is tried on a small set, and the fastest gets the standard one.
const SYNC_OPTIONS: [&[&str]; 4] = [
    &[],
    &["Validate=false"],
    &["ServerSideApply=true"],
    &["ServerSideApply=true", "Validate=false"],
];
const APPS_OF_TRIAL: usize = 10;
const COMMITS: usize = 5;
const POLL: Duration = Duration::from_millis(100);

struct Figures {
    first_sync: Duration,
    change: Duration,
    memory: f64,
}

pub async fn argo() -> Vec<Row> {
    if let Some(inner) = ArgoCd::isolated_rerun() {
        let output = inner.arg("argo").spawn();
        while output.exit_status().is_none() {
            sleep(POLL).await;
        }
        print!("{}", output.log().replace(&format!("{HEAD}\n"), ""));
        return Vec::new();
    }
    let spoke = Spoke::start().await;
    let (ours, theirs) = (of_lockstep(&spoke).await, of_argo_cd(&spoke).await);
    let memory = format!(
        "{:.1} MiB, and Argo CD {:.0} MiB",
        ours.memory, theirs.memory
    );
    let faster = |case, ours, theirs| Row::faster(case, ours, 1.0, ("Argo CD", theirs));
    vec![
        faster(
            "a running daemon's first sync",
            ours.first_sync,
            theirs.first_sync,
        ),
        faster("one object changed", ours.change, theirs.change),
        Row::new("peak memory", memory, "less", ours.memory < theirs.memory),
    ]
}

async fn of_lockstep(spoke: &Spoke) -> Figures {
    let site = Site::with_files();
    site.add_spoke(spoke).await;
    let (revision, daemon) = (
        site.commit(&workload::apps(APPS)),
        site.launch().start().await,
    );
    sleep(SETTLING).await;
    let first_sync = timed(async {
        site.add_set(SET, ".", &spoke.namespace).await;
        synced(&daemon, SET, &revision, 1).await;
    });
    Figures {
        first_sync: first_sync.await,
        change: change(spoke, &spoke.namespace, &site, async || {
            site.hook(&daemon).await
        })
        .await,
        memory: usage::peak_memory(daemon.process()),
    }
}

async fn of_argo_cd(spoke: &Spoke) -> Figures {
    let (cluster, account) = (&spoke.cluster, spoke.cluster.new_admin());
    let argo_cd = ArgoCd::start(cluster, &account, &[]).await;
    let used = || usage::processor_time(&argo_cd.processes[2]);
    let sync = async |apps, options: &[&str]| {
        let (site, namespace) = (Site::with_files(), cluster.create_namespace("argo").await);
        site.commit(&workload::apps(apps));
        let (before, audit) = (used(), cluster.audit());
        let took = timed(first_sync(cluster, &site.repository, &namespace, options)).await;
        let (took_text, used) = (shown(took), shown(used().saturating_sub(before)));
        let requests = tally(&audit.requests().by_user(account.user()));
        eprintln!(
            "  {apps} apps with {options:?}: {took_text}; the controller {used}, for {requests}"
        );
        (took, site, namespace)
    };
    // The first one has it fill its cache of the cluster.
    let mut trials = vec![(Duration::MAX, SYNC_OPTIONS[0], sync(1, &[]).await.1)];
    for options in SYNC_OPTIONS {
        let (took, site, _) = sync(APPS_OF_TRIAL, options).await;
        trials.push((took, options, site));
    }
    trials.sort_by_key(|(took, ..)| *took);
    let (first_sync, site, namespace) = sync(APPS, trials[0].1).await;
    let refresh = json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}});
    let hook = async || {
        let began = Instant::now();
        cluster
            .patch(APPLICATION, "argocd", &namespace, &refresh)
            .await;
        began
    };
    Figures {
        first_sync,
        change: change(spoke, &namespace, &site, hook).await,
        memory: argo_cd.processes.iter().map(usage::peak_memory).sum(),
    }
}

const APPLICATION: &str = "Application.argoproj.io";

async fn first_sync(cluster: &Cluster, repository: &Repository, name: &str, options: &[&str]) {
    let mut application = ArgoCd::application(repository, name, ".");
    application["spec"]["source"]["directory"] = json!({"recurse": true});
    application["spec"]["syncPolicy"]["syncOptions"] =
        json!([options, &["ApplyOutOfSyncOnly=true"]].concat());
    cluster.apply(&application).await;
    // Reading the whole Application costs the server too much to do it often.
    let began = Instant::now();
    loop {
        let status = &cluster
            .get(APPLICATION, "argocd", name)
            .await
            .unwrap_or(Value::Null)["status"];
        if status["operationState"]["phase"] == "Succeeded" {
            return;
        }
        assert!(
            began.elapsed() < 4 * DEADLINE,
            "Argo CD is stuck: {}",
            status["conditions"]
        );
        sleep(POLL.max(began.elapsed() / 50)).await;
    }
}

/// The median time from a `hook`, which tells when it began, until a changed object is live.
async fn change(
    spoke: &Spoke,
    namespace: &str,
    site: &Site,
    hook: impl AsyncFn() -> Instant,
) -> Duration {
    let (mut watch, mut times) = (spoke.floor.watch(namespace).await, Vec::new());
    watch.sees(APPS - 1, "first").await;
    for app in 0..COMMITS {
        sleep(SETTLING).await;
        site.commit(&[workload::settings(app, "second")]);
        let (hooked, live) = tokio::join!(hook(), watch.sees(app, "second"));
        times.push(live - hooked);
    }
    median(times)
}
