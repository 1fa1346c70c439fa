//! What a target does for charts and their hooks alone.

use ahash::HashMap;
use tokio_util::sync::CancellationToken;

use super::Target;
use crate::{
    Desired, Object, ObjectKey, Policy, Reader, Reason, Report, ShortDigest,
    client::Priority,
    inventory::{Entry, Membership},
    object::well_known::NAMESPACE,
};

/// The hashes of the manifests that a target's members were applied from.
#[derive(Debug, Default)]
pub struct AppliedManifests(HashMap<ObjectKey, ShortDigest>);

impl AppliedManifests {
    /// That of the member which `key` names, with `namespace` for a key that has none.
    pub fn of(&self, key: &ObjectKey, namespace: &str) -> Option<ShortDigest> {
        let namespaces = [Some(key.namespace.as_deref().unwrap_or(namespace)), None];
        let mut keys = namespaces.into_iter().map(|it| key.within(it));
        keys.find_map(|key| self.0.get(&key).copied())
    }
}

impl Target {
    /// Reads the cluster as the set may under `policy`.
    pub fn reader(&self, policy: &Policy) -> Reader {
        Reader::new(&self.view.cluster, self.inventory.label(), policy)
    }

    /// What its members were applied from.
    pub fn applied_manifests(&self) -> AppliedManifests {
        let entries = self.inventory.entries().iter();
        let members = entries.filter(|(_, entry)| entry.membership == Membership::Declared);
        let digests = members.filter_map(|(key, entry)| Some((key.clone(), entry.digest?)));
        AppliedManifests(digests.collect())
    }

    /// Creates what the cluster lacks of the shared CRDs, and of the Namespaces and CRDs that Argo CD's
    /// hooks need, ahead of their release.
    pub async fn create_for_hooks(
        &mut self,
        desired: &Desired,
        cancel: &CancellationToken,
    ) -> Report {
        let hooks = desired.non_members.iter();
        let hooks: Vec<_> = hooks.filter(|it| it.directives().is_argo_hook).collect();
        let is_due = |it: &&Object| {
            let key = it.key().within(None);
            let serves = |hook: &&Object| {
                let namespace = hook.key().namespace.as_ref();
                let mut kinds = it.definitions().iter().map(|it| &it.kind);
                (key.kind.as_pair() == NAMESPACE
                    && key.name == *namespace.unwrap_or(&self.policy.namespace))
                    || kinds.any(|kind| *kind == hook.key().kind)
            };
            (desired.shared_crds.contains(&key) || hooks.iter().any(serves))
                && self.inventory.get(&key).is_none()
        };
        let needed = Desired {
            objects: desired.objects.iter().filter(is_due).cloned().collect(),
            shared_crds: desired.shared_crds.clone(),
            ..Desired::default()
        };
        if needed.objects.is_empty() {
            return Report::default();
        }
        if let Err(error) = self.refresh_view().await {
            return Report::failed(error);
        }
        let mut run = self.run(Priority::Normal, cancel);
        let mut writes = Box::pin(run.plan(&needed, false)).await.writes;
        writes.retain(|write| write.live.is_none());
        Box::pin(run.apply(writes, None, None)).await;
        let mut report = run.report;
        self.reassess_all();
        // Another set was faster.
        report
            .errors
            .retain(|it| it.reason() != Reason::OwnershipConflict);
        self.save_and_report(report, false, Priority::Normal).await
    }

    /// Tracks what `desired` inherits as earlier members, and returns the keys of those that are new.
    pub(super) fn inherit(&mut self, desired: &Desired) -> Vec<ObjectKey> {
        let mut added = Vec::new();
        // Once the release has begun, the inventory has all that is left of them.
        if self.record().is_current(&desired.release.input_digest) {
            return added;
        }
        for object in desired.inherited.iter() {
            if self.inventory.get(&object.key).is_none() {
                let entry = Entry {
                    version: object.version.clone(),
                    uid: Some(object.uid.clone()),
                    membership: Membership::Retired,
                    inherited: true,
                    ..Entry::default()
                };
                self.inventory.put(&object.key, entry);
                added.push(object.key.clone());
            }
        }
        added
    }

    /// Undoes [`Self::inherit`]: until the release has begun, the objects are Helm's.
    pub(super) fn disinherit(&mut self, added: &[ObjectKey]) {
        for key in added {
            self.inventory.remove(key);
        }
    }
}
