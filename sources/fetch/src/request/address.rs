//! A repository's name without its scheme and login, to match webhooks with sources.

use crate::{
    ChartUrl, FileUrl, GitUrl, OciUrl, Source,
    request::{ChartLocation, GitLocation, HttpUrl},
};

/// A repository as someone else names it: by any of its URLs, or by its path on an unknown host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RepositoryId {
    host: Option<String>,
    /// Only for HTTP, since the same repository has another port for SSH.
    port: Option<u16>,
    path: String,
}

impl RepositoryId {
    /// Reads a git URL, a web URL, or `[oci://]HOST/NAME[:TAG]`.
    pub fn of_url(text: &str) -> Option<Self> {
        let is_image = !text.contains("://")
            && !text.starts_with('/')
            && !text.split('/').next()?.contains('@');
        let as_image =
            || OciUrl::with_reference(&format!("oci://{}", text.trim_start_matches("oci://"))).ok();
        match (is_image || text.starts_with("oci://"))
            .then(as_image)
            .flatten()
        {
            Some((url, _)) => Some(Self::of_oci(&url)),
            None => text.parse().ok().as_ref().map(Self::of_git),
        }
    }

    /// A repository of that name on any host. Registries do not know what their clients call them.
    pub fn of_path(path: &str) -> Self {
        Self::new(None, None, path)
    }

    /// Whether this names the repository of `source`.
    pub fn matches(&self, source: &Source) -> bool {
        fn agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
            a.zip(b).is_none_or(|(a, b)| a == b)
        }
        let own = Self::of_source(source);
        own.path == self.path
            && agree(own.host.as_ref(), self.host.as_ref())
            && agree(own.port, self.port)
    }

    /// The repository of `source`.
    pub fn of_source(source: &Source) -> Self {
        match source {
            Source::Git { url, .. } => Self::of_git(url),
            Source::Oci { url, .. } | Source::Image { url, .. } => Self::of_oci(url),
            Source::Helm {
                url: ChartUrl(ChartLocation::Index(url)),
                ..
            }
            | Source::File { url: FileUrl(url) } => Self::of_http(url),
            Source::Helm {
                url: ChartUrl(ChartLocation::Registry(url)),
                name,
                ..
            } => Self::of_oci(&url.below(name)),
            Source::Bucket(bucket) => Self::new(
                bucket.endpoint.host_str(),
                bucket.endpoint.port(),
                &bucket.name,
            ),
            Source::Directory { path } => Self::new(Some(""), None, &path.to_string_lossy()),
        }
    }

    /// Whether `other` is at the same host and port.
    pub fn is_beside(&self, other: &Self) -> bool {
        (&self.host, self.port) == (&other.host, other.port)
    }

    fn new(host: Option<&str>, port: Option<u16>, path: &str) -> Self {
        let mut path = path.trim_matches('/').to_lowercase();
        // Its paths are ORG/PROJECT/_git/NAME for HTTP, and v3/ORG/PROJECT/NAME for SSH.
        if host == Some("dev.azure.com") {
            path = path.trim_start_matches("v3/").replace("/_git/", "/");
        }
        Self {
            host: host.map(str::to_lowercase),
            port,
            path: path.trim_end_matches(".git").into(),
        }
    }

    pub(crate) fn of_git(url: &GitUrl) -> Self {
        match &url.0 {
            GitLocation::Http(url) => Self::of_http(url),
            GitLocation::Ssh(at) | GitLocation::Daemon(at) => {
                // GitHub and GitLab offer SSH on port 443 under a name of its own.
                let host = at
                    .host
                    .trim_start_matches("altssh.")
                    .trim_start_matches("ssh.");
                Self::new(Some(host), None, &at.path)
            }
            GitLocation::File(path) => Self::new(Some(""), None, &path.to_string_lossy()),
        }
    }

    fn of_http(HttpUrl { url, .. }: &HttpUrl) -> Self {
        Self::new(url.host_str(), url.port(), url.path())
    }

    fn of_oci(url: &OciUrl) -> Self {
        let with_port = url
            .registry
            .rsplit_once(':')
            .and_then(|(host, port)| Some((host, port.parse().ok()?)));
        let (host, port) = with_port.unzip();
        Self::new(host.or(Some(&url.registry)), port, &url.repository)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{GitRef, OciRef};

    #[test]
    fn any_url_of_a_repository_matches_it_and_no_other() {
        let git = |url: &str| Source::Git {
            url: url.parse().unwrap(),
            reference: GitRef::Head,
            submodules: false,
        };
        let oci = |url: &str| Source::Oci {
            url: url.parse().unwrap(),
            reference: OciRef::default(),
            insecure: false,
        };
        for (source, named, expected) in [
            (
                git("git@example.com:Team/Shop.git"),
                "https://example.com/team/shop",
                true,
            ),
            (
                git("https://me:pw@example.com:8443/team/shop/"),
                "ssh://git@example.com:2222/team/shop.git",
                true,
            ),
            (
                git("ssh://git@ssh.github.com:443/team/shop"),
                "git@github.com:team/shop.git",
                true,
            ),
            (
                git("https://example.com/team/shop"),
                "https://example.com/team/shop-2",
                false,
            ),
            (
                git("https://example.com/team/shop"),
                "https://example.org/team/shop",
                false,
            ),
            (
                git("http://example.com:3000/shop"),
                "http://example.com:3001/shop",
                false,
            ),
            (
                oci("oci://example.com:5000/team/shop"),
                "example.com:5000/team/shop:1.0",
                true,
            ),
            (
                oci("oci://example.com/team/shop"),
                "oci://example.com/team",
                false,
            ),
        ] {
            assert_eq!(
                RepositoryId::of_url(named).unwrap().matches(&source),
                expected,
                "{named}"
            );
        }
        assert!(RepositoryId::of_path("team/shop").matches(&oci("oci://example.com/team/shop")));
    }
}
