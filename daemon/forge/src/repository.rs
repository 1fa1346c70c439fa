//! Where a forge's API is, and what it calls a repository, as far as a clone URL tells.

use lockstep_api::ForgeType;
use url::Url;

/// A repository on a forge.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Repository {
    /// The web address of its forge.
    pub(crate) origin: Url,
    /// Such as `owner/name`.
    pub(crate) path: String,
}

impl Repository {
    /// Reads an HTTP, SSH or scp-like URL.
    pub(crate) fn of(clone_url: &str) -> Option<Self> {
        let url = match clone_url.split_once(':') {
            Some((host, path)) if !path.starts_with("//") => format!("ssh://{host}/{path}"),
            _ => clone_url.to_owned(),
        };
        let url = Url::parse(&url).ok()?;
        let origin = match url.scheme() {
            "http" | "https" => url.origin().ascii_serialization(),
            // The port of SSH says nothing about that of the API.
            "ssh" => format!("https://{}", url.host_str()?),
            _ => return None,
        };
        let path = url.path().trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path).to_owned();
        Some(Self {
            origin: origin.parse().ok()?,
            path,
        })
    }

    pub(crate) fn api(&self, kind: ForgeType) -> String {
        match (kind, self.origin.host_str().unwrap_or_default()) {
            (ForgeType::GitHub, "github.com" | "ssh.github.com") => {
                "https://api.github.com".to_owned()
            }
            (ForgeType::GitHub, _) => format!("{}api/v3", self.origin),
            (ForgeType::GitLab, "altssh.gitlab.com") => "https://gitlab.com/api/v4".to_owned(),
            (ForgeType::GitLab, _) => format!("{}api/v4", self.origin),
            (ForgeType::Gitea, _) => format!("{}api/v1", self.origin),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_clone_url_names_the_same_repository() {
        for url in [
            "https://git.example.com/team/shop",
            "https://bot:secret@git.example.com/team/shop.git/",
            "ssh://git@git.example.com:2222/team/shop.git",
            "git@git.example.com:team/shop.git",
        ] {
            let repository = Repository::of(url).unwrap();
            assert_eq!(repository.path, "team/shop", "{url}");
            assert_eq!(
                repository.api(ForgeType::GitHub),
                "https://git.example.com/api/v3"
            );
            assert_eq!(
                repository.api(ForgeType::GitLab),
                "https://git.example.com/api/v4"
            );
        }
    }

    #[test]
    fn the_public_github_has_its_api_on_another_host() {
        let repository = Repository::of("git@github.com:team/shop.git").unwrap();
        assert_eq!(repository.api(ForgeType::GitHub), "https://api.github.com");
    }

    #[test]
    fn gitlabs_host_for_ssh_on_port_443_has_no_api() {
        let repository = Repository::of("ssh://git@altssh.gitlab.com:443/team/shop.git").unwrap();
        assert_eq!(
            repository.api(ForgeType::GitLab),
            "https://gitlab.com/api/v4"
        );
    }

    #[test]
    fn a_local_repository_has_no_forge() {
        assert_eq!(Repository::of("file:///srv/shop.git"), None);
        assert_eq!(Repository::of("/srv/shop.git"), None);
    }
}
