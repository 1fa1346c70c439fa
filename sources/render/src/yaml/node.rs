//! A parsed document: values in their written order, each with its line.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::{Error, OrderedMap, Problem, Scalar};

/// The entries of a mapping, in their written order.
pub type Mapping = OrderedMap<Node>;

/// A value and where it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// The value.
    pub content: NodeValue,
    /// The line, counted from 1; in a mapping, that of the key. It is 0 if no file holds the value.
    pub line: usize,
    /// The comment that ends that line, without `#`, if comments were asked for.
    pub comment: Option<Box<str>>,
}

/// The three shapes of a value.
#[derive(Clone, Debug, PartialEq)]
pub enum NodeValue {
    /// A null, a boolean, a number or a string.
    Scalar(Scalar),
    /// A list.
    Sequence(Vec<Node>),
    /// A map.
    Mapping(Mapping),
}

impl Node {
    /// The value of `key`, if this is a mapping that has it.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.as_mapping()?.get(key)
    }

    /// The entries, if this is a mapping.
    pub fn as_mapping(&self) -> Option<&Mapping> {
        if let NodeValue::Mapping(entries) = &self.content {
            Some(entries)
        } else {
            None
        }
    }

    /// The entries to change, if this is a mapping.
    pub fn as_mapping_mut(&mut self) -> Option<&mut Mapping> {
        if let NodeValue::Mapping(entries) = &mut self.content {
            Some(entries)
        } else {
            None
        }
    }

    /// The items, if this is a sequence.
    pub fn as_sequence(&self) -> Option<&[Self]> {
        if let NodeValue::Sequence(items) = &self.content {
            Some(items)
        } else {
            None
        }
    }

    /// The scalar, if this is one.
    pub fn as_scalar(&self) -> Option<&Scalar> {
        if let NodeValue::Scalar(scalar) = &self.content {
            Some(scalar)
        } else {
            None
        }
    }

    /// The value, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        self.as_scalar()?.as_str()
    }

    /// Whether this is null.
    pub fn is_null(&self) -> bool {
        self.as_scalar().is_some_and(Scalar::is_null)
    }

    /// The line of the field at `path` (keys, and indices in decimal), or else of the nearest
    /// parent that is there.
    pub fn line_of(&self, path: impl IntoIterator<Item = impl AsRef<str>>) -> usize {
        let mut node = self;
        for step in path {
            let step = step.as_ref();
            let item = || node.as_sequence()?.get(step.parse::<usize>().ok()?);
            let Some(child) = node.get(step).or_else(item) else {
                break;
            };
            node = child;
        }
        node.line
    }

    /// The mapping at `path`, made where it is missing or null; `None` if something else is there.
    pub fn mapping_at(&mut self, path: &[&str]) -> Option<&mut Mapping> {
        if self.is_null() {
            self.content = NodeValue::Mapping(Mapping::default());
        }
        let entries = self.as_mapping_mut()?;
        match path {
            [] => Some(entries),
            [key, rest @ ..] => entries
                .get_or_insert_with(key, || Value::Null.into())
                .mapping_at(rest),
        }
    }

    /// Takes the lines and comments of the same fields in `before`, of which this is a later state.
    pub fn adopt_comments(&mut self, before: &Self) {
        self.line = before.line;
        if self.comment.is_none() {
            self.comment.clone_from(&before.comment);
        }
        match (&mut self.content, &before.content) {
            (NodeValue::Mapping(entries), NodeValue::Mapping(earlier)) => {
                for (key, value) in entries {
                    earlier
                        .get(key)
                        .inspect(|earlier| value.adopt_comments(earlier));
                }
            }
            (NodeValue::Sequence(items), NodeValue::Sequence(earlier)) => {
                // A comment on the wrong item would set the wrong field, so go by name where there is one.
                let same_length = items.len() == earlier.len();
                for (index, item) in items.iter_mut().enumerate() {
                    let name = item.get("name").and_then(Self::as_str);
                    let has_same_name =
                        |other: &&Self| other.get("name").and_then(Self::as_str) == name;
                    let in_place = earlier.get(index).filter(|_| same_length);
                    let by_name = name.and_then(|_| {
                        in_place
                            .filter(has_same_name)
                            .or_else(|| earlier.iter().find(has_same_name))
                    });
                    by_name
                        .or(in_place)
                        .inspect(|earlier| item.adopt_comments(earlier));
                }
            }
            _ => {}
        }
    }

    /// Whether `other` has the same value, however it is written.
    pub fn has_value_of(&self, other: &Self) -> bool {
        self.to_json() == other.to_json()
    }

    /// The value as JSON.
    pub fn to_json(&self) -> Value {
        match &self.content {
            NodeValue::Scalar(scalar) => scalar.clone().into_json(),
            NodeValue::Sequence(items) => items.iter().map(Self::to_json).collect(),
            NodeValue::Mapping(entries) => entries
                .iter()
                .map(|(key, node)| (key.clone(), node.to_json()))
                .collect(),
        }
    }

    /// Reads the value into `T`. An error names the field and its line.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_path_to_error::deserialize(self.to_json()).map_err(|error| {
            let steps = error.path().iter().map(|segment| match segment {
                Segment::Seq { index } => index.to_string(),
                named => named.to_string(),
            });
            let line = self.line_of(steps);
            let at_root = error.path().iter().next().is_none();
            let path = if at_root {
                String::new()
            } else {
                error.path().to_string()
            };
            Problem::Field {
                path,
                message: error.into_inner().to_string(),
            }
            .at(line)
        })
    }
}

impl From<NodeValue> for Node {
    fn from(content: NodeValue) -> Self {
        Self {
            content,
            line: 0,
            comment: None,
        }
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self::from(match value {
            Value::String(text) => NodeValue::Scalar(Scalar::string(text)),
            Value::Array(items) => NodeValue::Sequence(items.into_iter().map(Self::from).collect()),
            Value::Object(entries) => NodeValue::Mapping(
                entries
                    .into_iter()
                    .map(|(key, v)| (key, v.into()))
                    .collect(),
            ),
            other => NodeValue::Scalar(Scalar::typed(other)),
        })
    }
}
