//! What a release's hooks and plans would delete, and what would refuse them.

use std::collections::BTreeMap;

use lockstep_api::StepAction;
use lockstep_model::HookObject;
use lockstep_sync::{Action, Error, ObjectOutcome, PlanJobs, Reason, Report, StepRunner};

use super::built::{BuiltPlan, is_job};

impl BuiltPlan {
    /// Why objects of its steps have no place on the cluster, as it is now.
    pub(crate) async fn refusals(&self, jobs: PlanJobs<'_>) -> Vec<Error> {
        let runner = StepRunner {
            jobs,
            run: "",
            proofs: &[],
            on_wait: &drop,
        };
        let mut errors = Vec::new();
        for step in self.steps().collect::<Vec<_>>() {
            errors.extend(Box::pin(runner.refusals(&step.objects)).await);
        }
        errors
    }
}

/// Adds to the `report` of a dry run what `plans` would delete or spare, as the cluster is now.
pub(crate) async fn add_deletions(
    report: &mut Report,
    plans: &[&BuiltPlan],
    place: PlanJobs<'_>,
    proofs: &[HookObject],
) {
    let mut outcomes = BTreeMap::new();
    for plan in plans {
        let runner = StepRunner {
            jobs: PlanJobs {
                plan: &plan.name,
                ..place
            },
            run: "",
            proofs,
            on_wait: &drop,
        };
        for step in plan.steps().collect::<Vec<_>>() {
            let preview = match step.action {
                StepAction::Apply => {
                    Box::pin(runner.preview_apply(&step.objects, step.rules)).await
                }
                StepAction::Delete => {
                    Box::pin(runner.preview_delete(&step.objects, step.rules)).await
                }
            };
            match preview {
                Ok(preview) => {
                    report.hold = report.hold.take().or(preview.hold);
                    for mut outcome in preview.outcomes {
                        let why = outcome.note.map(|why| format!(": {why}"));
                        outcome.note = Some(format!("by {}{}", plan.name, why.unwrap_or_default()));
                        outcomes.insert(outcome.key.clone(), outcome);
                    }
                }
                // An earlier step may bring the kind, and so far there is no object of it.
                Err(error) if error.reason() == Reason::UnknownKind => {}
                Err(error) => report.errors.push(error),
            }
        }
    }
    // Each release replaces its Jobs, which alone is no difference between a source and a cluster.
    let is_routine = |it: &ObjectOutcome| {
        it.action == Action::Kept || (it.action == Action::Recreated && is_job(&it.key))
    };
    if report.changes().next().is_some() || !outcomes.values().all(is_routine) {
        report.outcomes.extend(outcomes.into_values());
    }
}
