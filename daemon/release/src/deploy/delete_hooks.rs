//! Keeps a release's delete hooks in the inventory, for `lockstep delete`, which has no source.

use lockstep_model::{DeleteHooks, Policy, Record};

use super::Deployer;
use crate::{objects::HookEvent, target_release::TargetRelease};

/// They share a Secret of 1 MiB with the rest of the record.
const MOST_BYTES: usize = 256 << 10;

impl Deployer {
    pub(super) async fn record_delete_hooks(&mut self, release: &TargetRelease, policy: &Policy) {
        let is_due = |event: &_| matches!(event, HookEvent::PreDelete | HookEvent::PostDelete);
        let hooks = release.objects.hooks.iter();
        let hooks = hooks.filter(|hook| hook.events.iter().any(is_due));
        let objects: Vec<_> = hooks.map(|hook| &hook.object).collect();
        let fits = objects.iter().map(|it| it.text().len()).sum::<usize>() <= MOST_BYTES;
        let hooks = (!objects.is_empty()).then(|| DeleteHooks {
            namespace: release.objects.namespace.clone(),
            account: policy.account.clone(),
            scope: policy.scope,
            manifests: fits.then(|| objects.iter().map(|it| it.to_json()).collect()),
        });
        let record = self.target.record();
        if record.is_current(release.digest()) && record.delete_hooks.as_deref() != hooks.as_ref() {
            let note = |record: &mut Record| record.delete_hooks = hooks.clone().map(Box::new);
            // The record stays changed, and the next verification saves it if this could not.
            self.target.update_record(note).await.ok();
        }
    }
}
