//! What there is to tell about a set, which follows from its view and the clock alone.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use lockstep_api::{
    Aggregated, ConditionType, NamespacedName, NotifyEvent, Phase, Problem, ReleaseView, SetView,
    SourceView, TargetView, WaveState, WaveView, listed,
};
use lockstep_model::DriftState;
use lockstep_status::explain;

/// How long a notice waits for clusters that are still applying, so that it can name them all.
const STRAGGLERS: SignedDuration = SignedDuration::from_secs(10);
/// How long a source must fail before that is more than a hiccup.
const SOURCE_PATIENCE: SignedDuration = SignedDuration::from_mins(1);
/// How long a release waits for a cluster that does not answer before it counts as failed.
const CLUSTER_PATIENCE: SignedDuration = SignedDuration::from_mins(5);

/// One thing that is true of a release. A receiver hears of each once.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Outcome {
    Ready,
    Failed,
    /// No fault of the last revision that was fetched, so no reason to mark its commit.
    SourceFailed,
    PruneHeld,
    Drifted,
    NeedsApproval {
        wave: String,
    },
}

impl Outcome {
    pub(super) fn event(&self) -> NotifyEvent {
        match self {
            Self::Ready => NotifyEvent::Ready,
            Self::Failed | Self::SourceFailed => NotifyEvent::Failed,
            Self::PruneHeld => NotifyEvent::PruneHeld,
            Self::Drifted => NotifyEvent::Drifted,
            Self::NeedsApproval { .. } => NotifyEvent::NeedsApproval,
        }
    }
}

/// An outcome, with all that a message about it says.
#[derive(Debug, Clone)]
pub(super) struct Notice {
    pub(super) outcome: Outcome,
    pub(super) time: Timestamp,
    pub(super) set: NamespacedName,
    pub(super) release: Option<String>,
    /// Whether that is the set's newest.
    pub(super) is_newest: bool,
    pub(super) source: SourceView,
    pub(super) counts: Aggregated,
    /// What happened, in a sentence that names neither the set nor the revision.
    pub(super) message: String,
}

impl Notice {
    /// Everything that is true of `view` and ripe to be told.
    pub(super) fn all(view: &SetView, now: Timestamp) -> Vec<Self> {
        let facts = Facts { view, now };
        let found = [
            facts.ready(),
            facts.failed(),
            facts.source_failed(),
            facts.prune_held(),
            facts.drifted(),
        ];
        let notice = |(outcome, message)| Self {
            outcome,
            time: now,
            set: view.key.clone(),
            release: view.release.clone(),
            is_newest: true,
            source: view.source.clone(),
            counts: view.aggregated(),
            message,
        };
        let waves = view.rollout.waves.iter();
        let approvals = waves.filter_map(|wave| {
            let (release, found) = facts.awaiting_approval(wave)?;
            let mut earlier = facts.earlier().into_iter();
            Some(match earlier.find(|it| it.summary.id == release) {
                Some(earlier) => notice(found).about(earlier),
                None => notice(found),
            })
        });
        let earlier = facts.earlier().into_iter().rev().filter_map(|release| {
            let found = match release.outcome.as_ref()? {
                Ok(()) => facts.readiness(),
                Err(problem) => halted(problem),
            };
            Some(notice(found).about(release))
        });
        let newest = found.into_iter().flatten().map(notice);
        earlier.chain(newest).chain(approvals).collect()
    }

    fn about(self, earlier: &ReleaseView) -> Self {
        Self {
            release: Some(earlier.summary.id.clone()),
            is_newest: false,
            source: self.source.at(&earlier.summary),
            ..self
        }
    }
}

fn halted(problem: &Problem) -> (Outcome, String) {
    (Outcome::Failed, format!("Halted: {}", problem.message))
}

struct Facts<'a> {
    view: &'a SetView,
    now: Timestamp,
}

type Found = Option<(Outcome, String)>;

impl Facts<'_> {
    /// The releases before the newest, each as it last came, the latest first.
    fn earlier(&self) -> Vec<&ReleaseView> {
        let mut seen: BTreeSet<_> = self.view.release.iter().collect();
        let releases = self.view.rollout.releases.iter();
        releases.filter(|it| seen.insert(&it.summary.id)).collect()
    }

    fn readiness(&self) -> (Outcome, String) {
        let message = match &self.view.targets[..] {
            [only] => format!("Ready on {}", only.cluster.name),
            all => format!("Ready on all {} clusters", all.len()),
        };
        (Outcome::Ready, message)
    }

    fn ready(&self) -> Found {
        self.view.is(ConditionType::Ready).then(|| self.readiness())
    }

    fn failed(&self) -> Found {
        let newest = self.view.release.as_deref();
        let has_failed = |target: &TargetView| match target.phase {
            _ if newest.is_some() && self.view.release_of(target) != newest => false,
            Phase::Failed => target.problem != self.view.source.problem,
            Phase::Unreachable => target
                .behind_since
                .is_some_and(|since| self.lasted(since.max(target.since), CLUSTER_PATIENCE)),
            _ => false,
        };
        let on_clusters = self.settled(has_failed).map(|(first, clusters)| {
            let cause = first
                .problem
                .as_ref()
                .map_or("", |problem| &problem.message);
            (Outcome::Failed, format!("Failed on {clusters}: {cause}"))
        });
        let is_own = |problem: &&Problem| {
            let mut earlier = self.earlier().into_iter();
            !earlier.any(|it| matches!(&it.outcome, Some(Err(own)) if own == *problem))
        };
        let halt = self.view.rollout.halted.as_ref();
        halt.filter(is_own).map(halted).or(on_clusters)
    }

    fn source_failed(&self) -> Found {
        let problem = self.view.source.problem.as_ref()?;
        let is_lasting = self.lasted(
            self.view
                .holding(ConditionType::Stalled)?
                .last_transition_time,
            SOURCE_PATIENCE,
        );
        is_lasting.then(|| {
            (
                Outcome::SourceFailed,
                format!("Cannot fetch: {}", problem.message),
            )
        })
    }

    fn prune_held(&self) -> Found {
        let (first, clusters) = self.settled(|target| target.hold.is_some())?;
        let objects = listed(&first.hold.as_ref()?.objects, ", ");
        let command = explain::command("status", &self.view.key);
        let message =
            format!("Deletions on {clusters} wait for approval: {objects}. See: {command}");
        Some((Outcome::PruneHeld, message))
    }

    fn drifted(&self) -> Found {
        let (cluster, drift) = self.view.targets.iter().find_map(|target| {
            let drift = target
                .drift
                .iter()
                .find(|drift| drift.state != DriftState::Repaired)?;
            Some((&target.cluster.name, drift))
        })?;
        Some((Outcome::Drifted, format!("Drift on {cluster}: {drift}")))
    }

    /// The release that `wave` would take, and what to say of it.
    fn awaiting_approval<'w>(&self, wave: &'w WaveView) -> Option<(&'w str, (Outcome, String))> {
        let release = wave
            .release
            .as_deref()
            .filter(|_| wave.state == WaveState::NeedsApproval)?;
        let wave = wave.name.clone();
        let command = explain::approve_wave(&self.view.key, &wave, release);
        let message = format!("Wave {wave} waits for approval: {command}");
        Some((release, (Outcome::NeedsApproval { wave }, message)))
    }

    /// The first target that is `concerned` and the names of all, once no more are likely to join.
    fn settled(&self, concerned: impl Fn(&TargetView) -> bool) -> Option<(&TargetView, String)> {
        let targets = || self.view.targets.iter().map(AsRef::as_ref);
        let first = targets().find(|target| concerned(target))?;
        let is_busy =
            |target: &TargetView| matches!(target.phase, Phase::Pending | Phase::Applying);
        let names = targets()
            .filter(|target| concerned(target))
            .map(|target| &target.cluster.name);
        (!targets().any(is_busy) || self.lasted(first.since, STRAGGLERS))
            .then(|| (first, listed(names, ", ")))
    }

    fn lasted(&self, since: Timestamp, at_least: SignedDuration) -> bool {
        self.now.duration_since(since) >= at_least
    }
}
