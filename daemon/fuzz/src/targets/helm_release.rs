//! Whatever Helm's Secret of a release holds is read or refused, and the refusal shows none of it.
//!
//! The input is the JSON in that Secret.

use std::io::Write as _;

use base64::{Engine as _, engine::general_purpose::STANDARD};
use flate2::{Compression, write::GzEncoder};
use lockstep_release::HelmRelease;
use lockstep_render::ReleaseName;
use serde_json::json;

use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "helm_release",
    check,
    seed_files: &[include_str!("../../seeds/helm_release.txt")],
    words: &[
        "", "null", "[]", "{}", "-1", "é", "\\n", "---", "List", "&a ", "*a",
    ],
};

fn check(input: &[u8]) {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::none());
    gzip.write_all(input).expect("memory takes all");
    let packed = STANDARD.encode(gzip.finish().expect("memory takes all"));
    let secret = json!({
        "metadata": {"namespace": "shop", "name": "release"},
        "data": {"release": STANDARD.encode(packed)},
    });
    let (namespace, name) = ("shop".to_owned(), "web".to_owned());
    let read = HelmRelease::read(&[secret], &ReleaseName { namespace, name });
    if let Err(error) = read {
        assert!(!error.to_string().contains("hunter22"), "{error}");
    }
}
