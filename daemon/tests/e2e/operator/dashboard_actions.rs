//! Each button of the dashboard, with `--config`, at a desktop's width and a phone's.

use lockstep_testbed::{Browser, Daemon, Folder, Port, eventually, manifest};
use serde_json::json;

use crate::{
    harness::{Fleet, claim, lockstep},
    plans::{job_plan, started},
    portal::{DESKTOP, PHONE, Portal, expect_page},
    rollouts::{staged, wave},
};

const SHOP: &str = "/sets/default/shop";
const PASSWORD: &str = "correct-horse";

/// A daemon on `fleet`, and a browser on the page of `shop` in which `user` may act.
async fn begin(fleet: &Fleet, user: &str, width: u32) -> (Portal, Daemon, Browser) {
    let portal = Portal::start().await;
    let daemon = portal.serve(fleet.launch().arg("--act-group=shop")).await;
    let browser = portal.visit(user, SHOP, width).await;
    (portal, daemon, browser)
}

async fn wait_for_maps(fleet: &Fleet, spoke: usize, wanted: &[&str]) {
    eventually("the ConfigMaps to be as wanted", async || {
        fleet.config_maps(spoke).await == wanted
    })
    .await;
}

/// Opens the page of the approval that waits for `release`.
async fn review(browser: &mut Browser, subject: &str) {
    let row = format!(
        "[...document.querySelectorAll('tr')].some(it => /{subject}.*needs approval for staging$/s.test(it.innerText.trim()))"
    );
    browser.wait_until(&row).await;
    browser.follow("See the diff and approve…").await;
}

async fn approve_a_wave(width: u32) {
    let fleet = staged(2).await;
    let secret =
        |value| manifest::print([&manifest::secret(&fleet.namespace, "db", "password", value)]);
    fleet.repository.write("db.yaml", secret("battery-staple"));
    fleet.write_config_map("app", "1").commit("Begin");
    let manual = json!({"approval": "Manual", "approvers": ["release"]});
    fleet.write_set(
        "shop",
        &json!({"rollout": {"waves": [wave("canary", &json!({})), wave("staging", &manual)]}}),
    );
    let (portal, daemon, mut browser) = begin(&fleet, "shop+release", width).await;
    review(&mut browser, "Begin").await;
    browser.follow("Approve").await;
    wait_for_maps(&fleet, 1, &["app=1"]).await;

    // Two commits in one push, of which the daemon sees only the second.
    fleet.repository.write("db.yaml", secret(PASSWORD)).git([
        "commit",
        "--all",
        "--message=Rotate <b>it</b>",
    ]);
    fleet.write_config_map("app", "2").commit("Raise the limit");
    review(&mut browser, "Raise the limit").await;
    let shown = [
        "Rotate <b>it</b>",
        "Raise the limit",
        "spoke-1",
        "-  value: \"1\"",
        "+  value: \"2\"",
        "*** (after)",
    ];
    expect_page(
        &mut browser,
        "approve",
        &shown,
        &[
            "spoke-0",
            "Begin",
            PASSWORD,
            "battery",
            "Y29ycmVjdC1ob3JzZQ",
        ],
    )
    .await;

    let page = browser.eval("location.pathname + location.search").await;
    let page = &page.as_str().expect("an address")["/ops/lockstep".len()..];
    let mut outsider = portal.visit("shop", page, width).await;
    expect_page(
        &mut outsider,
        "no-approver",
        &["Only members of release may approve"],
        &["<form class=\\\"actions"],
    )
    .await;

    // What is approved is what was shown, although a later release waits by now.
    fleet.write_config_map("app", "3").commit("Raise it again");
    portal.open(&mut outsider, SHOP).await;
    review(&mut outsider, "Raise it again").await;
    browser.follow("Approve").await;
    wait_for_maps(&fleet, 1, &["app=2"]).await;
    browser
        .wait_for_text("shop+release@example.com approved wave/staging")
        .await;
    expect_page(&mut browser, "set", &["See the diff and approve…"], &[]).await;
    assert_eq!(
        daemon.wait_for_log("action taken").await["user"],
        "shop+release@example.com"
    );
}

#[tokio::test]
async fn an_approver_sees_the_diff_and_its_commits_and_approves_exactly_that_on_a_desktop() {
    approve_a_wave(DESKTOP).await;
}

#[tokio::test]
async fn an_approver_sees_the_diff_and_its_commits_and_approves_exactly_that_on_a_phone() {
    approve_a_wave(PHONE).await;
}

async fn run_a_set(width: u32) {
    let fleet = Fleet::shared(1).await;
    let plans = [job_plan(&fleet, "backup", "Manual", "ok")];
    fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set(
        "shop",
        &json!({"plans": plans, "source": {"interval": "1h"}}),
    );
    let (portal, _daemon, mut browser) = begin(&fleet, "shop", width).await;
    browser.wait_for_text("1 of 1 cluster ready").await;

    fleet.write_config_map("app", "2").commit("Raise the limit");
    browser.follow("Sync").await;
    wait_for_maps(&fleet, 0, &["app=2"]).await;

    browser.follow("Pause").await;
    browser.wait_for_text("paused the set").await;
    browser.follow("Resume").await;
    browser.wait_for_text("resumed the set").await;

    browser.follow("Changes").await;
    expect_page(
        &mut browser,
        "between",
        &["From release", "Raise the limit", "+  value: \"2\""],
        &[],
    )
    .await;
    portal.open(&mut browser, SHOP).await;
    browser.follow("Roll back…").await;
    expect_page(
        &mut browser,
        "roll-back",
        &["Undone Raise the limit", "+  value: \"1\""],
        &[],
    )
    .await;
    browser.follow("Roll back").await;
    wait_for_maps(&fleet, 0, &["app=1"]).await;
    browser
        .wait_until(
            "[...document.querySelectorAll('h1 .pill')].some(it => it.innerText === 'Pinned')",
        )
        .await;
    browser.follow("Remove the pin…").await;
    expect_page(
        &mut browser,
        "unpin",
        &["Raise the limit", "+  value: \"2\""],
        &[],
    )
    .await;
    browser.follow("Follow the source again").await;
    wait_for_maps(&fleet, 0, &["app=2"]).await;

    portal.open(&mut browser, SHOP).await;
    browser
        .wait_until("document.querySelector('h1 .pill').innerText === 'Ready'")
        .await;
    browser.follow("Run backup…").await;
    expect_page(
        &mut browser,
        "plan",
        &["It runs once on 1 cluster: spoke-0", "Applies ops/backup"],
        &[],
    )
    .await;
    browser.follow("Run").await;
    started(&fleet, "backup", None).await;
    browser.wait_for_text("triggered plan backup").await;
    expect_page(
        &mut browser,
        "actions",
        &[
            "asked for a sync",
            "rolled back to release",
            "removed the pin",
        ],
        &[],
    )
    .await;
}

#[tokio::test]
async fn a_set_is_synced_paused_resumed_rolled_back_and_its_plan_run_on_a_desktop() {
    run_a_set(DESKTOP).await;
}

#[tokio::test]
async fn a_set_is_synced_paused_resumed_rolled_back_and_its_plan_run_on_a_phone() {
    run_a_set(PHONE).await;
}

#[tokio::test]
async fn deletions_are_confirmed_by_name_and_a_promotion_names_its_revision() {
    let fleet = staged(2).await;
    let on = |stage| json!({"selector": {"matchLabels": {"stage": stage}}});
    fleet.write_set("first", &json!({"clusters": on("canary"), "apply": {"wait": false}, "prune": {"allow": ["PersistentVolumeClaim"]}}));
    let source =
        json!({"type": null, "git": null, "follow": {"set": "first", "promotion": "Manual"}});
    fleet.write_set(
        "shop",
        &json!({"clusters": on("staging"), "source": source, "apply": {"wait": false}}),
    );
    let volume = |name| manifest::print([&claim(name, "none")]);
    fleet
        .repository
        .write("desktop.yaml", volume("desktop"))
        .write("phone.yaml", volume("phone"));
    let mut revision = fleet.write_config_map("app", "1").commit("Begin");
    let (portal, _daemon, mut browser) = begin(&fleet, "shop", DESKTOP).await;
    let promote = async |browser: &mut Browser, revision: &str| {
        browser.wait_for_text("Ready for promotion").await;
        browser
            .wait_until(&format!(
                "document.querySelector('a[href*=promote]')?.href.includes('{revision}')"
            ))
            .await;
        browser.follow("Promote…").await;
        expect_page(
            browser,
            "promote",
            &[revision, "1 of 1 cluster would change"],
            &[],
        )
        .await;
        browser.follow("Promote").await;
    };
    promote(&mut browser, &revision).await;
    wait_for_maps(&fleet, 1, &["app=1"]).await;

    for (name, width) in [("desktop", DESKTOP), ("phone", PHONE)] {
        browser.resize(width, 800).await;
        revision = fleet
            .repository
            .remove(format!("{name}.yaml"))
            .commit("Drop a volume");
        promote(&mut browser, &revision).await;
        for (typed, outcome) in [
            ("shp", "confirmed by the set's name"),
            ("shop", "approved prune"),
        ] {
            portal.open(&mut browser, SHOP).await;
            browser.follow("Review the deletions…").await;
            expect_page(
                &mut browser,
                "prune",
                &[
                    "To be deleted on spoke-1",
                    &format!("persistentvolumeclaim/{name}"),
                ],
                &[],
            )
            .await;
            browser
                .eval("document.getElementById('name').focus()")
                .await;
            browser.write(typed).await;
            browser.follow("Delete").await;
            browser.wait_for_text(outcome).await;
        }
        fleet.spokes[1]
            .cluster
            .wait_until_gone("PersistentVolumeClaim", &fleet.namespace, name)
            .await;
    }
}

#[tokio::test]
async fn an_action_is_refused_once_what_was_shown_has_changed() {
    let fleet = Fleet::shared(1).await;
    fleet.write_config_map("app", "1").commit("Begin");
    fleet.write_set("shop", &json!({}));
    let (portal, daemon, mut browser) = begin(&fleet, "shop", DESKTOP).await;
    let token = Folder::create();
    let token = token.write("token", portal.provider.id_token("shop").await);
    let wait = async |revision: &str| {
        let wait = lockstep().args([
            "wait",
            "shop",
            "--server",
            daemon.url(),
            "--revision",
            revision,
        ]);
        wait.arg("--api-token-file").arg(&token).succeed().await;
    };
    browser.wait_for_text("1 of 1 cluster ready").await;
    wait(&fleet.write_config_map("app", "2").commit("Break it")).await;
    browser.follow("Roll back…").await;

    wait(&fleet.write_config_map("app", "3").commit("Mend it")).await;
    browser.follow("Roll back").await;

    expect_page(
        &mut browser,
        "refused",
        &["Nothing was done", "has changed since this was shown"],
        &[],
    )
    .await;
    let file = std::fs::read_to_string(fleet.config.join("set-shop.yaml")).unwrap();
    assert!(
        !file.contains("pinnedRelease") && !file.contains("lockstep.dev/actions"),
        "{file}"
    );
}

#[tokio::test]
async fn a_check_that_gets_no_answer_is_overruled() {
    let (fleet, nowhere) = (staged(2).await, Port::claim());
    fleet.write_config_map("app", "1").commit("Begin");
    let check =
        json!({"name": "smoke", "webhook": {"url": format!("http://{nowhere}")}, "interval": "1s"});
    let waves = [
        wave("canary", &json!({"checks": [check]})),
        wave("staging", &json!({})),
    ];
    fleet.write_set("shop", &json!({"rollout": {"waves": waves}}));
    let (_portal, _daemon, mut browser) = begin(&fleet, "shop", PHONE).await;

    browser.wait_for_text("Go on without it…").await;
    browser.follow("Go on without it…").await;
    expect_page(
        &mut browser,
        "overrule",
        &["pass wave canary without the check smoke"],
        &[],
    )
    .await;
    browser.follow("Go on without the check").await;

    wait_for_maps(&fleet, 1, &["app=1"]).await;
}

#[tokio::test]
async fn a_plan_is_refused_when_a_cluster_has_joined_since_it_was_shown() {
    let fleet = staged(2).await;
    let plans = [job_plan(&fleet, "backup", "Manual", "ok")];
    fleet.write_config_map("app", "1").commit("Begin");
    let clusters = json!({"selector": {"matchLabels": {"stage": "canary"}}});
    fleet.write_set("shop", &json!({"plans": plans, "clusters": clusters}));
    let (portal, _daemon, mut browser) = begin(&fleet, "shop", DESKTOP).await;
    browser.wait_for_text("1 of 1 cluster ready").await;
    let (status, _) = portal
        .fetch(&mut browser, "GET", &format!("{SHOP}/diff?revision=main"))
        .await;
    assert_eq!(status, 404, "a link must not have a revision built");
    portal
        .open(&mut browser, &format!("{SHOP}/act?do=trigger&plan=backup"))
        .await;

    fleet.write_cluster(
        &fleet.spokes[1],
        &json!({"metadata": {"labels": {"stage": "canary"}}}),
    );
    eventually("the cluster to join", async || {
        portal
            .fetch(&mut browser, "GET", SHOP)
            .await
            .1
            .contains("spoke-1")
    })
    .await;
    browser.follow("Run").await;

    browser
        .wait_for_text("has changed since this was shown")
        .await;
}
