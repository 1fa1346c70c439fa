//! What a sync costs in requests.

use lockstep_sync::Validation;

use crate::harness::Site;

#[tokio::test]
async fn requests_follow_the_change_and_not_the_size() {
    let mut site = Site::shared().await;
    let mut objects = site.config_maps(40);
    let mut set = site.open("shop").await;
    set.sync(&objects).await;
    let idle = site.requests(set.sync(&objects)).await;
    assert!(idle.is_empty(), "{idle:?}");

    objects[7] = site.config_map("item-7", "2");
    let one = site.requests(set.sync(&objects)).await;
    assert_eq!(
        (
            one.len(),
            one.dry_runs().len(),
            one.resource("secrets").len()
        ),
        (3, 0, 2),
        "{one:?}"
    );

    site.restart().await;
    let restart = site
        .requests(async { site.open("shop").await.sync(&objects).await })
        .await;
    let unlisted = restart.matching(|request| request.verb != "list");
    assert_eq!(
        unlisted.len(),
        2,
        "the inventory and discovery: {restart:?}"
    );
    assert!(restart.writes().is_empty());
}

#[tokio::test]
async fn a_new_target_on_a_known_cluster_costs_four_requests() {
    let site = Site::shared().await;
    let mut first = site.open("first").await;
    first.sync(&[site.config_map("first", "1")]).await;
    let second = async {
        let mut set = site
            .open_with("second", |policy| policy.validation = Validation::None)
            .await;
        set.sync(&[site.config_map("second", "1")]).await
    };
    let requests = site.requests(second).await;
    assert_eq!(requests.len(), 4, "{requests:?}");
}

#[tokio::test]
async fn a_set_of_several_pages_and_chunks_writes_no_chunk_for_one_change() {
    let mut site = Site::on(lockstep_testbed::Cluster::start_bare().await).await;
    let mut objects = site.config_maps(600);
    let mut set = site
        .open_with("shop", |policy| policy.validation = Validation::None)
        .await;
    set.sync(&objects).await;
    site.restart().await;
    objects[7] = site.config_map("item-7", "2");

    let requests = site
        .requests(async { site.open("shop").await.sync(&objects).await })
        .await;

    let writes = requests.writes();
    assert_eq!(
        writes.iter().map(|it| &*it.name).collect::<Vec<_>>(),
        ["lockstep.team.shop", "item-7", "lockstep.team.shop"]
    );
    assert!(
        requests.resource("configmaps").verb("get").is_empty(),
        "{requests:?}"
    );
}

#[tokio::test]
async fn a_lone_object_needs_no_dry_run_and_its_rejection_leaves_nothing() {
    let site = Site::shared().await;
    let mut set = site.open("shop").await;
    let with_label = |value: &str| {
        let mut object = site.config_map("app", "1");
        object["metadata"]["labels"] = serde_json::json!({"label": value});
        [object]
    };

    assert!(
        !set.try_sync(&with_label("not valid"))
            .await
            .errors
            .is_empty()
    );
    assert!(site.cluster.inventories().await.unwrap().is_empty());

    let again = site.requests(set.sync_again()).await;
    assert!(again.writes().is_empty(), "{again:?}");

    let mut set = site.open("shop").await;
    for value in ["created", "changed"] {
        let requests = site.requests(set.sync(&with_label(value))).await;
        assert_eq!(
            requests.resource("configmaps").verb("patch").len(),
            1,
            "{requests:?}"
        );
    }

    let before = site.cluster.inventories().await.unwrap();
    assert!(
        !set.try_sync(&with_label("not valid"))
            .await
            .errors
            .is_empty()
    );
    assert_eq!(site.cluster.inventories().await.unwrap(), before);
    let requests = site.requests(set.sync(&with_label("changed"))).await;
    assert!(requests.writes().is_empty(), "{requests:?}");
}
