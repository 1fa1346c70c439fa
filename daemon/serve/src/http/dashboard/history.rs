//! A set's past: its releases, and what people have done to it.

use lockstep_api::{PastAction, PastReleaseOutcome, SetView};
use lockstep_status::{
    explain::{self, Tone},
    inspection::DiffRequest,
};
use maud::{Markup, html};

use super::{buttons::Offer, parts, visit::Visit};

pub(super) fn releases(visit: &Visit, view: &SetView) -> Markup {
    let wanted = view.release.as_ref();
    let rows = view.history.iter().enumerate().map(|(index, past)| {
        let tone = match past.outcome {
            PastReleaseOutcome::Healthy => Tone::Good,
            PastReleaseOutcome::Applying | PastReleaseOutcome::Applied => Tone::Busy,
            PastReleaseOutcome::Failed | PastReleaseOutcome::RolledBack => Tone::Bad,
        };
        let release = past.release.clone();
        let changes = view.history.get(index + 1).map(|before| DiffRequest {
            from: Some(before.release.clone()),
            release: Some(release.clone()),
            ..DiffRequest::default()
        });
        html! {
            td { (parts::id(Some(&past.release))) }
            td { (parts::id(Some(&past.revision))) " " (past.version.as_deref().unwrap_or_default()) " " (parts::images(&past.images)) }
            td { (parts::pill(&past.outcome.to_string(), tone)) }
            td { (explain::counted(past.total, "cluster")) }
            td { (parts::ago(Some(past.start_time), visit.now)) }
            td.links {
                @if let Some(changes) = changes { (visit.diff_link(&view.key, &changes, "Changes")) }
                @if wanted != Some(&release) { (Offer::RollBack { release }.link(visit, &view.key, "Roll back…")) }
            }
        }
    });
    let headings = ["Release", "Revision", "Outcome", "Clusters", "Started", ""];
    let table = parts::table(&headings, rows, "No release has reached a cluster yet.");
    parts::card("History", &comparison(visit, view), &table)
}

/// Leads to the diff between any two.
fn comparison(visit: &Visit, view: &SetView) -> Markup {
    let choice = |name: &str, label: &str, chosen: usize| {
        html! { label { (label) select name=(name) {
            @for (index, past) in view.history.iter().enumerate() { option selected[index == chosen] { (past.release) } }
        } } }
    };
    html! { @if view.history.len() > 2 {
        form.actions action={ (visit.set_address(&view.key)) "/diff" } {
            (choice("from", "From", 1)) (choice("release", "to", 0)) button { "Compare" }
        }
    } }
}

pub(super) fn actions(visit: &Visit, actions: &[PastAction]) -> Markup {
    let rows = actions.iter().map(|it| {
        html! { td { (parts::ago(Some(it.time), visit.now)) } th scope="row" { (it.user) } td.text { (it.action) } }
    });
    let table = parts::table(
        &["When", "Who", "What"],
        rows,
        "Nobody has used a command or a button on this set.",
    );
    parts::card("Actions", &html! {}, &table)
}
