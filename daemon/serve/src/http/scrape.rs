//! `/metrics`: the published status as samples, beside the counters.

use std::{sync::Arc, time::Duration};

use axum::{extract::State, http::header, response::Response};
use jiff::Timestamp;
use lockstep_api::{ClusterView, ConditionType, Reason, SetView, TargetView};
use lockstep_metrics::{
    CONTENT_TYPE, ClusterSample, Fleet, GeneratorSample, SetSample, SourceSample, TargetSample,
    WaveSample,
};
use tokio::runtime::Handle;

use super::{blocking, site::App};

pub(super) async fn metrics(State(App { store, metrics, .. }): State<App>) -> Response {
    metrics.set_tasks(Handle::current().metrics().num_alive_tasks());
    blocking(move || {
        let (sets, clusters, now) = (store.sets(), store.clusters(), Timestamp::now());
        let generators = store.generators();
        let generators = generators.iter().map(|(key, status)| GeneratorSample {
            namespace: &key.namespace,
            name: &key.name,
            ready: status.is_ready(),
            sets: status.sets,
            held: status.held_removal.as_ref().map_or(0, |it| it.sets.len()),
        });
        let fleet = Fleet {
            generators: generators.collect(),
            sets: sets.iter().map(|view| set(view)).collect(),
            targets: sets.iter().flat_map(|view| targets(view, now)).collect(),
            clusters: clusters.iter().map(|view| cluster(view)).collect(),
            config_problems: store.problems().len(),
        };
        (
            [(header::CONTENT_TYPE, CONTENT_TYPE)],
            metrics.scrape(&fleet),
        )
    })
    .await
}

fn set(view: &SetView) -> SetSample<'_> {
    let source = &view.source;
    let images = source.image_problems.iter();
    let waves = view.rollout.totals.iter().map(|(name, totals)| WaveSample {
        name,
        passed: totals.passed,
        failed: totals.failed,
        lead_time: totals.lead_time,
    });
    SetSample {
        namespace: &view.key.namespace,
        name: &view.key.name,
        ready: view.is(ConditionType::Ready),
        stalled: view.is(ConditionType::Stalled),
        rollout_halted: view.rollout.halted.is_some(),
        pinned: view.is_pinned(),
        drift_fight: view
            .holding(ConditionType::Drifted)
            .is_some_and(|it| it.reason == Reason::Fight.as_str()),
        source: SourceSample {
            up: source.last_success.is_some() && source.problem.is_none(),
            successes: source.successes,
            failures: source.failures,
            last_success: source.last_success.map(Into::into),
        },
        images: images
            .map(|(name, problem)| (&**name, problem.is_none()))
            .collect(),
        waves: waves.collect(),
    }
}

fn targets(set: &SetView, now: Timestamp) -> impl Iterator<Item = TargetSample<'_>> {
    let elapsed = move |since| now.duration_since(since).try_into().unwrap_or_default();
    // A set that moves to another namespace's clusters has two targets of one name for a while.
    let is_replaced = |old: &TargetView| {
        let mut staying = set.targets.iter().filter(|target| !target.leaving);
        old.leaving && staying.any(|target| target.cluster.name == old.cluster.name)
    };
    set.targets
        .iter()
        .map(Arc::as_ref)
        .filter(move |target| !is_replaced(target))
        .map(move |target: &TargetView| TargetSample {
            set_namespace: &set.key.namespace,
            set: &set.key.name,
            cluster: &target.cluster.name,
            phase: target.phase.as_str(),
            last_sync: target.last_sync.map(Into::into),
            behind: target.behind_since.map_or(Duration::ZERO, elapsed),
            objects: target.members.len(),
            prune_held: target.hold.is_some(),
            drifts: target.drift_total,
        })
}

fn cluster(view: &ClusterView) -> ClusterSample<'_> {
    let metadata = &view.cluster.metadata;
    ClusterSample {
        namespace: &metadata.namespace,
        name: &metadata.name,
        up: view.is_up(),
    }
}

#[cfg(test)]
mod tests {
    use lockstep_api::NamespacedName;

    use super::*;

    #[test]
    fn a_cluster_name_has_one_sample_while_a_set_moves() {
        let now = Timestamp::now();
        let target = |namespace, name, leaving| {
            Arc::new(TargetView {
                leaving,
                ..TargetView::pending(NamespacedName::new(namespace, name), now)
            })
        };
        let mut set = SetView::new(NamespacedName::new("web", "shop"), 1);
        set.targets = vec![
            target("new", "eu", false),
            target("old", "eu", true),
            target("old", "us", true),
        ];
        let names: Vec<_> = targets(&set, now).map(|sample| sample.cluster).collect();
        assert_eq!(names, ["eu", "us"]);
    }
}
