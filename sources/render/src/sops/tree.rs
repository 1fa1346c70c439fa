//! Encrypted YAML and JSON. One MAC spans all the documents of a file.

use serde_json::Value;

use super::{
    Keys,
    cipher::{Cipher, EncryptedValue, Metadata, bool_for_mac},
    refuse,
};
use crate::{
    Result, Secrets,
    yaml::{self, Dialect, Node, NodeValue, Scalar},
};

/// Decrypts a file's documents in place, if they are encrypted, and notes what was secret.
pub(crate) fn decrypt_documents(
    documents: &mut [Node],
    keys: &Keys,
    secrets: &mut Secrets,
) -> Result<()> {
    if keys.keeps_ciphertext {
        return Ok(());
    }
    let Some(metadata) = documents.iter().find_map(metadata) else {
        if documents.iter().any(has_encrypted_value) {
            return Err(refuse(
                "the file has values that SOPS encrypted, but no `sops` section",
            ));
        }
        return Ok(());
    };
    let mut decryptor = DocumentDecryptor {
        cipher: Cipher::new(metadata, keys)?,
        secrets,
    };
    for document in documents {
        if let Some(fields) = document.as_mapping_mut() {
            fields.shift_remove("sops");
        }
        decryptor.decrypt(document, "")?;
    }
    decryptor.cipher.verify()
}

pub(super) fn metadata(document: &Node) -> Option<Metadata> {
    let sops = document.get("sops")?;
    sops.get("mac")?.as_scalar()?;
    Some(Metadata(as_texts(sops)))
}

/// The MAC is bound to the time as it is written, so no scalar is interpreted.
fn as_texts(node: &Node) -> Value {
    match &node.content {
        NodeValue::Scalar(scalar) if scalar.clone().into_json().is_null() => Value::Null,
        NodeValue::Scalar(scalar) => scalar.text().into(),
        NodeValue::Sequence(items) => items.iter().map(as_texts).collect(),
        NodeValue::Mapping(entries) => entries
            .iter()
            .map(|(key, it)| (key.clone(), as_texts(it)))
            .collect(),
    }
}

fn encrypted(node: &Node) -> Option<EncryptedValue<'_>> {
    EncryptedValue::parse(node.as_str()?)
}

fn has_encrypted_value(node: &Node) -> bool {
    match &node.content {
        NodeValue::Scalar(_) => encrypted(node).is_some(),
        NodeValue::Sequence(items) => items.iter().any(has_encrypted_value),
        NodeValue::Mapping(entries) => entries.values().any(has_encrypted_value),
    }
}

struct DocumentDecryptor<'a> {
    cipher: Cipher,
    secrets: &'a mut Secrets,
}

impl DocumentDecryptor<'_> {
    fn decrypt(&mut self, node: &mut Node, path: &str) -> Result<()> {
        match &mut node.content {
            NodeValue::Mapping(entries) => {
                for (key, value) in entries.iter_mut() {
                    self.decrypt(value, &format!("{path}{key}:"))?;
                }
                yaml::expand_merge(entries).map_err(|error| refuse(error.to_string()))
            }
            NodeValue::Sequence(items) => {
                // SOPS writes a comment inside a list as an item.
                items.retain(|item| {
                    encrypted(item).is_none_or(|encrypted| encrypted.kind != "comment")
                });
                items
                    .iter_mut()
                    .try_for_each(|item| self.decrypt(item, path))
            }
            NodeValue::Scalar(scalar) => {
                match EncryptedValue::parse(scalar.text()) {
                    Some(encrypted) => *scalar = self.open(&encrypted, path)?,
                    None => self.cipher.add_unencrypted(&text_for_mac(scalar)),
                }
                Ok(())
            }
        }
    }

    fn open(&mut self, encrypted: &EncryptedValue, path: &str) -> Result<Scalar> {
        let plain = self.cipher.open(encrypted, path)?;
        let text = String::from_utf8_lossy(&plain);
        if matches!(encrypted.kind, "int" | "float" | "bool") {
            return Scalar::plain(text, Dialect::Kustomize)
                .map_err(|problem| refuse(problem.to_string()));
        }
        // SOPS encrypts these too by default, and every message about the object needs them.
        if !["apiVersion:", "kind:", "metadata:", "type:"]
            .iter()
            .any(|field| path.starts_with(field))
        {
            self.secrets.add(&text);
        }
        Ok(Scalar::string(text))
    }
}

/// A value as the MAC hashes it.
fn text_for_mac(scalar: &Scalar) -> String {
    match scalar.clone().into_json() {
        Value::Null => String::new(),
        Value::Bool(value) => bool_for_mac(value).to_owned(),
        Value::String(text) => text,
        // Rust prints a float without an exponent, as the format wants; JSON may use one.
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        integer => integer.to_string(),
    }
}
