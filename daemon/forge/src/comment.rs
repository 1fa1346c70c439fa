//! The one comment that Lockstep keeps on a pull request.

use http::{Method, StatusCode};
use lockstep_api::ForgeType;
use serde_json::{Value, json};

use crate::{Forge, Result, client::body_of};

impl Forge {
    /// Makes `text` that of our comment called `name`. Without one so far, it is posted only if it `is_news`.
    pub async fn put_comment(
        &mut self,
        number: u64,
        name: &str,
        text: &str,
        is_news: bool,
    ) -> Result<()> {
        let (number, marker) = (number.to_string(), format!("<!-- {name} -->"));
        let is_gitlab = self.address.kind == ForgeType::GitLab;
        let all = if is_gitlab {
            ["merge_requests", &number, "notes"]
        } else {
            ["issues", &number, "comments"]
        };
        let keep = |it: Value| {
            let is_marked = it["body"]
                .as_str()
                .is_some_and(|it| it.starts_with(&marker));
            if is_marked { it } else { Value::Null }
        };
        let mut found = self.list(&self.address.url(&all), keep).await?;
        found.retain(|it| !it.is_null());
        // Anyone can post the marker, and could later change what we had written there.
        if !found.is_empty() {
            let own = self.own_id().await?;
            found.retain(|it| match &own {
                Value::Null => it["user"]["type"] == "Bot",
                id => it[if is_gitlab { "author" } else { "user" }]["id"] == *id,
            });
        }
        let body = format!("{marker}\n{}", text.trim_end());
        let (method, url) = match found.first() {
            Some(old) if old["body"] == *body => return Ok(()),
            Some(old) if is_gitlab => (
                Method::PUT,
                self.address
                    .url(&[all[0], all[1], all[2], &old["id"].to_string()]),
            ),
            Some(old) => (
                Method::PATCH,
                self.address
                    .url(&["issues", "comments", &old["id"].to_string()]),
            ),
            None if is_news => (Method::POST, self.address.url(&all)),
            None => return Ok(()),
        };
        body_of(
            &self
                .send(method, &url, Some(&json!({"body": body})))
                .await?,
        )
        .map(drop)
    }

    async fn own_id(&mut self) -> Result<Value> {
        if self.own_id.is_none() {
            let answer = self
                .send(Method::GET, &self.address.root(["user"]), None)
                .await?;
            let is_app =
                (self.address.kind, answer.status) == (ForgeType::GitHub, StatusCode::FORBIDDEN);
            self.own_id = Some(if is_app {
                Value::Null
            } else {
                body_of(&answer)?["id"].take()
            });
        }
        Ok(self.own_id.clone().unwrap_or_default())
    }
}
