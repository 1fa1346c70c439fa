//! Previews a set on every cluster that it selects, as the daemon would sync it.

use std::{path::Path, sync::Arc};

use futures::{StreamExt as _, stream};
use lockstep_api::{Access, FleetPolicy, NamespacedName, RootSyncSet, TargetCluster};
use lockstep_fetch::{Fetcher, Snapshot};
use lockstep_release::{
    Blueprint, BuildEnvironment, BuildError, BuildSpec, BuiltRelease, DeployOptions, Deployer,
    ReleaseBuilder, cluster_options, set_id, source,
};
use lockstep_specs::{self, ConfigFolder, Rules, SelectedCluster, Specs, hub::Hub};
use lockstep_sync::{Cluster, DeclaredObjects, SetId};
use tokio_util::sync::CancellationToken;

use super::{
    Args,
    findings::{ClusterDiff, FleetDiff},
};
use crate::cli::{Error, direct::progress::Bar};

/// How many clusters are asked at a time.
const PARALLEL: usize = 16;

/// The specs, and the means to act on them in the daemon's stead.
struct Origin {
    key: NamespacedName,
    specs: Specs,
    fetcher: Fetcher,
    /// The cluster that `inCluster` means.
    hub: Option<kube::Config>,
}

struct Preview<'a> {
    origin: &'a Origin,
    set: &'a RootSyncSet,
    snapshot: Arc<Snapshot>,
    builder: ReleaseBuilder,
    policy: FleetPolicy,
}

pub(super) async fn diff(args: &Args) -> Result<FleetDiff, Error> {
    let origin = match &args.config {
        Some(folder) => Origin::of_folder(args, folder)?,
        None => Origin::of_hub(args).await?,
    };
    let (key, specs) = (&origin.key, &origin.specs);
    let set = specs
        .sets
        .get(key)
        .ok_or_else(|| match specs.refused_sets.get(key) {
            Some(refusal) => {
                Error::from(refusal.clone()).context(format_args!("RootSyncSet {key}"))
            }
            None => Error::bad_input(format!("there is no RootSyncSet {key}")),
        })?;
    let clusters: Vec<_> = specs.clusters_of(set).collect();
    if clusters.is_empty() {
        return Err(Error::bad_input(format!(
            "RootSyncSet {key} selects no cluster"
        )));
    }
    let mut request = source::request(&key.namespace, &set.spec.source, &specs.data)?;
    args.sync.build.source.redirect(&mut request.source)?;
    let preview = &Preview {
        origin: &origin,
        set,
        snapshot: origin.fetcher.fetch(&request).await?,
        builder: args.sync.build.builder(origin.fetcher.clone()),
        policy: FleetPolicy {
            protected_namespaces: args.sync.policy.protected_namespaces.clone(),
            ..FleetPolicy::default()
        },
    };

    let mut diff = FleetDiff::new(set_id(&set.key()), preview.snapshot.revision.to_string());
    let bar = Bar::new("comparing", clusters.len());
    let compare = |selected| Box::pin(preview.on(selected));
    let mut results = stream::iter(clusters)
        .map(compare)
        .buffer_unordered(PARALLEL)
        .enumerate();
    // A build is shared between clusters for as long as somebody holds it.
    let mut held = None;
    while let Some((done, (cluster, findings, built))) = results.next().await {
        bar.show(done + 1, &cluster);
        diff.add(cluster, findings);
        held = built.or(held);
    }
    Ok(diff)
}

impl Origin {
    fn of_folder(args: &Args, folder: &Path) -> Result<Self, Error> {
        let namespace = args
            .sync
            .cluster
            .kube
            .namespace
            .as_deref()
            .unwrap_or("default");
        Ok(Self {
            key: key(args.sync.set.id_in(namespace)),
            specs: Specs::clone(ConfigFolder::load(folder)?.specs()),
            fetcher: args.sync.build.source.cache.fetcher(),
            hub: None,
        })
    }

    /// Others wrote these specs, so they get no more of this machine than they would of the daemon's.
    async fn of_hub(args: &Args) -> Result<Self, Error> {
        let config = args.sync.cluster.kube.config().await?;
        let key = key(args.sync.set.id_in(&config.default_namespace));
        let rules = Arc::new(Rules {
            confinement: Some(args.allow.confinement(key.namespace.clone())),
            ..Rules::default()
        });
        let specs = Hub::new(config.clone()).specs_of(&key, &rules).await?;
        Ok(Self {
            key,
            specs: specs.unwrap_or_default(),
            fetcher: args.allow.fetcher(&args.sync.build.source.cache),
            hub: Some(config),
        })
    }

    async fn connect(&self, cluster: &TargetCluster) -> Result<Cluster, Error> {
        let config = match (&cluster.spec.access, &self.hub) {
            (Access::InCluster, Some(hub)) => hub.clone(),
            _ => {
                lockstep_specs::connection(cluster, &self.specs)?
                    .config()
                    .await?
            }
        };
        Ok(Cluster::new(cluster_options(&cluster.spec, config)))
    }
}

impl Preview<'_> {
    /// The cluster's name and its findings. A failure there is a finding too.
    async fn on(
        &self,
        selected: SelectedCluster<'_>,
    ) -> (String, ClusterDiff, Option<Arc<BuiltRelease>>) {
        let name = selected.cluster.metadata.name.clone();
        match self.compare(selected).await {
            Ok((findings, built)) => (name, findings, Some(built)),
            Err(error) => (
                name,
                ClusterDiff::failed(error.message().unwrap_or_default()),
                None,
            ),
        }
    }

    async fn compare(
        &self,
        selected: SelectedCluster<'_>,
    ) -> Result<(ClusterDiff, Arc<BuiltRelease>), Error> {
        let SelectedCluster {
            cluster: spec,
            granted_as,
        } = selected;
        let cluster = self.origin.connect(spec).await?;
        let built = self.build(self.set, spec, &cluster).await?;
        let namespace = &built.objects.namespace;
        let policy = self.set.policy(granted_as, namespace, &self.policy);
        let mut deployer =
            Deployer::open(&cluster, set_id(&self.set.key()), policy.clone(), None).await?;
        let cancel = CancellationToken::new();
        let release = deployer
            .render(&built, DeployOptions::of_command(&policy, &cancel))
            .await?;
        let mut findings = ClusterDiff::of(&mut deployer, &release, &policy).await;
        // What looks like a prune or a conflict may be an object that moves between two sets.
        if !(findings.leavers.is_empty() && findings.errors.is_empty()) {
            let claims = self.claim_for_all(spec, &cluster).await;
            if claims.len() > 1 {
                findings = ClusterDiff::of(&mut deployer, &release, &policy).await;
            }
        }
        findings
            .warnings
            .extend(release.objects.warnings.iter().cloned());
        Ok((findings, built))
    }

    /// Claims on the cluster what each set that follows the same source declares at this revision.
    async fn claim_for_all(&self, spec: &TargetCluster, cluster: &Cluster) -> Vec<DeclaredObjects> {
        let sets = self.origin.specs.sets.values();
        let mut claims = Vec::new();
        for set in sets.filter(|set| set.shares_source_with(self.set) && set.selects(spec)) {
            let claim = cluster.claim(&set_id(&set.key()), "the previewed source");
            match self.build(set, spec, cluster).await {
                Ok(built) => claim.built(
                    &self.snapshot.revision.to_string(),
                    &built.objects.members,
                    &built.objects.namespace,
                ),
                Err(_) => claim.failed(),
            }
            claims.push(claim);
        }
        claims
    }

    async fn build(
        &self,
        set: &RootSyncSet,
        spec: &TargetCluster,
        cluster: &Cluster,
    ) -> Result<Arc<BuiltRelease>, BuildError> {
        let data = &self.origin.specs.data;
        let blueprint =
            Blueprint::of_set(set, &self.snapshot, BuildSpec::resolve(set, spec, data)?);
        let environment = BuildEnvironment {
            data,
            cluster: Some(cluster),
        };
        self.builder
            .build(blueprint, self.snapshot.clone(), environment)
            .await
    }
}

fn key(SetId { namespace, name }: SetId) -> NamespacedName {
    NamespacedName::new(namespace, name)
}
