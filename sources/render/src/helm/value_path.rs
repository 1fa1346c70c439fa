//! Single values and their paths, as `helm --set` takes them: `db.hosts[0].name`, with `\.` for a dot.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::values::Values;

static STEP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\[([0-9]{1,3})\]|(?:[^.\[\]\\]|\\.)+").expect("the pattern is valid")
});

/// Reads one value: a boolean, a whole number, null, a list such as `{a,b}`, or else text. Quotes make
/// it text. Unlike for `--set`, a comma or a backslash in a password is part of it.
pub fn parse_value(text: &str) -> Value {
    let between = |open, close| text.strip_prefix(open)?.strip_suffix(close);
    if let Some(quoted) = between('"', '"').or(between('\'', '\'')) {
        return quoted.into();
    }
    match between('{', '}').filter(|items| !items.contains(['"', '\n'])) {
        Some(items) => items.split_terminator(',').map(scalar).collect(),
        None => scalar(text),
    }
}

fn scalar(text: &str) -> Value {
    let number = text.parse::<i64>().ok();
    match &*text.to_ascii_lowercase() {
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Null,
        // `007` stays text.
        _ => number
            .filter(|number| number.to_string() == text)
            .map_or_else(|| text.into(), Value::from),
    }
}

/// Puts `value` at `path`, in place of whatever is in the way.
pub fn set_value(values: &mut Values, path: &str, value: Value) {
    let mut root = Value::Object(std::mem::take(values));
    let mut place = &mut root;
    for step in STEP.captures_iter(path) {
        let index = step.get(1).and_then(|it| it.as_str().parse::<usize>().ok());
        place = if let Some(index) = index {
            let mut items = place.as_array_mut().map(std::mem::take).unwrap_or_default();
            items.resize(items.len().max(index + 1), Value::Null);
            *place = items.into();
            &mut place[index]
        } else {
            if !place.is_object() {
                *place = Value::Null;
            }
            &mut place[step[0].replace("\\.", ".")]
        };
    }
    *place = value;
    *values = root.as_object_mut().map(std::mem::take).unwrap_or_default();
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_has_the_type_that_set_would_give_it() {
        for (text, expected) in [
            ("3", json!(3)),
            ("'3'", json!("3")),
            ("007", json!("007")),
            ("1.10", json!("1.10")),
            ("True", json!(true)),
            ("{a,2}", json!(["a", 2])),
            (r#"{"a": 1}"#, json!(r#"{"a": 1}"#)),
            ("p,w=\\d\n", json!("p,w=\\d\n")),
        ] {
            assert_eq!(parse_value(text), expected, "{text}");
        }
    }

    #[test]
    fn a_path_leads_through_maps_and_lists() {
        for (path, expected) in [
            ("a.c", json!({"a": {"b": [{"x": 1}], "c": "new"}})),
            ("a.b[0].y", json!({"a": {"b": [{"x": 1, "y": "new"}]}})),
            ("a.b[2]", json!({"a": {"b": [{"x": 1}, null, "new"]}})),
            (
                r"a.b.example\.com/x",
                json!({"a": {"b": {"example.com/x": "new"}}}),
            ),
        ] {
            let mut values = json!({"a": {"b": [{"x": 1}]}}).as_object().unwrap().clone();
            set_value(&mut values, path, "new".into());
            assert_eq!(Value::from(values), expected, "{path}");
        }
    }
}
