//! A real Prometheus that scrapes one address and evaluates rules.

use serde_json::{Value, json};

use crate::{Folder, Port, Process, Run, http};

/// A running Prometheus. It scrapes and evaluates every second, and is killed when dropped.
#[derive(Debug)]
pub struct Prometheus {
    _process: Process,
    port: Port,
    _folder: Folder,
}

impl Prometheus {
    /// Scrapes `target`, a `HOST:PORT`, as the job `lockstep`, and evaluates the rule file `rules`.
    pub async fn start(target: &str, rules: &str) -> Self {
        let (folder, port) = (Folder::create(), Port::claim());
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [folder.write("rules.yaml", rules)],
            "scrape_configs": [{"job_name": "lockstep", "static_configs": [{"targets": [target]}]}],
        });
        folder.write("prometheus.yml", config.to_string());
        let process = Run::tool("prometheus")
            .arg(format!("--web.listen-address={port}"))
            .current_dir(folder.path())
            .spawn();
        let serving = process
            .serving(http::CLIENT.get(format!("http://{port}/-/ready")))
            .await;
        serving.unwrap_or_else(|log| panic!("{log}"));
        Self {
            _process: process,
            port,
            _folder: folder,
        }
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!("http://{}", self.port)
    }

    /// The series that an instant query gives. An invalid expression fails the test.
    pub async fn query(&self, expression: &str) -> Vec<Value> {
        let mut data = self.get("query", &[("query", expression)]).await;
        serde_json::from_value(data["result"].take()).expect("the result is a list")
    }

    /// Every rule, with its health and its alerts.
    pub async fn rules(&self) -> Vec<Value> {
        let data = self.get("rules", &[]).await;
        let groups = data["groups"].as_array().into_iter().flatten();
        groups
            .filter_map(|group| group["rules"].as_array())
            .flatten()
            .cloned()
            .collect()
    }

    async fn get(&self, route: &str, query: &[(&str, &str)]) -> Value {
        let request = http::CLIENT
            .get(format!("{}/api/v1/{route}", self.url()))
            .query(query);
        let (status, body) = http::send(request).await.expect("ask Prometheus");
        assert!(status.is_success(), "{route} {query:?}: {body}");
        serde_json::from_str::<Value>(&body).expect("Prometheus answers with JSON")["data"].take()
    }
}
