//! The built releases that a target repairs drift from.

use std::sync::Arc;

use lockstep_model::Record;
use lockstep_sync::Object;

use crate::target_release::TargetRelease;

/// The builds of the releases that are on a cluster: two, while the newest is applied only in part.
#[derive(Debug, Default)]
pub struct AppliedBuilds(Vec<Arc<TargetRelease>>);

impl AppliedBuilds {
    /// Their input digests.
    pub fn digests(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|release| release.digest())
    }

    pub(super) fn add(&mut self, release: &Arc<TargetRelease>) {
        self.0.retain(|held| held.digest() != release.digest());
        self.0.push(release.clone());
    }

    /// Drops those that no member comes from any more.
    pub(super) fn keep_those_in(&mut self, record: &Record) {
        self.0.retain(|built| {
            record
                .on_cluster()
                .any(|it| it.input_digest == built.digest())
        });
    }

    pub(super) fn get(&self, digest: &str) -> Option<&Arc<TargetRelease>> {
        self.0.iter().find(|release| release.digest() == digest)
    }

    pub(super) fn newest(&self, record: &Record) -> Option<&Arc<TargetRelease>> {
        record
            .on_cluster()
            .find_map(|it| self.get(&it.input_digest))
    }

    /// Every manifest that a member may have been applied from.
    pub(super) fn members(&self) -> Arc<[Object]> {
        match &*self.0 {
            [only] => only.objects.members.clone(),
            all => all
                .iter()
                .flat_map(|it| &*it.objects.members)
                .cloned()
                .collect(),
        }
    }
}
