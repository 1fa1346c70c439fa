//! A panic in one target's task.
//!
//! The binary has no way to cause one. So these targets run in the test's own process, on a cluster
//! whose observer of requests panics.

use std::sync::Arc;

use lockstep_api::NamespacedName;
use lockstep_controller::targets::{
    Foreknowledge, NewsQueue, OrdersWithData, Release, TargetSpawner, TargetTask,
};
use lockstep_decide::targets::{Goal, Orders, ReleaseProgress};
use lockstep_fetch::{Fetcher, Options};
use lockstep_metrics::Metrics;
use lockstep_release::{Blueprint, BuildOptions, BuildSpec, ReleaseBuilder, SealingKey, source};
use lockstep_specs::{ConfigFolder, Specs};
use lockstep_sync::{Cluster, ClusterOptions};
use lockstep_testbed::{Folder, eventually, manifest, unique};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::harness::Fleet;

#[tokio::test]
async fn a_panic_fails_its_target_alone_and_that_recovers() {
    let fleet = Fleet::shared(1).await;
    let (server, missing) = (&fleet.spokes[0].cluster, unique("missing"));
    let app = manifest::merged(
        manifest::config_map("", "app", "1"),
        &json!({"metadata": {"namespace": null}}),
    );
    let revision = fleet
        .repository
        .write("app.yaml", app.to_string())
        .commit("Begin");
    fleet.write_set("sound", &json!({}));
    fleet.write_set("doomed", &json!({"apply": {"namespace": missing}}));
    let rig = Rig::panicking_at(&fleet, ("apply", Some(404))).await;

    let (sound, doomed) = (
        rig.run("sound", &revision).await,
        rig.run("doomed", &revision).await,
    );

    doomed.until(|it| matches!(it, ReleaseProgress::Failed { problem, conclusive: false } if problem.reason.as_str() == "InternalError")).await;
    sound
        .until(|it| matches!(it, ReleaseProgress::Ready(_)))
        .await;
    server.delete("ConfigMap", &fleet.namespace, "app").await;
    fleet.wait_for_value(0, "app", "1").await;

    server.apply(&manifest::namespace(&missing)).await;
    doomed
        .until(|it| matches!(it, ReleaseProgress::Ready(_)))
        .await;
    assert!(server.get("ConfigMap", &missing, "app").await.is_some());
}

/// What a daemon's targets on one cluster share.
struct Rig {
    specs: Arc<Specs>,
    fetcher: Fetcher,
    spawner: TargetSpawner,
    client: Cluster,
    _cache: Folder,
}

struct Running {
    task: TargetTask,
    release: Release,
}

impl Rig {
    /// Whichever task gets `fatal`, a verb's status code, panics.
    async fn panicking_at(fleet: &Fleet, fatal: (&'static str, Option<u16>)) -> Self {
        let specs = Arc::new(
            ConfigFolder::load(fleet.config.path())
                .expect("the specs are valid")
                .specs()
                .clone(),
        );
        let connection = lockstep_specs::connection(&specs.clusters[&spoke()], &specs)
            .expect("it has a kubeconfig");
        let client = Cluster::new(ClusterOptions {
            inventory_namespace: fleet.inventory_namespace.clone(),
            observer: Some(Arc::new(move |verb, code| {
                assert_ne!((verb, code), fatal, "on purpose");
            })),
            ..ClusterOptions::new(
                connection
                    .endpoint(&lockstep_identity::Identities::default())
                    .await
                    .expect("that is valid"),
            )
        });
        let cache = Folder::create();
        let fetcher = Fetcher::new(Options::for_tenants(cache.path()));
        let spawner = TargetSpawner {
            builder: ReleaseBuilder::new(fetcher.clone(), BuildOptions::default()),
            key: SealingKey::generate(),
            metrics: Metrics::new(),
            shutdown: CancellationToken::new(),
        };
        Self {
            specs,
            fetcher,
            spawner,
            client,
            _cache: cache,
        }
    }

    /// Starts the target of the set `name`, with orders that never change.
    async fn run(&self, name: &str, revision: &str) -> Running {
        let (key, data) = (
            NamespacedName::new("default", name),
            Arc::new(self.specs.data.clone()),
        );
        let set = &self.specs.sets[&key];
        let request = source::request("default", &set.spec.source, &data).expect("it is valid");
        let snapshot = self
            .fetcher
            .fetch_revision(&request, &revision.into())
            .await
            .expect("it is there");
        let spec = BuildSpec::resolve(set, &self.specs.clusters[&spoke()], &data)
            .expect("it refers to nothing");
        let builder = self.spawner.builder_for(key, spoke(), self.client.clone());
        let built = builder
            .build(Blueprint::of_set(set, &snapshot, spec), snapshot, &data)
            .await;
        let release = Release {
            id: name.into(),
            order: None,
            built: built.expect("it builds"),
        };
        let orders = Arc::new(Orders {
            goal: Goal::Deploy(release.clone()),
            policy: set
                .policy(
                    "spoke",
                    None,
                    &set.spec.apply.namespace,
                    &lockstep_api::FleetPolicy::default(),
                )
                .into(),
            paused: false,
            shadow: None,
            soaks: false,
            plans: Vec::new(),
            trigger: None,
            sync_request: None,
            cancel_request: None,
            notes: Vec::new(),
            is_overtaken: false,
            held: None,
            recalls: Vec::new(),
            awaited: None,
            caution: lockstep_model::Caution::default(),
        });
        let instructions = OrdersWithData { orders, data };
        Running {
            task: self.spawner.spawn(
                builder,
                instructions,
                Foreknowledge::default(),
                NewsQueue::default(),
            ),
            release,
        }
    }
}

impl Running {
    async fn until(&self, wanted: impl Fn(&ReleaseProgress) -> bool) {
        eventually("the target to stand as wanted", async || {
            let progress = self.task.state().progress(&self.release.built.digest);
            wanted(&progress)
                .then_some(())
                .ok_or_else(|| format!("{progress:?}"))
        })
        .await;
    }
}

fn spoke() -> NamespacedName {
    NamespacedName::new("default", "spoke-0")
}
