//! How a set learns which of its targets have something new.

use std::{collections::BTreeSet, sync::Arc};

use lockstep_api::NamespacedName;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

/// The clusters whose targets have news. Repeats are merged, so it holds each at most once.
#[derive(Debug, Clone, Default)]
pub struct NewsQueue(Arc<(Mutex<BTreeSet<NamespacedName>>, Notify)>);

impl NewsQueue {
    pub(crate) fn push(&self, cluster: &NamespacedName) {
        let (clusters, wake) = &*self.0;
        clusters.lock().insert(cluster.clone());
        wake.notify_one();
    }

    /// Waits until there is news, and at least until `earliest`. Cancel-safe.
    pub(crate) async fn arrived(&self, earliest: Instant) {
        let (clusters, wake) = &*self.0;
        while clusters.lock().is_empty() {
            wake.notified().await;
        }
        if Instant::now() < earliest {
            sleep_until(earliest).await;
        }
    }

    pub(crate) fn take(&self) -> BTreeSet<NamespacedName> {
        let (clusters, _) = &*self.0;
        std::mem::take(&mut clusters.lock())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::FutureExt as _;

    use super::*;

    fn key(name: &str) -> NamespacedName {
        NamespacedName::new("default", name)
    }

    #[test]
    fn each_cluster_is_named_once() {
        let queue = NewsQueue::default();
        for name in ["us", "eu", "us"] {
            queue.push(&key(name));
        }
        assert_eq!(queue.take(), [key("eu"), key("us")].into());
        assert_eq!(queue.take(), [].into());
    }

    #[tokio::test(start_paused = true)]
    async fn news_waits_for_its_time_and_outlasts_a_wait_that_is_given_up() {
        let (queue, began) = (NewsQueue::default(), Instant::now());
        let earliest = began + Duration::from_secs(1);
        assert_eq!(queue.arrived(began).now_or_never(), None);

        queue.push(&key("eu"));
        assert_eq!(queue.arrived(began).now_or_never(), Some(()));
        assert_eq!(queue.arrived(earliest).now_or_never(), None);
        queue.arrived(earliest).await;
        assert_eq!(Instant::now(), earliest);

        queue.take();
        assert_eq!(queue.arrived(began).now_or_never(), None);
    }
}
