//! The first step of a build: the source rendered, and not yet fitted to a cluster.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    mem, ptr,
    sync::{Arc, Weak},
    time::Instant,
};

use ahash::HashMap;
use lockstep_fetch::{Snapshot, TreeId};
use lockstep_render::{
    Input, Manifest, Question, ReleaseName, Rendered, Revision, Spec, Tree,
    variables::Variables as _,
};
use parking_lot::Mutex;

use super::{
    hook::Reading,
    host::{ClusterCapabilities, DaemonContext, UsedRemotes},
    manifest::PreparedManifest,
    memory::SetMemory,
    selection::{Selected, Selecting},
    snapshot_tree,
};
use crate::{build_spec::BuildSpec, error::BuildError};

/// Why there is no rendered source.
#[derive(Debug, Clone)]
pub(crate) enum NotRendered {
    /// A chart has a question for the cluster.
    Asks(Question),
    Failed(BuildError),
}

impl From<BuildError> for NotRendered {
    fn from(error: BuildError) -> Self {
        Self::Failed(error)
    }
}

impl From<lockstep_render::Error> for NotRendered {
    fn from(error: lockstep_render::Error) -> Self {
        match error.question() {
            Some(question) => Self::Asks(question.clone()),
            None => Self::Failed(error.into()),
        }
    }
}

/// A rendered source.
#[derive(Debug)]
pub(super) struct RenderedSource {
    pub(super) rendered: Rendered,
    /// One for each of the manifests.
    pub(super) manifests: Vec<Arc<PreparedManifest>>,
    pub(super) remotes: Mutex<UsedRemotes>,
}

impl RenderedSource {
    /// Prepares those of the manifests that `previous` lacks.
    pub(super) fn new(
        rendered: Rendered,
        previous: Option<&Self>,
        kept: &Arc<SetMemory>,
    ) -> Result<Self, BuildError> {
        let previous = previous.filter(|it| it.rendered.has_chart() == rendered.has_chart());
        let known = previous.map_or_else(
            || vec![None; rendered.manifests.len()],
            |it| it.prepared(&rendered.manifests),
        );
        // All is counted first, so that a build which does not fit goes before it has grown.
        let mut charges = (rendered.manifests.iter().zip(&known))
            .filter(|(_, known)| known.is_none())
            .map(|(manifest, _)| PreparedManifest::charge(manifest, kept))
            .collect::<Result<VecDeque<_>, _>>()?;
        let reading = Reading {
            is_in_chart: rendered.has_chart(),
            conventions: rendered.spec().conventions,
            substitutes: rendered.spec().substitute,
        };
        let prepare = |(manifest, known): (_, Option<&Arc<_>>)| {
            if let Some(known) = known {
                return Ok(Arc::clone(known));
            }
            let memory = charges.pop_front().expect("each new one was counted");
            let new = PreparedManifest::new(manifest, reading, memory);
            new.map(Arc::new)
                .map_err(|error| error.redacted(&rendered.secrets))
        };
        let manifests = rendered.manifests.iter().zip(known).map(prepare);
        Ok(Self {
            manifests: manifests.collect::<Result<_, _>>()?,
            rendered,
            remotes: Mutex::default(),
        })
    }

    /// What it has made of each of `manifests`. Most are where they were, and need no search.
    fn prepared(&self, manifests: &[Manifest]) -> Vec<Option<&Arc<PreparedManifest>>> {
        let own = &self.rendered.manifests;
        let stays = |index| {
            let instance = |all: &[Manifest]| all.get(index).map(Manifest::instance);
            instance(own) == instance(manifests)
        };
        let moved: HashMap<_, _> = (0..own.len())
            .filter(|&index| !stays(index))
            .map(|index| (own[index].instance(), &self.manifests[index]))
            .collect();
        let find = |(index, manifest): (_, &Manifest)| {
            if stays(index) {
                Some(&self.manifests[index])
            } else {
                moved.get(&manifest.instance()).copied()
            }
        };
        manifests.iter().enumerate().map(find).collect()
    }

    /// For each of the manifests, whether it is for the cluster of `spec`.
    pub(super) fn select(&self, spec: &BuildSpec) -> Result<Vec<Selected>, BuildError> {
        let selections = self
            .manifests
            .iter()
            .filter_map(|it| it.selection.as_deref());
        let selecting = Selecting::new(selections, &spec.cluster)?;
        let absent = &selecting.absent_namespaces;
        let judge = |manifest: &Arc<PreparedManifest>| {
            if !absent.is_empty()
                && manifest
                    .namespace()
                    .is_some_and(|it| absent.contains(&&*it))
            {
                return Ok(Selected::ForOthers);
            }
            selecting.judge(manifest.selection.as_deref())
        };
        self.manifests.iter().map(judge).collect()
    }
}

/// The rendered sources of one set and spec that are still in use, oldest first.
#[derive(Debug, Default)]
pub(super) struct RenderCache {
    live: Vec<CachedRender>,
    /// The last failures. A cluster that waited for one, and has the same inputs, is spared its own.
    failures: Vec<Failure>,
}

#[derive(Debug)]
struct CachedRender {
    source: Weak<RenderedSource>,
    /// The last tree that it was found to hold for.
    checked: TreeId,
}

impl CachedRender {
    fn holds_for(&self, rendered: &Rendered, snapshot: &Snapshot, tree: &dyn Tree) -> bool {
        self.checked == snapshot.tree.id()
            || match snapshot_tree::edits(snapshot, &self.checked) {
                Some(is_replaced) => rendered.holds_after_edits(tree, &is_replaced),
                None => rendered.holds_for_tree(tree),
            }
    }
}

#[derive(Debug)]
struct Failure {
    snapshot: Weak<Snapshot>,
    capabilities: ClusterCapabilities,
    revisions: Option<BTreeMap<ReleaseName, Revision>>,
    build: BuildSpec,
    /// The variables of `build` that were used before it failed.
    variable_names: BTreeSet<String>,
    at: Instant,
    error: NotRendered,
}

impl Failure {
    fn is_the_same_for(&self, host: &DaemonContext) -> bool {
        let is_same = |name: &String| self.build.get(name) == host.build.get(name);
        (&self.capabilities, self.revisions.as_ref()) == (host.capabilities, revisions(host))
            && self.variable_names.iter().all(is_same)
    }
}

impl RenderCache {
    /// A rendered source that holds for `snapshot`, rendered only if there is none.
    pub(super) fn get(
        &mut self,
        snapshot: &Arc<Snapshot>,
        spec: &Spec,
        host: &DaemonContext,
        asked_at: Instant,
    ) -> Result<Arc<RenderedSource>, NotRendered> {
        self.failures
            .retain(|failure| is_same(&failure.snapshot, snapshot) && failure.at >= asked_at);
        if let Some(failure) = self
            .failures
            .iter()
            .find(|failure| failure.is_the_same_for(host))
        {
            return Err(failure.error.clone());
        }
        let source = self
            .find_or_render(snapshot, spec, host)
            .map_err(|error| match error {
                NotRendered::Failed(error) => {
                    error.transient_if(host.read_a_moving_remote()).into()
                }
                NotRendered::Asks(_) => error,
            })
            .inspect_err(|error| {
                self.failures.push(Failure {
                    snapshot: Arc::downgrade(snapshot),
                    capabilities: host.capabilities.clone(),
                    revisions: revisions(host).cloned(),
                    build: host.build.clone(),
                    variable_names: host.variable_names.lock().clone(),
                    at: Instant::now(),
                    error: error.clone(),
                });
            })?;
        *source.remotes.lock() = mem::take(&mut host.remotes.lock());
        Ok(source)
    }

    fn find_or_render(
        &mut self,
        snapshot: &Arc<Snapshot>,
        spec: &Spec,
        host: &DaemonContext,
    ) -> Result<Arc<RenderedSource>, NotRendered> {
        let tree = snapshot_tree::of(snapshot);
        self.live.retain(|known| known.source.strong_count() > 0);
        for known in self.live.iter_mut().rev() {
            if let Some(source) = known.source.upgrade()
                && known.holds_for(&source.rendered, snapshot, &*tree)
            {
                known.checked = snapshot.tree.id();
                if source.rendered.holds_for_host(host)? {
                    return Ok(source);
                }
            }
        }
        let (last, tree) = (self.live.last(), &tree);
        let previous = last.and_then(|known| known.source.upgrade());
        let (input, before) = (Input { tree, spec, host }, previous.as_deref());
        let edits = last.and_then(|known| snapshot_tree::edits(snapshot, &known.checked));
        let edited =
            (before.zip(edits)).and_then(|(it, edits)| it.rendered.after_edits(&input, &edits));
        let by_edits = edited.is_some();
        let rendered = match edited {
            Some(rendered) => rendered,
            None => lockstep_render::render(&input, before.map(|it| &it.rendered))?,
        };
        let source = Arc::new(RenderedSource::new(rendered, before, host.kept)?);
        tracing::debug!(revision = %snapshot.revision, objects = source.manifests.len(), by_edits, "rendered");
        self.live.push(CachedRender {
            source: Arc::downgrade(&source),
            checked: snapshot.tree.id(),
        });
        Ok(source)
    }
}

fn revisions<'a>(host: &DaemonContext<'a>) -> Option<&'a BTreeMap<ReleaseName, Revision>> {
    host.destination.state().map(|it| &it.revisions)
}

fn is_same(known: &Weak<Snapshot>, snapshot: &Snapshot) -> bool {
    ptr::eq(known.as_ptr(), snapshot)
}
