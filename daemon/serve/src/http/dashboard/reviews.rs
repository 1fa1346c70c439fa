//! What a set's open pull requests would change.

use axum::extract::Path;
use lockstep_api::NamespacedName;
use lockstep_status::explain::Tone;
use maud::{Markup, html};

use super::{
    frame::{Page, Refusal},
    parts,
    visit::Visit,
};
use crate::http::{guard::Viewer, rights::Right, site::NEEDS_SIGN_IN};

pub(super) fn card(visit: &Visit, set: &NamespacedName) -> Markup {
    let reviews = visit.app.store.reviews(set);
    let rows = reviews.by_number.keys().rev().map(|number| {
        html! { th scope="row" { a href={ (visit.set_address(set)) "/reviews/" (number) } { "#" (number) } } }
    });
    let table = parts::table(
        &["Pull request"],
        rows,
        "No open pull request changes this set.",
    );
    html! {
        @if let Some(problem) = &reviews.problem {
            (parts::banner(Tone::Warning, "Pull requests are not being reviewed", &html! { p.text { (problem) } }))
        }
        (parts::card("Reviews", &html! {}, &table))
    }
}

pub(super) async fn page(
    visit: Visit,
    Path((namespace, name, number)): Path<(String, String, String)>,
) -> Result<Page, Refusal> {
    let key = &visit.set(&NamespacedName::new(namespace, name)).await?.key;
    let open = &visit.app.store.reviews(key).by_number;
    let review = number.parse().ok().and_then(|it| open.get(&it));
    let review = review.ok_or_else(|| {
        Refusal::missing(format!(
            "No open pull request {number} changes the set {key}."
        ))
    })?;
    // Code that nobody has merged can get a secret past every mask.
    let obstacle = match &visit.viewer {
        Viewer::Anyone => Some(NEEDS_SIGN_IN),
        // Where people sign in, the token must not see more than those who may only read.
        Viewer::Token if visit.app.site.guard.sign_in.is_none() => None,
        _ if visit.may(Right::Act(key)).await => None,
        _ => Some("the build reads secrets, so its diff needs the right to change the set"),
    };
    let content = html! {
        div.title { h1 { "Pull request #" (number) } }
        @if let Some(why) = obstacle.filter(|_| review.has_read_secrets) {
            (parts::empty("Not shown", &html! { p.sentence { (why) } }))
        } @else {
            pre { (review.text) }
        }
    };
    Ok(visit.page_of(key, format!("#{number}"), content))
}
