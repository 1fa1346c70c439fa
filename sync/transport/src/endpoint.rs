//! The way to an API server: a kubeconfig, or something that is asked for one as time goes by.

use std::{fmt, sync::Arc, time::Duration};

use futures::future::BoxFuture;
use kube::Config;

use crate::TransportError;

/// How to reach an API server and sign in to it.
#[derive(Clone)]
pub enum Endpoint {
    /// With the same address and user throughout.
    Fixed(Arc<Config>),
    /// With what is issued for a while.
    Issued(Arc<dyn LoginSource>),
}

/// Issues logins. It prints as the cluster's name.
pub trait LoginSource: fmt::Display + Send + Sync {
    /// The current one. `was_refused` is whether the server has refused the last.
    fn login(&self, was_refused: bool) -> BoxFuture<'_, Result<Login, TransportError>>;
}

/// An address with a token.
#[expect(missing_debug_implementations, reason = "it holds a token")]
pub struct Login {
    /// Both.
    pub config: Config,
    /// When to ask again.
    pub lifetime: Duration,
}

impl From<Config> for Endpoint {
    fn from(config: Config) -> Self {
        Self::Fixed(config.into())
    }
}

impl Endpoint {
    /// The user whom its requests impersonate.
    pub fn impersonates(&self) -> Option<&str> {
        match self {
            Self::Fixed(config) => config.auth_info.impersonate.as_deref(),
            Self::Issued(_) => None,
        }
    }
}

/// The server's address, or the name that stands for it.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(config) => config.cluster_url.fmt(f),
            Self::Issued(source) => source.fmt(f),
        }
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
