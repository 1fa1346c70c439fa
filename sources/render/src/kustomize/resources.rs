//! The objects of a layer, with their earlier identities and indexes of their names and labels.

use std::{convert::identity, rc::Rc};

use ahash::{HashMap, HashMapExt as _};

use super::{
    id::Id,
    metadata_index::{MetadataIndex, Required},
    provenance::Provenance,
    refuse,
};
use crate::{Error, Result, document::Document, yaml::Node};

/// An object under construction.
#[derive(Clone)]
pub(super) struct Resource {
    pub(super) document: Document,
    /// Follows the document, after each [`Resources::edit`].
    pub(super) id: Id,
    /// Earlier identities, oldest first. Patches and references may still use them.
    pub(super) former: Vec<Id>,
    /// The name's prefixes and suffixes, innermost first. They tell apart copies of one base.
    pub(super) prefixes: Vec<String>,
    pub(super) suffixes: Vec<String>,
    pub(super) needs_hash: bool,
    /// A chart is told the namespace and places its objects itself.
    pub(super) keeps_namespace: bool,
    /// The vars that read from this object.
    pub(super) vars: Vec<String>,
    pub(super) provenance: Option<Rc<Provenance>>,
    pub(super) transformed_by: Vec<Rc<Provenance>>,
}

impl Resource {
    pub(super) fn new(document: Document, provenance: Option<Rc<Provenance>>) -> Self {
        Self {
            id: Id::of(&document.node),
            document,
            former: Vec::new(),
            prefixes: Vec::new(),
            suffixes: Vec::new(),
            needs_hash: false,
            keeps_namespace: false,
            vars: Vec::new(),
            provenance,
            transformed_by: Vec::new(),
        }
    }

    pub(super) fn node(&mut self) -> &mut Node {
        &mut self.document.node
    }

    /// Every identity, from the original to the present one.
    pub(super) fn ids(&self) -> impl Iterator<Item = &Id> {
        self.former.iter().chain([&self.id])
    }

    pub(super) fn original(&self) -> &Id {
        self.former.first().unwrap_or(&self.id)
    }

    /// To be called before the identity may change.
    pub(super) fn remember_id(&mut self) {
        if self
            .former
            .last()
            .is_none_or(|last| last.key() != self.id.key())
        {
            self.former.push(self.id.clone());
        }
    }

    /// Names this object in an error that is about one of its fields.
    pub(super) fn name_in_error(&self, error: &Error) -> Error {
        Error::new(
            error.reason(),
            format!("{} of {}: {error}", self.id, self.document.origin),
        )
    }
}

/// Where an object is in [`Resources`]. It stays the same when others are removed.
pub(super) type ResourceIndex = usize;

#[derive(Clone, Default)]
pub(super) struct Resources {
    /// A removed object leaves a gap.
    objects: Vec<Option<Resource>>,
    by_name: HashMap<String, Vec<ResourceIndex>>,
    by_metadata: MetadataIndex,
}

impl Resources {
    pub(super) fn push(&mut self, resource: Resource) {
        for id in resource.ids() {
            add_name(&mut self.by_name, &id.name, self.objects.len());
        }
        self.objects.push(Some(resource));
    }

    pub(super) fn remove(&mut self, index: ResourceIndex) {
        self.by_metadata.invalidate(index);
        self.objects[index] = None;
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Resource> {
        self.objects.iter().flatten()
    }

    pub(super) fn into_vec(mut self) -> Vec<Resource> {
        // Unlike `flatten`, this reuses the list's memory.
        self.objects.retain(Option::is_some);
        self.objects.into_iter().map_while(identity).collect()
    }

    /// The objects that pass `test`, in order. With a `name`, only those that ever had it are tried.
    pub(super) fn find(
        &self,
        name: Option<&str>,
        test: impl Fn(&Resource) -> bool,
    ) -> Vec<ResourceIndex> {
        let passes = |index: &ResourceIndex| self.objects[*index].as_ref().is_some_and(&test);
        match name {
            Some(name) => self
                .by_name
                .get(name)
                .into_iter()
                .flatten()
                .copied()
                .filter(passes)
                .collect(),
            None => (0..self.objects.len()).filter(passes).collect(),
        }
    }

    /// Like [`Self::find`], for a `test` that no object passes without all that is `required`.
    pub(super) fn find_with(
        &mut self,
        name: Option<&str>,
        required: &[Required],
        test: impl Fn(&Resource) -> bool,
    ) -> Vec<ResourceIndex> {
        if name.is_some() || required.is_empty() {
            return self.find(name, test);
        }
        let object = |index: ResourceIndex| self.objects[index].as_ref();
        self.by_metadata.update(self.objects.len(), |index| {
            Some(&object(index)?.document.node)
        });
        let candidates = self.by_metadata.candidates(required).into_iter();
        candidates
            .filter(|index| object(*index).is_some_and(&test))
            .collect()
    }

    /// The objects that have or had this identity.
    pub(super) fn known_as(&self, id: &Id) -> Vec<ResourceIndex> {
        self.find(Some(&id.name), |resource| {
            resource
                .ids()
                .any(|own| own.name == id.name && own.key() == id.key())
        })
    }

    /// The one object among `indices`, or an error that says what was looked for.
    pub(super) fn only(
        &self,
        indices: &[ResourceIndex],
        wanted: impl Fn() -> String,
    ) -> Result<ResourceIndex> {
        match *indices {
            [index] => Ok(index),
            [] => Err(refuse(format!("no object matches {}", wanted()))),
            [first, second, ..] => {
                let (first, second) = (&self.get(first).id, &self.get(second).id);
                Err(refuse(format!(
                    "both {first} and {second} match {}",
                    wanted()
                )))
            }
        }
    }

    pub(super) fn get(&self, index: ResourceIndex) -> &Resource {
        self.objects[index]
            .as_ref()
            .expect("an object that was found is there")
    }

    /// Changes one object, and follows a change of its identity.
    pub(super) fn edit<T>(
        &mut self,
        index: ResourceIndex,
        change: impl FnOnce(&mut Resource) -> Result<T>,
    ) -> Result<T> {
        let resource = self.objects[index]
            .as_mut()
            .expect("an object that was found is there");
        self.by_metadata.invalidate(index);
        let outcome = change(resource).map_err(|error| resource.name_in_error(&error))?;
        let id = Id::of(&resource.document.node);
        if id.name != resource.id.name {
            add_name(&mut self.by_name, &id.name, index);
        }
        resource.id = id;
        Ok(outcome)
    }

    pub(super) fn edit_all(
        &mut self,
        mut change: impl FnMut(&mut Resource) -> Result<()>,
    ) -> Result<()> {
        self.find(None, |_| true)
            .into_iter()
            .try_for_each(|index| self.edit(index, &mut change))
    }

    pub(super) fn check_distinct(&self) -> Result<()> {
        let mut seen = HashMap::with_capacity(self.objects.len());
        for resource in self.iter() {
            if let Some(first) = seen.insert(resource.id.key(), &resource.document.origin) {
                let (id, second) = (&resource.id, &resource.document.origin);
                return Err(refuse(format!(
                    "{id} is there twice, from {first} and from {second}"
                )));
            }
        }
        Ok(())
    }
}

impl FromIterator<Resource> for Resources {
    fn from_iter<I: IntoIterator<Item = Resource>>(all: I) -> Self {
        let mut resources = Self::default();
        for resource in all {
            resources.push(resource);
        }
        resources
    }
}

fn add_name(by_name: &mut HashMap<String, Vec<ResourceIndex>>, name: &str, index: ResourceIndex) {
    let indices = by_name.entry(name.to_owned()).or_default();
    if let Err(position) = indices.binary_search(&index) {
        indices.insert(position, index);
    }
}
