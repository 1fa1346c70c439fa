//! A set with its clusters, from a folder or a hub, for the commands that act in the daemon's stead.

use std::{path::Path, sync::Arc};

use futures::future::try_join_all;
use lockstep_api::{Access, NamespacedName, RootSyncSet, TargetCluster};
use lockstep_fetch::Fetcher;
use lockstep_import::Live;
use lockstep_release::{cluster_options, source};
use lockstep_review::diff::Inputs;
use lockstep_specs::{ConfigFolder, Rules, SelectedCluster, SpecLocation, Specs, hub::Hub};
use lockstep_sync::{Cluster, Endpoint, SetId};

use super::{
    Error, allow::AllowArgs, direct::SetName, input::SourceArgs, kube::KubeArgs, reports::choose,
};

/// The specs, and the means to act on them.
pub struct Fleet {
    /// The set that the user has named.
    pub key: NamespacedName,
    pub specs: Specs,
    pub fetcher: Fetcher,
    pub location: SpecLocation,
    /// The cluster that `inCluster` means.
    hub: Option<kube::Config>,
}

impl Fleet {
    /// The set `name` in `namespace`, or without one in the only namespace that has it.
    pub fn of_folder(
        folder: &Path,
        name: &SetName,
        namespace: Option<&str>,
        source: &SourceArgs,
    ) -> Result<Self, Error> {
        let config = ConfigFolder::load(folder).map_err(Error::bad_input)?;
        let specs = Specs::clone(config.specs());
        let found = choose(
            &name.to_string(),
            namespace,
            "default",
            specs.sets.keys().cloned(),
        );
        Ok(Self {
            key: found.unwrap_or_else(|_| key(name.id_in(namespace.unwrap_or("default")))),
            specs,
            fetcher: source.cache.fetcher(),
            location: SpecLocation::Folder(folder.to_owned()),
            hub: None,
        })
    }

    /// Others wrote these specs, so they get no more of this machine than they would of the daemon's.
    pub async fn of_hub(
        name: &SetName,
        kube: &KubeArgs,
        allow: &AllowArgs,
        source: &SourceArgs,
    ) -> Result<Self, Error> {
        let config = kube.config().await?;
        let key = key(name.id_in(&config.default_namespace));
        let rules = Arc::new(Rules {
            confinement: Some(allow.confinement(key.namespace.clone())),
            ..Rules::default()
        });
        let hub = Hub::new(config.clone());
        Ok(Self {
            specs: hub.specs_of(&key, &rules).await?.unwrap_or_default(),
            fetcher: allow.fetcher(&source.cache, hub.identities(None)),
            key,
            location: SpecLocation::Hub(hub),
            hub: Some(config),
        })
    }

    /// The set that the user has named.
    pub fn set(&self) -> Result<&RootSyncSet, Error> {
        let key = &self.key;
        let set = self.specs.sets.get(key).map(Arc::as_ref);
        set.ok_or_else(|| match self.specs.refused_sets.get(key) {
            Some(refusal) => {
                Error::from(refusal.clone()).context(format_args!("RootSyncSet {key}"))
            }
            None => Error::bad_input(format!("there is no RootSyncSet {key}")),
        })
    }

    /// All sets beside it, of which `specs` from a hub has only some.
    pub async fn sets_in_namespace(&self) -> Result<Vec<Arc<RootSyncSet>>, Error> {
        let namespace = &self.key.namespace;
        Ok(match &self.location {
            SpecLocation::Hub(hub) => hub
                .sets_in(namespace)
                .await?
                .into_iter()
                .map(Arc::new)
                .collect(),
            SpecLocation::Folder(_) => {
                let sets = self.specs.sets.values();
                sets.filter(|it| it.metadata.namespace == *namespace)
                    .cloned()
                    .collect()
            }
        })
    }

    /// The clusters of `set`, of which there is at least one.
    pub fn clusters_of<'a>(
        &'a self,
        set: &'a RootSyncSet,
    ) -> Result<Vec<SelectedCluster<'a>>, Error> {
        let clusters: Vec<_> = self.specs.clusters_of(set).collect();
        if clusters.is_empty() {
            return Err(Error::bad_input(format!(
                "RootSyncSet {} selects no cluster",
                set.key()
            )));
        }
        Ok(clusters)
    }

    /// The files of `set`, at `--revision` if that is given, and its newest images. For a set that follows
    /// another they are those that the other would take now.
    pub async fn fetch(&self, set: &RootSyncSet, source: &SourceArgs) -> Result<Inputs, Error> {
        let followed = self
            .specs
            .followed_by(set)
            .map_err(|it| Error::bad_input(it.message))?;
        let (first, data) = (followed.last().copied().unwrap_or(set), &self.specs.data);
        let mut request = source::request(&first.metadata.namespace, &first.spec.source, data)?;
        source.redirect(&mut request.source)?;
        let images = first
            .spec
            .build
            .followed_images()
            .map(async |followed @ (image, _)| {
                let found = self
                    .fetcher
                    .fetch(&source::image_request(first, followed, data)?)
                    .await?;
                Ok::<_, Error>(source::resolved_image(image, &found))
            });
        let mut images = try_join_all(images).await?;
        for fixed in followed
            .iter()
            .rev()
            .flat_map(|it| it.spec.build.fixed_images())
        {
            images.retain(|it| it.name != fixed.name);
            images.push(fixed);
        }
        Ok(Inputs {
            snapshot: self.fetcher.fetch(&request).await?,
            images,
        })
    }

    async fn endpoint(&self, cluster: &TargetCluster) -> Result<Endpoint, Error> {
        Ok(match (&cluster.spec.access, &self.hub) {
            (Access::InCluster, Some(hub)) => hub.clone().into(),
            _ => {
                lockstep_specs::connection(cluster, &self.specs)?
                    .endpoint(self.fetcher.identities())
                    .await?
            }
        })
    }

    pub async fn connect(&self, cluster: &TargetCluster) -> Result<Cluster, Error> {
        Ok(Cluster::new(cluster_options(
            &cluster.spec,
            self.endpoint(cluster).await?,
        )))
    }

    /// The cluster as an import reads it, with the other tools' objects.
    pub async fn live(&self, cluster: &TargetCluster) -> Result<Live, Error> {
        let client = lockstep_transport::kube_client(self.endpoint(cluster).await?);
        Ok(Live::connect(client).await?)
    }
}

fn key(SetId { namespace, name }: SetId) -> NamespacedName {
    NamespacedName::new(namespace, name)
}
