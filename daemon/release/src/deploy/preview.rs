//! What a deployment would do.

use std::sync::Arc;

use lockstep_model::Policy;
use lockstep_sync::{Diff, Report};

use super::{Deployer, policy_for};
use crate::{
    concealed::is_earlier_secret,
    plans::{DeployKind, add_deletions},
    target_release::TargetRelease,
};

impl Deployer {
    /// What [`Self::deploy`] would write, by the server's dry runs, and what its hooks and plans would
    /// delete. No Secret's value is in it.
    pub async fn diff(&mut self, release: &TargetRelease, policy: &Arc<Policy>) -> Diff {
        let desired = self.prepare(("", None), release, policy);
        let recovered = self.target.find_survivors(&desired).await;
        let (objects, record) = (&release.objects, self.target.record().clone());
        let conceal = |text: &str| {
            if is_earlier_secret(text, &record.concealed, &objects.concealed) {
                "*** (before)".to_owned()
            } else {
                objects.secrets.redact(text)
            }
        };
        let mut diff = self.target.diff(&desired, conceal).await;
        diff.report.errors.extend(recovered.err());
        self.preview_plans(&mut diff.report, release, policy).await;
        diff
    }

    /// The report that [`Self::deploy`] would give, by the server's dry runs.
    pub async fn dry_run(&mut self, release: &TargetRelease, policy: &Arc<Policy>) -> Report {
        let desired = self.prepare(("", None), release, policy);
        let recovered = self.target.find_survivors(&desired).await;
        let mut report = self.target.dry_run(&desired).await;
        report.errors.extend(recovered.err());
        self.preview_plans(&mut report, release, policy).await;
        report
    }

    async fn preview_plans(
        &self,
        report: &mut Report,
        release: &TargetRelease,
        policy: &Arc<Policy>,
    ) {
        let record = self.target.record();
        if record.is_current(release.digest()) {
            return;
        }
        let kind = DeployKind::of(release.digest(), record, false);
        let before = self.last_healthy_blueprint();
        let change = before
            .as_ref()
            .map(|it| (&it.spec, &release.built.blueprint.spec));
        // Without the key, nobody knows which variables change.
        let plans = kind.points().map(|point| match change {
            Some(_) => release.plans.due(point, change),
            None => release.plans.possible(point).collect(),
        });
        let plans = plans.concat();
        let policy = policy_for(Some(release), policy);
        let place = self.jobs_of("", &policy);
        Box::pin(add_deletions(report, &plans, place, &record.hook_objects)).await;
    }
}
