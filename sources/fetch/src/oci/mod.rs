//! A repository in an OCI registry as a source, of artifacts, images or charts.

mod auth;
mod cosign;
mod docker_config;
mod manifest;
mod pull;
mod push;
mod registry;

use std::{collections::HashMap, sync::Arc};

pub use self::push::PushRequest;
use self::registry::absent_as_none;
pub(crate) use self::{pull::chart_archive, push::push, registry::Registry};
use crate::{
    Digest, Error, OciRef, OciTag, Options, Reason, Result, Snapshot, Source, TagRange, Tree,
    rejected::RejectedRevisions,
    remote::{Query, Remote},
    version::{ChosenVersion, Listing, from_tag},
};

pub(crate) struct Repository {
    registry: Registry,
    options: Arc<Options>,
    rejected: RejectedRevisions<Digest>,
}

impl Repository {
    pub(crate) fn new(registry: Registry, options: Arc<Options>) -> Self {
        Self {
            registry,
            options,
            rejected: RejectedRevisions::new(),
        }
    }
}

impl Remote for Repository {
    fn poll(&mut self, queries: &[Query]) -> Vec<Result<Snapshot>> {
        self.rejected.begin_poll();
        let mut poll = Poll {
            registry: &mut self.registry,
            options: &self.options,
            tags: None,
            outage: None,
            digests: HashMap::new(),
            pulled: queries
                .iter()
                .filter_map(|query| query.last.as_ref())
                .filter_map(|last| Some((last.digest?, last.tree.clone())))
                .collect(),
            rejected: &mut self.rejected,
        };
        queries.iter().map(|query| poll.snapshot(query)).collect()
    }
}

/// What one poll has learnt, so that it asks nothing twice.
struct Poll<'a> {
    registry: &'a mut Registry,
    options: &'a Options,
    tags: Option<Result<Vec<String>>>,
    /// After a timeout or a rate limit, the remaining queries fail without a request.
    outage: Option<Error>,
    digests: HashMap<String, Result<Digest>>,
    pulled: HashMap<Digest, Tree>,
    rejected: &'a mut RejectedRevisions<Digest>,
}

impl Poll<'_> {
    fn snapshot(&mut self, query: &Query) -> Result<Snapshot> {
        let (reference, listing) = match &query.selector.source {
            Source::Oci { reference, .. } | Source::Image { reference, .. } => {
                (reference, Listing::Tags)
            }
            Source::Helm { version, .. } => {
                (&OciRef::Semver(version.clone().into()), Listing::ChartTags)
            }
            _ => unreachable!("a poller's key includes the kind of its source"),
        };
        let resolved = self.outage.clone().map_or_else(
            || self.resolve(reference, listing, query.selector.installed.as_deref()),
            Err,
        );
        let (digest, mut choice) = resolved.inspect_err(|error| {
            if matches!(error.kind(), Reason::SourceTimeout | Reason::RateLimited) {
                self.outage = Some(error.clone());
            }
        })?;
        let revision = match &mut choice.version {
            Some(version) if listing == Listing::ChartTags => {
                *version = from_tag(version);
                version.clone()
            }
            _ => digest.to_string(),
        };
        if let Some(snapshot) = query
            .unchanged(&revision, &choice)
            .filter(|last| last.digest == Some(digest))
        {
            return Ok(snapshot);
        }
        if let Some(keys) = &query.selector.verify {
            cosign::verify(self.registry, digest, keys)?;
        }
        let tree = match query.selector.source {
            Source::Image { .. } => Tree::from_files::<&str, &str>([])?,
            _ => self.pull(digest)?,
        };
        let snapshot = Snapshot {
            digest: Some(digest),
            is_chart: listing == Listing::ChartTags,
            ..Snapshot::new(revision.into(), tree)
        };
        Ok(snapshot.chosen_as(choice))
    }

    fn resolve(
        &mut self,
        reference: &OciRef,
        listing: Listing,
        installed: Option<&str>,
    ) -> Result<(Digest, ChosenVersion)> {
        match reference {
            OciRef::Digest(digest) => Ok((*digest, ChosenVersion::default())),
            OciRef::Tag(tag) => self.resolve_tag(&tag.to_string()),
            OciRef::Semver(versions) => self.resolve_range(versions, listing, installed),
            OciRef::Pattern(pattern) => {
                let tags = self.tags.get_or_insert_with(|| self.registry.tags());
                let tags = tags.as_ref().map_err(Clone::clone)?;
                let (tag, choice) = pattern.choose(tags.iter().map(String::as_str), installed)?;
                let tag = tag.to_owned();
                Ok((self.digest_of(&tag)?, choice))
            }
        }
    }

    /// An exact version is tried as a tag first: a pull-through cache lists only what it has
    /// already, and some registries forbid listing.
    fn resolve_range(
        &mut self,
        versions: &TagRange,
        listing: Listing,
        installed: Option<&str>,
    ) -> Result<(Digest, ChosenVersion)> {
        let exact_tag = versions
            .exact_name(listing)
            .and_then(|name| name.parse::<OciTag>().ok());
        if let Some(tag) = &exact_tag
            && let Some(found) = absent_as_none(self.resolve_tag(&tag.to_string()))?
        {
            return Ok(found);
        }
        let tags = self.tags.get_or_insert_with(|| self.registry.tags());
        let tags = tags.as_ref().map_err(|error| match &exact_tag {
            // The login was good enough to learn that the tag is missing.
            Some(tag) if error.kind() == Reason::AuthenticationFailed => Reason::RevisionNotFound
                .because(format!(
                    "no tag {tag}, and the registry forbids listing tags"
                )),
            _ => error.clone(),
        })?;
        let (tag, choice) = versions.choose(listing, tags.iter().map(String::as_str), installed)?;
        let tag = tag.to_owned();
        Ok((self.digest_of(&tag)?, choice))
    }

    fn resolve_tag(&mut self, tag: &str) -> Result<(Digest, ChosenVersion)> {
        Ok((self.digest_of(tag)?, ChosenVersion::named(tag)))
    }

    fn digest_of(&mut self, tag: &str) -> Result<Digest> {
        self.digests
            .entry(tag.into())
            .or_insert_with(|| self.registry.resolve(tag))
            .clone()
    }

    fn pull(&mut self, digest: Digest) -> Result<Tree> {
        if let Some(tree) = self.pulled.get(&digest) {
            return Ok(tree.clone());
        }
        let tree = self
            .rejected
            .check_or_load(digest, || pull::pull(self.registry, digest, self.options))?;
        self.pulled.insert(digest, tree.clone());
        Ok(tree)
    }
}
