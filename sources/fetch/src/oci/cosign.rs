//! Finds a cosign signature of a manifest, in any of the forms that cosign stores.

use std::io::Read;

use serde_json::Value;
use sigstore_verify::types::{DsseEnvelope, Sha256Hash, SignatureBytes};

use super::{
    manifest::{Descriptor, MAX_DOCUMENT_BYTES},
    registry::{Registry, absent_as_none},
};
use crate::{Digest, Error, Reason, Result, TrustedKeys, signature::keyless::bundle_of};

const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
const SIGNATURE_ARTIFACT: &str = "application/vnd.dev.cosign.artifact.sig.v1+json";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const CERTIFICATE_ANNOTATION: &str = "dev.sigstore.cosign/certificate";
const RECEIPT_ANNOTATION: &str = "dev.sigstore.cosign/bundle";
/// Tells a signature from an attestation, which the same key may have made.
const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const MAX_SIGNATURES: usize = 100;

pub(super) fn verify(registry: &mut Registry, digest: Digest, keys: &TrustedKeys) -> Result<()> {
    let mut problem = "is not signed".to_owned();
    for find in [in_referrers, under_tag] {
        for layer in find(registry, digest)?
            .iter()
            .filter(|layer| layer.size <= MAX_DOCUMENT_BYTES)
            .take(MAX_SIGNATURES)
        {
            let mut content = Vec::new();
            registry
                .blob(layer)?
                .read_to_end(&mut content)
                .map_err(Error::local("read a signature"))?;
            let signed = match layer.annotations.get(SIGNATURE_ANNOTATION) {
                Some(signature) => of_payload(&content, signature, layer, keys),
                None => of_bundle(&content, keys),
            };
            problem = match signed {
                Some((subject, Ok(()))) if subject == digest => return Ok(()),
                Some((_, Err(why))) => {
                    format!("has a signature, but not a valid one by a trusted identity: {why}")
                }
                _ => "has a signature, but not a valid one by a trusted key".to_owned(),
            };
        }
    }
    Err(Reason::VerificationFailed.because(format!("{digest} {problem}")))
}

/// Since version 3, cosign attaches a Sigstore bundle as a referrer. With
/// `--registry-referrers-mode=oci-1-1`, it attaches the older kind of signature in the same way.
fn in_referrers(registry: &mut Registry, digest: Digest) -> Result<Vec<Descriptor>> {
    // Registries take the type from the wrong field of a manifest, and then report it as empty.
    let may_be_signature = |referrer: &&Descriptor| {
        referrer.artifact_type.as_ref().is_none_or(|kind| {
            kind.starts_with(BUNDLE) || kind == SIGNATURE_ARTIFACT || kind.contains("oci.empty")
        })
    };
    let mut layers = Vec::new();
    for referrer in registry
        .referrers(digest)?
        .iter()
        .filter(may_be_signature)
        .take(MAX_SIGNATURES)
    {
        let manifest = absent_as_none(registry.manifest(referrer.digest))?;
        layers.extend(
            manifest
                .and_then(|it| it.layers)
                .into_iter()
                .flatten()
                .filter(|it| {
                    it.media_type.starts_with(BUNDLE)
                        || it.annotations.contains_key(SIGNATURE_ANNOTATION)
                }),
        );
    }
    Ok(layers)
}

/// Otherwise the older kind is under a tag named after the digest.
fn under_tag(registry: &mut Registry, digest: Digest) -> Result<Vec<Descriptor>> {
    let manifest = absent_as_none(registry.manifest_by_tag(&format!("{}.sig", digest.as_tag())))?;
    Ok(manifest.and_then(|it| it.layers).unwrap_or_default())
}

/// The digest that a signature is about, and whether it is trusted or why a keyless one is not.
type Signed = Option<(Digest, Result<(), String>)>;

fn of_bundle(bundle: &[u8], keys: &TrustedKeys) -> Signed {
    let bundle: Value = serde_json::from_slice(bundle).ok()?;
    let envelope: DsseEnvelope =
        serde_json::from_value(bundle.get("dsseEnvelope")?.clone()).ok()?;
    let statement: Value = serde_json::from_slice(envelope.payload.as_bytes()).ok()?;
    (statement["predicateType"] == SIGNATURE_PREDICATE).then_some(())?;
    let subject = statement["subject"][0]["digest"]["sha256"].as_str()?;
    let subject: Digest = format!("sha256:{subject}").parse().ok()?;
    if keys.cosign_signed(&envelope.pae(), &envelope.signature.sig) {
        return Some((subject, Ok(())));
    }
    Some((
        subject,
        keys.signer_made(Sha256Hash::from(subject.0).into(), &bundle)?,
    ))
}

fn of_payload(payload: &[u8], signature: &str, layer: &Descriptor, keys: &TrustedKeys) -> Signed {
    let claims: Value = serde_json::from_slice(payload).ok()?;
    let subject = claims["critical"]["image"]["docker-manifest-digest"]
        .as_str()?
        .parse()
        .ok()?;
    if keys.cosign_signed(payload, &SignatureBytes::from_base64(signature).ok()?) {
        return Some((subject, Ok(())));
    }
    let [certificate, receipt] =
        [CERTIFICATE_ANNOTATION, RECEIPT_ANNOTATION].map(|it| layer.annotations.get(it));
    let bundle = bundle_of(&Digest::of(payload).0, signature, certificate?, receipt?)?;
    Some((subject, keys.signer_made(payload.into(), &bundle)?))
}
