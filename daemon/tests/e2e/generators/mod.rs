//! Sets from folders, files, lists and pull requests, and the diff on a pull request.

mod environments;
mod folders;
mod forges;
mod reviews;
mod stand_in;

use lockstep_testbed::{Daemon, Gitea, Method, condition, eventually, manifest};
use serde_json::{Value, json};

use crate::harness::Fleet;

/// The generator `apps`, with a set for each folder in `apps`, and `overlay` merged into its spec.
pub fn generator(fleet: &Fleet, overlay: &Value) -> Value {
    let mut template = fleet.spec(&json!({"build": {"path": "${item.path}"}}));
    let source = template.as_object_mut().and_then(|it| it.remove("source"));
    let spec = json!({
        "source": source,
        "folders": {"include": ["apps/*"]},
        "template": {"metadata": {"name": "app-${item.name}"}, "spec": template},
    });
    manifest::lockstep(
        "SetGenerator",
        "default",
        "apps",
        &manifest::merged(spec, overlay),
    )
}

/// Writes the folder `apps/NAME`, with a ConfigMap of that name.
pub fn write_app(fleet: &Fleet, name: &str, value: &str) {
    fleet.repository.write(
        format!("apps/{name}/app.yaml"),
        fleet.config_map(name, value),
    );
}

pub fn write_generator(fleet: &Fleet, overlay: &Value) {
    fleet.config.write(
        "generator.yaml",
        manifest::print([&generator(fleet, overlay)]),
    );
}

fn write_token(fleet: &Fleet, token: &str) {
    fleet.config.write(
        "forge.yaml",
        manifest::print([&manifest::secret("default", "forge", "token", token)]),
    );
}

/// Waits until the generator gives this reason and has so many sets, and returns its status.
async fn wait_for_generator(daemon: &Daemon, reason: &str, sets: usize) -> Value {
    eventually(
        &format!("the generator to be {reason} with {sets} sets"),
        async || {
            let (_, body) = daemon.get("/api/v1/generators").await;
            let status =
                serde_json::from_str::<Value>(&body).unwrap_or_default()["items"][0]["status"]
                    .clone();
            let is_wanted =
                condition(&status, "Ready")["reason"] == reason && status["sets"] == sets;
            if is_wanted { Ok(status) } else { Err(body) }
        },
    )
    .await
}

/// Commits the working copy to `branch`, and pushes that.
fn push(fleet: &Fleet, gitea: &Gitea, branch: &str) -> String {
    let commit = fleet.repository.switch(branch).commit(branch);
    gitea.push(&fleet.repository, branch);
    commit
}

/// Opens a pull request from `branch`.
async fn open(gitea: &Gitea, branch: &str) {
    gitea
        .send(
            Method::POST,
            "pulls",
            &json!({"head": branch, "base": "main", "title": branch}),
        )
        .await;
}

/// Waits until the one status of `commit` is in this state, and returns it.
async fn wait_for_mark(gitea: &Gitea, commit: &str, state: &str) -> Value {
    eventually(&format!("a status {state}"), async || {
        let status = gitea.get(&format!("commits/{commit}/status")).await["statuses"][0].clone();
        if status["status"] == state {
            Ok(status)
        } else {
            Err(status.to_string())
        }
    })
    .await
}
