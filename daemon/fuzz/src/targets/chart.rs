//! All that is read of a chart before Helm runs: `Chart.yaml`, `.helmignore`, the subcharts, the values
//! and the text of the templates. As there is no Helm, no chart builds.
//!
//! The input is a `Chart.yaml`, and each line `-- PATH` starts another file.

use lockstep_render::Spec;

use super::kustomize::{build, tree_of};
use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "chart",
    check,
    seed_files: &[include_str!("../../seeds/chart.txt")],
    words: WORDS,
};

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "", "null", "[]", "{}", "\"\"", "0", "é", "/", "..", ".", "*", "?", "!", "\\", "[", "]", "[!", "[^",
    "{", "}", "-", "${", "$${", "{{", "}}", "file://", "charts/", ".tgz",
];

fn check(input: &[u8]) {
    let files = format!("Chart.yaml\n{}", String::from_utf8_lossy(input));
    // A kustomization beside it would be built in its place, and a folder of that name is no chart.
    if !files.to_lowercase().contains("kustomization") && !files.contains("Chart.yaml/") {
        build(tree_of(&files), &Spec::default()).expect_err("a chart takes Helm");
    }
}
