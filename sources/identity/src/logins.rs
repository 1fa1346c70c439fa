//! What an identity gives for an address. This is where a token is kept to its provider's hosts.

use jiff::Timestamp;
use url::Url;

use crate::{
    CloudCluster, ClusterAddress, EncryptedKey, Error, Expiring, Provider, Reason, Result, Session,
    aws::Region, azure, gcp, key::Entry,
};

/// A name and a password for a registry.
#[expect(missing_debug_implementations, reason = "it holds a token")]
pub struct RegistryLogin {
    /// The name that stands for "a token".
    pub username: &'static str,
    /// The token.
    pub password: String,
}

/// What requests to a bucket are made with.
#[derive(Clone, PartialEq, Eq)]
#[expect(missing_debug_implementations, reason = "it holds a token")]
pub enum BucketLogin {
    /// Keys to sign them with.
    Keys {
        /// The access key's id.
        id: String,
        /// The secret key.
        secret: String,
        /// The session's token.
        token: Option<String>,
    },
    /// A bearer token.
    Token(String),
}

impl Session {
    /// For the registry at `url`: ECR, Artifact Registry or ACR.
    pub async fn registry_login(&self, url: &Url) -> Result<RegistryLogin> {
        let host = host_of(url);
        let (username, password) = match (self.provider, Region::of_registry(host)) {
            (Provider::Aws, Some(region)) => (
                "AWS",
                self.tokens
                    .get(host.to_owned(), self.ecr_password(region))
                    .await,
            ),
            (Provider::Gcp, _) if gcp::is_registry(host) => {
                ("oauth2accesstoken", self.gcp_token().await)
            }
            (Provider::Azure, _) if host.ends_with(".azurecr.io") => (
                "00000000-0000-0000-0000-000000000000",
                self.tokens
                    .get(host.to_owned(), self.acr_password(host))
                    .await,
            ),
            _ => return Err(self.not_for(url, "registry")),
        };
        let password = self.named(password)?.value;
        Ok(RegistryLogin { username, password })
    }

    /// A bearer token for the git repository at `url`, in Azure DevOps.
    pub async fn git_token(&self, url: &Url) -> Result<String> {
        let host = host_of(url);
        if self.provider != Provider::Azure
            || !(host == "dev.azure.com" || host.ends_with(".visualstudio.com"))
        {
            return Err(self.not_for(url, "git server"));
        }
        Ok(self.named(self.azure_token(azure::DEVOPS).await)?.value)
    }

    /// For the buckets at `endpoint`. Only S3 has a `region`.
    pub async fn bucket_login(&self, endpoint: &Url, region: &str) -> Result<BucketLogin> {
        let host = host_of(endpoint);
        let token = match self.provider {
            Provider::Aws if is_s3(host, region) => {
                let keys = self
                    .named(async { self.aws_keys(Region::new(region)?).await }.await)?
                    .value;
                return Ok(BucketLogin::Keys {
                    id: keys.access_key_id,
                    secret: keys.secret_access_key,
                    token: keys.session_token,
                });
            }
            Provider::Gcp if host == "storage.googleapis.com" => self.gcp_token().await,
            Provider::Azure if host.ends_with(".blob.core.windows.net") => {
                self.azure_token(azure::STORAGE).await
            }
            _ => return Err(self.not_for(endpoint, "storage service")),
        };
        Ok(BucketLogin::Token(self.named(token)?.value))
    }

    /// Where the provider says that `cluster` is, and a token for it.
    pub async fn cluster_login(
        &self,
        cluster: &CloudCluster,
    ) -> Result<(ClusterAddress, Expiring<String>)> {
        let look_up = async {
            let address = match cluster.provider {
                Provider::Aws => self.eks_address(cluster).await,
                Provider::Gcp => self.gke_address(cluster).await,
                Provider::Azure => self.aks_address(cluster).await,
            };
            address.map(|it| Expiring::until(Timestamp::MAX, it))
        };
        let address = self
            .named(self.clusters.get(cluster.clone(), look_up).await)?
            .value;
        let token = match cluster.provider {
            Provider::Aws => {
                self.tokens
                    .get(cluster.to_string(), self.eks_token(cluster))
                    .await
            }
            Provider::Gcp => self.gcp_token().await,
            Provider::Azure => self.azure_token(azure::AKS).await,
        };
        Ok((address, self.named(token)?))
    }

    /// The data key of a file. The provider is asked once.
    pub async fn decrypt(&self, key: &EncryptedKey) -> Result<Vec<u8>> {
        let decrypt = async {
            let action = format!("decrypt with {key}");
            let plain = match (&key.0, self.provider) {
                (Entry::Kms(key), Provider::Aws) => self.aws_decrypt(key, action).await,
                (Entry::GcpKms(key), Provider::Gcp) => self.gcp_decrypt(key, action).await,
                (Entry::AzureKv(key), Provider::Azure) => self.azure_decrypt(key, action).await,
                _ => Err(Reason::IdentityNotAllowed
                    .because(format!("{key} is no key of {}", self.provider))),
            };
            plain.map(Expiring::forever)
        };
        Ok(self
            .named(self.data_keys.get(key.clone(), decrypt).await)?
            .value)
    }

    /// Puts the identity's name on a failure.
    fn named<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| {
            if error.reason() == Reason::AccessDenied {
                self.doubt();
            }
            error.during(self)
        })
    }

    fn not_for(&self, url: &Url, kind: &str) -> Error {
        let (origin, provider) = (url.origin().ascii_serialization(), self.provider);
        Reason::IdentityNotAllowed.because(format!(
            "{self} is not sent to {origin}, which is no {kind} of {provider}; use secretRef there"
        ))
    }
}

/// It is empty unless `url` is HTTPS on its usual port.
fn host_of(url: &Url) -> &str {
    let is_usual = url.scheme() == "https" && url.port().is_none();
    url.domain().filter(|_| is_usual).unwrap_or_default()
}

/// Anybody can have a host under `amazonaws.com`, but not under these names.
fn is_s3(host: &str, region: &str) -> bool {
    match host.trim_end_matches(".cn").split('.').collect::<Vec<_>>()[..] {
        ["s3", "amazonaws", "com"] => true,
        ["s3" | "s3-fips", named, "amazonaws", "com"]
        | ["s3" | "s3-fips", "dualstack", named, "amazonaws", "com"]
        | ["bucket", _, "s3", named, "vpce", "amazonaws", "com"] => named == region,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use futures::FutureExt;

    use super::*;

    /// Each refusal must come before anything is awaited, so nothing is sent.
    fn refusals(provider: Provider, url: &str) -> [Option<Reason>; 3] {
        let (session, url) = (
            Session::new(provider, None, Arc::default()),
            url.parse().unwrap(),
        );
        [
            session.registry_login(&url).now_or_never().unwrap().err(),
            session.git_token(&url).now_or_never().unwrap().err(),
            session
                .bucket_login(&url, "eu-west-1")
                .now_or_never()
                .unwrap()
                .err(),
        ]
        .map(|it| it.map(|error| error.reason()))
    }

    #[test]
    fn no_token_goes_to_a_host_that_only_resembles_the_providers() {
        for (provider, url) in [
            (
                Provider::Aws,
                "https://1.dkr.ecr.eu-west-1.amazonaws.com.example.com",
            ),
            (Provider::Aws, "http://1.dkr.ecr.eu-west-1.amazonaws.com"),
            (Provider::Aws, "https://1.dkr.ecr.s3.amazonaws.com"),
            (
                Provider::Aws,
                "https://s3.execute-api.eu-west-1.amazonaws.com",
            ),
            (Provider::Aws, "https://europe-docker.pkg.dev"),
            (Provider::Gcp, "https://notgcr.io"),
            (Provider::Gcp, "https://gcr.io:8443"),
            (Provider::Gcp, "https://dev.azure.com"),
            (Provider::Azure, "https://shop.azurecr.io.example.com"),
            (Provider::Azure, "https://dev.azure.com@example.com"),
            (Provider::Azure, "https://127.0.0.1"),
        ] {
            assert_eq!(
                refusals(provider, url),
                [Some(Reason::IdentityNotAllowed); 3],
                "{url}"
            );
        }
    }

    #[tokio::test]
    async fn a_file_cannot_send_a_token_elsewhere() {
        for (provider, entry) in [
            (
                Provider::Aws,
                r#"{"kms": {"arn": "arn:aws:kms:example.com/:1:key/k", "enc": ""}}"#,
            ),
            (
                Provider::Gcp,
                r#"{"gcp_kms": {"resource_id": "../v2/other?", "enc": ""}}"#,
            ),
            (
                Provider::Azure,
                r#"{"azure_kv": {"vault_url": "https://a.vault.azure.net.example.com", "name": "k", "version": "1", "enc": ""}}"#,
            ),
            (
                Provider::Azure,
                r#"{"azure_kv": {"vault_url": "https://a.vault.azure.net", "name": "../secrets", "version": "1", "enc": ""}}"#,
            ),
        ] {
            let (session, key) = (
                Session::new(provider, None, Arc::default()),
                serde_json::from_str(entry).unwrap(),
            );
            let error = session.decrypt(&key).now_or_never().unwrap().unwrap_err();
            assert_eq!(error.reason(), Reason::IdentityNotAllowed, "{entry}");
        }
    }
}
