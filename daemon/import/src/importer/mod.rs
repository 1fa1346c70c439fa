//! Finds all that is to be imported: what is given, and what that deploys in turn.

mod inspect;
mod scrub;
mod sources;

use std::{collections::BTreeSet, path::Path, sync::Arc};

use lockstep_fetch::{Fetcher, Snapshot};
use lockstep_release::ReleaseBuilder;
use lockstep_render::yaml::{self, Dialect};
use lockstep_specs::list_items;
use serde_json::{Value, json};

use self::sources::Sources;
use crate::{
    argo::Argo,
    catalog::Catalog,
    checkout::Checkout,
    config_sync,
    document::{Document, Id},
    draft::{Draft, Drafts},
    error::Error,
    flux::{BOOTSTRAP, Flux},
    helm,
    live::Live,
    note::Note,
    old_name::HELM,
    output::{self, Import, Layout},
    survey::Surveyor,
};

/// A round follows every object one level down.
const MOST_ROUNDS: usize = 32;

/// Where the result of an import is to go.
#[derive(Debug, Clone)]
pub struct Settings {
    /// The namespace of the sets and the TargetClusters.
    pub namespace: String,
    /// The name of the TargetCluster for the cluster that the other tool runs in.
    pub cluster: String,
    /// The `kubeconfig` of that TargetCluster; without one it is `inCluster`.
    pub kubeconfig: Option<Value>,
    /// Whether the sets are shadows.
    pub shadow: bool,
    /// The one namespace whose objects become sets; by default all.
    pub only: Option<String>,
}

/// Collects objects, and makes sets of them.
#[derive(Debug)]
pub struct Importer {
    settings: Settings,
    sources: Sources,
    surveyor: Surveyor,
    /// What has been given, or read from the cluster.
    given: Catalog,
    /// The Secrets and ConfigMaps that the cluster has been asked for.
    asked: BTreeSet<Id>,
    /// A folder of the checkout that was given, from its root.
    folder: Option<String>,
    releases: Vec<Draft>,
}

impl Importer {
    /// With a `checkout`, it follows each object into what that builds.
    pub fn new(
        settings: Settings,
        checkout: Option<Checkout>,
        fetcher: Fetcher,
        builder: ReleaseBuilder,
    ) -> Self {
        Self {
            settings,
            sources: Sources::new(checkout, fetcher),
            surveyor: Surveyor::new(builder),
            given: Catalog::default(),
            asked: BTreeSet::new(),
            folder: None,
            releases: Vec::new(),
        }
    }

    /// Adds the objects in the file `name`.
    pub fn add_file(&mut self, name: &str, content: &[u8]) -> Result<(), Error> {
        let documents = yaml::parse(content, Dialect::Kubectl);
        let documents =
            documents.map_err(|it| Error::Input(format!("{name}:{}: {}", it.line, it.problem)))?;
        for node in documents.iter().flat_map(list_items) {
            let written = Some((name.to_owned(), Some(node.clone())));
            if let Some(document) = Document::new(node.to_json()) {
                self.add(Document {
                    written,
                    ..document
                })?;
            }
        }
        Ok(())
    }

    /// Adds the objects that the folder at `path` builds. It is in `around`.
    pub async fn add_folder(&mut self, path: &Path, around: &Checkout) -> Result<(), Error> {
        let outside = || Error::Input(format!("{} is not in the folder of --root", path.display()));
        let folder = around.locate(path).ok_or_else(outside)?;
        let mut draft = Draft::new(&Id::new("", "", ""), "any");
        draft.set("source", around.as_source());
        draft.set("build", json!({"imported": {"from": "ConfigSync"}, "loadRestrictor": "None", "sourceIgnore": true}));
        draft.set_path(&folder);
        let survey = self
            .surveyor
            .survey(&draft, &around.snapshot, &self.given)
            .await?;
        survey
            .documents
            .iter()
            .try_for_each(|(it, _)| self.add(it.clone()))?;
        self.folder = Some(folder);
        Ok(())
    }

    /// Adds the objects of every tool on `cluster`.
    pub async fn add_cluster(&mut self, cluster: Live) -> Result<(), Error> {
        cluster
            .documents()
            .await?
            .into_iter()
            .try_for_each(|it| self.add(it))?;
        self.sources.cluster = Some(cluster);
        Ok(())
    }

    /// Adds the Helm release `name` in `namespace`, whose chart is from `url`.
    pub async fn add_helm_release(
        &mut self,
        cluster: &Live,
        (namespace, name): (&str, &str),
        url: &str,
    ) -> Result<(), Error> {
        let id = Id::new(HELM, namespace, name);
        let missing = || {
            Error::Input(format!(
                "the namespace {namespace} has no Helm release {name}"
            ))
        };
        let release = cluster.helm_release(&id).await?.ok_or_else(missing)?;
        self.releases
            .push(helm::convert(&id, release, url, &self.settings.cluster));
        Ok(())
    }

    fn add(&mut self, document: Document) -> Result<(), Error> {
        let (place, json) = (document.note(true, "", "").place, document.json.clone());
        match self.given.insert(document) {
            Some(other) if other.json != json && other.tool.is_some() => {
                Err(Error::Input(format!(
                    "{} is both at {} and at {place}: import the folder of one cluster",
                    other.id,
                    other.note(true, "", "").place
                )))
            }
            _ => Ok(()),
        }
    }

    /// Makes the sets.
    pub async fn finish(mut self) -> Result<Import, Error> {
        let mut catalog = self.given.clone();
        for _ in 0..MOST_ROUNDS {
            let mut drafts = self.convert(&catalog);
            self.read_references(&drafts).await?;
            let mut next = self.follow(&mut drafts, &catalog).await;
            if self.sources.cluster.is_some() {
                scrub::secrets(&mut next);
            }
            if next == catalog && !self.add_bootstrap(&catalog) {
                return self.write(drafts, &catalog);
            }
            catalog = next;
        }
        Err(Error::Input(format!(
            "the objects are nested more than {MOST_ROUNDS} deep, or keep changing each other"
        )))
    }

    fn write(self, mut drafts: Drafts, catalog: &Catalog) -> Result<Import, Error> {
        let Settings {
            namespace,
            cluster,
            kubeconfig,
            shadow,
            only,
        } = &self.settings;
        drafts
            .sets
            .retain(|set| only.as_ref().is_none_or(|it| *it == set.from.namespace));
        drafts.sets.extend(self.releases);
        if drafts.sets.is_empty() && drafts.notes.is_empty() {
            return Err(Error::Input(
                "there is nothing of Flux, Argo CD or Config Sync to import".to_owned(),
            ));
        }
        let layout = Layout {
            namespace,
            home: cluster,
            kubeconfig: kubeconfig.as_ref(),
            shadow: *shadow,
        };
        Ok(output::write(drafts, catalog, layout))
    }

    fn convert(&self, catalog: &Catalog) -> Drafts {
        let (mut drafts, home) = (Drafts::default(), &*self.settings.cluster);
        let checkout = self.sources.checkout.as_ref();
        Flux {
            catalog,
            checkout,
            home,
        }
        .convert(&mut drafts);
        Argo { catalog, home }.convert(&mut drafts);
        config_sync::convert(catalog, home, &mut drafts);
        drafts.sets.retain_mut(|set| {
            let is_left = catalog.get(&set.from).is_some_and(|it| set.settle(it));
            if !is_left {
                drafts.notes.append(&mut set.notes);
            }
            is_left
        });
        drafts
    }

    /// Reads from the cluster the Secrets and ConfigMaps that the sets refer to.
    async fn read_references(&mut self, drafts: &Drafts) -> Result<(), Error> {
        let Some(cluster) = &self.sources.cluster else {
            return Ok(());
        };
        for id in drafts.sets.iter().flat_map(Draft::references) {
            if self.asked.insert(id.clone())
                && let Some(document) = cluster.get(&id).await?.and_then(Document::new)
            {
                self.given.insert(document);
            }
        }
        Ok(())
    }

    /// Builds the sets, and returns what was given together with what they have.
    async fn follow(&mut self, drafts: &mut Drafts, catalog: &Catalog) -> Catalog {
        let mut next = self.given.clone();
        let own = self.sources.own_repositories(&drafts.sets, &self.given);
        for draft in drafts.sets.iter_mut().filter(|it| it.generator.is_none()) {
            let Some(document) = catalog.get(&draft.from) else {
                continue;
            };
            let outcome = match self.sources.files_of(draft, document, &own, catalog).await {
                Ok(files) => {
                    self.follow_one(draft, document, files, catalog, &mut next)
                        .await
                }
                Err(why) => Err(why),
            };
            // On a cluster, what it deploys is known without a build.
            let is_gap = self.sources.cluster.is_none();
            let note =
                |why| document.note(is_gap, "", format!("what it deploys was not read: {why}"));
            draft.notes.extend(outcome.err().map(note));
        }
        next
    }

    async fn follow_one(
        &mut self,
        draft: &mut Draft,
        document: &Document,
        files: Option<Arc<Snapshot>>,
        catalog: &Catalog,
        next: &mut Catalog,
    ) -> Result<(), String> {
        let Some(files) = files else { return Ok(()) };
        if !inspect::fit_to(draft, document, &files.tree) {
            return Ok(());
        }
        let survey = self
            .surveyor
            .survey(draft, &files, catalog)
            .await
            .map_err(|it| it.to_string())?;
        let gaps = survey.gaps.iter().map(|(place, why)| Note {
            is_gap: true,
            place: place.clone(),
            text: (*why).to_owned(),
        });
        draft.notes.extend(gaps);
        if !draft.is_only_on(&self.settings.cluster) {
            let of_tools = survey.documents.iter().filter(|(it, _)| it.tool.is_some());
            let why = "it is for another cluster's tool, and is not applied: import that cluster";
            draft
                .notes
                .extend(of_tools.map(|(it, _)| it.note(true, "", why)));
            return Ok(());
        }
        for (found, fingerprint) in &survey.documents {
            let child = match (next.get(&found.id), &self.sources.cluster) {
                // On the cluster it is decrypted.
                (Some(_), Some(_)) if !found.json["sops"].is_null() => found,
                // The cluster knows better than the source.
                (Some(live), Some(_)) => live,
                (None, Some(_)) => continue,
                (Some(other), None) if other.parent.is_some() => {
                    if found.tool.is_some() && other.json["spec"] != found.json["spec"] {
                        let first = other.note(true, "", "").place;
                        draft.notes.push(found.note(
                            true,
                            "",
                            format!("it is also at {first}, and differs"),
                        ));
                    }
                    other
                }
                (_, None) => found,
            };
            let parent = child.parent.clone().unwrap_or(draft.from.clone());
            next.insert(Document {
                parent: Some(parent),
                ..child.clone()
            });
            draft
                .inputs
                .extend(fingerprint.clone().map(|it| (found.id.clone(), it)));
        }
        Ok(())
    }

    /// Adds the Kustomization that `flux bootstrap` would have made for the folder, if none builds
    /// that. An edit there would go unnoticed otherwise. Tells whether it did.
    fn add_bootstrap(&mut self, catalog: &Catalog) -> bool {
        let is_uncovered = catalog
            .of_kind("Kustomization")
            .any(|it| it.parent.is_none());
        let source = json!({"kind": "GitRepository", "name": BOOTSTRAP});
        let path = self
            .folder
            .take()
            .filter(|_| is_uncovered && self.sources.checkout.is_some());
        let bootstrap = Document::new(json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
            "kind": "Kustomization",
            "metadata": {"namespace": BOOTSTRAP, "name": BOOTSTRAP},
            "spec": {"path": path, "prune": true, "sourceRef": source},
        }));
        let is_used = catalog.all().any(|it| {
            it.json["spec"]
                .to_string()
                .contains(&format!("\"name\":\"{BOOTSTRAP}\""))
        });
        let bootstrap =
            bootstrap.filter(|it| path.is_some() && is_used && catalog.get(&it.id).is_none());
        bootstrap.map(|it| self.given.insert(it)).is_some()
    }
}
