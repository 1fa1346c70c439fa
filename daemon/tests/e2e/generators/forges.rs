//! GitHub and GitLab, as stand-ins: pages, conditional requests, rate limits and comments.

use lockstep_testbed::{Fault, HttpServer, condition, eventually, manifest};
use serde_json::json;

use super::{
    environments::{app, write_previews},
    stand_in::{self, Request, TOKEN},
    wait_for_generator,
};
use crate::harness::Fleet;

const FORGES: [(&str, bool); 2] = [("GitHub", false), ("GitLab", true)];

fn write_secret(fleet: &Fleet, server: &HttpServer) {
    let mut secret = manifest::secret("default", "forge", "token", TOKEN);
    secret["stringData"] =
        json!({"token": TOKEN, "address": server.url(), "repository": "team/shop"});
    fleet.config.write("forge.yaml", manifest::print([&secret]));
}

#[tokio::test]
async fn a_generator_shows_before_its_forge_has_answered() {
    let (fleet, (server, _forge)) = (Fleet::shared(1).await, stand_in::start(false));
    server.set_fault(Some(Fault::Hang));
    write_secret(&fleet, &server);
    let pull_requests = json!({"type": "GitHub", "secretRef": {"name": "forge"}});
    write_previews(&fleet, &json!({}), &pull_requests).await;
    let daemon = fleet.start().await;

    let status = wait_for_generator(&daemon, "Pending", 0).await;

    assert_eq!(condition(&status, "Ready")["message"], "it is starting");
}

#[tokio::test]
async fn only_the_forges_word_that_a_pull_request_is_closed_removes_its_set() {
    for (kind, is_gitlab) in FORGES {
        let (fleet, (server, forge)) = (Fleet::shared(1).await, stand_in::start(is_gitlab));
        let commit = fleet.repository.write("app.json", app("1")).commit("Begin");
        let labelled = Request {
            commit,
            label: "preview",
            ..Request::default()
        };
        let mut requests = vec![
            Request {
                label: "other",
                ..labelled.clone()
            };
            100
        ];
        requests.extend([
            Request {
                is_fork: true,
                ..labelled.clone()
            },
            labelled.clone(),
        ]);
        forge.lock().requests = requests;
        write_secret(&fleet, &server);
        write_previews(
            &fleet,
            &json!({}),
            &json!({"type": kind, "secretRef": {"name": "forge"}, "label": "preview"}),
        )
        .await;
        let daemon = fleet.start().await;
        daemon
            .wait_until_ready("app-change-102", &labelled.commit)
            .await;
        eventually("a status, and conditional requests", async || {
            let forge = forge.lock();
            forge.unchanged_answers > 2 && forge.statuses.iter().any(|it| it["state"] == "success")
        })
        .await;

        forge.lock().is_limited = true;
        wait_for_generator(&daemon, "RateLimited", 1).await;
        forge.lock().loses_second_page = true;
        forge.lock().is_limited = false;
        wait_for_generator(&daemon, "SourceUnreachable", 1).await;
        forge.lock().requests[101].is_skipped = true;
        forge.lock().loses_second_page = false;
        eventually("two questions about it", async || {
            server
                .requests()
                .iter()
                .filter(|it| it.path.ends_with("/102"))
                .count()
                > 1
        })
        .await;
        wait_for_generator(&daemon, "Generated", 1).await;

        forge.lock().requests[101].is_closed = true;
        wait_for_generator(&daemon, "Generated", 0).await;
    }
}

#[tokio::test]
async fn a_review_keeps_to_its_own_comment_and_leaves_forks_out() {
    for (kind, is_gitlab) in FORGES {
        let (fleet, (server, forge)) = (Fleet::shared(1).await, stand_in::start(is_gitlab));
        let main = fleet.write_config_map("app", "old").commit("Begin");
        let forged = (2, "<!-- lockstep-review/default -->\nForged".to_owned());
        forge.lock().comments = vec![forged.clone(); 100];
        forge.lock().merge_base.clone_from(&main);
        write_secret(&fleet, &server);
        fleet.write_set(
            "shop",
            &json!({"review": {"type": kind, "secretRef": {"name": "forge"}}}),
        );
        let daemon = fleet.start().await;
        daemon.wait_until_ready("shop", &main).await;

        fleet.repository.switch("change");
        for value in ["first", "second"] {
            let commit = fleet.write_config_map("app", value).commit(value);
            let request = Request {
                commit,
                ..Request::default()
            };
            forge.lock().requests = vec![
                request.clone(),
                Request {
                    is_fork: true,
                    ..request
                },
            ];
            eventually(value, async || {
                forge
                    .lock()
                    .comments
                    .get(100)
                    .is_some_and(|it| it.1.contains(value))
            })
            .await;
        }
        let comments = forge.lock().comments.clone();
        assert_eq!((comments.len(), &comments[0]), (101, &forged));
        assert!(server.requests().iter().all(|it| !it.path.contains("/2/")));
    }
}
