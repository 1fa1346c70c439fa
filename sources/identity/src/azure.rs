//! Azure: Entra ID, ACR, Key Vault and AKS.

use std::{fmt, sync::Arc};

use azure_core::{
    credentials::{AccessToken, TokenCredential},
    http::ClientMethodOptions,
};
use azure_identity::{
    AzureCliCredential, ClientAssertion, ClientAssertionCredential,
    ClientAssertionCredentialOptions, ClientSecretCredential, ClientSecretCredentialOptions,
    ManagedIdentityCredential, ManagedIdentityCredentialOptions, UserAssignedId,
    WorkloadIdentityCredential, WorkloadIdentityCredentialOptions,
};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::Method;
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use crate::{
    CloudCluster, ClusterAddress, Expiring, Reason, Result, Session,
    cluster::is_resource_name,
    http::{Step, request, with_token},
    key::AzureKey,
    sdk::Attempt,
    session::{Subject, usual_chain, variable},
};

const CLIENT_ID: &str = "azure.workload.identity/client-id";
const TENANT_ID: &str = "azure.workload.identity/tenant-id";
const AUDIENCE: &str = "api://AzureADTokenExchange";

/// The ids and addresses under which Entra ID knows the services.
pub(crate) const AKS: &str = "6dae42f8-4368-4678-94ff-3960e28e3630";
pub(crate) const DEVOPS: &str = "499b84ac-1321-427f-aa17-267ca6975798";
pub(crate) const STORAGE: &str = "https://storage.azure.com";
const MANAGEMENT: &str = "https://management.azure.com";

impl Session {
    /// A token that only `resource` accepts.
    pub(crate) async fn azure_token(&self, resource: &str) -> Result<Expiring<String>> {
        let obtain = async {
            let (attempt, scope) = (Attempt::new(&self.http), format!("{resource}/.default"));
            let token = match &self.subject {
                Some(subject) => federated(subject, &attempt, &scope).await?,
                None => own(&attempt, &scope).await.map_err(|_| {
                    attempt.error(&usual_chain("run `az login`, set the AZURE_ variables, or give this machine a managed identity"))
                })?,
            };
            let expires = Some(token.expires_on.unix_timestamp());
            Ok(Expiring::until_second(
                expires,
                token.token.secret().to_owned(),
            ))
        };
        self.tokens.get(resource.to_owned(), obtain).await
    }

    /// The refresh token that a registry gives for one from Entra ID.
    pub(crate) async fn acr_password(&self, host: &str) -> Result<Expiring<String>> {
        let step = Step::needing("the role AcrPull on it", format!("log in to {host}"));
        let token = self
            .azure_token("https://containerregistry.azure.net")
            .await?;
        let fields = [
            ("grant_type", "access_token"),
            ("service", host),
            ("access_token", &token.value),
        ];
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields)
            .finish();
        let headers = [("content-type", "application/x-www-form-urlencoded")];
        let request = request(
            Method::POST,
            &format!("https://{host}/oauth2/exchange"),
            &headers,
            None,
        )?;
        let answer: Value = self.http.json(request.map(|_| form.into()), &step).await?;
        let password = answer["refresh_token"]
            .as_str()
            .ok_or_else(|| step.malformed())?;
        Ok(Expiring::until(token.expires, password.to_owned()))
    }

    pub(crate) async fn azure_decrypt(&self, key: &AzureKey, action: String) -> Result<Vec<u8>> {
        let vault = Url::parse(&key.vault_url)
            .ok()
            .filter(|it| it.scheme() == "https");
        let host = vault.as_ref().and_then(Url::domain).unwrap_or_default();
        let path = format!("keys/{}/{}", key.name, key.version);
        let resource = host.split_once('.').map(|(_, service)| service);
        let resource =
            resource.filter(|it| ["vault.azure.net", "managedhsm.azure.net"].contains(it));
        let Some(resource) = resource.filter(|_| is_resource_name(&path)) else {
            return Err(Reason::IdentityNotAllowed
                .because(format!("{action}: that is no key in Azure Key Vault")));
        };
        let step = Step::needing("the role Key Vault Crypto User on the key", action);
        let token = self
            .azure_token(&format!("https://{resource}"))
            .await?
            .value;
        let url = format!(
            "https://{host}/{}/decrypt?api-version=7.4",
            path.trim_end_matches('/')
        );
        let body = json!({"alg": "RSA-OAEP-256", "value": key.enc});
        let answer: Value = self
            .http
            .json(with_token(&token, Method::POST, &url, Some(&body))?, &step)
            .await?;
        let plain = answer["value"]
            .as_str()
            .and_then(|it| BASE64_URL_SAFE_NO_PAD.decode(it).ok());
        plain.ok_or_else(|| step.malformed())
    }

    /// Only a kubeconfig tells the certificate authority.
    pub(crate) async fn aks_address(&self, cluster: &CloudCluster) -> Result<ClusterAddress> {
        let role = "the role Azure Kubernetes Service Cluster User on it";
        let step = Step::needing(role, format!("look up {cluster}"));
        let url = format!("{MANAGEMENT}{cluster}/listClusterUserCredential?api-version=2024-09-01");
        let token = self.azure_token(MANAGEMENT).await?.value;
        let request = with_token(&token, Method::POST, &url, Some(&json!({})))?;
        let answer: Value = self.http.json(request, &step).await?;
        let kubeconfig = answer["kubeconfigs"][0]["value"]
            .as_str()
            .and_then(|it| BASE64_STANDARD.decode(it).ok());
        let kubeconfig: Value = kubeconfig
            .and_then(|it| serde_yaml::from_slice(&it).ok())
            .unwrap_or_default();
        let text = |field| {
            kubeconfig["clusters"][0]["cluster"][field]
                .as_str()
                .map(str::to_owned)
        };
        Ok(ClusterAddress {
            server: text("server").ok_or_else(|| step.malformed())?,
            authority: text("certificate-authority-data"),
        })
    }
}

async fn federated(subject: &Subject, attempt: &Attempt, scope: &str) -> Result<AccessToken> {
    let annotations = subject.annotations().await?;
    let client = annotations.required(CLIENT_ID)?;
    let tenant = match variable("AZURE_TENANT_ID") {
        Some(usual) if annotations.get(TENANT_ID).is_none() => usual,
        _ => annotations.required(TENANT_ID)?.to_owned(),
    };
    let (assertion, client_options) = (
        Assertion(subject.token(AUDIENCE).await?),
        attempt.azure_options(),
    );
    let options = Some(ClientAssertionCredentialOptions { client_options });
    let credential = ClientAssertionCredential::new(tenant, client.to_owned(), assertion, options)
        .map_err(|_| {
            Reason::IdentityInvalid.because(format!(
                "its {TENANT_ID} or AZURE_AUTHORITY_HOST is malformed"
            ))
        })?;
    let step = subject.exchange(&format!("a federated credential of {client}"), AUDIENCE);
    let token = credential.get_token(&[scope], None).await;
    token.map_err(|_| attempt.error(&step))
}

/// A client secret, a pod's workload identity, the Azure CLI, or a managed identity.
async fn own(attempt: &Attempt, scope: &str) -> azure_core::Result<AccessToken> {
    let (client, client_options) = (variable("AZURE_CLIENT_ID"), attempt.azure_options());
    let with_secret = (
        variable("AZURE_TENANT_ID"),
        client.clone(),
        variable("AZURE_CLIENT_SECRET"),
    );
    let credential: Arc<dyn TokenCredential> =
        if let (Some(tenant), Some(client), Some(secret)) = with_secret {
            let options = ClientSecretCredentialOptions { client_options };
            ClientSecretCredential::new(&tenant, client, secret.into(), Some(options))?
        } else if variable("AZURE_FEDERATED_TOKEN_FILE").is_some() {
            WorkloadIdentityCredential::new(Some(WorkloadIdentityCredentialOptions {
                credential_options: ClientAssertionCredentialOptions { client_options },
                ..Default::default()
            }))?
        } else if let Ok(token) = AzureCliCredential::new(None)?
            .get_token(&[scope], None)
            .await
        {
            return Ok(token);
        } else {
            ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions {
                user_assigned_id: client.map(UserAssignedId::ClientId),
                client_options,
            }))?
        };
    credential.get_token(&[scope], None).await
}

/// A ServiceAccount's token.
struct Assertion(String);

impl fmt::Debug for Assertion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Assertion")
    }
}

#[async_trait::async_trait]
impl ClientAssertion for Assertion {
    async fn secret(&self, _: Option<ClientMethodOptions<'_>>) -> azure_core::Result<String> {
        Ok(self.0.clone())
    }
}
