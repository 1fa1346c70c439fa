//! A set's page: its source, its rollout, its clusters and its past.

use axum::extract::Path;
use lockstep_api::{
    ConditionType, GitRef, NamespacedName, OciRef, SetView, Source, SourceLocation, TargetView,
};
use lockstep_fetch::redact_url;
use lockstep_status::{
    explain::{self, SetSummary, Tone},
    inspection::DiffRequest,
};
use maud::{Markup, html};

use super::{
    buttons,
    frame::{Page, Refusal},
    history, parts, plans,
    query::{PageQuery, Parsed},
    reviews, rollout,
    visit::Visit,
};
use crate::http::rights::Right;

const TARGETS: usize = 50;
/// Each cluster's held prune has its own id. Beyond these, the clusters' own pages show them.
const HOLDS: usize = 3;

pub(super) async fn page(
    visit: Visit,
    Path(key): Path<NamespacedName>,
    Parsed(query): Parsed<PageQuery>,
) -> Result<Page, Refusal> {
    let view = visit.set(&key).await?;
    let content = render(&visit, &view, &query, visit.may(Right::Act(&key)).await);
    Ok(visit.page_of(&key, &key.name, content))
}

fn render(visit: &Visit, view: &SetView, query: &PageQuery, may_act: bool) -> Markup {
    let (status, now) = (view.status(), visit.now);
    let summary = SetSummary::of(&status);
    let counts = view.aggregated();
    let holds = view
        .targets
        .iter()
        .filter_map(|it| Some((&it.cluster, it.hold.as_ref()?)));
    html! {
        div.title {
            div {
                h1 { (parts::name(&view.key)) " " (parts::pill(summary.word, summary.tone)) }
                p.muted {
                    (counts.ready) " of " (explain::counted(counts.total, "cluster")) " ready"
                    @if let Some(last) = status.actions.first() { " · " (last.user) " " (last.action) ", " (parts::ago(Some(last.time), now)) }
                }
            }
            @if may_act { (buttons::of_set(visit, view)) }
        }
        (conditions(visit, view))
        @for (cluster, hold) in holds.clone().take(HOLDS) { (buttons::held_prune(visit, &view.key, cluster, hold)) }
        @if let more @ 1.. = holds.skip(HOLDS).count() {
            p.muted { "Deletions also wait on " (explain::counted(more, "other cluster")) ". Each one's page lists them." }
        }
        @if let Some(set) = &view.set {
            (source(visit, view, &set.spec.source))
            (rollout::promotable(visit, view))
            (rollout::waves(visit, view))
            (rollout::releases(view))
            (targets(visit, view, query))
            @if set.spec.review.is_some() { (reviews::card(visit, &view.key)) }
            (history::releases(visit, view))
            div.pair { (history::actions(visit, &status.actions)) (plans::card(visit, set, &status.plans, may_act)) }
        }
    }
}

fn conditions(visit: &Visit, view: &SetView) -> Markup {
    let drift = DiffRequest {
        running: true,
        ..DiffRequest::default()
    };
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
                    p.muted { (condition.reason) ", for " (parts::lasting(condition.last_transition_time, false, visit.now)) }
                    @if of == ConditionType::Drifted { p { (visit.diff_link(&view.key, &drift, "See what a repair would change")) } }
                }))
            }
        }
        @if view.set.as_ref().is_some_and(|it| it.spec.shadow) {
            (parts::banner(Tone::Waiting, "This set is a shadow, and writes nothing", &html! {
                p { (visit.diff_link(&view.key, &DiffRequest::default(), "See what a take-over would change")) }
            }))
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
        SourceLocation::Bucket(bucket) => (&bucket.url, "its objects".to_owned()),
        SourceLocation::Inherited => ("", String::new()),
        SourceLocation::Directory(folder) => {
            return (folder.path.display().to_string(), "its files".to_owned());
        }
    };
    (redact_url(url).into_owned(), follows)
}

fn source(visit: &Visit, view: &SetView, spec: &Source) -> Markup {
    let (source, now) = (&view.source, visit.now);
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
    parts::card(
        "Source",
        &visit.diff_link(
            &view.key,
            &DiffRequest::default(),
            "Compare with the clusters",
        ),
        &body,
    )
}

fn targets(visit: &Visit, view: &SetView, query: &PageQuery) -> Markup {
    let (words, now) = (query.words(), visit.now);
    let mut targets: Vec<_> = view.targets.iter().collect();
    targets.retain(|target| {
        words.is_empty() || {
            let cluster = visit.app.store.cluster(&target.cluster);
            let labels = cluster.iter().flat_map(|it| parts::labels(it));
            words.are_all_in(labels.chain([target.cluster.name.clone(), target.phase.to_string()]))
        }
    });
    targets.sort_by_key(|target| parts::tone(target));
    let (shown, pages) = query.rows(&targets, TARGETS, "clusters");
    let row = |target: &TargetView| {
        let why = target
            .problem
            .as_ref()
            .map_or("", |problem| &problem.message);
        html! {
            th scope="row" { a href=(visit.target_address(&view.key, &target.cluster)) { (target.cluster.name) } }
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
