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

    /// Who a program is, by its `Authorization` header.
    pub(super) async fn bearer(&self, headers: &HeaderMap) -> Option<Viewer> {
        if self.is_open() {
            return Some(Viewer::Anyone);
        }
        let (scheme, given) = headers
            .get(header::AUTHORIZATION)?
            .to_str()
            .ok()?
            .split_once(' ')?;
        let given = scheme
            .eq_ignore_ascii_case("bearer")
            .then_some(given.trim())?;
        if self
            .shared_token()
            .await
            .is_some_and(|it| same(given, it.expose_secret()))
        {
            return Some(Viewer::Token);
        }
        if let Some(hub) = &self.hub {
            match hub.user_of(given).await {
                Ok(Some(person)) => return Some(Viewer::Person(person)),
                Ok(None) => {}
                Err(error) => tracing::warn!(error = causes::chain(&error), "cannot check a token"),
            }
        }
        self.sign_in
            .as_ref()?
            .bearer(given)
            .await
            .map(Viewer::Person)
    }

    /// Who a browser is, or else how its session stands.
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
        self.bearer(headers).await.ok_or(session)
    }
}
