//! When a release is given up, and what a target runs that must not have the wanted one.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use lockstep_api::{NamespacedName, Problem, Reason, Rollout, listed};
use lockstep_model::{CheckState, Record, Rejection, ReleaseRecord, Survivors};

use super::{
    fleet::{CheckStanding, Fallback, RolloutInput, RolloutTarget},
    wave::WaveTargets,
};
use crate::targets::ReleaseProgress;

/// The ids of the releases that clusters were taken back from, each with the last wave in which one
/// was. An earlier wave that had gone on to the next release by then has no note of it.
type TakenBack<'a> = BTreeMap<&'a str, usize>;

/// Whether the wanted release is rolled back, and where to.
#[derive(Debug)]
pub(super) struct Rollback<'a> {
    release: &'a str,
    pinned: bool,
    rejected: Option<Problem>,
    /// Set when a person has rejected it, and the clusters that have it are to keep it.
    stopped: Option<Problem>,
    /// The ids under which the rejected release reached clusters. There are several when a cluster
    /// with inputs of its own joined or left on the way.
    aliases: BTreeSet<&'a str>,
    /// The clusters that have had it since before it came to its first wave, as after a revert.
    spared: BTreeSet<&'a NamespacedName>,
    rollout: &'a Rollout,
    taken_back: Rc<TakenBack<'a>>,
}

impl<'a> Rollback<'a> {
    /// For the `waves` that want one release. With `is_last`, no cluster comes after them.
    pub(super) fn new(
        fleet: &RolloutInput<'a>,
        waves: &[WaveTargets<'_, 'a>],
        is_last: bool,
        taken_back: Rc<TakenBack<'a>>,
    ) -> Self {
        let rolls_back = fleet.rolls_back();
        let release = waves.first().map_or("", |wave| wave.release);
        let failed_targets =
            targets(waves).filter(|target| rolls_back && failure_of(target, true).is_some());
        let earlier_ids = earlier_ids(failed_targets.clone(), waves);
        let their_ids = failed_targets.filter_map(|target| {
            let wanted = target
                .record?
                .current()
                .filter(|current| target.wants(current));
            wanted
                .map(|current| &*current.release.id)
                .or(target.rejection().map(|rejection| &*rejection.release))
        });
        let under_way = !(is_last && is_complete(waves));
        let stopped = (fleet.rejects(release) && !fleet.pinned)
            .then(|| Problem::new(Reason::Rejected, format!("release {release} was rejected")));
        Self {
            release,
            rollout: fleet.rollout,
            taken_back,
            pinned: fleet.pinned,
            rejected: rolls_back
                .then(|| reason_to_reject(release, waves, under_way, stopped.is_some()))
                .flatten(),
            stopped,
            spared: spared(waves),
            aliases: their_ids.chain(earlier_ids).chain([release]).collect(),
        }
    }

    /// Why the wanted release is given up.
    pub(super) fn rejected(&self) -> Option<&Problem> {
        self.rejected.as_ref()
    }

    /// Why the wanted release goes no further, whatever its waves say.
    pub(super) fn barrier(&self) -> Option<&Problem> {
        self.rejected.as_ref().or(self.stopped.as_ref())
    }

    /// Whether the release is rolled back because of `wave`.
    pub(super) fn is_caused_by(&self, wave: &WaveTargets<'_, '_>) -> bool {
        self.rejected.is_some() && wave.active().any(|it| failure_of(it, true).is_some())
    }

    /// A pinned release skips the gates on a cluster where it was healthy.
    pub(super) fn is_exempt(&self, target: &RolloutTarget<'_>) -> bool {
        self.pinned && target.healthy().any(|past| target.wants(past))
    }

    /// The target's own last good release, if it has to return to it or its cluster has lost it.
    /// `rolled_back` has the releases that any wave or a person is giving up, which this one may have passed.
    pub(super) fn own_fallback(
        &self,
        target: &RolloutTarget<'a>,
        rolled_back: &[&str],
    ) -> Option<Fallback<'a>> {
        let record = target.record?;
        if self.spared.contains(target.cluster) && record.last_applied().is_some() {
            return None;
        }
        let is_bad = |past: &ReleaseRecord| {
            is_rejected(record, past) || rolled_back.contains(&&*past.release.id)
        };
        let rejection = self.rejection(target);
        let is_candidate = |past: &&ReleaseRecord| {
            let newly_rejected = rejection.is_some() && target.wants(past);
            !newly_rejected && !is_bad(past)
        };
        let doubts = |past: &&ReleaseRecord| {
            let last_wave = self.taken_back.get(&*past.release.id);
            let failed_later =
                last_wave.is_some_and(|it| *it > self.rollout.wave_of(target.labels));
            // One that was replaced before its checks were over may have the very fault that they have found.
            let is_unproven = target.is_checked && !has_passed_checks(record, past);
            // After a restart, a return goes on although the inventory that had decided it is not read yet.
            (failed_later, !has_returned_to(record, past), is_unproven)
        };
        let good = target.healthy().filter(is_candidate).min_by_key(doubts)?;
        let is_due = match record.current() {
            Some(current) => {
                let returning = current.applied_at.is_none()
                    && current.release.input_digest == good.release.input_digest;
                rejection.is_some() || is_bad(current) || returning
            }
            None => matches!(
                record.survivors(),
                Some(Survivors::None | Survivors::Remembered)
            ),
        };
        is_due.then_some(Fallback {
            from: target.cluster,
            record: good,
            rejection,
        })
    }

    /// What a target that the rejected release has touched is to note. One whose part of the
    /// release is what it ran before was not touched.
    fn rejection(&self, target: &RolloutTarget<'_>) -> Option<Rejection> {
        self.rejected
            .as_ref()
            .filter(|_| !self.spared.contains(target.cluster))?;
        let failure = failure_of(target, true);
        let current = target
            .record?
            .current()
            .filter(|current| target.wants(current));
        let touched = target.started
            && current.is_none_or(|current| self.aliases.contains(&*current.release.id));
        target.rejection().cloned().or_else(|| {
            (touched || failure.is_some()).then(|| Rejection {
                release: self.release.to_owned(),
                input_digest: target.digest.unwrap_or_default().to_owned(),
                failure: failure.map(str::to_owned),
            })
        })
    }

    /// What a new cluster in the first of `waves` gets: the oldest release that is healthy in its
    /// wave, or else in the nearest later one. That release has passed every wave before.
    pub(super) fn borrowed_fallback(
        &self,
        fleet: &RolloutInput<'_>,
        waves: &[WaveTargets<'_, 'a>],
    ) -> Option<Fallback<'a>> {
        waves.iter().find_map(|wave| {
            let offers = wave.targets.iter().filter_map(|(_, peer)| {
                let is_bad = |past: &ReleaseRecord| {
                    fleet.rejects(&past.release.id)
                        || (self.rejection(peer).is_some() && peer.wants(past))
                        || peer.record.is_some_and(|record| is_rejected(record, past))
                };
                // After a gap, its history does not say what it runs.
                peer.record?.last_applied()?;
                // The wanted release comes only through the gate, or its limits would mean nothing.
                let running = peer.healthy().find(|past| !is_bad(past));
                Some((peer.cluster, running.filter(|past| !peer.wants(past))?))
            });
            let (from, record) = offers.min_by_key(|(_, past)| past.started_at)?;
            Some(Fallback {
                from,
                record,
                rejection: None,
            })
        })
    }
}

pub(super) fn taken_back<'a>(fleet: &RolloutInput<'a>) -> TakenBack<'a> {
    let mut last_waves = BTreeMap::new();
    for target in &fleet.targets {
        let rejections = target.record.into_iter().flat_map(|it| &it.rejections);
        for rejection in rejections.filter(|it| !it.input_digest.is_empty()) {
            let last = last_waves.entry(&*rejection.release).or_default();
            *last = fleet.rollout.wave_of(target.labels).max(*last);
        }
    }
    last_waves
}

/// Whether the release of `past` is the current one, and not for the first time.
fn has_returned_to(record: &Record, past: &ReleaseRecord) -> bool {
    let is_same = |it: &ReleaseRecord| it.release.input_digest == past.release.input_digest;
    matches!(&*record.releases, [current, earlier @ ..] if is_same(current) && earlier.iter().any(is_same))
}

/// Whether the release of `past` has passed its checks here, then or at another time.
fn has_passed_checks(record: &Record, past: &ReleaseRecord) -> bool {
    record.releases.iter().any(|it| {
        it.release.input_digest == past.release.input_digest
            && !it.checks.is_empty()
            && it
                .checks
                .iter()
                .all(|run| run.state <= CheckState::Overruled)
    })
}

/// Whether the target has nothing yet, and may have what its wave runs.
pub(super) fn may_borrow(target: &RolloutTarget<'_>) -> bool {
    target
        .record
        .is_some_and(|record| record.last_applied().is_none())
        && !target
            .awaits
            .as_ref()
            .is_some_and(|awaited| awaited.blocks_all)
}

fn targets<'f, 'a>(
    waves: &[WaveTargets<'f, 'a>],
) -> impl Iterator<Item = &'f RolloutTarget<'a>> + Clone {
    let targets = waves.iter().flat_map(|wave| &wave.targets);
    targets.map(|(_, target)| *target)
}

/// The ids under which the revision and images that the `failed` targets give up came to other clusters.
/// A target that fails at a change of its own, such as a variable, gives up none.
fn earlier_ids<'f, 'a: 'f>(
    failed: impl Iterator<Item = &'f RolloutTarget<'a>>,
    waves: &[WaveTargets<'f, 'a>],
) -> Vec<&'a str> {
    let source = |past: &'a ReleaseRecord| (&past.release.revision, &past.release.images);
    let given_up = failed.filter_map(|target| {
        let bad = target.record?.releases.iter().find(|it| target.wants(it))?;
        let good = target.healthy().find(|it| !target.wants(it))?;
        Some(source(bad)).filter(|it| *it != source(good))
    });
    let given_up: Vec<_> = given_up.collect();
    if given_up.is_empty() {
        return Vec::new();
    }
    let running =
        targets(waves).filter_map(|it| it.record?.current().filter(|past| it.wants(past)));
    let alike = running.filter(|past| given_up.contains(&source(past)));
    alike.map(|past| &*past.release.id).collect()
}

fn spared<'a>(waves: &[WaveTargets<'_, 'a>]) -> BTreeSet<&'a NamespacedName> {
    let arrival = |target: &RolloutTarget<'_>| {
        let mut releases = target.record?.releases.iter();
        Some(releases.find(|past| target.wants(past))?.started_at)
    };
    let (first, later) = waves.split_at(1);
    let upgraded = targets(first).filter(|it| it.has_other_healthy_release());
    let began = upgraded.filter_map(arrival).min();
    let is_settled = |it: &&RolloutTarget<'_>| {
        it.started
            && failure_of(it, true).is_none()
            && arrival(it).is_some_and(|at| Some(at) < began)
    };
    targets(later)
        .filter(is_settled)
        .map(|it| it.cluster)
        .collect()
}

fn is_rejected(record: &Record, past: &ReleaseRecord) -> bool {
    record
        .rejections
        .iter()
        .any(|rejection| rejection.input_digest == past.release.input_digest)
}

/// A release is rejected when too many of a wave fail at it, an inventory says that they did, or
/// a person says so.
fn reason_to_reject(
    release: &str,
    waves: &[WaveTargets<'_, '_>],
    under_way: bool,
    by_person: bool,
) -> Option<Problem> {
    let failed = waves.iter().find_map(|wave| {
        let failed_targets = || {
            wave.active()
                .filter_map(|target| Some((&target.cluster.name, failure_of(target, under_way)?)))
        };
        let (_, cause) = failed_targets()
            .next()
            .filter(|_| failed_targets().count() > wave.max_failed())?;
        Some(format!(
            ": it failed on {}: {cause}",
            listed(failed_targets().map(|(name, _)| name), ", ")
        ))
    });
    let mut rejections = targets(waves)
        .filter_map(|target| target.record)
        .flat_map(|record| &record.rejections);
    let cause = failed.or_else(|| by_person.then(|| ": it was rejected".to_owned()));
    let cause = cause.or_else(|| {
        rejections
            .any(|rejection| rejection.release == release)
            .then(String::new)
    })?;
    Some(Problem::new(
        Reason::RolledBack,
        format!("release {release} was rolled back{cause}"),
    ))
}

/// How the wanted release failed on the target, as it noted or, with `live`, as it does now.
///
/// A cluster with no healthy past does not count: it may be the cluster that is wrong.
fn failure_of<'m>(target: &'m RolloutTarget<'_>, live: bool) -> Option<&'m str> {
    let noted = target
        .rejection()
        .and_then(|rejection| rejection.failure.as_deref());
    noted.or(match &target.progress {
        ReleaseProgress::Failed {
            problem,
            conclusive: true,
        } if live && target.has_other_healthy_release() => Some(&problem.message),
        _ => None,
    })
}

/// Whether the release has been healthy wherever it can have been. What breaks after that is no
/// failure of the rollout, and must not turn a fleet back weeks later.
fn is_complete(waves: &[WaveTargets<'_, '_>]) -> bool {
    let tolerated = |wave: &WaveTargets<'_, '_>| {
        let upgraded = wave
            .active()
            .filter(|target| target.has_other_healthy_release());
        let reachable =
            upgraded.filter(|target| !matches!(target.progress, ReleaseProgress::Unreachable(_)));
        let unproven = reachable.filter(|target| match target.checks {
            CheckStanding::Failed { is_late, .. } => !is_late,
            _ => !target
                .healthy()
                .next()
                .is_some_and(|past| target.wants(past)),
        });
        unproven.count() <= wave.max_failed()
    };
    waves.iter().all(tolerated)
}

impl<'a> RolloutTarget<'a> {
    /// The releases that were healthy here, newest first.
    fn healthy(&self) -> impl Iterator<Item = &'a ReleaseRecord> + use<'a> {
        let releases = self.record.into_iter().flat_map(|record| &record.releases);
        releases.filter(|past| past.is_good())
    }

    fn has_other_healthy_release(&self) -> bool {
        self.healthy().any(|past| !self.wants(past))
    }

    /// What it has noted against its part of the wanted release.
    fn rejection(&self) -> Option<&'a Rejection> {
        self.record?
            .rejections
            .iter()
            .find(|rejection| self.digest == Some(&*rejection.input_digest))
    }
}
