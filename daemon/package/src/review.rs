//! What becomes of a proposal.

use crate::{Error, Location, Repository, Result, Workspace};

/// How often an approval is made anew because the main branch has moved under it.
const ATTEMPTS: usize = 10;

/// Makes a proposal a draft again.
pub fn reject(repository: &Repository, workspace: &Workspace) -> Result<()> {
    proposal(repository, workspace)?;
    repository.rename(&workspace.proposal(), &workspace.draft())
}

/// Publishes a proposal as the next revision of its package, and returns the number.
pub fn approve(location: &Location, workspace: &Workspace) -> Result<u64> {
    let open = || Repository::open(location, Some(&workspace.package));
    let mut repository = open()?;
    let reviewed = proposal(&repository, workspace)?.to_owned();
    for _ in 1..ATTEMPTS {
        match publish(&repository, workspace, &reviewed) {
            Err(Error::Moved(_)) => repository = open()?,
            outcome => return outcome,
        }
    }
    publish(&repository, workspace, &reviewed)
}

fn proposal<'a>(repository: &'a Repository, workspace: &Workspace) -> Result<&'a str> {
    let commit = repository.commit_of(&workspace.proposal());
    commit.ok_or_else(|| Error::Refused(format!("there is no proposal {workspace}")))
}

fn publish(repository: &Repository, workspace: &Workspace, reviewed: &str) -> Result<u64> {
    let package = &workspace.package;
    if proposal(repository, workspace)? != reviewed {
        return Err(Error::Moved(workspace.proposal()));
    } else if repository.is_outdated(reviewed, package)? {
        return Err(Error::Refused(format!(
            "{package} has changed since {workspace} began, and publishing would undo that: reject it, rebase it, and propose it again"
        )));
    }
    let number = repository
        .published(package)
        .into_keys()
        .next_back()
        .unwrap_or_default()
        + 1;
    let (files, subject) = (
        repository.files(Some(reviewed), package)?,
        format!("Publish {package}/v{number}"),
    );
    let parents = Vec::from_iter(repository.commit_of(&repository.main));
    let commit = repository.commit(&parents, workspace, &files, (&subject, Some(number)))?;
    repository.push(&[
        (&repository.main, Some(&commit)),
        (&package.tag(number), Some(&commit)),
        (&workspace.proposal(), None),
    ])?;
    Ok(number)
}
