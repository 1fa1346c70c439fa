//! Sync waves: no object is written until those of all lower waves are ready.

use super::{ChangeSet, Placed};
use crate::ObjectKey;

/// The objects that a wave of the release may have to wait for, by wave.
#[derive(Debug, Default)]
pub(crate) struct Waves(Vec<(i32, ObjectKey)>);

impl Waves {
    /// `last` is the wave after which the sync is to stop, if it is not to be whole.
    pub(crate) fn of(placed: &[Placed], last: Option<i32>) -> Self {
        let last = last.or(placed.iter().map(|it| it.wave).max());
        let earlier = placed.iter().filter(|it| Some(it.wave) < last);
        let mut earlier: Vec<_> = earlier.map(|it| (it.wave, it.key.clone())).collect();
        earlier.sort_unstable();
        Self(earlier)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes out those below `wave`.
    pub(crate) fn take_before(&mut self, wave: i32) -> Vec<ObjectKey> {
        let count = self.0.partition_point(|(own, _)| *own < wave);
        self.0.drain(..count).map(|(_, key)| key).collect()
    }
}

impl ChangeSet {
    /// Leaves the waves after `last` to a later sync.
    pub(crate) fn stop_after(&mut self, last: i32) {
        let writes = self.writes.extract_if(.., |it| it.placed.wave > last);
        self.retained.extend(writes.map(|it| it.placed.key));
        let postponed = self.postponed.extract_if(.., |it| it.object.wave() > last);
        self.retained.extend(postponed.map(|it| it.key));
    }
}
