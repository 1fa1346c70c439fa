//! The objects that most tests need. JSON is YAML too, so `to_string` makes a manifest of one.

use serde::Deserialize;
use serde_json::{Value, json};

/// A Namespace.
pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

/// A ConfigMap with the one key `value`.
pub fn config_map(namespace: &str, name: &str, value: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"namespace": namespace, "name": name},
        "data": {"value": value},
    })
}

/// A Deployment of one container, `main`. With no replicas it becomes ready by itself; with some,
/// it takes a [`Kubelet`](crate::Kubelet).
pub fn deployment(namespace: &str, name: &str, image: &str, replicas: u32) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {
                "metadata": {"labels": {"app": name}},
                "spec": {"containers": [{"name": "main", "image": image}]},
            },
        },
    })
}

/// The image of a workload's first container.
pub fn image(workload: &Value) -> &str {
    workload["spec"]["template"]["spec"]["containers"][0]["image"]
        .as_str()
        .unwrap_or_default()
}

/// The definition of a namespaced `kind` in `group/v1`, whose `spec` and `status` take anything.
pub fn crd(group: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "properties": {"spec": anything, "status": anything},
                }},
            }],
        },
    })
}

/// The definition of another tool's `kind`, which takes anything and has no `status` subresource.
pub fn schemaless_crd(group: &str, version: &str, kind: &str) -> Value {
    let mut crd = crd(group, kind);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    crd["spec"]["versions"] =
        json!([{"name": version, "served": true, "storage": true, "schema": schema}]);
    crd
}

/// The objects in YAML text of any number of documents.
pub fn parse(yaml: &str) -> Vec<Value> {
    serde_yaml::Deserializer::from_str(yaml)
        .map(|document| {
            Value::deserialize(document).unwrap_or_else(|error| panic!("{error} in:\n{yaml}"))
        })
        .filter(|object| !object.is_null())
        .collect()
}

/// Objects as YAML text, one document each.
pub fn print<'a>(objects: impl IntoIterator<Item = &'a Value>) -> String {
    let documents: Vec<_> = objects
        .into_iter()
        .map(|object| format!("{object:#}\n"))
        .collect();
    documents.join("---\n")
}

/// A Secret with one key.
pub fn secret(namespace: &str, name: &str, key: &str, value: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"namespace": namespace, "name": name},
        "stringData": {key: value},
    })
}

/// An object of one of Lockstep's own kinds.
pub fn lockstep(kind: &str, namespace: &str, name: &str, spec: &Value) -> Value {
    json!({
        "apiVersion": "lockstep.dev/v1alpha1",
        "kind": kind,
        "metadata": {"namespace": namespace, "name": name},
        "spec": spec,
    })
}

/// `base` with `overlay` laid over it as a JSON merge patch, in which null removes a key.
pub fn merged(mut base: Value, overlay: &Value) -> Value {
    json_patch::merge(&mut base, overlay);
    base
}
