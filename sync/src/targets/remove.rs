//! Takes a set off a cluster.

use ahash::HashSet;
use tokio_util::sync::CancellationToken;

use super::Target;
use crate::{
    RemovalMode, Report, Result,
    client::Priority,
    execute::Run,
    plan::{Prune, PruneCause, Prunes},
};

impl Target {
    /// Takes the set off the cluster. The inventory goes last, once nothing is left in it.
    pub async fn remove(&mut self, mut removal: RemovalMode, cancel: &CancellationToken) -> Report {
        if self.policy.temporary_namespace && removal != RemovalMode::Orphan {
            match Box::pin(self.delete_temporary_namespaces()).await {
                Ok(true) => removal = RemovalMode::Orphan,
                Ok(false) => {}
                Err(error) => return Report::failed(error),
            }
        }
        let mut report = Box::pin(self.remove_once(removal, cancel)).await;
        if self.recover(&mut report).await {
            report = report.followed_by(Box::pin(self.remove_once(removal, cancel)).await);
        }
        report
    }

    /// Finds out whether another set takes the members over, which the record then says. While that
    /// is open, nothing can be deleted, and this returns the report of a removal that has to wait.
    pub async fn await_heirs(
        &mut self,
        removal: RemovalMode,
        cancel: &CancellationToken,
    ) -> Option<Report> {
        match self.plan_removal(removal, cancel).await {
            Ok(prunes) if !prunes.may_have_heir() => None,
            Ok(prunes) => Some(Box::pin(self.carry_out_removal(prunes, removal, cancel)).await),
            Err(error) => Some(Report::failed(error)),
        }
    }

    async fn remove_once(&mut self, removal: RemovalMode, cancel: &CancellationToken) -> Report {
        match self.plan_removal(removal, cancel).await {
            Ok(prunes) => self.carry_out_removal(prunes, removal, cancel).await,
            Err(error) => Report::failed(error),
        }
    }

    async fn plan_removal(
        &mut self,
        removal: RemovalMode,
        cancel: &CancellationToken,
    ) -> Result<Prunes> {
        self.refresh_view().await?;
        self.claims.mark_unchanged();
        let mut run = self.run(Priority::Normal, cancel);
        let (declared, cause) = (HashSet::default(), PruneCause::Removal(removal));
        let prunes = Box::pin(run.plan_prunes(&declared, cause)).await;
        let prunes = Box::pin(run.after_catch_up(prunes, &declared, cause)).await;
        // One shared object does not make another set the heir.
        if 2 * prunes.keeps().filter(|it| it.is_handover()).count() > prunes.steps.len() {
            self.inventory.edit_record(|it| it.handed_over = true);
        }
        Ok(prunes)
    }

    async fn carry_out_removal(
        &mut self,
        prunes: Prunes,
        removal: RemovalMode,
        cancel: &CancellationToken,
    ) -> Report {
        let (cause, may_have_heir) = (PruneCause::Removal(removal), prunes.may_have_heir());
        let mut run = self.run(Priority::Normal, cancel);
        prunes.refusals().for_each(|refusal| run.fail(refusal));
        if run.report.errors.is_empty() && !cancel.is_cancelled() {
            if prunes.steps.iter().any(Prune::acts) {
                run.inventory.edit_record(|record| record.removing = true);
            }
            run.prune(prunes, cause).await;
            run.inventory
                .edit_record(|record| record.hold.clone_from(&run.report.hold));
        }
        let emptied = run.inventory.entries().is_empty() && !cancel.is_cancelled();
        let complete = emptied && run.delete_inventory().await;
        let Run {
            report,
            terminating,
            ..
        } = run;
        self.pending.waits_for_others = may_have_heir || !report.waiting.is_empty();
        self.terminating.extend(terminating);
        self.reassess_all();
        self.save_and_report(report, complete, Priority::Normal)
            .await
    }
}
