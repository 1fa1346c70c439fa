//! Deletes and creates an object whose immutable fields changed, once it is sure that this helps.

use std::time::Duration;

use backon::{BackoffBuilder as _, ExponentialBuilder};
use serde_json::json;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{
    dependents::protected_dependents,
    failure::Failure,
    writer::{Expected, Mode, Writer, Written},
};
use crate::{
    client::{ApiError, Request},
    object::well_known::{CRD, NAMESPACE},
    plan::{Write, hold::needs_confirming},
};

/// Between the tries to create an object whose predecessor is still being deleted.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_millis(600))
    .with_jitter()
    .without_max_times();

/// An object that has to be deleted before it can be applied.
#[derive(Debug, Clone)]
pub(super) struct Recreation {
    pub(super) uid: String,
    pub(super) needs_approval: bool,
}

impl Writer<'_> {
    /// After an immutable-field rejection: makes sure that the manifest could be created.
    pub(super) async fn plan_recreation(
        &self,
        write: &Write,
        rejection: ApiError,
    ) -> Result<Recreation, Failure> {
        let key = &write.placed.key;
        self.could_create(write).await?;
        let Some(found) = self.read(write).await? else {
            return Err(rejection.into());
        };
        let live = self.view.reduce(key, &found);
        self.adopter
            .admit(key, self.inventory.get(key), &live)
            .map_err(Failure::Conflict)?;
        let has_address = key.kind.as_pair() == ("", "Service")
            && found["spec"]["clusterIP"]
                .as_str()
                .is_some_and(|address| address != "None");
        let changes_role =
            !found["roleRef"].is_null() && found["roleRef"] != write.manifest()["roleRef"];
        let owners = vec![(key, &live)];
        let dependents =
            protected_dependents(self.view, &self.client, &self.policy.prune, owners).await;
        let needs_approval = has_address
            || !dependents.is_empty()
            || write.placed.object.properties().marked
            || changes_role
            || live.keep_mark.is_some()
            || live.confirms_deletion
            || matches!(key.kind.as_pair(), CRD | NAMESPACE)
            || needs_confirming(&key.kind, &self.policy.prune);
        Ok(Recreation {
            uid: live.uid,
            needs_approval,
        })
    }

    pub(super) async fn recreate(
        &self,
        write: &Write,
        uid: &str,
        halt: &CancellationToken,
    ) -> Result<Written, Failure> {
        let delete = Request::delete(write.resource.path(&write.placed.key), &json!({"uid": uid}));
        match self.client.send(&delete).await {
            Err(error) if !matches!(error.code(), Some(404 | 409)) => return Err(error.into()),
            _ => {}
        }
        let (began, mut pauses) = (Instant::now(), BACKOFF.build());
        loop {
            let result = self.write(write, Expected::Unread, Mode::Real).await;
            let waits = matches!(result, Err(Failure::Terminating))
                && began.elapsed() < self.policy.timeout
                && !halt.is_cancelled();
            match pauses.next() {
                Some(pause) if waits => sleep(pause).await,
                _ => return result,
            }
        }
    }
}
