//! Where the API has a repository: as its Secret says, or else its git URL.

use lockstep_api::{Data, ForgeType, Problem, Reason, SourceLocation};
use url::Url;

use crate::{Result, repository::Repository};

/// A repository in a forge's API. `Debug` leaves out its URL, which may be from a Secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    pub(crate) kind: ForgeType,
    api: Url,
    path: String,
}

impl std::fmt::Debug for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} at {:?}", self.path, self.kind)
    }
}

impl Address {
    /// That of the repository at `location`, but for the `address` and the `repository` in `secret`.
    pub fn of(kind: ForgeType, location: &SourceLocation, secret: &Data) -> Result<Self> {
        let (api, path) = locate(location, secret, |it| (it.api(kind), it.path))?;
        Ok(Self { kind, api, path })
    }

    /// A route of the API.
    pub(crate) fn root<'a>(&self, steps: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.api.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(steps);
        }
        url
    }

    /// A route of the repository.
    pub(crate) fn url(&self, steps: &[&str]) -> Url {
        let own = match self.kind {
            ForgeType::GitLab => vec!["projects", &self.path],
            ForgeType::GitHub | ForgeType::Gitea => {
                ["repos"].into_iter().chain(self.path.split('/')).collect()
            }
        };
        self.root(own.into_iter().chain(steps.iter().copied()))
    }
}

/// The API and the repository's path in it: as `secret` says, or else as `usual` reads them from the git URL.
pub(crate) fn locate(
    location: &SourceLocation,
    secret: &Data,
    usual: impl FnOnce(Repository) -> (String, String),
) -> Result<(Url, String)> {
    let invalid = |why: &str| Problem::new(Reason::InvalidCredentials, why);
    let (api, path) = match location {
        SourceLocation::Git(git) => Repository::of(&git.url).map(usual).unzip(),
        _ => (None, None),
    };
    let given = |key| Some(String::from_utf8_lossy(secret.get(key)?).trim().to_owned());
    let (api, path) = given("address")
        .or(api)
        .zip(given("repository").or(path))
        .ok_or_else(|| {
            invalid(
                "the git URL does not tell the forge; give address and repository in the Secret",
            )
        })?;
    // A missing scheme is not taken for plain HTTP, since a token would travel in the clear.
    let api = Url::parse(&api)
        .ok()
        .filter(|it| matches!(it.scheme(), "http" | "https"));
    let api = api.ok_or_else(|| {
        invalid("the Secret's address is no URL: it must begin with https:// or http://")
    })?;
    Ok((api, path))
}
