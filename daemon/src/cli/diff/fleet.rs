//! Previews a set on every cluster that it selects, as the daemon would sync it.

use futures::{StreamExt as _, stream};
use lockstep_api::FleetPolicy;
use lockstep_release::set_id;
use lockstep_review::diff::{ClusterDiff, FleetDiff, PARALLEL, Preview};
use lockstep_specs::SelectedCluster;

use super::Args;
use crate::cli::{Error, direct::progress::Bar, fleet::Fleet};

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
        specs: &fleet.specs,
        set,
        inputs: fleet.fetch(set, source).await?,
        builder: args.sync.build.builder(fleet.fetcher.clone()),
        policy: &FleetPolicy {
            protected_namespaces: args.sync.policy.protected_namespaces.clone(),
            ..FleetPolicy::default()
        },
    };

    let mut diff = FleetDiff::new(
        set_id(&set.key()),
        preview.inputs.snapshot.revision.to_string(),
    );
    let bar = Bar::new("comparing", clusters.len());
    let compare = async |selected: SelectedCluster<'_>| {
        let cluster = fleet.connect(selected.cluster).await?;
        let built = preview.build(selected.cluster, &cluster).await?;
        Ok::<_, Error>((preview.compare(selected, &cluster, &built).await?, built))
    };
    let named = async |it: SelectedCluster<'_>| {
        (
            it.cluster.metadata.name.clone(),
            Box::pin(compare(it)).await,
        )
    };
    let mut results = stream::iter(clusters)
        .map(|it| named(it))
        .buffer_unordered(PARALLEL)
        .enumerate();
    // A build is shared between clusters for as long as somebody holds it.
    let mut held = None;
    while let Some((done, (cluster, outcome))) = results.next().await {
        bar.show(done + 1, &cluster);
        let (findings, built) = match outcome {
            Ok((findings, built)) => (findings, Some(built)),
            Err(error) => (
                ClusterDiff::failed(error.message().unwrap_or_default()),
                None,
            ),
        };
        diff.add(cluster, findings);
        held = built.or(held);
    }
    Ok(diff)
}
