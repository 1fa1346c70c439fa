//! Stand-ins for values that an import must not know, or that differ from cluster to cluster.
//!
//! They pass through builds as text, and become Lockstep's variables when a set is written. Until then
//! they cannot be mistaken for text that only looks like a variable.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::{Captures, Regex};
use serde_json::Value;

use crate::document::Id;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("\u{e000}([^@\u{e001}]*)(?:@([^/]*)/([^/]*)/([^\u{e001}]*))?\u{e001}")
        .expect("the pattern is valid")
});

/// Stands for a variable such as `cluster.name`.
pub(crate) fn of_variable(name: &str) -> String {
    format!("\u{e000}{name}\u{e001}")
}

/// Stands for the value of `key` in a Secret or a ConfigMap.
pub(crate) fn of_key(data: &Id, key: &str) -> String {
    of_variable(&format!(
        "vars.{key}@{}/{}/{}",
        data.kind, data.namespace, data.name
    ))
}

pub(crate) fn is_in(value: &impl ToString) -> bool {
    value.to_string().contains('\u{e000}')
}

/// Whether `value` has one for something else than a generator's item.
pub(crate) fn has_variable(value: &impl ToString) -> bool {
    PLACEHOLDER
        .captures_iter(&value.to_string())
        .any(|it| !it[1].starts_with("item."))
}

/// `text` with only the placeholders for a generator's item.
pub(crate) fn without_variables(text: &str) -> String {
    let kept = |it: &Captures<'_>| {
        if has_variable(&&it[0]) {
            String::new()
        } else {
            it[0].to_owned()
        }
    };
    PLACEHOLDER.replace_all(text, kept).into_owned()
}

/// The Secrets and ConfigMaps that the placeholders in `value` stand for.
pub(crate) fn sources(value: &Value) -> BTreeSet<Id> {
    let text = value.to_string();
    let source = |found: Captures<'_>| Some(Id::new(found.get(2)?.as_str(), &found[3], &found[4]));
    PLACEHOLDER
        .captures_iter(&text)
        .filter_map(source)
        .collect()
}

/// `text` with variables in place of placeholders.
pub(crate) fn spell_out(text: &str) -> String {
    PLACEHOLDER.replace_all(text, "$${$1}").into_owned()
}

/// Changes every string in `value`.
pub(crate) fn rewrite(value: &mut Value, change: &impl Fn(&str) -> String) {
    each_leaf(value, &|leaf| {
        if let Value::String(text) = leaf {
            *text = change(text);
        }
    });
}

/// Calls `visit` with all in `value` that is neither a list nor a map.
pub(crate) fn each_leaf(value: &mut Value, visit: &impl Fn(&mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|it| each_leaf(it, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|it| each_leaf(it, visit)),
        leaf => visit(leaf),
    }
}
