//! What becomes of a draft's files, and of the author's own.

use std::fs;

use lockstep_testbed::{Repository, Run};

use super::{APP, Author, on_server, refs};
use crate::{building::start_runner, harness::ended};

#[tokio::test]
async fn functions_change_values_and_leave_comments_order_and_layout() {
    let repository = Repository::start();
    let author = Author::new(&repository, "first");
    author.start().await;
    let list = "kind: List\r\napiVersion: v1\r\nitems:\r\n  # first\r\n  - kind: Secret\r\n    apiVersion: v1\r\n    metadata:\r\n      name: quiet\r\n";
    author.home.write(author.copy("more/list.yml"), list);
    author.run(&["push", "--dir=copy"]).await;

    author
        .on("shop", &["eval", "--image=set-labels"])
        .arg("team=web")
        .succeed()
        .await;
    let (_runner, address) = start_runner(&author.home, &[]).await;
    author
        .run(&[
            "eval",
            "--image=example.com/shout",
            "--function-runner",
            &address,
        ])
        .await;

    let labelled = APP.replace("name: app\n", "name: app\n  labels:\n    team: web\n");
    assert_eq!(author.read("app.yaml").await, labelled);
    let labelled = list.replace(
        "quiet\r\n",
        "LOUD\r\n      labels:\r\n        team: web\r\n",
    );
    assert_eq!(author.read("more/list.yml").await, labelled);
    assert_eq!(author.run(&["render"]).await, "shop/first is unchanged\n");
}

#[tokio::test]
async fn a_name_stays_in_its_folder_and_is_no_option_of_git() {
    let repository = Repository::start();
    let mut author = Author::new(&repository, "first");
    for name in ["../up", "/etc", "--upload-pack=true", "a/.git", "a b"] {
        ended(author.on(name, &["init"]).output().await, 2);
    }
    author.workspace = "../first";
    ended(author.on("shop", &["init"]).output().await, 2);
    author.workspace = "first";
    author.url = repository.url().replace("://", "://me:hunter2@");
    let refused = ended(author.on("shop", &["init"]).output().await, 2);
    assert!(!refused.stderr.contains("hunter2"));
    assert!(refs(&repository).is_empty());
}

#[tokio::test]
async fn the_authors_checkout_and_folders_are_left_alone_and_commits_are_signed_as_theirs() {
    let (repository, checkout) = (Repository::start(), Repository::start());
    checkout.write("own", "1").commit("Begin");
    let author = Author::new(&repository, "first");
    let key = author.home.join("key");
    Run::tool("ssh-keygen")
        .args(["-q", "-t", "ed25519", "-N", "", "-f"])
        .arg(&key)
        .succeed()
        .await;
    let config = format!(
        "[user]\nname = Author\nemail = author@example.com\nsigningKey = {}\n[gpg]\nformat = ssh\n[commit]\ngpgSign = true\n",
        key.display()
    );
    author.home.write(".gitconfig", config);
    let state = || [["for-each-ref"], ["count-objects"], ["status"]].map(|it| checkout.git(it));
    let before = state();

    let init = author
        .on("shop", &["init"])
        .current_dir(checkout.work_path());
    let own = checkout.work_path().join(".git");
    init.env("GIT_INDEX_FILE", own.join("index"))
        .env("GIT_DIR", &own)
        .succeed()
        .await;
    assert_eq!(state(), before);
    assert!(
        on_server(&repository, &["cat-file", "commit", "drafts/shop/first"])
            .contains("BEGIN SSH SIGNATURE")
    );

    author.home.write("copy/notes", "mine");
    author
        .fail(&["pull", "--dir=copy"], "neither empty nor a copy")
        .await;
    author.fail(&["push", "--dir=copy"], "was not pulled").await;
    assert_eq!(fs::read_dir(author.copy("")).unwrap().count(), 1);
}

#[tokio::test]
async fn a_folder_keeps_its_ignored_files_to_itself_and_serves_the_next_draft() {
    let repository = Repository::start();
    let mut author = Author::new(&repository, "first");
    author.start().await;
    for (file, text) in [
        (".gitignore", ".env\napp.yaml\n"),
        (".env", "TOKEN=1"),
        ("conf/a", "1"),
    ] {
        author.home.write(author.copy(file), text);
    }
    author.change("Kptfile", "size: small", "size: large").await;
    author.run(&["render"]).await;
    author.publish().await;
    let files = on_server(&repository, &["ls-tree", "-r", "--name-only", "main:shop"]);
    assert_eq!(files, ".gitignore\nKptfile\napp.yaml\nconf/a\n");

    author.workspace = "second";
    author.run(&["edit"]).await;
    let other = Author::new(&repository, "second");
    other.read("app.yaml").await;
    fs::remove_dir_all(other.copy("conf")).unwrap();
    other.home.write(other.copy("conf"), "a file");
    other.run(&["push", "--dir=copy"]).await;
    assert_eq!(author.read("conf").await, "a file");
    assert_eq!(author.read(".env").await, "TOKEN=1");
}
