//! No value adds structure to a check's query or address.
//!
//! The input is the value on one line, and then the query or the address.

use lockstep_api::Bound;
use lockstep_checks::fuzzing::{address, query};
use serde_json::json;
use url::Url;

use super::substitution::Every;
use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "checks",
    check,
    seed_files: &[include_str!("../../seeds/checks.txt")],
    words: &[
        "",
        "\"",
        "'",
        "`",
        "\\",
        "#",
        "\n",
        "=~",
        "}",
        "${vars.a}",
        "$${",
        ":-",
        "/",
        "..",
        "@",
        "é",
    ],
};

fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let (value, text) = input.split_once('\n').unwrap_or_default();
    if let Ok(bound) = serde_json::from_value::<Bound>(json!(value)) {
        assert!(!bound.admits(f64::NAN));
    }
    // A default is the template's own text, and so is an escape that takes the value's first letter.
    if value.is_empty() || text.contains("\\$") {
        return;
    }
    let [filled, plain] = [value, "a"].map(|it| query(text, &Every(it)));
    if let (Ok(filled), Some(plain)) = (filled, plain.ok().and_then(|it| structure(&it))) {
        assert_eq!(structure(&filled), Some(plain), "{filled}");
    }
    let [filled, plain] = [value, "a"].map(|it| Url::parse(&address(text, &Every(it)).ok()?).ok());
    if let (Some(filled), Some(plain), true) =
        (filled, plain, text.starts_with("https://example.com/"))
    {
        assert_eq!(filled.origin(), plain.origin());
        assert_eq!(filled.query_pairs().count(), plain.query_pairs().count());
    }
}

/// What Prometheus reads as neither a word nor the content of a string, if each string ends.
fn structure(query: &str) -> Option<String> {
    let (mut marks, mut chars) = (String::new(), query.chars());
    while let Some(mark) = chars.next() {
        if !mark.is_ascii_alphanumeric() && !"_.:".contains(mark) {
            marks.push(mark);
        }
        if matches!(mark, '"' | '\'' | '`') {
            while let Some(inner) = Some(chars.next()?).filter(|it| *it != mark) {
                if inner == '\\' && mark != '`' {
                    chars.next();
                }
            }
        }
    }
    Some(marks)
}
