//! What a message is made from, and what it becomes.

use base64::prelude::{BASE64_STANDARD, Engine};
use lockstep_api::{Data, LookupError, RootSyncSet};
use serde_json::Value;
use url::Url;

use crate::{http::parse_url, notify::notice::Notice};

/// A POST of JSON. It has no `Debug`, since its address and headers are secrets.
pub(in crate::notify) struct Message {
    pub(in crate::notify) url: Url,
    pub(in crate::notify) headers: Vec<(&'static str, String)>,
    pub(in crate::notify) body: String,
}

/// Why a receiver's Secret does not say where to send, or as whom.
#[derive(Debug, thiserror::Error)]
pub(in crate::notify) enum AddressError {
    #[error(transparent)]
    Lookup(#[from] LookupError),
    #[error("the Secret's address is no URL: {0}")]
    Address(String),
    #[error("{0}")]
    Forge(String),
    #[error(transparent)]
    App(#[from] lockstep_identity::Error),
}

/// All that goes into a message.
pub(in crate::notify) struct MessageParts<'a> {
    pub(in crate::notify) notice: &'a Notice,
    pub(in crate::notify) set: &'a RootSyncSet,
    pub(in crate::notify) secret: &'a Data,
    /// The set's page on the dashboard.
    pub(in crate::notify) link: Option<Url>,
}

impl Message {
    pub(super) fn new(url: Url, body: &Value) -> Self {
        Self {
            url,
            headers: Vec::new(),
            body: body.to_string(),
        }
    }

    pub(super) fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// A token of the form `USER:PASSWORD` is sent as those.
    pub(super) fn with_token(self, token: &str) -> Self {
        if token.contains(':') {
            self.with(
                "authorization",
                format!("Basic {}", BASE64_STANDARD.encode(token)),
            )
        } else {
            self.with("authorization", format!("Bearer {token}"))
        }
    }
}

impl MessageParts<'_> {
    /// A value without the line break that `echo` and editors leave at its end.
    pub(super) fn required(&self, key: &str) -> Result<&str, LookupError> {
        self.secret.text(key).map(str::trim)
    }

    pub(super) fn optional(&self, key: &str) -> Result<Option<&str>, LookupError> {
        self.secret.get(key).map(|_| self.required(key)).transpose()
    }

    /// The Secret's `token`, or else its `username` and `password` as one.
    pub(super) fn login(&self) -> Result<String, LookupError> {
        match (self.optional("username")?, self.optional("password")?) {
            (Some(user), Some(password)) if self.secret.get("token").is_none() => {
                Ok(format!("{user}:{password}"))
            }
            _ => self.required("token").map(str::to_owned),
        }
    }

    pub(super) fn address(&self) -> Result<Url, AddressError> {
        address(self.required("address")?)
    }
}

pub(super) fn address(text: &str) -> Result<Url, AddressError> {
    // A missing scheme is not taken for plain HTTP here, since a token would travel in the clear.
    if !text.contains("://") {
        return Err(AddressError::Address(
            "it must begin with https:// or http://".to_owned(),
        ));
    }
    parse_url(text).map_err(AddressError::Address)
}
