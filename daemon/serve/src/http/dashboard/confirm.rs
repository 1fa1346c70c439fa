//! The page before an action: exactly what it would do, and its button. It stays as it was first shown.

use axum::extract::Path;
use futures::future::OptionFuture;
use lockstep_api::{NamespacedName, SetView, StepAction};
use lockstep_model::listed;
use lockstep_specs::action::Action;
use lockstep_status::{
    explain::{self, Tone, counted, short_revision},
    inspection::DiffRequest,
};
use maud::{Markup, html};

use super::{
    buttons::{self, Offer},
    diff,
    frame::{Page, Refusal},
    parts,
    query::Parsed,
    visit::Visit,
};
use crate::http::rights::Right;

/// An offer in words.
struct Proposal {
    title: String,
    /// The word on its button.
    verb: &'static str,
    details: Markup,
    diff: Option<DiffRequest>,
}

pub(super) async fn page(
    visit: Visit,
    Path(key): Path<NamespacedName>,
    Parsed(offer): Parsed<Offer>,
) -> Result<Page, Refusal> {
    let view = visit.set(&key).await?;
    let Proposal {
        title,
        verb,
        details,
        diff,
    } = propose(&visit, &view, &offer)?;
    let diff = OptionFuture::from(diff.as_ref().map(|it| diff::section(&visit, &view, it))).await;
    let controls = html! {
        @if offer.deletes(&view) {
            label { span { "Type " code { (key.name) } " to confirm" } input #name name="name" required autocomplete="off" autocapitalize="off"; }
            button.danger { (verb) }
        } @else {
            button.primary { (verb) }
        }
    };
    let obstacle = obstacle(&visit, &view, &offer).await;
    let content = html! {
        div.title { div { h1 { (title) } p.muted { "In set " (parts::name(&key)) } } }
        (details)
        (diff.unwrap_or_default())
        @if let Some(why) = obstacle { p.muted { (why) } } @else { (offer.form(&visit, &view, &controls)) }
    };
    Ok(visit.page_of(&key, title, content).without_refresh())
}

/// Why this viewer gets no button.
async fn obstacle(visit: &Visit, view: &SetView, offer: &Offer) -> Option<String> {
    let may_act = visit.may(Right::Act(&view.key)).await;
    let Some(person) = visit.viewer.person().filter(|_| may_act) else {
        return Some(
            "The button is for those who have signed in with an account that may change the set."
                .to_owned(),
        );
    };
    let (Offer::Approve { wave, .. } | Offer::Overrule { wave, .. }) = offer else {
        return None;
    };
    let wave = view.set.as_ref()?.spec.rollout.wave(wave)?;
    (!wave.is_open_to(person)).then(|| {
        format!(
            "Only members of {} may approve this wave.",
            listed(&wave.approvers)
        )
    })
}

fn propose(visit: &Visit, view: &SetView, offer: &Offer) -> Result<Proposal, Refusal> {
    let proposal = |title: String, verb, details, diff| Proposal {
        title,
        verb,
        details,
        diff,
    };
    let of = |release: Option<&str>, wave: Option<&str>| {
        Some(DiffRequest {
            release: release.map(str::to_owned),
            wave: wave.map(str::to_owned),
            ..DiffRequest::default()
        })
    };
    Ok(match offer {
        Offer::Approve { wave, release } => proposal(
            format!("Let release {release} into wave {wave}"),
            "Approve",
            visit.command(&explain::approve_wave(&view.key, wave, release)),
            of(Some(release), Some(wave)),
        ),
        Offer::Overrule {
            wave,
            check,
            release,
        } => proposal(
            format!("Let release {release} pass wave {wave} without the check {check}"),
            "Go on without the check",
            html! {},
            None,
        ),
        Offer::Prune { id } => proposal(
            "Approve the held deletions".to_owned(),
            "Delete",
            deletions(view, id)?,
            None,
        ),
        Offer::RollBack { release } => proposal(
            format!("Roll back to release {release}"),
            "Roll back",
            html! { p { "The set stays at it until the pin is removed. Clusters on which it was healthy get it at once, and others by waves." } },
            of(Some(release), None),
        ),
        Offer::Unpin => proposal(
            "Remove the pin".to_owned(),
            "Follow the source again",
            html! { p { "The set then takes the newest revision of its source, " (parts::id(view.source.polled.as_deref())) ", through its waves." } },
            view.source.polled.is_some().then(|| DiffRequest {
                revision: view.source.polled.clone(),
                ..DiffRequest::default()
            }),
        ),
        Offer::Promote { release, revision } => proposal(
            format!("Promote release {release}, at {}", short_revision(revision)),
            "Promote",
            promotion(&offer.action(view)?),
            Some(DiffRequest {
                promotable: Some(format!("{release}@{revision}")),
                ..DiffRequest::default()
            }),
        ),
        Offer::Trigger { plan } => proposal(
            format!("Run the plan {plan}"),
            "Run",
            steps(view, plan)?,
            None,
        ),
        Offer::Pause => proposal("Pause the set".to_owned(), "Pause", html! {}, None),
        Offer::Resume => proposal(
            "Resume the set".to_owned(),
            "Resume",
            html! {},
            of(None, None),
        ),
        Offer::Sync => proposal("Fetch and retry now".to_owned(), "Sync", html! {}, None),
    })
}

/// All that the approval `id` would delete.
fn deletions(view: &SetView, id: &str) -> Result<Markup, Refusal> {
    let holds = view
        .targets
        .iter()
        .filter_map(|it| Some((&it.cluster, it.hold.as_ref()?)));
    let holds: Vec<_> = holds.filter(|(_, hold)| hold.id == id).collect();
    if holds.is_empty() {
        return Err(Refusal::missing("These deletions are not held any more."));
    }
    Ok(html! { @for (cluster, hold) in holds {
        (parts::banner(Tone::Bad, &format!("To be deleted on {}", cluster.name), &buttons::held_objects(hold, usize::MAX)))
    } })
}

fn promotion(action: &Action) -> Markup {
    html! { @if let Action::Promote(it) = action { section.card { dl {
        div.wide { dt { "Revision" } dd { code { (it.revision) } " " (it.version.as_deref().unwrap_or_default()) } }
        @for image in &it.images { div.wide { dt { "Image" } dd { code { (image) } } } }
    } } } }
}

fn steps(view: &SetView, name: &str) -> Result<Markup, Refusal> {
    let mut plans = view.set.iter().flat_map(|it| &it.spec.plans);
    let plan = plans
        .find(|it| *it.name == *name)
        .ok_or_else(|| Refusal::missing("The set has no such plan."))?;
    let steps = plan
        .phases
        .iter()
        .flat_map(|phase| phase.steps.iter().map(move |step| (phase, step)));
    let rows = steps.map(|(phase, step)| {
        let verb = if step.action == StepAction::Delete { "Deletes " } else { "Applies " };
        html! { th scope="row" { (phase.name) "/" (step.name) } td.text { (verb) code { (step.path) } } }
    });
    let clusters: Vec<_> = view
        .targets
        .iter()
        .filter(|it| !it.leaving)
        .map(|it| &it.cluster.name)
        .collect();
    Ok(html! {
        p { "It runs once on " (counted(clusters.len(), "cluster")) ": " (listed(&clusters)) "." }
        (parts::card("Steps", &html! {}, &parts::table(&["Step", "What"], rows, "")))
    })
}
