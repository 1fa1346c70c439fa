//! Turns a URL into a file tree.
//!
//! A [`Request`] names a git repository, an OCI artifact, an image, a Helm chart, a bucket or a directory. A
//! [`Fetcher`] gives its [`Snapshot`] once, or a [`Subscription`] that follows it.
//!
//! All requests for one remote with the same credentials share a poller. A poll is plain blocking
//! code on a thread of its own, so a remote that hangs holds up nothing else.

mod archive;
mod bucket;
mod cache;
mod call;
mod directory;
mod error;
mod fetcher;
mod file;
mod git;
mod gitmodules;
mod helm;
mod http;
mod issued;
mod limited_reader;
mod oci;
mod options;
mod poll;
mod process;
mod rejected;
mod remote;
mod remote_key;
mod request;
mod signature;
mod snapshot;
mod tag_pattern;
mod thread;
mod tree;
mod version;

pub use crate::{
    call::{Answer, Call},
    error::{Error, Reason, Result},
    fetcher::Fetcher,
    git::WorkingCopy,
    oci::PushRequest,
    options::{Limits, Options},
    poll::{PollStats, SourceState, Subscription},
    request::{
        Bucket, ChartUrl, CommitId, Credentials, Digest, FileUrl, GitRef, GitUrl, OciRef, OciTag,
        OciUrl, RepositoryId, Request, Source, redact_url, without_login,
    },
    signature::{Signer, TrustedKeys},
    snapshot::{Commit, CommitLog, Revision, Snapshot},
    tag_pattern::TagPattern,
    tree::{ContentId, Entry, Tree, TreeError, TreeId},
    version::{SkipReason, SkippedVersion, TagRange, UpgradePolicy},
};
pub use lockstep_version::VersionRange;
