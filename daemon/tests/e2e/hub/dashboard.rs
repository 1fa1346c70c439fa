//! The dashboard of a hub, whose RBAC decides what a person sees and does.

use lockstep_testbed::{Browser, Cluster, Daemon, Folder, eventually, manifest};
use serde_json::{Value, json};

use super::{CLUSTER, HOME, Hub, SET, cluster_with_definitions};
use crate::{
    harness::{Fleet, ended, lockstep, warning_event},
    portal::{DESKTOP, PHONE, Portal, expect_page},
};

const TEAM: &str = "team";
/// Every name of the other tenant begins with it.
const RIVAL: &str = "rival";
const SHOP: &str = "/sets/team/shop";

/// Puts the set `shop` of [`TEAM`] on the first spoke, through a grant to an account with the role `role` there.
async fn add_tenant(hub: &Hub, role: &[&str]) {
    let (spoke, namespace) = (&hub.fleet.spokes[0].cluster, &*hub.fleet.namespace);
    let account = spoke.service_account(namespace, "deployer").await;
    let create = |kind| {
        spoke
            .kubectl()
            .args(["create", kind, "deployer", "-n", namespace])
    };
    create("role")
        .arg("--verb=*")
        .arg(format!("--resource={}", role.join(",")))
        .succeed()
        .await;
    create("rolebinding")
        .args(["--role=deployer", "--user", account.user()])
        .succeed()
        .await;
    spoke
        .wait_until_allowed(account.user(), "patch", role[0], namespace)
        .await;
    let grant = |from| json!({"from": from, "serviceAccount": {"namespace": namespace, "name": "deployer"}});
    let grants = json!({"spec": {"grants": [grant(TEAM), grant(RIVAL)]}});
    hub.cluster.patch(CLUSTER, HOME, "spoke-0", &grants).await;
    hub.cluster.apply(&manifest::namespace(TEAM)).await;
    hub.apply_set(TEAM, "shop", &json!({"clusters": {"namespace": HOME}}))
        .await;
    hub.allow("oidc:shop", TEAM, "get,list,patch", "rootsyncsets")
        .await;
}

async fn get_as(daemon: &Daemon, token: &str, path: &str) -> (u16, String) {
    let client = reqwest::Client::builder()
        .no_proxy()
        .build()
        .expect("build a client");
    let answer = client
        .get(format!("{}{path}", daemon.url()))
        .bearer_auth(token)
        .send()
        .await
        .expect("ask the daemon");
    (
        answer.status().as_u16(),
        answer.text().await.expect("read the answer"),
    )
}

/// A set that fails, a cluster that does not answer and a generator, all of the other tenant.
async fn add_rival(hub: &Hub) {
    hub.cluster.apply(&manifest::namespace(RIVAL)).await;
    hub.add_cluster(RIVAL, "rival-edge", "not a kubeconfig", &json!({}))
        .await;
    hub.apply_set(RIVAL, "rival-app", &json!({})).await;
    let template =
        json!({"metadata": {"name": "rival-${item.name}"}, "spec": hub.fleet.spec(&json!({}))});
    let spec = json!({"list": [{"name": "made"}], "template": template});
    hub.cluster
        .apply(&manifest::lockstep(
            "SetGenerator",
            RIVAL,
            "rival-maker",
            &spec,
        ))
        .await;
    for set in ["rival-app", "rival-made"] {
        hub.status(SET, RIVAL, set, |it| it["aggregated"]["failed"] == 1)
            .await;
    }
}

#[tokio::test]
async fn no_page_route_or_count_shows_a_tenant_another_namespace() {
    let (hub, portal) = tokio::join!(Hub::with_spokes(1), Portal::start());
    hub.fleet.write_config_map("app", "1").commit("Begin");
    let daemon = portal.serve(hub.launch()).await;
    tokio::join!(add_tenant(&hub, &["configmaps"]), add_rival(&hub));
    hub.reason(SET, TEAM, "shop", "Ready").await;

    let mut browser = portal.visit("shop", "/", DESKTOP).await;
    expect_page(
        &mut browser,
        "tenant",
        &["1 set on 1 cluster\n", "team/shop"],
        &[RIVAL, "Generators", "Needs attention"],
    )
    .await;
    let counts =
        "document.title + [...document.querySelectorAll('.tile strong')].map(it => it.innerText)";
    assert_eq!(
        browser.eval(counts).await,
        "Fleet · Lockstep0,0,0,0,0,0,0,1"
    );
    for page in [
        "/?phase=Failed",
        "/?q=riv",
        SHOP,
        "/sets/team/shop/clusters/spoke-0",
        "/sets/team/shop/diff",
    ] {
        let (status, html) = portal.fetch(&mut browser, "GET", page).await;
        assert!(status == 200 && !html.contains(RIVAL), "{page}: {html}");
    }
    let below = [
        "",
        "/diff",
        "/act?do=pause",
        "/clusters/rival-edge",
        "/clusters/rival-edge/object?key=a",
        "/reviews/1",
    ];
    for (method, page) in below
        .map(|it| ("GET", it))
        .into_iter()
        .chain([("POST", "/act?do=pause")])
    {
        let (status, real) = portal
            .fetch(
                &mut browser,
                method,
                &format!("/sets/rival/rival-app{page}"),
            )
            .await;
        let imagined = portal
            .fetch(
                &mut browser,
                method,
                &format!("/sets/rival/rival-ppa{page}"),
            )
            .await;
        assert_eq!((status, real.replace("-app", "-ppa")), imagined, "{page}");
        assert_eq!(status, 404);
    }

    let token = portal.provider.id_token("shop").await;
    for (route, items) in [("sets", 1), ("clusters", 0), ("generators", 0)] {
        let (_, body) = get_as(&daemon, &token, &format!("/api/v1/{route}")).await;
        let list: Value = serde_json::from_str(&body).unwrap();
        assert!(
            list["items"].as_array().unwrap().len() == items && !body.contains(RIVAL),
            "{body}"
        );
    }
    for (path, status) in [
        ("/api/v1/sets/rival/rival-app", 404),
        ("/api/v1/sets/rival/rival-app/diff", 404),
        ("/metrics", 403),
    ] {
        assert_eq!(get_as(&daemon, &token, path).await.0, status, "{path}");
    }
    assert_eq!(daemon.get("/metrics").await.0, 401);
    assert_eq!(
        get_as(&daemon, &token.replacen(".e", ".f", 1), "/api/v1/sets")
            .await
            .0,
        401
    );
    assert!(
        get_as(&daemon, hub.account.token(), "/metrics")
            .await
            .1
            .contains("rival-app")
    );
}

#[tokio::test]
async fn a_tenants_pipeline_gets_the_diff_of_its_branch_with_a_token_of_the_hub() {
    let (hub, folder) = (Hub::with_spokes(1).await, Folder::create());
    let fleet = &hub.fleet;
    fleet.write_config_map("old", "1");
    fleet.write_config_map("app", "1").commit("Begin");
    add_tenant(&hub, &["configmaps"]).await;
    let daemon = hub
        .launch()
        .arg("--api-token-file")
        .arg(folder.write("shared", "sesame"))
        .start()
        .await;
    hub.reason(SET, TEAM, "shop", "Ready").await;
    hub.allow(
        "system:serviceaccounts:team",
        TEAM,
        "get,list,patch",
        "rootsyncsets",
    )
    .await;
    folder.write("own", hub.cluster.service_account(TEAM, "ci").await.token());
    fleet.repository.switch("next").remove("old.yaml");
    fleet.write_config_map("app", "2").commit("Change");
    let diff = |token| {
        lockstep()
            .args(["diff", "shop", "--server", daemon.url(), "--api-token-file"])
            .arg(folder.join(token))
    };
    let audit = fleet.spokes[0].cluster.audit();

    ended(diff("shared").output().await, 0);
    let refused = ended(diff("shared").arg("--revision=next").output().await, 2).stderr;
    assert!(
        refused.contains("needs the right to change the set"),
        "{refused}"
    );
    for format in ["text", "markdown"] {
        let flags = ["--revision=next", "-o", format];
        let served = ended(diff("own").args(flags).output().await, 1).stdout;
        let by_platform = ended(
            hub.command(&["diff", "team/shop", "--hub"])
                .args(flags)
                .output()
                .await,
            1,
        )
        .stdout;
        assert!(
            served.contains("+  value: \"2\"") && served.contains("configmap/old pruned"),
            "{served}"
        );
        assert_eq!(served, by_platform);
    }

    let requests = audit
        .requests()
        .by_user(fleet.spokes[0].account.user())
        .in_namespace(&fleet.namespace)
        .resource("configmaps");
    assert!(
        requests.writes().is_empty()
            && requests
                .iter()
                .all(|it| it.impersonated.ends_with(":deployer")),
        "{requests:?}"
    );
}

#[tokio::test]
async fn a_token_that_the_hub_cannot_check_is_not_called_wrong() {
    let (hub, folder) = (Hub::with_spokes(0).await, Folder::create());
    let launch = hub.launch().arg("--api-token-file");
    let daemon = launch.arg(folder.write("shared", "sesame")).start().await;
    let account = hub.cluster.service_account("default", "ci").await;
    let code = async |token, path| get_as(&daemon, token, path).await.0;
    let has_started = async || code("sesame", "/api/v1/sets").await == 200;
    eventually("the daemon to lead", has_started).await;
    assert_eq!(code(account.token(), "/api/v1/sets").await, 200);
    assert_eq!(code("wrong", "/api/v1/sets").await, 401);

    hub.cluster.stop();
    for path in ["/api/v1/sets", "/"] {
        assert_eq!(code(account.token(), path).await, 503);
        assert_eq!(code("sesame", path).await, 200);
    }
}

#[tokio::test]
async fn an_action_is_made_as_its_person_and_a_session_outlasts_the_leader() {
    let (hub, portal) = tokio::join!(Hub::with_spokes(1), Portal::start());
    hub.fleet.write_config_map("app", "1").commit("Begin");
    add_tenant(&hub, &["configmaps"]).await;
    let first = portal.serve(hub.replica()).await;
    hub.reason(SET, TEAM, "shop", "Ready").await;
    let mut browser = portal.visit("shop", SHOP, PHONE).await;
    let audit = hub.cluster.audit();
    browser.follow("Pause").await;
    hub.reason(SET, TEAM, "shop", "Paused").await;

    let second = portal.serve(hub.replica()).await;
    browser.wait_for_text("does not lead yet").await;
    first.terminate().await;
    browser.follow("Resume").await;
    hub.reason(SET, TEAM, "shop", "Ready").await;

    browser.wait_for_text("resumed the set").await;
    expect_page(
        &mut browser,
        "hub-actions",
        &["oidc:shop@example.com", "paused the set"],
        &[],
    )
    .await;
    let changes = audit
        .requests()
        .resource("rootsyncsets")
        .verb("patch")
        .matching(|it| it.subresource.is_empty());
    let users: Vec<_> = changes.iter().map(|it| &it.impersonated).collect();
    assert_eq!(users, ["oidc:shop@example.com"; 2]);
    eventually("an Event for each action", async || {
        let mut events = hub.cluster.list("Event", TEAM).await;
        events.retain(|it| it["reason"] == "ActionTaken");
        events.iter().map(|it| &it["message"]).eq([
            "oidc:shop@example.com paused the set",
            "oidc:shop@example.com resumed the set",
        ])
    })
    .await;
    assert_eq!(
        second.wait_for_log("action taken").await["action"],
        "resumed the set"
    );

    portal.open(&mut browser, "/").await;
    hub.cluster.freeze();
    browser.wait_for_text("This is what was last known").await;
    expect_page(
        &mut browser,
        "hub-frozen",
        &["The hub does not answer", "1 set on 1 cluster"],
        &[],
    )
    .await;
    hub.cluster.thaw();
}

/// A Deployment that never gets ready, with a Secret of the release and one of the cluster.
async fn commit_stuck_workload(hub: &Hub) {
    let (namespace, spoke) = (&*hub.fleet.namespace, &hub.fleet.spokes[0].cluster);
    spoke
        .apply(&manifest::secret(
            namespace,
            "external",
            "word",
            "battery-staple",
        ))
        .await;
    let mut web = manifest::deployment(namespace, "web", "stuck", 2);
    web["spec"]["template"]["spec"]["nodeName"] = json!("node");
    web["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"secretRef": {"name": "external"}}]);
    let objects = [
        web,
        manifest::secret(namespace, "db", "password", "correct-horse"),
    ];
    hub.fleet
        .repository
        .write("app.yaml", manifest::print(&objects))
        .commit("Begin");
}

#[tokio::test]
async fn a_workload_opens_to_its_pods_and_events_and_its_log_needs_a_right_of_its_own() {
    // A spoke of its own, as a node would get the pods of other tests' DaemonSets.
    let (cluster, spoke, portal) = tokio::join!(
        cluster_with_definitions(),
        Cluster::start(),
        Portal::start()
    );
    let hub = Hub::of(cluster, Fleet::on(vec![spoke.clone()]).await).await;
    let (namespace, folder) = (&*hub.fleet.namespace, Folder::create());
    let _node = spoke
        .add_node("starting <b>\ncannot sign in with correct-horse or battery-staple\n")
        .await;
    let _kubelet = spoke.kubelet(namespace);
    commit_stuck_workload(&hub).await;
    add_tenant(
        &hub,
        &[
            "secrets",
            "deployments",
            "replicasets",
            "pods",
            "pods/log",
            "events",
        ],
    )
    .await;
    hub.allow("oidc:on-call", TEAM, "get", "rootsyncsets,rootsyncsets/log")
        .await;
    let _daemon = portal
        .serve(
            hub.launch()
                .arg("--api-token-file")
                .arg(folder.write("token", "sesame")),
        )
        .await;
    let pods = eventually("both pods to run", async || {
        let pods = spoke.list("Pod", namespace).await;
        (pods.len() == 2 && pods.iter().all(|it| it["status"]["phase"] == "Running"))
            .then_some(pods)
    })
    .await;
    for pod in &pods {
        spoke
            .apply(&warning_event(
                pod,
                "Unhealthy",
                "probe with correct-horse got 503",
            ))
            .await;
    }
    let mut shown = vec![
        "probe with *** got 503",
        "container main runs and is not ready",
    ];
    shown.extend(pods.iter().filter_map(|it| it["metadata"]["name"].as_str()));
    let (audit, target) = (spoke.audit(), "/sets/team/shop/clusters/spoke-0");

    let mut with_token = Browser::start().await;
    portal.open(&mut with_token, target).await;
    with_token
        .eval("document.getElementById('token').value = 'sesame'")
        .await;
    with_token.follow("Sign in with the token").await;
    for mut browser in [with_token, portal.visit("shop", target, DESKTOP).await] {
        browser.follow("web").await;
        expect_page(
            &mut browser,
            "pods",
            &[&shown[..], &["Logs need a right of their own"]].concat(),
            &["starting", "horse"],
        )
        .await;
    }
    assert!(
        audit
            .requests()
            .matching(|it| it.subresource == "log")
            .is_empty()
    );

    let mut browser = portal.visit("on-call", target, PHONE).await;
    browser.follow("web").await;
    shown.extend(["starting <b>", "cannot sign in with *** or ***"]);
    expect_page(&mut browser, "log", &shown, &["horse", "staple"]).await;
    let requests = audit
        .requests()
        .by_user(hub.fleet.spokes[0].account.user())
        .in_namespace(namespace);
    assert!(
        requests
            .iter()
            .all(|it| it.impersonated.ends_with(":deployer")),
        "{requests:?}"
    );
}
