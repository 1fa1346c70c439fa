//! From a blueprint to all that one cluster needs of a release.

use std::{collections::BTreeSet, sync::Arc};

use lockstep_api::{DataStore, Plan, Problem, Reason};
use lockstep_fetch::{Fetcher, Snapshot, Source};
use lockstep_identity::Identities;
use lockstep_sync::{Cluster, ShortDigest};

use crate::{
    blueprint::Blueprint,
    build_spec::BuildSpec,
    error::BuildError,
    objects::{BuildOptions, BuiltObjects, ObjectBuilder, import_changes},
    plans::{BuiltPlan, ReleasePlans},
    reasons::fetch_problem,
    source,
};

/// Builds releases, each distinct input once. Clones share their work.
#[derive(Debug, Clone)]
pub struct ReleaseBuilder {
    fetcher: Fetcher,
    objects: ObjectBuilder,
}

/// What a build may read beside its blueprint and its files.
#[derive(Debug, Clone, Copy)]
pub struct BuildEnvironment<'a> {
    /// The keys and credentials that the blueprint names, as they are now.
    pub data: &'a DataStore,
    /// The cluster that the release is for. It is asked only what a chart wants to know.
    pub cluster: Option<&'a Cluster>,
}

/// One cluster's part of a release, with its charts as drafts. Two are equal only when they are the same build.
#[derive(Debug)]
pub struct BuiltRelease {
    /// What it was built from.
    pub blueprint: Blueprint,
    /// The files of its revision.
    pub snapshot: Arc<Snapshot>,
    /// Its members and its hooks.
    pub objects: Arc<BuiltObjects>,
    /// The hash of all that went into its objects and its plans: the input digest.
    pub digest: String,
    pub(crate) plans: Arc<ReleasePlans>,
    /// Whether it is from an inventory, as for a rollback or a pin.
    pub(crate) is_return: bool,
    /// What renders its charts again for the cluster.
    pub(crate) builder: ObjectBuilder,
}

impl BuiltRelease {
    /// Whether anything that was decrypted, looked up or taken from a Secret may be in it.
    pub fn has_read_secrets(&self) -> bool {
        self.builds().any(BuiltObjects::have_read_secrets)
    }

    /// Its remote bases and charts.
    pub fn remotes(&self) -> impl Iterator<Item = Source> {
        self.builds().flat_map(BuiltObjects::remotes)
    }

    fn builds(&self) -> impl Iterator<Item = &BuiltObjects> {
        let plans = self
            .blueprint
            .plans
            .iter()
            .filter_map(|it| self.plans.get(&it.name));
        plans
            .flat_map(|it| &it.builds)
            .chain([&self.objects])
            .map(Arc::as_ref)
    }

    /// How the other tool's objects in it differ from those that its set was imported with.
    pub fn unimported(&self) -> Vec<String> {
        let imported = self.blueprint.spec.set.build.imported.iter();
        imported
            .flat_map(|it| import_changes(&self.objects.import_inputs, it))
            .collect()
    }
}

impl PartialEq for BuiltRelease {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl ReleaseBuilder {
    /// A builder that gets earlier revisions, remote bases and charts through `fetcher`.
    pub fn new(fetcher: Fetcher, options: BuildOptions) -> Self {
        Self {
            objects: ObjectBuilder::new(fetcher.clone(), options),
            fetcher,
        }
    }

    /// What gives identities their tokens.
    pub fn identities(&self) -> &Identities {
        self.fetcher.identities()
    }

    /// A clone for code that is not trusted. It reaches only the hosts of these sources.
    #[must_use]
    pub fn confined_to(&self, known: Vec<Source>) -> Self {
        Self {
            fetcher: self.fetcher.clone(),
            objects: self.objects.confined_to(known),
        }
    }

    /// Builds a blueprint from the files of its revision.
    ///
    /// Keep the last result until the next is there: a new revision then costs only the files that
    /// changed.
    pub async fn build(
        &self,
        blueprint: Blueprint,
        snapshot: Arc<Snapshot>,
        environment: BuildEnvironment<'_>,
    ) -> Result<Arc<BuiltRelease>, BuildError> {
        Ok(self
            .assemble(blueprint, snapshot, environment)
            .await?
            .into())
    }

    async fn assemble(
        &self,
        blueprint: Blueprint,
        snapshot: Arc<Snapshot>,
        environment: BuildEnvironment<'_>,
    ) -> Result<BuiltRelease, BuildError> {
        let objects = self.build_objects(&blueprint.spec, &snapshot, environment);
        let objects = objects.await?;
        objects.refuse_unnamed()?;
        let mut plans = ReleasePlans::of_hooks(&objects, &[]);
        for plan in &*blueprint.plans {
            let built = self.build_plan(plan, &blueprint.spec, &snapshot, environment);
            plans.add(plan, built.await?);
        }
        Ok(BuiltRelease {
            digest: plans.digest(&blueprint, &objects),
            blueprint,
            snapshot,
            objects,
            plans: plans.into(),
            is_return: false,
            builder: self.objects.clone(),
        })
    }

    /// Fetches the revision of a blueprint from an inventory, and builds it. `is_return` is whether
    /// that is for a cluster to go back to it, and not for it to go on through the waves.
    pub async fn fetch_and_build(
        &self,
        blueprint: Blueprint,
        is_return: bool,
        environment: BuildEnvironment<'_>,
    ) -> Result<Arc<BuiltRelease>, BuildError> {
        let Some(source) = &blueprint.source else {
            let message = "a release from the command line has no source to fetch again";
            return Err(BuildError::new(Reason::NotReproducible, message));
        };
        // Even a revision that is gone can be pushed again, so no failure to fetch is final.
        let unfetched = |problem: Problem| BuildError::from(problem).transient_if(true);
        let request = source::request(&blueprint.spec.set.key.namespace, source, environment.data)
            .map_err(|error| unfetched(error.problem()))?;
        let revision = blueprint.revision.as_str().into();
        let snapshot = self.fetcher.fetch_revision(&request, &revision).await;
        let snapshot = snapshot.map_err(|error| unfetched(fetch_problem(&error)))?;
        Ok(Arc::new(BuiltRelease {
            is_return,
            ..self.assemble(blueprint, snapshot, environment).await?
        }))
    }

    /// Builds each step of `plan` from its path in `snapshot`, with the variables of `spec`.
    pub async fn build_plan(
        &self,
        plan: &Plan,
        spec: &BuildSpec,
        snapshot: &Arc<Snapshot>,
        environment: BuildEnvironment<'_>,
    ) -> Result<BuiltPlan, BuildError> {
        let mut builds = Vec::new();
        for step in plan.phases.iter().flat_map(|phase| &phase.steps) {
            let spec = spec.at_path(&step.path);
            let built = self.build_objects(&spec, snapshot, environment).await;
            builds.push(built.map_err(|error| error.in_step(plan, step))?);
        }
        Ok(BuiltPlan::new(plan, builds))
    }

    async fn build_objects(
        &self,
        spec: &BuildSpec,
        snapshot: &Arc<Snapshot>,
        BuildEnvironment { data, cluster }: BuildEnvironment<'_>,
    ) -> Result<Arc<BuiltObjects>, BuildError> {
        self.objects.build(snapshot, spec, data, cluster).await
    }
}

/// The short id of the release whose clusters have these input digests, in any order or number.
pub fn release_id<'a>(digests: impl IntoIterator<Item = &'a str>) -> String {
    let distinct: BTreeSet<_> = digests.into_iter().collect();
    ShortDigest::of_bytes(Vec::from_iter(distinct).join(" ").as_bytes()).short()
}

#[cfg(test)]
mod tests {
    use super::release_id;

    #[test]
    fn the_id_depends_on_the_distinct_digests_alone() {
        assert_eq!(release_id(["a", "b"]), release_id(["b", "a", "b"]));
        assert_ne!(release_id(["a", "b"]), release_id(["a"]));
        assert_ne!(release_id(["a", "b"]), release_id(["ab"]));
    }
}
