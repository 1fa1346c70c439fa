//! Plans, previews and syncs a release.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Target, settled::Coverage};
use crate::{
    ChangeSet, Desired, Error, ObjectKey, Prediction, Preview, Progress, Reason, Report,
    client::Priority, cluster::discovery::Served, execute::Run,
};

/// How long a sync waits for another set's build before it calls an object a conflict.
const SIBLING_TIMEOUT: Duration = Duration::from_secs(3);
/// Discovery cannot be watched, and the set's account need not be allowed to watch CRDs.
const KIND_POLL_INTERVAL: Duration = Duration::from_secs(1);

impl Target {
    /// What a sync would do, as far as can be told without dry runs.
    pub async fn plan(&mut self, desired: &Desired) -> ChangeSet {
        if let Err(error) = self.refresh_view().await {
            return ChangeSet::refused(vec![error]);
        }
        let applied = self.record().has_applied(&desired.release.input_digest);
        Box::pin(
            self.run(Priority::Normal, &CancellationToken::new())
                .plan(desired, applied),
        )
        .await
    }

    /// What a sync would do, by the server's dry runs.
    pub async fn preview(&mut self, desired: &Desired) -> Preview {
        let (report, predictions) = self.preview_with(desired, &|whole| whole).await;
        Preview {
            report,
            predictions,
        }
    }

    /// The report alone, which takes little memory.
    pub async fn dry_run(&mut self, desired: &Desired) -> Report {
        self.preview_with(desired, &drop).await.0
    }

    /// The report, and what `reduce` makes of each prediction.
    pub(crate) async fn preview_with<T>(
        &mut self,
        desired: &Desired,
        reduce: &(dyn Fn(Prediction) -> T + Sync),
    ) -> (Report, Vec<T>) {
        let inherited = self.inherit(desired);
        let changes = self.plan(desired).await;
        let run = self.run(Priority::Normal, &CancellationToken::new());
        let preview = Box::pin(run.preview(changes, reduce)).await;
        self.disinherit(&inherited);
        preview
    }

    /// Makes the cluster equal to `desired`. When nothing differs, it makes no request.
    ///
    /// Once `cancel` fires, it finishes the writes in flight, records them, and starts no more.
    pub async fn sync(&mut self, desired: &Desired, cancel: &CancellationToken) -> Report {
        let mut report = Report::default();
        loop {
            let mut pass = Box::pin(self.sync_once(desired, cancel)).await;
            if self.recover(&mut pass).await || lost_race_for_crd(&pass, desired) {
                pass = pass.followed_by(Box::pin(self.sync_once(desired, cancel)).await);
            }
            let brought_kind = Box::pin(self.await_kind(&pass, cancel)).await;
            report = report.followed_by(pass);
            if !brought_kind {
                return report;
            }
        }
    }

    /// After a pass that wrote something and lacked nothing but kinds: waits for an operator to
    /// define one of them, and tells whether it did.
    async fn await_kind(&self, pass: &Report, cancel: &CancellationToken) -> bool {
        let missing = pass.errors.iter().map(|error| {
            let key = error
                .object()
                .filter(|_| error.reason() == Reason::UnknownKind)?;
            self.view
                .kinds
                .lacks(&key.kind)
                .map(|version| (key, version))
        });
        let mut missing = missing.collect::<Option<Vec<_>>>().unwrap_or_default();
        missing.sort_by_key(|(key, _)| &key.kind);
        missing.dedup_by_key(|(key, _)| &key.kind);
        if missing.is_empty() || !self.policy.wait || pass.changes().next().is_none() {
            return false;
        }
        let defined = async {
            loop {
                for (key, version) in &missing {
                    self.progress
                        .iter()
                        .for_each(|hook| hook(Progress::Awaiting(key)));
                    let served = self
                        .view
                        .cluster
                        .discovery()
                        .locate(&key.kind, version, true)
                        .await;
                    if !matches!(served, Served::Nowhere) {
                        return;
                    }
                }
                sleep(KIND_POLL_INTERVAL).await;
            }
        };
        let defined = cancel.run_until_cancelled(timeout(self.policy.timeout, defined));
        matches!(defined.await, Some(Ok(())))
    }

    async fn sync_once(&mut self, desired: &Desired, cancel: &CancellationToken) -> Report {
        self.claims.mark_unchanged();
        let inherited = self.inherit(desired);
        // Planning only reads, so it can be dropped at any point.
        let Some(mut changes) = cancel
            .run_until_cancelled(self.plan_with_siblings(desired))
            .await
        else {
            self.disinherit(&inherited);
            return Report::default();
        };
        let leaves_crds = !changes.left.is_empty();
        let coverage = Coverage::of(&changes, desired);
        let wanted = self.wanted_from_others(&changes);
        let checks = self.begin_drift_checks(&mut changes);
        self.inventory
            .edit_record(|record| record.conceal(&desired.concealed));
        let mut run = self.run(Priority::Normal, cancel);
        let complete = run.execute(changes, desired).await;
        let Run {
            mut report,
            terminating,
            awaits_health,
            ..
        } = run;
        self.pending.waits_for_others =
            leaves_crds || !report.waiting.is_empty() || report.errors.iter().any(is_conflict);
        if !complete && !self.record().is_current(&desired.release.input_digest) {
            self.disinherit(&inherited);
        }
        (self.terminating, self.pending.waits_for_health) = (terminating, awaits_health);
        self.end_drift_checks(checks, &mut report);
        self.take_stock(desired, coverage, complete && report.errors.is_empty());
        if self.inventory.uid().is_some() || complete {
            self.record_rules();
        }
        let healthy = !self.policy.awaits_plans && self.health().is_ready();
        self.inventory.edit_record(|record| {
            if complete {
                record.finish(&desired.release, healthy, Timestamp::now());
                record
                    .concealed
                    .retain(|mark| desired.concealed.binary_search(mark).is_ok());
            }
            record.wanted = if complete { Vec::new() } else { wanted };
            if complete || report.hold.is_some() {
                record.hold.clone_from(&report.hold);
            }
        });
        self.save_and_report(report, complete, Priority::Normal)
            .await
    }

    /// For a release that is refused before its sync because others own some of its objects: tells
    /// their daemons, and has [`Self::changed`] return when they may have let go.
    pub async fn await_owners(&mut self, desired: &Desired) -> crate::Result<()> {
        self.pending.waits_for_others = true;
        let changes = self.plan(desired).await;
        let wanted = self.wanted_from_others(&changes);
        self.update_record(|it| it.wanted.clone_from(&wanted)).await
    }

    /// The declared objects that a set of another daemon may own.
    fn wanted_from_others(&self, changes: &ChangeSet) -> Vec<ObjectKey> {
        let (claims, own) = (self.claims.borrow().clone(), self.inventory.label());
        let foreign = changes
            .owners()
            .filter(|(_, owner)| *owner != &**own && claims.labelled(owner).is_none());
        let mut wanted: Vec<_> = foreign.map(|(key, _)| key.clone()).collect();
        if !wanted.is_empty() && self.neighbours.foreign_set().is_none() {
            wanted.clear();
        }
        wanted
    }

    /// An object that moves here is a conflict only until its old set has built the same commit.
    async fn plan_with_siblings(&mut self, desired: &Desired) -> ChangeSet {
        if let Some(changes) = Box::pin(self.plan_edits(desired)).await {
            return changes;
        }
        let changes = self.plan(desired).await;
        if !changes.errors().any(is_conflict) {
            return changes;
        }
        let label = self.inventory.label();
        let caught_up = self
            .claims
            .wait_for(|claims| claims.on_other_revision(label).next().is_none());
        if timeout(SIBLING_TIMEOUT, caught_up).await.is_err() {
            return changes;
        }
        self.plan(desired).await
    }
}

/// Two sets that begin at once both find a shared CRD missing, and only one can create it.
fn lost_race_for_crd(pass: &Report, desired: &Desired) -> bool {
    let mut conflicts = pass.errors.iter().filter(|it| is_conflict(it));
    conflicts.any(|it| {
        it.object()
            .is_some_and(|key| desired.shared_crds.contains(key))
    })
}

fn is_conflict(error: &Error) -> bool {
    error.reason() == Reason::OwnershipConflict
}
