//! The flags of the listener.

use std::{
    io,
    path::{self, Path, PathBuf},
};

use lockstep_sign_in::{OidcArgs, SessionKey, SignIn};
use lockstep_specs::SpecLocation;
use lockstep_status::explain::FolderDaemon;
use parking_lot::Mutex;
use url::Url;

use super::{
    address::parse_url,
    rights::{GroupArgs, Rights},
    server::{BindError, Server, listen},
    site::Backend,
    tls::TlsFiles,
    token::TokenFile,
};

/// The flags of the listener.
#[derive(Debug, Clone, clap::Args)]
pub struct ServeArgs {
    /// Where to serve the dashboard, the status API, metrics and probes
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,

    /// Also serve metrics and probes here, over plain HTTP and to anyone
    #[arg(long, value_name = "ADDR")]
    metrics_listen: Option<String>,

    /// Serve TLS with the certificate in this file, and the chain after it
    #[arg(long, value_name = "FILE", requires = "tls_key_file")]
    tls_cert_file: Option<PathBuf>,

    /// The file with that certificate's key
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    tls_key_file: Option<PathBuf>,

    /// The address at which people open the dashboard, which may have a path; links lead there
    #[arg(long, value_name = "URL", value_parser = parse_url)]
    pub dashboard_url: Option<Url>,

    /// Put the dashboard and the status API behind the token in this file
    #[arg(long, value_name = "FILE")]
    api_token_file: Option<PathBuf>,

    /// A public host name under which they answer without a token; may be repeated
    #[arg(long, value_name = "NAME")]
    allowed_host: Vec<String>,

    #[command(flatten)]
    oidc: OidcArgs,

    #[command(flatten)]
    groups: GroupArgs,
}

impl ServeArgs {
    /// Takes the addresses and checks the files, so that a bad flag stops the daemon at its start.
    pub async fn bind(&self, backend: Backend, key: SessionKey) -> Result<Server, BindError> {
        let mut server = Server::bind(
            &self.listen,
            self.api_token_file.clone().map(TokenFile::new),
        )
        .await?;
        if let Some(address) = &self.metrics_listen {
            server.metrics_listener = Some(listen(address).await?);
        }
        if let Some((certificate, key)) = self.tls_cert_file.clone().zip(self.tls_key_file.clone())
        {
            server.tls = Some(TlsFiles { certificate, key }.acceptor()?);
        }
        let (url, is_on_hub) = (
            self.dashboard_url.as_ref(),
            matches!(backend.location, SpecLocation::Hub(_)),
        );
        let sign_in = SignIn::new(&self.oidc, url, is_on_hub, key).await?;
        match &backend.location {
            SpecLocation::Hub(hub) => {
                server.site.guard.hub = Some(hub.clone());
                server.site.rights = Rights::Hub(hub.clone().into(), Mutex::default());
            }
            SpecLocation::Folder(_) if sign_in.is_some() && self.groups.is_empty() => {
                return Err(BindError::NoGroups);
            }
            SpecLocation::Folder(config) => {
                server.site.daemon = Some(
                    self.folder_daemon(config, &server)
                        .map_err(BindError::Path)?,
                );
                server.site.rights = Rights::Groups(self.groups.clone());
            }
        }
        let site = &mut server.site;
        let own_host = url.and_then(Url::host_str).map(str::to_owned);
        site.allowed_hosts = self.allowed_host.iter().cloned().chain(own_host).collect();
        site.root = url
            .map(|it| it.path().trim_end_matches('/').to_owned())
            .unwrap_or_default();
        site.origin = url.map(|it| it.origin().ascii_serialization());
        (site.guard.sign_in, site.backend) = (sign_in, Some(backend));
        Ok(server)
    }

    /// How the commands that the dashboard offers name `server` and the folder `config`.
    fn folder_daemon(&self, config: &Path, server: &Server) -> io::Result<FolderDaemon> {
        let absolute = |path| path::absolute(path).map(|it| it.display().to_string());
        let address = match server.address() {
            any if any.ip().is_unspecified() => format!("localhost:{}", any.port()),
            address => address.to_string(),
        };
        Ok(FolderDaemon {
            config: absolute(config)?,
            server: match (&server.tls, &self.dashboard_url) {
                (None, _) => address,
                (Some(_), None) => format!("https://{address}"),
                (Some(_), Some(certified)) => certified.to_string(),
            },
            token_file: self.api_token_file.as_deref().map(absolute).transpose()?,
        })
    }
}
