//! Keeps the sets of each SetGenerator equal to its items.
//!
//! It reads the same specs as the controller, and writes sets where those are kept. So the sets
//! themselves are the last list, which outlasts an outage and a restart.

mod environments;
mod expansion;
mod items;
mod plan;
mod task;

use std::{collections::BTreeMap, sync::Arc};

use lockstep_api::{DeletionPolicy, NamespacedName, SetGenerator};
use lockstep_fetch::Fetcher;
use lockstep_model::causes;
use lockstep_specs::{SpecLocation, Specs};
use lockstep_status::StatusStore;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

pub use crate::expansion::{Expansion, expand_once};
use crate::task::Task;

/// Runs every generator.
#[derive(Debug)]
pub struct Generators {
    /// Shares its pollers with the sets.
    pub fetcher: Fetcher,
    /// Where the sets' status is read, and the generators' published.
    pub status: StatusStore,
    /// Where the sets are written.
    pub location: SpecLocation,
    /// The dashboard's address, without a slash at its end.
    pub dashboard: Option<String>,
}

impl Generators {
    /// Runs until it is dropped, which ends every write.
    pub async fn run(self, mut specs: watch::Receiver<Arc<Specs>>) {
        let context = Arc::new(self);
        let mut tasks = BTreeMap::<NamespacedName, AbortOnDropHandle<()>>::new();
        let mut before = Arc::<Specs>::default();
        loop {
            let now = specs.borrow_and_update().clone();
            let gone: Vec<_> = tasks
                .extract_if(.., |key, _| !now.generators.contains_key(key))
                .collect();
            for (key, task) in gone {
                task.abort();
                let _ = task.await;
                context.status.publish_generator(&key, None);
                let is_new = |it: &NamespacedName| {
                    it.namespace == key.namespace && !before.generators.contains_key(it)
                };
                // It may only have been renamed.
                if let (Some(Ok(generator)), false) = (
                    before.generators.get(&key),
                    now.generators.keys().any(is_new),
                ) {
                    clean_up_after(generator, &now, &context.location).await;
                }
            }
            for key in now.generators.keys() {
                let task = || Task::new(key.clone(), context.clone()).run(specs.clone());
                tasks
                    .entry(key.clone())
                    .or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(task())));
            }
            before = now;
            if specs.changed().await.is_err() {
                return;
            }
        }
    }
}

/// Does for a generator that has left a folder what a hub's garbage collector does.
async fn clean_up_after(generator: &SetGenerator, specs: &Specs, location: &SpecLocation) {
    if matches!(location, SpecLocation::Folder(_))
        && generator.spec.deletion_policy == DeletionPolicy::Delete
    {
        for (set, _) in plan::owned_by(&generator.key(), specs) {
            if let Err(error) = location
                .remove_generated(set, &generator.metadata.name)
                .await
            {
                tracing::error!(set = %set.key(), error = causes::chain(&error), "cannot remove a set of a deleted generator");
            }
        }
    }
}
