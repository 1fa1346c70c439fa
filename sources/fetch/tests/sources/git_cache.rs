//! What is kept on disk between fetches, and what happens when that goes wrong.

use std::{
    fs,
    path::{Path, PathBuf},
};

use lockstep_fetch::Reason;
use lockstep_testbed::{Fault, GitServer, Repository};

use crate::client::{Client, current, files, head, noise, poll, with_secret};

fn cached_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .expect("list the cache")
        .map(|entry| entry.expect("list the cache").path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                cached_files(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

fn cached_bytes(client: &Client) -> u64 {
    cached_files(client.cache.path())
        .iter()
        .map(|path| path.metadata().expect("stat a file").len())
        .sum()
}

#[tokio::test]
async fn neither_history_nor_unchanged_files_are_downloaded() {
    let (repository, client) = (Repository::start(), Client::new());
    repository.write("big", noise(1_000_000)).commit("History");
    repository.write("big", noise(100_000)).commit("Present");
    let request = head(&repository.url());
    client.get(&request).await;
    let first = cached_bytes(&client);
    assert!((50_000..150_000).contains(&first), "{first}");

    repository.write("small", "1").commit("One more file");
    let client = client.restart(|_| {});
    assert_eq!(
        client.get(&request).await.tree.read("big").unwrap().len(),
        100_000
    );
    assert!(cached_bytes(&client) < first + 10_000);
}

#[tokio::test]
async fn a_server_is_told_of_a_branch_s_last_commit_alone() {
    let (repository, client) = (Repository::start(), Client::new());
    let (request, mut commits) = (head(&repository.url()), Vec::new());
    for content in ["1", "2", "3", "4"] {
        commits.push(repository.write("a", content).commit("Edit"));
        client.get(&request).await;
    }
    let last = repository.http().requests().pop().unwrap();
    let last = String::from_utf8_lossy(&last.body);
    let told: Vec<_> = last.split("have ").skip(1).map(|it| &it[..40]).collect();
    assert_eq!(told, [&commits[2]]);
}

#[tokio::test]
async fn an_older_revision_comes_from_the_remote_or_from_the_cache_alone() {
    let (repository, client) = (Repository::start(), Client::new());
    let old = repository.write("a", "1").commit("Old").into();
    repository.write("a", "2").commit("New");
    let request = head(&repository.url());
    client.get(&request).await;
    assert_eq!(
        files(&client.fetch_revision(&request, &old).await.unwrap()),
        ["a=1"]
    );

    repository.http().set_fault(Some(Fault::Unavailable));
    let client = client.restart(|_| {});
    assert_eq!(
        files(&client.fetch_revision(&request, &old).await.unwrap()),
        ["a=1"]
    );
}

#[tokio::test]
async fn a_damaged_cache_heals_and_never_reaches_a_snapshot() {
    type Damage = fn(&Path, Vec<u8>) -> std::io::Result<()>;
    let damages: [Damage; 4] = [
        |path, _| fs::remove_file(path),
        |path, bytes| fs::write(path, &bytes[..bytes.len() / 2]),
        |path, bytes| fs::write(path, noise(bytes.len())),
        |path, mut bytes| {
            let middle = bytes.len() / 2;
            bytes[middle] ^= 0xff;
            fs::write(path, bytes)
        },
    ];
    let (repository, content) = (Repository::start(), noise(5000));
    let request = head(&repository.url());
    repository.write("kept", &content).commit("First");
    for (damage, extension) in damages
        .into_iter()
        .flat_map(|damage| [(damage, "pack"), (damage, "idx")])
    {
        let client = Client::new();
        let before = client.get(&request).await;
        for path in cached_files(client.cache.path()) {
            if path.extension().is_some_and(|found| found == extension) {
                let bytes = fs::read(&path).unwrap();
                fs::remove_file(&path).unwrap();
                fs::write(&path, "").unwrap();
                damage(&path, bytes).unwrap();
            }
        }
        let revision = repository.commit("The same files");
        let after = client.restart(|_| {}).get(&request).await;
        assert_eq!(after.revision.as_str(), revision);
        assert_eq!(
            [files(&before), files(&after)],
            [[format!("kept={content}")], [format!("kept={content}")]]
        );
    }
}

#[tokio::test]
async fn damage_that_makes_the_cached_commit_seem_absent_or_huge_heals() {
    let repository = Repository::start();
    let request = head(&repository.url());
    repository.write("a", "1").commit("First");
    let huge_commit = [0x9f, 0xff, 0xff, 0xff, 0xff, 0x01];
    // The offsets of an index's fan-out table, and of a pack's first object.
    for (extension, offset, damage) in [("idx", 8, &[0xff; 6]), ("pack", 12, &huge_commit)] {
        let client = Client::new();
        client.get(&request).await;
        for path in cached_files(client.cache.path()) {
            if path.extension().is_some_and(|found| found == extension) {
                let mut bytes = fs::read(&path).unwrap();
                bytes[offset..][..damage.len()].copy_from_slice(damage);
                fs::remove_file(&path).unwrap();
                fs::write(&path, bytes).unwrap();
            }
        }
        let after = client.restart(|_| {}).get(&request).await;
        assert_eq!(files(&after), ["a=1"]);
    }
}

#[tokio::test]
async fn the_cache_may_be_deleted_while_it_is_in_use() {
    let (repository, client) = (Repository::start(), Client::new());
    repository.write("a", "1").commit("First");
    let mut subscription = client.follow(&head(&repository.url())).await;
    fs::remove_dir_all(client.cache.path()).unwrap();
    repository.write("b", "2").commit("Second");
    assert_eq!(
        files(&current(&poll(&mut subscription).await)),
        ["a=1", "b=2"]
    );
}

#[tokio::test]
async fn packs_do_not_pile_up() {
    let (repository, client) = (Repository::start(), Client::new());
    let request = head(&repository.file_url());
    for commit in 0..55 {
        repository.write("a", commit.to_string()).commit("Again");
        assert_eq!(files(&*client.get(&request).await), [format!("a={commit}")]);
    }
    assert!(cached_files(client.cache.path()).len() < 50);
}

#[tokio::test]
async fn the_least_recently_used_repositories_go_when_the_cache_is_full() {
    let (server, client) = (GitServer::start(), Client::new());
    let repositories = ["old", "recent", "new"].map(|name| server.create(name));
    for repository in &repositories {
        repository.write("big", noise(100_000)).commit("First");
        client.get(&head(&repository.url())).await;
    }
    let client = client.restart(|options| options.limits.cache_bytes = 200_000);
    for repository in repositories.iter().rev() {
        client.get(&head(&repository.url())).await;
    }
    assert_eq!(
        repositories.each_ref().map(Repository::downloads),
        [2, 1, 1]
    );
}

#[tokio::test]
async fn nothing_is_shared_between_different_credentials() {
    let (repository, client) = (Repository::start(), Client::new());
    repository.http().require_password("me", "s3cret");
    let revision = repository.write("a", "private").commit("First").into();
    let anonymous = head(&repository.url());
    let _owner = client
        .follow(&with_secret(
            &anonymous,
            &[("username", "me"), ("password", "s3cret")],
        ))
        .await;
    let _by_url = client
        .follow(&head(&repository.url().replace("//", "//me:s3cret@")))
        .await;

    let guessing = with_secret(&anonymous, &[("username", "me"), ("password", "guess")]);
    for stranger in [anonymous, guessing] {
        let error = client
            .fetch_revision(&stranger, &revision)
            .await
            .unwrap_err();
        assert_eq!(error.kind(), Reason::AuthenticationFailed, "{error}");
    }
}
