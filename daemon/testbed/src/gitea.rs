//! A real Gitea with one user, `team`, whose repository `shop` has the branch `main`.

use reqwest::Method;
use serde_json::{Value, json};

use crate::{Folder, Port, Process, Repository, Run, eventually, http};

/// A running Gitea. It is killed when dropped.
#[derive(Debug)]
pub struct Gitea {
    _process: Process,
    port: Port,
    token: String,
    _folder: Folder,
}

impl Gitea {
    /// Starts it, and pushes the branch `main` of `repository`.
    pub async fn start(repository: &Repository) -> Self {
        let (folder, port) = (Folder::create(), Port::claim());
        let settings = format!(
            "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {}
ROOT_URL = http://{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = 1
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[oauth2]
ENABLED = false
[log]
LEVEL = Warn
",
            port.number()
        );
        let config = folder.write("app.ini", settings);
        let gitea = || {
            // It writes to its home folder as it starts.
            Run::tool("gitea")
                .env("HOME", folder.path())
                .arg("--work-path")
                .arg(folder.path())
                .arg("--config")
                .arg(&config)
        };
        gitea().arg("migrate").succeed().await;
        let user = [
            "admin",
            "user",
            "create",
            "--username=team",
            "--email=team@example.com",
            "--random-password",
        ];
        let created = gitea()
            .args(user)
            .args(["--must-change-password=false", "--access-token"])
            .succeed()
            .await;
        let line = created.lines().find(|it| it.starts_with("Access token"));
        let token = line
            .and_then(|it| it.rsplit(' ').next())
            .expect("it prints the token")
            .to_owned();
        let process = gitea().arg("web").spawn();
        let serving = process
            .serving(http::CLIENT.get(format!("http://{port}/api/healthz")))
            .await;
        serving.unwrap_or_else(|log| panic!("{log}"));
        let gitea = Self {
            _process: process,
            port,
            token,
            _folder: folder,
        };
        gitea
            .call(
                Method::POST,
                "user/repos",
                &json!({"name": "shop", "default_branch": "main"}),
            )
            .await;
        gitea.push(repository, "main");
        // It works pushes off later, and an empty repository takes no pull request.
        eventually("Gitea to notice the push", async || {
            let about = gitea.call(Method::GET, "repos/team/shop", &Value::Null);
            about.await["empty"] == false
        })
        .await;
        gitea
    }

    /// The repository's URL, which anyone may read.
    pub fn url(&self) -> String {
        format!("http://{}/team/shop.git", self.port)
    }

    /// The user's token.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// Pushes from the working copy of `repository`.
    pub fn push(&self, repository: &Repository, refspec: &str) {
        repository.git([
            "push",
            "--force",
            &self
                .url()
                .replace("://", &format!("://team:{}@", self.token)),
            refspec,
        ]);
    }

    /// Gets a route of the repository's API.
    pub async fn get(&self, route: &str) -> Value {
        self.send(Method::GET, route, &Value::Null).await
    }

    /// Sends `body` to a route of the repository's API.
    pub async fn send(&self, method: Method, route: &str, body: &Value) -> Value {
        self.call(method, &format!("repos/team/shop/{route}"), body)
            .await
    }

    async fn call(&self, method: Method, route: &str, body: &Value) -> Value {
        let request = http::CLIENT.request(method, format!("http://{}/api/v1/{route}", self.port));
        let (status, text) = http::send(request.bearer_auth(&self.token).json(body))
            .await
            .expect("ask Gitea");
        assert!(status.is_success(), "{route}: {status} {text}");
        serde_json::from_str(&text).unwrap_or_default()
    }
}
