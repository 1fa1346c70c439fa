//! Texts before and after.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn rewritten(text: &str, wanted: &str) -> Option<String> {
    let wanted = parse_with_comments(wanted.as_bytes(), Dialect::Kubectl).unwrap();
    rewrite(text, Dialect::Kubectl, &wanted)
}

#[test]
fn only_what_differs_is_written_and_in_the_style_of_the_file() {
    for (before, wanted, after) in [
        (
            "# top\nb: no # é\n\na: 1\n",
            "{a: 1, b: true}",
            "# top\nb: true # é\n\na: 1\n",
        ),
        (
            "a: 'x' # why\nb: \"x\"\nc: x\n",
            "{a: it's, b: z, c: '0644'}",
            "a: 'it''s' # why\nb: \"z\"\nc: \"0644\"\n",
        ),
        ("a:\nb: 1\n", "{a: 2, b: 1}", "a: 2\nb: 1\n"),
        (
            "\u{feff}s:\r\n    a: 1 # why\r\n",
            "s: {a: 1, b: {c: 2}}",
            "\u{feff}s:\r\n    a: 1 # why\r\n    b:\r\n      c: 2\r\n",
        ),
        (
            "s:\n  a: 1\n  # why\n  b: 2\n  c: 3\n",
            "s: {b: 2}",
            "s:\n  # why\n  b: 2\n",
        ),
        (
            "s: {a: 1, b: [1], c: 3}",
            "s: {z: x, b: [1, 2], d: a b}",
            "s: {z: x, b: [1, 2], d: \"a b\"}",
        ),
        ("s: {} # why", "s: {a: 1}", "s: # why\n  a: 1"),
        (
            "{\"s\": {\n  \"a\": 1\n}}",
            "s: {a: 1, b: x}",
            "{\"s\": {\n  \"a\": 1,\n  \"b\": \"x\"\n}}",
        ),
        (
            "l: [] # kpt-set: ${l}\n",
            "l: [a]",
            "l: # kpt-set: ${l}\n- a\n",
        ),
        (
            "l:\n- name: a # one\n  x: 1\n# - two\n- name: b # three\n",
            "l: [{name: c}, {name: b, x: 2}]",
            "l:\n# - two\n- name: c\n- name: b # three\n  x: 2\n",
        ),
        (
            "l:\n  - a: 1\n    b: 2\n",
            "l: [{b: 2}, 3]",
            "l:\n  - b: 2\n  - 3\n",
        ),
        (
            "t: | # why\n  one\n  two\nu: 1\n",
            "{t: \"three\\n\", u: 1}",
            "t: | # why\n  three\nu: 1\n",
        ),
        (
            "a: &x {k: 1}\nb:\n  <<: *x\n  c: 2\n",
            "{a: {k: 1}, b: {k: 1, c: 3}}",
            "a: &x {k: 1}\nb:\n  <<: *x\n  c: 3\n",
        ),
        (
            "# top\nname: a\n---\n# gone\nname: b\n---\n---\nname: c",
            "name: a\n---\nname: c\n---\nname: d",
            "# top\nname: a\n---\n---\nname: c\n---\nname: d\n",
        ),
    ] {
        assert_eq!(
            rewritten(before, wanted).as_deref(),
            Some(after),
            "{before}"
        );
    }
}

#[test]
fn a_comment_that_is_wanted_replaces_that_of_its_line() {
    let wanted = "a: 1 # new\nl: # list\n- x\nb: 3 # too\nc: 1\n";
    let changed = rewritten("a: 1  # old\nl:\n- x\nb: 2\nc: 1 # kept\n", wanted);
    assert_eq!(changed.unwrap(), wanted.replace("c: 1", "c: 1 # kept"));
}

#[test]
fn a_change_that_would_reach_through_an_anchor_is_refused() {
    assert_eq!(
        rewritten("a: &x\n  k: 1\nb: *x\n", "{a: {k: 2}, b: {k: 1}}"),
        None
    );
}

fn document() -> impl Strategy<Value = Value> {
    let text = prop::sample::select(vec![
        "", "a", "b", "no", "1", "a: b", "- x", "#", "é", "x\ny\n", "x\ny", "'",
    ]);
    let leaf = prop_oneof![
        Just(Value::Null),
        (0..3).prop_map(Value::from),
        text.prop_map(Value::from)
    ];
    let mapping = |values| {
        let key = prop::sample::select(vec!["a", "b", "c", "name"]);
        prop::collection::btree_map(key, values, 0..4).prop_map(|it| json!(it))
    };
    let value = leaf.prop_recursive(3, 16, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            mapping(inner)
        ]
    });
    mapping(value.boxed())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 3000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_text_without_anchors_can_be_made_to_hold_anything(
        old in prop::collection::vec(document(), 1..3),
        new in prop::collection::vec(document(), 0..3),
        style in 0..4,
    ) {
        let print = |it: &Value| match style {
            0 => format!("{it}\n"),
            1 => format!("{it:#}\n"),
            _ => to_string(it),
        };
        let text = old.iter().map(print).collect::<Vec<_>>().join("---\n");
        let text = if style == 3 { text.replace('\n', "\r\n") } else { text };
        let wanted: Vec<_> = new.into_iter().map(Node::from).collect();
        prop_assert!(rewrite(&text, Dialect::Kubectl, &wanted).is_some(), "{text}");
    }
}
