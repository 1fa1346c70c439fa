//! Moving in from another tool: import, shadow and take-over, and repositories as they are written.

#[cfg(target_os = "linux")]
mod argo_cd;
mod argo_hooks;
mod dialects;
mod flux_build;
mod flux_cluster;
mod helm;
mod import_files;
mod import_generators;
mod letting_go;
mod shadow;

use lockstep_testbed::{Folder, Output, Run, manifest};
use serde_json::{Value, json};

use crate::harness::{ended, lockstep};

/// The namespace that imported sets get.
const SETS: &str = "lockstep-system";

/// Runs `command`, which must end with `code`.
async fn expect(code: i32, command: Run) -> Output {
    ended(command.output().await, code)
}

fn take_over(name: &str, config: &Folder) -> Run {
    lockstep()
        .args(["take-over", name, "--config"])
        .arg(config.path())
}

/// The spec of a set in an import's folder.
fn spec_in(config: &Folder, name: &str) -> Value {
    let text = std::fs::read_to_string(config.join(format!("sets/{name}.yaml")));
    manifest::parse(&text.expect("the set was written"))[0]["spec"].take()
}

fn annotated(object: Value, annotations: &Value) -> Value {
    manifest::merged(object, &json!({"metadata": {"annotations": annotations}}))
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
