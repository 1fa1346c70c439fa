//! From drafts to the manifests that an import prints.

mod rewrite;
mod text;

use std::collections::{BTreeMap, BTreeSet};

use lockstep_api::{API_VERSION, IMPORTED_FROM};
use lockstep_render::variables;
use serde_json::{Value, json};

pub use self::rewrite::Rewrite;
use crate::{
    catalog::Catalog,
    document::{Document, Id},
    draft::{Draft, Drafts, data_from, each_reference},
    names,
    note::Note,
    old_name::{HELM, OldName},
    placeholder,
};

/// The result of an import.
#[derive(Debug)]
pub struct Import {
    /// The TargetClusters, the ConfigMaps and the sets.
    pub objects: Vec<Imported>,
    /// The notes that belong to none of them.
    pub notes: Vec<Note>,
}

/// One object of the result.
#[derive(Debug)]
pub struct Imported {
    manifest: Value,
    /// What a person has to know of it.
    pub notes: Vec<Note>,
}

#[derive(Clone, Copy)]
pub(crate) struct Layout<'a> {
    pub(crate) namespace: &'a str,
    pub(crate) home: &'a str,
    pub(crate) kubeconfig: Option<&'a Value>,
    pub(crate) shadow: bool,
}

struct Writer<'a> {
    layout: Layout<'a>,
    catalog: &'a Catalog,
    /// The names of the sets that are made from each object.
    sets: BTreeMap<Id, Vec<String>>,
    /// Those of the Secrets and ConfigMaps that are referred to.
    data: BTreeMap<Id, String>,
}

pub(crate) fn write(
    Drafts {
        sets,
        mut clusters,
        mut notes,
    }: Drafts,
    catalog: &Catalog,
    layout: Layout<'_>,
) -> Import {
    let mut references: BTreeSet<_> = sets
        .iter()
        .flat_map(|it| all_references(it, catalog))
        .collect();
    for cluster in clusters.values_mut() {
        each_reference(cluster, &mut |id, _| _ = references.insert(id));
    }
    let mut writer = Writer {
        layout,
        catalog,
        sets: BTreeMap::new(),
        data: names::of_data(&references, catalog),
    };
    let names = names::of_sets(&sets);
    for (set, name) in sets.iter().zip(&names) {
        writer
            .sets
            .entry(set.from.clone())
            .or_default()
            .push(name.clone());
    }
    let home = &mut clusters.entry(layout.home.to_owned()).or_default()["spec"];
    match layout.kubeconfig {
        Some(kubeconfig) => home["kubeconfig"] = kubeconfig.clone(),
        None => home["inCluster"] = json!({}),
    }
    let clusters = clusters
        .into_iter()
        .map(|(name, cluster)| writer.object("TargetCluster", &name, cluster));
    let mut objects: Vec<_> = clusters.collect();
    objects.extend(writer.data(&mut notes));
    let mut sets: Vec<_> = names.iter().zip(sets).collect();
    sets.sort_by_key(|(name, _)| *name);
    objects.extend(sets.into_iter().map(|(name, set)| writer.set(name, set)));
    Import { objects, notes }
}

/// With those whose values the set's ConfigMaps need.
fn all_references(set: &Draft, catalog: &Catalog) -> BTreeSet<Id> {
    let mut all = set.references();
    all.extend(needed_variables(set, catalog));
    all
}

/// The Secrets and ConfigMaps that placeholders in the set, or in its ConfigMaps, stand for.
fn needed_variables(set: &Draft, catalog: &Catalog) -> BTreeSet<Id> {
    let references = set.references();
    let maps = references
        .iter()
        .filter(|it| it.kind == "ConfigMap")
        .filter_map(|it| catalog.get(it));
    let values = maps.map(|it| &it.json["data"]).chain([&set.spec]);
    values.flat_map(placeholder::sources).collect()
}

impl Writer<'_> {
    fn object(&self, kind: &str, name: &str, mut manifest: Value) -> Imported {
        (manifest["apiVersion"], manifest["kind"]) = (API_VERSION.into(), kind.into());
        manifest["metadata"]["name"] = name.into();
        manifest["metadata"]["namespace"] = self.layout.namespace.into();
        each_reference(&mut manifest["spec"], &mut |id, name| {
            *name = self.data.get(&id).cloned().into();
        });
        placeholder::rewrite(&mut manifest, &placeholder::spell_out);
        drop_nulls(&mut manifest);
        Imported {
            manifest,
            notes: Vec::new(),
        }
    }

    /// Copies of the ConfigMaps. Of the Secrets there are only notes.
    fn data(&self, notes: &mut Vec<Note>) -> Vec<Imported> {
        let mut copies = BTreeMap::new();
        for (id, name) in &self.data {
            let is_plain = |it: &&Document| {
                id.kind == "ConfigMap"
                    && it.json["sops"].is_null()
                    && !self.catalog.may_be_decrypted(it)
            };
            if let Some(document) = self.catalog.get(id).filter(is_plain) {
                let mut copy = self.object(&id.kind, name, json!({"data": document.entries()}));
                copy.manifest["apiVersion"] = "v1".into();
                copies.insert(name, copy);
            } else {
                let text = format!(
                    "the sets need it as {}/{name}, on the hub or in the configuration folder",
                    self.layout.namespace
                );
                notes.push(Note {
                    is_gap: false,
                    place: id.to_string(),
                    text,
                });
            }
        }
        copies.into_values().collect()
    }

    fn set(&self, name: &str, mut set: Draft) -> Imported {
        self.withhold_what_may_be_decrypted(&mut set);
        // In these, what looks like a variable is only text to the other tool.
        for field in ["/build/helm/values", "/build/jsonnet", "/build/vars"] {
            if let Some(value) = set.spec.pointer_mut(field) {
                placeholder::rewrite(value, &|text| variables::escape(text, |_| true));
            }
        }
        let mut listed = BTreeSet::new();
        each_reference(&mut set.get("build.varsFrom").clone(), &mut |id, _| {
            _ = listed.insert(id);
        });
        let needed = needed_variables(&set, self.catalog);
        let mut vars_from: Vec<_> = needed.difference(&listed).map(data_from).collect();
        vars_from.extend(
            set.get("build.varsFrom")
                .as_array()
                .cloned()
                .unwrap_or_default(),
        );
        set.set("build.varsFrom", vars_from);
        self.note_what_varies(&mut set, &listed);
        self.note_what_is_left_to_do(name, &mut set);
        let inputs = set
            .inputs
            .iter()
            .filter(|(id, _)| id.kind != "ConfigMap" || self.data.contains_key(id));
        let inputs: Value = inputs.map(|(_, it)| (&it.name, &*it.digest)).collect();
        set.set("build.imported.objects", inputs);
        for id in set.depends_on.clone() {
            let Some(names) = self.sets.get(&id) else {
                let text = format!(
                    "it depends on {id}, of which no set is made, and so does not wait for that"
                );
                set.notes.extend(
                    self.catalog
                        .get(&set.from)
                        .map(|it| it.note(true, "spec.dependsOn", text)),
                );
                continue;
            };
            for name in names {
                set.push("dependsOn", json!({"name": name}));
            }
        }
        set.switch("shadow", self.layout.shadow);
        let old = [&set.from].into_iter().chain(&set.also_from);
        let old: Vec<_> = old
            .map(|id| OldName {
                cluster: self.cluster_of(id, &set).to_owned(),
                id: id.clone(),
            })
            .collect();
        let metadata = json!({"annotations": {IMPORTED_FROM: OldName::list(&old)}});
        let (kind, spec) = match set.generator {
            None => ("RootSyncSet", set.spec),
            Some(mut generator) => {
                if generator["source"] == set.spec["source"] {
                    set.spec["source"].take();
                }
                generator["template"]["metadata"]["annotations"] = metadata["annotations"].clone();
                generator["template"]["spec"] = set.spec;
                ("SetGenerator", generator)
            }
        };
        let mut object = self.object(kind, name, json!({"metadata": metadata, "spec": spec}));
        object.notes = set
            .notes
            .into_iter()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        object
    }

    /// Helm keeps its record on the cluster of the release.
    fn cluster_of<'a>(&'a self, id: &Id, set: &'a Draft) -> &'a str {
        let own = set.get("clusters.names")[0]
            .as_str()
            .filter(|_| id.kind == HELM);
        own.unwrap_or(self.layout.home)
    }

    fn withhold_what_may_be_decrypted(&self, set: &mut Draft) {
        let document = self.catalog.get(&set.from);
        let Some(document) = document.filter(|it| self.catalog.may_be_decrypted(it)) else {
            return;
        };
        for field in ["build.helm.values", "build.vars", "build.patches"] {
            if !set.get(field).is_null() {
                set.remove(field);
                let text = format!(
                    "it was not found in a source, where it may be encrypted, so {field} is left out: import with --root"
                );
                set.notes.push(document.note(true, "", text));
            }
        }
    }

    fn note_what_is_left_to_do(&self, name: &str, set: &mut Draft) {
        let Some(document) = self.catalog.get(&set.from) else {
            return;
        };
        // Its files are not known. A chart's release would get the set's name.
        let generated = set
            .generator
            .as_ref()
            .and_then(|it| it["template"]["metadata"]["name"].as_str());
        if let Some(release) = set
            .release_name
            .take()
            .filter(|it| it != generated.unwrap_or(name))
        {
            let text = format!(
                "if its path is a chart, set build.helm.releaseName to {}",
                placeholder::spell_out(&release)
            );
            set.notes.push(document.note(false, "", text));
        }
        if set.spec.to_string().contains("ENC[AES256_GCM,") {
            let text = "it has encrypted fields, and a set cannot: move them to a Secret, for valuesFrom or varsFrom";
            set.notes.push(document.note(true, "", text));
        }
    }

    /// Notes the placeholders in places where a set has no variables.
    fn note_what_varies(&self, set: &mut Draft, vars_from: &BTreeSet<Id>) {
        let Some(document) = self.catalog.get(&set.from) else {
            return;
        };
        if placeholder::has_variable(set.get("source")) {
            set.notes.push(document.note(
                true,
                "",
                "its source has a Secret's value in it, and a set's source has no variables",
            ));
        }
        for map in vars_from
            .iter()
            .filter_map(|it| self.catalog.get(it))
            .filter(|it| it.id.kind == "ConfigMap")
        {
            if placeholder::is_in(&map.json["data"]) {
                set.notes.push(map.note(
                    true,
                    "data",
                    "it has a Secret's value in a variable: move that to build.vars",
                ));
            }
        }
    }
}

/// Only in a chart's values does null mean something.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, it| !it.is_null());
            fields
                .iter_mut()
                .filter(|(key, _)| *key != "values")
                .for_each(|(_, it)| drop_nulls(it));
        }
        _ => {}
    }
}

impl Import {
    /// Every note, once.
    pub fn all_notes(&self) -> BTreeSet<&Note> {
        self.objects
            .iter()
            .flat_map(|it| &it.notes)
            .chain(&self.notes)
            .collect()
    }
}

impl Imported {
    /// The name of its file in a configuration folder.
    pub fn file_name(&self) -> String {
        let folder = match self.manifest["kind"].as_str() {
            Some("RootSyncSet") => "sets",
            Some("SetGenerator") => "generators",
            Some("TargetCluster") => "clusters",
            _ => "data",
        };
        format!(
            "{folder}/{}.yaml",
            self.manifest["metadata"]["name"]
                .as_str()
                .unwrap_or_default()
        )
    }
}
