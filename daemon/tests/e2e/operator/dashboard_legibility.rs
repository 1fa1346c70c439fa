//! The dashboard can be read and steered on any screen.

use lockstep_api::Phase;
use lockstep_testbed::Browser;
use serde_json::json;

use super::{
    dashboard::{FOCUS, texts},
    scene::{self, Scene},
};

/// Sets and clusters whose names are alike.
async fn lookalikes() -> Scene {
    let scene = Scene::empty(None).await;
    let clusters = ["prod-1", "prod-10", "test-1"];
    for name in clusters {
        scene.add_cluster(name, true);
    }
    for index in 0..30 {
        let targets = clusters.map(|name| scene::target(name, Phase::Ready));
        let name = format!("payments-gateway-settlement-{index:02}");
        scene.post(scene::set(&name, targets.into()));
    }
    scene
}

#[tokio::test]
async fn names_are_whole_and_headings_stay_at_every_width() {
    let (scene, mut browser) = tokio::join!(lookalikes(), Browser::start());
    for width in [1280, 360] {
        browser.resize(width, 740).await;
        browser.open(&scene.url).await;
        let is_cut =
            "[...document.querySelectorAll('.name')].some(it => it.scrollWidth > it.clientWidth)";
        assert_eq!(browser.eval(is_cut).await, false, "{width}");
        browser
            .eval("document.querySelector('tbody tr:last-child').scrollIntoView()")
            .await;
        browser.screenshot(&format!("names-{width}")).await;
        let is_seen =
            "document.querySelector('thead th:last-child').getBoundingClientRect().top >= 0";
        assert_eq!(browser.eval(is_seen).await, true, "{width}");
    }
}

#[tokio::test]
async fn no_table_leaves_a_phones_screen() {
    let (scene, mut browser) = tokio::join!(Scene::troubled(), Browser::start());
    browser.resize(360, 740).await;
    for path in ["/sets/default/shop", "/sets/default/shop/clusters/canary"] {
        browser.open(&format!("{}{path}", scene.url)).await;
        let edges = "[...document.querySelectorAll('.list td')].map(it => it.getBoundingClientRect().right)";
        let fits = format!("{edges}.length > 0 && Math.max(...{edges}) <= 360");
        assert_eq!(browser.eval(&fits).await, true, "{path}");
    }
}

#[tokio::test]
async fn a_heading_picks_its_cluster_alone_and_counts_and_labels_follow_the_filter() {
    let (scene, mut browser) = tokio::join!(lookalikes(), Browser::start());
    browser.open(&scene.url).await;
    browser
        .eval("document.querySelector('thead a').click()")
        .await;
    browser
        .wait_until("document.querySelectorAll('thead a').length === 1")
        .await;
    assert_eq!(texts(&mut browser, "thead a").await, json!(["prod-1"]));
    assert_eq!(
        texts(&mut browser, ".tile.good strong").await,
        json!(["30"])
    );

    let set = "sets/default/payments-gateway-settlement-00";
    browser
        .open(&format!("{}/{set}?q=region=prod", scene.url))
        .await;
    assert_eq!(
        texts(&mut browser, ".list tbody th").await,
        json!(["prod-1", "prod-10"])
    );
}

#[tokio::test]
async fn enter_in_the_filter_and_back_from_a_target_keep_the_focus() {
    let (scene, mut browser) = tokio::join!(Scene::troubled(), Browser::start());
    browser.open(&scene.url).await;
    browser.press("/").await;
    browser.write("shop canary").await;
    browser.press("Enter").await;
    browser
        .wait_until("document.querySelectorAll('.grid .cell').length === 1")
        .await;
    assert_eq!(browser.eval("document.activeElement.id").await, "filter");

    for key in ["ArrowDown", "ArrowRight", "Enter"] {
        browser.press(key).await;
    }
    browser.wait_for_text("Recent drift").await;
    browser.eval("setTimeout(() => history.back())").await;
    browser
        .wait_until(&format!("{FOCUS} === 'shop on canary: Failed'"))
        .await;
}

#[tokio::test]
async fn a_wrong_address_gets_a_page_that_leads_back() {
    let (scene, mut browser) = tokio::join!(Scene::troubled(), Browser::start());
    for (path, heading) in [
        ("/?phase=Broken", "This address is wrong"),
        ("/sets/default/shop?row=-1", "This address is wrong"),
        ("/sets/default/shop/reviews/first", "Not found"),
        ("/sign-in", "Fleet"),
    ] {
        browser.open(&format!("{}{path}", scene.url)).await;
        assert_eq!(
            texts(&mut browser, "main :is(h1, h2)").await[0],
            heading,
            "{path}"
        );
    }
}
