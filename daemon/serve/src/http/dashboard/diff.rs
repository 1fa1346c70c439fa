//! A diff, with the commits that lead to it.

use axum::extract::Path;
use jiff::Timestamp;
use lockstep_api::{NamespacedName, SetView};
use lockstep_status::{
    explain::{Tone, short_revision},
    inspection::{CommitRange, DiffGroup, DiffRequest, DiffView},
};
use maud::{Markup, html};

use super::{
    frame::{Page, Refusal},
    parts,
    query::Parsed,
    visit::Visit,
};

pub(super) async fn page(
    visit: Visit,
    Path(key): Path<NamespacedName>,
    Parsed(request): Parsed<DiffRequest>,
) -> Result<Page, Refusal> {
    let view = visit.set(&key).await?;
    // A link on any site could have whoever follows it build unmerged code with the set's Secrets.
    if request.revision.is_some() {
        return Err(Refusal::missing(
            "The diff of another revision is for `lockstep diff --server`.",
        ));
    }
    let diff = visit.app.diff(&visit.viewer, &view, &request).await?;
    let new = match request.release.as_ref().or(request.promotable.as_ref()) {
        Some(release) => format!("release {release}"),
        _ if request.running => "the release that runs".to_owned(),
        _ => "the newest release".to_owned(),
    };
    let title = match &request.from {
        Some(old) => format!("From release {old} to {new}"),
        None => format!("What {new} would change"),
    };
    let content = html! {
        div.title { div { h1 { (title) } p.muted { "In set " (parts::name(&key)) } } }
        (render(&diff, visit.now))
    };
    Ok(visit.page_of(&key, title, content).without_refresh())
}

/// The diff as a part of another page, or why there is none.
pub(super) async fn section(visit: &Visit, view: &SetView, request: &DiffRequest) -> Markup {
    match visit.app.diff(&visit.viewer, view, request).await {
        Ok(diff) => render(&diff, visit.now),
        Err(why) => parts::banner(
            Tone::Bad,
            "There is no diff",
            &html! { p.text.sentence { (why) } },
        ),
    }
}

fn render(diff: &DiffView, now: Timestamp) -> Markup {
    html! {
        @for range in &diff.commits { (commits(range, now)) }
        p { strong { (diff.summary) } span.muted { ", as of " time { (now.strftime("%H:%M:%S UTC")) } } }
        @for it in &diff.groups { (group(it)) }
    }
}

fn commits(range: &CommitRange, now: Timestamp) -> Markup {
    let added = range.added.iter().map(|it| (it, false));
    let rows = added.chain(range.undone.iter().map(|it| (it, true))).map(|(commit, is_undone)| {
        html! {
            td { (parts::id(Some(&commit.revision))) }
            td.text { @if is_undone { (parts::pill("Undone", Tone::Warning)) " " } (commit.subject) }
            td { (commit.author) }
            td { (parts::ago(commit.time, now)) }
        }
    });
    let gap =
        html! { @if let Some(why) = &range.gap { span.muted { "Some may be missing: " (why) } } };
    let table = parts::table(
        &["Commit", "What", "Author", "Made"],
        rows,
        "None was found.",
    );
    parts::card(
        &format!("Commits since {}", short_revision(&range.from)),
        &gap,
        &table,
    )
}

fn group(group: &DiffGroup) -> Markup {
    let tone = match (group.errors.is_empty(), group.differs) {
        (false, _) => Tone::Bad,
        (true, true) => Tone::Busy,
        (true, false) => Tone::Good,
    };
    let notes = [
        (Tone::Bad, "Error", &group.errors),
        (Tone::Warning, "Warning", &group.warnings),
    ];
    let body = html! {
        ul.messages { @for (tone, word, texts) in notes { @for text in texts { li.text { (parts::pill(word, tone)) " " (text) } } } }
        @if !group.lines.is_empty() { pre.lines { @for line in &group.lines { span class=[class(line)] { (line) } } } }
    };
    parts::card(
        &group.clusters.join(", "),
        &parts::pill(&group.summary, tone),
        &body,
    )
}

fn class(line: &str) -> Option<&'static str> {
    Some(match line.as_bytes() {
        [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => "file",
        [b'+', ..] => parts::class(Tone::Good),
        [b'-', ..] => parts::class(Tone::Bad),
        [b'@', ..] => "muted",
        [b'!', ..] => parts::class(Tone::Warning),
        _ => return None,
    })
}
