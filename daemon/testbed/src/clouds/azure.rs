//! Azure, with the one tenant `shop`.

use axum::http::StatusCode;
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use serde_json::json;

use super::{
    accounts::Accounts,
    call::{Answer, Call, MALFORMED, Refusal, challenge, reply},
    services::{self, MODIFIED, OBJECT},
};

pub(super) const AKS: &str = "6dae42f8-4368-4678-94ff-3960e28e3630";
const VAULT: &str = "https://vault.azure.net";

pub(super) async fn answer(accounts: &Accounts, call: &Call) -> Answer {
    let permitted = |audience| accounts.permitted(call.bearer(), audience);
    match (call.host(), call.path()) {
        ("login.microsoftonline.com", "/shop/oauth2/v2.0/token") => exchange(accounts, call).await,
        ("shop.azurecr.io", "/oauth2/exchange")
            if call.field("grant_type") == "access_token"
                && call.field("service") == call.host() =>
        {
            let principal = accounts.holder(
                &call.field("access_token"),
                "https://containerregistry.azure.net",
            )?;
            reply(json!({"refresh_token": accounts.issue(&principal, "acr")}))
        }
        ("shop.azurecr.io", _) => {
            services::registry(
                accounts,
                call,
                ("00000000-0000-0000-0000-000000000000", "acr"),
            )
            .await
        }
        ("dev.azure.com", _) => {
            permitted("499b84ac-1321-427f-aa17-267ca6975798")?;
            call.forward(&accounts.settings().git).await
        }
        ("shop.vault.azure.net", _) if call.bearer().is_empty() => Ok(challenge(format!(
            r#"Bearer authorization="https://login.microsoftonline.com/shop", resource="{VAULT}""#
        ))),
        ("shop.vault.azure.net", "/keys/sops/1/encrypt" | "/keys/sops/1/decrypt")
            if call.field("alg") == "RSA-OAEP-256" =>
        {
            permitted(VAULT)?;
            reply(json!({"value": services::cipher(call, "value", &BASE64_URL_SAFE_NO_PAD)?}))
        }
        ("management.azure.com", path)
            if path.ends_with("/managedClusters/prod/listClusterUserCredential") =>
        {
            permitted("https://management.azure.com")?;
            let cluster = accounts.settings().managed.ok_or(MALFORMED)?;
            let (server, authority) = (cluster.url(), BASE64_STANDARD.encode(cluster.authority()));
            let kubeconfig = format!(
                "clusters:\n- name: prod\n  cluster:\n    server: {server}\n    certificate-authority-data: {authority}\n"
            );
            reply(
                json!({"kubeconfigs": [{"name": "clusterUser", "value": BASE64_STANDARD.encode(kubeconfig)}]}),
            )
        }
        ("shop.blob.core.windows.net", _) => {
            permitted("https://storage.azure.com")?;
            services::bucket(
                call,
                format!(
                    "<EnumerationResults><Blobs><Blob><Name>apps/app.yaml</Name><Properties><Last-Modified>{MODIFIED}</Last-Modified>\
                 <Etag>1</Etag><Content-Length>{}</Content-Length><Content-Type>text/plain</Content-Type>\
                 </Properties></Blob></Blobs></EnumerationResults>",
                    OBJECT.len()
                ),
            )
        }
        _ => Err(MALFORMED),
    }
}

async fn exchange(accounts: &Accounts, call: &Call) -> Answer {
    let namespace = accounts
        .federated(
            &call.field("client_assertion"),
            "api://AzureADTokenExchange",
        )
        .await;
    let namespace = namespace.filter(|it| {
        *it == call.field("client_id") && call.field("grant_type") == "client_credentials"
    });
    let namespace = namespace.ok_or(Refusal(
        StatusCode::UNAUTHORIZED,
        "AADSTS700213: No matching federated identity record",
    ))?;
    let token = accounts.issue(
        &namespace,
        call.field("scope")
            .strip_suffix("/.default")
            .ok_or(MALFORMED)?,
    );
    reply(
        json!({"access_token": token, "token_type": "Bearer", "expires_in": accounts.settings().lifetime.as_secs()}),
    )
}
