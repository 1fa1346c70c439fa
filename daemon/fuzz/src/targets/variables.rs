//! Replacing variables asks only for the names that were announced, shows no value in an error, and
//! comes out the same through a chart.
//!
//! The first line of the input is the value of `vars.a`, and the rest is a string in an object.

use std::{cell::RefCell, collections::BTreeSet};

use lockstep_render::{
    Manifest, MemoryTree,
    variables::{Variables, names_in, replace_in_chart_values, replace_in_value},
};
use serde_json::{Value, json};

use super::kustomize::build;
use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "variables",
    check,
    seed_files: &[include_str!("../../seeds/variables.txt")],
    words: WORDS,
};

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "$", "${", "{", "}", ":-", "|", ".", "/", " ", "\n", "\"", "\\", "é", "${vars.a}",
    "${vars.a:-", "|int}", ":=", "(", "${cluster.name",
];

/// The value of `vars.secret`. No name can hold its first letter.
const SECRET: &str = "§ecret";

struct Recording<'a> {
    a: &'a str,
    asked: RefCell<BTreeSet<String>>,
}

impl Variables for Recording<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        self.asked.borrow_mut().insert(name.to_owned());
        match name {
            "vars.a" => Some(self.a),
            "vars.secret" => Some(SECRET),
            "cluster.name" => Some("eu-1"),
            _ => None,
        }
    }
}

fn check(input: &[u8]) {
    let Some((a, text)) = str::from_utf8(input).unwrap_or_default().split_once('\n') else {
        return;
    };
    let object = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "app"},
        "data": {"key": text.trim_end_matches('\n')},
    });
    let variables = Recording {
        a,
        asked: RefCell::default(),
    };
    let mut replaced = object.clone();
    if let Err(error) = replace_in_value(&mut replaced, &variables) {
        assert!(!error.to_string().contains(SECRET), "{error}");
        return;
    }
    match names_in(&manifest(&object)) {
        Some(names) => assert_eq!(names, variables.asked.take()),
        None => assert_eq!(replaced, object),
    }

    let mut through_chart = object;
    replace_in_chart_values(&mut through_chart, &variables).expect("it was replaced once");
    replace_in_value(&mut through_chart, &variables).expect("all is escaped");
    assert_eq!(through_chart, replaced);
}

fn manifest(object: &Value) -> Manifest {
    let mut tree = MemoryTree::default();
    let path = "app.json".parse().expect("this is a path");
    tree.add_file(&path, object.to_string());
    let manifest = build(tree, &lockstep_render::Spec::default())
        .expect("this is an object")
        .manifests
        .remove(0);
    assert_eq!(manifest.to_json(), *object);
    manifest
}
