//! Who logs in, and the hub that vouches for them.

use std::{collections::BTreeMap, fmt};

use futures::future::BoxFuture;
use jiff::Timestamp;

use crate::Result;

/// A cloud.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Provider {
    /// Amazon Web Services.
    Aws,
    /// Google Cloud.
    Gcp,
    /// Microsoft Azure.
    Azure,
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Aws => "AWS",
            Self::Gcp => "GCP",
            Self::Azure => "Azure",
        })
    }
}

/// An identity, as an object in some namespace names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    /// The cloud.
    pub provider: Provider,
    /// The namespace of the object.
    pub namespace: String,
    /// A ServiceAccount of that namespace.
    pub service_account: Option<String>,
}

/// A ServiceAccount of the hub.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Account {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ServiceAccount {}/{}", self.namespace, self.name)
    }
}

/// A token that the hub has issued.
#[expect(missing_debug_implementations, reason = "it holds a token")]
pub struct AccountToken {
    /// The token.
    pub token: String,
    /// When it ends.
    pub expires: Timestamp,
}

/// The hub's ServiceAccounts.
pub trait ServiceAccounts: Send + Sync {
    /// The annotations of `account`.
    fn annotations<'a>(
        &'a self,
        account: &'a Account,
    ) -> BoxFuture<'a, Result<BTreeMap<String, String>>>;

    /// A token of `account` that only `audience` accepts.
    fn token<'a>(
        &'a self,
        account: &'a Account,
        audience: &'a str,
    ) -> BoxFuture<'a, Result<AccountToken>>;

    /// The issuer that its tokens name.
    fn issuer(&self) -> BoxFuture<'_, Result<String>>;
}
