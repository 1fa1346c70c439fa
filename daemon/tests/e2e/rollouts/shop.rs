//! A canary and a production cluster, with a Deployment whose image is followed.

use lockstep_testbed::{Registry, Traffic, manifest};
use serde_json::{Value, json};

use super::staged;
use crate::harness::Fleet;

/// The tag under which the error rate rises.
pub const BAD: &str = "1.1.0";

pub struct Shop {
    pub fleet: Fleet,
    pub registry: Registry,
}

impl Shop {
    /// Nothing is committed or pushed yet.
    pub async fn open() -> Self {
        let (fleet, registry) = tokio::join!(staged(2), Registry::start());
        let web = manifest::deployment(&fleet.namespace, "web", "example.com/web:unreleased", 0);
        fleet.repository.write("web.yaml", manifest::print([&web]));
        Self { fleet, registry }
    }

    /// `spec.build.images`, which follows the image in this way.
    pub fn images(&self, follow: &Value) -> Value {
        let follow = manifest::merged(json!({"insecure": true}), follow);
        json!([{"name": "example.com/web", "newName": self.registry.image("web"), "follow": follow}])
    }

    /// Pushes a new image, and returns what a pod would call it.
    pub async fn push(&self, tag: &str) -> String {
        let content = lockstep_testbed::unique("build");
        let digest = self
            .registry
            .push_image("web", tag, &[&[("app", &content)]])
            .await;
        format!("{}:{tag}@{digest}", self.registry.image("web"))
    }

    /// Waits until the Deployment on a spoke has been written so many times, and returns its image.
    pub async fn image_at(&self, spoke: usize, generation: i64) -> String {
        let is_there = |web: &Value| web["metadata"]["generation"].as_i64() >= Some(generation);
        let cluster = &self.fleet.spokes[spoke].cluster;
        let web = cluster
            .wait_for("Deployment", &self.fleet.namespace, "web", is_there)
            .await;
        manifest::image(&web).to_owned()
    }

    pub async fn traffic(&self) -> Traffic {
        let spokes = self.fleet.spokes.iter();
        let clusters = spokes.map(|it| (it.name.clone(), it.cluster.clone()));
        Traffic::start(clusters.collect(), &self.fleet.namespace, BAD).await
    }
}
