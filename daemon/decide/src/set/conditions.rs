//! A set's conditions, which follow from its view alone.

use std::sync::Arc;

use jiff::Timestamp;
use lockstep_api::{
    Condition, ConditionType as Of, NamespacedName, Phase, Problem, Reason, RootSyncSet, SetView,
    TargetView, UndatedCondition, listed,
};
use lockstep_model::DriftState;

/// Where a set is as a whole. `Ready`, `Reconciling` and `Stalled` all say this one thing.
enum SetState {
    Ready,
    UnderWay(Problem),
    Stalled(Problem),
    Paused(Problem),
}

/// The conditions of `view`. Those whose status is as it was `before` keep their time.
pub fn of(
    set: &RootSyncSet,
    cycle: Option<&Problem>,
    view: &SetView,
    before: Option<&SetView>,
    now: Timestamp,
) -> Vec<Condition> {
    let state = cycle
        .cloned()
        .map_or_else(|| state(set, view), SetState::Stalled);
    let conditions = [applied(view)]
        .into_iter()
        .chain(state.conditions(view))
        .chain([paused(set, view), prune_held(view), drifted(view)])
        .chain(
            set.spec
                .build
                .imported
                .as_ref()
                .map(|_| import_outdated(view)),
        )
        .chain(image_unavailable(view));
    dated(conditions, view, before, now)
}

/// The view of a set that must not run.
pub fn refused(
    key: &NamespacedName,
    generation: i64,
    why: Problem,
    before: Option<&SetView>,
    now: Timestamp,
) -> SetView {
    let mut view = SetView::new(key.clone(), generation);
    let state = SetState::Stalled(why);
    view.conditions = dated(state.conditions(&view), &view, before, now);
    view
}

fn dated(
    conditions: impl IntoIterator<Item = UndatedCondition>,
    view: &SetView,
    before: Option<&SetView>,
    now: Timestamp,
) -> Vec<Condition> {
    let before = before.map_or(&[][..], |before| &before.conditions);
    conditions
        .into_iter()
        .map(|condition| condition.dated(before, view.generation, now))
        .collect()
}

fn state(set: &RootSyncSet, view: &SetView) -> SetState {
    let concerned = || {
        view.targets
            .iter()
            .filter(|target| !target.leaving || set.is_deleting())
    };
    let first = |phases: &[Phase]| {
        let mut there = concerned().filter(|target| phases.contains(&target.phase));
        there.next().map(|target| summary(target, there))
    };
    let source_problem = view
        .source
        .problem
        .as_ref()
        .filter(|_| set.spec.pinned_release.is_none());
    if let Some(problem) = source_problem.or(view.rollout.halted.as_ref()) {
        return SetState::Stalled(problem.clone());
    }
    if set.spec.paused {
        return SetState::Paused(Problem::new(Reason::Paused, "the set is paused"));
    }
    if let Some(problem) = first(&[Phase::Failed]) {
        return SetState::Stalled(problem);
    }
    let waiting = [
        &[Phase::Applying, Phase::Applied, Phase::Pending][..],
        &[Phase::Unreachable],
        &[Phase::Held],
    ];
    if let Some(problem) = waiting.into_iter().find_map(first) {
        return SetState::UnderWay(problem);
    }
    match differing(view).or_else(|| first(&[Phase::Paused])) {
        Some(problem) => SetState::Paused(problem),
        None if set.is_deleting() => {
            SetState::UnderWay(Problem::new(Reason::Deleting, "the set is being deleted"))
        }
        None if concerned().next().is_none() => SetState::Stalled(no_clusters(set)),
        None => SetState::Ready,
    }
}

fn no_clusters(set: &RootSyncSet) -> Problem {
    let (own, there) = (&set.metadata.namespace, set.clusters_namespace());
    let message = format!("spec.clusters selects no TargetCluster in namespace {there}");
    let grant = if there == own {
        String::new()
    } else {
        format!(" that grants access to namespace {own}")
    };
    Problem::new(Reason::NoClusters, message + &grant)
}

/// One target's state, with how many of the `others` share it and how many have another cause.
fn summary<'a>(target: &TargetView, others: impl Iterator<Item = &'a Arc<TargetView>>) -> Problem {
    let (alike, unlike): (Vec<_>, Vec<_>) = others.partition(|it| it.cause() == target.cause());
    let (reason, cause) = match &target.problem {
        Some(problem) => (problem.reason, problem.message.as_str()),
        None if target.phase == Phase::Pending => (Reason::Pending, "pending"),
        None => (Reason::Applying, "applying"),
    };
    let cluster = &target.cluster.name;
    let place = match alike.len() {
        0 => cluster.clone(),
        more => format!("{cluster} and {more} more"),
    };
    let message = match unlike.len() {
        0 => format!("{place}: {cause}"),
        more => format!("{place}: {cause} (and {more} more for other causes)"),
    };
    Problem::new(reason, message)
}

impl SetState {
    fn conditions(&self, view: &SetView) -> [UndatedCondition; 3] {
        let all_ready;
        let problem = match self {
            Self::UnderWay(problem) | Self::Stalled(problem) | Self::Paused(problem) => problem,
            Self::Ready => {
                let release = view.release.as_deref().unwrap_or_default();
                all_ready = if view.is_pinned() {
                    Problem::new(
                        Reason::Pinned,
                        format!(
                            "the pinned release {release} is ready on every cluster, and commits are ignored until `lockstep rollback --clear`"
                        ),
                    )
                } else {
                    Problem::new(
                        Reason::Ready,
                        format!("release {release} is ready on every cluster"),
                    )
                };
                &all_ready
            }
        };
        let condition = |of, is_so: bool| {
            let message = if is_so || of == Of::Ready {
                problem.message.as_str()
            } else {
                ""
            };
            UndatedCondition::new(of, is_so, problem.reason, message)
        };
        [
            condition(Of::Ready, matches!(self, Self::Ready)),
            condition(Of::Reconciling, matches!(self, Self::UnderWay(_))),
            condition(Of::Stalled, matches!(self, Self::Stalled(_))),
        ]
    }
}

fn applied(view: &SetView) -> UndatedCondition {
    let counts = view.aggregated();
    let all = counts.total > 0 && counts.applied == counts.total;
    let message = format!("applied on {} of {} clusters", counts.applied, counts.total);
    UndatedCondition::new(
        Of::Applied,
        all,
        if all {
            Reason::Applied
        } else {
            Reason::NotApplied
        },
        message,
    )
}

fn paused(set: &RootSyncSet, view: &SetView) -> UndatedCondition {
    if set.spec.shadow {
        return UndatedCondition::new(Of::Paused, true, Reason::Shadow, "the set is a shadow");
    } else if set.spec.paused {
        return UndatedCondition::paused(true, "the set is paused");
    }
    let is_paused = |target: &&Arc<TargetView>| target.phase == Phase::Paused;
    let mut clusters = view.targets.iter().filter(is_paused).peekable();
    let clusters = clusters
        .peek()
        .is_some()
        .then(|| format!("paused: {}", names(clusters)));
    let all: Vec<_> = clusters
        .into_iter()
        .chain(set.spec.pauses.iter().map(ToString::to_string))
        .collect();
    UndatedCondition::paused(!all.is_empty(), listed(all, "; "))
}

/// How a shadow differs from the first of the clusters that it does differ from.
fn differing(view: &SetView) -> Option<Problem> {
    let differs = |it: &Problem| it.reason == Reason::ShadowDiffers;
    let mut targets = view
        .targets
        .iter()
        .filter(|it| it.problem.as_ref().is_some_and(differs));
    targets.next().map(|first| summary(first, targets))
}

fn import_outdated(view: &SetView) -> UndatedCondition {
    if view.unimported.is_empty() {
        return UndatedCondition::new(Of::ImportOutdated, false, Reason::Imported, "");
    }
    let changes = listed(&view.unimported, "; ");
    let message = format!("{changes}; that has no effect until `lockstep import` is run again");
    UndatedCondition::new(Of::ImportOutdated, true, Reason::ImportOutdated, message)
}

/// There is none for a set that follows no image.
fn image_unavailable(view: &SetView) -> Option<UndatedCondition> {
    let images = &view.source.image_problems;
    let problems = || images.iter().filter_map(|(_, problem)| problem.as_ref());
    let reason = problems().next().map(|it| it.reason);
    let message = listed(problems().map(|it| &it.message), "; ");
    let (is_so, reason) = (reason.is_some(), reason.unwrap_or(Reason::ImagesCurrent));
    (!images.is_empty())
        .then(|| UndatedCondition::new(Of::ImageUnavailable, is_so, reason, message))
}

fn prune_held(view: &SetView) -> UndatedCondition {
    let mut waiting = view
        .targets
        .iter()
        .filter_map(|target| Some((&target.cluster.name, target.hold.as_ref()?)));
    match (waiting.next(), waiting.count()) {
        (None, _) => UndatedCondition::new(Of::PruneHeld, false, Reason::NothingHeld, ""),
        (Some((cluster, hold)), others) => {
            let others = if others == 0 {
                String::new()
            } else {
                format!("; and more on {others} other clusters")
            };
            UndatedCondition::new(
                Of::PruneHeld,
                true,
                Reason::NeedsApproval,
                format!("{cluster}: {hold}{others}"),
            )
        }
    }
}

fn drifted(view: &SetView) -> UndatedCondition {
    if let Some(Problem { reason, message }) = differing(view) {
        return UndatedCondition::new(Of::Drifted, true, reason, message);
    }
    let drifts = || {
        view.targets.iter().flat_map(|target| {
            target
                .drift
                .iter()
                .map(|drift| (&target.cluster.name, drift))
        })
    };
    let any = |state| drifts().any(|(_, drift)| drift.state == state);
    let reason = match drifts().next() {
        None => return UndatedCondition::new(Of::Drifted, false, Reason::InSync, ""),
        Some(_) if any(DriftState::Fight) => Reason::Fight,
        Some(_) if any(DriftState::NotReproducible) => Reason::NotReproducible,
        Some(_) => Reason::Drifted,
    };
    UndatedCondition::new(
        Of::Drifted,
        true,
        reason,
        listed(
            drifts().map(|(cluster, drift)| format!("{cluster}: {drift}")),
            "; ",
        ),
    )
}

fn names<'a>(targets: impl Iterator<Item = &'a Arc<TargetView>>) -> String {
    listed(targets.map(|target| &target.cluster.name), ", ")
}
