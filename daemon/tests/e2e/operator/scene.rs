//! The real listener over a store that a test fills, for fleets too large or too varied to start.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use lockstep_api::{
    ClusterView, ConditionType, NamespacedName, PastRelease, PastReleaseOutcome, Phase, Problem,
    Reason, RootSyncSet, SetView, TargetCluster, TargetClusterStatus, TargetView, UndatedCondition,
    WaveState, WaveView,
};
use lockstep_metrics::Metrics;
use lockstep_serve::http::{Server, TokenFile};
use lockstep_status::StatusStore;
use lockstep_sync::{Health, Hold, HoldCause, Member, ObjectKey};
use lockstep_testbed::manifest;
use serde_json::json;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

const NEW: &str = "9f3c21e7b54a08d6c1e2f7a3b9d04c58e6a1f27d";
const OLD: &str = "4be08a15c7d2396f0a8e5b1c4d7f2a9e6b3c0d81";

pub struct Scene {
    pub store: StatusStore,
    pub url: String,
    pub shutdown: CancellationToken,
    _server: AbortOnDropHandle<()>,
}

fn ago(hours: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_hours(hours)
}

fn key(name: &str) -> NamespacedName {
    NamespacedName::new("default", name)
}

impl Scene {
    pub async fn empty(token: Option<TokenFile>) -> Self {
        let server = Server::bind("127.0.0.1:0", token)
            .await
            .expect("bind a loopback port");
        let (store, metrics, shutdown) = (
            StatusStore::default(),
            Metrics::new(),
            CancellationToken::new(),
        );
        store.publish_loaded(Vec::new());
        metrics.set_leader(true);
        let url = format!("http://{}", server.address());
        let serving = tokio::spawn(server.serve(store.clone(), metrics, shutdown.clone()));
        Self {
            store,
            url,
            shutdown,
            _server: AbortOnDropHandle::new(serving),
        }
    }

    /// Six clusters, one of them down; a release halted at its canary, and a prune that is held.
    pub async fn troubled() -> Self {
        let scene = Self::empty(None).await;
        let clusters = [
            "ap-south", "canary", "eu-north", "eu-west", "us-east", "us-west",
        ];
        for name in clusters {
            scene.add_cluster(name, name != "ap-south");
        }
        let on_all = |target: fn(&str) -> TargetView| clusters.map(target).to_vec();
        let ready = |cluster: &str| match cluster {
            "ap-south" => troubled(
                cluster,
                Phase::Unreachable,
                "connect to the API server: connection refused",
            ),
            _ => target(cluster, Phase::Ready),
        };
        scene.post(set("ingress", on_all(ready)));
        scene.post(set(
            "monitoring",
            clusters[1..].iter().map(|name| ready(name)).collect(),
        ));
        scene.post(set(
            "search",
            vec![
                ready("canary"),
                ready("eu-west"),
                target("us-east", Phase::Applying),
            ],
        ));
        scene.post(set(
            "billing",
            vec![holding("eu-north"), ready("eu-west"), ready("us-east")],
        ));

        let shop = |cluster: &&str| match *cluster {
            "canary" => troubled(
                cluster,
                Phase::Failed,
                "deployment.apps/checkout in shop: container app is in CrashLoopBackOff",
            ),
            _ => troubled(cluster, Phase::Held, "wave canary has failed"),
        };
        let mut shop = set("shop", clusters[1..].iter().map(shop).collect());
        let wave = |name: &str, clusters: &[&str], state| WaveView {
            name: name.into(),
            clusters: clusters.iter().copied().map(key).collect(),
            release: Some("c41d7e02".into()),
            approvable: Vec::new(),
            ready: 0,
            state,
        };
        shop.rollout.waves = vec![
            wave("canary", &clusters[1..2], WaveState::Failed),
            wave("europe", &clusters[2..4], WaveState::Waiting),
            wave("america", &clusters[4..], WaveState::Waiting),
        ];
        let past = |release: &str, revision: &str, outcome, total, hours| PastRelease {
            release: release.into(),
            revision: revision.into(),
            version: None,
            images: Vec::new(),
            wave: None,
            start_time: ago(hours),
            outcome,
            total,
        };
        shop.history = vec![
            past("c41d7e02", NEW, PastReleaseOutcome::Failed, 1, 3),
            past("7a90b3f5", OLD, PastReleaseOutcome::Healthy, 5, 9),
        ];
        scene.post(shop);
        scene
    }

    pub fn add_cluster(&self, name: &str, is_up: bool) {
        let spec = json!({"kubeconfig": {"secretRef": {"name": name}}});
        let mut cluster = manifest::lockstep("TargetCluster", "default", name, &spec);
        cluster["metadata"]["labels"] = json!({"region": name.split('-').next()});
        let ready = UndatedCondition::new(ConditionType::Ready, is_up, Reason::Reachable, "");
        self.store.publish_cluster(ClusterView {
            cluster: Arc::new(TargetCluster::from_json(&cluster).expect("the cluster is valid")),
            status: TargetClusterStatus {
                conditions: vec![ready.dated(&[], 1, ago(3))],
                version: Some("v1.34.3".into()),
                ..TargetClusterStatus::default()
            },
        });
    }

    pub fn post(&self, view: SetView) {
        self.store.publish_set(view);
    }
}

/// A set whose URL has a password in it. `targets` are in order of their clusters.
pub fn set(name: &str, targets: Vec<TargetView>) -> SetView {
    let git =
        json!({"url": format!("https://bot:hunter2@example.com/{name}.git"), "branch": "main"});
    let spec = json!({"source": {"type": "Git", "git": git}, "clusters": {"selector": {}}});
    let set = RootSyncSet::from_json(&manifest::lockstep("RootSyncSet", "default", name, &spec));
    let is_ready = targets.iter().all(|target| target.phase == Phase::Ready);
    let mut view = SetView::new(key(name), 1);
    view.set = Some(Arc::new(set.expect("the set is valid")));
    view.conditions = vec![
        UndatedCondition::new(ConditionType::Ready, is_ready, Reason::Ready, "").dated(
            &[],
            1,
            ago(3),
        ),
    ];
    if let Some(hold) = targets.iter().find_map(|target| target.hold.as_ref()) {
        let held = UndatedCondition::new(
            ConditionType::PruneHeld,
            true,
            Reason::NeedsApproval,
            hold.to_string(),
        );
        view.conditions.push(held.dated(&[], 1, ago(3)));
    }
    view.release = Some("c41d7e02".into());
    view.source.revision = Some(NEW.into());
    view.source.subject = Some("Move checkout to the new payment service".into());
    view.source.author = Some("release-bot".into());
    (view.source.committed_at, view.source.last_success) = (Some(ago(3)), Some(ago(0)));
    view.targets = targets.into_iter().map(Arc::new).collect();
    view
}

pub fn target(cluster: &str, phase: Phase) -> TargetView {
    let is_behind = matches!(phase, Phase::Applying | Phase::Held);
    TargetView {
        phase,
        has_exact_ages: true,
        is_known: true,
        behind_since: is_behind.then(|| ago(3)),
        revision: Some(if is_behind { OLD } else { NEW }.into()),
        release: Some(if is_behind { "7a90b3f5" } else { "c41d7e02" }.into()),
        last_sync: Some(ago(if is_behind { 9 } else { 3 })),
        ..TargetView::pending(key(cluster), ago(3))
    }
}

pub fn troubled(cluster: &str, phase: Phase, why: &str) -> TargetView {
    let member = |kind, health| Member {
        rule: "built-in".into(),
        key: ObjectKey::new(kind, Some("shop"), "checkout"),
        version: "v1".into(),
        health,
        timeout: Duration::from_mins(5),
    };
    let reason = match phase {
        Phase::Failed => Reason::Unhealthy,
        Phase::Held => Reason::RolloutHalted,
        _ => Reason::Unreachable,
    };
    let health = if phase == Phase::Failed {
        Health::Failed(why.into())
    } else {
        Health::Ready
    };
    TargetView {
        problem: Some(Problem::new(reason, why)),
        members: [
            member(("", "Service"), Health::Ready),
            member(("apps", "Deployment"), health),
        ]
        .into(),
        ..target(cluster, phase)
    }
}

fn holding(cluster: &str) -> TargetView {
    let claim = ObjectKey::new(("", "PersistentVolumeClaim"), Some("billing"), "ledger");
    let causes = vec![HoldCause::Kinds([claim.kind.clone()].into())];
    let hold = Hold {
        id: "5e1f09ac".into(),
        objects: vec![claim],
        causes,
    };
    TargetView {
        hold: Some(hold),
        ..target(cluster, Phase::Ready)
    }
}
