//! Several people at once.

use std::{fs, os::unix::fs::PermissionsExt as _};

use futures::future::join_all;
use lockstep_testbed::Repository;

use super::{APP, Author, on_server, refs};

#[tokio::test]
async fn a_push_overwrites_no_other_and_a_pull_merges_the_two() {
    let repository = Repository::start();
    let [one, other] = ["first"; 2].map(|it| Author::new(&repository, it));
    one.start().await;
    other.change("app.yaml", "hello", "welcome").await;

    one.home
        .write(one.copy("app.yaml"), APP.replace("red", "blue"));
    one.fail(&["push", "--dir=copy"], "pull to merge").await;
    one.run(&["pull", "--dir=copy"]).await;
    one.run(&["push", "--dir=copy"]).await;
    assert_eq!(
        other.read("app.yaml").await,
        APP.replace("red", "blue").replace("hello", "welcome")
    );
}

#[tokio::test]
async fn of_two_approvals_of_one_package_the_later_is_refused_until_it_has_the_earlier() {
    let repository = Repository::start();
    let [first, left, right] = ["first", "left", "right"].map(|it| Author::new(&repository, it));
    first.start().await;
    first.publish().await;
    let published = on_server(&repository, &["rev-parse", "shop/v1"]);
    for (author, old, new) in [(&left, "hello", "welcome"), (&right, "red", "blue")] {
        author.run(&["edit"]).await;
        author.change("app.yaml", old, new).await;
        author.run(&["propose"]).await;
    }

    let outputs = join_all([&left, &right].map(|it| it.on("shop", &["approve"]).output())).await;
    let (late, refusal) = match (outputs[0].code, outputs[1].code) {
        (Some(0), Some(1)) => (&right, &outputs[1]),
        (Some(1), Some(0)) => (&left, &outputs[0]),
        _ => panic!("{outputs:?}"),
    };
    assert!(refusal.stderr.contains("would undo that"), "{refusal:?}");
    late.run(&["reject"]).await;
    late.run(&["rebase"]).await;
    assert!(late.publish().await.ends_with("shop/v3\n"));
    let both = APP.replace("hello", "welcome").replace("red", "blue");
    assert_eq!(
        on_server(&repository, &["show", "main:shop/app.yaml"]),
        both
    );
    assert_eq!(on_server(&repository, &["rev-parse", "shop/v1"]), published);
}

#[tokio::test]
async fn approvals_of_several_packages_at_once_all_arrive() {
    let repository = Repository::start();
    repository.write("README.md", "Ours").commit("Begin");
    let (author, packages) = (Author::new(&repository, "first"), ["a", "b", "team/c"]);
    for verb in ["init", "propose", "approve"] {
        join_all(packages.map(|it| author.on(it, &[verb]).succeed())).await;
    }
    assert_eq!(refs(&repository), ["main", "a/v1", "b/v1", "team/c/v1"]);
    let files = on_server(&repository, &["ls-tree", "-r", "--name-only", "main"]);
    assert_eq!(files, "README.md\na/Kptfile\nb/Kptfile\nteam/c/Kptfile\n");
}

#[tokio::test]
async fn an_approval_moves_no_ref_if_the_server_refuses_one() {
    let repository = Repository::start();
    let author = Author::new(&repository, "first");
    author.start().await;
    author.run(&["propose"]).await;
    let hook = repository.bare_path().join("hooks/update");
    fs::create_dir_all(hook.with_file_name("")).unwrap();
    fs::write(
        &hook,
        "#!/bin/sh\ncase $1 in refs/tags/*) echo tags are protected; exit 1;; esac\n",
    )
    .unwrap();
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();

    author.fail(&["approve"], "tags are protected").await;
    assert_eq!(refs(&repository), ["main", "proposed/shop/first"]);
}
