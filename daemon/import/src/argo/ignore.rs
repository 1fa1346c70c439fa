//! `ignoreDifferences`, as rules of `apply.ignore`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use crate::{draft::Draft, fields::Fields};

/// One step of the jq expressions that only name a place.
static STEP: LazyLock<Regex> = LazyLock::new(|| {
    let form = r#"(?x) ^ \s* \|? \s* (?:
          select \( \s* \. (?<key> \w+ ) \s* == \s* "? (?<value> [^"()\s]* ) "? \s* \)
        | \.? \[ \s* (?: " (?<bracketed> [^"]* ) " | (?<index> \d* ) ) \s* \]
        | \. (?: " (?<quoted> [^"]* ) " | (?<name> \w+ ) )
    ) \?? \s*"#;
    Regex::new(form).expect("the pattern is valid")
});

/// Adds the rule for the item at `at`.
pub(super) fn add(fields: &mut Fields<'_>, at: &str, draft: &mut Draft) {
    let mut rule = json!({"group": ""});
    for field in ["group", "kind", "name", "namespace"] {
        match fields.text(&format!("{at}.{field}")) {
            Some(glob) if glob == "*" => rule[field] = ().into(),
            Some(glob) if glob.contains('*') => {
                return fields.gap(at, "a rule cannot select by a pattern");
            }
            Some(text) => rule[field] = text.into(),
            None => {}
        }
    }
    let mut paths = fields.texts(&format!("{at}.jsonPointers"));
    for item in fields.items(&format!("{at}.jqPathExpressions")) {
        match fields.text(&item).as_deref().and_then(path_of) {
            Some(path) => paths.push(path),
            None => fields.gap(&item, "Lockstep has no path for this expression"),
        }
    }
    let managers = fields.texts(&format!("{at}.managedFieldsManagers"));
    let lists = [("paths", paths), ("managers", managers)];
    if lists.iter().any(|(_, list)| !list.is_empty()) {
        for (field, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
            rule[field] = list.into();
        }
        draft.push("apply.ignore", rule);
    }
}

fn path_of(mut expression: &str) -> Option<String> {
    let escape = |text: &str| text.replace('~', "~0").replace('/', "~1");
    let mut path = String::new();
    while !expression.is_empty() {
        let step = STEP.captures(expression)?;
        expression = &expression[step[0].len()..];
        let mut texts = ["bracketed", "index", "quoted", "name"]
            .into_iter()
            .filter_map(|it| step.name(it));
        path = match texts.next().map(|it| it.as_str()) {
            Some("") => path + "/*",
            Some(text) => format!("{path}/{}", escape(text)),
            None => format!(
                "{}/[{}={}]",
                path.strip_suffix("/*")?,
                &step["key"],
                escape(&step["value"])
            ),
        };
    }
    Some(path)
}

#[cfg(test)]
mod tests {
    use super::path_of;

    #[test]
    fn a_jq_expression_that_names_a_place_becomes_a_path() {
        for (expression, path) in [
            (".spec.replicas", Some("/spec/replicas")),
            (
                ".webhooks[]?.clientConfig.caBundle",
                Some("/webhooks/*/clientConfig/caBundle"),
            ),
            (r#".data["a/b.c"]"#, Some("/data/a~1b.c")),
            (r#".metadata.labels."a.b""#, Some("/metadata/labels/a.b")),
            (".spec.ports[0].port", Some("/spec/ports/0/port")),
            (
                r#".spec.containers[] | select(.name == "web") | .image"#,
                Some("/spec/containers/[name=web]/image"),
            ),
            (r#".spec.containers[] | select(.name != "web")"#, None),
            (".a, .b", None),
            (".. | .image", None),
        ] {
            assert_eq!(path_of(expression).as_deref(), path, "{expression}");
        }
    }
}
