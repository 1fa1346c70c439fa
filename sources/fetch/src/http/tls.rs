//! The TLS settings of a client: whom it trusts, and its own certificate.

use std::sync::Arc;

use lockstep_trust::ServerVerifier;
use rustls::{
    ClientConfig,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use rustls_platform_verifier::Verifier;

use crate::{Credentials, Error, Reason, Result};

// The PEM parser's own errors are left out, as they may quote the value.
const BAD_AUTHORITIES: &str = "ca.crt holds no PEM certificate";
const BAD_IDENTITY: &str = "tls.crt and tls.key are not a PEM certificate and its key";

pub(super) fn client_config(credentials: &Credentials) -> Result<ClientConfig> {
    let invalid = |message: &str| Reason::InvalidCredentials.because(message);
    let trusted = match credentials.get("ca.crt") {
        Some(pem) => certificates(pem).ok_or_else(|| invalid(BAD_AUTHORITIES))?,
        None => Vec::new(),
    };
    let provider = Arc::new(aws_lc_rs::default_provider());
    let chains = if trusted.is_empty() {
        Verifier::new(Arc::clone(&provider))
    } else {
        Verifier::new_with_extra_roots(trusted.clone(), Arc::clone(&provider))
    };
    let chains = Arc::new(chains.map_err(|error| unusable(&error))?);
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| unusable(&error))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(ServerVerifier { trusted, chains }));
    let mut config = match credentials.get("tls.crt").zip(credentials.get("tls.key")) {
        Some((certificate, key)) => {
            let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).ok();
            let (chain, key) = certificates(certificate)
                .zip(key)
                .ok_or_else(|| invalid(BAD_IDENTITY))?;
            builder
                .with_client_auth_cert(chain, key)
                .map_err(|error| unusable(&error))?
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
}

/// Nothing, unless there is at least one and all are well formed.
fn certificates(pem: &str) -> Option<Vec<CertificateDer<'static>>> {
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    parsed.ok().filter(|all| !all.is_empty())
}

fn unusable(error: &rustls::Error) -> Error {
    Reason::InvalidCredentials
        .caused_by(error)
        .during("set up TLS")
}
