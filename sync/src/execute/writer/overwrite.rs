//! Applies an object over a state that has been read: to adopt it, to repair it, or because an
//! apply without a look would not do.

use lockstep_model::listed;
use serde_json::Value;

use super::{Expected, Mode, Writer, Written};
use crate::{
    DriftMode, ObjectKey,
    client::{ApiError, Request},
    escape::escape,
    execute::{
        failure::{Failure, blamed_fields, may_have_remedy},
        remedy::{Remedy, RemedySearch, is_verdict, may_be_custom},
    },
    fields::{self, IgnoredField, Ownership, WHOLE_OBJECT, managers},
    object::scale_target,
    plan::{Cause, Write, adopt::Admission},
};

const REPLICAS: &str = "/spec/replicas";

impl Writer<'_> {
    pub(super) async fn overwrite(
        &self,
        write: &Write,
        found: Value,
        is_busy: bool,
        mode: Mode,
    ) -> Result<Written, Failure> {
        let key = &write.placed.key;
        let live = self.view.reduce(key, &found);
        if live.terminating {
            return Err(Failure::Terminating);
        }
        let admission = self
            .adopter
            .admit(key, self.inventory.get(key), &live)
            .map_err(Failure::Conflict)?;
        let (mut manifest, mut warnings) = write.manifest_to_send(mode);
        let (unshared, ownership) = self.take_over(write, &found, &manifest, admission);
        let inherits = ownership != unshared;
        let mut before = found.clone();
        before["metadata"]["managedFields"] = ownership.to_json();

        let uses_live = self
            .keep_live_values(write, &mut manifest, &before, admission)
            .await?;
        let mut manifest = self.labelled(manifest);
        // A busy object's version keeps changing, so it is pinned only if we rely on what we read.
        let pin = if !is_busy || uses_live || admission == Admission::Adoption {
            "resourceVersion"
        } else {
            "uid"
        };
        let is_plain = ownership == Ownership::of(&found)
            && !(may_be_custom(&found) && fields::predict(&found, &ownership, &manifest).empties);
        let first_mode = if is_plain { mode } else { Mode::DryRun };
        let first = self
            .apply(
                write,
                &mut manifest,
                &preconditions(&found, pin),
                first_mode,
            )
            .await;

        let (after, from_server) = match first {
            Ok(applied) if is_plain => applied,
            Err(error) if !may_have_remedy(&error) => return Err(error.into()),
            first => {
                let path = write.resource.path(key);
                let search = RemedySearch {
                    client: &self.client,
                    path: path.clone(),
                    live: &found,
                    manifest: &manifest,
                    ignored: &find_ignored(&write.placed.ignored, &manifest, &found),
                    rejection: first.as_ref().err(),
                };
                let fallback = (inherits && admission == Admission::Adoption).then_some(unshared);
                let mut remedy = find_remedy(&search, ownership, fallback).await?;
                before["metadata"]["managedFields"] = remedy.ownership.to_json();
                warnings.append(&mut remedy.warnings);
                if mode == Mode::DryRun {
                    (
                        remedy.after,
                        first.map(|(_, warnings)| warnings).unwrap_or_default(),
                    )
                } else {
                    let prepared = remedy.prepare(&self.client, &path, &found).await?;
                    self.apply(write, &mut manifest, &preconditions(&prepared, pin), mode)
                        .await?
                }
            }
        };
        warnings.extend(from_server);
        Ok(Written {
            expected: Expected::Unread,
            displaced: managers::displaced(&found, &after),
            before: Some(before),
            inherits,
            after,
            warnings,
        })
    }

    /// Who should own what before the apply: without and with the fields that we inherit.
    fn take_over(
        &self,
        write: &Write,
        found: &Value,
        manifest: &Value,
        admission: Admission,
    ) -> (Ownership, Ownership) {
        let unshared = Ownership::unshared(found).filter(|_| write.cause == Cause::Release);
        let unshared = unshared.unwrap_or_else(|| Ownership::of(found));
        let mut ownership = unshared.clone();
        if !write.placed.ignored.iter().any(|it| it == WHOLE_OBJECT) {
            if admission == Admission::Adoption {
                ownership.adopt(found, manifest);
            }
            if self.policy.drift == DriftMode::Strict {
                ownership.inherit(managers::is_by_hand);
            }
        }
        (unshared, ownership)
    }

    /// Edits `manifest` to leave alone what is others' to set, and tells whether there may be any.
    async fn keep_live_values(
        &self,
        write: &Write,
        manifest: &mut Value,
        live: &Value,
        admission: Admission,
    ) -> Result<bool, ApiError> {
        let mut ignored = write.placed.ignored.clone();
        let properties = write.placed.object.properties();
        let replicas_change_hands = properties.declares_replicas != managers::owns_replicas(live)
            || (properties.declares_replicas && admission == Admission::Adoption);
        if replicas_change_hands
            && !ignored.iter().any(|path| path == REPLICAS)
            && self.is_autoscaled(&write.placed.key).await?
        {
            ignored.push(REPLICAS.to_owned());
        }
        let has_placeholders = fields::keep_filled(manifest, live);
        for field in find_ignored(&ignored, manifest, live) {
            field.keep_live_value(manifest, live);
        }
        Ok(has_placeholders || !ignored.is_empty())
    }

    /// Whether a HorizontalPodAutoscaler from outside the release targets the object.
    async fn is_autoscaled(&self, key: &ObjectKey) -> Result<bool, ApiError> {
        let Some(namespace) = &key.namespace else {
            return Ok(false);
        };
        let path = format!(
            "/apis/autoscaling/v2/namespaces/{}/horizontalpodautoscalers",
            escape(namespace)
        );
        let list: Value = match self.client.send(&Request::list(path)).await {
            Err(error) if matches!(error.code(), Some(403 | 404)) => return Ok(false),
            answer => answer?.json()?,
        };
        let mut targets = list["items"]
            .as_array()
            .into_iter()
            .flatten()
            .map(scale_target);
        Ok(targets.any(|(kind, name)| kind == key.kind && name == key.name))
    }
}

fn find_ignored(ignored: &[String], manifest: &Value, live: &Value) -> Vec<IgnoredField> {
    let each = ignored.iter();
    each.flat_map(|it| IgnoredField::find(it, manifest, live))
        .collect()
}

/// Falls back on `without_inheriting` where the server does not let the inherited fields go, such as
/// an immutable one. They are no reason to fail, and even less to recreate the object.
async fn find_remedy(
    search: &RemedySearch<'_>,
    ownership: Ownership,
    without_inheriting: Option<Ownership>,
) -> Result<Remedy, ApiError> {
    match (search.find(ownership).await, without_inheriting) {
        (Err(error), Some(ownership)) if is_verdict(&error) => {
            let mut remedy = search.find(ownership).await?;
            let fields = listed(blamed_fields(&error));
            remedy.warnings.push(format!(
                "the fields of its former deployer stay: the server refuses their removal at {fields}"
            ));
            Ok(remedy)
        }
        (result, _) => result,
    }
}

/// The UID, as a version alone would let the apply create an object that has gone, and `field`.
fn preconditions<'a>(object: &'a Value, field: &'a str) -> [(&'a str, &'a str); 2] {
    ["uid", field].map(|field| {
        (
            field,
            object["metadata"][field].as_str().unwrap_or_default(),
        )
    })
}
