//! Waits between stages, on the watches.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::{Progress, Run};
use crate::{Error, Health, ObjectKey, Reason, Result};

impl Run<'_> {
    /// Waits until a member is ready. Returns at once on a halt.
    pub(super) async fn await_ready(&self, key: &ObjectKey) -> Result<()> {
        let Some(entry) = self.inventory.get(key) else {
            return Ok(());
        };
        let limit = entry.timeout().unwrap_or(self.policy.timeout);
        let (mut began, mut was_unseen) = (Instant::now(), false);
        let fail = |reason, problem| Err(Error::about(reason, "wait for", key, problem));
        loop {
            let (reason, why) = match self.view.health(key, entry) {
                Health::Ready => return Ok(()),
                _ if self.policy.pauses(key) => {
                    return fail(Reason::Paused, "it is paused, and not ready".to_owned());
                }
                Health::Failed(why) => return fail(Reason::DependencyNotReady, why),
                Health::Progressing(why) => (Reason::DependencyNotReady, why),
                Health::NoStatus(why) | Health::Unknown(why) => (Reason::HealthUnknown, why),
            };
            let is_unseen = reason == Reason::HealthUnknown;
            if std::mem::replace(&mut was_unseen, is_unseen) && !is_unseen {
                began = Instant::now();
            }
            if began.elapsed() >= limit {
                return fail(reason, format!("not ready after {limit:?}: {why}"));
            }
            self.report_progress(Progress::Awaiting(key));
            if !self.next_event(began + limit).await {
                return Ok(());
            }
        }
    }

    /// Waits for the objects of the sync waves below `wave`, and tells whether all are ready. One that
    /// `is_blocked` will not be, and its failure is in the report already.
    pub(super) async fn await_waves_before(
        &mut self,
        wave: i32,
        is_blocked: impl Fn(&ObjectKey) -> bool,
    ) -> bool {
        let earlier = self.waves.take_before(wave);
        if earlier.iter().any(is_blocked) {
            return false;
        }
        !self.policy.wait || self.await_all(&earlier).await
    }

    /// Tells whether all became ready.
    pub(super) async fn await_all(&mut self, keys: &[ObjectKey]) -> bool {
        for key in keys {
            if let Err(error) = self.await_ready(key).await {
                self.fail(error);
                return false;
            }
        }
        true
    }

    /// Waits until the terminating objects from index `first` on are gone, but not for long: a
    /// finalizer that never finishes must not keep the rest.
    pub(super) async fn await_deletions(&self, first: usize) {
        let deadline = Instant::now() + self.policy.timeout.min(Duration::from_secs(30));
        for (key, version) in &self.terminating[first..] {
            while self.view.live(key, version).is_some()
                && Instant::now() < deadline
                && self.next_event(deadline).await
            {}
        }
    }

    /// Returns false on a halt.
    async fn next_event(&self, deadline: Instant) -> bool {
        self.halt
            .run_until_cancelled(timeout_at(deadline, self.view.subscriber.woken()))
            .await
            .is_some()
    }
}
