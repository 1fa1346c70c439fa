//! The ways to a cluster that need no kubeconfig. The address is looked up with each token, so a
//! cloud that is down is waited for as a cluster is, and a cluster that was made anew is found.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::BoxFuture;
use jiff::Timestamp;
use kube::config::Kubeconfig;
use lockstep_api::{CloudCluster, TrustingServer};
use lockstep_identity::{
    self as identity, Account, ClusterAddress, Expiring, Identities, Identity, Reason,
};
use lockstep_model::causes;
use lockstep_transport::{ClientEnvironment, Login, LoginSource, TransportError, client_config};
use serde_json::json;

/// A cluster, and the namespace whose ServiceAccount logs in to it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum IssuedAccess {
    Cloud(String, CloudCluster),
    Server(String, TrustingServer),
}

pub(crate) struct IssuedLogins {
    pub(crate) access: IssuedAccess,
    pub(crate) identities: Identities,
}

impl IssuedLogins {
    async fn issue(
        &self,
        was_refused: bool,
    ) -> identity::Result<(ClusterAddress, Expiring<String>)> {
        match self.access.clone() {
            IssuedAccess::Cloud(namespace, CloudCluster { name, identity }) => {
                let cluster: identity::CloudCluster = name.parse()?;
                let session = self.identities.session(&Identity {
                    provider: cluster.provider(),
                    namespace,
                    service_account: identity.service_account_name.map(String::from),
                })?;
                if was_refused {
                    session.doubt();
                }
                session.cluster_login(&cluster).await
            }
            IssuedAccess::Server(namespace, server) => {
                let url = server.address.parse();
                let url =
                    url.map_err(|_| Reason::IdentityInvalid.because("server.address is no URL"))?;
                let account = Account {
                    namespace,
                    name: server.service_account_name.into(),
                };
                let token = self
                    .identities
                    .cluster_token(&account, &url, was_refused)
                    .await?;
                let address = ClusterAddress {
                    server: url.into(),
                    authority: server
                        .certificate_authority
                        .map(|it| BASE64_STANDARD.encode(it)),
                };
                Ok((address, token))
            }
        }
    }
}

impl LoginSource for IssuedLogins {
    fn login(&self, was_refused: bool) -> BoxFuture<'_, Result<Login, TransportError>> {
        Box::pin(async move {
            let (address, token) =
                self.issue(was_refused)
                    .await
                    .map_err(|error| match error.reason() {
                        Reason::ProviderUnavailable => {
                            TransportError::Unreachable(error.to_string())
                        }
                        _ => TransportError::Login(error.to_string()),
                    })?;
            let mut config = config_of(&address)
                .map_err(|why| TransportError::Login(format!("use {self}: {why}")))?;
            config.auth_info.token = Some(token.value.into());
            Ok(Login {
                config,
                lifetime: token
                    .renew_at
                    .duration_since(Timestamp::now())
                    .try_into()
                    .unwrap_or_default(),
            })
        })
    }
}

/// By way of a kubeconfig, so that proxies and authorities count as they do there.
fn config_of(
    ClusterAddress { server, authority }: &ClusterAddress,
) -> Result<kube::Config, String> {
    let kubeconfig = json!({
        "clusters": [{"name": "it", "cluster": {"server": server, "certificate-authority-data": authority}}],
        "contexts": [{"name": "it", "context": {"cluster": "it"}}],
    });
    let kubeconfig: Kubeconfig = serde_json::from_value(kubeconfig).map_err(|it| it.to_string())?;
    client_config(&kubeconfig, Some("it"), &ClientEnvironment::unattended())
        .map_err(|it| causes::chain(&it))
}

impl fmt::Display for IssuedLogins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.access {
            IssuedAccess::Cloud(_, cluster) => f.write_str(&cluster.name),
            // As a kubeconfig's address prints, so that two ways to one cluster are seen to be that.
            IssuedAccess::Server(_, server) => {
                write!(f, "{}/", server.address.trim_end_matches('/'))
            }
        }
    }
}
