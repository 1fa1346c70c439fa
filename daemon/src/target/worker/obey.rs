//! What a target does for each directive.

use std::time::Instant;

use lockstep_sync::{Error, ErrorClass, Policy, Reason, Record, Removal, Report};

use super::{Worker, plans::arrival, policy_for, unless_overruled};
use crate::{
    board::Problem,
    plans::{Ending, Moment},
    release::Release,
    target::{Directive, Orders, Restoration, inquest, journal::Attempt},
};

/// What came of a directive.
pub(super) enum Obeyed {
    /// There was nothing to do, or it was cut short.
    Nothing,
    Tried(Attempt),
    /// The set has left the cluster.
    Left,
}

impl Worker<'_> {
    /// Waits for a turn on the cluster, unless the orders need none or are overruled meanwhile.
    pub(super) async fn obey_in_turn(&mut self, orders: &Orders) -> Obeyed {
        let objects = match &orders.directive {
            Directive::Wait | Directive::Stay => return Obeyed::Nothing,
            Directive::Run(release) => release.product.built.objects.len(),
            Directive::Restore(_) | Directive::Leave { .. } => self.target.health().total,
        };
        let queued = self.site.context.metrics.queued("sync");
        let cancel = self.site.context.shutdown.child_token();
        let turn = cancel.run_until_cancelled(self.site.engine.turn(objects));
        let Some(turn) = unless_overruled(turn, &cancel, self.orders, orders).await else {
            self.again = true;
            return Obeyed::Nothing;
        };
        drop(queued);
        turn.spend(Box::pin(self.obey(orders))).await
    }

    async fn obey(&mut self, orders: &Orders) -> Obeyed {
        let attempt = match &orders.directive {
            Directive::Wait | Directive::Stay => None,
            Directive::Run(release) => self.advance(release, orders).await,
            Directive::Restore(restoration) => self.restore(restoration, orders).await,
            Directive::Leave { removal, deleted } => {
                return self.leave(*removal, *deleted, orders).await;
            }
        };
        attempt.map_or(Obeyed::Nothing, Obeyed::Tried)
    }

    /// Applies the wanted release, which ends any rollback of it.
    async fn advance(&mut self, release: &Release, orders: &Orders) -> Option<Attempt> {
        let pardon = |record: &mut Record| {
            record
                .rejections
                .retain(|held| held.input_digest != release.digest());
        };
        if let Err(error) = self.target.update_record(pardon).await {
            return Some(self.stumble(release.digest(), (&error).into()));
        }
        self.sync(release, orders).await
    }

    /// Applies an earlier release.
    async fn restore(
        &mut self,
        Restoration { release, rejection }: &Restoration,
        orders: &Orders,
    ) -> Option<Attempt> {
        if let Some(rejection) = rejection {
            if !self.target.record().rejections.contains(rejection) {
                self.journal.rolling_back(&rejection.release, release.id());
            }
            if let Err(error) = self
                .target
                .update_record(|record| record.reject(rejection))
                .await
            {
                return Some(self.stumble(release.digest(), (&error).into()));
            }
            // The failure is about to disappear, and from then on only this note keeps the set
            // from ordering the bad release again.
            self.journal.recorded(self.target.record());
        }
        let (workshop, cancel) = (
            self.site.workshop(&orders.secrets),
            self.site.context.shutdown.child_token(),
        );
        let rebuild = cancel.run_until_cancelled(Box::pin(release.rebuild(&workshop)));
        match unless_overruled(rebuild, &cancel, self.orders, orders).await {
            Some(Ok(product)) => {
                self.sync(
                    &Release {
                        id: release.id().to_owned(),
                        product,
                    },
                    orders,
                )
                .await
            }
            Some(Err(unbuilt)) => Some(self.stumble(release.digest(), unbuilt.problem)),
            None => {
                self.again = true;
                None
            }
        }
    }

    /// A failure on the way to a release, for which that release is not to blame.
    fn stumble(&mut self, digest: &str, problem: Problem) -> Attempt {
        self.retry.failed();
        Attempt::failed(digest, problem, false)
    }

    async fn sync(&mut self, release: &Release, orders: &Orders) -> Option<Attempt> {
        let _queued = self.site.context.metrics.queued("sync");
        self.journal.applying(release);
        let product = &release.product;
        match self.prepare(product, orders).await {
            Ending::Succeeded => self.stock.add(product),
            Ending::Failed(why) | Ending::TimedOut(why) => {
                return Some(Attempt::failed(
                    release.digest(),
                    Problem::new("PlanFailed", why),
                    true,
                ));
            }
            Ending::Interrupted => return None,
        }
        let after = Moment::After(arrival(self.target.record(), release.digest(), orders));
        self.target.set_policy(Policy {
            probation: product.repertoire.has_any(after),
            ..policy_for(Some(product), orders)
        });
        let desired = release.desired(&self.site.sealer());
        let (started, cancel) = (Instant::now(), self.site.context.shutdown.child_token());
        let sync = self.target.sync(&desired, &cancel);
        let mut report = unless_overruled(sync, &cancel, self.orders, orders).await;
        inquest::explain_wait(&mut report, &self.target, &release.product.built).await;
        self.journal
            .acted(&report, Some(release), started.elapsed());
        self.stock.trim(self.target.record());
        self.again |= cancel.is_cancelled();
        (!cancel.is_cancelled()).then(|| self.conclude(&report, Some(release), orders))
    }

    async fn leave(&mut self, mut removal: Removal, deleted: bool, orders: &Orders) -> Obeyed {
        let mut product = None;
        if deleted {
            match self.clean_up(removal, orders).await {
                (Ending::Succeeded, last) => product = last.filter(|_| removal != Removal::Orphan),
                (Ending::Interrupted, _) => return Obeyed::Nothing,
                // It may have been the last backup. This way nothing is lost, and nothing is stuck.
                (Ending::Failed(why) | Ending::TimedOut(why), _) => {
                    self.journal.cleanup_failed(&why);
                    removal = Removal::Orphan;
                }
            }
        }
        self.target
            .set_policy(policy_for(self.stock.newest(self.target.record()), orders));
        let (started, cancel) = (Instant::now(), self.site.context.shutdown.child_token());
        let report = unless_overruled(
            self.target.remove(removal, &cancel),
            &cancel,
            self.orders,
            orders,
        )
        .await;
        self.journal.acted(&report, None, started.elapsed());
        self.again |= cancel.is_cancelled();
        if !report.complete {
            return Obeyed::Tried(self.conclude(&report, None, orders));
        }
        if let Some(product) = product {
            self.take_leave(&product, orders).await;
        }
        Obeyed::Left
    }

    /// Schedules another try if one can help.
    fn conclude(&mut self, report: &Report, release: Option<&Release>, orders: &Orders) -> Attempt {
        let is_unreadable = |error: &Error| {
            matches!(
                error.reason(),
                Reason::InventoryDamaged | Reason::InventoryTooNew
            )
        };
        self.unreadable = report.errors.iter().any(is_unreadable);
        match report.error_class() {
            None | Some(ErrorClass::Permanent) => self.retry.reset(),
            Some(ErrorClass::Transient | ErrorClass::Unreachable) => self.retry.failed(),
        }
        Attempt::new(report, release, self.is_overdue(orders))
    }

    /// Whether these orders have stood for longer than the set's timeout.
    pub(super) fn is_overdue(&self, orders: &Orders) -> bool {
        self.obeyed
            .as_ref()
            .is_some_and(|(_, since)| since.elapsed() >= orders.policy.timeout)
    }
}
