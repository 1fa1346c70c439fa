//! What every page has around its content.

use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

/// One page of the dashboard.
pub(super) struct Page {
    title: String,
    /// The pages from the fleet down to this one, as name and address.
    trail: Vec<(String, String)>,
    content: Markup,
    is_live: bool,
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

    /// Puts `warning` before all else.
    pub(super) fn below(self, warning: &Markup) -> Self {
        Self {
            content: html! { (warning) (self.content) },
            ..self
        }
    }

    /// The page is not fetched again and again.
    pub(super) fn without_refresh(self) -> Self {
        Self {
            is_live: false,
            ..self
        }
    }

    fn header(&self) -> Markup {
        html! {
            header.top {
                nav aria-label="Breadcrumb" {
                    a.brand href="/" { img src="/assets/icon.svg" alt="" width="22" height="22"; "Lockstep" }
                    @for (name, address) in &self.trail {
                        span.slash aria-hidden="true" { "/" }
                        a href=(address) { (name) }
                    }
                }
                span #connection role="status" {}
                button #theme type="button" title="Switch between light and dark" aria-label="Switch between light and dark" { "◐" }
            }
        }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · Lockstep" }
                    link rel="icon" href="/assets/icon.svg";
                    link rel="stylesheet" href="/assets/style.css";
                    script src="/assets/live.js" {}
                }
                body {
                    a.skip href="#content" { "Skip to the content" }
                    (self.header())
                    main #content data-live[self.is_live] { (self.content) }
                    footer {
                        span { "Lockstep " (env!("CARGO_PKG_VERSION")) }
                        @if self.is_live {
                            span.keys { kbd { "/" } " filter " kbd { "↑" } kbd { "↓" } kbd { "←" } kbd { "→" } " move in the grid " kbd { "Enter" } " open" }
                        }
                    }
                }
            }
        };
        Html(document.into_string()).into_response()
    }
}
