//! Carries out a target's orders with the engine.

mod obey;
mod plans;

use std::{sync::Arc, time::Instant};

use jiff::Timestamp;
use lockstep_sync::{Change, Contact, Policy, Record, Target};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::obey::Obeyed;
use super::{
    Directive, Fitness, Orders, Site,
    inquest::Inquest,
    journal::{Attempt, Journal},
    stock::Stock,
    vigil::{self, Vigil},
};
use crate::{
    backoff::{self, Backoff},
    fleet::Vacancy,
    release::Product,
};

/// Works until the shutdown. A target that has left its cluster rests until it is wanted again.
pub(super) async fn run(
    site: &Site,
    mut orders: watch::Receiver<Orders>,
    mut vacancy: Option<Vacancy>,
    journal: &Journal,
) {
    let shutdown = &site.context.shutdown;
    while let Some(target) = shutdown
        .run_until_cancelled(Box::pin(open(site, &mut orders, vacancy.take(), journal)))
        .await
    {
        journal.opened();
        Worker::new(site, &mut orders, journal, target).work().await;
        let wanted = orders.wait_for(|orders| !matches!(orders.directive, Directive::Leave { .. }));
        shutdown
            .run_until_cancelled(async { drop(wanted.await) })
            .await;
    }
}

/// Reads the inventory, for as long as it takes, unless there is known to be none.
async fn open(
    site: &Site,
    orders: &mut watch::Receiver<Orders>,
    vacancy: Option<Vacancy>,
    journal: &Journal,
) -> Box<Target> {
    if let Some(vacancy) = vacancy
        && vacancy.is_certain().await
    {
        let policy = Policy::clone(&orders.borrow_and_update().policy);
        return Box::new(Target::vacant(&site.engine, site.set_id(), policy));
    }
    let (mut contact, mut retry) = (site.engine.contact(), Backoff::default());
    loop {
        let turn = site.engine.turn(1).await;
        let policy = Policy::clone(&orders.borrow_and_update().policy);
        match turn
            .spend(Box::pin(Target::open(&site.engine, site.set_id(), policy)))
            .await
        {
            Ok(target) => return Box::new(target),
            Err(error) => journal.broken((&error).into()),
        }
        retry.failed();
        tokio::select! {
            () = retry.due() => {}
            Ok(()) = orders.changed() => {}
            Ok(()) = contact.changed() => {}
        }
    }
}

struct Worker<'a> {
    site: &'a Site,
    orders: &'a mut watch::Receiver<Orders>,
    journal: &'a Journal,
    /// Boxed, or the task would keep room for each place that it has moved through.
    target: Box<Target>,
    contact: watch::Receiver<Contact>,
    stock: Stock,
    vigil: Vigil,
    inquest: Inquest,
    /// The orders that were last carried out, and since when they have stood.
    obeyed: Option<(Orders, Instant)>,
    /// Whether they are to be carried out once more.
    again: bool,
    drifted: bool,
    /// Whether the inventory was last found damaged or too new, so that what we hold of it is void.
    unreadable: bool,
    retry: Backoff,
    /// Retries of repairs and of notes in the inventory.
    upkeep: Backoff,
}

impl<'a> Worker<'a> {
    fn new(
        site: &'a Site,
        orders: &'a mut watch::Receiver<Orders>,
        journal: &'a Journal,
        target: Box<Target>,
    ) -> Self {
        Self {
            site,
            orders,
            journal,
            target,
            contact: site.engine.contact(),
            stock: Stock::default(),
            vigil: Vigil::default(),
            inquest: Inquest::default(),
            obeyed: None,
            again: false,
            // Anything may have happened while nobody watched.
            drifted: true,
            unreadable: false,
            retry: Backoff::default(),
            upkeep: Backoff::default(),
        }
    }

    /// Returns on shutdown, or once the target has left the cluster.
    ///
    /// Each step is boxed, so that a resting target does not hold the memory of the largest.
    async fn work(&mut self) {
        let orders = self.orders.borrow().clone();
        let fitness = Box::pin(self.assess(&orders, false)).await;
        self.look(fitness, None);
        while !self.site.context.shutdown.is_cancelled() {
            let orders = self.orders.borrow_and_update().clone();
            let down = matches!(*self.contact.borrow_and_update(), Contact::Down { .. });
            let may_write = !orders.paused && !down;
            let trigger_waited = self.trigger_must_wait(&orders);
            let mut attempt = None;
            if may_write {
                if Box::pin(self.obey_trigger(&orders)).await {
                    continue;
                }
                if Box::pin(self.take_if_due(&orders)).await {
                    match Box::pin(self.obey_in_turn(&orders)).await {
                        Obeyed::Nothing => {}
                        Obeyed::Tried(tried) => attempt = Some(tried),
                        Obeyed::Left => return self.journal.left(),
                    }
                }
                Box::pin(self.repair(&orders)).await;
            }
            let fitness = Box::pin(self.assess(&orders, may_write)).await;
            let deadline = match fitness {
                Some(Fitness::Settling { deadline, .. }) => Some(deadline),
                _ => None,
            };
            self.look(fitness, attempt);
            if !trigger_waited || self.trigger_must_wait(&orders) {
                self.rest(deadline).await;
            }
        }
    }

    /// Judges the current release, and where it may, runs what follows it and notes the verdict.
    async fn assess(&mut self, orders: &Orders, may_write: bool) -> Option<Fitness> {
        let current = self.target.record().current();
        let mut fitness = self
            .vigil
            .judge(current, &self.target.health(), Timestamp::now())?;
        let down = matches!(*self.contact.borrow(), Contact::Down { .. });
        if let Some(product) = self.stock.newest(self.target.record()).filter(|_| !down) {
            self.inquest
                .explain(&mut fitness, &self.target, &product.built)
                .await;
        }
        let fitness = self.prove(fitness, orders, may_write).await;
        if may_write {
            self.record(&fitness, orders).await;
        }
        Some(fitness)
    }

    fn look(&self, fitness: Option<Fitness>, attempt: Option<Attempt>) {
        let running = self.stock.newest(self.target.record());
        self.journal.look(
            &self.target,
            running.map(|product| &*product.built),
            fitness,
            attempt,
        );
    }

    /// Waits for something to do.
    async fn rest(&mut self, deadline: Option<Timestamp>) {
        tokio::select! {
            () = self.site.context.shutdown.cancelled() => {}
            Ok(()) = self.orders.changed() => {}
            Ok(()) = self.contact.changed() => (self.again, self.drifted) = (true, true),
            change = self.target.changed() => match change {
                Change::Health => {}
                Change::Drift => self.drifted = true,
                Change::Prune => self.again = true,
            },
            () = self.stock.changed(self.site) => self.drifted = true,
            () = self.retry.due() => self.again = true,
            () = self.upkeep.due() => self.drifted = true,
            () = backoff::until(deadline) => {}
        }
    }

    /// Whether `orders` ask for work. If so, they count as obeyed from here on.
    async fn take_if_due(&mut self, orders: &Orders) -> bool {
        if self
            .obeyed
            .as_ref()
            .is_some_and(|(obeyed, _)| obeyed.cover(orders))
        {
            return std::mem::take(&mut self.again);
        }
        let before = self.obeyed.replace((orders.clone(), Instant::now()));
        if before.is_some_and(|(before, _)| before.sync_request != orders.sync_request) {
            // A plan that failed is tried again only when a person asks.
            let forget = |record: &mut Record| {
                record
                    .plan_runs
                    .retain(|run| run.manual || run.failure.is_none());
            };
            if self.target.update_record(forget).await.is_err() {
                self.upkeep.failed();
            }
        }
        (self.again, self.drifted) = (false, true);
        self.retry.reset();
        true
    }

    /// Undoes what others changed, against the release that the cluster runs.
    async fn repair(&mut self, orders: &Orders) {
        match orders.directive {
            _ if self.unreadable => return,
            Directive::Leave { .. } => return,
            Directive::Wait if self.stock.newest(self.target.record()).is_none() => return,
            _ => self
                .stock
                .replenish(self.target.record(), self.site, &orders.secrets),
        }
        let at_hand = self.stock.newest(self.target.record());
        if (at_hand.is_none() && self.stock.is_rebuilding()) || !std::mem::take(&mut self.drifted) {
            return;
        }
        self.target.set_policy(policy_for(at_hand, orders));
        let (started, cancel) = (Instant::now(), self.site.context.shutdown.child_token());
        let objects = self.stock.objects();
        let report = unless_overruled(
            self.target.repair(&objects, &cancel),
            &cancel,
            self.orders,
            orders,
        )
        .await;
        self.journal.acted(&report, None, started.elapsed());
        self.journal
            .repaired(&report, at_hand.map(|product| &*product.built));
        self.drifted |= cancel.is_cancelled();
        if report.errors.is_empty() {
            self.upkeep.reset();
        } else {
            self.upkeep.failed();
        }
    }

    /// Notes in the inventory that the release became healthy, or failed.
    async fn record(&mut self, fitness: &Fitness, orders: &Orders) {
        let judged = self
            .target
            .record()
            .current()
            .map(|current| current.started_at);
        let written = self.target.update_record(|record| {
            // After a conflict, the newest release may be someone else's.
            if let Some(current) = record
                .releases
                .first_mut()
                .filter(|current| Some(current.started_at) == judged)
            {
                vigil::amend(current, fitness, orders.soaks);
            }
        });
        if written.await.is_err() {
            self.upkeep.failed();
        }
    }
}

/// The policy for the objects of `product`, which keep the default namespace they were built for.
fn policy_for(product: Option<&Arc<Product>>, orders: &Orders) -> Policy {
    let mut policy = Policy::clone(&orders.policy);
    if let Some(product) = product {
        policy.namespace.clone_from(&product.built.namespace);
    }
    policy
}

/// Awaits `work`, and cancels it when new orders make it pointless or forbid it.
async fn unless_overruled<T>(
    work: impl Future<Output = T>,
    cancel: &CancellationToken,
    orders: &watch::Receiver<Orders>,
    begun_for: &Orders,
) -> T {
    unless(|newer| newer.overrule(begun_for), work, cancel, orders).await
}

/// Awaits `work`, and cancels it when `overrules` says so of the orders. Cancelled work still
/// finishes the writes that it has in flight.
async fn unless<T>(
    overrules: impl FnMut(&Orders) -> bool,
    work: impl Future<Output = T>,
    cancel: &CancellationToken,
    orders: &watch::Receiver<Orders>,
) -> T {
    let (mut work, mut orders) = (std::pin::pin!(work), orders.clone());
    tokio::select! {
        biased;
        () = async { drop(orders.wait_for(overrules).await) } => cancel.cancel(),
        done = &mut work => return done,
    }
    work.await
}
