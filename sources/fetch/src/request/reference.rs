//! The ways to name a revision in a repository.

use std::{fmt, str::FromStr};

use sha2::{Digest as _, Sha256};

use crate::{Error, Reason, Result, TagPattern, TagRange};

/// Which commit of a git repository to take.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum GitRef {
    /// The remote's default branch, whichever that is at each poll.
    #[default]
    Head,
    /// The tip of a branch.
    Branch(String),
    /// A lightweight or annotated tag.
    Tag(String),
    /// One commit.
    Commit(CommitId),
    /// The highest tag in a range.
    Semver(TagRange),
    /// A full ref such as `refs/pull/1/head`, else a tag, else a branch.
    Name(String),
}

impl GitRef {
    /// Like [`Self::guess`], for a word that may also be a range of versions.
    pub fn named(revision: &str) -> Self {
        range(revision).map_or_else(|| Self::guess(revision), |it| Self::Semver(it.into()))
    }

    /// Reads a revision as a person gives it on a command line or in a URL.
    pub fn guess(text: &str) -> Self {
        match text.parse() {
            Ok(commit) => Self::Commit(commit),
            Err(_) if text == "HEAD" => Self::Head,
            Err(_) => Self::Name(text.into()),
        }
    }
}

impl fmt::Display for GitRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Head => f.write_str("HEAD"),
            Self::Branch(name) => write!(f, "branch {name}"),
            Self::Tag(name) => write!(f, "tag {name}"),
            Self::Commit(id) => write!(f, "commit {}", id.0),
            Self::Semver(versions) => versions.fmt(f),
            Self::Name(name) => write!(f, "revision {name}"),
        }
    }
}

/// A full git commit hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CommitId(pub(crate) gix::ObjectId);

impl FromStr for CommitId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        gix::ObjectId::from_hex(text.as_bytes())
            .map(Self)
            .map_err(|_| {
                Reason::InvalidSource.because(format!(
                    "{text:?} is not a full commit hash of 40 hex digits"
                ))
            })
    }
}

/// Which manifest of an OCI repository to take.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum OciRef {
    /// Whatever a tag points to at each poll.
    Tag(OciTag),
    /// One manifest.
    Digest(Digest),
    /// The highest tag in a range.
    Semver(TagRange),
    /// The last of the tags that match.
    Pattern(TagPattern),
}

impl Default for OciRef {
    /// The tag `latest`.
    fn default() -> Self {
        Self::Tag(OciTag("latest".into()))
    }
}

impl FromStr for OciRef {
    type Err = Error;

    /// Reads a digest or a tag.
    fn from_str(text: &str) -> Result<Self> {
        if text.contains(':') {
            text.parse().map(Self::Digest)
        } else {
            text.parse().map(Self::Tag)
        }
    }
}

impl fmt::Display for OciRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tag(tag) => write!(f, "tag {tag}"),
            Self::Digest(digest) => write!(f, "digest {digest}"),
            Self::Semver(versions) => versions.fmt(f),
            Self::Pattern(tags) => tags.fmt(f),
        }
    }
}

/// A tag in a registry. A `+` is read as the `_` that stands for it there.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OciTag(String);

impl FromStr for OciTag {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let tag = text.replace('+', "_");
        let valid = (1..=128).contains(&tag.len())
            && !tag.starts_with(['.', '-'])
            && tag
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
        valid.then_some(Self(tag)).ok_or_else(|| {
            Reason::InvalidSource.because(format!(
                "{text:?} is not a tag of up to 128 letters, digits, '_', '.' and '-'"
            ))
        })
    }
}

impl fmt::Display for OciTag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A `sha256:` digest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Deserialize, serde::Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest(pub(crate) [u8; 32]);

impl Digest {
    pub(crate) fn of(content: &[u8]) -> Self {
        Self(Sha256::digest(content).into())
    }

    /// As registries without a referrers API, and cosign, spell it in a tag.
    pub(crate) fn as_tag(self) -> String {
        format!("sha256-{}", hex::encode(self.0))
    }

    /// Fails unless what arrived has this digest.
    pub(crate) fn verify(self, actual: Self) -> Result<()> {
        if self == actual {
            return Ok(());
        }
        Err(Reason::DigestMismatch
            .because(format!("expected the digest {self}, but received {actual}")))
    }
}

impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bytes = text
            .strip_prefix("sha256:")
            .and_then(|digits| hex::decode(digits).ok());
        bytes
            .and_then(|bytes| bytes.try_into().ok())
            .map(Self)
            .ok_or_else(|| {
                Reason::InvalidSource.because(format!(
                    "{text:?} is not a digest: sha256: and 64 hex digits"
                ))
            })
    }
}

impl TryFrom<String> for Digest {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", hex::encode(self.0))
    }
}

impl OciRef {
    /// A tag, a digest or a range of versions.
    pub fn named(revision: &str) -> Result<Self> {
        range(revision).map_or_else(|| revision.parse(), |it| Ok(Self::Semver(it.into())))
    }
}

/// A plain version is the name of a tag, and no range.
fn range(revision: &str) -> Option<crate::VersionRange> {
    let has_operator = revision.contains(['^', '~', '*', '<', '>', '=', '|', ' ']);
    has_operator.then(|| revision.parse().ok())?
}
