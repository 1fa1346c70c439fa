//! The first step of a deployment: the release's charts, rendered for this target.

use std::sync::Arc;

use super::{DeployOptions, Deployer, policy_for};
use crate::{
    builder::BuiltRelease,
    charts::{TargetRenderer, has_begun, has_run_hooks},
    error::BuildError,
    stand_ins,
    target_release::TargetRelease,
};

impl Deployer {
    /// Makes of `built` what this target is to have. Writes nothing.
    pub async fn render(
        &mut self,
        built: &Arc<BuiltRelease>,
        options: DeployOptions<'_>,
    ) -> Result<Arc<TargetRelease>, BuildError> {
        if built.objects.charts().is_empty() && !built.plans.vary() {
            return Ok(self.without_charts(built).into());
        }
        if let Some(begun) = self.begun(&built.digest) {
            let built = built.clone();
            return Ok(TargetRelease {
                built,
                ..begun.clone()
            }
            .into());
        }
        let renderer = self.renderer(options);
        Ok(Box::pin(renderer.render(built)).await?.into())
    }

    fn without_charts(&self, built: &Arc<BuiltRelease>) -> TargetRelease {
        let mut release = TargetRelease::as_built(built);
        if self.target.record().has_applied(&built.digest) && !built.objects.are_from_function() {
            let applied = self.target.applied_manifests();
            if let Some(members) = stand_ins::members(&built.objects, &applied, |_| true) {
                Arc::make_mut(&mut release.objects).members = members;
            }
        }
        release
    }

    /// What renders for this target while it does other work.
    pub fn renderer(&self, options: DeployOptions<'_>) -> TargetRenderer {
        let policy = policy_for(self.running().map(Arc::as_ref), options.policy);
        TargetRenderer {
            reader: self.target.reader(&policy),
            record: self.target.record().clone(),
            applied: self.target.applied_manifests(),
            adopt: policy.adopt,
        }
    }

    /// The rendering of `digest` that hooks or members on the cluster are from. The rest must have the
    /// same random values.
    fn begun(&self, digest: &str) -> Option<&TargetRelease> {
        let record = self.target.record();
        if has_begun(record, digest) {
            return self.builds.get(digest).map(Arc::as_ref);
        }
        let pending = self.pending.as_deref().filter(|it| it.digest() == digest);
        pending.filter(|_| has_run_hooks(record, digest))
    }
}
