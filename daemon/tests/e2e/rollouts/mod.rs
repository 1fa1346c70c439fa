//! Releases that wait: for a wave, a window, a check, an approval or another set.

mod approvals;
mod checks;
mod clock;
mod dependencies;
mod images;
mod promotion;
mod shop;
mod under_way;
mod waves;

use lockstep_testbed::{Daemon, Run, manifest};
use serde_json::{Value, json};

use crate::harness::{Fleet, lockstep};

/// A fleet whose spokes are in the waves `canary`, `staging` and `prod`, as far as it has spokes.
pub async fn staged(size: usize) -> Fleet {
    let fleet = Fleet::shared(size).await;
    for (spoke, stage) in fleet.spokes.iter().zip(["canary", "staging", "prod"]) {
        fleet.write_cluster(spoke, &json!({"metadata": {"labels": {"stage": stage}}}));
    }
    fleet
}

pub fn wave(name: &str, settings: &Value) -> Value {
    manifest::merged(
        json!({"name": name, "selector": {"matchLabels": {"stage": name}}}),
        settings,
    )
}

/// Waits until the targets have these phases and reasons at `revision`, and returns the status.
pub async fn wait_for_states(daemon: &Daemon, set: &str, revision: &str, wanted: &[&str]) -> Value {
    let state = |target: &Value| {
        let words = [&target["phase"], &target["reason"]].map(Value::as_str);
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    let states = |status: &Value| {
        status["targets"]
            .as_array()
            .into_iter()
            .flatten()
            .map(state)
            .collect::<Vec<_>>()
    };
    daemon
        .wait_for_status(set, |status| {
            status["source"]["revision"] == revision && states(status) == wanted
        })
        .await
}

/// The id of the newest release in a `status`.
fn release(status: &Value) -> &str {
    status["source"]["release"]
        .as_str()
        .expect("the set has a release")
}

/// What a command prints that reads the set `shop`.
async fn read(daemon: &Daemon, verb: &str) -> String {
    lockstep()
        .args([verb, "shop", "--server", daemon.url()])
        .succeed()
        .await
}

/// A command that edits the set `shop`.
pub fn command(fleet: &Fleet, daemon: &Daemon, words: &[&str]) -> Run {
    lockstep()
        .args(words)
        .arg("shop")
        .arg("--config")
        .arg(fleet.config.path())
        .args(["--server", daemon.url()])
}
