//! The custom resource definitions, generated from the Rust types.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::{
    GROUP, ResourceSpec, RootSyncSetSpec, SetGeneratorSpec, TargetClusterSpec, VERSION, trigger,
};

/// The definitions of RootSyncSet, TargetCluster and SetGenerator.
pub fn definitions() -> [Value; 3] {
    let ready = |field| format!(r#".status.conditions[?(@.type=="Ready")].{field}"#);
    let column = |name, r#type, path: &str| json!({"name": name, "type": r#type, "jsonPath": path});
    let wide = |name, r#type, path: &str| json!({"name": name, "type": r#type, "jsonPath": path, "priority": 1});
    let mut sets = definition::<RootSyncSetSpec>(
        "rss",
        "One source, built and applied to chosen clusters.",
        &[
            column("Ready", "string", &ready("status")),
            column("Reason", "string", &ready("reason")),
            column("Clusters", "integer", ".status.aggregated.total"),
            column("Healthy", "integer", ".status.aggregated.ready"),
            column("Revision", "string", ".status.source.revision"),
            column("Age", "date", ".metadata.creationTimestamp"),
            wide("Release", "string", ".status.source.release"),
            wide("Message", "string", &ready("message")),
        ],
    );
    sets["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["x-kubernetes-validations"] =
        trigger::rules();
    let clusters = definition::<TargetClusterSpec>(
        "tc",
        "A cluster that RootSyncSets can be applied to.",
        &[
            column("Ready", "string", &ready("status")),
            column("Reason", "string", &ready("reason")),
            column("Version", "string", ".status.version"),
            column("Paused", "boolean", ".spec.paused"),
            column("Age", "date", ".metadata.creationTimestamp"),
            wide("Message", "string", &ready("message")),
        ],
    );
    let generators = definition::<SetGeneratorSpec>(
        "sgen",
        "One RootSyncSet for each folder, file, list item or pull request.",
        &[
            column("Ready", "string", &ready("status")),
            column("Reason", "string", &ready("reason")),
            column("Sets", "integer", ".status.sets"),
            column("Age", "date", ".metadata.creationTimestamp"),
            wide("Message", "string", &ready("message")),
        ],
    );
    [sets, clusters, generators]
}

fn definition<S>(short_name: &str, description: &str, columns: &[Value]) -> Value
where
    S: ResourceSpec<Status: JsonSchema> + JsonSchema,
{
    let mut status = schema::<S::Status>();
    each_node(&mut status, &|node| drop(node.remove("default")));
    // Without a status, kstatus would call an object that no daemon has seen current.
    status["default"] = json!({"observedGeneration": -1});
    // One daemon writes it whole. Tracking a manager for each field makes that a quarter dearer.
    status["x-kubernetes-map-type"] = "atomic".into();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{GROUP}", S::PLURAL)},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": S::KIND,
                "plural": S::PLURAL,
                "singular": S::KIND.to_lowercase(),
                "shortNames": [short_name],
                "categories": ["lockstep"],
            },
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "description": description,
                    "required": ["spec"],
                    "properties": {"spec": schema::<S>(), "status": status},
                }},
            }],
        },
    })
}

/// The schema of `T` in the structural subset of OpenAPI that Kubernetes takes.
fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value();
    each_node(&mut schema, &|node| {
        drop_null(node);
        unwrap_description(node);
        merge_variants(node);
        // The API server prunes unknown fields, and kubectl makes that an error.
        if let Some(&Value::Bool(is_open)) = node.get("additionalProperties") {
            node.remove("additionalProperties");
            if is_open {
                node.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
            }
        }
        node.remove("title");
        // The server warns of formats that it does not know, such as `uint`.
        node.retain(|key, value| key != "format" || value == "date-time" || value == "int64");
    });
    schema
}

type Node = Map<String, Value>;

fn each_node(schema: &mut Value, change: &impl Fn(&mut Node)) {
    let Value::Object(node) = schema else {
        return;
    };
    change(node);
    for (key, value) in node {
        match (key.as_str(), value) {
            ("properties", Value::Object(fields)) => {
                fields
                    .values_mut()
                    .for_each(|field| each_node(field, change));
            }
            ("items" | "additionalProperties", part) => each_node(part, change),
            _ => {}
        }
    }
}

/// An optional field is one that may be absent: the server drops a null before it validates.
fn drop_null(node: &mut Node) {
    if let Some(Value::Array(mut alternatives)) = node.remove("anyOf")
        && let Value::Object(present) = alternatives.swap_remove(0)
    {
        for (key, value) in present {
            node.entry(key).or_insert(value);
        }
    }
    if let Some(first) = node.get("type").and_then(|types| types.get(0)).cloned() {
        node.insert("type".into(), first);
    }
}

/// Turns the documented variants of an enum into an `enum`, and lists them in the description.
fn merge_variants(node: &mut Node) {
    let Some(Value::Array(variants)) = node.remove("oneOf") else {
        return;
    };
    let text = |value: &Value| value.as_str().unwrap_or_default().replace('\n', " ");
    let intro = node.get("description").map(text);
    let lines = variants
        .iter()
        .map(|it| format!("- {}: {}", text(&it["const"]), text(&it["description"])));
    let description: Vec<_> = intro.into_iter().chain(lines).collect();
    node.insert("description".into(), description.join("\n").into());
    node.insert("type".into(), "string".into());
    node.insert(
        "enum".into(),
        variants
            .iter()
            .map(|variant| variant["const"].clone())
            .collect(),
    );
}

/// `kubectl explain` wraps lines itself.
fn unwrap_description(node: &mut Node) {
    if let Some(Value::String(description)) = node.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_has_a_description() {
        for mut definition in definitions() {
            let schema = &mut definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
            each_node(schema, &|node| {
                let fields = node.get("properties").and_then(Value::as_object);
                for (name, field) in fields.into_iter().flatten() {
                    assert!(field["description"].is_string(), "{name}");
                }
            });
        }
    }
}
