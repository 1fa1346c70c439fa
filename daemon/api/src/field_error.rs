//! What is wrong with a manifest, and at which field.

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;

/// One step from a value to a part of it.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Segment {
    /// A key of a map.
    Key(String),
    /// A position in a list.
    Index(usize),
}

/// The way from the top of a manifest to a field, shown as `spec.plans[0].name`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FieldPath(Vec<Segment>);

impl FieldPath {
    /// The keys and indices as text, outermost first.
    pub fn steps(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|segment| match segment {
            Segment::Key(key) => key.clone(),
            Segment::Index(index) => index.to_string(),
        })
    }

    /// The path of a field of this one.
    pub fn key(mut self, key: &str) -> Self {
        self.0.push(Segment::Key(key.to_owned()));
        self
    }

    /// The path of what is at `rest` in this one.
    pub(super) fn join(mut self, rest: &Self) -> Self {
        self.0.extend_from_slice(&rest.0);
        self
    }

    /// The path of an item of this list.
    pub fn index(mut self, index: usize) -> Self {
        self.0.push(Segment::Index(index));
        self
    }
}

impl From<&str> for FieldPath {
    /// Reads keys joined by dots.
    fn from(keys: &str) -> Self {
        keys.split('.').fold(Self::default(), Self::key)
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Key(key) if position == 0 => f.write_str(key)?,
                Segment::Key(key) => write!(f, ".{key}")?,
                Segment::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

/// A field of a manifest holds a value that it must not.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FieldError {
    /// The field; empty for the manifest as a whole.
    pub path: FieldPath,
    /// What is wrong with it.
    pub message: String,
}

impl FieldError {
    /// Says `message` of the field at `path`.
    pub fn new(path: impl Into<FieldPath>, message: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            message: message.into(),
        }
    }

    /// Deserializes `value`, and on failure names the field at fault.
    pub fn deserialize<T: DeserializeOwned>(value: &Value) -> Result<T, Self> {
        use serde_path_to_error::Segment as Step;
        serde_path_to_error::deserialize(value).map_err(|error| {
            let path = error
                .path()
                .iter()
                .fold(FieldPath::default(), |path, step| match step {
                    Step::Seq { index } => path.index(*index),
                    Step::Map { key } | Step::Enum { variant: key } => path.key(key),
                    Step::Unknown => path,
                });
            Self::new(path, error.into_inner().to_string())
        })
    }

    /// Fails if the list at `path` has more than `limit` items.
    pub(super) fn unless_at_most(path: &FieldPath, items: usize, limit: usize) -> Result<(), Self> {
        if items <= limit {
            return Ok(());
        }
        let message = format!("must have at most {limit} items");
        Err(Self::new(path.clone(), message))
    }

    /// Fails at the first item of the list at `path` whose name an earlier item has.
    pub(super) fn unless_unique<'a>(
        path: &FieldPath,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<(), Self> {
        let mut seen = std::collections::BTreeSet::new();
        match names
            .into_iter()
            .enumerate()
            .find(|(_, name)| !seen.insert(*name))
        {
            Some((index, name)) => Err(Self::new(
                path.clone().index(index),
                format!("{name} is listed twice"),
            )),
            None => Ok(()),
        }
    }
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.0.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for FieldError {}
