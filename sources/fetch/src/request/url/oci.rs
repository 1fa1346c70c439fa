//! The address of a repository in a registry.

use std::{fmt, str::FromStr};

use url::{Host, Url};

use super::{HttpUrl, invalid};
use crate::{Error, OciRef, Result, request::Login};

/// A repository in a registry: `oci://HOST/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OciUrl {
    /// The host, with its port if it has one.
    pub(crate) registry: String,
    pub(crate) repository: String,
    pub(crate) login: Option<Login>,
}

impl OciUrl {
    /// Parses a URL whose repository may be empty.
    pub(super) fn parse_prefix(text: &str) -> Result<Self> {
        let rest = text
            .strip_prefix("oci://")
            .ok_or_else(|| invalid(text, "expected oci://HOST/NAME"))?;
        let HttpUrl { url, login } = HttpUrl::parse(text, &format!("https://{rest}"))?;
        let repository = url.path().trim_matches('/');
        if repository.contains([':', '@']) {
            return Err(invalid(text, "the tag or digest belongs in its own field"));
        }
        let is_name = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-/".contains(c);
        if !repository.chars().all(is_name) || url.query().is_some() {
            return Err(invalid(
                text,
                "expected oci://HOST/NAME, with the name in lower case",
            ));
        }
        Ok(Self {
            registry: url.authority().into(),
            repository: repository.into(),
            login,
        })
    }

    /// The repository of an image that is named as in a pod, without a tag.
    pub fn of_image(name: &str) -> Result<Self> {
        let is_host = |first: &str| first.contains(['.', ':']) || first == "localhost";
        match name.split_once('/').filter(|(first, _)| is_host(first)) {
            Some(("index.docker.io", path)) => format!("oci://docker.io/{path}"),
            Some(_) => format!("oci://{name}"),
            None => format!("oci://docker.io/{name}"),
        }
        .parse()
    }

    /// The repository `name` below this one.
    pub(crate) fn below(&self, name: &str) -> Self {
        let repository = format!("{}/{name}", self.repository)
            .trim_start_matches('/')
            .into();
        Self {
            repository,
            ..self.clone()
        }
    }

    /// Whether the registry is on this machine.
    pub fn is_loopback(&self) -> bool {
        Url::parse(&format!("https://{}", self.registry)).is_ok_and(|url| match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        })
    }

    /// Parses a URL that may end in `:TAG`, `@DIGEST` or both, of which the digest counts.
    pub fn with_reference(text: &str) -> Result<(Self, Option<OciRef>)> {
        let name_at = text
            .rfind('/')
            .filter(|&at| at >= "oci://".len())
            .unwrap_or(text.len());
        let suffix_at = text[name_at..]
            .find([':', '@'])
            .map_or(text.len(), |at| name_at + at);
        let (url, suffix) = text.split_at(suffix_at);
        let reference = suffix.split_once('@').or_else(|| suffix.split_once(':'));
        let reference = reference
            .map(|(_, reference)| reference.parse())
            .transpose();
        // Parsed in parts, the text no longer shows which of them is a password.
        let malformed = || {
            invalid(
                text,
                "expected oci://HOST/NAME[:TAG][@sha256:DIGEST], with the name in lower case",
            )
        };
        url.parse().ok().zip(reference.ok()).ok_or_else(malformed)
    }
}

impl FromStr for OciUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let url = Self::parse_prefix(text)?;
        if url.repository.is_empty() {
            return Err(invalid(text, "expected oci://HOST/NAME"));
        }
        Ok(url)
    }
}

impl fmt::Display for OciUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}/{}", self.registry, self.repository)
    }
}
