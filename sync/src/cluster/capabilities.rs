//! What a cluster offers to charts, and when that changes.

use std::{sync::Arc, time::Duration};

use tokio::{sync::Mutex, time::Instant};

use super::Cluster;
use crate::{Result, ShortDigest, client::Request};

/// Discovery cannot be watched.
const POLL_INTERVAL: Duration = Duration::from_secs(10);

/// What a Helm chart may ask of a cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Capabilities {
    /// The Kubernetes version, such as `v1.34.3`.
    pub version: String,
    /// Every served `group/version` and `group/version/Kind`, sorted.
    pub api_versions: Vec<String>,
}

/// The last answer, which all who ask at about one time share.
#[derive(Default)]
pub(super) struct LastCapabilities(Mutex<Option<Answer>>);

struct Answer {
    asked_at: Instant,
    /// Of the document that lists all kinds.
    index: ShortDigest,
    capabilities: Arc<Capabilities>,
}

impl Cluster {
    /// Asks for its version and the APIs that it serves.
    pub async fn capabilities(&self) -> Result<Arc<Capabilities>> {
        self.capabilities_within(Duration::ZERO).await
    }

    /// Ends when `is_news` says so of what the cluster offers.
    pub async fn until_offered(&self, is_news: impl Fn(&Capabilities) -> bool) {
        let mut seen = None;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            if let Ok(now) = Box::pin(self.capabilities_within(POLL_INTERVAL)).await
                && seen
                    .replace(Arc::clone(&now))
                    .is_none_or(|seen| seen != now)
                && is_news(&now)
            {
                return;
            }
        }
    }

    async fn capabilities_within(&self, age: Duration) -> Result<Arc<Capabilities>> {
        let wanted_at = Instant::now();
        let mut last = self.0.capabilities.0.lock().await;
        if let Some(last) = last.as_ref().filter(|it| it.asked_at + age > wanted_at) {
            return Ok(Arc::clone(&last.capabilities));
        }
        let asked_at = Instant::now();
        let index = async {
            let request = Request::get("/apis".to_owned()).with_all_kinds();
            let answer = self.client().send(&request).await;
            let answer = answer.map_err(|error| error.during("discover /apis"))?;
            Ok(ShortDigest::of_bytes(&answer.body))
        };
        let (version, index) = tokio::try_join!(self.client().version(), index)?;
        if last.as_ref().is_none_or(|last| last.index != index) {
            self.discovery().forget_all();
        }
        let api_versions = self.discovery().api_versions().await?;
        let now = Arc::new(Capabilities {
            version,
            api_versions,
        });
        // With the same `Arc`, those who wait see at a glance that nothing has changed.
        let known = last.take().map(|last| last.capabilities);
        let capabilities = known.filter(|known| *known == now).unwrap_or(now);
        *last = Some(Answer {
            asked_at,
            index,
            capabilities: Arc::clone(&capabilities),
        });
        Ok(capabilities)
    }
}
