//! The dashboard says only what is known, and hides no cause behind another.

use lockstep_api::{ConditionType, Phase, Reason, UndatedCondition, WaveState, WaveView};
use lockstep_testbed::{Browser, Cluster, Fault, condition, http_get, manifest};
use serde_json::{Value, json};

use super::{
    dashboard::texts,
    scene::{self, Scene},
};
use crate::harness::{Fleet, lockstep};

/// The word, the place, the cause and the age of each concern.
async fn concerns(browser: &mut Browser) -> Value {
    let rows = "[...document.querySelectorAll('.concern')]";
    let cells = format!("{rows}.map(row => [...row.children].map(it => it.textContent))");
    browser.eval(&cells).await
}

/// Runs the one command that the page offers, as a shell would.
async fn paste(browser: &mut Browser, verb: &str) {
    browser
        .wait_for_text(&format!("lockstep {verb} shop"))
        .await;
    let line = texts(browser, ".command code").await;
    let words = shlex::split(line[0].as_str().expect("a command")).expect("a command line");
    lockstep().args(&words[1..]).succeed().await;
}

#[tokio::test]
async fn offered_commands_work_as_shown_and_a_paused_set_is_not_watched() {
    let fleet = Fleet::shared(1).await;
    let revision = fleet.write_config_map("app", "1").commit("Begin");
    let waves = json!([{"name": "all", "selector": {}, "approval": "Manual"}]);
    fleet.write_set(
        "shop",
        &json!({"paused": true, "rollout": {"waves": waves}}),
    );
    let (daemon, mut browser) = tokio::join!(fleet.start(), Browser::start());
    let page = format!("{}/sets/default/shop/clusters/spoke-0", daemon.url());
    browser.open(&page).await;

    browser
        .wait_for_text("Not being watched: syncing is paused")
        .await;
    paste(&mut browser, "resume").await;
    paste(&mut browser, "approve").await;
    daemon.wait_until_ready("shop", &revision).await;

    let unwatched = json!({"apply": {"drift": "Disabled"}});
    fleet.write_set("shop", &unwatched);
    browser
        .wait_for_text("Not being watched: apply.drift is Disabled")
        .await;
}

#[tokio::test]
async fn the_offered_rollback_and_sync_work_as_shown_and_a_wave_that_was_rolled_back_reads_failed()
{
    let fleet = Fleet::shared(1).await;
    let _kubelet = fleet.spokes[0].cluster.kubelet(&fleet.namespace);
    let commit = |image| {
        let web = manifest::deployment(&fleet.namespace, "web", image, 1);
        fleet
            .repository
            .write("web.yaml", manifest::print([&web]))
            .commit(image)
    };
    let revision = commit("good");
    fleet.write_set("shop", &json!({}));
    let (daemon, mut browser) = tokio::join!(fleet.start(), Browser::start());
    daemon.wait_until_ready("shop", &revision).await;
    browser
        .open(&format!(
            "{}/sets/default/shop/clusters/spoke-0",
            daemon.url()
        ))
        .await;

    fleet
        .repository
        .write("web.yaml", "kind: [")
        .commit("Break the file");
    paste(&mut browser, "sync").await;
    commit("crash");
    paste(&mut browser, "rollback").await;
    daemon.wait_until_ready("shop", &revision).await;

    fleet.write_set(
        "shop",
        &json!({"rollout": {"onFailure": "Rollback", "waves": [{"name": "all"}]}}),
    );
    daemon
        .wait_for_target("shop", "spoke-0", |it| it["reason"] == "RolledBack")
        .await;
    browser
        .open(&format!("{}/sets/default/shop", daemon.url()))
        .await;
    browser
        .wait_until("document.querySelector('.wave .pill').innerText === 'Failed'")
        .await;
}

#[tokio::test]
async fn after_a_restart_what_a_silent_cluster_runs_is_unknown_and_its_age_a_lower_bound() {
    let fleet = Fleet::on(vec![Cluster::start().await]).await;
    let revision = fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set("shop", &json!({}));
    let (mut daemon, mut browser) = tokio::join!(fleet.start(), Browser::start());
    daemon.wait_until_ready("shop", &revision).await;
    fleet.spokes[0].cluster.stop();
    daemon.restart().await;

    let page = format!("{}/sets/default/shop/clusters/spoke-0", daemon.url());
    browser.open(&page).await;
    browser.wait_for_text("Unreachable for at least").await;
    browser.screenshot("unknown").await;
    let facts = texts(&mut browser, "dd").await;
    assert_eq!([&facts[0], &facts[1], &facts[3]], ["unknown"; 3]);
    browser.wait_for_text("What runs here is unknown").await;
}

#[tokio::test]
async fn after_a_restart_with_the_source_down_a_healthy_target_runs_its_last_release() {
    let fleet = Fleet::shared(1).await;
    let revision = fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set("shop", &json!({}));
    let (mut daemon, mut browser) = tokio::join!(fleet.start(), Browser::start());
    daemon.wait_until_ready("shop", &revision).await;
    fleet.repository.http().set_fault(Some(Fault::Unavailable));
    daemon.restart_with_empty_cache().await;

    browser.open(daemon.url()).await;
    let cell = format!("◇Held{}", &revision[..8]);
    browser
        .wait_until(&format!(
            "document.querySelector('.cell')?.textContent === '{cell}'"
        ))
        .await;
    assert_eq!(
        texts(&mut browser, ".concern .pill").await,
        json!(["Stalled"])
    );
    browser
        .eval("document.querySelector('.cell').click()")
        .await;
    browser
        .wait_for_text("it runs its last release, and the source is down")
        .await;

    let status = daemon.set("shop").await.unwrap()["status"].take();
    assert_eq!(condition(&status, "Applied")["status"], "False");

    fleet.repository.http().set_fault(None);
    daemon.wait_until_ready("shop", &revision).await;
}

#[tokio::test]
async fn a_set_that_depends_on_one_that_does_not_exist_needs_attention() {
    let fleet = Fleet::shared(1).await;
    fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set("shop", &json!({"dependsOn": [{"name": "databse"}]}));
    let (daemon, mut browser) = tokio::join!(fleet.start(), Browser::start());
    browser.open(daemon.url()).await;
    browser.wait_until("document.querySelector('.concern .why')?.textContent === 'depends on set default/databse, which does not exist'").await;
}

#[tokio::test]
async fn each_of_a_sets_troubles_has_its_own_row() {
    let (scene, mut browser) = tokio::join!(Scene::empty(None), Browser::start());
    let failed = |cluster, why| scene::troubled(cluster, Phase::Failed, why);
    let mut recent = failed("c", "the image is missing");
    (recent.since, recent.has_exact_ages) =
        (recent.since + jiff::SignedDuration::from_hours(1), false);
    let spent = "the quota is spent";
    let mut shop = scene::set("shop", vec![failed("a", spent), failed("b", spent), recent]);
    let lost = UndatedCondition::new(
        ConditionType::Stalled,
        true,
        Reason::SourceUnreachable,
        "git is down",
    );
    shop.conditions
        .push(lost.dated(&[], 1, shop.targets[0].since));
    shop.rollout.waves = vec![WaveView {
        name: "prod".into(),
        clusters: Vec::new(),
        release: None,
        approvable: Vec::new(),
        ready: 0,
        state: WaveState::NeedsApproval,
    }];
    scene.post(shop);

    browser.open(&scene.url).await;
    let wanted = json!([
        ["Failed", "shop on a +1", spent, "for 3h"],
        [
            "Failed",
            "shop on c",
            "the image is missing",
            "for at least 2h"
        ],
        ["Stalled", "shop", "git is down", "for at least 3h"],
        ["Approval", "shop", "wave prod waits for approval", ""],
    ]);
    assert_eq!(concerns(&mut browser).await, wanted);
}

#[tokio::test]
async fn an_outage_is_one_row_and_every_other_cause_can_be_reached() {
    let (scene, mut browser) = tokio::join!(Scene::empty(None), Browser::start());
    for set in 0..7 {
        let dead = |name| scene::troubled(name, Phase::Unreachable, &format!("connect to {name}"));
        let failed = scene::troubled("up", Phase::Failed, &format!("cause {set}"));
        let targets = vec![dead("eu"), failed, dead("us")];
        scene.post(scene::set(&format!("app-{set}"), targets));
    }
    browser.open(&scene.url).await;
    browser
        .eval("document.querySelector('[aria-label=\"Next causes\"]').click()")
        .await;
    browser.wait_for_text("6–8 of 8 causes").await;
    let why = "the clusters do not answer; each one's page has its error";
    let outage = json!(["Unreachable", "app-0 +6 on eu +1", why, "for 3h"]);
    assert_eq!(concerns(&mut browser).await[2], outage);

    browser
        .eval("document.querySelector('.concern:last-child').click()")
        .await;
    browser
        .wait_until("document.querySelectorAll('.grid .cell').length === 14")
        .await;
}

#[tokio::test]
async fn a_page_whose_requests_hang_is_marked_as_old_before_they_time_out() {
    let (scene, mut browser) = tokio::join!(Scene::troubled(), Browser::start());
    browser.open(&scene.url).await;
    // This request never ends, so only the page's own age can tell.
    browser
        .eval("window.fetch = () => new Promise(() => {}), true")
        .await;
    browser.wait_for_text("No contact since").await;
}

#[tokio::test]
async fn a_tab_that_returns_from_the_background_is_marked_as_old_at_once() {
    let (scene, mut browser) = tokio::join!(Scene::troubled(), Browser::start());
    browser.open(&scene.url).await;
    let returns = "const later = Date.now() + 60000; Date.now = () => later; \
        document.dispatchEvent(new Event('visibilitychange')); \
        document.getElementById('connection').className";
    assert_eq!(browser.eval(returns).await, "bad");
}

#[tokio::test]
async fn a_new_leader_does_not_say_that_a_set_is_not_there() {
    let scene = Scene::empty(None).await;
    let codes = async || {
        let mut codes = Vec::new();
        for route in [
            "api/v1/sets",
            "api/v1/sets/default/shop",
            "sets/default/shop",
        ] {
            codes.push(http_get(&format!("{}/{route}", scene.url)).await.0);
        }
        codes
    };
    scene.store.clear();
    assert_eq!(codes().await, [503; 3]);
    scene.store.publish_loaded(Vec::new());
    assert_eq!(codes().await, [200, 404, 404]);
}
