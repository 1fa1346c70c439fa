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
