//! Google Cloud, for a hub that is the GKE cluster [`ISSUER`].

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::{
    accounts::Accounts,
    call::{Answer, Call, MALFORMED, reply},
    services::{self, OBJECT},
};

pub(super) const ISSUER: &str =
    "https://container.googleapis.com/v1/projects/shop/locations/eu/clusters/hub";
pub(super) const AUDIENCE: &str = "gcp";

pub(super) async fn answer(accounts: &Accounts, call: &Call) -> Answer {
    match call.host() {
        "sts.googleapis.com" => return exchange(accounts, call).await,
        "europe-docker.pkg.dev" => {
            return services::registry(accounts, call, ("oauth2accesstoken", AUDIENCE)).await;
        }
        "iamcredentials.googleapis.com" => {
            let principal = accounts.holder(call.bearer(), AUDIENCE)?;
            let own = format!(
                "/v1/projects/-/serviceAccounts/{principal}%40shop.iam.gserviceaccount.com:generateAccessToken"
            );
            (call.path() == own && call.json()["scope"].to_string().contains("userinfo.email"))
                .then_some(())
                .ok_or(MALFORMED)?;
            return reply(
                json!({"accessToken": accounts.issue(&principal, AUDIENCE), "expireTime": accounts.expiry()}),
            );
        }
        _ => accounts.permitted(call.bearer(), AUDIENCE)?,
    };
    match (call.host(), call.path().rsplit([':', '/']).next()) {
        ("cloudkms.googleapis.com", Some("encrypt")) => {
            reply(json!({"ciphertext": services::cipher(call, "plaintext", &BASE64_STANDARD)?}))
        }
        ("cloudkms.googleapis.com", Some("decrypt")) => {
            reply(json!({"plaintext": services::cipher(call, "ciphertext", &BASE64_STANDARD)?}))
        }
        ("container.googleapis.com", Some("prod")) => {
            let cluster = accounts.settings().managed.ok_or(MALFORMED)?;
            let authority =
                json!({"clusterCaCertificate": BASE64_STANDARD.encode(cluster.authority())});
            reply(
                json!({"endpoint": cluster.url().trim_start_matches("https://"), "masterAuth": authority}),
            )
        }
        ("storage.googleapis.com", _) => services::bucket(
            call,
            format!(
                "<ListBucketResult><Contents><Key>apps/app.yaml</Key><Size>{}</Size>\
             <LastModified>2026-01-01T00:00:00Z</LastModified><ETag>\"1\"</ETag></Contents></ListBucketResult>",
                OBJECT.len()
            ),
        ),
        _ => Err(MALFORMED),
    }
}

async fn exchange(accounts: &Accounts, call: &Call) -> Answer {
    let field = |snake, camel| call.field(snake) + &call.field(camel);
    let pool = call.field("audience");
    let audience = if pool == format!("identitynamespace:shop.svc.id.goog:{ISSUER}") {
        "shop.svc.id.goog"
    } else {
        &pool
    };
    let is_exchange = field("grant_type", "grantType")
        == "urn:ietf:params:oauth:grant-type:token-exchange"
        && field("subject_token_type", "subjectTokenType")
            == "urn:ietf:params:oauth:token-type:jwt"
        && call.field("scope").contains("auth/cloud-platform");
    let namespace = accounts
        .federated(&field("subject_token", "subjectToken"), audience)
        .await;
    let token = accounts.issue(
        &namespace.filter(|_| is_exchange).ok_or(MALFORMED)?,
        AUDIENCE,
    );
    reply(
        json!({"access_token": token, "token_type": "Bearer", "expires_in": accounts.settings().lifetime.as_secs()}),
    )
}
