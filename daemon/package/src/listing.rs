//! A repository's packages and their revisions.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{PackageName, Repository, Result, State, Upstreams, Workspace, kptfile::Lock};

/// One published revision, proposal or draft.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// Its package.
    pub package: PackageName,
    /// How far it is.
    pub state: State,
    /// Its number, once it is published.
    pub revision: Option<u64>,
    /// The workspace that it is, or came from.
    pub workspace: Option<String>,
    /// Its commit.
    pub commit: String,
    /// What it was cloned from, or last updated to. Of the published ones, only the last is looked into.
    pub upstream: Option<String>,
    /// The ref at which its upstream has other files now.
    pub behind: Option<String>,
    /// Why that is not known.
    pub problem: Option<String>,
}

/// Those of `only`, or all, by package: the published ones in their order, then proposals, then drafts.
pub fn list(
    repository: &Repository,
    upstreams: &Upstreams,
    only: Option<&PackageName>,
) -> Result<Vec<Revision>> {
    let mut revisions = Vec::new();
    for (name, commit) in &repository.refs {
        let (package, state, revision, workspace) =
            match (PackageName::of_tag(name), Workspace::of_branch(name)) {
                (Some((package, number)), _) => {
                    let workspace = repository.workspace_of(commit, &package)?;
                    (package, State::Published, Some(number), workspace)
                }
                (_, Some((Workspace { package, name }, state))) => {
                    (package, state, None, Some(name))
                }
                (None, None) => continue,
            };
        revisions.push(Revision {
            package,
            state,
            revision,
            workspace,
            commit: commit.clone(),
            upstream: None,
            behind: None,
            problem: None,
        });
    }
    revisions.retain(|it| only.is_none_or(|only| *only == it.package));
    revisions.sort_by_key(|it| (it.package.clone(), it.state, it.revision));
    let (mut newer, mut last_published) = (BTreeMap::new(), None);
    for it in revisions.iter_mut().rev() {
        if it.state == State::Published
            && last_published.replace(it.package.clone()).as_ref() == Some(&it.package)
        {
            continue;
        }
        let files = repository.files(Some(&it.commit), &it.package);
        let behind = match files.and_then(|it| Lock::of(&it)) {
            Ok(None) => continue,
            Ok(Some(lock)) => {
                it.upstream = Some(lock.to_string());
                newer
                    .entry(lock)
                    .or_insert_with_key(|lock| {
                        newer_than(lock, upstreams).map_err(|it| it.to_string())
                    })
                    .clone()
            }
            Err(error) => Err(error.to_string()),
        };
        (it.behind, it.problem) = (behind.clone().ok().flatten(), behind.err());
    }
    Ok(revisions)
}

fn newer_than(lock: &Lock, upstreams: &Upstreams) -> Result<Option<String>> {
    let (newest, files) = upstreams.next(lock, None)?;
    let differs = newest != *lock && files != upstreams.locked(lock)?;
    Ok(differs.then(|| newest.reference().to_owned()))
}
