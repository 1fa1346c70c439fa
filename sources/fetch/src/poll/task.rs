//! A poller's loop: wait, ask the remote on a thread, tell the subscribers.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until, timeout},
};

use super::{
    schedule::{Outcome, Schedule},
    subscribers::Subscribers,
};
use crate::{
    Error, Reason, Result, Snapshot,
    remote::{Query, Remote},
    thread::on_thread,
};

/// The least time from the start of one poll to the next, which merges a burst of webhooks.
const MIN_SPACING: Duration = Duration::from_millis(200);
const MAX_RETRY_AFTER: Duration = Duration::from_hours(1);

/// Sets up a remote, which may ask for a poll through the [`Notify`]. It may block.
pub(crate) type OpenRemote = dyn Fn(&Arc<Notify>) -> Result<Box<dyn Remote>> + Send + Sync;

pub(super) struct Task {
    open: Arc<OpenRemote>,
    subscribers: Arc<Mutex<Subscribers>>,
    wake: Arc<Notify>,
    /// None until it has been opened, and while a poll's thread has it.
    remote: Option<Box<dyn Remote>>,
    /// When the remote's `Retry-After` ends, and the error that carried it.
    rate_limit: Option<(Instant, Error)>,
}

impl Task {
    pub(super) fn new(
        open: Arc<OpenRemote>,
        subscribers: Arc<Mutex<Subscribers>>,
        wake: Arc<Notify>,
    ) -> Self {
        Self {
            open,
            subscribers,
            wake,
            remote: None,
            rate_limit: None,
        }
    }

    pub(super) async fn run(mut self) {
        let mut schedule = Schedule::default();
        self.wake.notified().await;
        loop {
            let started = Instant::now();
            let outcome = self.poll().await;
            let interval = self.subscribers.lock().shortest_interval();
            let delay = match (&self.rate_limit, interval) {
                (_, None) => Duration::MAX,
                (Some((until, _)), _) => *until - Instant::now(),
                (None, Some(interval)) => schedule.after(outcome, interval),
            };
            // Woken or due, it is time to poll.
            let _ = timeout(delay, self.wake.notified()).await;
            if interval.is_some() {
                sleep_until(started + MIN_SPACING).await;
            }
        }
    }

    async fn poll(&mut self) -> Outcome {
        let (started, seen_at) = (Instant::now(), Timestamp::now());
        let (channels, queries) = {
            let mut subscribers = self.subscribers.lock();
            // This poll serves every request for one that was made until now.
            self.wake.notified().now_or_never();
            subscribers.start_poll()
        };
        let results = self.query_remote(queries).await;
        let outcome = outcome(&results);
        let mut subscribers = self.subscribers.lock();
        let number = subscribers.polls_started();
        for (channel, result) in channels.iter().zip(results) {
            let source = &channel.selector.source;
            let result = match (result, channel.last_snapshot()) {
                (Err(error), _) => Err(error.during(format_args!("fetch {source}"))),
                (Ok(found), Some(last)) if is_same(&found, &last) => Ok(last),
                (Ok(found), _) => {
                    tracing::debug!(%source, revision = %found.revision, "fetched");
                    let snapshot = Arc::new(Snapshot {
                        seen_at,
                        verified_with: channel.selector.verify.clone(),
                        ..found
                    });
                    subscribers.track_snapshot(channel.selector.clone(), &snapshot);
                    Ok(snapshot)
                }
            };
            channel
                .status
                .send_modify(|status| status.record(result, number, started.elapsed()));
        }
        outcome
    }

    async fn query_remote(&mut self, queries: Vec<Query>) -> Vec<Result<Snapshot>> {
        let count = queries.len();
        self.rate_limit
            .take_if(|(until, _)| *until <= Instant::now());
        if let Some((_, error)) = &self.rate_limit {
            return vec![Err(error.clone()); count];
        }
        let results = self
            .query_on_thread(queries)
            .await
            .unwrap_or_else(|error| vec![Err(error); count]);
        self.rate_limit = results
            .iter()
            .filter_map(|result| result.as_ref().err())
            .find_map(|error| {
                let wait = error.retry_after()?.min(MAX_RETRY_AFTER);
                Some((Instant::now() + wait, error.clone()))
            });
        results
    }

    async fn query_on_thread(&mut self, queries: Vec<Query>) -> Result<Vec<Result<Snapshot>>> {
        let remote = self.remote.take();
        let (open, wake) = (Arc::clone(&self.open), Arc::clone(&self.wake));
        let (remote, results) = on_thread(move || {
            let mut remote = remote.map_or_else(|| open(&wake), Ok)?;
            let results = remote.poll(&queries);
            Ok((remote, results))
        })
        .await?;
        self.remote = Some(remote);
        Ok(results)
    }
}

fn is_same(a: &Snapshot, b: &Snapshot) -> bool {
    (&a.revision, a.digest, &a.version, &a.passed_over)
        == (&b.revision, b.digest, &b.version, &b.passed_over)
}

fn outcome(results: &[Result<Snapshot>]) -> Outcome {
    // Trying a refused login at full pace gets accounts locked.
    let backs_off =
        |error: &Error| error.kind().is_transient() || error.kind() == Reason::AuthenticationFailed;
    match results
        .iter()
        .filter(|result| result.as_ref().is_err_and(backs_off))
        .count()
    {
        0 => Outcome::Reached,
        failed if failed < results.len() => Outcome::PartlyFailed,
        _ => Outcome::Failed,
    }
}
