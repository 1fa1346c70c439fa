//! The first page: which cluster is not on the wanted release, since when, and why.

use std::{collections::BTreeSet, sync::Arc};

use axum::{Extension, response::Response};
use lockstep_api::{ClusterView, Phase, RootSyncSetSpec, SetGeneratorSpec, TargetClusterSpec};
use lockstep_status::explain::{Tone, counted};
use maud::{Markup, html};

use super::{
    attention,
    frame::{Page, Refusal},
    generators,
    grid::Grid,
    index::{Entry, Index, SharedIndex},
    parts::{self, PHASES},
    query::{PageQuery, Parsed},
    visit::Visit,
};
use crate::http::{blocking, rights::Right, site::Denial};

pub(super) async fn page(
    visit: Visit,
    Extension(index): Extension<SharedIndex>,
    Parsed(query): Parsed<PageQuery>,
) -> Result<Response, Refusal> {
    let (viewer, store, rights) = (&visit.viewer, &visit.app.store, &visit.app.site.rights);
    let index = index.current(store);
    let open_sets = rights
        .namespaces::<RootSyncSetSpec>(viewer, || index.sets.iter().map(Entry::namespace).collect())
        .await?;
    let listed = rights
        .listed::<TargetClusterSpec, _>(viewer, store.clusters(), |it| {
            &it.cluster.metadata.namespace
        })
        .await?;
    let generators = rights
        .listed::<SetGeneratorSpec, _>(viewer, store.generators(), |(key, _)| &key.namespace)
        .await?;
    let (problems, sees_all) = (
        visit.app.problems(viewer).await?,
        visit.may(Right::SEE_ALL).await,
    );
    Ok(blocking(move || {
        let is_open = |it: &&Entry| open_sets.as_ref().is_none_or(|open| open.contains(it.namespace()));
        let sets: Vec<_> = index.sets.iter().filter(is_open).collect();
        let clusters = with_granted(&listed, visit.app.store.clusters(), &index, &sets);
        let grid = Grid::new(&index, &sets, &clusters, &query);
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
            @if sets.is_empty() { (nothing_yet(&visit, sees_all)) } @else { (overview(&visit, &grid, &query)) }
            (generators::card(generators))
        };
        let title = match grid.counts[parts::position(Phase::Failed)] {
            0 => "Fleet".to_owned(),
            failed => format!("({failed} failed) Fleet"),
        };
        Page::new(title, content)
    })
    .await)
}

/// Those of `all` that the viewer may list, and those that are granted to their `sets`.
fn with_granted(
    listed: &[Arc<ClusterView>],
    mut all: Vec<Arc<ClusterView>>,
    index: &Index,
    sets: &[&Entry],
) -> Vec<Arc<ClusterView>> {
    if listed.len() == all.len() {
        return listed.to_vec();
    }
    let used: BTreeSet<_> = sets
        .iter()
        .flat_map(|set| &set.cells)
        .map(|it| it.cluster)
        .collect();
    let used = used.into_iter().map(|it| index.clusters[it].clone());
    let open: BTreeSet<_> = listed
        .iter()
        .map(|it| it.cluster.key())
        .chain(used)
        .collect();
    all.retain(|it| open.contains(&it.cluster.key()));
    all
}

fn overview(visit: &Visit, grid: &Grid<'_>, query: &PageQuery) -> Markup {
    html! {
        (tiles(grid, query))
        @if grid.rows.is_empty() {
            (parts::empty("Nothing matches", &html! { p { a href=(visit.fleet_address()) { "Show the whole fleet" } } }))
        } @else {
            (attention::card(visit, &grid.concerned, query))
            (grid.render(visit, query))
        }
    }
}

fn summary(sets: &[&Entry], clusters: &[Arc<ClusterView>]) -> String {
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

fn nothing_yet(visit: &Visit, sees_all: bool) -> Markup {
    let denial = visit.app.require_fleet().err();
    if matches!(denial, Some(Denial::Starting)) {
        parts::empty(
            "Starting",
            &html! { p { "The daemon is reading its configuration." } },
        )
    } else if denial.is_some() {
        let advice = html! { p { "Only the leader knows the fleet. Open the dashboard through the Service." } };
        parts::empty("This replica is a standby", &advice)
    } else if !sees_all {
        let groups = visit
            .viewer
            .person()
            .map(|it| it.groups.join(", "))
            .filter(|it| !it.is_empty());
        parts::empty(
            "There is no set that you may see",
            &html! { p { "Your groups: " (groups.as_deref().unwrap_or("none")) } },
        )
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
