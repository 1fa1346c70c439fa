//! One request for a page: who asks, when, and how addresses are written.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
};
use jiff::Timestamp;
use lockstep_api::{NamespacedName, SetView};
use lockstep_status::inspection::DiffRequest;
use maud::{Markup, html};
use serde::Serialize;

use super::frame::{Page, Refusal};
use crate::http::{guard::Viewer, rights::Right, site::App};

/// All that a page is made from.
pub(super) struct Visit {
    /// While the hub is silent, its store is what was last known.
    pub(super) app: App,
    pub(super) viewer: Viewer,
    pub(super) now: Timestamp,
}

impl FromRequestParts<App> for Visit {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, StatusCode> {
        let last_known = app.store.hub_silence().and_then(|it| it.last_known);
        Ok(Self {
            app: App {
                store: last_known.unwrap_or_else(|| app.store.clone()),
                ..app.clone()
            },
            viewer: parts
                .extensions
                .get()
                .cloned()
                .ok_or(StatusCode::UNAUTHORIZED)?,
            now: Timestamp::now(),
        })
    }
}

impl Visit {
    pub(super) async fn set(&self, key: &NamespacedName) -> Result<Arc<SetView>, Refusal> {
        Ok(self.app.set(&self.viewer, key).await?)
    }

    /// While the hub does not say, they may not.
    pub(super) async fn may(&self, right: Right<'_>) -> bool {
        let allowed = self.app.site.rights.allow(&self.viewer, right).await;
        allowed.unwrap_or(false)
    }

    pub(super) fn fleet_address(&self) -> String {
        format!("{}/", self.app.site.root)
    }

    /// Names are DNS names, which need no escaping in a path.
    pub(super) fn set_address(&self, set: &NamespacedName) -> String {
        format!("{}/sets/{set}", self.app.site.root)
    }

    pub(super) fn target_address(&self, set: &NamespacedName, cluster: &NamespacedName) -> String {
        format!(
            "{}/sets/{set}/clusters/{}",
            self.app.site.root, cluster.name
        )
    }

    /// The address of the page `name` of `set`.
    pub(super) fn address_below(
        &self,
        set: &NamespacedName,
        name: &str,
        query: &impl Serialize,
    ) -> String {
        let query = serde_urlencoded::to_string(query).expect("a query has only plain fields");
        format!("{}/{name}?{query}", self.set_address(set))
    }

    pub(super) fn diff_link(
        &self,
        set: &NamespacedName,
        request: &DiffRequest,
        label: &str,
    ) -> Markup {
        html! { a href=(self.address_below(set, "diff", request)) { (label) } }
    }

    /// A page with `set` in its trail.
    pub(super) fn page_of(
        &self,
        set: &NamespacedName,
        title: impl Into<String>,
        content: Markup,
    ) -> Page {
        Page::new(title, content).under(set.to_string(), self.set_address(set))
    }

    /// A command line to copy, which works as it stands. None does for a folder's daemon that lets in only persons.
    pub(super) fn command(&self, line: &str) -> Markup {
        let site = &self.app.site;
        let line = match &site.daemon {
            Some(daemon) if daemon.token_file.is_none() && !site.guard.is_open() => return html! {},
            Some(daemon) => daemon.addressed(line),
            None => line.to_owned(),
        };
        html! { div.command { code { (line) } button.copy type="button" { "Copy" } } }
    }
}
