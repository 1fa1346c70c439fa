//! `spec.source` as a fetch request, with the Secrets that it refers to filled in.

use lockstep_api::{
    self as api, Data, DataStore, GitRef, Image, ImageFollow, LookupError, NameRef, NamespacedName,
    OciRef, Problem, Reason, SourceLocation, TagOrder, UpgradePolicy,
};
use lockstep_fetch::{
    self as fetch, Credentials, Request, Signer, TagPattern, TagRange, TrustedKeys,
};
use lockstep_identity::{Identity, Provider};
use lockstep_model::ResolvedImage;

use crate::reasons;

/// Why a spec gives no request.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A URL, a reference or a range is malformed.
    #[error(transparent)]
    Invalid(#[from] fetch::Error),
    /// A Secret that the source refers to is not there.
    #[error(transparent)]
    Lookup(#[from] LookupError),
    /// The source is that of another set, and has not been looked up there.
    #[error("the set takes its repository from the set that it follows")]
    Inherited,
    /// A Secret is there, but of no use.
    #[error("Secret {key}: {problem}")]
    Secret {
        /// Which.
        key: NamespacedName,
        /// What it lacks.
        problem: fetch::Error,
    },
}

impl Error {
    /// The error as a status gives it.
    pub fn problem(&self) -> Problem {
        let reason = match self {
            Self::Invalid(problem) | Self::Secret { problem, .. } => {
                reasons::of_fetch(problem.kind())
            }
            Self::Inherited => Reason::SourceNotFound,
            Self::Lookup(_) => Reason::SecretNotFound,
        };
        Problem::caused_by(reason, self)
    }
}

/// The request for a set in `namespace`. It differs when one of its Secrets has changed, which is
/// how credentials rotate. The caller adds the installed version.
pub fn request(namespace: &str, source: &api::Source, data: &DataStore) -> Result<Request, Error> {
    let access = (
        source.secret_ref.as_ref(),
        source.identity.as_ref(),
        source.verify.as_ref(),
    );
    Ok(Request {
        interval: source.interval.get(),
        upgrade_policy: upgrade_policy(source.upgrade_policy),
        ..with_secrets(location(&source.location)?, access, namespace, data)?
    })
}

/// The same for an image that `set` follows.
pub fn image_request(
    set: &api::RootSyncSet,
    (image, follow): (&Image, &ImageFollow),
    data: &DataStore,
) -> Result<Request, Error> {
    let reference = match (&follow.semver, &follow.tag, &follow.pattern) {
        (Some(range), ..) => oci_reference(&OciRef::Semver(range.clone()))?,
        (_, Some(tag), _) => oci_reference(&OciRef::Tag(tag.clone()))?,
        (.., pattern) => fetch::OciRef::Pattern(TagPattern {
            pattern: pattern.as_deref().unwrap_or_default().to_owned(),
            is_numeric: follow.order == Some(TagOrder::Numeric),
        }),
    };
    let source = fetch::Source::Image {
        url: fetch::OciUrl::of_image(image.repository())?,
        reference,
        insecure: follow.insecure,
    };
    let access = (
        follow.secret_ref.as_ref(),
        follow.identity.as_ref(),
        follow.verify.as_ref(),
    );
    Ok(Request {
        interval: follow.interval.unwrap_or(set.spec.source.interval).get(),
        upgrade_policy: upgrade_policy(follow.upgrade_policy),
        ..with_secrets(source, access, &set.metadata.namespace, data)?
    })
}

/// What `image` comes to, where its request has found `snapshot`.
pub fn resolved_image(image: &Image, snapshot: &fetch::Snapshot) -> ResolvedImage {
    ResolvedImage {
        name: image.name.to_string(),
        repository: image.repository().to_owned(),
        tag: snapshot.version.clone().unwrap_or_default(),
        digest: snapshot.revision.to_string(),
    }
}

fn with_secrets(
    source: fetch::Source,
    (secret, identity, verify): (
        Option<&NameRef>,
        Option<&api::Identity>,
        Option<&api::Verify>,
    ),
    namespace: &str,
    data: &DataStore,
) -> Result<Request, Error> {
    let keys = |verify: &api::Verify| {
        let signer = |it: &api::Signer| Signer {
            issuer: it.issuer.to_string(),
            subject: it.subject.to_string(),
        };
        let signers = verify.identities.iter().map(signer).collect();
        match &verify.secret_ref {
            Some(name) => read(namespace, name, data, |secret| {
                TrustedKeys::with_signers(signers, secret.entries())
            }),
            None => Ok(TrustedKeys::with_signers::<&str, &[u8]>(signers, [])?),
        }
    };
    Ok(Request {
        credentials: login(namespace, (secret, identity), data)?,
        verify: verify.map(keys).transpose()?,
        ..Request::new(source)
    })
}

/// The credentials of an object in `namespace` that names a Secret, an identity or neither.
pub(crate) fn login(
    namespace: &str,
    (secret, named): (Option<&NameRef>, Option<&api::Identity>),
    data: &DataStore,
) -> Result<Credentials, Error> {
    match named {
        Some(named) => Ok(Credentials::of_identity(identity(namespace, named))),
        None => credentials(namespace, secret, data),
    }
}

/// The identity that an object in `namespace` names.
pub fn identity(namespace: &str, named: &api::Identity) -> Identity {
    Identity {
        provider: match named.provider {
            api::Provider::Aws => Provider::Aws,
            api::Provider::Gcp => Provider::Gcp,
            api::Provider::Azure => Provider::Azure,
        },
        namespace: namespace.to_owned(),
        service_account: named.service_account_name.clone().map(String::from),
    }
}

fn upgrade_policy(policy: UpgradePolicy) -> fetch::UpgradePolicy {
    match policy {
        UpgradePolicy::Enforce => fetch::UpgradePolicy::Enforce,
        UpgradePolicy::Ignore => fetch::UpgradePolicy::Ignore,
    }
}

/// The credentials in a Secret of `namespace`, or none.
pub fn credentials(
    namespace: &str,
    secret: Option<&NameRef>,
    data: &DataStore,
) -> Result<Credentials, Error> {
    let read = |name| {
        read(namespace, name, data, |secret| {
            Credentials::from_secret(secret.entries())
        })
    };
    Ok(secret.map(read).transpose()?.unwrap_or_default())
}

fn read<T>(
    namespace: &str,
    secret: &NameRef,
    data: &DataStore,
    parse: impl FnOnce(&Data) -> fetch::Result<T>,
) -> Result<T, Error> {
    let secret = data.secret(namespace, &secret.name)?;
    parse(secret).map_err(|problem| Error::Secret {
        key: secret.key().clone(),
        problem,
    })
}

fn location(location: &SourceLocation) -> Result<fetch::Source, Error> {
    Ok(match location {
        SourceLocation::Inherited => return Err(Error::Inherited),
        SourceLocation::Git(git) => fetch::Source::Git {
            url: git.url.parse()?,
            reference: git_reference(&git.reference)?,
            submodules: git.submodules,
        },
        SourceLocation::Oci(oci) => fetch::Source::Oci {
            url: oci.url.parse()?,
            reference: oci_reference(&oci.reference)?,
            insecure: oci.insecure,
        },
        SourceLocation::Helm(chart) => fetch::Source::Helm {
            url: chart.url.parse()?,
            name: chart.name.to_string(),
            version: chart
                .version
                .as_deref()
                .map(str::parse)
                .transpose()
                .map_err(fetch::Error::from)?
                .unwrap_or_default(),
            insecure: chart.insecure,
        },
        SourceLocation::Bucket(it) => fetch::Source::Bucket(fetch::Bucket::new(
            &it.url,
            it.endpoint.as_deref(),
            it.region.as_deref(),
        )?),
        SourceLocation::Directory(directory) => fetch::Source::Directory {
            path: directory.path.clone(),
        },
    })
}

fn git_reference(reference: &GitRef) -> fetch::Result<fetch::GitRef> {
    Ok(match reference {
        GitRef::Head => fetch::GitRef::Head,
        GitRef::Branch(name) => fetch::GitRef::Branch(name.to_string()),
        GitRef::Tag(name) => fetch::GitRef::Tag(name.to_string()),
        GitRef::Revision(name) => fetch::GitRef::guess(name),
        GitRef::Commit(hash) => fetch::GitRef::Commit(hash.parse()?),
        GitRef::Semver { range, tag_prefix } => fetch::GitRef::Semver(TagRange {
            range: range.parse()?,
            tag_prefix: tag_prefix.as_deref().unwrap_or_default().into(),
        }),
    })
}

fn oci_reference(reference: &OciRef) -> fetch::Result<fetch::OciRef> {
    Ok(match reference {
        OciRef::Latest => fetch::OciRef::default(),
        OciRef::Tag(tag) => fetch::OciRef::Tag(tag.parse()?),
        OciRef::Digest(digest) => fetch::OciRef::Digest(digest.parse()?),
        OciRef::Semver(range) => {
            fetch::OciRef::Semver(range.parse::<fetch::VersionRange>()?.into())
        }
    })
}
