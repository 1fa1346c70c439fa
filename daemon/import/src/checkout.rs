//! A repository's files on this machine.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use lockstep_fetch::{Snapshot, WorkingCopy, without_login};
use serde_json::{Value, json};

/// The folder that `--root` names.
#[derive(Debug, Clone)]
pub struct Checkout {
    pub(crate) snapshot: Arc<Snapshot>,
    path: PathBuf,
    /// The URLs of its git remotes.
    remotes: Vec<String>,
    branch: Option<String>,
}

impl Checkout {
    /// The folder at the absolute `path`, whose files are `snapshot`.
    pub fn new(path: &Path, snapshot: Arc<Snapshot>) -> Self {
        let WorkingCopy { remotes, branch } = WorkingCopy::at(path).unwrap_or_default();
        Self {
            snapshot,
            path: path.to_owned(),
            remotes: remotes.iter().map(|url| without_login(url)).collect(),
            branch,
        }
    }

    /// The path from its root to `path`, if that is in it.
    pub(crate) fn locate(&self, path: &Path) -> Option<String> {
        Some(
            path.canonicalize()
                .ok()?
                .strip_prefix(&self.path)
                .ok()?
                .to_str()?
                .to_owned(),
        )
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.snapshot.tree.entry(path).is_ok_and(|it| it.is_some())
    }

    /// A set's `source` for it.
    pub(crate) fn as_source(&self) -> Value {
        match (self.remotes.first(), &self.branch) {
            (Some(url), Some(branch)) => {
                json!({"type": "Git", "git": {"url": url, "branch": branch}})
            }
            (Some(url), None) => json!({"type": "Git", "git": {"url": url}}),
            (None, _) => json!({"type": "Directory", "directory": {"path": self.path}}),
        }
    }

    /// The repositories that it is known to be a copy of.
    pub(crate) fn repositories(&self) -> BTreeSet<String> {
        let own = repository_of(&self.as_source());
        self.remotes
            .iter()
            .map(|it| repository(it))
            .chain(own)
            .collect()
    }
}

/// What the spellings of one repository's URL have in common.
pub(crate) fn repository(url: &str) -> String {
    let place = url
        .rsplit("://")
        .next()
        .and_then(|it| it.rsplit('@').next())
        .unwrap_or(url);
    let place = place.trim_end_matches('/').trim_end_matches(".git");
    place
        .replacen(":22/", "/", 1)
        .replacen(':', "/", 1)
        .to_lowercase()
}

/// The [`repository`] of a set's `source`, unless that is a chart.
pub(crate) fn repository_of(source: &Value) -> Option<String> {
    let places = [
        &source["git"]["url"],
        &source["oci"]["url"],
        &source["directory"]["path"],
    ];
    places.into_iter().find_map(Value::as_str).map(repository)
}
