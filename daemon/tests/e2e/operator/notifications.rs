//! `spec.notify`, against local servers that take what each provider documents and nothing else.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use aws_lc_rs::hmac;
use axum::{
    Json, Router,
    extract::Path,
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
    routing::post,
};
use lockstep_testbed::{Authority, Daemon, Fault, HttpRequest, HttpServer, eventually, manifest};
use serde_json::{Value, json};

use crate::harness::Fleet;

const TOKEN: &str = "sesame";

pub(super) fn has(headers: &HeaderMap, name: &str, value: &str) -> bool {
    headers.get(name).is_some_and(|given| given == value)
}

fn judge_status(is_authorised: bool, status: &Value, allowed: &[&str], limit: usize) -> StatusCode {
    let fits = status["description"]
        .as_str()
        .is_none_or(|text| text.chars().count() <= limit);
    match (
        is_authorised,
        fits && allowed.iter().any(|state| status["state"] == *state),
    ) {
        (false, _) => StatusCode::UNAUTHORIZED,
        (true, false) => StatusCode::UNPROCESSABLE_ENTITY,
        (true, true) => StatusCode::CREATED,
    }
}

fn providers() -> Router {
    let github = async |headers: HeaderMap, Json(status): Json<Value>| {
        let is_known =
            headers.contains_key("user-agent") && has(&headers, "authorization", "Bearer sesame");
        judge_status(
            is_known,
            &status,
            &["error", "failure", "pending", "success"],
            140,
        )
    };
    let gitlab = async |Path((project, _)): Path<(String, String)>,
                        headers: HeaderMap,
                        Json(status): Json<Value>| {
        let is_known = project == "team/shop" && has(&headers, "private-token", TOKEN);
        judge_status(
            is_known,
            &status,
            &["pending", "running", "success", "failed", "canceled"],
            255,
        )
    };
    let slack = async |Json(message): Json<Value>| match message["text"].as_str() {
        Some(_) => (StatusCode::OK, "ok"),
        None => (StatusCode::BAD_REQUEST, "no_text"),
    };
    Router::new()
        .route("/webhook", post(StatusCode::NO_CONTENT))
        .route("/slack", post(slack))
        .route("/github/repos/team/shop/statuses/{sha}", post(github))
        .route("/gitlab/projects/{id}/statuses/{sha}", post(gitlab))
}

/// Writes the Secret for a receiver at `/TYPE` on `server`, and returns its entry for `spec.notify`.
pub(super) fn receiver(fleet: &Fleet, r#type: &str, server: &HttpServer, more: &Value) -> Value {
    let name = r#type.to_lowercase();
    let data = json!({"address": format!("{}/{name}\n", server.url()), "token": TOKEN, "repository": "team/shop"});
    let data = manifest::merged(data, more);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
    fleet
        .config
        .write(format!("{name}.yaml"), manifest::print([&secret]));
    json!({"type": r#type, "secretRef": {"name": name}})
}

pub(super) async fn received(
    server: &HttpServer,
    path: &str,
    count: usize,
) -> Vec<(HttpRequest, Value)> {
    eventually(&format!("{count} requests to {path}"), async || {
        let requests = server
            .requests()
            .into_iter()
            .filter(|request| request.path.starts_with(path));
        let parse = |request: HttpRequest| {
            (
                request.clone(),
                serde_json::from_slice(&request.body).expect("a notification is JSON"),
            )
        };
        Some(requests.map(parse).collect::<Vec<_>>()).filter(|all| all.len() >= count)
    })
    .await
}

async fn wait_for_count(daemon: &Daemon, receiver: &str, result: &str, count: usize) {
    let line = format!(
        "lockstep_notifications_total{{receiver=\"{receiver}\",result=\"{result}\"}} {count}\n"
    );
    eventually(&line, async || {
        daemon.get("/metrics").await.1.contains(&line)
    })
    .await;
}

#[tokio::test]
async fn each_receiver_hears_of_each_outcome_once() {
    let (fleet, authority) = (Fleet::shared(2).await, Authority::generate());
    let server = HttpServer::start_tls(providers(), &authority);
    let trust = json!({"ca.crt": authority.certificate()});
    let notify =
        ["Webhook", "Slack", "GitHub", "GitLab"].map(|it| receiver(&fleet, it, &server, &trust));
    fleet.write_set("shop", &json!({"notify": notify}));
    let good = fleet
        .write_config_map("app", "1")
        .commit("Tell <!channel> & go");
    let mut daemon = fleet
        .launch()
        .arg("--dashboard-url=https://lockstep.example.com")
        .start()
        .await;
    let deliveries = async |daemon: &Daemon, chat, commits| {
        for (receiver, count) in [
            ("Webhook", chat),
            ("Slack", chat),
            ("GitHub", commits),
            ("GitLab", commits),
        ] {
            wait_for_count(daemon, receiver, "success", count).await;
        }
    };
    deliveries(&daemon, 1, 1).await;

    // Whatever the restart or the idle commit sent would arrive before the failure does.
    daemon.restart_with_empty_cache().await;
    daemon.wait_until_ready("shop", &good).await;
    let idle = fleet
        .repository
        .write("README.md", "")
        .commit("Change nothing");
    wait_for_count(&daemon, "GitHub", "success", 1).await;
    let bad = fleet
        .write_config_map(&"Bad_Name".repeat(20), "1")
        .commit("Break it");
    deliveries(&daemon, 1, 2).await;

    let hooks = received(&server, "/webhook", 2).await;
    let events: Vec<_> = hooks
        .iter()
        .map(|(_, it)| json!([it["event"], it["revision"], it["clusters"]["failed"]]))
        .collect();
    assert_eq!(
        events,
        [json!(["Ready", good, 0]), json!(["Failed", bad, 2])]
    );
    let (request, _) = &hooks[0];
    let signature = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, TOKEN.as_bytes()),
        &request.body,
    );
    assert!(has(
        &request.headers,
        "x-lockstep-signature-256",
        &format!("sha256={}", hex::encode(signature))
    ));

    let text = received(&server, "/slack", 2).await[0].1["text"].to_string();
    for part in [
        "default/shop: Ready on all 2 clusters",
        "Tell &lt;!channel&gt; &amp; go",
    ] {
        assert!(text.contains(part), "{text}");
    }
    for (path, label, failure) in [
        ("/github", "context", "failure"),
        ("/gitlab", "name", "failed"),
    ] {
        let statuses = received(&server, path, 3).await;
        let marks: Vec<_> = statuses
            .iter()
            .map(|(request, it)| json!([request.path.rsplit('/').next(), it["state"]]))
            .collect();
        assert_eq!(
            marks,
            [
                json!([good, "success"]),
                json!([idle, "success"]),
                json!([bad, failure])
            ]
        );
        assert_eq!(statuses[0].1[label], "lockstep/default/shop");
        assert_eq!(
            statuses[0].1["target_url"],
            "https://lockstep.example.com/sets/default/shop"
        );
    }
}

#[tokio::test]
async fn a_dead_receiver_delays_nothing_else_and_a_busy_one_is_tried_again() {
    let fleet = Fleet::shared(1).await;
    let is_busy = Arc::new(AtomicBool::new(true));
    let busy_once = async move || {
        if is_busy.swap(false, Ordering::Relaxed) {
            (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response()
        } else {
            StatusCode::OK.into_response()
        }
    };
    let (dead, alive) = (
        HttpServer::start(providers()),
        HttpServer::start(providers().route("/busy", post(busy_once))),
    );
    dead.set_fault(Some(Fault::Hang));
    let notify = [
        receiver(&fleet, "Slack", &dead, &json!({})),
        receiver(
            &fleet,
            "Webhook",
            &alive,
            &json!({"address": format!("{}/busy", alive.url())}),
        ),
        receiver(&fleet, "GitHub", &alive, &json!({"token": "expired"})),
    ];
    fleet.write_set("shop", &json!({"notify": notify}));
    fleet.write_config_map("app", "1").commit("One");
    let daemon = fleet.start().await;

    let tries = received(&alive, "/busy", 2).await;
    assert_eq!(tries[0].1, tries[1].1);
    fleet.write_config_map("app", "2").commit("Two");
    wait_for_count(&daemon, "Webhook", "success", 2).await;

    wait_for_count(&daemon, "GitHub", "failure", 2).await;
    assert_eq!(
        received(&alive, "/github", 2).await.len(),
        2,
        "a refusal is not tried again"
    );
    let dropped = daemon.wait_for_log("notification dropped").await;
    assert_eq!(
        (&dropped["set"], &dropped["receiver"]),
        (&json!("default/shop"), &json!("GitHub"))
    );

    dead.set_fault(Some(Fault::Unavailable));
    daemon.wait_for_log("503").await;
    dead.set_fault(None);
    wait_for_count(&daemon, "Slack", "success", 2).await;
    assert!(
        !daemon.process().log().contains("/slack"),
        "the address is a secret"
    );
}

#[tokio::test]
async fn of_a_refusal_only_the_status_is_logged() {
    let fleet = Fleet::shared(1).await;
    let echo = (StatusCode::NOT_FOUND, "Cannot POST /slack with sesame");
    let server = HttpServer::start(Router::new().route("/slack", post(echo)));
    let notify = [receiver(&fleet, "Slack", &server, &json!({}))];
    fleet.write_set("shop", &json!({"notify": notify}));
    fleet.write_config_map("app", "1").commit("One");
    let daemon = fleet.start().await;

    let dropped = daemon.wait_for_log("notification dropped").await;
    assert_eq!(dropped["error"], "the receiver answered 404 Not Found");
}
