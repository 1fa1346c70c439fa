//! A target's page: its errors, its drift and its objects.

use jiff::Timestamp;
use lockstep_api::{DriftEvent, Phase, SetView, TargetView};
use lockstep_model::{CheckRun, DriftMode, DriftState, Health, Member};
use lockstep_status::explain::{Advice, FolderDaemon, Tone};
use maud::{Markup, html};

use super::{frame::Page, parts, query::PageQuery};

const OBJECTS: usize = 100;
const MESSAGES: usize = 50;

pub(super) fn page(
    set: &SetView,
    target: &TargetView,
    daemon: Option<&FolderDaemon>,
    query: &PageQuery,
    now: Timestamp,
) -> Page {
    let cluster = &target.cluster;
    let lasting = |since| parts::lasting(since, target.has_exact_ages, now);
    let known =
        |fact: Markup| html! { @if target.is_known { (fact) } @else { span.muted { "unknown" } } };
    let content = html! {
        div.title { div {
            h1 { (parts::name(&set.key)) span.muted { " on " } (cluster.name) " " (parts::phase_pill(target.phase)) }
            p.muted { (target.phase) " for " (lasting(target.since)) }
        } }
        @if target.phase != Phase::Ready { (advice(set, target, daemon)) }
        @if let Some(hold) = &target.hold { (parts::held_prune(&set.key, cluster, hold, daemon)) }
        section.card { dl {
            div { dt { "Runs revision" } dd { (known(parts::id(target.revision.as_deref()))) } }
            div { dt { "Runs release" } dd { (known(parts::id(target.release.as_deref()))) } }
            div { dt { "Wanted release" } dd { (parts::id(set.release_of(target))) } }
            div { dt { "Synced" } dd { (known(parts::ago(target.last_sync, now))) } }
            @if let Some(since) = parts::behind_since(target) { div { dt { "Behind for" } dd { (lasting(since)) } } }
        } }
        (checks(&target.checks))
        (messages("Errors", &target.errors))
        (messages("Warnings", &[&*target.notices, &*target.warnings].concat()))
        (drift(&target.recent_drift, why_unwatched(set, target), now))
        (objects(target, query))
    };
    Page::new(format!("{} on {}", set.key.name, cluster.name), content)
        .under(set.key.to_string(), parts::set_address(&set.key))
        .under(&cluster.name, parts::target_address(&set.key, cluster))
}

fn advice(set: &SetView, target: &TargetView, daemon: Option<&FolderDaemon>) -> Markup {
    let Advice {
        sentence,
        next_step,
        command,
    } = Advice::of(&set.key, &set.status(), &target.status());
    let title = target
        .problem
        .as_ref()
        .map_or(target.phase.as_str(), |problem| problem.reason.as_str());
    let body = html! {
        p.text { (sentence) }
        p.muted { (next_step) }
        @if let Some(command) = command { (parts::command(&command, daemon)) }
    };
    parts::banner(Tone::of(target.phase), title, &body)
}

fn checks(runs: &[CheckRun]) -> Markup {
    let rows = runs.iter().map(|run| {
        html! {
            th scope="row" { (run.name) }
            td { (parts::pill(&format!("{:?}", run.state), Tone::of_check(run.state))) }
            td { (run.failures) " failed" }
            td.text { (run.message) }
        }
    });
    let table = parts::table(
        &["Check", "State", "Measurements", "Last measured"],
        rows,
        "",
    );
    html! { @if !runs.is_empty() { (parts::card("Checks", &html! {}, &table)) } }
}

fn messages(title: &str, messages: &[String]) -> Markup {
    let more = html! {
        @if messages.len() > MESSAGES { span.muted { "the first " (MESSAGES) " of " (messages.len()) } }
    };
    let list = html! { ul.messages { @for message in messages.iter().take(MESSAGES) { li.text { (message) } } } };
    html! { @if !messages.is_empty() { (parts::card(title, &more, &list)) } }
}

/// Why changes to the target's objects go unnoticed at present, if they do.
fn why_unwatched(set: &SetView, target: &TargetView) -> Option<&'static str> {
    let spec = &set.set.as_ref()?.spec;
    match target.phase {
        _ if spec.apply.drift == DriftMode::Disabled => Some("apply.drift is Disabled"),
        _ if spec.shadow => Some("the set is a shadow"),
        Phase::Paused => Some("syncing is paused"),
        Phase::Unreachable => Some("the cluster does not answer"),
        _ if !target.is_known => Some("the inventory has not been read"),
        _ => None,
    }
}

fn drift(events: &[DriftEvent], why_unwatched: Option<&str>, now: Timestamp) -> Markup {
    let rows = events.iter().map(|DriftEvent { at, drift }| {
        let outcome = match drift.state {
            DriftState::Repaired => parts::pill("Repaired", Tone::Good),
            DriftState::Reported => parts::pill("Not repaired", Tone::Warning),
            DriftState::Fight => parts::pill("Keeps coming back", Tone::Bad),
            DriftState::NotReproducible => parts::pill("Cannot be repaired", Tone::Warning),
        };
        html! {
            td { (parts::ago(Some(*at), now)) }
            td { (drift.key) }
            td { @if let Some(manager) = &drift.manager { (manager) } @else { span.muted { "unknown" } } }
            td { (outcome) }
            td.text {
                @if drift.deleted { "the object was deleted" }
                @for field in &drift.fields { code { (field) } " " }
            }
        }
    });
    let if_none = "No change by anyone else has been seen since the daemon started.";
    let unwatched =
        html! { @if let Some(why) = why_unwatched { span.muted { "Not being watched: " (why) } } };
    let table = parts::table(
        &["When", "Object", "Changed by", "Outcome", "Fields"],
        rows,
        if_none,
    );
    parts::card("Recent drift", &unwatched, &table)
}

fn health(member: &Member) -> (Tone, &'static str, &str) {
    let tone = match &member.health {
        Health::Failed(_) => Tone::Bad,
        Health::Unknown(_) => Tone::Warning,
        Health::Progressing(_) | Health::NoStatus(_) => Tone::Busy,
        Health::Ready => Tone::Good,
    };
    (
        tone,
        member.health.as_str(),
        member.health.why().unwrap_or_default(),
    )
}

fn objects(target: &TargetView, query: &PageQuery) -> Markup {
    let (members, words) = (&target.members, query.words());
    let passes = |member: &&Member| {
        let key = &member.key;
        words.are_all_in([
            &key.to_string(),
            key.name.as_str(),
            &key.kind.kind,
            health(member).1,
        ])
    };
    let mut passing: Vec<_> = members.iter().filter(passes).collect();
    passing.sort_by_key(|member| health(member).0);
    let (shown, pages) = query.rows(&passing, OBJECTS, "objects");
    let rows = shown.iter().map(|member| {
        let ((tone, word, why), key) = (health(member), &member.key);
        html! {
            td { (parts::pill(word, tone)) }
            td title=(key.kind) { (key.kind.kind) }
            td { (key.namespace.as_deref().unwrap_or_default()) }
            th scope="row" { (key.name) }
            td.text { (why) }
            td.muted { (member.rule) }
        }
    });
    let if_none = if !target.is_known {
        "What runs here is unknown until the inventory has been read."
    } else if members.is_empty() {
        "Nothing has been applied here yet."
    } else {
        "No object matches."
    };
    let table = parts::table(
        &["Health", "Kind", "Namespace", "Name", "Why", "Rule"],
        rows,
        if_none,
    );
    parts::card(
        "Objects",
        &html! { (pages) (query.filter("Filter by kind, name or health")) },
        &table,
    )
}
