//! Whatever a cluster makes of a sealed blueprint opens as it was sealed, or not at all.
//!
//! The input is three lines: the release's id, its input digest and the blueprint.

use std::sync::LazyLock;

use lockstep_api::NamespacedName;
use lockstep_release::{Blueprint, Sealer, SealingKey};
use lockstep_sync::ReleaseInfo;

use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "sealed",
    check,
    seed_files: &[include_str!("../../seeds/sealed.txt")],
    words: &["", ".", ".AAAA", "=", "==", "AAAA", "v1.", "v2.", " ", "é"],
};

const KEY: &[u8] = b"000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

static AS_SEALED: LazyLock<Opened> =
    LazyLock::new(|| open(&TARGET.seeds()[0]).expect("the seed opens"));

/// The release's id and input digest, and its blueprint.
type Opened = (String, String, Blueprint);

fn check(input: &[u8]) {
    let as_sealed = &*AS_SEALED;
    if let Some(opened) = open(&String::from_utf8_lossy(input)) {
        assert_eq!(&opened, as_sealed);
    }
}

fn open(text: &str) -> Option<Opened> {
    let mut lines = text.lines().map(str::to_owned);
    let release = ReleaseInfo {
        id: lines.next()?,
        input_digest: lines.next()?,
        sealed_blueprint: lines.next(),
        ..ReleaseInfo::default()
    };
    let key = SealingKey::from_text(KEY).expect("the key is valid");
    let [set, cluster] = ["long", "eu"].map(|name| NamespacedName::new("default", name));
    let sealer = Sealer::new(&key, &set, &cluster).at(&"here".into());
    let blueprint = sealer.open(&release)?;
    Some((release.id, release.input_digest, blueprint))
}
