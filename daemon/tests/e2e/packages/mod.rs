//! `lockstep package`, against a real git server.

mod editing;
mod lifecycle;
mod together;

use std::{fs, path::PathBuf};

use lockstep_testbed::{Folder, Output, Repository, Run};
use serde_json::Value;

use crate::harness::{ended, lockstep};

const KPTFILE: &str = "\
apiVersion: kpt.dev/v1
kind: Kptfile
metadata:
  name: web
pipeline:
  mutators:
    - image: apply-setters
      configMap:
        size: small # how much to run
";

const APP: &str = "\
# What the shop reads at its start.
apiVersion: v1
kind: ConfigMap
metadata:
  name: app
data:
  value: small # kpt-set: ${size}
  greeting: hello

  # Ask before you change it.
  color: 'red'
";

/// Someone with a home folder, who works in one workspace of the package `shop`.
struct Author {
    home: Folder,
    url: String,
    workspace: &'static str,
}

impl Author {
    fn new(repository: &Repository, workspace: &'static str) -> Self {
        let home = Folder::create();
        home.write(
            ".gitconfig",
            "[user]\nname = Author\nemail = author@example.com\n",
        );
        let url = repository.url();
        Self {
            home,
            url,
            workspace,
        }
    }

    fn on(&self, package: &str, words: &[&str]) -> Run {
        let command = lockstep()
            .env("HOME", self.home.path())
            .current_dir(self.home.path());
        let command = command
            .arg("package")
            .args(words)
            .args(["--repo", &self.url]);
        command.args(["--workspace", self.workspace, "--", package])
    }

    async fn run(&self, words: &[&str]) -> String {
        self.on("shop", words).succeed().await
    }

    async fn fail(&self, words: &[&str], why: &str) -> Output {
        let output = ended(self.on("shop", words).output().await, 1);
        assert!(output.stderr.contains(why), "{output:?}");
        output
    }

    fn copy(&self, file: &str) -> PathBuf {
        self.home.join("copy").join(file)
    }

    /// A file of the draft as it is now.
    async fn read(&self, file: &str) -> String {
        self.run(&["pull", "--dir=copy"]).await;
        fs::read_to_string(self.copy(file)).expect("the file is there")
    }

    /// Replaces a text in a file of the draft.
    async fn change(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file).await;
        assert!(text.contains(old), "{text}");
        self.home.write(self.copy(file), text.replace(old, new));
        self.run(&["push", "--dir=copy"]).await;
    }

    /// Starts a draft of a new package with the two files above.
    async fn start(&self) {
        self.run(&["init"]).await;
        self.run(&["pull", "--dir=copy"]).await;
        self.home.write(self.copy("Kptfile"), KPTFILE);
        self.home.write(self.copy("app.yaml"), APP);
        self.run(&["push", "--dir=copy"]).await;
    }

    async fn publish(&self) -> String {
        self.run(&["propose"]).await;
        self.run(&["approve"]).await
    }

    async fn list(&self) -> Vec<Value> {
        let list = lockstep().args([
            "package",
            "list",
            "--insecure",
            "-o",
            "json",
            "--repo",
            &self.url,
        ]);
        let mut list: Value = serde_json::from_str(&list.succeed().await).expect("it prints JSON");
        serde_json::from_value(list["items"].take()).expect("it has items")
    }
}

/// What git prints in the server's own copy of `repository`.
fn on_server(repository: &Repository, arguments: &[&str]) -> String {
    Run::program("git")
        .current_dir(repository.bare_path())
        .args(arguments)
        .succeed_blocking()
}

fn refs(repository: &Repository) -> Vec<String> {
    let names = on_server(repository, &["for-each-ref", "--format=%(refname:short)"]);
    names.lines().map(str::to_owned).collect()
}
