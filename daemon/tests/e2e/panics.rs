//! A panic in one target's task.
//!
//! The binary has no way to cause one. So these targets run in the test's own process, on a cluster
//! whose observer of requests panics.

use std::sync::Arc;

use lockstep::{
    api::Key,
    board::Board,
    build::{BuildOptions, Builder, Recipe},
    fleet::Context,
    notify::NotifyArgs,
    release::{Blueprint, Release, SealingKey},
    set,
    specs::{self, ConfigFolder, Specs},
    target::{Directive, Orders, Site, Standing, TargetTask},
};
use lockstep_fetch::{Fetcher, Options};
use lockstep_metrics::Metrics;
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

    doomed.until(|it| matches!(it, Standing::Failed { problem, conclusive: false } if problem.reason == "InternalError")).await;
    sound.until(|it| matches!(it, Standing::Ready(_))).await;
    server.delete("ConfigMap", &fleet.namespace, "app").await;
    fleet.wait_for_value(0, "app", "1").await;

    server.apply(&manifest::namespace(&missing)).await;
    doomed.until(|it| matches!(it, Standing::Ready(_))).await;
    assert!(server.get("ConfigMap", &missing, "app").await.is_some());
}

/// What a daemon's targets on one cluster share.
struct Rig {
    specs: Arc<Specs>,
    context: Arc<Context>,
    engine: Cluster,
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
        let connection =
            specs::connection(&specs.clusters[&spoke()], &specs).expect("it has a kubeconfig");
        let engine = Cluster::new(ClusterOptions {
            inventory_namespace: fleet.inventory_namespace.clone(),
            observer: Some(Arc::new(move |verb, code| {
                assert_ne!((verb, code), fatal, "on purpose");
            })),
            ..ClusterOptions::new(connection.config().await.expect("that is valid"))
        });
        let cache = Folder::create();
        let fetcher = Fetcher::new(Options::for_tenants(cache.path()));
        let context = Arc::new(Context {
            board: Board::default(),
            metrics: Metrics::new(),
            builder: Builder::new(fetcher.clone(), BuildOptions::default()),
            fetcher,
            key: SealingKey::generate(),
            protected_namespaces: Vec::new(),
            notify: NotifyArgs::default(),
            shutdown: CancellationToken::new(),
        });
        Self {
            specs,
            context,
            engine,
            _cache: cache,
        }
    }

    /// Starts the target of the set `name`, with orders that never change.
    async fn run(&self, name: &str, revision: &str) -> Running {
        let site = Site {
            context: self.context.clone(),
            set: Key::new("default", name),
            cluster: spoke(),
            engine: self.engine.clone(),
        };
        let set = &self.specs.sets[&site.set];
        let blueprint = Blueprint {
            source: set.spec.source.clone(),
            revision: revision.to_owned(),
            version: None,
            recipe: Recipe::resolve(set, &self.specs.clusters[&site.cluster], &self.specs)
                .expect("it refers to nothing"),
            plans: Vec::new(),
        };
        let product = site
            .workshop(&self.specs)
            .rebuild(blueprint)
            .await
            .expect("it builds");
        let release = Release {
            id: name.to_owned(),
            product,
        };
        let orders = Orders {
            directive: Directive::Run(release.clone()),
            policy: set::policy(set, None, &set.spec.apply.namespace, &[]).into(),
            paused: false,
            soaks: false,
            plans: Vec::new(),
            trigger: None,
            sync_request: None,
            secrets: self.specs.clone(),
        };
        Running {
            task: TargetTask::spawn(site, orders, None, Arc::default()),
            release,
        }
    }
}

impl Running {
    async fn until(&self, wanted: impl Fn(&Standing) -> bool) {
        eventually("the target to stand as wanted", async || {
            let standing = self.task.observed().standing(self.release.digest());
            wanted(&standing)
                .then_some(())
                .ok_or_else(|| format!("{standing:?}"))
        })
        .await;
    }
}

fn spoke() -> Key {
    Key::new("default", "spoke-0")
}
