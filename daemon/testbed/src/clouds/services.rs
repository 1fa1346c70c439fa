//! What is alike in Google Cloud and Azure.

use axum::response::IntoResponse;
use base64::{Engine, engine::GeneralPurpose};
use serde_json::json;

use super::{
    accounts::Accounts,
    call::{Answer, Call, MALFORMED, Refusal, challenge, reply},
};

/// The one object of every bucket, below the folder `apps`.
pub(super) const OBJECT: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: from-bucket}\n";
pub(super) const MODIFIED: &str = "Thu, 01 Jan 2026 00:00:00 GMT";

/// A registry with a token service, which takes the password of `user` that was issued for `audience`.
pub(super) async fn registry(
    accounts: &Accounts,
    call: &Call,
    (user, audience): (&str, &str),
) -> Answer {
    let host = call.host();
    if call.path() == "/token" {
        let principal = accounts.permitted(&call.password_of(user), audience)?;
        return reply(json!({"token": accounts.issue(&principal, host)}));
    }
    match accounts.holder(call.bearer(), host) {
        Ok(_) => call.forward(&accounts.settings().registry).await,
        Err(_) => Ok(challenge(format!(
            r#"Bearer realm="https://{host}/token",service="{host}""#
        ))),
    }
}

/// Encrypts or decrypts a field.
pub(super) fn cipher(
    call: &Call,
    field: &str,
    encoding: &GeneralPurpose,
) -> Result<String, Refusal> {
    let bytes = encoding.decode(call.field(field)).or(Err(MALFORMED))?;
    Ok(encoding.encode(bytes.iter().map(|it| !it).collect::<Vec<_>>()))
}

/// The object, or `listing` for a request with a query.
pub(super) fn bucket(call: &Call, listing: String) -> Answer {
    let headers = [("etag", "\"1\""), ("last-modified", MODIFIED)];
    match (
        call.field("prefix").as_str(),
        call.path().replace("%2F", "/").replace("%2E", ".").as_str(),
    ) {
        ("apps/", "/shop") => Ok(listing.into_response()),
        ("", "/shop/apps/app.yaml") => Ok((headers, OBJECT).into_response()),
        _ => Err(MALFORMED),
    }
}
