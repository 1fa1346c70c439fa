//! The parts of GitHub's and GitLab's APIs that Lockstep uses, as their documents describe them.

use std::{collections::BTreeMap, hash::BuildHasher as _, sync::Arc};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Query, State},
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use lockstep_testbed::HttpServer;
use parking_lot::Mutex;
use serde_json::{Value, json};

pub(super) const TOKEN: &str = "forge-token";
const OWN_USER: u64 = 1;

/// An open or closed pull request, whose number is its place from 1 on.
#[derive(Clone, Default)]
pub(super) struct Request {
    pub(super) commit: String,
    pub(super) label: &'static str,
    pub(super) is_fork: bool,
    pub(super) is_closed: bool,
    /// As if another had closed between two pages.
    pub(super) is_skipped: bool,
}

#[derive(Default)]
pub(super) struct Forge {
    pub(super) is_gitlab: bool,
    pub(super) requests: Vec<Request>,
    pub(super) merge_base: String,
    /// Each with its author.
    pub(super) comments: Vec<(u64, String)>,
    pub(super) statuses: Vec<Value>,
    pub(super) is_limited: bool,
    pub(super) loses_second_page: bool,
    pub(super) unchanged_answers: usize,
    hasher: std::hash::RandomState,
}

pub(super) fn start(is_gitlab: bool) -> (HttpServer, Arc<Mutex<Forge>>) {
    let forge = Arc::new(Mutex::new(Forge {
        is_gitlab,
        ..Forge::default()
    }));
    let server = HttpServer::start(Router::new().fallback(answer).with_state(forge.clone()));
    server.require_token(TOKEN);
    (server, forge)
}

async fn answer(
    State(forge): State<Arc<Mutex<Forge>>>,
    Query(query): Query<BTreeMap<String, String>>,
    (method, uri, headers): (Method, Uri, HeaderMap),
    body: Bytes,
) -> Response {
    let mut forge = forge.lock();
    let (code, root) = if forge.is_gitlab {
        (StatusCode::TOO_MANY_REQUESTS, "/projects/team%2Fshop")
    } else {
        (StatusCode::FORBIDDEN, "/repos/team/shop")
    };
    if forge.is_limited {
        return (code, [("retry-after", "2"), ("x-ratelimit-remaining", "0")]).into_response();
    }
    let steps: Vec<_> = uri
        .path()
        .strip_prefix(root)
        .unwrap_or(uri.path())
        .split('/')
        .skip(1)
        .collect();
    let Some(found) = forge.route(
        method.as_str(),
        &steps,
        serde_json::from_slice(&body).unwrap_or_default(),
    ) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let number = |name: &str, default| {
        query
            .get(name)
            .and_then(|it| it.parse().ok())
            .unwrap_or(default)
    };
    let (page, size): (usize, usize) = (number("page", 1), number("per_page", 20).min(100));
    let (found, link) = match found {
        Value::Array(_) if page == 2 && forge.loses_second_page => {
            return StatusCode::BAD_GATEWAY.into_response();
        }
        Value::Array(all) => {
            let rel = if all.len() > page * size {
                "next"
            } else {
                "first"
            };
            (
                all.into_iter().skip((page - 1) * size).take(size).collect(),
                format!(r#"<{uri}>; rel="{rel}""#),
            )
        }
        one => (one, String::new()),
    };
    let tag = format!(r#"W/"{}""#, forge.hasher.hash_one(found.to_string()));
    if headers.get("if-none-match").is_some_and(|it| *it == tag) {
        forge.unchanged_answers += 1;
        return StatusCode::NOT_MODIFIED.into_response();
    }
    ([("etag", tag), ("link", link)], Json(found)).into_response()
}

impl Forge {
    fn route(&mut self, method: &str, steps: &[&str], body: Value) -> Option<Value> {
        let text = body["body"].as_str().unwrap_or_default().to_owned();
        let index = |number: &str| number.parse::<usize>().ok()?.checked_sub(1);
        Some(match (self.is_gitlab, method, steps) {
            (_, "GET", []) => json!({"default_branch": "main"}),
            (_, "GET", ["user"]) => json!({"id": OWN_USER}),
            (false, "GET", ["pulls"]) | (true, "GET", ["merge_requests"]) => {
                let open = self
                    .requests
                    .iter()
                    .enumerate()
                    .filter(|(_, it)| !it.is_closed && !it.is_skipped);
                open.filter_map(|(at, _)| self.request(at)).collect()
            }
            (false, "GET", ["pulls", number]) | (true, "GET", ["merge_requests", number]) => {
                self.request(index(number)?)?
            }
            (false, "GET", ["compare", _]) => {
                json!({"merge_base_commit": {"sha": self.merge_base}})
            }
            (true, "GET", ["repository", "merge_base"]) => json!({"id": self.merge_base}),
            (false, "GET", ["issues", _, "comments"])
            | (true, "GET", ["merge_requests", _, "notes"]) => {
                let by = if self.is_gitlab { "author" } else { "user" };
                (1..)
                    .zip(&self.comments)
                    .map(|(id, (author, body))| json!({"id": id, "body": body, by: {"id": author}}))
                    .collect()
            }
            (false, "POST", ["issues", _, "comments"])
            | (true, "POST", ["merge_requests", _, "notes"]) => {
                self.comments.push((OWN_USER, text));
                body
            }
            (false, "PATCH", ["issues", "comments", id])
            | (true, "PUT", ["merge_requests", _, "notes", id]) => {
                self.comments.get_mut(index(id)?)?.1 = text;
                body
            }
            (_, "POST", ["statuses", _]) => self.statuses.push_mut(body).clone(),
            _ => return None,
        })
    }

    fn request(&self, at: usize) -> Option<Value> {
        let Request {
            commit,
            label,
            is_fork,
            is_closed,
            ..
        } = self.requests.get(at)?;
        let from = if *is_fork { 8 } else { 7 };
        Some(if self.is_gitlab {
            json!({
                "iid": at + 1, "state": if *is_closed { "merged" } else { "opened" }, "sha": commit, "labels": [label],
                "source_branch": "change", "target_branch": "main", "source_project_id": from, "target_project_id": 7,
                "author": {"username": "author"},
            })
        } else {
            json!({
                "number": at + 1, "state": if *is_closed { "closed" } else { "open" }, "labels": [{"name": label}],
                "head": {"ref": "change", "sha": commit, "repo": {"id": from}}, "base": {"ref": "main", "repo": {"id": 7}},
                "user": {"login": "author"},
            })
        })
    }
}
