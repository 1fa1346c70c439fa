//! Decides whether a server's certificate is trusted.
//!
//! `openssl req -x509` makes a certificate that calls itself an authority, and rustls refuses such
//! a one from a server. git, Helm and kubectl accept it when it is itself among the trusted, and so does
//! this verifier.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, Error, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use x509_cert::{
    Certificate, TbsCertificate,
    der::{
        Decode,
        oid::db::{rfc4519::COMMON_NAME, rfc5280::ID_KP_SERVER_AUTH},
    },
    ext::pkix::{ExtendedKeyUsage, SubjectAltName},
};

/// Trusts what another verifier does, and some certificates for themselves.
#[derive(Debug)]
pub struct ServerVerifier {
    /// The certificates that the user has named as authorities.
    pub trusted: Vec<CertificateDer<'static>>,
    /// Checks chains, those that end in one of them included.
    pub chains: Arc<dyn ServerCertVerifier>,
}

impl ServerCertVerifier for ServerVerifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let by_chain =
            self.chains
                .verify_server_cert(presented, intermediates, name, ocsp_response, now);
        if by_chain.is_err() && self.trusted.contains(presented) {
            return check_without_chain(presented, name, now)
                .map(|()| ServerCertVerified::assertion());
        }
        by_chain
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

/// A certificate that is trusted itself must still be in date, for a server, and for this one.
fn check_without_chain(
    presented: &CertificateDer<'_>,
    name: &ServerName<'_>,
    now: UnixTime,
) -> Result<(), Error> {
    let malformed = |_: x509_cert::der::Error| CertificateError::BadEncoding;
    let fields = Certificate::from_der(presented)
        .map_err(malformed)?
        .tbs_certificate;
    if now.as_secs() < fields.validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now.as_secs() > fields.validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired.into());
    }
    let purposes = fields.get::<ExtendedKeyUsage>().map_err(malformed)?;
    if purposes.is_some_and(|(_, purposes)| !purposes.0.contains(&ID_KP_SERVER_AUTH)) {
        return Err(CertificateError::InvalidPurpose.into());
    }
    // As in git, the common name counts only where there is no alternative name.
    if fields.filter::<SubjectAltName>().next().is_none() && has_common_name(&fields, name) {
        return Ok(());
    }
    verify_server_name(&ParsedCertificate::try_from(presented)?, name)
}

fn has_common_name(fields: &TbsCertificate, name: &ServerName<'_>) -> bool {
    let name = name.to_str();
    let mut attributes = fields.subject.0.iter().flat_map(|part| part.0.iter());
    attributes
        .any(|it| it.oid == COMMON_NAME && it.value.value().eq_ignore_ascii_case(name.as_bytes()))
}
