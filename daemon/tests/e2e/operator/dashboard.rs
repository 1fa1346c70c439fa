//! The dashboard in headless Chromium. `LOCKSTEP_SCREENSHOTS=DIR` keeps pictures of its pages.

use lockstep_api::Phase;
use lockstep_sync::{PlanRun, StepRun, StepState};
use lockstep_testbed::Browser;
use serde_json::{Value, json};

use super::scene::{self, Scene};
use crate::harness::Fleet;

const MARKUP: &str = r#"<img src="/x" id="made"> & </title><b>"#;
pub(super) const FOCUS: &str = "document.activeElement.getAttribute('aria-label')";

pub(super) async fn texts(browser: &mut Browser, selector: &str) -> Value {
    browser
        .eval(&format!(
            "[...document.querySelectorAll('{selector}')].map(it => it.textContent)"
        ))
        .await
}

#[tokio::test]
async fn it_follows_a_real_fleet_without_a_reload() {
    let fleet = Fleet::shared(1).await;
    let (daemon, mut browser) = tokio::join!(fleet.start(), Browser::start());
    browser.open(daemon.url()).await;
    browser.wait_for_text("No sets yet").await;
    browser.screenshot("empty").await;
    browser.eval("window.isSamePage = true").await;

    fleet.write_config_map("app", "1").commit(MARKUP);
    fleet.write_set("shop", &json!({}));
    browser
        .wait_until("window.isSamePage && document.querySelector('.cell.good')")
        .await;

    browser
        .open(&format!("{}/sets/default/shop", daemon.url()))
        .await;
    browser.wait_for_text(MARKUP).await;
    browser
        .open(&format!(
            "{}/sets/default/shop/clusters/spoke-0",
            daemon.url()
        ))
        .await;
    let edit = json!({"data": {"value": "by hand"}});
    fleet.spokes[0]
        .cluster
        .patch_as("kubectl-edit", "ConfigMap", &fleet.namespace, "app", &edit)
        .await;
    for text in ["kubectl-edit", "/data/value", "Repaired"] {
        browser.wait_for_text(text).await;
    }
    browser.screenshot("drift").await;

    assert_eq!(browser.errors(), [""; 0]);
    let mut elsewhere = browser.requests();
    elsewhere.retain(|url| !url.starts_with(daemon.url()) && !url.starts_with("data:"));
    assert_eq!(elsewhere, [""; 0]);
}

#[tokio::test]
async fn trouble_comes_first_and_the_keyboard_leads_to_its_cause() {
    let (scene, mut browser) = tokio::join!(Scene::troubled(), Browser::start());
    browser.open(&scene.url).await;
    browser.screenshot("fleet").await;
    let sets = json!(["shop", "billing", "ingress", "search", "monitoring"]);
    assert_eq!(texts(&mut browser, ".grid .name").await, sets);
    assert_eq!(texts(&mut browser, ".grid thead a").await[0], "canary");
    let concern = texts(&mut browser, ".concern:first-child > span").await;
    let why = "deployment.apps/checkout in shop: container app is in CrashLoopBackOff";
    assert_eq!(concern, json!(["Failed", "shop on canary", why, "for 3h"]));

    browser.press("/").await;
    browser.write("SHOP can").await;
    browser
        .wait_until("document.querySelectorAll('.grid .cell').length === 1")
        .await;
    browser.press("ArrowDown").await;
    browser.press("ArrowRight").await;
    assert_eq!(browser.eval(FOCUS).await, "shop on canary: Failed");
    browser.press("Enter").await;
    browser.wait_for_text("Recent drift").await;
    assert_eq!(
        texts(&mut browser, ".list tbody .pill").await,
        json!(["Failed", "Ready"])
    );
    browser.screenshot("target").await;

    browser
        .open(&format!("{}/sets/default/shop", scene.url))
        .await;
    assert_eq!(
        texts(&mut browser, ".wave .pill").await,
        json!(["Failed", "Waiting", "Waiting"])
    );
    assert_eq!(
        browser
            .eval("document.body.innerHTML.includes('hunter2')")
            .await,
        false
    );
    browser.wait_for_text("7a90b3f5").await;
    browser.screenshot("set").await;
    browser
        .open(&format!("{}/sets/default/billing", scene.url))
        .await;
    let command = "lockstep approve billing --prune 5e1f09ac";
    assert_eq!(texts(&mut browser, ".command code").await, json!([command]));
    browser.screenshot("prune").await;
    assert_eq!(browser.errors(), [""; 0]);
}

#[tokio::test]
async fn a_failed_plan_shows_its_clusters_its_steps_and_its_cause() {
    let (scene, mut browser) = tokio::join!(Scene::empty(None), Browser::start());
    let mut target = scene::target("eu", Phase::Ready);
    target.plans = vec![PlanRun {
        lacked_status: false,
        plan: "backup".into(),
        trigger: "uid".into(),
        manual: true,
        started_at: target.since,
        finished_at: Some(target.since),
        failure: Some(MARKUP.into()),
        steps: vec![StepRun {
            phase: "main".into(),
            step: "dump".into(),
            state: StepState::Failed,
        }],
        namespaces: Vec::new(),
        cancel_request: None,
    }];
    scene.post(scene::set("shop", vec![target]));
    browser
        .open(&format!("{}/sets/default/shop", scene.url))
        .await;
    browser.screenshot("plans").await;
    assert_eq!(texts(&mut browser, ".pair .pill").await, json!(["Failed"]));
    assert_eq!(
        texts(&mut browser, ".pair td p").await,
        json!(["On eu", "main/dump Failed", MARKUP])
    );
}

#[tokio::test]
async fn it_fits_a_phone_and_has_a_dark_theme() {
    let (scene, mut browser) = tokio::join!(Scene::troubled(), Browser::start());
    let background = "getComputedStyle(document.body).backgroundColor";
    browser.open(&scene.url).await;
    let light = browser.eval(background).await;
    browser.prefer("dark").await;
    assert_ne!(browser.eval(background).await, light);
    browser.screenshot("dark").await;
    browser
        .eval("document.getElementById('theme').click()")
        .await;

    browser.resize(360, 740).await;
    for (name, path) in [
        ("fleet", ""),
        ("set", "/sets/default/shop"),
        ("target", "/sets/default/billing/clusters/eu-north"),
    ] {
        browser.open(&format!("{}{path}", scene.url)).await;
        browser.screenshot(&format!("narrow-{name}")).await;
        let overflows =
            "document.documentElement.scrollWidth > document.documentElement.clientWidth";
        assert_eq!(browser.eval(overflows).await, false, "{name}");
        assert_eq!(
            browser.eval(background).await,
            light,
            "the choice of theme lasts"
        );
    }
}

#[tokio::test]
async fn an_update_keeps_the_focus_shows_markup_as_text_and_tells_of_lost_contact() {
    let (scene, mut browser) = tokio::join!(Scene::troubled(), Browser::start());
    browser.open(&scene.url).await;
    browser
        .eval("document.querySelector('.cell.busy').focus()")
        .await;
    let mut failed = scene::troubled("canary", Phase::Failed, MARKUP);
    failed.errors = [MARKUP.to_owned()].into();
    scene.post(scene::set("api", vec![failed]));
    browser.wait_for_text(MARKUP).await;
    assert_eq!(browser.eval(FOCUS).await, "search on us-east: Applying");

    for path in [
        "/sets/default/api",
        "/sets/default/api/clusters/canary",
        "/sets/default/%3Cb%20id=made%3E",
        "/?q=%22%3E%3Cb%20id=made%3E",
    ] {
        browser.open(&format!("{}{path}", scene.url)).await;
        assert_eq!(
            browser.eval("document.getElementById('made')").await,
            Value::Null,
            "{path}"
        );
    }
    scene.shutdown.cancel();
    browser.wait_for_text("No contact since").await;
}

#[tokio::test]
async fn one_failure_among_100_000_targets_is_in_the_first_cell() {
    let (scene, mut browser) = tokio::join!(Scene::empty(None), Browser::start());
    let clusters: Vec<_> = (0..500).map(|index| format!("edge-{index:03}")).collect();
    let ready: Vec<_> = clusters
        .iter()
        .map(|name| scene::target(name, Phase::Ready))
        .collect();
    for name in &clusters {
        scene.add_cluster(name, true);
    }
    for index in 0..200 {
        let mut targets = ready.clone();
        if index == 173 {
            targets[411] = scene::troubled("edge-411", Phase::Failed, "the quota is spent");
        }
        scene.post(scene::set(&format!("app-{index:03}"), targets));
    }

    browser.open(&scene.url).await;
    browser.screenshot("large").await;
    let first = "document.querySelector('.cell').getAttribute('aria-label')";
    assert_eq!(browser.eval(first).await, "app-173 on edge-411: Failed");
    assert_eq!(
        browser
            .eval("document.querySelectorAll('.cell').length")
            .await,
        40 * 32
    );
    browser
        .eval("document.querySelector('[aria-label=\"Next clusters\"]').click()")
        .await;
    browser.wait_for_text("33–64 of 500 clusters").await;
    browser.press("/").await;
    browser.write("app-199 edge-499").await;
    browser
        .wait_until(&format!("{first} === 'app-199 on edge-499: Ready'"))
        .await;
}
