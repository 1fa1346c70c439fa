//! Takes a set off a cluster.

use ahash::HashSet;
use tokio_util::sync::CancellationToken;

use super::Target;
use crate::{Report, client::Priority, execute::Run, plan::Occasion};

/// How a set leaves a cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    /// The members stay, and lose the set's label.
    Orphan,
    /// The set was deleted on purpose. Its members go, but for the kinds that need approval.
    DeleteSet,
    /// The set no longer selects the cluster, which may be a slip. Its members go once approved.
    LeaveCluster,
}

impl Target {
    /// Takes the set off the cluster. The inventory goes last, once nothing is left in it.
    pub async fn remove(&mut self, removal: Removal, cancel: &CancellationToken) -> Report {
        let mut report = Box::pin(self.remove_once(removal, cancel)).await;
        if self.recover(&mut report).await {
            report = report.followed_by(Box::pin(self.remove_once(removal, cancel)).await);
        }
        report
    }

    async fn remove_once(&mut self, removal: Removal, cancel: &CancellationToken) -> Report {
        if let Err(error) = self.refresh_view().await {
            return Report::failed(error);
        }
        self.neighbours.mark_unchanged();
        let mut run = self.run(Priority::Normal, cancel);
        let occasion = Occasion::Removal(removal);
        let prunes = run.plan_prunes(&HashSet::default(), occasion).await;
        prunes.refusals().for_each(|refusal| run.fail(refusal));
        if run.report.errors.is_empty() && !cancel.is_cancelled() {
            run.prune(prunes, occasion).await;
            run.inventory
                .edit_record(|record| record.hold.clone_from(&run.report.hold));
        }
        let emptied = run.inventory.entries().is_empty() && !cancel.is_cancelled();
        let complete = emptied && run.delete_inventory().await;
        let Run {
            report, departing, ..
        } = run;
        self.attention.waits_for_others = !report.waiting.is_empty();
        self.departing.extend(departing);
        self.reassess_all();
        self.conclude(report, complete, Priority::Normal).await
    }
}
