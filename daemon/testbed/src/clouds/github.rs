//! GitHub, and a GitHub Enterprise Server, with the app 7, which is installed as 42 at the user `team`.

use axum::{http::StatusCode, response::IntoResponse};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::{Value, json};

use super::{
    accounts::Accounts,
    call::{Answer, Call, Refusal, UNKNOWN, reply},
};

pub(super) async fn answer(accounts: &Accounts, call: &Call) -> Answer {
    let site = call.host().trim_start_matches("api.");
    let route = if site == call.host() {
        call.path().strip_prefix("/api/v3")
    } else {
        Some(call.path())
    };
    match route {
        None => {
            accounts.holder(&call.password_of("x-access-token"), site)?;
            call.forward(&accounts.settings().git).await
        }
        Some("/users/team/installation") => check_app(accounts, call).and(reply(json!({"id": 42}))),
        Some("/app/installations/42/access_tokens") => {
            check_app(accounts, call)?;
            reply(json!({"token": accounts.issue("app", site), "expires_at": accounts.expiry()}))
        }
        Some(route) if route.starts_with("/repos/team/shop/statuses/") => accounts
            .holder(call.bearer(), site)
            .map(|_| StatusCode::CREATED.into_response()),
        Some(_) => Err(Refusal(StatusCode::NOT_FOUND, "NotFound")),
    }
}

fn check_app(accounts: &Accounts, call: &Call) -> Result<(), Refusal> {
    let key = DecodingKey::from_rsa_pem(accounts.settings().app_key.as_bytes()).or(Err(UNKNOWN))?;
    let proof =
        jsonwebtoken::decode::<Value>(call.bearer(), &key, &Validation::new(Algorithm::RS256));
    let claims = proof.or(Err(UNKNOWN))?.claims;
    let now = jiff::Timestamp::now().as_second();
    let is_timely = claims["iat"].as_i64().is_some_and(|it| it <= now)
        && claims["exp"].as_i64() <= Some(now + 600);
    (is_timely && claims["iss"] == "7")
        .then_some(())
        .ok_or(UNKNOWN)
}
