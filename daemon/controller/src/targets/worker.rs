//! A target's loop: ask for the next action, carry it out, and fold in what came of it.

use std::{sync::Arc, time::Duration};

use backon::BackoffBuilder as _;
use futures::future::{OptionFuture, join3};
use lockstep_api::DataStore;
use lockstep_decide::targets::{Action, Event, Goal, Interruption, Orders, PendingWork};
use lockstep_model::{RETRY_DELAYS, Record};
use lockstep_release::{Deployer, set_id, sync_problem};
use lockstep_sync::Contact;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use super::{
    executor::{ActionContext, Executor},
    release::{Release, TargetReleaseBuilder},
    reporter::TargetReporter,
};
use crate::cluster::NoInventoryCheck;

/// What a set hands to one of its targets.
#[derive(Debug, Clone)]
pub struct OrdersWithData {
    /// What it asks of it.
    pub orders: Arc<Orders<Release>>,
    /// The Secrets that an earlier release may need to be built again.
    pub data: Arc<DataStore>,
}

/// What is known of a target's inventory before it is read.
#[derive(Debug, Default)]
pub struct Foreknowledge {
    /// Tells whether there is none.
    pub absence: Option<NoInventoryCheck>,
    /// The record that an earlier task had. A rebuilt cluster comes with other credentials, and so
    /// gets a new task.
    pub record: Option<Arc<Record>>,
}

#[derive(Clone)]
pub(super) struct Worker<'a> {
    pub(super) builder: &'a TargetReleaseBuilder,
    pub(super) reporter: &'a TargetReporter,
    pub(super) shutdown: &'a CancellationToken,
    pub(super) inbox: watch::Receiver<OrdersWithData>,
}

impl Worker<'_> {
    /// Works until the shutdown. A target that has left its cluster rests until it is wanted again.
    ///
    /// Each step is boxed, so that a resting target does not hold the memory of the largest.
    pub(super) async fn run(mut self, mut known: Foreknowledge) {
        let shutdown = self.shutdown;
        while let Some(mut deployer) = shutdown
            .run_until_cancelled(Box::pin(self.open(std::mem::take(&mut known))))
            .await
        {
            deployer.target_mut().watch_inventory();
            self.reporter.opened();
            self.work(Executor::new(deployer, self.builder, self.reporter))
                .await;
            let wanted = self
                .inbox
                .wait_for(|it| !matches!(it.orders.goal, Goal::Leave { .. }));
            shutdown
                .run_until_cancelled(async { drop(wanted.await) })
                .await;
        }
    }

    /// Returns on shutdown, or once the target has left the cluster.
    async fn work(&mut self, mut executor: Executor<'_>) {
        let (start, mut contact) = (Instant::now(), self.builder.client().contact());
        let mut work =
            PendingWork::new(self.orders(), is_reachable(&mut contact), fastrand::u64(..));
        while !self.shutdown.is_cancelled() {
            let event = match work.next_action(&executor.facts(), start.elapsed()) {
                Action::Wait { until } => {
                    let timeout = until.map(|until| until.saturating_sub(start.elapsed()));
                    self.wait(&mut executor, &mut contact, timeout).await
                }
                action => {
                    let overdue_at = work.overdue_at().and_then(|at| start.checked_add(at));
                    Box::pin(self.carry_out(&mut executor, &action, &work, overdue_at)).await
                }
            };
            let Some(event) = event else { return };
            for event in [event].into_iter().chain(self.missed_events(&mut contact)) {
                work.fold(event, start.elapsed());
            }
        }
    }

    /// Waits for something to happen. There is no event on shutdown.
    async fn wait(
        &mut self,
        executor: &mut Executor<'_>,
        contact: &mut watch::Receiver<Contact>,
        timeout: Option<Duration>,
    ) -> Option<Event<Release>> {
        Some(tokio::select! {
            () = self.shutdown.cancelled() => return None,
            Ok(()) = self.inbox.changed() => Event::Orders(self.orders()),
            Ok(()) = contact.changed() => Event::Contact { reachable: is_reachable(contact) },
            event = executor.next_event() => event,
            Some(()) = OptionFuture::from(timeout.map(sleep).map(Box::pin)) => Event::TimePassed,
        })
    }

    /// Carries out `action`, and cancels it when new orders make it pointless or forbid it.
    /// Cancelled work still finishes the writes that it has in flight.
    async fn carry_out(
        &self,
        executor: &mut Executor<'_>,
        action: &Action<Release>,
        pending: &PendingWork<Release>,
        overdue_at: Option<Instant>,
    ) -> Option<Event<Release>> {
        let (orders, stop) = (pending.orders(), self.shutdown.child_token());
        let (cancel, data) = (stop.child_token(), self.inbox.borrow().data.clone());
        let context = ActionContext {
            orders,
            data: &data,
            overdue_at,
            cancel: &cancel,
            stop: &stop,
        };
        let cancel_at = async |level, token: &CancellationToken| {
            let is_reached =
                |newer: &OrdersWithData| action.interruption(orders, &newer.orders) >= level;
            drop(self.inbox.clone().wait_for(is_reached).await);
            token.cancel();
        };
        let overtake = async {
            OptionFuture::from(pending.patience(action).map(sleep)).await;
            cancel_at(Interruption::Overtaken, &cancel).await;
        };
        let interruptions = join3(
            cancel_at(Interruption::Stopped, &stop),
            cancel_at(Interruption::Superseded, &cancel),
            overtake,
        );
        let mut work = std::pin::pin!(executor.carry_out(action, context));
        tokio::select! {
            biased;
            _ = interruptions => work.await,
            event = &mut work => event,
        }
    }

    /// What has happened while an action was carried out.
    fn missed_events(
        &mut self,
        contact: &mut watch::Receiver<Contact>,
    ) -> impl Iterator<Item = Event<Release>> + use<> {
        let orders = self
            .inbox
            .has_changed()
            .unwrap_or(false)
            .then(|| Event::Orders(self.orders()));
        let reachable = contact
            .has_changed()
            .unwrap_or(false)
            .then(|| is_reachable(contact));
        orders
            .into_iter()
            .chain(reachable.map(|reachable| Event::Contact { reachable }))
    }

    fn orders(&mut self) -> Arc<Orders<Release>> {
        self.inbox.borrow_and_update().orders.clone()
    }

    /// Reads the inventory, for as long as it takes, unless there is known to be none.
    async fn open(&mut self, Foreknowledge { absence, record }: Foreknowledge) -> Box<Deployer> {
        let (client, set) = (self.builder.client(), set_id(self.builder.set()));
        let sealer = Some(self.builder.sealer(self.builder.cluster()));
        if let (Some(absence), None) = (absence, &record)
            && absence.confirm().await
        {
            let policy = self.orders().policy.clone();
            return Box::new(Deployer::without_inventory(client, set, policy, sealer));
        }
        let (mut contact, mut delays) = (client.contact(), RETRY_DELAYS.build());
        loop {
            let turn = client.turn(1).await;
            let policy = self.orders().policy.clone();
            let open = async {
                let mut deployer =
                    Deployer::open(client, set.clone(), policy, sealer.clone()).await?;
                if let Some(record) = &record {
                    deployer.target_mut().recall(record).await?;
                }
                Ok(deployer)
            };
            match turn.spend(Box::pin(open)).await {
                Ok(deployer) => return Box::new(deployer),
                Err(error) => self.reporter.broken(sync_problem(&error)),
            }
            tokio::select! {
                () = sleep(delays.next().unwrap_or_default()) => {}
                Ok(()) = self.inbox.changed() => {}
                Ok(()) = contact.changed() => {}
            }
        }
    }
}

fn is_reachable(contact: &mut watch::Receiver<Contact>) -> bool {
    !matches!(*contact.borrow_and_update(), Contact::Down { .. })
}
