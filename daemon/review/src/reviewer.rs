//! Gives each repository whose sets have `spec.review` a task.

use std::{collections::BTreeMap, sync::Arc};

use lockstep_api::FleetPolicy;
use lockstep_fetch::Fetcher;
use lockstep_release::{BuildOptions, ReleaseBuilder};
use lockstep_specs::Specs;
use lockstep_status::StatusStore;
use tokio::sync::{Mutex, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    pull_request::Tools,
    task::{Repository, Task},
};

/// Posts on pull requests what they would change.
#[derive(Debug)]
pub struct Reviewer {
    /// The one that follows the sets' sources.
    pub fetcher: Fetcher,
    /// As for the sets' own builds.
    pub build: BuildOptions,
    /// As for their syncs.
    pub policy: FleetPolicy,
    /// Where the sets' status is read, and the reviews are published.
    pub status: StatusStore,
    /// The dashboard's address, without a slash at its end.
    pub dashboard: Option<String>,
}

impl Reviewer {
    /// Runs until it is dropped.
    pub async fn run(self, mut specs: watch::Receiver<Arc<Specs>>) {
        let fetcher = self.fetcher.for_reviews();
        let tools = Arc::new(Tools {
            builder: ReleaseBuilder::new(fetcher.clone(), self.build),
            fetcher,
            policy: self.policy,
            status: self.status,
            dashboard: self.dashboard,
            turn: Mutex::new(()),
        });
        let mut tasks = BTreeMap::new();
        loop {
            let mut before = std::mem::take(&mut tasks);
            let now = specs.borrow_and_update().clone();
            for repository in now.sets.values().filter_map(|it| Repository::of(it)) {
                tasks.entry(repository).or_insert_with_key(|it| {
                    let task = || {
                        Task::new(it.clone(), self.fetcher.clone(), tools.clone())
                            .run(specs.clone())
                    };
                    before
                        .remove(it)
                        .unwrap_or_else(|| AbortOnDropHandle::new(tokio::spawn(task())))
                });
            }
            drop((before, now));
            if specs.changed().await.is_err() {
                return;
            }
        }
    }
}
