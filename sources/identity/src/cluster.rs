//! A cluster by the name that its cloud gives it.

use std::{fmt, str::FromStr};

use crate::{Error, Provider, Reason, Result};

/// An EKS, GKE or AKS cluster. It prints as its full name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CloudCluster {
    pub(crate) provider: Provider,
    pub(crate) name: String,
}

/// Where a cluster is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterAddress {
    /// The URL of its API server.
    pub server: String,
    /// Its certificate authority, as PEM in base64. Without one, the system's are trusted.
    pub authority: Option<String>,
}

impl CloudCluster {
    /// Whose cluster it is.
    pub fn provider(&self) -> Provider {
        self.provider
    }
}

impl FromStr for CloudCluster {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let provider = match name.split(['/', ':']).collect::<Vec<_>>()[..] {
            ["arn", _, "eks", _, _, "cluster", _] => Some(Provider::Aws),
            ["projects", _, "locations", _, "clusters", _] => Some(Provider::Gcp),
            ["", "subscriptions", _, _, _, "providers", _, _, _] => Some(Provider::Azure),
            _ => None,
        };
        let provider = provider.filter(|_| is_resource_name(name));
        let unknown = || {
            Reason::IdentityInvalid.because(format!("{name:?} names no EKS, GKE or AKS cluster"))
        };
        Ok(Self {
            provider: provider.ok_or_else(unknown)?,
            name: name.to_owned(),
        })
    }
}

impl fmt::Display for CloudCluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Whether `name` stays the path that it reads as, when it is put into a URL.
pub(crate) fn is_resource_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:/()@".contains(c);
    name.chars().all(is_plain) && name.split('/').all(|part| part != "." && part != "..")
}
