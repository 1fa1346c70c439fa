//! How an Application renders a chart.

use lockstep_render::{Keys, Secrets, Values, parse_value, parse_values, set_value};
use serde_json::Value;

use super::variables;
use crate::{draft::Draft, fields::Fields};

/// No set can be made, and a note says why.
pub(super) struct Impossible;

/// Reads the `helm` of the source at `source`. Returns the one of `sources` that has its values files,
/// if that is another.
pub(super) fn add(
    fields: &mut Fields<'_>,
    source: &str,
    sources: &[String],
    draft: &mut Draft,
) -> Result<Option<String>, Impossible> {
    let at = format!("{source}.helm");
    if !fields.has(&at) && !fields.has(&format!("{source}.chart")) {
        return Ok(None);
    }
    let name = draft.release_name.take().unwrap_or_default();
    draft.set(
        "build.helm.releaseName",
        fields
            .text(&format!("{at}.releaseName"))
            .unwrap_or(name.clone()),
    );
    draft.switch(
        "build.helm.skipCRDs",
        fields.flag(&format!("{at}.skipCrds")),
    );
    fields.skip(&at, &["version", "skipTests"]);
    fields.skip_if(
        &at,
        &[
            "ignoreMissingValueFiles",
            "passCredentials",
            "skipSchemaValidation",
        ],
        false,
    );
    let mut values = values(fields, &at);
    for item in fields.items(&format!("{at}.parameters")) {
        let path = fields.text(&format!("{item}.name")).unwrap_or_default();
        let Some(value) = variables::expand(fields, &format!("{item}.value"), &name, draft) else {
            continue;
        };
        let is_text = fields.flag(&format!("{item}.forceString")) || value.starts_with(['"', '\'']);
        set_value(
            &mut values,
            &path,
            if is_text {
                value.into()
            } else {
                parse_value(&value)
            },
        );
    }
    draft.set("build.helm.values", values);
    files(fields, &format!("{at}.valueFiles"), sources, draft)
}

/// `valuesObject` takes the place of `values`.
fn values(fields: &mut Fields<'_>, at: &str) -> Values {
    let text_at = format!("{at}.values");
    let text = fields.text(&text_at).unwrap_or_default();
    if let Value::Object(values) = fields.take(&format!("{at}.valuesObject")) {
        return values;
    }
    let parsed = parse_values(
        "the text",
        text.as_bytes(),
        &Keys::default(),
        &mut Secrets::default(),
    );
    parsed
        .map_err(|error| fields.gap(&text_at, error))
        .unwrap_or_default()
}

fn files(
    fields: &mut Fields<'_>,
    at: &str,
    sources: &[String],
    draft: &mut Draft,
) -> Result<Option<String>, Impossible> {
    let mut holders = Vec::new();
    for item in fields.items(at) {
        let Some(mut file) = fields.text(&item) else {
            continue;
        };
        if file.contains("://") {
            fields.gap(&item, "Lockstep reads no values from a URL");
            continue;
        }
        let mut holder = None;
        if let Some((name, path)) = file.strip_prefix('$').and_then(|it| it.split_once('/')) {
            holder = sources
                .iter()
                .find(|it| fields.peek(&format!("{it}.ref")) == name)
                .cloned();
            file = format!("/{path}");
        }
        // Of a chart in a repository, `values.yaml` is read in any case.
        if holder.is_some() || file != "values.yaml" || !holders.is_empty() {
            holders.push(holder);
            draft.push("build.helm.valuesFiles", file);
        }
    }
    holders.dedup();
    if holders.len() > 1 && !draft.get("source.helm").is_null()
        || holders.iter().flatten().count() > 1
    {
        fields.gap(
            at,
            "a set takes all its files from one source, so none is made",
        );
        return Err(Impossible);
    }
    Ok(holders.into_iter().flatten().next())
}
