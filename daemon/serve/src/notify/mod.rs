//! Tells the receivers of `spec.notify` how releases went.
//!
//! It only reads the published status, so no receiver can slow a sync. [`notice`] says what is true of a set,
//! [`sent`] which of that is news to a receiver, [`provider`] how to put it, and [`delivery`] gets
//! it there.

mod alert_state;
mod delivery;
mod notice;
mod provider;
mod sent;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use lockstep_api::{ConditionType, NamespacedName, Notify, SetView};
use lockstep_identity::Identities;
use lockstep_metrics::Metrics;
use lockstep_specs::Specs;
use lockstep_status::StatusStore;
use tokio::{sync::watch, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use url::Url;

use self::{
    alert_state::AlertState,
    delivery::{DeliveryQueue, DeliverySettings},
    notice::Notice,
    sent::SentNotices,
};

/// The least time between two looks at the published status, which changes with every object's health.
const PACE: Duration = Duration::from_millis(200);
/// The most, since some notices fall due by the clock alone.
const TICK: Duration = Duration::from_secs(5);
/// How long the last messages may take when the daemon stops.
const GRACE: Duration = Duration::from_secs(2);

/// Sends notifications.
#[derive(Debug)]
pub struct Notifier {
    /// The dashboard's address, for links.
    pub dashboard: Option<Url>,
    /// Where it reads how releases went.
    pub status: StatusStore,
    /// Counts the notifications.
    pub metrics: Metrics,
}

impl Notifier {
    /// Runs until `shutdown`. `specs` has the receivers' Secrets. Dropping the future ends every delivery.
    pub async fn run(&self, specs: watch::Receiver<Arc<Specs>>, shutdown: &CancellationToken) {
        let store = &self.status;
        let settings = Arc::new(DeliverySettings {
            specs,
            metrics: self.metrics.clone(),
            dashboard: self.dashboard.clone(),
            identities: Identities::default(),
            tasks: TaskTracker::new(),
        });
        let started = Timestamp::now();
        let mut changes = store.changes();
        let mut sets = BTreeMap::<NamespacedName, SetReceivers>::new();
        loop {
            let mut before = std::mem::take(&mut sets);
            for view in store.sets() {
                let known = before.remove(&view.key);
                let mut receivers =
                    known.unwrap_or_else(|| SetReceivers::new(&view, started, &settings));
                receivers.observe(&view, &settings);
                sets.insert(view.key.clone(), receivers);
            }
            if shutdown.is_cancelled() {
                break;
            }
            let next_look = async {
                tokio::time::sleep(PACE).await;
                if sets
                    .values()
                    .all(|receivers| receivers.receivers.is_empty())
                {
                    changes.next().await;
                } else {
                    timeout(TICK, changes.next()).await.ok();
                }
            };
            shutdown.run_until_cancelled(next_look).await;
        }
        let receivers = sets.into_values().flat_map(|receivers| receivers.receivers);
        let _finishing: Vec<_> = receivers
            .map(|receiver| receiver.delivery.close())
            .collect();
        settings.tasks.close();
        timeout(GRACE, settings.tasks.wait()).await.ok();
    }
}

/// The receivers of one set.
struct SetReceivers {
    receivers: Vec<Receiver>,
    /// The last view, if the set was ready in it: nothing can then fall due until it changes.
    at_rest: Option<Arc<SetView>>,
}

struct Receiver {
    spec: Notify,
    sent: SentNotices,
    alert: AlertState,
    delivery: DeliveryQueue,
}

impl SetReceivers {
    /// Those whom a set names when it is first seen may have heard from an earlier daemon.
    fn new(view: &SetView, started: Timestamp, settings: &Arc<DeliverySettings>) -> Self {
        let specs = view.set.iter().flat_map(|set| &set.spec.notify);
        let receiver = |spec| Receiver::new(&view.key, spec, Some(started), settings);
        Self {
            receivers: specs.map(receiver).collect(),
            at_rest: None,
        }
    }

    fn observe(&mut self, view: &Arc<SetView>, settings: &Arc<DeliverySettings>) {
        // A refused spec names no receivers, and those of the last one keep what they were told.
        // A shadow has nothing to tell, and must not overwrite the other tool's commit statuses.
        let Some(set) = view.set.as_ref().filter(|it| !it.spec.shadow) else {
            return;
        };
        let is_at_rest = self
            .at_rest
            .as_ref()
            .is_some_and(|seen| Arc::ptr_eq(seen, view));
        if is_at_rest && !self.receivers.iter().any(|it| it.delivery.has_dropped()) {
            return;
        }
        self.receivers
            .retain(|receiver| set.spec.notify.contains(&receiver.spec));
        for spec in &set.spec.notify {
            if self.receivers.iter().all(|receiver| receiver.spec != *spec) {
                self.receivers
                    .push(Receiver::new(&view.key, spec, None, settings));
            }
        }
        if self.receivers.is_empty() {
            self.at_rest = None;
            return;
        }
        let now = Timestamp::now();
        let notices = Notice::all(view, now);
        for Receiver {
            spec,
            sent,
            alert,
            delivery,
        } in &mut self.receivers
        {
            let news = if spec.r#type.raises_alerts() {
                Vec::from_iter(alert.news(spec.r#type, (&notices, now), delivery.has_dropped()))
            } else {
                sent.news(view, &notices)
            };
            for notice in news {
                delivery.send(notice.clone(), set.clone());
            }
        }
        self.at_rest = view.is(ConditionType::Ready).then(|| view.clone());
    }
}

impl Receiver {
    fn new(
        set: &NamespacedName,
        spec: &Notify,
        restarted: Option<Timestamp>,
        settings: &Arc<DeliverySettings>,
    ) -> Self {
        Self {
            spec: spec.clone(),
            sent: SentNotices::new(spec, restarted),
            alert: AlertState::default(),
            delivery: DeliveryQueue::spawn(set, spec.clone(), settings.clone()),
        }
    }
}
