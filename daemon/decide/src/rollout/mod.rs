//! Which clusters may take a release now: a pure function of the fleet's state and the time.
//!
//! Nothing is remembered between calls. All that a decision rests on is in the inventories, so a
//! restarted daemon decides as the old one would have, as far as it has the same clusters.

mod fallback;
mod fleet;
mod report;
#[cfg(test)]
mod tests;
mod wave;
mod window;

use std::rc::Rc;

use jiff::Timestamp;
use lockstep_api::{Problem, Reason, RolloutView, WaveState};

use self::{fallback::Rollback, wave::WaveTargets, window::Windows};
pub use self::{
    fleet::{
        CheckStanding, Fallback, KnownFailure, RolloutInput, RolloutTarget, RolloutVerdict,
        UnmetDependency, WaveRelease,
    },
    report::{Outlook, WaveReport},
};
use crate::targets::ReleaseProgress;

/// Who may take its release now, and how far the waves are.
#[derive(Debug)]
pub struct RolloutDecision<'a> {
    /// One for each target, in their order.
    pub verdicts: Vec<RolloutVerdict<'a>>,
    /// How far the rollout is.
    pub view: RolloutView,
    /// One for each wave, and one for the clusters in none if there are any.
    pub reports: Vec<WaveReport>,
    /// When the time alone may change the decision.
    pub wake_at: Option<Timestamp>,
}

/// Decides what each target of `fleet` is to do at `now`.
pub fn decide<'a>(fleet: &RolloutInput<'a>, now: Timestamp) -> RolloutDecision<'a> {
    let windows = Windows::new(&fleet.rollout.windows, now);
    let mut decision = RolloutDecision {
        verdicts: vec![RolloutVerdict::Wait; fleet.targets.len()],
        view: RolloutView::default(),
        reports: Vec::new(),
        wake_at: windows.next_change(),
    };
    // How a release fares says nothing of another, so each goes through its own waves.
    let waves = wave::group(fleet);
    let mut clusters_left: usize = waves.iter().map(|it| it.active().count()).sum();
    let (mut releases, taken_back) = (Vec::new(), Rc::new(fallback::taken_back(fleet)));
    for waves in waves.chunk_by(|one, next| one.release == next.release) {
        clusters_left -= waves.iter().flat_map(WaveTargets::active).count();
        let rollback = Rollback::new(fleet, waves, clusters_left == 0, Rc::clone(&taken_back));
        releases.push((waves, rollback));
    }
    let failed = releases.iter().filter(|(_, it)| it.rejected().is_some());
    let rejected = fleet.rejected.iter().filter(|_| fleet.rolls_back());
    let failed = failed.map(|(waves, _)| waves[0].release);
    let rolled_back: Vec<_> = failed.chain(rejected.map(|id| &**id)).collect();
    for (waves, rollback) in &releases {
        decision.add_release(fleet, waves, (rollback, &rolled_back), &windows, now);
    }
    decision
}

impl<'a> RolloutDecision<'a> {
    /// Decides for `waves`, which all want one release.
    fn add_release(
        &mut self,
        fleet: &RolloutInput<'a>,
        waves: &[WaveTargets<'_, 'a>],
        (rollback, rolled_back): (&Rollback<'a>, &[&str]),
        windows: &Windows<'_>,
        now: Timestamp,
    ) {
        // The first wave that has not passed holds all that come after it.
        let mut barrier = rollback.barrier().cloned();
        self.view.halted = self.view.halted.take().or_else(|| barrier.clone());
        if !waves[0].is_cleared && barrier.is_none() {
            let message = "the waves before have not passed this release";
            barrier = Some(Problem::new(Reason::WaitingForWave, message));
        }
        for (position, wave) in waves.iter().enumerate() {
            let state = if rollback.is_caused_by(wave) {
                WaveState::Failed
            } else {
                wave.state(fleet, barrier.is_some(), now)
            };
            let mut gate = wave.gate(state, barrier.clone());
            let borrowed =
                std::cell::LazyCell::new(|| rollback.borrowed_fallback(fleet, &waves[position..]));
            for &(index, target) in &wave.targets {
                let why = match (&target.progress, rollback.rejected()) {
                    _ if target.record.is_none() => continue,
                    (ReleaseProgress::Failed { problem, .. }, _) if target.digest.is_none() => {
                        Some(problem.clone())
                    }
                    _ if target.digest.is_none() => continue,
                    (_, Some(problem)) => Some(problem.clone()),
                    // Where it has failed it may be tried again, or the wave could never recover.
                    _ if wave.has_failed_on(fleet, target.cluster) => None,
                    _ if target.started || rollback.is_exempt(target) => None,
                    _ => gate.admit(target, windows).err(),
                };
                self.verdicts[index] = why.map_or(RolloutVerdict::Go, |why| RolloutVerdict::Hold {
                    why,
                    instead: rollback
                        .own_fallback(target, rolled_back)
                        .or_else(|| fallback::may_borrow(target).then(|| borrowed.clone())?),
                });
            }
            let failure = rollback.barrier().cloned();
            let failure =
                failure.or_else(|| wave.barrier(state).filter(|_| state == WaveState::Failed));
            self.reports
                .push(WaveReport::new(wave, state, failure, &self.verdicts));
            self.add_wave(wave, state);
            barrier = barrier.or_else(|| wave.barrier(state));
        }
    }

    fn add_wave(&mut self, wave: &WaveTargets<'_, '_>, state: WaveState) {
        self.view.waves.extend(wave.view(state));
        match state {
            WaveState::Soaking { until } => {
                self.wake_at = self.wake_at.into_iter().chain([until]).min();
            }
            WaveState::Failed if wave.halts() => {
                self.view.halted = self.view.halted.take().or_else(|| wave.barrier(state));
            }
            _ => {}
        }
    }
}
