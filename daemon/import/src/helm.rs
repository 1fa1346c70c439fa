//! A release that was installed with `helm`.

use std::sync::LazyLock;

use lockstep_fetch::without_login;
use lockstep_release::HelmRelease;
use lockstep_render::Secrets;
use regex::Regex;
use serde_json::{Value, json};

use crate::{
    document::Id,
    draft::{Draft, reference},
    note::Note,
};

/// The names of values that are secret, though no Secret of the chart may hold them.
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(pass(word|wd|phrase)?|token|credentials|(api|access|private|secret)_?key|(^|\.|app|client|cookie|jwt|session|shared)_?secret)$")
        .expect("the pattern is valid")
});

/// A shorter value may be in a Secret by chance.
const DISTINCT_LENGTH: usize = 4;

/// `url` is that of the chart's repository, or of the chart in a registry.
pub(crate) fn convert(id: &Id, release: HelmRelease, url: &str, home: &str) -> Draft {
    let mut draft = Draft::new(id, home);
    let url = without_login(url);
    let url = url.trim_end_matches('/');
    let in_registry = url
        .strip_suffix(&format!("/{}", release.chart))
        .filter(|_| url.starts_with("oci://"));
    draft.set("source.helm.url", in_registry.unwrap_or(url));
    draft.set_chart(&release.chart, Some(release.version));
    draft.set("build.helm.releaseName", &*id.name);
    draft.set("apply.namespace", &*id.namespace);
    // Helm looks at the cluster only when it is run.
    draft.set("apply.drift", "Report");
    draft.set("apply.updateChartCRDs", false);
    let (mut values, mut paths) = (Value::Object(release.values), Vec::new());
    withhold(&mut values, "", &release.secrets, &mut paths);
    draft.set("build.helm.values", values);
    let secret = Id::new("Secret", &id.namespace, &format!("{}-values", id.name));
    for path in paths {
        let (mut from, key) = (
            reference(&secret),
            path.replace(|it: char| !it.is_ascii_alphanumeric() && it != '.', "-"),
        );
        let text = format!(
            "put the value of {path}, which `helm get values` shows, into the Secret {} under the key {key}",
            secret.name
        );
        draft.notes.push(Note {
            is_gap: false,
            place: id.to_string(),
            text,
        });
        from["key"] = key.into();
        draft.push(
            "build.helm.valuesFrom",
            json!({"secretRef": from, "targetPath": path}),
        );
    }
    draft
}

/// Takes the secret values out of `value`, which is at `path`, and adds their paths to `paths`.
/// Tells whether nothing is left of it.
fn withhold(value: &mut Value, path: &str, secrets: &Secrets, paths: &mut Vec<String>) -> bool {
    match value {
        Value::String(text) if !text.is_empty() => {
            let is_in_secret = text.len() >= DISTINCT_LENGTH && secrets.has_part(text);
            let is_secret = is_in_secret || SECRET_NAME.is_match(path);
            paths.extend(is_secret.then(|| path.to_owned()));
            is_secret
        }
        // A port may be part of a connection string.
        Value::Number(number) => {
            let text = number.to_string();
            let is_secret = (text.len() >= DISTINCT_LENGTH && secrets.contains(&text))
                || SECRET_NAME.is_match(path);
            paths.extend(is_secret.then(|| path.to_owned()));
            is_secret
        }
        Value::Object(fields) if !fields.is_empty() => {
            let dot = if path.is_empty() { "" } else { "." };
            fields.retain(|key, it| {
                !withhold(
                    it,
                    &format!("{path}{dot}{}", key.replace('.', "\\.")),
                    secrets,
                    paths,
                )
            });
            fields.is_empty()
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                if withhold(item, &format!("{path}[{index}]"), secrets, paths) {
                    item.take();
                }
            }
            false
        }
        _ => false,
    }
}
