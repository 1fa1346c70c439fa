//! The live objects of a chart on two clusters, and whether they agree.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::{Cluster, compare::difference, manifest};

/// A kind as in `Deployment.apps`, a namespace if one is written, and a name.
type Name = (String, Option<String>, String);

/// Every object that a chart has had so far, with the JSON pointers of its random values.
#[derive(Default)]
pub(super) struct Names(BTreeMap<Name, BTreeSet<String>>);

/// What one cluster has of them.
#[derive(Default)]
pub(super) struct State(BTreeMap<Name, Value>);

impl Names {
    pub(super) fn add(&mut self, printed: &str) {
        for object in manifest::parse(printed).iter().filter(|it| it.is_object()) {
            self.0.entry(name(object)).or_default();
        }
    }

    /// Takes what differs between two renderings for random.
    pub(super) fn note_random(&mut self, first: &str, second: &str) {
        for (first, second) in manifest::parse(first).iter().zip(&manifest::parse(second)) {
            if let Some(pointers) = self.0.get_mut(&name(first)) {
                add_differing(first, second, "", pointers);
            }
        }
    }
}

impl State {
    pub(super) async fn of(cluster: &Cluster, namespace: &str, names: &Names) -> Self {
        let mut objects = BTreeMap::new();
        for key @ (kind, own, name) in names.0.keys() {
            let live = cluster
                .get(kind, own.as_deref().unwrap_or(namespace), name)
                .await;
            let live = live.filter(|it| it["metadata"]["deletionTimestamp"].is_null());
            objects.extend(live.map(|live| (key.clone(), live)));
        }
        Self(objects)
    }

    fn at(&self, name: &Name, pointer: &str) -> Option<&Value> {
        self.0.get(name)?.pointer(pointer)
    }
}

/// The states are Helm's and Lockstep's. They must be equal but for random values, and of those and
/// the UIDs, what Helm has kept since `before` Lockstep must have kept too.
pub(super) fn compare(now: &[State; 2], before: &[State; 2], names: &Names) -> Result<(), String> {
    for (name, random) in &names.0 {
        let place = format!("{} {}", name.0, name.2);
        let [helm, own] = [0, 1].map(|it| now[it].0.get(name).map(|it| comparable(it, random)));
        if let Some(how) = difference(&place, own.as_ref(), helm.as_ref()) {
            return Err(how);
        }
        for pointer in random.iter().map(String::as_str).chain(["/metadata/uid"]) {
            let [helm, own] =
                [0, 1].map(|it| now[it].at(name, pointer) == before[it].at(name, pointer));
            if helm && !own {
                return Err(format!(
                    "Helm has kept {place}{pointer}, and Lockstep has not"
                ));
            }
        }
    }
    Ok(())
}

/// The object without what its server has chosen, the tools' marks, and the text of random values.
fn comparable(object: &Value, random: &BTreeSet<String>) -> Value {
    let of_job = json!({"batch.kubernetes.io/controller-uid": null, "controller-uid": null});
    let noise = json!({
        "metadata": {
            "uid": null, "resourceVersion": null, "generation": null, "creationTimestamp": null,
            "managedFields": null, "finalizers": null,
            "labels": of_job,
        },
        "spec": {"clusterIP": null, "clusterIPs": null, "template": {"metadata": {"labels": of_job}}},
        "status": null,
    });
    let mut object = manifest::merged(object.clone(), &noise);
    for map in ["labels", "annotations"] {
        let is_mark = |name: &str| {
            let prefixes = ["meta.helm.sh/", "lockstep.dev/", "applyset.kubernetes.io/"];
            name == "app.kubernetes.io/managed-by" || prefixes.iter().any(|it| name.starts_with(it))
        };
        let mut marks = object["metadata"][map]
            .as_object()
            .cloned()
            .unwrap_or_default();
        marks.retain(|name, _| !is_mark(name));
        object["metadata"][map] = marks.into();
    }
    let mut chosen =
        vec!["/spec/selector/matchLabels/batch.kubernetes.io~1controller-uid".to_owned()];
    let ports = object["spec"]["ports"].as_array().map_or(0, Vec::len);
    chosen.extend((0..ports).map(|index| format!("/spec/ports/{index}/nodePort")));
    for pointer in chosen.iter().chain(random) {
        if let Some(value) = object.pointer_mut(pointer) {
            *value = "any".into();
        }
    }
    object
}

fn name(object: &Value) -> Name {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    let group = text("/apiVersion").and_then(|it| it.split_once('/'));
    let group = group
        .map(|(group, _)| format!(".{group}"))
        .unwrap_or_default();
    (
        format!("{}{group}", text("/kind").unwrap_or_default()),
        text("/metadata/namespace").map(str::to_owned),
        text("/metadata/name").unwrap_or_default().to_owned(),
    )
}

fn add_differing(first: &Value, second: &Value, pointer: &str, all: &mut BTreeSet<String>) {
    match first {
        _ if first == second => {}
        Value::Object(fields) => {
            for (key, value) in fields {
                let step = key.replace('~', "~0").replace('/', "~1");
                add_differing(value, &second[key], &format!("{pointer}/{step}"), all);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                add_differing(item, &second[index], &format!("{pointer}/{index}"), all);
            }
        }
        _ => drop(all.insert(pointer.replace("/stringData/", "/data/"))),
    }
}
