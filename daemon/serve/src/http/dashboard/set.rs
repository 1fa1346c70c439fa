//! A set's page: its source, its rollout, its clusters and its past.

use jiff::Timestamp;
use lockstep_api::{
    ConditionType, GitRef, OciRef, PastReleaseOutcome, SetView, Source, SourceLocation, TargetView,
};
use lockstep_fetch::redact_url;
use lockstep_status::{
    StatusStore,
    explain::{self, SetSummary, Tone},
};
use maud::{Markup, html};

use super::{frame::Page, parts, plans, query::PageQuery, reviews, rollout};
use crate::http::App;

const TARGETS: usize = 50;
/// Each cluster's held prune has its own id. Beyond these, the clusters' own pages show them.
const HOLDS: usize = 3;

pub(super) fn page(view: &SetView, app: &App, query: &PageQuery, now: Timestamp) -> Page {
    let (status, daemon) = (view.status(), app.daemon.as_deref());
    let summary = SetSummary::of(&status);
    let counts = view.aggregated();
    let holds = view
        .targets
        .iter()
        .filter_map(|it| Some((&it.cluster, it.hold.as_ref()?)));
    let content = html! {
        div.title { div {
            h1 { (parts::name(&view.key)) " " (parts::pill(summary.word, summary.tone)) }
            p.muted { (counts.ready) " of " (explain::counted(counts.total, "cluster")) " ready" }
        } }
        (conditions(view, now))
        @for (cluster, hold) in holds.clone().take(HOLDS) { (parts::held_prune(&view.key, cluster, hold, daemon)) }
        @if let more @ 1.. = holds.skip(HOLDS).count() {
            p.muted { "Deletions also wait on " (explain::counted(more, "other cluster")) ". Each one's page has its command." }
        }
        @if let Some(set) = &view.set {
            (source(view, &set.spec.source, now))
            (rollout::promotable(view, daemon, now))
            (rollout::waves(view, daemon, now))
            (rollout::releases(view))
            (targets(view, &app.store, query, now))
            @if set.spec.review.is_some() { (reviews::card(&view.key, &app.store.reviews(&view.key))) }
            div.pair { (history(view, now)) (plans::card(&set.spec.plans, &status.plans)) }
        }
    };
    Page::new(&view.key.name, content).under(view.key.to_string(), parts::set_address(&view.key))
}

fn conditions(view: &SetView, now: Timestamp) -> Markup {
    let notable = [
        (ConditionType::Stalled, "Stalled", Tone::Bad),
        (ConditionType::Drifted, "Drifted", Tone::Warning),
        (
            ConditionType::ImageUnavailable,
            "Image unavailable",
            Tone::Warning,
        ),
        (ConditionType::Paused, "Paused", Tone::Waiting),
    ];
    html! {
        @for (of, title, tone) in notable {
            @if let Some(condition) = view.holding(of) {
                (parts::banner(tone, title, &html! {
                    p.text { (condition.message) }
                    p.muted { (condition.reason) ", for " (parts::lasting(condition.last_transition_time, false, now)) }
                }))
            }
        }
    }
}

/// Where a source is, and what is followed there.
fn describe(location: &SourceLocation) -> (String, String) {
    let (url, follows): (&str, _) = match location {
        SourceLocation::Git(git) => (
            &git.url,
            match &git.reference {
                GitRef::Head => "the default branch".to_owned(),
                GitRef::Branch(branch) => format!("branch {branch}"),
                GitRef::Tag(tag) => format!("tag {tag}"),
                GitRef::Revision(name) => name.to_string(),
                GitRef::Commit(_) => "one commit".to_owned(),
                GitRef::Semver { range, .. } => format!("versions {range}"),
            },
        ),
        SourceLocation::Oci(oci) => (
            &oci.url,
            match &oci.reference {
                OciRef::Latest => "tag latest".to_owned(),
                OciRef::Tag(tag) => format!("tag {tag}"),
                OciRef::Digest(_) => "one digest".to_owned(),
                OciRef::Semver(range) => format!("versions {range}"),
            },
        ),
        SourceLocation::Helm(helm) => {
            let version = helm.version.as_deref().unwrap_or_default();
            (&helm.url, format!("chart {} {version}", helm.name))
        }
        SourceLocation::Inherited => ("", String::new()),
        SourceLocation::Directory(folder) => {
            return (folder.path.display().to_string(), "its files".to_owned());
        }
    };
    (redact_url(url).into_owned(), follows)
}

fn source(view: &SetView, spec: &Source, now: Timestamp) -> Markup {
    let source = &view.source;
    let (url, follows) = describe(&spec.location);
    let follows = spec
        .follow
        .as_ref()
        .map_or(follows, |it| format!("what has passed in set {}", it.set));
    let body = html! {
        @if let Some(subject) = &source.subject {
            div.commit {
                strong.text { (subject) }
                span.muted { (source.author.as_deref().unwrap_or_default()) ", " (parts::ago(source.committed_at, now)) }
            }
        }
        dl {
            div.wide { dt { "Address" } dd { code { (url) } } }
            div { dt { "Follows" } dd { (follows) } }
            div { dt { "Revision" } dd { (parts::id(source.revision.as_deref())) " " (source.version.as_deref().unwrap_or_default()) } }
            div { dt { "Release" } dd { (parts::id(view.release.as_deref())) @if view.is_pinned() { " " (parts::pill("Pinned", Tone::Waiting)) } } }
            div { dt { "Fetched" } dd { @if source.last_success.is_some() { (parts::ago(source.last_success, now)) } @else { span.muted { "not since the start" } } } }
            @for image in &source.images { div.wide { dt { "Image" } dd { code { (image) } } } }
            @if let Some(why) = &source.passed_over { div.wide { dt { "Passed over" } dd { (why) } } }
        }
    };
    parts::card("Source", &html! {}, &body)
}

fn targets(view: &SetView, store: &StatusStore, query: &PageQuery, now: Timestamp) -> Markup {
    let words = query.words();
    let mut targets: Vec<_> = view.targets.iter().collect();
    targets.retain(|target| {
        let cluster = store.cluster(&target.cluster);
        let labels = cluster.iter().flat_map(|it| parts::labels(it));
        words.are_all_in(labels.chain([target.cluster.name.clone(), target.phase.to_string()]))
    });
    targets.sort_by_key(|target| parts::tone(target));
    let (shown, pages) = query.rows(&targets, TARGETS, "clusters");
    let row = |target: &TargetView| {
        let why = target
            .problem
            .as_ref()
            .map_or("", |problem| &problem.message);
        html! {
            th scope="row" { a href=(parts::target_address(&view.key, &target.cluster)) { (target.cluster.name) } }
            td { (parts::phase_pill(target.phase)) }
            td { (parts::lasting(target.since, target.has_exact_ages, now)) }
            @if target.is_known {
                td { (parts::id(target.revision.as_deref())) }
                td { (explain::counted(target.members.len(), "object")) }
            } @else {
                td.muted colspan="2" { "unknown" }
            }
            td.text { (explain::clipped(why, 300)) }
        }
    };
    let headings = ["Cluster", "Phase", "For", "Revision", "Objects", "Why"];
    let if_none = if view.targets.is_empty() {
        "The set selects no cluster."
    } else {
        "No cluster matches."
    };
    let table = parts::table(&headings, shown.iter().map(|target| row(target)), if_none);
    parts::card(
        "Clusters",
        &html! { (pages) (query.filter("Filter by cluster, label or phase")) },
        &table,
    )
}

fn history(view: &SetView, now: Timestamp) -> Markup {
    let rows = view.history.iter().map(|past| {
        let tone = match past.outcome {
            PastReleaseOutcome::Healthy => Tone::Good,
            PastReleaseOutcome::Applying | PastReleaseOutcome::Applied => Tone::Busy,
            PastReleaseOutcome::Failed | PastReleaseOutcome::RolledBack => Tone::Bad,
        };
        html! {
            td { (parts::id(Some(&past.release))) }
            td { (parts::id(Some(&past.revision))) " " (past.version.as_deref().unwrap_or_default()) " " (parts::images(&past.images)) }
            td { (parts::pill(&past.outcome.to_string(), tone)) }
            td { (explain::counted(past.total, "cluster")) }
            td { (parts::ago(Some(past.start_time), now)) }
        }
    });
    let headings = ["Release", "Revision", "Outcome", "Clusters", "Started"];
    let table = parts::table(&headings, rows, "No release has reached a cluster yet.");
    parts::card("History", &html! {}, &table)
}
