//! `make conformance CASES=DIR`: builds every kustomization and chart in and below a folder with
//! Lockstep and with the real kustomize or helm, and fails unless they agree.
//!
//! They agree if they give equal objects, in any order, or if both refuse. Text that differs between
//! two runs of the reference is random, and any text may stand there. A component is built through
//! the kustomizations that use it. Labelled objects, in files named `*.jsonl`, are for [`health`].
//!
//! Each chart also goes through its life beside Helm's, in a [`HelmTwin`]. Charts in folders named
//! `1`, `2` and so on are versions of one.

mod health;

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use futures::{StreamExt, stream};
use lockstep_testbed::{
    Folder, HelmTwin, Output, Run,
    compare::{difference, take_random_text},
    manifest, tool,
};
use serde_json::Value;

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

enum Case {
    Kustomization(PathBuf),
    Chart(PathBuf),
}

#[derive(PartialEq)]
enum Verdict {
    Equal,
    BothRefuse,
    Differs(String),
}

#[tokio::main]
async fn main() -> ExitCode {
    let paths: Vec<_> = env::args_os().skip(1).map(fs::canonicalize).collect();
    let [Ok(root)] = &paths[..] else {
        eprintln!("usage: conformance FOLDER, which must exist");
        return ExitCode::from(2);
    };
    // cargo builds it next to this program.
    let lockstep = env::current_exe()
        .expect("find this program")
        .with_file_name("lockstep");
    let (mut cases, mut labelled) = (Vec::new(), Vec::new());
    find_cases(root, &mut cases, &mut labelled);
    let is_judged_well = labelled.is_empty() || health::measure(&lockstep, &labelled).await;
    if cases.is_empty() && !labelled.is_empty() {
        return ExitCode::from(u8::from(!is_judged_well));
    }
    let judged = stream::iter(&cases)
        .map(|case| case.judge(&lockstep))
        .buffered(4);
    let verdicts: Vec<_> = judged.collect().await;

    let mut differing = 0;
    for (case, verdict) in cases.iter().zip(&verdicts) {
        if let Verdict::Differs(how) = verdict {
            println!("{}: {how}", case.folder().display());
            differing += 1;
        }
    }
    let count = |wanted: Verdict| {
        verdicts
            .iter()
            .filter(|verdict| **verdict == wanted)
            .count()
    };
    println!(
        "{} folders: {} equal, {} refused by both, {differing} different",
        cases.len(),
        count(Verdict::Equal),
        count(Verdict::BothRefuse),
    );
    differing += live_beside_helm(&lockstep, &cases, &verdicts).await;
    ExitCode::from(u8::from(
        differing > 0 || !is_judged_well || cases.is_empty(),
    ))
}

/// Returns how many charts fare otherwise under Lockstep.
async fn live_beside_helm(lockstep: &Path, cases: &[Case], verdicts: &[Verdict]) -> usize {
    let mut charts = BTreeMap::<_, Vec<_>>::new();
    for (case, verdict) in cases.iter().zip(verdicts) {
        if let (Case::Chart(folder), Verdict::Equal) = (case, verdict) {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            let parent = folder.parent().filter(|_| name.parse::<u8>().is_ok());
            let versions = charts.entry(parent.unwrap_or(folder)).or_default();
            versions.push(folder.clone());
        }
    }
    if charts.is_empty() {
        return 0;
    }
    let twin = HelmTwin::start(lockstep, &tool("helm")).await;
    let mut differing = 0;
    for (chart, versions) in &charts {
        if let Err(how) = twin.compare(versions).await {
            println!("{}: {how}", chart.display());
            differing += 1;
        }
    }
    let count = charts.len();
    println!("{count} charts installed, upgraded and rolled back: {differing} different");
    differing
}

fn find_cases(folder: &Path, cases: &mut Vec<Case>, labelled: &mut Vec<PathBuf>) {
    let kustomization = KUSTOMIZATIONS
        .iter()
        .find_map(|name| fs::read_to_string(folder.join(name)).ok());
    match kustomization {
        Some(text)
            if text
                .lines()
                .any(|line| line.trim_end() == "kind: Component") => {}
        Some(_) => cases.push(Case::Kustomization(folder.to_owned())),
        None if folder.join("Chart.yaml").is_file() => {
            return cases.push(Case::Chart(folder.to_owned()));
        }
        None => {}
    }
    let entries =
        fs::read_dir(folder).unwrap_or_else(|error| panic!("list {}: {error}", folder.display()));
    let entries = entries.flatten().map(|entry| entry.path());
    for path in entries.collect::<BTreeSet<_>>() {
        if path.extension().is_some_and(|it| it == "jsonl") {
            labelled.push(path);
        } else if path.is_dir() && !path.is_symlink() && !path.ends_with(".git") {
            find_cases(&path, cases, labelled);
        }
    }
}

impl Case {
    fn folder(&self) -> &Path {
        let (Self::Kustomization(folder) | Self::Chart(folder)) = self;
        folder
    }

    async fn judge(&self, lockstep: &Path) -> Verdict {
        let cache = Folder::create();
        let own = Run::program(lockstep)
            .args(["build", "-o", "json", "--cache-dir"])
            .arg(cache.path());
        // Lockstep goes first, because kustomize leaves the charts that it downloads in the folder.
        let own = own.arg(self.folder()).output().await;
        let reference = self.reference().await;
        match compare(&own, &reference, &reference) {
            Verdict::Differs(_) => compare(&own, &reference, &self.reference().await),
            agreed => agreed,
        }
    }

    async fn reference(&self) -> Output {
        let tool = match self {
            Self::Kustomization(_) => Run::tool("kustomize").args(["build", "--enable-helm"]),
            Self::Chart(_) => Run::tool("helm").args([
                "template",
                "release-name",
                "--include-crds",
                "--skip-tests",
            ]),
        };
        tool.arg(self.folder()).output().await
    }
}

/// `again` is another run of the reference, which shows what is random.
fn compare(own: &Output, reference: &Output, again: &Output) -> Verdict {
    match (own.code, reference.code) {
        (Some(0), Some(0)) => {
            let list: Value = serde_json::from_str(&own.stdout).expect("lockstep prints JSON");
            let own = list["items"].as_array().cloned().unwrap_or_default();
            let [reference, again] = [reference, again].map(|output| {
                let mut objects = manifest::parse(&output.stdout);
                objects.retain(|object| !is_chart_test(object) || own.contains(object));
                by_identity(objects)
            });
            let mut own = by_identity(own);
            take_random_text(&mut own, &reference, &again);
            difference("", Some(&own), Some(&reference)).map_or(Verdict::Equal, Verdict::Differs)
        }
        (Some(0), _) => Verdict::Differs(format!(
            "only the reference refuses: {}",
            reference.stderr.trim()
        )),
        (Some(1 | 2), Some(0)) => {
            Verdict::Differs(format!("only Lockstep refuses: {}", own.stderr.trim()))
        }
        (Some(1 | 2), _) => Verdict::BothRefuse,
        _ => Verdict::Differs(format!("Lockstep crashed: {}", own.stderr.trim())),
    }
}

/// Lockstep drops these, where `helmCharts` prints them unless it has `skipTests`.
fn is_chart_test(object: &Value) -> bool {
    let hook = object["metadata"]["annotations"]["helm.sh/hook"].as_str();
    hook.is_some_and(|events| events.starts_with("test"))
}

fn by_identity(objects: Vec<Value>) -> Value {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for object in objects {
        let parts = [
            "/apiVersion",
            "/kind",
            "/metadata/namespace",
            "/metadata/name",
        ];
        let parts: Vec<_> = parts
            .iter()
            .filter_map(|part| object.pointer(part)?.as_str())
            .collect();
        // Helm applies an object that is printed twice, and the cluster has it once.
        let copies = all.entry(parts.join(" ")).or_default();
        if !copies.contains(&object) {
            copies.push(object);
        }
    }
    all.into_iter().collect()
}
