//! The variables that Argo CD replaces in a chart's parameters and Jsonnet's arguments.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::{draft::Draft, fields::Fields};

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$(?:(\$|[0-9A-Za-z_]+)|\{([^}]+)\})").expect("the pattern is valid")
});

/// The text at `path` of the Application `name`. With another variable there is none, and a gap.
pub(super) fn expand(
    fields: &mut Fields<'_>,
    path: &str,
    name: &str,
    draft: &Draft,
) -> Option<String> {
    let (text, mut is_known) = (fields.text(path).unwrap_or_default(), true);
    let text = VARIABLE.replace_all(&text, |found: &Captures<'_>| match found.extract().1 {
        ["$"] => "$",
        ["ARGOCD_APP_NAME"] => name,
        ["ARGOCD_APP_NAMESPACE"] => draft.get("apply.namespace").as_str().unwrap_or_default(),
        _ => {
            is_known = false;
            ""
        }
    });
    if !is_known {
        fields.gap(path, "Lockstep has no such variable");
    }
    is_known.then(|| text.into_owned())
}
