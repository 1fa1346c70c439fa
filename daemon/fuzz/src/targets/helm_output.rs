//! Whatever Helm prints is read or refused, and what is read has a name by which to look it up.
//!
//! The input is the path of one of Helm's requests on one line, and then its output.

use std::sync::Arc;

use lockstep_render::{
    Tree,
    fuzzing::{lookup_at, read_helm_output},
};

use super::kustomize::{Sealed, tree_of};
use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "helm_output",
    check,
    seed_files: &[include_str!("../../seeds/helm_output.txt")],
    words: &[
        "",
        "/",
        "..",
        "%2F",
        "%",
        "?",
        "---\n",
        "# Source: ",
        "crds/",
        "charts/",
        "null",
        "[]",
        "List",
        "é",
    ],
};

const CHART: &str = "Chart.yaml\n{name: shop, dependencies: [{name: db, alias: store}]}";

fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let (path, printed) = input.split_once('\n').unwrap_or_default();
    if let Some(lookup) = lookup_at(path) {
        assert!(
            path.contains('%') || path.contains(&lookup.kind),
            "{lookup}"
        );
    }
    let tree: Arc<dyn Tree> = Arc::new(tree_of(CHART));
    for manifest in read_helm_output(&tree, &Sealed, printed).unwrap_or_default() {
        let lookup = manifest.origin().lookup().expect("each has one");
        assert_eq!(manifest.to_json()["kind"], lookup.kind);
    }
}
