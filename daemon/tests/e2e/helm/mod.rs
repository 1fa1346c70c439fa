//! Charts do what they do under `helm install` and `helm upgrade`.

mod capabilities;
mod crds;
mod lookups;
mod options;
mod restarts;
mod take_over;
mod twin;

use lockstep_testbed::{Output, Run};
use serde_json::Value;

use crate::harness::{Fleet, ended, lockstep};

/// Makes a password once, and keeps it.
const LOGIN: &str = r#"{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  word: {{ if $old }}{{ $old.data.word }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
"#;

/// Says `3 upgrade`, for one.
const REVISION: &str =
    "{{ .Release.Revision }} {{ ternary `install` `upgrade` .Release.IsInstall }}";

/// The template of a ConfigMap whose `value` is `expression`.
fn map(name: &str, expression: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n  value: \"{expression}\"\n"
    )
}

/// The same as a hook.
fn hook(name: &str, events: &str) -> String {
    let metadata = format!("{name}, annotations: {{helm.sh/hook: \"{events}\"}}");
    map(&metadata, "ran")
}

impl Fleet {
    /// Makes the repository a chart with these templates, and commits it.
    pub fn commit_chart(&self, templates: &[&str]) -> String {
        let manifest = "apiVersion: v2\nname: shop\nversion: 1.0.0\n";
        let repository = self.repository.write("Chart.yaml", manifest);
        repository.write(".helmignore", ".git");
        let templates = templates.join("\n---\n");
        repository
            .write("templates/all.yaml", templates)
            .commit("Release")
    }

    async fn password(&self, spoke: usize) -> Value {
        let cluster = &self.spokes[spoke].cluster;
        let secret = cluster.get("Secret", &self.namespace, "login").await;
        secret.expect("the Secret exists")["data"]["word"].take()
    }

    /// `program` in the working copy, as the daemon's account on the first spoke.
    fn at_desk(&self, program: Run, line: &str) -> Run {
        let program = program.current_dir(self.repository.work_path());
        let program = program.env("KUBECONFIG", self.spokes[0].account.kubeconfig());
        program.args(line.split(' ')).args(["-n", &self.namespace])
    }

    /// Runs `lockstep LINE` there, which must end with `code`.
    async fn command(&self, line: &str, code: i32) -> Output {
        let command = self.at_desk(lockstep(), line).arg("--inventory-namespace");
        ended(command.arg(&self.inventory_namespace).output().await, code)
    }
}
