//! A target's page: its errors, its drift and its objects.

use axum::extract::Path;
use jiff::Timestamp;
use lockstep_api::{DriftEvent, NamespacedName, Phase, SetView, TargetView};
use lockstep_model::{CheckRun, DriftMode, DriftState, Health, Member};
use lockstep_status::{
    explain::{Advice, Tone},
    inspection::DiffRequest,
};
use maud::{Markup, html};

use super::{
    buttons,
    frame::{Page, Refusal},
    parts,
    query::{PageQuery, Parsed},
    visit::Visit,
    workload,
};

const OBJECTS: usize = 100;
const MESSAGES: usize = 50;

pub(super) async fn page(
    visit: Visit,
    Path((namespace, name, cluster)): Path<(String, String, String)>,
    Parsed(query): Parsed<PageQuery>,
) -> Result<Page, Refusal> {
    let set = visit.set(&NamespacedName::new(namespace, name)).await?;
    let target = set.targets.iter().find(|it| it.cluster.name == cluster);
    let target = target.ok_or_else(|| {
        Refusal::missing(format!(
            "There is no set {} on a cluster {cluster}.",
            set.key
        ))
    })?;
    let page = visit.page_of(
        &set.key,
        format!("{} on {cluster}", set.key.name),
        render(&visit, &set, target, &query),
    );
    Ok(page.under(cluster, visit.target_address(&set.key, &target.cluster)))
}

fn render(visit: &Visit, set: &SetView, target: &TargetView, query: &PageQuery) -> Markup {
    let (cluster, now) = (&target.cluster, visit.now);
    let diff = |running, label| {
        let cluster = Some(cluster.name.clone());
        visit.diff_link(
            &set.key,
            &DiffRequest {
                running,
                cluster,
                ..DiffRequest::default()
            },
            label,
        )
    };
    let lasting = |since| parts::lasting(since, target.has_exact_ages, now);
    let known =
        |fact: Markup| html! { @if target.is_known { (fact) } @else { span.muted { "unknown" } } };
    html! {
        div.title {
            div {
                h1 { (parts::name(&set.key)) span.muted { " on " } (cluster.name) " " (parts::phase_pill(target.phase)) }
                p.muted { (target.phase) " for " (lasting(target.since)) }
            }
            div.actions {
                @if !target.drift.is_empty() { (diff(true, "See the drift")) }
                (diff(false, "Compare with the newest release"))
            }
        }
        @if target.phase != Phase::Ready { (advice(visit, set, target)) }
        @if let Some(hold) = &target.hold { (buttons::held_prune(visit, &set.key, cluster, hold)) }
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
        (objects(visit, &set.key, target, query))
    }
}

fn advice(visit: &Visit, set: &SetView, target: &TargetView) -> Markup {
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
        @if let Some(command) = command { (visit.command(&command)) }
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

fn objects(visit: &Visit, set: &NamespacedName, target: &TargetView, query: &PageQuery) -> Markup {
    let (members, words) = (&target.members, query.words());
    let passes = |member: &&Member| {
        let key = &member.key;
        words.is_empty()
            || words.are_all_in([
                &key.to_string(),
                key.name.as_str(),
                &key.kind.kind,
                member.health.as_str(),
            ])
    };
    let mut passing: Vec<_> = members.iter().filter(passes).collect();
    passing.sort_by_key(|member| parts::health_tone(&member.health));
    let (shown, pages) = query.rows(&passing, OBJECTS, "objects");
    let rows = shown.iter().map(|member| {
        let Member { key, health, .. } = member;
        html! {
            td { (parts::health_pill(health)) }
            td title=(key.kind) { (key.kind.kind) }
            td { (key.namespace.as_deref().unwrap_or_default()) }
            th scope="row" { @if *health == Health::Ready { (key.name) } @else { a href=(workload::address(visit, set, target, key)) { (key.name) } } }
            td.text { (health.why().unwrap_or_default()) }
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
