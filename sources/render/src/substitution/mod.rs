//! Flux's `${NAME}`, for the sets that ask for it. `NAME` has the value of `${vars.NAME}`.
//!
//! Flux replaces them in an object's YAML text. Here that is done in each key and value, which is
//! then read as YAML if Flux would have written it without quotes. So `"${REPLICAS}"` gives a number
//! as it does there, and no value can reach beyond its own field.

mod expand;

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use self::expand::Expander;
use crate::{
    Manifest, Result,
    variables::Variables,
    yaml::{self, Dialect},
};

/// The label or annotation that keeps an object's text as it is, with the value `disabled`.
const OPT_OUT: &str = "kustomize.toolkit.fluxcd.io/substitute";

static NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{#?(\w+)").expect("the pattern is valid"));

/// The full names that `manifest`, which is `object`, may refer to; `None` if it is to stay as it is.
pub fn names_in(manifest: &Manifest, object: &Value) -> Option<BTreeSet<String>> {
    let (text, metadata) = (manifest.text(), &object["metadata"]);
    let opts_out = ["labels", "annotations"]
        .iter()
        .any(|map| metadata[map][OPT_OUT] == "disabled");
    let names = NAME
        .captures_iter(text)
        .map(|found| format!("vars.{}", &found[1]));
    (!opts_out && (text.contains("${") || text.contains("$$"))).then(|| names.collect())
}

/// Replaces the variables in `object`, and leaves it ready for [`crate::variables::replace_in_value`].
/// Returns the names that had no value and no default, and so gave nothing.
pub fn replace(object: &mut Value, variables: &dyn Variables) -> Result<BTreeSet<String>> {
    let mut expander = Expander::new(variables);
    replace_in(object, &mut expander)?;
    Ok(expander.unset)
}

fn replace_in(value: &mut Value, expander: &mut Expander<'_>) -> Result<()> {
    match value {
        Value::String(text) if text.contains('$') => *value = scalar(text, expander)?,
        Value::Array(items) => items
            .iter_mut()
            .try_for_each(|it| replace_in(it, expander))?,
        Value::Object(entries) => {
            for (mut key, mut item) in std::mem::take(entries) {
                replace_in(&mut item, expander)?;
                if key.contains('$') {
                    key = expander.expand(&key)?;
                }
                entries.insert(key, item);
            }
        }
        _ => {}
    }
    Ok(())
}

fn scalar(text: &str, expander: &mut Expander<'_>) -> Result<Value> {
    let filled = expander.expand(text)?;
    if filled == text || !is_written_bare(text) {
        return Ok(filled.into());
    }
    let documents = yaml::parse(format!("value: {filled}").as_bytes(), Dialect::Kubectl);
    let read = documents
        .ok()
        .and_then(|all| Some(all.first()?.get("value")?.to_json()));
    Ok(read.unwrap_or(filled.into()))
}

/// Whether Go's YAML library writes `text` without quotes. With a `$` in it, it is no number.
fn is_written_bare(text: &str) -> bool {
    let starts_as_syntax = text.starts_with(|first| " #,[]{}&*!|>'\"%@`".contains(first))
        || ["- ", "? ", "---", "..."]
            .iter()
            .any(|it| text.starts_with(it));
    let has_syntax = text.ends_with([' ', ':']) || text.contains(": ") || text.contains(" #");
    !(starts_as_syntax || has_syntax || text.contains(char::is_control))
}
