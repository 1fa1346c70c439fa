//! Requests that carry a credential: they follow no redirect, and no answer is ever quoted.

use std::{sync::LazyLock, time::Duration};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use regex::Regex;
use reqwest::{Certificate, Client, Proxy, redirect};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::{Error, Reason, Result};

const MAX_BYTES: usize = 1 << 20;

/// Where the providers put the name of an error. No token has such a form.
static CODE: LazyLock<Regex> = LazyLock::new(|| {
    let field = r#"(?:<Code>|"(?:__type|status|code|error)":\s*")([A-Za-z_]{3,40})[<"]"#;
    Regex::new(&format!(r"{field}|(AADSTS\d{{1,8}})\b")).expect("it is a pattern")
});

/// What a Secret adds to the way to a server.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Route {
    pub(crate) authorities: Option<String>,
    pub(crate) proxy: Option<String>,
}

/// A client that is set up when it is first used.
#[derive(Default)]
pub(crate) struct Http {
    route: Route,
    client: OnceCell<Client>,
}

/// What a request is for, in the words of an error.
pub(crate) struct Step {
    pub(crate) action: String,
    /// What a refusal means.
    pub(crate) refusal: Reason,
    /// What to do about one.
    pub(crate) advice: String,
}

/// A request that has failed.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    is_refusal: bool,
    message: String,
}

impl Failure {
    /// Gives `advice` also where there was no refusal, which has it anyway.
    pub(crate) fn advising(mut self, advice: &str) -> Self {
        if !self.is_refusal {
            self.message = format!("{}; {advice}", self.message);
        }
        self
    }
}

impl Step {
    /// One that needs `permission`.
    pub(crate) fn needing(permission: &str, action: String) -> Self {
        Self {
            action,
            refusal: Reason::AccessDenied,
            advice: format!("grant {permission}"),
        }
    }

    pub(crate) fn failed(
        &self,
        Failure {
            is_refusal,
            message,
        }: Failure,
    ) -> Error {
        let error = if is_refusal {
            self.refusal.because(format!("{message}; {}", self.advice))
        } else {
            Reason::ProviderUnavailable.because(message)
        };
        error.during(&self.action)
    }

    pub(crate) fn malformed(&self) -> Error {
        let error = Reason::ProviderUnavailable.because("the answer is not as the API describes");
        error.during(&self.action)
    }
}

impl Http {
    pub(crate) fn by(route: &Route) -> Self {
        Self {
            route: route.clone(),
            client: OnceCell::new(),
        }
    }

    /// The JSON that `request` is answered with.
    pub(crate) async fn json<T: DeserializeOwned>(
        &self,
        request: Request<Bytes>,
        step: &Step,
    ) -> Result<T> {
        let response = self.send(request).await.map_err(|it| step.failed(it))?;
        serde_json::from_slice(response.body()).map_err(|_| step.malformed())
    }

    /// An answer that says that all went well.
    pub(crate) async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, Failure> {
        let host = request.uri().host().unwrap_or_default().to_owned();
        let response = self.exchange(request).await.map_err(|cause| Failure {
            is_refusal: false,
            message: format!("no answer from {host}: {cause}"),
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = String::from_utf8_lossy(response.body());
        let code = CODE.captures_iter(&body).last();
        let code = code
            .and_then(|it| it.get(1).or(it.get(2)))
            .map(|it| it.as_str());
        // AWS answers 400 when it throttles, and when it cannot reach the hub's issuer.
        let is_busy = [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS]
            .contains(&status)
            || code.is_some_and(|it| it.starts_with("Throttling") || it == "IDPCommunicationError");
        let code = code.map(|it| format!(" ({it})")).unwrap_or_default();
        Err(Failure {
            is_refusal: status.is_client_error() && !is_busy,
            message: format!("{host} answered {status}{code}"),
        })
    }

    async fn exchange(&self, request: Request<Bytes>) -> Result<Response<Bytes>, String> {
        let client = self.client.get_or_try_init(|| self.route.client()).await?;
        let request = request.try_into().map_err(root_cause)?;
        let mut answer = client.execute(request).await.map_err(root_cause)?;
        let mut body = Vec::new();
        while let Some(chunk) = answer.chunk().await.map_err(root_cause)? {
            body.extend(chunk);
            if body.len() > MAX_BYTES {
                return Err("its answer is larger than 1 MiB".to_owned());
            }
        }
        let mut response = Response::new(body.into());
        *response.status_mut() = answer.status();
        response.headers_mut().clone_from(answer.headers());
        Ok(response)
    }
}

impl Route {
    async fn client(&self) -> Result<Client, String> {
        let Self { authorities, proxy } = self.clone();
        let build = move || {
            let authorities =
                Certificate::from_pem_bundle(authorities.unwrap_or_default().as_bytes());
            let mut builder = Client::builder()
                .user_agent(concat!("lockstep/", env!("CARGO_PKG_VERSION")))
                .tls_certs_merge(authorities.map_err(|_| "ca.crt holds no PEM certificate")?)
                .redirect(redirect::Policy::none())
                .connect_timeout(Duration::from_secs(5))
                .timeout(Duration::from_secs(15));
            if let Some(url) = proxy {
                builder = builder.proxy(Proxy::all(url).map_err(|_| "proxy is not a URL")?);
            }
            builder.build().map_err(root_cause)
        };
        // Building reads the system's certificates from disk.
        let client = tokio::task::spawn_blocking(build).await;
        client.map_err(|it| it.to_string())?
    }
}

/// The outer errors quote the URL, which may be a signed one.
fn root_cause(error: reqwest::Error) -> String {
    let error: &dyn std::error::Error = &error.without_url();
    let root = std::iter::successors(Some(error), |it| it.source()).last();
    root.unwrap_or(error).to_string()
}

/// A request with these headers, and with JSON if there is a `body`.
pub(crate) fn request(
    method: Method,
    url: &str,
    headers: &[(&str, &str)],
    body: Option<&Value>,
) -> Result<Request<Bytes>> {
    let mut builder = Request::builder().method(method).uri(url);
    for (name, value) in headers {
        builder = builder.header(*name, *value);
    }
    let mut request = builder
        .body(body.map(Value::to_string).unwrap_or_default().into())
        .map_err(|_| {
            Reason::IdentityInvalid
                .because("an address or a token has characters that a request cannot hold")
        })?;
    if body.is_some() {
        let media_type = request.headers_mut().entry(header::CONTENT_TYPE);
        media_type.or_insert(header::HeaderValue::from_static("application/json"));
    }
    Ok(request)
}

/// A request with a bearer token.
pub(crate) fn with_token(
    token: &str,
    method: Method,
    url: &str,
    body: Option<&Value>,
) -> Result<Request<Bytes>> {
    request(
        method,
        url,
        &[("authorization", &format!("Bearer {token}"))],
        body,
    )
}
