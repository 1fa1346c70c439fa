//! Times generated kustomizations beside the real kustomize, and at ten times their size.
//!
//! Every build is a new process that reads the files and prints the objects, and the objects must be
//! equal. Growth is judged by processor time, which other work on the machine hardly changes.
//!
//! Given the path of a `lockstep` program it times that, and otherwise the renderer alone.

mod apps;
mod operators;
mod renderer;

use std::{
    env,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
};

use lockstep_testbed::{Folder, Run, manifest, tool};

/// Each app has four objects.
const APPS: usize = 250;
const OPERATORS: usize = 12;
/// The most that ten times the size may multiply the time by.
const MAX_GROWTH: f64 = 15.0;

/// Paths and their content.
type Files = Vec<(String, String)>;

/// The seconds of one run.
#[derive(Clone, Copy)]
struct Time {
    clock: f64,
    processor: f64,
}

fn main() {
    // Cargo adds `--bench`.
    let arguments: Vec<_> = env::args().skip(1).filter(|it| it != "--bench").collect();
    let (lockstep, name) = match &arguments[..] {
        [command, folder] if command == "build" => return renderer::build(Path::new(folder)),
        [program] => (PathBuf::from(program), "`lockstep build`"),
        _ => (
            env::current_exe().expect("find this program"),
            "The renderer alone",
        ),
    };
    println!("| Kustomization | {name} | Figure | Target | |\n|---|---|---|---|---|");
    let with_growth = |case, shape: fn(usize) -> Files, target| {
        let small = compare(&lockstep, case, &shape(APPS), target);
        grow(&lockstep, small, &shape(10 * APPS));
    };
    with_growth("a list of files", apps::list, Some(40.0));
    with_growth("patches by name", apps::patched_by_name, None);
    with_growth("patches by label", apps::patched_by_label, None);
    with_growth("one base under many prefixes", apps::tenants, None);
    let platform = operators::platform(OPERATORS);
    compare(&lockstep, "overlays with large CRDs", &platform, Some(10.0));
}

/// Prints how many times as fast as kustomize a build is, and gives its time.
fn compare(lockstep: &Path, case: &str, files: &Files, target: Option<f64>) -> Time {
    let folder = write(files);
    let (mut reference, expected) = time(&tool("kustomize"), &folder);
    if target.is_some() {
        reference = median(&tool("kustomize"), &folder, 5);
    }
    assert!(
        manifest::parse(&time(lockstep, &folder).1) == manifest::parse(&expected),
        "the objects of {case} differ"
    );
    let own = median(lockstep, &folder, 21);
    let factor = reference.clock / own.clock;
    let (target, verdict) = target
        .map(|target| (format!("≥ {target} ×"), verdict(factor >= target)))
        .unwrap_or_default();
    println!(
        "| {case} | {:.0} ms | {factor:.0} × as fast as kustomize ({:.1} s) | {target} | {verdict} |",
        own.clock * 1e3,
        reference.clock,
    );
    own
}

/// Prints how many times the processor time of the `small` build that of `files` is.
fn grow(lockstep: &Path, small: Time, files: &Files) {
    let large = median(lockstep, &write(files), 7);
    let growth = large.processor / small.processor;
    println!(
        "| … ten times the size | {:.0} ms | {growth:.1} × the processor time | ≤ {MAX_GROWTH} × | {} |",
        large.clock * 1e3,
        verdict(growth <= MAX_GROWTH),
    );
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}

fn median(program: &Path, folder: &Folder, runs: usize) -> Time {
    let times: Vec<_> = (0..runs).map(|_| time(program, folder).0).collect();
    let of = |part: fn(&Time) -> f64| {
        let mut seconds: Vec<_> = times.iter().map(part).collect();
        seconds.sort_by(f64::total_cmp);
        seconds[runs / 2]
    };
    Time {
        clock: of(|time| time.clock),
        processor: of(|time| time.processor),
    }
}

/// Runs `PROGRAM build` on the source in `folder`, and gives what it printed too. That goes beside
/// the source, because `lockstep` waits for a source that has just changed.
fn time(program: &Path, folder: &Folder) -> (Time, String) {
    let script = r#"TIMEFORMAT='%R %U %S'; time "$0" build "$1/source" > "$1/printed""#;
    let output = Run::program("bash")
        .args(["-c", script])
        .arg(program)
        .arg(folder.path())
        .output_blocking();
    // Warnings come before the times.
    let times = output.stderr.lines().last().unwrap_or_default();
    let seconds: Result<Vec<f64>, _> = times.split_whitespace().map(str::parse).collect();
    let (Some(0), Ok(&[clock, user, system])) = (output.code, seconds.as_deref()) else {
        panic!("{} failed: {}", program.display(), output.stderr);
    };
    let printed = fs::read_to_string(folder.join("printed")).expect("the shell wrote the file");
    (
        Time {
            clock,
            processor: user + system,
        },
        printed,
    )
}

fn write(files: &Files) -> Folder {
    let folder = Folder::create();
    for (path, content) in files {
        folder.write(format!("source/{path}"), content);
    }
    folder
}

/// A field of a kustomization with a list of so many items.
fn section(field: &str, items: usize, item: impl Fn(usize) -> String) -> String {
    (0..items).fold(format!("{field}:\n"), |mut text, n| {
        let _ = writeln!(text, "- {}", item(n));
        text
    })
}
