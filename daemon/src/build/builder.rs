//! Runs builds off the async threads, one at a time for each set and spec.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use lockstep_fetch::{Fetcher, Snapshot};
use lockstep_render::{Capabilities, Reason, Spec};
use lockstep_sync::Cluster;
use parking_lot::Mutex;

use super::{
    BuildError, BuildOptions, Built, Recipe,
    draft::Drafts,
    finish::Finished,
    host::{Access, Host, Offer},
    snapshot_tree, spec,
    turns::Turns,
};
use crate::{api::Key, causes, specs::Specs};

/// Builds the objects of targets. Clones share their work.
#[derive(Debug, Clone)]
pub struct Builder(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    fetcher: Fetcher,
    options: BuildOptions,
    slots: Mutex<Slots>,
    turns: Turns,
}

/// What is known of the builds of one set and spec. Its lock makes the second cluster wait for the
/// first one's build, instead of repeating it.
pub(super) type Slot = tokio::sync::Mutex<(Drafts, Finished)>;

#[derive(Debug, Default)]
struct Slots {
    by_spec: HashMap<(Key, Spec), Weak<Slot>>,
    sweep_at: usize,
}

impl Slots {
    fn get(&mut self, key: (Key, Spec)) -> Arc<Slot> {
        if self.by_spec.len() >= self.sweep_at {
            self.by_spec.retain(|_, slot| slot.strong_count() > 0);
            self.sweep_at = 2 * self.by_spec.len() + 1;
        }
        let known = self.by_spec.entry(key).or_default();
        known.upgrade().unwrap_or_else(|| {
            let slot = Arc::default();
            *known = Arc::downgrade(&slot);
            slot
        })
    }
}

/// One call of [`Builder::build`].
struct Job {
    snapshot: Arc<Snapshot>,
    recipe: Recipe,
    spec: Spec,
    access: Access,
    slot: Arc<Slot>,
    asked_at: Instant,
}

impl Builder {
    /// A builder that gets remote bases and charts through `fetcher`.
    pub fn new(fetcher: Fetcher, options: BuildOptions) -> Self {
        Self(Arc::new(Shared {
            fetcher,
            options,
            slots: Mutex::default(),
            turns: Turns::new(),
        }))
    }

    /// The objects that `recipe` gives for `snapshot`. `specs` has the keys and credentials that it
    /// names, and `cluster` is asked for its versions only if a chart wants them.
    ///
    /// Keep the last result until the next is there: a revision that changes nothing that it read
    /// then gives the same `Arc`, and any other costs only the files that changed.
    pub async fn build(
        &self,
        snapshot: &Arc<Snapshot>,
        recipe: &Recipe,
        specs: &Specs,
        cluster: Option<&Cluster>,
    ) -> Result<Arc<Built>, BuildError> {
        let redacted = |error: BuildError| error.redacted(&recipe.secrets());
        let (mut spec, access) = spec::of(recipe, specs).map_err(redacted)?;
        spec.narrow_to(&*snapshot_tree::of(snapshot));
        let slot = self
            .0
            .slots
            .lock()
            .get((recipe.set.key.clone(), spec.clone()));
        let job = Arc::new(Job {
            snapshot: Arc::clone(snapshot),
            recipe: recipe.clone(),
            spec,
            access,
            slot,
            asked_at: Instant::now(),
        });
        let outcome = match cluster {
            None => {
                self.run(
                    &job,
                    Offer::Known(self.0.options.offline_capabilities.clone()),
                )
                .await
            }
            Some(cluster) => match self.run(&job, Offer::NotAsked).await {
                Err(error) if error.reason() == Reason::ClusterUnreachable.as_str() => {
                    self.run(
                        &job,
                        Offer::Known(Some(ask(cluster, self.0.options.cluster_patience()).await?)),
                    )
                    .await
                }
                outcome => outcome,
            },
        };
        outcome.map_err(redacted)
    }

    async fn run(&self, job: &Arc<Job>, offer: Offer) -> Result<Arc<Built>, BuildError> {
        let mut known = Arc::clone(&job.slot).lock_owned().await;
        let turn = self.0.turns.next(&job.recipe.set.key).await;
        let (shared, job, span) = (
            Arc::clone(&self.0),
            Arc::clone(job),
            tracing::Span::current(),
        );
        let work = tokio::task::spawn_blocking(move || {
            let _span = span.entered();
            let host = Host {
                options: &shared.options,
                fetcher: &shared.fetcher,
                access: &job.access,
                offer: &offer,
                turn: Mutex::new(Some(turn)),
                followed: Mutex::default(),
            };
            let (drafts, finished) = &mut *known;
            let draft = drafts.get(&job.snapshot, &job.spec, &host, job.asked_at)?;
            finished.get(draft, &job.recipe, Arc::clone(&job.slot))
        });
        // A panic on one set's files must not take the other sets with it.
        work.await
            .map_err(|error| BuildError::new("Internal", format!("the build broke off: {error}")))?
    }
}

async fn ask(
    cluster: &Cluster,
    patience: Duration,
) -> Result<Capabilities, lockstep_render::Error> {
    let cluster = cluster.clone();
    // As a task, a slow discovery still ends, and the next try finds it done.
    let asking = tokio::spawn(async move { cluster.capabilities().await });
    let why = match tokio::time::timeout(patience, asking).await {
        Ok(Ok(Ok(lockstep_sync::Capabilities {
            version,
            api_versions,
        }))) => {
            return Ok(Capabilities {
                version,
                api_versions,
            });
        }
        Ok(Ok(Err(error))) => causes::chain(&error),
        _ => format!("no answer in {patience:?}"),
    };
    let message = format!("ask the cluster for the versions that the chart wants to know: {why}");
    Err(lockstep_render::Error::new(Reason::ClusterUnreachable, message).transient())
}
