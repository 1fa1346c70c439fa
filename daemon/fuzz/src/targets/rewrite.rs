//! A text that is rewritten holds just what was wanted, and stays as it is if it did so already.
//!
//! The input is the text, a line `--`, and what is wanted.

use lockstep_render::yaml::{self, Dialect, Node};

use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "rewrite",
    check,
    seed_files: &[include_str!("../../seeds/rewrite.txt")],
    words: WORDS,
};

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "\n", "\n  ", "\r\n", " ", "- ", ": ", "? ", " # é", "<<: ", "&x ", "*x", "!!str ", "[", "]", "{", "}",
    ",", "'", "\"", "|\n  ", ">-\n  ", "---\n", "~", "é", "\u{feff}", "{}", "[]",
];

fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let read = |text: &str| yaml::parse_with_comments(text.as_bytes(), Dialect::Kubectl).ok();
    let values = |documents: &[Node]| documents.iter().map(Node::to_json).collect::<Vec<_>>();
    let Some((text, wanted)) = input.split_once("\n--\n") else {
        return;
    };
    let (Some(own), Some(wanted)) = (read(text), read(wanted)) else {
        return;
    };
    if let Some(rewritten) = yaml::rewrite(text, Dialect::Kubectl, &wanted) {
        assert_eq!(
            read(&rewritten).as_deref().map(values),
            Some(values(&wanted))
        );
    }
    let plain = yaml::parse(text.as_bytes(), Dialect::Kubectl).unwrap_or(own);
    if let Some(same) = yaml::rewrite(text, Dialect::Kubectl, &plain) {
        assert_eq!(same, text);
    }
}
