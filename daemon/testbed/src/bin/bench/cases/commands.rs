//! One-shot commands beside kubectl, each from the start of its process to the end.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use lockstep_testbed::{Folder, Run};
use tokio::time::sleep;

use crate::{
    relay::Relay,
    site::{SET, Spoke, lockstep},
    table::Row,
    timing::{median, rounds, timed},
    workload::{self, APPS},
};

const REMOTE_DELAY: Duration = Duration::from_millis(50);

/// The standard set in a folder, and both contenders pointed at it and at one cluster.
struct Contest<'a> {
    spoke: &'a Spoke,
    kubeconfig: PathBuf,
    manifests: Folder,
}

impl<'a> Contest<'a> {
    async fn new(spoke: &'a Spoke, kubeconfig: &Path) -> Self {
        Self {
            spoke,
            kubeconfig: kubeconfig.to_owned(),
            manifests: folder_of(standard_files()).await,
        }
    }

    async fn namespace(&self) -> String {
        self.spoke.cluster.create_namespace("contest").await
    }

    async fn lockstep(&self, namespace: &str, line: &str) -> Duration {
        self.time(Run::program(lockstep()), namespace, line).await
    }

    async fn kubectl(&self, namespace: &str, line: &str) -> Duration {
        let kubectl = Run::tool("kubectl").args(["--recursive", "--filename=."]);
        self.time(kubectl, namespace, line).await
    }

    /// A first apply of a new set with these flags, and the floor.
    async fn beside_the_floor(&self, flags: &str, floor_first: bool) -> Pair {
        let namespace = self.namespace().await;
        let apply = format!("apply {namespace} -f .{flags}");
        let (ours, floor) = (
            self.lockstep(&namespace, &apply),
            self.spoke.floor_for(APPS),
        );
        if floor_first {
            let floor = floor.await;
            [ours.await, floor]
        } else {
            [ours.await, floor.await]
        }
    }

    async fn time(&self, run: Run, namespace: &str, line: &str) -> Duration {
        let run = run.args(line.split(' ')).args(["-n", namespace]);
        let run = run.env("KUBECONFIG", &self.kubeconfig);
        timed(run.current_dir(self.manifests.path()).succeed()).await
    }
}

/// A folder of these files, which is no longer new: Lockstep reads none that changed a moment ago.
async fn folder_of(files: impl IntoIterator<Item = (String, String)>) -> Folder {
    let folder = Folder::create();
    for (path, yaml) in files {
        folder.write(path, yaml);
    }
    sleep(Duration::from_secs(1)).await;
    folder
}

fn standard_files() -> Vec<(String, String)> {
    workload::apps(APPS).iter().map(workload::file).collect()
}

/// Lockstep's time and its rival's.
type Pair = [Duration; 2];

fn medians(pairs: &[Pair]) -> Pair {
    [0, 1].map(|side| median(pairs.iter().map(|pair| pair[side])))
}

/// First applies beside the floor, on a new cluster. A run leaves the server garbage to collect
/// during the next, so the two take turns in going first.
async fn first_applies(flags: &str) -> Vec<Pair> {
    let spoke = Spoke::start().await;
    let contest = Contest::new(&spoke, spoke.account.kubeconfig()).await;
    let mut pairs = Vec::new();
    for floor_first in [false, true, false, true] {
        pairs.push(contest.beside_the_floor(flags, floor_first).await);
    }
    pairs
}

async fn first_apply(case: &'static str, flags: &str, factor: f64) -> Row {
    let pairs = rounds(async || first_applies(flags).await).await;
    let [ours, floor] = medians(&pairs.concat());
    Row::within(case, ours, factor, ("the floor", floor))
}

/// The life of a set, beside kubectl.
struct Round {
    validated: Pair,
    delete: Pair,
    unchanged: Pair,
    rewritten: usize,
}

impl Round {
    /// Each time is taken right beside its rival's, on a new cluster.
    async fn run() -> Self {
        let spoke = Spoke::start().await;
        let contest = Contest::new(&spoke, spoke.account.kubeconfig()).await;
        let (ours, theirs) = (contest.namespace().await, contest.namespace().await);
        let (apply, delete) = (format!("apply {SET} -f ."), format!("delete {SET}"));

        let dry_run = contest.kubectl(&theirs, "apply --server-side --dry-run=server");
        let validated = [
            contest.lockstep(&ours, &apply).await,
            dry_run.await + contest.kubectl(&theirs, "apply --server-side").await,
        ];

        let audit = spoke.cluster.audit();
        let unchanged = [
            contest.lockstep(&ours, &apply).await,
            contest.kubectl(&theirs, "apply --server-side").await,
        ];
        let rewritten = spoke.requests(&audit).in_namespace(&ours).writes().len();

        // `lockstep delete` does not wait either.
        let delete = [
            contest.lockstep(&ours, &delete).await,
            contest.kubectl(&theirs, "delete --wait=false").await,
        ];
        Self {
            validated,
            delete,
            unchanged,
            rewritten,
        }
    }
}

pub async fn apply() -> Vec<Row> {
    let unvalidated = first_apply("first apply, no validation", " --no-validate", 1.15).await;
    let validated = first_apply("first apply with dry runs", "", 2.2).await;
    let rounds = rounds(Round::run).await;
    let faster = |case, factor, pair: fn(&Round) -> Pair| {
        let [ours, kubectl] = medians(&rounds.iter().map(pair).collect::<Vec<_>>());
        Row::faster(case, ours, factor, ("kubectl", kubectl))
    };
    let rewritten = rounds.iter().map(|round| round.rewritten).sum();
    vec![
        unvalidated,
        validated,
        faster("the same, beside a dry run and an apply", 2.0, |it| {
            it.validated
        }),
        faster("delete", 2.0, |it| it.delete),
        faster("apply with nothing changed", 10.0, |it| it.unchanged),
        Row::at_most("… members written", rewritten, 0),
    ]
}

/// kubectl runs once and without a dry run: it takes minutes, nearly all of them round trips.
pub async fn remote() -> Vec<Row> {
    let (spoke, folder) = (Spoke::start().await, Folder::create());
    let relay = Relay::start(&spoke.cluster, REMOTE_DELAY).await;
    let contest = Contest::new(&spoke, &folder.write("kubeconfig", &relay.kubeconfig)).await;
    let ours = rounds(async || {
        let namespace = contest.namespace().await;
        let apply = format!("apply {namespace} -f .");
        contest.lockstep(&namespace, &apply).await
    })
    .await;
    let namespace = contest.namespace().await;
    let kubectl = contest.kubectl(&namespace, "apply --server-side").await;
    let case = "first apply with dry runs, 50 ms away";
    vec![Row::faster(case, median(ours), 10.0, ("kubectl", kubectl))]
}
