//! A target's page: its errors, its drift and its objects.

use jiff::Timestamp;
use lockstep_api::{DriftEvent, Phase, SetView, TargetView};
use lockstep_model::{CheckRun, DriftState, Health, Member};
use lockstep_status::explain::{Advice, Tone};
use maud::{Markup, html};

use super::{frame::Page, parts, query::PageQuery};

const OBJECTS: usize = 100;
const MESSAGES: usize = 50;

pub(super) fn page(set: &SetView, target: &TargetView, query: &PageQuery, now: Timestamp) -> Page {
    let cluster = &target.cluster;
    let content = html! {
        div.title { div {
            h1 { (parts::name(&set.key)) span.muted { " on " } (cluster.name) " " (parts::phase_pill(target.phase)) }
            p.muted { (target.phase) " for " (parts::age(target.since, now)) }
        } }
        @if target.phase != Phase::Ready { (advice(set, target)) }
        @if let Some(hold) = &target.hold { (parts::held_prune(&set.key, cluster, hold)) }
        section.card { dl {
            div { dt { "Runs revision" } dd { (parts::id(target.revision.as_deref())) } }
            div { dt { "Runs release" } dd { (parts::id(target.release.as_deref())) } }
            div { dt { "Wanted release" } dd { (parts::id(set.release_of(target))) } }
            div { dt { "Synced" } dd { (parts::ago(target.last_sync, now)) } }
            @if let Some(since) = target.behind_since { div { dt { "Behind for" } dd { (parts::age(since, now)) } } }
        } }
        (checks(&target.checks))
        (messages("Errors", &target.errors))
        (messages("Warnings", &[&*target.notices, &*target.warnings].concat()))
        (drift(&target.recent_drift, now))
        (objects(&target.members, query))
    };
    Page::new(format!("{} on {}", set.key.name, cluster.name), content)
        .under(set.key.to_string(), parts::set_address(&set.key))
        .under(&cluster.name, parts::target_address(&set.key, cluster))
}

fn advice(set: &SetView, target: &TargetView) -> Markup {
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
        @if let Some(command) = command { (parts::command(&command)) }
    };
    parts::banner(Tone::of(target.phase), title, &body)
}

fn checks(runs: &[CheckRun]) -> Markup {
    let rows = runs.iter().map(|run| {
        html! {
            th scope="row" { (run.name) }
            td { (parts::pill(&format!("{:?}", run.state), Tone::of_check(run.state))) }
            td { (run.failures) }
            td.text { (run.message) }
        }
    });
    let table = parts::table(&["Check", "State", "Failures", "Last measured"], rows, "");
    html! { @if !runs.is_empty() { (parts::card("Checks", &html! {}, &table)) } }
}

fn messages(title: &str, messages: &[String]) -> Markup {
    let more = html! {
        @if messages.len() > MESSAGES { span.muted { "the first " (MESSAGES) " of " (messages.len()) } }
    };
    let list = html! { ul.messages { @for message in messages.iter().take(MESSAGES) { li.text { (message) } } } };
    html! { @if !messages.is_empty() { (parts::card(title, &more, &list)) } }
}

fn drift(events: &[DriftEvent], now: Timestamp) -> Markup {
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
    let if_none = "Nobody has changed these objects since the daemon started.";
    let table = parts::table(
        &["When", "Object", "Changed by", "Outcome", "Fields"],
        rows,
        if_none,
    );
    parts::card("Recent drift", &html! {}, &table)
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

fn objects(members: &[Member], query: &PageQuery) -> Markup {
    let words = query.words();
    let passes = |member: &&Member| words.are_all_in([&member.key.to_string(), health(member).1]);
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
    let if_none = if members.is_empty() {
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
