//! Who can open a file: any one master key of a group, in enough of its groups.

use serde_json::Value;

use super::{Keys, refuse, shamir};
use crate::{Error, Result};

/// The lists of master keys, each with the field that names one. Those that need no request come first.
const KINDS: [(&str, &str); 7] = [
    ("age", "recipient"),
    ("pgp", "fp"),
    ("kms", "arn"),
    ("gcp_kms", "resource_id"),
    ("azure_kv", "vault_url"),
    ("hc_vault", "vault_address"),
    ("hckms", "key_id"),
];

/// The data key of the file with this `sops` section.
pub(super) fn data_key(section: &Value, keys: &Keys) -> Result<[u8; 32]> {
    let groups = match section["key_groups"].as_array() {
        Some(groups) if !groups.is_empty() => groups.as_slice(),
        _ => std::slice::from_ref(section),
    };
    let threshold = section["shamir_threshold"]
        .as_str()
        .and_then(|it| it.parse().ok());
    let needed = threshold
        .filter(|it| (1..=groups.len()).contains(it))
        .unwrap_or(groups.len());
    let (mut shares, mut closed) = (Vec::new(), Closed::default());
    for group in groups {
        if shares.len() < needed {
            shares.extend(closed.open(group, keys));
        }
    }
    if shares.len() < needed {
        return Err(closed.into_error(keys, (shares.len(), needed)));
    }
    let key = if groups.len() == 1 {
        shares.pop()
    } else {
        shamir::combine(&shares)
    };
    let key = key.and_then(|it| it.try_into().ok());
    key.ok_or_else(|| refuse("the file's master keys do not give a data key of 32 bytes"))
}

/// What is known of the groups that could not be opened.
#[derive(Default)]
struct Closed {
    master_keys: Vec<String>,
    failures: Vec<Error>,
}

impl Closed {
    fn open(&mut self, group: &Value, keys: &Keys) -> Option<Vec<u8>> {
        let mut tried = Self::default();
        for (kind, name) in KINDS {
            for entry in group[kind].as_array().into_iter().flatten() {
                match keys.open(kind, entry) {
                    Some(Ok(share)) => return Some(share),
                    Some(Err(error)) => tried.failures.push(error),
                    None => tried
                        .master_keys
                        .extend(entry[name].as_str().map(str::to_owned)),
                }
            }
        }
        self.master_keys.extend(tried.master_keys);
        self.failures.extend(tried.failures);
        None
    }

    /// A failure that may pass comes first, so that the build is tried again.
    fn into_error(self, keys: &Keys, (opened, needed): (usize, usize)) -> Error {
        if let Some(failure) = self
            .failures
            .into_iter()
            .min_by_key(|it| !it.is_transient())
        {
            return failure;
        }
        let wanted = self.master_keys.join(" or ");
        let why = if keys.is_empty() {
            format!(
                "no key was given (build.decryption, or --age-key-file and its like) for {wanted}"
            )
        } else if needed > 1 {
            format!("it needs {needed} key groups and the keys open {opened}: none is for {wanted}")
        } else {
            format!("none of the keys is for {wanted}")
        };
        refuse(format!("the file is encrypted with SOPS, but {why}"))
    }
}
