//! On a cluster, Flux has put the values of Secrets into the objects that it applies. They must not be
//! printed, so placeholders take their places again.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use regex::{Captures, Regex};
use serde_json::Value;

use crate::{
    catalog::Catalog,
    document::{Document, Id, items},
    placeholder,
};

/// The fields that people fill with variables. In names and references a value is there by chance.
const FIELDS: [&str; 10] = [
    "/data",
    "/spec/commonMetadata",
    "/spec/images",
    "/spec/patches",
    "/spec/path",
    "/spec/postBuild/substitute",
    "/spec/postRenderers",
    "/spec/ref",
    "/spec/url",
    "/spec/values",
];

/// A shorter value is found in other text by chance.
const DISTINCT_LENGTH: usize = 4;

pub(super) fn secrets(catalog: &mut Catalog) {
    let scrubbed = catalog
        .all()
        .filter(|it| it.id.kind != "Secret")
        .filter_map(|it| scrub(it, catalog));
    for document in scrubbed.collect::<Vec<_>>() {
        catalog.insert(document);
    }
}

fn scrub(document: &Document, catalog: &Catalog) -> Option<Document> {
    let placeholders = placeholders(document, catalog);
    let mut values: Vec<_> = placeholders.keys().map(|it| regex::escape(it)).collect();
    values.sort_by_key(|it| Reverse(it.len()));
    let any = Regex::new(&values.join("|"))
        .ok()
        .filter(|_| !values.is_empty())?;
    let hide = |leaf: &mut Value| match leaf {
        Value::String(text) => {
            *text = any
                .replace_all(text, |found: &Captures<'_>| &placeholders[&found[0]])
                .into_owned();
        }
        Value::Number(number) if let Some(found) = placeholders.get(&number.to_string()) => {
            *leaf = found.as_str().into();
        }
        _ => {}
    };
    let mut document = document.clone();
    for field in FIELDS {
        if let Some(value) = document.json.pointer_mut(field) {
            placeholder::each_leaf(value, &hide);
        }
    }
    Some(document)
}

/// By the values of the Secrets from which the Kustomizations above `document` take variables.
fn placeholders(document: &Document, catalog: &Catalog) -> BTreeMap<String, String> {
    let (mut all, mut seen) = (BTreeMap::new(), BTreeSet::new());
    let ancestors =
        std::iter::successors(catalog.applier_of(document), |it| catalog.applier_of(it));
    for parent in ancestors.take_while(|it| seen.insert(&it.id)) {
        let sources = items(&parent.json["spec"]["postBuild"]["substituteFrom"]).iter();
        let names = sources
            .filter(|it| it["kind"] == "Secret")
            .filter_map(|it| it["name"].as_str());
        for secret in
            names.filter_map(|name| catalog.get(&Id::new("Secret", &parent.id.namespace, name)))
        {
            for (key, value) in secret
                .entries()
                .into_iter()
                .filter(|(_, it)| it.len() >= DISTINCT_LENGTH)
            {
                all.entry(value.replace('\n', ""))
                    .or_insert_with(|| placeholder::of_key(&secret.id, &key));
            }
        }
    }
    all.remove("");
    all
}
