//! What needs attention: each cause once, with where it is and since when.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use lockstep_api::{ConditionType, NamespacedName, Phase, Reason, SetView, TargetView, WaveState};
use lockstep_specs::hub::SHARD_LABEL;
use lockstep_status::{
    StatusStore,
    explain::{self, Tone},
};
use maud::{Markup, html};

use super::{grid::Row, parts, query::PageQuery, visit::Visit};

/// How many causes are spelt out at a time.
const SHOWN: usize = 5;

/// One cause, and everything that has it.
struct Concern<'a> {
    tone: Tone,
    word: &'static str,
    why: String,
    /// There is at least one.
    sets: Vec<&'a NamespacedName>,
    /// None where the cause is the set's own.
    targets: Vec<&'a TargetView>,
    /// When it began, and whether that was seen.
    since: Option<(Timestamp, bool)>,
}

pub(super) fn card(visit: &Visit, rows: &[Row<'_>], query: &PageQuery) -> Markup {
    let mut concerns = down(rows);
    for row in rows {
        if row.entry.has_own_concern {
            concerns.extend(stalled(row.set));
            concerns.extend(missing_dependencies(row, &visit.app.store));
            concerns.extend(flagged(row));
            concerns.extend(unapproved(row));
        }
    }
    concerns.sort_by_key(|concern| concern.tone);
    let (shown, pages) = query.concerns(&concerns, SHOWN);
    let list = html! { div.concerns { @for concern in shown { (concern.render(visit, query)) } } };
    html! { @if !shown.is_empty() { (parts::card("Needs attention", &pages, &list)) } }
}

/// The targets that have failed or do not answer, by cause, across sets.
fn down<'a>(rows: &[Row<'a>]) -> Vec<Concern<'a>> {
    let (mut concerns, mut places) = (Vec::<Concern<'a>>::new(), BTreeMap::new());
    for row in rows {
        for &target in row
            .troubled
            .iter()
            .filter(|it| Tone::of(it.phase) <= Tone::Warning)
        {
            let why = target.problem.as_ref().map_or("", |it| &it.message);
            let place = *places.entry(target.cause()).or_insert_with(|| {
                concerns.push(Concern::new(
                    row.set,
                    Tone::of(target.phase),
                    target.phase.as_str(),
                    why,
                ));
                concerns.len() - 1
            });
            let concern = &mut concerns[place];
            if concern.why != why {
                "the clusters do not answer; each one's page has its error"
                    .clone_into(&mut concern.why);
            }
            if concern.sets.last() != Some(&&row.set.key) {
                concern.sets.push(&row.set.key);
            }
            concern.targets.push(target);
        }
    }
    for concern in &mut concerns {
        concern.since = earliest(concern.targets.iter().copied());
    }
    concerns
}

/// What stalls the set, unless its failed targets say the same.
fn stalled(set: &SetView) -> Option<Concern<'_>> {
    let stalled = set.holding(ConditionType::Stalled)?;
    let failed = set.targets.iter().filter(|it| it.phase == Phase::Failed);
    let mut problems = failed.filter_map(|it| it.problem.as_ref());
    let is_told = problems.any(|it| it.reason.as_str() == stalled.reason);
    let is_down = set
        .source
        .problem
        .as_ref()
        .is_some_and(|it| it.reason.is_outage());
    let last_answer = set.source.last_success.filter(|_| is_down);
    (!is_told).then(|| Concern {
        since: Some(last_answer.map_or((stalled.last_transition_time, false), |it| (it, true))),
        ..Concern::new(set, Tone::Bad, "Stalled", &stalled.message)
    })
}

/// A set waits for ever on one that does not exist.
fn missing_dependencies<'a>(
    row: &Row<'a>,
    store: &StatusStore,
) -> impl Iterator<Item = Concern<'a>> {
    let dependencies = row.set.set.iter().flat_map(|set| set.dependencies());
    dependencies
        .filter(|key| store.set(key).is_none())
        .map(|key| {
            let mut labels = row.set.set.iter().map(|set| &set.metadata.labels);
            let is_sharded = labels.any(|it| it.contains_key(SHARD_LABEL));
            let place = if is_sharded { " in this shard" } else { "" };
            let why = format!("depends on set {key}, which does not exist{place}");
            Concern {
                since: earliest(held_for(row, Reason::DependencyNotReady)),
                ..Concern::new(row.set, Tone::Warning, "Blocked", &why)
            }
        })
}

/// Deletions that wait, and drift that stands, whatever the targets' phases.
fn flagged<'a>(row: &Row<'a>) -> impl Iterator<Item = Concern<'a>> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for &target in &row.troubled {
        let held = target
            .hold
            .as_ref()
            .map(|it| ("Prune held", it.to_string()));
        let drifted = target.drift.first().map(|it| ("Drifted", it.to_string()));
        for cause in held.into_iter().chain(drifted) {
            by_cause.entry(cause).or_default().push(target);
        }
    }
    by_cause.into_iter().map(|((word, why), targets)| Concern {
        targets,
        ..Concern::new(row.set, Tone::Warning, word, &why)
    })
}

fn unapproved<'a>(row: &Row<'a>) -> impl Iterator<Item = Concern<'a>> {
    let waves = row.set.rollout.waves.iter();
    let waiting = waves.filter(|wave| wave.state == WaveState::NeedsApproval);
    waiting.map(|wave| {
        let why = format!("wave {} waits for approval", wave.name);
        let held = held_for(row, Reason::NeedsApproval);
        Concern {
            since: earliest(held.filter(|it| it.wave.as_ref() == Some(&wave.name))),
            ..Concern::new(row.set, Tone::Waiting, "Approval", &why)
        }
    })
}

fn held_for<'a>(row: &Row<'a>, reason: Reason) -> impl Iterator<Item = &'a TargetView> {
    let targets = row.troubled.iter().copied();
    targets.filter(move |it| it.problem.as_ref().is_some_and(|it| it.reason == reason))
}

fn earliest<'a>(targets: impl Iterator<Item = &'a TargetView>) -> Option<(Timestamp, bool)> {
    targets.map(|it| (it.since, it.has_exact_ages)).min()
}

impl<'a> Concern<'a> {
    fn new(set: &'a SetView, tone: Tone, word: &'static str, why: &str) -> Self {
        Self {
            tone,
            word,
            why: why.to_owned(),
            sets: vec![&set.key],
            targets: Vec::new(),
            since: None,
        }
    }

    /// The narrowest page that shows all who have it.
    fn address(&self, visit: &Visit, query: &PageQuery) -> String {
        match (&self.sets[..], &self.targets[..]) {
            ([set], [only]) => visit.target_address(set, &only.cluster),
            ([set], _) => visit.set_address(set),
            (_, targets) => PageQuery {
                q: query.q.clone(),
                phase: targets.first().map(|it| it.phase),
                ..PageQuery::default()
            }
            .address(),
        }
    }

    fn render(&self, visit: &Visit, query: &PageQuery) -> Markup {
        let clusters: HashSet<_> = self.targets.iter().map(|it| &it.cluster).collect();
        let first_of =
            |first: Markup, all: usize| html! { strong { (first) } @if all > 1 { " +" (all - 1) } };
        html! {
            a.concern href=(self.address(visit, query)) {
                (parts::pill(self.word, self.tone))
                span.where {
                    (first_of(parts::name(self.sets[0]), self.sets.len()))
                    @if let Some(first) = clusters.iter().min() { " on " (first_of(html! { (first.name) }, clusters.len())) }
                }
                span.why { (explain::clipped(&self.why, 400)) }
                span.since { @if let Some((since, is_exact)) = self.since { "for " (parts::lasting(since, is_exact, visit.now)) } }
            }
        }
    }
}
