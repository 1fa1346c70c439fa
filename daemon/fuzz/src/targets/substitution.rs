//! Flux's `${NAME}` is replaced or refused, and no value reaches beyond its field. The same text is
//! also taken as the path and the value of one of Helm's `--set`.
//!
//! The input is a text, and after the first line the value of every variable.

use lockstep_render::{parse_value, set_value, substitution, variables::Variables};
use serde_json::{Map, json};

use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "substitution",
    check,
    seed_files: &[include_str!("../../seeds/substitution.txt")],
    words: WORDS,
};

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "$", "${", "}", "$$", ":-", ":=", ":", "#", "##", "%", "%%", "/", "//", "^^", ",,", "*", "?", "[", "]",
    "\\", ".", "é", "-1", "UNSET", "\n", ": ", "99999999999999999999",
];

pub(super) struct Every<'a>(pub(super) &'a str);

impl Variables for Every<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        (!name.contains("UNSET")).then_some(self.0)
    }
}

fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let (text, value) = input.split_once('\n').unwrap_or((&input, ""));
    let mut object = json!({"field": text, "other": "kept"});
    if substitution::replace(&mut object, &Every(value)).is_ok() {
        assert_eq!(object.as_object().map(Map::len), Some(2));
        assert_eq!(object["other"], "kept");
    }
    set_value(&mut Map::new(), text, parse_value(value));
}
