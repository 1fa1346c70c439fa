//! Which requests share a remote, and which kind of remote serves them.

use std::sync::Arc;

use tokio::sync::Notify;

use crate::{
    ChartUrl, Credentials, GitRef, OciRef, OciUrl, Options, Reason, Request, Result, Source,
    VersionRange, bucket,
    cache::Cache,
    directory::Directory,
    file::WebFile,
    git, helm,
    http::ClientPool,
    oci,
    remote::Remote,
    request::{ChartLocation, GitLocation},
};

/// Requests with equal keys share a poller. Nothing is shared between different credentials, or a
/// set could read what only another may.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct RemoteKey {
    /// With the default reference in place of the request's.
    pub(crate) source: Source,
    credentials: Credentials,
    /// Keys were given for a kind of source that has no signatures.
    unverifiable: bool,
}

impl RemoteKey {
    pub(crate) fn of(request: &Request) -> Self {
        let mut source = request.source.clone();
        match &mut source {
            Source::Git { reference, .. } => *reference = GitRef::default(),
            Source::Oci { reference, .. } | Source::Image { reference, .. } => {
                *reference = OciRef::default();
            }
            Source::Helm {
                url, name, version, ..
            } => {
                *version = VersionRange::default();
                // One index lists every chart.
                if let ChartLocation::Index(_) = url.0 {
                    name.clear();
                }
            }
            Source::Bucket(_) | Source::File { .. } | Source::Directory { .. } => {}
        }
        Self {
            source,
            credentials: request.credentials.clone(),
            unverifiable: !request.source.has_signatures() && request.verify.is_some(),
        }
    }

    /// Sets up the remote, without contacting it. It may ask for a poll through `wake`. Blocks.
    pub(crate) fn open(
        &self,
        options: &Arc<Options>,
        clients: &Arc<ClientPool>,
        cache: &Arc<Cache>,
        wake: &Arc<Notify>,
    ) -> Result<Box<dyn Remote>> {
        self.check_allowed(options)?;
        let credentials = self.credentials.clone();
        let registry = |url: &OciUrl, insecure| {
            oci::Registry::new(url, insecure, &self.credentials, clients, options)
                .map(|registry| oci::Repository::new(registry, Arc::clone(options)))
        };
        let (options, clients) = (Arc::clone(options), Arc::clone(clients));
        Ok(match self.source.clone() {
            Source::Git {
                url, submodules, ..
            } => {
                let origin =
                    git::Origin::new(url, credentials, clients, Arc::clone(cache), options);
                Box::new(git::Repository::new(origin, submodules))
            }
            Source::Oci { url, insecure, .. } | Source::Image { url, insecure, .. } => {
                Box::new(registry(&url, insecure)?)
            }
            Source::Helm {
                url: ChartUrl(ChartLocation::Registry(url)),
                name,
                insecure,
                ..
            } => Box::new(registry(&url.below(&name), insecure)?),
            Source::Helm {
                url: ChartUrl(ChartLocation::Index(url)),
                ..
            } => Box::new(helm::Repository::new(url, credentials, clients, options)?),
            Source::Bucket(at) => {
                Box::new(bucket::Folder::new(at, credentials, &clients, options)?)
            }
            Source::File { url } => Box::new(WebFile::new(url, clients.get(&credentials)?)),
            Source::Directory { path } => Box::new(Directory::new(path, options, Arc::clone(wake))),
        })
    }

    pub(crate) fn check_allowed(&self, options: &Options) -> Result<()> {
        if self.source.is_local() && !options.local_sources {
            return Err(Reason::SourceNotAllowed
                .because("sources on the daemon's own disk are switched off"));
        }
        let is_git_over_http = matches!(&self.source, Source::Git { url, .. } if matches!(url.0, GitLocation::Http(_)));
        if self.credentials.app.is_some() && !is_git_over_http {
            return Err(Reason::InvalidCredentials
                .because("a GitHub App works only with the https:// URL of a git repository"));
        }
        let takes_identity = match &self.source {
            Source::Oci { .. } | Source::Image { .. } | Source::Bucket(_) => true,
            Source::Helm { url, .. } => matches!(url.0, ChartLocation::Registry(_)),
            _ => is_git_over_http,
        };
        if self.credentials.identity.is_some() && !takes_identity {
            return Err(Reason::InvalidSource
                .because("identity works only for oci:// sources, buckets and git over https://"));
        }
        if self.unverifiable {
            return Err(
                Reason::InvalidSource.because("verify works only for git and for oci:// sources")
            );
        }
        Ok(())
    }
}
