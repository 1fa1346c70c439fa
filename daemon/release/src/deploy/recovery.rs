//! What a deployment does about a lost inventory, a new key and a cluster's new name.

use lockstep_model::{Caution, Record, ReleaseOutcome, Survivors};
use lockstep_sync::{Desired, Error, Reason, Result};

use super::Deployer;
use crate::{
    blueprint::Blueprint,
    plans::{DeployKind, HookPoint},
    target_release::TargetRelease,
};

impl Deployer {
    /// What a person should know of the record, though nothing has failed yet.
    pub fn notices(&self) -> Vec<String> {
        let record = self.target.record();
        let lost = record.survivors().map(|survivors| match survivors {
            Survivors::None => "the cluster has lost the set's inventory and all its members".to_owned(),
            _ => "the inventory was lost or is outdated, so it is unknown which release the cluster runs, and drift is not repaired".to_owned(),
        });
        let fallback = record.last_healthy().map(|past| &past.release);
        let unopened = fallback.filter(|_| self.last_healthy_blueprint().is_none());
        let unopened = unopened.map(|release| {
            let why = match release.sealed_blueprint {
                Some(_) => "it was sealed with another key, or for another cluster",
                None => "its spec did not fit into the inventory, or it came from the command line",
            };
            format!("no rollback can return to release {}: {why}", release.id)
        });
        lost.into_iter().chain(unopened).collect()
    }

    /// Tracks the members of a lost inventory again. Where `caution` calls for it, it refuses the first
    /// release that comes: a later one was made with the present state in view.
    pub(super) async fn recover(
        &mut self,
        release: &TargetRelease,
        desired: &Desired,
        caution: Caution,
    ) -> Result<()> {
        self.target.find_survivors(desired).await?;
        let (record, digest) = (self.target.record(), release.digest());
        let mut history = record.releases.iter();
        let past = history.find(|past| past.release.input_digest == digest);
        let is_unproven = release.plans.has_any(HookPoint::After(DeployKind::Upgrade))
            && past.map_or(caution.gates_others, |it| {
                it.outcome != ReleaseOutcome::Healthy
            });
        let doubt = match record.survivors() {
            Some(
                Survivors::Release(found)
                | Survivors::Unknown {
                    refused: Some(found),
                },
            ) if found == digest && is_unproven => {
                "it is unknown whether its plans have passed here"
            }
            Some(Survivors::Unknown { refused })
                if caution.may_be_rejected && refused.as_ref().is_none_or(|it| it == digest) =>
            {
                "it differs from the members, and may have been rejected here or be older than they are"
            }
            _ => return Ok(()),
        };
        let refuse = |record: &mut Record| {
            let refused = Some(digest.to_owned());
            record.open_gap(Survivors::Unknown { refused });
        };
        self.target.update_record(refuse).await?;
        let message = format!(
            "the inventory was lost, and release {} waits, as {doubt}; push a commit, or deploy it with `lockstep sync`",
            desired.release.id
        );
        Err(Error::new(Reason::InventoryLost, message))
    }

    /// Seals the blueprint of the current release again, after a new key or a new name of the cluster.
    pub(super) async fn reseal(&mut self, release: &TargetRelease) {
        let current = self.target.record().current().map(|it| &it.release);
        let current = current.filter(|it| it.input_digest == release.digest());
        let Some((current, sealer)) = current.zip(self.sealer.as_ref()) else {
            return;
        };
        if !sealer.is_under_own_name(current) {
            let blueprint = sealer.seal(current, &release.built.blueprint);
            let reseal = |record: &mut Record| {
                if record.is_current(release.digest()) {
                    record.reseal(blueprint.clone());
                }
            };
            // The record stays changed, and the next verification saves it if this could not.
            self.target.update_record(reseal).await.ok();
        }
    }

    pub(super) fn last_healthy_blueprint(&self) -> Option<Blueprint> {
        let past = self.target.record().last_healthy()?;
        self.sealer.as_ref()?.open(&past.release)
    }
}
