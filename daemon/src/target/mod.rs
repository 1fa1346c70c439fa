//! One set on one cluster: a task that carries out the set's orders and says what it sees.
//!
//! The task decides nothing about the fleet. It may be stuck on a frozen cluster for a long time,
//! so the set never waits for it: orders go in and observations come out through shared cells.

mod inquest;
mod journal;
mod observed;
mod orders;
mod stock;
mod vigil;
mod worker;

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures::FutureExt;
use lockstep_sync::{Cluster, Contact, SetId};
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

pub use observed::{Failure, Fitness, Observed, Standing};
pub use orders::{Directive, Orders, Restoration};

use self::journal::Journal;
use crate::{
    api::Key,
    backoff::Backoff,
    board::Problem,
    fleet::{Context, Vacancy},
    release::{Sealer, Workshop},
    specs::Specs,
};

/// Which target it is.
#[derive(Debug, Clone)]
pub struct Site {
    /// The daemon's shared parts.
    pub context: Arc<Context>,
    /// The set.
    pub set: Key,
    /// The TargetCluster.
    pub cluster: Key,
    /// The engine's handle on that cluster.
    pub engine: Cluster,
}

impl Site {
    /// The set as the engine names it.
    pub fn set_id(&self) -> SetId {
        SetId::new(&self.set.namespace, &self.set.name)
    }

    /// Seals and opens this target's blueprints.
    pub fn sealer(&self) -> Sealer {
        self.context.key.sealer(&self.set, &self.cluster)
    }

    /// Builds this target's blueprints.
    pub fn workshop(&self, secrets: &Arc<Specs>) -> Workshop {
        Workshop {
            context: self.context.clone(),
            set: self.set.clone(),
            secrets: secrets.clone(),
            cluster: self.engine.clone(),
        }
    }
}

/// A target's task. Dropping it ends the task and its share in the cluster's watches.
#[derive(Debug)]
pub struct TargetTask {
    orders: watch::Sender<Orders>,
    observed: watch::Receiver<Arc<Observed>>,
    task: AbortOnDropHandle<()>,
}

impl TargetTask {
    /// Starts the task, which tells `news` whenever it has observed something.
    pub fn spawn(site: Site, orders: Orders, vacancy: Option<Vacancy>, news: Arc<Notify>) -> Self {
        let orders = watch::Sender::new(orders);
        let (journal, observed) = Journal::new(site.clone(), news);
        let receiver = orders.subscribe();
        let task = tokio::spawn(async move {
            tokio::select! {
                () = supervise(&site, &receiver, vacancy, &journal) => {}
                () = relay_contact(&site, &journal) => {}
            }
        });
        Self {
            orders,
            observed,
            task: AbortOnDropHandle::new(task),
        }
    }

    /// Replaces the orders. Work that the new ones make pointless is cut short.
    pub fn order(&self, orders: Orders) {
        self.orders.send_if_modified(|current| {
            let differs = *current != orders;
            *current = orders;
            differs
        });
    }

    /// What the task last saw. It is the same `Arc` until there is news.
    pub fn observed(&self) -> Arc<Observed> {
        self.observed.borrow().clone()
    }

    /// Waits for the task to end, as it does after the context's shutdown.
    pub async fn finished(self) {
        self.task.await.ok();
    }
}

/// Runs the worker, and starts it afresh after a panic, which so fails this target alone.
async fn supervise(
    site: &Site,
    orders: &watch::Receiver<Orders>,
    mut vacancy: Option<Vacancy>,
    journal: &Journal,
) {
    let mut backoff = Backoff::default();
    while AssertUnwindSafe(Box::pin(worker::run(
        site,
        orders.clone(),
        vacancy.take(),
        journal,
    )))
    .catch_unwind()
    .await
    .is_err()
    {
        journal.broken(Problem::new(
            "InternalError",
            "the target's task panicked; see the daemon's log",
        ));
        backoff.failed();
        if site
            .context
            .shutdown
            .run_until_cancelled(backoff.due())
            .await
            .is_none()
        {
            return;
        }
    }
}

/// Reports a lost cluster at once, even while the worker still waits for one of its answers.
async fn relay_contact(site: &Site, journal: &Journal) {
    let mut contact = site.engine.contact();
    loop {
        journal.unreachable(match &*contact.borrow_and_update() {
            Contact::Down { error } => Some(error.into()),
            Contact::Unknown | Contact::Up { .. } => None,
        });
        if contact.changed().await.is_err() {
            return std::future::pending().await;
        }
    }
}
