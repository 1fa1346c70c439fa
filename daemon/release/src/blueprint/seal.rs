//! Seals the blueprints that inventories keep.
//!
//! Whoever controls a cluster can read and edit its inventories. A blueprint names URLs and the
//! hub's Secrets, and holds the values of variables, so it is stored encrypted and authenticated
//! (AES-256-GCM), bound to its set, cluster and release. One that does not open is never built.
//!
//! The format is `v1.` and then, in base64, a random nonce and the sealed JSON. A first byte
//! before the JSON says whether it is deflated. After another dot may follow the cluster's name,
//! sealed in the same way and bound to that text and the inventory's address. It lets a cluster that
//! was renamed, and no other, open what was sealed for its old name.

use std::{
    io::{self, Write},
    sync::Arc,
};

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};
use lockstep_api::NamespacedName;
use lockstep_model::ReleaseInfo;
use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::json;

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
    set: String,
    cluster: String,
    address: Option<Arc<str>>,
}

impl Sealer {
    /// For the blueprints of `set` on `cluster`.
    pub fn new(key: &SealingKey, set: &NamespacedName, cluster: &NamespacedName) -> Self {
        Self {
            key: key.clone(),
            set: set.to_string(),
            cluster: cluster.to_string(),
            address: None,
        }
    }

    /// One whose blueprints outlast a new name of the cluster, while the inventory has this address.
    #[must_use]
    pub fn at(self, address: &Arc<str>) -> Self {
        Self {
            address: Some(Arc::clone(address)),
            ..self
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

    /// Whether it opens by the cluster's present name, which is all that other clusters go by.
    pub(crate) fn is_under_own_name(&self, release: &ReleaseInfo) -> bool {
        let binding = self.binding(&self.cluster, release);
        parts(release)
            .is_some_and(|(sealed, _)| self.decrypt::<IgnoredAny>(sealed, binding).is_some())
    }

    fn seal_json(&self, release: &ReleaseInfo, blueprint: &impl Serialize) -> String {
        let sealed = self.encrypt(blueprint, self.binding(&self.cluster, release));
        match self.binding_of_name(&sealed) {
            Some(binding) => [FORMAT, &sealed, ".", &self.encrypt(&self.cluster, binding)].concat(),
            None => [FORMAT, &sealed].concat(),
        }
    }

    fn open_json<T: DeserializeOwned>(&self, release: &ReleaseInfo) -> Option<T> {
        let (sealed, name) = parts(release)?;
        let open_as = |cluster: &str| self.decrypt(sealed, self.binding(cluster, release));
        open_as(&self.cluster)
            .or_else(|| open_as(&self.decrypt::<String>(name?, self.binding_of_name(sealed)?)?))
    }

    fn encrypt(&self, value: &impl Serialize, binding: Aad<String>) -> String {
        let mut data = pack(&serde_json::to_vec(value).expect("a blueprint is JSON data"));
        let nonce = self.cipher().seal_in_place_append_tag(binding, &mut data);
        let nonce = nonce.expect("a blueprint is far below the cipher's limit");
        STANDARD.encode([&nonce.as_ref()[..], &data].concat())
    }

    fn decrypt<T: DeserializeOwned>(&self, sealed: &str, binding: Aad<String>) -> Option<T> {
        let mut bytes = STANDARD.decode(sealed).ok()?;
        let (nonce, data) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let packed = self.cipher().open_in_place(nonce, binding, data).ok()?;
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

    fn binding(&self, cluster: &str, release: &ReleaseInfo) -> Aad<String> {
        let names = [&self.set, cluster, &release.id, &release.input_digest].map(str::to_owned);
        // With the order, no cluster can pass an old release off as a new one to a later wave.
        let parts = names
            .into_iter()
            .chain(release.order.map(|it| it.to_string()));
        Aad::from(parts.collect::<serde_json::Value>().to_string())
    }

    fn binding_of_name(&self, sealed: &str) -> Option<Aad<String>> {
        let parts = json!([self.set, self.address.as_deref()?, sealed]);
        Some(Aad::from(parts.to_string()))
    }
}

/// The sealed blueprint, and the sealed name of its cluster.
fn parts(release: &ReleaseInfo) -> Option<(&str, Option<&str>)> {
    let text = release.sealed_blueprint.as_ref()?.strip_prefix(FORMAT)?;
    let mut parts = text.splitn(2, '.');
    Some((parts.next()?, parts.next()))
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
    fn a_renamed_cluster_opens_its_blueprints_only_at_the_same_address() {
        let key = SealingKey::generate();
        let at = |set, cluster, address: &str| sealer(&key, set, cluster).at(&address.into());
        let mut release = ReleaseInfo::default();
        release.sealed_blueprint = Some(at("shop", "eu", "here").seal_json(&release, &1));
        for (opener, opens, is_own) in [
            (sealer(&key, "shop", "eu"), true, true),
            (at("shop", "eu", "there"), true, true),
            (at("shop", "europe", "here"), true, false),
            (at("shop", "europe", "there"), false, false),
            (at("mail", "europe", "here"), false, false),
            (sealer(&key, "shop", "europe"), false, false),
        ] {
            assert_eq!(opener.open_json(&release), opens.then_some(1), "{opener:?}");
            assert_eq!(opener.is_under_own_name(&release), is_own, "{opener:?}");
        }
    }

    #[test]
    fn a_stored_name_opens_its_own_blueprint_and_no_other() {
        const STORED: &str = "v1.AQEBAQEBAQEBAQEBdtAfwCgFipBZqbh2nenyBhMV.AgICAgICAgICAgICGpaNYj2KwEtuf+PCwCF6WROHSsUQgu6vGo66opY=";
        let key = SealingKey([7; 32]);
        let renamed = sealer(&key, "shop", "europe").at(&"here".into());
        let mut release = ReleaseInfo {
            sealed_blueprint: Some(STORED.into()),
            ..ReleaseInfo::default()
        };
        assert_eq!(renamed.open_json(&release), Some(1));

        let other = sealer(&key, "shop", "eu").seal_json(&release, &2);
        let (_, name) = STORED.rsplit_once('.').unwrap();
        release.sealed_blueprint = Some(format!("{other}.{name}"));
        assert_eq!(renamed.open_json::<i32>(&release), None);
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
