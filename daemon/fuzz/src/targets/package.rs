//! A package's name stays within its repository, and a clone's Kptfile says where it is from.
//!
//! The input is the name on one line, and then the Kptfile.

use std::path::{Component, Path};

use lockstep_package::{PackageName, fuzzing::clone_keeps_origin};

use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "package",
    check,
    seed_files: &[include_str!("../../seeds/package.txt")],
    words: &[
        "", "/", "..", ".lock", "-", "null", "[]", "{}", "1", "é", "---", "&a ", "*a", "# ", "'",
    ],
};

fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let (name, kptfile) = input.split_once('\n').unwrap_or((&input, ""));
    let Ok(name) = name.parse::<PackageName>() else {
        return;
    };
    let folder = name.to_string();
    let mut parts = Path::new(&folder).components();
    assert!(parts.all(|it| matches!(it, Component::Normal(_))) && !folder.starts_with('-'));
    assert!(clone_keeps_origin(kptfile.as_bytes(), &name).unwrap_or(true));
}
