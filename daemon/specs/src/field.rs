//! A change to one field of a manifest.

use serde::Serialize;
use serde_json::{Value, json};

/// A new value for one field. Null removes the field.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    pub(crate) path: Vec<&'static str>,
    pub(crate) value: Value,
}

impl Edit {
    /// Replaces a field of `spec`.
    pub fn spec(field: &'static str, value: impl Serialize) -> Self {
        Self {
            path: vec!["spec", field],
            value: json!(value),
        }
    }

    /// Replaces a field of the spec in a generator's template.
    pub fn template(field: &'static str, value: impl Serialize) -> Self {
        Self {
            path: vec!["spec", "template", "spec", field],
            value: json!(value),
        }
    }

    /// Replaces an annotation.
    pub fn annotation(name: &'static str, value: String) -> Self {
        Self {
            path: vec!["metadata", "annotations", name],
            value: value.into(),
        }
    }

    /// Whether `manifest` has another value.
    pub(crate) fn changes(&self, manifest: &Value) -> bool {
        *self.path.iter().fold(manifest, |value, key| &value[*key]) != self.value
    }

    pub(crate) fn apply(&self, manifest: &mut Value) {
        let Some((field, parents)) = self.path.split_last() else {
            return;
        };
        let parent = parents.iter().fold(manifest, |value, key| &mut value[*key]);
        match parent.as_object_mut() {
            Some(fields) if self.value.is_null() => drop(fields.remove(*field)),
            _ => parent[*field] = self.value.clone(),
        }
    }
}
