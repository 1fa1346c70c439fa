//! One set on one cluster: a task that carries out the set's orders and says what it sees.
//!
//! The task decides nothing about the fleet. It may be stuck on a frozen cluster for a long time,
//! so the set never waits for it: orders go in and its state comes out through shared cells.

mod attempt;
mod diagnosis;
mod executor;
mod release;
mod reporter;
mod worker;

use std::{panic::AssertUnwindSafe, sync::Arc};

use backon::BackoffBuilder as _;
use futures::FutureExt as _;
use lockstep_api::{NamespacedName, Problem, Reason};
use lockstep_decide::targets::TargetState;
use lockstep_metrics::Metrics;
use lockstep_model::RETRY_DELAYS;
use lockstep_release::{ReleaseBuilder, SealingKey, TargetRelease, sync_problem};
use lockstep_sync::{Cluster, Contact};
use parking_lot::Mutex;
use tokio::{sync::watch, time::sleep};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use self::{
    release::BuilderParts,
    reporter::{Findings, TargetReporter},
    worker::Worker,
};
pub use self::{
    release::{Release, TargetReleaseBuilder},
    worker::{Foreknowledge, OrdersWithData},
};
pub use crate::{cluster::NoInventoryCheck, news::NewsQueue};

/// Starts the tasks of targets.
#[derive(Debug)]
pub struct TargetSpawner {
    /// Builds their releases.
    pub builder: ReleaseBuilder,
    /// Seals what their inventories keep.
    pub key: SealingKey,
    /// Counts what they do.
    pub metrics: Metrics,
    /// Asks for the writes in flight to be finished, and no more to be started.
    pub shutdown: CancellationToken,
}

impl TargetSpawner {
    /// The builder for `set` on the TargetCluster `cluster`, which `client` reaches.
    pub fn builder_for(
        &self,
        set: NamespacedName,
        cluster: NamespacedName,
        client: Cluster,
    ) -> TargetReleaseBuilder {
        let (builder, key) = (self.builder.clone(), self.key.clone());
        TargetReleaseBuilder(Arc::new(BuilderParts {
            set,
            cluster,
            client,
            builder,
            key,
        }))
    }

    /// Starts the target that `builder` is for. It tells `news` whenever its state has changed.
    pub fn spawn(
        &self,
        builder: TargetReleaseBuilder,
        instructions: OrdersWithData,
        known: Foreknowledge,
        news: NewsQueue,
    ) -> TargetTask {
        let (instructions, inbox) = watch::channel(instructions);
        let findings = Arc::default();
        let reporter = TargetReporter {
            set: builder.set().clone(),
            cluster: builder.cluster().clone(),
            metrics: self.metrics.clone(),
            findings: Arc::clone(&findings),
            news,
        };
        let shutdown = self.shutdown.clone();
        let task = tokio::spawn(async move {
            let worker = Worker {
                builder: &builder,
                reporter: &reporter,
                shutdown: &shutdown,
                inbox,
            };
            tokio::select! {
                () = supervise(&worker, known) => {}
                () = report_contact(builder.client(), &reporter) => {}
            }
        });
        let task = AbortOnDropHandle::new(task);
        TargetTask {
            instructions,
            findings,
            task,
        }
    }
}

/// A target's task. Dropping it ends the task and its share in the cluster's watches.
#[derive(Debug)]
pub struct TargetTask {
    instructions: watch::Sender<OrdersWithData>,
    findings: Arc<Mutex<Findings>>,
    task: AbortOnDropHandle<()>,
}

impl TargetTask {
    /// What the task last saw. It is the same `Arc` until there is news.
    pub fn state(&self) -> Arc<TargetState> {
        self.findings.lock().state.clone()
    }

    /// The last release that it has rendered from a draft.
    pub(crate) fn rendered(&self) -> Option<Arc<TargetRelease>> {
        self.findings.lock().rendered.clone()
    }

    /// Replaces the instructions. Work that the new orders make pointless is cut short.
    pub(crate) fn instruct(&self, OrdersWithData { orders, data }: OrdersWithData) {
        self.instructions.send_if_modified(|current| {
            let is_news = orders != current.orders;
            if is_news {
                current.orders = orders;
            }
            current.data = data;
            is_news
        });
    }

    /// Waits for the task to end, as it does after the shutdown.
    pub(crate) async fn finished(self) {
        self.task.await.ok();
    }
}

/// Runs the worker, and starts it afresh after a panic, which so fails this target alone.
async fn supervise(worker: &Worker<'_>, mut known: Foreknowledge) {
    for panics in 0.. {
        let run = AssertUnwindSafe(Box::pin(worker.clone().run(std::mem::take(&mut known))));
        if run.catch_unwind().await.is_ok() {
            return;
        }
        let message = "the target's task panicked; see the daemon's log";
        worker
            .reporter
            .broken(Problem::new(Reason::InternalError, message));
        let delay = sleep(RETRY_DELAYS.build().nth(panics).unwrap_or_default());
        Box::pin(worker.shutdown.run_until_cancelled(delay)).await;
    }
}

/// Reports a lost cluster at once, even while the worker still waits for one of its answers.
async fn report_contact(client: &Cluster, reporter: &TargetReporter) {
    let mut contact = client.contact();
    loop {
        reporter.unreachable(match &*contact.borrow_and_update() {
            Contact::Down { error } => Some(sync_problem(error)),
            Contact::Unknown | Contact::Up { .. } => None,
        });
        if contact.changed().await.is_err() {
            return std::future::pending().await;
        }
    }
}
