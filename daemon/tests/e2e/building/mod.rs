//! Every kind of build, through the daemon and through `lockstep build`.

mod command;
mod daemon;
mod remotes;

use lockstep_testbed::{Folder, Process, Run, eventually};

use crate::harness::lockstep;

const CHART: &str = "apiVersion: v2\nname: web\nversion: 1.0.0\n";

/// A ConfigMap that names no namespace. `value` is YAML, or a template of it.
fn config_map(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  value: {value}\n")
}

/// A new age key, and `content` encrypted to it by the real `sops`.
pub async fn encrypt(content: &str) -> (String, String) {
    let key = Run::tool("age-keygen").succeed().await;
    let recipient = Run::tool("age-keygen")
        .arg("-y")
        .stdin(key.clone())
        .succeed()
        .await;
    let folder = Folder::create();
    let sops = Run::tool("sops").args(["encrypt", "--age", recipient.trim()]);
    let encrypted = sops
        .arg(folder.write("plain.yaml", content))
        .succeed()
        .await;
    (key, encrypted)
}

/// Makes `example.com/shout` a `sed` with this `program`.
pub async fn install_function(folder: &Folder, program: &str) {
    let script = folder.write("script", format!("#!/bin/sh\nsed '{program}'\n"));
    Run::program("install")
        .arg(script)
        .arg(folder.join("shout"))
        .succeed()
        .await;
}

/// A function runner whose one function, `example.com/shout`, turns `quiet` into `LOUD`.
pub async fn start_runner(folder: &Folder, flags: &[&str]) -> (Process, String) {
    install_function(folder, "s/quiet/LOUD/").await;
    let runner = lockstep()
        .args([
            "function-runner",
            "--log-format=json",
            "--listen=127.0.0.1:0",
            "--functions",
        ])
        .arg(folder.write("functions.yaml", "example.com/shout: shout"))
        .args(flags)
        .spawn();
    let address = eventually("the runner to listen", async || {
        let line: serde_json::Value = serde_json::from_str(runner.log().lines().next()?).ok()?;
        line["address"].as_str().map(String::from)
    })
    .await;
    (runner, address)
}
