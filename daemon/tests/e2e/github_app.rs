//! A GitHub App as the login for git and for commit statuses.

use lockstep_testbed::{Clouds, GitServer, eventually, manifest};
use serde_json::{Value, json};

use crate::harness::Fleet;

#[tokio::test]
async fn an_app_fetches_and_marks_commits_and_a_new_token_costs_no_download() {
    let (fleet, clouds, git) = (Fleet::shared(1).await, Clouds::start(), GitServer::start());
    let (old_key, key) = (clouds.new_app_key().await, clouds.new_app_key().await);
    clouds.host_git(&git);
    clouds.set_lifetime(10);
    let repository = git.create("team/shop");
    let write_set = |name: &str, host: &str, more: Value| {
        let data = manifest::merged(
            json!({"githubAppID": "7\n", "githubAppPrivateKey": key}),
            &more,
        );
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
        fleet
            .config
            .write(format!("{name}.yaml"), manifest::print([&secret]));
        repository.write(format!("{name}/app.yaml"), fleet.config_map(name, "1"));
        fleet.write_set(name, &json!({
            "source": {"git": {"url": format!("https://{host}/team/shop.git")}, "secretRef": {"name": name}},
            "build": {"path": name},
            "notify": [{"type": "GitHub", "secretRef": {"name": name}}],
        }));
    };
    write_set(
        "public",
        "github.com",
        json!({"githubAppInstallationID": "42"}),
    );
    let enterprise = json!({"githubAppInstallationOwner": "team", "githubAppBaseURL": "https://github.example.com/api/v3"});
    write_set("enterprise", "github.example.com", enterprise);
    write_set(
        "elsewhere",
        "dev.azure.com",
        json!({"githubAppInstallationID": "42"}),
    );
    write_set(
        "revoked",
        "github.com",
        json!({"githubAppInstallationID": "42", "githubAppPrivateKey": old_key}),
    );
    let commit = repository.commit("Begin");
    let daemon = clouds.lead_daemon(fleet.launch()).start().await;

    let requests = |path: &str| {
        clouds
            .http()
            .requests()
            .iter()
            .filter(|it| it.path == path)
            .count()
    };
    for (set, api) in [("public", ""), ("enterprise", "/api/v3")] {
        daemon.wait_until_ready(set, &commit).await;
        eventually("a status", async || {
            requests(&format!("{api}/repos/team/shop/statuses/{commit}")) > 0
        })
        .await;
    }
    for (set, reason) in [
        ("elsewhere", "IdentityNotAllowed"),
        ("revoked", "TokenExchangeRefused"),
    ] {
        let status = daemon
            .wait_for_status(set, |it| it.to_string().contains(reason))
            .await;
        assert!(status.to_string().contains("GitHub App 7"), "{status}");
    }
    assert_eq!(clouds.requests_to("dev.azure.com"), 0);

    let tokens = || requests("/api/v3/app/installations/42/access_tokens");
    let (before, downloads) = (tokens(), repository.downloads());
    eventually("the first token to expire", async || tokens() >= before + 2).await;
    assert_eq!(repository.downloads(), downloads);
    repository
        .write("enterprise/app.yaml", fleet.config_map("enterprise", "2"))
        .commit("Change");
    fleet.wait_for_value(0, "enterprise", "2").await;
    assert!(!daemon.process().log().contains("notification dropped"));
    assert!(
        !daemon
            .process()
            .log()
            .contains(&format!("{}-", Clouds::TOKEN_PREFIX))
    );
}
