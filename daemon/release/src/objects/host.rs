//! The world as one build sees it: remotes, the cluster, Helm and the function runner.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
    time::Duration,
};

use futures::future::{BoxFuture, FutureExt};
use lockstep_fetch::{
    self as fetch, Credentials, Fetcher, GitRef, RepositoryId, Request, Snapshot, Source,
    Subscription, TrustedKeys,
};
use lockstep_render::{
    Capabilities, Destination, Error, Question, Reason, Remote, Result, Tree, variables::Variables,
};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{BuildOptions, memory::SetMemory, permits::BuildPermit, snapshot_tree};
use crate::build_spec::BuildSpec;

/// Where a build gets remote bases and charts.
#[derive(Debug)]
pub(super) enum Remotes {
    /// As they are now.
    Latest(RemoteAccess),
    /// As they were for a draft, since they are part of its release.
    Pinned(UsedRemotes),
}

/// How to reach the remotes of one set.
#[derive(Debug, Clone, Default)]
pub(super) struct RemoteAccess {
    pub(super) interval: Duration,
    /// The repository of `build.helm.chart`, the only one that gets the set's credentials.
    pub(super) charts: Option<ChartAccess>,
    /// The keys that the source was verified with. A remote must then be as certain.
    pub(super) verify: Option<TrustedKeys>,
    /// For code that is not trusted, the sources whose hosts it may reach.
    pub(super) confinement: Option<Arc<[Source]>>,
}

#[derive(Debug, Clone)]
pub(super) struct ChartAccess {
    pub(super) url: String,
    pub(super) credentials: Credentials,
    pub(super) insecure: bool,
}

/// What is known of the cluster's capabilities. Most builds never need them, so a build first
/// runs without, and no build waits for a cluster while others wait for it.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum ClusterCapabilities {
    NotAsked,
    Answered(Option<Capabilities>),
}

/// The remotes that a build read, and what they were at the time.
#[derive(Debug, Clone, Default)]
pub(super) struct UsedRemotes(BTreeMap<Remote, (Subscription, Arc<Snapshot>)>);

impl UsedRemotes {
    pub(super) fn remotes(&self) -> Vec<Source> {
        let requests = self
            .0
            .keys()
            .flat_map(|it| RemoteAccess::default().request(it));
        requests.map(|it| it.source).collect()
    }

    /// Each ends when one of them has moved on.
    pub(super) fn moves(&self) -> Vec<BoxFuture<'static, ()>> {
        let remotes = self.0.values().cloned();
        let each = remotes.map(|(subscription, seen)| Self::moved(subscription, seen).boxed());
        each.collect()
    }

    async fn moved(mut subscription: Subscription, seen: Arc<Snapshot>) {
        while subscription
            .state()
            .snapshot()
            .is_none_or(|now| Arc::ptr_eq(now, &seen))
        {
            subscription.changed().await;
        }
    }
}

/// Answers the renderer, from a blocking thread.
pub(super) struct DaemonContext<'a> {
    pub(super) options: &'a BuildOptions,
    pub(super) fetcher: &'a Fetcher,
    pub(super) source_of_remotes: &'a Remotes,
    pub(super) destination: Destination<'a>,
    pub(super) build: &'a BuildSpec,
    pub(super) is_trusted: bool,
    /// The variables that the renderer has asked for.
    pub(super) variable_names: Mutex<BTreeSet<String>>,
    pub(super) capabilities: &'a ClusterCapabilities,
    /// Given up before any wait on another machine or program, which must not delay other sets.
    pub(super) permit: Mutex<Option<BuildPermit>>,
    pub(super) remotes: Mutex<UsedRemotes>,
    pub(super) kept: &'a Arc<SetMemory>,
}

impl DaemonContext<'_> {
    /// Whether a remote was read that can change without a commit, and so mend a failed build.
    pub(super) fn read_a_moving_remote(&self) -> bool {
        let is_moving = |(remote, (_, snapshot)): (&Remote, &(Subscription, Arc<Snapshot>))| {
            let wanted = match remote {
                Remote::Git { reference, .. } => reference.as_deref(),
                Remote::Chart { version, .. } => version.as_deref(),
                Remote::File { .. } => None,
            };
            wanted != Some(snapshot.revision.as_str())
        };
        !self.options.one_shot && self.remotes.lock().0.iter().any(is_moving)
    }

    fn subscribe(
        &self,
        remote: &Remote,
        access: &RemoteAccess,
    ) -> Result<(Subscription, Arc<Snapshot>)> {
        let refuse = |why| Err(Error::new(Reason::Unsupported, format!("{remote} {why}")));
        if self.options.no_remote_bases && !matches!(remote, Remote::Chart { .. }) {
            return refuse("is remote, and --no-remote-bases forbids that");
        }
        let mut request = access.request(remote).map_err(|error| unfetched(&error))?;
        if let Some(known) = &access.confinement {
            let wanted = RepositoryId::of_source(&request.source);
            if !known
                .iter()
                .any(|it| RepositoryId::of_source(it).is_beside(&wanted))
            {
                return refuse(
                    "is on a host that the followed branch does not use, so it is not fetched before the merge",
                );
            }
            // Those of another revision may be anywhere.
            let is_known = known.contains(&request.source);
            if let Source::Git { submodules, .. } = &mut request.source {
                *submodules &= is_known;
            }
        }
        if request.source.is_local() && !self.options.one_shot {
            return refuse("is on the daemon's machine, which a repository may not read");
        }
        if request.verify.is_some() && !request.source.has_signatures() {
            return refuse(
                "has no signature, and the source is verified: commit a copy, or take it from git or a registry",
            );
        }
        let mut subscription = self.fetcher.subscribe(&request);
        loop {
            let state = subscription.state();
            match (state.snapshot(), state.error()) {
                // A remote that is down keeps its last good files, as a set's own source does.
                (Some(snapshot), _) => return Ok((subscription, Arc::clone(snapshot))),
                (None, Some(error)) => return Err(unfetched(error)),
                (None, None) => self.wait(subscription.changed()),
            }
        }
    }

    fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.permit.lock().take();
        Handle::current().block_on(work)
    }
}

impl RemoteAccess {
    fn request(&self, remote: &Remote) -> fetch::Result<Request> {
        let mut credentials = Credentials::default();
        let source = match remote {
            Remote::Git {
                url,
                reference,
                submodules,
            } => Source::Git {
                url: url.parse()?,
                reference: reference.as_deref().map_or(GitRef::Head, GitRef::guess),
                submodules: *submodules,
            },
            Remote::Chart { url, name, version } => {
                let same = |charts: &&ChartAccess| {
                    charts.url.trim_end_matches('/') == url.trim_end_matches('/')
                };
                let access = self.charts.as_ref().filter(same);
                credentials = access
                    .map(|access| access.credentials.clone())
                    .unwrap_or_default();
                Source::Helm {
                    url: url.parse()?,
                    name: name.clone(),
                    version: version
                        .as_deref()
                        .map(str::parse)
                        .transpose()?
                        .unwrap_or_default(),
                    insecure: access.is_some_and(|access| access.insecure),
                }
            }
            Remote::File { url } => Source::File { url: url.parse()? },
        };
        // The signed source names the commit, and the commit is the hash of its content.
        let is_pinned = matches!(
            source,
            Source::Git {
                reference: GitRef::Commit(_),
                ..
            }
        );
        Ok(Request {
            credentials,
            verify: self.verify.clone().filter(|_| !is_pinned),
            interval: self.interval,
            ..Request::new(source)
        })
    }
}

impl lockstep_render::BuildContext for DaemonContext<'_> {
    fn fetch(&self, remote: &Remote) -> Result<Arc<dyn Tree>> {
        let (subscription, snapshot) = match self.source_of_remotes {
            Remotes::Latest(access) => self.subscribe(remote, access)?,
            Remotes::Pinned(remotes) => remotes.0.get(remote).cloned().ok_or_else(|| {
                Error::new(
                    Reason::FetchFailed,
                    format!("{remote} is no part of the release"),
                )
            })?,
        };
        let tree = snapshot_tree::of(&snapshot);
        self.remotes
            .lock()
            .0
            .insert(remote.clone(), (subscription, snapshot));
        Ok(tree)
    }

    fn capabilities(&self) -> Result<Option<Capabilities>> {
        match self.capabilities {
            ClusterCapabilities::Answered(capabilities) => Ok(capabilities.clone()),
            ClusterCapabilities::NotAsked => Err(Error::asking(Question::Capabilities)),
        }
    }

    fn destination(&self) -> Destination<'_> {
        self.destination
    }

    fn variables(&self) -> Option<&dyn Variables> {
        Some(self)
    }

    fn helm(&self) -> &Path {
        self.options.helm.as_deref().unwrap_or(Path::new("helm"))
    }

    fn is_trusted(&self) -> bool {
        self.is_trusted
    }

    /// Programs have queues of their own, which one set must not fill either.
    fn before_program(&self) {
        if let Some(permit) = &mut *self.permit.lock() {
            permit.release_shared();
        }
    }

    fn evaluate(&self, image: &str, resource_list: Vec<u8>) -> Result<Vec<u8>> {
        self.wait(self.options.runner.evaluate(image, resource_list))
    }
}

impl Variables for DaemonContext<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        self.variable_names.lock().insert(name.to_owned());
        self.build.get(name)
    }
}

/// A cluster's capabilities in the renderer's terms.
pub(super) fn as_told(capabilities: &lockstep_sync::Capabilities) -> Capabilities {
    Capabilities {
        version: capabilities.version.clone(),
        api_versions: capabilities.api_versions.clone(),
    }
}

fn unfetched(cause: &fetch::Error) -> Error {
    let error = Error::new(Reason::FetchFailed, lockstep_model::causes::chain(cause));
    // A missing tag or chart version may be pushed at any time, and no commit would tell us.
    if cause.kind() == fetch::Reason::InvalidSource {
        error
    } else {
        error.transient()
    }
}
