//! Replaces secret values by marks that show only whether they change.

use serde_json::Value;

use crate::{Object, object::redact};

const HIDDEN: &str = "***";
const BEFORE: &str = "*** (before)";
const AFTER: &str = "*** (after)";
const GZIP_IN_BASE64: &str = "H4sI";
const METADATA: [&str; 7] = [
    "annotations",
    "finalizers",
    "generateName",
    "labels",
    "name",
    "namespace",
    "ownerReferences",
];

/// Masks the two sides of a Secret.
pub(super) fn secret(before: &mut Value, after: &mut Value) {
    let sides = [&*before, &*after].map(|side| Object::new(side, "").ok());
    // Some tools keep a copy of the manifest in an annotation, perhaps of an earlier one.
    let reveals = |text: &str| {
        ["\"data\"", "data:", "stringData"]
            .iter()
            .any(|field| text.contains(field))
            || text.starts_with(GZIP_IN_BASE64)
            || sides
                .iter()
                .flatten()
                .any(|side| redact(text, side) != text)
    };
    mask_map(before, after, "/metadata/annotations", reveals);
    mask_map(before, after, "/data", |_| true);
    // The server has not seen a manifest whose namespace is new, so a mistake may still be in it.
    for side in [before, after] {
        mask_unknown(
            side,
            &[
                "apiVersion",
                "data",
                "immutable",
                "kind",
                "metadata",
                "type",
            ],
        );
        if let Some(metadata) = side.get_mut("metadata") {
            mask_unknown(metadata, &METADATA);
        }
    }
}

/// Masks the fields of `map` that are not `known`.
fn mask_unknown(map: &mut Value, known: &[&str]) {
    for (name, value) in map.as_object_mut().into_iter().flatten() {
        if !known.contains(&name.as_str()) {
            *value = HIDDEN.into();
        }
    }
}

/// Masks the entries of the map at `pointer` whose text `is_secret`.
fn mask_map(
    before: &mut Value,
    after: &mut Value,
    pointer: &str,
    is_secret: impl Fn(&str) -> bool,
) {
    let copy = |side: &Value| side.pointer(pointer).cloned().unwrap_or_default();
    let (old, new) = (copy(before), copy(after));
    for (side, other, mark) in [(before, new, BEFORE), (after, old, AFTER)] {
        let entries = side.pointer_mut(pointer).and_then(Value::as_object_mut);
        for (name, value) in entries.into_iter().flatten() {
            let hides = |it: &Value| it.as_str().is_none_or(&is_secret);
            if hides(value) || other.get(name).is_some_and(hides) {
                let changes = other.get(name).is_some_and(|other| other != value);
                *value = if changes { mark } else { HIDDEN }.into();
            }
        }
    }
}

/// Masks the secrets that `conceal` knows, wherever they are. It knows only the present ones, so
/// a value that one of them replaces is assumed to be the earlier secret.
pub(super) fn embedded(before: &mut Value, after: &mut Value, conceal: &impl Fn(&str) -> String) {
    match (before, after) {
        (Value::Object(old), Value::Object(new)) => {
            for (_, value) in new.iter_mut().filter(|(name, _)| !old.contains_key(*name)) {
                alone(value, conceal);
            }
            for (name, value) in old {
                match new.get_mut(name) {
                    Some(successor) => embedded(value, successor, conceal),
                    None => drop(alone(value, conceal)),
                }
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            let paired = old.len().min(new.len());
            for value in old[paired..].iter_mut().chain(&mut new[paired..]) {
                alone(value, conceal);
            }
            for (value, successor) in old.iter_mut().zip(new) {
                embedded(value, successor, conceal);
            }
        }
        (old, new) => {
            let changes = old != new;
            let (in_old, in_new) = (alone(old, conceal), alone(new, conceal));
            if changes && !old.is_null() && (in_new > in_old || old == new) {
                *old = BEFORE.into();
            }
        }
    }
}

/// Masks the secrets in a value that has no counterpart, and counts them.
fn alone(value: &mut Value, conceal: &impl Fn(&str) -> String) -> usize {
    let text = match value {
        Value::Object(map) => return map.values_mut().map(|it| alone(it, conceal)).sum(),
        Value::Array(items) => return items.iter_mut().map(|it| alone(it, conceal)).sum(),
        Value::Null | Value::Bool(_) => return 0,
        Value::Number(number) => number.to_string(),
        Value::String(text) => text.clone(),
    };
    let masked = conceal(&text);
    if masked == text {
        return 0;
    }
    let count = masked.matches(HIDDEN).count();
    *value = masked.into();
    count
}
