//! Applies and deletes objects that are not members, for the steps of a plan.
//!
//! A step has the set's account and scope, and no inventory. It writes as a field manager of its
//! own, so a step can change one field of a member without taking the others from it.

mod jobs;
mod object;
mod rules;

use ahash::HashMap;
use futures::future::try_join_all;
use serde_json::Value;

pub use self::{jobs::PlanJobs, rules::StepRules};
use self::{
    object::{Deletion, Existing, StepObject},
    rules::Spared,
};
use crate::{
    Action, Error, Hold, HoldCause, HookObject, Object, ObjectOutcome, Result,
    inventory::create_namespace,
    plan::{Placed, hold, place},
    set::SetLabel,
    view::View,
};

/// What a step would do to the objects that are there now.
#[derive(Debug, Default)]
pub struct StepPreview {
    /// Those that it would delete or make anew, and those that it would spare.
    pub outcomes: Vec<ObjectOutcome>,
    /// The deletions that would wait for approval.
    pub hold: Option<Hold>,
}

/// What a step is waiting for.
#[derive(Debug, Clone)]
pub struct Awaited {
    /// The object, and its state.
    pub what: String,
    /// Whether that is the object's first status.
    pub lacks_status: bool,
}

impl From<String> for Awaited {
    fn from(what: String) -> Self {
        let lacks_status = false;
        Self { what, lacks_status }
    }
}

/// One step's work on one cluster. It may be dropped at any point, and done again.
#[derive(Clone, Copy)]
pub struct StepRunner<'a> {
    /// The cluster, the set and the plan.
    pub jobs: PlanJobs<'a>,
    /// The same for all the steps of one run, and for no other.
    pub run: &'a str,
    /// The objects that the set's hooks have created.
    pub proofs: &'a [HookObject],
    /// Called with what is being awaited, so that a timeout can name it.
    pub on_wait: &'a (dyn Fn(Awaited) + Sync),
}

impl std::fmt::Debug for StepRunner<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StepRunner")
            .field("jobs", &self.jobs)
            .finish_non_exhaustive()
    }
}

impl StepRunner<'_> {
    /// Applies `objects` in stages, and waits until they are healthy. `step` is the same for every
    /// try at one step of one run, and for nothing else. Returns the objects that a hook has created.
    pub async fn apply(
        self,
        objects: &[Object],
        rules: StepRules,
        step: &str,
    ) -> Result<Vec<HookObject>> {
        let (view, placed) = self.place(objects).await?;
        if self.jobs.policy.create_namespace {
            create_namespace(&view.client, &self.jobs.policy.namespace).await?;
        }
        let (mut applied, mut created) = (Vec::new(), Vec::new());
        for stage in placed.chunk_by(|one, other| one.stage == other.stage) {
            let items = self.items(&view, stage)?;
            let writes: Vec<_> = items.iter().map(|item| item.apply(rules, step)).collect();
            created.extend(try_join_all(writes).await?.into_iter().flatten());
            // Later stages need a definition to be served, and may be what a claim waits for.
            let (blocking, rest): (Vec<_>, Vec<_>) = items
                .into_iter()
                .partition(|item| item.blocks_later_stages(&placed));
            try_join_all(
                blocking
                    .iter()
                    .map(StepObject::until_healthy)
                    .collect::<Vec<_>>(),
            )
            .await?;
            applied.extend(
                rest.into_iter()
                    .filter(|item| rules.awaits(&item.placed.key)),
            );
        }
        try_join_all(
            applied
                .iter()
                .map(StepObject::until_healthy)
                .collect::<Vec<_>>(),
        )
        .await?;
        Ok(created)
    }

    /// Deletes `objects` in the reverse order, as far as `rules` allow, and waits until they are gone.
    /// While one of them needs approval it deletes none, and returns the hold.
    pub async fn delete(self, objects: &[Object], rules: StepRules) -> Result<Option<Hold>> {
        let (view, placed) = self.place(objects).await?;
        let items = self.items(&view, &placed)?;
        let (judged, hold) = self.judge_deletions(&items, rules).await?;
        if hold.is_some() {
            return Ok(hold);
        }
        for stage in judged
            .chunk_by(|one, other| one.0.placed.stage == other.0.placed.stage)
            .rev()
        {
            let due = stage
                .iter()
                .filter(|(.., it)| matches!(it, Deletion::Delete(_)));
            let removals: Vec<_> = due
                .map(|(item, live, _)| item.remove(live.clone()))
                .collect();
            try_join_all(removals).await?;
        }
        Ok(None)
    }

    /// Why `objects` cannot be a step's here, as far as that takes no look at any of them.
    pub async fn refusals(self, objects: &[Object]) -> Vec<Error> {
        self.try_place(objects).await.err().unwrap_or_default()
    }

    /// What [`Self::apply`] would delete, and what it would spare. Writes nothing.
    pub async fn preview_apply(self, objects: &[Object], rules: StepRules) -> Result<StepPreview> {
        let (view, placed) = self.place(objects).await?;
        let mut preview = StepPreview::default();
        for item in self.items(&view, &placed)? {
            let Some(live) = item.read("apply").await? else {
                continue;
            };
            let outcome = |action| ObjectOutcome::new(&item.placed.key, action);
            preview
                .outcomes
                .push(match item.judge_existing(rules, &live).await? {
                    Existing::Update => continue,
                    Existing::Replace => outcome(Action::Recreated),
                    Existing::Spare(why) => {
                        outcome(Action::Kept).noting(format_args!("updated in place, as {why}"))
                    }
                    Existing::LeaveAlone => outcome(Action::Kept).noting(Spared::Data),
                });
        }
        Ok(preview)
    }

    /// What [`Self::delete`] would do. Writes nothing.
    pub async fn preview_delete(self, objects: &[Object], rules: StepRules) -> Result<StepPreview> {
        let (view, placed) = self.place(objects).await?;
        let items = self.items(&view, &placed)?;
        let (judged, hold) = self.judge_deletions(&items, rules).await?;
        let outcomes = judged
            .into_iter()
            .map(|(item, _, deletion)| match deletion {
                Deletion::Delete(_) => ObjectOutcome::new(&item.placed.key, Action::Pruned),
                Deletion::Spare(why) => {
                    ObjectOutcome::new(&item.placed.key, Action::Kept).noting(why)
                }
            });
        let outcomes = outcomes.collect();
        Ok(StepPreview { outcomes, hold })
    }

    /// Each of `items` that exists, as it was read and judged, and the hold that is not approved.
    async fn judge_deletions<'i>(
        &self,
        items: &'i [StepObject<'i>],
        rules: StepRules,
    ) -> Result<(Vec<(&'i StepObject<'i>, Value, Deletion)>, Option<Hold>)> {
        let mut judged = Vec::new();
        for item in items {
            if let Some(live) = item.read("delete").await? {
                let deletion = item.judge_deletion(rules, &live).await?;
                judged.push((item, live, deletion));
            }
        }
        let (mut deletions, mut risks) = (Vec::new(), HashMap::default());
        for (item, live, deletion) in &judged {
            if let Deletion::Delete(Some(risk)) = deletion {
                let key = &item.placed.key;
                deletions.push((key, live["metadata"]["uid"].as_str().unwrap_or_default()));
                risks.insert(key, risk.clone());
            }
        }
        let PlanJobs { policy, plan, .. } = self.jobs;
        let cause = Some(HoldCause::Plan(plan.to_owned()));
        let hold = hold::on_deletions(&deletions, &risks, cause, &policy.prune);
        let hold = hold.filter(|hold| !policy.approvals.cover(hold));
        Ok((judged, hold))
    }

    fn label(&self) -> SetLabel {
        self.jobs
            .set
            .label(&self.jobs.cluster.bounds().inventory_namespace)
    }

    async fn place(&self, objects: &[Object]) -> Result<(View, Vec<Placed>)> {
        let placed = self.try_place(objects).await;
        placed.map_err(|mut refusals| refusals.swap_remove(0))
    }

    async fn try_place(&self, objects: &[Object]) -> Result<(View, Vec<Placed>), Vec<Error>> {
        let objects: &Vec<_> = &objects.iter().map(|it| it.named_for(self.run)).collect();
        let mut view = View::new(self.jobs.cluster, &self.label(), self.jobs.policy);
        let kinds = view.undiscovered(
            objects
                .iter()
                .map(|object| (&object.key().kind, object.version())),
        );
        view.discover(kinds, false).await;
        view.expect_definitions(objects);
        let mut placed = place(
            objects,
            &view.kinds,
            self.jobs.policy,
            self.jobs.cluster.bounds(),
        )?;
        placed.sort_by_key(|placed| placed.stage);
        Ok((view, placed))
    }

    fn items<'v>(&'v self, view: &'v View, stage: &'v [Placed]) -> Result<Vec<StepObject<'v>>> {
        stage
            .iter()
            .map(|placed| StepObject::new(*self, view, placed))
            .collect()
    }
}
