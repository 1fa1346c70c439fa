//! Argo CD's objects. An Application or an ApplicationSet becomes a set or a generator for each of its sources.

mod application;
mod application_set;
mod cluster;
mod generator;
mod helm;
mod ignore;
mod project;
mod source;
mod variables;

use std::collections::BTreeSet;

use lockstep_api::Tool;

use crate::{
    catalog::Catalog,
    document::{Document, Id, items},
    draft::{Draft, Drafts},
    fields::Fields,
};

/// The label of the Secrets that Argo CD reads, which says what each is for.
pub(crate) const SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";

/// The annotation by which it knows its objects. It starts with the Application's name and a colon.
pub(crate) const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";

/// The ConfigMap with its settings.
pub(crate) const SETTINGS: &str = "argocd-cm";

/// What Argo CD's objects are read against.
#[derive(Clone, Copy)]
pub(crate) struct Argo<'a> {
    pub(crate) catalog: &'a Catalog,
    /// The name of the cluster that Argo CD runs in.
    pub(crate) home: &'a str,
}

impl<'a> Argo<'a> {
    pub(crate) fn convert(self, drafts: &mut Drafts) {
        if self.catalog.all().all(|it| it.tool != Some(Tool::ArgoCd)) {
            return;
        }
        cluster::convert(self, drafts);
        let (first, mut converted) = (drafts.sets.len(), BTreeSet::new());
        for document in self.catalog.of_kind("ApplicationSet") {
            if application_set::convert(self, document, drafts) {
                converted.insert(&document.id);
            }
        }
        for document in self.catalog.of_kind("Application") {
            let mut owners = items(&document.json["metadata"]["ownerReferences"]).iter();
            let is_converted = |owner: &serde_json::Value| {
                let name = owner["name"].as_str().unwrap_or_default();
                converted.contains(&Id::new(
                    owner["kind"].as_str().unwrap_or_default(),
                    &document.id.namespace,
                    name,
                ))
            };
            if !owners.any(is_converted) {
                let mut fields = Fields::new(document);
                let cluster = cluster::of_destination(self, &mut fields, "spec.destination");
                let template = cluster.map(|it| Draft::new(&document.id, &it));
                application::convert(self, fields, "", template, drafts);
            }
        }
        self.order_by_waves(&mut drafts.sets[first..]);
        if let Some(settings) = self.settings() {
            let is_lost = |key: &&String| {
                key.starts_with("resource.customizations")
                    && !key.contains("ignoreResourceUpdates")
                    && !key.contains(".actions.")
            };
            let why =
                |key| format!("Lockstep does not read {key}: use apply.ignore or apply.health");
            drafts.notes.extend(
                settings
                    .entries()
                    .keys()
                    .filter(is_lost)
                    .map(|key| settings.note(true, "data", why(key))),
            );
        }
    }

    fn settings(self) -> Option<&'a Document> {
        self.catalog
            .of_kind("ConfigMap")
            .find(|it| it.id.name == SETTINGS)
    }

    /// The Secrets of one [type](SECRET_TYPE).
    fn secrets(self, kind: &'static str) -> impl Iterator<Item = &'a Document> {
        self.catalog
            .of_kind("Secret")
            .filter(move |it| it.label(SECRET_TYPE) == Some(kind))
    }

    /// In an app of apps, each comes after those of the wave before it.
    fn order_by_waves(self, sets: &mut [Draft]) {
        let place = |set: &Draft| {
            let document = self.catalog.get(&set.from)?;
            let wave =
                document.json["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"].as_str();
            let wave = wave.and_then(|it| it.parse::<i32>().ok()).unwrap_or(0);
            Some((
                (document.parent.as_ref()?, set.spec["clusters"].clone()),
                wave,
                &document.id,
            ))
        };
        let places: Vec<_> = sets.iter().map(place).collect();
        for (set, own) in sets.iter_mut().zip(&places) {
            let Some((group, wave, _)) = own else {
                continue;
            };
            let earlier = places
                .iter()
                .flatten()
                .filter(|it| it.0 == *group && it.1 < *wave);
            let last = earlier.clone().map(|it| it.1).max();
            set.depends_on.extend(
                earlier
                    .filter(|it| Some(it.1) == last)
                    .map(|it| it.2.clone()),
            );
        }
    }
}
