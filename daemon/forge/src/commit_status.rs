//! The mark that a forge shows beside a commit.

use http::{Method, StatusCode};
use lockstep_api::ForgeType;
use lockstep_status::explain::clipped;
use serde_json::{Value, json};
use url::Url;

use crate::{Address, Forge, Result, client::body_of};

/// How something has gone for a commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommitState {
    /// It is under way.
    Pending,
    /// It has succeeded.
    Success,
    /// It has failed.
    Failure,
}

/// A mark on a commit. It replaces an earlier one of its name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommitStatus {
    /// The commit.
    pub commit: String,
    /// What it is about.
    pub name: String,
    /// How that has gone.
    pub state: CommitState,
    /// A sentence.
    pub description: String,
    /// Where it leads.
    pub link: Option<String>,
}

impl CommitStatus {
    /// Where to post it, and what.
    pub fn request(&self, address: &Address) -> (Url, Value) {
        let (label, failure, longest) = match address.kind {
            ForgeType::GitHub | ForgeType::Gitea => ("context", "failure", 140),
            ForgeType::GitLab => ("name", "failed", 255),
        };
        let state = self.state_among(["pending", "success", failure]);
        // GitHub rejects a description with a character of four bytes.
        let description = self
            .description
            .replace(|c: char| c.len_utf8() == 4 || c.is_control(), " ");
        let mut body = json!({label: self.name, "state": state, "description": clipped(&description, longest)});
        if let Some(link) = &self.link {
            body["target_url"] = link.as_str().into();
        }
        (address.url(&["statuses", &self.commit]), body)
    }

    /// Its state in a forge's words.
    pub(crate) fn state_among(
        &self,
        [pending, success, failure]: [&'static str; 3],
    ) -> &'static str {
        match self.state {
            CommitState::Pending => pending,
            CommitState::Success => success,
            CommitState::Failure => failure,
        }
    }
}

impl Forge {
    /// Marks a commit.
    pub async fn set_status(&mut self, status: &CommitStatus) -> Result<()> {
        let (url, body) = status.request(&self.address);
        let answer = self.send(Method::POST, &url, Some(&body)).await?;
        // GitLab refuses to go from pending to pending.
        let is_repeat = self.address.kind == ForgeType::GitLab
            && (status.state, answer.status) == (CommitState::Pending, StatusCode::BAD_REQUEST);
        if is_repeat {
            Ok(())
        } else {
            body_of(&answer).map(drop)
        }
    }
}
