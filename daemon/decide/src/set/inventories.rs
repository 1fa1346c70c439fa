//! What a set reads from the inventories of all its targets together.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use jiff::Timestamp;
use lockstep_api::{NamespacedName, PastRelease, PastReleaseOutcome, Problem, Reason, RootSyncSet};
use lockstep_model::{Record, ReleaseInfo, ReleaseOutcome, ReleaseRecord};

use super::target::TargetFacts;
use crate::targets::{Release, StoredRelease};

/// As many releases as a hub's status can spare room for.
const REMEMBERED: usize = 10;

/// The version that the upgrade policy measures against.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum InstalledVersion {
    /// The inventories have not been read yet.
    Unknown,
    /// That of the latest release on a cluster, if there is one and it has a version.
    Known(Option<String>),
}

/// Where `pinnedRelease` is to be found.
#[derive(Debug, Clone, PartialEq)]
pub enum PinLookup {
    /// An inventory that has not been read yet may have it.
    Searching,
    /// No inventory has it.
    Missing(Problem),
    /// What each cluster builds it from.
    Found(BTreeMap<NamespacedName, StoredRelease>),
}

/// The version, of the source or of an image, in the latest release that a target runs.
pub fn installed_version<R: Release>(
    targets: &[&TargetFacts<R>],
    version_of: impl Fn(&ReleaseInfo) -> Option<String>,
) -> InstalledVersion {
    let staying = || targets.iter().filter(|target| !target.leaving);
    let applied = staying().filter_map(|target| {
        let mut releases = target.record()?.releases.iter();
        releases.find(|past| past.applied_at.is_some())
    });
    match applied.max_by_key(|record| (record.order(), record.applied_at)) {
        Some(newest) => InstalledVersion::Known(version_of(&newest.release)),
        None if staying().all(|target| target.has_reported()) => InstalledVersion::Known(None),
        None => InstalledVersion::Unknown,
    }
}

/// Looks for the release `id`. A cluster that has no record of it borrows the oldest.
pub fn find_pinned<R: Release>(id: &str, targets: &[&TargetFacts<R>]) -> PinLookup {
    let read = || targets.iter().filter_map(|it| Some((*it, it.record()?)));
    let holders = read().filter_map(|(target, record)| Some((&target.key, oldest(record, id)?)));
    let Some((lender, lent)) = holders.min_by_key(|(_, past)| past.started_at) else {
        if !targets.iter().all(|target| target.has_reported()) {
            return PinLookup::Searching;
        }
        let message = format!(
            "no cluster remembers the pinned release {id}; lockstep history lists those that they do"
        );
        return PinLookup::Missing(Problem::new(Reason::UnknownRelease, message));
    };
    let sources = read().map(|(target, record)| {
        // A cluster has no record of a release that changed nothing for it. What it ran when that
        // release began elsewhere holds its variables as they were then.
        let mut past = record.releases.iter();
        let in_force = past.find(|own| own.started_at <= lent.started_at);
        let stored = match oldest(record, id) {
            Some(own) => StoredRelease::own(&target.key, &own.release),
            None => StoredRelease {
                variables_from: in_force.map(|own| own.release.clone()),
                ..StoredRelease::borrowed(lender, &lent.release, &target.cluster)
            },
        };
        (target.key.clone(), stored)
    });
    PinLookup::Found(sources.collect())
}

/// What each cluster builds the release `id` from, which is on its way through the waves. A cluster
/// that has not had it has the variables that it has now.
pub fn find_under_way<R: Release>(
    (id, order): (&str, Timestamp),
    targets: &[&TargetFacts<R>],
) -> Option<BTreeMap<NamespacedName, StoredRelease>> {
    // A blueprint opens only with the order that it was sealed with, so none can pass for a later one.
    let records = targets
        .iter()
        .filter_map(|it| Some((&it.key, it.record()?)));
    let all = records.flat_map(|(key, record)| kept(record, id).map(move |it| (key, it)));
    let (lender, (_, lent)) = all.min_by_key(|(_, (it, _))| *it != order)?;
    let source = |target: &&TargetFacts<R>| {
        let own = target.record().and_then(|record| kept(record, id).next());
        let stored = match own {
            _ if target.key == *lender => StoredRelease::own(lender, lent),
            Some((_, own)) => StoredRelease::own(&target.key, own),
            None => StoredRelease::borrowed(lender, lent, &target.cluster),
        };
        (target.key.clone(), stored)
    };
    Some(targets.iter().map(source).collect())
}

/// Where the release `id` last stood among the set's, by the inventories from which it can be built.
pub fn order_of<R: Release>(id: &str, targets: &[&TargetFacts<R>]) -> Option<Timestamp> {
    let records = targets.iter().filter_map(|it| it.record());
    records
        .flat_map(|it| kept(it, id))
        .map(|(order, _)| order)
        .max()
}

/// The clusters that the set already had when it found this release, as far as their inventories tell.
pub fn present_at<R: Release>(
    (id, order): (&str, Timestamp),
    targets: &[&TargetFacts<R>],
) -> BTreeSet<NamespacedName> {
    let was_there = |record: &Record| {
        record.releases.iter().any(|it| it.started_at < order) || kept(record, id).next().is_some()
    };
    let present = targets
        .iter()
        .filter(|it| it.record().is_some_and(was_there));
    present.map(|it| it.key.clone()).collect()
}

/// The entries of `record` from which the release `id` can be built, each with its order.
fn kept<'a>(record: &'a Record, id: &str) -> impl Iterator<Item = (Timestamp, &'a ReleaseInfo)> {
    entries(record).filter(move |(_, it)| it.id == id && it.sealed_blueprint.is_some())
}

/// Every release that `record` names, with its order.
pub(super) fn entries(record: &Record) -> impl Iterator<Item = (Timestamp, &ReleaseInfo)> {
    let passed = record
        .passed
        .iter()
        .filter_map(|it| Some((it.release.order?, &it.release)));
    passed.chain(record.releases.iter().map(|it| (it.order(), &it.release)))
}

/// The releases that have come to the targets and were not rolled back, the latest first, each with its order and its cluster.
/// There is no answer until the inventories have been read.
pub fn latest_first<'a, R: Release>(
    targets: &[&'a TargetFacts<R>],
) -> Option<Vec<(Timestamp, &'a NamespacedName, &'a ReleaseInfo)>> {
    let staying = targets.iter().filter(|target| !target.leaving);
    let read = staying
        .clone()
        .filter_map(|it| Some((&it.key, it.record()?)));
    let mut all: Vec<_> = read
        .flat_map(|(key, record)| {
            let is_rejected = |info: &ReleaseInfo| {
                record
                    .rejections
                    .iter()
                    .any(|it| it.input_digest == info.input_digest)
            };
            let standing = entries(record).filter(move |(_, info)| !is_rejected(info));
            standing.map(move |(order, info)| (order, key, info))
        })
        .collect();
    all.sort_by_key(|(order, ..)| Reverse(*order));
    staying
        .clone()
        .all(|target| target.has_reported())
        .then_some(all)
}

/// The oldest entry, since the choice must not change as the pin takes effect.
fn oldest<'a>(record: &'a Record, id: &str) -> Option<&'a ReleaseRecord> {
    record.releases.iter().rfind(|past| past.release.id == id)
}

/// The releases that the targets remember, the one that was started last first.
pub fn history<R: Release>(set: &RootSyncSet, targets: &[&TargetFacts<R>]) -> Vec<PastRelease> {
    let rollout = &set.spec.rollout;
    let mut releases = BTreeMap::<&str, PastRelease>::new();
    let mut records: Vec<_> = targets
        .iter()
        .filter_map(|it| Some((it.wave(set), it.record()?)))
        .collect();
    records.sort_by_key(|(wave, _)| *wave);
    let mut last_wave = None;
    for (wave, record) in records {
        last_wave = (!rollout.waves.is_empty()).then(|| rollout.name_of(wave).to_owned());
        for (position, past) in record.releases.iter().enumerate() {
            let id = &past.release.id;
            // A release that came back counts as it is now.
            let newer = &record.releases[..position];
            if newer.iter().any(|newer| newer.release.id == *id) {
                continue;
            }
            let outcome = outcome(record, past);
            let entry = releases.entry(id).or_insert_with(|| PastRelease {
                release: id.clone(),
                revision: past.release.revision.clone(),
                version: past.release.version.clone(),
                images: past.release.images.clone(),
                wave: None,
                start_time: past.started_at,
                outcome,
                total: 0,
            });
            entry.start_time = entry.start_time.min(past.started_at);
            entry.outcome = entry.outcome.max(outcome);
            entry.total += 1;
            entry.wave.clone_from(&last_wave);
        }
    }
    let mut releases: Vec<_> = releases.into_values().collect();
    releases.sort_by_key(|past| Reverse(past.start_time));
    // Those that only a canary has had must not crowd out what the last wave can return to.
    let mut counts = [0; 2];
    releases.retain(|past| {
        let count = &mut counts[usize::from(past.wave == last_wave)];
        *count += 1;
        *count <= REMEMBERED
    });
    releases
}

fn outcome(record: &Record, past: &ReleaseRecord) -> PastReleaseOutcome {
    let mut rejections = record.rejections.iter();
    match past.outcome {
        _ if rejections.any(|it| it.release == past.release.id) => PastReleaseOutcome::RolledBack,
        _ if past.has_failed_check() => PastReleaseOutcome::Failed,
        ReleaseOutcome::Healthy => PastReleaseOutcome::Healthy,
        ReleaseOutcome::Applied => PastReleaseOutcome::Applied,
        ReleaseOutcome::Applying => PastReleaseOutcome::Applying,
        ReleaseOutcome::Failed => PastReleaseOutcome::Failed,
    }
}
