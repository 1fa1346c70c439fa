//! Sends requests, and turns failures and statuses into errors.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::blocking::Client;
use url::Url;

use crate::{
    Error, Limits, Reason, Result, error::causes, limited_reader::LimitedReader, request::Login,
};

const MAX_REDIRECTS: usize = 10;

/// A request that can be sent more than once.
#[derive(Clone)]
pub(crate) struct HttpRequest {
    pub(crate) method: Method,
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Option<Bytes>,
}

impl HttpRequest {
    pub(crate) fn new(method: Method, url: Url) -> Self {
        Self {
            method,
            url,
            headers: HeaderMap::new(),
            body: None,
        }
    }

    pub(crate) fn get(url: Url) -> Self {
        Self::new(Method::GET, url)
    }

    pub(crate) fn header(mut self, name: HeaderName, value: &'static str) -> Self {
        self.headers.insert(name, HeaderValue::from_static(value));
        self
    }

    pub(crate) fn body(self, body: impl Into<Bytes>) -> Self {
        Self {
            body: Some(body.into()),
            ..self
        }
    }
}

#[derive(Clone)]
pub(crate) struct HttpClient {
    client: Arc<Client>,
    limits: Limits,
}

impl HttpClient {
    pub(super) fn new(client: Arc<Client>, limits: Limits) -> Self {
        Self { client, limits }
    }

    /// Follows redirects. `login` goes only to the scheme, host and port that `request` names.
    pub(crate) fn send(&self, request: &HttpRequest, login: Option<&Login>) -> Result<Response> {
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send_to(
                &url,
                request,
                login.filter(|_| url.origin() == request.url.origin()),
            )?;
            match response
                .link(header::LOCATION)
                .filter(|_| response.status().is_redirection())
            {
                None => return Ok(response),
                Some(next) if url.scheme() == "https" && next.scheme() != "https" => {
                    return Err(Reason::UntrustedServer
                        .because("refused a redirect from HTTPS to plain HTTP"));
                }
                // A body may hold a credential too.
                Some(next) if request.body.is_some() && next.origin() != url.origin() => {
                    return Ok(response);
                }
                Some(next) => url = next,
            }
        }
        Err(Reason::SourceUnreachable.because("too many redirects"))
    }

    /// Sends `request` to `url`, and follows no redirect.
    pub(crate) fn send_to(
        &self,
        url: &Url,
        request: &HttpRequest,
        login: Option<&Login>,
    ) -> Result<Response> {
        let mut builder = self
            .client
            .request(request.method.clone(), url.clone())
            .headers(request.headers.clone());
        if let Some(login) = login {
            builder = builder.header(header::AUTHORIZATION, login.header()?);
        }
        if let Some(body) = &request.body {
            builder = builder.body(body.clone());
        }
        if request.method == Method::PUT {
            // No answer is due before the upload has ended.
            builder = builder.timeout(self.limits.transfer);
        }
        Ok(Response {
            inner: builder.send().map_err(|error| self.classify(error))?,
            limits: self.limits,
        })
    }

    fn classify(&self, error: reqwest::Error) -> Error {
        if error.is_timeout() {
            return self.limits.timed_out();
        }
        let error = error.without_url();
        let root = causes(&error).last().unwrap_or(&error);
        match causes(&error).find_map(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => Reason::UntrustedServer.caused_by(root),
            Some(rustls::Error::AlertReceived(rustls::AlertDescription::CertificateRequired)) => {
                Reason::AuthenticationFailed.because("the server requires a client certificate")
            }
            Some(rustls::Error::InvalidMessage(_)) => Reason::TlsUnavailable.because(
                "the server does not speak TLS; plain HTTP needs `insecure` or an http:// URL",
            ),
            _ if error.is_connect() => Reason::SourceUnreachable
                .caused_by(root)
                .during("cannot connect"),
            _ => Reason::SourceUnreachable.caused_by(root),
        }
    }
}

pub(crate) struct Response {
    inner: reqwest::blocking::Response,
    limits: Limits,
}

impl Response {
    pub(crate) fn status(&self) -> StatusCode {
        self.inner.status()
    }

    /// Where the answer came from, after redirects.
    pub(crate) fn url(&self) -> &Url {
        self.inner.url()
    }

    pub(crate) fn headers(&self) -> &HeaderMap {
        self.inner.headers()
    }

    pub(crate) fn header(&self, name: impl header::AsHeaderName) -> Option<&str> {
        self.inner.headers().get(name)?.to_str().ok()
    }

    /// A header that holds a URL, which may be relative.
    pub(crate) fn link(&self, name: HeaderName) -> Option<Url> {
        self.url().join(self.header(name)?).ok()
    }

    /// The headers with which the next request gets 304 if nothing has changed.
    pub(crate) fn conditions(&self) -> HeaderMap {
        // Dates have whole seconds, so they miss a second change within one. An ETag does not.
        let validators = [
            (header::ETAG, header::IF_NONE_MATCH),
            (header::LAST_MODIFIED, header::IF_MODIFIED_SINCE),
        ];
        let condition = validators
            .into_iter()
            .filter(|(given, _)| {
                given == header::ETAG || self.header(given) != self.header(header::DATE)
            })
            .find_map(|(given, asked)| Some((asked, self.header(given)?.parse().ok()?)));
        condition.into_iter().collect()
    }

    pub(crate) fn is_auth_failure(&self) -> bool {
        matches!(
            self.status(),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
        ) && self.retry_after().is_none()
    }

    /// Turns any status but success into an error, with `missing` as the reason for a 404.
    /// The body is never quoted: servers echo what they were sent.
    pub(crate) fn success(self, missing: Reason) -> Result<Self> {
        let status = self.status();
        let (reason, meaning) = match status {
            _ if status.is_success() => return Ok(self),
            _ if self.is_auth_failure() => (Reason::AuthenticationFailed, "authentication failed"),
            StatusCode::NOT_FOUND | StatusCode::GONE => (missing, "not found"),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::FORBIDDEN => {
                (Reason::RateLimited, "rate limited")
            }
            _ => (Reason::SourceUnreachable, "the request failed"),
        };
        let error = reason.because(format!("{meaning}: the server answered {status}"));
        Err(error.with_retry_after(self.retry_after()))
    }

    pub(crate) fn into_reader(self) -> LimitedReader<reqwest::blocking::Response> {
        LimitedReader::new(self.inner, self.limits)
    }

    fn retry_after(&self) -> Option<Duration> {
        parse_retry_after(self.header(header::RETRY_AFTER)?, Timestamp::now())
    }
}

/// Reads a number of seconds or a date. A time that has come asks for nothing.
fn parse_retry_after(text: &str, now: Timestamp) -> Option<Duration> {
    let wait = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => DateTimeParser::new()
            .parse_timestamp(text)
            .ok()?
            .duration_since(now)
            .try_into()
            .ok()?,
    };
    (!wait.is_zero()).then_some(wait)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let wait = |text| parse_retry_after(text, "2025-01-01T00:00:00Z".parse().unwrap());
        assert_eq!(wait("90"), Some(Duration::from_secs(90)));
        assert_eq!(
            wait("Wed, 01 Jan 2025 00:01:30 GMT"),
            Some(Duration::from_secs(90))
        );
        assert_eq!(
            [
                wait("Tue, 31 Dec 2024 00:00:00 GMT"),
                wait("0"),
                wait("soon")
            ],
            [None; 3]
        );
    }
}
