//! The dashboard: pages rendered on the server from the published status.
//!
//! maud escapes every value, so what users and clusters wrote stays text. Each page shows a bounded
//! part of the fleet, which lets the script keep it live by simply fetching it again.

mod attention;
mod fleet;
mod frame;
mod generators;
mod grid;
mod parts;
mod plans;
mod query;
mod reviews;
mod rollout;
mod session;
mod set;
mod target;

use axum::{
    Router,
    extract::{Path, State},
    http::{HeaderName, HeaderValue, StatusCode, header},
    middleware,
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use jiff::Timestamp;
use lockstep_api::NamespacedName;
use lockstep_status::explain::Tone;
use maud::html;

use self::{frame::Page, query::PageQuery};
use super::{App, blocking};

/// Nothing is loaded from elsewhere, and no inline script or style would run if one slipped in.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

const STYLE: &str = concat!(
    include_str!("assets/theme.css"),
    include_str!("assets/parts.css"),
    include_str!("assets/fleet.css"),
);

pub(super) fn routes(app: &App) -> Router<App> {
    let asset = |media_type, text: &'static str| get(([(header::CONTENT_TYPE, media_type)], text));
    Router::new()
        .route("/", get(fleet_page))
        .route("/sets/{namespace}/{name}", get(set_page))
        .route(
            "/sets/{namespace}/{name}/clusters/{cluster}",
            get(target_page),
        )
        .route(
            "/sets/{namespace}/{name}/reviews/{number}",
            get(review_page),
        )
        .fallback(async || missing("There is no such page."))
        .layer(middleware::from_fn_with_state(
            app.clone(),
            session::require,
        ))
        .route("/sign-in", get(Redirect::to("/")).post(session::sign_in))
        .route("/assets/style.css", asset("text/css; charset=utf-8", STYLE))
        .route(
            "/assets/live.js",
            asset(
                "text/javascript; charset=utf-8",
                include_str!("assets/live.js"),
            ),
        )
        .route(
            "/assets/icon.svg",
            asset("image/svg+xml", include_str!("assets/icon.svg")),
        )
        .layer(middleware::map_response(async |mut response: Response| {
            let headers = HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value)));
            response.headers_mut().extend(headers);
            response
        }))
}

/// Answers with a page, or with why there is none. While the hub is silent, the page says so, and is
/// made of what was last known.
async fn respond(
    mut app: App,
    page: impl FnOnce(&App, Timestamp) -> Result<Page, String> + Send + 'static,
) -> Response {
    let (silence, now) = (app.store.hub_silence(), Timestamp::now());
    let warning = html! { @if let Some(silence) = &silence {
        (parts::banner(Tone::Bad, "The hub does not answer", &html! {
            p { "This replica has not been able to use its Lease for " (parts::age(silence.since, now)) ". Its log says why." }
            @if silence.last_known.is_some() { p { "It has stopped syncing. This is what was last known." } }
        }))
    } };
    if let Some(last_known) = silence.and_then(|it| it.last_known) {
        app.store = last_known;
    }
    blocking(move || match page(&app, now) {
        Ok(page) => page.below(&warning).into_response(),
        Err(why) => missing(&why),
    })
    .await
}

async fn fleet_page(State(app): State<App>, query: PageQuery) -> Response {
    respond(app, move |app, now| {
        Ok(fleet::page(
            &app.store,
            app.metrics.is_leader(),
            &query,
            now,
        ))
    })
    .await
}

async fn set_page(
    State(app): State<App>,
    Path(key): Path<NamespacedName>,
    query: PageQuery,
) -> Response {
    respond(app, move |app, now| {
        let view = app
            .store
            .set(&key)
            .ok_or_else(|| format!("There is no set {key}."))?;
        Ok(set::page(&view, app, &query, now))
    })
    .await
}

async fn target_page(
    State(app): State<App>,
    Path((namespace, name, cluster)): Path<(String, String, String)>,
    query: PageQuery,
) -> Response {
    let key = NamespacedName::new(namespace, name);
    respond(app, move |app, now| {
        let page = app.store.set(&key).and_then(|set| {
            let target = set.targets.iter().find(|it| it.cluster.name == cluster)?;
            Some(target::page(
                &set,
                target,
                app.daemon.as_deref(),
                &query,
                now,
            ))
        });
        page.ok_or_else(|| format!("There is no set {key} on a cluster {cluster}."))
    })
    .await
}

async fn review_page(
    State(app): State<App>,
    Path((namespace, name, number)): Path<(String, String, String)>,
) -> Response {
    let key = NamespacedName::new(namespace, name);
    respond(app, move |app, _| {
        let open = &app.store.reviews(&key).by_number;
        let found = number.parse().ok().and_then(|it| open.get_key_value(&it));
        let (&number, review) =
            found.ok_or_else(|| format!("No open pull request {number} changes the set {key}."))?;
        Ok(reviews::page(&key, (number, review), app.token.is_some()))
    })
    .await
}

fn missing(why: &str) -> Response {
    refusal(StatusCode::NOT_FOUND, "Not found", why)
}

fn refusal(status: StatusCode, title: &str, why: &str) -> Response {
    let advice = html! { p.text { (why) } p { a href="/" { "Back to the fleet" } } };
    (status, Page::new(title, parts::empty(title, &advice))).into_response()
}
