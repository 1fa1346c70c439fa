//! Commit statuses at the forges of which Lockstep uses nothing else.

use lockstep_api::{Data, Problem, Reason, SourceLocation};
use lockstep_status::explain::clipped;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use crate::{CommitStatus, Result, address::locate, repository::Repository};

const LONGEST_TEXT: usize = 255;

impl CommitStatus {
    /// Where to post it at Bitbucket Cloud or Data Center, and what.
    pub fn bitbucket_request(
        &self,
        location: &SourceLocation,
        secret: &Data,
    ) -> Result<(Url, Value)> {
        let (api, path) = locate(location, secret, |Repository { origin, path }| {
            if matches!(
                origin.host_str(),
                Some("bitbucket.org" | "altssh.bitbucket.org")
            ) {
                return ("https://api.bitbucket.org/2.0".to_owned(), path);
            }
            // Over HTTP, Data Center has its repositories at CONTEXT/scm/PROJECT/NAME.
            let path = format!("/{path}");
            let (context, path) = path.split_once("/scm/").unwrap_or(("", &path[1..]));
            let origin = origin.origin().ascii_serialization();
            (
                format!("{origin}{context}/rest/api/latest"),
                path.to_owned(),
            )
        })?;
        let (owner, name) = path
            .split_once('/')
            .ok_or_else(|| malformed("OWNER/NAME"))?;
        let (commit, is_cloud) = (
            &self.commit,
            api.path().trim_end_matches('/').ends_with("/2.0"),
        );
        let route = if is_cloud {
            format!("repositories/{owner}/{name}/commit/{commit}/statuses/build")
        } else {
            format!("projects/{owner}/repos/{name}/commits/{commit}/builds")
        };
        let body = json!({
            // It may have 40 characters.
            "key": hex::encode(&Sha256::digest(&self.name)[..20]),
            "name": clipped(&self.name, LONGEST_TEXT),
            "state": self.state_among(["INPROGRESS", "SUCCESSFUL", "FAILED"]),
            "description": clipped(&self.description, LONGEST_TEXT),
            // One is required.
            "url": self.link.clone().unwrap_or_else(|| api.origin().ascii_serialization().replace("//api.", "//")),
        });
        Ok((below(api, &route), body))
    }

    /// Where to post it at Azure DevOps, and what.
    pub fn azure_devops_request(
        &self,
        location: &SourceLocation,
        secret: &Data,
    ) -> Result<(Url, Value)> {
        let (api, path) = locate(location, secret, |Repository { origin, path }| {
            let has_organization = origin.host_str() == Some("dev.azure.com");
            match path.strip_prefix("v3/") {
                Some(over_ssh) => ("https://dev.azure.com".to_owned(), over_ssh.to_owned()),
                None => (origin.into(), with_project(&path, has_organization)),
            }
        })?;
        let parts = path.split_once("/_git/").or_else(|| path.rsplit_once('/'));
        let (project, name) = parts.ok_or_else(|| malformed("ORGANIZATION/PROJECT/NAME"))?;
        let route = format!(
            "{project}/_apis/git/repositories/{name}/commits/{}/statuses",
            self.commit
        );
        let mut url = below(api, &route);
        url.set_query(Some("api-version=6.0"));
        let (genre, name) = self.name.split_once('/').unwrap_or(("", &self.name));
        let body = json!({
            "context": {"genre": genre, "name": name},
            "state": self.state_among(["pending", "succeeded", "failed"]),
            "description": clipped(&self.description, LONGEST_TEXT),
            "targetUrl": self.link,
        });
        Ok((url, body))
    }
}

/// The URL of a repository that is named as its project may leave the project out.
fn with_project(path: &str, has_organization: bool) -> String {
    match path.split('/').collect::<Vec<_>>()[..] {
        ["_git", name] => format!("{name}/{name}"),
        [organization, "_git", name] if has_organization => format!("{organization}/{name}/{name}"),
        _ => path.to_owned(),
    }
}

fn below(mut api: Url, route: &str) -> Url {
    api.set_path(&format!("{}/{route}", api.path().trim_end_matches('/')));
    api
}

fn malformed(form: &str) -> Problem {
    Problem::new(
        Reason::InvalidCredentials,
        format!("give repository in the Secret, as {form}"),
    )
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use lockstep_api::{DataKind, NamespacedName};

    use super::*;
    use crate::CommitState;

    fn route(
        request: fn(&CommitStatus, &SourceLocation, &Data) -> Result<(Url, Value)>,
        clone_url: &str,
    ) -> String {
        let status = CommitStatus {
            commit: "abc".into(),
            name: "lockstep/shop/web".into(),
            state: CommitState::Success,
            description: "Ready".into(),
            link: None,
        };
        let location =
            SourceLocation::Git(serde_json::from_value(json!({"url": clone_url})).unwrap());
        let secret = Data::new(
            DataKind::Secret,
            NamespacedName::new("shop", "forge"),
            BTreeMap::new(),
        );
        request(&status, &location, &secret).unwrap().0.into()
    }

    #[test]
    fn each_clone_url_of_bitbucket_leads_to_its_api() {
        let route = |url| route(CommitStatus::bitbucket_request, url);
        for url in [
            "https://me@bitbucket.org/team/shop.git",
            "git@bitbucket.org:team/shop.git",
        ] {
            assert_eq!(
                route(url),
                "https://api.bitbucket.org/2.0/repositories/team/shop/commit/abc/statuses/build"
            );
        }
        let own = "rest/api/latest/projects/team/repos/shop/commits/abc/builds";
        assert_eq!(
            route("ssh://git@git.example.com:7999/team/shop.git"),
            format!("https://git.example.com/{own}")
        );
        assert_eq!(
            route("https://example.com/git/scm/team/shop.git"),
            format!("https://example.com/git/{own}")
        );
    }

    #[test]
    fn each_clone_url_of_azure_devops_leads_to_its_api() {
        let route = |url| route(CommitStatus::azure_devops_request, url);
        assert!(
            route("https://dev.azure.com/team/_git/web")
                .contains("/team/web/_apis/git/repositories/web/")
        );
        assert!(
            route("https://team.visualstudio.com/_git/web")
                .contains(".com/web/_apis/git/repositories/web/")
        );
        let rest = "My%20Shop/_apis/git/repositories/web/commits/abc/statuses?api-version=6.0";
        for url in [
            "https://team@dev.azure.com/team/My%20Shop/_git/web",
            "git@ssh.dev.azure.com:v3/team/My%20Shop/web",
        ] {
            assert_eq!(route(url), format!("https://dev.azure.com/team/{rest}"));
        }
        assert_eq!(
            route("https://team.visualstudio.com/My%20Shop/_git/web"),
            format!("https://team.visualstudio.com/{rest}")
        );
    }
}
