//! A repository's pull requests.

use lockstep_api::ForgeType;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Forge, Result, client::malformed};

/// A pull request, or a merge request.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct PullRequest {
    /// Its number in the repository.
    pub number: u64,
    /// The branch that it brings.
    pub branch: String,
    /// The branch that it is to go into.
    pub target: String,
    /// Its head commit. It is empty while the forge has yet to find that.
    pub commit: String,
    /// The login of who opened it.
    pub author: String,
    /// Its labels.
    pub labels: Vec<String>,
    /// Whether its commits are not from a branch of the repository, and so may be anyone's.
    pub is_fork: bool,
    /// Whether it is neither closed nor merged.
    pub is_open: bool,
    /// Only Gitea gives it, and has no other way to ask.
    merge_base: Option<String>,
}

/// A forge's own form in the fields of a [`PullRequest`].
fn normalized(kind: ForgeType, it: &Value) -> Value {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let differ = |from: &Value, to: &Value| from.is_null() || from != to;
    if kind == ForgeType::GitLab {
        return json!({
            "number": it["iid"],
            "branch": it["source_branch"],
            "target": it["target_branch"],
            "commit": text(&it["sha"]),
            "author": text(&it["author"]["username"]),
            "labels": it["labels"],
            "is_fork": differ(&it["source_project_id"], &it["target_project_id"]),
            // It is locked while it is being merged, which may fail.
            "is_open": it["state"].as_str().map(|it| ["opened", "locked"].contains(&it)),
        });
    }
    let (head, base) = (&it["head"], &it["base"]);
    json!({
        "number": it["number"],
        "branch": head["ref"],
        "target": base["ref"],
        "commit": text(&head["sha"]),
        "author": text(&it["user"]["login"]),
        "labels": it["labels"].as_array().into_iter().flatten().map(|it| &it["name"]).collect::<Vec<_>>(),
        // Gitea lets any reader push a pull request that has no branch.
        "is_fork": differ(&head["repo"]["id"], &base["repo"]["id"]) || text(&head["ref"]).starts_with("refs/pull/"),
        "is_open": it["state"].as_str().map(|it| it == "open"),
        "merge_base": it["merge_base"],
    })
}

fn parse(normalized: Value) -> Result<PullRequest> {
    serde_json::from_value(normalized).map_err(|_| malformed())
}

impl Forge {
    pub(crate) fn pull_requests_route(&self) -> &'static str {
        if self.address.kind == ForgeType::GitLab {
            "merge_requests"
        } else {
            "pulls"
        }
    }

    /// The open ones, the oldest first. One can be missed if another closes between two pages.
    pub async fn pull_requests(&mut self) -> Result<Vec<PullRequest>> {
        let (kind, mut url) = (
            self.address.kind,
            self.address.url(&[self.pull_requests_route()]),
        );
        url.set_query(Some(match kind {
            ForgeType::GitHub => "state=open&sort=created&direction=asc",
            ForgeType::GitLab => "state=opened&order_by=created_at&sort=asc",
            ForgeType::Gitea => "state=open&sort=oldest",
        }));
        let listed = self.list(&url, |it| normalized(kind, &it)).await?;
        let mut all = listed.into_iter().map(parse).collect::<Result<Vec<_>>>()?;
        all.sort_by_key(|it| it.number);
        all.dedup_by_key(|it| it.number);
        Ok(all)
    }

    /// One, open or not, if it exists.
    pub async fn pull_request(&mut self, number: u64) -> Result<Option<PullRequest>> {
        let url = self
            .address
            .url(&[self.pull_requests_route(), &number.to_string()]);
        let found = self.get(&url).await?;
        found
            .map(|it| parse(normalized(self.address.kind, &it)))
            .transpose()
    }

    /// The name of the repository's default branch.
    pub async fn default_branch(&mut self) -> Result<String> {
        let name = self.field(&self.address.url(&[]), "default_branch").await?;
        serde_json::from_value(name).map_err(|_| malformed())
    }

    /// The last commit that `request` has in common with the commit `target`.
    pub async fn merge_base(&mut self, request: &PullRequest, target: &str) -> Result<String> {
        let (mut url, pointer) = match self.address.kind {
            ForgeType::Gitea => return request.merge_base.clone().ok_or_else(malformed),
            ForgeType::GitHub => (
                self.address
                    .url(&["compare", &format!("{target}...{}", request.commit)]),
                "/merge_base_commit/sha",
            ),
            ForgeType::GitLab => (self.address.url(&["repository", "merge_base"]), "/id"),
        };
        url.query_pairs_mut().extend_pairs(match self.address.kind {
            ForgeType::GitLab => [("refs[]", target), ("refs[]", &request.commit)],
            // Only the first page has the patches.
            _ => [("per_page", "1"), ("page", "2")],
        });
        let answer = self.get(&url).await?;
        answer
            .and_then(|it| Some(it.pointer(pointer)?.as_str()?.to_owned()))
            .ok_or_else(malformed)
    }
}
