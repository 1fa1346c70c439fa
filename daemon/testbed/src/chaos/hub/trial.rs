//! One seed: rounds of faults in the middle of rollouts, each followed by a calm.

use std::{
    fmt::{Display, Write as _},
    ops::RangeInclusive,
    path::Path,
    time::{Duration, Instant},
};

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::Value;

use super::{
    evidence,
    history::{History, JobRun},
    jobs::Jobs,
    previews::Previews,
    replicas::Replicas,
    secrets::Secrets,
    stage::{Sets, Stage},
    story::Story,
};
use crate::{
    Audit, Cluster, Observation,
    chaos::{Fault, Outcome, Tally, Violation, fault},
    wait::Patience,
};

const GLANCE: Duration = Duration::from_millis(500);
/// How many faults overlap. A calm takes longer than any of them, so it follows several.
const ROUND: RangeInclusive<usize> = 3..=6;

#[derive(Debug)]
pub(in crate::chaos) struct Trial {
    pub(super) stage: Stage,
    pub(super) story: Story,
    pub(super) previews: Previews,
    pub(super) replicas: Replicas,
    pub(super) secrets: Secrets,
    jobs: Jobs,
    audit: Audit,
    /// What the trial itself has done. The rest is filled in at the end.
    pub(super) history: History,
    /// The Secrets of the inventories, as an earlier calm found them.
    pub(super) backup: Vec<Value>,
    /// What is drawn from it never depends on timing, so a seed repeats its faults and commits.
    pub(super) rng: Rng,
    pub(super) tally: Tally,
    /// What was done when.
    trail: String,
}

impl Trial {
    pub(in crate::chaos) async fn run(
        program: &Path,
        server: &Cluster,
        seed: u64,
        faults: &[Fault],
    ) -> Outcome {
        let mut trial = Box::pin(Self::prepare(program, server, Rng::with_seed(seed))).await;
        let ended = Box::pin(trial.play(faults)).await;
        trial.conclude(seed, ended.err())
    }

    async fn prepare(program: &Path, server: &Cluster, mut rng: Rng) -> Self {
        let (audit, stage) = (server.audit(), Stage::new(server, &mut rng).await);
        let (story, previews) = (Story::begin(rng.fork()).await, Previews::start().await);
        stage.add_sets(&story, &previews).await;
        let namespaces = stage.spokes.iter().map(|it| it.namespace.clone());
        Self {
            jobs: Jobs::start(server, namespaces.collect()),
            replicas: Replicas::start(program, &server.new_admin(), &stage.namespace).await,
            secrets: Secrets::of(&stage, &previews),
            stage,
            story,
            previews,
            audit,
            history: History::default(),
            backup: Vec::new(),
            rng,
            tally: Tally::new(),
            trail: String::new(),
        }
    }

    async fn play(&mut self, faults: &[Fault]) -> Result<(), Violation> {
        self.calm().await?;
        self.back_up().await;
        // Every seed sees a message that quotes the password.
        self.story.commit_invalid();
        self.calm().await?;
        for round in fault::deal(faults.to_vec(), ROUND, &mut self.rng) {
            let moment = self.rng.usize(..round.len());
            for (index, fault) in round.into_iter().enumerate() {
                match (index == moment, self.rng.bool()) {
                    (true, true) => self.story.replace_app(),
                    (true, false) => self.previews.replace().await,
                    (false, _) => {}
                }
                self.inject(fault).await?;
            }
            for spoke in &self.stage.spokes {
                self.stage.add_cluster(spoke, false).await;
            }
            self.calm().await?;
        }
        self.remove_all().await
    }

    fn conclude(mut self, seed: u64, violation: Option<Violation>) -> Outcome {
        let log = self.replicas.log();
        drop(self.replicas);
        let requests = evidence::requests(&self.audit, &self.stage);
        (self.history.verdicts, self.history.runs) = (self.story.verdicts(), self.jobs.runs());
        let failures = self.history.runs.iter().filter_map(JobRun::verdict);
        self.history.verdicts.extend(failures);
        evidence::add_writes(&mut self.history, &requests, &self.stage);
        let history = &self.history;
        let panic = log.lines().find(|line| line.contains("panicked"));
        let violations = [
            violation,
            self.secrets.search("the log", &log).err(),
            panic.map(|line| Violation::Crashed(line.to_owned())),
        ];
        let mut outcome = Outcome {
            seed,
            tally: self.tally,
            judged: [
                ("arrivals", history.arrivals.len()),
                ("rollbacks", history.moves_back().count()),
                ("runs of Jobs", history.runs.len()),
                ("deleted claims", history.deleted_claims.len()),
            ]
            .into(),
            violations: violations
                .into_iter()
                .flatten()
                .chain(history.violations())
                .collect(),
            evidence: None,
        };
        if !outcome.violations.is_empty() {
            let logs = [
                ("trail", self.trail),
                ("replicas", log),
                ("history", evidence::print(history)),
                ("requests", evidence::print_requests(&requests)),
            ];
            outcome.keep_evidence(logs.map(|(name, text)| (name.to_owned(), text)));
        }
        outcome
    }

    /// Waits until `check` passes, and judges all that the hub says meanwhile.
    pub(super) async fn until<O: Observation>(
        &mut self,
        what: &str,
        mut check: impl AsyncFnMut(&mut Self, &Sets) -> O,
    ) -> Result<O::Value, Violation> {
        let mut patience = Patience::new(what);
        loop {
            let sets = self.listen().await?;
            let seen = match check(self, &sets).await.into_result() {
                Ok(value) => return Ok(value),
                Err(seen) => seen,
            };
            if let Err(complaint) = patience.try_pause(&seen).await {
                for (name, set) in sets {
                    self.note(format_args!("the status of {name}: {:#}", set["status"]));
                }
                return Err(Violation::Stuck(complaint));
            }
        }
    }

    /// Lets the replicas work for a random time, up to `longest`.
    pub(super) async fn linger(&mut self, longest: Duration) -> Result<(), Violation> {
        let end = Instant::now() + longest.mul_f64(self.rng.f64());
        while Instant::now() < end {
            self.listen().await?;
        }
        Ok(())
    }

    pub(super) async fn leader(&mut self) -> Result<usize, Violation> {
        self.until("a leader", async |trial, _| trial.replicas.leader().await)
            .await
    }

    async fn listen(&self) -> Result<Sets, Violation> {
        tokio::time::sleep(GLANCE).await;
        let mut daemons = self.replicas.daemons.iter();
        if let Some(exit) = daemons.find_map(|it| it.process().exit_status()) {
            return Err(Violation::Crashed(exit.to_string()));
        }
        let sets = self.stage.sets().await;
        for (name, set) in &sets {
            self.secrets.search(name, &set["status"].to_string())?;
        }
        Ok(sets)
    }

    pub(super) fn note(&mut self, what: impl Display) {
        let _ = writeln!(self.trail, "{} {what}", Timestamp::now());
    }
}
