//! The packages that others are cloned from, in git or in a registry.

use std::fmt;

use lockstep_fetch::{
    Entry, Fetcher, GitRef, OciRef, OciUrl, Reason, Request, Source, TagRange, Tree, without_login,
};
use lockstep_version::parse;
use tokio::runtime::Handle;

use crate::{
    Error, Result,
    files::{Admission, File, Files},
    kptfile::{GitLock, Lock, OciLock},
    repository::public_url,
};

const OCI: &str = "oci://";

/// A package to clone.
#[derive(Debug, Clone)]
pub struct Upstream {
    /// A git URL, or `oci://HOST/NAME[:TAG]`.
    pub url: String,
    /// Its folder in a git repository.
    pub path: Option<String>,
    /// A branch, a tag or a commit.
    pub revision: Option<String>,
}

/// Fetches upstreams, as the user.
#[derive(Debug)]
pub struct Upstreams {
    /// What fetches.
    pub fetcher: Fetcher,
    /// Where that runs, which is not on the calling thread.
    pub runtime: Handle,
    /// Whether to reach registries over plain HTTP.
    pub insecure: bool,
}

/// Which revision of an upstream to take.
enum Pick<'a> {
    Named(&'a str),
    Highest(TagRange),
}

impl Upstreams {
    /// Without a revision it is the last published one, or else the default branch or `latest`.
    pub(crate) fn first(&self, upstream: &Upstream) -> Result<(Lock, Files)> {
        let url = public_url(&upstream.url)?;
        let (directory, revision) = (
            upstream
                .path
                .as_deref()
                .unwrap_or_default()
                .trim_matches('/'),
            upstream.revision.as_deref(),
        );
        if let Some(image) = url.strip_prefix(OCI) {
            if !directory.is_empty() {
                return Err(Error::Invalid(
                    "an artifact is cloned as a whole, without a path".into(),
                ));
            }
            let (repository, tag) = split_image(image);
            return self.of_registry(
                repository,
                Pick::Named(revision.or(tag).unwrap_or("latest")),
            );
        }
        let take = |pick| self.of_git(&url, directory, pick);
        match (revision, highest(&format!("{directory}/"), "0")) {
            (None, Some(published)) if !directory.is_empty() => match take(published) {
                Err(Error::Fetch(error)) if error.kind() == Reason::RevisionNotFound => {
                    take(Pick::Named("HEAD"))
                }
                taken => taken,
            },
            _ => take(Pick::Named(revision.unwrap_or("HEAD"))),
        }
    }

    /// What `lock` stands for.
    pub(crate) fn locked(&self, lock: &Lock) -> Result<Files> {
        Ok(match lock {
            Lock::Git { git } => self.next(lock, Some(&git.commit))?.1,
            Lock::Oci { oci } => self.next(lock, Some(&oci.digest))?.1,
        })
    }

    /// The upstream of `lock` at `revision`, or else at its highest version, or wherever its ref is now.
    pub(crate) fn next(&self, lock: &Lock, revision: Option<&str>) -> Result<(Lock, Files)> {
        let own = lock.reference();
        let (prefix, version) = own.split_at(own.rfind('/').map_or(0, |it| it + 1));
        let number = version
            .strip_prefix('v')
            .filter(|it| !prefix.is_empty() && it.parse::<u64>().is_ok());
        let least = number.or(parse::strict(version).map(|_| version));
        let newest = || {
            least
                .and_then(|it| highest(prefix, it))
                .unwrap_or(Pick::Named(own))
        };
        let pick = revision.map_or_else(newest, Pick::Named);
        match lock {
            Lock::Git { git } => self.of_git(&git.repo, git.directory.trim_matches('/'), pick),
            Lock::Oci { oci } => self.of_registry(split_image(&oci.image).0, pick),
        }
    }

    fn of_git(&self, url: &str, directory: &str, pick: Pick<'_>) -> Result<(Lock, Files)> {
        // `list` shows a revision by its number alone.
        if let Pick::Named(name) = pick
            && name
                .strip_prefix('v')
                .is_some_and(|it| it.parse::<u64>().is_ok())
            && !directory.is_empty()
        {
            match self.of_git(url, directory, Pick::Named(&format!("{directory}/{name}"))) {
                Err(Error::Fetch(error)) if error.kind() == Reason::RevisionNotFound => {}
                taken => return taken,
            }
        }
        let (reference, name) = match pick {
            Pick::Named("HEAD") => (GitRef::Head, Some("HEAD")),
            Pick::Named(name) => (GitRef::guess(name), Some(name)),
            Pick::Highest(versions) => (GitRef::Semver(versions), None),
        };
        let source = Source::Git {
            url: url.parse()?,
            reference,
            submodules: false,
        };
        let (reference, commit, files) = self.fetch(source, directory, name)?;
        let git = GitLock {
            repo: without_login(url),
            directory: format!("/{directory}"),
            reference,
            commit,
        };
        Ok((Lock::Git { git }, files))
    }

    fn of_registry(&self, repository: &str, pick: Pick<'_>) -> Result<(Lock, Files)> {
        let (reference, name) = match pick {
            Pick::Named(name) => (name.parse()?, Some(name)),
            Pick::Highest(versions) => (OciRef::Semver(versions), None),
        };
        let source = Source::Oci {
            url: format!("{OCI}{repository}").parse::<OciUrl>()?,
            reference,
            insecure: self.insecure,
        };
        let (name, digest, files) = self.fetch(source, "", name)?;
        let mark = if name.contains(':') { '@' } else { ':' };
        let image = format!("{repository}{mark}{name}");
        Ok((
            Lock::Oci {
                oci: OciLock { image, digest },
            },
            files,
        ))
    }

    /// The `name` that was asked for or else the version that was found, its commit or digest, and the files.
    fn fetch(
        &self,
        source: Source,
        directory: &str,
        name: Option<&str>,
    ) -> Result<(String, String, Files)> {
        let snapshot = self
            .runtime
            .block_on(self.fetcher.fetch(&Request::new(source)))?;
        let mut files = Files::new();
        copy(
            &snapshot.tree,
            (directory, ""),
            &mut files,
            &mut Admission::default(),
        )?;
        let name = name.or(snapshot.version.as_deref()).unwrap_or_default();
        Ok((name.to_owned(), snapshot.revision.to_string(), files))
    }
}

fn highest(prefix: &str, least: &str) -> Option<Pick<'static>> {
    Some(Pick::Highest(TagRange {
        range: format!(">={least}").parse().ok()?,
        tag_prefix: prefix.to_owned(),
    }))
}

/// The repository, and the tag or the digest.
fn split_image(image: &str) -> (&str, Option<&str>) {
    let tagged = || image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    image
        .split_once('@')
        .or_else(tagged)
        .map_or((image, None), |(name, tag)| (name, Some(tag)))
}

/// Copies the folder `below`, which is empty or ends in a slash, of the package in `directory`.
fn copy(
    tree: &Tree,
    (directory, below): (&str, &str),
    files: &mut Files,
    admission: &mut Admission,
) -> Result<()> {
    let place = |path: &str| format!("./{directory}/{path}");
    for (name, entry) in tree.entries(&place(below))? {
        let path = format!("{below}{name}");
        match entry? {
            Entry::Directory => copy(tree, (directory, &format!("{path}/")), files, admission)?,
            Entry::File { size, .. } => {
                admission.admit(&path, Some(size))?;
                let file = File::plain(tree.read(&place(&path))?);
                files.insert(path, file);
            }
        }
    }
    Ok(())
}

impl Lock {
    /// The branch, the tag, or whatever else it was taken by.
    pub(crate) fn reference(&self) -> &str {
        match self {
            Self::Git { git } => &git.reference,
            Self::Oci { oci } => split_image(&oci.image).1.unwrap_or("latest"),
        }
    }
}

impl fmt::Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Git { git } => write!(
                f,
                "{}{}@{}",
                lockstep_fetch::redact_url(&git.repo),
                git.directory.trim_end_matches('/'),
                git.reference
            ),
            Self::Oci { oci } => f.write_str(&oci.image),
        }
    }
}
