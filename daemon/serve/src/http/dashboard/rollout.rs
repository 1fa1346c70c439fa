//! The picture of a set's waves, and where its commits are in them.

use std::sync::Arc;

use lockstep_api::{SetView, TargetView, WaveState, WaveView};
use lockstep_model::CheckState;
use lockstep_status::explain::{self, Tone};
use maud::{Markup, html};

use super::{buttons::Offer, parts, visit::Visit};

/// How many of a wave's clusters get a square of their own, the most pressing first.
const SQUARES: usize = 24;

pub(super) fn waves(visit: &Visit, view: &SetView) -> Markup {
    let waves = &view.rollout.waves;
    let waiting = waves
        .iter()
        .filter(|wave| wave.state == WaveState::NeedsApproval);
    let body = html! {
        @if waves.is_empty() {
            div.padded {
                (parts::bar(view.targets.iter().map(Arc::as_ref)))
                p.muted { "Every cluster takes a release at once. " code { "spec.rollout.waves" } " sends it to a canary first." }
            }
        } @else {
            ol.waves { @for it in waves { (wave(visit, view, it)) } }
        }
        @for (wave, release) in waiting.filter_map(|it| Some((&it.name, it.release.as_ref()?))) {
            div.padded { div.actions {
                @if let (Ok(wave), Ok(release)) = (wave.parse(), release.parse()) {
                    (Offer::Approve { wave, release }.main_link(visit, &view.key, "See the diff and approve…"))
                }
                (visit.command(&explain::approve_wave(&view.key, wave, release)))
            } }
        }
    };
    let halted = html! { @if view.rollout.halted.is_some() { (parts::pill("Halted", Tone::Bad)) } };
    parts::card("Rollout", &halted, &body)
}

fn wave(visit: &Visit, view: &SetView, wave: &WaveView) -> Markup {
    let (word, tone) = match wave.state {
        WaveState::Waiting => ("Waiting".to_owned(), Tone::Waiting),
        WaveState::NeedsApproval => ("Needs approval".to_owned(), Tone::Warning),
        WaveState::Rolling => ("Rolling".to_owned(), Tone::Busy),
        WaveState::Soaking { until } => (
            format!("Soaking, {} left", explain::age(visit.now, until)),
            Tone::Busy,
        ),
        WaveState::Checking => ("Checking".to_owned(), Tone::Busy),
        WaveState::Passed => ("Passed".to_owned(), Tone::Good),
        WaveState::Failed => ("Failed".to_owned(), Tone::Bad),
    };
    let targets = wave
        .clusters
        .iter()
        .filter_map(|cluster| view.target(cluster));
    let mut targets: Vec<&TargetView> = targets.map(Arc::as_ref).collect();
    targets.sort_by_key(|target| Tone::of(target.phase));
    html! {
        li.wave.(parts::class(tone)) {
            div.heading { strong { (wave.name) } (parts::pill(&word, tone)) }
            (parts::bar(targets.iter().copied()))
            span.muted { (wave.ready) " of " (wave.clusters.len()) " ready at " (parts::id(wave.release.as_deref())) }
            @for check in wave.checks(&view.targets) {
                p.text {
                    (parts::pill(&format!("{}: {:?}", check.name, check.state), Tone::of_check(check.state)))
                    " " (check.message) span.muted { " on " (check.cluster) }
                    @if let Some(offer) = overrule(wave, &check.name).filter(|_| check.state >= CheckState::Inconclusive) {
                        " " (offer.link(visit, &view.key, "Go on without it…"))
                    }
                }
            }
            div.squares {
                @for target in targets.iter().take(SQUARES) {
                    @let label = format!("{}: {}", target.cluster.name, target.phase);
                    a.cell.(parts::class(Tone::of(target.phase))) href=(visit.target_address(&view.key, &target.cluster))
                        tabindex="-1" title=(label) aria-label=(label) { i { (parts::glyph(target.phase)) } }
                }
                @if targets.len() > SQUARES { span.muted { "+" (targets.len() - SQUARES) } }
            }
        }
    }
}

fn overrule(wave: &WaveView, check: &str) -> Option<Offer> {
    Some(Offer::Overrule {
        wave: wave.name.parse().ok()?,
        check: check.parse().ok()?,
        release: wave.release.as_ref()?.parse().ok()?,
    })
}

/// Where each of the last commits is.
pub(super) fn releases(view: &SetView) -> Markup {
    let rows = view.rollout.releases.iter().map(|release| {
        let release = release.status();
        let (place, tone) = explain::whereabouts(&release);
        html! {
            td { (parts::id(Some(&release.revision))) }
            td.text { (release.subject.as_deref().unwrap_or_default()) " " (parts::images(&release.images)) }
            td { (parts::id(Some(&release.release))) }
            td { (parts::pill(&place, tone)) }
        }
    });
    let table = parts::table(&["Revision", "What", "Release", "Where"], rows, "");
    html! { @if !view.rollout.releases.is_empty() { (parts::card("Commits", &html! {}, &table)) } }
}

/// What the set can take from the one that it follows.
pub(super) fn promotable(visit: &Visit, view: &SetView) -> Markup {
    let rows = view.promotable.iter().map(|it| {
        let (release, revision) = (it.release.clone(), it.revision.clone());
        html! {
            td { (parts::id(Some(&it.release))) }
            td { (parts::id(Some(&it.revision))) " " (parts::images(&it.images)) }
            td { (parts::ago(Some(it.time), visit.now)) }
            td { (Offer::Promote { release, revision }.link(visit, &view.key, "Promote…")) }
        }
    });
    html! {
        @if let Some(newest) = view.promotable.first() {
            (parts::card("Ready for promotion", &html! {}, &html! {
                (parts::table(&["Release", "Revision", "Seen", ""], rows, ""))
                div.padded { (visit.command(&explain::promote(&view.key, newest))) }
            }))
        }
    }
}
