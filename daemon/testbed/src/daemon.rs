//! The real `lockstep run`, seen from outside: its process, its log and its HTTP API.

use std::{
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
    process::ExitStatus,
    thread,
};

use serde_json::Value;

use crate::{Folder, Process, Run, http_get, wait::Patience};

/// How to start a [`Daemon`]. The address, the log format and the cache folder are added to it.
#[derive(Debug, Clone)]
#[must_use]
pub struct Launch {
    /// The program, after whatever starts it.
    command: Vec<OsString>,
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
}

impl Launch {
    /// `lockstep run`, with the binary at `program`.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self {
            command: vec![program.into().into()],
            arguments: Vec::new(),
            environment: Vec::new(),
        }
    }

    /// Adds an argument.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.arguments.push(argument.as_ref().to_owned());
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.environment
            .push((name.as_ref().to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Starts it through another program, which must replace itself with its arguments.
    pub(crate) fn through(mut self, wrapper: &[&str]) -> Self {
        self.command.splice(..0, wrapper.iter().map(OsString::from));
        self
    }

    /// Starts the daemon with a new home folder, and waits until it listens.
    pub async fn start(self) -> Daemon {
        let home = Folder::create();
        let (process, url) = self.spawn(&home).await;
        Daemon {
            process,
            url,
            launch: self,
            home,
        }
    }

    async fn spawn(&self, home: &Folder) -> (Process, String) {
        let run = Run::program(&self.command[0])
            .args(&self.command[1..])
            .args([
                "run",
                "--listen=127.0.0.1:0",
                "--log-format=json",
                "--cache-dir",
            ])
            .arg(home.join(CACHE))
            .args(&self.arguments)
            .env("HOME", home.path());
        let process = self
            .environment
            .iter()
            .fold(run, |run, (name, value)| run.env(name, value))
            .spawn();
        let listening = wait_for_entry(&process, "its address", |entry| {
            entry["message"] == "listening"
        })
        .await;
        let address = listening["address"]
            .as_str()
            .expect("the daemon logs its address");
        let url = format!("http://{address}");
        (process, url)
    }
}

const CACHE: &str = "cache";

/// A running daemon. It is killed when dropped, and shows its log if a test is failing then.
///
/// A set is named `NAMESPACE/NAME`, or `NAME` in the namespace `default`.
#[derive(Debug)]
pub struct Daemon {
    process: Process,
    url: String,
    launch: Launch,
    home: Folder,
}

impl Daemon {
    /// The URL of its HTTP API, which changes when it restarts.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Its process, for signals and the log.
    pub fn process(&self) -> &Process {
        &self.process
    }

    /// Its home folder, which holds its key and, under `cache`, its cache.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// The files in its cache.
    pub(crate) fn cached_files(&self) -> Vec<PathBuf> {
        let (mut folders, mut files) = (vec![self.home.join(CACHE)], Vec::new());
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let path = entry.path();
                if path.is_dir() {
                    &mut folders
                } else {
                    &mut files
                }
                .push(path);
            }
        }
        files
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn terminate(&self) -> ExitStatus {
        self.process.terminate();
        self.process.exited().await
    }

    /// Sends SIGKILL, if it still runs, and starts it again.
    pub async fn restart(&mut self) {
        self.process.kill();
        (self.process, self.url) = self.launch.spawn(&self.home).await;
    }

    /// Like [`restart`](Self::restart), with the cache wiped in between. The key stays.
    pub async fn restart_with_empty_cache(&mut self) {
        self.process.kill();
        if self.home.join(CACHE).exists() {
            self.home.remove(CACHE);
        }
        self.restart().await;
    }

    /// The status code and the body of one of its routes.
    pub async fn get(&self, path: &str) -> (u16, String) {
        http_get(&format!("{}{path}", self.url)).await
    }

    /// A set with its full status, if the daemon knows it.
    pub async fn set(&self, set: &str) -> Option<Value> {
        let namespace = if set.contains('/') { "" } else { "default/" };
        match self.get(&format!("/api/v1/sets/{namespace}{set}")).await {
            (200, body) => Some(serde_json::from_str(&body).expect("the API answers with JSON")),
            (404, _) => None,
            (503, body) if body.contains("reading its configuration") => None,
            (503, body) if body.contains("is a standby") => None,
            (code, body) => panic!("asking for the set {set} gave {code}: {body}"),
        }
    }

    /// Waits until `wanted` holds for a set's `status`, and returns that.
    pub async fn wait_for_status(&self, set: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        let mut patience = Patience::new(format!("the status of {set} to be as wanted"));
        loop {
            match self.set(set).await.map(|mut set| set["status"].take()) {
                Some(status) if wanted(&status) => return status,
                Some(status) => patience.pause(&format!("{status:#}")).await,
                None => patience.pause("there is no such set").await,
            }
        }
    }

    /// Waits until `wanted` holds for the entry of `cluster` in a set's status, and returns that.
    pub async fn wait_for_target(
        &self,
        set: &str,
        cluster: &str,
        wanted: impl Fn(&Value) -> bool,
    ) -> Value {
        let find = |status: &Value| {
            let targets = status["targets"].as_array()?;
            targets
                .iter()
                .find(|target| target["cluster"] == cluster && wanted(target))
                .cloned()
        };
        let status = self
            .wait_for_status(set, |status| find(status).is_some())
            .await;
        find(&status).expect("it was just found")
    }

    /// Waits until a set is Ready with every target at `revision`, and returns its status.
    pub async fn wait_until_ready(&self, set: &str, revision: &str) -> Value {
        self.wait_for_status(set, |status| {
            let targets = status["targets"].as_array().map_or(&[][..], Vec::as_slice);
            condition(status, "Ready")["status"] == "True"
                && status["source"]["revision"] == revision
                && targets
                    .iter()
                    .all(|it| it["phase"] == "Ready" && it["revision"] == revision)
        })
        .await
    }

    /// Waits for a line of the log that contains `text`, and returns it.
    pub async fn wait_for_log(&self, text: &str) -> Value {
        wait_for_entry(&self.process, text, |entry| {
            entry.to_string().contains(text)
        })
        .await
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!(
                "the end of the daemon's log:\n{}",
                self.process.log_tail(80)
            );
        }
    }
}

/// The condition of this type in a `status`, or null.
pub fn condition<'a>(status: &'a Value, name: &str) -> &'a Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions
        .find(|condition| condition["type"] == name)
        .unwrap_or(&Value::Null)
}

async fn wait_for_entry(process: &Process, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
    let mut patience = Patience::new(format!("the daemon to log {what}"));
    loop {
        // Asked first, so that the last words of a daemon are read before its end is noticed.
        let exit = process.exit_status();
        let log = process.log();
        if let Some(entry) = log
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .find(&wanted)
        {
            return entry;
        }
        assert!(
            exit.is_none(),
            "the daemon ended ({exit:?}) and never logged {what}:\n{log}"
        );
        patience.pause(&process.log_tail(20)).await;
    }
}
