//! The first page: which cluster is not on the wanted release, since when, and why.

use std::sync::Arc;

use jiff::Timestamp;
use lockstep_api::{ClusterView, ConditionType, Phase, SetView, TargetView, WaveState};
use lockstep_status::{
    StatusStore,
    explain::{self, Tone, counted},
};
use maud::{Markup, html};

use super::{
    frame::Page,
    generators,
    grid::{Grid, Row},
    parts::{self, PHASES},
    query::PageQuery,
};

/// How many concerns are spelt out above the grid.
const CONCERNS: usize = 5;

pub(super) fn page(
    store: &StatusStore,
    is_leader: bool,
    query: &PageQuery,
    now: Timestamp,
) -> Page {
    let (sets, clusters, problems) = (store.sets(), store.clusters(), store.problems());
    let grid = Grid::new(&sets, &clusters, query);
    let content = html! {
        div.title {
            div { h1 { "Fleet" } p.muted { (summary(&sets, &clusters)) } }
            @if !sets.is_empty() { (query.filter("Filter by set, cluster, label or phase")) }
        }
        @if !problems.is_empty() {
            (parts::banner(Tone::Bad, "The newest configuration is refused", &html! {
                ul { @for problem in &problems { li.text { (problem) } } }
            }))
        }
        @if sets.is_empty() {
            (nothing_yet(store.is_loaded(), is_leader))
        } @else {
            (tiles(&sets, query))
            @if grid.rows.is_empty() {
                (parts::empty("Nothing matches", &html! { p { a href="/" { "Show the whole fleet" } } }))
            } @else {
                (attention(&grid.rows, now))
                (grid.render(query, now))
            }
        }
        (generators::card(store))
    };
    let targets = sets.iter().flat_map(|set| &set.targets);
    let title = match targets
        .filter(|target| target.phase == Phase::Failed)
        .count()
    {
        0 => "Fleet".to_owned(),
        failed => format!("({failed} failed) Fleet"),
    };
    Page::new(title, content)
}

fn summary(sets: &[Arc<SetView>], clusters: &[Arc<ClusterView>]) -> String {
    let counts = format!(
        "{} on {}",
        counted(sets.len(), "set"),
        counted(clusters.len(), "cluster")
    );
    match clusters.iter().filter(|cluster| !cluster.is_up()).count() {
        0 => counts,
        silent => format!("{counts}, {silent} not answering"),
    }
}

fn nothing_yet(is_loaded: bool, is_leader: bool) -> Markup {
    if !is_loaded {
        parts::empty(
            "Starting",
            &html! { p { "The daemon is reading its configuration." } },
        )
    } else if !is_leader {
        let advice = html! { p { "Only the leader knows the fleet. Open the dashboard through the Service." } };
        parts::empty("This replica is a standby", &advice)
    } else {
        let advice = html! {
            p { "A RootSyncSet names a source and the clusters that follow it. Put one in the configuration folder, or apply it to the hub." }
            pre { (include_str!("assets/first-set.yaml")) }
        };
        parts::empty("No sets yet", &advice)
    }
}

/// The number of targets in each phase. They are also the grid's legend, and filter it.
fn tiles(sets: &[Arc<SetView>], query: &PageQuery) -> Markup {
    let tile = |phase: Phase| {
        let targets = sets.iter().flat_map(|set| &set.targets);
        let count = targets.filter(|target| target.phase == phase).count();
        let is_chosen = query.phase == Some(phase);
        let toggled = PageQuery {
            q: query.q.clone(),
            phase: (!is_chosen).then_some(phase),
            ..PageQuery::default()
        };
        html! {
            a.tile.(parts::class(Tone::of(phase))).zero[count == 0] href=(toggled.address()) aria-current=[is_chosen.then_some("true")] {
                strong { (count) }
                span { i aria-hidden="true" { (parts::glyph(phase)) } (phase) }
            }
        }
    };
    html! { nav.tiles aria-label="Targets by phase" { @for phase in PHASES { (tile(phase)) } } }
}

/// The most pressing thing about one set.
struct TopProblem<'a> {
    set: &'a SetView,
    word: &'static str,
    tone: Tone,
    /// The targets that have it; none where it is the set's own.
    targets: Vec<&'a TargetView>,
    since: Option<Timestamp>,
    why: String,
}

impl<'a> TopProblem<'a> {
    fn of(row: &Row<'a>) -> Option<Self> {
        let worst = row.targets.iter().min_by_key(|target| parts::tone(target));
        let worst = worst.filter(|target| parts::tone(target) <= Tone::Warning);
        match worst {
            Some(worst) if worst.phase == Phase::Failed => Some(Self::of_targets(row, worst)),
            _ => Self::stalled(row.set)
                .or_else(|| Some(Self::of_targets(row, worst?)))
                .or_else(|| Self::unapproved(row.set)),
        }
    }

    fn of_targets(row: &Row<'a>, worst: &'a TargetView) -> Self {
        let word = |target: &TargetView| match target.phase {
            Phase::Failed | Phase::Unreachable => target.phase.as_str(),
            _ if target.hold.is_some() => "Prune held",
            _ if !target.drift.is_empty() => "Drifted",
            phase => phase.as_str(),
        };
        let is_down = Tone::of(worst.phase) <= Tone::Warning;
        let why = worst
            .problem
            .as_ref()
            .filter(|_| is_down)
            .map(|problem| problem.message.clone());
        let why = why
            .or_else(|| worst.hold.as_ref().map(ToString::to_string))
            .or_else(|| worst.drift.first().map(ToString::to_string));
        Self {
            set: row.set,
            word: word(worst),
            tone: parts::tone(worst),
            targets: row
                .targets
                .iter()
                .copied()
                .filter(|it| word(it) == word(worst))
                .collect(),
            since: is_down.then_some(worst.behind_since.unwrap_or(worst.since)),
            why: why.unwrap_or_default(),
        }
    }

    fn stalled(set: &'a SetView) -> Option<Self> {
        let stalled = set.holding(ConditionType::Stalled)?;
        Some(Self {
            set,
            word: "Stalled",
            tone: Tone::Bad,
            targets: Vec::new(),
            since: Some(stalled.last_transition_time),
            why: stalled.message.clone(),
        })
    }

    fn unapproved(set: &'a SetView) -> Option<Self> {
        let wave = set
            .rollout
            .waves
            .iter()
            .find(|wave| wave.state == WaveState::NeedsApproval)?;
        Some(Self {
            set,
            word: "Approval",
            tone: Tone::Waiting,
            targets: Vec::new(),
            since: None,
            why: format!("wave {} waits for approval", wave.name),
        })
    }

    fn render(&self, now: Timestamp) -> Markup {
        let key = &self.set.key;
        let address = match self.targets[..] {
            [only] => parts::target_address(key, &only.cluster),
            _ => parts::set_address(key),
        };
        html! {
            a.concern href=(address) {
                (parts::pill(self.word, self.tone))
                span.where {
                    strong { (parts::name(key)) }
                    @if let [first, others @ ..] = &self.targets[..] {
                        " on " strong { (first.cluster.name) }
                        @if !others.is_empty() { " +" (others.len()) }
                    }
                }
                span.why { (explain::clipped(&self.why, 400)) }
                span.since { @if let Some(since) = self.since { "for " (parts::age(since, now)) } }
            }
        }
    }
}

fn attention(rows: &[Row<'_>], now: Timestamp) -> Markup {
    let mut concerns: Vec<_> = rows.iter().filter_map(TopProblem::of).collect();
    concerns.sort_by_key(|concern| concern.tone);
    let more = html! {
        @if concerns.len() > CONCERNS { span.muted { "the first " (CONCERNS) " of " (concerns.len()) " sets" } }
    };
    let list = html! { @for concern in concerns.iter().take(CONCERNS) { (concern.render(now)) } };
    html! { @if !concerns.is_empty() { (parts::card("Needs attention", &more, &html! { div.concerns { (list) } })) } }
}
