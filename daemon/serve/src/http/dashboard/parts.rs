//! The small pieces that pages are made of.

use jiff::Timestamp;
use lockstep_api::{ClusterView, NamespacedName, Phase, TargetView};
use lockstep_model::{Health, ResolvedImage};
use lockstep_status::explain::{self, Tone};
use maud::{Markup, html};

/// Every phase, the most pressing first.
pub(super) const PHASES: [Phase; 8] = [
    Phase::Failed,
    Phase::Unreachable,
    Phase::Applying,
    Phase::Applied,
    Phase::Pending,
    Phase::Held,
    Phase::Paused,
    Phase::Ready,
];

/// Where `phase` is in [`PHASES`].
pub(super) fn position(phase: Phase) -> usize {
    PHASES
        .iter()
        .position(|it| *it == phase)
        .unwrap_or_default()
}

/// The class that colours something.
pub(super) fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Bad => "bad",
        Tone::Warning => "warning",
        Tone::Busy => "busy",
        Tone::Waiting => "waiting",
        Tone::Good => "good",
    }
}

/// A shape for each phase, so that none is told by its colour alone.
pub(super) fn glyph(phase: Phase) -> &'static str {
    match phase {
        Phase::Failed => "✕",
        Phase::Unreachable => "?",
        Phase::Applying => "↻",
        Phase::Applied => "◔",
        Phase::Pending => "…",
        Phase::Held => "◇",
        Phase::Paused => "‖",
        Phase::Ready => "✓",
    }
}

/// How pressing a target is. One that is ready may still hold a prune, or have drifted.
pub(super) fn tone(target: &TargetView) -> Tone {
    let is_flagged = target.hold.is_some() || !target.drift.is_empty();
    Tone::of(target.phase).min(if is_flagged {
        Tone::Warning
    } else {
        Tone::Good
    })
}

pub(super) fn pill(word: &str, tone: Tone) -> Markup {
    html! { span.pill.(class(tone)) { (word) } }
}

pub(super) fn health_tone(health: &Health) -> Tone {
    match health {
        Health::Failed(_) => Tone::Bad,
        Health::Unknown(_) => Tone::Warning,
        Health::Progressing(_) | Health::NoStatus(_) => Tone::Busy,
        Health::Ready => Tone::Good,
    }
}

pub(super) fn health_pill(health: &Health) -> Markup {
    pill(health.as_str(), health_tone(health))
}

pub(super) fn phase_pill(phase: Phase) -> Markup {
    pill(phase.as_str(), Tone::of(phase))
}

/// A name, after its namespace unless that is `default`.
pub(super) fn name(key: &NamespacedName) -> Markup {
    html! {
        @if key.namespace != "default" { span.muted { (key.namespace) "/" } }
        (key.name)
    }
}

/// The time since `moment`, which itself is in the tooltip.
pub(super) fn age(moment: Timestamp, now: Timestamp) -> Markup {
    let exact = format!("{moment:.0}");
    html! { time datetime=(exact) title=(exact) { (explain::age(moment, now)) } }
}

/// How long a state has lasted, or has lasted at least where its start was not seen.
pub(super) fn lasting(since: Timestamp, is_exact: bool, now: Timestamp) -> Markup {
    html! { @if !is_exact { "at least " } (age(since, now)) }
}

/// Since when a target has lacked the wanted release, where both that and its own are known.
pub(super) fn behind_since(target: &TargetView) -> Option<Timestamp> {
    let is_down = target
        .problem
        .as_ref()
        .is_some_and(|it| it.reason.is_outage());
    target.behind_since.filter(|_| target.is_known && !is_down)
}

/// A cluster's labels, as the filter takes them.
pub(super) fn labels(view: &ClusterView) -> impl Iterator<Item = String> {
    let labels = view.cluster.metadata.labels.iter();
    labels.map(|(key, value)| format!("{key}={value}"))
}

pub(super) fn ago(moment: Option<Timestamp>, now: Timestamp) -> Markup {
    html! { @if let Some(moment) = moment { (age(moment, now)) " ago" } @else { span.muted { "never" } } }
}

/// A revision or a release id, shortened.
pub(super) fn id(id: Option<&str>) -> Markup {
    html! {
        @if let Some(id) = id { code title=(id) { (explain::short_revision(id)) } } @else { span.muted { "none" } }
    }
}

/// A release's images, shortened.
pub(super) fn images(images: &[ResolvedImage]) -> Markup {
    html! { @for image in images { code title=(image) { (explain::short_image(image)) } " " } }
}

/// A bar with a share for each phase. It is SVG because the page's policy allows no inline style.
pub(super) fn bar<'a>(targets: impl Iterator<Item = &'a TargetView>) -> Markup {
    let (mut counts, mut total) = ([0; PHASES.len()], 0);
    targets.for_each(|target| counts[position(target.phase)] += 1);
    let shares = PHASES.map(|phase| {
        let count = counts[position(phase)];
        total += count;
        (phase, total, count)
    });
    html! {
        svg.bar viewBox={ "0 0 " (total.max(1)) " 1" } preserveAspectRatio="none" aria-hidden="true" {
            @for (phase, end, count) in shares.into_iter().filter(|(_, _, count)| *count > 0) {
                rect.(class(Tone::of(phase))) x=(total - end) width=(count) height="1" {}
            }
        }
    }
}

/// Something that the reader should see first.
pub(super) fn banner(tone: Tone, title: &str, body: &Markup) -> Markup {
    html! { section.banner.(class(tone)) { h2 { (title) } (body) } }
}

/// What stands where there is nothing to show.
pub(super) fn empty(title: &str, advice: &Markup) -> Markup {
    html! { section.card.empty { h2 { (title) } (advice) } }
}

/// A titled box, with `tools` beside the title.
pub(super) fn card(title: &str, tools: &Markup, body: &Markup) -> Markup {
    html! { section.card { header { h2 { (title) } (tools) } (body) } }
}

/// A table whose rows wrap on a narrow screen, or the words `if_none` without rows.
pub(super) fn table(
    headings: &[&str],
    rows: impl Iterator<Item = Markup>,
    if_none: &str,
) -> Markup {
    let mut rows = rows.peekable();
    html! {
        @if rows.peek().is_none() {
            p.none { (if_none) }
        } @else {
            div.scroll {
                table.list {
                    thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
                    tbody { @for row in rows { tr { (row) } } }
                }
            }
        }
    }
}
