//! Asks the server what the writes of a change set would do, and changes nothing.

use std::fmt;

use lockstep_model::listed;
use serde_json::Value;

use super::{
    Progress, Run,
    batch::Batch,
    failure::{Failure, is_immutable},
    writer::{Expected, Mode, Writer, Written},
};
use crate::{
    Action, ObjectOutcome, Report, Result, Stage, Warning,
    client::ApiError,
    fields,
    object::redact,
    plan::{Cause, ChangeSet, Prune, Write},
};

/// What a sync would do.
#[derive(Debug, Default)]
pub struct Preview {
    /// The report that the sync would give.
    pub report: Report,
    /// The objects that it would write, before and after.
    pub predictions: Vec<Prediction>,
}

/// One object before and after a write. A Secret's values are in it, and `Debug` leaves them out.
pub struct Prediction {
    /// The object, and what would happen to it.
    pub outcome: ObjectOutcome,
    /// The live object, if there is one.
    pub before: Option<Value>,
    /// The result of a dry run, or the manifest where the server cannot judge it yet.
    pub after: Value,
    /// The UID of the live object, if it would be deleted in a way that needs approval.
    pub(crate) risks: Option<String>,
}

impl fmt::Debug for Prediction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.outcome.fmt(f)
    }
}

impl Run<'_> {
    /// Each prediction of a change goes through `reduce` at once, as all together can be large.
    pub(crate) async fn preview<T>(
        mut self,
        mut changes: ChangeSet,
        reduce: &(dyn Fn(Prediction) -> T + Sync),
    ) -> (Report, Vec<T>) {
        changes.errors().for_each(|error| self.fail(error.clone()));
        changes
            .writes
            .retain(|write| write.cause != Cause::Check && changes.refusals.is_empty());
        let batch = self.batch(changes.writes);
        let all = batch.select(|_| true);
        self.report_progress(Progress::Queued(Stage::Validate, all.len()));
        let (writer, run, batch) = (&self.writer(all.len()), &self, &batch);
        let (mut predictions, mut risky) = (Vec::new(), Vec::new());
        let predict = |index| async move {
            let (prediction, warnings) = run.predict(writer, batch, index).await?;
            let (outcome, uid) = (prediction.outcome.clone(), prediction.risks.clone());
            let reduced = outcome.action.is_change().then(|| reduce(prediction));
            Ok((outcome, uid, warnings, reduced))
        };
        for (_, result) in self.each_write(batch, all, predict).await {
            match result {
                Ok((outcome, uid, warnings, reduced)) => {
                    risky.extend(uid.map(|uid| (outcome.key.clone(), uid)));
                    self.report.outcomes.push(outcome);
                    self.report.warnings.extend(warnings);
                    predictions.extend(reduced);
                }
                Err(error) => self.fail(error),
            }
        }
        for postponed in &changes.postponed {
            let outcome = postponed.outcome();
            self.report.outcomes.push(outcome.clone());
            if outcome.action.is_change() {
                predictions.push(reduce(Prediction {
                    after: postponed.object.manifest(outcome.key.namespace.as_deref()),
                    outcome,
                    before: None,
                    risks: None,
                }));
            }
        }
        let risky = risky.iter().map(|(key, uid)| (key, uid.as_str()));
        let hold = changes.prunes.hold.or(self.hold_on_recreating(risky));
        let mut report = self.report;
        let unchanged = changes.unchanged.iter().map(|placed| &placed.key);
        report.add_unwritten(unchanged.chain(&changes.retained), changes.not_reproducible);
        report.outcomes.extend(changes.left);
        report
            .outcomes
            .extend(changes.prunes.steps.iter().map(Prune::outcome));
        (report.hold, report.complete) = (hold, report.errors.is_empty());
        (report, predictions)
    }

    async fn predict(
        &self,
        writer: &Writer<'_>,
        batch: &Batch,
        index: usize,
    ) -> Result<(Prediction, Vec<Warning>)> {
        let write = &batch.tasks[index].write;
        let result = match writer.write(write, Expected::Unread, Mode::DryRun).await {
            Ok(written) => Ok(Prediction::from_dry_run(write, written)),
            Err(Failure::Api(error)) => self
                .guess(writer, batch, index, error)
                .await
                .map(|guess| (guess, Vec::new())),
            Err(failure) => Err(failure),
        };
        self.finish(writer, write, Stage::Validate, result).await
    }

    /// Predicts from the manifest, where a sync would get past the dry run's failure.
    async fn guess(
        &self,
        writer: &Writer<'_>,
        batch: &Batch,
        index: usize,
        error: ApiError,
    ) -> Result<Prediction, Failure> {
        let task = &batch.tasks[index];
        let (write, key) = (&task.write, &task.write.placed.key);
        let lacks_namespace = (self.policy.create_namespace || self.policy.temporary_namespace)
            && error.is_object_missing()
            && key.namespace.as_ref() == Some(&self.policy.namespace);
        let before = writer.read(write).await?;
        let (outcome, risks) = if is_immutable(&error) && write.may_recreate(self.policy) {
            let recreated = ObjectOutcome::new(key, Action::Recreated);
            let recreation = writer.plan_recreation(write, error).await?;
            if recreation.needs_approval {
                (recreated.noting("with approval"), Some(recreation.uid))
            } else {
                (recreated, None)
            }
        } else if error.status().is_some() && (lacks_namespace || !batch.can_check(task)) {
            let action = if before.is_some() {
                Action::Configured
            } else {
                Action::Created
            };
            let note = "not validated: it needs another object of the release";
            (ObjectOutcome::new(key, action).noting(note), None)
        } else {
            return Err(error.into());
        };
        Ok(Prediction {
            outcome,
            before,
            after: writer.labelled(write.manifest()),
            risks,
        })
    }
}

impl Prediction {
    fn from_dry_run(
        write: &Write,
        Written {
            before,
            mut after,
            inherits,
            warnings,
            ..
        }: Written,
    ) -> (Self, Vec<Warning>) {
        let key = &write.placed.key;
        let mut outcome = match &before {
            None => ObjectOutcome::new(key, Action::Created),
            Some(before) if !inherits && fields::changed_fields(before, &after).is_empty() => {
                ObjectOutcome::new(key, Action::Unchanged)
            }
            Some(_) => ObjectOutcome::new(key, Action::Configured),
        };
        if !write.takes.is_empty() {
            // The dry run had to do without what is taken.
            after = write.manifest();
            let takes = listed(&write.takes);
            outcome =
                ObjectOutcome::new(key, write.expected()).noting(format_args!("takes {takes}"));
        }
        let warning = |text: &String| Warning {
            key: key.clone(),
            message: redact(text, &write.placed.object),
        };
        (
            Self {
                outcome,
                before,
                after,
                risks: None,
            },
            warnings.iter().map(warning).collect(),
        )
    }
}
