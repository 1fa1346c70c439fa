//! Changing a draft.

use crate::{
    Error, Evaluate, Function, Repository, Result, Side, Upstreams, Workspace,
    files::Files,
    functions,
    kptfile::{self, KPTFILE, Lock},
    merge::Merge,
};

/// A draft, as it was when its repository was opened. Each change says whether it has changed anything.
#[derive(Debug)]
pub struct Draft<'a> {
    pub(crate) repository: &'a Repository,
    pub(crate) workspace: &'a Workspace,
    pub(crate) commit: &'a str,
    pub(crate) files: Files,
}

impl<'a> Draft<'a> {
    /// The draft of `workspace`.
    pub fn open(repository: &'a Repository, workspace: &'a Workspace) -> Result<Self> {
        let commit = repository.commit_of(&workspace.draft()).ok_or_else(|| {
            Error::Refused(match repository.commit_of(&workspace.proposal()) {
                Some(_) => format!("{workspace} is proposed: reject makes it a draft again"),
                None => format!("there is no draft {workspace}"),
            })
        })?;
        let files = repository.files(Some(commit), &workspace.package)?;
        Ok(Self {
            repository,
            workspace,
            commit,
            files,
        })
    }

    /// Runs `function`, or without one the pipeline, and keeps the result. Also returns the warnings.
    pub fn run(
        &self,
        function: Option<&Function>,
        evaluate: Evaluate<'_>,
    ) -> Result<(bool, Vec<String>)> {
        let mut files = self.files.clone();
        let warnings = functions::run(&mut files, function, evaluate)?;
        let verb = function.map_or("Render".to_owned(), |it| format!("Run {} on", it.image));
        Ok((self.save(&files, &verb)?.is_some(), warnings))
    }

    /// Makes it a proposal, if it renders. Returns the warnings.
    pub fn propose(&self, evaluate: Evaluate<'_>) -> Result<Vec<String>> {
        let warnings = functions::run(&mut self.files.clone(), None, evaluate)?;
        self.repository
            .rename(&self.workspace.draft(), &self.workspace.proposal())?;
        Ok(warnings)
    }

    /// Merges in what its upstream has changed up to `revision`, or up to its newest. Also returns that.
    pub fn update(
        &self,
        (upstreams, revision): (&Upstreams, Option<&str>),
        keep: Option<Side>,
    ) -> Result<(bool, String)> {
        let package = &self.workspace.package;
        let old = Lock::of(&self.files)?;
        let old = old.ok_or_else(|| {
            Error::Refused(format!(
                "{package} is no clone: its Kptfile has no upstreamLock"
            ))
        })?;
        let wanted = old.redirected(&self.files)?;
        let edited = Some(wanted.reference()).filter(|it| *it != old.reference());
        let (new, files) = upstreams.next(&wanted, revision.or(edited))?;
        // A repository that has moved has taken its commits along.
        let base = upstreams
            .locked(&old)
            .or_else(|_| upstreams.locked(&wanted))?;
        let base = kptfile::adopt(base, package, &old)?;
        let ours = kptfile::with_origin(self.files.clone(), &new)?;
        let theirs = kptfile::adopt(files, package, &new)?;
        let merged = Merge::new(&self.repository.git, keep).packages([&ours, &base, &theirs])?;
        Ok((self.save(&merged, "Update")?.is_some(), new.to_string()))
    }

    /// Merges in what has been published of the package since the draft began.
    pub fn rebase(&self, keep: Option<Side>) -> Result<bool> {
        let Self {
            repository,
            workspace,
            commit,
            ..
        } = *self;
        let (main, package) = (repository.commit_of(&repository.main), &workspace.package);
        let (Some(main), true) = (main, repository.is_outdated(commit, package)?) else {
            return Ok(false);
        };
        let base = repository.files(repository.fork_point(commit).as_deref(), package)?;
        let theirs = repository.files(Some(main), package)?;
        let merged = Merge::new(&repository.git, keep).packages([&self.files, &base, &theirs])?;
        let subject = format!("Merge what was published into {workspace}");
        let commit = repository.commit(&[main, commit], workspace, &merged, (&subject, None))?;
        repository.push(&[(&workspace.draft(), Some(&commit))])?;
        Ok(true)
    }

    /// Makes `files` its content, and returns the commit unless they are that already.
    pub(crate) fn save(&self, files: &Files, verb: &str) -> Result<Option<String>> {
        let Self {
            repository,
            workspace,
            commit,
            ..
        } = *self;
        if *files == self.files {
            return Ok(None);
        } else if !files.contains_key(KPTFILE) {
            return Err(Error::Invalid(format!("a package needs a {KPTFILE}")));
        }
        let subject = format!("{verb} {}", workspace.package);
        let commit = repository.commit(&[commit], workspace, files, (&subject, None))?;
        repository.push(&[(&workspace.draft(), Some(&commit))])?;
        Ok(Some(commit))
    }
}
