//! What is too costly or too private to publish, and is found out when someone asks.

use std::fmt::Debug;

use futures::future::BoxFuture;
use jiff::Timestamp;
use lockstep_api::NamespacedName;
use lockstep_model::{Health, ObjectKey};
use serde::{Deserialize, Serialize};

/// The answer to a question, or why there is none. The work ends when the future is dropped.
pub type Answer<'a, T> = BoxFuture<'a, Result<T, String>>;

/// Looks at a set's clusters as the set's own account. It writes nothing.
pub trait Inspect: Debug + Send + Sync {
    /// How a release of `set` differs from its clusters, or from another release.
    fn diff<'a>(
        &'a self,
        set: &'a NamespacedName,
        request: &'a DiffRequest,
    ) -> Answer<'a, DiffView>;

    /// What lies behind one member of `set`.
    fn workload<'a>(
        &'a self,
        set: &'a NamespacedName,
        request: &'a WorkloadRequest,
    ) -> Answer<'a, WorkloadView>;
}

/// What to compare. The default is the newest release with every cluster.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DiffRequest {
    /// The source at this branch, tag, commit or version, in place of the newest release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// What the set that it follows offers instead, as `RELEASE@REVISION`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promotable: Option<String>,
    /// This release instead: as `wave` would get it, or without a wave as a rollback would bring it back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// The release that each cluster runs instead, which shows its drift.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub running: bool,
    /// With this earlier release, in place of the clusters' objects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Only for the clusters of this wave.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wave: Option<String>,
    /// Only for the cluster of this name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// Also as a comment of at most so many bytes of Markdown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub markdown: Option<usize>,
}

/// A diff across clusters, with its secrets masked.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct DiffView {
    /// The revision that was compared.
    pub revision: String,
    /// How many clusters differ, in a sentence.
    pub summary: String,
    /// Those with errors first, then those that differ.
    pub groups: Vec<DiffGroup>,
    /// The commits from each revision that is left.
    pub commits: Vec<CommitRange>,
    /// Whether a build has had a secret, which a mask finds only in the usual spellings.
    pub has_read_secrets: bool,
    /// The comment, if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub markdown: Option<String>,
}

/// Clusters that differ in the same way.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DiffGroup {
    /// Their names.
    pub clusters: Vec<String>,
    /// The changes in a few words.
    pub summary: String,
    /// Whether there are any.
    pub differs: bool,
    /// The lines of a unified diff.
    pub lines: Vec<String>,
    /// What the build or the server warns of.
    pub warnings: Vec<String>,
    /// What would fail.
    pub errors: Vec<String>,
}

/// The commits between a revision and the one that was compared, the newest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CommitRange {
    /// The former.
    pub from: String,
    /// Those that come.
    pub added: Vec<CommitView>,
    /// Those that go.
    pub undone: Vec<CommitView>,
    /// Why some may be missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gap: Option<String>,
}

/// One commit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CommitView {
    /// Its hash.
    pub revision: String,
    /// The first line of its message.
    pub subject: String,
    /// Who wrote it.
    pub author: String,
    /// When it was made.
    pub time: Option<Timestamp>,
}

/// Which member to look at.
#[derive(Debug, Clone)]
pub struct WorkloadRequest {
    /// The TargetCluster.
    pub cluster: NamespacedName,
    /// The member.
    pub key: ObjectKey,
    /// Whether to read the log of its failing container.
    pub with_log: bool,
}

/// What lies behind a member, with its secrets masked.
#[derive(Debug, Clone, Default)]
pub struct WorkloadView {
    /// The name and the health of each of its pods.
    pub pods: Vec<(String, Health)>,
    /// The recent warnings about it and its worst pod, the newest last.
    pub events: Vec<String>,
    /// Which container fails, as `POD/CONTAINER`, and the end of its log.
    pub log: Option<(String, Vec<String>)>,
    /// Why the rest could not be found out.
    pub gap: Option<String>,
}
