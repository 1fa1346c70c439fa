//! Runs builds off the async threads, one at a time for each set and spec.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use lockstep_api::{DataStore, NamespacedName, Reason};
use lockstep_fetch::{Fetcher, Snapshot, Source};
use lockstep_model::causes;
use lockstep_render::{
    Capabilities, ClusterState, Destination, Input, Question, RenderedChart, Spec,
};
use lockstep_sync::Cluster;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::{
    host::{ClusterCapabilities, DaemonContext, Remotes, as_told},
    memory::{BuildMemory, SetMemory},
    options::BuildOptions,
    per_cluster::{BuildCache, BuiltObjects, ClusterObjectsCache},
    permits::BuildPermits,
    render_spec,
    rendered::{NotRendered, RenderCache, RenderedSource},
    snapshot_tree,
};
use crate::{build_spec::BuildSpec, error::BuildError};

/// Builds the objects of targets. Clones share their work.
#[derive(Debug, Clone)]
pub(crate) struct ObjectBuilder {
    shared: Arc<Shared>,
    confinement: Option<Arc<[Source]>>,
}

#[derive(Debug)]
struct Shared {
    fetcher: Fetcher,
    options: BuildOptions,
    caches: Mutex<BuildCaches>,
    permits: BuildPermits,
    memory: Arc<BuildMemory>,
}

#[derive(Debug, Default)]
struct BuildCaches {
    by_spec: HashMap<(NamespacedName, Spec), Weak<BuildCache>>,
    kept_by_set: HashMap<NamespacedName, Weak<SetMemory>>,
    sweep_at: usize,
}

impl BuildCaches {
    fn get(
        &mut self,
        key: (NamespacedName, Spec),
        memory: &Arc<BuildMemory>,
    ) -> (Arc<BuildCache>, Arc<SetMemory>) {
        if self.by_spec.len() >= self.sweep_at {
            self.by_spec.retain(|_, cache| cache.strong_count() > 0);
            self.kept_by_set.retain(|_, kept| kept.strong_count() > 0);
            self.sweep_at = 2 * self.by_spec.len() + 1;
        }
        let kept = memory.part(self.kept_by_set.entry(key.0.clone()).or_default());
        let known = self.by_spec.entry(key).or_default();
        let cache = known.upgrade().unwrap_or_else(|| {
            let cache = Arc::default();
            *known = Arc::downgrade(&cache);
            cache
        });
        (cache, kept)
    }
}

/// A target renders for itself alone, so it can give its cluster longer than a set can.
const TARGET_TIMEOUT: Duration = Duration::from_mins(2);

/// One call of [`ObjectBuilder::build`] or [`ObjectBuilder::render`].
struct Job {
    snapshot: Arc<Snapshot>,
    build: BuildSpec,
    spec: Spec,
    remotes: Remotes,
    purpose: Purpose,
    cache: Arc<BuildCache>,
    kept: Arc<SetMemory>,
    asked_at: Instant,
}

enum Purpose {
    Offline,
    Draft,
    /// The rendering of this draft for one cluster.
    Target(Arc<RenderedSource>, ClusterState),
}

impl ObjectBuilder {
    /// A builder that gets remote bases and charts through `fetcher`.
    pub(crate) fn new(fetcher: Fetcher, options: BuildOptions) -> Self {
        let shared = Arc::new(Shared {
            fetcher,
            memory: BuildMemory::new(options.build_memory.unwrap_or(BuildOptions::MEMORY_IN_MIB)),
            options,
            caches: Mutex::default(),
            permits: BuildPermits::new(),
        });
        Self {
            shared,
            confinement: None,
        }
    }

    pub(crate) fn confined_to(&self, known: Vec<Source>) -> Self {
        Self {
            shared: self.shared.clone(),
            confinement: Some(known.into()),
        }
    }

    /// The objects that `build` gives for `snapshot`. `data` has the keys and credentials that it
    /// names, and `cluster` is asked for its versions only if a chart wants them. With a cluster they
    /// are a draft, which [`Self::render`] finishes.
    ///
    /// Keep the last result until the next is there: a revision that changes nothing that it read
    /// then gives the same `Arc`, and any other costs only the files that changed.
    pub(crate) async fn build(
        &self,
        snapshot: &Arc<Snapshot>,
        build: &BuildSpec,
        data: &DataStore,
        cluster: Option<&Cluster>,
    ) -> Result<Arc<BuiltObjects>, BuildError> {
        let redacted = |error: BuildError| error.redacted(&build.secrets());
        let (mut spec, mut access) =
            render_spec::of(build, snapshot, (data, self.shared.fetcher.identities()))
                .map_err(redacted)?;
        access.confinement.clone_from(&self.confinement);
        spec.narrow_to(&*snapshot_tree::of(snapshot));
        let (cache, kept) = self
            .shared
            .caches
            .lock()
            .get((build.set.key.clone(), spec.clone()), &self.shared.memory);
        let job = Job {
            snapshot: Arc::clone(snapshot),
            build: build.clone(),
            spec,
            remotes: Remotes::Latest(access),
            purpose: cluster.map_or(Purpose::Offline, |_| Purpose::Draft),
            cache,
            kept,
            asked_at: Instant::now(),
        };
        let cluster = cluster.map(|it| (it, self.shared.options.cluster_timeout()));
        self.finish(job, cluster)
            .await
            .map_err(|error| match error {
                NotRendered::Failed(error) => error,
                NotRendered::Asks(_) => {
                    BuildError::new(Reason::Internal, "a draft has asked for a lookup")
                }
            })
    }

    /// Builds `draft` again from what it was built from, for `cluster` in this `state`. It ends with
    /// the lookups that `state` has no answer for, if there are any.
    pub(crate) async fn render(
        &self,
        draft: &BuiltObjects,
        (snapshot, build): (&Arc<Snapshot>, &BuildSpec),
        cluster: &Cluster,
        state: ClusterState,
    ) -> Result<Arc<BuiltObjects>, NotRendered> {
        let job = Job {
            snapshot: Arc::clone(snapshot),
            build: build.clone(),
            spec: draft.source.rendered.spec().clone(),
            remotes: Remotes::Pinned(draft.source.remotes.lock().clone()),
            purpose: Purpose::Target(Arc::clone(&draft.source), state),
            cache: Arc::clone(&draft.cache),
            kept: Arc::clone(draft.memory.set()),
            asked_at: Instant::now(),
        };
        self.finish(job, Some((cluster, TARGET_TIMEOUT))).await
    }

    /// Runs `job`, and again if it needs the capabilities of `cluster`, which has that long to answer.
    async fn finish(
        &self,
        job: Job,
        cluster: Option<(&Cluster, Duration)>,
    ) -> Result<Arc<BuiltObjects>, NotRendered> {
        let job = Arc::new(job);
        let capabilities = match cluster {
            Some(_) => ClusterCapabilities::NotAsked,
            None => ClusterCapabilities::Answered(self.shared.options.offline_capabilities.clone()),
        };
        let mut outcome = self.run(&job, capabilities).await;
        if let (Err(NotRendered::Asks(Question::Capabilities)), Some((cluster, limit))) =
            (&outcome, cluster)
        {
            let capabilities = ClusterCapabilities::Answered(Some(ask(cluster, limit).await?));
            outcome = self.run(&job, capabilities).await;
        }
        outcome.map_err(|error| match error {
            NotRendered::Failed(error) => error.redacted(&job.build.secrets()).into(),
            NotRendered::Asks(_) => error,
        })
    }

    async fn run(
        &self,
        job: &Arc<Job>,
        capabilities: ClusterCapabilities,
    ) -> Result<Arc<BuiltObjects>, NotRendered> {
        let sharing = match &job.purpose {
            Purpose::Target(draft, _)
                if draft.rendered.charts.iter().any(RenderedChart::is_private) =>
            {
                Sharing::Private(Arc::clone(draft))
            }
            _ => Sharing::Shared(Arc::clone(&job.cache).lock_owned().await),
        };
        let permit = self.shared.permits.next(&job.build.set.key).await;
        let (shared, job, span) = (
            Arc::clone(&self.shared),
            Arc::clone(job),
            tracing::Span::current(),
        );
        let is_trusted = self.confinement.is_none();
        let work = tokio::task::spawn_blocking(move || {
            let _span = span.entered();
            let host = DaemonContext {
                options: &shared.options,
                fetcher: &shared.fetcher,
                source_of_remotes: &job.remotes,
                destination: match &job.purpose {
                    Purpose::Offline => Destination::Nowhere,
                    Purpose::Draft => Destination::Draft,
                    Purpose::Target(_, state) => Destination::Cluster(state),
                },
                build: &job.build,
                is_trusted,
                variable_names: Mutex::default(),
                capabilities: &capabilities,
                permit: Mutex::new(Some(permit)),
                remotes: Mutex::default(),
                kept: &job.kept,
            };
            job.carry_out(&host, sharing)
        });
        work.await.map_err(|error| BuildError::broke_off(&error))?
    }
}

/// Whether a build may be found in its cache, and is kept there.
enum Sharing {
    Shared(OwnedMutexGuard<(RenderCache, ClusterObjectsCache)>),
    /// It has one cluster's secrets, and shares only the objects that are as in this draft.
    Private(Arc<RenderedSource>),
}

impl Job {
    fn carry_out(
        &self,
        host: &DaemonContext,
        sharing: Sharing,
    ) -> Result<Arc<BuiltObjects>, NotRendered> {
        let (spec, cache) = (&self.spec, Arc::clone(&self.cache));
        Ok(match sharing {
            Sharing::Shared(mut known) => {
                let (renders, per_cluster) = &mut *known;
                let source = renders.get(&self.snapshot, spec, host, self.asked_at)?;
                per_cluster.get(source, &self.build, cache, &self.kept)?
            }
            Sharing::Private(draft) => {
                let tree = &snapshot_tree::of(&self.snapshot);
                let rendered =
                    lockstep_render::render(&Input { tree, spec, host }, Some(&draft.rendered))?;
                let source = RenderedSource::new(rendered, Some(&draft), &self.kept)?;
                ClusterObjectsCache::default().get(source.into(), &self.build, cache, &self.kept)?
            }
        })
    }
}

async fn ask(cluster: &Cluster, limit: Duration) -> Result<Capabilities, BuildError> {
    let cluster = cluster.clone();
    // As a task, a slow discovery still ends, and the next try finds it done.
    let asking = tokio::spawn(async move { cluster.capabilities().await });
    let why = match tokio::time::timeout(limit, asking).await {
        Ok(Ok(Ok(capabilities))) => return Ok(as_told(&capabilities)),
        Ok(Ok(Err(error))) => causes::chain(&error),
        _ => format!("no answer in {limit:?}"),
    };
    let message = format!("ask the cluster for the versions that the chart wants to know: {why}");
    Err(BuildError::new(Reason::ClusterUnreachable, message).transient_if(true))
}
