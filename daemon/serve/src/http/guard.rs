//! Who a request is from.

use axum::http::{HeaderMap, header};
use lockstep_api::Person;
use lockstep_model::causes;
use lockstep_sign_in::{Session, SignIn};
use lockstep_specs::hub::Hub;
use secrecy::{ExposeSecret as _, SecretString};

use super::token::{self, TokenFile, same};

/// Who asks.
#[derive(Debug, Clone)]
pub(super) enum Viewer {
    /// Anyone, as the listener has neither a token nor a provider.
    Anyone,
    /// Someone with the shared token.
    Token,
    Person(Person),
}

impl Viewer {
    pub(super) fn person(&self) -> Option<&Person> {
        match self {
            Self::Person(person) => Some(person),
            Self::Anyone | Self::Token => None,
        }
    }
}

/// The hub has not said who somebody is, or what they may do.
#[derive(Debug, thiserror::Error)]
#[error("the hub does not say what you may see; the daemon's log says why")]
pub(super) struct Unanswered;

/// The ways in.
#[derive(Debug, Default)]
pub(super) struct Guard {
    pub(super) token: Option<TokenFile>,
    pub(super) sign_in: Option<SignIn>,
    /// Its own tokens are let in too.
    pub(super) hub: Option<Hub>,
}

impl Guard {
    pub(super) fn is_open(&self) -> bool {
        self.token.is_none() && self.sign_in.is_none()
    }

    pub(super) async fn shared_token(&self) -> Option<SecretString> {
        self.token.as_ref()?.current().await
    }

    /// Who a program is, by its `Authorization` header. A token that the hub could not check may be good.
    pub(super) async fn bearer(&self, headers: &HeaderMap) -> Result<Option<Viewer>, Unanswered> {
        if self.is_open() {
            return Ok(Some(Viewer::Anyone));
        }
        let Some(given) = bearer_token(headers) else {
            return Ok(None);
        };
        if self
            .shared_token()
            .await
            .is_some_and(|it| same(given, it.expose_secret()))
        {
            return Ok(Some(Viewer::Token));
        }
        let mut person = Ok(None);
        if let Some(hub) = &self.hub {
            person = hub.user_of(given).await.or_else(|error| {
                tracing::warn!(error = causes::chain(&error), "cannot check a token");
                // A daemon without the right to ask lets in none of the hub's tokens.
                (error.code() == Some(403))
                    .then_some(None)
                    .ok_or(Unanswered)
            });
        }
        if !matches!(person, Ok(Some(_)))
            && let Some(provider) = &self.sign_in
            && let Some(known) = provider.bearer(given).await
        {
            person = Ok(Some(known));
        }
        Ok(person?.map(Viewer::Person))
    }

    /// Who a browser is by its cookies, or else how its session stands.
    pub(super) async fn browser(&self, headers: &HeaderMap) -> Result<Viewer, Session> {
        let session = match self.sign_in.as_ref().map(|it| it.session(headers)) {
            Some(Session::Open(person)) => return Ok(Viewer::Person(person)),
            other => other.unwrap_or(Session::None),
        };
        if let Some(wanted) = self.shared_token().await.map(|it| token::cookie(&it)) {
            let lines = headers.get_all(header::COOKIE).iter();
            let mut cookies = lines
                .filter_map(|line| line.to_str().ok())
                .flat_map(|line| line.split(';'));
            if cookies.any(|it| same(it.trim(), &wanted)) {
                return Ok(Viewer::Token);
            }
        }
        Err(session)
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let line = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = line.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
