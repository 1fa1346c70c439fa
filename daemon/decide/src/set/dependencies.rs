//! `dependsOn`: the sets that must be ready on a cluster before this one changes there.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use jiff::Timestamp;
use lockstep_api::{NamespacedName, Problem, Readiness, Reason, RootSyncSet, SetView};

use crate::rollout::UnmetDependency;

/// The source that a set follows, and how far it has got. There is none while it is pinned.
#[derive(Debug, Clone, Copy)]
pub struct SourcePosition<'a> {
    /// Names the remote and the ref.
    pub source: &'a str,
    /// The revision of the wanted release.
    pub revision: &'a str,
    /// Where that release stands in time.
    pub order: Option<Timestamp>,
}

/// Which of `dependencies` a target on `cluster` has to wait for, the most basic one first.
pub fn first_unmet(
    dependencies: &[(NamespacedName, Option<Arc<SetView>>)],
    cluster: &NamespacedName,
    own: Option<SourcePosition<'_>>,
) -> Option<UnmetDependency> {
    let each = dependencies.iter();
    let unmet = each.filter_map(|(key, view)| unmet(key, view.as_deref(), cluster, own));
    unmet.min_by_key(|unmet| !unmet.blocks_all)
}

fn unmet(
    key: &NamespacedName,
    view: Option<&SetView>,
    cluster: &NamespacedName,
    own: Option<SourcePosition<'_>>,
) -> Option<UnmetDependency> {
    let unmet = |what: &str, blocks_all| {
        let message = format!("depends on set {key}, which {what}");
        Some(UnmetDependency {
            problem: Problem::new(Reason::DependencyNotReady, message),
            blocks_all,
        })
    };
    let Some(view) = view else {
        return unmet("does not exist", true);
    };
    let Some(target) = view.target(cluster).filter(|target| !target.leaving) else {
        return unmet("is not on this cluster", true);
    };
    let in_step_with = own.filter(|own| own.source == view.source.key && !view.is_pinned());
    // With steady commits, a dependency may never be at its newest release, or at this very one.
    let is_far_enough = own.is_some_and(|own| own.order.is_some() && target.order > own.order)
        || in_step_with.is_some_and(|own| target.revision.as_deref() == Some(own.revision))
            && view.source.revision != target.revision;
    match (target.readiness, in_step_with) {
        (Readiness::Current | Readiness::Behind, _) if is_far_enough => None,
        (Readiness::Current, Some(own)) if target.revision.as_deref() != Some(own.revision) => {
            unmet("is not at this revision yet", false)
        }
        (Readiness::Current | Readiness::Paused, _) => None,
        (Readiness::Behind, _) => unmet("is not ready", false),
        (Readiness::Unhealthy, _) => unmet("is not ready", true),
    }
}

/// The shortest chain of `dependsOn` that leads from the set `start` back to it.
pub fn cycle(
    start: &NamespacedName,
    sets: &BTreeMap<NamespacedName, Arc<RootSyncSet>>,
) -> Option<Problem> {
    let mut seen = BTreeSet::new();
    let mut paths = VecDeque::from([(start.clone(), start.to_string())]);
    while let Some((last, path)) = paths.pop_front() {
        for next in sets
            .get(&last)
            .into_iter()
            .flat_map(|set| set.dependencies())
        {
            let path = format!("{path} -> {next}");
            if next == *start {
                let message = format!("dependsOn forms a cycle: {path}");
                return Some(Problem::new(Reason::DependencyCycle, message));
            }
            if seen.insert(next.clone()) {
                paths.push_back((next, path));
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use lockstep_api::TargetView;

    use super::*;
    use crate::fixtures::at;

    #[test]
    fn a_dependency_must_be_ready_and_on_the_same_ref_at_the_same_revision_or_later() {
        let (key, cluster) = (
            NamespacedName::new("default", "base"),
            NamespacedName::new("default", "eu"),
        );
        let own = Some(SourcePosition {
            source: "repo#main",
            revision: "new",
            order: Some(at(20)),
        });
        for (source, readiness, revision, own, met) in [
            ("repo#main", Readiness::Current, "new", own, true),
            ("repo#main", Readiness::Current, "old", own, false),
            ("repo#main", Readiness::Current, "old", None, true),
            ("other#main", Readiness::Current, "old", own, true),
            ("repo#main", Readiness::Unhealthy, "new", own, false),
            ("other#main", Readiness::Behind, "old", own, false),
            ("repo#main", Readiness::Paused, "old", own, true),
            ("repo#main", Readiness::Unhealthy, "old", own, false),
            ("repo#main", Readiness::Behind, "old", own, false),
            ("repo#main", Readiness::Behind, "new", own, true),
            ("repo#main", Readiness::Behind, "newer", own, true),
            ("repo#main", Readiness::Current, "newer", own, true),
            ("repo#main", Readiness::Unhealthy, "newer", own, false),
            ("other#main", Readiness::Behind, "newer", own, true),
        ] {
            let target = TargetView {
                readiness,
                revision: Some(revision.into()),
                order: Some(at(match revision {
                    "old" => 10,
                    "new" => 20,
                    _ => 30,
                })),
                ..TargetView::pending(cluster.clone(), Timestamp::UNIX_EPOCH)
            };
            let mut view = SetView::new(key.clone(), 1);
            view.source.key = source.into();
            view.targets = vec![target.into()];
            let unmet = unmet(&key, Some(&view), &cluster, own);
            assert_eq!(
                unmet.is_none(),
                met,
                "{source} {readiness:?} {revision}: {unmet:?}"
            );
        }
    }
}
