//! One wave: who is in it, how far it is, and whom it lets start.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use lockstep_api::{
    ApprovalSubject, NamespacedName, Problem, Reason, Wave, WaveApproval, WaveState, WaveView,
    listed,
};

use super::{
    fleet::{CheckStanding, RolloutInput, RolloutTarget, WaveRelease},
    window::Windows,
};
use crate::targets::ReleaseProgress;

/// A wave with its targets, each with its index in the fleet.
#[derive(Debug)]
pub(super) struct WaveTargets<'f, 'a> {
    /// `None` for the clusters that no wave selects, which go last and all at once.
    spec: Option<&'a Wave>,
    name: &'a str,
    /// The id of the release that it wants.
    pub(super) release: &'a str,
    /// Whether that has passed the waves before.
    pub(super) is_cleared: bool,
    /// Whether the set defines any wave.
    staged: bool,
    pub(super) targets: Vec<(usize, &'f RolloutTarget<'a>)>,
    /// Where the release has failed, also on clusters that are since paused, silent or gone.
    failures: BTreeMap<&'a NamespacedName, &'f Problem>,
}

/// Puts each target into the first wave that selects it.
pub(super) fn group<'f, 'a>(fleet: &'f RolloutInput<'a>) -> Vec<WaveTargets<'f, 'a>> {
    let specs = &fleet.rollout.waves;
    let wave = |(position, release): (usize, &WaveRelease<'a>)| WaveTargets {
        spec: specs.get(position),
        name: fleet.rollout.name_of(position),
        release: release.id,
        is_cleared: release.is_cleared,
        staged: !specs.is_empty(),
        targets: Vec::new(),
        failures: BTreeMap::new(),
    };
    let mut waves: Vec<_> = fleet.releases.iter().enumerate().map(wave).collect();
    for (cluster, failure) in fleet.failures {
        let wave = &mut waves[fleet.rollout.wave_of(&failure.labels)];
        wave.failures.insert(cluster, &failure.problem);
    }
    for (index, target) in fleet.targets.iter().enumerate() {
        let wave = &mut waves[fleet.rollout.wave_of(target.labels)];
        wave.targets.push((index, target));
        match &target.progress {
            _ if target.paused => {}
            ReleaseProgress::Failed { problem, .. } => {
                wave.failures.insert(target.cluster, problem);
            }
            // It may yet recover, and the wave waits to see.
            ReleaseProgress::Applying | ReleaseProgress::Progressing(_) => {
                wave.failures.remove(target.cluster);
            }
            _ => {}
        }
    }
    waves.pop_if(|rest| rest.targets.is_empty());
    waves
}

impl<'f, 'a> WaveTargets<'f, 'a> {
    /// The targets that are waited for: all but the paused ones.
    pub(super) fn active(&self) -> impl Iterator<Item = &'f RolloutTarget<'a>> + Clone {
        self.targets
            .iter()
            .map(|(_, target)| *target)
            .filter(|target| !target.paused)
    }

    fn with(
        &self,
        test: fn(&ReleaseProgress) -> bool,
    ) -> impl Iterator<Item = &'f RolloutTarget<'a>> + Clone {
        self.active().filter(move |target| test(&target.progress))
    }

    /// Whether the release is known to have been tried on `cluster` in this wave, and to have failed.
    pub(super) fn has_failed_on(&self, fleet: &RolloutInput<'_>, cluster: &NamespacedName) -> bool {
        self.failures.contains_key(cluster) && fleet.failures.contains_key(cluster)
    }

    /// Whether a cluster shows that the release works, or none has to.
    fn has_evidence(&self) -> bool {
        let mut targets = self.targets.iter();
        self.spec.is_none_or(|wave| wave.optional)
            || targets.any(|(_, target)| matches!(target.progress, ReleaseProgress::Ready(_)))
    }

    /// Whether it is waited for, and all its clusters are paused.
    pub(super) fn is_paused(&self) -> bool {
        self.spec.is_some_and(|wave| !wave.optional)
            && !self.targets.is_empty()
            && self.active().next().is_none()
    }

    /// Whether a cluster is still on its way to being ready or failing.
    fn is_under_way(&self) -> bool {
        self.active().any(|target| {
            !matches!(
                target.progress,
                ReleaseProgress::Ready(_) | ReleaseProgress::Unreachable(_)
            ) && !self.failures.contains_key(target.cluster)
        })
    }

    fn unreachable(&self) -> impl Iterator<Item = &'f RolloutTarget<'a>> + Clone {
        self.with(|progress| matches!(progress, ReleaseProgress::Unreachable(_)))
    }

    pub(super) fn max_failed(&self) -> usize {
        self.spec
            .map_or(0, |wave| wave.max_failed.of(self.active().count()))
    }

    fn too_many_unreachable(&self) -> bool {
        let allowed = self
            .spec
            .map_or(0, |wave| wave.max_unreachable.of(self.active().count()));
        self.unreachable().count() > allowed
    }

    pub(super) fn soak(&self) -> Duration {
        self.spec.map_or(Duration::ZERO, |wave| wave.soak.get())
    }

    /// Whether its failure stops anything. The clusters outside all waves are on their own.
    pub(super) fn halts(&self) -> bool {
        self.spec.is_some()
    }

    fn needs_approval(&self, fleet: &RolloutInput<'_>) -> bool {
        let Some(wave) = self
            .spec
            .filter(|wave| wave.approval == WaveApproval::Manual)
        else {
            return false;
        };
        let subject = ApprovalSubject::Wave(wave.name.clone());
        let approved = fleet
            .approvals
            .iter()
            .any(|given| given.subject == subject && *given.id == *self.release);
        // A cluster of which nothing is known may well have the release, and asks for no approval.
        let lacks = |target: &RolloutTarget<'_>| target.record.is_some() && !target.started;
        !approved && self.targets.iter().any(|(_, target)| lacks(target))
    }

    /// When the last of its ready clusters became so.
    pub(super) fn ready_since(&self) -> Option<Timestamp> {
        let times = self.targets.iter().filter_map(|(_, it)| match it.progress {
            ReleaseProgress::Ready(since) => Some(since),
            _ => None,
        });
        times.max()
    }

    /// The ready clusters that have a check to pass. A paused one counts if no other can vouch for the release.
    fn open_checks(&self) -> impl Iterator<Item = (&'a NamespacedName, &'f Problem)> {
        let is_vouched_for = self
            .with(|it| matches!(it, ReleaseProgress::Ready(_)))
            .next()
            .is_some();
        self.targets
            .iter()
            .filter(move |(_, it)| !(it.paused && is_vouched_for))
            .filter_map(|&(_, it)| match (&it.progress, &it.checks) {
                (ReleaseProgress::Ready(_), CheckStanding::Open { problem, .. }) => {
                    Some((it.cluster, problem))
                }
                _ => None,
            })
    }

    /// How far the wave is. It is `barred` when an earlier one has not passed.
    pub(super) fn state(
        &self,
        fleet: &RolloutInput<'_>,
        barred: bool,
        now: Timestamp,
    ) -> WaveState {
        if barred {
            WaveState::Waiting
        } else if self.failures.len() > self.max_failed() {
            WaveState::Failed
        } else if self.needs_approval(fleet) {
            WaveState::NeedsApproval
        } else if self.is_under_way() || self.too_many_unreachable() || !self.has_evidence() {
            WaveState::Rolling
        } else {
            let soaked = self.ready_since().filter(|_| !self.soak().is_zero());
            let soaked =
                soaked.map(|since| since.checked_add(self.soak()).unwrap_or(Timestamp::MAX));
            match soaked.filter(|until| *until > now) {
                Some(until) => WaveState::Soaking { until },
                None if self.open_checks().next().is_some() => WaveState::Checking,
                None => WaveState::Passed,
            }
        }
    }

    /// Why the waves after this one have to wait.
    pub(super) fn barrier(&self, state: WaveState) -> Option<Problem> {
        let name = self.name;
        let waiting =
            |what: String| Problem::new(Reason::WaitingForWave, format!("wave {name} {what}"));
        let mut checks = self.open_checks();
        let inconclusive = checks.find(|(_, it)| it.reason == Reason::CheckInconclusive);
        Some(match state {
            WaveState::Passed | WaveState::Waiting => return None,
            WaveState::Failed => Problem::new(
                Reason::RolloutHalted,
                format!("wave {name} failed on {}", causes(&self.failures)),
            ),
            WaveState::NeedsApproval => waiting("needs approval".into()),
            WaveState::Soaking { .. } | WaveState::Checking
                if let Some((cluster, why)) = inconclusive =>
            {
                waiting(format!("is held on {}: {}", cluster.name, why.message))
            }
            WaveState::Checking => waiting("has checks to pass".into()),
            WaveState::Soaking { until } => waiting(format!("soaks until {until:.0}")),
            WaveState::Rolling if self.too_many_unreachable() => waiting(format!(
                "cannot reach {}",
                listed(self.unreachable().map(|target| &target.cluster.name), ", ")
            )),
            WaveState::Rolling if self.targets.is_empty() => {
                waiting("selects no cluster, and is not optional".into())
            }
            WaveState::Rolling if !self.is_under_way() => {
                waiting("has no working cluster, and is not optional".into())
            }
            WaveState::Rolling => waiting("is not ready at this release".into()),
        })
    }

    /// What lets this wave's own targets start.
    pub(super) fn gate(&self, state: WaveState, barrier: Option<Problem>) -> Gate {
        let name = self.name;
        let unread = || {
            self.with(|progress| *progress == ReleaseProgress::Unknown)
                .next()
        };
        let closed = barrier.or_else(|| match state {
            WaveState::Failed if self.halts() => self.barrier(state),
            WaveState::NeedsApproval => Some(Problem::new(
                Reason::NeedsApproval,
                format!("wave {name} needs approval of release {}", self.release),
            )),
            // One that has not reported may have failed at this release, or be taking it.
            _ => unread().filter(|_| self.halts()).map(|target| {
                Problem::new(
                    Reason::WaitingForWave,
                    format!("wave {name} has not heard from {}", target.cluster.name),
                )
            }),
        });
        let limit = self.spec.and_then(|wave| wave.max_parallel);
        let limit = limit.map(|limit| limit.of(self.active().count()).max(1));
        // If too many are unreachable the release may be the cause, so they count for `maxParallel`.
        let suspicious = self.too_many_unreachable();
        let busy = self.active().filter(|target| match target.progress {
            ReleaseProgress::Ready(_) | ReleaseProgress::Failed { .. } => false,
            ReleaseProgress::Unreachable(_) => target.started && suspicious,
            _ => target.started,
        });
        Gate {
            wave: name.to_owned(),
            closed,
            places: limit.map(|limit| (limit, limit.saturating_sub(busy.count()))),
        }
    }

    pub(super) fn view(&self, state: WaveState) -> Option<WaveView> {
        self.staged.then(|| WaveView {
            name: self.name.to_owned(),
            release: (!self.release.is_empty()).then(|| self.release.to_owned()),
            approvable: Vec::new(),
            clusters: self
                .targets
                .iter()
                .map(|(_, target)| target.cluster.clone())
                .collect(),
            ready: self
                .with(|progress| matches!(progress, ReleaseProgress::Ready(_)))
                .count(),
            state: match state {
                WaveState::NeedsApproval if self.release.is_empty() => WaveState::Waiting,
                state => state,
            },
        })
    }
}

/// The clusters' names, with the first one's failure for those that share it.
fn causes(failures: &BTreeMap<&NamespacedName, &Problem>) -> String {
    let Some(first) = failures.values().next() else {
        return String::new();
    };
    let names = |shares: bool| {
        let those = failures
            .iter()
            .filter(|(_, it)| (it.message == first.message) == shares);
        listed(those.map(|(cluster, _)| &cluster.name), ", ")
    };
    match (names(true), names(false)) {
        (alike, others) if others.is_empty() => format!("{alike}: {}", first.message),
        (alike, others) => format!("{alike}: {} (and {others} for other causes)", first.message),
    }
}

/// Lets the targets of one wave start, one after the other.
#[derive(Debug)]
pub(super) struct Gate {
    wave: String,
    closed: Option<Problem>,
    /// With `maxParallel`: how many places there are, and how many are free.
    places: Option<(usize, usize)>,
}

impl Gate {
    /// Lets `target` start, or says why not.
    pub(super) fn admit(
        &mut self,
        target: &RolloutTarget<'_>,
        windows: &Windows<'_>,
    ) -> Result<(), Problem> {
        // No order for a paused or unreachable target: it may be outdated when the target returns.
        if target.paused {
            return Err(Problem::new(Reason::Paused, "the target is paused"));
        }
        if let ReleaseProgress::Unreachable(problem) = &target.progress {
            return Err(problem.clone());
        }
        let awaited = || {
            target
                .awaits
                .as_ref()
                .map(|awaited| awaited.problem.clone())
        };
        if let Some(why) = self
            .closed
            .clone()
            .or_else(|| windows.closed_for(target.labels))
            .or_else(awaited)
        {
            return Err(why);
        }
        match &mut self.places {
            Some((limit, 0)) => Err(Problem::new(
                Reason::MaxParallel,
                format!("wave {} changes {limit} at a time", self.wave),
            )),
            Some((_, free)) => {
                *free -= 1;
                Ok(())
            }
            None => Ok(()),
        }
    }
}
