//! What one pull request would change, once it is merged. Its code is not trusted.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use futures::{StreamExt as _, stream};
use lockstep_api::{DataRef, FleetPolicy, NamespacedName, Problem, Reason, RootSyncSet};
use lockstep_fetch::{self as fetch, Fetcher, Request, Snapshot, Source};
use lockstep_forge::{Forge, PullRequest};
use lockstep_release::{
    BuildError, BuiltRelease, ReleaseBuilder, cluster_options, fetch_problem, set_id,
};
use lockstep_specs::{SelectedCluster, Specs};
use lockstep_status::StatusStore;
use lockstep_sync::Cluster;
use tokio::sync::Mutex;

use crate::diff::{ClusterDiff, FleetDiff, Inputs, Preview};

/// Fewer than a command takes, as the clusters' syncs go first.
const CLUSTERS_AT_ONCE: usize = 4;

/// What all reviews share. Neither the fetcher nor the builder is one that a sync waits for.
#[derive(Debug)]
pub(crate) struct Tools {
    pub(crate) fetcher: Fetcher,
    pub(crate) builder: ReleaseBuilder,
    pub(crate) policy: FleetPolicy,
    pub(crate) status: StatusStore,
    pub(crate) dashboard: Option<String>,
    /// One review is made at a time, and each repository waits here with at most one.
    pub(crate) turn: Mutex<()>,
}

/// A set, and its branch as it is now.
pub(crate) struct Followed {
    pub(crate) set: Arc<RootSyncSet>,
    pub(crate) request: Request,
    pub(crate) snapshot: Arc<Snapshot>,
}

/// A set that a pull request changes.
pub(crate) struct Changed {
    pub(crate) key: NamespacedName,
    pub(crate) diff: FleetDiff,
    /// How many clusters would change, by the position and the name of their wave.
    pub(crate) waves: BTreeMap<(usize, String), usize>,
}

/// The sets that a pull request changes, or why it cannot be told.
pub(crate) type Found = Result<Vec<Changed>, String>;

type Built = Result<Arc<BuiltRelease>, BuildError>;

/// Several reviews under one snapshot of the specs. They share clients, and the followed branch's builds.
pub(crate) struct Pass<'a> {
    tools: &'a Tools,
    specs: &'a Specs,
    clusters: HashMap<NamespacedName, Result<Cluster, BuildError>>,
    followed: HashMap<NamespacedName, Vec<Built>>,
}

impl<'a> Pass<'a> {
    pub(crate) fn new(tools: &'a Tools, specs: &'a Specs) -> Self {
        Self {
            tools,
            specs,
            clusters: HashMap::new(),
            followed: HashMap::new(),
        }
    }

    pub(crate) async fn review(
        &mut self,
        forge: &mut Forge,
        request: &PullRequest,
        sets: &[&Followed],
    ) -> Result<Found, Problem> {
        let _turn = self.tools.turn.lock().await;
        let (mut trees, mut changed) = (Vec::<(&Followed, Arc<Snapshot>)>::new(), Vec::new());
        for &followed in sets {
            let is_alike = |it: &Followed| {
                it.request.source == followed.request.source
                    && it.snapshot.revision == followed.snapshot.revision
            };
            let merged = if let Some((_, known)) = trees.iter().find(|it| is_alike(it.0)) {
                known.clone()
            } else {
                let base = forge
                    .merge_base(request, followed.snapshot.revision.as_str())
                    .await?;
                let merged = self.merge(followed, [&base, &request.commit]).await;
                // The error may name the repository's address, which need not be public.
                match merged.unwrap_or_else(|it| {
                    Err(format!(
                        "it cannot be fetched ({})",
                        fetch_problem(&it).reason
                    ))
                }) {
                    Ok(merged) => trees.push_mut((followed, merged.into())).1.clone(),
                    Err(why) => return Ok(Err(why)),
                }
            };
            match Box::pin(self.compare(followed, merged)).await {
                Ok(found) => changed.extend(found),
                Err(why) => return Ok(Err(why)),
            }
        }
        Ok(Ok(changed))
    }

    /// The followed branch with the changes from `base` to `head`, or why there is no such thing to build.
    async fn merge(
        &self,
        followed: &Followed,
        [base, head]: [&str; 2],
    ) -> fetch::Result<Result<Snapshot, String>> {
        let fetcher = &self.tools.fetcher;
        // It is the merge that will be signed.
        let request = Request {
            verify: None,
            ..followed.request.clone()
        };
        if let Source::Git {
            url,
            reference,
            submodules: true,
        } = request.source.clone()
        {
            let shallow = Request {
                source: Source::Git {
                    url,
                    reference,
                    submodules: false,
                },
                ..request.clone()
            };
            let modules = async |commit: &str| {
                let snapshot = fetcher.fetch_revision(&shallow, &commit.into()).await;
                snapshot.map(|it| it.tree.entry(".gitmodules"))
            };
            if modules(head).await? != modules(base).await? {
                return Ok(Err(
                    "it changes .gitmodules, which may lead to any host".to_owned()
                ));
            }
        }
        let head = fetcher.fetch_revision(&request, &head.into()).await?;
        let merged = if base == followed.snapshot.revision.as_str() {
            Snapshot::clone(&head)
        } else {
            let base = fetcher.fetch_revision(&request, &base.into()).await?;
            match fetcher.merge([followed.snapshot.clone(), base, head]).await {
                Err(error) if error.kind() == fetch::Reason::InvalidContent => {
                    return Ok(Err(format!("{error}: update it from the followed branch")));
                }
                merged => merged?,
            }
        };
        Ok(Ok(Snapshot {
            verified_with: followed.snapshot.verified_with.clone(),
            ..merged
        }))
    }

    async fn connect(&mut self, selected: &[SelectedCluster<'_>]) {
        for SelectedCluster { cluster, .. } in selected {
            if !self.clusters.contains_key(&cluster.key()) {
                let endpoint = async {
                    lockstep_specs::connection(cluster, self.specs)?
                        .endpoint(self.tools.fetcher.identities())
                        .await
                }
                .await;
                let client = endpoint.map(|it| Cluster::new(cluster_options(&cluster.spec, it)));
                // The cause is in the cluster's status, and may name a file or a program.
                let unreachable = |_| {
                    BuildError::new(
                        Reason::Unreachable,
                        "Lockstep has no connection to the cluster",
                    )
                };
                self.clusters
                    .insert(cluster.key(), client.map_err(unreachable));
            }
        }
    }

    async fn build(&self, preview: &Preview<'_>, selected: &[SelectedCluster<'_>]) -> Vec<Built> {
        let mut all = Vec::new();
        for SelectedCluster { cluster: spec, .. } in selected {
            let (set, cluster) = (
                (preview.set, &self.specs.data),
                self.clusters[&spec.key()].as_ref().ok(),
            );
            all.push(
                preview
                    .inputs
                    .build(&preview.builder, set, spec, cluster)
                    .await,
            );
        }
        all
    }

    /// There is no answer if the set builds the same from `merged` as from its branch. It fails where that is not known.
    async fn compare(
        &mut self,
        Followed {
            set,
            request,
            snapshot,
        }: &Followed,
        merged: Arc<Snapshot>,
    ) -> Result<Option<Changed>, String> {
        let (key, specs, tools) = (set.key(), self.specs, self.tools);
        let selected: Vec<_> = specs.clusters_of(set).collect();
        self.connect(&selected).await;
        let images = tools
            .status
            .set(&key)
            .map(|it| it.source.images.clone())
            .unwrap_or_default();
        let preview = |snapshot, builder| Preview {
            specs,
            set,
            inputs: Inputs {
                snapshot,
                images: images.clone(),
            },
            builder,
            policy: &tools.policy,
        };
        if !self.followed.contains_key(&key) {
            let built = self
                .build(&preview(snapshot.clone(), tools.builder.clone()), &selected)
                .await;
            self.followed.insert(key.clone(), built);
        }
        let before = &self.followed[&key];
        let mut known = vec![request.source.clone()];
        known.extend(before.iter().flatten().flat_map(|it| it.remotes()));
        let mut diff = FleetDiff::new(set_id(&key), merged.revision.to_string());
        let preview = &preview(merged, tools.builder.confined_to(known));
        let after = self.build(preview, &selected).await;
        let outcome = |it: &Built| {
            it.as_ref()
                .map(|it| it.digest.clone())
                .map_err(|it| it.problem().clone())
        };
        if after.iter().map(outcome).eq(before.iter().map(outcome)) {
            let is_unknown = after
                .iter()
                .any(|it| it.as_ref().is_err_and(BuildError::is_transient));
            return if is_unknown {
                Err(format!("the set {key} cannot be built for now"))
            } else {
                Ok(None)
            };
        }
        let each: Vec<_> = selected
            .iter()
            .zip(&after)
            .map(|(selected, built)| Box::pin(self.dry_run(preview, *selected, built)))
            .collect();
        let mut found = stream::iter(each).buffered(CLUSTERS_AT_ONCE).enumerate();
        let (rollout, mut waves) = (&set.spec.rollout, BTreeMap::new());
        while let Some((at, mut findings)) = found.next().await {
            // The cluster has the values of the followed branch, which a diff shows as they go.
            findings.has_read_secrets |=
                has_read_secrets(&before[at], set) || has_read_secrets(&after[at], set);
            let cluster = &selected[at].cluster.metadata;
            if findings.differs() && !rollout.waves.is_empty() {
                let position = rollout.wave_of(&cluster.labels);
                *waves
                    .entry((position, rollout.name_of(position).to_owned()))
                    .or_default() += 1;
            }
            diff.add(cluster.name.clone(), findings);
        }
        Ok(diff
            .any(|it| it.differs() || !it.errors.is_empty())
            .then_some(Changed { key, diff, waves }))
    }

    async fn dry_run(
        &self,
        preview: &Preview<'_>,
        selected: SelectedCluster<'_>,
        built: &Built,
    ) -> ClusterDiff {
        let findings = match (built, &self.clusters[&selected.cluster.key()]) {
            (Ok(built), Ok(cluster)) => preview.compare(selected, cluster, built).await,
            (Err(error), _) | (_, Err(error)) => Err(error.clone()),
        };
        findings.unwrap_or_else(|error| ClusterDiff {
            // A chart that is rendered for its cluster can hide a lookup, and fail with the answer.
            has_read_secrets: built
                .as_ref()
                .is_ok_and(|it| it.objects.vary() || !it.blueprint.plans.is_empty()),
            ..ClusterDiff::failed(error.problem().message.clone())
        })
    }
}

/// A build that has failed does not tell, so then it is whether the set could have.
fn has_read_secrets(built: &Built, set: &RootSyncSet) -> bool {
    if let Ok(built) = built {
        return built.has_read_secrets();
    }
    let spec = &set.spec.build;
    let mut values = spec.helm.iter().flat_map(|it| &it.values_from);
    spec.decryption.is_some()
        || spec
            .vars_from
            .iter()
            .any(|it| matches!(it.data, DataRef::Secret(_)))
        || values.any(|it| matches!(it.data, DataRef::Secret(_)))
}
