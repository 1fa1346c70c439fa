//! Records how the Jobs with a TTL have ended, and only then lets the cluster remove them.

use super::Target;
use crate::{
    Error, ObjectKey, Result, client::Request, health::JobFailure, inventory::Membership,
    object::ttl,
};

impl Target {
    /// Saves the outcomes of the Jobs that have ended, and gives those their TTL.
    pub async fn let_jobs_expire(&mut self) -> Result<()> {
        self.reassess_changed();
        if self.pending.ended_jobs.is_empty() {
            return Ok(());
        }
        self.update_record(|_| ()).await?;
        while let Some(key) = self.pending.ended_jobs.first().cloned() {
            self.grant_ttl(&key).await?;
            self.pending.ended_jobs.remove(&key);
        }
        Ok(())
    }

    async fn grant_ttl(&self, key: &ObjectKey) -> Result<()> {
        let entry = self.inventory.get(key);
        let resource = entry.and_then(|it| self.view.kinds.readable(&key.kind, &it.version));
        if let (Some(entry), Some(resource), Some(live)) = (entry, resource, self.live(key))
            && let Some(seconds) = live.withheld_ttl
            && entry.uid.as_ref() == Some(&live.uid)
            && !self.policy.pauses(key)
        {
            let request = Request::merge_patch(resource.path(key), &ttl::grant(&live.uid, seconds));
            if let Err(error) = self.view.client.send(&request).await
                && !error.is_object_missing()
            {
                return Err(Error::about(error.reason(), "set the TTL of", key, error));
            }
        }
        Ok(())
    }

    /// Notes how a Job with a TTL stands, for the next save of the inventory.
    pub(super) fn note_job_outcome(&mut self, key: &ObjectKey) {
        let Some(entry) = self.inventory.get(key).filter(|it| it.expires) else {
            return;
        };
        let (Some(uid), outcome) = (entry.uid.clone(), self.view.job_outcome(key, entry)) else {
            return;
        };
        let live = self.live(key).filter(|it| it.uid == uid);
        let is_due = live.is_some_and(|it| it.is_finished_job && it.withheld_ttl.is_some());
        if is_due && outcome.is_some() && entry.membership != Membership::Pruning {
            self.pending.health_changed |= self.pending.ended_jobs.insert(key.clone());
        }
        self.inventory.edit(key, |entry| {
            entry.unfinished = outcome.is_none();
            let why = outcome.and_then(Result::err);
            entry.failure = why.map(|why| Box::new(JobFailure { uid, why }));
        });
    }
}
