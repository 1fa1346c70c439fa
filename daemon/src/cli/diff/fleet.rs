//! Previews a set on every cluster that it selects, as the daemon would sync it.

use std::sync::Arc;

use futures::{StreamExt as _, stream};
use lockstep_api::{FleetPolicy, RootSyncSet, TargetCluster};
use lockstep_release::{BuildError, BuiltRelease, DeployOptions, Deployer, ReleaseBuilder, set_id};
use lockstep_specs::SelectedCluster;
use lockstep_sync::{Cluster, DeclaredObjects};
use tokio_util::sync::CancellationToken;

use super::{
    Args,
    findings::{ClusterDiff, FleetDiff},
};
use crate::cli::{
    Error,
    direct::progress::Bar,
    fleet::{Fleet, Inputs, PARALLEL},
};

struct Preview<'a> {
    fleet: &'a Fleet,
    set: &'a RootSyncSet,
    inputs: Inputs,
    builder: ReleaseBuilder,
    policy: FleetPolicy,
}

pub(super) async fn diff(args: &Args) -> Result<FleetDiff, Error> {
    let (name, kube, source) = (
        &args.sync.set,
        &args.sync.cluster.kube,
        &args.sync.build.source,
    );
    let fleet = match &args.config {
        Some(folder) => Fleet::of_folder(folder, name, kube.namespace.as_deref(), source)?,
        None => Fleet::of_hub(name, kube, &args.allow, source).await?,
    };
    let set = fleet.set()?;
    let clusters = fleet.clusters_of(set)?;
    let preview = &Preview {
        fleet: &fleet,
        set,
        inputs: fleet.fetch(set, source).await?,
        builder: args.sync.build.builder(fleet.fetcher.clone()),
        policy: FleetPolicy {
            protected_namespaces: args.sync.policy.protected_namespaces.clone(),
            ..FleetPolicy::default()
        },
    };

    let mut diff = FleetDiff::new(
        set_id(&set.key()),
        preview.inputs.snapshot.revision.to_string(),
    );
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
        let cluster = self.fleet.connect(spec).await?;
        let built = self.build(self.set, spec, &cluster).await?;
        let namespace = &built.objects.namespace;
        let policy = self
            .set
            .policy(&spec.metadata.name, granted_as, namespace, &self.policy);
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
        let sets = self.fleet.specs.sets.values();
        let mut claims = Vec::new();
        for set in sets.filter(|set| set.shares_source_with(self.set) && set.selects(spec)) {
            let claim = cluster.claim(&set_id(&set.key()), "the previewed source");
            match self.build(set, spec, cluster).await {
                Ok(built) => claim.built(
                    &self.inputs.snapshot.revision.to_string(),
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
        self.fleet
            .build(&self.builder, (set, &self.inputs), spec, Some(cluster))
            .await
    }
}
