//! What lies behind an object that is not ready: its pods, its events and its log.

use axum::extract::Path;
use lockstep_api::{NamespacedName, TargetView};
use lockstep_model::ObjectKey;
use lockstep_status::{
    explain::Tone,
    inspection::{WorkloadRequest, WorkloadView},
};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::{
    frame::{Page, Refusal},
    parts,
    query::Parsed,
    visit::Visit,
};
use crate::http::{rights::Right, site::Denial};

#[derive(Serialize, Deserialize)]
pub(super) struct Member {
    key: String,
}

pub(super) fn address(
    visit: &Visit,
    set: &NamespacedName,
    target: &TargetView,
    key: &ObjectKey,
) -> String {
    let page = format!("clusters/{}/object", target.cluster.name);
    visit.address_below(
        set,
        &page,
        &Member {
            key: key.to_string(),
        },
    )
}

pub(super) async fn page(
    visit: Visit,
    Path((namespace, name, cluster)): Path<(String, String, String)>,
    Parsed(Member { key }): Parsed<Member>,
) -> Result<Page, Refusal> {
    let set = visit.set(&NamespacedName::new(namespace, name)).await?;
    let mut targets = set.targets.iter().filter(|it| it.cluster.name == cluster);
    let found = targets.find_map(|target| {
        Some((
            target,
            target.members.iter().find(|it| it.key.to_string() == key)?,
        ))
    });
    let (target, member) =
        found.ok_or_else(|| Refusal::missing(format!("The set has no {key} on {cluster}.")))?;
    let request = WorkloadRequest {
        cluster: target.cluster.clone(),
        key: member.key.clone(),
        with_log: visit.may(Right::ReadLogs(&set.key)).await,
    };
    let found = visit
        .app
        .backend()?
        .inspector
        .workload(&set.key, &request)
        .await
        .map_err(Denial::Failed)?;
    let content = html! {
        div.title { div {
            h1 { (key) " " (parts::health_pill(&member.health)) }
            p.muted { "On " (cluster) ", as of " time { (visit.now.strftime("%H:%M:%S UTC")) } }
        } }
        (render(&found, request.with_log))
    };
    let page = visit.page_of(&set.key, &member.key.name, content);
    Ok(page
        .under(cluster, visit.target_address(&set.key, &target.cluster))
        .without_refresh())
}

fn render(found: &WorkloadView, may_read_log: bool) -> Markup {
    let pods = found.pods.iter().map(|(name, health)| {
        html! { td { (parts::health_pill(health)) } th scope="row" { (name) } td.text { (health.why().unwrap_or_default()) } }
    });
    // What could not be read must not pass for absent.
    let none = |text| {
        if found.gap.is_some() {
            "Unknown."
        } else {
            text
        }
    };
    let events = html! {
        @if found.events.is_empty() { p.none { (none("There has been none in the last hour.")) } }
        ul.messages { @for event in found.events.iter().rev() { li.text { (event) } } }
    };
    let (source, log) = match &found.log {
        Some((source, lines)) => (
            &**source,
            html! { pre.lines { @for line in lines { span { (line) } } } },
        ),
        None if may_read_log => (
            "",
            html! { p.none { (none("No failing container has written anything.")) } },
        ),
        None => (
            "",
            html! { p.none { "Logs need a right of their own, which you do not have." } },
        ),
    };
    html! {
        @if let Some(why) = &found.gap { (parts::banner(Tone::Warning, "Not all could be read", &html! { p.text { (why) } })) }
        (parts::card("Pods", &html! {}, &parts::table(&["Health", "Pod", "Why"], pods, none("It has none."))))
        (parts::card("Last warnings", &html! {}, &events))
        (parts::card("End of the log", &html! { code.muted { (source) } }, &log))
    }
}
