//! A path in one of the server's messages leads to a part of the object, however it is spelled.
//!
//! The input is the path on one line, and then the object.

use lockstep_sync::fuzzing::resolve;
use serde_json::Value;

use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "field_paths",
    check,
    seed_files: &[include_str!("../../seeds/field_paths.txt")],
    words: &[
        "",
        ".",
        "[",
        "]",
        "=",
        ",",
        "\"",
        "~",
        "~1",
        "/",
        "0",
        "+0",
        "99999999999999999999",
        "é",
    ],
};

fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let (path, object) = input.split_once('\n').unwrap_or_default();
    if let Ok(object) = serde_json::from_str::<Value>(object) {
        let (pointer, _) = resolve(&object, path);
        assert!(object.pointer(&pointer).is_some(), "{pointer}");
    }
}
