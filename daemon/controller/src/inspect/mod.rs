//! Answers people's questions about a set. A set's task only hands over what it knows: the work is done
//! in the task of the one who asks, with a fetcher and a builder that no sync waits for.

mod diff;
mod releases;
mod snapshot;
mod workload;

use std::sync::Arc;

use lockstep_api::NamespacedName;
use lockstep_fetch::Fetcher;
use lockstep_release::{BuildOptions, ReleaseBuilder};
use lockstep_status::inspection::{
    Answer, DiffRequest, DiffView, Inspect, WorkloadRequest, WorkloadView,
};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, mpsc, oneshot};

pub(crate) use self::snapshot::{Question, SetSnapshot, TargetSnapshot};

/// How many diffs are made at a time. Each may hold whole builds.
const DIFFS_AT_ONCE: usize = 2;

type SnapshotRequest = (NamespacedName, oneshot::Sender<SetSnapshot>);

/// The way to whichever [`Controller`](crate::Controller) runs.
#[derive(Debug)]
pub struct Inspector {
    fetcher: Fetcher,
    builder: ReleaseBuilder,
    diffs: Semaphore,
    controller: Mutex<Option<mpsc::Sender<SnapshotRequest>>>,
}

impl Inspector {
    /// `fetcher` and `build` are as for the sets' own builds.
    pub fn new(fetcher: &Fetcher, build: BuildOptions) -> Arc<Self> {
        let fetcher = fetcher.for_reviews();
        Arc::new(Self {
            builder: ReleaseBuilder::new(fetcher.clone(), build),
            fetcher,
            diffs: Semaphore::new(DIFFS_AT_ONCE),
            controller: Mutex::default(),
        })
    }

    /// The questions from now on.
    pub(crate) fn attach(&self) -> mpsc::Receiver<SnapshotRequest> {
        let (sender, receiver) = mpsc::channel(1);
        *self.controller.lock() = Some(sender);
        receiver
    }

    async fn snapshot(&self, set: &NamespacedName) -> Result<SetSnapshot, String> {
        let (controller, (reply, answer)) = (self.controller.lock().clone(), oneshot::channel());
        let ask = async {
            controller?.send((set.clone(), reply)).await.ok()?;
            answer.await.ok()
        };
        ask.await
            .ok_or_else(|| format!("set {set} is refused, or this replica does not run it"))
    }
}

impl Inspect for Inspector {
    fn diff<'a>(
        &'a self,
        set: &'a NamespacedName,
        request: &'a DiffRequest,
    ) -> Answer<'a, DiffView> {
        Box::pin(async move {
            let _turn = self.diffs.acquire().await;
            diff::of(
                &self.snapshot(set).await?,
                request,
                &self.fetcher,
                &self.builder,
            )
            .await
        })
    }

    fn workload<'a>(
        &'a self,
        set: &'a NamespacedName,
        request: &'a WorkloadRequest,
    ) -> Answer<'a, WorkloadView> {
        Box::pin(
            async move { workload::of(&self.snapshot(set).await?, request, &self.builder).await },
        )
    }
}
