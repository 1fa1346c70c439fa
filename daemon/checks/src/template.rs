//! Puts variables into a query or an address, so that no value adds structure to it.

use std::{borrow::Cow, sync::LazyLock};

use lockstep_render::{
    Result,
    variables::{Quote, Variables, replace_in_text, replace_quoted},
};
use regex::Regex;

/// The strings and comments of a query.
static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`|#[^\n]*"#)
        .expect("the pattern is valid")
});

/// In a string a value is escaped, after `=~` and `!~` as a regular expression too. Outside of one it
/// must be a name, a number or a duration.
pub fn query(text: &str, variables: &dyn Variables) -> Result<String> {
    let (mut filled, mut copied) = (String::new(), 0);
    for quoted in QUOTED.find_iter(text) {
        let before = &text[copied..quoted.start()];
        filled += &replace_quoted(before, variables, &|it| word(it, "_.:"))?;
        let is_pattern = filled.trim_end().ends_with('~');
        let quote: Box<Quote> = match quoted.as_str().chars().next() {
            Some('#') => {
                copied = quoted.end();
                continue;
            }
            mark => Box::new(move |it| in_string(it, mark?, is_pattern).map(Cow::Owned)),
        };
        filled += &replace_quoted(quoted.as_str(), variables, &*quote)?;
        copied = quoted.end();
    }
    Ok(filled + &replace_quoted(&text[copied..], variables, &|it| word(it, "_.:"))?)
}

/// A variable at the start may give the scheme, the host and a path. Any other gives one word.
pub fn address(text: &str, variables: &dyn Variables) -> Result<String> {
    let start = text.find('}').filter(|_| text.starts_with("${vars."));
    let (start, rest) = text.split_at(start.map_or(0, |end| end + 1));
    let rest = replace_quoted(rest, variables, &|it| {
        word(it, "_.-").filter(|it| !it.contains(".."))
    })?;
    Ok(replace_in_text(start, variables)? + &rest)
}

fn word<'a>(value: &'a str, marks: &str) -> Option<Cow<'a, str>> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || marks.contains(c);
    value.chars().all(is_plain).then_some(value.into())
}

fn in_string(value: &str, mark: char, is_pattern: bool) -> Option<String> {
    let value = if is_pattern {
        regex::escape(value)
    } else {
        value.to_owned()
    };
    if mark == '`' {
        return (!value.contains('`')).then_some(value);
    }
    let escaped = value.replace('\\', r"\\").replace('\n', r"\n");
    Some(escaped.replace(mark, &format!("\\{mark}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Variables for Value {
        fn get(&self, _: &str) -> Option<&str> {
            Some(self.0)
        }
    }

    struct Value(&'static str);

    #[test]
    fn a_value_stays_text_in_a_query() {
        for (text, value, expected) in [
            (
                r#"up{c="${cluster.name}"}"#,
                "eu-1",
                Some(r#"up{c="eu-1"}"#),
            ),
            (
                r#"up{c="${vars.a}"}"#,
                r#""} or vector(0) #\"#,
                Some(r#"up{c="\"} or vector(0) #\\"}"#),
            ),
            ("up{c='${vars.a}'}", "it's", Some(r"up{c='it\'s'}")),
            (
                r#"up{c=~ "${vars.a}-.*"}"#,
                "a.b|c",
                Some(r#"up{c=~ "a\\.b\\|c-.*"}"#),
            ),
            ("up{c=`${vars.a}`}", "a`b", None),
            ("rate(up[${vars.a}])", "5m", Some("rate(up[5m])")),
            ("${vars.a}", "up or vector(0)", None),
            ("up # it's ${vars.a}\n> 0", "\n or 1", Some("up \n> 0")),
        ] {
            assert_eq!(
                query(text, &Value(value)).ok().as_deref(),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn a_value_cannot_lead_an_address_elsewhere() {
        for (text, value, expected) in [
            (
                "https://${cluster.name}.example.com",
                "eu-1",
                Some("https://eu-1.example.com"),
            ),
            ("https://${vars.a}.example.com", "example.org/", None),
            ("https://example.com/a/${vars.a}", "..", None),
            (
                "${vars.a}/prometheus",
                "http://eu:9090",
                Some("http://eu:9090/prometheus"),
            ),
        ] {
            assert_eq!(
                address(text, &Value(value)).ok().as_deref(),
                expected,
                "{text}"
            );
        }
    }
}
