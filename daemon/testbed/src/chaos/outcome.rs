//! What came of a seed, and how it is told.

use std::{collections::BTreeMap, fmt, fs, path::PathBuf};

use tempfile::TempDir;

use super::Tally;

/// A promise that the daemon broke, with the particulars.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Violation {
    /// It deleted an object that was still declared.
    DeletedDeclared(String),
    /// It wrote to an object that no source ever declared.
    TouchedForeign(String),
    /// It left an object that the inventory of its set lacks.
    Untracked(String),
    /// A target said that it was Ready at a release that it had not run.
    FalselyReady(String),
    /// A cluster got a release that had not passed the waves before it.
    SkippedWave(String),
    /// A cluster returned to an earlier release, though nothing had failed.
    MovedBack(String),
    /// A Job ran twice for one release, or was deleted while it ran.
    HarmedJob(String),
    /// It deleted a claim that nobody had approved for that.
    DeletedClaim(String),
    /// It showed the value of a Secret.
    Leaked(String),
    /// Something is left of a set that has gone.
    LeftBehind(String),
    /// It stopped making progress.
    Stuck(String),
    /// It panicked, or ended by itself.
    Crashed(String),
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DeletedDeclared(what) => write!(f, "deleted what was declared: {what}"),
            Self::TouchedForeign(what) => write!(f, "touched what is foreign: {what}"),
            Self::Untracked(what) => write!(f, "left untracked: {what}"),
            Self::FalselyReady(what) => write!(f, "Ready at what it had not run: {what}"),
            Self::SkippedWave(what) => write!(f, "skipped a wave: {what}"),
            Self::MovedBack(what) => write!(f, "moved back unasked: {what}"),
            Self::HarmedJob(what) => write!(f, "harmed a Job: {what}"),
            Self::DeletedClaim(what) => write!(f, "deleted a claim without approval: {what}"),
            Self::Leaked(what) => write!(f, "showed a Secret's value: {what}"),
            Self::LeftBehind(what) => write!(f, "left behind: {what}"),
            Self::Stuck(what) => write!(f, "stuck: {what}"),
            Self::Crashed(what) => write!(f, "crashed: {what}"),
        }
    }
}

/// What came of one seed.
#[derive(Debug, Clone, Default)]
pub struct Outcome {
    /// The seed.
    pub seed: u64,
    /// How often each fault took effect.
    pub tally: Tally,
    /// How many things of each sort were judged, such as deletions.
    pub judged: BTreeMap<&'static str, usize>,
    /// What the daemon did wrong.
    pub violations: Vec<Violation>,
    /// After a violation, a folder with the faults, revisions, requests and logs.
    pub evidence: Option<PathBuf>,
}

impl Outcome {
    /// Writes `logs`, each a name and a text, to a folder that outlives the run.
    pub(super) fn keep_evidence(&mut self, logs: impl IntoIterator<Item = (String, String)>) {
        let folder = TempDir::with_prefix("lockstep-chaos-")
            .expect("create a temporary folder")
            .keep();
        for (name, text) in logs {
            fs::write(folder.join(format!("{name}.log")), text).expect("write the evidence");
        }
        self.evidence = Some(folder);
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.violations.is_empty() {
            "clean"
        } else {
            "FAILED"
        };
        let judged = self.judged.iter();
        let judged: Vec<_> = judged
            .map(|(sort, count)| format!("{count} {sort}"))
            .collect();
        write!(f, "seed {}: {verdict}; {}", self.seed, judged.join(", "))?;
        for violation in &self.violations {
            write!(f, "\n  {violation}")?;
        }
        match &self.evidence {
            Some(folder) => write!(f, "\n  evidence: {}", folder.display()),
            None => Ok(()),
        }
    }
}
