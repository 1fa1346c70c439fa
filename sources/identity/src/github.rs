//! A GitHub App, whose key gives tokens of one installation.

use std::fmt;

use http::Method;
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::{
    Expiring, Reason, Result,
    http::{Http, Route, Step, with_token},
};

const ID: &str = "githubAppID";
const INSTALLATION: &str = "githubAppInstallationID";
const OWNER: &str = "githubAppInstallationOwner";
const KEY: &str = "githubAppPrivateKey";
const BASE_URL: &str = "githubAppBaseURL";

/// An installation of a GitHub App. It prints as the app's id.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct GitHubApp {
    id: String,
    installation: Installation,
    key: String,
    api: Url,
    pub(crate) route: Route,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Installation {
    Id(u64),
    /// An organization or a user.
    Owner(String),
}

impl GitHubApp {
    /// The keys of a Secret that describe one. They are Flux's.
    pub const KEYS: [&str; 5] = [ID, INSTALLATION, OWNER, KEY, BASE_URL];

    /// The app in a Secret that has these values, if it has any of the [`Self::KEYS`].
    pub fn from_secret<'a>(value: impl Fn(&str) -> Option<&'a str>) -> Result<Option<Self>> {
        let value = |key| value(key).map(str::trim).filter(|it| !it.is_empty());
        if Self::KEYS.into_iter().all(|key| value(key).is_none()) {
            return Ok(None);
        }
        let invalid = |message: String| Reason::IdentityInvalid.because(message);
        let required = |key| value(key).ok_or_else(|| invalid(format!("a GitHub App needs {key}")));
        let is_login = |name: &str| {
            name.chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let installation = match (value(INSTALLATION).map(str::parse), value(OWNER)) {
            (Some(Ok(id)), None) => Installation::Id(id),
            (None, Some(owner)) if is_login(owner) => Installation::Owner(owner.to_owned()),
            _ => {
                return Err(invalid(format!(
                    "a GitHub App needs either a number as {INSTALLATION}, or a name as {OWNER}"
                )));
            }
        };
        let api = Url::parse(value(BASE_URL).unwrap_or("https://api.github.com")).ok();
        let api = api.filter(|it| matches!(it.scheme(), "https" | "http"));
        let app = Self {
            id: required(ID)?.to_owned(),
            installation,
            key: required(KEY)?.to_owned(),
            api: api.ok_or_else(|| invalid(format!("{BASE_URL} must begin with https://")))?,
            route: Route {
                authorities: value("ca.crt").map(str::to_owned),
                proxy: value("proxy").map(str::to_owned),
            },
        };
        app.encoding_key()?;
        Ok(Some(app))
    }

    /// Refuses an address that is not of the same GitHub.
    pub(crate) fn check_address(&self, url: &Url) -> Result<()> {
        let site = |url: &Url| {
            let host = url
                .host_str()
                .unwrap_or_default()
                .trim_start_matches("api.");
            (url.scheme().to_owned(), host.to_owned(), url.port())
        };
        if site(url) == site(&self.api) {
            return Ok(());
        }
        let [theirs, ours] = [url, &self.api].map(|it| it.origin().ascii_serialization());
        Err(Reason::IdentityNotAllowed.because(format!(
            "a token from {ours} is not sent to {theirs}; for GitHub Enterprise, set {BASE_URL}"
        )))
    }

    pub(crate) async fn token(&self, http: &Http) -> Result<Expiring<String>> {
        #[derive(Deserialize)]
        struct Granted {
            token: String,
            expires_at: Timestamp,
        }
        let step = Step {
            action: "get a token of its installation".to_owned(),
            refusal: Reason::TokenExchangeRefused,
            advice: format!("check {ID} and {KEY}, and that the app is installed"),
        };
        let proof = self.proof()?;
        let request = |method, path: String| {
            let url = format!("{}/{path}", self.api.as_str().trim_end_matches('/'));
            with_token(&proof, method, &url, None)
        };
        let installation = match &self.installation {
            Installation::Id(id) => *id,
            Installation::Owner(owner) => {
                let [of_organization, of_user] = ["orgs", "users"]
                    .map(|it| request(Method::GET, format!("{it}/{owner}/installation")));
                let found: Value = match http.json(of_organization?, &step).await {
                    Err(error) if !error.reason().is_outage() => http.json(of_user?, &step).await?,
                    found => found?,
                };
                found["id"].as_u64().ok_or_else(|| step.malformed())?
            }
        };
        let request = request(
            Method::POST,
            format!("app/installations/{installation}/access_tokens"),
        )?;
        let granted: Granted = http.json(request, &step).await?;
        Ok(Expiring::until(granted.expires_at, granted.token))
    }

    /// GitHub takes one for ten minutes at most, and asks that it begin a minute early.
    fn proof(&self) -> Result<String> {
        let now = Timestamp::now().as_second();
        let claims = json!({"iss": self.id, "iat": now - 60, "exp": now + 300});
        jsonwebtoken::encode(
            &Header::new(Algorithm::RS256),
            &claims,
            &self.encoding_key()?,
        )
        .map_err(|_| unusable_key())
    }

    fn encoding_key(&self) -> Result<EncodingKey> {
        EncodingKey::from_rsa_pem(self.key.as_bytes()).map_err(|_| unusable_key())
    }
}

fn unusable_key() -> crate::Error {
    Reason::IdentityInvalid.because(format!("{KEY} is no RSA private key in PEM"))
}

impl fmt::Display for GitHubApp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GitHub App {:.32}", self.id.escape_debug().to_string())
    }
}

impl fmt::Debug for GitHubApp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
