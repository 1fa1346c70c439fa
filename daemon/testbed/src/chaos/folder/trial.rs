//! One seed: rounds of faults, each followed by a calm in which the daemon must converge.

use std::{
    fmt::{Display, Write as _},
    path::Path,
    time::{Duration, Instant},
};

use fastrand::Rng;
use jiff::Timestamp;

use super::{disk, evidence, witness::Witness};
use crate::{
    Daemon, Observation,
    chaos::{Fault, Outcome, Tally, Violation, fault, proxy::Proxy},
    scenario::{self, Scenario, Statuses, Tampering, server::Server},
    wait::Patience,
};

/// How often the daemon is asked for its status, at most. Asking is much of a run's cost.
const GLANCE: Duration = Duration::from_millis(200);
/// The most faults that overlap.
const LARGEST_ROUND: usize = 3;

#[derive(Debug)]
pub(in crate::chaos) struct Trial<'a> {
    pub(super) scenario: Scenario<'a>,
    pub(super) daemon: Daemon,
    /// One for each spoke.
    pub(super) proxies: Vec<Proxy>,
    witnesses: Vec<Witness>,
    /// What is drawn from it never depends on timing, so a seed repeats its faults and commits.
    pub(super) rng: Rng,
    /// The faults that do not go through a proxy.
    tally: Tally,
    /// What was done when, with the log of each daemon where it died.
    trail: String,
}

impl<'a> Trial<'a> {
    pub(in crate::chaos) async fn run(
        program: &Path,
        servers: &'a [Server],
        seed: u64,
        kills: usize,
    ) -> Outcome {
        let mut trial = Self::prepare(program, servers, Rng::with_seed(seed)).await;
        let ended = trial.play(kills).await;
        trial.conclude(seed, ended.err())
    }

    async fn prepare(program: &Path, servers: &'a [Server], mut rng: Rng) -> Self {
        let scenario = Scenario::new(servers, rng.fork()).await;
        let (mut proxies, mut witnesses) = (Vec::new(), Vec::new());
        for (index, spoke) in scenario.spokes.iter().enumerate() {
            let proxy = Proxy::start(&*spoke.server.up().await, &spoke.account, rng.fork()).await;
            scenario.connect(spoke, &proxy.kubeconfig);
            proxies.push(proxy);
            witnesses.push(Witness::new(&scenario, index).await);
        }
        Self {
            daemon: disk::fillable(scenario.launch(program)).start().await,
            scenario,
            proxies,
            witnesses,
            rng,
            tally: Tally::new(),
            trail: String::new(),
        }
    }

    async fn play(&mut self, kills: usize) -> Result<(), Violation> {
        self.converge().await?;
        for witness in &mut self.witnesses {
            witness.plant_foreigners(&self.scenario).await;
        }
        let mut kinds = Fault::KILLS;
        self.rng.shuffle(&mut kinds);
        let deck = kinds.into_iter().cycle().take(kills).chain(Fault::OF_SYNCS);
        for round in fault::deal(deck.collect(), 1..=LARGEST_ROUND, &mut self.rng) {
            for fault in round {
                self.inject(fault).await?;
            }
            self.lift().await;
            self.converge().await?;
            // Only a repair shows that the watches have recovered too.
            for spoke in 0..self.proxies.len() {
                self.scenario.tamper(spoke, Tampering::Edit).await;
            }
            self.converge().await?;
            self.inspect().await?;
        }
        Ok(())
    }

    fn conclude(mut self, seed: u64, violation: Option<Violation>) -> Outcome {
        self.kill();
        let testimonies: Vec<_> = self
            .witnesses
            .iter()
            .map(|witness| witness.testify(&self.scenario))
            .collect();
        let mut outcome = Outcome {
            seed,
            tally: self.tally(),
            judged: [("revisions", self.scenario.sources.revisions.len())].into(),
            violations: Vec::from_iter(violation),
            ..Outcome::default()
        };
        for testimony in &testimonies {
            for (sort, count) in [
                ("writes", testimony.writes),
                ("deletions", testimony.deletions),
                ("claims to be Ready", testimony.claims),
            ] {
                *outcome.judged.entry(sort).or_default() += count;
            }
            outcome.violations.extend_from_slice(&testimony.violations);
        }
        if let Some(line) = self.trail.lines().find(|line| line.contains("panicked")) {
            outcome.violations.push(Violation::Crashed(line.to_owned()));
        }
        if !outcome.violations.is_empty() {
            outcome.keep_evidence(evidence::logs(&self.trail, &self.scenario, &testimonies));
        }
        outcome
    }

    async fn converge(&mut self) -> Result<(), Violation> {
        self.note("calm");
        self.until("convergence", async |trial, statuses| {
            trial.scenario.converged(statuses).await
        })
        .await
    }

    /// Judges the clusters as they are, which the daemon must not be changing.
    pub(super) async fn inspect(&self) -> Result<(), Violation> {
        for witness in &self.witnesses {
            witness.inspect(&self.scenario).await?;
        }
        Ok(())
    }

    /// Waits until `check` passes, and takes down all that the daemon says meanwhile.
    pub(super) async fn until<O: Observation<Value = ()>>(
        &mut self,
        what: &str,
        mut check: impl AsyncFnMut(&Self, &Statuses) -> O,
    ) -> Result<(), Violation> {
        let mut patience = Patience::new(what);
        loop {
            tokio::time::sleep(GLANCE).await;
            let statuses = self.listen().await?;
            let Err(seen) = check(self, &statuses).await.into_result() else {
                return Ok(());
            };
            if let Err(complaint) = patience.try_pause(&seen).await {
                for (set, status) in statuses {
                    self.note(format_args!("the status of {set}: {status:#}"));
                }
                return Err(Violation::Stuck(complaint));
            }
        }
    }

    /// Lets the daemon work for a random time, up to `longest`.
    pub(super) async fn linger(&mut self, longest: Duration) -> Result<(), Violation> {
        let end = Instant::now() + longest.mul_f64(self.rng.f64());
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            tokio::time::sleep(left.min(GLANCE)).await;
            self.listen().await?;
        }
        Ok(())
    }

    async fn listen(&mut self) -> Result<Statuses, Violation> {
        if let Some(exit) = self.daemon.process().exit_status() {
            return Err(Violation::Crashed(exit.to_string()));
        }
        let statuses = scenario::statuses(&self.daemon).await;
        // While the disk is full, a panic does not reach the log.
        let panicked = statuses
            .iter()
            .flat_map(|(_, status)| scenario::targets(status))
            .find(|it| it["reason"] == "InternalError");
        if let Some(target) = panicked {
            return Err(Violation::Crashed(target.to_string()));
        }
        for witness in &mut self.witnesses {
            witness.hear(&self.scenario, &statuses);
        }
        Ok(statuses)
    }

    pub(super) fn kill(&mut self) {
        self.daemon.process().kill();
        self.note(format_args!(
            "killed the daemon, which had logged:\n{}",
            self.daemon.process().log()
        ));
    }

    pub(super) fn note(&mut self, what: impl Display) {
        let _ = writeln!(self.trail, "{} {what}", Timestamp::now());
    }

    pub(super) fn count(&mut self, fault: Fault, times: usize) {
        *self.tally.entry(fault).or_default() += times;
    }

    fn tally(&self) -> Tally {
        let mut tally = self.tally.clone();
        for (fault, times) in self.proxies.iter().flat_map(Proxy::tally) {
            *tally.entry(fault).or_default() += times;
        }
        tally
    }
}
