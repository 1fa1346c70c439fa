//! The ways to start a draft.

use crate::{Error, Repository, Result, Upstream, Upstreams, Workspace, files::Files, kptfile};

/// Of a new package, with no objects.
pub fn init(repository: &Repository, workspace: &Workspace) -> Result<()> {
    check_new(repository, workspace)?;
    create(
        repository,
        workspace,
        &kptfile::empty(&workspace.package),
        "Start",
    )
}

/// Of a new package, as a copy of `upstream`. Returns what exactly was taken.
pub fn clone(
    repository: &Repository,
    workspace: &Workspace,
    (upstreams, upstream): (&Upstreams, &Upstream),
) -> Result<String> {
    check_new(repository, workspace)?;
    let (lock, files) = upstreams.first(upstream)?;
    create(
        repository,
        workspace,
        &kptfile::adopt(files, &workspace.package, &lock)?,
        "Clone",
    )?;
    Ok(lock.to_string())
}

/// From what the main branch has of the package, or else from its last revision.
pub fn edit(repository: &Repository, workspace: &Workspace) -> Result<()> {
    let package = &workspace.package;
    let mut files = repository.files(repository.commit_of(&repository.main), package)?;
    if files.is_empty() {
        files = repository.files(
            repository.published(package).into_values().next_back(),
            package,
        )?;
    }
    if files.is_empty() {
        return Err(Error::Refused(format!(
            "{package} has not been published: start it with init or clone"
        )));
    }
    create(repository, workspace, &files, "Edit")
}

fn check_new(repository: &Repository, Workspace { package, .. }: &Workspace) -> Result<()> {
    match repository.tree(repository.commit_of(&repository.main), package)? {
        Some(_) => Err(Error::Refused(format!(
            "{package} exists already: start a draft of it with edit"
        ))),
        None => Ok(()),
    }
}

fn create(repository: &Repository, workspace: &Workspace, files: &Files, verb: &str) -> Result<()> {
    let (draft, package) = (workspace.draft(), &workspace.package);
    let mut is_taken = [&draft, &workspace.proposal()]
        .iter()
        .any(|it| repository.commit_of(it).is_some());
    for commit in repository.published(package).values() {
        is_taken |= repository.workspace_of(commit, package)?.as_ref() == Some(&workspace.name);
    }
    if is_taken {
        return Err(Error::Refused(format!(
            "the workspace {workspace} is taken: choose another name"
        )));
    }
    let main = if let Some(main) = repository.commit_of(&repository.main) {
        main.to_owned()
    } else {
        // Forges make the first branch that is pushed the default one.
        let root = repository.commit(
            &[],
            workspace,
            &Files::new(),
            ("Start the repository", None),
        )?;
        repository.push(&[(&repository.main, Some(&root))])?;
        root
    };
    let commit = repository.commit(
        &[&main],
        workspace,
        files,
        (&format!("{verb} {package}"), None),
    )?;
    repository.push(&[(&draft, Some(&commit))])
}
