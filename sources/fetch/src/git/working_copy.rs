//! Where a git checkout on this machine is from.

use std::path::Path;

use gix::{open::Options, remote::Direction::Fetch, sec::Trust};

/// What a checkout's own configuration says about its remotes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct WorkingCopy {
    /// The URLs of its remotes, which may hold logins. That of its branch comes first, or else `origin`.
    pub remotes: Vec<String>,
    /// Its branch, as the remote calls it.
    pub branch: Option<String>,
}

impl WorkingCopy {
    /// There is none unless `root` is the top of a clone, a worktree or a submodule.
    pub fn at(root: &Path) -> Option<Self> {
        // Nothing that it configures is run, so it may belong to another user, as in a CI job.
        let options = Options::isolated().with_enforced_trust(Trust::Full);
        let repository = options.open(root.join(".git")).ok()?;
        let head = repository.head_name().ok().flatten();
        let mut names: Vec<_> = repository.remote_names().into_iter().collect();
        let tracked = head
            .as_ref()
            .and_then(|head| repository.branch_remote_name(head.shorten(), Fetch))
            .filter(|tracked| names.iter().any(|name| name == tracked.as_bstr()));
        let is_tracked = |name| tracked.as_ref().is_some_and(|it| name == it.as_bstr());
        names.sort_by_key(|name| (!is_tracked(name.clone()), name != "origin"));
        let url = |name| {
            let remote = repository.find_remote(name).ok()?;
            Some(remote.url(Fetch)?.to_bstring().to_string())
        };
        let upstream = tracked.as_ref().and(head.as_ref()).and_then(|head| {
            repository
                .branch_remote_ref_name(head.as_ref(), Fetch)?
                .ok()
        });
        Some(Self {
            remotes: names.iter().filter_map(url).collect(),
            branch: upstream.or(head).map(|it| it.shorten().to_string()),
        })
    }
}
