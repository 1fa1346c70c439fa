//! Signing in: with the OpenID provider, or with the token, which a browser cannot send as a header by itself.

use axum::{
    Extension, Form, Router,
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{AppendHeaders, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use lockstep_model::causes;
use lockstep_sign_in::{CALLBACK, Callback, Session, SignIn, SignInError};
use maud::html;
use secrecy::ExposeSecret as _;
use serde::Deserialize;

use super::{
    frame::{Page, Refusal},
    query::Parsed,
};
use crate::http::{
    site::{App, Site},
    token::{self, same},
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Given {
    token: String,
    /// The page to go on to, without the dashboard's own path.
    next: String,
}

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route(
            "/sign-in",
            get(async |State(app): State<App>| to_page(&app.site, "/")).post(with_token),
        )
        .route("/sign-in/provider", get(begin))
        .route(CALLBACK, get(finish))
        .route("/sign-out", post(sign_out))
}

/// Passes the viewer on with the request and with its answer, or asks them to sign in.
pub(super) async fn require(
    State(App { site, .. }): State<App>,
    mut request: Request,
    next: Next,
) -> Response {
    let here = request.uri().to_string();
    let viewer = match site.guard.browser(request.headers()).await {
        Err(session) => match site.guard.bearer(request.headers()).await {
            Ok(viewer) => viewer.ok_or(session),
            Err(silence) => return Refusal::from(silence).into_response(),
        },
        known => known,
    };
    match viewer {
        Ok(viewer) => {
            request.extensions_mut().insert(viewer.clone());
            (Extension(viewer), next.run(request).await).into_response()
        }
        Err(Session::Unreadable) => Refusal {
            status: StatusCode::SERVICE_UNAVAILABLE,
            title: "This replica does not lead yet",
            why: "Your session goes on once it does.".to_owned(),
        }
        .into_response(),
        // The provider mostly knows the person still, and sends them straight back. An action is not taken
        // after that, and they are not left to believe that it was.
        Err(Session::Expired) if request.method() == Method::GET => {
            let onward = [(
                header::REFRESH,
                format!("0; url={}", provider_address(&site, &here)),
            )];
            (onward, form(&site, &here, None)).into_response()
        }
        Err(_) if request.method() == Method::GET => form(&site, &here, None),
        Err(_) => form(
            &site,
            &here,
            Some("Your session has ended, so nothing was done."),
        ),
    }
}

async fn with_token(
    State(App { site, .. }): State<App>,
    headers: HeaderMap,
    Form(given): Form<Given>,
) -> Response {
    if site.guard.is_open() {
        return to_page(&site, &given.next).into_response();
    }
    let token = site.guard.shared_token().await;
    let Some(token) = token.filter(|token| same(given.token.trim(), token.expose_secret())) else {
        return form(&site, &given.next, Some("That is not the token."));
    };
    let is_https = headers
        .get(header::ORIGIN)
        .is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let secure = if is_https { "; Secure" } else { "" };
    let cookie = format!(
        "{}; Path={}/; HttpOnly; SameSite=Lax{secure}",
        token::cookie(&token),
        site.root
    );
    ([(header::SET_COOKIE, cookie)], to_page(&site, &given.next)).into_response()
}

async fn begin(
    State(App { site, .. }): State<App>,
    Parsed(given): Parsed<Given>,
) -> Result<Response, Refusal> {
    let (address, cookies) = provider(&site)?
        .begin(local(&given.next))
        .await
        .map_err(failed)?;
    Ok(with_cookies(cookies, Redirect::to(&address)))
}

async fn finish(
    State(App { site, .. }): State<App>,
    headers: HeaderMap,
    Parsed(callback): Parsed<Callback>,
) -> Result<Response, Refusal> {
    let (person, (next, cookies)) = provider(&site)?
        .finish(callback, &headers)
        .await
        .map_err(failed)?;
    tracing::info!(user = person.name, "signed in");
    Ok(with_cookies(cookies, to_page(&site, &next)))
}

async fn sign_out(State(App { site, .. }): State<App>) -> Response {
    let of_token = site.guard.shared_token().await.and_then(|token| {
        let cookie = token::cookie(&token);
        format!(
            "{}=; Path={}/; Max-Age=0",
            cookie.split_once('=')?.0,
            site.root
        )
        .try_into()
        .ok()
    });
    let cookies = site
        .guard
        .sign_in
        .iter()
        .map(SignIn::sign_out)
        .chain(of_token);
    with_cookies(cookies.collect(), to_page(&site, "/"))
}

fn provider(site: &Site) -> Result<&SignIn, Refusal> {
    let missing = || Refusal::missing("The daemon has no --oidc-issuer.");
    site.guard.sign_in.as_ref().ok_or_else(missing)
}

#[expect(clippy::needless_pass_by_value, reason = "it is for map_err")]
fn failed(error: SignInError) -> Refusal {
    let why = causes::chain(&error);
    tracing::warn!(error = why, "a sign-in failed");
    Refusal {
        status: StatusCode::FORBIDDEN,
        title: "You are not signed in",
        why,
    }
}

fn with_cookies(cookies: Vec<HeaderValue>, onward: Redirect) -> Response {
    let headers = cookies.into_iter().map(|it| (header::SET_COOKIE, it));
    (AppendHeaders(headers), onward).into_response()
}

fn to_page(site: &Site, page: &str) -> Redirect {
    Redirect::to(&format!("{}{}", site.root, local(page)))
}

fn provider_address(site: &Site, next: &str) -> String {
    let query = serde_urlencoded::to_string([("next", local(next))]).unwrap_or_default();
    format!("{}/sign-in/provider?{query}", site.root)
}

/// `address` if it is a page of this dashboard, and otherwise its first page.
fn local(address: &str) -> &str {
    let is_page = address.starts_with("/?") || address.starts_with("/sets/");
    if is_page && address.bytes().all(|byte| byte.is_ascii_graphic()) {
        address
    } else {
        "/"
    }
}

fn form(site: &Site, next: &str, problem: Option<&str>) -> Response {
    let has_provider = site.guard.sign_in.is_some();
    let content = html! {
        form.card.sign-in method="post" action={ (site.root) "/sign-in" } {
            h1 { "Sign in" }
            @if let Some(problem) = problem { p.wrong role="alert" { (problem) } }
            @if has_provider { a.button.primary href=(provider_address(site, next)) autofocus { "Sign in with your account" } }
            @if site.guard.token.is_some() {
                p.muted { (if has_provider { "Or, only to look, enter" } else { "Enter" }) " the token from the daemon's " code { "--api-token-file" } "." }
                label for="token" { "Token" }
                input #token type="password" name="token" autocomplete="current-password" required autofocus[!has_provider];
                input type="hidden" name="next" value=(local(next));
                button.primary[!has_provider] { "Sign in with the token" }
            }
        }
    };
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    (
        StatusCode::UNAUTHORIZED,
        challenge,
        Page::new("Sign in", content).without_refresh(),
    )
        .into_response()
}

#[cfg(test)]
mod tests {
    use super::local;

    #[test]
    fn signing_in_leads_only_to_pages_of_the_dashboard() {
        for page in ["/?q=shop", "/sets/default/shop"] {
            assert_eq!(local(page), page);
        }
        for other in [
            "",
            "//example.com",
            "/\\example.com",
            "https://example.com/",
            "/sets/\r\nx: y",
        ] {
            assert_eq!(local(other), "/");
        }
    }
}
