//! `${cluster.name}`, `${cluster.labels.KEY}` and `${vars.KEY}`, replaced in parsed values.
//!
//! What starts like one of them and goes on differently is an error. Nothing else that looks like
//! `${…}` is touched, and a replacement is never searched again.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::{Captures, Regex};
use serde_json::Value;

use crate::{ContentId, Error, Manifest, Reason, Result};

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let form = r"(?x) \$ (?<escape>\$)? \{ (?:
        (?<name> cluster\.name | (?:cluster\.labels|vars) \. [A-Za-z0-9_./-]+ )
        (?: :- (?<default> [^}]*? ) )?
        (?: \| (?<type> [A-Za-z]+ ) )? \}
      | \x20* (?<malformed> (?: vars\. | cluster\.(?:name|labels?) (?-u:\b) ) [A-Za-z0-9_./-]* )
        (?<call> \( )?
    )";
    Regex::new(form).expect("the pattern is valid")
});

/// A short text can repeat a long value many times. No server takes an object of this size.
pub(crate) const MAX_INSERTED: usize = 8 << 20;

/// The references in `text`, malformed ones included. `${vars.join()}` belongs to a script.
fn references(text: &str) -> impl Iterator<Item = Captures<'_>> {
    REFERENCE
        .captures_iter(text)
        .filter(|found| found.name("call").is_none())
}

/// The length of the reference that `text` starts with, if it does.
pub(crate) fn reference_at_start(text: &str) -> Option<usize> {
    let rest = text.trim_start_matches('$').strip_prefix('{')?;
    let is_likely = rest.starts_with("vars.") || rest.starts_with("cluster.");
    let found = is_likely.then(|| REFERENCE.find(text))??;
    (found.start() == 0).then_some(found.end())
}

/// Whether a file is worth parsing for references.
pub(crate) fn may_be_in(file: &[u8]) -> bool {
    references(&String::from_utf8_lossy(file)).next().is_some()
}

/// Where variables get their values.
pub trait Variables {
    /// The value of a full name, such as `vars.replicas` or `cluster.name`.
    fn get(&self, name: &str) -> Option<&str>;
}

/// The variables that a build asked for. It keeps only a hash of each value, which may be secret.
#[derive(Debug, Default)]
pub(crate) struct UsedVariables(BTreeMap<String, Option<ContentId>>);

impl UsedVariables {
    pub(crate) fn add(&mut self, name: &str, value: Option<&str>) {
        self.0
            .entry(name.to_owned())
            .or_insert_with(|| Self::hash(value));
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub(crate) fn are_the_same_in(&self, variables: Option<&dyn Variables>) -> bool {
        let now = |name| Self::hash(variables.and_then(|variables| variables.get(name)));
        self.0.iter().all(|(name, then)| now(name) == *then)
    }

    fn hash(value: Option<&str>) -> Option<ContentId> {
        value.map(|value| ContentId::of(value.as_bytes()))
    }
}

/// A set that is itself synced has variables of its own, for its own clusters.
pub(crate) fn are_replaced_in(api_version: &str) -> bool {
    !api_version.starts_with("lockstep.dev/")
}

/// The names that a manifest refers to; `None` if [`replace_in_value`] would leave it as it is.
pub fn names_in(manifest: &Manifest) -> Option<BTreeSet<String>> {
    // Most builds have no reference, and need not compile the pattern.
    if !manifest.text().contains("${") || !REFERENCE.is_match(manifest.text()) {
        return None;
    }
    let mut object = manifest.to_json();
    if !are_replaced_in(object["apiVersion"].as_str()?) {
        return None;
    }
    let mut names = BTreeSet::new();
    let collected = each_string(&mut object, &mut |text| {
        names.extend(names_in_text(text));
        Ok(None)
    });
    collected.ok().map(|()| names)
}

pub(crate) fn names_in_text(text: &str) -> impl Iterator<Item = String> {
    let unescaped = references(text).filter(|found| found.name("escape").is_none());
    unescaped.filter_map(|found| Some(found.name("name")?.as_str().to_owned()))
}

/// Replaces the variables in every string of `value`. Keys stay as they are.
pub fn replace_in_value(value: &mut Value, variables: &dyn Variables) -> Result<()> {
    let mut room = MAX_INSERTED;
    each_string(value, &mut |text| {
        let whole = REFERENCE
            .captures(text)
            .filter(|found| found[0].len() == text.len());
        Ok(Some(match whole {
            Some(found) if found.name("type").is_some() && found.name("escape").is_none() => {
                typed(&found, variables)?
            }
            _ => replace_within(text, variables, &as_it_is, &mut room)?.into(),
        }))
    })
}

/// Like [`replace_in_value`], for a chart's values: they become objects, which are searched in
/// their turn, so whatever looks like a reference afterwards is escaped.
pub fn replace_in_chart_values(value: &mut Value, variables: &dyn Variables) -> Result<()> {
    replace_in_value(value, variables)?;
    each_string(value, &mut |text| Ok(Some(escape(text, |_| true).into())))
}

/// Each reference in the strings of `value`, as [`escape`] shows it to its filter.
pub(crate) fn references_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => references(text)
            .map(|found| without_escape(&found).to_owned())
            .collect(),
        Value::Array(items) => items.iter().flat_map(references_in).collect(),
        Value::Object(entries) => entries.values().flat_map(references_in).collect(),
        _ => Vec::new(),
    }
}

/// Changes `text` so that a replacement leaves the references that pass `filter` as they are now.
pub fn escape(text: &str, filter: impl Fn(&str) -> bool) -> String {
    let (mut escaped, mut copied) = (String::new(), 0);
    for found in references(text).filter(|found| filter(without_escape(found))) {
        let start = found.get_match().start();
        escaped.extend([&text[copied..start], "$"]);
        copied = start;
    }
    escaped + &text[copied..]
}

fn without_escape<'a>(found: &Captures<'a>) -> &'a str {
    found.get_match().as_str().trim_start_matches('$')
}

/// Replaces the variables in text that must stay text.
pub fn replace_in_text(text: &str, variables: &dyn Variables) -> Result<String> {
    replace_quoted(text, variables, &as_it_is)
}

/// Gives a value as it must be written in some place, or nothing if it cannot stand there.
pub type Quote = dyn Fn(&str) -> Option<Cow<'_, str>>;

#[expect(clippy::unnecessary_wraps, reason = "it is a `Quote`")]
fn as_it_is(value: &str) -> Option<Cow<'_, str>> {
    Some(value.into())
}

/// Like [`replace_in_text`], for text in another language, to which a value must not add structure.
pub fn replace_quoted(text: &str, variables: &dyn Variables, quote: &Quote) -> Result<String> {
    replace_within(text, variables, quote, &mut { MAX_INSERTED })
}

fn replace_within(
    text: &str,
    variables: &dyn Variables,
    quote: &Quote,
    room: &mut usize,
) -> Result<String> {
    let (mut replaced, mut copied) = (String::new(), 0);
    for found in references(text) {
        let span = found.get_match().range();
        replaced.push_str(&text[copied..span.start]);
        replaced.push_str(&match (found.name("escape"), found.name("type")) {
            (Some(_), _) => text[span.start + 1..span.end].into(),
            (None, Some(_)) => {
                return Err(refuse(
                    &found,
                    "has a type, so it must be the whole of a value",
                ));
            }
            (None, None) => {
                let value = quote(value_of(&found, variables)?).ok_or_else(|| {
                    refuse(&found, "has characters that cannot stand in this place")
                })?;
                *room = room.checked_sub(value.len()).ok_or_else(|| {
                    let limit = MAX_INSERTED >> 20;
                    refuse(&found, &format!("adds more than the limit of {limit} MiB"))
                })?;
                value
            }
        });
        copied = span.end;
    }
    Ok(replaced + &text[copied..])
}

fn value_of<'a>(found: &Captures<'a>, variables: &'a dyn Variables) -> Result<&'a str> {
    if let Some(name) = found.name("malformed") {
        let message = format!(
            "the reference that starts with ${{{} is malformed: write ${{vars.KEY}}, \
             ${{vars.KEY:-default}} or ${{vars.KEY|int}}, or start with $${{ to keep it as text",
            name.as_str()
        );
        return Err(Error::new(Reason::InvalidVariable, message));
    }
    let default = found.name("default").map(|default| default.as_str());
    if default.is_some_and(|default| default.contains("${")) {
        return Err(refuse(found, "has another reference in its default"));
    }
    variables.get(&found["name"]).or(default).ok_or_else(|| {
        let name = &found["name"];
        let message = format!("${{{name}}} is not set (write $${{{name}}} to keep it as text)");
        Error::new(Reason::UnknownVariable, message)
    })
}

fn typed(found: &Captures, variables: &dyn Variables) -> Result<Value> {
    let text = value_of(found, variables)?.trim();
    let (value, problem) = match &found["type"] {
        "int" => (
            text.parse::<i64>().ok().map(Value::from),
            "is not an integer",
        ),
        "bool" => (
            text.to_ascii_lowercase()
                .parse::<bool>()
                .ok()
                .map(Value::from),
            "is neither true nor false",
        ),
        _ => (None, "has an unknown type: there are int and bool"),
    };
    value.ok_or_else(|| refuse(found, problem))
}

/// Names the variable and never its value, which may be from a Secret.
fn refuse(found: &Captures, problem: &str) -> Error {
    Error::new(
        Reason::InvalidVariable,
        format!("${{{}}} {problem}", &found["name"]),
    )
}

/// Calls `change` on each string that may hold a reference.
fn each_string(
    value: &mut Value,
    change: &mut dyn FnMut(&str) -> Result<Option<Value>>,
) -> Result<()> {
    match value {
        Value::String(text) if text.contains("${") => {
            if let Some(changed) = change(text)? {
                *value = changed;
            }
            Ok(())
        }
        Value::Array(items) => items
            .iter_mut()
            .try_for_each(|item| each_string(item, change)),
        Value::Object(entries) => entries
            .values_mut()
            .try_for_each(|item| each_string(item, change)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    struct Fixed;

    impl Variables for Fixed {
        fn get(&self, name: &str) -> Option<&str> {
            match name {
                "cluster.name" => Some("eu-1"),
                "cluster.labels.example.com/tier" => Some("gold"),
                "vars.replicas" => Some("3"),
                "vars.tricky" => Some("a\n  b: ${vars.replicas}"),
                _ => None,
            }
        }
    }

    fn replaced(text: &str) -> Result<Value, String> {
        let mut value = json!({"${vars.key}": [text]});
        replace_in_value(&mut value, &Fixed).map_err(|error| error.to_string())?;
        Ok(value["${vars.key}"][0].take())
    }

    #[test]
    fn only_the_three_forms_are_replaced() {
        for (text, expected) in [
            (
                "${cluster.name}.${cluster.labels.example.com/tier}",
                json!("eu-1.gold"),
            ),
            ("${vars.replicas}", json!("3")),
            ("${vars.replicas|int}", json!(3)),
            ("${vars.replicas:-1|int}", json!(3)),
            ("${vars.debug:-False|bool}", json!(false)),
            ("${vars.zone:-a:b-1}${vars.zone:-}", json!("a:b-1")),
            ("${vars.tricky}", json!("a\n  b: ${vars.replicas}")),
            ("$${vars.unknown|int}", json!("${vars.unknown|int}")),
            (
                "${HOME:-/} $${PID} $$ ${cluster.region} ${vars.f()}",
                json!("${HOME:-/} $${PID} $$ ${cluster.region} ${vars.f()}"),
            ),
        ] {
            assert_eq!(replaced(text), Ok(expected));
        }
    }

    #[test]
    fn a_refusal_names_the_variable_and_not_its_value() {
        for (text, expected) in [
            ("${vars.zone}", "${vars.zone} is not set"),
            ("${cluster.name|int}", "${cluster.name} is not an integer"),
            (
                "${vars.replicas|float}",
                "${vars.replicas} has an unknown type",
            ),
            ("x${vars.replicas|int}", "${vars.replicas} has a type, so"),
            ("${vars.a:-${vars.b}}", "${vars.a} has another reference"),
        ] {
            let error = replaced(text).unwrap_err();
            assert!(
                error.starts_with(expected) && !error.contains("eu-1"),
                "{error}"
            );
        }
    }

    #[test]
    fn what_variables_add_to_one_object_is_limited() {
        struct Long(String);
        impl Variables for Long {
            fn get(&self, _: &str) -> Option<&str> {
                Some(&self.0)
            }
        }
        let long = Long("x".repeat(MAX_INSERTED / 8));
        let replace = |count| replace_in_value(&mut json!(vec!["${vars.a}"; count]), &long);
        assert!(replace(8).is_ok());
        let error = replace(9).unwrap_err().to_string();
        assert_eq!(error, "${vars.a} adds more than the limit of 8 MiB");
    }

    #[test]
    fn a_malformed_reference_is_refused_unless_it_is_escaped() {
        for text in [
            "${vars.replicas:=5Gi}",
            "${vars.replicas:?unset}",
            "${vars.replicas=1}",
            "${vars.replicas | int}",
            "${vars.replicas|}",
            "${vars.replicas:-1",
            "${vars.replicas",
            "${vars.}",
            "${ vars.replicas }",
            "${cluster.name^^}",
            "${cluster.labels}",
            "${cluster.label.tier}",
        ] {
            let error = replaced(&format!("size: {text}")).unwrap_err();
            assert!(error.contains("is malformed"), "{text}: {error}");
            assert_eq!(replaced(&format!("${text}")), Ok(json!(text)));
        }
        for text in [
            "${{ vars.TOKEN }}",
            "${var.zone}",
            "${cluster}",
            "${cluster.namespace}",
        ] {
            assert_eq!(replaced(text), Ok(json!(text)));
        }
    }

    #[test]
    fn chart_values_come_through_the_second_pass_as_through_one() {
        let mut twice = json!([
            "$${vars.x}",
            "$$${vars.x}",
            "$${vars.x:=1}",
            "${vars.tricky}",
            "${vars.replicas|int}"
        ]);
        let mut once = twice.clone();
        replace_in_value(&mut once, &Fixed).unwrap();
        replace_in_chart_values(&mut twice, &Fixed).unwrap();
        replace_in_value(&mut twice, &Fixed).unwrap();
        assert_eq!(twice, once);
    }
}
