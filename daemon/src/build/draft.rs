//! The first step of a build: the source rendered, and not yet fitted to a cluster.

use std::{
    mem, ptr,
    sync::{Arc, Weak},
    time::Instant,
};

use ahash::HashMap;
use lockstep_fetch::Snapshot;
use lockstep_render::{Input, Manifest, Rendered, Spec};
use parking_lot::Mutex;

use super::{
    BuildError,
    host::{Followed, Host, Offer},
    item::Item,
    snapshot_tree,
};

/// A rendered source.
#[derive(Debug)]
pub(super) struct Draft {
    pub(super) rendered: Rendered,
    /// One for each of the manifests.
    pub(super) items: Vec<Arc<Item>>,
    pub(super) followed: Mutex<Followed>,
}

impl Draft {
    fn new(input: &Input, previous: Option<&Self>) -> Result<Self, BuildError> {
        let rendered = lockstep_render::render(input, previous.map(|draft| &draft.rendered))?;
        let known: HashMap<usize, &Arc<Item>> = previous
            .filter(|draft| draft.rendered.has_chart == rendered.has_chart)
            .iter()
            .flat_map(|draft| {
                draft
                    .rendered
                    .manifests
                    .iter()
                    .map(Manifest::instance)
                    .zip(&draft.items)
            })
            .collect();
        let items =
            rendered
                .manifests
                .iter()
                .map(|manifest| match known.get(&manifest.instance()) {
                    Some(&item) => Ok(Arc::clone(item)),
                    None => Item::new(manifest, rendered.has_chart).map(Arc::new),
                });
        let items = items
            .collect::<Result<_, _>>()
            .map_err(|error| error.redacted(&rendered.secrets))?;
        Ok(Self {
            rendered,
            items,
            followed: Mutex::default(),
        })
    }
}

/// The drafts of one set and spec that are still in use, oldest first.
#[derive(Debug, Default)]
pub(super) struct Drafts {
    live: Vec<Known>,
    /// The last failure for each offer. The clusters that waited for it are spared their own.
    failures: Vec<Failure>,
}

#[derive(Debug)]
struct Known {
    draft: Weak<Draft>,
    /// The last snapshot that it was found to hold for.
    checked: Weak<Snapshot>,
}

#[derive(Debug)]
struct Failure {
    snapshot: Weak<Snapshot>,
    offer: Offer,
    at: Instant,
    error: BuildError,
}

impl Drafts {
    /// A draft that holds for `snapshot`, rendered only if there is none.
    pub(super) fn get(
        &mut self,
        snapshot: &Arc<Snapshot>,
        spec: &Spec,
        host: &Host,
        asked_at: Instant,
    ) -> Result<Arc<Draft>, BuildError> {
        self.failures
            .retain(|failure| is_same(&failure.snapshot, snapshot) && failure.at >= asked_at);
        if let Some(failure) = self
            .failures
            .iter()
            .find(|failure| failure.offer == *host.offer)
        {
            return Err(failure.error.clone());
        }
        let draft = self
            .find_or_render(snapshot, spec, host)
            .map_err(|error| error.transient_if(host.read_a_moving_remote()))
            .inspect_err(|error| {
                self.failures.push(Failure {
                    snapshot: Arc::downgrade(snapshot),
                    offer: host.offer.clone(),
                    at: Instant::now(),
                    error: error.clone(),
                });
            })?;
        *draft.followed.lock() = mem::take(&mut host.followed.lock());
        Ok(draft)
    }

    fn find_or_render(
        &mut self,
        snapshot: &Arc<Snapshot>,
        spec: &Spec,
        host: &Host,
    ) -> Result<Arc<Draft>, BuildError> {
        let tree = snapshot_tree::of(snapshot);
        self.live.retain(|known| known.draft.strong_count() > 0);
        for known in self.live.iter_mut().rev() {
            if let Some(draft) = known.draft.upgrade()
                && (is_same(&known.checked, snapshot) || draft.rendered.holds_for_tree(&*tree))
            {
                known.checked = Arc::downgrade(snapshot);
                if draft.rendered.holds_for_host(host)? {
                    return Ok(draft);
                }
            }
        }
        let previous = self.live.last().and_then(|known| known.draft.upgrade());
        let draft = Arc::new(Draft::new(
            &Input {
                tree: &tree,
                spec,
                host,
            },
            previous.as_deref(),
        )?);
        tracing::debug!(revision = %snapshot.revision, objects = draft.items.len(), "rendered");
        self.live.push(Known {
            draft: Arc::downgrade(&draft),
            checked: Arc::downgrade(snapshot),
        });
        Ok(draft)
    }
}

fn is_same(known: &Weak<Snapshot>, snapshot: &Snapshot) -> bool {
    ptr::eq(known.as_ptr(), snapshot)
}
