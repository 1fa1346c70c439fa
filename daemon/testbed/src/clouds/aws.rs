//! AWS. moto answers, and this checks what it does not: web identities, permissions and expiry.

use axum::{body::Body, http::StatusCode, response::IntoResponse};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use reqwest::Url;
use serde_json::{Value, json};

use super::{
    accounts::Accounts,
    call::{Answer, Call, MALFORMED, Refusal, challenge, reply},
};

const SIGNED: &str = "aws";

pub(super) async fn answer(accounts: &Accounts, call: &Call) -> Answer {
    let (settings, service) = (
        accounts.settings(),
        call.host().trim_start_matches("api.").split('.').next(),
    );
    if call.host().contains(".dkr.ecr.") {
        return match accounts.permitted(&call.password_of("AWS"), "ecr") {
            Ok(_) => call.forward(&settings.registry).await,
            Err(_) => Ok(challenge(r#"Basic realm="ecr""#.to_owned())),
        };
    }
    if call.field("Action") == "AssumeRoleWithWebIdentity" {
        let namespace = accounts
            .federated(&call.field("WebIdentityToken"), "sts.amazonaws.com")
            .await;
        let namespace =
            namespace.filter(|it| call.field("RoleArn").ends_with(&format!(":role/{it}")));
        return assume(
            accounts,
            call,
            &namespace.ok_or(Refusal(StatusCode::FORBIDDEN, "AccessDenied"))?,
        )
        .await;
    }
    let scope = call
        .header("authorization")
        .split("Credential=")
        .nth(1)
        .unwrap_or_default();
    let key = key_for(scope, service.unwrap_or_default()).ok_or(MALFORMED)?;
    let principal = accounts.permitted(key, SIGNED)?;
    if key.starts_with("ASIA") && call.header("x-amz-security-token").is_empty() {
        return Err(MALFORMED);
    }
    match service {
        Some("sts") => assume(accounts, call, &principal).await,
        Some("eks") => {
            let cluster = settings
                .managed
                .filter(|_| call.path() == "/clusters/prod")
                .ok_or(MALFORMED)?;
            let authority = json!({"data": BASE64_STANDARD.encode(cluster.authority())});
            reply(
                json!({"cluster": {"endpoint": cluster.url(), "certificateAuthority": authority}}),
            )
        }
        Some("ecr") => {
            let mut answer: Value =
                serde_json::from_slice(call.pass_to(&settings.moto).await?.body())
                    .or(Err(MALFORMED))?;
            let granted = answer
                .pointer_mut("/authorizationData/0")
                .ok_or(MALFORMED)?;
            granted["authorizationToken"] = BASE64_STANDARD
                .encode(format!("AWS:{}", accounts.issue(&principal, "ecr")))
                .into();
            granted["expiresAt"] = accounts.expiry().as_duration().as_secs_f64().into();
            reply(answer)
        }
        _ => call.forward(&settings.moto).await,
    }
}

/// The access key in the scope of a signature, if that is for `service` in our one region.
fn key_for<'a>(scope: &'a str, service: &str) -> Option<&'a str> {
    match scope.split('/').collect::<Vec<_>>()[..] {
        [key, _, "eu-west-1", named, ..] if named == service => Some(key),
        _ => None,
    }
}

async fn assume(accounts: &Accounts, call: &Call, principal: &str) -> Answer {
    let answer = call.pass_to(&accounts.settings().moto).await?;
    let xml = String::from_utf8_lossy(answer.body());
    let text_of = |tag| xml.split(&format!("<{tag}>")).nth(1)?.split('<').next();
    let (key, expiry) = text_of("AccessKeyId")
        .zip(text_of("Expiration"))
        .ok_or(MALFORMED)?;
    accounts.remember(key, principal, SIGNED);
    Ok(Body::from(xml.replace(expiry, &accounts.expiry().to_string())).into_response())
}

/// Whose token for EKS this is, by the rules of aws-iam-authenticator.
pub(super) fn cluster_user(accounts: &Accounts, token: &str) -> Option<String> {
    let url = BASE64_URL_SAFE_NO_PAD
        .decode(token.strip_prefix("k8s-aws-v1.")?)
        .ok()?;
    let url = Url::parse(str::from_utf8(&url).ok()?).ok()?;
    let field = |name| {
        url.query_pairs()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value)
    };
    let is_valid = url.host_str()? == "sts.eu-west-1.amazonaws.com"
        && field("Action")? == "GetCallerIdentity"
        && field("X-Amz-SignedHeaders")? == "host;x-k8s-aws-id"
        && field("X-Amz-Expires")?.parse::<u32>().ok()? <= 900
        && field("X-Amz-Security-Token")
            .and(field("X-Amz-Signature"))
            .is_some();
    let scope = field("X-Amz-Credential").filter(|_| is_valid)?;
    accounts.holder(key_for(&scope, "sts")?, SIGNED).ok()
}
