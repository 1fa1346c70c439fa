//! Compares Lockstep's objects with a reference tool's.

use serde_json::Value;

/// Gives `own` the text of `reference` wherever `again` has another.
pub fn take_random_text(own: &mut Value, reference: &Value, again: &Value) {
    match (own, reference, again) {
        (Value::String(own), Value::String(first), Value::String(second)) if first != second => {
            own.clone_from(first);
        }
        (Value::Object(own), ..) => {
            for (key, value) in own {
                take_random_text(value, &reference[key], &again[key]);
            }
        }
        (Value::Array(own), ..) => {
            for (index, value) in own.iter_mut().enumerate() {
                take_random_text(value, &reference[index], &again[index]);
            }
        }
        _ => {}
    }
}

/// The first place where two values differ.
pub fn difference(path: &str, own: Option<&Value>, reference: Option<&Value>) -> Option<String> {
    match (own, reference) {
        _ if own == reference => None,
        (Some(Value::Object(own)), Some(Value::Object(reference))) => own
            .keys()
            .chain(reference.keys())
            .find_map(|key| difference(&format!("{path}/{key}"), own.get(key), reference.get(key))),
        (Some(Value::Array(own)), Some(Value::Array(reference))) => {
            (0..own.len().max(reference.len())).find_map(|index| {
                difference(
                    &format!("{path}/{index}"),
                    own.get(index),
                    reference.get(index),
                )
            })
        }
        _ => {
            let show = |value: Option<&Value>| value.map_or("nothing".to_owned(), Value::to_string);
            Some(format!(
                "at {path} Lockstep has {:.200}, the reference {:.200}",
                show(own),
                show(reference)
            ))
        }
    }
}
