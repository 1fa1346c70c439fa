//! In the merge of a package's objects, a side that has changed nothing gives way to the other.
//!
//! The input is ours, the base and theirs, with a line `--` between them.

use lockstep_package::fuzzing::merge_objects;
use serde_json::Value;

use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "merge",
    check,
    seed_files: &[include_str!("../../seeds/merge.txt")],
    words: super::kustomize::WORDS,
};

fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let [ours, base, theirs] = input.split("\n--\n").collect::<Vec<_>>()[..] else {
        return;
    };
    let merged = |versions: [&str; 3]| {
        let mut objects = merge_objects(versions.map(str::as_bytes))?;
        objects.iter_mut().for_each(Value::sort_all_objects);
        objects.sort_by_cached_key(Value::to_string);
        Some(objects)
    };
    if merged([ours, base, theirs]).is_some() {
        assert_eq!(merged([ours, base, base]), merged([ours; 3]));
        assert_eq!(merged([base, base, theirs]), merged([theirs; 3]));
    }
}
