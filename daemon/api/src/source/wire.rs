//! The flat form in which a source is written, and the way between it and the enums.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::{
    BucketSource, DirectorySource, GitRef, GitSource, HelmSource, OciRef, OciSource,
    SourceLocation, UpgradePolicy,
};
use crate::{
    CommitHash, Follow, GitUrl, Identity, NameRef, OciDigest, OciUrl, Period, Text, Verify,
    VersionRange, identity::ONE_LOGIN, rule::Rule,
};

const ONE_MEMBER: Rule = Rule::new(
    "has(self.git) == (self.?type.orValue('') == 'Git') && has(self.oci) == (self.?type.orValue('') == 'OCI') \
     && has(self.helm) == (self.?type.orValue('') == 'Helm') \
     && has(self.bucket) == (self.?type.orValue('') == 'Bucket') \
     && has(self.directory) == (self.?type.orValue('') == 'Directory')",
    "of git, oci, helm, bucket and directory, set exactly the one that type names",
);
const TYPE_OR_FOLLOW: Rule = Rule::new(
    "has(self.type) || (has(self.follow) && !has(self.secretRef) && !has(self.identity) && !has(self.verify))",
    "give type; or give follow, which then brings the repository, login and verify of that set",
);
const PLAIN_DIRECTORY: Rule = Rule::new(
    "self.?type.orValue('') != 'Directory' || !(has(self.secretRef) || has(self.identity) || has(self.verify))",
    "a Directory source takes neither secretRef nor verify, and no identity",
);
const PLAIN_BUCKET: Rule = Rule::new(
    "!has(self.bucket) || !(has(self.verify) || has(self.follow))",
    "a bucket has neither signatures nor earlier revisions, so it takes no verify or follow",
);
const KEYS_FOR_GIT: Rule = Rule::new(
    "!has(self.git) || !has(self.verify) || !has(self.verify.identities)",
    "verify.identities is for registries; git commits are verified with keys",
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
#[schemars(extend("x-kubernetes-validations" = [ONE_MEMBER, TYPE_OR_FOLLOW, PLAIN_DIRECTORY, PLAIN_BUCKET, KEYS_FOR_GIT, ONE_LOGIN]))]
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
    /// A folder of a bucket.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    bucket: Option<BucketSource>,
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
    /// Logs in to a cloud's registry, its buckets or Azure DevOps without a Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    identity: Option<Identity>,
    /// Builds only revisions that one of these keys or identities has signed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    verify: Option<Verify>,
    /// Takes the newest revision and images that have passed all waves of another set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    follow: Option<Follow>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
enum Type {
    Git,
    #[serde(rename = "OCI")]
    Oci,
    Helm,
    Bucket,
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
        let has_secrets =
            wire.secret_ref.is_some() || wire.identity.is_some() || wire.verify.is_some();
        let given = [
            wire.git.map(|it| (Type::Git, SourceLocation::Git(it))),
            wire.oci.map(|it| (Type::Oci, SourceLocation::Oci(it))),
            wire.helm.map(|it| (Type::Helm, SourceLocation::Helm(it))),
            wire.bucket
                .map(|it| (Type::Bucket, SourceLocation::Bucket(it))),
            wire.directory
                .map(|it| (Type::Directory, SourceLocation::Directory(it))),
        ];
        let mut given = given.into_iter().flatten();
        let location = match (wire.r#type, given.next(), given.next()) {
            (Some(named), Some((kind, location)), None) if named == kind => location,
            (None, None, _) if wire.follow.is_some() && !has_secrets => SourceLocation::Inherited,
            (None, ..) => return Err(TYPE_OR_FOLLOW.message),
            _ => return Err(ONE_MEMBER.message),
        };
        match (&location, &wire.verify) {
            (SourceLocation::Directory(_), _) if has_secrets => Err(PLAIN_DIRECTORY.message),
            (SourceLocation::Bucket(_), verify) if verify.is_some() || wire.follow.is_some() => {
                Err(PLAIN_BUCKET.message)
            }
            (SourceLocation::Git(_), Some(verify)) if !verify.identities.is_empty() => {
                Err(KEYS_FOR_GIT.message)
            }
            _ if wire.secret_ref.is_some() && wire.identity.is_some() => Err(ONE_LOGIN.message),
            (_, verify) => verify.as_ref().map_or(Ok(()), Verify::check),
        }?;
        Ok(Self {
            location,
            interval: wire.interval,
            upgrade_policy: wire.upgrade_policy,
            secret_ref: wire.secret_ref,
            identity: wire.identity,
            verify: wire.verify,
            follow: wire.follow,
        })
    }
}

impl From<super::Source> for Source {
    fn from(source: super::Source) -> Self {
        let mut wire = Self {
            r#type: None,
            git: None,
            oci: None,
            helm: None,
            bucket: None,
            directory: None,
            interval: source.interval,
            upgrade_policy: source.upgrade_policy,
            secret_ref: source.secret_ref,
            identity: source.identity,
            verify: source.verify,
            follow: source.follow,
        };
        match source.location {
            SourceLocation::Git(it) => (wire.r#type, wire.git) = (Some(Type::Git), Some(it)),
            SourceLocation::Oci(it) => (wire.r#type, wire.oci) = (Some(Type::Oci), Some(it)),
            SourceLocation::Helm(it) => (wire.r#type, wire.helm) = (Some(Type::Helm), Some(it)),
            SourceLocation::Bucket(it) => {
                (wire.r#type, wire.bucket) = (Some(Type::Bucket), Some(it));
            }
            SourceLocation::Directory(it) => {
                (wire.r#type, wire.directory) = (Some(Type::Directory), Some(it));
            }
            SourceLocation::Inherited => {}
        }
        wire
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
