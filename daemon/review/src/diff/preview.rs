//! Previews a set on one of its clusters, as the daemon would sync it.

use std::sync::Arc;

use lockstep_api::{DataStore, FleetPolicy, RootSyncSet, TargetCluster};
use lockstep_fetch::Snapshot;
use lockstep_model::ResolvedImage;
use lockstep_release::{
    Blueprint, BuildEnvironment, BuildError, BuildSpec, BuiltRelease, DeployOptions, Deployer,
    ReleaseBuilder, set_id,
};
use lockstep_specs::{SelectedCluster, Specs};
use lockstep_sync::{Action, Adopt, Cluster, DeclaredObjects, ObjectDiff};
use tokio_util::sync::CancellationToken;

use super::findings::ClusterDiff;

/// How many clusters are asked at a time.
pub const PARALLEL: usize = 16;

/// What a set is built from.
#[derive(Debug)]
pub struct Inputs {
    /// Its files.
    pub snapshot: Arc<Snapshot>,
    /// The images that it follows.
    pub images: Vec<ResolvedImage>,
}

impl Inputs {
    /// Builds `set` for the cluster of `spec`. A chart may ask `cluster` for its versions.
    pub async fn build(
        &self,
        builder: &ReleaseBuilder,
        (set, data): (&RootSyncSet, &DataStore),
        spec: &TargetCluster,
        cluster: Option<&Cluster>,
    ) -> Result<Arc<BuiltRelease>, BuildError> {
        let spec = BuildSpec::with_images(&self.images)(&BuildSpec::resolve(set, spec, data)?);
        let blueprint = Blueprint::of_set(set, &self.snapshot, spec);
        builder
            .build(
                blueprint,
                self.snapshot.clone(),
                BuildEnvironment { data, cluster },
            )
            .await
    }
}

/// One set at one revision. It writes nothing, and runs no plan.
#[derive(Debug)]
pub struct Preview<'a> {
    /// The set's Secrets, and the sets beside it.
    pub specs: &'a Specs,
    /// The set.
    pub set: &'a RootSyncSet,
    /// What it is built from.
    pub inputs: Inputs,
    /// What builds it.
    pub builder: ReleaseBuilder,
    /// What the daemon's flags add to its policy.
    pub policy: &'a FleetPolicy,
}

impl Preview<'_> {
    /// Its release for the cluster of `spec`. Clusters share a build for as long as somebody holds it.
    pub async fn build(
        &self,
        spec: &TargetCluster,
        cluster: &Cluster,
    ) -> Result<Arc<BuiltRelease>, BuildError> {
        self.inputs
            .build(
                &self.builder,
                (self.set, &self.specs.data),
                spec,
                Some(cluster),
            )
            .await
    }

    /// What `built` would do on `cluster`.
    pub async fn compare(
        &self,
        SelectedCluster {
            cluster: spec,
            granted_as,
        }: SelectedCluster<'_>,
        cluster: &Cluster,
        built: &Arc<BuiltRelease>,
    ) -> Result<ClusterDiff, BuildError> {
        let mut policy = self.set.policy(
            &spec.metadata.name,
            granted_as,
            &built.objects.namespace,
            self.policy,
        );
        if self.set.spec.shadow {
            policy.adopt = Adopt::Always;
        }
        let policy = Arc::new(policy);
        let mut deployer =
            Deployer::open(cluster, set_id(&self.set.key()), policy.clone(), None).await?;
        let cancel = CancellationToken::new();
        let release = deployer
            .render(built, DeployOptions::of_command(&policy, &cancel))
            .await?;
        let mut findings = ClusterDiff::of(&mut deployer, &release, &policy).await;
        // What looks like a prune or a conflict may be an object that moves between two sets.
        if !(findings.leavers.is_empty() && findings.errors.is_empty()) {
            let claims = self.claim_for_all(spec, cluster).await;
            if claims.len() > 1 {
                findings = ClusterDiff::of(&mut deployer, &release, &policy).await;
            }
        }
        // A shadow is compared as a take-over would find it, which changes the marks of every object.
        let is_news =
            |it: &ObjectDiff| it.outcome.action != Action::Configured || !it.fields.is_empty();
        findings
            .patches
            .retain(|it| !self.set.spec.shadow || is_news(it));
        findings
            .warnings
            .extend(release.objects.warnings.iter().cloned());
        Ok(findings)
    }

    /// Claims on the cluster what each set that follows the same source declares at this revision.
    async fn claim_for_all(&self, spec: &TargetCluster, cluster: &Cluster) -> Vec<DeclaredObjects> {
        let sets = self
            .specs
            .sets
            .values()
            .filter(|set| set.shares_source_with(self.set) && set.selects(spec));
        let mut claims = Vec::new();
        for set in sets.collect::<Vec<_>>() {
            let claim = cluster.claim(&set_id(&set.key()), "the previewed source");
            match self
                .inputs
                .build(&self.builder, (set, &self.specs.data), spec, Some(cluster))
                .await
            {
                Ok(built) => claim.built(
                    self.inputs.snapshot.revision.as_str(),
                    &built.objects.members,
                    &built.objects.namespace,
                ),
                Err(_) => claim.failed(),
            }
            claims.push(claim);
        }
        claims
    }
}
