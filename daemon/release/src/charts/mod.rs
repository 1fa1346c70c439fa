//! Renders a release's charts for one target, as `helm install` or `helm upgrade` would.
//!
//! A set builds a draft, which gives the release its digest and serves every cluster if no chart
//! varies. Otherwise each target renders the draft again, just before it deploys, with its own
//! revision and what `lookup` finds there.

mod helm_release;
mod history;
mod live_values;
mod lookups;
mod take_over;

use std::sync::Arc;

use lockstep_api::Plan;
use lockstep_model::{Adopt, ChartRevision, Record};
use lockstep_render::{ReleaseName, Revision};
use lockstep_sync::{AppliedManifests, Inherited, Object, ObjectKey, Reader};

pub(crate) use self::history::is_rendered_again;
use self::{history::Standing, lookups::ChartRenderer};
use crate::{
    builder::BuiltRelease,
    error::BuildError,
    objects::BuiltObjects,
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
        let (mut charts, mut inherited) = (Vec::<ChartRevision>::new(), Vec::new());
        for chart in built.objects.charts() {
            let release = &chart.release;
            if charts.iter().all(|it| name_of(it) != *release) {
                let revision = self.revision(&mut renderer, release, built, &mut inherited);
                charts.push(revision.await?);
            }
        }
        renderer.set_revisions(charts.iter().map(|it| {
            let (number, is_install) = (it.revision, it.is_install);
            (name_of(it), Revision { number, is_install })
        }));
        let mut objects = renderer.render().await?;
        if built.objects.vary() && is_rendered_again(&self.record, &built.digest, built.is_return) {
            objects = self
                .reproduce(objects, &mut renderer, &built.digest)
                .await?;
        }
        objects.refuse_unnamed()?;
        let mut plans = ReleasePlans::of_hooks(&objects, &charts);
        for plan in &built.blueprint.plans {
            if let Some(draft) = built.plans.get(&plan.name) {
                plans.add(plan, self.render_plan(plan, draft, built).await?);
            }
        }
        Ok(TargetRelease {
            built: built.clone(),
            objects,
            plans: plans.into(),
            charts,
            inherited: inherited.into(),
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

    async fn revision(
        &self,
        renderer: &mut ChartRenderer<'_>,
        release: &ReleaseName,
        built: &BuiltRelease,
        inherited: &mut Vec<Inherited>,
    ) -> Result<ChartRevision, BuildError> {
        let (revision, sequence) =
            match Standing::of(&self.record, &built.digest, release, built.is_return) {
                Standing::Known { revision, sequence } => (revision, sequence),
                Standing::Unknown { releases } => {
                    let found = take_over::find(&self.reader, renderer, release).await?;
                    let revision = found.revision(releases);
                    if self.adopt == Adopt::Always {
                        inherited.extend(found.inherited);
                    }
                    (revision, revision.number)
                }
            };
        Ok(ChartRevision {
            namespace: release.namespace.clone(),
            name: release.name.clone(),
            revision: revision.number,
            is_install: revision.is_install,
            sequence,
        })
    }

    /// Brings a new rendering of a release that the target has had as close to the old one as the
    /// cluster allows, so that it draws no value anew which is still there.
    async fn reproduce(
        &self,
        first: Arc<BuiltObjects>,
        renderer: &mut ChartRenderer<'_>,
        digest: &str,
    ) -> Result<Arc<BuiltObjects>, BuildError> {
        let applied = |key: &ObjectKey| self.applied.of(key, &first.namespace);
        let is_as_applied = |it: &Object| applied(it.key()) == Some(it.digest());
        if first.members.iter().all(is_as_applied) {
            return Ok(first);
        }
        let second = if first.charts().iter().any(|chart| chart.is_random) {
            renderer.render().await?
        } else {
            first.clone()
        };
        let (mut members, secrets) = live_values::keep(&self.reader, &first, &second).await?;

        // A checksum of a password is another for a first rendering than for all later ones. What
        // comes out the same twice, from members that are as they were applied, is as good.
        let current = self.record.current().filter(|it| it.applied_at.is_some());
        let is_reproduced = |key: ObjectKey| {
            let known = applied(&key);
            known.is_none() || members.iter().any(|it| Some(it.digest()) == known)
        };
        if current.is_some_and(|it| it.release.input_digest == digest)
            && lookups::named_by(&first).all(is_reproduced)
        {
            for member in &mut members {
                if let Some(digest) = applied(member.key()).filter(|it| *it != member.digest())
                    && first.members.contains(member)
                    && second.members.contains(member)
                {
                    *member = member.standing_in_for(digest);
                }
            }
        }
        Ok(first.with_members(members, secrets).into())
    }
}

fn name_of(chart: &ChartRevision) -> ReleaseName {
    ReleaseName {
        namespace: chart.namespace.clone(),
        name: chart.name.clone(),
    }
}
