//! The first page: which cluster is not on the wanted release, since when, and why.

use std::sync::Arc;

use jiff::Timestamp;
use lockstep_api::{ClusterView, Phase, SetView};
use lockstep_status::{
    StatusStore,
    explain::{Tone, counted},
};
use maud::{Markup, html};

use super::{
    attention,
    frame::Page,
    generators,
    grid::Grid,
    parts::{self, PHASES},
    query::PageQuery,
};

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
            (tiles(&grid, query))
            @if grid.rows.is_empty() {
                (parts::empty("Nothing matches", &html! { p { a href="/" { "Show the whole fleet" } } }))
            } @else {
                (attention::card(&grid.rows, store, query, now))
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
fn tiles(grid: &Grid<'_>, query: &PageQuery) -> Markup {
    let tile = |phase: Phase, count: usize| {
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
    html! { nav.tiles aria-label="Targets by phase" { @for (phase, count) in PHASES.into_iter().zip(grid.counts) { (tile(phase, count)) } } }
}
