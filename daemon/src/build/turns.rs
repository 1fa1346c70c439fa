//! Bounds the builds that compute at once, and keeps one set from taking all the turns.

use std::{
    collections::HashMap,
    num::NonZero,
    sync::{Arc, Weak},
    thread,
};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::api::Key;

#[derive(Debug)]
pub(super) struct Turns {
    all: Arc<Semaphore>,
    /// Only for the sets that have a turn, or wait for one.
    by_set: Mutex<HashMap<Key, Weak<Semaphore>>>,
    per_set: usize,
}

/// Leave to compute, until it is dropped.
pub(super) struct Turn {
    _own: OwnedSemaphorePermit,
    shared: Option<OwnedSemaphorePermit>,
}

impl Turn {
    /// Lets another set compute, and still counts against this one's share.
    pub(super) fn stand_aside(&mut self) {
        self.shared = None;
    }
}

impl Turns {
    /// More than the cores, so that a small set does not queue behind a few large ones, and few
    /// enough that a thousand sets do not start a thousand threads.
    pub(super) fn new() -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let per_set = cores.max(4);
        Self {
            all: Arc::new(Semaphore::new(2 * per_set)),
            by_set: Mutex::default(),
            per_set,
        }
    }

    pub(super) async fn next(&self, set: &Key) -> Turn {
        let take = async |turns: Arc<Semaphore>| {
            let permit = turns.acquire_owned().await;
            permit.expect("the semaphores are never closed")
        };
        Turn {
            _own: take(self.share_of(set)).await,
            shared: Some(take(Arc::clone(&self.all)).await),
        }
    }

    fn share_of(&self, set: &Key) -> Arc<Semaphore> {
        let mut by_set = self.by_set.lock();
        by_set.get(set).and_then(Weak::upgrade).unwrap_or_else(|| {
            let share = Arc::new(Semaphore::new(self.per_set));
            by_set.retain(|_, share| share.strong_count() > 0);
            by_set.insert(set.clone(), Arc::downgrade(&share));
            share
        })
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt as _, future::join_all, poll};

    use super::*;

    #[tokio::test]
    async fn a_set_with_a_build_for_each_of_many_clusters_leaves_room_for_another() {
        let (turns, large) = (Turns::new(), Key::new("default", "large"));
        let mut builds = Box::pin(join_all((0..1_000).map(|_| turns.next(&large))));
        assert!(poll!(tokio::task::unconstrained(&mut builds)).is_pending());

        let small = Key::new("default", "small");
        assert!(turns.next(&small).now_or_never().is_some());
        assert!(turns.next(&large).now_or_never().is_none());
    }
}
