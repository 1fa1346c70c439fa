//! Signing in with an OpenID provider, the rights that flags give, and the listener's own TLS.

use axum::{Router, response::Html, routing::get};
use lockstep_testbed::{Authority, Browser, Folder, HttpServer, http_get};
use serde_json::json;

use crate::{
    harness::{Fleet, ended, launch_on, lockstep},
    portal::{DESKTOP, PHONE, Portal, expect_page},
};

const SHOP: &str = "/sets/default/shop";

async fn shop() -> Fleet {
    let fleet = Fleet::shared(1).await;
    fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set("shop", &json!({}));
    fleet
}

fn is_paused(fleet: &Fleet) -> bool {
    let file = std::fs::read_to_string(fleet.config.join("set-shop.yaml"));
    file.expect("read the set's file").contains("paused")
}

#[tokio::test]
async fn the_flags_say_who_reads_and_the_token_never_acts() {
    let (fleet, portal, folder) = (shop().await, Portal::start().await, Folder::create());
    let launch = fleet
        .launch()
        .arg("--read-group=support")
        .arg("--act-group=shop");
    let _daemon = portal
        .serve(
            launch
                .arg("--api-token-file")
                .arg(folder.write("token", "sesame")),
        )
        .await;

    let mut reader = portal.visit("support", SHOP, DESKTOP).await;
    reader.wait_for_text("1 of 1 cluster ready").await;
    expect_page(&mut reader, "reader", &["support@example.com"], &["Pause"]).await;
    assert_eq!(reader.eval("document.cookie").await, "");
    assert_eq!(
        portal
            .fetch(&mut reader, "POST", "/sets/default/shop/act?do=pause")
            .await
            .0,
        403
    );

    reader.follow("Sign out").await;
    reader.resize(PHONE, 800).await;
    expect_page(
        &mut reader,
        "sign-in",
        &["Sign in with your account"],
        &["shop"],
    )
    .await;
    reader
        .eval("document.getElementById('token').value = 'sesame'")
        .await;
    reader.follow("Sign in with the token").await;
    reader.wait_for_text("1 set on 1 cluster").await;
    assert_eq!(
        portal
            .fetch(&mut reader, "POST", "/sets/default/shop/act?do=pause")
            .await
            .0,
        403
    );
    assert!(!is_paused(&fleet));

    let mut other = portal.visit("sales", "/", DESKTOP).await;
    other
        .wait_for_text("There is no set that you may see")
        .await;
    expect_page(
        &mut other,
        "no-rights",
        &["Your groups: sales"],
        &["shop", "spoke"],
    )
    .await;
    assert_eq!(portal.fetch(&mut other, "GET", SHOP).await.0, 404);
}

#[tokio::test]
async fn a_form_on_another_site_changes_nothing() {
    let (fleet, portal) = (shop().await, Portal::start().await);
    let _daemon = portal.serve(fleet.launch().arg("--act-group=shop")).await;
    let mut browser = portal.visit("shop", SHOP, DESKTOP).await;
    browser.wait_for_text("Pause").await;
    let copy = browser.eval("(it => (it.action = it.action, it.outerHTML))(document.querySelector('[action$=pause]'))").await;
    let page = Html(copy.as_str().unwrap().to_owned());
    // Another port of the same host is the same site to a cookie, so the browser sends the session along.
    let neighbour =
        HttpServer::start_tls(Router::new().route("/", get(page)), &Authority::generate());

    browser.open(&neighbour.url()).await;
    browser.follow("Pause").await;

    expect_page(
        &mut browser,
        "cross-site",
        &["Nothing was done", "does not come from a page at"],
        &[],
    )
    .await;
    assert!(!is_paused(&fleet));
}

#[tokio::test]
async fn a_session_outlasts_a_restart_and_is_renewed_at_the_provider_when_it_ends() {
    let (fleet, portal) = (shop().await, Portal::start().await);
    let mut daemon = portal.serve(fleet.launch().arg("--read-group=shop")).await;
    let mut browser = portal.visit("shop", SHOP, DESKTOP).await;
    daemon.restart().await;
    portal.proxy.route_to(daemon.url());
    assert_eq!(portal.fetch(&mut browser, "GET", "/").await.0, 200);

    let brief = portal
        .serve(
            fleet
                .launch()
                .arg("--read-group=shop")
                .arg("--oidc-session=3s"),
        )
        .await;
    let mut browser = portal.visit("shop", "/?q=shop", DESKTOP).await;
    lockstep_testbed::eventually("a second sign-in", async || {
        brief.process().log().matches("signed in").count() > 1
    })
    .await;
    browser
        .wait_until("location.search === '?q=shop' && document.querySelector('.grid')")
        .await;
}

#[tokio::test]
async fn a_sign_in_that_fails_says_why() {
    let (config, portal) = (Folder::create(), Portal::start().await);
    let mut daemon = portal
        .serve(launch_on(&config).arg("--read-group=shop"))
        .await;

    let mut browser = portal.visit("stranger", "/", DESKTOP).await;
    expect_page(
        &mut browser,
        "turned-away",
        &["provider has refused: not assigned to this client"],
        &[],
    )
    .await;
    portal
        .open(
            &mut browser,
            "/sign-in/callback?code=borrowed&state=unknown",
        )
        .await;
    browser.wait_for_text("was begun in another browser").await;

    portal.provider.process().kill();
    daemon.restart().await;
    let (status, page) = daemon.get("/sign-in/provider").await;
    assert!(
        status == 403 && page.contains("ask the provider of --oidc-issuer"),
        "{page}"
    );
}

#[tokio::test]
async fn flags_that_cannot_work_stop_the_daemon_at_its_start() {
    let (config, folder) = (Folder::create(), Folder::create());
    let secret = format!(
        "--oidc-client-secret-file={}",
        folder.write("secret", "x").display()
    );
    let client = [
        "--oidc-client-id=a",
        "--dashboard-url=https://example.com",
        &secret,
    ];
    for (flags, why) in [
        (
            vec!["--oidc-issuer=https://example.com"],
            "--oidc-client-id",
        ),
        (vec!["--act-group=shop"], "--oidc-issuer"),
        (
            [&client[..], &["--oidc-issuer=http://example.com"]].concat(),
            "must begin with https://",
        ),
        (
            [&client[..], &["--oidc-issuer=https://example.com"]].concat(),
            "needs --read-group",
        ),
        (
            vec!["--tls-cert-file=none.crt", "--tls-key-file=none.key"],
            "use the certificate none.crt",
        ),
    ] {
        let run = lockstep()
            .args(["run", "--listen=127.0.0.1:0", "--config"])
            .arg(config.path());
        let told = ended(run.args(flags).output().await, 2).stderr;
        assert!(told.contains(why), "{told}");
    }
}

#[tokio::test]
async fn the_listener_serves_tls_under_a_path_and_takes_up_a_renewed_certificate() {
    let (config, folder) = (Folder::create(), Folder::create());
    let renew = || {
        let authority = Authority::generate();
        let identity = authority.issue();
        folder.write("tls.crt", identity.certificate);
        folder.write("tls.key", identity.key);
        folder.write("ca.crt", authority.certificate())
    };
    renew();
    let launch = launch_on(&config)
        .arg("--tls-cert-file")
        .arg(folder.join("tls.crt"))
        .arg("--tls-key-file")
        .arg(folder.join("tls.key"));
    let daemon = launch
        .arg("--metrics-listen=127.0.0.1:0")
        .arg("--dashboard-url=https://example.com/ops/")
        .start()
        .await;
    let url = daemon.url().replace("http:", "https:");

    for server in [format!("{url}/ops"), url.clone()] {
        let status = lockstep()
            .args(["status", "--server", &server])
            .env("SSL_CERT_FILE", renew());
        assert_eq!(status.succeed().await, "There are no sets.\n");
    }
    folder.write("tls.key", "half written");
    let mut browser = Browser::start().await;
    browser.open(&format!("{url}/ops")).await;
    browser.wait_for_text("Live").await;
    let mut requests = browser.requests();
    requests.retain(|it| !it.starts_with(&format!("{url}/ops")));
    assert_eq!((requests, browser.errors()), (vec![], vec![]));

    let plain = daemon.wait_for_log("listening").await["metrics_address"].take();
    for (path, status) in [("metrics", 200), ("healthz", 200), ("api/v1/sets", 404)] {
        assert_eq!(
            http_get(&format!("http://{}/{path}", plain.as_str().unwrap()))
                .await
                .0,
            status
        );
    }
}
