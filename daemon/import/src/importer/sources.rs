//! Where an import gets the files of a set: from the checkout, or for a cluster from the set's source.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use lockstep_fetch::{Fetcher, Snapshot};
use lockstep_release::source;

use crate::{
    catalog::Catalog,
    checkout::{Checkout, repository_of},
    document::{Document, items},
    draft::Draft,
    live::Live,
    survey::{store, unique_name},
};

#[derive(Debug)]
pub(super) struct Sources {
    pub(super) checkout: Option<Checkout>,
    /// The cluster that is imported, if one is.
    pub(super) cluster: Option<Live>,
    fetcher: Fetcher,
    fetched: HashMap<String, Result<Arc<Snapshot>, String>>,
}

impl Sources {
    pub(super) fn new(checkout: Option<Checkout>, fetcher: Fetcher) -> Self {
        Self {
            checkout,
            cluster: None,
            fetcher,
            fetched: HashMap::new(),
        }
    }

    /// The repositories that the checkout stands for: its remotes, or else those whose folders it has.
    pub(super) fn own_repositories(&self, sets: &[Draft], given: &Catalog) -> BTreeSet<String> {
        let Some(checkout) = &self.checkout else {
            return BTreeSet::new();
        };
        let is_here = |set: &&Draft| {
            set.get("build.path")
                .as_str()
                .is_some_and(|it| checkout.has(it))
        };
        let sets = sets
            .iter()
            .filter(|it| given.get(&it.from).is_some())
            .filter(is_here);
        let mut own = checkout.repositories();
        own.extend(sets.filter_map(|it| repository_of(it.get("source"))));
        own
    }

    /// There are none where that would take a download, and no cluster is imported.
    pub(super) async fn files_of(
        &mut self,
        draft: &Draft,
        document: &Document,
        own: &BTreeSet<String>,
        catalog: &Catalog,
    ) -> Result<Option<Arc<Snapshot>>, String> {
        let repository = repository_of(draft.get("source"));
        if let Some(checkout) = self
            .checkout
            .as_ref()
            .filter(|_| repository.as_ref().is_some_and(|it| own.contains(it)))
        {
            return Ok(Some(checkout.snapshot.clone()));
        }
        let mut resources = items(&document.json["status"]["resources"]).iter();
        let has_applications = resources.any(|it| it["group"] == "argoproj.io");
        if self.cluster.is_none() || (repository.is_none() && !has_applications) {
            return Ok(None);
        }
        let known = draft
            .references()
            .into_iter()
            .filter_map(|id| Some((id.clone(), catalog.get(&id)?.entries())));
        let set = draft.parse(unique_name).map_err(|it| it.to_string())?;
        let request = source::request("default", &set.spec.source, &store(&known.collect()))
            .map_err(|it| it.problem().message)?;
        let key = draft.get("source").to_string();
        if !self.fetched.contains_key(&key) {
            let fetched = self.fetcher.fetch(&request).await;
            self.fetched.insert(
                key.clone(),
                fetched.map_err(|it| lockstep_model::causes::chain(&it)),
            );
        }
        self.fetched[&key].clone().map(Some)
    }
}
