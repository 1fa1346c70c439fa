//! A set with `${item.KEY}` in its values. They are filled in after parsing, and so add no structure.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{FieldError, FieldPath, Text, listed};

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let form = r"\$(?<escape>\$)?\{item\.(?<name>[A-Za-z0-9_./-]*)(?::-(?<default>[^}]*?))?(?:\|(?<type>\w+))?\}";
    Regex::new(form).expect("the pattern is valid")
});

/// With `pr-`, a number and a prefix, a branch's name still fits that of a namespace.
const LONGEST_SLUG: usize = 32;
/// No server takes a larger set.
const MAX_TEXT: usize = 1 << 20;
/// Starts the message of a fault that no item can mend.
const NO_FIELD: &str = "the item has no field";

/// The set for an item.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Template {
    /// Its name, labels and annotations. Its namespace is the generator's.
    pub metadata: TemplateMetadata,
    /// A RootSyncSet's spec. Here `deletionPolicy` is `Delete` by default.
    pub spec: Map<String, Value>,
}

/// The metadata of a generated set.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TemplateMetadata {
    /// Its name, which must differ from item to item.
    pub name: Text,
    /// Its labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Its annotations.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

impl Template {
    /// Whether another item might not have had `error`.
    pub(super) fn depends_on_value(&self, error: &FieldError) -> bool {
        let pointer: String = error
            .path
            .steps()
            .flat_map(|it| ["/".to_owned(), it])
            .collect();
        let is_of_shape = ["unknown field", "missing field", "invalid type", NO_FIELD]
            .iter()
            .any(|it| error.message.starts_with(it));
        let is_value = |it: &Value| {
            (it.is_string() || pointer.starts_with("/spec/source")) && !names_in(it).is_empty()
        };
        !is_of_shape && json!(self).pointer(&pointer).is_some_and(is_value)
    }
}

pub(super) fn names_in(value: &Value) -> BTreeSet<String> {
    let text = value.to_string();
    let references = REFERENCE
        .captures_iter(&text)
        .filter(|it| it.name("escape").is_none());
    references.map(|it| it["name"].to_owned()).collect()
}

/// What one set is made from: text by name.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Item(BTreeMap<String, String>);

impl Item {
    /// The folder at `path`.
    pub fn of_folder(path: &str) -> Self {
        let folder = path.rsplit('/').next().unwrap_or_default();
        let mut item = Self::default();
        item.add("segments", &path.split('/').collect());
        item.add(
            "",
            &json!({"path": path, "folder": folder, "slug": slug(folder), "name": slug(folder)}),
        );
        item
    }

    /// The file at `path`. Of its `fields`, only `name` goes before one of its place.
    pub fn of_file(path: &str, fields: &Map<String, Value>) -> Self {
        let (folder, file) = path.rsplit_once('/').unwrap_or((".", path));
        let mut item = Self::of_folder(folder);
        item.add("file", &file.into());
        let mut own = Self::of_fields(fields).0;
        own.retain(|name, _| name == "name" || !item.0.contains_key(name));
        item.0.extend(own);
        item
    }

    /// One whose nested fields are named with dots.
    pub fn of_fields(fields: &Map<String, Value>) -> Self {
        let mut item = Self::default();
        for (name, value) in fields {
            item.add(name, value);
        }
        item
    }

    /// A pull request. What its author chooses cannot pass for a variable.
    pub fn of_pull_request(number: u64, [branch, target, commit, author]: [&str; 4]) -> Self {
        let inert = |text: &str| text.replace('$', "_");
        let mut short = slug(branch);
        short.truncate(LONGEST_SLUG);
        let mut item = Self::default();
        item.add(
            "",
            &json!({
                "number": number,
            "slug": slug(&short),
                "name": slug(&format!("{short}-{number}")),
                "branch": inert(branch),
                "targetBranch": inert(target),
                "commit": commit,
                "shortCommit": commit.get(..8),
                "author": inert(author),
            }),
        );
        item
    }

    pub(super) fn with_each(names: BTreeSet<String>, value: &str) -> Self {
        Self(
            names
                .into_iter()
                .map(|name| (name, value.to_owned()))
                .collect(),
        )
    }

    fn add(&mut self, name: &str, value: &Value) {
        let below = |step: &str| {
            if name.is_empty() {
                step.to_owned()
            } else {
                format!("{name}.{step}")
            }
        };
        match value {
            Value::Null => {}
            Value::Object(fields) => fields
                .iter()
                .for_each(|(key, it)| self.add(&below(key), it)),
            Value::Array(items) => (0_usize..)
                .zip(items)
                .for_each(|(at, it)| self.add(&below(&at.to_string()), it)),
            Value::String(text) => drop(self.0.insert(name.to_owned(), text.clone())),
            other => drop(self.0.insert(name.to_owned(), other.to_string())),
        }
    }

    /// One of its fields.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Replaces the references in every string of `value`, which is `at` that place. Keys stay as they are.
    pub fn fill(&self, value: &mut Value, at: &FieldPath) -> Result<(), FieldError> {
        match value {
            Value::String(text) if text.contains("${item.") => {
                *value = self
                    .filled(text)
                    .map_err(|why| FieldError::new(at.clone(), why))?;
                Ok(())
            }
            Value::Array(items) => (0..)
                .zip(items)
                .try_for_each(|(index, it)| self.fill(it, &at.clone().index(index))),
            Value::Object(fields) => fields
                .iter_mut()
                .try_for_each(|(key, it)| self.fill(it, &at.clone().key(key))),
            _ => Ok(()),
        }
    }

    fn filled(&self, text: &str) -> Result<Value, String> {
        if REFERENCE.replace_all(text, "").contains("${item.") {
            return Err(format!(
                "{NO_FIELD} of this form: write ${{item.KEY}}, ${{item.KEY:-default}} or ${{item.KEY|int}}"
            ));
        }
        let (mut filled, mut copied) = (String::new(), 0);
        for found in REFERENCE.captures_iter(text) {
            let whole = found.get_match();
            filled += &text[copied..whole.start()];
            copied = whole.end();
            match (found.name("escape"), found.name("type")) {
                (Some(_), _) => filled += &whole.as_str()[1..],
                (None, None) => filled += self.value_of(&found)?,
                (None, Some(kind)) => {
                    let value = serde_json::from_str::<Value>(self.value_of(&found)?).ok();
                    let fits = |it: &Value| {
                        matches!(
                            (kind.as_str(), it.is_i64(), it.is_boolean()),
                            ("int", true, _) | ("bool", _, true)
                        )
                    };
                    return value
                        .filter(|it| fits(it) && whole.len() == text.len())
                        .ok_or_else(|| {
                            format!(
                                "{} must be the whole value, and an int or a bool as it says",
                                whole.as_str()
                            )
                        });
                }
            }
            if filled.len() > MAX_TEXT {
                return Err(format!("comes to more than {} MiB", MAX_TEXT >> 20));
            }
        }
        Ok((filled + &text[copied..]).into())
    }

    fn value_of<'a>(&'a self, found: &Captures<'a>) -> Result<&'a str, String> {
        let default = found.name("default").map(|it| it.as_str());
        let missing = || {
            format!(
                "{NO_FIELD} {}; it has {}",
                &found["name"],
                listed(self.0.keys(), ", ")
            )
        };
        self.get(&found["name"]).or(default).ok_or_else(missing)
    }
}

/// `text` with only what the name of an object can have.
fn slug(text: &str) -> String {
    let words = text
        .split(|it: char| !it.is_ascii_alphanumeric())
        .filter(|it| !it.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}
