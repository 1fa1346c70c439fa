//! Pull requests, comments and commit statuses at GitHub, GitLab and Gitea, and commit statuses at
//! Bitbucket and Azure DevOps.

mod address;
mod client;
mod comment;
mod commit_status;
mod pull_request;
mod repository;
mod status_only;

pub use crate::{
    address::Address,
    client::Forge,
    commit_status::{CommitState, CommitStatus},
    pull_request::PullRequest,
};

/// A result whose error is in the words of a status.
pub type Result<T> = std::result::Result<T, lockstep_api::Problem>;
