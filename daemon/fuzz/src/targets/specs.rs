//! A spec is taken or refused, what is taken survives being written, and a generator's template
//! gives a set or an error.

use std::fmt::Debug;

use lockstep_api::{
    Item, Resource, ResourceSpec, RootSyncSetSpec, SetGeneratorSpec, TargetClusterSpec,
};
use lockstep_render::yaml::{self, Dialect};
use serde_json::{Value, json};

use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "specs",
    check,
    seed_files: &[include_str!("../../seeds/specs.txt")],
    words: WORDS,
};

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "", "null", "[]", "{}", "0", "-1", "100%", "1.5h", "9999999999h", "*", "/", "-", ",", "é", "${", "}",
    "${item.name}", "|int", ":-", "L", "?", "#", "&&", "99999999999999999999",
];

fn check(input: &[u8]) {
    for document in yaml::parse(input, Dialect::Kubectl).unwrap_or_default() {
        let spec = document.to_json();
        taken::<RootSyncSetSpec>(&spec);
        taken::<TargetClusterSpec>(&spec);
        if let Some(generator) = taken::<SetGeneratorSpec>(&spec) {
            let items = [
                Item::of_folder("apps/Wéb"),
                Item::of_pull_request(7, ["a/b"; 4]),
            ];
            for item in &items {
                drop(generator.set_for("default", item));
            }
        }
    }
}

fn taken<S: ResourceSpec + PartialEq + Debug>(spec: &Value) -> Option<S> {
    let read = |spec: &Value| {
        let manifest = json!({"apiVersion": lockstep_api::API_VERSION, "kind": S::KIND, "metadata": {"name": "any"}, "spec": spec});
        Resource::<S>::from_json(&manifest).map(|it| it.spec)
    };
    let spec = read(spec).ok()?;
    assert_eq!(read(&json!(spec)).as_ref(), Ok(&spec));
    Some(spec)
}
