//! What a set's open pull requests would change.

use lockstep_api::NamespacedName;
use lockstep_status::{ReviewView, ReviewsView, explain::Tone};
use maud::{Markup, html};

use super::{frame::Page, parts};

pub(super) fn card(set: &NamespacedName, reviews: &ReviewsView) -> Markup {
    let rows = reviews.by_number.keys().rev().map(|number| {
        html! { th scope="row" { a href={ (parts::set_address(set)) "/reviews/" (number) } { "#" (number) } } }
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

pub(super) fn page(
    set: &NamespacedName,
    (number, review): (u64, &ReviewView),
    has_sign_in: bool,
) -> Page {
    let content = html! {
        div.title { h1 { "Pull request #" (number) } }
        @if review.has_read_secrets && !has_sign_in {
            (parts::empty("Not shown", &html! {
                p { "Its build reads secrets, so it needs a dashboard with a sign-in: run the daemon with --api-token-file." }
            }))
        } @else {
            pre { (review.text) }
        }
    };
    Page::new(format!("#{number}"), content).under(set.to_string(), parts::set_address(set))
}
