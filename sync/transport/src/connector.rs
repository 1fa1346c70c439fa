//! Opens a stream to an API server: TCP, a proxy if there is one, and TLS.

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;
use http::Uri;
use hyper_rustls::{
    FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream,
    builderstates::WantsProtocols1,
};
use hyper_util::{
    client::{
        legacy::connect::{
            HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
        proxy::matcher::Matcher,
    },
    rt::TokioIo,
};
use kube::{Config, client::ConfigExt as _, config::AuthInfo};
use lockstep_trust::ServerVerifier;
use rustls::{
    ClientConfig, InconsistentKeys, RootCertStore,
    client::{Resumption, WebPkiServerVerifier},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject as _},
    sign::{CertifiedKey, SingleCertAndKey},
};
use tokio::net::TcpStream;
use tower::{BoxError, ServiceExt as _, util::BoxCloneSyncService};

use crate::credentials::ClientCertificate;

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Pings find a frozen server or a black hole, which a silent watch never would.
pub(crate) const PING: Duration = Duration::from_secs(15);
const SOCKS_PORT: u16 = 1080;

/// A stream to the server, which is encrypted if it leads through an `https://` proxy.
type Tunnelled = MaybeHttpsStream<TokioIo<TcpStream>>;
type Route = BoxCloneSyncService<Uri, Tunnelled, BoxError>;
pub(crate) type Connector = HttpsConnector<Route>;

/// Blocks: it may read the system's certificate authorities.
pub(crate) fn connector(
    config: &Config,
    certificate: Option<&ClientCertificate>,
) -> Result<Connector, BoxError> {
    let tls = tls_config(config, certificate)?;
    let route = route(config, &tls)?;
    Ok(with_tls(config, tls)?
        .enable_all_versions()
        .wrap_connector(route))
}

/// Boxed, because the compiler cannot prove a future `Send` that holds a `Connector` by its traits.
pub(crate) fn dial(
    connector: Connector,
    uri: Uri,
) -> BoxFuture<'static, Result<MaybeHttpsStream<Tunnelled>, BoxError>> {
    Box::pin(connector.oneshot(uri))
}

fn route(config: &Config, tls: &ClientConfig) -> Result<Route, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(PING));
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let Some(url) = &config.proxy_url else {
        return Ok(Route::new(
            tcp.map_response(MaybeHttpsStream::Http)
                .map_err(BoxError::from),
        ));
    };
    // The matcher takes the user and password out of the URL, and decodes them.
    let proxy = Matcher::builder().all(url.to_string()).build();
    let proxy = proxy
        .intercept(&config.cluster_url)
        .ok_or("its proxy is no URL")?;
    let url = proxy.uri();
    if matches!(url.scheme_str(), Some("http" | "https")) {
        let to_proxy = with_tls(config, tls.clone())?
            .enable_http1()
            .wrap_connector(tcp);
        let mut tunnel = Tunnel::new(url.clone(), to_proxy);
        if let Some(header) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(header.clone());
        }
        return Ok(Route::new(tunnel.map_err(BoxError::from)));
    }
    let (host, port) = (
        url.host().unwrap_or_default(),
        url.port_u16().unwrap_or(SOCKS_PORT),
    );
    let mut socks = SocksV5::new(format!("socks5://{host}:{port}").parse()?, tcp);
    if let Some((user, password)) = proxy.raw_auth() {
        socks = socks.with_auth(user.to_owned(), password.to_owned());
    }
    Ok(Route::new(
        socks
            .map_response(MaybeHttpsStream::Http)
            .map_err(BoxError::from),
    ))
}

fn with_tls(
    config: &Config,
    tls: ClientConfig,
) -> Result<HttpsConnectorBuilder<WantsProtocols1>, BoxError> {
    let builder = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http();
    Ok(match &config.tls_server_name {
        Some(name) => builder
            .with_server_name_resolver(FixedServerNameResolver::new(name.clone().try_into()?)),
        None => builder,
    })
}

fn tls_config(
    config: &Config,
    certificate: Option<&ClientCertificate>,
) -> Result<ClientConfig, BoxError> {
    // Given the user, kube would run its plugin, with no time limit.
    let mut anonymous = config.clone();
    anonymous.auth_info = AuthInfo::default();
    let mut tls = anonymous.rustls_client_config()?;
    // Connections last for days, and a cache of sessions would cost each cluster 16 KB.
    tls.resumption = Resumption::disabled();
    // A pod's authority is in a file, which kube reads again when it changes.
    if let (Some(authorities), None, false) = (
        &config.root_cert,
        &config.root_cert_file,
        config.accept_invalid_certs,
    ) {
        let verifier = verifier(authorities, &tls)?;
        tls.dangerous().set_certificate_verifier(Arc::new(verifier));
    }
    if let Some(certificate) = certificate {
        let key = certified_key(certificate, &tls)?;
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(key));
    }
    Ok(tls)
}

fn verifier(authorities: &[Vec<u8>], tls: &ClientConfig) -> Result<ServerVerifier, BoxError> {
    let trusted: Vec<_> = authorities
        .iter()
        .cloned()
        .map(CertificateDer::from)
        .collect();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let provider = Arc::clone(tls.crypto_provider());
    let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build()?;
    Ok(ServerVerifier { trusted, chains })
}

/// The PEM parser's errors are left out, as they can quote the key.
fn certified_key(
    certificate: &ClientCertificate,
    tls: &ClientConfig,
) -> Result<CertifiedKey, BoxError> {
    let chain = CertificateDer::pem_slice_iter(&certificate.chain).collect::<Result<Vec<_>, _>>();
    let chain = chain
        .ok()
        .filter(|chain| !chain.is_empty())
        .ok_or("its client certificate is not PEM")?;
    let key = PrivateKeyDer::from_pem_slice(&certificate.key)
        .map_err(|_| "its client key is not an unencrypted PEM key")?;
    let key = CertifiedKey::new(
        chain,
        tls.crypto_provider().key_provider.load_private_key(key)?,
    );
    // rustls cannot parse an X.509 v1 certificate, which the server accepts. So only a mismatch
    // that is certain counts.
    if key.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        return Err("its client key does not belong to its client certificate".into());
    }
    Ok(key)
}
