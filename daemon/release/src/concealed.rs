//! Values that held a secret when they were applied.
//!
//! A diff masks the secrets of the build at hand. The cluster may hold those of an earlier one, so
//! the record has a short hash of each value that had one in it.

use std::{collections::BTreeSet, sync::Arc};

use lockstep_render::Secrets;
use lockstep_sync::{Object, ShortDigest};
use serde_json::Value;

/// The marks of the values in `objects` that hold one of `secrets`, in order. A Secret's own values
/// are never shown, and need none.
pub(crate) fn marks(objects: &[Object], secrets: &Secrets) -> Arc<[String]> {
    let mut marks = BTreeSet::new();
    for object in objects {
        if secrets.may_be_in(object.text()) && object.key().kind.as_pair() != ("", "Secret") {
            collect(&object.to_json(), secrets, &mut marks);
        }
    }
    marks.into_iter().collect()
}

/// Whether `text` held a secret when it was applied, by the `recorded` marks, and is not in the build
/// that has the `present` ones. Nobody knows any more which part of it is the secret.
pub(crate) fn is_earlier_secret(
    text: &str,
    recorded: &BTreeSet<String>,
    present: &[String],
) -> bool {
    let mark = mark(text);
    recorded.contains(&mark) && present.binary_search(&mark).is_err()
}

fn collect(value: &Value, secrets: &Secrets, marks: &mut BTreeSet<String>) {
    let text = match value {
        Value::Object(map) => return map.values().for_each(|it| collect(it, secrets, marks)),
        Value::Array(items) => return items.iter().for_each(|it| collect(it, secrets, marks)),
        Value::Null | Value::Bool(_) => return,
        Value::Number(number) => &number.to_string(),
        Value::String(text) => text,
    };
    if secrets.redact(text) != *text {
        marks.insert(mark(text));
    }
}

fn mark(text: &str) -> String {
    ShortDigest::of_bytes(text.as_bytes()).short()
}
