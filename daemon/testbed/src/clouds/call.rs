//! One request to a stand-in, and the answers to it.

use std::collections::BTreeMap;

use axum::{
    Json,
    body::{Body, Bytes},
    http::{HeaderName, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::http::relay;

pub(super) struct Call {
    pub(super) head: Parts,
    pub(super) body: Bytes,
}

/// A refusal, with the name of its error. It repeats the request's login, as a careless server would.
pub(super) struct Refusal(pub(super) StatusCode, pub(super) &'static str);

pub(super) type Answer = Result<Response, Refusal>;

pub(super) const UNKNOWN: Refusal = Refusal(StatusCode::UNAUTHORIZED, "InvalidToken");
pub(super) const MALFORMED: Refusal = Refusal(StatusCode::BAD_REQUEST, "invalid_request");

impl Call {
    pub(super) fn header(&self, name: &str) -> &str {
        self.head
            .headers
            .get(name)
            .and_then(|it| it.to_str().ok())
            .unwrap_or_default()
    }

    pub(super) fn host(&self) -> &str {
        self.header("host")
    }

    pub(super) fn path(&self) -> &str {
        self.head.uri.path()
    }

    pub(super) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// A field of its query, its form or its JSON.
    pub(super) fn field(&self, name: &str) -> String {
        let forms = [
            self.head.uri.query().unwrap_or_default().as_bytes(),
            &self.body,
        ];
        let mut forms = forms
            .into_iter()
            .flat_map(serde_urlencoded::from_bytes::<BTreeMap<String, String>>);
        let found = forms.find_map(|mut it| it.remove(name));
        found
            .or_else(|| self.json()[name].as_str().map(str::to_owned))
            .unwrap_or_default()
    }

    pub(super) fn bearer(&self) -> &str {
        self.header("authorization")
            .strip_prefix("Bearer ")
            .unwrap_or_default()
    }

    /// The password, if it is given for `user`.
    pub(super) fn password_of(&self, user: &str) -> String {
        let login = self.header("authorization").strip_prefix("Basic ");
        let login = String::from_utf8(
            BASE64_STANDARD
                .decode(login.unwrap_or_default())
                .unwrap_or_default(),
        );
        let login = login.unwrap_or_default();
        login
            .strip_prefix(&format!("{user}:"))
            .unwrap_or_default()
            .to_owned()
    }

    pub(super) async fn pass_to(&self, upstream: &str) -> Result<Response<Bytes>, Refusal> {
        let answer = relay(upstream, self.head.clone(), self.body.clone()).await;
        answer.map_err(|status| Refusal(status, "BadGateway"))
    }

    pub(super) async fn forward(&self, upstream: &str) -> Answer {
        Ok(self.pass_to(upstream).await?.map(Body::from))
    }

    pub(super) fn refuse(&self, Refusal(status, code): &Refusal) -> Response {
        let echo = format!(
            "{} {}",
            self.header("authorization"),
            String::from_utf8_lossy(&self.body)
        );
        (*status, Json(json!({"error": code, "message": echo}))).into_response()
    }
}

#[expect(
    clippy::unnecessary_wraps,
    reason = "it ends functions that can also refuse"
)]
pub(super) fn reply(body: Value) -> Answer {
    Ok(Json(body).into_response())
}

pub(super) fn challenge(text: String) -> Response {
    let header: (HeaderName, _) = (header::WWW_AUTHENTICATE, text);
    (StatusCode::UNAUTHORIZED, [header]).into_response()
}
