//! What a git reference leads to, and what is in its tree.

use std::os::unix::fs::symlink;

use lockstep_fetch::{Entry, GitRef, Reason, Request, Source, TreeError};
use lockstep_testbed::{GitServer, Repository};

use crate::client::{Client, branch, current, files, git, head, noise, poll, request, with_secret};

#[tokio::test]
async fn head_branches_tags_and_commits_over_http_and_from_a_path() {
    let repository = Repository::start();
    let first = repository.write("app/a.yaml", "1").commit("First");
    let tagged = repository.write("app/a.yaml", "2").commit("Second");
    repository.git(["tag", "light"]);
    repository.tag("annotated");
    let main = repository
        .write("b.yaml", "3")
        .commit("Add b\n\nIt was missing.");
    let side = repository
        .switch("side")
        .remove("app")
        .commit("Drop the app");

    for url in [repository.url(), repository.file_url()] {
        let client = Client::new();
        for (reference, revision, version, expected) in [
            (GitRef::Head, &main, None, &["app/a.yaml=2", "b.yaml=3"][..]),
            (branch("side"), &side, None, &["b.yaml=3"]),
            (
                GitRef::Tag("annotated".into()),
                &tagged,
                Some("annotated"),
                &["app/a.yaml=2"],
            ),
            (
                GitRef::guess("light"),
                &tagged,
                Some("light"),
                &["app/a.yaml=2"],
            ),
            (GitRef::guess(&first), &first, None, &["app/a.yaml=1"]),
        ] {
            let snapshot = client.get(&git(&url, reference)).await;
            assert_eq!(
                (snapshot.revision.as_str(), snapshot.version.as_deref()),
                (revision.as_str(), version)
            );
            assert_eq!(files(&snapshot), expected);
        }
        let commit = client.get(&head(&url)).await.commit.clone().unwrap();
        assert_eq!(
            (commit.subject.as_str(), commit.author.as_str()),
            ("Add b", "Testbed")
        );
    }
}

#[tokio::test]
async fn what_does_not_exist_is_named() {
    let (repository, client) = (Repository::start(), Client::new());
    client
        .refuses(
            &head(&repository.url()),
            Reason::RevisionNotFound,
            "is empty",
        )
        .await;
    repository.commit("First");
    for url in [repository.url(), repository.file_url()] {
        let message = format!("fetch branch mai of {url}: no such branch");
        client
            .refuses(
                &git(&url, branch("mai")),
                Reason::RevisionNotFound,
                &message,
            )
            .await;
        let commit = "1".repeat(40);
        client
            .refuses(
                &git(&url, GitRef::guess(&commit)),
                Reason::RevisionNotFound,
                &commit,
            )
            .await;
        client
            .refuses(
                &head(&format!("{url}-gone")),
                Reason::SourceNotFound,
                "-gone",
            )
            .await;
    }
}

#[tokio::test]
async fn a_force_push_a_moved_tag_and_a_moved_default_branch_are_followed() {
    let (repository, client) = (Repository::start(), Client::new());
    let first = repository.write("a", "1").commit("First");
    repository.write("a", "2").commit("Second");
    repository.tag("stable");
    let mut default = client.follow(&head(&repository.url())).await;

    repository.git(["reset", "--hard", &first]);
    repository.publish();
    assert_eq!(files(&current(&poll(&mut default).await)), ["a=1"]);

    repository.switch("trunk").write("a", "3").commit("Third");
    let bare = repository.bare_path();
    repository.git([
        "-C",
        bare.to_str().unwrap(),
        "symbolic-ref",
        "HEAD",
        "refs/heads/trunk",
    ]);
    assert_eq!(files(&current(&poll(&mut default).await)), ["a=3"]);

    let mut stable = client
        .follow(&git(&repository.url(), GitRef::Tag("stable".into())))
        .await;
    assert_eq!(files(&current(&stable.state())), ["a=2"]);
    repository.tag("stable");
    assert_eq!(files(&current(&poll(&mut stable).await)), ["a=3"]);
}

#[tokio::test]
async fn only_links_that_stay_inside_are_followed_and_lfs_pointers_are_errors() {
    let repository = Repository::start();
    repository.write("base/a.yaml", "1");
    repository.write(
        "big.yaml",
        "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    );
    symlink("base", repository.work_path().join("inside")).unwrap();
    symlink("../elsewhere", repository.work_path().join("outside")).unwrap();
    repository.commit("Links");

    let tree = Client::new()
        .get(&head(&repository.url()))
        .await
        .tree
        .clone();
    assert_eq!(tree.read("inside/a.yaml").unwrap(), b"1");
    assert_eq!(
        tree.entry("outside"),
        Err(TreeError::Outside("outside".into()))
    );
    assert_eq!(
        tree.read("big.yaml"),
        Err(TreeError::LfsPointer("big.yaml".into()))
    );
}

#[tokio::test]
async fn a_repository_past_a_limit_is_refused_and_not_downloaded_again() {
    let repository = Repository::start();
    repository
        .write("zeros", vec![0; 100_000])
        .write("a", "")
        .write("b", "")
        .commit("Unpacks large");
    let request = head(&repository.url());
    let few = Client::with(|options| options.limits.files = 2);
    few.refuses(&request, Reason::SourceTooLarge, "limit of 2 files")
        .await;
    let small = Client::with(|options| options.limits.bytes = 50_000);
    small
        .refuses(&request, Reason::SourceTooLarge, "limit of 50000 bytes")
        .await;

    repository
        .write("noise", noise(100_000))
        .commit("Downloads large");
    let mut subscription = small.follow(&request).await;
    let downloads = repository.downloads();
    assert_eq!(
        poll(&mut subscription).await.error().unwrap().kind(),
        Reason::SourceTooLarge
    );
    assert_eq!(repository.downloads(), downloads);
}

fn add_submodule(parent: &Repository, path: &str, url: &str, commit: &str) {
    parent.git([
        "config",
        "--file=.gitmodules",
        &format!("submodule.{path}.path"),
        path,
    ]);
    parent.git([
        "config",
        "--file=.gitmodules",
        &format!("submodule.{path}.url"),
        url,
    ]);
    parent.git([
        "update-index",
        "--add",
        "--cacheinfo",
        &format!("160000,{commit},{path}"),
    ]);
    std::fs::create_dir_all(parent.work_path().join(path)).expect("create a folder");
}

fn with_submodules(mut request: Request) -> Request {
    if let Source::Git { submodules, .. } = &mut request.source {
        *submodules = true;
    }
    request
}

#[tokio::test]
async fn submodules_are_fetched_on_request_and_the_login_stays_with_its_server() {
    let server = GitServer::start();
    server.http().require_password("me", "s3cret");
    let (shop, base, elsewhere) = (
        server.create("shop"),
        server.create("base"),
        Repository::start(),
    );
    add_submodule(
        &base,
        "inner",
        &elsewhere.url(),
        &elsewhere.write("c", "3").commit("Inner"),
    );
    add_submodule(
        &shop,
        "vendor/base",
        "../base.git",
        &base.write("b", "2").commit("Base"),
    );
    base.write("b", "newer").commit("Not what the shop pins");
    shop.commit("Shop");

    let client = Client::new();
    let request = with_secret(
        &head(&shop.url()),
        &[("username", "me"), ("password", "s3cret")],
    );
    assert_eq!(
        client.get(&request).await.tree.read("vendor/base/b"),
        Err(TreeError::MissingSubmodule("vendor/base".into()))
    );
    let tree = client.get(&with_submodules(request)).await.tree.clone();
    assert_eq!(tree.read("vendor/base/b").unwrap(), b"2");
    assert_eq!(tree.read("vendor/base/inner/c").unwrap(), b"3");
    assert!(
        elsewhere
            .http()
            .requests()
            .iter()
            .all(|seen| !seen.headers.contains_key("authorization"))
    );
}

#[tokio::test]
async fn local_repositories_are_closed_to_submodules_and_to_tenants() {
    let (shop, local) = (Repository::start(), Repository::start());
    add_submodule(&shop, "local", &local.file_url(), &local.commit("Private"));
    shop.commit("Shop");
    let request = with_submodules(head(&shop.url()));
    Client::new()
        .refuses(&request, Reason::SourceNotAllowed, "submodule local")
        .await;

    let tenant = Client::with(|options| options.local_sources = false);
    tenant
        .refuses(
            &head(&local.file_url()),
            Reason::SourceNotAllowed,
            "own disk",
        )
        .await;
}

#[tokio::test]
async fn a_folder_that_becomes_a_submodule_fails_only_those_who_look_into_it() {
    let (shop, base, client) = (Repository::start(), Repository::start(), Client::new());
    shop.write("app/a", "1")
        .write("deploy/base.v2/b", "2")
        .commit("Copy the base");
    let mut subscription = client.follow(&head(&shop.url())).await;
    shop.git(["rm", "-r", "deploy/base.v2"]);
    add_submodule(
        &shop,
        "deploy/base.v2",
        &base.url(),
        &base.write("b", "2").commit("Base"),
    );
    shop.commit("Make the base a submodule");

    let directory = |path: &str| {
        request(Source::Directory {
            path: shop.work_path().join(path),
        })
    };
    let fetched = current(&poll(&mut subscription).await);
    let working_copy = client.get(&directory(".")).await;
    for tree in [&fetched.tree, &working_copy.tree] {
        let missing = TreeError::MissingSubmodule("deploy/base.v2".into());
        assert_eq!(tree.read("app/a").unwrap(), b"1");
        assert_eq!(tree.entry("deploy/base.v2"), Ok(Some(Entry::Directory)));
        assert_eq!(tree.entry("deploy/base.v2/b"), Err(missing.clone()));
        assert_eq!(tree.list("deploy/base.v2").err(), Some(missing.clone()));
        let entries: Vec<_> = tree.entries("deploy/base.v2").unwrap().collect();
        assert_eq!(entries, [("*", Err(missing))]);
    }
    assert_eq!(
        client
            .get(&directory("deploy"))
            .await
            .tree
            .read("base.v2/b"),
        Err(TreeError::MissingSubmodule("base.v2".into()))
    );
    client
        .refuses(
            &directory("deploy/base.v2"),
            Reason::SourceNotFound,
            "not checked out",
        )
        .await;
}

#[tokio::test]
async fn the_log_between_two_commits_is_that_of_git_in_both_directions() {
    let repository = Repository::start();
    repository.write("a", "1").commit("Begin");
    repository
        .switch("side")
        .write("b", "1")
        .commit("On the side");
    let from = repository.switch("main").write("a", "2").commit("Runs");
    repository.git(["merge", "--no-ff", "--message=Merge", "side"]);
    let to = repository.write("a", "3").commit("Waits");
    let (client, request) = (Client::new(), head(&repository.url()));
    let log = async |from, to| {
        client
            .fetcher
            .log(&request, from, to)
            .await
            .unwrap()
            .unwrap()
    };

    for allows_filter in ["false", "true"] {
        repository.git([
            "-C",
            repository.bare_path().to_str().unwrap(),
            "config",
            "uploadpack.allowFilter",
            allows_filter,
        ]);
        let (forward, back) = (log(&from, &to).await, log(&to, &from).await);
        let mut found: Vec<_> = forward
            .added
            .iter()
            .map(|(hash, _)| hash.to_string())
            .collect();
        let by_git = repository.git(["rev-list", &format!("{from}..{to}")]);
        let mut by_git: Vec<_> = by_git.lines().collect();
        found.sort();
        by_git.sort_unstable();
        assert_eq!(found, by_git);
        assert_eq!(
            (&*forward.added[0].1.subject, forward.is_complete),
            ("Waits", true)
        );
        assert_eq!((back.added, back.undone), (forward.undone, forward.added));
    }
    assert_eq!(files(&*client.get(&request).await), ["a=3", "b=1"]);
}

#[tokio::test]
async fn a_history_that_is_longer_than_the_download_undoes_nothing() {
    let repository = Repository::start();
    for number in 1..=240 {
        repository.git(["commit", "--allow-empty", "--message", &number.to_string()]);
    }
    repository.publish();
    let (client, request) = (Client::new(), head(&repository.url()));
    let since = async |start: &str| {
        let [from, to] =
            [start, "HEAD"].map(|it| repository.git(["rev-parse", it]).trim().to_owned());
        client.log(&request, &from, &to).await.unwrap().unwrap()
    };
    let (near, far) = (since("HEAD~5").await, since("HEAD~230").await);
    assert_eq!(
        (near.added.len(), near.undone.len(), near.is_complete),
        (5, 0, true)
    );
    assert_eq!((far.undone.len(), far.is_complete), (0, false));
}
