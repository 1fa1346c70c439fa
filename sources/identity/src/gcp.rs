//! Google Cloud: workload identity federation, KMS and GKE.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use reqsign_google::{
    Credential, DefaultCredentialProvider, ExternalAccountConfig,
    ExternalAccountCredentialProvider, ServiceAccountImpersonationCredentialProvider,
    ServiceAccountImpersonationGrant, ServiceAccountTokenCredentialProvider,
    VmMetadataCredentialProvider,
};
use serde_json::{Value, json};

use crate::{
    CloudCluster, ClusterAddress, Expiring, Reason, Result, Session,
    cluster::is_resource_name,
    http::{Step, with_token},
    key::GcpKey,
    sdk::Attempt,
    session::{Annotations, Subject, usual_chain, variable},
};

const SERVICE_ACCOUNT: &str = "iam.gke.io/gcp-service-account";
/// Ours, and Flux's.
const POOL_PROVIDER: [&str; 2] = [
    "lockstep.dev/gcp-workload-identity-provider",
    "gcp.auth.fluxcd.io/workload-identity-provider",
];
const GKE: &str = "https://container.googleapis.com/v1/";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
/// Without it, GKE knows a service account only by a number.
const EMAIL_SCOPE: &str = "https://www.googleapis.com/auth/userinfo.email";

/// Whether `host` is one of Artifact Registry's.
pub(crate) fn is_registry(host: &str) -> bool {
    host == "gcr.io" || host.ends_with(".gcr.io") || host.ends_with("docker.pkg.dev")
}

impl Session {
    pub(crate) async fn gcp_token(&self) -> Result<Expiring<String>> {
        let obtain = async {
            let attempt = Attempt::new(&self.http);
            let credential = match &self.subject {
                Some(subject) => federated(subject, &attempt).await?,
                None => own(&attempt).await?,
            };
            let missing = || Reason::IdentityInvalid.because("its credentials give no token");
            let token = credential.token.ok_or_else(missing)?;
            let expires = token
                .expires_at
                .map(reqsign_core::time::Timestamp::as_second);
            Ok(Expiring::until_second(expires, token.access_token))
        };
        self.tokens.get(SCOPE.to_owned(), obtain).await
    }

    pub(crate) async fn gcp_decrypt(&self, key: &GcpKey, action: String) -> Result<Vec<u8>> {
        if !is_resource_name(&key.resource_id) {
            return Err(
                Reason::IdentityNotAllowed.because(format!("{action}: that is no name of a key"))
            );
        }
        let step = Step::needing("roles/cloudkms.cryptoKeyDecrypter on the key", action);
        let url = format!(
            "https://cloudkms.googleapis.com/v1/{}:decrypt",
            key.resource_id
        );
        let (token, body) = (
            self.gcp_token().await?.value,
            json!({"ciphertext": key.enc}),
        );
        let request = with_token(&token, Method::POST, &url, Some(&body))?;
        let answer: Value = self.http.json(request, &step).await?;
        let plain = answer["plaintext"]
            .as_str()
            .and_then(|it| BASE64_STANDARD.decode(it).ok());
        plain.ok_or_else(|| step.malformed())
    }

    pub(crate) async fn gke_address(&self, cluster: &CloudCluster) -> Result<ClusterAddress> {
        let step = Step::needing("container.clusters.get on it", format!("look up {cluster}"));
        let token = self.gcp_token().await?.value;
        let request = with_token(&token, Method::GET, &format!("{GKE}{cluster}"), None)?;
        let answer: Value = self.http.json(request, &step).await?;
        let endpoint = answer["endpoint"]
            .as_str()
            .ok_or_else(|| step.malformed())?;
        // An endpoint by name has a public certificate.
        let authority = answer["masterAuth"]["clusterCaCertificate"].as_str();
        Ok(ClusterAddress {
            server: format!("https://{endpoint}"),
            authority: authority
                .filter(|_| !endpoint.ends_with(".gke.goog"))
                .map(str::to_owned),
        })
    }
}

async fn own(attempt: &Attempt) -> Result<Credential> {
    let step = usual_chain(
        "run `gcloud auth application-default login`, set GOOGLE_APPLICATION_CREDENTIALS, or give this machine a service account",
    );
    let chain = DefaultCredentialProvider::builder();
    // A file that is named and unusable must not give way to the service account of the node.
    let chain = match variable("GOOGLE_APPLICATION_CREDENTIALS") {
        Some(_) => chain.no_well_known().no_vm_metadata(),
        None => chain.vm_metadata(
            VmMetadataCredentialProvider::new().with_scope(format!("{SCOPE},{EMAIL_SCOPE}")),
        ),
    };
    match attempt.ask(chain.build(), &step).await? {
        Credential {
            token: None,
            service_account: Some(key),
            ..
        } => {
            attempt
                .ask(
                    ServiceAccountTokenCredentialProvider::new(key)
                        .with_scope(format!("{SCOPE} {EMAIL_SCOPE}")),
                    &step,
                )
                .await
        }
        credential => Ok(credential),
    }
}

async fn federated(subject: &Subject, attempt: &Attempt) -> Result<Credential> {
    let annotations = subject.annotations().await?;
    let (audience, pool) = pool_of(subject, &annotations).await?;
    let mut step = subject.exchange("the workload identity pool", &audience);
    let kind = "urn:ietf:params:oauth:token-type:jwt";
    let config = ExternalAccountConfig::new(pool, kind, "https://sts.googleapis.com/v1/token");
    let federated = ExternalAccountCredentialProvider::from_subject_token(
        config,
        subject.token(&audience).await?,
    )
    .with_scope(SCOPE);
    let Some(email) = annotations.get(SERVICE_ACCOUNT) else {
        return attempt.ask(federated, &step).await;
    };
    step.advice = format!(
        "{}, and grant it roles/iam.workloadIdentityUser on {email}",
        step.advice
    );
    let grant = ServiceAccountImpersonationGrant::new(email, [SCOPE, EMAIL_SCOPE]);
    attempt
        .ask(
            ServiceAccountImpersonationCredentialProvider::new(federated, grant),
            &step,
        )
        .await
}

/// The audience of the ServiceAccount's token, and the pool as Google's STS calls it.
async fn pool_of(subject: &Subject, annotations: &Annotations) -> Result<(String, String)> {
    if let Some(provider) = POOL_PROVIDER.iter().find_map(|it| annotations.get(it)) {
        let audience = format!(
            "//iam.googleapis.com/{}",
            provider.trim_start_matches("//iam.googleapis.com/")
        );
        return Ok((audience.clone(), audience));
    }
    // A GKE cluster is a provider of its project's pool, and issues tokens under its own URL.
    let issuer = subject.hub.issuer().await?;
    let project = issuer.strip_prefix(GKE).and_then(|it| it.split('/').nth(1));
    let project = project.ok_or_else(|| {
        Reason::IdentityInvalid.because(format!(
            "the hub is not on GKE, so it needs the annotation {}",
            POOL_PROVIDER[0]
        ))
    })?;
    let pool = format!("{project}.svc.id.goog");
    Ok((pool.clone(), format!("identitynamespace:{pool}:{issuer}")))
}
