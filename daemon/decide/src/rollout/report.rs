//! Whether a wave gets on with its release, which decides when it takes another.

use jiff::Timestamp;
use lockstep_api::{Problem, Reason, WaveState};
use lockstep_model::ReleaseOutcome;

use super::{
    fleet::{CheckStanding, RolloutTarget, RolloutVerdict},
    wave::WaveTargets,
};
use crate::targets::ReleaseProgress;

/// How one wave does with the release that it wants.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct WaveReport {
    /// Whether it has let the release in.
    pub has_begun: bool,
    /// Whether a cluster is taking the release now.
    pub is_changing: bool,
    /// When the last of its ready clusters became so.
    pub ready_since: Option<Timestamp>,
    /// Whether all its clusters are ready.
    pub is_all_ready: bool,
    /// What is to be expected.
    pub outlook: Outlook,
}

/// What is to be expected of a wave's release.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Outlook {
    /// It is being built, an inventory is being read, or the whole wave is paused.
    Unknown,
    /// Nothing speaks for finishing it: it is held up, or is healthy nowhere yet.
    #[default]
    Replaceable,
    /// It is on its way to the wave's last cluster.
    Advancing,
    /// It is healthy, and soaks.
    Soaking,
    /// It has passed.
    Passed,
    /// It has failed in a way that another try may mend.
    Retrying(Problem),
    /// It has failed, or has been rejected.
    Failed(Problem),
}

impl WaveReport {
    /// `failure` is why the wave has failed, and `verdicts` are those of the whole fleet.
    pub(super) fn new(
        wave: &WaveTargets<'_, '_>,
        state: WaveState,
        failure: Option<Problem>,
        verdicts: &[RolloutVerdict<'_>],
    ) -> Self {
        let is_changing = wave.targets.iter().any(|&(index, target)| {
            let is_busy = match &target.progress {
                ReleaseProgress::Behind | ReleaseProgress::Applying => true,
                // These have no deadline.
                ReleaseProgress::Progressing(why) => {
                    !matches!(why.reason, Reason::Paused | Reason::HealthUnknown)
                }
                _ => false,
            };
            is_busy && !target.paused && verdicts[index] == RolloutVerdict::Go
        });
        let any = |test: fn(&RolloutTarget<'_>) -> bool| wave.active().any(test);
        let all = || wave.targets.iter().map(|(_, target)| *target);
        let is_worth_finishing = || {
            wave.active()
                .any(|it| it.has_proven(wave.release) || it.was_cut_short())
        };
        let failures = || {
            wave.active().filter_map(|it| match it.progress {
                ReleaseProgress::Failed { conclusive, .. } => {
                    Some(conclusive || it.digest.is_none())
                }
                _ => None,
            })
        };
        let is_overdue = |it: &RolloutTarget<'_>| {
            matches!(
                it.checks,
                CheckStanding::Open {
                    is_overdue: true,
                    ..
                }
            )
        };
        let outlook = match state {
            _ if let Some(problem) = failure => match (problem.reason, failures().max()) {
                (Reason::RolloutHalted, Some(false)) => Outlook::Retrying(problem),
                _ => Outlook::Failed(problem),
            },
            _ if wave.is_paused() => Outlook::Unknown,
            _ if any(|it| it.progress == ReleaseProgress::Unknown) => Outlook::Unknown,
            WaveState::Passed => Outlook::Passed,
            WaveState::Soaking { .. } | WaveState::Checking if !all().any(is_overdue) => {
                Outlook::Soaking
            }
            WaveState::Rolling if is_changing && is_worth_finishing() => Outlook::Advancing,
            _ => Outlook::Replaceable,
        };
        let is_open = !matches!(state, WaveState::Waiting | WaveState::NeedsApproval);
        Self {
            has_begun: is_open && (is_changing || any(|it| it.started)),
            is_changing,
            ready_since: wave.ready_since(),
            is_all_ready: all()
                .all(|it| !it.paused && matches!(it.progress, ReleaseProgress::Ready(_))),
            outlook,
        }
    }
}

impl RolloutTarget<'_> {
    /// Whether the release `id` has changed it, and is healthy.
    fn has_proven(&self, id: &str) -> bool {
        let current = self.record.and_then(|record| record.current());
        matches!(self.progress, ReleaseProgress::Ready(_))
            && current.is_some_and(|current| current.release.id == id)
    }

    /// Whether the release before the wanted one was replaced before it had an outcome. If that could
    /// happen twice in a row, commits that come faster than pods start would let none pass.
    fn was_cut_short(&self) -> bool {
        let mut releases = self.record.into_iter().flat_map(|record| &record.releases);
        releases.find(|past| !self.wants(past)).is_some_and(|past| {
            matches!(
                past.outcome,
                ReleaseOutcome::Applying | ReleaseOutcome::Applied
            )
        })
    }
}
