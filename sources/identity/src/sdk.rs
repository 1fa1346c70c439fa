//! Lends the vendors' crates our client, and keeps the failure that they would hide.
//!
//! Their errors lose the status, or quote the answer. And a chain that goes on after a refusal
//! would end at another identity, such as the node's.

use std::{fmt, sync::Arc};

use azure_core::{
    error::ErrorKind,
    http::{
        AsyncRawResponse, ClientOptions, HttpClient, RetryOptions, Transport, headers::Headers,
    },
};
use bytes::Bytes;
use http::{Request, Response};
use parking_lot::Mutex;
use reqsign_command_execute_tokio::TokioCommandExecute;
use reqsign_core::{Context, HttpSend, OsEnv, ProvideCredential};
use reqsign_crypto_rustcrypto::RustCryptoProvider;
use reqsign_file_read_tokio::TokioFileRead;

use crate::{
    Error, Reason, Result,
    http::{Failure, Http, Step},
};

/// One attempt to obtain a token. After its first failure it sends nothing more.
#[derive(Clone)]
pub(crate) struct Attempt {
    http: Arc<Http>,
    /// With whether it was a metadata server's.
    failure: Arc<Mutex<Option<(Failure, bool)>>>,
}

impl fmt::Debug for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Attempt")
    }
}

impl Attempt {
    pub(crate) fn new(http: &Arc<Http>) -> Self {
        Self {
            http: Arc::clone(http),
            failure: Arc::default(),
        }
    }

    pub(crate) fn context(&self) -> Context {
        Context::new()
            .with_http_send(self.clone())
            .with_env(OsEnv)
            .with_file_read(TokioFileRead)
            .with_command_execute(TokioCommandExecute)
            .with_crypto(RustCryptoProvider)
    }

    /// What one of the providers of `reqsign` gives.
    pub(crate) async fn ask<P: ProvideCredential>(
        &self,
        provider: P,
        step: &Step,
    ) -> Result<P::Credential> {
        match provider.provide_credential(&self.context()).await {
            Ok(Some(credential)) if self.failure.lock().is_none() => Ok(credential),
            _ => Err(self.error(step)),
        }
    }

    pub(crate) fn azure_options(&self) -> ClientOptions {
        ClientOptions {
            transport: Some(Transport::new(Arc::new(self.clone()))),
            retry: RetryOptions::none(),
            ..ClientOptions::default()
        }
    }

    /// Why it has given no token.
    pub(crate) fn error(&self, step: &Step) -> Error {
        let Step { action, advice, .. } = step;
        match self.failure.lock().clone() {
            // Off the cloud there is no metadata server, and the search has come to its end.
            Some((failure, true)) => step.failed(failure.advising(advice)),
            Some((failure, false)) => step.failed(failure),
            None => Reason::IdentityInvalid.because(format!(
                "{action}: there are no usable credentials; {advice}"
            )),
        }
    }

    async fn send(&self, request: Request<Bytes>) -> Option<Response<Bytes>> {
        if self.failure.lock().is_some() {
            return None;
        }
        let is_metadata = request.uri().scheme_str() == Some("http");
        let response = self.http.send(request).await;
        response
            .map_err(|it| *self.failure.lock() = Some((it, is_metadata)))
            .ok()
    }
}

impl HttpSend for Attempt {
    async fn http_send(&self, request: Request<Bytes>) -> reqsign_core::Result<Response<Bytes>> {
        let response = self.send(request).await;
        response.ok_or_else(|| reqsign_core::Error::unexpected("the request failed"))
    }
}

#[async_trait::async_trait]
impl HttpClient for Attempt {
    async fn execute_request(
        &self,
        request: &azure_core::http::Request,
    ) -> azure_core::Result<AsyncRawResponse> {
        let failed = || azure_core::Error::with_message(ErrorKind::Other, "the request failed");
        let mut builder = Request::builder()
            .method(request.method().as_str())
            .uri(request.url().as_str());
        for (name, value) in request.headers().iter() {
            builder = builder.header(name.as_str(), value.as_str());
        }
        let request = builder.body(request.body().into()).map_err(|_| failed())?;
        let (head, body) = self.send(request).await.ok_or_else(failed)?.into_parts();
        Ok(AsyncRawResponse::from_bytes(
            head.status.as_u16().into(),
            Headers::new(),
            body,
        ))
    }
}
