//! The generators, on the first page.

use std::sync::Arc;

use lockstep_api::{NamespacedName, SetGeneratorStatus};
use lockstep_status::explain::{Tone, clipped};
use maud::{Markup, html};

use super::parts;

/// Those that are not ready come first.
const SHOWN: usize = 50;

pub(super) fn card(mut generators: Vec<(NamespacedName, Arc<SetGeneratorStatus>)>) -> Markup {
    generators.sort_by_key(|(_, it)| it.is_ready());
    let rows = generators.iter().take(SHOWN).map(|(key, it)| row(key, it));
    let more = html! { @if generators.len() > SHOWN { span.muted { "the first " (SHOWN) " of " (generators.len()) } } };
    let table = parts::table(&["Generator", "Status", "Sets", "Details"], rows, "");
    html! { @if !generators.is_empty() { (parts::card("Generators", &more, &table)) } }
}

fn row(key: &NamespacedName, status: &SetGeneratorStatus) -> Markup {
    let (reason, message) = status.why();
    html! {
        th scope="row" { (parts::name(key)) }
        td { (parts::pill(reason, Tone::of_generator(status))) }
        td { (status.sets) }
        td.text { @if !status.is_ready() { (clipped(message, 1_000)) } }
    }
}
