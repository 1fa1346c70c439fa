//! The dashboard: pages rendered on the server from the published status.
//!
//! maud escapes every value, so what users and clusters wrote stays text. Each page shows a bounded
//! part of the fleet, which lets the script keep it live by simply fetching it again.

mod act;
mod attention;
mod buttons;
mod confirm;
mod diff;
mod fleet;
mod frame;
mod generators;
mod grid;
mod history;
mod index;
mod parts;
mod plans;
mod query;
mod reviews;
mod rollout;
mod session;
mod set;
mod target;
mod visit;
mod workload;

use axum::{
    Extension, Router,
    http::{HeaderName, HeaderValue, header},
    middleware,
    response::Response,
    routing::get,
};

use self::{frame::Refusal, index::SharedIndex};
use super::site::App;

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
    include_str!("assets/actions.css"),
);

pub(super) fn routes(app: &App) -> Router<App> {
    let asset = |media_type, text: &'static str| get(([(header::CONTENT_TYPE, media_type)], text));
    let of_set = Router::new()
        .route("/", get(set::page))
        .route("/act", get(confirm::page).post(act::take))
        .route("/diff", get(diff::page))
        .route("/clusters/{cluster}", get(target::page))
        .route("/clusters/{cluster}/object", get(workload::page))
        .route("/reviews/{number}", get(reviews::page));
    Router::new()
        .route(
            "/",
            get(fleet::page).layer(Extension(SharedIndex::default())),
        )
        .nest("/sets/{namespace}/{name}", of_set)
        .fallback(async || Refusal::missing("There is no such page."))
        .layer(middleware::from_fn_with_state(
            app.clone(),
            session::require,
        ))
        .merge(session::routes())
        .layer(middleware::from_fn_with_state(app.clone(), frame::add))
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
