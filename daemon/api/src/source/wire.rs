//! The flat form in which a source is written, and the way between it and the enums.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::{
    DirectorySource, GitRef, GitSource, HelmSource, OciRef, OciSource, SourceLocation,
    UpgradePolicy, Verify,
};
use crate::{
    CommitHash, Follow, GitUrl, NameRef, OciDigest, OciUrl, Period, Text, VersionRange, rule::Rule,
};

const ONE_MEMBER: Rule = Rule::new(
    "has(self.git) == (self.?type.orValue('') == 'Git') && has(self.oci) == (self.?type.orValue('') == 'OCI') \
     && has(self.helm) == (self.?type.orValue('') == 'Helm') \
     && has(self.directory) == (self.?type.orValue('') == 'Directory')",
    "of git, oci, helm and directory, set exactly the one that type names",
);
const TYPE_OR_FOLLOW: Rule = Rule::new(
    "has(self.type) || (has(self.follow) && !has(self.secretRef) && !has(self.verify))",
    "give type; or give follow, which then brings the repository, secretRef and verify of that set",
);
const PLAIN_DIRECTORY: Rule = Rule::new(
    "self.?type.orValue('') != 'Directory' || !(has(self.secretRef) || has(self.verify))",
    "a Directory source takes neither secretRef nor verify",
);
const ONE_GIT_REF: Rule = Rule::new(
    "[has(self.branch), has(self.tag), has(self.revision), has(self.commit), has(self.semver)] \
     .filter(is_set, is_set).size() <= 1",
    "give at most one of branch, tag, revision, commit and semver",
);
const PREFIX_OF_RANGE: Rule = Rule::new(
    "!has(self.tagPrefix) || has(self.semver)",
    "tagPrefix needs semver",
);
const ONE_OCI_REF: Rule = Rule::new(
    "[has(self.tag), has(self.digest), has(self.semver)].filter(is_set, is_set).size() <= 1",
    "give at most one of tag, digest and semver",
);

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [ONE_MEMBER, TYPE_OR_FOLLOW, PLAIN_DIRECTORY]))]
pub(super) struct Source {
    /// The kind of source. With `follow` it may be left out, for the repository of that set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    r#type: Option<Type>,
    /// A git repository. Without a branch, tag, revision, commit or semver, its default branch is followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    git: Option<GitSource>,
    /// An OCI artifact. Without a tag, digest or semver, `latest` is followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    oci: Option<OciSource>,
    /// A Helm chart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    helm: Option<HelmSource>,
    /// A folder on the daemon's machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    directory: Option<DirectorySource>,
    /// How often to look for a new revision.
    #[serde(default = "default_interval")]
    interval: Period,
    /// Which moves within a version range are allowed. An exact version always wins.
    #[serde(default)]
    upgrade_policy: UpgradePolicy,
    /// The Secret that holds the credentials, under the same keys as for Flux.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    secret_ref: Option<NameRef>,
    /// Builds only revisions that are signed with one of these keys.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    verify: Option<Verify>,
    /// Takes the newest revision and images that have passed all waves of another set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    follow: Option<Follow>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
enum Type {
    Git,
    #[serde(rename = "OCI")]
    Oci,
    Helm,
    Directory,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [ONE_GIT_REF, PREFIX_OF_RANGE]))]
pub(super) struct Git {
    /// An `https://`, `http://`, `ssh://`, `git://` or `file://` URL, or `USER@HOST:PATH`.
    url: GitUrl,
    /// The branch to follow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    branch: Option<Text>,
    /// The tag to follow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tag: Option<Text>,
    /// The branch or the tag to follow, where it is not known which it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    revision: Option<Text>,
    /// The commit to stay at, by all 40 digits of its hash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    commit: Option<CommitHash>,
    /// Follows the tag with the highest version in this range, in Helm's syntax.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    semver: Option<VersionRange>,
    /// With `semver`, counts only tags that start with this, such as `shop/`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tag_prefix: Option<Text>,
    /// Fetches submodules, and theirs. Without it, a build that reads in one fails.
    #[serde(default)]
    submodules: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [ONE_OCI_REF]))]
pub(super) struct Oci {
    /// The repository, as `oci://HOST/NAME`.
    url: OciUrl,
    /// The tag to follow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tag: Option<Text>,
    /// The digest of the manifest to stay at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    digest: Option<OciDigest>,
    /// Follows the tag with the highest version in this range, in Helm's syntax.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    semver: Option<VersionRange>,
    /// Reaches the registry over plain HTTP.
    #[serde(default)]
    insecure: bool,
}

fn default_interval() -> Period {
    Period::from_secs(15)
}

pub(super) fn path<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    Text::deserialize(deserializer).map(|text| text.as_str().into())
}

impl TryFrom<Source> for super::Source {
    type Error = &'static str;

    fn try_from(wire: Source) -> Result<Self, Self::Error> {
        let has_secrets = wire.secret_ref.is_some() || wire.verify.is_some();
        let location = match (wire.r#type, wire.git, wire.oci, wire.helm, wire.directory) {
            (Some(Type::Git), Some(git), None, None, None) => SourceLocation::Git(git),
            (Some(Type::Oci), None, Some(oci), None, None) => SourceLocation::Oci(oci),
            (Some(Type::Helm), None, None, Some(helm), None) => SourceLocation::Helm(helm),
            (Some(Type::Directory), None, None, None, Some(folder)) => {
                SourceLocation::Directory(folder)
            }
            (None, None, None, None, None) if wire.follow.is_some() && !has_secrets => {
                SourceLocation::Inherited
            }
            (None, ..) => return Err(TYPE_OR_FOLLOW.message),
            _ => return Err(ONE_MEMBER.message),
        };
        if matches!(location, SourceLocation::Directory(_)) && has_secrets {
            return Err(PLAIN_DIRECTORY.message);
        }
        Ok(Self {
            location,
            interval: wire.interval,
            upgrade_policy: wire.upgrade_policy,
            secret_ref: wire.secret_ref,
            verify: wire.verify,
            follow: wire.follow,
        })
    }
}

impl From<super::Source> for Source {
    fn from(source: super::Source) -> Self {
        let (r#type, git, oci, helm, directory) = match source.location {
            SourceLocation::Git(git) => (Some(Type::Git), Some(git), None, None, None),
            SourceLocation::Oci(oci) => (Some(Type::Oci), None, Some(oci), None, None),
            SourceLocation::Helm(helm) => (Some(Type::Helm), None, None, Some(helm), None),
            SourceLocation::Directory(folder) => {
                (Some(Type::Directory), None, None, None, Some(folder))
            }
            SourceLocation::Inherited => (None, None, None, None, None),
        };
        Self {
            r#type,
            git,
            oci,
            helm,
            directory,
            interval: source.interval,
            upgrade_policy: source.upgrade_policy,
            secret_ref: source.secret_ref,
            verify: source.verify,
            follow: source.follow,
        }
    }
}

impl TryFrom<Git> for GitSource {
    type Error = &'static str;

    fn try_from(wire: Git) -> Result<Self, Self::Error> {
        if wire.tag_prefix.is_some() && wire.semver.is_none() {
            return Err(PREFIX_OF_RANGE.message);
        }
        let semver = wire.semver.map(|range| GitRef::Semver {
            range,
            tag_prefix: wire.tag_prefix,
        });
        let given = [
            wire.branch.map(GitRef::Branch),
            wire.tag.map(GitRef::Tag),
            wire.revision.map(GitRef::Revision),
            wire.commit.map(GitRef::Commit),
            semver,
        ];
        let mut given = given.into_iter().flatten();
        let reference = given.next().unwrap_or(GitRef::Head);
        if given.next().is_some() {
            return Err(ONE_GIT_REF.message);
        }
        Ok(Self {
            url: wire.url,
            reference,
            submodules: wire.submodules,
        })
    }
}

impl From<GitSource> for Git {
    fn from(
        GitSource {
            url,
            reference,
            submodules,
        }: GitSource,
    ) -> Self {
        let head = Self {
            url,
            branch: None,
            tag: None,
            revision: None,
            commit: None,
            semver: None,
            tag_prefix: None,
            submodules,
        };
        match reference {
            GitRef::Head => head,
            GitRef::Branch(branch) => Self {
                branch: Some(branch),
                ..head
            },
            GitRef::Tag(tag) => Self {
                tag: Some(tag),
                ..head
            },
            GitRef::Revision(name) => Self {
                revision: Some(name),
                ..head
            },
            GitRef::Commit(commit) => Self {
                commit: Some(commit),
                ..head
            },
            GitRef::Semver { range, tag_prefix } => Self {
                semver: Some(range),
                tag_prefix,
                ..head
            },
        }
    }
}

impl TryFrom<Oci> for OciSource {
    type Error = &'static str;

    fn try_from(wire: Oci) -> Result<Self, Self::Error> {
        let reference = match (wire.tag, wire.digest, wire.semver) {
            (None, None, None) => OciRef::Latest,
            (Some(tag), None, None) => OciRef::Tag(tag),
            (None, Some(digest), None) => OciRef::Digest(digest),
            (None, None, Some(range)) => OciRef::Semver(range),
            _ => return Err(ONE_OCI_REF.message),
        };
        Ok(Self {
            url: wire.url,
            reference,
            insecure: wire.insecure,
        })
    }
}

impl From<OciSource> for Oci {
    fn from(
        OciSource {
            url,
            reference,
            insecure,
        }: OciSource,
    ) -> Self {
        let latest = Self {
            url,
            tag: None,
            digest: None,
            semver: None,
            insecure,
        };
        match reference {
            OciRef::Latest => latest,
            OciRef::Tag(tag) => Self {
                tag: Some(tag),
                ..latest
            },
            OciRef::Digest(digest) => Self {
                digest: Some(digest),
                ..latest
            },
            OciRef::Semver(range) => Self {
                semver: Some(range),
                ..latest
            },
        }
    }
}
