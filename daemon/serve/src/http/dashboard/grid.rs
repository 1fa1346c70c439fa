//! The grid of sets by clusters. Trouble sorts to its top left corner, so that the first page of a
//! large fleet is the one that matters.

use std::{cmp::Reverse, sync::Arc};

use lockstep_api::{ClusterView, NamespacedName, SetView, TargetView};
use lockstep_status::explain::{self, Tone};
use maud::{Markup, html};

use super::{
    index::{Entry, Index},
    parts,
    query::PageQuery,
    visit::Visit,
};

const ROWS: usize = 40;
const COLUMNS: usize = 32;
/// Up to this many clusters, cells have room for words.
const ROOMY: usize = 8;

/// What passes the filter, in the order in which it is shown.
pub(super) struct Grid<'a> {
    pub(super) rows: Vec<&'a Entry>,
    /// Those of them that may need attention.
    pub(super) concerned: Vec<Row<'a>>,
    columns: Vec<Column<'a>>,
    /// How many targets that have the filter's words are in each of [`parts::PHASES`].
    pub(super) counts: [usize; parts::PHASES.len()],
}

pub(super) struct Row<'a> {
    pub(super) set: &'a SetView,
    pub(super) entry: &'a Entry,
    /// Its targets that pass the filter, but for those with which all is well.
    pub(super) troubled: Vec<&'a TargetView>,
    urgency: Urgency,
}

struct Column<'a> {
    key: NamespacedName,
    /// `None` for a cluster that a set still reports on, but that has just been removed.
    view: Option<&'a ClusterView>,
    /// The words of the filter that its name and labels have.
    found: u32,
    is_shown: bool,
    urgency: Urgency,
}

/// How many targets have each tone but the good one. A greater value is more pressing.
#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Urgency([usize; Tone::Good as usize]);

impl Urgency {
    fn add(&mut self, tone: Tone) {
        if let Some(count) = self.0.get_mut(tone as usize) {
            *count += 1;
        }
    }
}

impl<'a> Grid<'a> {
    /// `sets` are entries of `index`.
    pub(super) fn new(
        index: &Index,
        sets: &[&'a Entry],
        clusters: &'a [Arc<ClusterView>],
        query: &PageQuery,
    ) -> Self {
        let words = query.words();
        let passes_alone = |found| query.phase.is_none() && words.are_all(found);
        let column = |key: NamespacedName, view: Option<&'a ClusterView>| {
            let labels = view.into_iter().flat_map(parts::labels);
            let found = words.found_in(labels) | words.found_in([&key.name]);
            Column {
                key,
                view,
                found,
                is_shown: passes_alone(found),
                urgency: Urgency::default(),
            }
        };
        let mut columns: Vec<_> = clusters
            .iter()
            .map(|view| column(view.cluster.key(), Some(view)))
            .collect();
        let mut places = vec![None; index.clusters.len()];
        let by_phase = parts::PHASES.map(|phase| words.found_in([phase.as_str()]));
        let mut counts = [0; parts::PHASES.len()];
        let (mut concerned, mut calm) = (Vec::new(), Vec::with_capacity(sets.len()));
        for &entry in sets {
            let in_name = words.found_in_key(&entry.name);
            let (mut is_shown, mut troubled, mut urgency) =
                (passes_alone(in_name), Vec::new(), Urgency::default());
            for (position, cell) in entry.cells.iter().enumerate() {
                let place = *places[cell.cluster].get_or_insert_with(|| {
                    let key = &index.clusters[cell.cluster];
                    let known = columns[..clusters.len()].binary_search_by(|it| it.key.cmp(key));
                    known.unwrap_or_else(|_| {
                        columns.push(column(key.clone(), None));
                        columns.len() - 1
                    })
                });
                let (column, phase) = (&mut columns[place], parts::position(cell.phase));
                if !words.are_all(in_name | column.found | by_phase[phase]) {
                    continue;
                }
                counts[phase] += 1;
                if query.phase.is_none_or(|phase| phase == cell.phase) {
                    (is_shown, column.is_shown) = (true, true);
                    if cell.tone != Tone::Good {
                        troubled.push(&*entry.view.targets[position]);
                        urgency.add(cell.tone);
                        column.urgency.add(cell.tone);
                    }
                }
            }
            if entry.is_stalled {
                urgency.add(Tone::Bad);
            }
            if is_shown && urgency == Urgency::default() {
                calm.push(entry);
            }
            if is_shown && (entry.has_own_concern || !troubled.is_empty()) {
                concerned.push(Row {
                    set: &entry.view,
                    entry,
                    troubled,
                    urgency,
                });
            }
        }
        columns.retain(|column| column.is_shown);
        columns.sort_by_key(|column| Reverse(column.urgency));
        concerned.sort_by_key(|row| Reverse(row.urgency));
        let urgent = concerned
            .iter()
            .filter(|row| row.urgency != Urgency::default());
        Self {
            rows: urgent.map(|row| row.entry).chain(calm).collect(),
            concerned,
            columns,
            counts,
        }
    }

    pub(super) fn render(&self, visit: &Visit, query: &PageQuery) -> Markup {
        let (rows, row_pages) = query.rows(&self.rows, ROWS, "sets");
        let (columns, column_pages) = query.columns(&self.columns, COLUMNS, "clusters");
        let is_roomy = self.columns.len() <= ROOMY;
        let table = html! {
            div.scroll.tall {
                table.grid.dense[!is_roomy] {
                    thead { tr {
                        th scope="col" { "Set" }
                        @for column in columns { (column.heading()) }
                    } }
                    tbody {
                        @for entry in rows { tr {
                            @let set = &entry.view;
                            (row_heading(visit, entry))
                            @for column in columns { td {
                                @if let Some(target) = set.target(&column.key) { (cell(visit, set, target, is_roomy)) }
                            } }
                        } }
                    }
                }
            }
        };
        parts::card(
            "Sets by cluster",
            &html! { (row_pages) (column_pages) },
            &table,
        )
    }
}

impl Column<'_> {
    fn heading(&self) -> Markup {
        let is_down = self.view.is_some_and(|view| !view.is_up());
        let version = self.view.and_then(|view| view.status.version.as_deref());
        let state = if is_down {
            "no answer"
        } else {
            version.unwrap_or_default()
        };
        let labels: Vec<_> = self.view.into_iter().flat_map(parts::labels).collect();
        let only_this = PageQuery {
            q: format!("\"{}\"", self.key.name),
            ..PageQuery::default()
        };
        html! {
            th.down[is_down] scope="col" title={ (self.key) " " (state) "\n" (labels.join(" ")) } {
                a href=(only_this.address()) tabindex="-1" { (self.key.name) }
                small { (state) }
            }
        }
    }
}

fn row_heading(visit: &Visit, entry: &Entry) -> Markup {
    let set = &entry.view;
    let totals = entry.totals.get_or_init(|| {
        let counts = set.aggregated();
        html! {
            span.count.bad[entry.is_stalled] { (counts.ready) "/" (counts.total) }
            (parts::bar(set.targets.iter().map(Arc::as_ref)))
        }
    });
    html! { th scope="row" { a href=(visit.set_address(&set.key)) { span.name { (parts::name(&set.key)) } (totals) } } }
}

/// Cells are left out of the tab order, which they would swamp; the arrow keys reach them.
fn cell(visit: &Visit, set: &SetView, target: &TargetView, is_roomy: bool) -> Markup {
    let phase = target.phase;
    let label = format!("{} on {}: {phase}", set.key.name, target.cluster.name);
    let why = target
        .problem
        .as_ref()
        .map_or("", |problem| &problem.message);
    let is_flagged = parts::tone(target) < Tone::of(phase);
    html! {
        a.cell.(parts::class(Tone::of(phase))).flagged[is_flagged] href=(visit.target_address(&set.key, &target.cluster))
            tabindex="-1" aria-label=(label) title={ (label) "\n" (explain::clipped(why, 200)) } {
            i { (parts::glyph(phase)) }
            @if is_roomy {
                b { (phase) }
                small {
                    @match parts::behind_since(target) {
                        _ if !target.is_known => "unknown",
                        Some(since) => { @if !target.has_exact_ages { "≥ " } (explain::age(since, visit.now)) " behind" }
                        None => (explain::short_revision(target.revision.as_deref().unwrap_or_default())),
                    }
                }
            }
        }
    }
}
