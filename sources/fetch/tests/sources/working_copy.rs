//! Where a checkout is from, in the layouts that git makes and people edit.

use std::fs;

use lockstep_fetch::WorkingCopy;
use lockstep_testbed::{Folder, Repository};

const FORK: &str = "git@example.com:ada/fleet.git";
const ORIGIN: &str = "https://example.com/shop/fleet.git";

/// A clone on `main` whose `origin` is not its first remote.
fn clone() -> Repository {
    let clone = Repository::start();
    clone.commit("first");
    clone.git(["remote", "add", "fork", FORK]);
    clone.git(["remote", "add", "origin", ORIGIN]);
    clone
}

fn from(remotes: &[&str], branch: Option<&str>) -> WorkingCopy {
    WorkingCopy {
        remotes: remotes.iter().map(ToString::to_string).collect(),
        branch: branch.map(str::to_owned),
    }
}

#[test]
fn a_branch_is_from_the_remote_that_it_tracks_or_else_from_origin() {
    let clone = clone();
    let read = || WorkingCopy::at(clone.work_path()).unwrap();
    assert_eq!(read(), from(&[ORIGIN, FORK], Some("main")));

    clone.git(["switch", "--create", "topic", "--track", "main"]);
    assert_eq!(read(), from(&[ORIGIN, FORK], Some("topic")));

    clone.git(["config", "branch.topic.remote", "fork"]);
    clone.git(["config", "branch.topic.merge", "refs/heads/release/2"]);
    assert_eq!(read(), from(&[FORK, ORIGIN], Some("release/2")));

    clone.git(["switch", "--detach"]);
    assert_eq!(read(), from(&[ORIGIN, FORK], None));
}

#[test]
fn a_worktree_has_the_remotes_of_its_clone() {
    let (clone, folder) = (clone(), Folder::create());
    let worktree = folder.join("staging");
    clone.git(["worktree", "add", worktree.to_str().unwrap()]);

    let expected = from(&[ORIGIN, FORK], Some("staging"));
    assert_eq!(WorkingCopy::at(&worktree), Some(expected));
    assert_eq!(WorkingCopy::at(folder.path()), None);
}

#[test]
fn a_configuration_that_was_typed_reads_as_it_does_for_git() {
    let clone = clone();
    let typed = "\u{feff}[Remote \"origin\"]\r\n\tURL=\"https://[::1]/fleet.git\" ; the mirror\r\n";
    fs::write(clone.work_path().join(".git/config"), typed).unwrap();

    let by_git = clone.git(["remote", "get-url", "origin"]);
    let expected = from(&[&by_git], Some("main"));
    assert_eq!(WorkingCopy::at(clone.work_path()), Some(expected));
}
