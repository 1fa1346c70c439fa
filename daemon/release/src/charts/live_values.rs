//! Puts a cluster's own values in place of those that a chart draws at random.
//!
//! Which values those are shows in two renderings from the same input.

use std::collections::HashMap;

use base64::{Engine as _, engine::general_purpose::STANDARD};
use lockstep_render::Secrets;
use lockstep_sync::{Object, Reader};
use serde_json::Value;

use crate::{error::BuildError, objects::BuiltObjects};

/// The members of `first`, with the live value wherever `second` has another. Also returns its
/// secrets, with the values that were taken from Secrets.
pub(super) async fn keep(
    reader: &Reader,
    first: &BuiltObjects,
    second: &BuiltObjects,
) -> Result<(Vec<Object>, Secrets), BuildError> {
    let twins: HashMap<_, _> = second.members.iter().map(|it| (it.key(), it)).collect();
    let (mut kept, mut secrets) = (KeptValues::default(), first.secrets.clone());
    let mut random = Vec::new();
    for (index, member) in first.members.iter().enumerate() {
        let Some(twin) = twins.get(member.key()).filter(|twin| **twin != member) else {
            continue;
        };
        let mut live = reader.live(member).await?.unwrap_or_default();
        if member.key().kind.as_pair() == ("", "Secret") && live.is_object() {
            live["stringData"] = decoded(&live["data"]);
            secrets.add_leaves(&live["stringData"]);
        }
        let (mut json, twin) = (member.to_json(), twin.to_json());
        each_random(&mut json, &twin, &live, &mut |drawn, live| {
            kept.note(drawn, live);
        });
        random.push((index, json, twin, live));
    }
    let mut members = first.members.to_vec();
    for (index, mut json, twin, live) in random {
        each_random(&mut json, &twin, &live, &mut |drawn, live| {
            kept.restore(drawn, live);
        });
        members[index] = Object::new(&json, members[index].origin())?;
    }
    Ok((members, secrets))
}

/// The live text for each that was drawn, for an object that has the same value and is not there yet.
#[derive(Default)]
struct KeptValues(HashMap<String, String>);

impl KeptValues {
    fn note(&mut self, drawn: &Value, live: &Value) {
        if let Some((drawn, live)) = drawn.as_str().zip(live.as_str()) {
            self.0.insert(drawn.to_owned(), live.to_owned());
            self.0.insert(STANDARD.encode(drawn), STANDARD.encode(live));
            self.0.extend(decode(drawn).zip(decode(live)));
        }
    }

    fn restore(&self, drawn: &mut Value, live: &Value) {
        if !live.is_null() {
            live.clone_into(drawn);
        } else if let Some(kept) = drawn.as_str().and_then(|text| self.0.get(text)) {
            *drawn = kept.as_str().into();
        }
    }
}

/// Calls `visit` with each value in `first` that is another in `second`, and with the live one.
fn each_random(
    first: &mut Value,
    second: &Value,
    live: &Value,
    visit: &mut impl FnMut(&mut Value, &Value),
) {
    match first {
        _ if first == second || second.is_null() => {}
        Value::Object(fields) => {
            for (name, value) in fields {
                each_random(value, &second[name], &live[name], visit);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                // Another release may have put a variable or a container elsewhere in its list.
                let live = match item.get("name") {
                    Some(name) if *name == second[index]["name"] => {
                        let mut all = live.as_array().into_iter().flatten();
                        all.find(|it| it["name"] == *name).unwrap_or(&Value::Null)
                    }
                    _ => &live[index],
                };
                each_random(item, &second[index], live, visit);
            }
        }
        _ => visit(first, live),
    }
}

fn decoded(data: &Value) -> Value {
    let entries = data.as_object().into_iter().flatten();
    let texts = entries.filter_map(|(key, value)| Some((key, decode(value.as_str()?)?)));
    texts.collect()
}

fn decode(text: &str) -> Option<String> {
    String::from_utf8(STANDARD.decode(text).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_drawn_is_taken_from_the_cluster() {
        let rendering = |drawn: &str| {
            let env = [
                ("MODE", "old"),
                ("TOKEN", drawn),
                ("COPY", &STANDARD.encode(drawn)),
            ];
            json!({"env": env.map(|(name, value)| json!({"name": name, "value": value}))})
        };
        let (mut first, second) = (rendering("first"), rendering("second"));
        let live =
            json!({"env": [{"name": "TOKEN", "value": "live"}, {"name": "MODE", "value": "new"}]});
        let mut kept = KeptValues::default();
        each_random(&mut first, &second, &live, &mut |drawn, live| {
            kept.note(drawn, live);
        });
        each_random(&mut first, &second, &live, &mut |drawn, live| {
            kept.restore(drawn, live);
        });
        assert_eq!(first, rendering("live"));
    }
}
