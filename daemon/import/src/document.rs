//! An object that an import reads, and where it is written.

use std::{collections::BTreeMap, fmt};

use base64::{Engine as _, engine::general_purpose::STANDARD};
use lockstep_api::Tool;
use lockstep_render::yaml::Node;
use serde_json::Value;

use crate::note::Note;

/// Which object it is. The kinds of the tools have different names.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id {
    pub(crate) kind: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl Id {
    pub(crate) fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            kind: kind.to_owned(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// One of a tool's own objects, a Secret or a ConfigMap.
#[derive(Clone, PartialEq)]
pub(crate) struct Document {
    pub(crate) id: Id,
    pub(crate) json: Value,
    /// There is none for a Secret or a ConfigMap.
    pub(crate) tool: Option<Tool>,
    /// Its file, and itself as it is written there. There is none for an object from a cluster.
    pub(crate) written: Option<(String, Option<Node>)>,
    /// The object in whose build it was found.
    pub(crate) parent: Option<Id>,
}

impl Document {
    /// There is none for an object of another kind.
    pub(crate) fn new(json: Value) -> Option<Self> {
        let (version, kind) = (json["apiVersion"].as_str()?, json["kind"].as_str()?);
        let tool = Tool::of_kind(version.split('/').next()?, kind);
        let usual_namespace = match (tool, version, kind) {
            (Some(Tool::ArgoCd), ..) => "argocd",
            (Some(Tool::ConfigSync), ..) => "config-management-system",
            (Some(Tool::Flux), ..) | (None, "v1", "Secret" | "ConfigMap") => "default",
            (None, ..) => return None,
        };
        let namespace = json["metadata"]["namespace"]
            .as_str()
            .unwrap_or(usual_namespace);
        let id = Id::new(kind, namespace, json["metadata"]["name"].as_str()?);
        Some(Self {
            id,
            json,
            tool,
            written: None,
            parent: None,
        })
    }

    /// A note on the field at `path`, or with an empty one on the whole object.
    pub(crate) fn note(&self, is_gap: bool, path: &str, text: impl fmt::Display) -> Note {
        let field = if path.is_empty() {
            String::new()
        } else {
            format!("{path}: ")
        };
        let (place, text) = match &self.written {
            None => (self.id.to_string(), format!("{field}{text}")),
            Some((file, node)) => {
                let line = node
                    .as_ref()
                    .map(|it| format!(":{}", it.line_of(path.split('.'))));
                let place = format!("{file}{}", line.unwrap_or_default());
                (
                    place,
                    format!("{} {}: {field}{text}", self.id.kind, self.id.name),
                )
            }
        };
        Note {
            is_gap,
            place,
            text,
        }
    }

    pub(crate) fn label(&self, name: &str) -> Option<&str> {
        self.json["metadata"]["labels"][name].as_str()
    }

    /// The entries of a Secret or a ConfigMap. Those that are encrypted have no use but for their keys.
    pub(crate) fn entries(&self) -> BTreeMap<String, String> {
        let texts = |field: &str| {
            let entries = self.json[field].as_object().into_iter().flatten();
            entries.map(|(key, value)| (key.clone(), text_of(value).unwrap_or_default()))
        };
        let decode = |(key, text): (String, String)| match STANDARD.decode(&text) {
            Ok(bytes) if self.id.kind == "Secret" => {
                (key, String::from_utf8_lossy(&bytes).into_owned())
            }
            _ => (key, text),
        };
        texts("data")
            .map(decode)
            .chain(texts("stringData"))
            .collect()
    }
}

/// Shows none of its values.
impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}

/// A string, or a number or a boolean that lacks its quotes.
pub(crate) fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
