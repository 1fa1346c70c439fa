//! Renders a release's charts for one target, as `helm install` or `helm upgrade` would.
//!
//! A set builds a draft, which gives the release its digest and serves every cluster if no chart
//! varies. Otherwise each target renders the draft again, just before it deploys, with its own
//! revision and what `lookup` finds there.

mod helm_release;
mod history;
mod live_values;
mod lookups;
mod placements;
mod reproduction;
mod take_over;

use std::{collections::BTreeSet, sync::Arc};

use lockstep_api::Plan;
use lockstep_model::{Adopt, ChartRevision, Record};
use lockstep_sync::{AppliedManifests, Inherited, Reader};

pub use self::helm_release::HelmRelease;
pub(crate) use self::history::{has_begun, has_run_hooks};
use self::{
    history::Standing,
    lookups::ChartRenderer,
    reproduction::{Progress, Reproduction},
};
use crate::{
    builder::BuiltRelease,
    error::BuildError,
    plans::{BuiltPlan, ReleasePlans},
    target_release::TargetRelease,
};

/// Renders for one target as it was when this was made, apart from its task.
#[derive(Debug)]
pub struct TargetRenderer {
    pub(crate) reader: Reader,
    pub(crate) record: Arc<Record>,
    pub(crate) applied: AppliedManifests,
    pub(crate) adopt: Adopt,
}

impl TargetRenderer {
    /// Renders `built`. A release that the target returns to gets the revision that it had then.
    pub async fn render(mut self, built: &Arc<BuiltRelease>) -> Result<TargetRelease, BuildError> {
        self.reader.set_namespace(&built.objects.namespace);
        let mut renderer =
            ChartRenderer::new(&self.reader, built, &built.blueprint.spec, &built.objects);
        let Revisions {
            charts,
            inherited,
            keeps_values,
        } = self.revisions(built, &mut renderer).await?;
        renderer.set_revisions(&charts);
        let mut objects = renderer.render().await?;
        let has_run_hooks = has_run_hooks(&self.record, &built.digest);
        let is_applied = self.record.has_applied(&built.digest);
        if keeps_values || renderer.hides_objects() || has_run_hooks || is_applied {
            let reproduction = Reproduction {
                reader: &self.reader,
                applied: &self.applied,
                progress: if is_applied {
                    Progress::Applied
                } else if has_run_hooks && !self.record.is_current(&built.digest) {
                    Progress::HooksBegun
                } else {
                    Progress::Other
                },
            };
            objects = reproduction.of(objects, &mut renderer).await?;
        }
        objects.refuse_unnamed()?;
        let mut plans = ReleasePlans::of_hooks(&objects, &charts);
        for plan in &*built.blueprint.plans {
            if let Some(draft) = built.plans.get(&plan.name) {
                plans.add(plan, self.render_plan(plan, draft, built).await?);
            }
        }
        // A release none of whose objects is adopted is not taken over: its name is all that they share.
        let is_adopted = |old: &Inherited| {
            let mut members = objects.members.iter();
            members.any(|it| it.is(&old.key, &objects.namespace))
        };
        let taken_over = inherited.into_iter().filter(|it| it.iter().any(is_adopted));
        Ok(TargetRelease {
            inherited: taken_over.flatten().collect(),
            built: built.clone(),
            objects,
            plans: plans.into(),
            charts,
        })
    }

    /// Renders the steps of `plan` that are charts. They have no history, so each is a first install.
    pub async fn render_plan(
        &self,
        plan: &Plan,
        draft: &BuiltPlan,
        built: &BuiltRelease,
    ) -> Result<BuiltPlan, BuildError> {
        let mut builds = Vec::new();
        let steps = plan.phases.iter().flat_map(|phase| &phase.steps);
        for (step, draft) in steps.zip(&draft.builds) {
            let spec = built.blueprint.spec.at_path(&step.path);
            let rendered = ChartRenderer::new(&self.reader, built, &spec, draft)
                .render()
                .await;
            builds.push(rendered.map_err(|error| error.in_step(plan, step))?);
        }
        Ok(BuiltPlan::new(plan, builds))
    }

    async fn revisions(
        &self,
        built: &BuiltRelease,
        renderer: &mut ChartRenderer<'_>,
    ) -> Result<Revisions, BuildError> {
        let mut all = Revisions::default();
        let releases = built.objects.charts().iter().map(|chart| &chart.release);
        for release in releases.collect::<BTreeSet<_>>() {
            match Standing::of(&self.record, &built.digest, release, built.is_return) {
                Standing::Upgrade(chart) => all.charts.push(chart),
                Standing::Again(chart) => {
                    all.charts.push(chart);
                    all.keeps_values = true;
                }
                Standing::Unnoted => all.keeps_values = true,
                Standing::Unknown { releases } => {
                    let found = take_over::find(&self.reader, renderer, release).await?;
                    let revision = found.revision(releases);
                    all.charts.push(history::noted(release, revision));
                    all.keeps_values |= !revision.is_install;
                    if self.adopt == Adopt::Always {
                        all.inherited.push(found.inherited);
                    }
                }
            }
        }
        Ok(all)
    }
}

/// Where all the charts of a release stand.
#[derive(Default)]
struct Revisions {
    charts: Vec<ChartRevision>,
    /// The objects of each Helm release that may be taken over.
    inherited: Vec<Vec<Inherited>>,
    /// Whether the random values that the cluster has are to stay.
    keeps_values: bool,
}
