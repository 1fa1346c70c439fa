//! A set's diff, made as `lockstep diff` makes it.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{StreamExt as _, stream};
use lockstep_api::RootSyncSet;
use lockstep_fetch::{Commit, Fetcher, Request, Revision, Snapshot};
use lockstep_model::{DriftMode, causes};
use lockstep_release::{BuiltRelease, ReleaseBuilder, cluster_options, set_id, source};
use lockstep_review::diff::{self, ClusterDiff, FleetDiff, Inputs, Preview};
use lockstep_specs::SelectedCluster;
use lockstep_status::inspection::{CommitRange, CommitView, DiffRequest, DiffView};
use lockstep_sync::Cluster;
use tokio::time::timeout;

use super::{
    releases::Chosen,
    snapshot::{SetSnapshot, TargetSnapshot},
};

/// Fewer than a command takes, as the clusters' syncs go first.
const CLUSTERS_AT_ONCE: usize = 4;
const LONGEST_WAIT: Duration = Duration::from_mins(2);
/// From how many of the revisions that the clusters run the commits are listed.
const RANGES: usize = 3;

/// What was found on one cluster.
struct Compared {
    findings: ClusterDiff,
    built: Arc<BuiltRelease>,
    /// The revision that `built` was compared with.
    from: Option<String>,
}

pub(super) async fn of(
    set: &SetSnapshot,
    request: &DiffRequest,
    fetcher: &Fetcher,
    builder: &ReleaseBuilder,
) -> Result<DiffView, String> {
    let targets = chosen_targets(set, request)?;
    let new = choose(set, request, fetcher).await?;
    let old = request.from.as_ref().map(|id| Chosen::past(set, id));
    let each: Vec<_> = targets
        .iter()
        .map(|it| {
            timeout(
                LONGEST_WAIT,
                Box::pin(compare(set, it, (old.as_ref(), &new), builder)),
            )
        })
        .collect();
    let mut found = stream::iter(each).buffered(CLUSTERS_AT_ONCE);
    let mut diff = FleetDiff::new(set_id(&set.assignment.set.key()), String::new());
    // A build is shared between clusters for as long as somebody holds it.
    let (mut held, mut left) = (None, BTreeSet::new());
    for target in &targets {
        let outcome = found.next().await.and_then(Result::ok);
        let findings =
            match outcome.unwrap_or_else(|| Err(format!("no answer in {LONGEST_WAIT:?}"))) {
                Ok(Compared {
                    findings,
                    built,
                    from,
                }) => {
                    left.extend(from.filter(|it| *it != built.blueprint.revision));
                    diff.revision.clone_from(&built.blueprint.revision);
                    held = Some(built);
                    findings
                }
                Err(why) => ClusterDiff::failed(why),
            };
        diff.add(target.facts.key.name.clone(), findings);
    }
    let mut view = diff::view(&diff, request.markdown);
    for (from, built) in left.into_iter().take(RANGES).zip(held.iter().cycle()) {
        view.commits
            .extend(commits(set, from, built, fetcher).await);
    }
    Ok(view)
}

async fn choose(
    set: &SetSnapshot,
    request: &DiffRequest,
    fetcher: &Fetcher,
) -> Result<Chosen, String> {
    Ok(
        match (
            &request.revision,
            &request.promotable,
            &request.release,
            request.running,
        ) {
            (None, None, None, false) => Chosen::Newest,
            (None, None, None, true) => Chosen::Running,
            (None, None, Some(id), false) if request.wave.is_some() => Chosen::under_way(set, id),
            (None, None, Some(id), false) => Chosen::past(set, id),
            (None, Some(named), None, false) => {
                let mut offered = set.promotable.iter();
                let offer = offered.find(|it| format!("{}@{}", it.release, it.revision) == *named);
                let offer = offer.ok_or("the set that it follows does not offer that release")?;
                let snapshot = fetch(set, fetcher, |it| it.at(&offer.revision)).await?;
                Chosen::Proposed(Inputs {
                    snapshot,
                    images: offer.images.clone(),
                })
            }
            (Some(revision), None, None, false) => {
                let snapshot = fetch(set, fetcher, |mut it| {
                    it.source.point_at(revision).map(|()| it)
                })
                .await?;
                let newest = set.targets.iter().find_map(|it| it.facts.newest.release());
                let images = newest.map(|it| it.built.blueprint.spec.images().to_vec());
                Chosen::Proposed(Inputs {
                    snapshot,
                    images: images.unwrap_or_default(),
                })
            }
            _ => {
                return Err("give only one of revision, promotable, release and running".to_owned());
            }
        },
    )
}

fn chosen_targets<'a>(
    set: &'a SetSnapshot,
    request: &DiffRequest,
) -> Result<Vec<&'a TargetSnapshot>, String> {
    let spec = &set.assignment.set;
    let is_chosen = |TargetSnapshot { facts, .. }: &&TargetSnapshot| {
        let wave = spec.spec.rollout.name_of(facts.wave(spec));
        !facts.leaving
            && request.wave.as_ref().is_none_or(|it| it == wave)
            && request
                .cluster
                .as_ref()
                .is_none_or(|it| *it == facts.key.name)
    };
    let targets: Vec<_> = set.targets.iter().filter(is_chosen).collect();
    if targets.is_empty() {
        return Err(format!("set {} has no such cluster", spec.key()));
    }
    Ok(targets)
}

/// The set's source, by its request as `redirect` has changed it.
async fn fetch(
    set: &SetSnapshot,
    fetcher: &Fetcher,
    redirect: impl FnOnce(Request) -> lockstep_fetch::Result<Request>,
) -> Result<Arc<Snapshot>, String> {
    let (spec, data) = (&set.assignment.set, &set.assignment.data);
    let request = source::request(&spec.metadata.namespace, &spec.spec.source, data);
    let request =
        redirect(request.map_err(|it| causes::chain(&it))?).map_err(|it| causes::chain(&it))?;
    fetcher
        .fetch(&request)
        .await
        .map_err(|it| causes::chain(&it))
}

async fn compare(
    set: &SetSnapshot,
    target: &TargetSnapshot,
    (old, new): (Option<&Chosen>, &Chosen),
    builder: &ReleaseBuilder,
) -> Result<Compared, String> {
    let built = new.on(set, target, builder).await?;
    let (findings, from) = if let Some(old) = old {
        let old = old.on(set, target, builder).await?;
        (
            ClusterDiff::between(&old, &built),
            Some(old.blueprint.revision.clone()),
        )
    } else {
        let running = target.facts.record().and_then(|it| it.current());
        (
            dry_run(set, target, &built, builder, matches!(new, Chosen::Running)).await?,
            running.map(|it| it.release.revision.clone()),
        )
    };
    Ok(Compared {
        findings,
        built,
        from,
    })
}

/// On a client of its own: the sets on the daemon's client would take a preview's claims for real ones.
async fn dry_run(
    set: &SetSnapshot,
    target: &TargetSnapshot,
    built: &Arc<BuiltRelease>,
    builder: &ReleaseBuilder,
    repairs: bool,
) -> Result<ClusterDiff, String> {
    target.reachable()?;
    let (assignment, cluster) = (&set.assignment, &target.facts.cluster);
    let endpoint = async {
        lockstep_specs::connection(cluster, &set.specs)?
            .endpoint(builder.identities())
            .await
    };
    let endpoint = endpoint.await.map_err(|it| causes::chain(&it))?;
    // Drift stands where a sync would leave it, so it shows only in what a repair would do.
    let mut spec = RootSyncSet::clone(&assignment.set);
    if repairs && spec.spec.apply.drift != DriftMode::Strict {
        (spec.spec.apply.drift, spec.spec.pauses) = (DriftMode::Repair, Vec::new());
    }
    let preview = Preview {
        specs: &set.specs,
        set: &spec,
        inputs: Inputs {
            snapshot: built.snapshot.clone(),
            images: built.blueprint.spec.images().to_vec(),
        },
        builder: builder.clone(),
        policy: &assignment.fleet_policy,
    };
    let granted_as = assignment.placements[&target.facts.key].granted_as.as_ref();
    let client = Cluster::new(cluster_options(&cluster.spec, endpoint));
    let findings = preview
        .compare(
            SelectedCluster {
                cluster,
                granted_as,
            },
            &client,
            built,
        )
        .await;
    findings.map_err(|it| it.problem().message.clone())
}

/// There are none for a source that is no git repository.
async fn commits(
    set: &SetSnapshot,
    from: String,
    built: &BuiltRelease,
    fetcher: &Fetcher,
) -> Option<CommitRange> {
    let (namespace, blueprint) = (&set.assignment.set.metadata.namespace, &built.blueprint);
    let request =
        source::request(namespace, blueprint.source.as_ref()?, &set.assignment.data).ok()?;
    let view = |(revision, commit): (Revision, Commit)| CommitView {
        revision: revision.to_string(),
        subject: commit.subject,
        author: commit.author,
        time: commit.time,
    };
    Some(
        match fetcher
            .log(&request, &from, &blueprint.revision)
            .await
            .transpose()?
        {
            Ok(log) => CommitRange {
                from,
                added: log.added.into_iter().map(view).collect(),
                undone: log.undone.into_iter().map(view).collect(),
                gap: (!log.is_complete).then(|| {
                    "the two revisions are too far apart to compare their histories in full"
                        .to_owned()
                }),
            },
            Err(error) => CommitRange {
                from,
                gap: Some(causes::chain(&error)),
                ..CommitRange::default()
            },
        },
    )
}
