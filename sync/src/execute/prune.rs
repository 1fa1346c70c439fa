//! Deletes or releases the members that are no longer declared, last stage first.

use std::time::Instant;

use serde_json::{Value, json};

use super::{Progress, Run, writer::ATTEMPTS};
use crate::{
    Error, Reason, Result, Stage, Warning,
    client::{ApiError, Client, Request},
    inventory::Membership,
    live::Live,
    plan::{
        Keep, Prune, PruneCause, Prunes, Tracking, Verdict,
        keep::{self, Candidate},
    },
    set::PART_OF,
};

/// Where an object is after its step.
enum AfterPrune {
    Untracked,
    /// Deleted, and finalizers are still at work.
    Terminating,
}

impl Run<'_> {
    pub(crate) async fn prune(&mut self, Prunes { steps, hold }: Prunes, cause: PruneCause) {
        self.report.hold = hold;
        for step in &steps {
            self.record_verdict(step);
        }
        let due: Vec<_> = (0..steps.len())
            .filter(|&index| steps[index].acts())
            .collect();
        // Saving first proves that our inventory is the latest, and lets an approval outlive a crash.
        if due.is_empty() || self.halt.is_cancelled() || !self.save().await {
            return;
        }
        let began = Instant::now();
        self.report_progress(Progress::Queued(Stage::Prune, due.len()));
        let ranks: Vec<_> = due
            .chunk_by(|a, b| steps[*a].rank == steps[*b].rank)
            .collect();
        let mut survivors = Vec::new();
        for (position, rank) in ranks.iter().enumerate() {
            let departed = self.terminating.len();
            let (client, run, steps, kept) = (&self.client(due.len()), &*self, &steps, &survivors);
            for (index, result) in self
                .each(rank.to_vec(), |index| {
                    run.take_step(client, &steps[index], kept)
                })
                .await
            {
                match result {
                    Ok(after) => self.record_pruned(&steps[index], &after, cause),
                    Err(error) => {
                        survivors.push(&steps[index]);
                        self.fail(error);
                    }
                }
            }
            let (_, custom) = steps[rank[0]].rank.0;
            if custom && position + 1 < ranks.len() {
                self.await_deletions(departed).await;
            }
        }
        self.time(Stage::Prune, began);
    }

    fn record_verdict(&mut self, step: &Prune) {
        let key = &step.key;
        let was_pruning = self
            .inventory
            .get(key)
            .is_some_and(|entry| entry.membership == Membership::Pruning);
        match &step.verdict {
            Verdict::Delete => {
                return self
                    .inventory
                    .edit(key, |entry| entry.membership = Membership::Pruning);
            }
            Verdict::Keep(_, Tracking::Release) => {
                return self
                    .inventory
                    .edit(key, |entry| entry.membership = Membership::Retired);
            }
            Verdict::Keep(Keep::Terminating, Tracking::Forget) => {
                let version = self.inventory.get(key).map(|entry| entry.version.clone());
                self.terminating.extend(version.map(|it| (key.clone(), it)));
                self.inventory.remove(key);
            }
            Verdict::Gone | Verdict::Keep(_, Tracking::Forget) => self.inventory.remove(key),
            Verdict::Keep(keep, Tracking::Stay) => {
                if !was_pruning {
                    self.inventory
                        .edit(key, |entry| entry.membership = Membership::Retired);
                }
                if keep.is_temporary() {
                    self.report.waiting.push(Warning {
                        key: key.clone(),
                        message: keep.to_string(),
                    });
                }
                if let Keep::Unreadable(error) = keep {
                    return self.fail(error.clone());
                }
            }
        }
        // Our own deletion was reported when it was made.
        if !(was_pruning && step.verdict == Verdict::Gone) {
            self.report.outcomes.push(step.outcome());
        }
    }

    fn record_pruned(&mut self, step: &Prune, after: &AfterPrune, cause: PruneCause) {
        self.report.outcomes.push(step.outcome());
        if let (AfterPrune::Terminating, Some(entry)) = (after, self.inventory.get(&step.key)) {
            self.terminating
                .push((step.key.clone(), entry.version.clone()));
            if cause == PruneCause::Release {
                return;
            }
        }
        self.inventory.remove(&step.key);
    }

    async fn take_step(
        &self,
        client: &Client,
        step: &Prune,
        survivors: &[&Prune],
    ) -> Result<AfterPrune> {
        let deletes = step.verdict == Verdict::Delete;
        let fail = |reason, cause: &dyn std::fmt::Display| {
            Error::about(
                reason,
                if deletes { "delete" } else { "release" },
                &step.key,
                cause,
            )
        };
        let holds = |other: &&&Prune| {
            step.live
                .as_ref()
                .is_some_and(|live| keep::contains(&step.key, live, &other.key))
        };
        let result = match survivors.iter().find(holds).filter(|_| deletes) {
            Some(other) => Err(fail(
                Reason::DependencyNotReady,
                &format_args!("it still holds {}", other.key),
            )),
            None => match self.send_step(client, step).await {
                Ok(Ok(after)) => Ok(after),
                Ok(Err(keep)) => Err(fail(
                    Reason::ServerError,
                    &format_args!("it changed meanwhile: {keep}"),
                )),
                Err(error) => Err(fail(error.reason(), &error)),
            },
        };
        self.report_progress(Progress::Finished(Stage::Prune, &step.key));
        result
    }

    /// Acts only on the state that was judged. If the object has changed since, it is judged again.
    async fn send_step(
        &self,
        client: &Client,
        step: &Prune,
    ) -> Result<Result<AfterPrune, Keep>, ApiError> {
        let key = &step.key;
        let entry = self.inventory.get(key);
        let resource = entry.and_then(|entry| self.view.kinds.readable(&key.kind, &entry.version));
        let (Some(entry), Some(resource), Some(mut live)) = (entry, resource, step.live.clone())
        else {
            return Ok(Err(Keep::Replaced));
        };
        let mut attempts = 1;
        loop {
            let error = match client.send(&request(step, resource.path(key), &live)).await {
                Ok(response) => {
                    let is_terminating =
                        step.verdict == Verdict::Delete && is_terminating(&response.json()?);
                    return Ok(Ok(if is_terminating {
                        AfterPrune::Terminating
                    } else {
                        AfterPrune::Untracked
                    }));
                }
                Err(error) if error.is_object_missing() => return Ok(Ok(AfterPrune::Untracked)),
                Err(error) => error,
            };
            if !error.is_stale() || attempts == ATTEMPTS {
                return Err(error);
            }
            attempts += 1;
            let Some(object) = client.get(resource.path(key)).await? else {
                return Ok(Ok(AfterPrune::Untracked));
            };
            live = self.view.note(resource, key, &object);
            let candidate = Candidate {
                key,
                entry,
                live: &live,
                label: self.inventory.label(),
            };
            match (keep::unless_ours(candidate), &step.verdict) {
                (Some(Keep::Terminating), _) => return Ok(Ok(AfterPrune::Terminating)),
                (Some(keep), Verdict::Delete) => return Ok(Err(keep)),
                (Some(_), _) => return Ok(Ok(AfterPrune::Untracked)),
                (None, Verdict::Delete) if let Some(keep) = keep::by_its_state(candidate) => {
                    return Ok(Err(keep));
                }
                (None, _) => {}
            }
        }
    }
}

fn request(step: &Prune, path: String, live: &Live) -> Request {
    let mut unchanged = json!({"uid": live.uid, "resourceVersion": live.resource_version});
    if step.verdict == Verdict::Delete {
        return Request::delete(path, &unchanged);
    }
    unchanged["labels"] = json!({PART_OF: null});
    Request::merge_patch(path, &json!({"metadata": unchanged}))
}

/// The server answers a deletion with a `Status` or the object's last state, or, if it is not
/// gone yet, with the object and a deletion time.
fn is_terminating(answer: &Value) -> bool {
    !answer["metadata"]["deletionTimestamp"].is_null()
}
