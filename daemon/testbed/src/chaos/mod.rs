//! The real daemon under seeded faults, judged by the API servers' audit logs and what they hold.
//!
//! A seed fixes the commits, the faults and their order. It cannot fix how they fall among the
//! daemon's own steps, so a replay makes a failure likely and not certain.

mod fault;
mod folder;
mod hub;
mod outcome;
mod proxy;

use std::{ops::Range, path::PathBuf, thread};

pub use fault::{Fault, Tally};
pub use outcome::{Outcome, Violation};
use parking_lot::Mutex;

use crate::{background::RUNTIME, scenario::server::Server};

/// So many seeds run at once, each with daemons of its own: they spend most of their time waiting.
const FOLDER_LANES: usize = 7;
const HUB_LANES: usize = 5;

/// What to run. Each run tells `finished` of a seed as it ends, and blocks.
#[derive(Debug, Clone)]
pub struct Chaos {
    /// The `lockstep` binary.
    pub program: PathBuf,
    /// The seeds.
    pub seeds: Range<u64>,
}

impl Chaos {
    /// Runs daemons that read a folder, on so many API servers, under [`Fault::OF_SYNCS`] and so
    /// many `kills`. With four or more, a seed meets each of [`Fault::KILLS`].
    pub fn from_folder(
        &self,
        clusters: usize,
        kills: usize,
        finished: impl Fn(&Outcome) + Sync,
    ) -> Vec<Outcome> {
        let servers = RUNTIME.block_on(Server::start(clusters));
        let run = |seed| RUNTIME.block_on(folder::Trial::run(&self.program, &servers, seed, kills));
        self.each_seed(FOLDER_LANES, run, finished)
    }

    /// Runs pairs of replicas on a hub under `faults`, which are among [`Fault::OF_FLEETS`].
    pub fn on_hub(&self, faults: &[Fault], finished: impl Fn(&Outcome) + Sync) -> Vec<Outcome> {
        let server = RUNTIME.block_on(hub::start_server(&self.program));
        let run = |seed| RUNTIME.block_on(hub::Trial::run(&self.program, &server, seed, faults));
        self.each_seed(HUB_LANES, run, finished)
    }

    fn each_seed(
        &self,
        lanes: usize,
        run: impl Fn(u64) -> Outcome + Sync,
        finished: impl Fn(&Outcome) + Sync,
    ) -> Vec<Outcome> {
        let (seeds, outcomes) = (Mutex::new(self.seeds.clone()), Mutex::new(Vec::new()));
        let next_seed = || seeds.lock().next();
        thread::scope(|scope| {
            for _ in 0..lanes {
                scope.spawn(|| {
                    while let Some(seed) = next_seed() {
                        let outcome = run(seed);
                        finished(&outcome);
                        outcomes.lock().push(outcome);
                    }
                });
            }
        });
        outcomes.into_inner()
    }
}
