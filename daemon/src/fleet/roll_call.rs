//! Lets one listing of a cluster's inventories spare each new target a request of its own.

use std::{collections::HashSet, sync::Arc, time::Duration};

use lockstep_sync::{InventorySummary, SetId};
use parking_lot::Mutex;
use tokio::{sync::oneshot, time::timeout};

/// A listing that takes longer must not keep the targets from their own inventories.
const PATIENCE: Duration = Duration::from_secs(5);

type Question = (SetId, oneshot::Sender<()>);

/// The targets that wait for a line's first listing. Once that has begun it takes no more, as it
/// may be older than their inventories.
#[derive(Debug, Clone)]
pub struct RollCall(Arc<Mutex<Option<Vec<Question>>>>);

/// A roll call whose listing has begun.
pub(super) struct Begun(Vec<Question>);

/// The coming answer to whether a set has no inventory.
#[derive(Debug)]
pub struct Vacancy(oneshot::Receiver<()>);

impl RollCall {
    pub(super) fn new() -> Self {
        Self(Arc::new(Mutex::new(Some(Vec::new()))))
    }

    /// Asks about one set, unless it is too late for that.
    pub fn ask(&self, set: SetId) -> Option<Vacancy> {
        let (answer, vacancy) = oneshot::channel();
        self.0.lock().as_mut()?.push((set, answer));
        Some(Vacancy(vacancy))
    }

    pub(super) fn begin(&self) -> Begun {
        Begun(self.0.lock().take().unwrap_or_default())
    }
}

impl Begun {
    /// Without a listing, every target has to read for itself.
    pub(super) fn answer(self, listed: Option<&[InventorySummary]>) {
        let Some(listed) = listed else { return };
        let present: HashSet<_> = listed.iter().map(|inventory| &inventory.set).collect();
        for (set, answer) in self.0 {
            if !present.contains(&set) {
                // The target may be gone by now.
                answer.send(()).ok();
            }
        }
    }
}

impl Vacancy {
    /// Whether the listing has shown that there is no inventory.
    pub async fn is_certain(self) -> bool {
        matches!(timeout(PATIENCE, self.0).await, Ok(Ok(())))
    }
}

#[cfg(test)]
mod tests {
    use lockstep_sync::Record;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_whole_listing_that_began_after_the_question_rules_an_inventory_out() {
        let id = |name| SetId::new("default", name);
        let roll_call = RollCall::new();
        let (old, new) = (roll_call.ask(id("old")), roll_call.ask(id("new")));
        let begun = roll_call.begin();
        assert!(roll_call.ask(id("late")).is_none());
        begun.answer(Some(&[InventorySummary {
            set: id("old"),
            objects: 0,
            record: Record::default(),
            problem: None,
        }]));
        assert!(new.unwrap().is_certain().await);
        assert!(!old.unwrap().is_certain().await);

        let stalled = RollCall::new();
        assert!(!stalled.ask(id("new")).unwrap().is_certain().await);

        let failing = RollCall::new();
        let unanswered = failing.ask(id("new"));
        failing.begin().answer(None);
        assert!(!unanswered.unwrap().is_certain().await);
    }
}
