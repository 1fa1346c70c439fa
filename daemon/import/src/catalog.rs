//! All the objects that an import knows of.

use std::collections::BTreeMap;

use crate::document::{Document, Id};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Catalog(BTreeMap<Id, Document>);

impl Catalog {
    /// Adds `document`, and returns the one that it replaces.
    pub(crate) fn insert(&mut self, document: Document) -> Option<Document> {
        self.0.insert(document.id.clone(), document)
    }

    pub(crate) fn get(&self, id: &Id) -> Option<&Document> {
        self.0.get(id)
    }

    /// The Kustomization that has applied `document` to a cluster, by the labels that it has left.
    pub(crate) fn applier_of(&self, document: &Document) -> Option<&Document> {
        let [namespace, name] = ["namespace", "name"]
            .map(|it| document.label(&format!("kustomize.toolkit.fluxcd.io/{it}")));
        self.get(&Id::new("Kustomization", namespace?, name?))
    }

    /// Whether Flux may have decrypted `document`, which was seen on a cluster and in no source.
    pub(crate) fn may_be_decrypted(&self, document: &Document) -> bool {
        let decrypts = |it: &Document| !it.json["spec"]["decryption"].is_null();
        document.written.is_none()
            && document.parent.is_none()
            && self.applier_of(document).is_some_and(decrypts)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Document> {
        self.0.values()
    }

    pub(crate) fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = &Document> {
        let first = Id::new(kind, "", "");
        self.0
            .range(first..)
            .map(|(_, it)| it)
            .take_while(move |it| it.id.kind == kind)
    }
}
