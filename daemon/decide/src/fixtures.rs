//! Sets, clusters, releases and records for the tests.

use std::sync::Arc;

use jiff::Timestamp;
use lockstep_api::{API_VERSION, RootSyncSet, TargetCluster};
use lockstep_model::{ReleaseInfo, ReleaseOutcome, ReleaseRecord};
use serde_json::{Value, json};

use crate::{rollout::WaveRelease, targets::Release};

/// A release whose id, input digest and revision are all this name.
impl Release for &'static str {
    fn id(&self) -> &str {
        self
    }

    fn digest(&self) -> &str {
        self
    }

    fn revision(&self) -> &str {
        self
    }

    fn seen_at(&self) -> Timestamp {
        at(0)
    }

    fn order(&self) -> Option<Timestamp> {
        None
    }
}

pub(crate) fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// An entry of the history for the release `name`.
pub(crate) fn past(name: &str, outcome: ReleaseOutcome, second: i64) -> ReleaseRecord {
    ReleaseRecord {
        release: ReleaseInfo {
            id: name.into(),
            input_digest: name.into(),
            revision: name.into(),
            ..ReleaseInfo::default()
        },
        outcome,
        started_at: at(second),
        applied_at: (outcome != ReleaseOutcome::Applying).then_some(at(second)),
        healthy_since: (outcome == ReleaseOutcome::Healthy).then_some(at(second)),
        checks: Vec::new(),
    }
}

/// A set on every cluster, with `overlay` on its spec.
pub(crate) fn set(overlay: &Value) -> Arc<RootSyncSet> {
    let source = json!({"type": "Git", "git": {"url": "https://example.com/shop.git"}});
    let mut spec = json!({"source": source, "clusters": {"selector": {}}});
    json_patch::merge(&mut spec, overlay);
    let set = json!({"apiVersion": API_VERSION, "kind": "RootSyncSet", "metadata": {"name": "shop"}, "spec": spec});
    Arc::new(RootSyncSet::from_json(&set).expect("the set is valid"))
}

pub(crate) fn cluster(name: &str, labels: &Value, paused: bool) -> Arc<TargetCluster> {
    let cluster = json!({
        "apiVersion": API_VERSION,
        "kind": "TargetCluster",
        "metadata": {"name": name, "labels": labels},
        "spec": {"inCluster": {}, "paused": paused},
    });
    Arc::new(TargetCluster::from_json(&cluster).expect("the cluster is valid"))
}

/// The release `id`, for a wave before which no other has anything to say of it.
pub(crate) fn cleared(id: &str) -> WaveRelease<'_> {
    WaveRelease {
        id,
        is_cleared: true,
    }
}
