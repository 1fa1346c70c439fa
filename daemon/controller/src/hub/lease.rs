//! Leader election through a Lease.
//!
//! No clock of another machine is trusted: a lease has expired when this replica has itself seen it
//! unchanged for its duration. And the holder gives up on its own clock, well before that, so it
//! has stopped by the time another starts even if it cannot reach the hub to learn of it. Each write
//! checks that clock as it leaves, since a process that was suspended wakes in all its tasks at once.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{
    Api,
    api::{ObjectMeta, PostParams},
};
use lockstep_model::causes;
use lockstep_specs::hub::{Hub, HubError, request};
use lockstep_status::StatusStore;
use lockstep_sync::{Moment, WriteLease};
use tokio::time::{Instant, sleep, timeout};

const DURATION_SECONDS: i32 = 15;
/// How long after sending its last successful renewal the holder still acts.
const TRUST: Duration = Duration::from_secs(12);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Short enough for a second try within [`TRUST`] when a connection hangs.
const ATTEMPT: Duration = Duration::from_secs(5);

/// One replica's part in an election.
pub(super) struct Elector {
    api: Api<Lease>,
    name: String,
    identity: String,
    /// Told whether the hub answers.
    status: StatusStore,
    /// The lease as last seen, and since when it has been so.
    seen: Option<(Lease, Instant)>,
    /// When the last successful write to it was sent.
    renewed: Moment,
}

/// What came of one attempt to hold the lease.
enum Outcome {
    Held,
    TakenBy(String),
    Unknown,
}

impl Elector {
    pub(super) fn new(
        hub: &Hub,
        namespace: &str,
        name: String,
        identity: String,
        status: StatusStore,
    ) -> Self {
        let api = Api::namespaced(hub.client.clone(), namespace);
        Self {
            api,
            name,
            identity,
            status,
            seen: None,
            renewed: Moment::now(),
        }
    }

    /// Returns once this replica holds the lease.
    pub(super) async fn acquire(&mut self) -> WriteLease {
        let mut leader = None;
        loop {
            match self.attempt().await {
                Outcome::Held => return WriteLease::new(self.renewed, TRUST),
                Outcome::TakenBy(other) if leader.as_ref() != Some(&other) => {
                    tracing::info!(leader = other, lease = self.name, "standing by");
                    leader = Some(other);
                    // A standby is ready, or a rolling update would never end.
                    self.status.publish_standby();
                }
                _ => {}
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Renews the lease, and returns with the reason the moment that it can no longer be relied on.
    pub(super) async fn hold(&mut self, writes: WriteLease) -> String {
        loop {
            let time_left = TRUST.saturating_sub(self.renewed.elapsed());
            let renewal = async {
                sleep(RENEW_EVERY).await;
                self.attempt().await
            };
            match timeout(time_left, renewal).await {
                Ok(Outcome::Held) => writes.renew(self.renewed),
                Ok(Outcome::Unknown) => {}
                Ok(Outcome::TakenBy(other)) => return format!("{other} holds it"),
                Err(_) => {
                    self.status.publish_hub_contact(false);
                    return format!("it could not be renewed for {TRUST:?}");
                }
            }
        }
    }

    /// Hands the lease back, so that a standby need not wait for it to expire.
    pub(super) async fn release(&self) {
        let release = async {
            let mut lease = self.api.get(&self.name).await?;
            let holder = &mut lease.spec.get_or_insert_default().holder_identity;
            if holder.take().as_ref() == Some(&self.identity) {
                self.api
                    .replace(&self.name, &PostParams::default(), &lease)
                    .await?;
            }
            kube::Result::<()>::Ok(())
        };
        if !matches!(timeout(ATTEMPT, Box::pin(release)).await, Ok(Ok(()))) {
            tracing::warn!(
                lease = self.name,
                "could not release the lease; it will expire"
            );
        }
    }

    async fn attempt(&mut self) -> Outcome {
        let error = match timeout(ATTEMPT, self.claim()).await {
            Ok(Ok(outcome)) => {
                self.status.publish_hub_contact(true);
                return outcome;
            }
            // Another replica was quicker, and the next attempt will see which.
            Ok(Err(error)) if error.code() == Some(409) => return Outcome::Unknown,
            Ok(Err(error)) => causes::chain(&error),
            Err(_) => format!("the hub gave no answer in {ATTEMPT:?}"),
        };
        tracing::warn!(lease = self.name, error, "cannot reach the lease");
        self.status.publish_hub_contact(false);
        Outcome::Unknown
    }

    async fn claim(&mut self) -> Result<Outcome, HubError> {
        let action = format!("claim Lease {}", self.name);
        let found = request(&action, self.api.get_opt(&self.name)).await?;
        if let Some(lease) = &found
            && self
                .seen
                .as_ref()
                .is_none_or(|(seen, _)| seen.spec != lease.spec)
        {
            self.seen = Some((lease.clone(), Instant::now()));
        }
        // What was last seen counts for a lease that was deleted too: its holder may still act.
        if let Some(other) = self.other_holder() {
            return Ok(Outcome::TakenBy(other.to_owned()));
        }
        let (sent, params) = (Moment::now(), PostParams::default());
        let written = if let Some(lease) = found {
            let lease = Lease {
                spec: Some(self.taken(lease.spec)),
                ..lease
            };
            request(&action, self.api.replace(&self.name, &params, &lease)).await?
        } else {
            let metadata = ObjectMeta {
                name: Some(self.name.clone()),
                ..ObjectMeta::default()
            };
            let lease = Lease {
                metadata,
                spec: Some(self.taken(None)),
            };
            request(&action, self.api.create(&params, &lease)).await?
        };
        (self.seen, self.renewed) = (Some((written, Instant::now())), sent);
        Ok(Outcome::Held)
    }

    fn other_holder(&self) -> Option<&str> {
        let (lease, since) = self.seen.as_ref()?;
        let spec = lease.spec.as_ref()?;
        let seconds = spec
            .lease_duration_seconds
            .unwrap_or(DURATION_SECONDS)
            .unsigned_abs();
        let is_live = since.elapsed() < Duration::from_secs(seconds.into());
        let holder = spec.holder_identity.as_deref()?;
        (is_live && !holder.is_empty() && holder != self.identity).then_some(holder)
    }

    fn taken(&self, before: Option<LeaseSpec>) -> LeaseSpec {
        let (mut spec, now) = (before.unwrap_or_default(), MicroTime(Timestamp::now()));
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        LeaseSpec {
            renew_time: Some(now),
            lease_duration_seconds: Some(DURATION_SECONDS),
            ..spec
        }
    }
}
