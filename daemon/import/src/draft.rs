//! A set in the making.

use std::collections::{BTreeMap, BTreeSet};

use lockstep_api::{API_VERSION, FieldError, RootSyncSet};
use lockstep_release::Fingerprint;
use serde_json::{Map, Value, json};

use crate::{
    document::{Document, Id},
    fields::{Fields, is_empty},
    note::Note,
    placeholder,
};

/// The sets and clusters that a catalog gives.
#[derive(Debug, Default)]
pub(crate) struct Drafts {
    pub(crate) sets: Vec<Draft>,
    /// The TargetClusters other than the tool's own, by name. Each is `metadata` and `spec`.
    pub(crate) clusters: BTreeMap<String, Value>,
    /// Those that concern no set.
    pub(crate) notes: Vec<Note>,
}

#[derive(Debug, Clone)]
pub(crate) struct Draft {
    /// The object that it is made from.
    pub(crate) from: Id,
    /// What it would like to be called.
    pub(crate) name: String,
    /// A Secret or a ConfigMap is named here as `NAMESPACE/NAME`, by [`reference`].
    pub(crate) spec: Value,
    /// If it is the template of a generator: the spec of that, with only `metadata` in its own `template`.
    pub(crate) generator: Option<Value>,
    /// Further objects whose place it takes.
    pub(crate) also_from: Vec<Id>,
    /// The objects whose sets it depends on.
    pub(crate) depends_on: BTreeSet<Id>,
    /// The release's name, should the path turn out to be a chart.
    pub(crate) release_name: Option<String>,
    /// The objects in its build that other sets may be made from.
    pub(crate) inputs: Vec<(Id, Fingerprint)>,
    pub(crate) notes: Vec<Note>,
}

/// A reference to a Secret or a ConfigMap. The name that it will have is chosen at the end.
pub(crate) fn reference(data: &Id) -> Value {
    json!({"name": format!("{}/{}", data.namespace, data.name)})
}

/// An item of `varsFrom` or `valuesFrom`.
pub(crate) fn data_from(data: &Id) -> Value {
    json!({if data.kind == "Secret" { "secretRef" } else { "configMapRef" }: reference(data)})
}

/// Calls `visit` with each reference in `value`, and with its name to change.
pub(crate) fn each_reference(value: &mut Value, visit: &mut impl FnMut(Id, &mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|it| each_reference(it, visit)),
        Value::Object(fields) => {
            for (key, value) in fields {
                let kind = match key.as_str() {
                    "secretRef" => "Secret",
                    "configMapRef" => "ConfigMap",
                    "values" | "vars" => continue,
                    _ => {
                        each_reference(value, visit);
                        continue;
                    }
                };
                let parts = value["name"].as_str().and_then(|it| it.split_once('/'));
                if let Some(id) = parts.map(|(namespace, name)| Id::new(kind, namespace, name)) {
                    visit(id, &mut value["name"]);
                }
            }
        }
        _ => {}
    }
}

impl Draft {
    /// For the cluster of this name.
    pub(crate) fn new(from: &Id, cluster: &str) -> Self {
        Self {
            from: from.clone(),
            name: from.name.clone(),
            spec: json!({"clusters": {"names": [cluster]}}),
            generator: None,
            also_from: Vec::new(),
            depends_on: BTreeSet::new(),
            release_name: None,
            inputs: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// The field at `path`, which is keys with dots between them.
    pub(crate) fn get(&self, path: &str) -> &Value {
        path.split('.').fold(&self.spec, |value, key| &value[key])
    }

    /// Sets a field, unless `value` is empty.
    pub(crate) fn set(&mut self, path: &str, value: impl Into<Value>) {
        let value = value.into();
        if !is_empty(&value) {
            *self.entry(path) = value;
        }
    }

    /// Sets a field to `true`, if it is so.
    pub(crate) fn switch(&mut self, path: &str, is_on: bool) {
        self.set(path, is_on.then_some(true));
    }

    /// Adds to a list.
    pub(crate) fn push(&mut self, path: &str, item: impl Into<Value>) {
        match self.entry(path) {
            Value::Array(items) => items.push(item.into()),
            other => *other = json!([item.into()]),
        }
    }

    pub(crate) fn remove(&mut self, path: &str) {
        remove(
            &mut self.spec,
            &path.split('.').map(str::to_owned).collect::<Vec<_>>(),
        );
    }

    /// Moves the fields `names` of `from` to the same names under `to`.
    pub(crate) fn copy(&mut self, fields: &mut Fields<'_>, from: &str, to: &str, names: &[&str]) {
        for name in names {
            self.set(
                &format!("{to}.{name}"),
                fields.take(&format!("{from}.{name}")),
            );
        }
    }

    /// Sets `build.path`, as a person would write it.
    pub(crate) fn set_path(&mut self, path: &str) {
        self.set("build.path", tidy_path(path));
    }

    /// Sets the chart of a Helm source. No other tool stops at a major version.
    pub(crate) fn set_chart(&mut self, name: &str, version: Option<String>) {
        self.set("source.type", "Helm");
        self.set("source.helm.name", name);
        let is_range = !version.as_deref().is_some_and(is_exact_version);
        self.set("source.upgradePolicy", is_range.then_some("Ignore"));
        self.set("source.helm.version", version.filter(|it| it != "*"));
    }

    /// The Secrets and ConfigMaps that it refers to.
    pub(crate) fn references(&self) -> BTreeSet<Id> {
        let mut found = placeholder::sources(&self.spec);
        each_reference(&mut json!([self.spec, self.generator]), &mut |id, _| {
            found.insert(id);
        });
        found
    }

    /// Whether it is for the cluster of this name alone.
    pub(crate) fn is_only_on(&self, cluster: &str) -> bool {
        self.spec["clusters"] == json!({"names": [cluster]})
    }

    /// The set, with the names that `name_of` gives to Secrets and ConfigMaps.
    pub(crate) fn parse(&self, name_of: impl Fn(&Id) -> String) -> Result<RootSyncSet, FieldError> {
        let mut spec = self.spec.clone();
        each_reference(&mut spec, &mut |id, name| *name = name_of(&id).into());
        let metadata = json!({"name": "draft"});
        if self.generator.is_some() {
            // What an item gives can only be checked with that.
            let sample = |text: &str| {
                if placeholder::is_in(&text) {
                    "1".to_owned()
                } else {
                    text.to_owned()
                }
            };
            for field in [
                "/source/helm/version",
                "/build/helm/chart/version",
                "/clusters/names",
            ] {
                spec.pointer_mut(field)
                    .into_iter()
                    .for_each(|it| placeholder::rewrite(it, &sample));
            }
            spec.pointer_mut("/source/helm/url")
                .into_iter()
                .filter(placeholder::is_in)
                .for_each(|it| *it = "oci://example.com".into());
        }
        RootSyncSet::from_json(
            &json!({"apiVersion": API_VERSION, "kind": "RootSyncSet", "metadata": metadata, "spec": spec}),
        )
    }

    /// Leaves out each field that a set cannot have as it is, with a note. Tells whether a set is left.
    pub(crate) fn settle(&mut self, document: &Document) -> bool {
        while let Err(error) = self.parse(|id| id.name.clone()) {
            let steps: Vec<_> = error.path.steps().skip(1).collect();
            let is_vital = steps.len() < 2
                || steps[0] == "clusters"
                || (steps[0] == "source" && steps[1] != "interval");
            // Half an item could mean something else.
            let item = steps.iter().position(|step| step.parse::<usize>().is_ok());
            let is_left = !is_vital
                && remove(
                    &mut self.spec,
                    &steps[..item.map_or(steps.len(), |at| at + 1)],
                );
            let outcome = if is_left {
                "that is left out"
            } else {
                "no set is made"
            };
            self.notes
                .push(document.note(true, "", format!("the set's {error}, so {outcome}")));
            if !is_left {
                return false;
            }
        }
        true
    }

    fn entry(&mut self, path: &str) -> &mut Value {
        path.split('.').fold(&mut self.spec, |value, key| {
            if !value.is_object() {
                *value = Map::new().into();
            }
            &mut value[key]
        })
    }
}

/// Removes a field, and the maps that this leaves empty. Tells whether it was there.
fn remove(value: &mut Value, steps: &[String]) -> bool {
    match (value, steps) {
        (Value::Object(fields), [key, rest @ ..]) => {
            let is_removed = fields
                .get_mut(key)
                .is_some_and(|it| rest.is_empty() || remove(it, rest));
            if is_removed && (rest.is_empty() || is_empty(&fields[key])) {
                fields.remove(key);
            }
            is_removed
        }
        (Value::Array(items), [index]) => {
            let index = index.parse().ok().filter(|it| *it < items.len());
            index.map(|it| items.remove(it)).is_some()
        }
        _ => false,
    }
}

/// A path without empty steps and `.`. That of the root is empty.
pub(crate) fn tidy_path(path: &str) -> String {
    let steps = path.split('/').filter(|step| !["", "."].contains(step));
    steps.collect::<Vec<_>>().join("/")
}

fn is_exact_version(version: &str) -> bool {
    let core = version
        .trim_start_matches('v')
        .split(['-', '+'])
        .next()
        .unwrap_or_default();
    let numbers = core.split('.').map(|it| it.parse::<u64>().is_ok());
    !version.contains(' ') && numbers.eq([true; 3])
}
