//! Has `object_store` send its requests as every source does: with the Secret's trust and proxy,
//! within the limits, and with failures that have a reason.

use std::{fmt, io::Read, iter};

use futures::stream;
use http::StatusCode;
use http_body_util::StreamBody;
use hyper::body::Frame;
use object_store::{
    ClientOptions,
    client::{
        self, HttpConnector, HttpError, HttpErrorKind, HttpResponse, HttpResponseBody, HttpService,
    },
};
use url::Url;

use crate::{
    Error, Reason, Result,
    error::{causes, printable},
    http::{HttpClient, HttpRequest, Response},
};

const CHUNK_BYTES: u64 = 64 << 10;
const MAX_PAGE_BYTES: u64 = 32 << 20;

/// Its futures block, and are ready at their first poll.
#[derive(Clone)]
pub(super) struct Transport(pub(super) HttpClient);

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Transport")
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<client::HttpClient> {
        Ok(client::HttpClient::new(self.clone()))
    }
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, request: client::HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_listing = request
            .uri()
            .query()
            .is_some_and(|it| it.contains("list-type=") || it.contains("comp=list"));
        let response = self.send(request).map_err(wrapped)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = if is_listing {
            page(response).map_err(wrapped)?.into()
        } else {
            streamed(response)
        };
        let mut response = HttpResponse::new(body);
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }
}

/// One page of a listing. `object_store` would take any other XML for an empty page, and a page
/// that names no next one for the last.
fn page(response: Response) -> Result<String> {
    let page = response.into_reader().into_bytes(MAX_PAGE_BYTES)?;
    let page = String::from_utf8(page).map_err(|it| Reason::InvalidContent.caused_by(&it))?;
    let is_whole = ["</ListBucketResult>", "</EnumerationResults>"]
        .iter()
        .any(|end| page.trim_end().ends_with(end));
    let is_cut_off =
        page.contains("<IsTruncated>true<") && !page.contains("<NextContinuationToken>");
    if !is_whole || is_cut_off {
        return Err(Reason::InvalidContent.because("the answer is no whole page of a listing"));
    }
    Ok(page)
}

fn streamed(response: Response) -> HttpResponseBody {
    let mut reader = response.into_reader();
    let chunks = iter::from_fn(move || {
        let mut chunk = Vec::new();
        match reader.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk) {
            Ok(0) => None,
            Ok(_) => Some(Ok(Frame::data(chunk.into()))),
            Err(error) => Some(Err(wrapped(Error::from_io(
                &error,
                Reason::SourceUnreachable,
            )))),
        }
    });
    HttpResponseBody::new(StreamBody::new(stream::iter(chunks)))
}

impl Transport {
    /// A redirect is not followed, as the request's headers hold the login.
    fn send(&self, request: client::HttpRequest) -> Result<Response> {
        let (head, body) = request.into_parts();
        let request = HttpRequest {
            method: head.method,
            url: Url::parse(&head.uri.to_string())
                .map_err(|it| Reason::InvalidSource.caused_by(&it))?,
            headers: head.headers,
            body: body.as_bytes().filter(|it| !it.is_empty()).cloned(),
        };
        let response = self.0.send_to(&request.url, &request, None)?;
        match (response.status(), response.header("x-amz-bucket-region")) {
            (StatusCode::PRECONDITION_FAILED, _) => Err(unsettled()),
            (StatusCode::MOVED_PERMANENTLY | StatusCode::BAD_REQUEST, Some(region)) => {
                Err(Reason::InvalidSource
                    .because(format!("the bucket is in the region {}", printable(region))))
            }
            _ => response.success(Reason::SourceNotFound),
        }
    }
}

fn wrapped(error: Error) -> HttpError {
    HttpError::new(HttpErrorKind::Unknown, error)
}

pub(super) fn unsettled() -> Error {
    Reason::SourceUnsettled.because("the bucket changed while it was read")
}

/// Our own error within one of `object_store`. Its others may quote a URL with a signature, so only their root counts.
pub(super) fn unwrapped(error: &object_store::Error) -> Error {
    let ours = causes(error).find_map(|it| it.downcast_ref().cloned());
    ours.unwrap_or_else(|| Reason::InvalidContent.caused_by(causes(error).last().unwrap_or(error)))
}
