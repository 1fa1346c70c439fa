//! Takes one task through a dry run or a write, and summarises what the server did.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder as _, ExponentialBuilder};

use super::{
    Progress, Run,
    batch::{Batch, State, Task},
    failure::{Failure, is_immutable},
    recreate::Recreation,
    writer::{Expected, Mode, Writer, Written},
};
use crate::{
    Action, Drift, DriftState, Reason, Result, Stage, fields,
    live::Live,
    object::redact,
    plan::{Cause, Write, adopt::Adopter},
};

/// How long after a CRD is written the server may still act on the old one.
const SETTLING: Duration = Duration::from_secs(5);
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(20))
    .with_max_delay(Duration::from_millis(600))
    .with_jitter()
    .without_max_times();

pub(super) enum Checked {
    Accepted(Expected),
    /// A webhook is down. Stopping here could block the very release that mends it.
    Unanswered,
    Recreate(Recreation),
}

pub(super) struct Applied {
    pub(super) action: Action,
    /// The state to record, if there is one.
    pub(super) live: Option<Arc<Live>>,
    pub(super) drift: Option<Drift>,
    pub(super) warnings: Vec<String>,
}

impl Run<'_> {
    pub(super) fn writer(&self, requests: usize) -> Writer<'_> {
        let adopter = Adopter {
            label: self.inventory.label(),
            adopt: self.policy.adopt,
            claims: &self.claims,
        };
        Writer {
            client: self.client(requests),
            view: self.view,
            inventory: self.inventory,
            policy: self.policy,
            adopter,
        }
    }

    pub(super) async fn dry_run(
        &self,
        writer: &Writer<'_>,
        batch: &Batch,
        index: usize,
    ) -> Result<Checked> {
        let Task { write, .. } = &batch.tasks[index];
        let result = match self
            .write_with_retries(writer, batch, index, Mode::DryRun)
            .await
        {
            Ok(written) => Ok(Checked::Accepted(written.expected)),
            Err(Failure::Api(error)) if error.is_webhook_down() => Ok(Checked::Unanswered),
            Err(Failure::Api(error)) if is_immutable(&error) && write.may_recreate(self.policy) => {
                Box::pin(writer.plan_recreation(write, error))
                    .await
                    .map(Checked::Recreate)
            }
            Err(failure) => Err(failure),
        };
        self.finish(writer, write, Stage::Validate, result).await
    }

    pub(super) async fn write(
        &self,
        writer: &Writer<'_>,
        batch: &Batch,
        index: usize,
    ) -> Result<Applied> {
        let Task { write, state, .. } = &batch.tasks[index];
        let result = match (state, write.cause) {
            (State::Recreate(uid), _) => Box::pin(writer.recreate(write, uid, &self.halt))
                .await
                .map(|written| Applied {
                    action: Action::Recreated,
                    ..self.summarise(write, &written)
                }),
            (_, Cause::Check) if write.live.is_none() => {
                let drift = Drift::unexplained(&write.placed.key, true, DriftState::Reported);
                Ok(Applied {
                    action: Action::Unchanged,
                    live: None,
                    drift: Some(drift),
                    warnings: Vec::new(),
                })
            }
            (_, Cause::Check) => self
                .write_with_retries(writer, batch, index, Mode::DryRun)
                .await
                .map(|w| self.compare(write, &w)),
            _ => self
                .write_with_retries(writer, batch, index, Mode::Real)
                .await
                .map(|written| self.summarise(write, &written)),
        };
        self.finish(writer, write, Stage::Apply, result).await
    }

    pub(super) async fn finish<T>(
        &self,
        writer: &Writer<'_>,
        write: &Write,
        stage: Stage,
        result: Result<T, Failure>,
    ) -> Result<T> {
        self.report_progress(Progress::Finished(stage, &write.placed.key));
        match result {
            Ok(done) => Ok(done),
            Err(failure) => Err(Box::pin(writer.explain(write, failure)).await),
        }
    }

    /// Writes, and tries again while the server may not have caught up with the object's CRD.
    async fn write_with_retries(
        &self,
        writer: &Writer<'_>,
        batch: &Batch,
        index: usize,
        mode: Mode,
    ) -> Result<Written, Failure> {
        let task = &batch.tasks[index];
        let mut expected = task.expected.clone();
        if mode == Mode::Real && Box::pin(writer.reclaim(&task.write)).await? {
            expected = Expected::Unread;
        }
        if mode == Mode::Real {
            writer.revoke_ttl(&task.write).await?;
        }
        let mut pauses = BACKOFF.build();
        loop {
            let result = writer.write(&task.write, expected.clone(), mode).await;
            let may_pass = matches!(&result, Err(Failure::Api(error)) if error.reason() != Reason::Unreachable && !is_immutable(error))
                && batch
                    .defined_at(task)
                    .is_some_and(|at| at.elapsed() < SETTLING);
            match pauses.next() {
                Some(pause) if may_pass && !self.halt.is_cancelled() => {
                    tokio::time::sleep(pause).await;
                }
                _ => return result,
            }
        }
    }

    pub(super) fn summarise(&self, write: &Write, written: &Written) -> Applied {
        let live = self
            .view
            .note(&write.resource, &write.placed.key, &written.after);
        let drift = (write.cause == Cause::Drift)
            .then(|| drift(write, written, DriftState::Repaired))
            .flatten();
        let untouched = write
            .live
            .as_ref()
            .is_some_and(|old| old.resource_version == live.resource_version);
        let action = match write.cause {
            Cause::Release if written.expected == Expected::Absent => Action::Created,
            Cause::Release if !untouched => Action::Configured,
            _ if drift.is_some() => Action::Repaired,
            _ => Action::Unchanged,
        };
        let warnings = written
            .warnings
            .iter()
            .map(|warning| redact(warning, &write.placed.object))
            .collect();
        Applied {
            action,
            live: Some(live),
            drift,
            warnings,
        }
    }

    /// Summarises a dry run. A fingerprint that changed harmlessly is kept, unless we no longer own
    /// one of the fields: it would no longer be watched.
    fn compare(&self, write: &Write, written: &Written) -> Applied {
        let drift = drift(write, written, DriftState::Reported);
        let live = written
            .before
            .as_ref()
            .map(|before| self.view.reduce(&write.placed.key, before));
        let harmless = |live: &Live| {
            drift.is_none() && live.fingerprint == fields::fingerprint(&written.after)
        };
        Applied {
            action: Action::Unchanged,
            live: live.filter(harmless).map(Arc::new),
            drift,
            warnings: Vec::new(),
        }
    }
}

/// What someone else had changed, if the write changed any value back.
fn drift(write: &Write, written: &Written, state: DriftState) -> Option<Drift> {
    let key = &write.placed.key;
    let Some(before) = &written.before else {
        return Some(Drift::unexplained(key, true, state));
    };
    let fields = fields::changed_fields(before, &written.after);
    (!fields.is_empty()).then(|| Drift {
        key: key.clone(),
        deleted: false,
        manager: written.displaced.clone(),
        fields,
        state,
    })
}
