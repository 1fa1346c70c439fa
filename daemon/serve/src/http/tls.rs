//! The listener's certificate.

use std::{error::Error, path::PathBuf, sync::Arc};

use lockstep_model::causes;
use parking_lot::Mutex;
use rustls::{
    ServerConfig,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject as _},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio_rustls::TlsAcceptor;

/// The files hold no certificate with its key.
#[derive(Debug, thiserror::Error)]
#[error("use the certificate {} with the key {}", .0.certificate.display(), .0.key.display())]
pub struct TlsError(TlsFiles, #[source] Box<dyn Error + Send + Sync>);

#[derive(Debug, Clone)]
pub(super) struct TlsFiles {
    pub(super) certificate: PathBuf,
    pub(super) key: PathBuf,
}

/// Reads the files for each connection, so a renewed certificate needs no restart. While they are being
/// replaced, the last good pair serves.
#[derive(Debug)]
struct Renewing(TlsFiles, Mutex<Arc<CertifiedKey>>);

impl TlsFiles {
    pub(super) fn acceptor(self) -> Result<TlsAcceptor, TlsError> {
        let first = Mutex::new(self.read()?);
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions();
        let config = config
            .expect("the provider supports TLS")
            .with_no_client_auth();
        Ok(Arc::new(config.with_cert_resolver(Arc::new(Renewing(self, first)))).into())
    }

    fn read(&self) -> Result<Arc<CertifiedKey>, TlsError> {
        let read = || -> Result<_, Box<dyn Error + Send + Sync>> {
            let chain =
                CertificateDer::pem_file_iter(&self.certificate)?.collect::<Result<_, _>>()?;
            let key = PrivateKeyDer::from_pem_file(&self.key)?;
            Ok(CertifiedKey::from_der(chain, key, &aws_lc_rs::default_provider())?.into())
        };
        read().map_err(|cause| TlsError(self.clone(), cause))
    }
}

impl ResolvesServerCert for Renewing {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        match self.0.read() {
            Ok(pair) => *self.1.lock() = pair,
            Err(error) => tracing::warn!(
                error = causes::chain(&error),
                "serving the last certificate"
            ),
        }
        Some(self.1.lock().clone())
    }
}
