//! Carries out a change set. It decides nothing: where the cluster differs from what was observed,
//! it asks `plan` again.

mod apply;
mod attempt;
mod await_ready;
mod batch;
mod catch_up;
mod dependents;
mod edits;
mod failure;
mod lone;
mod make_way;
mod observe;
mod preview;
mod prune;
mod recreate;
mod rejection;
mod release;
mod remedy;
mod survivors;
mod validate;
mod writer;

use std::{sync::Arc, time::Instant};

use futures::{StreamExt as _, stream};
use tokio_util::sync::CancellationToken;

pub(crate) use catch_up::Neighbours;
pub(crate) use dependents::protected_dependents;
pub use preview::{Prediction, Preview};

use crate::{
    Error, ErrorClass, Object, ObjectKey, Policy, Report, Stage,
    claim::Claims,
    client::{Client, Priority, WINDOW},
    inventory::Inventory,
    plan::{Facts, Observed, Waves},
    view::View,
};

/// A step of a running operation, for a progress bar.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress<'a> {
    /// This many more objects are about to go through the stage.
    Queued(Stage, usize),
    /// One object went through it, with or without success.
    Finished(Stage, &'a ObjectKey),
    /// Nothing goes on until this object is ready.
    Awaiting(&'a ObjectKey),
}

/// Called for each step, from the operation's own task, so it must not block.
pub type ProgressHook = Arc<dyn Fn(Progress<'_>) + Send + Sync>;

/// One operation on one target.
pub(crate) struct Run<'a> {
    pub(crate) view: &'a mut View,
    pub(crate) inventory: &'a mut Inventory,
    pub(crate) policy: &'a Policy,
    pub(crate) progress: Option<&'a ProgressHook>,
    pub(crate) priority: Priority,
    /// Once this is cancelled, no request starts but the one that saves the inventory.
    pub(crate) halt: CancellationToken,
    pub(crate) claims: Claims,
    pub(crate) neighbours: &'a mut Neighbours,
    /// Whether a lone write has failed since a release last wrote anything. Until then, each try would
    /// cost two writes of the inventory, and wake the sets that wait for an object.
    pub(crate) was_rejected: &'a mut bool,
    /// The objects of the release that are no members.
    pub(crate) non_members: Vec<Object>,
    /// The objects of lower sync waves that have not been waited for yet.
    pub(crate) waves: Waves,
    pub(crate) report: Report,
    /// Whether a prune waits for the release to become healthy.
    pub(crate) awaits_health: bool,
    /// Deleted objects that were not gone yet, with their versions.
    pub(crate) terminating: Vec<(ObjectKey, String)>,
}

impl Run<'_> {
    pub(crate) fn facts<'a>(&'a self, observed: &'a Observed) -> Facts<'a> {
        Facts {
            policy: self.policy,
            bounds: self.view.cluster.bounds(),
            inventory: self.inventory,
            kinds: &self.view.kinds,
            observed,
            claims: &self.claims,
            non_members: &self.non_members,
        }
    }

    /// The client for a batch of this many requests about members.
    fn client(&self, requests: usize) -> Client {
        self.view
            .client
            .with_priority(self.priority.for_size(requests))
    }

    /// Inventories are read and written as the cluster's own account, never as the set's.
    fn inventory_client(&self) -> Client {
        self.view.cluster.client().with_priority(self.priority)
    }

    /// Saves the inventory, and tells whether it is saved.
    pub(crate) async fn save(&mut self) -> bool {
        let saved = self.inventory.save(&self.inventory_client()).await;
        saved.map_err(|error| self.fail(error)).is_ok()
    }

    pub(crate) async fn delete_inventory(&mut self) -> bool {
        let deleted = self.inventory.delete(&self.inventory_client()).await;
        deleted.map_err(|error| self.fail(error)).is_ok()
    }

    /// Records a failure. One that concerns the whole cluster is recorded once, and ends the run.
    pub(crate) fn fail(&mut self, error: Error) {
        let lost = self.halt_if_lost(&error);
        let is_known = if lost {
            self.report
                .errors
                .iter()
                .any(|known| known.reason() == error.reason())
        } else {
            self.report.errors.last() == Some(&error)
        };
        if !is_known {
            self.report.errors.push(error);
        }
    }

    fn halt_if_lost(&self, error: &Error) -> bool {
        let lost = error.class() == ErrorClass::Unreachable
            || error.reason() == crate::Reason::Unauthorized;
        if lost {
            self.halt.cancel();
        }
        lost
    }

    fn report_progress(&self, progress: Progress<'_>) {
        if let Some(hook) = self.progress {
            hook(progress);
        }
    }

    fn time(&mut self, stage: Stage, began: Instant) {
        match self
            .report
            .stages
            .iter_mut()
            .find(|(timed, _)| *timed == stage)
        {
            Some((_, total)) => *total += began.elapsed(),
            None => self.report.stages.push((stage, began.elapsed())),
        }
    }

    /// Runs `job` for each index, a window at a time. After a halt it finishes those in flight and
    /// starts no more. The results are in the order of their indexes.
    async fn each<T, F>(
        &self,
        indexes: Vec<usize>,
        job: impl Fn(usize) -> F,
    ) -> Vec<(usize, crate::Result<T>)>
    where
        F: Future<Output = crate::Result<T>>,
    {
        let started =
            stream::iter(indexes).take_while(|_| std::future::ready(!self.halt.is_cancelled()));
        let running = started.map(|index| {
            let job = job(index);
            async move {
                let result = job.await;
                if let Err(error) = &result {
                    self.halt_if_lost(error);
                }
                (index, result)
            }
        });
        let mut results: Vec<_> = running.buffer_unordered(WINDOW).collect().await;
        results.sort_unstable_by_key(|(index, _)| *index);
        results
    }

    /// Like [`Self::each`], for jobs that send the tasks of `batch`.
    async fn each_write<T, F>(
        &self,
        batch: &batch::Batch,
        indexes: Vec<usize>,
        job: impl Fn(usize) -> F,
    ) -> Vec<(usize, crate::Result<T>)>
    where
        F: Future<Output = crate::Result<T>>,
    {
        let object = |index: usize| &batch.tasks[index].write.placed.object;
        self.each(indexes, |index| object(index).with_room(job(index)))
            .await
    }
}
