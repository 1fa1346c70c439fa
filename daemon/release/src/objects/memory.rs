//! Bounds what all builds keep, and what is parsed at once to make them.
//!
//! The renderer limits each build. But there are many sets, and each has a build for every cluster
//! whose variables differ.

use std::sync::{
    Arc, Weak,
    atomic::{AtomicUsize, Ordering},
};

use lockstep_api::Reason;
use lockstep_render::Manifest;
use parking_lot::{Mutex, MutexGuard};

use crate::error::BuildError;

/// A set that keeps no more is never refused, so that a large one cannot stop the others.
const SMALL_SET: usize = 1 << 20;
/// As a tree, a manifest can take seventy times the memory of its text.
const LARGE_MANIFEST: usize = 64 << 10;

/// The bytes that the builds of all sets keep.
#[derive(Debug)]
pub(super) struct BuildMemory {
    kept: AtomicUsize,
    limit_in_mib: usize,
}

/// One set's part of that.
#[derive(Debug)]
pub(super) struct SetMemory {
    kept: AtomicUsize,
    all: Arc<BuildMemory>,
}

/// Bytes that count until this is dropped.
#[derive(Debug)]
pub(crate) struct Charge {
    set: Arc<SetMemory>,
    bytes: usize,
}

impl BuildMemory {
    pub(super) fn new(limit_in_mib: usize) -> Arc<Self> {
        let kept = AtomicUsize::new(0);
        Arc::new(Self { kept, limit_in_mib })
    }

    /// The part that `known` refers to, or a new one if its set keeps nothing.
    pub(super) fn part(self: &Arc<Self>, known: &mut Weak<SetMemory>) -> Arc<SetMemory> {
        let part = known.upgrade().unwrap_or_else(|| {
            let (kept, all) = (AtomicUsize::new(0), Arc::clone(self));
            Arc::new(SetMemory { kept, all })
        });
        *known = Arc::downgrade(&part);
        part
    }
}

impl Charge {
    pub(super) fn new(set: &Arc<SetMemory>) -> Self {
        let set = Arc::clone(set);
        Self { set, bytes: 0 }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn set(&self) -> &Arc<SetMemory> {
        &self.set
    }

    pub(crate) fn add(&mut self, bytes: usize) -> Result<(), BuildError> {
        let add = |kept: &AtomicUsize| kept.fetch_add(bytes, Ordering::Relaxed) + bytes;
        let (of_set, of_all) = (add(&self.set.kept), add(&self.set.all.kept));
        let limit = self.set.all.limit_in_mib;
        self.bytes += bytes;
        if of_set <= SMALL_SET || of_all >> 20 < limit {
            return Ok(());
        }
        let message = format!(
            "the builds of all sets need more than {limit} MiB, and this set's {} MiB of that: raise --build-memory, or use shards",
            of_set >> 20
        );
        // An old release may be about to make room.
        Err(BuildError::new(Reason::InvalidManifest, message).transient_if(true))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        for kept in [&self.set.kept, &self.set.all.kept] {
            kept.fetch_sub(self.bytes, Ordering::Relaxed);
        }
    }
}

/// To be held while `manifest` is a tree. Large ones take turns.
pub(super) fn turn_to_parse(manifest: &Manifest) -> Option<MutexGuard<'static, ()>> {
    static TURN: Mutex<()> = Mutex::new(());
    (manifest.text().len() > LARGE_MANIFEST).then(|| TURN.lock())
}
