//! Helm's own record of a release: a Secret for each revision, with gzipped JSON in base64.

use std::{
    cmp::Reverse,
    io::{BufReader, Read as _},
};

use base64::{Engine as _, engine::general_purpose::STANDARD};
use flate2::read::GzDecoder;
use lockstep_api::Reason;
use lockstep_render::{
    ReleaseName,
    yaml::{self, Dialect, Node},
};
use lockstep_sync::Object;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::BuildError;

/// Whoever can write a Secret must not exhaust our memory with it.
const MOST_UNPACKED: u64 = 64 << 20;

/// A release that has not been uninstalled.
pub(super) struct HelmRelease {
    /// Its last.
    pub(super) revision: u32,
    /// The names of all that it may have on the cluster.
    pub(super) objects: Vec<Object>,
}

#[derive(Deserialize)]
struct Stored {
    namespace: String,
    version: u32,
    info: Info,
    #[serde(default)]
    manifest: String,
}

#[derive(Deserialize)]
struct Info {
    status: String,
}

impl HelmRelease {
    /// `secrets` are those with Helm's labels for the release's name.
    pub(super) fn read(
        secrets: &[Value],
        release: &ReleaseName,
    ) -> Result<Option<Self>, BuildError> {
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
            let (revision, objects) = (stored.version, Vec::new());
            let found = found.get_or_insert(Self { revision, objects });
            let documents = yaml::parse(stored.manifest.as_bytes(), Dialect::Helm);
            for document in documents.map_err(|_| unreadable(secret))? {
                add_names(&document, &mut found.objects);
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

fn unreadable(secret: &Value) -> BuildError {
    let text = |field: &str| secret["metadata"][field].as_str().unwrap_or_default();
    let message = format!(
        "Secret {}/{} is no release that Helm could read: delete it to take over without it",
        text("namespace"),
        text("name")
    );
    BuildError::new(Reason::HelmFailed, message).transient_if(true)
}
