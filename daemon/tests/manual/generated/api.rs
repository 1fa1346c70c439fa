//! The API reference, from the schemas of the CRDs.

use lockstep_api::{API_VERSION, crd};
use serde_json::Value;

use super::{listed, page, table};

const CONVENTIONS: &str = "\
All kinds are namespaced, and an unknown field is an error. On a hub, `kubectl explain` shows the same
descriptions. [Concepts](../concepts.md) explains the words.

| Type | Is written as |
|---|---|
| duration | `500ms`, `30s`, `5m` or `1h30m` |
| amount | a count such as `3`, or a percentage such as `25%`, which is rounded down |
| selector | a Kubernetes label selector, with `matchLabels` and `matchExpressions`; `{}` selects all |
| `{name}`, `{name, key}` | a Secret or ConfigMap of the same namespace; `key` is optional |

A field that is required within an optional one is needed only when that one is given.";

/// A field with at least so many below it gets a table of its own.
const SECTION: usize = 4;

pub fn reference() -> String {
    let intro = format!("# API reference\n\nThe `apiVersion` is `{API_VERSION}`.\n{CONVENTIONS}");
    let kinds = crd::definitions().map(|definition| kind(&definition["spec"]));
    let parts = [intro].into_iter().chain(kinds.into_iter().flatten());
    page("the types in daemon/api/src", parts)
}

fn kind(definition: &Value) -> Vec<String> {
    let (names, versions) = (&definition["names"], &definition["versions"]);
    let (kind, schema) = (
        text(&names["kind"]),
        &versions[0]["schema"]["openAPIV3Schema"],
    );
    let (about, short_name) = (text(&schema["description"]), text(&names["shortNames"][0]));
    let mut parts = vec![format!(
        "## {kind}\n\n{about} Its short name is `{short_name}`."
    )];
    for top in Field::within(schema, "") {
        let (large, small): (Vec<_>, Vec<_>) = Field::within(top.schema, "")
            .into_iter()
            .partition(|field| top.path == "spec" && field.below().len() >= SECTION);
        let links = large.iter().map(|field| {
            let [name, r#type, default, meaning] = field.row();
            let anchor = crate::page::anchor(&format!("{kind} {}.{}", top.path, field.path));
            [format!("[{name}](#{anchor})"), r#type, default, meaning]
        });
        let rest = small.iter().flat_map(Field::with_those_below);
        parts.push(format!("### {kind} {}\n\n{}", top.path, top.meaning()));
        parts.push(fields(links.chain(rest.map(|field| field.row()))));
        for field in &large {
            let below = Field::within(field.schema, "");
            let below = below.iter().flat_map(Field::with_those_below);
            parts.push(format!("### {kind} {}.{}", top.path, field.path));
            parts.push(fields(below.map(|field| field.row())));
        }
    }
    parts
}

fn fields(rows: impl Iterator<Item = [String; 4]>) -> String {
    table(["Field", "Type", "Default", "Meaning"], rows)
}

#[derive(Clone)]
struct Field<'a> {
    path: String,
    schema: &'a Value,
    is_required: bool,
}

impl<'a> Field<'a> {
    /// The fields of an object, or of a list's items, with the required ones first.
    fn within(schema: &'a Value, prefix: &str) -> Vec<Self> {
        let object = item(schema);
        let properties = object["properties"].as_object().into_iter().flatten();
        let mut fields: Vec<_> = properties
            .map(|(name, schema)| Self {
                path: format!("{prefix}{name}"),
                schema,
                is_required: items(&object["required"]).any(|it| it == name),
            })
            .collect();
        fields.sort_by_key(|field| (!field.is_required, field.path.clone()));
        fields
    }

    fn below(&self) -> Vec<Self> {
        if shorthand(item(self.schema)).is_some() {
            return Vec::new();
        }
        let list = if self.schema["type"] == "array" {
            "[]"
        } else {
            ""
        };
        let fields = Self::within(self.schema, &format!("{}{list}.", self.path));
        fields.iter().flat_map(Self::with_those_below).collect()
    }

    fn with_those_below(&self) -> Vec<Self> {
        [self.clone()].into_iter().chain(self.below()).collect()
    }

    fn row(&self) -> [String; 4] {
        let default = match &self.schema["default"] {
            _ if self.is_required => "required".to_owned(),
            Value::Null | Value::Object(_) | Value::Array(_) => String::new(),
            Value::String(word) => listed([word]),
            other => listed([other.to_string()]),
        };
        [
            listed([&self.path]),
            type_of(self.schema),
            default,
            self.meaning(),
        ]
    }

    /// The description, the values of an enum, and the rules that span an object's fields.
    fn meaning(&self) -> String {
        let value = item(self.schema);
        let about = text(&self.schema["description"]).lines().next();
        let mut lines = vec![about.unwrap_or_default().to_owned()];
        let variants = text(&value["description"]).lines().skip(1);
        lines.extend(variants.filter_map(|line| {
            let (word, meaning) = line.strip_prefix("- ")?.split_once(": ")?;
            Some(format!("`{word}`: {meaning}"))
        }));
        if lines.len() == 1 && value["enum"].is_array() {
            lines.push(format!(
                "One of {}.",
                listed(items(&value["enum"]).filter_map(Value::as_str))
            ));
        }
        if value["type"] == "object" {
            let rules = items(&value["x-kubernetes-validations"]);
            lines.extend(rules.map(|rule| format!("Rule: {}.", text(&rule["message"]))));
        }
        lines.join("<br>")
    }
}

/// The name of an object that is explained once, at the top of the page.
fn shorthand(schema: &Value) -> Option<&'static str> {
    let mut names: Vec<_> = schema["properties"]
        .as_object()?
        .keys()
        .map(String::as_str)
        .collect();
    names.sort_unstable();
    match names[..] {
        ["matchExpressions", "matchLabels"] => Some("selector"),
        ["name"] => Some("`{name}`"),
        ["key", "name"] => Some("`{name, key}`"),
        _ => None,
    }
}

fn type_of(schema: &Value) -> String {
    let values = &schema["additionalProperties"];
    match text(&schema["type"]) {
        "array" => format!("list of {}s", type_of(&schema["items"])),
        "object" if values.is_object() => format!("map of {}s", type_of(values)),
        "object" => shorthand(schema).unwrap_or("object").to_owned(),
        "string" if schema["format"] == "date-time" => "time".to_owned(),
        "string" if schema.to_string().contains("must be a duration") => "duration".to_owned(),
        _ if schema["x-kubernetes-int-or-string"] == true => "amount".to_owned(),
        other => other.to_owned(),
    }
}

/// The schema of a list's items, or else the schema itself.
fn item(schema: &Value) -> &Value {
    schema.get("items").unwrap_or(schema)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
