//! Values that must not be shown, and their removal from text.

use std::{cmp::Reverse, collections::BTreeSet, fmt};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
const MASK: &str = "***";
/// A shorter value is masked only as a whole word: `1` must not garble every hash.
const DISTINCT_LENGTH: usize = 6;

/// Secret values. `Debug` shows only their number.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secrets(BTreeSet<(Reverse<usize>, String)>);

impl Secrets {
    /// Adds a value, also in the forms that it takes inside JSON, a URL and a Secret.
    pub fn add(&mut self, value: &str) {
        let quoted = Value::from(value).to_string();
        let quoted = &quoted[1..quoted.len() - 1];
        // As a chart's `toJson` and `urlquery` write it.
        let for_html = [('&', r"\u0026"), ('<', r"\u003c"), ('>', r"\u003e")]
            .iter()
            .fold(quoted.to_owned(), |text, (plain, escaped)| {
                text.replace(*plain, escaped)
            });
        let in_query = utf8_percent_encode(value, RESERVED)
            .to_string()
            .replace("%20", "+");
        let forms = [
            value,
            quoted,
            &for_html,
            &in_query,
            &BASE64_STANDARD.encode(value),
        ];
        // Indented in a diff or a log, a value of several lines is no longer in one piece.
        let lines = value
            .lines()
            .filter(|line| line.trim().len() >= DISTINCT_LENGTH);
        for form in forms
            .into_iter()
            .chain(lines)
            .map(str::trim)
            .filter(|form| !form.is_empty())
        {
            self.0.insert((Reverse(form.len()), form.to_owned()));
        }
    }

    /// Adds every string and number in `value`.
    pub fn add_leaves(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add(text),
            Value::Number(number) => self.add(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_leaves(item)),
            Value::Object(entries) => entries.values().for_each(|item| self.add_leaves(item)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Adds all of `other`.
    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// Whether `value` is one of them.
    pub fn contains(&self, value: &str) -> bool {
        let value = value.trim();
        self.0.contains(&(Reverse(value.len()), value.to_owned()))
    }

    /// Whether `text` is in one of them, as a password is in a connection string.
    pub fn has_part(&self, text: &str) -> bool {
        self.0
            .iter()
            .any(|(_, secret)| secret.contains(text.trim()))
    }

    /// False if [`Self::redact`] would change neither `json` nor any value in it.
    pub fn may_be_in(&self, json: &str) -> bool {
        self.0.iter().any(|(_, secret)| json.contains(secret))
    }

    /// `text` with every value masked, the longest first.
    pub fn redact(&self, text: &str) -> String {
        self.0
            .iter()
            .fold(text.to_owned(), |text, (_, secret)| match secret.len() {
                _ if !text.contains(secret) => text,
                DISTINCT_LENGTH.. => text.replace(secret, MASK),
                _ => mask_word(&text, secret),
            })
    }
}

fn mask_word(text: &str, word: &str) -> String {
    let (mut masked, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        if !text[..start].ends_with(char::is_alphanumeric)
            && !text[end..].starts_with(char::is_alphanumeric)
        {
            masked.extend([&text[copied..start], MASK]);
            copied = end;
        }
    }
    masked + &text[copied..]
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secrets({})", self.0.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_masked_in_each_of_its_forms() {
        let mut secrets = Secrets::default();
        secrets.add_leaves(&serde_json::json!([
            "hunter\"2",
            "db",
            "a&b <c>",
            "",
            "first line\nsecond line"
        ]));
        assert_eq!(
            secrets.redact("xhunter\"2 hunter\\\"2 aHVudGVyIjI= db-0 mariadb\n  second line"),
            "x*** *** *** ***-0 mariadb\n  ***"
        );
        assert_eq!(
            secrets.redact(r"a\u0026b \u003cc\u003e a%26b+%3Cc%3E"),
            "*** ***"
        );
    }
}
