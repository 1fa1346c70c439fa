//! What a chart will ask for, found out from its text before Helm runs.

use std::{
    collections::BTreeSet,
    io::{self, Read},
    sync::LazyLock,
};

use flate2::read::GzDecoder;
use regex::Regex;
use serde_json::Value;

use super::{
    Values,
    chart::{Chart, MAX_BYTES},
    ciphertext::Ciphertexts,
    refuse,
};
use crate::{Result, budget::Budget, rendered_chart::CapabilityUse};

const MAX_ARCHIVE_NESTING: usize = 8;
/// About how many times its text a schema takes once it is parsed.
const SCHEMA_GROWTH: usize = 40;

/// A call has arguments, which tells it from the word in a description.
static LOOKUP: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\blookup\s+["`$.(\\]"#));
/// The names that are also words count only where a command begins.
static RANDOM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) \b( rand(Alpha|AlphaNum|Ascii|Numeric|Bytes|Int) | uuidv4 | encryptAES
                 | gen(PrivateKey|(CA|SelfSignedCert|SignedCert)(WithKey)?) )\b
             | (\{\{-?|[(|=]) \s* (shuffle|bcrypt|htpasswd)\b",
    )
});
/// One of the three fields, or all of `.Release`.
static REVISION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\bIs(Install|Upgrade)\b|[."]Revision\b|\.Release\s*[|)}-]"#));

fn pattern(text: &str) -> Regex {
    // Word boundaries outside ASCII would take the slow engine through every file.
    Regex::new(&text.replace(r"\b", r"(?-u:\b)")).expect("the pattern is valid")
}

/// What a chart's text shows. Any file counts, as a template can evaluate any text.
#[derive(Default)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "independent facts about one chart"
)]
pub(super) struct ChartScan {
    /// If not, no cluster has to be reachable for its draft.
    pub(super) asks_for_capabilities: bool,
    pub(super) capabilities: CapabilityUse,
    pub(super) looks_up: bool,
    pub(super) is_random: bool,
    pub(super) reads_revision: bool,
    /// Those that its templates refer to.
    pub(super) variables: BTreeSet<String>,
    /// Helm would fetch any URL and read any file that a schema names.
    pub(super) has_outside_schema: bool,
    pub(super) ciphertexts: Ciphertexts,
    unpacked: usize,
}

/// `${cluster.name}` does not count, as the settings of Elasticsearch have it too.
fn uses_variables(values: &[u8]) -> bool {
    let references = crate::variables::references_in(&String::from_utf8_lossy(values).into());
    references.iter().any(|it| !it.contains("cluster.name"))
}

impl ChartScan {
    pub(super) fn of(chart: &Chart, values: &Values, budget: &Budget) -> Result<Self> {
        let mut scan = Self::default();
        // A chart can evaluate a value as a template.
        scan.read_text(&crate::yaml::to_string(values));
        for (path, content) in &chart.files {
            scan.read(path.as_str(), content, 0, budget)
                .map_err(|error| refuse(format!("{path}: {error}")))?;
        }
        Ok(scan)
    }

    fn read(
        &mut self,
        path: &str,
        content: &[u8],
        nesting: usize,
        budget: &Budget,
    ) -> io::Result<()> {
        let mut names = path.rsplit('/');
        match (names.next(), names.next()) {
            (Some("values.schema.json"), _) => {
                let content = content
                    .strip_prefix("\u{feff}".as_bytes())
                    .unwrap_or(content);
                let _schema = budget
                    .hold(SCHEMA_GROWTH * content.len())
                    .map_err(io::Error::other)?;
                // A schema that does not parse here might still refer to anything.
                self.has_outside_schema |= !content.is_empty()
                    && serde_json::from_slice(content)
                        .map_or(true, |schema| refers_outside(&schema));
            }
            (Some(_), Some("charts")) if content.starts_with(&[0x1f, 0x8b]) => {
                self.read_archive(content, nesting, budget)?;
            }
            (Some("Chart.yaml"), _) => {
                self.asks_for_capabilities |=
                    String::from_utf8_lossy(content).contains("kubeVersion");
            }
            (Some("values.yaml"), _) if nesting > 0 && uses_variables(content) => {
                return Err(io::Error::other(
                    "a packaged subchart's values cannot use variables: unpack it",
                ));
            }
            _ => {
                let text = String::from_utf8_lossy(content);
                self.ciphertexts.add(path, &text);
                self.read_text(&text);
                if path.split('/').any(|name| name == "templates") {
                    self.variables
                        .extend(crate::variables::names_in_text(&text));
                }
            }
        }
        Ok(())
    }

    fn read_archive(&mut self, archive: &[u8], nesting: usize, budget: &Budget) -> io::Result<()> {
        for entry in
            tar::Archive::new(GzDecoder::new(archive).take(2 * MAX_BYTES as u64)).entries()?
        {
            let mut entry = entry?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
            // Helm tidies an entry's path before it looks at its name.
            let path = path.parse::<crate::TreePath>().map_err(io::Error::other)?;
            let size = usize::try_from(entry.size()).unwrap_or(usize::MAX);
            self.unpacked = self.unpacked.saturating_add(size);
            if self.unpacked >= MAX_BYTES || nesting > MAX_ARCHIVE_NESTING {
                return Err(io::Error::other(format!(
                    "it unpacks to more than the limit of {} MiB",
                    MAX_BYTES >> 20
                )));
            }
            let _content = budget.hold(size).map_err(io::Error::other)?;
            let mut content = Vec::with_capacity(size);
            entry.read_to_end(&mut content)?;
            self.read(path.as_str(), &content, nesting + 1, budget)?;
        }
        Ok(())
    }

    fn read_text(&mut self, text: &str) {
        self.asks_for_capabilities |= text.contains("Capabilities");
        self.capabilities.version |= text.contains("KubeVersion");
        for line in text
            .lines()
            .filter(|line| line.contains("APIVersions") || line.contains("apiVersions"))
        {
            // The action may itself be in quotes, so any of them may be an opening one.
            let pieces = line.split(['"', '`', '\\']).skip(1);
            let quoted = pieces.filter(|it| !it.is_empty() && !it.contains(' '));
            self.capabilities
                .api_versions
                .extend(quoted.map(String::from));
        }
        if text.contains("{{") {
            self.looks_up |= LOOKUP.is_match(text);
            self.is_random |= RANDOM.is_match(text);
            self.reads_revision |= REVISION.is_match(text);
        }
    }
}

fn refers_outside(schema: &Value) -> bool {
    match schema {
        Value::Array(items) => items.iter().any(refers_outside),
        Value::Object(entries) => entries
            .iter()
            .any(|(key, value)| match (key.as_str(), value) {
                ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(target)) => {
                    !target.starts_with('#')
                }
                ("$schema", Value::String(url)) => !is_built_in_draft(url),
                _ => refers_outside(value),
            }),
        _ => false,
    }
}

fn is_built_in_draft(url: &str) -> bool {
    let path = ["http", "https"].iter().find_map(|scheme| {
        url.strip_prefix(scheme)?
            .strip_prefix("://json-schema.org/")
    });
    let draft = path.and_then(|path| path.trim_end_matches('#').strip_suffix("schema"));
    matches!(
        draft,
        Some("" | "draft-04/" | "draft-06/" | "draft-07/" | "draft/2019-09/" | "draft/2020-12/")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_api_is_found_however_its_action_is_quoted() {
        for text in [
            r#"{{ if .Capabilities.APIVersions.Has "example.com/v1" }}"#,
            "{{ has `example.com/v1` .Capabilities.APIVersions }}",
            r#"value: "{{ .Capabilities.APIVersions.Has "example.com/v1" }}""#,
            r#"value: "{{ .Capabilities.APIVersions.Has \"example.com/v1\" }}""#,
        ] {
            let mut scan = ChartScan::default();
            scan.read_text(text);
            let found = Vec::from_iter(scan.capabilities.api_versions);
            assert_eq!(found, ["example.com/v1"], "{text}");
        }
    }

    #[test]
    fn calls_are_told_from_words() {
        for (text, expected) in [
            (r#"{{ $s := lookup "v1" "Secret" $ns "a" }}"#, "lookup"),
            ("{{ (lookup\n  $version $kind $ns $name).data }}", "lookup"),
            (
                r#"value: "{{ lookup \"v1\" \"Node\" \"\" \"\" }}""#,
                "lookup",
            ),
            (r#"{{ printf "%s" uuidv4 }}"#, "random"),
            ("{{ genCAWithKey $name 365 $key }}", "random"),
            ("{{ .Values.password | bcrypt }}", "random"),
            ("{{ $.Release.Revision }}", "revision"),
            ("{{ with .Release }}{{ .IsUpgrade }}{{ end }}", "revision"),
            ("{{ toYaml .Release | indent 2 }}", "revision"),
            (
                "# a DNS lookup, bcrypt or shuffle sharding\n{{ .Release.Name }}",
                "",
            ),
            ("{{ .Values.revisionHistoryLimit }} {{ now }}", ""),
        ] {
            let mut scan = ChartScan::default();
            scan.read_text(text);
            let found = [
                (scan.looks_up, "lookup"),
                (scan.is_random, "random"),
                (scan.reads_revision, "revision"),
            ];
            let found = found.iter().filter(|it| it.0).map(|it| it.1);
            assert_eq!(found.collect::<String>(), expected, "{text}");
        }
    }
}
