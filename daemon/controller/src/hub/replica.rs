//! One replica of the daemon on a hub: it stands by until it leads, and leads until it cannot.

use std::{sync::Arc, time::Duration};

use backon::Retryable as _;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::Patch};
use lockstep_metrics::Metrics;
use lockstep_model::{RETRY_DELAYS, causes};
use lockstep_release::SealingKey;
use lockstep_specs::{
    Rules, SpecLocation, Specs,
    hub::{self, Hub, HubError, HubMirror, HubWatcher},
};
use lockstep_status::StatusStore;
use lockstep_sync::WritePermit;
use serde_json::json;
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{events::EventQueue, key, lease::Elector, reporter::Reporter};

/// On the leader's pod, for the Service to select: only the leader has a status and takes hooks.
const LEADER_LABEL: &str = "lockstep.dev/leader";
const UNLABEL_TIMEOUT: Duration = Duration::from_secs(5);

/// One replica of the daemon.
#[derive(Debug)]
pub struct Replica {
    /// The hub.
    pub hub: Hub,
    /// The namespace of its Lease and its key.
    pub namespace: String,
    /// The name of its pod, if it runs in one.
    pub pod: Option<String>,
    /// The shard whose sets it takes.
    pub shard: Option<String>,
    /// Whether it waits for the Lease, or knows that it is the only one.
    pub elects: bool,
    /// What specs may not ask for.
    pub rules: Arc<Rules>,
    /// Where the controller reports.
    pub status: StatusStore,
    /// Told whether it leads.
    pub metrics: Metrics,
}

impl Replica {
    /// Runs `reconcile` whenever this replica leads, until `shutdown`, on which that is expected to
    /// return. When the lead is lost its future is dropped, which must stop every write.
    pub async fn run(
        self,
        shutdown: &CancellationToken,
        reconcile: impl AsyncFn(
            watch::Receiver<Arc<Specs>>,
            SpecLocation,
            SealingKey,
            Option<WritePermit>,
        ),
    ) {
        let lead = |permit| Box::pin(self.lead(shutdown, &reconcile, permit));
        if self.elects {
            self.lead_when_elected(shutdown, lead).await;
        } else {
            lead(None).await;
        }
        timeout(UNLABEL_TIMEOUT, self.label_pod(false)).await.ok();
    }

    async fn lead_when_elected<F: Future>(
        &self,
        shutdown: &CancellationToken,
        lead: impl Fn(Option<WritePermit>) -> F,
    ) {
        let lease = self
            .shard
            .as_ref()
            .map_or("lockstep".into(), |shard| format!("lockstep-{shard}"));
        let identity = format!(
            "{}_{:08x}",
            self.pod.as_deref().unwrap_or("lockstep"),
            fastrand::u32(..)
        );
        let mut elector = Elector::new(
            &self.hub,
            &self.namespace,
            lease,
            identity,
            self.status.clone(),
        );
        loop {
            self.metrics.set_leader(false);
            // A container that restarts finds its pod's label as it left it.
            let unlabel = async {
                self.label_pod(false).await;
                std::future::pending().await
            };
            let writes = tokio::select! {
                () = shutdown.cancelled() => return,
                writes = elector.acquire() => writes,
                never = unlabel => never,
            };
            let permit = writes.permit();
            tokio::select! {
                biased;
                why = elector.hold(writes) => tracing::error!(why, "lost the lease, and stopped writing"),
                _ = lead(Some(permit)) => return elector.release().await,
            }
            self.status.clear();
        }
    }

    async fn lead(
        &self,
        shutdown: &CancellationToken,
        reconcile: &impl AsyncFn(
            watch::Receiver<Arc<Specs>>,
            SpecLocation,
            SealingKey,
            Option<WritePermit>,
        ),
        permit: Option<WritePermit>,
    ) {
        tracing::info!(shard = self.shard, "leading");
        self.metrics.set_leader(true);
        let (hub, shard, store) = (&self.hub, self.shard.as_deref(), &self.status);
        let mirror = watch::Sender::new(HubMirror::default());
        let (published, mut specs) = watch::channel(Arc::default());
        // Outside a pod, the only cluster that the daemon can call its own is the hub.
        let own_cluster = kube::Config::incluster()
            .is_err()
            .then(|| hub.as_target.clone());
        let watcher = HubWatcher {
            own_cluster,
            hub,
            shard,
            rules: &self.rules,
            mirror: &mirror,
        };
        let (events, send_events) = EventQueue::new(hub);
        let background = async {
            tokio::join!(
                watcher.run(published),
                Reporter {
                    hub,
                    events: &events,
                    store,
                    shard
                }
                .run(mirror.subscribe()),
                send_events,
                self.label_pod(true),
            )
        };
        let work = async {
            let start = async { tokio::join!(self.key(), specs.changed()) };
            if let Some((key, Ok(()))) = shutdown.run_until_cancelled(start).await {
                reconcile(specs, SpecLocation::Hub(hub.clone()), key, permit).await;
            }
        };
        tokio::select! {
            () = work => {}
            _ = background => {}
        }
    }

    async fn key(&self) -> SealingKey {
        let obtain = || key::obtain(&self.hub, &self.namespace);
        let log =
            |error: &HubError, _| tracing::error!(error = causes::chain(error), "cannot start");
        let key = obtain.retry(RETRY_DELAYS).notify(log).await;
        key.expect("the retries have no end")
    }

    /// Tries until the label is as wanted, or there turns out to be no pod to put it on.
    async fn label_pod(&self, leads: bool) {
        let Some(pod) = &self.pod else {
            return;
        };
        let api = Api::<Pod>::namespaced(self.hub.client.clone(), &self.namespace);
        let label = json!({"metadata": {"labels": {LEADER_LABEL: leads.then_some("true")}}});
        let (params, patch) = (hub::patch_params(), Patch::Merge(label));
        let action = format!("label Pod {pod}");
        let write = || hub::request(&action, api.patch_metadata(pod, &params, &patch));
        let tries = write
            .retry(RETRY_DELAYS)
            .when(|error| error.code() != Some(404))
            .notify(|error, _| {
                tracing::warn!(error = causes::chain(error), "cannot write to the hub");
            });
        drop(tries.await);
    }
}
