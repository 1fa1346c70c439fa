//! Remembers where the wanted release has failed, so that taking the cluster away opens no gate.

use std::collections::{BTreeMap, BTreeSet};

use lockstep_api::{NamespacedName, Problem, Reason, RootSyncSet};
use lockstep_model::PeerFailure;

use super::target::TargetFacts;
use crate::{
    rollout::{CheckStanding, KnownFailure, WaveRelease},
    targets::{Note, Release, ReleaseProgress},
};

/// How many failures of departed clusters an inventory notes.
const MOST_NOTED: usize = 20;

/// The failures of the releases that the waves want. One ends when its cluster is ready, or its wave
/// wants another release.
#[derive(Debug, Default)]
pub struct FailureMemory {
    failures: BTreeMap<NamespacedName, KnownFailure>,
    /// The input digest that each cluster last wanted. The release's id would not do, as it changes
    /// when a cluster is taken away.
    digests: BTreeMap<NamespacedName, String>,
    /// The clusters whose notes from before a restart have been taken in.
    read: BTreeSet<NamespacedName>,
}

impl FailureMemory {
    /// Takes in how `targets` are now, and returns the failures that stand.
    pub(super) fn update<R: Release>(
        &mut self,
        set: &RootSyncSet,
        releases: &[WaveRelease<'_>],
        targets: &[&TargetFacts<R>],
    ) -> &BTreeMap<NamespacedName, KnownFailure> {
        let staying = targets.iter().filter(|target| !target.leaving);
        let built = staying.filter_map(|it| Some((*it, it.wanted.release()?.digest())));
        let is_new = |&(target, digest): &(&TargetFacts<R>, &str)| {
            self.digests
                .get(&target.key)
                .is_some_and(|old| old != digest)
        };
        let moved = built
            .clone()
            .filter(is_new)
            .map(|(it, _)| releases[it.wave(set)].id);
        let moved: BTreeSet<_> = moved.collect();
        if !moved.is_empty() {
            let has_moved =
                |labels: &_| moved.contains(releases[set.spec.rollout.wave_of(labels)].id);
            self.failures.retain(|_, it| !has_moved(&it.labels));
            let unmoved = targets
                .iter()
                .filter(|it| !has_moved(&it.cluster.metadata.labels));
            let unmoved: BTreeSet<_> = unmoved.map(|it| &it.key).collect();
            self.digests.retain(|key, _| unmoved.contains(key));
            self.read.retain(|key| unmoved.contains(key));
        }
        for (target, digest) in built.clone() {
            self.take_in_notes(target, digest);
        }
        for (target, digest) in built {
            let key = &target.key;
            if !self.digests.contains_key(key) {
                self.digests.insert(key.clone(), digest.to_owned());
            }
            let checks = target.checks.standing(digest);
            let problem = match &checks {
                CheckStanding::Failed { problem, .. } => Some(problem),
                _ => target.state.release_failure(digest),
            };
            if let Some(problem) = problem {
                let labels = &target.cluster.metadata.labels;
                let failure = self
                    .failures
                    .entry(key.clone())
                    .or_insert_with(|| KnownFailure {
                        labels: labels.clone(),
                        problem: problem.clone(),
                    });
                failure.problem.clone_from(problem);
            } else if matches!(target.state.progress(digest), ReleaseProgress::Ready(_)) {
                self.failures.remove(key);
            }
        }
        &self.failures
    }

    fn take_in_notes<R: Release>(&mut self, target: &TargetFacts<R>, digest: &str) {
        let Some(record) = target.record().filter(|_| !self.read.contains(&target.key)) else {
            return;
        };
        self.read.insert(target.key.clone());
        for noted in record
            .peer_failures
            .iter()
            .filter(|it| it.input_digest == digest)
        {
            let (namespace, name) = &noted.cluster;
            let failure = || KnownFailure {
                labels: noted.labels.clone(),
                problem: Problem::new(Reason::Unhealthy, &noted.message),
            };
            let key = NamespacedName::new(namespace, name);
            self.failures.entry(key).or_insert_with(failure);
        }
    }
}

type Failures<'a> = Vec<(&'a NamespacedName, &'a KnownFailure)>;

/// Those of `failures` that a restarted daemon would not find, as their cluster is gone or relabelled.
pub(super) fn departed<'a, R>(
    failures: &'a BTreeMap<NamespacedName, KnownFailure>,
    targets: &[&TargetFacts<R>],
) -> Failures<'a> {
    let is_in_place = |key: &NamespacedName, failure: &KnownFailure| {
        let found = targets.binary_search_by(|target| target.key.cmp(key));
        let target = found.map(|index| targets[index]);
        target.is_ok_and(|it| !it.leaving && it.cluster.metadata.labels == failure.labels)
    };
    let departed = failures.iter().filter(|(key, it)| !is_in_place(key, it));
    departed.take(MOST_NOTED).collect()
}

/// What the inventory of `target` is to note of them. That is unknown until its own notes are taken in.
pub(super) fn notes_for<'a, R: Release>(
    target: &TargetFacts<R>,
    departed: impl Iterator<Item = &'a (&'a NamespacedName, &'a KnownFailure)>,
) -> Option<Note<R>> {
    let release = target.wanted.release().filter(|_| !target.leaving)?;
    let stored = &target.record()?.peer_failures;
    let notes = departed.map(|(key, failure)| PeerFailure {
        input_digest: release.digest().to_owned(),
        cluster: (key.namespace.clone(), key.name.clone()),
        labels: failure.labels.clone(),
        message: failure.problem.message.clone(),
    });
    let notes: Vec<_> = notes.collect();
    (!notes.is_empty() || !stored.is_empty()).then_some(Note::PeerFailures(notes))
}
