//! Helm's own record of a release: a Secret for each revision, with gzipped JSON in base64.

use std::{
    cmp::Reverse,
    fmt,
    io::{BufReader, Read as _},
};

use base64::{Engine as _, engine::general_purpose::STANDARD};
use flate2::read::GzDecoder;
use lockstep_api::Reason;
use lockstep_render::{
    ReleaseName, Secrets, Values,
    yaml::{self, Dialect, Node},
};
use lockstep_sync::Object;
use serde::Deserialize;
use serde_json::{Value, json};

use super::live_values::decoded;
use crate::error::BuildError;

/// Whoever can write a Secret must not exhaust our memory with it.
const MOST_UNPACKED: u64 = 64 << 20;

/// A release that has not been uninstalled.
pub struct HelmRelease {
    /// Its last.
    pub(super) revision: u32,
    /// The names of all that it may have on the cluster.
    pub(super) objects: Vec<Object>,
    /// The name of its chart.
    pub chart: String,
    /// The version of that.
    pub version: String,
    /// The values that it was given.
    pub values: Values,
    /// The values in its Secrets.
    pub secrets: Secrets,
}

#[derive(Deserialize)]
struct Stored {
    namespace: String,
    version: u32,
    info: Info,
    #[serde(default)]
    manifest: String,
    hooks: Option<Vec<StoredHook>>,
    #[serde(default)]
    chart: StoredChart,
    config: Option<Values>,
}

#[derive(Deserialize)]
struct StoredHook {
    #[serde(default)]
    manifest: String,
}

#[derive(Default, Deserialize)]
struct StoredChart {
    metadata: Value,
}

#[derive(Deserialize)]
struct Info {
    status: String,
}

/// Shows none of the values.
impl fmt::Debug for HelmRelease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HelmRelease({} {})", self.chart, self.version)
    }
}

impl HelmRelease {
    /// `secrets` are those with Helm's labels for the release's name.
    pub fn read(secrets: &[Value], release: &ReleaseName) -> Result<Option<Self>, BuildError> {
        let mut secrets: Vec<_> = secrets.iter().collect();
        secrets.sort_by_key(|secret| {
            let version = secret["metadata"]["labels"]["version"].as_str();
            Reverse(version.and_then(|it| it.parse::<u32>().ok()))
        });
        let mut found = None;
        for secret in secrets {
            let is_at_home = secret["metadata"]["namespace"] == *release.namespace;
            let stored = match decode(secret) {
                Some(stored) if stored.namespace == release.namespace => stored,
                None if is_at_home => return Err(unreadable(secret)),
                _ => continue,
            };
            if stored.info.status == "uninstalled" {
                break;
            }
            let of_chart = |field: &str| stored.chart.metadata[field].as_str().map(str::to_owned);
            let found = found.get_or_insert_with(|| Self {
                revision: stored.version,
                objects: Vec::new(),
                chart: of_chart("name").unwrap_or_default(),
                version: of_chart("version").unwrap_or_default(),
                values: stored.config.unwrap_or_default(),
                secrets: Secrets::default(),
            });
            let documents = yaml::parse(stored.manifest.as_bytes(), Dialect::Helm);
            for document in documents.map_err(|_| unreadable(secret))? {
                add_names(&document, &mut found.objects);
                add_secrets(&document, &mut found.secrets);
            }
            for hook in stored.hooks.iter().flatten() {
                let documents = yaml::parse(hook.manifest.as_bytes(), Dialect::Helm);
                for document in documents.map_err(|_| unreadable(secret))? {
                    add_secrets(&document, &mut found.secrets);
                }
            }
            // Those after it have failed, and may have left objects too.
            if stored.info.status == "deployed" {
                break;
            }
        }
        Ok(found)
    }
}

fn decode(secret: &Value) -> Option<Stored> {
    let text = STANDARD.decode(secret["data"]["release"].as_str()?).ok()?;
    let packed = STANDARD.decode(text).ok()?;
    serde_json::from_reader(BufReader::new(GzDecoder::new(&*packed).take(MOST_UNPACKED))).ok()
}

fn add_names(document: &Node, objects: &mut Vec<Object>) {
    let text = |path: &[&str]| {
        path.iter()
            .try_fold(document, |node, key| node.get(key))?
            .as_str()
    };
    if text(&["kind"]).is_some_and(|kind| kind.ends_with("List")) {
        let items = document.get("items").and_then(Node::as_sequence);
        for item in items.unwrap_or_default() {
            add_names(item, objects);
        }
    }
    let named = json!({
        "apiVersion": text(&["apiVersion"]),
        "kind": text(&["kind"]),
        "metadata": {"namespace": text(&["metadata", "namespace"]), "name": text(&["metadata", "name"])},
    });
    objects.extend(Object::new(&named, "Helm's release"));
}

fn add_secrets(document: &Node, secrets: &mut Secrets) {
    if document.get("kind").and_then(Node::as_str) == Some("Secret") {
        let secret = document.to_json();
        secrets.add_leaves(&secret["stringData"]);
        secrets.add_leaves(&decoded(&secret["data"]));
    }
}

fn unreadable(secret: &Value) -> BuildError {
    let text = |field: &str| secret["metadata"][field].as_str().unwrap_or_default();
    let message = format!(
        "Secret {}/{} is no release that Helm could read: delete it to take over without it",
        text("namespace"),
        text("name")
    );
    BuildError::new(Reason::HelmFailed, message).transient_if(true)
}
