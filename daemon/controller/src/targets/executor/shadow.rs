//! The one thing that a shadow does.

use lockstep_decide::targets::{Differences, Event, Release as _};
use tokio::time::Instant;

use super::{ActionContext, Executor};
use crate::targets::release::Release;

impl Executor<'_> {
    pub(super) async fn compare(
        &mut self,
        release: &Release,
        context: ActionContext<'_>,
    ) -> Event<Release> {
        let compare = async {
            let turn = self
                .builder
                .client()
                .turn(release.built.objects.members.len())
                .await;
            let started = Instant::now();
            let work = self
                .deployer
                .compare(&release.built, &context.orders.policy);
            (turn.spend(Box::pin(work)).await, started.elapsed())
        };
        let Some((outcome, took)) = context.cancel.run_until_cancelled(compare).await else {
            return Event::TimePassed;
        };
        let (found, warnings) = match outcome {
            Ok(it) => (
                Ok(it.differences.into()),
                it.release.objects.warnings.clone(),
            ),
            Err(error) => (Err(error.problem().clone()), Vec::new()),
        };
        let digest = release.digest().to_owned();
        self.reporter
            .compared(Differences { digest, found }, warnings);
        Event::Compared { took }
    }
}
