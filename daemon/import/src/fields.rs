//! Reads an object by taking its fields out, so that none can be dropped in silence.
//!
//! A path is keys and indexes with dots between them. A field of the wrong type stays where it is.

use std::fmt::Display;

use serde_json::Value;

use crate::{
    document::{Document, Id, items, text_of},
    note::Note,
};

pub(crate) struct Fields<'a> {
    pub(crate) document: &'a Document,
    whole: Value,
    rest: Value,
    notes: Vec<Note>,
}

fn pointer(path: &str) -> String {
    format!("/{}", path.replace('.', "/"))
}

impl<'a> Fields<'a> {
    pub(crate) fn new(document: &'a Document) -> Self {
        Self::of(document, document.json.clone())
    }

    /// Reads `json`, which was made from `document`.
    pub(crate) fn of(document: &'a Document, json: Value) -> Self {
        Self {
            document,
            rest: json.clone(),
            whole: json,
            notes: Vec::new(),
        }
    }

    /// Looks at a field, and leaves it.
    pub(crate) fn peek(&self, path: &str) -> &Value {
        self.whole.pointer(&pointer(path)).unwrap_or(&Value::Null)
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        !self.peek(path).is_null()
    }

    pub(crate) fn take(&mut self, path: &str) -> Value {
        self.rest.pointer_mut(&pointer(path)).map(Value::take);
        self.peek(path).clone()
    }

    /// There is none for an empty string.
    pub(crate) fn text(&mut self, path: &str) -> Option<String> {
        let text = text_of(self.peek(path))?;
        self.take(path);
        Some(text).filter(|it| !it.is_empty())
    }

    pub(crate) fn flag(&mut self, path: &str) -> bool {
        self.peek(path).is_boolean() && self.take(path) == true
    }

    /// The paths of the items of a list.
    pub(crate) fn items(&self, path: &str) -> Vec<String> {
        (0..items(self.peek(path)).len())
            .map(|index| format!("{path}.{index}"))
            .collect()
    }

    pub(crate) fn texts(&mut self, path: &str) -> Vec<String> {
        self.items(path)
            .iter()
            .filter_map(|item| self.text(item))
            .collect()
    }

    /// The object that the reference at `path` names, by default of this `kind` and in the same namespace.
    pub(crate) fn reference(&mut self, path: &str, kind: &str) -> Option<Id> {
        let name = self.text(&format!("{path}.name"))?;
        let [own_kind, namespace, _] =
            ["kind", "namespace", "apiVersion"].map(|it| self.text(&format!("{path}.{it}")));
        let namespace = namespace.as_ref().unwrap_or(&self.document.id.namespace);
        Some(Id::new(
            own_kind.as_deref().unwrap_or(kind),
            namespace,
            &name,
        ))
    }

    /// Passes over the fields `names` of `parent`, which make no difference to what is deployed.
    pub(crate) fn skip(&mut self, parent: &str, names: &[&str]) {
        for name in names {
            self.take(&format!("{parent}.{name}"));
        }
    }

    /// Passes over those of the fields `names` of `parent` that have this `value`.
    pub(crate) fn skip_if(&mut self, parent: &str, names: &[&str], value: impl Into<Value>) {
        let value = value.into();
        for path in names.iter().map(|name| format!("{parent}.{name}")) {
            if *self.peek(&path) == value {
                self.take(&path);
            }
        }
    }

    /// Notes that the field at `path` is left out, and why.
    pub(crate) fn gap(&mut self, path: &str, why: impl Display) {
        self.take(path);
        self.notes.push(self.document.note(true, path, why));
    }

    /// Notes something about the field at `path` that a person has to do, or to know.
    pub(crate) fn remark(&mut self, path: &str, text: impl Display) {
        self.notes.push(self.document.note(false, path, text));
    }

    /// The notes so far, for an object of which no set is made.
    pub(crate) fn abandon(self) -> Vec<Note> {
        self.notes
    }

    /// The notes, with one for each field of `spec` that nobody has taken.
    pub(crate) fn finish(mut self) -> Vec<Note> {
        let mut left = Vec::new();
        leftovers(&self.rest["spec"], &self.whole["spec"], "spec", &mut left);
        let gaps = left
            .iter()
            .map(|path| self.document.note(true, path, "Lockstep has no equivalent"));
        self.notes.extend(gaps);
        self.notes
    }
}

/// Adds the paths that name what is left: the highest below which nothing was taken, or its only field.
fn leftovers(rest: &Value, whole: &Value, path: &str, left: &mut Vec<String>) {
    match rest {
        _ if says_nothing(rest) => {}
        Value::Object(fields) if rest != whole || path == "spec" || fields.len() == 1 => {
            for (key, value) in fields {
                leftovers(value, &whole[key], &format!("{path}.{key}"), left);
            }
        }
        Value::Array(items) if rest != whole => {
            for (index, item) in items.iter().enumerate() {
                leftovers(item, &whole[index], &format!("{path}.{index}"), left);
            }
        }
        _ => left.push(path.to_owned()),
    }
}

fn says_nothing(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(says_nothing),
        Value::Object(fields) => fields.values().all(says_nothing),
        other => is_empty(other),
    }
}

pub(crate) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
