//! Which releases a set holds.

use std::sync::{Arc, Weak};

use lockstep_api::{API_VERSION, Build, NamespacedName, RootSyncSet};
use lockstep_fetch::{Fetcher, Options, Snapshot, Tree};
use lockstep_metrics::Metrics;
use lockstep_release::{BuildOptions, BuildSpec, ClusterVariables, ReleaseBuilder, SealingKey};
use lockstep_sync::{Cluster, ClusterOptions};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::{
    set::release::{Ingredients, Origin, ReleaseSpecs, Request},
    targets::TargetSpawner,
};

fn cluster() -> NamespacedName {
    NamespacedName::new("default", "eu")
}

/// The specs of a set with one cluster, which plain manifests never ask anything.
fn specs(namespace: &str) -> Arc<ReleaseSpecs> {
    let source = json!({"type": "Directory", "directory": {"path": "unused"}});
    let spec = json!({"source": source, "clusters": {"selector": {}}});
    let set = json!({"apiVersion": API_VERSION, "kind": "RootSyncSet", "metadata": {"name": "shop"}, "spec": spec});
    let set = Arc::new(RootSyncSet::from_json(&set).unwrap());
    let fetcher = Fetcher::new(Options::for_tenants("unused"));
    let spawner = TargetSpawner {
        builder: ReleaseBuilder::new(fetcher, BuildOptions::default()),
        key: SealingKey::generate(),
        metrics: Metrics::new(),
        shutdown: CancellationToken::new(),
    };
    let config = kube::Config::new("http://127.0.0.1:1".parse().unwrap());
    let builder = spawner.builder_for(
        set.key(),
        cluster(),
        Cluster::new(ClusterOptions::new(config)),
    );
    let spec = BuildSpec::standalone(
        "shop",
        Build::default(),
        namespace,
        ClusterVariables::default(),
    );
    Arc::new(ReleaseSpecs {
        set,
        data: Arc::default(),
        clusters: [(cluster(), (Ok(spec), builder))].into(),
    })
}

fn request(specs: &Arc<ReleaseSpecs>, name: &str) -> Request {
    let manifest = format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}");
    let snapshot = Snapshot::of_tree(Tree::from_files([("app.yaml", &*manifest)]).unwrap());
    Request {
        specs: specs.clone(),
        origin: Origin::Revision(Ingredients {
            seen_at: snapshot.seen_at,
            snapshot: snapshot.into(),
            images: Vec::new(),
            promotion: None,
        }),
    }
}

#[tokio::test]
async fn a_release_stands_until_the_next_is_built_and_is_held_while_a_wave_needs_it() {
    let (specs, mut newest, mut earlier) = (
        specs("shop"),
        NewestRelease::new(Metrics::new()),
        EarlierReleases::default(),
    );
    let first = request(&specs, "first");
    assert!(newest.request(Ok(first.clone())));
    newest.built().await;
    assert!(!newest.request(Ok(first)));
    earlier.keep(newest.get().unwrap());
    let old = Arc::downgrade(newest.get().unwrap());
    let id = newest.sighting().unwrap().0.to_owned();

    newest.request(Ok(request(&specs, "second")));
    assert!(newest.is_building());
    assert_eq!(newest.sighting().unwrap().0, id);
    newest.built().await;
    assert_ne!(newest.sighting().unwrap().0, id);

    earlier.retain(|it| it == id);
    assert_eq!(earlier.get(&id).unwrap().id(), Some(&*id));
    earlier.retain(|_| false);
    assert_eq!(Weak::strong_count(&old), 0);
}

#[tokio::test]
async fn a_later_revision_replaces_a_build_but_not_twice_in_a_row() {
    let mut newest = NewestRelease::new(Metrics::new());
    let requests = ["first", "second", "third", "fourth"].map(|name| request(&specs("shop"), name));
    for request in &requests {
        newest.request(Ok(request.clone()));
    }
    for (expected, is_more_to_come) in [(&requests[1], true), (&requests[3], false)] {
        newest.built().await;
        assert_eq!(&newest.get().unwrap().request, expected);
        assert_eq!(newest.is_building(), is_more_to_come);
    }
}

#[tokio::test]
async fn specs_that_give_other_objects_replace_any_build() {
    let mut newest = NewestRelease::new(Metrics::new());
    let requests = ["a", "b", "c"].map(|namespace| request(&specs(namespace), "app"));
    for request in &requests {
        newest.request(Ok(request.clone()));
    }
    newest.built().await;
    assert_eq!(newest.get().unwrap().request, requests[2]);
}
