//! A draft's copy in a folder. A mark in that says what it was copied from, so that no edit is overwritten.

use std::{fs, io::ErrorKind, os::unix::fs::PermissionsExt as _, path::Path};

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
    let tree = repository.tree(commit, &workspace.package)?;
    let tree = tree
        .ok_or_else(|| Error::Refused(format!("there is no draft and no proposal {workspace}")))?;
    fs::create_dir_all(folder).map_err(Error::at(folder))?;
    let ours = read(folder)?;
    let base = match mark(folder)?.and_then(|it| repository.files_in(&it).ok()) {
        _ if ours.is_empty() => Files::new(),
        Some(base) => base,
        None => {
            return Err(Error::Refused(format!(
                "{} is neither empty nor a copy of {}",
                folder.display(),
                workspace.package
            )));
        }
    };
    let merged =
        Merge::new(&repository.git, keep).packages([&ours, &base, &repository.files_in(&tree)?])?;
    for path in ours
        .keys()
        .filter(|it| !merged.contains_key(*it))
        .map(|it| folder.join(it))
    {
        fs::remove_file(&path).map_err(Error::at(&path))?;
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
    let files = read(folder)?;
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

fn read(root: &Path) -> Result<Files> {
    let (mut files, mut admission, mut folders) =
        (Files::new(), Admission::default(), vec![String::new()]);
    while let Some(below) = folders.pop() {
        let folder = root.join(&below);
        for entry in fs::read_dir(&folder).map_err(Error::at(&folder))? {
            let entry = entry.map_err(Error::at(&folder))?;
            let (path, name) = (entry.path(), entry.file_name());
            let name = name.to_str().ok_or_else(|| {
                Error::Invalid(format!("the name of {} is not UTF-8", path.display()))
            })?;
            let (inside, metadata) = (
                format!("{below}{name}"),
                entry.metadata().map_err(Error::at(&path))?,
            );
            if [MARK, ".git"].contains(&name) {
                continue;
            }
            if metadata.is_dir() {
                folders.push(inside + "/");
                continue;
            }
            admission.admit(&inside, metadata.is_file().then_some(metadata.len()))?;
            let file = File {
                content: fs::read(&path).map_err(Error::at(&path))?,
                is_executable: metadata.permissions().mode() & 0o100 != 0,
            };
            files.insert(inside, file);
        }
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
