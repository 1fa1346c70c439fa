//! The names that imported objects get. They all go into one namespace, so namesakes need another.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    catalog::Catalog,
    document::{Document, Id},
    draft::Draft,
};

/// `text` as the name of an object.
pub(crate) fn dns_name(text: &str) -> String {
    let name = text
        .to_lowercase()
        .replace(|it: char| !it.is_ascii_alphanumeric() && it != '.', "-");
    name.trim_matches(['-', '.']).to_owned()
}

/// Takes `text` as the name of an object, with a number if that is taken.
pub(crate) fn free_name(text: &str, taken: &mut BTreeSet<String>) -> String {
    let name = dns_name(text);
    let numbered = (2..).map(|number| format!("{name}-{number}"));
    let mut candidates = [name.clone()].into_iter().chain(numbered);
    candidates
        .find(|it| taken.insert(it.clone()))
        .unwrap_or_default()
}

/// A name for each set. Of namesakes, a release keeps the name, as people know it by that.
pub(crate) fn of_sets(sets: &[Draft]) -> Vec<String> {
    let count = |test: &dyn Fn(&Draft) -> bool| sets.iter().filter(|it| test(it)).count();
    let mut taken = BTreeSet::new();
    let name_of = |set: &Draft| {
        let Id {
            kind, namespace, ..
        } = &set.from;
        let mut name = set.name.clone();
        if count(&|it| it.name == set.name && it.from.kind == *kind) > 1 {
            name = format!("{namespace}-{name}");
        }
        if kind != "HelmRelease" && count(&|it| it.name == set.name && it.from.kind != *kind) > 0 {
            name = format!(
                "{name}-{}",
                if kind == "Kustomization" {
                    "manifests"
                } else {
                    kind
                }
            );
        }
        free_name(&name, &mut taken)
    };
    sets.iter().map(name_of).collect()
}

/// A name for each Secret and ConfigMap. Namesakes that are known to hold the same share theirs.
pub(crate) fn of_data(all: &BTreeSet<Id>, catalog: &Catalog) -> BTreeMap<Id, String> {
    let content = |id| catalog.get(id).map(Document::entries);
    let name_of = |id: &Id| {
        let mut namesakes = all
            .iter()
            .filter(|it| *it != id && (&it.kind, &it.name) == (&id.kind, &id.name));
        if namesakes.all(|it| {
            content(it).is_some() && content(it) == catalog.get(id).map(Document::entries)
        }) {
            id.name.clone()
        } else {
            format!("{}-{}", id.namespace, id.name)
        }
    };
    all.iter().map(|id| (id.clone(), name_of(id))).collect()
}
