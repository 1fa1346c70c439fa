//! A set's plans, and how their last runs went.

use lockstep_api::{Label, PlanStatus, RootSyncSet, When};
use lockstep_model::StepState;
use lockstep_status::explain::Tone;
use maud::{Markup, html};

use super::{buttons::Offer, parts, visit::Visit};

/// How many of the clusters on which a run went alike are named.
const NAMED: usize = 3;

/// `runs` may also hold those of a chart's hooks, which no spec declares.
pub(super) fn card(visit: &Visit, set: &RootSyncSet, runs: &[PlanStatus], may_act: bool) -> Markup {
    let plans = &set.spec.plans;
    let when = |name: &str| {
        let plan = plans.iter().find(|plan| *plan.name == *name);
        plan.map(|plan| format!("{:?}", plan.when))
            .unwrap_or_default()
    };
    let idle = plans
        .iter()
        .filter(|plan| runs.iter().all(|run| run.name != *plan.name));
    let idle = idle.map(|plan| {
        html! {
            th scope="row" { (plan.name) }
            td { (when(&plan.name)) }
            td.muted { "Has not run" }
            td {}
        }
    });
    let ran = runs.iter().map(|run| {
        html! {
            th scope="row" { (run.name) }
            td { (when(&run.name)) }
            td { (parts::pill(&run.state.to_string(), tone(run.state))) }
            td.text { (details(run)) }
        }
    });
    let if_none =
        "The set has no plans. A plan is a backup, a migration or a restart, kept in the source.";
    let table = parts::table(
        &["Plan", "When", "Last run", "Details"],
        ran.chain(idle),
        if_none,
    );
    let runnable = plans
        .iter()
        .filter(|it| may_act && it.when != When::Cleanup);
    let run = |plan: &Label| {
        Offer::Trigger { plan: plan.clone() }.link(visit, &set.key(), &format!("Run {plan}…"))
    };
    parts::card(
        "Plans",
        &html! { @for plan in runnable { (run(&plan.name)) } },
        &table,
    )
}

fn tone(state: StepState) -> Tone {
    match state {
        StepState::Pending => Tone::Waiting,
        StepState::Running => Tone::Busy,
        StepState::Succeeded => Tone::Good,
        StepState::Failed => Tone::Bad,
    }
}

fn details(run: &PlanStatus) -> Markup {
    let named = &run.clusters[..run.clusters.len().min(NAMED)];
    html! {
        p { "On " (named.join(", ")) @if run.total > named.len() { " and " (run.total - named.len()) " more" } }
        @for step in &run.steps {
            p { code { (step.phase) "/" (step.step) } " " span.step.(parts::class(tone(step.state))) { (step.state) } }
        }
        @if let Some(message) = &run.message { p.muted { (message) } }
    }
}
