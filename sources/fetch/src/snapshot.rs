//! One revision of a source: its files, and what is known about them.

use std::{fmt, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Digest, SkippedVersion, Tree, TrustedKeys, version::ChosenVersion};

/// A full git commit hash, an OCI digest, a chart version, or a directory's content hash.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Revision(Arc<str>);

impl Revision {
    /// The revision in full.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The first 12 digits of a hash, or all of a version.
    pub fn short(&self) -> &str {
        let hash = self.0.strip_prefix("sha256:").unwrap_or(&self.0);
        if hash.len() >= 40 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            &hash[..12]
        } else {
            &self.0
        }
    }
}

impl From<&str> for Revision {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Revision {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// What a git commit says about itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    /// The first line of the message.
    pub subject: String,
    /// The author's name.
    pub author: String,
    /// When it was committed.
    pub time: Option<Timestamp>,
}

/// The commits between two revisions, the newest first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommitLog {
    /// Those that only the second has.
    pub added: Vec<(Revision, Commit)>,
    /// Those that only the first has.
    pub undone: Vec<(Revision, Commit)>,
    /// Whether the two were near enough for all to be found.
    pub is_complete: bool,
}

/// One revision of a source. It never changes, whatever happens to the remote or the cache.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// What identifies these files.
    pub revision: Revision,
    /// The tag or chart version that led to the revision.
    pub version: Option<String>,
    /// The best version in the range, where the upgrade policy refused it.
    pub passed_over: Option<SkippedVersion>,
    /// Of the OCI manifest or the packaged chart. It tells apart two charts of the same version.
    pub digest: Option<Digest>,
    /// The commit, for a git source.
    pub commit: Option<Commit>,
    /// When the poll that found this revision began.
    pub seen_at: Timestamp,
    /// The files.
    pub tree: Tree,
    /// Whether they are those of a packaged chart.
    pub is_chart: bool,
    /// The keys of which one has signed it, if that was asked for.
    pub verified_with: Option<TrustedKeys>,
}

impl Snapshot {
    /// A snapshot of files that have no other identity than their content.
    pub fn of_tree(tree: Tree) -> Self {
        Self::new(format!("sha256:{}", tree.content_id()).into(), tree)
    }

    pub(crate) fn new(revision: Revision, tree: Tree) -> Self {
        Self {
            revision,
            version: None,
            passed_over: None,
            digest: None,
            commit: None,
            seen_at: Timestamp::now(),
            tree,
            is_chart: false,
            verified_with: None,
        }
    }

    pub(crate) fn chosen_as(
        self,
        ChosenVersion {
            version,
            passed_over,
        }: ChosenVersion,
    ) -> Self {
        Self {
            version,
            passed_over,
            ..self
        }
    }
}
