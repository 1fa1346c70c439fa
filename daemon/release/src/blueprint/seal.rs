//! Seals the blueprints that inventories keep.
//!
//! Whoever controls a cluster can read and edit its inventories. A blueprint names URLs and the
//! hub's Secrets, and holds the values of variables, so it is stored encrypted and authenticated
//! (AES-256-GCM), bound to its set, cluster and release. One that does not open is never built.
//!
//! The format is `v1.` and then, in base64, a random nonce and the sealed JSON. A first byte
//! before the JSON says whether it is deflated.

use std::io::{self, Write};

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};
use lockstep_api::NamespacedName;
use lockstep_model::ReleaseInfo;
use serde::{Serialize, de::DeserializeOwned};

use super::{Blueprint, format::StoredBlueprint, key::SealingKey};

const FORMAT: &str = "v1.";
const PLAIN: u8 = 0;
const DEFLATED: u8 = 1;
/// Only a blueprint with a chart's values is longer. A coder takes some 300 KB, and one for each of
/// ten thousand targets scatters the heap.
const WORTH_DEFLATING: usize = 8192;

/// Seals and opens the blueprints of one target.
#[derive(Debug, Clone)]
pub struct Sealer {
    key: SealingKey,
    target: [String; 2],
}

impl Sealer {
    /// For the blueprints of `set` on `cluster`.
    pub fn new(key: &SealingKey, set: &NamespacedName, cluster: &NamespacedName) -> Self {
        Self {
            key: key.clone(),
            target: [set.to_string(), cluster.to_string()],
        }
    }

    /// The text to store with `release`, unless the blueprint has no source. It differs on every call.
    pub(crate) fn seal(&self, release: &ReleaseInfo, blueprint: &Blueprint) -> Option<String> {
        Some(self.seal_json(release, &StoredBlueprint::of(blueprint)?))
    }

    /// The blueprint stored with `release`, if this key sealed it for this very place.
    pub fn open(&self, release: &ReleaseInfo) -> Option<Blueprint> {
        self.open_json::<StoredBlueprint<'_>>(release)
            .map(Into::into)
    }

    fn seal_json(&self, release: &ReleaseInfo, blueprint: &impl Serialize) -> String {
        let mut data = pack(&serde_json::to_vec(blueprint).expect("a blueprint is JSON data"));
        let nonce = self
            .cipher()
            .seal_in_place_append_tag(self.binding(release), &mut data);
        let nonce = nonce.expect("a blueprint is far below the cipher's limit");
        format!(
            "{FORMAT}{}",
            STANDARD.encode([&nonce.as_ref()[..], &data].concat())
        )
    }

    fn open_json<T: DeserializeOwned>(&self, release: &ReleaseInfo) -> Option<T> {
        let mut bytes = STANDARD
            .decode(release.sealed_blueprint.as_ref()?.strip_prefix(FORMAT)?)
            .ok()?;
        let (nonce, data) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let packed = self
            .cipher()
            .open_in_place(nonce, self.binding(release), data)
            .ok()?;
        match packed.split_first()? {
            (&PLAIN, json) => serde_json::from_slice(json).ok(),
            (&DEFLATED, data) => {
                serde_json::from_reader(io::BufReader::new(DeflateDecoder::new(data))).ok()
            }
            _ => None,
        }
    }

    fn cipher(&self) -> RandomizedNonceKey {
        RandomizedNonceKey::new(&AES_256_GCM, &self.key.0).expect("the key has 256 bits")
    }

    fn binding(&self, release: &ReleaseInfo) -> Aad<String> {
        let [set, cluster] = &self.target;
        let names = [set, cluster, &release.id, &release.input_digest].map(String::clone);
        // With the order, no cluster can pass an old release off as a new one to a later wave.
        let parts = names
            .into_iter()
            .chain(release.order.map(|it| it.to_string()));
        Aad::from(parts.collect::<serde_json::Value>().to_string())
    }
}

fn pack(json: &[u8]) -> Vec<u8> {
    if json.len() < WORTH_DEFLATING {
        return [&[PLAIN], json].concat();
    }
    let mut deflater = DeflateEncoder::new(vec![DEFLATED], Compression::fast());
    deflater
        .write_all(json)
        .and_then(|()| deflater.finish())
        .expect("a Vec takes every write")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sealer(key: &SealingKey, set: &str, cluster: &str) -> Sealer {
        Sealer::new(
            key,
            &NamespacedName::new("default", set),
            &NamespacedName::new("default", cluster),
        )
    }

    #[test]
    fn a_blueprint_opens_only_where_it_was_sealed() {
        let key = SealingKey::generate();
        let home = sealer(&key, "shop", "eu");
        let mut release = ReleaseInfo {
            id: "r1".into(),
            input_digest: "d1".into(),
            ..ReleaseInfo::default()
        };
        release.sealed_blueprint = Some(home.seal_json(&release, &"blueprint"));
        assert_eq!(home.open_json(&release), Some("blueprint".to_owned()));

        let other_key = SealingKey::generate();
        for away in [
            sealer(&key, "mail", "eu"),
            sealer(&key, "shop", "us"),
            sealer(&other_key, "shop", "eu"),
        ] {
            assert_eq!(away.open_json::<String>(&release), None);
        }
        let edits: [fn(&mut ReleaseInfo); 6] = [
            |release| release.id = "r2".into(),
            |release| release.input_digest = "d2".into(),
            |release| release.order = Some(jiff::Timestamp::MAX),
            |release| release.sealed_blueprint = None,
            |release| release.sealed_blueprint = Some("v1.AAAA".into()),
            |release| {
                release
                    .sealed_blueprint
                    .as_mut()
                    .unwrap()
                    .insert_str(30, "AAAA");
            },
        ];
        for edit in edits {
            let mut edited = release.clone();
            edit(&mut edited);
            assert_eq!(home.open_json::<String>(&edited), None);
        }
    }

    #[test]
    fn a_long_blueprint_is_stored_short() {
        let home = sealer(&SealingKey::generate(), "shop", "eu");
        let (mut release, values) = (ReleaseInfo::default(), "replicas: 3\n".repeat(10_000));
        let sealed = home.seal_json(&release, &values);
        assert!(sealed.len() < values.len() / 10, "{}", sealed.len());
        release.sealed_blueprint = Some(sealed);
        assert_eq!(home.open_json(&release), Some(values));
    }
}
