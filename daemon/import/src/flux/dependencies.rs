//! The order that Flux's tree of objects implies, spelled out for sets, which have no tree.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    catalog::Catalog,
    document::{Document, Id, items},
    draft::Draft,
};

type Graph = BTreeMap<Id, BTreeSet<Id>>;

pub(super) fn complete(catalog: &Catalog, sets: &mut [Draft]) {
    let mut graph: Graph = sets
        .iter()
        .map(|it| (it.from.clone(), it.depends_on.clone()))
        .collect();
    let written = graph.clone();
    for set in sets.iter() {
        let ancestors = ancestors(catalog, &set.from);
        // An object did not exist until the Kustomizations above it had what they depend on.
        let mut wanted: Vec<_> = ancestors
            .iter()
            .filter_map(|it| written.get(&it.id))
            .flatten()
            .chain(&set.depends_on)
            .cloned()
            .collect();
        // That above a release makes its namespace. If it waits, it may wait for the release.
        let parent = ancestors
            .first()
            .filter(|it| set.from.kind == "HelmRelease" && it.json["spec"]["wait"] != true);
        let parent = parent
            .filter(|it| it.json["spec"]["healthChecks"].is_null() && written.contains_key(&it.id));
        let mut seen = BTreeSet::new();
        while let Some(id) = wanted.pop() {
            if seen.insert(id.clone()) {
                wanted.extend(
                    catalog
                        .get(&id)
                        .into_iter()
                        .flat_map(|it| awaited_by(catalog, it))
                        .filter(|it| written.contains_key(it)),
                );
            }
        }
        for id in seen.into_iter().chain(parent.map(|it| it.id.clone())) {
            if !reaches(&graph, &id, &set.from) {
                graph.entry(set.from.clone()).or_default().insert(id);
            }
        }
    }
    for set in sets {
        set.depends_on = graph.remove(&set.from).unwrap_or_default();
    }
}

/// The objects above `id`, the nearest first.
fn ancestors<'a>(catalog: &'a Catalog, id: &Id) -> Vec<&'a Document> {
    let (mut found, mut last) = (Vec::<&Document>::new(), catalog.get(id));
    while let Some(parent) = last.and_then(|it| catalog.get(it.parent.as_ref()?))
        && parent.id != *id
        && found.iter().all(|it| it.id != parent.id)
    {
        found.push(parent);
        last = Some(parent);
    }
    found
}

/// The objects of Flux's without which `document` is not ready.
fn awaited_by(catalog: &Catalog, document: &Document) -> Vec<Id> {
    let (spec, own) = (&document.json["spec"], &document.id);
    if spec["wait"] == true {
        let children = catalog.all().filter(|it| it.parent.as_ref() == Some(own));
        return children.map(|it| it.id.clone()).collect();
    }
    let checked = items(&spec["healthChecks"]).iter().filter_map(|check| {
        let namespace = check["namespace"].as_str().unwrap_or(&own.namespace);
        Some(Id::new(
            check["kind"].as_str()?,
            namespace,
            check["name"].as_str()?,
        ))
    });
    checked.collect()
}

fn reaches(graph: &Graph, from: &Id, goal: &Id) -> bool {
    let (mut seen, mut due) = (BTreeSet::from([from]), vec![from]);
    while let Some(id) = due.pop() {
        due.extend(
            graph
                .get(id)
                .into_iter()
                .flatten()
                .filter(|it| seen.insert(*it)),
        );
    }
    seen.contains(goal)
}
