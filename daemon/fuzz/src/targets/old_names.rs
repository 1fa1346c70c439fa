//! The names of another tool's objects are read without loss.
//!
//! The input is an id in Flux's inventory, or a name in a set's `imported-from`.

use lockstep_import::{OldName, fuzzing::listed_in};
use serde_json::json;

use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "old_names",
    check,
    seed_files: &[include_str!("../../seeds/old_names.txt")],
    words: &["", "_", "__", ":", "/", ".", ",", "-", " ", "é"],
};

fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let text = input.trim_end();
    if let Ok(name) = text.parse::<OldName>() {
        assert_eq!(OldName::list(&[name]), text);
    }
    for key in listed_in(&json!({"status": {"inventory": {"entries": [{"id": text}]}}})) {
        let (group, kind) = key.kind.as_pair();
        let namespace = key.namespace.as_deref().unwrap_or_default();
        let id = [namespace, &key.name, group, kind].join("_");
        // Flux writes a colon as two underscores.
        assert_eq!(id.replace(':', "__"), text.replace(':', "__"));
    }
}
