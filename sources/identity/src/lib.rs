//! Turns a cloud identity, a GitHub App or a Vault token into short-lived logins and data keys.
//!
//! An [`Identity`] is a plain name, which requests and caches are keyed by. [`Identities`] gives its
//! [`Session`], which holds all that was obtained for it and for nobody else. Each way to a token
//! takes the address that it is for, and refuses one that is not the provider's.

mod aws;
mod azure;
mod cache;
mod cluster;
mod error;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod gcp;
mod github;
mod http;
mod identities;
mod identity;
mod key;
mod logins;
mod sdk;
mod session;
mod vault;

pub use crate::{
    cache::Expiring,
    cluster::{CloudCluster, ClusterAddress},
    error::{Error, Reason, Result},
    github::GitHubApp,
    identities::Identities,
    identity::{Account, AccountToken, Identity, Provider, ServiceAccounts},
    key::EncryptedKey,
    logins::{BucketLogin, RegistryLogin},
    session::Session,
    vault::Vault,
};
