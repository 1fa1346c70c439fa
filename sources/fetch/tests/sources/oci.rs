//! Artifacts and images as the real tools make them.

use lockstep_fetch::{OciRef, Reason};
use lockstep_testbed::{Folder, Registry, Run};

use crate::client::{Client, current, files, image, oci, poll};

#[tokio::test]
async fn a_flux_artifact_by_tag_and_by_digest_is_downloaded_once() {
    let (registry, client) = (Registry::start().await, Client::new());
    let first = registry
        .push("team/shop", "stable", &[("app/a.yaml", "1")])
        .await;
    let request = oci(&registry.url("team/shop"), "stable");
    let mut subscription = client.follow(&request).await;
    let snapshot = current(&subscription.state());
    assert_eq!(
        (snapshot.revision.as_str(), snapshot.version.as_deref()),
        (first.as_str(), Some("stable"))
    );
    assert_eq!(files(&snapshot), ["app/a.yaml=1"]);

    let before = registry.http().requests().len();
    poll(&mut subscription).await;
    let methods: Vec<_> = registry.http().requests()[before..]
        .iter()
        .map(|seen| seen.method.clone())
        .collect();
    assert_eq!(methods, ["HEAD"]);

    registry
        .push("team/shop", "stable", &[("b.yaml", "2")])
        .await;
    assert_eq!(
        files(&current(&poll(&mut subscription).await)),
        ["b.yaml=2"]
    );
    assert_eq!(registry.downloads(), 2);

    let older = Client::new()
        .fetch_revision(&request, &first.into())
        .await
        .unwrap();
    assert_eq!(files(&older), ["app/a.yaml=1"]);
    client
        .refuses(
            &oci(&registry.url("team/shop"), "gone"),
            Reason::RevisionNotFound,
            "tag gone",
        )
        .await;
}

#[tokio::test]
async fn files_folders_and_tarballs_from_oras() {
    let (registry, folder, client) = (Registry::start().await, Folder::create(), Client::new());
    folder.write("a.yaml", "1");
    folder.write("more/b.yaml", "2");
    folder.write("app/deep/c.yaml", "3");
    Run::program("tar")
        .current_dir(folder.path())
        .args(["-czf", "all.tar.gz", "app"])
        .succeed()
        .await;
    for (pushed, expected) in [
        (
            &["a.yaml", "more/b.yaml:application/yaml", "app"][..],
            &["a.yaml=1", "app/deep/c.yaml=3", "more/b.yaml=2"][..],
        ),
        (&["all.tar.gz"], &["app/deep/c.yaml=3"]),
    ] {
        let target = format!("{}/shop:latest", registry.back_door());
        Run::tool("oras")
            .current_dir(folder.path())
            .args(["push", "--plain-http", &target])
            .args(pushed)
            .succeed()
            .await;
        assert_eq!(
            files(&*client.get(&oci(&registry.url("shop"), "latest")).await),
            expected
        );
    }
}

#[tokio::test]
async fn the_layers_of_an_image_are_flattened_with_their_whiteouts() {
    let registry = Registry::start().await;
    let lower = [
        ("kept", "1"),
        ("changed", "1"),
        ("removed", "1"),
        ("gone/a", "1"),
        ("opaque/old", "1"),
    ];
    let upper = [
        ("changed", "2"),
        (".wh.removed", ""),
        (".wh.gone", ""),
        ("opaque/new", "2"),
        ("opaque/.wh..wh..opq", ""),
    ];
    registry
        .push_image("shop", "latest", &[&lower, &upper])
        .await;
    let snapshot = Client::new()
        .get(&oci(&registry.url("shop"), "latest"))
        .await;
    assert_eq!(files(&snapshot), ["changed=2", "kept=1", "opaque/new=2"]);
}

#[tokio::test]
async fn an_index_gives_its_own_digest_and_the_same_image_on_every_machine() {
    let registry = Registry::start().await;
    let name = |tag| format!("{}/shop:{tag}", registry.back_door());
    let crane = async |arguments: &[&str]| Run::tool("crane").args(arguments).succeed().await;
    for platform in ["arm64", "amd64"] {
        registry
            .push_image("shop", platform, &[&[("platform", platform)]])
            .await;
        crane(&[
            "mutate",
            &name(platform),
            "--set-platform",
            &format!("linux/{platform}"),
        ])
        .await;
    }
    crane(&[
        "index",
        "append",
        "-m",
        &name("arm64"),
        "-m",
        &name("amd64"),
        "-t",
        &name("latest"),
    ])
    .await;
    let client = Client::new();
    let followed = client
        .get(&image(&registry.image("shop"), OciRef::default()))
        .await;
    assert_eq!(registry.downloads(), 0);
    let snapshot = client.get(&oci(&registry.url("shop"), "latest")).await;
    assert_eq!(followed.revision, snapshot.revision);
    assert_eq!(files(&snapshot), ["platform=amd64"]);
    assert_eq!(
        snapshot.revision.as_str(),
        crane(&["digest", &name("latest")]).await.trim()
    );
}
