//! Submodules: where each comes from, with which credentials, and its files.

use super::{
    checkout::{Checkout, checkout},
    origin::Origin,
    refs::Tip,
};
use crate::{
    GitUrl, Reason, RepositoryId, Result,
    error::printable,
    gitmodules,
    request::{GitLocation, HostPath, Login},
    tree::{Node, TreeBuilder},
};

const MAX_DEPTH: usize = 8;

/// Adds the submodules of a checkout that lies below `prefix`, and theirs.
pub(super) fn add_all(
    parent: &Origin,
    of: &Checkout,
    prefix: &str,
    depth: usize,
    builder: &mut TreeBuilder,
) -> Result<()> {
    for (path, commit) in &of.gitlinks {
        let mut add = || {
            if depth == MAX_DEPTH {
                return Err(Reason::SourceTooLarge
                    .because(format!("submodules nest deeper than {MAX_DEPTH}")));
            }
            let url = gitmodules::url_of(&of.gitmodules, path)?
                .ok_or_else(|| Reason::InvalidContent.because(".gitmodules gives no URL for it"))?;
            let mut origin = origin_of(parent, &url)?;
            let is_beside =
                RepositoryId::of_git(&origin.url).is_beside(&RepositoryId::of_git(&parent.url));
            if depth > 0 && !is_beside && !parent.options.distant_submodules {
                return Err(Reason::SourceNotAllowed.because("it is nested, and on another host"));
            }
            builder.insert(&format!("{prefix}{path}"), Node::folder())?;
            let (prefix, tip) = (
                format!("{prefix}{path}/"),
                Tip {
                    commit: *commit,
                    tag: None,
                },
            );
            let inner = origin
                .open()
                .with_objects(tip, |store| checkout(store, *commit, &prefix, builder))?;
            add_all(&origin, &inner, &prefix, depth + 1, builder)
        };
        add().map_err(|error| error.during(format_args!("submodule {}", printable(path))))?;
    }
    Ok(())
}

/// Marks the submodules of a checkout as missing. As empty folders, they would get their objects
/// pruned.
pub(super) fn mark_all_missing(of: &Checkout, builder: &mut TreeBuilder) -> Result<()> {
    of.gitlinks.iter().try_for_each(|(path, _)| {
        builder.insert(path, Node::MissingSubmodule(path.as_str().into()))
    })
}

/// Whoever can commit chooses these URLs. So the login stays with its own server, and a remote
/// repository cannot pull in a local one.
fn origin_of(parent: &Origin, declared: &str) -> Result<Origin> {
    let mut url = if declared.starts_with("./") || declared.starts_with("../") {
        relative(&parent.url, declared)
    } else {
        declared.parse()?
    };
    let credentials = match (&parent.url.0, &mut url.0) {
        (GitLocation::Http(ours), GitLocation::Http(its))
            if ours.url.origin() == its.url.origin() =>
        {
            let logins = [its.login.take(), ours.login.clone()].into_iter().flatten();
            // The submodule's own comes first, unless only the parent's has a password.
            its.login = logins.min_by_key(Login::lacks_password);
            parent.credentials.clone()
        }
        (GitLocation::File(_), GitLocation::File(_)) => parent.credentials.clone(),
        (_, GitLocation::File(_)) => {
            return Err(
                Reason::SourceNotAllowed.because("a remote repository may not name a local one")
            );
        }
        // ssh uses the key only with a server in known_hosts, and gives away neither it nor its passphrase.
        (_, GitLocation::Ssh(_)) => {
            parent
                .credentials
                .only(&["identity", "password", "known_hosts"])
        }
        _ => parent.credentials.only(&["ca.crt", "proxy"]),
    };
    Ok(parent.for_submodule(url, credentials))
}

fn relative(base: &GitUrl, reference: &str) -> GitUrl {
    let join = |base: &str| {
        let mut names: Vec<_> = base.trim_end_matches('/').split('/').collect();
        for name in reference.split('/') {
            match name {
                "" | "." => {}
                ".." => drop(names.pop_if(|last| !last.is_empty())),
                _ => names.push(name),
            }
        }
        names.join("/")
    };
    let mut url = base.clone();
    match &mut url.0 {
        GitLocation::Http(http) => http.url.set_path(&join(http.url.path())),
        GitLocation::Ssh(HostPath { path, .. }) | GitLocation::Daemon(HostPath { path, .. }) => {
            *path = join(path);
        }
        GitLocation::File(path) => *path = join(&path.to_string_lossy()).into(),
    }
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_url_is_taken_from_the_parents() {
        for (base, reference, expected) in [
            (
                "https://example.com/team/shop.git",
                "../base.git",
                "https://example.com/team/base.git",
            ),
            (
                "git@example.com:team/shop.git",
                "../../infra/base.git",
                "git@example.com:infra/base.git",
            ),
            ("file:///srv/shop/", "./base", "file:///srv/shop/base"),
        ] {
            assert_eq!(
                relative(&base.parse().unwrap(), reference).to_string(),
                expected
            );
        }
    }
}
