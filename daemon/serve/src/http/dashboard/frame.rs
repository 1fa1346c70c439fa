//! What every page has around its content.

use axum::{
    Extension,
    extract::{Request, State},
    http::StatusCode,
    middleware::Next,
    response::{Html, IntoResponse, Response},
};
use jiff::Timestamp;
use lockstep_status::{HubSilence, explain::Tone};
use maud::{DOCTYPE, Markup, html};

use super::parts;
use crate::http::{
    guard::{Unanswered, Viewer},
    site::{App, Denial},
};

/// One page of the dashboard. As an answer it is empty, until [`add`] has put it in its frame.
#[derive(Clone)]
pub(super) struct Page {
    title: String,
    /// The pages from the fleet down to this one, as name and address.
    trail: Vec<(String, String)>,
    content: Markup,
    is_live: bool,
}

/// Why there is no page, or why something was not done.
#[derive(Clone)]
pub(super) struct Refusal {
    pub(super) status: StatusCode,
    pub(super) title: &'static str,
    pub(super) why: String,
}

impl Page {
    pub(super) fn new(title: impl Into<String>, content: Markup) -> Self {
        Self {
            title: title.into(),
            trail: Vec::new(),
            content,
            is_live: true,
        }
    }

    /// Adds a step to the trail in the header.
    pub(super) fn under(mut self, name: impl Into<String>, address: String) -> Self {
        self.trail.push((name.into(), address));
        self
    }

    /// The page is not fetched again and again.
    pub(super) fn without_refresh(self) -> Self {
        Self {
            is_live: false,
            ..self
        }
    }

    fn header(&self, root: &str, viewer: Option<&Viewer>) -> Markup {
        html! {
            header.top {
                nav aria-label="Breadcrumb" {
                    a.brand href={ (root) "/" } { img src={ (root) "/assets/icon.svg" } alt="" width="22" height="22"; "Lockstep" }
                    @for (name, address) in &self.trail {
                        span.slash aria-hidden="true" { "/" }
                        a href=(address) { (name) }
                    }
                }
                span #connection role="status" {}
                @if let Some(Viewer::Person(_) | Viewer::Token) = viewer {
                    form.account method="post" action={ (root) "/sign-out" } {
                        @if let Some(person) = viewer.and_then(Viewer::person) { span.muted title=(person.groups.join(", ")) { (person.name) } }
                        button { "Sign out" }
                    }
                }
                button #theme type="button" title="Switch between light and dark" aria-label="Switch between light and dark" { "◐" }
            }
        }
    }

    fn document(&self, app: &App, viewer: Option<&Viewer>) -> Markup {
        let root = &app.site.root;
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · Lockstep" }
                    link rel="icon" href={ (root) "/assets/icon.svg" };
                    link rel="stylesheet" href={ (root) "/assets/style.css" };
                    script src={ (root) "/assets/live.js" } {}
                }
                body {
                    a.skip href="#content" { "Skip to the content" }
                    (self.header(root, viewer))
                    main #content data-live[self.is_live] {
                        @if let Some(silence) = viewer.and(app.store.hub_silence()) { (warning(&silence)) }
                        (self.content)
                    }
                    footer {
                        span { "Lockstep " (env!("CARGO_PKG_VERSION")) }
                        @if self.is_live {
                            span.keys { kbd { "/" } " filter " kbd { "↑" } kbd { "↓" } kbd { "←" } kbd { "→" } " move in the grid " kbd { "Enter" } " open" }
                        }
                    }
                }
            }
        }
    }
}

fn warning(silence: &HubSilence) -> Markup {
    parts::banner(
        Tone::Bad,
        "The hub does not answer",
        &html! {
            p { "This replica has not been able to use its Lease for " (parts::age(silence.since, Timestamp::now())) ". Its log says why." }
            @if silence.last_known.is_some() { p { "It has stopped syncing. This is what was last known." } }
        },
    )
}

/// Frames the [`Page`] or the [`Refusal`] in an answer, for the [`Viewer`] beside it.
pub(super) async fn add(State(app): State<App>, request: Request, next: Next) -> Response {
    let (mut head, body) = next.run(request).await.into_parts();
    let refused = head
        .extensions
        .remove()
        .map(|it: Refusal| it.page(&app.site.root));
    match refused.or_else(|| head.extensions.remove()) {
        Some(page) => {
            let document = page.document(&app, head.extensions.get());
            (head, Html(document.into_string())).into_response()
        }
        None => Response::from_parts(head, body),
    }
}

impl Refusal {
    pub(super) fn missing(why: impl Into<String>) -> Self {
        Self {
            status: StatusCode::NOT_FOUND,
            title: "Not found",
            why: why.into(),
        }
    }

    pub(super) fn wrong_address(why: String) -> Self {
        Self {
            status: StatusCode::BAD_REQUEST,
            title: "This address is wrong",
            why,
        }
    }

    /// Only what may end by itself is fetched again.
    fn page(self, root: &str) -> Page {
        let advice = html! { p.text.sentence { (self.why) } p { a href={ (root) "/" } { "Back to the fleet" } } };
        Page {
            is_live: matches!(
                self.status,
                StatusCode::NOT_FOUND | StatusCode::SERVICE_UNAVAILABLE
            ),
            ..Page::new(self.title, parts::empty(self.title, &advice))
        }
    }
}

impl From<Denial> for Refusal {
    fn from(denial: Denial) -> Self {
        Self {
            status: denial.status(),
            title: if matches!(denial, Denial::NoSet(_)) {
                "Not found"
            } else {
                "Not shown"
            },
            why: denial.to_string(),
        }
    }
}

impl From<Unanswered> for Refusal {
    fn from(cause: Unanswered) -> Self {
        Denial::from(cause).into()
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}
