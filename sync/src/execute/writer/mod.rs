//! Applies one object, for real or as a dry run.
//!
//! Every apply carries a precondition that says what we expect to find. When the server
//! disagrees, the object is read and judged again, so nothing is ever overwritten unseen.

mod overwrite;

use serde_json::{Value, json};

use super::{
    failure::{Failure, blamed_fields, blames_old_version, may_have_remedy, unknown_fields},
    remedy::set_ownership,
};
use crate::{
    DriftMode, Policy,
    client::{ApiError, Client, Request},
    fields::{self, Ownership, Placeholders},
    inventory::{Inventory, Membership},
    object::{drop_refused_null, ttl},
    plan::{Cause, Write, adopt::Adopter},
    set::PART_OF,
    view::View,
};

pub(super) const ATTEMPTS: usize = 6;
/// An annotation that is set and removed again.
const RECLAIMED: &str = "lockstep.dev/reclaimed";

/// What a write expects to find on the cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Expected {
    Absent,
    /// A member as the watch has it, which can be overwritten without reading it. By the version, a
    /// write that was held up fails once another leader has written the object.
    Member {
        uid: String,
        resource_version: String,
    },
    Unread,
}

impl Expected {
    pub(super) fn of(write: &Write, label: &str, policy: &Policy) -> Self {
        let Some(live) = &write.live else {
            return Self::Absent;
        };
        let is_plain = write.cause == Cause::Release
            && live.belongs_to(label)
            && live.fingerprint.is_some()
            && write.placed.ignored.is_empty()
            && live.owns_replicas == write.placed.object.properties().declares_replicas
            && !(live.edited_by_hand && policy.drift == DriftMode::Strict);
        let may_be_filled = match write.placed.object.properties().placeholders {
            Placeholders::None => false,
            Placeholders::Data => live.has_other_managers,
            Placeholders::Bundle => true,
        };
        if !is_plain || may_be_filled {
            return Self::Unread;
        }
        Self::Member {
            uid: live.uid.clone(),
            resource_version: live.resource_version.clone(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    DryRun,
    Real,
}

pub(super) struct Written {
    /// The expectation that turned out to be right.
    pub(super) expected: Expected,
    /// The object as it was, if it was read, with the fields that we inherit already ours.
    pub(super) before: Option<Value>,
    /// The manager that the write took fields from.
    pub(super) displaced: Option<String>,
    /// Whether other managers' fields became ours.
    pub(super) inherits: bool,
    pub(super) after: Value,
    pub(super) warnings: Vec<String>,
}

pub(super) struct Writer<'a> {
    pub(super) client: Client,
    pub(super) view: &'a View,
    pub(super) inventory: &'a Inventory,
    pub(super) policy: &'a Policy,
    pub(super) adopter: Adopter<'a>,
}

impl Writer<'_> {
    pub(super) async fn write(
        &self,
        write: &Write,
        mut expected: Expected,
        mode: Mode,
    ) -> Result<Written, Failure> {
        let mut attempts = 1;
        loop {
            let result = if expected != Expected::Unread {
                let written = self.write_blind(write, &expected, mode).await;
                match written {
                    // The server converts before it compares versions, so this one hides a conflict.
                    Err(Failure::Api(error)) if attempts == 1 && blames_old_version(&error) => {
                        Ok(None)
                    }
                    written => written,
                }
            } else if let Some(live) = self.read(write).await? {
                Box::pin(self.overwrite(write, live, attempts > ATTEMPTS / 2, mode))
                    .await
                    .map(Some)
            } else {
                expected = Expected::Absent;
                continue;
            };
            match result {
                Ok(Some(written)) => return Ok(written),
                Ok(None) => {}
                Err(Failure::Api(error)) if error.is_stale() && attempts < ATTEMPTS => {}
                Err(failure) => return Err(failure),
            }
            expected = Expected::Unread;
            attempts += 1;
        }
    }

    pub(super) async fn read(&self, write: &Write) -> Result<Option<Value>, ApiError> {
        self.client
            .get(write.resource.path(&write.placed.key))
            .await
    }

    /// Gives a member that was cleared for deletion a new resource version, which an apply of the same
    /// manifest does not. A deletion that a former leader still has on its way then fails.
    /// Tells whether it was such a member.
    pub(super) async fn reclaim(&self, write: &Write) -> Result<bool, ApiError> {
        let entry = self.inventory.get(&write.placed.key);
        let Some(live) = write
            .live
            .as_ref()
            .filter(|_| entry.is_some_and(|it| it.membership == Membership::Pruning))
        else {
            return Ok(false);
        };
        for value in [Some("true"), None] {
            let patch = json!({"metadata": {"uid": live.uid, "annotations": {RECLAIMED: value}}});
            let request = Request::merge_patch(write.resource.path(&write.placed.key), &patch);
            match self.client.send(&request).await {
                Err(error) if !error.is_object_missing() && !error.is_stale() => return Err(error),
                _ => {}
            }
        }
        Ok(true)
    }

    /// Keeps a Job whose manifest has lost its TTL. It would else be removed, and then run again.
    pub(super) async fn revoke_ttl(&self, write: &Write) -> Result<(), ApiError> {
        let (key, entry) = (&write.placed.key, self.inventory.get(&write.placed.key));
        let had_ttl = entry.is_some_and(|it| {
            it.expires
                && write
                    .live
                    .as_ref()
                    .is_some_and(|live| it.proves(live, self.adopter.label))
        });
        if had_ttl && !write.placed.object.expires() {
            let request = Request::merge_patch(write.resource.path(key), &ttl::revoke());
            match self.client.send(&request).await {
                Err(error) if !error.is_object_missing() => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// The manifest with the set's label.
    pub(super) fn labelled(&self, mut manifest: Value) -> Value {
        manifest["metadata"]["labels"][PART_OF] = self.adopter.label.into();
        manifest
    }

    /// Succeeds if nothing but its name keeps the manifest from being created.
    pub(super) async fn could_create(&self, write: &Write) -> Result<(), ApiError> {
        let path = write
            .resource
            .collection(write.placed.key.namespace.as_deref());
        let create = Request::create(path, &self.labelled(write.manifest())).dry_run();
        match self.client.send(&create).await {
            Err(error)
                if error
                    .status()
                    .is_none_or(|status| status.reason != "AlreadyExists") =>
            {
                Err(error)
            }
            _ => Ok(()),
        }
    }

    /// Applies without a look at the object. `None` if it turns out to need one.
    pub(super) async fn write_blind(
        &self,
        write: &Write,
        expected: &Expected,
        mode: Mode,
    ) -> Result<Option<Written>, Failure> {
        let preconditions = &match expected {
            // Version 1 is never an object's, so this creates it or conflicts.
            Expected::Absent => vec![("resourceVersion", "1")],
            Expected::Member {
                uid,
                resource_version,
            } => vec![("uid", uid.as_str()), ("resourceVersion", resource_version)],
            Expected::Unread => return Ok(None),
        };
        let exists = *expected != Expected::Absent;
        let (manifest, mut warnings) = write.manifest_to_send(mode);
        let mut manifest = self.labelled(manifest);
        let (after, from_server) = match self.apply(write, &mut manifest, preconditions, mode).await
        {
            Err(error) if exists && may_have_remedy(&error) => return Ok(None),
            applied => applied?,
        };
        let is_wrong =
            write.placed.key.kind.is_custom() && fields::mangles_empties(&manifest, &after);
        // Whoever shares the fields that stay may also keep those alive that should go.
        let is_shared = mode == Mode::DryRun && Ownership::unshared(&after).is_some();
        if exists && (is_wrong || is_shared) {
            return Ok(None);
        }
        warnings.extend(from_server);
        Ok(Some(Written {
            expected: expected.clone(),
            before: None,
            displaced: None,
            inherits: false,
            after,
            warnings,
        }))
    }

    /// Returns the result and the server's warnings. The nulls that the server refuses are taken
    /// out of `manifest`.
    async fn apply(
        &self,
        write: &Write,
        manifest: &mut Value,
        preconditions: &[(&str, &str)],
        mode: Mode,
    ) -> Result<(Value, Vec<String>), ApiError> {
        let response = loop {
            for &(field, value) in preconditions {
                manifest["metadata"][field] = value.into();
            }
            let mut request = Request::apply(write.resource.path(&write.placed.key), manifest);
            if let Some(metadata) = manifest["metadata"].as_object_mut() {
                for (field, _) in preconditions {
                    metadata.remove(*field);
                }
            }
            if mode == Mode::DryRun {
                request = request.dry_run();
            }
            let error = match self.client.send(&request).await {
                Ok(response) => break response,
                Err(error) => error,
            };
            let refused = [blamed_fields(&error), unknown_fields(&error)].concat();
            if refused
                .iter()
                .filter(|path| drop_refused_null(manifest, path))
                .count()
                == 0
            {
                return Err(error);
            }
        };
        let mut applied = response.json()?;
        if mode == Mode::Real {
            applied = Box::pin(self.unshare(write, applied)).await;
        }
        Ok((applied, response.warnings))
    }

    /// Ends others' share in our fields. The apply has succeeded whether or not this does.
    async fn unshare(&self, write: &Write, applied: Value) -> Value {
        let mut latest = None;
        for _ in 0..ATTEMPTS {
            let object = latest.as_ref().unwrap_or(&applied);
            let Some(ownership) = Ownership::unshared(object) else {
                break;
            };
            let path = write.resource.path(&write.placed.key);
            match set_ownership(&self.client, &path, object, &ownership).await {
                // Someone else's edit in between must not end up in our fingerprint.
                Ok(patched) if fields::fingerprint(&patched) == fields::fingerprint(&applied) => {
                    return patched;
                }
                Err(error) if error.is_stale() => latest = self.read(write).await.ok().flatten(),
                Ok(_) | Err(_) => break,
            }
        }
        applied
    }
}

impl Write {
    /// The manifest and the warnings about it. A dry run comes before others have given up what
    /// this write takes from them, so it does without that.
    fn manifest_to_send(&self, mode: Mode) -> (Value, Vec<String>) {
        let key = &self.placed.key;
        let (mut manifest, warnings) = self
            .placed
            .object
            .manifest_with_warnings(key.namespace.as_deref());
        for handover in self.takes.iter().filter(|_| mode == Mode::DryRun) {
            handover.reservation.waive(&key.kind, &mut manifest);
        }
        (manifest, warnings)
    }

    pub(super) fn manifest(&self) -> Value {
        self.placed
            .object
            .manifest(self.placed.key.namespace.as_deref())
    }
}
