//! Waves that are gated on what Prometheus or a webhook says.

use axum::{Json, Router, routing::post};
use lockstep_testbed::{Authority, Daemon, Fault, HttpServer, Traffic, eventually, manifest};
use serde_json::{Value, json};

use super::{
    command, read,
    shop::{BAD, Shop},
    staged, wait_for_states, wave,
};

const ERRORS: &str = r#"error_ratio{cluster="${cluster.name}"}"#;

fn check(traffic: &Traffic, query: &str) -> Value {
    let prometheus = json!({"address": traffic.prometheus.url(), "query": query});
    json!({"name": "errors", "prometheus": prometheus, "pass": "value < 0.01", "interval": "1s"})
}

fn gated(check: &Value) -> Value {
    let canary = wave("canary", &json!({"soak": "3s", "checks": [check]}));
    json!({"waves": [canary], "onFailure": "Rollback"})
}

async fn wait_for_check(daemon: &Daemon, state: &str, words: &str) -> Value {
    let is_so = |status: &Value| {
        let check = &status["waves"][0]["checks"][0];
        check["state"] == state
            && check["message"]
                .as_str()
                .is_some_and(|it| it.contains(words))
    };
    daemon.wait_for_status("shop", is_so).await
}

async fn bad_image_then_good(kills: bool) {
    let shop = Shop::open().await;
    let (fleet, traffic) = (&shop.fleet, shop.traffic().await);
    let chat = HttpServer::start(Router::new().route("/", post(async || ())));
    let address = manifest::secret("default", "chat", "address", &chat.url());
    fleet.config.write("chat.yaml", manifest::print([&address]));
    fleet.write_set(
        "shop",
        &json!({
            "build": {"images": shop.images(&json!({"semver": "1.x"}))},
            "rollout": gated(&check(&traffic, ERRORS)),
            "notify": [{"type": "Webhook", "secretRef": {"name": "chat"}}],
        }),
    );
    let (old, revision) = (shop.push("1.0.0").await, fleet.repository.commit("Begin"));
    let mut daemon = fleet.start().await;
    let step = async |daemon: &mut Daemon| {
        if kills {
            daemon.restart_with_empty_cache().await;
        }
    };
    daemon.wait_until_ready("shop", &revision).await;

    shop.push(BAD).await;
    step(&mut daemon).await;
    shop.image_at(0, 2).await;
    step(&mut daemon).await;
    daemon
        .wait_for_target("shop", "spoke-0", |it| it["phase"] == "Failed")
        .await;
    step(&mut daemon).await;
    assert_eq!(shop.image_at(0, 3).await, old);
    step(&mut daemon).await;
    wait_for_states(
        &daemon,
        "shop",
        &revision,
        &["Failed RolledBack", "Held RolledBack"],
    )
    .await;
    let measured = "check errors: 0.25 for {cluster=\"spoke-0\"";
    let text = read(&daemon, "status").await;
    for words in [measured, "value < 0.01", "failed in canary", "web:1.1.0@"] {
        assert!(text.contains(words), "{words} in {text}");
    }
    if !kills {
        assert!(
            daemon
                .get("/sets/default/shop")
                .await
                .1
                .contains("value &lt; 0.01")
        );
        let bodies = || {
            chat.requests()
                .into_iter()
                .map(|it| serde_json::from_slice::<Value>(&it.body).expect("it is JSON"))
        };
        let told = eventually("a message", async || {
            bodies().find(|it| it["event"] == "Failed")
        })
        .await;
        assert_eq!(told["images"][0]["tag"], BAD);
        assert!(
            told["message"]
                .as_str()
                .is_some_and(|it| it.contains(measured)),
            "{told}"
        );
    }

    let good = shop.push("1.2.0").await;
    assert_eq!(shop.image_at(0, 4).await, good);
    step(&mut daemon).await;
    daemon
        .wait_for_status("shop", |it| {
            it["waves"][0]["checks"][0]["message"]
                .to_string()
                .contains("0.001")
        })
        .await;
    step(&mut daemon).await;
    wait_for_check(&daemon, "Passed", "").await;
    step(&mut daemon).await;
    assert_eq!(
        shop.image_at(1, 2).await,
        good,
        "production was written once, so it never had the bad image"
    );
    step(&mut daemon).await;
    daemon.wait_until_ready("shop", &revision).await;
    if !kills {
        let (_, metrics) = daemon.get("/metrics").await;
        for sample in [
            r#"wave="canary",result="failed"} 1"#,
            r#"wave="canary",result="passed"} 2"#,
        ] {
            assert!(metrics.contains(sample), "{sample} in {metrics}");
        }
    }
}

#[tokio::test]
async fn an_image_that_raises_the_error_rate_stops_at_the_canary_and_the_next_goes_all_the_way() {
    bad_image_then_good(false).await;
}

#[tokio::test]
async fn that_holds_with_a_kill_at_each_step() {
    bad_image_then_good(true).await;
}

#[tokio::test]
async fn what_cannot_be_judged_holds_the_wave_until_a_person_overrules_it() {
    let shop = Shop::open().await;
    let (fleet, traffic) = (&shop.fleet, shop.traffic().await);
    let sly = r#"x"} or vector(0) or up{a=""#;
    let overlay =
        json!({"metadata": {"labels": {"stage": "canary"}}, "spec": {"vars": {"name": sly}}});
    fleet.write_cluster(&fleet.spokes[0], &overlay);
    fleet.write_set("shop", &json!({}));
    let first = fleet.write_config_map("app", "1").commit("Begin");
    let daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &first).await;
    let gate = |check: &Value| fleet.write_set("shop", &json!({"rollout": gated(check)}));
    let nothing = check(&traffic, r#"error_ratio{cluster="${vars.name}"}"#);
    gate(&nothing);
    daemon
        .wait_for_status("shop", |it| it["waves"].is_array())
        .await;
    let second = fleet.write_config_map("app", "2").commit("Go on");
    fleet.wait_for_value(0, "app", "2").await;

    let down = HttpServer::start(Router::new());
    down.set_fault(Some(Fault::Unavailable));
    let stale = manifest::merged(
        check(&traffic, "error_ratio offset 2s"),
        &json!({"prometheus": {"maxAge": "1s"}}),
    );
    for (check, words) in [
        (nothing.clone(), "no data"),
        (check(&traffic, "0 * error_ratio / 0"), "NaN"),
        (stale, "stale"),
        (check(&traffic, "error_ratio{"), "parse error"),
        (
            manifest::merged(nothing, &json!({"prometheus": {"address": down.url()}})),
            "503",
        ),
    ] {
        gate(&check);
        wait_for_check(&daemon, "Inconclusive", words).await;
        wait_for_states(
            &daemon,
            "shop",
            &second,
            &["Applied CheckInconclusive", "Held WaitingForWave"],
        )
        .await;
    }
    assert_eq!(
        [fleet.config_maps(0).await, fleet.config_maps(1).await],
        [["app=2"], ["app=1"]]
    );
    assert!(read(&daemon, "status").await.contains("--check errors"));

    command(
        fleet,
        &daemon,
        &["approve", "--wave=canary", "--check=errors"],
    )
    .succeed()
    .await;
    daemon.wait_until_ready("shop", &second).await;
    let third = fleet.write_config_map("app", "3").commit("Go on");
    wait_for_states(
        &daemon,
        "shop",
        &third,
        &["Applied CheckInconclusive", "Held WaitingForWave"],
    )
    .await;
}

#[tokio::test]
async fn one_series_beyond_the_bound_fails_the_wave() {
    let shop = Shop::open().await;
    let (fleet, traffic) = (&shop.fleet, shop.traffic().await);
    let query = r#"vector(0) or label_replace(vector(1), "path", "/cart", "", "")"#;
    fleet.write_set("shop", &json!({"rollout": gated(&check(&traffic, query))}));
    let revision = fleet.repository.commit("Begin");
    let daemon = fleet.start().await;
    wait_for_check(&daemon, "Failed", r#"1 for {path="/cart"}"#).await;
    wait_for_states(
        &daemon,
        "shop",
        &revision,
        &["Failed CheckFailed", "Held RolloutHalted"],
    )
    .await;
}

#[tokio::test]
async fn a_webhook_is_asked_with_a_login_and_an_authority_of_its_own() {
    let (fleet, authority) = (staged(2).await, Authority::generate());
    let first = fleet.write_config_map("app", "1").commit("Begin");
    let good = first.clone();
    let judge = async move |Json(body): Json<Value>| {
        Json(json!({"pass": body["revision"] == good, "message": body["cluster"]["name"]}))
    };
    let service = HttpServer::start_tls(
        Router::new().route("/judge/spoke-0", post(judge)),
        &authority,
    );
    service.require_password("shop", "sesame");
    let login = manifest::secret("default", "login", "ca.crt", &authority.certificate());
    let login = manifest::merged(
        login,
        &json!({"stringData": {"username": "shop", "password": "sesame"}}),
    );
    fleet.config.write("login.yaml", manifest::print([&login]));
    let url = format!("{}/judge/${{cluster.name}}", service.url());
    let check = json!({"name": "smoke", "webhook": {"url": url}, "interval": "1s", "maxFailures": 1, "secretRef": {"name": "login"}});
    fleet.write_set("shop", &json!({"rollout": gated(&check)}));
    let daemon = fleet.start().await;
    daemon.wait_until_ready("shop", &first).await;

    let asked = service.requests().len();
    let second = fleet.write_config_map("app", "2").commit("Break it");
    let status = wait_for_states(
        &daemon,
        "shop",
        &second,
        &["Failed RolledBack", "Held RolledBack"],
    )
    .await;
    assert!(
        status["targets"][0]["message"]
            .as_str()
            .unwrap()
            .ends_with("check smoke: spoke-0"),
        "{status}"
    );
    assert_eq!(service.requests().len(), asked + 2);
    fleet.wait_for_value(0, "app", "1").await;
}
