//! One target's releases, and how they are built.

use std::sync::Arc;

use jiff::Timestamp;
use lockstep_api::{DataStore, NamespacedName, Plan, Reason};
use lockstep_decide::targets::{self as decide, StoredRelease};
use lockstep_fetch::Snapshot;
use lockstep_model::ReleaseInfo;
use lockstep_release::{
    Blueprint, BuildEnvironment, BuildError, BuiltPlan, BuiltRelease, ReleaseBuilder, Sealer,
    SealingKey,
};
use lockstep_sync::Cluster;

/// What one cluster is to run.
#[derive(Debug, Clone, PartialEq)]
pub struct Release {
    /// The id of the set's release that this is a part of.
    pub id: Arc<str>,
    /// Where that release stands among the set's.
    pub order: Option<Timestamp>,
    /// This cluster's part.
    pub built: Arc<BuiltRelease>,
}

impl decide::Release for Release {
    fn id(&self) -> &str {
        &self.id
    }

    fn digest(&self) -> &str {
        &self.built.digest
    }

    fn revision(&self) -> &str {
        &self.built.blueprint.revision
    }

    fn seen_at(&self) -> Timestamp {
        self.built.snapshot.seen_at
    }

    fn order(&self) -> Option<Timestamp> {
        self.order
    }
}

/// Builds the releases of one set for one cluster.
#[derive(Debug, Clone)]
pub struct TargetReleaseBuilder(pub(super) Arc<BuilderParts>);

#[derive(Debug, Clone)]
pub(super) struct BuilderParts {
    pub(super) set: NamespacedName,
    pub(super) cluster: NamespacedName,
    pub(super) client: Cluster,
    pub(super) builder: ReleaseBuilder,
    pub(super) key: SealingKey,
}

impl TargetReleaseBuilder {
    /// Builds a blueprint from the files of its revision.
    pub async fn build(
        &self,
        blueprint: Blueprint,
        snapshot: Arc<Snapshot>,
        data: &DataStore,
    ) -> Result<Arc<BuiltRelease>, BuildError> {
        self.0
            .builder
            .build(blueprint, snapshot, self.environment(data))
            .await
    }

    /// One for the same target that leaves its work to `builder`.
    pub(crate) fn with_builder(&self, builder: ReleaseBuilder) -> Self {
        Self(Arc::new(BuilderParts {
            builder,
            ..BuilderParts::clone(&self.0)
        }))
    }

    /// Opens a stored release, fetches its revision and builds it, to go back to or else to go on with.
    pub(crate) async fn rebuild(
        &self,
        stored: &StoredRelease,
        is_return: bool,
        data: &DataStore,
    ) -> Result<Arc<BuiltRelease>, BuildError> {
        let mut blueprint = self.open(&stored.holder, &stored.info)?;
        if let Some(cluster) = &stored.borrower {
            blueprint.spec = match &stored.variables_from {
                Some(own) => blueprint
                    .spec
                    .for_cluster_of(&self.open(self.cluster(), own)?.spec),
                None => blueprint.spec.for_cluster(cluster),
            };
        }
        self.0
            .builder
            .fetch_and_build(blueprint, is_return, self.environment(data))
            .await
    }

    /// Builds `plan` from the files and the variables of `release`.
    pub(super) async fn build_plan(
        &self,
        plan: &Plan,
        release: &BuiltRelease,
        data: &DataStore,
    ) -> Result<BuiltPlan, BuildError> {
        let (spec, snapshot) = (&release.blueprint.spec, &release.snapshot);
        self.0
            .builder
            .build_plan(plan, spec, snapshot, self.environment(data))
            .await
    }

    pub(crate) fn set(&self) -> &NamespacedName {
        &self.0.set
    }

    pub(super) fn cluster(&self) -> &NamespacedName {
        &self.0.cluster
    }

    pub(crate) fn client(&self) -> &Cluster {
        &self.0.client
    }

    pub(super) fn sealer(&self, cluster: &NamespacedName) -> Sealer {
        let sealer = Sealer::new(&self.0.key, &self.0.set, cluster);
        if cluster == self.cluster() {
            sealer.at(self.client().inventory_address())
        } else {
            sealer
        }
    }

    fn open(&self, holder: &NamespacedName, info: &ReleaseInfo) -> Result<Blueprint, BuildError> {
        self.sealer(holder).open(info).ok_or_else(|| {
            let (id, cluster) = (&info.id, &holder.name);
            let message = format!(
                "release {id} in the inventory on {cluster} is not sealed with this daemon's key for a cluster of that name"
            );
            BuildError::new(Reason::NotReproducible, message)
        })
    }

    fn environment<'a>(&'a self, data: &'a DataStore) -> BuildEnvironment<'a> {
        let cluster = Some(self.client());
        BuildEnvironment { data, cluster }
    }
}
