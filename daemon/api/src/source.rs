//! `spec.source`: where a set's files come from.

mod wire;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    BucketUrl, ChartUrl, CommitHash, Follow, GitUrl, Identity, Label, NameRef, OciDigest, OciUrl,
    Period, ServerUrl, Text, Verify, VersionRange,
};

/// Where a set's files come from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "wire::Source", into = "wire::Source")]
pub struct Source {
    /// The repository, and the revision to follow in it.
    pub location: SourceLocation,
    /// How often to look for a new revision.
    pub interval: Period,
    /// Which moves within a version range are allowed.
    pub upgrade_policy: UpgradePolicy,
    /// The Secret that holds the credentials.
    pub secret_ref: Option<NameRef>,
    /// The identity in a cloud to log in as instead.
    pub identity: Option<Identity>,
    /// Who must have signed a revision.
    pub verify: Option<Verify>,
    /// The set that chooses the revision, in place of `location`.
    pub follow: Option<Follow>,
}

impl Source {
    /// The repository and the name of the branch that it follows, if it does. The default branch has none.
    pub fn followed_branch(&self) -> Option<(&GitSource, Option<&str>)> {
        let (SourceLocation::Git(git), None) = (&self.location, &self.follow) else {
            return None;
        };
        match &git.reference {
            GitRef::Head => Some((git, None)),
            GitRef::Branch(name) | GitRef::Revision(name) => Some((git, Some(name))),
            _ => None,
        }
    }

    /// Whether it takes the newest of several versions, so that the upgrade policy applies.
    pub fn follows_range(&self) -> bool {
        match &self.location {
            _ if self.follow.is_some() => false,
            SourceLocation::Git(git) => matches!(git.reference, GitRef::Semver { .. }),
            SourceLocation::Oci(oci) => matches!(oci.reference, OciRef::Semver(_)),
            SourceLocation::Helm(_) => true,
            SourceLocation::Bucket(_)
            | SourceLocation::Directory(_)
            | SourceLocation::Inherited => false,
        }
    }
}

/// A repository, and the revision to follow in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SourceLocation {
    /// A git repository.
    Git(GitSource),
    /// An OCI artifact.
    Oci(OciSource),
    /// A Helm chart.
    Helm(HelmSource),
    /// A folder of a bucket.
    Bucket(BucketSource),
    /// A folder on the daemon's machine.
    Directory(DirectorySource),
    /// That of the set which is followed.
    Inherited,
}

impl SourceLocation {
    /// Whether `other` has the same revisions, whichever of them it follows.
    pub fn is_same_repository(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Git(one), Self::Git(other)) => one.url == other.url,
            (Self::Oci(one), Self::Oci(other)) => one.url == other.url,
            (Self::Helm(one), Self::Helm(other)) => {
                (&one.url, &one.name) == (&other.url, &other.name)
            }
            _ => self == other,
        }
    }
}

/// A git repository.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "wire::Git", into = "wire::Git")]
pub struct GitSource {
    /// Where it is.
    pub url: GitUrl,
    /// What to follow.
    pub reference: GitRef,
    /// Whether submodules are fetched too.
    pub submodules: bool,
}

/// What to follow in a git repository.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GitRef {
    /// The remote's default branch.
    Head,
    /// A branch.
    Branch(Text),
    /// A tag.
    Tag(Text),
    /// A branch, a tag or a commit, whichever has this name.
    Revision(Text),
    /// One commit.
    Commit(CommitHash),
    /// The tag with the highest version in a range.
    Semver {
        /// The range.
        range: VersionRange,
        /// What stands before the version in the tags that count.
        tag_prefix: Option<Text>,
    },
}

/// An OCI artifact.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "wire::Oci", into = "wire::Oci")]
pub struct OciSource {
    /// Its repository.
    pub url: OciUrl,
    /// What to follow.
    pub reference: OciRef,
    /// Whether the registry is reached over plain HTTP.
    pub insecure: bool,
}

/// What to follow in an OCI repository.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum OciRef {
    /// The tag `latest`.
    Latest,
    /// A tag.
    Tag(Text),
    /// One manifest.
    Digest(OciDigest),
    /// The tag with the highest version in a range.
    Semver(VersionRange),
}

/// A Helm chart.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HelmSource {
    /// A chart repository (`https://`) or a registry path that holds charts (`oci://`).
    pub url: ChartUrl,
    /// The chart's name.
    pub name: Text,
    /// An exact version, or a range in Helm's syntax. Without it, the highest release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<VersionRange>,
    /// Reaches an `oci://` registry over plain HTTP.
    #[serde(default)]
    pub insecure: bool,
}

/// A folder of a bucket.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BucketSource {
    /// `s3://BUCKET/FOLDER`, `gs://BUCKET/FOLDER` or `az://ACCOUNT/CONTAINER/FOLDER`. The folder may be left out.
    pub url: BucketUrl,
    /// The server, where that is not the cloud's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<ServerUrl>,
    /// The region of an S3 bucket; by default `us-east-1`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<Label>,
}

/// A folder on the daemon's machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DirectorySource {
    /// The folder. With `--config`, it may be relative to this manifest or start with `~/`.
    #[serde(deserialize_with = "wire::path")]
    #[schemars(with = "Text")]
    pub path: PathBuf,
}

/// Which moves within a version range are allowed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum UpgradePolicy {
    /// No downgrade, and no jump to another major version.
    #[default]
    Enforce,
    /// Always the highest version in the range.
    Ignore,
}
