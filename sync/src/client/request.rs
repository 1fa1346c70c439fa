//! One request to an API server, and its answer.

use std::fmt::Write as _;

use bytes::Bytes;
use http::Method;
use serde::Deserialize;
use serde_json::Value;

use super::ApiError;
use crate::{escape::escape, fields::MANAGER};

/// A request that can be sent more than once.
#[derive(Clone)]
pub(crate) struct Request {
    pub(super) verb: &'static str,
    pub(super) method: Method,
    pub(super) uri: String,
    pub(super) accept: &'static str,
    pub(super) content_type: &'static str,
    pub(super) body: Bytes,
}

impl Request {
    fn new(verb: &'static str, method: Method, uri: String) -> Self {
        Self {
            verb,
            method,
            uri,
            accept: "application/json, */*",
            content_type: "application/json",
            body: Bytes::new(),
        }
    }

    fn with_body(mut self, content_type: &'static str, body: String) -> Self {
        self.content_type = content_type;
        self.body = body.into();
        self
    }

    fn writing(self, content_type: &'static str, body: String) -> Self {
        self.with_body(content_type, body)
            .query("fieldManager", MANAGER)
    }

    pub(crate) fn get(path: String) -> Self {
        Self::new("get", Method::GET, path)
    }

    pub(crate) fn list(path: String) -> Self {
        Self::new("list", Method::GET, path)
    }

    pub(crate) fn watch(path: String) -> Self {
        Self::new("watch", Method::GET, path).query("watch", "true")
    }

    pub(crate) fn create(path: String, object: &Value) -> Self {
        Self::new("create", Method::POST, path)
            .writing("application/json", object.to_string())
            .query("fieldValidation", "Strict")
    }

    pub(crate) fn update(path: String, object: &Value) -> Self {
        Self::new("update", Method::PUT, path).writing("application/json", object.to_string())
    }

    pub(crate) fn merge_patch(path: String, changes: &Value) -> Self {
        Self::new("patch", Method::PATCH, path)
            .writing("application/merge-patch+json", changes.to_string())
    }

    /// A forced server-side apply.
    pub(crate) fn apply(path: String, object: &Value) -> Self {
        Self::apply_as(MANAGER, path, object)
    }

    /// The same as another field manager.
    pub(crate) fn apply_as(manager: &str, path: String, object: &Value) -> Self {
        Self::new("apply", Method::PATCH, path)
            .with_body("application/apply-patch+yaml", json_as_yaml(object))
            .query("fieldManager", manager)
            .query("force", "true")
            .query("fieldValidation", "Strict")
    }

    /// A deletion that leaves dependents to the garbage collector.
    pub(crate) fn delete(path: String, preconditions: &Value) -> Self {
        let options =
            serde_json::json!({"propagationPolicy": "Background", "preconditions": preconditions});
        Self::new("delete", Method::DELETE, path).with_body("application/json", options.to_string())
    }

    pub(crate) fn query(mut self, name: &str, value: &str) -> Self {
        let separator = if self.uri.contains('?') { '&' } else { '?' };
        let _ = write!(self.uri, "{separator}{name}={}", escape(value));
        self
    }

    /// Asks a list or a watch for the objects' metadata alone.
    pub(crate) fn metadata_only(mut self) -> Self {
        self.accept = if self.verb == "list" {
            "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
        } else {
            "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
        };
        self
    }

    /// Asks for the list of API groups with their kinds, which a server has since 1.30.
    pub(crate) fn with_all_kinds(mut self) -> Self {
        self.accept = "application/json;as=APIGroupDiscoveryList;g=apidiscovery.k8s.io;v=v2, application/json";
        self
    }

    pub(crate) fn dry_run(self) -> Self {
        self.query("dryRun", "All")
    }
}

/// The server reads an apply as YAML, which refuses or folds some characters that JSON takes raw.
fn json_as_yaml(object: &Value) -> String {
    let is_special = |c| {
        matches!(
            c,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    let json = object.to_string();
    if !json.contains(is_special) {
        return json;
    }
    json.chars().fold(String::new(), |mut text, c| {
        if is_special(c) {
            let _ = write!(text, "\\u{:04x}", u32::from(c));
        } else {
            text.push(c);
        }
        text
    })
}

/// A successful answer.
pub(crate) struct Response {
    pub(crate) body: Bytes,
    pub(crate) warnings: Vec<String>,
}

impl Response {
    pub(super) fn new(headers: &http::HeaderMap, body: Bytes) -> Self {
        let warnings = headers.get_all(http::header::WARNING).iter().map(|header| {
            let header = String::from_utf8_lossy(header.as_bytes());
            let quoted = header.splitn(3, ' ').last().unwrap_or_default();
            serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned())
        });
        Self {
            body,
            warnings: warnings.collect(),
        }
    }

    pub(crate) fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ApiError> {
        serde_json::from_slice(&self.body).map_err(|error| ApiError::malformed(&error))
    }
}
