//! What to fetch, as plain values that are valid once made.

mod address;
mod bucket;
mod credentials;
mod reference;
mod url;

use std::{fmt, path::PathBuf, time::Duration};

pub use self::{
    address::RepositoryId,
    bucket::Bucket,
    credentials::Credentials,
    reference::{CommitId, Digest, GitRef, OciRef, OciTag},
    url::{ChartUrl, FileUrl, GitUrl, OciUrl, redact_url, without_login},
};
pub(crate) use self::{
    bucket::Service,
    credentials::Login,
    url::{ChartLocation, GitLocation, HostPath, HttpUrl},
};
use crate::{Reason, Result, TrustedKeys, UpgradePolicy, VersionRange};

/// A source, with all that is needed to follow it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// Where the files are.
    pub source: Source,
    /// How to connect and log in.
    pub credentials: Credentials,
    /// With keys, a revision that none of them signed is an error.
    pub verify: Option<TrustedKeys>,
    /// The time between polls. A repository is polled at the shortest interval of its subscribers.
    pub interval: Duration,
    /// How far a version range may move from `installed`.
    pub upgrade_policy: UpgradePolicy,
    /// The [`Snapshot::version`](crate::Snapshot::version) that runs now.
    pub installed: Option<String>,
}

impl Request {
    /// An anonymous request with the default interval and policy.
    pub fn new(source: Source) -> Self {
        Self {
            source,
            credentials: Credentials::default(),
            verify: None,
            interval: Duration::from_secs(15),
            upgrade_policy: UpgradePolicy::default(),
            installed: None,
        }
    }

    /// The request for exactly this revision. A bucket, a file or a directory can only be taken as it is.
    pub fn at(&self, revision: &str) -> Result<Self> {
        let mut pinned = self.clone();
        match &mut pinned.source {
            Source::Git { reference, .. } => *reference = GitRef::Commit(revision.parse()?),
            Source::Oci { reference, .. } | Source::Image { reference, .. } => {
                *reference = OciRef::Digest(revision.parse()?);
            }
            Source::Helm { version, .. } => *version = revision.parse()?,
            Source::Bucket(_) | Source::File { .. } | Source::Directory { .. } => {}
        }
        Ok(pinned)
    }

    /// The installed version, where it can make a difference.
    pub(crate) fn enforced_from(&self) -> Option<&str> {
        let has_range = matches!(
            self.source,
            Source::Git {
                reference: GitRef::Semver(_),
                ..
            } | Source::Oci {
                reference: OciRef::Semver(_),
                ..
            } | Source::Image {
                reference: OciRef::Semver(_) | OciRef::Pattern(_),
                ..
            } | Source::Helm { .. }
        );
        self.installed
            .as_deref()
            .filter(|_| has_range && self.upgrade_policy == UpgradePolicy::Enforce)
    }
}

/// A remote and what to take from it. It prints as both, without credentials.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A git repository.
    Git {
        /// The repository.
        url: GitUrl,
        /// The commit to take.
        reference: GitRef,
        /// Whether submodules are fetched too. Otherwise, reading in one is an error.
        submodules: bool,
    },
    /// An artifact or an image in a registry.
    Oci {
        /// The repository.
        url: OciUrl,
        /// The manifest to take.
        reference: OciRef,
        /// Whether to speak plain HTTP.
        insecure: bool,
    },
    /// A container image, of which only the tag and the digest are wanted. Its tree is empty.
    Image {
        /// The repository.
        url: OciUrl,
        /// The manifest to take.
        reference: OciRef,
        /// Whether to speak plain HTTP.
        insecure: bool,
    },
    /// A Helm chart. Its `Chart.yaml` is at the root of the tree.
    Helm {
        /// The repository.
        url: ChartUrl,
        /// The chart's name.
        name: String,
        /// The versions to choose from.
        version: VersionRange,
        /// Whether to speak plain HTTP to a registry.
        insecure: bool,
    },
    /// The objects of a bucket below a prefix.
    Bucket(Bucket),
    /// One file on a web server. The tree holds it as [`FileUrl::NAME`].
    File {
        /// Where it is.
        url: FileUrl,
    },
    /// A folder on this machine.
    Directory {
        /// The root of the tree.
        path: PathBuf,
    },
}

impl Source {
    /// Points it at what a person calls a revision: a branch, a tag, a commit, a digest or a range of versions.
    pub fn point_at(&mut self, revision: &str) -> Result<()> {
        match self {
            Self::Git { reference, .. } => *reference = GitRef::named(revision),
            Self::Oci { reference, .. } | Self::Image { reference, .. } => {
                *reference = OciRef::named(revision)?;
            }
            Self::Helm { version, .. } => *version = revision.parse()?,
            Self::Bucket(_) => {
                return Err(Reason::InvalidSource.because("--revision does not apply to a bucket"));
            }
            Self::File { .. } | Self::Directory { .. } => {
                return Err(Reason::InvalidSource
                    .because("--revision does not apply to a Directory source"));
            }
        }
        Ok(())
    }

    /// Whether its revisions can be verified.
    pub fn has_signatures(&self) -> bool {
        match self {
            Self::Git { .. } | Self::Oci { .. } | Self::Image { .. } => true,
            Self::Helm { url, .. } => matches!(url.0, ChartLocation::Registry(_)),
            Self::Bucket(_) | Self::File { .. } | Self::Directory { .. } => false,
        }
    }

    /// Whether fetching it reads this machine's files.
    pub fn is_local(&self) -> bool {
        match self {
            Self::Git { url, .. } => url.is_local(),
            Self::Oci { .. }
            | Self::Image { .. }
            | Self::Helm { .. }
            | Self::Bucket(_)
            | Self::File { .. } => false,
            Self::Directory { .. } => true,
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Git { url, reference, .. } => write!(f, "{reference} of {url}"),
            Self::Oci { url, reference, .. } | Self::Image { url, reference, .. } => {
                write!(f, "{reference} of {url}")
            }
            Self::Helm {
                url, name, version, ..
            } => write!(f, "version {version} of chart {name} in {url}"),
            Self::Bucket(bucket) => bucket.fmt(f),
            Self::File { url } => url.0.fmt(f),
            Self::Directory { path } => write!(f, "directory {}", path.display()),
        }
    }
}
