//! One file's values: each is bound to its path, and a MAC covers all of them in their order.

use aes_gcm::{
    AesGcm, KeyInit,
    aead::{Aead, Payload, consts::U32},
    aes::Aes256,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use sha2::{Digest, Sha256, Sha512};

use super::{Keys, key_groups::data_key, refuse};
use crate::Result;

/// What SOPS keeps beside the values, in whichever format. Every scalar in it is a string.
pub(super) struct Metadata(pub(super) Value);

impl Metadata {
    fn text(&self, name: &str) -> &str {
        self.0[name].as_str().unwrap_or_default()
    }

    fn mac_only_encrypted(&self) -> bool {
        self.text("mac_only_encrypted") == "true"
    }
}

/// A value of the form `ENC[AES256_GCM,data:…,iv:…,tag:…,type:…]`.
pub(super) struct EncryptedValue<'a> {
    data: &'a str,
    iv: &'a str,
    tag: &'a str,
    /// `str`, `int`, `float`, `bool`, `bytes`, `time` or `comment`.
    pub(super) kind: &'a str,
}

impl<'a> EncryptedValue<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let rest = text
            .strip_prefix("ENC[AES256_GCM,data:")?
            .strip_suffix(']')?;
        let (data, rest) = rest.split_once(",iv:")?;
        let (iv, rest) = rest.split_once(",tag:")?;
        let (tag, kind) = rest.split_once(",type:")?;
        Some(Self {
            data,
            iv,
            tag,
            kind,
        })
    }
}

/// Decrypts the values of one file. Nothing may be used before [`Self::verify`] has passed.
pub(super) struct Cipher {
    aes: AesGcm<Aes256, U32>,
    mac: Sha512,
    metadata: Metadata,
}

impl Cipher {
    pub(super) fn new(metadata: Metadata, keys: &Keys) -> Result<Self> {
        let key = data_key(&metadata.0, keys)?;
        let mut mac = Sha512::new();
        if metadata.mac_only_encrypted() {
            // The format starts such a MAC with this, so that it cannot pass for a full one.
            mac.update(Sha256::digest("sops"));
        }
        Ok(Self {
            aes: AesGcm::new(&key.into()),
            mac,
            metadata,
        })
    }

    /// The next value, which is at `path`: its keys, each followed by a colon.
    pub(super) fn open(&mut self, encrypted: &EncryptedValue, path: &str) -> Result<Vec<u8>> {
        let plain = self.decrypt(encrypted, path).ok_or_else(|| {
            let field = path.trim_end_matches(':').replace(':', ".");
            refuse(format!(
                "{field} cannot be decrypted: it was moved or changed without sops"
            ))
        })?;
        match encrypted.kind {
            "bool" => self
                .mac
                .update(bool_for_mac(plain.eq_ignore_ascii_case(b"true"))),
            _ => self.mac.update(&plain),
        }
        Ok(plain)
    }

    /// The next value, which was left unencrypted.
    pub(super) fn add_unencrypted(&mut self, value: &str) {
        if !self.metadata.mac_only_encrypted() {
            self.mac.update(value);
        }
    }

    pub(super) fn verify(self) -> Result<()> {
        let stored = EncryptedValue::parse(self.metadata.text("mac"))
            .and_then(|encrypted| self.decrypt(&encrypted, self.metadata.text("lastmodified")));
        if stored == Some(hex::encode_upper(self.mac.finalize()).into_bytes()) {
            Ok(())
        } else {
            Err(refuse(
                "the SOPS MAC does not match: the file was changed without sops",
            ))
        }
    }

    fn decrypt(&self, encrypted: &EncryptedValue, bound_to: &str) -> Option<Vec<u8>> {
        let [data, iv, tag] = [encrypted.data, encrypted.iv, encrypted.tag]
            .map(|part| BASE64_STANDARD.decode(part).ok());
        let nonce: [u8; 32] = iv?.try_into().ok()?;
        let payload = Payload {
            msg: &[data?, tag?].concat(),
            aad: bound_to.as_bytes(),
        };
        self.aes.decrypt(&nonce.into(), payload).ok()
    }
}

/// A boolean as the MAC hashes it.
pub(super) fn bool_for_mac(value: bool) -> &'static str {
    if value { "True" } else { "False" }
}
