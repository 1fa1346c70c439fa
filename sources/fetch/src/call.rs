//! One request to a web API, with the logins, trust and proxies that sources have.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use lockstep_identity::Identities;

use crate::{
    Credentials, Reason, Result,
    http::{HttpClient, HttpRequest},
    request::HttpUrl,
};

/// The limit on an answer.
const MAX_BYTES: u64 = 16 << 20;

/// A request to a web API.
#[derive(Clone, Debug)]
#[must_use]
pub struct Call {
    method: Method,
    url: HttpUrl,
    headers: HeaderMap,
    body: Option<Bytes>,
    pub(crate) credentials: Credentials,
}

/// What a server has answered, whatever its status.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The status.
    pub status: StatusCode,
    /// The headers.
    pub headers: HeaderMap,
    /// The body.
    pub body: Vec<u8>,
}

impl Call {
    /// A request to `url` without a body.
    pub fn new(method: Method, url: &str, credentials: Credentials) -> Result<Self> {
        Ok(Self {
            method,
            url: url.parse()?,
            headers: HeaderMap::new(),
            body: None,
            credentials,
        })
    }

    /// A POST of `body` to `path` below `url`, or with an empty path to `url` itself.
    pub fn post(
        url: &str,
        path: &str,
        (media_type, body): (&str, String),
        credentials: Credentials,
    ) -> Result<Self> {
        let mut call = Self::new(Method::POST, url, credentials)?;
        if !path.is_empty() {
            call.url.url = call.url.below(path);
        }
        call.body(media_type, body)
    }

    /// Gives it a body.
    pub fn body(mut self, media_type: &str, body: String) -> Result<Self> {
        self.body = Some(body.into());
        self.header("content-type", media_type)
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self> {
        let header = HeaderName::try_from(name)
            .ok()
            .zip(HeaderValue::try_from(value).ok());
        let malformed =
            || Reason::InvalidSource.because(format!("the header {name:?} is malformed"));
        self.headers.extend([header.ok_or_else(malformed)?]);
        Ok(self)
    }

    pub(crate) fn send(self, client: &HttpClient, identities: &Identities) -> Result<Answer> {
        let issued = self.credentials.issuer(identities).for_api(&self.url.url)?;
        let login = issued.or_else(|| self.credentials.login(self.url.login.as_ref()));
        let request = HttpRequest {
            method: self.method,
            url: self.url.url,
            headers: self.headers,
            body: self.body,
        };
        let response = client.send(&request, login.as_ref())?;
        if let Some(app) = self
            .credentials
            .app
            .as_ref()
            .filter(|_| response.is_auth_failure())
        {
            identities.doubt_app(app);
        }
        Ok(Answer {
            status: response.status(),
            headers: response.headers().clone(),
            body: response.into_reader().into_bytes(MAX_BYTES)?,
        })
    }
}
