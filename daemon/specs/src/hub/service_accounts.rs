//! The hub's ServiceAccounts, as identities use them.

use std::{collections::BTreeMap, sync::Arc};

use futures::future::BoxFuture;
use k8s_openapi::api::{
    authentication::v1::{TokenRequest, TokenRequestSpec},
    core::v1::ServiceAccount,
};
use kube::{Api, api::PostParams};
use lockstep_identity::{
    Account, AccountToken, Error, Identities, Reason, Result, ServiceAccounts,
};
use lockstep_model::causes;
use serde_json::Value;

use super::client::{Hub, HubError, request};

/// The least that the API server allows.
const TOKEN_SECONDS: i64 = 600;
const BY_CHART: &str = "get on serviceaccounts and create on serviceaccounts/token there, as the chart does for rbac.identityNamespaces";

impl Hub {
    /// The identities of its ServiceAccounts. Only `own_namespace` may use this process's own.
    pub fn identities(&self, own_namespace: Option<String>) -> Identities {
        Identities::on_hub(Arc::new(self.clone()), own_namespace)
    }

    fn accounts(&self, account: &Account) -> Api<ServiceAccount> {
        Api::namespaced(self.client.clone(), &account.namespace)
    }
}

impl ServiceAccounts for Hub {
    fn annotations<'a>(
        &'a self,
        account: &'a Account,
    ) -> BoxFuture<'a, Result<BTreeMap<String, String>>> {
        Box::pin(async move {
            let found = request(
                format!("read {account}"),
                self.accounts(account).get(&account.name),
            )
            .await;
            let found = found.map_err(|it| failure(&it, BY_CHART))?;
            Ok(found.metadata.annotations.unwrap_or_default())
        })
    }

    fn token<'a>(
        &'a self,
        account: &'a Account,
        audience: &'a str,
    ) -> BoxFuture<'a, Result<AccountToken>> {
        Box::pin(async move {
            let spec = TokenRequestSpec {
                audiences: vec![audience.to_owned()],
                expiration_seconds: Some(TOKEN_SECONDS),
                bound_object_ref: None,
            };
            let wanted = TokenRequest {
                spec,
                ..TokenRequest::default()
            };
            let (api, params) = (self.accounts(account), PostParams::default());
            let issued = api.create_token_request(&account.name, &params, &wanted);
            let issued = request(format!("ask the hub for a token of {account}"), issued).await;
            let issued = issued.map_err(|it| failure(&it, BY_CHART))?.status;
            let issued = issued.ok_or_else(|| {
                Reason::TokenRequestFailed.because("the hub's answer holds no token")
            })?;
            Ok(AccountToken {
                token: issued.token,
                expires: issued.expiration_timestamp.0,
            })
        })
    }

    fn issuer(&self) -> BoxFuture<'_, Result<String>> {
        Box::pin(async move {
            let mut question = http::Request::new(Vec::new());
            *question.uri_mut() = http::Uri::from_static("/.well-known/openid-configuration");
            let answer = request(
                "ask the hub for its issuer",
                self.client.request::<Value>(question),
            )
            .await;
            let answer = answer.map_err(|it| {
                failure(
                    &it,
                    "the ClusterRole system:service-account-issuer-discovery",
                )
            })?;
            Ok(answer["issuer"].as_str().unwrap_or_default().to_owned())
        })
    }
}

fn failure(error: &HubError, permission: &str) -> Error {
    let message = causes::chain(error);
    match error.code() {
        Some(404) => Reason::IdentityInvalid.because(message),
        Some(403) => Reason::TokenRequestFailed.because(format!("{message}; grant {permission}")),
        _ => Reason::ProviderUnavailable.because(message),
    }
}
