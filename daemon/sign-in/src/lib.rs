//! Signing in to the dashboard by OpenID Connect, with the code flow and PKCE.
//!
//! The daemon stores nothing: a sign-in under way and a session are both encrypted cookies, so they outlast
//! a restart and a change of leader.

mod args;
mod claims;
mod cookies;
mod error;
mod provider;

use std::time::Duration;

use http::{HeaderMap, HeaderValue};
use jiff::Timestamp;
use lockstep_api::Person;
use serde::{Deserialize, Serialize};
use url::Url;

pub use self::{args::OidcArgs, cookies::SessionKey, error::SignInError};
use self::{
    cookies::Cookies,
    provider::{Attempt, Provider},
};

/// Where the provider sends people back to, below the dashboard's address.
pub const CALLBACK: &str = "/sign-in/callback";
/// How long a person may take at the provider.
const LONGEST_ATTEMPT: Duration = Duration::from_mins(15);
const SESSION: &str = "session";

/// Signs people in with one provider.
#[derive(Debug)]
pub struct SignIn {
    provider: Provider,
    cookies: Cookies,
    session_length: Duration,
}

/// What a request's cookies say.
#[derive(Debug)]
pub enum Session {
    /// Nobody has signed in.
    None,
    /// This replica cannot tell, as it has not led yet.
    Unreadable,
    /// Somebody had, and the provider must vouch for them again.
    Expired,
    /// This person has.
    Open(Person),
}

/// Where a browser goes next, and the `Set-Cookie` headers that it takes along.
pub type Onward = (String, Vec<HeaderValue>);

/// What the provider adds to the address of the [`CALLBACK`].
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Callback {
    state: String,
    code: Option<String>,
    error: String,
    error_description: Option<String>,
}

/// The content of a cookie. A browser's own expiry is no proof.
#[derive(Serialize, Deserialize)]
struct Expiring<T>(T, Timestamp);

impl SignIn {
    /// There is none without `--oidc-issuer`. It asks the provider nothing yet, as an outage there must not stop
    /// the syncs.
    pub async fn new(
        args: &OidcArgs,
        dashboard: Option<&Url>,
        is_on_hub: bool,
        key: SessionKey,
    ) -> Result<Option<Self>, SignInError> {
        let Some((issuer, dashboard)) = args.oidc_issuer.clone().zip(dashboard) else {
            return Ok(None);
        };
        let callback = format!("{}{CALLBACK}", dashboard.as_str().trim_end_matches('/'));
        Ok(Some(Self {
            cookies: Cookies::new(key, dashboard, &issuer),
            provider: Provider::new(args, issuer, callback, is_on_hub).await?,
            session_length: args.oidc_session.get(),
        }))
    }

    /// Sends a browser to the provider, from where it is to come back to the page `next`.
    pub async fn begin(&self, next: &str) -> Result<Onward, SignInError> {
        let (address, attempt) = self.provider.authorize().await?;
        let name = attempt_cookie(&attempt.state);
        let content = Expiring((attempt, next), Timestamp::now() + LONGEST_ATTEMPT);
        Ok((
            address.into(),
            self.cookies.write(&name, &content, Some(LONGEST_ATTEMPT))?,
        ))
    }

    /// Opens a session for a browser that is back from the provider.
    pub async fn finish(
        &self,
        callback: Callback,
        headers: &HeaderMap,
    ) -> Result<(Person, Onward), SignInError> {
        let name = attempt_cookie(&callback.state);
        let content: Option<Expiring<(Attempt, String)>> = self.cookies.read(&name, headers);
        let content = content.filter(|Expiring((it, _), until)| {
            it.state == callback.state && *until > Timestamp::now()
        });
        let Expiring((attempt, next), _) = content.ok_or(SignInError::UnknownAttempt)?;
        let code = callback.code.ok_or_else(|| {
            SignInError::Denied(callback.error_description.unwrap_or(callback.error))
        })?;
        let person = self.provider.redeem(code, attempt).await?;
        let session = Expiring(&person, Timestamp::now() + self.session_length);
        let mut cookies = self.cookies.write(SESSION, &session, None)?;
        cookies.push(self.cookies.remove(&name));
        Ok((person, (next, cookies)))
    }

    /// Who has signed in with the browser that sends `headers`.
    pub fn session(&self, headers: &HeaderMap) -> Session {
        match self.cookies.read(SESSION, headers) {
            Some(Expiring(person, until)) if until > Timestamp::now() => Session::Open(person),
            Some(_) => Session::Expired,
            None if self.cookies.awaits_key(SESSION, headers) => Session::Unreadable,
            None => Session::None,
        }
    }

    /// The `Set-Cookie` header that ends a browser's session.
    pub fn sign_out(&self) -> HeaderValue {
        self.cookies.remove(SESSION)
    }

    /// Whose ID token this is, if the provider has issued it for this client.
    pub async fn bearer(&self, token: &str) -> Option<Person> {
        self.provider.verify(token).await.ok()
    }
}

/// Each attempt has a cookie of its own, as several tabs may sign in at once.
fn attempt_cookie(state: &str) -> String {
    let start = state.chars().filter(char::is_ascii_alphanumeric).take(8);
    "attempt-".chars().chain(start).collect()
}
