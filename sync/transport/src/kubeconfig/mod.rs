//! Reads one context of a kubeconfig by kubectl's rules.
//!
//! kube's own loader differs from them on empty fields, proxies and terminals.

mod proxy;

use std::{
    env,
    io::{self, IsTerminal as _},
};

use http::Uri;
use kube::{
    Config,
    config::{
        AuthInfo, AuthProviderConfig, Cluster, Context, ExecAuthCluster, ExecConfig,
        ExecInteractiveMode, Kubeconfig, KubeconfigError,
    },
};
use rustls::pki_types::{CertificateDer, pem::PemObject as _};
use secrecy::ExposeSecret as _;

/// What a kubeconfig's meaning depends on, apart from its text and the files that it names.
#[derive(Clone, Default)]
#[expect(
    missing_debug_implementations,
    reason = "a proxy's URL can hold a password"
)]
pub struct ClientEnvironment {
    /// The proxy for `https://` servers that have no `proxy-url`. Empty for none.
    pub https_proxy: String,
    /// The same for `http://` servers.
    pub http_proxy: String,
    /// The servers that those two do not apply to, separated by commas.
    pub no_proxy: String,
    /// Whether a person is there to answer a credential plugin.
    pub interactive: bool,
}

impl ClientEnvironment {
    /// This process's proxy variables, and its terminal if it has one.
    pub fn interactive() -> Self {
        Self {
            interactive: io::stdin().is_terminal() && io::stderr().is_terminal(),
            ..Self::unattended()
        }
    }

    /// This process's proxy variables, and no terminal.
    pub fn unattended() -> Self {
        let variable = |name: &str| {
            let set = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
            set(name)
                .or_else(|| set(&name.to_lowercase()))
                .unwrap_or_default()
        };
        Self {
            https_proxy: variable("HTTPS_PROXY"),
            http_proxy: variable("HTTP_PROXY"),
            no_proxy: variable("NO_PROXY"),
            interactive: false,
        }
    }
}

/// A kubeconfig that gives no way to a cluster. Its text quotes no credential.
#[derive(Debug, thiserror::Error)]
pub enum InvalidKubeconfig {
    /// No context was asked for, and none is current.
    #[error("it has no current context")]
    NoCurrentContext,
    /// The context does not exist.
    #[error("it has no context {0:?}")]
    NoContext(String),
    /// The context's cluster does not exist.
    #[error("it has no cluster {0:?}")]
    NoCluster(String),
    /// The cluster's address is missing or malformed.
    #[error("its server is no http:// or https:// URL")]
    Server,
    /// The proxy that this field or variable gives is malformed.
    #[error("{0} is no http://, https:// or socks5:// URL")]
    Proxy(&'static str),
    /// The certificate authority cannot be read.
    #[error(transparent)]
    UnreadableAuthority(Box<KubeconfigError>),
    /// The certificate authority is no certificate.
    #[error("its certificate authority holds no PEM certificate")]
    MalformedAuthority,
    /// The credential plugin cannot work without a person.
    #[error("its credential plugin has interactiveMode: Always, and there is no terminal")]
    NeedsTerminal,
    /// The user has an auth provider that kubectl has dropped too.
    #[error("its auth-provider {0} is not supported; use an exec plugin")]
    AuthProvider(String),
    /// The user has never signed in.
    #[error("its auth-provider oidc has no id-token")]
    NoIdToken,
}

/// Fails where [`client_config`] would for the user of `context`, and reads no file.
pub fn check_user(
    kubeconfig: &Kubeconfig,
    context: Option<&str>,
    environment: &ClientEnvironment,
) -> Result<(), InvalidKubeconfig> {
    user_of(kubeconfig, context_of(kubeconfig, context)?, environment).map(drop)
}

/// The address and credentials of `context`, or of the current one. Paths in `kubeconfig` must have
/// been joined to its folder. Blocks: it may read the certificate authority's file.
pub fn client_config(
    kubeconfig: &Kubeconfig,
    context: Option<&str>,
    environment: &ClientEnvironment,
) -> Result<Config, InvalidKubeconfig> {
    let context = context_of(kubeconfig, context)?;
    let cluster = kubeconfig
        .clusters
        .iter()
        .find(|it| it.name == context.cluster);
    let cluster = cluster
        .and_then(|it| it.cluster.clone())
        .ok_or_else(|| InvalidKubeconfig::NoCluster(context.cluster.clone()))?;
    let mut user = user_of(kubeconfig, context, environment)?;

    // This form has the authority loaded, whether from its file or from its data.
    let cluster = ExecAuthCluster::try_from(&tidy_cluster(cluster))
        .map_err(|error| InvalidKubeconfig::UnreadableAuthority(Box::new(error)))?;
    let server = cluster
        .server
        .as_ref()
        .and_then(|url| url.parse::<Uri>().ok());
    let server = server
        .filter(|url| matches!(url.scheme_str(), Some("http" | "https")))
        .ok_or(InvalidKubeconfig::Server)?;
    if let Some(plugin) = &mut user.exec {
        plugin.cluster = plugin.provide_cluster_info.then(|| cluster.clone());
    }

    let mut config = Config::new(server);
    config.proxy_url = proxy::choose(
        &config.cluster_url,
        cluster.proxy_url.as_deref(),
        environment,
    )?;
    config.root_cert = cluster
        .certificate_authority_data
        .as_deref()
        .map(certificates)
        .transpose()?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.tls_server_name = cluster.tls_server_name;
    config.auth_info = user;
    if let Some(namespace) = text(context.namespace.clone()) {
        config.default_namespace = namespace;
    }
    Ok(config)
}

fn context_of<'a>(
    kubeconfig: &'a Kubeconfig,
    name: Option<&str>,
) -> Result<&'a Context, InvalidKubeconfig> {
    let name = name
        .or(kubeconfig.current_context.as_deref())
        .filter(|name| !name.is_empty())
        .ok_or(InvalidKubeconfig::NoCurrentContext)?;
    let context = kubeconfig.contexts.iter().find(|it| it.name == name);
    context
        .and_then(|it| it.context.as_ref())
        .ok_or_else(|| InvalidKubeconfig::NoContext(name.to_owned()))
}

fn user_of(
    kubeconfig: &Kubeconfig,
    context: &Context,
    environment: &ClientEnvironment,
) -> Result<AuthInfo, InvalidKubeconfig> {
    let mut users = kubeconfig.auth_infos.iter();
    let user = users.find(|it| Some(&it.name) == context.user.as_ref());
    let mut user = tidy_user(user.and_then(|it| it.auth_info.clone()).unwrap_or_default());
    if let Some(provider) = user.auth_provider.take()
        && user.token.is_none()
        && user.token_file.is_none()
        && user.username.is_none()
    {
        user.token = Some(id_token(provider)?.into());
    }
    if let Some(plugin) = &mut user.exec {
        plugin.interactive_mode = Some(interactive_mode(plugin, environment)?);
    }
    Ok(user)
}

/// kubectl has dropped every provider but `oidc`.
fn id_token(mut provider: AuthProviderConfig) -> Result<String, InvalidKubeconfig> {
    if provider.name != "oidc" {
        return Err(InvalidKubeconfig::AuthProvider(provider.name));
    }
    let token = provider.config.remove("id-token");
    token.ok_or(InvalidKubeconfig::NoIdToken)
}

/// Settles `IfAvailable`, so that whoever runs the plugin need not look for a terminal.
fn interactive_mode(
    plugin: &ExecConfig,
    environment: &ClientEnvironment,
) -> Result<ExecInteractiveMode, InvalidKubeconfig> {
    match (&plugin.interactive_mode, environment.interactive) {
        (Some(ExecInteractiveMode::Always), false) => Err(InvalidKubeconfig::NeedsTerminal),
        (Some(ExecInteractiveMode::Never), _) | (_, false) => Ok(ExecInteractiveMode::Never),
        (_, true) => Ok(ExecInteractiveMode::Always),
    }
}

fn certificates(pem: &[u8]) -> Result<Vec<Vec<u8>>, InvalidKubeconfig> {
    let all = CertificateDer::pem_slice_iter(pem).map(|it| it.map(|der| der.to_vec()));
    all.collect::<Result<Vec<_>, _>>()
        .ok()
        .filter(|all| !all.is_empty())
        .ok_or(InvalidKubeconfig::MalformedAuthority)
}

fn tidy_cluster(cluster: Cluster) -> Cluster {
    Cluster {
        certificate_authority: file(cluster.certificate_authority),
        certificate_authority_data: cluster
            .certificate_authority_data
            .as_deref()
            .and_then(base64),
        proxy_url: text(cluster.proxy_url),
        tls_server_name: text(cluster.tls_server_name),
        ..cluster
    }
}

fn tidy_user(user: AuthInfo) -> AuthInfo {
    let key = user
        .client_key_data
        .and_then(|key| base64(key.expose_secret()));
    AuthInfo {
        username: text(user.username),
        token: user.token.filter(|token| !token.expose_secret().is_empty()),
        token_file: file(user.token_file),
        client_certificate: file(user.client_certificate),
        client_certificate_data: user.client_certificate_data.as_deref().and_then(base64),
        client_key: file(user.client_key),
        client_key_data: key.map(Into::into),
        impersonate: text(user.impersonate),
        impersonate_uid: text(user.impersonate_uid),
        ..user
    }
}

/// To kubectl, an empty field is one that is left out.
fn text(field: Option<String>) -> Option<String> {
    field.filter(|text| !text.is_empty())
}

/// An empty path that was joined to the kubeconfig's folder ends in a slash.
fn file(field: Option<String>) -> Option<String> {
    text(field).filter(|path| !path.ends_with('/'))
}

/// `base64` wraps its lines, and kubectl skips the breaks.
fn base64(field: &str) -> Option<String> {
    text(Some(field.replace(['\r', '\n'], "")))
}
