//! The metrics that a shop would have, as no container runs to give any.

use std::sync::Arc;

use axum::{Router, routing::get};
use futures::future::join_all;

use crate::{Cluster, HttpServer, Prometheus, manifest};

/// A Prometheus with the series `error_ratio{cluster}`. That is 0.25 where the Deployment `web` has an
/// image that contains a given text, and else 0.001.
#[derive(Debug)]
pub struct Traffic {
    /// The server to ask.
    pub prometheus: Prometheus,
    /// What it scrapes.
    pub exporter: HttpServer,
}

impl Traffic {
    /// Watches `namespace` on the named `clusters` for the image that is `bad`.
    pub async fn start(
        clusters: Vec<(String, Cluster)>,
        namespace: &str,
        bad: &'static str,
    ) -> Self {
        let watched = Arc::new((clusters, namespace.to_owned()));
        let metrics = async move || {
            let (clusters, namespace) = &*watched;
            let lines = clusters
                .iter()
                .map(|(name, cluster)| sample(name, cluster, namespace, bad));
            join_all(lines)
                .await
                .into_iter()
                .flatten()
                .collect::<String>()
        };
        let exporter = HttpServer::start(Router::new().route("/metrics", get(metrics)));
        Self {
            prometheus: Prometheus::start(&exporter.address().to_string(), "").await,
            exporter,
        }
    }
}

async fn sample(name: &str, cluster: &Cluster, namespace: &str, bad: &str) -> Option<String> {
    let web = cluster.get("Deployment", namespace, "web").await?;
    let ratio = if manifest::image(&web).contains(bad) {
        0.25
    } else {
        0.001
    };
    Some(format!("error_ratio{{cluster={name:?}}} {ratio}\n"))
}
