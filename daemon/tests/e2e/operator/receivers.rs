//! Chats, pagers and the forges that take only statuses, against servers that keep to their documents.

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode, Uri},
    routing::post,
};
use lockstep_testbed::{Gitea, HttpServer, eventually};
use serde_json::{Value, json};

use super::notifications::{has, received, receiver};
use crate::harness::Fleet;

/// A route that takes a request only if it is as `required`.
fn checked(required: fn(&HeaderMap, &Uri, &Value) -> bool) -> axum::routing::MethodRouter {
    post(
        async move |headers: HeaderMap, uri: Uri, Json(body): Json<Value>| {
            if required(&headers, &uri, &body) {
                StatusCode::ACCEPTED
            } else {
                StatusCode::BAD_REQUEST
            }
        },
    )
}

fn fits(text: &Value, limit: usize) -> bool {
    text.as_str()
        .is_some_and(|it| (1..=limit).contains(&it.chars().count()))
}

fn providers() -> Router {
    let teams = checked(|_, _, body| {
        let card = &body["attachments"][0];
        body["type"] == "message"
            && card["contentType"] == "application/vnd.microsoft.card.adaptive"
            && card["content"]["type"] == "AdaptiveCard"
    });
    let pager_duty = checked(|_, _, event| {
        let payload = &event["payload"];
        let is_whole = fits(&payload["summary"], 1024)
            && fits(&payload["source"], 255)
            && payload["severity"] == "error";
        event["routing_key"] == "sesame"
            && fits(&event["dedup_key"], 255)
            && (is_whole || event["event_action"] == "resolve")
    });
    let alertmanager = checked(|_, _, alerts| {
        let time = |name| alerts[0][name].as_str()?.parse::<jiff::Timestamp>().ok();
        let texts = ["labels", "annotations"].map(|it| {
            alerts[0][it]
                .as_object()
                .is_some_and(|it| it.values().all(Value::is_string))
        });
        time("startsAt").is_some() && time("startsAt") <= time("endsAt") && texts == [true; 2]
    });
    let bitbucket = checked(|headers, _, status| {
        has(headers, "authorization", "Bearer sesame")
            && fits(&status["key"], 40)
            && fits(&status["url"], 450)
    });
    let azure = checked(|headers, uri, status| {
        has(headers, "authorization", "Basic OnNlc2FtZQ==")
            && uri.query() == Some("api-version=6.0")
            && fits(&status["context"]["name"], 128)
    });
    Router::new()
        .route("/teams", teams)
        .route(
            "/discord",
            checked(|_, _, message| fits(&message["content"], 2000)),
        )
        .route("/pagerduty/v2/enqueue", pager_duty)
        .route("/alertmanager/api/v2/alerts", alertmanager)
        .route(
            "/2.0/repositories/team/shop/commit/{sha}/statuses/build",
            bitbucket,
        )
        .route(
            "/azuredevops/team/_apis/git/repositories/shop/commits/{sha}/statuses",
            azure,
        )
}

#[tokio::test]
async fn each_receiver_hears_of_a_failure_and_its_end_in_its_own_form() {
    let (fleet, server) = (Fleet::shared(1).await, HttpServer::start(providers()));
    let subject = "@everyone ``` [free](https://example.com)";
    let broken = fleet
        .repository
        .write("app.yaml", "kind: [")
        .commit(subject);
    let gitea = Gitea::start(&fleet.repository).await;
    let mut notify = [
        "Teams",
        "Discord",
        "PagerDuty",
        "Alertmanager",
        "AzureDevOps",
    ]
    .map(|it| receiver(&fleet, it, &server, &json!({})))
    .to_vec();
    notify.push(receiver(
        &fleet,
        "Bitbucket",
        &server,
        &json!({"address": format!("{}/2.0", server.url())}),
    ));
    notify.push(receiver(
        &fleet,
        "Gitea",
        &server,
        &json!({"address": null, "repository": null, "token": gitea.token()}),
    ));
    fleet.write_set(
        "shop",
        &json!({"source": {"git": {"url": gitea.url()}}, "notify": notify}),
    );
    let daemon = fleet.start().await;
    let last = async |path, count| received(&server, path, count).await.pop().unwrap().1;
    let marked = async |commit: &str, state: &str| {
        eventually(state, async || {
            gitea.get(&format!("commits/{commit}/status")).await["state"] == state
        })
        .await;
    };

    marked(&broken, "failure").await;
    let card = last("/teams", 1).await["attachments"][0]["content"].take();
    assert_eq!(card["body"][1]["inlines"][0]["type"], "TextRun");
    let message = last("/discord", 1).await;
    assert_eq!(
        message["content"].as_str().unwrap().matches("```").count(),
        2
    );
    assert_eq!(message["allowed_mentions"], json!({"parse": []}));
    let (trigger, firing) = (last("/pagerduty", 1).await, last("/alertmanager", 1).await);
    assert_eq!(trigger["event_action"], "trigger");
    assert_ne!(firing[0]["endsAt"], firing[0]["startsAt"]);
    assert_eq!(last("/2.0", 1).await["state"], "FAILED");
    assert_eq!(last("/azuredevops", 1).await["state"], "failed");

    let mended = fleet.write_config_map("app", "1").commit("Mend it");
    gitea.push(&fleet.repository, "main");
    marked(&mended, "success").await;
    let ends = async |path: &str, is_end: &dyn Fn(&Value) -> bool| {
        eventually(path, async || {
            received(&server, path, 2)
                .await
                .pop()
                .is_some_and(|(_, body)| is_end(&body))
        })
        .await;
    };
    ends("/pagerduty", &|it| {
        it["event_action"] == "resolve" && it["dedup_key"] == trigger["dedup_key"]
    })
    .await;
    ends("/alertmanager", &|it| {
        it[0]["endsAt"] == it[0]["startsAt"] && it[0]["labels"] == firing[0]["labels"]
    })
    .await;
    ends("/2.0", &|it| it["state"] == "SUCCESSFUL").await;
    ends("/azuredevops", &|it| it["state"] == "succeeded").await;
    assert!(!daemon.process().log().contains("notification dropped"));
}
