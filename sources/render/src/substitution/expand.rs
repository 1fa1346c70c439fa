//! The forms of a shell's parameter expansion that Flux has.

use std::collections::BTreeSet;

use regex::Regex;

use crate::{
    Error, Reason, Result,
    variables::{self, MAX_INSERTED, Variables},
};

const MAX_DEPTH: usize = 32;

/// Each before those that it starts with.
const OPERATORS: [&str; 18] = [
    ":=", ":-", ":?", ":+", "=", ":", "^^", "^", ",,", ",", "//", "/#", "/%", "/", "##", "#", "%%",
    "%",
];

/// Expands the texts of one object.
pub(super) struct Expander<'a> {
    variables: &'a dyn Variables,
    /// The names that gave nothing for want of a value.
    pub(super) unset: BTreeSet<String>,
    room: usize,
}

impl<'a> Expander<'a> {
    pub(super) fn new(variables: &'a dyn Variables) -> Self {
        Self {
            variables,
            unset: BTreeSet::new(),
            room: MAX_INSERTED,
        }
    }

    /// Lockstep's own references stay, and what only looks like one in a value is escaped.
    pub(super) fn expand(&mut self, mut text: &str) -> Result<String> {
        let mut expanded = String::new();
        while let Some(start) = text.find('$') {
            expanded.push_str(&text[..start]);
            text = &text[start..];
            if let Some(length) = variables::reference_at_start(text) {
                expanded.push_str(&text[..length]);
                text = &text[length..];
            } else if eat(&mut text, "${") {
                expanded.push_str(&variables::escape(&self.reference(&mut text, 0)?, |_| true));
            } else {
                text = text.strip_prefix("$$").unwrap_or(&text[1..]);
                expanded.push('$');
            }
        }
        Ok(expanded + text)
    }

    /// Reads from after `${` to after the `}`.
    fn reference(&mut self, text: &mut &str, depth: usize) -> Result<String> {
        let is_length = eat(text, "#");
        let end = text.find(|it: char| !it.is_alphanumeric() && it != '_');
        let name;
        (name, *text) = text.split_at(end.unwrap_or(text.len()));
        let operator = OPERATORS
            .into_iter()
            .find(|it| eat(text, it))
            .unwrap_or_default();
        let malformed = || {
            let message = format!(
                "the reference that starts with ${{{name} is malformed: start with $${{ to keep it as text"
            );
            Error::new(Reason::InvalidVariable, message)
        };
        if name.is_empty() || depth > MAX_DEPTH {
            return Err(malformed());
        }
        let separator = operator
            .chars()
            .next()
            .filter(|it| *it == '/' || operator == ":");
        let has_escapes = separator == Some('/');
        let first = self.argument(text, separator, has_escapes, depth)?;
        let second = match separator {
            Some(separator) if eat(text, &separator.to_string()) => {
                Some(self.argument(text, None, has_escapes, depth)?)
            }
            _ => None,
        };
        let value = self.value(name, operator.ends_with(['=', '-', '?', '+']));
        let result = match (is_length, operator) {
            (true, "") if first.is_empty() => Some(value.len().to_string()),
            (true, _) => None,
            (false, _) => apply(operator, value, &first, second.as_deref(), self.room),
        };
        let result = result.filter(|_| eat(text, "}")).ok_or_else(malformed)?;
        self.room = self.room.checked_sub(result.len()).ok_or_else(|| {
            let message = format!(
                "${{{name}}} adds more than the limit of {} MiB",
                MAX_INSERTED >> 20
            );
            Error::new(Reason::InvalidVariable, message)
        })?;
        Ok(result)
    }

    /// Reads up to `separator` or `}`.
    fn argument(
        &mut self,
        text: &mut &str,
        separator: Option<char>,
        has_escapes: bool,
        depth: usize,
    ) -> Result<String> {
        let mut argument = String::new();
        while let Some(next) = text
            .chars()
            .next()
            .filter(|it| *it != '}' && Some(*it) != separator)
        {
            if eat(text, "${") {
                argument.push_str(&self.reference(text, depth + 1)?);
            } else if has_escapes && eat(text, "\\/") {
                argument.push('/');
            } else if has_escapes && eat(text, "\\\\") {
                argument.push('\\');
            } else {
                argument.push(next);
                *text = &text[next.len_utf8()..];
            }
        }
        Ok(argument)
    }

    fn value(&mut self, name: &str, has_default: bool) -> String {
        let value = self.variables.get(&format!("vars.{name}"));
        if value.is_none() && !has_default {
            self.unset.insert(name.to_owned());
        }
        value.unwrap_or_default().replace('\n', "")
    }
}

fn eat(text: &mut &str, start: &str) -> bool {
    text.strip_prefix(start)
        .inspect(|rest| *text = rest)
        .is_some()
}

/// There is no result for arguments that do not fit the operator. One that would be longer than
/// `room` is cut off after that.
fn apply(
    operator: &str,
    value: String,
    first: &str,
    second: Option<&str>,
    room: usize,
) -> Option<String> {
    let split = || value.split_at(value.ceil_char_boundary(1));
    Some(match operator {
        ":=" | ":-" | ":?" | ":+" | "=" if value.is_empty() => first.to_owned(),
        ":=" | ":-" | ":?" | ":+" | "=" => value,
        ":" => substring(&value, first, second).unwrap_or(value),
        "/" => value.replacen(first, second?, 1),
        "//" => value.replacen(first, second?, room / second?.len().max(1) + 1),
        "/#" => match value.strip_prefix(first) {
            Some(rest) => [second?, rest].concat(),
            None => value,
        },
        "/%" => match value.strip_suffix(first) {
            Some(rest) => [rest, second?].concat(),
            None => value,
        },
        "#" | "##" | "%" | "%%" => trim(&value, operator, first)?,
        _ if !first.is_empty() => return None,
        "^^" => value.to_uppercase(),
        ",," => value.to_lowercase(),
        "^" => split().0.to_uppercase() + split().1,
        "," => split().0.to_lowercase() + split().1,
        _ => value,
    })
}

fn substring(value: &str, start: &str, length: Option<&str>) -> Option<String> {
    let start: isize = start.parse().ok()?;
    let start =
        usize::try_from(start).unwrap_or(value.chars().count().saturating_add_signed(start));
    let length = length.map_or(Some(usize::MAX), |it| it.parse().ok())?;
    Some(value.chars().skip(start).take(length).collect())
}

/// `value` without the shortest or longest start or end that matches `glob`.
fn trim(value: &str, operator: &str, glob: &str) -> Option<String> {
    let parts = glob.chars().map(|letter| match letter {
        '*' if operator == "#" => ".*?".to_owned(),
        '*' => ".*".to_owned(),
        '?' => ".".to_owned(),
        '[' | ']' | '-' => letter.to_string(),
        _ => regex::escape(&letter.to_string()),
    });
    let glob: String = parts.collect();
    let form = match operator {
        "%" => format!("^(.*){glob}$"),
        "%%" => format!("^(.*?){glob}$"),
        _ => format!("^{glob}(.*)$"),
    };
    Some(Regex::new(&form).ok()?.replace(value, "$1").into_owned())
}
