//! A draft's copy in a folder. A mark in that says what it was copied from, so that no edit is overwritten.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, ErrorKind},
    os::unix::fs::PermissionsExt as _,
    path::Path,
};

use ignore::WalkBuilder;

use crate::{
    Draft, Error, Repository, Result, Side, Workspace,
    files::{Admission, File, Files},
    merge::Merge,
};

/// It holds the id of the package's tree.
const MARK: &str = ".lockstep-pulled";

/// Copies a draft or a proposal to `folder`, and keeps the edits made there since the last time.
pub fn pull(
    repository: &Repository,
    workspace: &Workspace,
    folder: &Path,
    keep: Option<Side>,
) -> Result<()> {
    let commit = [workspace.draft(), workspace.proposal()]
        .iter()
        .find_map(|it| repository.commit_of(it));
    let package = &workspace.package;
    let tree = repository
        .tree(commit, package)?
        .ok_or_else(|| Error::Refused(format!("there is no draft and no proposal {workspace}")))?;
    fs::create_dir_all(folder).map_err(Error::at(folder))?;
    let (theirs, mark) = (repository.files_in(&tree)?, mark(folder)?);
    let base = mark.as_ref().and_then(|it| repository.files_in(it).ok());
    let ours = read(
        folder,
        theirs.keys().chain(base.iter().flat_map(Files::keys)),
    )?;
    // A published draft is gone with its trees, but a copy without edits is still known by its id.
    let id = || repository.tree(Some(&repository.stage(None, package, &ours)?), package);
    let base = match base {
        _ if ours.is_empty() => Files::new(),
        Some(base) => base,
        None if id()? == mark => ours.clone(),
        None => {
            return Err(Error::Refused(format!(
                "{} is neither empty nor a copy of a draft of {package} that is still there: pull into a new folder",
                folder.display(),
            )));
        }
    };
    let merged = Merge::new(&repository.git, keep).packages([&ours, &base, &theirs])?;
    for gone in ours.keys().filter(|it| !merged.contains_key(*it)) {
        let path = folder.join(gone);
        fs::remove_file(&path).map_err(Error::at(&path))?;
        let mut parents = gone
            .rmatch_indices('/')
            .map(|(at, _)| folder.join(&gone[..at]));
        parents.all(|it| fs::remove_dir(it).is_ok());
    }
    for (path, file) in merged
        .iter()
        .filter(|(path, file)| ours.get(*path) != Some(file))
    {
        write(&folder.join(path), file)?;
    }
    write(&folder.join(MARK), &File::plain(tree))
}

/// Makes the files in `folder` the draft's, and returns whether that has changed it. Unless `overwrite`, the
/// folder must have been pulled from the draft as it is now.
pub fn push(draft: &Draft<'_>, folder: &Path, overwrite: bool) -> Result<bool> {
    let Draft {
        repository,
        workspace,
        commit,
        ..
    } = *draft;
    let files = read(folder, draft.files.keys())?;
    if !overwrite && mark(folder)? != repository.tree(Some(commit), &workspace.package)? {
        return Err(Error::Refused(format!(
            "{} was not pulled from {workspace} as it is now: pull to merge the two, or push with --overwrite",
            folder.display()
        )));
    }
    let saved = draft.save(&files, "Change")?;
    let tree = repository.tree(Some(saved.as_deref().unwrap_or(commit)), &workspace.package)?;
    write(&folder.join(MARK), &File::plain(tree.unwrap_or_default()))?;
    Ok(saved.is_some())
}

fn mark(folder: &Path) -> Result<Option<String>> {
    let path = folder.join(MARK);
    match fs::read_to_string(&path) {
        Ok(id) => {
            Ok(Some(id.trim().to_owned()).filter(|id| id.chars().all(|c| c.is_ascii_hexdigit())))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::at(path)(error)),
    }
}

/// As in git, what a `.gitignore` names is left out, unless it is among the `tracked` files.
fn read<'a>(root: &Path, tracked: impl Iterator<Item = &'a String>) -> Result<Files> {
    let mut paths: BTreeSet<_> = tracked
        .map(|it| root.join(it))
        .filter(|it| it.is_file())
        .collect();
    let mut walk = WalkBuilder::new(root);
    walk.standard_filters(false)
        .git_ignore(true)
        .require_git(false);
    walk.filter_entry(|it| it.file_name() != MARK && it.file_name() != ".git");
    for entry in walk.build() {
        let entry = entry.map_err(io::Error::other).map_err(Error::at(root))?;
        if entry.file_type().is_some_and(|it| !it.is_dir()) {
            paths.insert(entry.into_path());
        }
    }
    let (mut files, mut admission) = (Files::new(), Admission::default());
    for path in paths {
        let inside = path.strip_prefix(root).ok().and_then(Path::to_str);
        let inside = inside.ok_or_else(|| {
            Error::Invalid(format!("the name of {} is not UTF-8", path.display()))
        })?;
        let metadata = path.symlink_metadata().map_err(Error::at(&path))?;
        admission.admit(inside, metadata.is_file().then_some(metadata.len()))?;
        let file = File {
            content: fs::read(&path).map_err(Error::at(&path))?,
            is_executable: metadata.permissions().mode() & 0o100 != 0,
        };
        files.insert(inside.to_owned(), file);
    }
    Ok(files)
}

fn write(path: &Path, file: &File) -> Result<()> {
    let write = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, &file.content)?;
        let mode = fs::metadata(path)?.permissions().mode() & !0o111;
        let runnable = if file.is_executable {
            (mode & 0o444) >> 2
        } else {
            0
        };
        fs::set_permissions(path, fs::Permissions::from_mode(mode | runnable))
    };
    write().map_err(Error::at(path))
}
