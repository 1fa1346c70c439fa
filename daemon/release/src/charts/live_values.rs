//! Puts a cluster's own values in place of those that a chart draws at random.
//!
//! Which values those are shows in two renderings from the same input.

use std::collections::HashMap;

use base64::{Engine as _, engine::general_purpose::STANDARD};
use lockstep_render::Secrets;
use lockstep_sync::Reader;
use serde_json::Value;

use crate::{error::BuildError, objects::BuiltObjects};

/// A shorter text may have been drawn twice by chance.
const DISTINCT_LENGTH: usize = 6;

/// `first`, with the live value wherever `second` has another. Where the cluster has several for one
/// that was drawn, that of a member counts, unless `hooks_lead`.
pub(super) async fn keep(
    reader: &Reader,
    first: &BuiltObjects,
    second: &BuiltObjects,
    hooks_lead: bool,
) -> Result<BuiltObjects, BuildError> {
    let (mut objects, mut members) = (first.clone(), first.members.to_vec());
    let of_members = members.iter_mut().zip(&*second.members);
    let of_hooks = objects.hooks.iter_mut().zip(&second.hooks);
    let of_hooks = of_hooks.map(|(hook, twin)| (&mut hook.object, &twin.object));
    let mut pairs: Vec<_> = of_members.chain(of_hooks).collect();
    if hooks_lead {
        pairs.rotate_right(second.hooks.len().min(first.hooks.len()));
    }
    pairs.retain(|(object, twin)| object.key() == twin.key() && **object != **twin);

    let (mut kept, mut secrets) = (KeptValues::default(), Secrets::default());
    let mut random = Vec::new();
    for (object, twin) in pairs {
        let mut live = reader.live(object).await?.unwrap_or_default();
        if object.key().kind.as_pair() == ("", "Secret") && live.is_object() {
            live["stringData"] = decoded(&live["data"]);
            secrets.add_leaves(&live["stringData"]);
        }
        let (mut json, twin) = (object.to_json(), twin.to_json());
        each_random(&mut json, &twin, &live, &mut |drawn, twin, live| {
            kept.note(drawn, twin, live);
        });
        random.push((object, json, twin, live));
    }
    for (object, mut json, twin, live) in random {
        each_random(&mut json, &twin, &live, &mut |drawn, _, live| {
            kept.restore(drawn, live);
        });
        *object = object.rewritten(&json, object.origin())?;
    }
    objects.members = members.into();
    objects.conceal(&secrets);
    Ok(objects)
}

/// The live text for each that was drawn, so that all objects which share a value go on doing so.
#[derive(Default)]
struct KeptValues(HashMap<String, String>);

impl KeptValues {
    fn note(&mut self, drawn: &Value, twin: &Value, live: &Value) {
        let [Some(drawn), Some(twin), Some(live)] = [drawn, twin, live].map(Value::as_str) else {
            return;
        };
        if let [Some(drawn), Some(twin), Some(live)] = [drawn, twin, live].map(decode) {
            self.note_text(&drawn, &twin, &live);
        }
        self.note_text(drawn, twin, live);
    }

    fn note_text(&mut self, drawn: &str, twin: &str, live: &str) {
        if drawn.len() >= DISTINCT_LENGTH {
            let kept = by_lines(drawn, twin, live).unwrap_or_else(|| live.to_owned());
            self.0
                .entry(STANDARD.encode(drawn))
                .or_insert(STANDARD.encode(&kept));
            self.0.entry(drawn.to_owned()).or_insert(kept);
        }
    }

    fn restore(&self, drawn: &mut Value, live: &Value) {
        match drawn.as_str().and_then(|text| self.0.get(text)) {
            Some(kept) => *drawn = kept.as_str().into(),
            None if live.is_null() => {}
            None => live.clone_into(drawn),
        }
    }
}

/// A file of settings in which only the random ones are from `live`. There is none unless each of
/// those is found there by its key.
fn by_lines(drawn: &str, twin: &str, live: &str) -> Option<String> {
    let [drawn, twin] = [drawn, twin].map(|it| it.split('\n').collect::<Vec<_>>());
    if drawn.len() != twin.len() {
        return None;
    }
    let keep = |(line, other): (&str, &str)| {
        if line == other {
            return Some(line.to_owned());
        }
        let key = &line[..=line.find([':', '='])?];
        let mut found = live
            .lines()
            .filter(|it| it.starts_with(key) && other.starts_with(key));
        found
            .next()
            .filter(|_| found.next().is_none())
            .map(str::to_owned)
    };
    let lines: Option<Vec<_>> = drawn.into_iter().zip(twin).map(keep).collect();
    Some(lines?.join("\n"))
}

/// Calls `visit` with each value in `first` that is another in `second`, with that, and with the live one.
fn each_random(
    first: &mut Value,
    second: &Value,
    live: &Value,
    visit: &mut impl FnMut(&mut Value, &Value, &Value),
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
        _ => visit(first, second, live),
    }
}

pub(super) fn decoded(data: &Value) -> Value {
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

    fn kept(mut first: Value, second: &Value, live: &Value) -> Value {
        let mut kept = KeptValues::default();
        each_random(&mut first, second, live, &mut |drawn, twin, live| {
            kept.note(drawn, twin, live);
        });
        each_random(&mut first, second, live, &mut |drawn, _, live| {
            kept.restore(drawn, live);
        });
        first
    }

    #[test]
    fn only_what_is_drawn_is_taken_from_the_cluster() {
        let env = |entries: &[(&str, &str)]| -> Value {
            let entries = entries.iter();
            entries
                .map(|(name, value)| json!({"name": name, "value": value}))
                .collect()
        };
        let rendering = |it: &str| {
            env(&[
                ("MODE", "old"),
                ("TOKEN", it),
                ("COPY", &STANDARD.encode(it)),
            ])
        };
        let live = env(&[("TOKEN", "the live"), ("MODE", "new")]);
        let kept = kept(rendering("the first"), &rendering("the second"), &live);
        assert_eq!(kept, rendering("the live"));
    }

    #[test]
    fn a_file_keeps_its_password_and_takes_the_other_settings_from_the_rendering() {
        let file = |mode, word| format!("mode = {mode}\npassword = {word}\n");
        for form in [
            |it: String| json!(it),
            |it: String| json!(STANDARD.encode(it)),
        ] {
            let live = form(format!("added = 1\n{}", file("new", "live")));
            let kept = kept(
                form(file("old", "first")),
                &form(file("old", "second")),
                &live,
            );
            assert_eq!(kept, form(file("old", "live")));
        }
    }
}
