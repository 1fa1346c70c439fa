//! One-shot commands beside kubectl and kustomize, each from the start of its process to the end.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use lockstep_testbed::{Folder, Run, manifest};
use serde_json::json;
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

struct Round {
    unvalidated: Pair,
    validated: Pair,
    kubectl_validated: Duration,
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

        let validated = [
            contest.lockstep(&ours, &apply).await,
            spoke.floor_for(APPS).await,
        ];
        let dry_run = contest.kubectl(&theirs, "apply --server-side --dry-run=server");
        let kubectl_validated =
            dry_run.await + contest.kubectl(&theirs, "apply --server-side").await;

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
        let unvalidated = [
            contest.lockstep(&ours, &(apply + " --no-validate")).await,
            spoke.floor_for(APPS).await,
        ];
        Self {
            unvalidated,
            validated,
            kubectl_validated,
            delete,
            unchanged,
            rewritten,
        }
    }
}

pub async fn apply() -> Vec<Row> {
    let rounds = rounds(Round::run).await;
    let medians = |pair: fn(&Round) -> Pair| {
        [0, 1].map(|side| median(rounds.iter().map(|round| pair(round)[side])))
    };
    let within =
        |case, factor, [ours, floor]: Pair| Row::within(case, ours, factor, ("the floor", floor));
    let faster =
        |case, factor, [ours, kubectl]: Pair| Row::faster(case, ours, factor, ("kubectl", kubectl));
    let beside_kubectl = medians(|it| [it.validated[0], it.kubectl_validated]);
    let rewritten = rounds.iter().map(|round| round.rewritten).sum();
    vec![
        within(
            "first apply, no validation",
            1.2,
            medians(|it| it.unvalidated),
        ),
        within("first apply with dry runs", 2.2, medians(|it| it.validated)),
        faster(
            "the same, beside a dry run and an apply",
            2.0,
            beside_kubectl,
        ),
        faster("delete", 2.0, medians(|it| it.delete)),
        faster(
            "apply with nothing changed",
            10.0,
            medians(|it| it.unchanged),
        ),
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

pub async fn kustomize() -> Vec<Row> {
    let mut files = standard_files();
    let paths: Vec<_> = files.iter().map(|(path, _)| path).collect();
    let kustomization = manifest::print([&json!({"namespace": SET, "resources": paths})]);
    files.push(("kustomization.yaml".to_owned(), kustomization));
    let folder = folder_of(files).await;
    let build = |run: Run| timed(run.arg("build").arg(folder.path()).succeed());
    let pair = async || {
        let ours = build(Run::program(lockstep())).await;
        (ours, build(Run::tool("kustomize")).await)
    };
    let (ours, theirs): (Vec<_>, Vec<_>) = rounds(pair).await.into_iter().unzip();
    let (case, rival) = ("build a kustomization", ("kustomize", median(theirs)));
    vec![Row::faster(case, median(ours), 1.0, rival)]
}
