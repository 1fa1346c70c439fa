//! A forge, on which one pull request is always open.

use reqwest::Method;
use serde_json::{Value, json};

use super::story::{claim, settings};
use crate::{Gitea, Repository, manifest};

#[derive(Debug)]
pub(super) struct Previews {
    pub(super) gitea: Gitea,
    repository: Repository,
    /// That of the open one.
    pub(super) number: usize,
}

impl Previews {
    pub(super) async fn start() -> Self {
        let repository = Repository::start();
        let site = settings("site", "${vars.password}");
        repository.write("site/site.yaml", manifest::print([&site]));
        repository.commit("Begin");
        let gitea = Gitea::start(&repository).await;
        let label = json!({"name": "preview", "color": "#00aa00"});
        gitea.send(Method::POST, "labels", &label).await;
        let mut previews = Self {
            gitea,
            repository,
            number: 0,
        };
        previews.open().await;
        previews
    }

    /// Closes the open one, and opens the next.
    pub(super) async fn replace(&mut self) {
        let (route, closed) = (format!("pulls/{}", self.number), json!({"state": "closed"}));
        self.gitea.send(Method::PATCH, &route, &closed).await;
        self.open().await;
    }

    /// Its diff has the password, and its environment a claim.
    async fn open(&mut self) {
        self.number += 1;
        let branch = format!("change-{}", self.number);
        let site = settings("site", &format!("${{vars.password}} in {branch}"));
        self.repository
            .switch(&branch)
            .write("site/site.yaml", manifest::print([&site]))
            .write("preview/claim.yaml", manifest::print([&claim("data")]))
            .commit("Change the site");
        self.gitea.push(&self.repository, &branch);
        let request = json!({"title": branch, "head": branch, "base": "main", "labels": [1]});
        self.gitea.send(Method::POST, "pulls", &request).await;
    }

    /// The comments on the open one.
    pub(super) async fn comments(&self) -> Value {
        self.gitea
            .get(&format!("issues/{}/comments", self.number))
            .await
    }
}
