//! Reads and edits `managedFields`: who owns which part of an object.

mod changes;
mod deployer;
mod ignore;
pub(crate) mod managers;
mod node;
mod obstacles;
mod ownership;
mod placeholder;
mod predict;
pub(crate) mod server_path;
mod set;

use std::borrow::Cow;

use serde_json::Value;

pub(crate) use changes::changed_fields;
pub(crate) use ignore::{IgnoredField, WHOLE_OBJECT, of_manager};
pub(crate) use managers::MANAGER;
pub(crate) use obstacles::{Obstacle, obstacles};
pub(crate) use ownership::Ownership;
pub(crate) use placeholder::{Placeholders, keep_filled};
pub(crate) use predict::{mangles_empties, merge_patch, predict};

use crate::ShortDigest;

/// The fields that we own, with their values. `None` if we never applied the object.
pub(crate) fn owned_part(object: &Value) -> Option<Value> {
    Some(set::extract(object, managers::our_fields(object)?))
}

/// A hash of the fields that we own and of their values. `None` if we never applied the object.
///
/// The paths are hashed too, so a field that is empty and then taken over still counts as changed.
pub(crate) fn fingerprint(object: &Value) -> Option<ShortDigest> {
    let fields = &*watched(object, managers::our_fields(object)?);
    Some(ShortDigest::of_json(&(
        fields,
        set::extract(object, fields),
    )))
}

/// What Lockstep's commands write into a set is never drift, where that set is itself a member.
fn watched<'a>(object: &Value, fields: &'a Value) -> Cow<'a, Value> {
    let group = object["apiVersion"]
        .as_str()
        .and_then(|it| it.split('/').next());
    let mut fields = Cow::Borrowed(fields);
    if object["kind"] == "RootSyncSet"
        && group == Some("lockstep.dev")
        && let Some(Value::Object(spec)) = fields.to_mut().get_mut("f:spec")
    {
        for field in lockstep_model::COMMAND_FIELDS {
            spec.remove(&format!("f:{field}"));
        }
    }
    fields
}
