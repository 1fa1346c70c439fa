//! Applies the writes of a change set, stage by stage, each after its dry run.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
    time::Instant,
};

use jiff::Timestamp;

use super::{
    Progress, Run,
    attempt::Applied,
    batch::{Batch, State, Task},
    lone::Lone,
    writer::Expected,
};
use crate::{
    Error, Health, ObjectKey, ObjectOutcome, Reason, ReleaseInfo, Stage, Warning,
    escape::escape,
    inventory::{self, Entry},
    object::well_known::{CRD, NAMESPACE},
    plan::{Cause, Write},
};

impl Run<'_> {
    /// Applies `writes`, and tells whether it got as far as writing. A repair has no `release`.
    /// A write that takes from another member needs the keys that are `declared`.
    pub(crate) async fn apply(
        &mut self,
        writes: Vec<Write>,
        release: Option<&ReleaseInfo>,
        declared: Option<&ahash::HashSet<&ObjectKey>>,
    ) -> bool {
        let mut batch = self.batch(writes);
        let stages: BTreeSet<_> = batch
            .tasks
            .iter()
            .map(|task| task.write.placed.stage)
            .collect();
        let mut began = false;
        if release.is_some() && !self.ensure_namespace(&batch).await {
            return began;
        }
        for stage in stages {
            if release.is_some() && !self.await_dependencies(&mut batch, stage).await {
                break;
            }
            if let Some(release) = release {
                match Box::pin(self.write_alone(&mut batch, release)).await {
                    Lone::Written => return true,
                    Lone::Failed => break,
                    Lone::Unwritten => {}
                }
            }
            if !self.check(&mut batch, stage).await || !self.record_intent(&batch, release).await {
                break;
            }
            began = true;
            let due = batch
                .select(|task| task.write.placed.stage == stage && task.state != State::Skipped);
            let (due, takers): (Vec<_>, Vec<_>) = due
                .into_iter()
                .partition(|&index| batch.tasks[index].write.takes.is_empty());
            let mut succeeded = self.write_all(&mut batch, due).await;
            if let Some(declared) = declared.filter(|_| succeeded && !takers.is_empty()) {
                succeeded = Box::pin(self.make_way(&batch, &takers, declared)).await
                    && Box::pin(self.write_all(&mut batch, takers)).await;
            }
            // One member that cannot be repaired is no reason to leave the others.
            if !succeeded && release.is_some() {
                break;
            }
        }
        began
    }

    async fn ensure_namespace(&mut self, batch: &Batch) -> bool {
        let name = &self.policy.namespace;
        let lands_there = |task: &Task| {
            task.expected == Expected::Absent
                && task.write.placed.key.namespace.as_ref() == Some(name)
        };
        let is_declared = batch
            .by_key
            .contains_key(&ObjectKey::new(NAMESPACE, None, name));
        if !self.policy.create_namespace || is_declared || !batch.tasks.iter().any(lands_there) {
            return true;
        }
        // An account that may not read namespaces may still write in this one.
        let client = self.client(1);
        if !matches!(
            client
                .get(format!("/api/v1/namespaces/{}", escape(name)))
                .await,
            Ok(None)
        ) {
            return true;
        }
        inventory::create_namespace(&client, name)
            .await
            .map_err(|error| self.fail(error))
            .is_ok()
    }

    async fn await_dependencies(&mut self, batch: &mut Batch, stage: u32) -> bool {
        let mut awaited = BTreeSet::new();
        for task in batch
            .tasks
            .iter_mut()
            .filter(|task| task.write.placed.stage == stage)
        {
            let placed = &task.write.placed;
            let depends_on = &placed.object.directives().depends_on;
            if let Some(blocker) = depends_on.iter().find(|key| batch.blocked.contains(key)) {
                let problem = format!("it depends on {blocker}, which was not applied");
                self.fail(Error::about(
                    Reason::DependencyNotReady,
                    "apply",
                    &placed.key,
                    problem,
                ));
                batch.blocked.insert(placed.key.clone());
                task.state = State::Skipped;
            } else if self.policy.wait && task.write.cause == Cause::Release {
                awaited.extend(depends_on.iter().cloned());
            }
        }
        let tasks = batch.tasks.iter().map(|task| &task.write);
        let of_stage = tasks.filter(|it| it.placed.stage == stage && it.cause == Cause::Release);
        if let Some(wave) = of_stage.map(|it| it.placed.wave).max()
            && !self
                .await_waves_before(wave, |key| batch.blocked.contains(key))
                .await
        {
            return false;
        }
        self.await_all(&Vec::from_iter(awaited)).await
    }

    /// Records what is about to be written, so that a crash can neither leave an object untracked
    /// nor leave the digest of a manifest that was overwritten.
    pub(super) async fn record_intent(
        &mut self,
        batch: &Batch,
        release: Option<&ReleaseInfo>,
    ) -> bool {
        let pending = batch
            .tasks
            .iter()
            .filter(|task| !matches!(task.state, State::Written | State::Skipped));
        let mut has_unconfirmed = false;
        for task in pending.filter(|task| task.write.cause != Cause::Check) {
            let placed = &task.write.placed;
            if task.write.cause == Cause::Release {
                self.inventory.edit(&placed.key, |entry| {
                    has_unconfirmed |=
                        entry.digest.is_some() && !std::mem::replace(&mut entry.unconfirmed, true);
                });
            }
            let known = self.inventory.get(&placed.key);
            if known.is_some()
                && task.expected != Expected::Absent
                && !matches!(task.state, State::Recreate(_))
            {
                continue;
            }
            let new = || Entry {
                version: placed.object.version().to_owned(),
                ..Entry::default()
            };
            let mut entry = Entry {
                uid: None,
                ..known.cloned().unwrap_or_else(new)
            };
            if task.write.cause == Cause::Release {
                placed.describe(&mut entry);
            }
            self.inventory.put(&placed.key, entry);
        }
        let mut starts = false;
        if let Some(release) = release {
            self.inventory
                .edit_record(|record| starts = record.begin(release, Timestamp::now()));
        }
        if starts || has_unconfirmed {
            self.inventory.intend();
        }
        !self.inventory.has_unsaved_intent() || self.save().await
    }

    /// Tells whether every write succeeded.
    async fn write_all(&mut self, batch: &mut Batch, due: Vec<usize>) -> bool {
        let (began, errors) = (Instant::now(), self.report.errors.len());
        self.report_progress(Progress::Queued(Stage::Apply, due.len()));
        let (writer, run, shared) = (&self.writer(due.len()), &*self, &*batch);
        let mut definitions = Vec::new();
        for (index, result) in self
            .each_write(shared, due, |index| run.write(writer, shared, index))
            .await
        {
            let task = &mut batch.tasks[index];
            match result {
                Ok(applied) => {
                    task.state = State::Written;
                    self.record(&task.write, applied);
                    if task.write.placed.key.kind.as_pair() == CRD
                        && task.write.cause != Cause::Check
                    {
                        definitions.push(index);
                    }
                }
                Err(error) => self.fail(error),
            }
        }
        if !definitions.is_empty() {
            self.establish(batch, &definitions).await;
        }
        self.time(Stage::Apply, began);
        self.report.errors.len() == errors && !self.halt.is_cancelled()
    }

    pub(super) fn record(
        &mut self,
        write: &Write,
        Applied {
            action,
            live,
            drift,
            warnings,
        }: Applied,
    ) {
        let placed = &write.placed;
        *self.was_rejected &= write.cause != Cause::Release;
        if let Some(live) = live.map(Arc::unwrap_or_clone) {
            let health = self
                .view
                .health_of(&placed.key, placed.object.version(), &live);
            let awaits_status = matches!(health, Health::NoStatus(_));
            self.inventory.edit(&placed.key, |entry| {
                if write.cause == Cause::Release {
                    entry.awaits_status_since = awaits_status.then(|| Timestamp::now().into());
                    placed.describe(entry);
                    placed.object.version().clone_into(&mut entry.version);
                    (entry.digest, entry.unconfirmed) = (Some(placed.object.digest()), false);
                } else if write.cause == Cause::Drift && placed.object.replaces().is_some() {
                    placed.object.version().clone_into(&mut entry.version);
                    entry.digest = Some(placed.object.digest());
                }
                entry.unfinished = entry.expires && live.job_outcome().is_none();
                (entry.uid, entry.fingerprint) = (Some(live.uid), live.fingerprint);
            });
        }
        self.report
            .outcomes
            .push(ObjectOutcome::new(&placed.key, action));
        self.report.drift.extend(drift);
        self.report
            .warnings
            .extend(warnings.into_iter().map(|message| Warning {
                key: placed.key.clone(),
                message,
            }));
    }

    /// Waits for the written CRDs that later tasks use, and starts to watch their kinds.
    async fn establish(&mut self, batch: &mut Batch, definitions: &[usize]) {
        let used: HashSet<_> = batch
            .tasks
            .iter()
            .map(|task| &task.write.placed.key.kind)
            .collect();
        for &index in definitions {
            let placed = &batch.tasks[index].write.placed;
            if placed
                .object
                .definitions()
                .iter()
                .any(|resource| used.contains(&resource.kind))
                && let Err(error) = self.await_ready(&placed.key).await
            {
                return self.fail(error);
            }
            self.view.define(&placed.object);
            batch.defined_at.extend(
                placed
                    .object
                    .definitions()
                    .iter()
                    .map(|r| (r.kind.clone(), Instant::now())),
            );
        }
        let placed = batch.tasks.iter().map(|task| &task.write.placed);
        let unwatched = self
            .view
            .unwatched(placed.map(|placed| (&placed.key, placed.object.version())));
        self.view.watch(unwatched).await;
    }
}
