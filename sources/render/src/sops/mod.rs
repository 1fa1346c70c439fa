//! Files that SOPS has encrypted, decrypted in memory.

mod cipher;
mod flat;
mod key_groups;
mod keys;
pub(crate) mod shamir;
mod tree;

use std::path::Path;

use bytes::Bytes;
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};

use self::cipher::{Cipher, EncryptedValue};
pub use self::keys::{KeyService, Keys};
pub(crate) use self::tree::decrypt_documents;
use crate::{
    Error, Reason, Result, Secrets,
    budget::Budget,
    yaml::{self, Dialect, Node, Reader},
};

/// Whether a file has anything that looks like an encrypted value. SOPS always encrypts its MAC.
pub(crate) fn may_be_encrypted(content: &[u8]) -> bool {
    yaml::decode(content).is_ok_and(|text| text.contains("ENC["))
}

/// The content of a file in any of SOPS's formats, such as a generator's input. A file that is not
/// encrypted comes back as it is. Of an encrypted one the values come back, without comments.
pub fn decrypt_file(
    name: &str,
    content: Bytes,
    keys: &Keys,
    secrets: &mut Secrets,
) -> Result<Bytes> {
    decrypt_file_within(name, content, keys, secrets, &Budget::default())
}

pub(crate) fn decrypt_file_within(
    name: &str,
    content: Bytes,
    keys: &Keys,
    secrets: &mut Secrets,
    budget: &Budget,
) -> Result<Bytes> {
    let text = yaml::decode(&content).unwrap_or_default();
    let is_mac = |line: &str| line.contains("mac") && line.contains("ENC[AES256_GCM,data:");
    if keys.keeps_ciphertext || !text.contains("sops") || !text.lines().any(is_mac) {
        return Ok(content);
    }
    if flat::is_dotenv(&text) {
        return flat::decrypt_dotenv(&text, keys, secrets).map(Bytes::from);
    }
    if flat::is_ini(&text) {
        return flat::decrypt_ini(&text, keys, secrets).map(Bytes::from);
    }
    let mut documents = Reader::new(Dialect::Kustomize, budget)
        .read_all(&content)
        .map_err(|error| refuse(error.to_string()))?;
    let is_json = text.starts_with('{');
    let named_json = Path::new(name)
        .extension()
        .is_some_and(|extension| extension == "json");
    if is_json
        && !named_json
        && let Some(plain) = decrypt_binary(&documents, keys)
    {
        return plain.inspect(|plain| secrets.add(&String::from_utf8_lossy(plain)));
    }
    decrypt_documents(&mut documents, keys, secrets)?;
    let print = if is_json { print_json } else { yaml::to_string };
    Ok(documents
        .iter()
        .map(print)
        .collect::<Vec<_>>()
        .join("---\n")
        .into())
}

/// SOPS wraps a file of any other format in JSON, under the one key `data`.
fn decrypt_binary(documents: &[Node], keys: &Keys) -> Option<Result<Bytes>> {
    let wrapper = documents
        .first()
        .filter(|first| first.as_mapping().is_some_and(|fields| fields.len() == 2))?;
    let data = wrapper.get("data")?.as_str()?;
    Some(
        Cipher::new(tree::metadata(wrapper)?, keys).and_then(|mut cipher| {
            let plain = EncryptedValue::parse(data)
                .map(|encrypted| cipher.open(&encrypted, "data:"))
                .transpose()?;
            cipher.verify().map(|()| plain.unwrap_or_default().into())
        }),
    )
}

/// With tabs, as `sops decrypt` prints it.
fn print_json(document: &Node) -> String {
    let mut text = Vec::new();
    let mut serializer = Serializer::with_formatter(&mut text, PrettyFormatter::with_indent(b"\t"));
    document
        .serialize(&mut serializer)
        .expect("a document has a JSON form");
    String::from_utf8_lossy(&text).into_owned() + "\n"
}

fn refuse(message: impl Into<String>) -> Error {
    Error::new(Reason::DecryptionFailed, message)
}
